"""Replies under `accelerate launch`: the first process reads and writes, and all of them share each chunk."""

from collections.abc import Sequence

from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from hf_relatedness.models.loading import launched_device
from hf_relatedness.replying.responder import Responder
from hf_relatedness.text.chats import History


class SharedReplies:
    def __init__(self) -> None:
        self.device = launched_device()
        self._state = PartialState(cpu=self.device.type == "cpu")
        self.is_first: bool = self._state.is_main_process
        self.processes: int = self._state.num_processes

    def lead(self, responder: Responder, utterances: Sequence[History], seed: int | None) -> list[str]:
        """In the first process: the replies, in order."""
        broadcast_object_list([utterances, seed])
        return self._replies(responder, utterances, seed)

    def follow(self, responder: Responder) -> None:
        """In each of the others: work until the first calls `end`."""
        while (job := broadcast_object_list([None, None]))[0] is not None:
            self._replies(responder, *job)
        self._state.destroy_process_group()

    def end(self) -> None:
        broadcast_object_list([None, None])
        self._state.destroy_process_group()

    def _replies(self, responder: Responder, utterances: Sequence[History], seed: int | None) -> list[str]:
        rank = self._state.process_index
        own_seed = None if seed is None else seed + rank
        shares = gather_object([responder.reply(utterances[rank :: self.processes], seed=own_seed)])
        return [shares[row % self.processes][row // self.processes] for row in range(len(utterances))]
