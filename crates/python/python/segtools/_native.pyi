from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ._arrays import BorrowedArray, LentArray
from ._extra_properties import ExtraProperties
from ._host import Host
from ._object import Object
from ._stores import LentNode
from ._tables import Column

__all__ = ["__version__", "activity", "call", "can_decode", "connected_ids", "functions", "main", "objects", "work"]
__version__: str

def call(
    words: list[str],
    passed: list[BorrowedArray | LentArray | LentNode | list[Column]],
    host: Host,
    launch: Callable[[str, int], object] | None,
    extra_properties: ExtraProperties | None,
) -> tuple[str, Any]: ...
def objects(
    words: list[str],
    passed: list[BorrowedArray | LentArray | LentNode | list[Column]],
    host: Host,
    take: Callable[[list[Object]], object],
) -> None: ...
def activity(stage: str) -> tuple[str, float]: ...
def can_decode(node: LentNode) -> bool: ...
def connected_ids(nodes: NDArray[Any], edges: NDArray[Any], host: Host) -> list[NDArray[Any]]: ...
def functions() -> str: ...
def work(attempt: str, number: int, host: Host) -> None: ...
def main(arguments: list[str]) -> int: ...
