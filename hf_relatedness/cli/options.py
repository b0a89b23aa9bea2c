"""The flags that commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from hf_relatedness.base import defaults, forms, terminal
from hf_relatedness.base.errors import InputError, require_at_least
from hf_relatedness.data.dialogue import Dialogues
from hf_relatedness.decoding import strength
from hf_relatedness.decoding.strategies import STRATEGIES

if TYPE_CHECKING:
    from hf_relatedness.replying.responder import Responder

_MODEL, _STEERING, SCORING = "Model", "Steering", "Scores that run a model"

_READING, TRAINING, _HUB = "Reading files", "Training", "Hub"

_FOR_A_RESPONDER = (
    *("model", "style_strength", "system", "max_new_tokens", "device", "dtype", "trust_remote_code", "batch_size"),
    *("index", "plain", "strength", "alpha", "topics", "never", "allow_offensive", "strategy", "form"),
    *("backward_model", "settings", "runtime", "context_size"),
)

CORPUS_HELP = "Dialogue: a table, JSON, a script, subtitles, a folder of them or a Hub data set."
Encoding = Annotated[
    str | None,
    Option(help="Such as cp932 (Shift-JIS) or utf-16.", show_default="UTF-8", rich_help_panel=_READING),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="ROLE=NAME",
        help="The column of the utterance, response, speaker, text, turns or dialogue, by name or number; repeatable.",
        rich_help_panel=_READING,
    ),
]
Split = Annotated[str, Option(help="Of a Hub data set, or a folder with several; or all.", rich_help_panel=_READING)]
Language = Annotated[Literal["en", "ja"] | None, Option(help="The language of the words.", show_default="detected")]

Model = Annotated[
    str | None,
    Option(
        help="A Hub model, a folder, or a GGUF file or name.",
        show_default="SmolLM2-1.7B-Instruct with llama.cpp or a GPU, else 360M",
        rich_help_panel=_MODEL,
    ),
]
Runtime = Annotated[
    defaults.RuntimeName | None,
    Option(help="The engine.", show_default="llama-cpp for a GGUF model, else transformers", rich_help_panel=_MODEL),
]
ContextSize = Annotated[
    int | None,
    Option(min=1, help="Tokens of a conversation.", show_default="4096; all on transformers", rich_help_panel=_MODEL),
]
System = Annotated[str | None, Option(help="The system prompt; '' for none.", rich_help_panel=_MODEL)]
StyleStrength = Annotated[
    float, Option(min=0, max=2, help="For a model that `style` made; 0 is its base.", rich_help_panel=_MODEL)
]
MaxNewTokens = Annotated[int, Option(min=1, help="The longest reply, in tokens.", rich_help_panel=_MODEL)]
Seed = Annotated[int | None, Option(help="Makes sampling repeatable.", rich_help_panel=_MODEL)]
Device = Annotated[
    str | None, Option(help="cpu, cuda, mps, ...", show_default="the accelerator, if any", rich_help_panel=_MODEL)
]
Dtype = Annotated[
    Literal["float32", "bfloat16", "float16"] | None,
    Option(show_default="bfloat16 on a GPU, else float32", rich_help_panel=_MODEL),
]
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Run code that comes with the model.", rich_help_panel=_MODEL)
]

Index = Annotated[
    list[str] | None,
    Option(
        help="A folder, a Hub repository or 'default'; several combine.",
        show_default="default",
        rich_help_panel=_STEERING,
    ),
]
Plain = Annotated[bool, Option("--plain", help="The model alone, with no steering.", rich_help_panel=_STEERING)]
Strength = Annotated[
    strength.Strength | None, Option(help="How hard to steer.", show_default="normal", rich_help_panel=_STEERING)
]
Alpha = Annotated[float | None, Option(help="The strength as a number; normal is 4.5.", rich_help_panel=_STEERING)]
Topics = Annotated[
    list[str] | None, Option("--topic", help="A word or phrase to lean toward; repeatable.", rich_help_panel=_STEERING)
]
Never = Annotated[
    list[str] | None, Option(help="A word or phrase that no reply may hold; repeatable.", rich_help_panel=_STEERING)
]
AllowOffensive = Annotated[
    bool, Option("--allow-offensive", help="Let slurs and obscenities be boosted.", rich_help_panel=_STEERING)
]
Strategy = Annotated[
    str | None,
    Option(
        help=f"One of {', '.join(STRATEGIES)}.",
        show_default="by the model and the strength",
        rich_help_panel=_STEERING,
    ),
]
Form = Annotated[
    forms.Form | None,
    Option(help="'paper' is the literal formulas.", show_default="default", rich_help_panel=_STEERING),
]
Explain = Annotated[
    bool,
    Option(
        "--explain", help="Show the facts that were given, and the words that were boosted.", rich_help_panel=_STEERING
    ),
]
BackwardModel = Annotated[
    str | None,
    Option(help="For mmi-bidi: one trained with --reverse.", show_default="the model", rich_help_panel=_STEERING),
]
Settings = Annotated[
    str | None,
    Option(help="What `tune` saved, here or on the Hub. Other flags take precedence.", rich_help_panel=_STEERING),
]

Styles = Annotated[
    list[str] | None, Option("--style", help="A style of this model to offer; repeatable.", rich_help_panel=_MODEL)
]

PushToHub = Annotated[
    str | None, Option(metavar="REPO", help="Also upload it, with a card, as in me/my-name.", rich_help_panel=_HUB)
]
Public = Annotated[bool, Option("--public", help="A new repository is private without this.", rich_help_panel=_HUB)]

MixedPrecision = Annotated[
    bool | None, Option(help="bfloat16.", show_default="where the hardware has it", rich_help_panel=TRAINING)
]

Judge = Annotated[
    str | None,
    Option(help="For surprisal.", show_default="SmolLM2-360M-Instruct, or gpt2 for that", rich_help_panel=SCORING),
]
Encoder = Annotated[
    str | None,
    Option(help="For the on-topic rate.", show_default="e5-small-v2, for English", rich_help_panel=SCORING),
]


def setting(text: str, default: str | bool = True, panel: str = TRAINING, **limits: Any) -> Any:
    """A flag of `train` or `style`."""
    return Option(help=text, show_default=default, rich_help_panel=panel, **limits)


def listed(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def dialogues(
    source: Path,
    encoding: str | None,
    columns: list[str] | None,
    split: str,
    on_read: Callable[[str], object] | None = terminal.note,
) -> Dialogues:
    named = [column.partition("=") for column in columns or ()]
    if not all(name.strip() for _, _, name in named):
        raise InputError("--column takes a role and a name or number, as in --column utterance=Question")
    roles = {role.strip().lower(): name.strip() for role, _, name in named}
    return Dialogues(source, encoding=encoding, columns=roles, split=split, on_read=on_read)


def responder_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Of a command's `locals()`, those that `Responder.from_pretrained` takes."""
    return {name: flags[name] for name in _FOR_A_RESPONDER if name in flags}


def load_responder(**flags: Any) -> "Responder":
    require_at_least("alpha", flags.get("alpha") or 0, 0)  # before the seconds that importing torch takes
    terminal.quiet_libraries()
    from hf_relatedness.replying.responder import Responder

    return Responder.from_pretrained(**flags)
