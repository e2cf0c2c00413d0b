from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

__all__ = ["__version__", "call", "connected_ids", "functions", "main", "work"]
__version__: str

def call(
    words: list[str],
    arrays: list[tuple[NDArray[Any], str, str] | list[tuple[str, NDArray[Any], str]]],
    quiet: bool,
    launch: Callable[[str, int], object] | None,
) -> tuple[str, Any]: ...
def connected_ids(nodes: NDArray[Any], edges: NDArray[Any]) -> list[NDArray[Any]]: ...
def functions() -> str: ...
def work(attempt: str, number: int) -> None: ...
def main(arguments: list[str]) -> int: ...
