"""One thread at the model. It starts together the waiting requests that have made the same choice."""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

from hf_relatedness.base.errors import InputError
from hf_relatedness.replying.request import Reply, Request
from hf_relatedness.serving.menu import Choice, Menu

LONGEST_QUEUE = 64

_MOST_RUNNING = 64
_GATHERING = 0.01  # seconds for which a request waits for others that were sent with it


class BusyError(Exception):
    """The queue is full, or the server is stopping."""


class Job:
    """A request on its way from an event loop to the model's thread, and its reply on the way back."""

    def __init__(
        self,
        choice: Choice,
        turns: Sequence[str],
        plain: bool = False,
        max_new_tokens: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.choice, self.seed = choice, seed
        self.request = Request(turns, plain, max_new_tokens, on_text=self.send, on_reply=self.send)
        self._loop = asyncio.get_running_loop()
        self._events: asyncio.Queue[str | Reply | Exception] = asyncio.Queue()

    def send(self, event: str | Reply | Exception) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._events.put_nowait, event)

    async def events(self) -> AsyncIterator[str | Reply]:
        """The pieces of the text, and then the reply. To stop reading stops the generation."""
        try:
            while isinstance(event := await self._events.get(), str):
                yield event
            if isinstance(event, Exception):
                raise event
            yield event
        finally:
            self.request.stopped.set()


class Batcher:
    def __init__(self, menu: Menu) -> None:
        self.menu = menu
        self._runtime = menu.responders[menu.name].runtime
        self._waiting: list[Job] = []
        self._changed = threading.Condition()
        self._running: set[Job] = set()
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, name="replies", daemon=True)
        self._thread.start()

    def submit(self, *jobs: Job) -> None:
        with self._changed:
            self._drop_stopped()
            if self._is_closed or len(self._waiting) + len(jobs) > LONGEST_QUEUE:
                raise BusyError(f"{len(self._waiting)} requests are waiting; try again shortly")
            self._waiting += jobs
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for job in (*self._waiting, *self._running):
                job.send(BusyError("the server is stopping"))
                job.request.stopped.set()
            self._changed.notify()
        self._thread.join()

    def _drop_stopped(self) -> None:
        stopped = [job for job in self._waiting if job.request.stopped.is_set()]
        self._waiting = [job for job in self._waiting if job not in stopped]
        for job in stopped:
            job.send(Reply("", 0, 0, False))

    def _work(self) -> None:
        while not self._is_closed:
            if jobs := self._next_batch():
                self._start(jobs)
            if self._runtime.is_busy:
                self._runtime.step()

    def _next_batch(self) -> list[Job]:
        """The oldest request, and its like. One with a seed goes alone, since its draws would depend on the others."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._runtime.is_busy or self._is_closed)
        if not self._runtime.batches_continuously:
            time.sleep(_GATHERING)
        with self._changed:
            self._drop_stopped()
            if not self._waiting or len(self._running) >= _MOST_RUNNING:
                return []
            first = self._waiting[0]
            alike = [job for job in self._waiting if job.choice == first.choice and job.seed is None]
            jobs = alike if first.seed is None else [first]
            self._waiting = [job for job in self._waiting if job not in jobs]
            self._running.update(jobs)
            return jobs

    def _start(self, jobs: list[Job]) -> None:
        try:
            responder = self.menu.responder(jobs[0].choice)
            started = responder.submit([job.request for job in jobs], seed=jobs[0].seed, remember_as=self)
        except Exception as error:  # the thread must outlive any one batch
            self._end(jobs, error)
        else:
            for job, own in zip(jobs, started, strict=True):
                own.result.add_done_callback(lambda done, job=job: self._end([job], done.exception()))  # type: ignore[misc]

    def _end(self, jobs: list[Job], error: BaseException | None) -> None:
        with self._changed:
            self._running.difference_update(jobs)
        if isinstance(error, Exception):
            if not isinstance(error, InputError):
                logging.getLogger(__name__).error("a reply failed", exc_info=error)
            for job in jobs:
                job.send(error.with_traceback(None))
