"""The output folder of a training run: checkpoints while it lasts, and then only the model."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from hf_relatedness.base.errors import InputError
from hf_relatedness.base.outputs import claimed, is_first_process, is_unsettled, remove, staged
from hf_relatedness.base.plots import is_own_plot
from hf_relatedness.base.versioned import read_object

# What an earlier model may have had that the new one has not, and that would be loaded with it.
_MODEL_FILES = (
    *("config.json", "generation_config.json", "model.safetensors*", "model-*.safetensors"),
    *("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"),
    *("adapter", "adapter_config.json", "adapter_model.safetensors", "style.json", "style-record.json"),
    "style-pairs.jsonl",
)


class RunFolder:
    def __init__(self, output: Path, overwrite: bool, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
        """Refuses at once where finishing would destroy something that was not asked to be replaced."""
        self.output = output.resolve()
        self.checkpoints = self.output / "training-checkpoints"
        self.plot = self.output / "loss.png"
        self._description = self.checkpoints / "run.json"
        self._overwrite = overwrite
        if output.exists() and not output.is_dir():
            raise InputError(f"{output} is a file; a model is saved as a folder")
        if any(any(output.glob(pattern)) for pattern in _MODEL_FILES):
            if not (is_of_kind(output) or (self.last_checkpoint() and is_unsettled(output))):
                raise InputError(f"{output} holds something other than {kind}; choose another folder")
            # With a checkpoint beside it, the model is one that a stopped run was about to replace, or had saved.
            if not (overwrite or self.last_checkpoint()):
                raise InputError(f"{output} already holds a model; use --overwrite (overwrite=True) to replace it")
        if self.plot.exists() and not (overwrite or self._description.exists() or is_own_plot(self.plot)):
            raise InputError(f"{output / self.plot.name} exists; use --overwrite (overwrite=True) to replace it")

    def begin(self, description: dict[str, Any]) -> None:
        """Keep the checkpoints of a stopped run that had the same data and settings, and no others."""
        stopped = read_object(self._description)
        changed = [name for name, value in description.items() if stopped.get(name) != value]
        if changed and self.last_checkpoint() and not self._overwrite:
            raise InputError(
                f"{self.output} holds a stopped run with other {', '.join(changed)}; repeat its command to resume it, "
                "or use --overwrite (overwrite=True) to start again"
            )
        for checkpoint in self.checkpoints.glob("checkpoint-*"):
            if changed or not _is_whole(checkpoint):
                (checkpoint / "trainer_state.json").unlink(missing_ok=True)
                shutil.rmtree(checkpoint)
        with staged(self._description) as draft:
            draft.write_text(json.dumps(description, indent=2), encoding="utf-8")

    def last_checkpoint(self) -> Path | None:
        whole = filter(_is_whole, self.checkpoints.glob("checkpoint-*"))
        return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)

    def finish(self, save: Callable[[Path], object]) -> None:
        with staged(self.output) as draft:
            save(draft)
            new = {path.name for path in draft.iterdir()}
        for old in {path for pattern in _MODEL_FILES for path in self.output.glob(pattern) if path.name not in new}:
            remove(old)
        self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        """Moved aside first, since half of a checkpoint could pass for a whole one."""
        remove(spent := self.output / ".spent-checkpoints")
        remove(self.checkpoints.rename(spent))


@contextmanager
def run_folder(output: Path, overwrite: bool, kind: str, is_of_kind: Callable[[Path], bool]) -> Iterator[RunFolder]:
    """The folder, for this run alone. The first of a run's processes holds it for all of them."""
    with claimed(output) if is_first_process() else nullcontext():
        yield RunFolder(output, overwrite, kind, is_of_kind)


def _is_whole(checkpoint: Path) -> bool:
    """Trainer writes its state last, so a kill during a save leaves that file absent or cut."""
    return bool(read_object(checkpoint / "trainer_state.json"))
