"""Axes and coordinates in the files of their real writers, and outputs as ome-zarr-models judges them."""

import shutil

import ngff_zarr
import numpy as np
import ome_zarr_models.v04
import ome_zarr_models.v05
import ome_zarr_models.v06
import pandas as pd
import pytest
import tifffile
import xarray
import zarr
from conftest import DATA, attempt, segtools
from ome_zarr import format as ome_format
from ome_zarr import writer as ome_writer

pytestmark = pytest.mark.filterwarnings("ignore")
SAMPLES = DATA.parent / "samples"
BOX = np.zeros((6, 16, 20), "uint8")
BOX[1:3, 2:5, 3:7] = 1
STEPS = {"z": 2.0, "y": 0.5, "x": 0.5}
MICROMETRES = dict.fromkeys("zyx", "micrometer")


def measured(labels, *options):
    """The row of the box, which has id 1 in the samples too."""
    segtools("measure", labels, "table.csv", "--overwrite", "--where", "label == 1", *options)
    (row,) = pd.read_csv("table.csv").to_dict("records")
    return row


def size_and_place(labels, *options):
    row = measured(labels, *options)
    return [row[name] for name in ["volume", "area", "centroid_z", "centroid_y", "centroid_x"] if name in row]


def warnings(*arguments):
    done = attempt(*arguments, "--quiet")
    assert done.returncode == 0, done.stderr
    return done.stderr


def validate(path):
    """By the model of the version that it states, since guessing would let a bare group pass."""
    group = zarr.open_group(path, mode="r")
    version = group.attrs.get("ome", {"version": "0.4"})["version"]
    models = getattr(ome_zarr_models, "v" + version.replace(".", ""))
    is_labels = "image-label" in group.attrs.get("ome", group.attrs)
    (models.ImageLabel if is_labels else models.Image).from_zarr(group)
    if "labels" in group:
        models.labels.Labels.from_zarr(group["labels"])


def write_with_ome_zarr(path, version):
    fmt = {} if version == "default" else {"fmt": getattr(ome_format, f"FormatV{version.replace('.', '')}")()}
    group = zarr.open_group(path, mode="w", zarr_format=2 if version == "0.4" else 3)
    ome_writer.write_image(BOX, group, axes="zyx", scale=STEPS, axes_units=MICROMETRES, scale_factors=[2], **fmt)


def write_with_ngff_zarr(path, version):
    image = ngff_zarr.to_ngff_image(BOX, dims=list("zyx"), scale=STEPS, axes_units=MICROMETRES)
    ngff_zarr.to_ngff_zarr(path, ngff_zarr.to_multiscales(image, scale_factors=[]), version=version)


@pytest.mark.parametrize(
    ("write", "version"),
    [(write_with_ome_zarr, version) for version in ["default", "0.5", "0.4"]]
    + [(write_with_ngff_zarr, version) for version in ["0.6", "0.5", "0.4"]],
)
def test_real_writers_images_are_read_and_stay_valid_with_labels_and_levels(write, version):
    write("in.zarr", version)
    assert size_and_place("in.zarr") == [12, 3, 1.5, 2.25]
    assert segtools("info", "in.zarr")["unit"] == ["micrometer"] * 3
    assert warnings("label", "in.zarr", "in.zarr/labels/cells") == ""
    validate("in.zarr")
    segtools("pyramid", "in.zarr", "--num-levels", 3)
    validate("in.zarr")
    assert size_and_place("in.zarr/labels/cells", "--intensity", "in.zarr") == [12, 3, 1.5, 2.25]
    image, labels = (ngff_zarr.from_ngff_zarr(path).images for path in ["in.zarr", "in.zarr/labels/cells"])
    assert [(level.data.shape, level.scale) for level in labels] == [(level.data.shape, level.scale) for level in image]
    np.testing.assert_array_equal(labels[0].data, BOX)


def test_labels_follow_levels_that_are_stretched_over_an_image_of_odd_size():
    image = np.zeros((1, 1023, 1023), "uint8")
    image[:, 960:992, 96:128] = 200
    ome_writer.write_image(image, "in.zarr", axes="zyx", scale=dict.fromkeys("zyx", 1), axes_units=MICROMETRES)
    segtools("label", "in.zarr", "in.zarr/labels/cells")
    for level in range(5):
        row = measured("in.zarr/labels/cells", "--level", level)
        assert [row["centroid_y"], row["centroid_x"]] == pytest.approx([975.5, 111.5], abs=2**level / 2)


def test_a_series_whose_files_disagree_on_the_voxel_size_gets_a_warning():
    for time, size in enumerate([0.5, 0.5, 0.25, 0.5]):
        assert time == 0 or ("t2.ome.tif states another" in warnings("info", "t{t}.ome.tif")) == (time > 2)
        sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": size, "PhysicalSizeX": size}
        tifffile.imwrite(f"t{time}.ome.tif", BOX, metadata={"axes": "ZYX"} | sizes)
    assert "t2.ome.tif states another" in warnings("info", "t{t}.ome.tif")
    assert warnings("info", "t{t}.ome.tif", "--voxel-size", "2,0.5,0.5") == ""


def test_the_public_samples_of_0_6():
    info = segtools("info", SAMPLES / "ngff-zarr-0.6.zarr", "--level", 1)
    assert (info["voxel_size"], info["origin"], info["unit"][0]) == ([4, 1, 1], [11, 20.25, 30.25], "micrometer")
    shutil.copytree(SAMPLES / "ngff-zarr-0.6.zarr", "in.zarr", copy_function=shutil.copyfile)
    segtools("label", "in.zarr", "in.zarr/labels/cells")
    validate("in.zarr")
    assert size_and_place("in.zarr/labels/cells") == [12, 13, 21.5, 32.25]
    for image in SAMPLES.glob("zarr-java/v0.6_scene/*/*instrument*/s0"):
        info = segtools("info", image.parent)
        assert (info["axes"], info["voxel_size"], info["unit"]) == (list("zyx"), [1] * 3, ["micrometer"] * 3)
    scene = SAMPLES / "zarr-java/v0.6_scene/example2_multi_instrument_chain.zarr"
    assert segtools("info", scene / "instrument1", "--coordinates", "instrument2/physical")["origin"] == [10, 5, -2]
    assert "rotation or shear" in attempt("info", scene / "instrument3", "--coordinates", "instrument2/physical").stderr


def test_the_public_sample_of_spatialdata():
    root = SAMPLES / "spatialdata.zarr"
    assert size_and_place(root / "labels/two") == [48, 6, 9]
    assert size_and_place(root / "labels/two", "--coordinates", "microns")[0] == 0.75
    assert size_and_place(root / "labels/seq") == size_and_place(root / "labels/aff") == [48, 7, 17]
    image = zarr.open_array(root / "images/img/s0", mode="r")[0]
    row = measured(root / "labels/trans", "--intensity", root / "images/img", "--intensity-channel", "DAPI")
    assert row["intensity_mean"] == pytest.approx(image[3:6, 11:15].mean())


def test_imagej_s_spacing_goes_to_the_axis_that_is_named_z():
    calibration = {"resolution": (2, 2), "imagej": True}
    tifffile.imwrite("in.tif", BOX, metadata={"spacing": 2, "unit": "um"}, **calibration)
    assert size_and_place("in.tif", "--axes", "zyx") == [12, 3, 1.5, 2.25]
    assert warnings("info", "in.tif", "--axes", "zyx") == ""
    assert "if that is wrong, pass --axes zyx" in warnings("info", "in.tif")
    segtools("convert", "in.tif", "cells.zarr", "--axes", "zyx")
    assert "convert` it with --axes zyx" in warnings("measure", "cells.zarr", "-", "--intensity", "in.tif")
    tifffile.imwrite("in.tif", BOX, metadata={"unit": "um"}, **calibration)
    assert "no step along z" in warnings("label", "in.tif", "out.zarr", "--axes", "zyx", "--min-size", "6um3")
    assert size_and_place("out.zarr")[0] == 6
    tifffile.imwrite("in.ome.tif", BOX, metadata={"axes": "ZYX", "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5})
    assert "no step along z" in warnings("convert", "in.ome.tif", "converted.zarr")
    assert "no step along z" in warnings("measure", "converted.zarr", "-")


def test_pages_that_nothing_describes_are_a_guess():
    tifffile.imwrite("in.tif", BOX, metadata=None)
    assert "taken as z, y, x" in attempt("label", "in.tif", "out.zarr").stdout
    tifffile.imwrite("in.tif", BOX, metadata={"axes": "ZYX"})
    assert "guesses" not in segtools("info", "in.tif")


def test_a_pattern_s_channel_is_found_by_its_name():
    for channel, value in [("01", 100), ("02", 200)]:
        tifffile.imwrite(f"img_C{channel}_Z0.tif", np.full((4, 5), value, "uint8"))
    assert segtools("info", "img_C{c}_Z{z}.tif", "--channel", "01", "--stats")["max"] == 100


@pytest.mark.parametrize("version", [2, 3])
def test_xarray_s_stores_give_their_stored_values_with_a_warning(version):
    coordinates = {
        name: step * np.arange(length) for (name, step), length in zip(STEPS.items(), BOX.shape, strict=True)
    }
    variables = {name: (list("zyx"), BOX * 0.5) for name in ["plain", "packed", "masked"]}
    encoding = {"packed": {"dtype": "uint8", "scale_factor": 0.1}, "masked": {"_FillValue": -9.0}}
    xarray.Dataset(variables, coordinates).to_zarr("in.zarr", zarr_format=version, encoding=encoding)
    sized = ["--voxel-size", "2,0.5,0.5"]
    assert "pass --voxel-size" in warnings("info", "in.zarr/plain")
    assert warnings("info", "in.zarr/plain", *sized) == ""
    assert "scale_factor" in warnings("info", "in.zarr/packed", *sized)
    assert "_FillValue" in warnings("info", "in.zarr/masked", *sized)
    assert segtools("info", "in.zarr/packed", "--stats")["max"] == 5


@pytest.mark.parametrize("version", [2, 3])
def test_channels_last_are_invalid_with_a_warning_whose_advice_works(version):
    arguments = ["label", SAMPLES / "ilastik/2d_cells_apoptotic_1channel-data_Probabilities.tif", "out.zarr"]
    arguments += ["--threshold", 0.5, "--overwrite", "--zarr-format", version]
    advice = warnings(*arguments).split("pass ")[-1].strip()
    with pytest.raises(ValueError, match="space axes must be at the end"):
        validate("out.zarr")
    assert warnings(*arguments, advice) == ""
    validate("out.zarr")


@pytest.mark.parametrize("version", ["default", "0.5", "0.4"])
def test_flipped_axes_crops_and_odd_colours_give_valid_outputs(version):
    write_with_ome_zarr("in.zarr", version)
    flip = {"transform": {"scale": [2, -0.5, 0.5], "translate": [10, 20, 30]}}
    zarr.create_array("flipped.zarr", data=BOX, attributes=flip, zarr_format=2 if version == "0.4" else 3)
    for output, levels in [("one.zarr", 1), ("three.zarr", 3), ("in.zarr/labels/cells", "auto")]:
        segtools("label", "flipped.zarr", output, "--num-levels", levels)
        validate(output.split("/")[0])
        assert size_and_place(output) == [12, 13, 18.5, 32.25]
    assert "not be valid OME-Zarr" in warnings("pyramid", "one.zarr", "--num-levels", 2)
    segtools("convert", "one.zarr", "again.zarr", "--num-levels", 2)
    validate("again.zarr")

    zarr.create_array("plain.zarr", data=np.stack([BOX, BOX]), dimension_names=list("czyx"))
    segtools("convert", "plain.zarr", "crop.zarr", "--roi", "1:,2:,3:")
    group = zarr.open_group("crop.zarr")
    channels = [{"label": "a", "color": "#00FF00"}, {"label": "b", "color": "red"}]
    group.attrs["ome"] = group.attrs["ome"] | {"omero": {"channels": channels}}
    segtools("smooth", "crop.zarr", "smoothed.zarr", "--sigma", 1)
    validate("smoothed.zarr")


def converting_to_labels(dtype):
    """The arguments that put the box, in that type, under the labels of a new image."""
    write_with_ome_zarr("in.zarr", "0.5")
    zarr.create_array("cells.zarr", data=BOX.astype(dtype), dimension_names=list("zyx"))
    return ["convert", "cells.zarr", "in.zarr/labels/cells", "--overwrite", "--voxel-size", "2,0.5,0.5", "--unit", "um"]


def test_boolean_labels_are_invalid_with_a_warning_whose_advice_works():
    arguments = converting_to_labels("bool")
    advice = warnings(*arguments).split("pass ")[-1].split()
    with pytest.raises(ValueError, match="Data type"):
        validate("in.zarr")
    assert warnings(*arguments, *advice) == ""
    validate("in.zarr")
    assert size_and_place("in.zarr/labels/cells")[0] == 12


def test_whole_floats_go_under_an_image_s_labels_only_as_integers():
    arguments = converting_to_labels("float32")
    assert "only integer labels" in attempt(*arguments, "--dtype", "float32").stderr
    assert warnings(*arguments) == ""
    validate("in.zarr")
    assert size_and_place("in.zarr/labels/cells")[0] == 12


def test_label_colours_that_are_not_valid_are_copied_with_a_warning():
    zarr.create_array("in.zarr", data=BOX)
    segtools("label", "in.zarr", "labels.zarr")
    group = zarr.open_group("labels.zarr")
    colour = {"label-value": 1, "rgba": [255, 0, 0, 255]}
    notes = [{"colors": [colour]}, {"colors": [colour, colour]}, {"colors": [colour | {"rgba": [0.5, 0, 0, 1]}]}]
    for note in [*notes, {"colors": [colour], "properties": [{"label-value": 2}]}]:
        group.attrs["ome"] = group.attrs["ome"] | {"image-label": note}
        is_warned = "not be valid" in warnings("convert", "labels.zarr", "out.zarr", "--overwrite")
        assert is_warned == (note != notes[0])
        if is_warned:
            with pytest.raises(ValueError, match="label|rgba"):
                validate("out.zarr")
        else:
            validate("out.zarr")
