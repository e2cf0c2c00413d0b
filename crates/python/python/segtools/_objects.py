"""Yields objects. The native call runs on a thread of its own, and all that it has to say goes through a queue."""

import atexit
import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

from . import _native
from ._call import Request, prepared, showing
from ._declarations import Command
from ._host import Host
from ._object import Object


def objects(command: Command, arguments: Mapping[str, Any]) -> Iterator[Object]:
    with prepared(command, arguments) as request, showing(command, request) as host:
        reader = Reader(request, host)
        # A generator that is left unfinished may be closed only once threads can no longer run.
        atexit.register(reader.stop)
        try:
            yield from reader
        finally:
            reader.stop()
            atexit.unregister(reader.stop)


class Reader(Host):
    """Stands in for the host on the call's thread, and has the caller's thread tell the real one."""

    def __init__(self, request: Request, host: Host) -> None:
        super().__init__(request.words)
        self.host = host
        # Batches of objects, calls to make, and at last None or the exception that ended the run.
        self.events: queue.SimpleQueue[list[Object] | Callable[[], None] | BaseException | None] = queue.SimpleQueue()
        self.batch_taken = threading.Semaphore(0)
        self.is_stopped = False
        self.last_progress: tuple[str, int, int | None] | None = None
        self.thread = threading.Thread(target=self.read, args=[request], name="segtools.objects", daemon=True)
        self.thread.start()

    def __iter__(self) -> Iterator[Object]:
        while (event := self.events.get()) is not None:
            if isinstance(event, BaseException):
                raise event
            if not isinstance(event, list):
                event()
                continue
            self.batch_taken.release()
            # An object is let go of as soon as the caller is done with it.
            event.reverse()
            while event:
                yield event.pop()

    def stop(self) -> None:
        self.is_stopped = True
        self.batch_taken.release()
        if threading.current_thread() is not self.thread:
            self.thread.join()

    def read(self, request: Request) -> None:
        try:
            _native.objects(request.words, request.passed, self, self.take)
            self.events.put(None)
        except BaseException as error:
            self.events.put(error)

    def take(self, batch: list[Object]) -> None:
        """Waits for the caller, so that reading stays one batch ahead."""
        if self.is_stopped:
            raise GeneratorExit
        self.events.put(batch)
        self.batch_taken.acquire()

    def progress(self, name: str, done: int, total: int | None) -> None:
        # The caller may be away for hours, while nothing changes.
        if (name, done, total) != self.last_progress:
            self.last_progress = (name, done, total)
            self.events.put(partial(self.host.progress, name, done, total))

    def warn(self, message: str) -> None:
        self.events.put(partial(self.host.warn, message))

    def note(self, message: str) -> None:
        self.events.put(partial(self.host.note, message))

    def should_stop(self) -> bool:
        return self.is_stopped
