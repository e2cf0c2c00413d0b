"""OME-TIFF's planes are those that its XML lists, in whatever pages and files."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import segtools
from test_tiff import GREY, VOXELS, axes_of, distinct, read, refusal, warnings_of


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
    assert axes_of("alone") == "zyx" and "of 3 files; only 1" in warnings_of("alone")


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
