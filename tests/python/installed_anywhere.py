"""The installed package on any system, with only NumPy and pyarrow beside it. Run it with `--noconftest`."""

import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
import segtools

MASK = np.array([[1, 1, 0, 1], [0, 0, 0, 0], [1, 1, 1, 0]], np.uint8)
LABELS = [[1, 1, 0, 2], [0, 0, 0, 0], [3, 3, 3, 0]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "Données de Zoë"
    folder.mkdir()
    monkeypatch.chdir(folder)
    segtools.convert(MASK, "in.zarr")
    return folder


def test_arrays_and_paths_give_the_same(folder):
    assert segtools.label(MASK).tolist() == LABELS
    assert segtools.label(folder / "in.zarr", folder / "out.zarr")["objects"] == 3
    assert segtools.convert("out.zarr").tolist() == LABELS
    assert segtools.measure("out.zarr")["voxels"].to_pylist() == [2, 1, 3]
    assert segtools.preview("out.zarr").png.startswith(b"\x89PNG")


def test_ids_in_memory():
    labels = np.array(LABELS, np.uint8)
    assert np.array_equal(segtools.filter(labels, keep_ids=[1, 3]), labels * (labels != 2))


def test_a_plate_s_table_in_memory():
    groups = {"plate": {"plate": {"wells": [{"path": "A/1"}]}}, "plate/A/1": {"well": {"images": [{"path": "0"}]}}}
    segtools.convert(MASK, "plate/A/1/0")
    for path, ome in groups.items():
        group = {"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}
        Path(path, "zarr.json").write_text(json.dumps(group))
    segtools.label("plate", out_name="cells")
    table = segtools.measure("plate", labels_name="cells", properties="voxels")
    segtools.relabel("plate", labels_name="cells", out_name="sizes", map=table)
    assert segtools.convert("plate/A/1/0/labels/sizes").tolist() == [[2, 2, 0, 1], [0, 0, 0, 0], [3, 3, 3, 0]]


def test_workers_in_other_processes():
    segtools.label("in.zarr", "submitted.zarr", submit="{}", workers=2, block_shape=(2, 2))
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        segtools.label("in.zarr", "executed.zarr", executor=executor, block_shape=(2, 2))
    assert segtools.convert("submitted.zarr").tolist() == segtools.convert("executed.zarr").tolist() == LABELS


def test_the_command():
    command = [sys.executable, "-m", "segtools", "label", "in.zarr", "é.zarr", "--json"]
    assert json.loads(subprocess.check_output(command))["objects"] == 3
