"""Where a GGUF model lies: a file, a folder with one, or a Hub repository and a quantisation, as in Ollama."""

import re
from pathlib import Path

from huggingface_hub import snapshot_download

from hf_relatedness.base.errors import InputError, first_line
from hf_relatedness.base.names import is_hub_name

_USUAL_QUANTISATION = "Q4_K_M"
_LATER_PART = re.compile(r"-(?!00001)\d{5}-of-\d{5}$")  # llama.cpp finds these from the first


def names_gguf(name: str) -> bool:
    if Path(name).is_dir():
        return not (Path(name) / "config.json").exists() and any(Path(name).glob("*.gguf"))
    repo, _, tag = name.partition(":")
    return Path(name).is_file() or name.lower().endswith("gguf") or (bool(tag) and _has_models(repo))


def _has_models(name: str) -> bool:
    return is_hub_name(name) or (Path(name) / "config.json").is_file()


def locate_gguf(name: str) -> Path | None:
    """A Hub file is downloaded, unless it is in the cache. None if the place has a transformers model instead."""
    if (folder := Path(name)).is_file():
        return folder
    tag = ""
    if not folder.is_dir():
        repo, _, tag = name.partition(":")
        if tag and (Path(repo) / "config.json").is_file():
            return None
        if not is_hub_name(repo) or repo.lower().endswith(".gguf"):
            raise InputError(f"no such GGUF file: {name}")
        tag = (tag or _USUAL_QUANTISATION).lower()
        any_case = "".join(f"[{letter}{letter.upper()}]" for letter in tag)
        try:
            patterns = ["config.json", *(f"*[-._]{any_case}{end}" for end in (".gguf", "-0*.gguf"))]
            folder = Path(snapshot_download(repo, allow_patterns=patterns))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load model {name!r}: {first_line(error)}") from error
    files = [file for file in folder.rglob("*.gguf") if not (_LATER_PART.search(file.stem) or "mmproj" in file.name)]
    files = [file for file in files if not tag or re.search(rf"[-._]{re.escape(tag)}(-0.*)?$", file.stem.lower())]
    if not files and ":" in name and tag and (folder / "config.json").exists():
        return None
    if len(files) != 1:
        which = f" of the quantisation {tag.upper()}" * bool(tag)
        raise InputError(
            f"{name} has {len(files) or 'no'} GGUF files{which}; name one, as FILE.gguf or owner/repo:Q8_0"
        )
    return files[0]
