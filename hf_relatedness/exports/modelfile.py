"""Ollama's Modelfile for a GGUF file, which gives the model the prompt that `Responder` gives it."""

import re
from string import Template
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.hub.contents import MODELFILE_MARK
from hf_relatedness.tokens.prompts import DEFAULT_SYSTEM, OWN_STRATEGY, OWN_SYSTEM, ModelTraits, Prompter

_SLOT = "\ue000"  # a character that no template holds
_PLACES = ("head", "after_system", "after_user", "after_reply", "after_last")
_TEMPLATE = Template(  # Go's. Each name in it is a string of Go's
    "{{ with or .System $fallback }}{{ $head }}{{ . }}{{ $after_system }}{{ else }}{{ $head_alone }}{{ end }}"
    '{{ range $$i, $$m := .Messages }}{{ if eq $$m.Role "user" }}{{ $$m.Content }}'
    "{{ if eq (len (slice $$.Messages $$i)) 1 }}{{ $after_last }}{{ else }}{{ $after_user }}{{ end }}"
    '{{ else if eq $$m.Role "assistant" }}{{ $$m.Content }}{{ $after_reply }}{{ end }}{{ end }}'
)


def modelfile(file_name: str, traits: ModelTraits, tokenizer: Any) -> str:
    """Ollama does not run a Jinja template, so the text around each turn is read off it, and written as Go's."""
    system = tokenizer.init_kwargs.get(OWN_SYSTEM, DEFAULT_SYSTEM if tokenizer.chat_template else "")
    system = Prompter(traits, tokenizer, "", 1).as_text(system)
    bos = tokenizer.bos_token if tokenizer.encode("a")[0] == tokenizer.bos_token_id else ""  # Ollama adds that itself

    def around(own_system: str, turns: int) -> list[str]:
        return Prompter(traits, tokenizer, own_system, 1).text([_SLOT] * turns).removeprefix(bos).split(_SLOT)

    if len(parts := around(_SLOT, 3)) != len(_PLACES):
        raise InputError("the model's chat template does not write each turn once, so it cannot be written for Ollama")
    # A Modelfile has no escape for its own quotation marks, so a system prompt with any becomes the template's default.
    fallback = system if re.search('["\r]', system) else ""
    texts = dict(zip(_PLACES, parts, strict=True)) | {"head_alone": around("", 1)[0], "fallback": fallback}
    template = _TEMPLATE.substitute({name: _go_string(text) for name, text in texts.items()})
    lines = [MODELFILE_MARK, f"FROM ./{file_name}", f'TEMPLATE """{template}"""']
    if system and not fallback:
        lines.append(f'SYSTEM """{system}"""')
    if tokenizer.init_kwargs.get(OWN_STRATEGY) == "greedy":  # a style's; at Ollama's 0.8 a small model loses its sense
        lines.append("PARAMETER temperature 0")
    if not tokenizer.chat_template:
        lines.append('PARAMETER stop """\n"""')
    return "\n".join(lines) + "\n"


def _go_string(text: str) -> str:
    """With no quotation mark inside."""
    escaped = re.sub(r'["\\\0-\x1f]', lambda found: r"\n" if found[0] == "\n" else f"\\u{ord(found[0]):04x}", text)
    return f'"{escaped}"'
