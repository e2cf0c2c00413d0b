"""TIFF files as tifffile writes them read as tifffile reads them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from conftest import attempt, segtools

VOXELS = np.random.default_rng(0).integers(0, 900, (5, 37, 70)).astype("uint16")
GREY = {"photometric": "minisblack"}
COLOUR_PLANES = {"photometric": "rgb", "planarconfig": "separate"}


def read(source, *options):
    segtools("convert", source, "read.zarr", "--overwrite", *options)
    return zarr.open_array("read.zarr/0", mode="r")[:]


def distinct(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="uint16").reshape(shape)


def box():
    labels = np.zeros((6, 16, 20), "uint8")
    labels[1:3, 2:5, 3:7] = 1
    return labels


def axes_of(source, *options):
    return "".join(segtools("info", source, *options)["axes"])


def warnings_of(source, *options):
    done = attempt("info", source, *options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def refusal(source, *options):
    done = attempt("info", source, *options)
    assert done.returncode == 1, done.stdout
    return done.stderr


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint16", {"compression": "lzw", "predictor": True, "rowsperstrip": 5, "byteorder": ">"}),
        ("float32", {"compression": "zlib", "predictor": True, "tile": (16, 32), "bigtiff": True}),
        ("int32", {"tile": (16, 16)}),
        ("uint8", {"compression": "packbits", "photometric": "miniswhite"}),
        ("float64", {"compression": "zstd"}),
        ("bool", {}),
        ("uint16", {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}}),
    ],
)
def test_tiff_encodings(dtype, options):
    voxels = (VOXELS % 2 if dtype == "bool" else VOXELS).astype(dtype)
    tifffile.imwrite("in.tif", voxels, **options)
    np.testing.assert_array_equal(read("in.tif"), voxels)


def test_tiff_axes_and_colours():
    stack = np.stack([VOXELS, VOXELS + 1], axis=1)
    ome = {
        "axes": "ZCYX",
        "PhysicalSizeZ": 2.5,
        "PhysicalSizeY": 0.1,
        "PhysicalSizeX": 0.2,
        "Channel": {"Name": ["a&b", "c"]},
    }
    tifffile.imwrite("in.ome.tif", stack, metadata=ome)
    np.testing.assert_array_equal(read("in.ome.tif"), stack.swapaxes(0, 1))
    info = segtools("info", "read.zarr")
    assert (info["axes"], info["voxel_size"], info["channels"]) == (list("czyx"), [2.5, 0.1, 0.2], ["a&b", "c"])
    for planar, voxels in [("separate", VOXELS[:3]), ("contig", np.moveaxis(VOXELS[:3], 0, -1))]:
        tifffile.imwrite("rgb.tif", voxels, photometric="rgb", planarconfig=planar)
        np.testing.assert_array_equal(read("rgb.tif"), VOXELS[:3])


def test_folders_patterns_and_missing_planes():
    Path("planes").mkdir()
    for z, plane in enumerate(VOXELS, 8):
        tifffile.imwrite(f"planes/z{z}.tif", plane)
        for name, row, column in [(name, row, column) for name in ["dapi", "gfp"] for row in "12" for column in "01"]:
            field = plane[int(row) * 18 - 18 :][:18, int(column) * 35 :][:, :35]
            tifffile.imwrite(f"{name}_r{row}c{column}_{z:03}.tif", field + (name == "gfp"))
    np.testing.assert_array_equal(read("planes"), VOXELS)
    np.testing.assert_array_equal(read("{c}_r{row}c{col}_{z}.tif"), [VOXELS[:, :36], VOXELS[:, :36] + 1])
    tifffile.imwrite("planes/MAX.tif", VOXELS.max(0))
    assert "stray plane" in attempt("info", "planes").stderr
    Path("planes/MAX.tif").unlink()
    tifffile.imwrite("planes/z9.tif", VOXELS[0, 1:])
    assert "z9.tif has a plane of 36 x 70" in attempt("convert", "planes", "out.zarr").stderr
    for source, missing in [("planes", "planes/z10.tif"), ("{c}_r{row}c{col}_{z}.tif", "gfp_r2c0_011.tif")]:
        Path(missing).unlink()
        assert f"{missing} is missing" in attempt("convert", source, "out.zarr").stderr


@pytest.mark.parametrize(
    ("voxels", "axes", "options"),
    [
        (VOXELS, "ZYX", {"truncate": True}),
        (VOXELS[:3], "ZYX", {"photometric": "rgb", "planarconfig": "separate"}),
        (np.stack([VOXELS[:3], VOXELS[2:]]), "CZYX", {"photometric": "rgb", "planarconfig": "separate"}),
        (np.stack([VOXELS, VOXELS + 1])[..., None], "TZYXC", {}),
    ],
)
def test_tifffile_s_own_axes(voxels, axes, options):
    tifffile.imwrite("in.tif", voxels, metadata={"axes": axes}, **options)
    np.testing.assert_array_equal(read("in.tif"), voxels.squeeze())
    assert segtools("info", "read.zarr")["axes"] == list(axes.lower()[:4])


def test_tiffs_that_would_be_misread_are_refused():
    tifffile.imwrite("volume.tif", VOXELS, volumetric=True)
    tifffile.imwrite("last.tif", np.stack([VOXELS] * 2, -1), metadata={"axes": "ZYXC"})
    tifffile.imwrite("delta.tif", VOXELS, compression="zlib", predictor=True)
    with tifffile.imread("delta.tif", aszarr=True) as store:
        store.write_fsspec("delta.json", url=str(Path.cwd()))
    Path("two").mkdir()
    for z, c in np.ndindex(3, 2):
        tifffile.imwrite(f"two/s_z{z}_ch0{c}.tif", VOXELS[z])
    for source, cause in [("volume.tif", "volume"), ("last.tif", "ZYXC"), ("delta.json", "delta"), ("two", "channels")]:
        done = attempt("convert", source, "out.zarr")
        assert done.returncode == 1 and cause in done.stderr.rsplit(source)[-1], done.stderr


def test_references_into_a_compressed_tiff():
    tifffile.imwrite("in.tif", VOXELS, compression="zstd", tile=(16, 16))
    with tifffile.imread("in.tif", aszarr=True) as store:
        store.write_fsspec("in.json", url=str(Path.cwd()))
    np.testing.assert_array_equal(read("in.json"), VOXELS)


def test_micro_manager_s_order_and_units_through_a_link():
    voxels = np.stack([VOXELS, VOXELS + 1])
    description = "ImageJ=1.51\nchannels=2\nslices=5\nhyperstack=true\norder=zct\nunit=um\nspacing=2\n"
    tifffile.imwrite("blob", voxels, metadata=None, description=description, resolution=(2e4, 2e4), resolutionunit=3)
    Path("in.tif").symlink_to("blob")
    np.testing.assert_array_equal(read("in.tif"), voxels)
    assert segtools("info", "read.zarr")["voxel_size"] == [2, 0.5, 0.5]


def test_an_ome_tiff_with_a_file_for_each_channel():
    sizes = 'DimensionOrder="XYZCT" SizeX="70" SizeY="37" SizeZ="5" SizeC="2" SizeT="1"'
    files = [f'<TiffData FirstC="{c}" PlaneCount="5"><UUID FileName="{c}.ome.tif"/></TiffData>' for c in range(2)]
    xml = f"<OME><Image><Pixels {sizes}>{''.join(files)}</Pixels></Image></OME>"
    for c in range(2):
        tifffile.imwrite(f"{c}.ome.tif", VOXELS + c, metadata=None, description=xml)
    np.testing.assert_array_equal(read("{c}.ome.tif"), [VOXELS, VOXELS + 1])
    np.testing.assert_array_equal(read("1.ome.tif"), VOXELS + 1)


def test_a_stack_saved_as_colour_planes_keeps_its_order():
    tifffile.imwrite("in.tif", box()[:3], **COLOUR_PLANES)
    assert (axes_of("in.tif"), segtools("info", "in.tif")["shape"]) == ("cyx", [3, 16, 20])
    segtools("measure", "in.tif", "out.csv", "--axes", "zyx")
    assert pd.read_csv("out.csv").filter(like="centroid").values.tolist() == [[1.5, 3, 4.5]]


@pytest.mark.parametrize(
    ("shape", "axes", "options"),
    [
        ((2, 3, 6, 7), "tzyx", COLOUR_PLANES),
        ((2, 3, 6, 7), "czyx", COLOUR_PLANES | {"truncate": True}),
        ((2, 5, 4, 6, 7), "tczyx", COLOUR_PLANES | {"compression": "zlib"}),
        ((2, 3, 6, 7), "tzyx", COLOUR_PLANES | {"ome": True}),
        ((5, 6, 3), "zyx", {"photometric": "rgb"}),
        ((3, 3, 3), "zyx", COLOUR_PLANES),
        ((2, 5, 6, 7), "tzyx", {"imagej": True}),
        ((2, 5, 6, 7), "czyx", {"imagej": True}),
        ((2, 5, 6, 7), "tzyx", {"ome": True}),
        ((2, 5, 3, 6, 7), "tczyx", {"imagej": True}),
        ((2, 5, 6, 7), "czyx", {"metadata": {"axes": "ZTYX"}}),
    ],
)
def test_given_axes_name_those_of_the_saved_array(shape, axes, options):
    tifffile.imwrite("in.tif", distinct(*shape), **options)
    np.testing.assert_array_equal(read("in.tif", "--axes", axes), tifffile.imread("in.tif"))
    assert axes_of("read.zarr") == axes


def test_a_hyperstack_has_channels_first_and_a_second_one_gets_the_same_names():
    labels = distinct(5, 5, 6, 7)
    tifffile.imwrite("in.tif", labels, imagej=True)
    tifffile.imwrite("image.tif", labels * 2, imagej=True)
    assert axes_of("in.tif") == "czyx" and warnings_of("in.tif") == ""
    assert "in which they were saved, zcyx" in warnings_of("in.tif", "--axes", "tzyx")
    read("in.tif")
    for source, axes in [("in.tif", "tzyx"), ("read.zarr", "ztyx")]:
        segtools("measure", source, "out.csv", "--axes", axes, "--intensity", "image.tif", "--overwrite")
        table = pd.read_csv("out.csv")
        assert (table.intensity_mean == 2 * table.label).all() and (table.t == (table.label - 1) // 210).all()


@pytest.mark.parametrize("ome", [False, True])
@pytest.mark.parametrize(("stated", "taken"), [("ZE", "zc"), ("AZ", "cz"), ("CH", "ct"), ("TP", "tc"), ("ZC", "zc")])
def test_other_axes_never_become_z(ome, stated, taken):
    tifffile.imwrite("in.tif", distinct(2, 5, 6, 7), ome=ome, metadata={"axes": f"{stated}YX"})
    order = sorted(range(2), key=lambda axis: "tcz".index(taken[axis]))
    np.testing.assert_array_equal(read("in.tif"), tifffile.imread("in.tif").transpose(*order, 2, 3))
    assert axes_of("in.tif") == "".join(taken[axis] for axis in order) + "yx"
    assert ("which is read as" in warnings_of("in.tif")) == (stated != "ZC")


def test_axes_that_do_not_fit_are_refused_until_they_are_named():
    for stated, shape in [("XYZ", (5, 6, 7)), ("ZXY", (5, 6, 7)), ("ZYXC", (5, 6, 7, 2))]:
        tifffile.imwrite("in.tif", distinct(*shape), metadata={"axes": stated}, **GREY)
        (axes,) = re.findall(f"{stated}.* --axes ([a-z]+)", refusal("in.tif"))
        expected = np.moveaxis(distinct(*shape), -1, 0) if "C" in stated else distinct(*shape)
        np.testing.assert_array_equal(read("in.tif", "--axes", axes), expected)
    tifffile.imwrite("in.tif", distinct(2, 5, 2, 6, 7), metadata={"axes": "TCEYX"})
    assert re.search("TCEYX.*--axes", refusal("in.tif"))
    np.testing.assert_array_equal(read("in.tif", "--axes", "tczyx"), distinct(2, 5, 2, 6, 7))
    tifffile.imwrite("in.tif", distinct(2, 2, 2, 2, 6, 7))
    assert "QQQQYX" in refusal("in.tif")


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"compression": "zlib"}, {"description": "a note"}])
def test_only_the_first_of_several_series_is_read(options):
    with tifffile.TiffWriter("in.tif") as file:
        for series in [VOXELS, VOXELS[:2] + 1]:
            file.write(series, metadata={"axes": "TYX"}, **options)
    np.testing.assert_array_equal(read("in.tif"), tifffile.imread("in.tif"))
    assert axes_of("in.tif") == "tyx" and "only the first is read" in warnings_of("in.tif")


def test_planes_that_were_appended_one_by_one_are_a_stack():
    for plane in VOXELS:
        tifffile.imwrite("in.tif", plane, append=True)
    np.testing.assert_array_equal(read("in.tif"), VOXELS)
    assert "stacked along z" in warnings_of("in.tif")


def ome_xml(*images, uuid="a", sizes='SizeZ="3" SizeC="2" SizeT="1"', order="XYZCT"):
    """Each image is the text within its `Pixels`."""
    pixels = f'DimensionOrder="{order}" Type="uint16" SizeX="7" SizeY="6" {sizes} PhysicalSizeZ="2"'
    inside = "".join(f"<Image><Pixels {pixels}>{image}</Pixels></Image>" for image in images)
    return f'<OME UUID="urn:uuid:{uuid}">{inside}</OME>'


def tiff_data(file, **attributes):
    spelt = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return f'<TiffData {spelt}><UUID FileName="{file}.ome.tif">urn:uuid:{file}</UUID></TiffData>'


def save_ome(name, voxels, xml):
    tifffile.imwrite(f"{name}.ome.tif", voxels, metadata=None, description=xml, **GREY)


@pytest.mark.parametrize(
    "listed",
    [
        '<TiffData IFD="3" PlaneCount="6"/>',
        '<TiffData IFD="3" NumPlanes="6"/>',
        '<TiffData FirstC="1" PlaneCount="3"/><TiffData IFD="6" PlaneCount="3"/>',
        "".join(f'<TiffData IFD="{8 - 2 * z - c}" FirstZ="{z}" FirstC="{c}"/>' for z, c in np.ndindex(3, 2)),
    ],
)
def test_ome_planes_are_in_the_pages_that_are_listed(listed):
    save_ome("a", distinct(9, 6, 7), ome_xml(listed))
    np.testing.assert_array_equal(read("a.ome.tif"), tifffile.imread("a.ome.tif"))
    assert "only the first is read" in warnings_of("a.ome.tif")


def test_ome_pages_are_counted_with_thumbnails_and_none_may_be_missing():
    with tifffile.TiffWriter("a.ome.tif", ome=False) as file:
        xml = ome_xml('<TiffData IFD="1" PlaneCount="6"/>')
        file.write(np.ones((2, 2), "uint8"), subfiletype=1, description=xml, metadata=None)
        file.write(distinct(6, 6, 7), metadata=None)
    np.testing.assert_array_equal(read("a.ome.tif"), tifffile.imread("a.ome.tif"))
    save_ome("a", distinct(6, 6, 7), ome_xml('<TiffData IFD="3"/>', sizes='SizeZ="1" SizeC="1" SizeT="1"'))
    np.testing.assert_array_equal(read("a.ome.tif"), distinct(6, 6, 7)[3])
    for listed, cause in [('IFD="3"', "lists 1 of its 6 planes"), ('IFD="3" PlaneCount="6"', "where 9 are expected")]:
        save_ome("a", distinct(6, 6, 7), ome_xml(f"<TiffData {listed}/>"))
        assert cause in refusal("a.ome.tif")


def save_a_file_for_each_time_point(description):
    """Returns the voxels, and the XML for the whole. `description` gives a file's own from its name and that."""
    voxels = distinct(3, 3, 6, 7)
    listed = "".join(tiff_data(f"t{t}", FirstT=t, PlaneCount=3) for t in range(3))
    whole = ome_xml(listed, uuid="t0", sizes='SizeZ="3" SizeC="1" SizeT="3"')
    Path("set").mkdir()
    for t in range(3):
        save_ome(f"set/t{t}", voxels[t], description(f"t{t}", whole))
    return voxels, whole


def test_one_file_of_an_ome_tiff_leads_to_the_others():
    voxels, _ = save_a_file_for_each_time_point(lambda name, whole: whole.replace("t0", name, 1))
    np.testing.assert_array_equal(tifffile.imread("set/t1.ome.tif"), voxels)
    for source in ["set/t1.ome.tif", "set", "set/t{t}.ome.tif"]:
        np.testing.assert_array_equal(read(source), voxels)
        assert axes_of(source) == "tzyx"
    Path("set/t1.ome.tif").rename("renamed.ome.tif")
    assert re.search("t1.ome.tif is missing.*a folder of its own", refusal("set/t0.ome.tif"))
    Path("alone").mkdir()
    Path("renamed.ome.tif").rename("alone/renamed.ome.tif")
    np.testing.assert_array_equal(read("alone"), voxels[1])
    assert axes_of("alone") == "zyx"


@pytest.mark.parametrize("holder", ["all.companion.ome", "t0.ome.tif"])
def test_binary_only_files_are_described_by_another(holder):
    def description(name, whole):
        pointer = f'<OME UUID="urn:uuid:{name}"><BinaryOnly MetadataFile="{holder}" UUID="urn:uuid:x"/></OME>'
        return whole if holder.startswith(name) else pointer

    voxels, whole = save_a_file_for_each_time_point(description)
    Path("set/all.companion.ome").write_text(whole.replace("t0", "x", 1))
    for source in ["set/t2.ome.tif", "set/t{t}.ome.tif"]:
        np.testing.assert_array_equal(read(source), voxels)
        assert (axes_of(source), segtools("info", source)["voxel_size"][0]) == ("tzyx", 2)
    Path("set", holder).unlink()
    assert re.search(f"BinaryOnly.*{holder}.*--axes", refusal("set/t2.ome.tif"))
    np.testing.assert_array_equal(read("set/t2.ome.tif", "--axes", "zyx"), voxels[2])


def test_each_position_s_file_gives_its_own_image():
    voxels = distinct(2, 2, 3, 6, 7)
    images = [f'<Channel Name="{name}1"/><Channel Name="{name}2"/>{tiff_data(name)}' for name in "ab"]
    for name, own in zip("ab", voxels, strict=True):
        save_ome(name, own, ome_xml(*images, uuid=name))
    np.testing.assert_array_equal(read("b.ome.tif"), voxels[1])
    assert segtools("info", "b.ome.tif")["channels"] == ["b1", "b2"]


def test_an_unnamed_channel_keeps_its_place_and_names_are_decoded():
    voxels = distinct(3, 6, 7)
    channels = '<Channel ID="0"/><Channel Name="GFP"/><Channel Name="a>&#945;"/><TiffData/>'
    save_ome("a", voxels, ome_xml(channels, sizes='SizeZ="1" SizeC="3" SizeT="1"'))
    for channel, name in [(1, "GFP"), (2, "a>\u03b1")]:
        np.testing.assert_array_equal(read("a.ome.tif", "--channel", name)[0], voxels[channel])


@pytest.mark.parametrize("extension", ["ome.tf2", "ome.tf8", "ome.btf", "OME.TIFF"])
def test_every_extension_of_ome_tiff(extension):
    tifffile.imwrite(f"in.{extension}", VOXELS, bigtiff=True, ome=True, metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(read(f"in.{extension}"), VOXELS)


@pytest.mark.parametrize(
    ("unit_line", "resolution", "tag_unit"),
    [
        (b"", 2e4, "CENTIMETER"),
        (b"unit=\xb5m", 2, "NONE"),
        (rb"unit=\xb5m", 2, "NONE"),
        (rb"unit=\u00b5m", 2, "NONE"),
        (rb"unit=\u005Cu00B5m", 2, "NONE"),
        (rb"unit=\u03BCm", 2, "NONE"),
        ("unit=\u00b5m".encode(), 2, "NONE"),
        (b"unit=micron\r", 2, "NONE"),
        (None, 2e4, "CENTIMETER"),
        (None, 2, "MICROMETER"),
    ],
)
def test_spellings_of_micrometres(unit_line, resolution, tag_unit):
    description = None if unit_line is None else b"ImageJ=\nhyperstack=true\nimages=1\n" + unit_line + b"\n"
    tags = {"description": description, "resolution": (resolution, resolution), "resolutionunit": tag_unit}
    tifffile.imwrite("in.tif", VOXELS[0], metadata=None, **tags)
    info = segtools("info", "in.tif")
    assert (info["voxel_size"], info["unit"]) == (pytest.approx([0.5, 0.5]), ["micrometer"] * 2)


@pytest.mark.parametrize("slices", [1, 2])
def test_bio_formats_counts_colours_as_channels(slices):
    voxels = distinct(slices, 3, 6, 7)
    description = f"ImageJ=\nhyperstack=true\nimages={3 * slices}\nchannels=3\nslices={slices}\nframes=1"
    tifffile.imwrite("in.tif", voxels, metadata=None, description=description, **COLOUR_PLANES)
    np.testing.assert_array_equal(read("in.tif"), voxels.swapaxes(0, 1).squeeze())


@pytest.mark.parametrize(
    ("calibration", "warning"),
    [
        ({"cf": 0, "c0": -32768.0, "c1": 1.0}, "signed 16-bit"),
        ({"cf": 0, "c0": -1000.0, "c1": 0.5}, "-1000 + 0.5 * value"),
        ({"cf": 4, "c0": 1.0, "c1": 0.5}, "function number 4"),
        ({"cf": 0, "c0": 0.0, "c1": 1.0}, None),
    ],
)
def test_calibrated_values_are_read_as_stored_with_a_warning(calibration, warning):
    tifffile.imwrite("in.tif", VOXELS, imagej=True, metadata={"axes": "ZYX", "vunit": "Gray Value"} | calibration)
    np.testing.assert_array_equal(read("in.tif"), VOXELS)
    assert warning in warnings_of("in.tif") if warning else warnings_of("in.tif") == ""


def test_a_pattern_s_channels_are_named_as_the_files_spell_them():
    for name, value in [("01", 100), ("02", 200)]:
        tifffile.imwrite(f"img_C{name}_Z0.tif", np.full((4, 5), value, "uint8"))
    assert segtools("info", "img_C{c}_Z{z}.tif")["channels"] == ["01", "02"]
