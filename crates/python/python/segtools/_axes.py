"""What an array in memory says of its axes: an xarray has their names and coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import warn

# Steps that differ by less than this share are the same, beside what the coordinates' own type rounds away.
TOLERANCE = 1e-6


def stated_axes(source: Any, shape: tuple[int, ...], axis_names: Sequence[Any]) -> list[dict[str, Any]]:
    """See `array` in the library's `embedded`."""
    axes: list[dict[str, Any]] = [{"len": int(length)} for length in shape]
    coordinates = getattr(source, "coords", {})
    for axis, name in zip(axes, axis_names, strict=False):
        axis["name"] = None if name is None else str(name)
        if name in coordinates:
            axis |= spacing(coordinates[name])
    return axes


def names(source: Any) -> Sequence[Any]:
    """Those of an xarray, or of a Zarr array that is not stored."""
    of_zarr = getattr(getattr(source, "metadata", None), "dimension_names", None)
    return next((found for found in [getattr(source, "dims", None), of_zarr] if isinstance(found, tuple)), ())


def names_with_channels(intensity: Any, labels: Any, letters: Any) -> Sequence[Any]:
    """The axes of an intensity image without names that has the labels' shape, and channels last or first.

    `letters` name the labels' axes, if the caller gave them.
    """
    shape = tuple(getattr(intensity, "shape", ()))
    labels_shape = tuple(getattr(labels, "shape", ()))
    given = [letter for letter in "".join(letters or "").lower() if letter != ","]
    of_labels = given or names(labels) or "czyx"[-len(labels_shape) :]
    if names(intensity) or len(of_labels) != len(labels_shape) or "c" in of_labels:
        return ()
    if shape[1:] != labels_shape:
        return (*of_labels, "c") if shape[:-1] == labels_shape else ()
    if shape[:-1] == labels_shape:
        warn("the channels of intensity= are taken to be first; if they are last, pass np.moveaxis(image, -1, 0)")
    return ("c", *of_labels)


def spacing(coordinate: Any) -> dict[str, Any]:
    stored = np.asarray(coordinate)
    if stored.dtype.kind not in "iuf" or stored.size == 0:
        return {}
    values = stored.astype(np.float64)
    if not np.isfinite(values).all():
        return {"is_uneven": True}
    unit = coordinate.attrs.get("units", coordinate.attrs.get("unit"))
    stated = {"origin": float(values[0]), "unit": None if unit is None else str(unit)}
    if values.size == 1:
        return stated
    step = float(values[-1] - values[0]) / (values.size - 1)
    rounding = 2 * float(np.spacing(np.abs(stored).max())) if stored.dtype.kind == "f" else 0.0
    if step == 0 or np.abs(np.diff(values) - step).max() > TOLERANCE * abs(step) + rounding:
        return {"is_uneven": True}
    return stated | {"step": step}
