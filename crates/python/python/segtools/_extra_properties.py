"""The caller's functions of each object, which become columns as in scikit-image's `regionprops_table`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import UsageError
from ._object import Object

# NumPy's letters for the kinds of column, of which each can hold those before it.
KINDS = "bif"
# Values travel as floats, which hold integers up to this.
LARGEST_EXACT = 2**53


class Property:
    """One function, and what its results so far have shown of its columns."""

    def __init__(self, name: str, function: Callable[..., Any], has_intensity: bool) -> None:
        self.name = name
        self.function = function
        self.shape: tuple[int, ...] | None = None
        self.kind = KINDS[0]
        arguments = required_arguments(function)
        if arguments not in (1, 2):
            raise UsageError(f"the extra property {name} must take a mask, or a mask and intensities")
        self.takes_intensity = arguments == 2
        if self.takes_intensity and not has_intensity:
            raise UsageError(f"the extra property {name} takes intensities; pass intensity=")

    def call(self, found: Object) -> Any:
        if not self.takes_intensity:
            return self.function(found.image)
        values = found.image_intensity
        if values.ndim == found.image.ndim:
            return self.function(found.image, values)
        return np.stack([self.function(found.image, channel) for channel in np.moveaxis(values, -1, 0)], axis=-1)

    def values(self, found: Object) -> NDArray[Any]:
        try:
            values = np.asarray(self.call(found))
        except Exception as error:
            # This is `add_note`, which Python 3.10 lacks.
            note = f"in the extra property {self.name}, for object {found.label} (t={found.t}, c={found.c})"
            vars(error).setdefault("__notes__", []).append(note)
            raise
        if self.shape is None:
            self.shape = values.shape
        if values.dtype.kind not in "biuf" or values.shape != self.shape:
            raise UsageError(
                f"the extra property {self.name} gave {values.dtype} of shape {values.shape} for object {found.label}, "
                "but columns need numbers of one shape for all; for anything else, loop over segtools.objects"
            )
        self.kind = max(self.kind, kind_of(values), key=KINDS.index)
        return values

    def columns(self) -> list[tuple[str, str]]:
        """Each one's name and kind. Before any object, that is one of floats."""
        if self.shape is None:
            return [(self.name, "f")]
        return [("-".join([self.name, *map(str, index)]), self.kind) for index in np.ndindex(self.shape)]


class ExtraProperties:
    """See `Functions` in the native module."""

    def __init__(self, functions: Any, has_intensity: bool) -> None:
        self.properties = [Property(name, function, has_intensity) for name, function in named(functions)]

    def values(self, found: Object) -> list[float]:
        return [value for own in self.properties for value in own.values(found).astype(float).ravel().tolist()]

    def columns(self) -> list[tuple[str, str]]:
        return [column for own in self.properties for column in own.columns()]


def named(functions: Any) -> list[tuple[str, Callable[..., Any]]]:
    if isinstance(functions, Mapping):
        pairs = [(str(name), function) for name, function in functions.items()]
    else:
        listed = functions if isinstance(functions, Iterable) else [functions]
        pairs = [(name_of(function), function) for function in listed]
    if not all(callable(function) for _, function in pairs):
        raise UsageError("extra_properties must be a list of functions, or a dict of them by name")
    return pairs


def name_of(function: Any) -> str:
    """A `functools.partial` has that of its function."""
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def required_arguments(function: Callable[..., Any]) -> int:
    parameters = inspect.signature(function).parameters.values()
    positional = [one for one in parameters if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD)]
    return sum(one.default is one.empty for one in positional)


def kind_of(values: NDArray[Any]) -> str:
    if values.dtype.kind in "bf":
        return values.dtype.kind
    return "i" if all(abs(value) <= LARGEST_EXACT for value in values.ravel().tolist()) else "f"
