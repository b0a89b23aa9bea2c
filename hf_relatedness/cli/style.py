"""`hf-relatedness style`."""

import shlex
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.base.forms import Form
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import require_apart
from hf_relatedness.cli.options import setting
from hf_relatedness.cli.push import then_pushed
from hf_relatedness.data.dialogue import public_name


def style(
    output: Annotated[Path, Option(help="The model folder to write. Repeat the command to resume a stopped run.")],
    corpus: Annotated[
        Path | None, Option(help="Pairs, a script, subtitles, a chat table, or only the speaker's lines.")
    ] = None,
    speaker: Annotated[str | None, Option(help="Whose lines to learn, where there are several speakers.")] = None,
    card: Annotated[Path | None, Option(help="A character card, V1 to V3, as JSON or PNG.")] = None,
    describe: Annotated[str | None, Option(help="Who the character is, and how it talks.")] = None,
    name: Annotated[
        str | None, Option(help="The character's; '' for none.", show_default="from the card, speaker or description")
    ] = None,
    teacher: Annotated[
        str | None, Option(help="The model that writes replies in the voice.", show_default="granite-3.3-2b-instruct")
    ] = None,
    pairs: Annotated[
        Path | None, Option(help="Train on these in place of the teacher's, such as a style's style-pairs.jsonl.")
    ] = None,
    merge: Annotated[bool, Option(help="Save a whole model, with the LoRA adapter inside its folder.")] = True,
    compare: Annotated[bool, Option(help="End with replies from before and after.")] = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a style that is there.")] = False,
    language: options.Language = None,
    model: Annotated[
        str | None,
        Option(help="The base model.", show_default="SmolLM2-1.7B-Instruct with llama.cpp or a GPU, else 360M"),
    ] = None,
    system: options.System = None,
    trust_remote_code: options.TrustRemoteCode = False,
    form: Annotated[Form, setting("'paper' is the procedure of Akama et al.")] = "default",
    method: Annotated[Literal["lora", "full"] | None, setting("What is trained.", "lora; full for the seq2seq")] = None,
    rank: Annotated[int, setting("LoRA's.")] = 16,
    words: Annotated[int | None, setting("The most words that get a token.", "100; 500 for the seq2seq")] = None,
    swap: Annotated[bool | None, setting("They take the slots of the rarest.", "in the paper's form")] = None,
    drafts: Annotated[int | None, setting("Plain replies that the teacher puts into the voice.", "136")] = None,
    epochs: Annotated[int | None, setting("Passes over the pairs.", "2; 1 for a large model on a CPU")] = None,
    max_steps: Annotated[int | None, setting("In place of --epochs.", "none")] = None,
    batch_size: Annotated[int | None, setting("Pairs a step, over all processes.", "8; 16 for the seq2seq")] = None,
    learning_rate: Annotated[float | None, setting("Adam's.", "0.001; 0.0001 for a whole transformer")] = None,
    max_length: Annotated[
        int | None, setting("Tokens read of an utterance or a line.", "64; 192 for Japanese subwords")
    ] = None,
    scale: Annotated[float | None, setting("What is kept of the trained LoRA adapter.", "1")] = None,
    mixed_precision: options.MixedPrecision = None,
    seed: Annotated[int, setting("For the teacher, the split and the order.")] = 0,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "train",
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Teach a model a character's voice, from its lines, a card or a description."""
    from hf_relatedness.data.character_card import read_card
    from hf_relatedness.data.speaker import read_speaker
    from hf_relatedness.style.settings import StyleSettings

    flags = locals()
    settings = StyleSettings(**{field.name: flags[field.name] for field in fields(StyleSettings)})
    if not (corpus or card or describe or pairs):
        raise InputError("give --corpus, --card or --describe, or several of them")
    if speaker and not corpus:
        raise InputError("--speaker chooses among those of a --corpus; for the character's name, give --name")
    speech = None
    if corpus:  # read before torch is imported, as the card is
        require_apart(corpus, output)
        dialogues = options.dialogues(corpus, encoding, columns, split, on_read=None)
        speech = read_speaker(dialogues, speaker)
        terminal.note(dialogues.summary + f" {len(speech.pairs):,} are of {speaker}." * (speaker is not None))
    character = read_card(card, None if corpus else encoding) if card else None
    terminal.quiet_libraries()
    from hf_relatedness.runtimes.loading import has_engine
    from hf_relatedness.style.train import train_style

    with then_pushed(output, "a style", push_to_hub, public):
        result = train_style(
            model,
            speech,
            output,
            settings,
            card=character,
            describe=describe,
            name=name,
            pairs=pairs,
            system=system,
            language=language,
            # A chat export is named for the other person.
            data_name=public_name(corpus) if corpus and (form == "paper" or not corpus.exists()) else None,
            merge=merge,
            compare=compare,
            overwrite=overwrite,
            trust_remote_code=trust_remote_code,
        )
        if result.comparison:
            print(result.comparison)
            tag = ":Q4_K_M" * (model is None and form == "default" and merge and has_engine("llama-cpp"))
            terminal.note(f"Try it: hf-relatedness chat --model {shlex.quote(f'{output}{tag}')}")
