"""Runs the engine's workers on an executor. A task is a folder's name and a number: no voxels pass through it."""

from pathlib import Path
from typing import Any

from . import _native


def work(attempt: str, number: int) -> None:
    try:
        _native.call(["worker", "--", attempt, str(number)], [], True, None)
    except Exception as error:
        Path(attempt, f"{number}.log").write_text(f"{error}\n")
        raise


def is_dask(executor: Any) -> bool:
    return hasattr(executor, "scheduler_info")


def slots(executor: Any) -> int | None:
    """How many tasks the executor runs at once, if it says."""
    return (sum(executor.nthreads().values()) if is_dask(executor) else getattr(executor, "_max_workers", 0)) or None


class Workers:
    """The futures of one attempt."""

    def __init__(self, executor: Any, attempt: str, count: int) -> None:
        options = {"pure": False} if is_dask(executor) else {}
        self.futures = [executor.submit(work, attempt, number, **options) for number in range(count)]

    def is_alive(self) -> bool:
        return not all(future.done() for future in self.futures)

    def cancel(self) -> None:
        for future in self.futures:
            future.cancel()
