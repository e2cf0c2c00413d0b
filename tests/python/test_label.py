"""`label` against SciPy and scikit-image, on files that zarr-python wrote, read back by other readers."""

import numpy as np
import pytest
import tensorstore
import zarr
from conftest import DATA, segtools
from scipy import ndimage
from skimage import measure

TYPES = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64".split()
LAYOUTS = [
    {"zarr_format": 3},
    {"zarr_format": 3, "shards": (8, 14, 32), "compressors": zarr.codecs.BloscCodec()},
    {"zarr_format": 3, "compressors": zarr.codecs.GzipCodec(), "serializer": zarr.codecs.BytesCodec(endian="big")},
    {"zarr_format": 2, "order": "F"},
]


def read_both_ways(path):
    array = zarr.open_array(path, mode="r")
    driver = "zarr3" if array.metadata.zarr_format == 3 else "zarr"
    other = tensorstore.open({"driver": driver, "kvstore": {"driver": "file", "path": path}}).result()
    np.testing.assert_array_equal(array[:], other.read().result())
    return array[:]


@pytest.mark.parametrize("layout", range(len(LAYOUTS)))
@pytest.mark.parametrize("dtype", TYPES)
def test_equals_scipy(dtype, layout):
    random = np.random.default_rng([TYPES.index(dtype), layout])
    voxels = random.random((19, 30, 70))
    if dtype.startswith("float"):
        voxels, low, high = voxels.round(1).astype(dtype), 0.7, 0.9
        voxels[random.random(voxels.shape) < 0.05] = np.nan
    elif dtype == "bool":
        voxels, low, high = voxels > 0.8, 1, 2
    else:
        shift = 50 if dtype.startswith("int") else 0
        voxels, low, high = (voxels * 100 - shift).astype(dtype), 20 - shift, 40.5 - shift
    zarr.create_array("in.zarr", data=voxels, chunks=(4, 7, 16), **LAYOUTS[layout])
    connectivity, invert = int(random.integers(1, 4)), layout == 3
    options = ["--threshold", low, "--threshold-max", high, "--connectivity", connectivity] + ["--invert"] * invert
    report = segtools("label", "in.zarr", "out.zarr", "--block-shape", "8,14,32", *options)
    foreground = (((voxels >= low) & (voxels < high)) != invert) & ~np.isnan(voxels)
    expected, count = ndimage.label(foreground, ndimage.generate_binary_structure(3, connectivity))
    assert report["objects"] == count
    np.testing.assert_array_equal(read_both_ways("out.zarr/0"), expected)


@pytest.mark.parametrize(("connectivity", "objects"), [(1, 4744), (2, 3657), (3, 3619)])
def test_real_neurons_equal_scikit_image(connectivity, objects):
    source = DATA / "pinky40.zarr"
    assert segtools("label", source, "out.zarr", "--multilabel", "--connectivity", connectivity)["objects"] == objects
    expected = measure.label(zarr.open_array(source, mode="r")[:], connectivity=connectivity)
    assert np.array_equal(read_both_ways("out.zarr/0"), expected)


def test_real_sharded_nuclei_keep_their_coordinates():
    source = DATA / "idr0062-nuclei/6001240_labels_v0.5.zarr/labels/0"
    assert segtools("label", source, "out.zarr", "--multilabel")["objects"] == 63
    expected = measure.label(zarr.open_array(source / "0", mode="r")[0])
    np.testing.assert_array_equal(read_both_ways("out.zarr/0")[0], expected)
    ours, theirs = (zarr.open_group(path, mode="r").attrs["ome"]["multiscales"][0] for path in ["out.zarr", source])
    assert ours["axes"] == theirs["axes"]
    assert ours["datasets"][0]["coordinateTransformations"][0] == theirs["datasets"][0]["coordinateTransformations"][0]


def test_the_temporary_array_holds_each_block_s_labels():
    voxels = np.random.default_rng(0).random((40, 50)) > 0.6
    zarr.create_array("in.zarr", data=voxels, chunks=(10, 10))
    segtools("label", "in.zarr", "--no-merge", "--work", "job", "--block-shape", "30,30")
    np.testing.assert_array_equal(read_both_ways("job/blocks.zarr")[30:, 30:], measure.label(voxels[30:, 30:]))
