"""From a speaker's lines, a card or a description to a style folder."""

import gc
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.names import Name
from hf_relatedness.base.outputs import is_first_process, remove
from hf_relatedness.base.versioned import read_object
from hf_relatedness.data.character_card import CharacterCard, read_card
from hf_relatedness.data.dialogue import PairSource, public_name
from hf_relatedness.data.speaker import Speech, read_speaker
from hf_relatedness.models.loading import launched_device, load_config
from hf_relatedness.models.saved_style import FILE_NAME, FORMAT
from hf_relatedness.replying.default_model import default_model
from hf_relatedness.seq2seq.configuration_recurrent import RecurrentSeq2SeqConfig
from hf_relatedness.seq2seq.training.run_folder import run_folder
from hf_relatedness.style.character import Character
from hf_relatedness.style.fitting import Fitting, StyleResult, fitted
from hf_relatedness.style.material import from_corpus, from_earlier, from_teacher, within_window
from hf_relatedness.style.settings import StyleSettings
from hf_relatedness.text.lexicon import corpus_language
from hf_relatedness.tokens.prompts import ModelTraits

_ANSWERS = ".teacher-answers"  # a folder that lasts until the style is saved


def train_style(
    model: Name | None,
    corpus: PairSource | Speech | None,
    output: Name,
    settings: StyleSettings | None = None,
    *,
    speaker: str | None = None,
    card: Name | CharacterCard | None = None,
    describe: str | None = None,
    name: str | None = None,
    pairs: PairSource | None = None,
    system: str | None = None,
    language: str | None = None,
    data_name: str | None = None,
    merge: bool = True,
    compare: bool = True,
    overwrite: bool = False,
    trust_remote_code: bool = False,
    callbacks: list[Any] | None = None,
) -> StyleResult:
    """Teach `model` a character's voice, and save the checkpoint of lowest validation perplexity in `output`.

    The same call after a kill goes on where it stopped. It also runs under `accelerate launch`.

    Args:
        corpus: dialogue, or only the speaker's lines. It may be None beside a card, a description or pairs.
        name: the character's, by default from the card, the speaker or the description; "" is none.
        pairs: to train on as they are, in place of the teacher's; a style's folder has its own.
        system: the system prompt to train and reply under, before any facts of the character's.
        data_name: for the style's card; in the paper's form, by default that of the corpus's file.
        merge: whether a LoRA style is also saved as a whole model.
        compare: whether to end with replies from before and after.
    """
    settings = settings or StyleSettings()
    base = os.fspath(model or default_model(None, None, settings.form == "paper").partition(":")[0])
    base = str(Path(base).resolve()) if Path(base).is_dir() else base
    if Path(output).resolve() == Path(base):
        raise InputError(f"{output} is the base model; choose another folder")
    if settings.form == "paper" and (corpus is None or any(own is not None for own in (card, describe, name, pairs))):
        raise InputError("the paper's form takes a corpus, and no card, description, name or pairs")
    with run_folder(Path(output), overwrite, "a style", _is_style) as folder:
        speech = corpus if isinstance(corpus, Speech | None) else read_speaker(corpus, speaker)
        card = card if isinstance(card, CharacterCard | None) else read_card(Path(card))
        character = Character.of(speech, card, describe, name)
        if not (character.lines or character.facts or pairs is not None):
            raise InputError("a style needs a corpus, a card or a description")
        config = load_config(base, trust_remote_code)
        is_recurrent, traits = isinstance(config, RecurrentSeq2SeqConfig), ModelTraits.from_config(config)
        is_frugal = launched_device().type == "cpu" and not traits.is_small
        is_frugal &= settings.form == "default"
        made = None if pairs is None else read_speaker(pairs)
        language = language or corpus_language([*character.lines, *character.facts, *(made.lines if made else ())])
        settings = settings.filled(len(character.lines), is_recurrent, language, is_frugal)
        character = within_window(character, traits, language)
        if speech and settings.form == "paper":
            material = from_corpus(speech, system)
        elif made:
            material = from_earlier(made.pairs, character, language, system)
        else:
            material = from_teacher(character, language, system, settings, folder.output / _ANSWERS, trust_remote_code)
            settings = replace(settings, drafts=settings.draft_count, teacher=material.teacher)
            gc.collect()  # the teacher's memory
        if data_name is None and settings.form == "paper" and not isinstance(corpus, Speech | None):
            data_name = public_name(corpus)
        job = Fitting(base, language, data_name, is_frugal, merge, compare, trust_remote_code, callbacks)
        result = fitted(job, material, settings, folder)
        if is_first_process():
            remove(folder.output / _ANSWERS)
        return result


def _is_style(folder: Path) -> bool:
    return read_object(folder / FILE_NAME).get("format") == FORMAT
