"""A token for each common word, in English or Japanese, that decodes to text as people write it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import TokenizersBackend

from hf_relatedness.base.errors import InputError, require_at_least, require_one_of
from hf_relatedness.seq2seq.standalone import save_source
from hf_relatedness.text.words import SPLITTINGS, WORD, is_spaced_letter, spaced

SPECIAL_TOKENS = {"pad_token": "<pad>", "unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}

_LETTER = r"[\p{L}\p{N}]"
_WORD = rf"{_LETTER}+(?:'(?!s\b){_LETTER}+)*|(?<={_LETTER})'s\b"  # as in words.py, but "'s" is kept, as a token
_MARK = r"\.{2,3}|[^\p{L}\p{N}\s]"
# An English mark takes the spaces around it, so `"` that opens, `"` that closes, "-" and " - " are all told apart.
_TOKEN = {"en": rf"{_WORD}| ?(?:{_MARK}) ?", "ja": rf"{_WORD}|{_MARK}"}
_IN_SENTENCE = {"en": re.compile(rf"(?<=[\w,] ){WORD}"), "ja": re.compile("[A-Za-z]+")}
_SENTENCE_START = re.compile(r"""(?:^|(?<!\.)[.!?] )["(]?\w""")
_JAPANESE_MARKS = str.maketrans("!?~()", "！？～（）")


class WordTokenizer(TokenizersBackend):
    """Words are counted without regard to case, and written back in the case that the corpus mostly gave them.

    Make one with `WordTokenizer.train`.
    """

    model_input_names = ["input_ids", "attention_mask"]  # noqa: RUF012
    _auto_map = {"AutoTokenizer": [None, "tokenization_recurrent.WordTokenizer"]}  # noqa: RUF012

    def __init__(self, language: str = "en", cased: Iterable[str] = (), **kwargs: Any) -> None:
        self.language = language
        self._cased = {word.lower(): word for word in cased}
        super().__init__(  # type: ignore[no-untyped-call]
            language=language, cased=list(cased), **SPECIAL_TOKENS | {"split_special_tokens": True} | kwargs
        )

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **kwargs: Any) -> dict[str, Any]:
        """Load `tokenizer.json` whole; transformers would hand a subclass only its vocabulary."""
        return kwargs

    @classmethod
    def train(cls, texts: Sequence[str], size: int = 30_000, language: str = "en") -> Self:
        """The `size` commonest words and marks of `texts`, commonest first, after the four special tokens."""
        require_at_least("the vocabulary size", size, 1)
        require_one_of("language", language, SPLITTINGS)
        backend = _backend(language)
        specials = list(SPECIAL_TOKENS.values())
        trainer = trainers.WordLevelTrainer(
            vocab_size=size + len(specials), special_tokens=specials, show_progress=False
        )
        backend.train_from_iterator((_prepared(text, language) for text in texts), trainer)
        vocabulary = backend.get_vocab()
        if len(vocabulary) == len(specials):
            raise InputError("there are no words to make a vocabulary of")
        backend.post_processor = processors.TemplateProcessing(
            single="$A </s>", pair="$A </s> $B </s>", special_tokens=[("</s>", vocabulary["</s>"])]
        )
        return cls(language, _usual_capitals(texts, vocabulary, language), tokenizer_object=backend)

    def encode_in_bulk(self, texts: Iterable[str]) -> list[list[int]]:
        """`self(texts)["input_ids"]`, several times faster."""
        backend = self.backend_tokenizer
        backend.no_padding()
        backend.no_truncation()
        return [encoding.ids for encoding in backend.encode_batch_fast([_prepared(t, self.language) for t in texts])]

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """As in transformers, but never in place of another kind of tokenizer."""
        try:
            from hf_relatedness.seq2seq.sharing import require_room_for_tokenizer
        except ImportError:  # this file was loaded from a model's folder
            pass
        else:
            require_room_for_tokenizer(repo_id, options)
        return str(super().push_to_hub(repo_id, **options))

    def _save_pretrained(self, save_directory: Any, *args: Any, **kwargs: Any) -> tuple[str, ...]:
        return *super()._save_pretrained(save_directory, *args, **kwargs), *save_source(__name__, save_directory)

    def _encode_plus(self, text: Any, text_pair: Any = None, *args: Any, **kwargs: Any) -> Any:
        def prepared(item: Any) -> Any:
            if isinstance(item, str):
                return _prepared(item, self.language)
            return type(item)(map(prepared, item)) if isinstance(item, list | tuple) else item

        return super()._encode_plus(prepared(text), prepared(text_pair), *args, **kwargs)

    def _decode(self, token_ids: Any, skip_special_tokens: bool = False, *_: Any, **__: Any) -> str:
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        tokens = filter(None, map(self.backend_tokenizer.id_to_token, ids))
        skipped = self.all_special_tokens if skip_special_tokens else ()
        return self.convert_tokens_to_string([token for token in tokens if token not in skipped]).strip()

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        text, after_word = "", False
        for token in tokens:
            is_special = token in SPECIAL_TOKENS.values()
            if after_word and (is_special or is_spaced_letter(token[0])):
                text += " "
            text += self._cased.get(token, token.removeprefix(" ") if text.endswith(" ") else token)
            after_word = is_special or is_spaced_letter(token[-1])
        if self.language == "ja":
            return text.translate(_JAPANESE_MARKS).replace("...", "…")
        return _SENTENCE_START.sub(lambda start: start[0].upper(), text)


def _prepared(text: str, language: str) -> str:
    """The step that `tokenizers` cannot take: Japanese is split by fugashi."""
    return spaced(text, language) if language == "ja" else text


def _backend(language: str) -> Tokenizer:
    backend = Tokenizer(models.WordLevel(unk_token=SPECIAL_TOKENS["unk_token"]))
    backend.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Lowercase(),
            normalizers.Replace("’", "'"),
            normalizers.Replace(Regex(r"\s+(?=[.,!?;:]+(?:\s|\z))|\A\s+"), ""),  # "Hello , sir ."
            normalizers.Replace(Regex(r"\s{2,}|[^\S ]|(?<=[^\p{L}\p{N}\s])\z"), " "),  # a last "." is like any other
        ]
    )
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_TOKEN[language]), behavior="removed", invert=True)
    return backend


def _usual_capitals(texts: Iterable[str], vocabulary: dict[str, int], language: str) -> list[str]:
    """The words that mostly have capitals inside a sentence, as they are then written: "I", "NFL", "iPhone"."""
    written: Counter[str] = Counter()
    for text in texts:
        written.update(_IN_SENTENCE[language].findall(unicodedata.normalize("NFKC", text)))
    commonest = {word.lower(): word for word, _ in reversed(written.most_common())}
    return sorted(word for folded, word in commonest.items() if word != folded and folded in vocabulary)
