"""One object in memory."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Object:
    """An object's box, as `segtools.objects` yields it.

    Attributes
    ----------
    label : int
        The id in the label volume.
    t, c : int
        The time point and the channel.
    slice : tuple of slice
        The box, with any margin, along each spatial axis.
    image : ndarray of bool
        Which voxels of the box are the object's.
    image_intensity : ndarray
        The intensity image over the box, times `image`. Several channels lie along a last axis.
    box_intensity : ndarray
        The same with the values around the object too. It is 0 where the image does not reach.
    voxel_size : tuple of float
        The voxel's size along each spatial axis.
    origin : tuple of float
        Where the centre of the box's first voxel lies.
    unit : str or None
        The unit of those two.
    """

    def __init__(
        self,
        label: int,
        t: int,
        c: int,
        starts: list[int],
        image: NDArray[np.bool_],
        intensity: tuple[NDArray[np.uint8], str] | None,
        voxel_size: list[float],
        origin: list[float],
        unit: str | None,
    ) -> None:
        self.label = label
        self.t = t
        self.c = c
        self.slice = tuple(slice(start, start + length) for start, length in zip(starts, image.shape, strict=True))
        self.image = image
        self.voxel_size = tuple(voxel_size)
        self.origin = tuple(origin)
        self.unit = unit
        # The bytes of one channel after another, and their type.
        self._intensity = intensity

    @property
    def box_intensity(self) -> NDArray[Any]:
        if self._intensity is None:
            raise AttributeError("the object has no intensities; pass intensity=")
        stored, dtype = self._intensity
        channels = stored.view(dtype).reshape(-1, *self.image.shape)
        return channels[0] if len(channels) == 1 else np.moveaxis(channels, 0, -1)

    @cached_property
    def image_intensity(self) -> NDArray[Any]:
        values = self.box_intensity
        masked: NDArray[Any] = values * (self.image if values.ndim == self.image.ndim else self.image[..., None])
        return masked

    def __repr__(self) -> str:
        box = ", ".join(f"{along.start}:{along.stop}" for along in self.slice)
        return f"<Object {self.label} at t={self.t}, c={self.c}, [{box}]>"
