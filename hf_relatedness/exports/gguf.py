"""A model or a style as one GGUF file, with a Modelfile for Ollama."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from hf_relatedness.base.defaults import LARGE_MODEL
from hf_relatedness.base.names import Name, shown
from hf_relatedness.exports.destination import export_to, require_room
from hf_relatedness.exports.modelfile import modelfile
from hf_relatedness.hub.card import Card
from hf_relatedness.hub.contents import MODELFILE, Files
from hf_relatedness.models.gguf.conversion import load_for_gguf, require_quantisation, write_gguf
from hf_relatedness.tokens.prompts import OWN_SYSTEM, ModelTraits

_SNIPPET = """
from hf_relatedness import Responder

responder = Responder.from_pretrained(REPO + ":QUANTISATION")
print(responder.reply(["My laptop died again."]))
"""


def export_gguf(
    output: Name | None = None,
    model: Name | None = None,
    *,
    quantize: str = "q8_0",
    style_strength: float = 1.0,
    system: str | None = None,
    trust_remote_code: bool = False,
    repo_id: str | None = None,
    private: bool = True,
    overwrite: bool = False,
) -> str | None:
    """Write the folder `output`, or push to `repo_id` and return its URL, or both. `system` is stored in both files."""
    require_quantisation(quantize := quantize.lower())
    name = LARGE_MODEL if model is None else os.fspath(model)
    file_name = re.sub(r"[^\w.-]+", "-", f"{shown(name).rpartition('/')[2]}-{quantize.upper()}.gguf").lstrip(".-")
    require_room(output, repo_id, "a GGUF model", [file_name, MODELFILE], overwrite)
    loaded, tokenizer = load_for_gguf(name, style_strength, trust_remote_code)
    if system is not None:
        tokenizer.init_kwargs[OWN_SYSTEM] = system
    card = Card(
        "A model for llama.cpp and Ollama. In a copy of these files, `ollama create NAME` adds it to Ollama.",
        _SNIPPET.replace("QUANTISATION", quantize.upper()),
        settings={"model": shown(name), "quantize": quantize},
        tags=["gguf"],
    )
    text = modelfile(file_name, ModelTraits.of(loaded), tokenizer)
    with TemporaryDirectory() as folder:
        write_gguf(loaded, tokenizer, name, path := Path(folder) / file_name, quantize)
        files: Files = {file_name: path, MODELFILE: text.encode()}
        return export_to(output, repo_id, "a GGUF model", lambda _: files, card, private, overwrite)
