"""The text that each token adds to a reply, for word, BPE, WordPiece and SentencePiece tokenizers alike."""

import re
import weakref
from typing import Any

from tokenizers import Tokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

from hf_relatedness.text.words import JAPANESE_LETTER, fold

NO_TEXT = b"\0"  # the piece of a special token: it is in no word

_FEWEST_FOR_THREADS = 200  # texts; waking the tokenizer's threads beside torch's takes milliseconds
_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")  # SentencePiece's byte fallback
_BYTE_OF = {character: byte for byte, character in bytes_to_unicode().items()}  # byte-level BPE's alphabet


class Codec:
    """Bulk encoding and decoding that leaves the user's tokenizer as it is, and does not keep it alive."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = weakref.proxy(tokenizer)
        self._backend = None
        if type(tokenizer).__module__.startswith("transformers.") and hasattr(tokenizer, "backend_tokenizer"):
            # Ten times faster than the wrapper. A copy, because the original keeps the padding of its last call.
            self._backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
            self._backend.no_padding()
            self._backend.no_truncation()

    def encode(self, texts: list[str]) -> list[list[int]]:
        if self._backend is None:
            return [self._tokenizer.encode(text, add_special_tokens=False) for text in texts]
        if len(texts) < _FEWEST_FOR_THREADS:
            return [self._backend.encode(text, add_special_tokens=False).ids for text in texts]
        return [encoding.ids for encoding in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    def decode(self, rows: list[list[int]]) -> list[str]:
        if self._backend is None:
            return [self._tokenizer.decode(row, clean_up_tokenization_spaces=False) for row in rows]
        return list(self._backend.decode_batch(rows, skip_special_tokens=False))


def read_pieces(tokenizer: Any, codec: Codec) -> tuple[list[bytes], list[str]]:
    """Each token's folded UTF-8, with the space that it brings; and its text as it is decoded.

    A piece may be part of a character.
    """
    # Decoders drop the space before a text's first token, so each token is decoded after another.
    anchor = codec.encode(["a"])[0][-1:]
    skipped = len(codec.decode([anchor])[0])
    texts = codec.decode([[*anchor, token] for token in range(len(tokenizer))])
    pieces = [
        _raw_bytes(tokenizer.convert_ids_to_tokens(token)) if "\ufffd" in text else _piece(text[skipped:])
        for token, text in enumerate(texts)
    ]
    marked = [token for token, added in tokenizer.added_tokens_decoder.items() if getattr(added, "special", False)]
    for token in (*tokenizer.all_special_ids, *marked):
        pieces[token] = NO_TEXT
    return pieces, [text[skipped:] for text in texts]


def _piece(text: str) -> bytes:
    text = fold(text)
    if JAPANESE_LETTER.match(text, 1):
        text = text.removeprefix(" ")  # a word tokenizer's separator, which Japanese words do not hold
    return text.encode() or NO_TEXT


def _raw_bytes(token: str) -> bytes:
    if byte := _BYTE_TOKEN.fullmatch(token):
        return bytes.fromhex(byte[1])
    if all(character in _BYTE_OF for character in token):
        return bytes(_BYTE_OF[character] for character in token).lower()
    return NO_TEXT
