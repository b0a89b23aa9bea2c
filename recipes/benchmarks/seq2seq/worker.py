"""What the three toolkits' workers share: the task, and the clocks. It needs only the standard library."""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

BATCH, LEARNING_RATE, MAX_LENGTH = 128, 2e-3, 64
EMBEDDING, HIDDEN, LAYERS, DROPOUT = 300, 128, 2, 0.1
REPLY_TOKENS = 20  # every reply is this long, so that the models do equal work
WARM_STEPS = 10


def serve(train, load_decoder) -> None:
    """Do the task in the first argument, and write the result to the file that it names."""
    task = SimpleNamespace(**json.loads(sys.argv[1]))
    task.folder = Path(task.folder)
    task.model = task.folder / task.model
    if task.job == "train":
        clock = StepClock()
        result = {"perplexity": train(task, clock), "speed": clock.tokens_per_second()}
    else:
        decode, utterances = load_decoder(task)
        *utterances, warm_up = utterances
        decode([warm_up])
        start = time.perf_counter()
        replies = decode(utterances)
        result = {"speed": len(utterances) / (time.perf_counter() - start)}
        assert len(replies) == len(utterances)
    (task.folder / "result.json").write_text(json.dumps(result))


class StepClock:
    """Times a training loop from inside, so that start-up, compiling and validation count for nobody."""

    def __init__(self) -> None:
        self._marks: list[tuple[float, int]] = []

    def watch(self, owner: type, method: str, count_tokens) -> None:
        """`method` runs once a step; `count_tokens` gets its arguments."""
        original = getattr(owner, method)

        def watched(trainer, *arguments, **options):
            self._marks.append((time.perf_counter(), int(count_tokens(trainer, *arguments))))
            return original(trainer, *arguments, **options)

        setattr(owner, method, watched)

    def tokens_per_second(self) -> float:
        marks = self._marks[min(WARM_STEPS, len(self._marks) - 2) :]
        return sum(tokens for _, tokens in marks[:-1]) / (marks[-1][0] - marks[0][0])
