"""The package speaks Python: docstrings, types, messages, progress and pictures. Run by test_package.py."""

import ast
import contextlib
import inspect
import io
import json
import os
import pickle
import re
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import segtools
import zarr
from PIL import Image
from skimage import measure

VOXELS = np.random.default_rng(0).random((24, 32, 32), np.float32)
LABELS = measure.label(VOXELS >= 0.9).astype("uint16")
OPTIONS = {"threshold": 0.9, "block_shape": (8, 8, 8)}
BLOCKS = 48
# The shell has no `objects`.
FUNCTIONS = [name for name in segtools._commands.__all__ if name != "objects"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_has_every_parameter_and_every_example(name):
    function = getattr(segtools, name)
    _, parameters, returns, examples = re.split(r"\n\n(?:Parameters|Returns|Examples)\n-+\n", function.__doc__)
    assert re.findall(r"^(\w+) : ", parameters, re.MULTILINE) == list(inspect.signature(function).parameters)
    assert "dict" in returns
    # That one is sbatch's.
    assert "--" not in parameters.replace("--partition=short", "")

    shell_help = subprocess.check_output(["segtools", name.replace("_", "-"), "--help"], text=True)
    calls = [line.removeprefix(">>> ") for line in examples.splitlines()]
    assert len(calls) == shell_help.split("\nExample")[1].count("\n  segtools ") > 0
    for call in calls:
        assert ast.unparse(ast.parse(call, mode="eval").body.func) == f"segtools.{name}"
        # The parser takes it, and only its inputs are missing.
        with contextlib.suppress(segtools.InputError, segtools.RefusedError):
            eval(call)


def test_examples_have_python_s_values():
    for function, call in [
        (segtools.label, 'label("probs.zarr", "mito.zarr", threshold=0.7, min_size="1e7nm3")'),
        (segtools.label, "multilabel=True, connectivity=6)"),
        (segtools.stitch, "tile_shape=(64, 512, 512))"),
        (segtools.measure, 'children={"mito": "mito.zarr"}'),
        (segtools.measure, 'measure("mito.zarr", properties="volume", where="volume >= 0.05um3 and not touches_b'),
        (segtools.contacts, 'with_="er.zarr"'),
    ]:
        assert call in function.__doc__


def test_a_type_checker_knows_what_is_returned():
    report, array = "dict[str, Any]", "NDArray[Any]"
    expected = {
        "segtools.label('a')": array,
        "segtools.label('a', None, no_merge=False)": array,
        "segtools.label('a', 'b')": report,
        "segtools.label('a', out=Path('b'))": report,
        "segtools.label('a', labels_name='cells')": report,
        "segtools.label('a', work='job', no_merge=True)": report,
        "segtools.label('a', no_merge=bool(input()))": f"{report} | {array}",
        "segtools.smooth('a', os.getenv('OUT'), sigma=1)": f"{report} | {array}",
        "segtools.filter('a', labels_name='cells', out_name='large')": report,
        "segtools.measure('a', 'b.csv')": report,
        "segtools.measure('a', labels_name='cells')": "pyarrow.Table",
        "segtools.compare('a', 'b')": report,
        "segtools.preview('a')": "segtools.Picture",
    }
    lines = ["import os, pyarrow, segtools", "from pathlib import Path", "from typing import Any, assert_type"]
    lines += ["from numpy.typing import NDArray", *(f"assert_type({call}, {to})" for call, to in expected.items())]
    Path("script.py").write_text("\n".join(lines))
    # pyarrow has no types of its own, and its table would pass for anything.
    Path("pyarrow.pyi").write_text("class Table: ...\n")
    subprocess.run([sys.executable, "-m", "mypy", "script.py"], check=True)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (segtools.label, {"min_size": "1um3"}, "pass voxel_size= and unit=, or a size"),
        (segtools.label, {"memory": "1K"}, r'pass memory="\d+M"'),
        (segtools.label, {"memory": "much"}, "^memory: "),
        (segtools.label, {"connectivity": 5}, "^connectivity=5 does not suit"),
        (segtools.label, {"connectivity": "all"}, r"^invalid value 'all' for connectivity: [^\n]*$"),
        (segtools.label, {"unit": "parsec"}, 'unit="parsec" is not a unit'),
        (
            segtools.label,
            {"multilabel": True, "invert": True},
            "^invert=True leaves only 0, which multilabel=True treats",
        ),
        (segtools.label, {"invert": 2}, "unexpected value '2' for invert found"),
        (segtools.label, {"cluster": "sge", "workers": 1}, "^cluster= knows only slurm; for sge, use submit=$"),
        (segtools.stitch, {"min_iou": 2, "tile_shape": (4, 4, 4)}, "^min_iou= must be from 0 to 1"),
        (segtools.measure, {"properties": "intensity"}, "need intensity=IMAGE"),
        (segtools.measure, {"intensity": VOXELS[1:]}, 'pass align="extent" to stretch'),
        (segtools.contacts, {"sites": "sites.zarr"}, "need with_= and distance="),
        (segtools.preview, {"image_channel": 0}, r"not provided:\n  image$"),
    ],
)
def test_errors_name_keywords(function, keywords, message):
    with pytest.raises(segtools.Error, match=message) as caught:
        function(LABELS, **keywords)
    assert "--" not in str(caught.value)


def test_the_advice_in_a_message_can_be_pasted():
    with pytest.raises(segtools.MemoryLimitError) as caught:
        segtools.label(LABELS, memory="1K", threads=1)
    advice = re.search(r'memory="\w+"', str(caught.value))[0]
    np.testing.assert_array_equal(eval(f"segtools.label(LABELS, threads=1, {advice})"), LABELS)


def test_warnings_and_guesses_name_keywords():
    with pytest.warns(segtools.SegtoolsWarning, match="there is no threshold=, so"):
        report = segtools.label(VOXELS, "out.zarr")
    assert report["guesses"] == ["the array: the axes are taken as z, y, x; if that is wrong, pass axes="]


def test_the_user_s_own_text_and_shell_commands_stay():
    with pytest.raises(segtools.InputError, match=re.escape(os.path.abspath("my --level 2.zarr"))):
        segtools.label("./my --level 2.zarr")
    with pytest.raises(segtools.UsageError, match="^roi: '--invert' is not a range"):
        segtools.label(LABELS, roi="--invert,:,:")
    zarr.create_array("bare.zarr", data=LABELS)
    with pytest.raises(segtools.InputError, match="`segtools convert --num-levels auto`"):
        segtools.pyramid("bare.zarr")
    with pytest.raises(segtools.UsageError) as caught:
        segtools.measure(LABELS, where="voxels > 1 and " * 9 + "volume ? --threads 2 and " + "voxels > 1 and " * 9)
    first, shown, caret = str(caught.value).splitlines()
    assert first.startswith("where, at character") and "--threads 2" in shown and shown[caret.index("^")] == "?"


class Recorder(io.StringIO):
    """A stream that knows which threads wrote to it."""

    def __init__(self):
        super().__init__()
        self.writers = set()

    def write(self, text):
        self.writers.add(threading.current_thread())
        return super().write(text)


class Terminal(Recorder):
    def isatty(self):
        return True


class Notebook(Recorder):
    __module__ = "ipykernel.iostream"


def shown_on(stream, *arguments, **keywords):
    with contextlib.redirect_stderr(stream):
        segtools.label(*arguments, **OPTIONS, **keywords)
    assert stream.writers <= {threading.current_thread()}
    return stream.getvalue()


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_one_bar_through_sys_stderr(stream, capfd, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    text = shown_on(stream(), VOXELS, "out.zarr")
    assert re.search(rf"\rlabel: labelling +\[[= ]+\] \d+/{BLOCKS}", text)
    assert text.count("\n") == 1 and re.search(r"\rlabel: done in [\d.]+ s\n$", text)
    assert capfd.readouterr().err == ""


def test_a_file_gets_lines_and_quiet_gets_nothing():
    text = shown_on(Recorder(), VOXELS, "out.zarr")
    assert f"label: labelling 0/{BLOCKS}\n" in text and "\r" not in text
    assert shown_on(Terminal(), VOXELS, "quiet.zarr", quiet=True) == ""
    assert shown_on(Terminal(), VOXELS) == ""
    assert "done in" in shown_on(Terminal(), VOXELS, quiet=False)


def test_chores_show_only_when_slow_and_time_left_only_with_an_estimate(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(segtools._progress, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))
    stream = Recorder()
    with contextlib.redirect_stderr(stream):
        display = segtools._progress.Display("split")
    for seconds, name, done, total in [
        (0.0, "list", 0, None),
        (0.5, "list", 0, None),
        (1.0, "flood-1", 0, 4),
        (2.0, "flood-2", 0, 4),
        (8.0, "flood-2", 0, 4),
        (14.0, "flood-2", 1, 4),
        (20.0, "cleanup", 0, 900),
        (21.0, "cleanup", 899, 900),
    ]:
        clock[0] = seconds
        display.show(segtools._progress.Stage(name, done, total))
    assert stream.getvalue().splitlines() == [
        "split: flooding 0/4",
        "split: flooding 0/4",
        "split: flooding 1/4, 0:00:36 left",
        "split: cleaning up 899/900",
    ]


def test_notes_go_to_sys_stderr(capfd):
    voxels = np.ones((8, 64, 512, 256), "uint8")
    zarr.create_array("in.zarr", data=voxels, chunks=(8, 32, 128, 128), dimension_names=list("tzyx"))
    stream = Recorder()
    with contextlib.redirect_stderr(stream):
        segtools.measure("in.zarr", properties="voxels", memory="48M", threads=1)
    assert "note: rechunking" in stream.getvalue() and capfd.readouterr().err == ""


def test_a_callback_takes_the_place_of_the_bar():
    calls = []

    def progress(stage, done, total):
        assert threading.current_thread() is threading.main_thread()
        calls.append((stage, done, total))

    assert shown_on(Terminal(), VOXELS, "out.zarr", progress=progress) == ""
    stage = next(stage for stage, _, total in calls if total == BLOCKS)
    counts = [done for name, done, _ in calls if name == stage]
    assert counts[0] == 0 and counts[-1] == BLOCKS and counts == sorted(set(counts))
    with pytest.raises(segtools.UsageError, match="quiet="):
        segtools.label(LABELS, progress=True)


def test_an_exception_in_the_callback_stops_the_run():
    enough = LookupError("enough")

    def progress(*_):
        raise enough

    with pytest.raises(LookupError) as caught:
        segtools.label(VOXELS, "out.zarr", progress=progress, **OPTIONS)
    assert caught.value is enough and not Path("out.zarr").exists()


def test_a_preview_shows_inline():
    halves = np.zeros((40, 80), "uint8")
    halves[:, 40:] = 7
    picture = segtools.preview(halves)
    pixels = np.asarray(Image.open(io.BytesIO(picture._repr_png_())))
    assert picture["output"] is None and os.listdir() == []
    assert pixels.shape == (picture["height"], picture["width"], 3)
    # Each voxel takes 6 x 6 pixels, from the first that is black.
    top, left = np.argwhere(~pixels.any(axis=2))[0]
    drawn = pixels[top : top + 240, left : left + 480]
    assert not drawn[:, :240].any() and np.ptp(drawn[:, 240:], axis=2).all()
    stored = segtools.preview(halves, "halves.png")
    assert stored._repr_png_() == Path("halves.png").read_bytes() == pickle.loads(pickle.dumps(picture)).png
    assert json.loads(json.dumps(stored))["output"] == os.path.abspath("halves.png")


def test_a_preview_takes_lists_and_tuples():
    ramp = np.arange(200, dtype="uint8").reshape(10, 20)
    as_text = segtools.preview(ramp, at="3,4", threshold="50,otsu")
    assert as_text["at"] == [3, 4]
    for kind in [list, tuple]:
        assert segtools.preview(ramp, at=kind([3, 4]), threshold=kind([50, "otsu"])).png == as_text.png
    assert segtools.preview(ramp, object=ramp[3, 4])["at"] == [3, 4]


IMAGE_OPERATIONS = {
    "label": {},
    "filter": {"min_size": 2},
    "fill_holes": {},
    "stitch": {"tile_shape": (4, 4, 4)},
    "dilate": {"radius": 1},
    "erode": {"radius": 1},
    "opening": {"radius": 1},
    "closing": {"radius": 1},
    "watershed": {"min_depth": 1},
    "split": {},
    "relabel": {"renumber": True},
    "smooth": {"sigma": 1},
    "distance": {},
    "convert": {},
}


@pytest.mark.filterwarnings("ignore::segtools.SegtoolsWarning")
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "uint64", "float32"])
def test_an_image_in_memory_is_the_stored_one(dtype):
    zarr.create_array("in.zarr", data=(LABELS[:8, :8, :8] % 100).astype(dtype))
    for name, keywords in [*IMAGE_OPERATIONS.items(), ("apply_field", {"field": "in.zarr", "op": "add"})]:
        function = getattr(segtools, name)
        function("in.zarr", out=f"{name}.zarr", **keywords)
        stored = zarr.open_array(f"{name}.zarr/0")[:]
        np.testing.assert_array_equal(function("in.zarr", **keywords), stored, strict=True, err_msg=name)


@pytest.mark.parametrize(
    ("scale", "unit", "voxel_size"),
    [
        ({}, b"voxel", [1, 1, 1]),
        ({"voxel_size": (2, 1, 0.5)}, b"unknown", [2, 1, 0.5]),
        ({"voxel_size": 4, "unit": "nm"}, b"nanometer", [4, 4, 4]),
    ],
)
def test_a_table_in_memory_is_the_stored_one(scale, unit, voxel_size):
    for function, sources in [
        (segtools.measure, [LABELS]),
        (segtools.contacts, [LABELS + 1]),
        (segtools.overlap, [LABELS, LABELS]),
    ]:
        function(*sources, "table.parquet", overwrite=True, **scale)
        table = function(*sources, **scale)
        assert table.equals(pyarrow.parquet.read_table("table.parquet"))
        stored = pyarrow.parquet.read_metadata("table.parquet").metadata
        # Only a file records how it was made.
        assert json.loads(stored.pop(b"segtools"))["command"] == function.__name__
        assert table.schema.metadata == stored
        assert table.schema.metadata[b"unit"] == unit
        assert json.loads(table.schema.metadata[b"voxel_size"]) == voxel_size
