from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ._arrays import BorrowedArray, LentArray
from ._host import Host
from ._stores import LentNode
from ._tables import Column

__all__ = ["__version__", "call", "can_decode", "connected_ids", "functions", "main", "work"]
__version__: str

def call(
    words: list[str],
    passed: list[BorrowedArray | LentArray | LentNode | list[Column]],
    host: Host,
    launch: Callable[[str, int], object] | None,
) -> tuple[str, Any]: ...
def can_decode(node: LentNode) -> bool: ...
def connected_ids(nodes: NDArray[Any], edges: NDArray[Any], host: Host) -> list[NDArray[Any]]: ...
def functions() -> str: ...
def work(attempt: str, number: int, host: Host) -> None: ...
def main(arguments: list[str]) -> int: ...
