"""Runs that meet at one output on an object store: MinIO, or a mock where the moment of their meeting matters."""

import json
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import BINARY, attempt, download, segtools
from servers import Answer, refusal

CLAIM = "out.zarr/segtools-unfinished"


@pytest.fixture(autouse=True)
def two_folders(in_temporary_folder):
    """Each has its own in.zarr, with chunks that the other lacks."""
    for folder in "ab":
        zarr.create_array(f"{folder}/in.zarr", data=voxels_of(folder), chunks=(2, 4))


def voxels_of(folder):
    voxels = np.full((8, 8), 1 if folder == "a" else 2, "uint8")
    voxels[slice(0, 2) if folder == "a" else slice(6, 8)] = 0
    return voxels


@pytest.fixture(params=["minio", "gs"])
def service(request):
    """The root of a bucket, and the environment for it."""
    if request.param == "minio":
        return f"s3://test/{Path.cwd().name}", request.getfixturevalue("s3")
    return "gs://test", request.getfixturevalue("bucket").env


def together(commands, env):
    """Runs each command in its folder, all at once."""
    with ThreadPoolExecutor(len(commands)) as pool:
        runs = {folder: pool.submit(attempt, *command, cwd=folder, env=env) for folder, command in commands.items()}
    return {folder: run.result() for folder, run in runs.items()}


def convert(scheme="s3"):
    return ["convert", "in.zarr", f"{scheme}://test/out.zarr", "--chunks", "2,4", "--block-shape", "2,4"]


class HeldRun:
    """The run in folder a, which the bucket keeps waiting at a write whose key `is_moment` picks."""

    def __init__(self, bucket, command, is_moment=lambda key: key.endswith("c/2/0")):
        self.has_arrived, self.may_go_on = threading.Event(), threading.Event()
        self.is_killed = False

        def intercept(request):
            if request.method == "PUT" and is_moment(request.key) and not self.has_arrived.is_set():
                self.has_arrived.set()
                self.may_go_on.wait(60)
                return self.is_killed and refusal(400, "IncompleteBody")

        bucket.intercept = intercept
        self.process = subprocess.Popen([BINARY, *command], cwd="a", env=bucket.env, stderr=subprocess.PIPE, text=True)
        assert self.has_arrived.wait(60)

    def finish(self):
        self.may_go_on.set()
        self.errors = self.process.communicate(timeout=60)[1]
        return self.process.returncode

    def kill(self):
        self.is_killed = True
        self.process.kill()
        assert self.finish() == -signal.SIGKILL


def assert_holds(bucket, folder):
    np.testing.assert_array_equal(download("s3://test/out.zarr", bucket.env), voxels_of(folder))
    assert not any("unfinished" in key for key in bucket.objects)


def test_of_two_runs_at_once_one_wins(service):
    root, env = service
    for trial in range(4):
        image, table = f"{root}/{trial}.zarr", f"{root}/{trial}.csv"
        runs = together(dict.fromkeys("ab", ["convert", "in.zarr", image, "--chunks", "2,4"]), env)
        [winner] = [folder for folder, done in runs.items() if done.returncode == 0]
        np.testing.assert_array_equal(download(image, env), voxels_of(winner))

        runs = together(dict.fromkeys("ab", ["convert", "in.zarr", image, "--chunks", "2,4", "--overwrite"]), env)
        winners = [folder for folder, done in runs.items() if done.returncode == 0]
        voxels = download(image, env)
        assert any(np.array_equal(voxels, voxels_of(winner)) for winner in winners)

        runs = together(dict.fromkeys("ab", ["measure", "in.zarr", table]), env)
        assert sorted(done.returncode for done in runs.values()) == [0, 1]


@pytest.mark.parametrize("scheme", ["s3", "gs"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_second_run_is_refused_while_the_first_writes(bucket, scheme, flags):
    first = HeldRun(bucket, convert(scheme) + flags)
    second = attempt(*convert(scheme), *flags, cwd="b", env=bucket.env)
    assert first.finish() == 0
    assert second.returncode == 1 and "being written by another run" in second.stderr
    assert_holds(bucket, "a")


def test_so_it_is_for_a_table(bucket):
    command = ["measure", "in.zarr", "s3://test/t.csv", "--overwrite"]
    first = HeldRun(bucket, command, lambda key: key == "t.csv")
    second = attempt(*command, cwd="b", env=bucket.env)
    assert first.finish() == 0 and second.returncode == 1
    assert list(bucket.objects) == ["t.csv"] and b"\n1," in bucket.objects["t.csv"].data


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_a_run_that_is_overtaken_before_its_claim_leaves_the_winner_alone(bucket, flags):
    first = HeldRun(bucket, convert() + flags, lambda key: key == CLAIM)
    segtools(*convert(), cwd="b", env=bucket.env)
    assert first.finish() == 1 and "with --overwrite" in first.errors
    assert_holds(bucket, "b")
    segtools(*convert(), "--overwrite", cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


@pytest.mark.parametrize("successor", ["a", "b", "b, once the work folder is gone"])
def test_a_killed_run_blocks_nobody_on_its_machine(bucket, successor):
    HeldRun(bucket, convert()).kill()
    if successor.endswith("gone"):
        shutil.rmtree(next(Path("a").glob("*.work")))
    segtools(*convert(), cwd=successor[0], env=bucket.env)
    assert_holds(bucket, successor[0])


def test_a_run_that_failed_resumes_where_it_was(bucket):
    bucket.intercept = lambda request: request.key.endswith("c/3/1") and refusal(400, "Failure")
    assert attempt(*convert(), "--threads", 1, cwd="a", env=bucket.env).returncode == 1
    assert json.loads(bucket.objects[CLAIM].data)["renewed"] is None
    bucket.intercept = lambda request: None
    assert segtools(*convert(), cwd="a", env=bucket.env)["blocks"]["reused"] > 0
    assert_holds(bucket, "a")


def kill_as_it_ends(bucket):
    first = HeldRun(bucket, convert(), lambda key: key == "out.zarr/zarr.json")
    has_ended = threading.Event()

    def kill_at_release(request):
        if request.method == "POST" and CLAIM.encode() in request.body:
            first.process.kill()
            has_ended.wait(60)
            return refusal(400, "IncompleteBody")

    bucket.intercept = kill_at_release
    assert first.finish() == -signal.SIGKILL and CLAIM in bucket.objects
    has_ended.set()
    bucket.intercept = lambda request: None


def test_a_run_that_was_killed_as_it_ended_only_tidies_up(bucket):
    kill_as_it_ends(bucket)
    assert segtools(*convert(), cwd="a", env=bucket.env)["blocks"]["computed"] == 0
    assert_holds(bucket, "a")


def test_but_it_does_not_take_another_s_result_for_its_own(bucket):
    kill_as_it_ends(bucket)
    segtools(*convert(), "--overwrite", cwd="b", env=bucket.env)
    done = attempt(*convert(), cwd="a", env=bucket.env)
    assert done.returncode == 1 and "--overwrite" in done.stderr
    assert_holds(bucket, "b")


def test_a_claim_that_was_left_is_no_licence_to_delete_what_others_put_there(bucket):
    HeldRun(bucket, convert()).kill()
    bucket.put("out.zarr/notes/plan.txt", b"mine")
    done = attempt(*convert(), cwd="b", env=bucket.env)
    assert done.returncode == 1 and "also holds notes" in done.stderr
    assert bucket.objects.pop("out.zarr/notes/plan.txt").data == b"mine"
    segtools(*convert(), cwd="b", env=bucket.env)
    assert_holds(bucket, "b")


@pytest.mark.parametrize("successor", "ab")
def test_nor_an_image_that_was_uploaded_beside_it(bucket, successor):
    HeldRun(bucket, convert()).kill()
    segtools("convert", "b/in.zarr", "out.zarr", "--chunks", "2,4")
    bucket.add("out.zarr")
    uploaded = {key: stored for key, stored in bucket.objects.items() if key != CLAIM}
    done = attempt(*convert(), cwd=successor, env=bucket.env)
    assert done.returncode == 1 and "--overwrite" in done.stderr
    assert uploaded.items() <= bucket.objects.items()
    segtools(*convert(), "--overwrite", cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


def claim_from_elsewhere(bucket, age):
    holder = {"name": "0", "machine": "another", "work": "/nowhere/out.work", "work_id": "0"}
    bucket.put(CLAIM, json.dumps({"holder": holder, "renewed": int(time.time() - age), "content": "key"}).encode())


def test_a_claim_from_another_machine_lapses(bucket):
    bucket.put("out.zarr/0/c/0/0", b"left over")
    claim_from_elsewhere(bucket, age=60)
    done = attempt(*convert(), "--overwrite", cwd="a", env=bucket.env)
    assert done.returncode == 1 and "its hold ends in" in done.stderr
    claim_from_elsewhere(bucket, age=60 + int(done.stderr.split("its hold ends in ")[1].split()[0]) + 5)
    segtools(*convert(), cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


def test_a_run_that_has_lost_its_claim_fails(bucket):
    first = HeldRun(bucket, convert())
    claim_from_elsewhere(bucket, age=0)
    assert first.finish() == 1 and "taken over" in first.errors
    assert json.loads(bucket.objects[CLAIM].data)["holder"]["machine"] == "another"


def test_what_release_0_1_left_unfinished_is_taken_over(bucket):
    bucket.put(CLAIM, b"0123456789abcdef")
    bucket.put("out.zarr/0/c/0/0", b"left over")
    segtools(*convert(), cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


@pytest.mark.parametrize(
    ("condition", "answer"),
    [("If-None-Match", refusal(501, "NotImplemented")), ("If-Match", refusal(412, "PreconditionFailed"))],
)
def test_a_store_without_conditional_writes_can_still_be_written(bucket, condition, answer):
    bucket.intercept = lambda request: request.headers[condition] and answer
    segtools(*convert(), cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


def test_a_claim_whose_answer_was_lost_is_still_ones_own(bucket):
    def store_but_fail(request):
        is_change = CLAIM not in bucket.objects or bucket.objects[CLAIM].data != request.body
        if request.method == "PUT" and request.key == CLAIM and is_change and bucket.write(request).status == 200:
            return Answer(500)

    bucket.intercept = store_but_fail
    segtools(*convert(), cwd="a", env=bucket.env)
    assert_holds(bucket, "a")


def test_a_table_needs_no_right_to_other_keys(bucket):
    bucket.intercept = lambda request: request.method != "GET" and request.key != "t.csv" and refusal(403, "Denied")
    segtools("measure", "in.zarr", "s3://test/t.csv", cwd="a", env=bucket.env)
    assert list(bucket.objects) == ["t.csv"]


def read_from_minio(url, env):
    user = f"{env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}"
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    return subprocess.check_output(["curl", "-fs", *signing, url.replace("s3:/", env["AWS_ENDPOINT_URL"])], env=env)


def label_at_once(image, names, env):
    for name in names:
        Path(name).mkdir(exist_ok=True)
    runs = together({name: ["label", image, f"{image}/labels/{name}"] for name in names}, env)
    assert all(done.returncode == 0 for done in runs.values()), runs


NAMES = ["n0", "n1", "n2", "n3"]


def test_labels_that_are_written_at_once_are_all_listed_on_minio(s3):
    for trial in range(3):
        image = f"s3://test/shared{trial}.zarr"
        segtools("convert", "a/in.zarr", image, env=s3)
        label_at_once(image, NAMES, s3)
        group = json.loads(read_from_minio(f"{image}/labels/zarr.json", s3))
        assert sorted(group["attributes"]["ome"]["labels"]) == NAMES


@pytest.mark.parametrize(("scheme", "zarr_format"), [("s3", 2), ("gs", 3)])
def test_even_if_all_have_read_the_list_before_any_writes_it(bucket, scheme, zarr_format):
    image = f"{scheme}://test/im.zarr"
    segtools("convert", "a/in.zarr", image, "--zarr-format", zarr_format, env=bucket.env)
    key = "im.zarr/labels/" + (".zattrs" if zarr_format == 2 else "zarr.json")
    all_have_read = threading.Barrier(len(NAMES), timeout=60)

    def hold_first_writes(request):
        if request.method == "PUT" and request.key == key and key not in bucket.objects:
            all_have_read.wait()

    bucket.intercept = hold_first_writes
    label_at_once(image, NAMES, bucket.env)
    group = json.loads(bucket.objects[key].data)
    assert sorted((group if zarr_format == 2 else group["attributes"]["ome"])["labels"]) == NAMES
