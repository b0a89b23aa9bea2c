"""Ollama's Modelfile for a GGUF file, which gives the model the prompt that `Responder` gives it."""

import json
import re
from typing import Any

from hf_relatedness.hub.contents import MODELFILE_MARK
from hf_relatedness.tokens.prompts import DEFAULT_SYSTEM, OWN_SYSTEM, ModelTraits, Prompter

_SLOT = "\ue000"  # a character that no template holds


def modelfile(file_name: str, traits: ModelTraits, tokenizer: Any, system: str | None) -> str:
    """Ollama does not run a Jinja template, so the text around each turn is read off it, and written as Go's."""
    system = (
        tokenizer.init_kwargs.get(OWN_SYSTEM, DEFAULT_SYSTEM * bool(tokenizer.chat_template))
        if system is None
        else system
    )

    def around(own_system: str, turns: int) -> list[str]:
        text = Prompter(traits, tokenizer, own_system, 1).text([_SLOT] * turns)
        adds_bos = tokenizer.encode("a")[0] == tokenizer.bos_token_id  # then Ollama does too
        return [
            f"{{{{ {_literal(part)} }}}}"
            for part in text.removeprefix(tokenizer.bos_token if adds_bos else "").split(_SLOT)
        ]

    head, after_system, after_user, after_reply, last = around(_SLOT, 3)
    # A Modelfile has no escape for its own quotation marks, so a system prompt with any becomes the template's default.
    fallback = system if re.search('["\r]', system) else ""
    template = (
        f"{{{{ with or .System {_literal(fallback)} }}}}{head}{{{{ . }}}}{after_system}{{{{ else }}}}{around('', 1)[0]}"
        '{{ end }}{{ range $i, $m := .Messages }}{{ if eq $m.Role "user" }}{{ $m.Content }}'
        f"{{{{ if eq (len (slice $.Messages $i)) 1 }}}}{last}{{{{ else }}}}{after_user}{{{{ end }}}}"
        f'{{{{ else if eq $m.Role "assistant" }}}}{{{{ $m.Content }}}}{after_reply}{{{{ end }}}}{{{{ end }}}}'
    )
    lines = [MODELFILE_MARK, f"FROM ./{file_name}", f'TEMPLATE """{template}"""']
    lines += [f'SYSTEM """{system}"""'] * bool(system and not fallback)
    lines += ['PARAMETER stop """\n"""'] * (not tokenizer.chat_template)
    return "\n".join(lines) + "\n"


def _literal(text: str) -> str:
    """As a string of Go's, with no quotation mark inside."""
    return (
        '"'
        + re.sub(
            r"\\(.)",
            lambda found: r"\u0022" if found[1] == '"' else found[0],
            json.dumps(text, ensure_ascii=False)[1:-1],
        )
        + '"'
    )
