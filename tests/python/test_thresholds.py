"""Automatic thresholds and `info --histogram` against scikit-image and NumPy."""

import numpy as np
import pytest
import zarr
from conftest import DATA, segtools
from scipy import ndimage
from skimage import filters

NUCLEI = DATA / "idr0062-nuclei/6001240_labels_v0.5.zarr"


def foreground(image, method):
    """Of some values."""
    if method.endswith("%"):
        return image >= np.percentile(image, float(method[:-1]))
    return image > np.max(getattr(filters, f"threshold_{method}")(image))


def labelled(source, method, *options):
    threshold = segtools("label", source, "out.zarr", "--overwrite", "--threshold", method, *options)["threshold"]
    return zarr.open_array("out.zarr/0")[:] > 0, threshold


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"])
@pytest.mark.parametrize("seed", range(3))
def test_any_type_gives_scikit_image_s_foreground(dtype, seed):
    random = np.random.default_rng(seed)
    values = random.gamma(1 + 3 * seed, 4, (9, 40, 50)) + 40 * (random.random((9, 40, 50)) > 0.8)
    values = values.clip(0, 120) if seed else 120 - values.clip(0, 120)
    image = ((values - 30 * (dtype[0] != "u")) * (1 if dtype.endswith("8") else 3.7)).astype(dtype)
    image[:3, :16] = 0
    zarr.create_array("in.zarr", data=image, chunks=(3, 16, 16))
    for method in ["otsu", "multiotsu", "triangle", "99.5%", "37%", "0%", "100%"]:
        found, threshold = labelled("in.zarr", method, "--block-shape", "3,16,32")
        np.testing.assert_array_equal(found, foreground(image, method), err_msg=method)
        np.testing.assert_array_equal(found, image >= threshold, err_msg=method)


@pytest.mark.parametrize("method", ["otsu", "multiotsu", "triangle", "95%"])
def test_real_nuclei_after_smoothing_and_inside_a_mask(method):
    image = ndimage.gaussian_filter(zarr.open_array(NUCLEI / "2", mode="r")[1].astype("float32"), 1)
    mask = np.indices(image.shape).sum(0) % 50 < 35
    zarr.create_array("mask.zarr", data=mask)
    found, _ = labelled(NUCLEI, method, "--channel", 1, "--smooth", 1, "--mask", "mask.zarr")
    np.testing.assert_array_equal(found.reshape(mask.shape)[mask], foreground(image[mask], method))


def test_the_histogram_of_floats_is_numpy_s_without_nan():
    image = np.random.default_rng(0).standard_normal((2, 6, 30, 30)).astype("float32")
    image[0, 0] = np.nan
    zarr.create_array("in.zarr", data=image, chunks=(2, 4, 16, 16), dimension_names="czyx")
    for channel, found in zip(image, segtools("info", "in.zarr", "--histogram")["histogram"], strict=True):
        values = channel[~np.isnan(channel)]
        counts, edges = np.histogram(values, 256)
        assert (found["counts"], found["edges"]) == (counts.tolist(), edges.tolist())
        for percent, value in found["percentiles"].items():
            assert np.float32(value) == np.percentile(values, float(percent))
