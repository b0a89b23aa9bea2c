"""`hf-relatedness chat`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import InputError
from hf_relatedness.cli import options

if TYPE_CHECKING:
    from hf_relatedness.replying.conversation import Conversation

_HELP = "/explain shows or hides facts and boosted words, /reset forgets the conversation, /quit or Ctrl-D leaves."


def chat(
    model: options.Model = None,
    runtime: options.Runtime = None,
    style_strength: options.StyleStrength = 1.0,
    system: options.System = None,
    max_new_tokens: options.MaxNewTokens = 128,
    seed: options.Seed = None,
    context_size: options.ContextSize = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    index: options.Index = None,
    plain: options.Plain = False,
    strength: options.Strength = None,
    topics: options.Topics = None,
    never: options.Never = None,
    allow_offensive: options.AllowOffensive = False,
    alpha: options.Alpha = None,
    strategy: options.Strategy = None,
    form: options.Form = None,
    backward_model: options.BackwardModel = None,
    settings: options.Settings = None,
    explain: options.Explain = False,
) -> None:
    """Chat in the terminal. Replies are streamed, and the conversation is remembered."""
    responder = options.load_responder(**options.responder_flags(locals()))
    from hf_relatedness.replying.conversation import Conversation

    if sys.stdin.isatty():
        responder.warm_up()
    conversation = Conversation(responder)
    terminal.note(_HELP)
    for message in _messages():
        if message in ("/quit", "/exit"):
            break
        if message == "/reset":
            conversation.turns.clear()
            terminal.note("The conversation is forgotten.")
        elif message == "/explain":
            explain = not explain
            terminal.note(f"Boosted words are {'shown' if explain else 'hidden'}.")
        elif message.startswith("/") and message[1:].isalpha():
            terminal.note(_HELP)
        elif message:
            _answer(conversation, message, explain, seed)


def _messages() -> Iterator[str]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        with suppress(ImportError):
            import readline  # noqa: F401  # gives input() line editing and history
    with suppress(EOFError):
        while True:
            message = input("you> " if is_typed else "").strip()
            if message and not is_typed:
                print(f"you> {terminal.printable(message)}")
            yield message


def _answer(conversation: "Conversation", message: str, explain: bool, seed: int | None) -> None:
    opening = "bot> "  # held back until the first word, so that a warning gets a line of its own

    def show(text: str) -> None:
        nonlocal opening
        print(opening + terminal.printable(text), end="", flush=True)
        opening = ""

    try:
        reply = conversation.say(message, on_text=show, seed=None if seed is None else seed + len(conversation.turns))
    except KeyboardInterrupt:
        print(" [stopped]")
        return
    except InputError as error:
        terminal.note(f"error: {error}")
        return
    print(opening)
    if explain:
        responder, messages = conversation.responder, conversation.turns[::2]
        lines = [
            *(f"fact: {fact}" for fact in responder.facts(messages)),
            *map(str, responder.explain(messages, reply)),
        ]
        for line in lines or ["no boosted words"]:
            print(f"     · {terminal.printable(line)}")
