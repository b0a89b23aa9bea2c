"""A byte-level BPE tokenizer, with its added words and its chat template, as GGUF's metadata."""

import json
import re
from typing import Any

from gguf import GGUFValueType, GGUFWriter, TokenType

from hf_relatedness.models.added_words.tokens import layout_of
from hf_relatedness.tokens.prompts import OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM

OWN_KEY = "hf_relatedness."  # before the name of each setting that a style keeps in its tokenizer


def splitting_of(tokenizer: Any) -> str | None:
    """llama.cpp has its ways of splitting text built in, and knows them by name. None if it is none of these."""
    layout = layout_of(tokenizer) if hasattr(tokenizer, "backend_tokenizer") else {"model": {}}
    steps = json.dumps(layout.get("pre_tokenizer"))
    if layout["model"].get("type") != "BPE" or '"ByteLevel"' not in steps or '"add_prefix_space": true' in steps:
        return None
    if '"Regex"' in steps and ("'s|'t|'re" not in steps or "p{Lu}" in steps or "p{M}" in steps):
        return None
    if "p{N}{1,3}" in steps:
        return "llama-bpe"
    if any(re.search("[0-9]", "".join(pair)) for pair in layout["model"]["merges"]):
        return None if '"Regex"' in steps or '"Digits"' in steps else "gpt-2"
    # Only under Llama's is a word of the vocabulary taken whole, as a style's added words must be. With merges that
    # join no digit, it gives the tokens of these others, except in runs of line breaks.
    return "llama-bpe" if layout["model"].get("ignore_merges") else "qwen2" if '"Regex"' in steps else "smollm"


def add_vocabulary(writer: GGUFWriter, tokenizer: Any, rows: int, endings: list[int]) -> None:
    """`rows` are those of the embeddings, which may have spare ones."""
    layout, texts = layout_of(tokenizer), {token: text for text, token in tokenizer.get_vocab().items()}
    kinds = dict.fromkeys(texts, TokenType.NORMAL)
    for added in layout["added_tokens"]:
        kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitting_of(tokenizer) or "")
    writer.add_token_list([texts.get(token, f"[PAD{token}]") for token in range(rows)])
    writer.add_token_types([kinds.get(token, TokenType.UNUSED) for token in range(rows)])
    writer.add_token_merges([" ".join(pair) for pair in layout["model"]["merges"]])
    bos, eos = tokenizer.bos_token_id, tokenizer.eos_token_id
    others = [token for token in endings if token != eos]
    for add, token in zip(
        (writer.add_bos_token_id, writer.add_eos_token_id, writer.add_eot_token_id),
        (eos if bos is None else bos, eos, *others),
        strict=False,
    ):
        if token is not None:
            add(token)
    writer.add_add_bos_token(tokenizer.encode("a")[0] == bos)
    if tokenizer.chat_template:
        writer.add_chat_template(tokenizer.get_chat_template())
    for name in (OWN_LANGUAGE, OWN_STRATEGY, OWN_SYSTEM):
        if name in tokenizer.init_kwargs:  # `add_string` would leave out an empty one
            writer.add_key_value(OWN_KEY + name, tokenizer.init_kwargs[name], GGUFValueType.STRING)
