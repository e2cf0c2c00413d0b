"""The benchmark volumes, made once and cached. The usual ones are 512³ in 128³ chunks, with zstd at level 1.

blobs    uint8 probabilities, 7% foreground, about 20,000 smooth objects
speckle  uint8 mask, 4% foreground, about 1.7 million tiny objects
neurons  uint32 dense EM segmentation, from the path in $SEGTOOLS_NEURONS; left out without it
"""

import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet
import zarr
from scipy import ndimage
from skimage import measure

CACHE = Path(os.environ.get("SEGTOOLS_CACHE", Path.home() / ".cache/segtools")) / "workloads"
NEURONS = os.environ.get("SEGTOOLS_NEURONS")
NAMES = ["blobs", "speckle"] + ["neurons"] * bool(NEURONS)


def cached(name: str, make: Callable[[Path], object]) -> Path:
    path = CACHE / f"{name}.zarr"
    partial = CACHE / "partial"
    if not path.exists():
        shutil.rmtree(partial, ignore_errors=True)
        make(partial)
        partial.rename(path)
    return path


def create(path: Path, **options: Any) -> Any:
    defaults: dict[str, Any] = {"chunks": (128,) * 3, "compressors": zarr.codecs.ZstdCodec(level=1)}
    return zarr.create_array(path, **defaults | options)


@cache
def voxels(name: str) -> np.ndarray:
    random = np.random.default_rng(0)
    if name == "neurons":
        return np.asarray(zarr.open_array(NEURONS, mode="r")[:])
    if name == "noise":
        return random.integers(0, 2, (512,) * 3, dtype=np.uint8) * np.uint8(255)
    if name == "checkerboard":
        return np.tile((np.indices((2,) * 3).sum(0) % 2 * 255).astype(np.uint8), (256,) * 3)
    field = ndimage.gaussian_filter(random.standard_normal((512,) * 3, dtype=np.float32), 3 if name == "blobs" else 0.6)
    field /= field.std()
    if name == "blobs":
        return np.asarray(255 / (1 + np.exp(-6 * (field - 1.5)))).astype(np.uint8)
    return np.where(field > 1.75, np.uint8(255), np.uint8(0))


def image(name: str, layout: str = "", **options: Any) -> Path:
    return cached(name + layout, lambda path: create(path, data=voxels(name), **options))


def labels(name: str) -> Path:
    """A workload's 26-connected components, as scikit-image numbers them."""

    def make(path: Path) -> None:
        create(path, data=measure.label(voxels(name) if name == "neurons" else voxels(name) >= 128).astype(np.uint32))

    return cached(f"{name}-labels", make)


def note_solid(name: str) -> None:
    """Saves beside a workload's labels whether each object's voxels span three dimensions."""
    path = Path(f"{labels(name)}.solid.npy")
    if not path.exists():
        regions = measure.regionprops(np.asarray(zarr.open_array(labels(name), mode="r")[:]))
        np.save(path, [False] + [np.linalg.matrix_rank(region.coords - region.coords[0]) == 3 for region in regions])


def id_map(name: str) -> Path:
    """A table that maps each of a workload's labels `to` a random one."""
    path = CACHE / f"{name}-map.parquet"
    if not path.exists():
        ids = np.arange(1, np.max(zarr.open_array(labels(name), mode="r")) + 1)
        pyarrow.parquet.write_table(
            pyarrow.table({"label": ids, "to": np.random.default_rng(0).choice(ids, len(ids))}), path
        )
    return path


def field() -> Path:
    """A coarse field for `apply-field`."""
    values = 1 + np.random.default_rng(0).random((16,) * 3, np.float32)
    return cached("field", lambda path: create(path, data=values, chunks=(16,) * 3))


def tiled(source: Path, repeats: tuple[int, int, int]) -> Path:
    """A volume repeated along each axis. Its chunks are links to the same files."""

    def make(path: Path) -> None:
        create(path, shape=tuple(512 * count for count in repeats), dtype=zarr.open_array(source, mode="r").dtype)
        for z, y, x in np.ndindex(*(4 * count for count in repeats)):
            (path / f"c/{z}/{y}").mkdir(parents=True, exist_ok=True)
            os.link(source / f"c/{z % 4}/{y % 4}/{x % 4}", path / f"c/{z}/{y}/{x}")

    return cached(f"{source.stem}-{'x'.join(map(str, repeats))}", make)


def rule(name: str) -> list[str]:
    return ["--multilabel"] if name == "neurons" else ["--threshold", "128"]
