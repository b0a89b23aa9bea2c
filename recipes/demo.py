"""Plain and steered replies side by side, with the boosted words marked."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from hf_relatedness import Responder
from hf_relatedness.base.terminal import printable, quiet_libraries
from hf_relatedness.text.highlight import stretches

UTTERANCES = [
    "We're going to Italy next week.",
    "I love horror movies.",
    "I just adopted a puppy!",
    "We're watching the Super Bowl tonight.",
    "I started learning the guitar.",
]


def marked(reply: str, words: list[str]) -> Text:
    """Asterisks as well as colour, so that the marks survive a pipe."""
    pieces = stretches(printable(reply), words)
    return Text.assemble(*(text if word is None else (f"*{text}*", "bold green") for text, word in pieces))


def main() -> None:
    quiet_libraries()
    steered = Responder.from_pretrained()
    plain = steered.changed(index=None)
    table = Table("You say", "Plain", "Steered", title=steered.runtime.name_or_path, show_lines=True)
    table.caption = "*Marked* words were boosted. Try your own: .venv/bin/hf-relatedness chat --explain"
    for utterance, before, after in zip(UTTERANCES, plain.reply(UTTERANCES), steered.reply(UTTERANCES), strict=True):
        boosted = [why.word for why in steered.explain(utterance, after)]
        table.add_row(Text(utterance), Text(printable(before)), marked(after, boosted))
    Console().print(table)


if __name__ == "__main__":
    main()
