"""Runs the engine's workers on an executor. A task is a folder's name and a number: no voxels pass through it."""

from pathlib import Path
from typing import Any

from . import _native
from ._errors import UsageError
from ._host import Host

# The attempt of each task that is running in this process.
_running: list[str] = []


def work(attempt: str, number: int) -> None:
    _running.append(attempt)
    try:
        _native.work(attempt, number, Host())
    finally:
        _running.remove(attempt)


def is_running(attempt: str) -> bool:
    return attempt in _running


def is_dask(executor: Any) -> bool:
    return hasattr(executor, "scheduler_info")


def slots(executor: Any) -> int | None:
    """How many tasks the executor runs at once, if it says."""
    if not hasattr(executor, "submit"):
        raise UsageError("executor must be a dask.distributed.Client or a concurrent.futures.Executor")
    return (sum(executor.nthreads().values()) if is_dask(executor) else getattr(executor, "_max_workers", 0)) or None


class Workers:
    """The futures of one attempt."""

    def __init__(self, executor: Any, attempt: str, count: int) -> None:
        options = {"pure": False} if is_dask(executor) else {}
        self.attempt = attempt
        # What `Client.get_executor` returns keeps its client.
        self.client = getattr(executor, "_client", executor)
        self.futures = [executor.submit(work, attempt, number, **options) for number in range(count)]

    def is_alive(self) -> bool:
        if not all(future.done() for future in self.futures) or self.has_cancelled_running():
            return True
        for number, future in enumerate(self.futures):
            try:
                future.result()
            except Exception as error:
                Path(self.attempt, f"{number}.log").write_text(f"{type(error).__name__}: {error}\n", "utf-8")
        return False

    def has_cancelled_running(self) -> bool:
        """Dask calls a task done as soon as it is cancelled, but cannot stop one that has begun."""
        if not (is_dask(self.client) and self.client.status == "running"):
            return False
        if not any(future.cancelled() for future in self.futures):
            return False
        return any(self.client.run(is_running, self.attempt, on_error="ignore").values())

    def cancel(self) -> None:
        for future in self.futures:
            future.cancel()
