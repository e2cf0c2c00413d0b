"""`smooth`, `fill-holes`, `distance`, `apply-field` and `stitch` against SciPy, on random and real volumes."""

import numpy as np
import pytest
import zarr
from conftest import DATA, segtools
from scipy import ndimage
from skimage import measure

NUCLEI = DATA / "idr0062-nuclei/6001240_labels_v0.5.zarr"


def result():
    return zarr.open_array("out.zarr/0")[:]


@pytest.fixture(params=["random", "flat", "real"])
def mask(request):
    if request.param == "real":
        voxels = zarr.open_array(DATA / "pinky40.zarr", mode="r")[:70, :150, :150] % 4 > 0
    else:
        shape = (40, 60, 70) if request.param == "random" else (200, 300)
        voxels = ndimage.gaussian_filter(np.random.default_rng(0).standard_normal(shape), 1.5) > -0.08
    zarr.create_array("in.zarr", data=voxels, chunks=(16,) * voxels.ndim)
    return voxels


def blocks(mask):
    return ["--block-shape", ",".join(["16"] * mask.ndim)]


def test_fill_holes(mask):
    assert segtools("fill-holes", "in.zarr", "out.zarr", *blocks(mask))["holes"] > 0
    np.testing.assert_array_equal(result(), ndimage.binary_fill_holes(mask))


def test_signed_distance(mask):
    size = (4.0, 0.7, 1.3)[-mask.ndim :]
    segtools("distance", "in.zarr", "out.zarr", "--signed", "--voxel-size", ",".join(map(str, size)), *blocks(mask))
    expected = ndimage.distance_transform_edt(~mask, size) - ndimage.distance_transform_edt(mask, size)
    np.testing.assert_array_equal(result(), expected.astype("float32"))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint32", "float16", "float32", "float64"])
@pytest.mark.parametrize("sigma", [(2, 2, 2), (0, 0.6, 3.3), (20, 1, 0.1)])
def test_smooth_gives_scipy_s_bits(dtype, sigma):
    voxels = (np.random.default_rng(1).random((21, 40, 50)) ** 4 * 300 - 20).clip(0, 250)
    zarr.create_array("in.zarr", data=voxels.astype(dtype), chunks=(8, 16, 16))
    segtools("smooth", "in.zarr", "out.zarr", "--sigma", ",".join(map(str, sigma)), "--block-shape", "8,16,32")
    expected = ndimage.gaussian_filter(voxels.astype(dtype).astype("float32"), sigma)
    np.testing.assert_array_equal(result(), expected, strict=True)


def test_real_nuclei_smoothed_and_labelled():
    size = np.array(segtools("info", NUCLEI)["voxel_size"])
    image = zarr.open_array(NUCLEI / "2", mode="r")[1].astype("float32")
    segtools("label", NUCLEI, "out.zarr", "--channel", 1, "--smooth", "0.8um", "--threshold", 300)
    expected = measure.label(ndimage.gaussian_filter(image, 0.8 / size) >= 300)
    assert expected.max() > 10
    np.testing.assert_array_equal(result().reshape(image.shape), expected)


def test_a_field_on_real_nuclei():
    image, field = zarr.open_array(NUCLEI / "2", mode="r")[:], 1 + np.random.default_rng(0).random((9, 4, 5))
    zarr.create_array("field.zarr", data=field)
    segtools("apply-field", NUCLEI, "field.zarr", "out.zarr", "--op", "divide", "--align", "extent")
    axes = [(np.arange(n) + 0.5) * m / n - 0.5 for n, m in zip(image.shape[1:], field.shape, strict=True)]
    fine = ndimage.map_coordinates(field, np.meshgrid(*axes, indexing="ij"), order=1, mode="nearest")
    np.testing.assert_allclose(result(), image / fine, rtol=1e-7)


def test_real_nuclei_come_back_whole_more_often_than_by_any_contact():
    truth, tile = zarr.open_array(NUCLEI / "labels/0/0", mode="r")[0], (64, 64, 64)
    tiled = np.zeros(truth.shape, "uint16")
    corners = np.ndindex(*(-(-n // size) for n, size in zip(truth.shape, tile, strict=True)))
    for corner in corners:
        part = tuple(slice(at * size, (at + 1) * size) for at, size in zip(corner, tile, strict=True))
        tiled[part] = np.append(0, np.random.default_rng(corner).permutation(200) + 1)[truth[part]]
    zarr.create_array("in.zarr", data=tiled, chunks=(50, 50, 50))
    segtools("stitch", "in.zarr", "out.zarr", "--tile-shape", "64,64,64")

    # The other rule: join two ids wherever they face each other across a seam.
    numbers = sum(index // 64 * 8**axis for axis, index in enumerate(np.indices(truth.shape, sparse=True)))
    pieces = np.where(tiled > 0, numbers * 256 + tiled, 0)
    roots = np.arange(pieces.max() + 1)
    for axis in range(3):
        before, after = (np.take(pieces, np.arange(64, truth.shape[axis], 64) - back, axis).ravel() for back in [1, 0])
        for a, b in {pair for pair in zip(before, after, strict=True) if all(pair)}:
            roots[roots == roots[a]] = roots[b]

    def whole(labels):
        pairs = np.unique(np.stack([truth[truth > 0], labels[truth > 0]]), axis=1)
        return sum((pairs[0] == nucleus).sum() == 1 and (pairs[1] == label).sum() == 1 for nucleus, label in pairs.T)

    # These are the numbers in docs/labelling.md.
    assert len(measure.regionprops(truth)) == 61
    assert whole(result()) == 60
    assert whole(roots[pieces]) == 32
