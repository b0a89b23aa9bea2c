"""The `hf-relatedness` command: parse, call, print. Commands import torch only when they run."""

import atexit
import gc
import os
import re
import sys
import warnings

import typer

from hf_relatedness.base import terminal
from hf_relatedness.base.errors import EngineError, InputError, first_line
from hf_relatedness.cli import chat, evaluate, export, index, push, reply, serve, style, train, tune

_OBJECTS_BETWEEN_COLLECTIONS = 200_000
_NO_MEMORY = re.compile("out of memory|can't allocate memory")
_NO_ROOM = re.compile("No space left|File too large|quota exceeded|file write failed|unexpected pos")

app = typer.Typer(
    help="On-topic replies from any Hugging Face model, with no retraining.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(chat.chat)
app.command()(reply.reply)
app.command()(serve.serve)
app.command()(index.index)
app.command()(train.train)
app.command()(style.style)
app.command()(evaluate.evaluate)
app.command()(tune.tune)
app.command()(push.push)
app.command()(export.export)


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status. Bad input is one line on standard error."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing torch makes a million objects and no garbage. Searching them, then and at exit, takes a second.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: terminal.note(f"warning: {message}")
            return int(app(arguments or ["--help"], prog_name="hf-relatedness", standalone_mode=False) or 0)
    except typer.TyperException as error:
        terminal.note(f"error: {error.format_message()}")
        return 2
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EngineError, InputError, OSError, UnicodeError) as error:
        terminal.note(f"error: {first_line(error)}")
        return 1
    except Exception as error:  # torch, safetensors and tokenizers have no types of their own for these two
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            terminal.note("error: out of memory; try a smaller --batch-size or model")
        elif _NO_ROOM.search(str(error)):
            terminal.note("error: a file could not be written; is the disk full? Make room, and repeat the command")
        else:
            raise
        return 1
