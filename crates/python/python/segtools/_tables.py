"""The columns of what Python has in place of a map or a file of pairs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError

Columns = dict[str, NDArray[Any]]

# The columns that say which object a row is of. On a plate, the last two do too.
FRAME = ["t", "c"]
FIELD = ["well", "field"]
MAP_NAMES = ["label", "value"]
PAIR_NAMES = ["label_a", "label_b"]


@dataclass(frozen=True)
class Column:
    """See `table` in the library's `embedded`."""

    name: str
    bytes: NDArray[np.uint8]
    dtype: str


def columns(argument: str, table: Any, column: str | None) -> Columns:
    """Those that the command reads. `argument` is `map` or `merge`, and `column` the map's column of values."""
    names = PAIR_NAMES if argument == "merge" else [MAP_NAMES[0], column or MAP_NAMES[1]]
    if isinstance(table, Mapping):
        is_of_columns = any(isinstance(key, str) for key in table)
        found = of_frame(argument, table, list(table), column) if is_of_columns else of_items(table, names)
    elif (frame_names := getattr(table, "column_names", getattr(table, "columns", None))) is not None:
        found = of_frame(argument, table, list(frame_names), column)
    elif hasattr(table, "index") and hasattr(table, "items"):
        # A pandas Series.
        found = dict(zip(names, [table.index, table], strict=True))
    else:
        found = of_array(argument, table, names)
    return {
        name: np.asarray(values) if name in FIELD else numbers(argument, name, values) for name, values in found.items()
    }


def of_items(table: Mapping[Any, Any], names: list[str]) -> dict[str, Any]:
    return dict(zip(names, [list(table.keys()), list(table.values())], strict=True))


def of_frame(argument: str, table: Any, names: list[Any], column: str | None) -> dict[str, Any]:
    if argument == "map" and "label" not in names and "label" in getattr(getattr(table, "index", None), "names", []):
        table = table.reset_index()
        names = list(table.columns)
    naming = [name for name in FRAME + FIELD if name in names]
    if argument == "merge":
        if all(name in names for name in PAIR_NAMES):
            return {name: table[name] for name in PAIR_NAMES + naming}
        if len(names) != 2:
            raise UsageError(
                "merge has neither the columns label_a and label_b, nor just two; name the ids' columns so"
            )
        return {new: table[name] for new, name in zip(PAIR_NAMES, names, strict=True)}
    if "label" not in names:
        raise UsageError("map is a table without a 'label' column; name the column of ids so")
    others = [name for name in names if name != "label" and name not in naming]
    if column not in names and (column is not None or len(others) != 1):
        problem = "needs one column of values" if column is None else f"has no column '{column}'"
        raise UsageError(f"map {problem}; pass column= with one of {', '.join(map(str, others))}")
    return {str(name): table[name] for name in ["label", *naming, others[0] if column is None else column]}


def of_array(argument: str, table: Any, names: list[str]) -> dict[str, Any]:
    """Rows of two; or for a map, the value of each id in turn, as `values[labels]` takes them."""
    if isinstance(table, Iterable) and not hasattr(table, "__array__"):
        # Objects keep each number's own type, so that long ids beside floats stay exact.
        table = np.array(list(table), object)
    array = np.asarray(table)
    if array.size == 0:
        array = np.zeros((0, 2), np.int64)
    if array.ndim == 1 and argument == "map":
        return dict(zip(names, [np.arange(len(array)), array], strict=True))
    if array.shape[1:] != (2,):
        raise UsageError(
            f"{argument} must be a path, a data frame, a dict or an array of shape (n, 2), not {array.shape}"
        )
    return dict(zip(names, array.T, strict=True))


def numbers(argument: str, name: str, values: Any) -> NDArray[Any]:
    """A column in one piece, and in this machine's byte order."""
    array = np.asarray(values, object if isinstance(values, Sequence) else None)
    if array.dtype == object:
        array = of_objects(array.tolist())
    if array.dtype.kind not in "biuf" or array.ndim != 1:
        raise UsageError(f"the column '{name}' of {argument} must hold numbers of at most 64 bits, one in each row")
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def of_objects(values: list[Any]) -> NDArray[Any]:
    """NumPy makes floats of a list with both short and very long integers."""
    if not all(isinstance(value, Integral) for value in values):
        return np.array([np.nan if value is None else value for value in values])
    integers = [int(value) for value in values]
    fits_unsigned = 0 <= min(integers, default=0) and 2**63 <= max(integers, default=0) < 2**64
    exact = np.array(integers, np.uint64 if fits_unsigned else None)
    return np.array(integers, object) if exact.dtype.kind == "f" and integers else exact
