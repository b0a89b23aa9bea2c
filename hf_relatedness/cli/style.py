"""`hf-relatedness style`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from hf_relatedness.base import terminal
from hf_relatedness.base.forms import Form
from hf_relatedness.cli import options
from hf_relatedness.cli.inputs import require_apart
from hf_relatedness.cli.options import setting
from hf_relatedness.cli.push import then_pushed
from hf_relatedness.data.dialogue import public_name


def style(
    corpus: Annotated[Path, Option(help="Pairs, a script, subtitles, a chat table, or only the speaker's lines.")],
    output: Annotated[Path, Option(help="The model folder to write. Repeat the command to resume a stopped run.")],
    speaker: Annotated[str | None, Option(help="Whose lines to learn, where there are several speakers.")] = None,
    merge: Annotated[bool, Option(help="Save a whole model, with the LoRA adapter inside its folder.")] = True,
    compare: Annotated[bool, Option(help="End with replies from before and after, and their scores.")] = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a style that is there.")] = False,
    language: options.Language = None,
    model: Annotated[str | None, Option(help="The base model.", show_default="SmolLM2-360M-Instruct")] = None,
    system: options.System = None,
    trust_remote_code: options.TrustRemoteCode = False,
    index: options.Index = None,
    form: Annotated[Form, setting("'paper' is the procedure of Akama et al.")] = "default",
    method: Annotated[Literal["lora", "full"] | None, setting("What is trained.", "lora; full for the seq2seq")] = None,
    rank: Annotated[int, setting("LoRA's.")] = 16,
    words: Annotated[int | None, setting("The most words that get a token.", "100; 500 for the seq2seq")] = None,
    swap: Annotated[bool | None, setting("They take the slots of the rarest.", "in the paper's form")] = None,
    cues: Annotated[bool | None, setting("Make up utterances on each line's subject.", "on")] = None,
    epochs: Annotated[int | None, setting("Passes over the lines.", "by their number")] = None,
    max_steps: Annotated[int | None, setting("In place of --epochs.", "none")] = None,
    batch_size: Annotated[int | None, setting("Pairs a step, over all processes.", "8; 16 for the seq2seq")] = None,
    learning_rate: Annotated[float | None, setting("Adam's.", "0.001; 0.0001 for a whole transformer")] = None,
    max_length: Annotated[
        int | None, setting("Tokens read of an utterance or a line.", "48; 144 for Japanese subwords")
    ] = None,
    scale: Annotated[float | None, setting("What is kept of the trained LoRA adapter.", "0.75")] = None,
    mixed_precision: options.MixedPrecision = None,
    seed: Annotated[int, setting("For the split, the cues and the order.")] = 0,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    split: options.Split = "train",
    push_to_hub: options.PushToHub = None,
    public: options.Public = False,
) -> None:
    """Teach a model one speaker's style, from a few hundred lines."""
    from hf_relatedness.data.speaker import read_speaker
    from hf_relatedness.style.settings import StyleSettings

    settings = StyleSettings(
        form,
        method,
        rank,
        words,
        swap,
        cues,
        epochs,
        max_steps,
        batch_size,
        learning_rate,
        max_length,
        scale,
        mixed_precision,
        seed,
    )
    require_apart(corpus, output)
    dialogues = options.dialogues(corpus, encoding, columns, split, on_read=None)
    speech = read_speaker(dialogues, speaker)  # before torch is imported
    terminal.note(dialogues.summary + f" {len(speech.pairs):,} are of {speaker}." * (speaker is not None))
    terminal.quiet_libraries()
    from hf_relatedness.style.train import train_style

    with then_pushed(output, "a style", push_to_hub, public):
        result = train_style(
            model,
            speech.pairs,
            output,
            settings,
            index=index,
            system=system,
            language=language,
            data_name=public_name(corpus),
            merge=merge,
            compare=compare,
            overwrite=overwrite,
            trust_remote_code=trust_remote_code,
        )
        if result.comparison:
            print(result.comparison)
            terminal.note(
                f"Try it: hf-relatedness chat --model {output}" + "".join(f" --index {own}" for own in index or ())
            )
