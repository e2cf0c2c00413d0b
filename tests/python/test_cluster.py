"""A real Slurm on loopback, and a file system that refuses to delete."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import zarr
from conftest import BINARY, attempt, preloaded, segtools, wait_for
from skimage import measure

pytestmark = pytest.mark.usefixtures("slurm")
SLURM = ["--cluster", "slurm", "--workers", 4, "--threads", 1, "--memory", "200M"]
LABEL = ["label", "in.zarr", "out.zarr", "--block-shape", "8,8,8"]
HELD = [*LABEL, *SLURM, "--cluster-arg=--hold"]


@pytest.fixture
def expected():
    voxels = np.random.default_rng(0).random((24, 32, 32)) > 0.88
    zarr.create_array("in.zarr", data=voxels, chunks=(8, 8, 8))
    return measure.label(voxels)


def queue():
    return subprocess.check_output(["squeue", "--noheader", "--array", "--format=%i"], text=True).split()


def start(*arguments, **options):
    return subprocess.Popen(
        [BINARY, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options
    )


def assert_result(expected):
    np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], expected)
    assert not Path("out.zarr.work").exists()


def test_label_measure_and_cleanup_equal_local_runs(expected):
    work = 'it\'s "$HOME" 100%a'
    segtools(*LABEL, *SLURM, "--merge-memory", "300M", "--work", work, "--keep-work")
    assert_result(expected)
    options = ["--properties", "all", "--intensity", "in.zarr", "--block-shape", "8,8,8"]
    segtools("measure", "out.zarr", "there.csv", *options, *SLURM)
    segtools("measure", "out.zarr", "here.csv", *options)
    assert Path("there.csv").read_text() == Path("here.csv").read_text()
    plan = segtools("cleanup", work, "--estimate", *SLURM)
    assert plan["strategy"] == "local" and "measured" in plan["reason"]
    report = segtools("cleanup", work, "--strategy", "distributed", *SLURM)
    assert (report["deleted_by_key"], report["deleted_by_sweep"], Path(work).exists()) == (48, 0, False)


def test_a_job_cancelled_while_pending_and_a_killed_worker_are_redone(expected):
    # A worker that opens this pipe waits there until it is killed.
    chunk = Path("in.zarr/c/0/0/0")
    chunk.rename("saved")
    os.mkfifo(chunk)
    driver = start(*HELD)
    wait_for(lambda: len(queue()) == 4)
    first, second, *rest = sorted(queue())
    subprocess.run(["scancel", second], check=True)
    subprocess.run(["scontrol", "release", ",".join([first, *rest])], check=True)
    wait_for(lambda: list(Path().glob("out.zarr.work/stages/*/attempts/*/0.started")) and queue() == [first])
    Path("saved").rename(chunk)
    subprocess.run(["scancel", "--signal=KILL", "--full", first], check=True)
    while driver.poll() is None:
        subprocess.run(["scontrol", "release", ",".join(queue())], capture_output=True)
        time.sleep(0.2)
    assert driver.returncode == 0 and "again" in driver.stderr.read()
    assert_result(expected)


def test_srun_with_every_task_run_twice_at_once(expected):
    segtools(*LABEL, "--submit", "srun --ntasks=2 {}", "--workers", 2, "--threads", 1)
    assert_result(expected)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_job_outlives_its_driver_or_the_resume(expected, stop):
    driver = start(*HELD)
    wait_for(lambda: len(queue()) == 4)
    driver.send_signal(stop)
    assert (driver.wait(), len(queue())) == ((-stop, 4) if stop == signal.SIGKILL else (130, 0))
    assert segtools("status", "out.zarr.work")["running"] is None
    segtools(*LABEL)
    wait_for(lambda: not queue())
    assert_result(expected)


def test_a_refused_submission_says_why(expected):
    done = attempt(*LABEL, *SLURM, "--cluster-arg", "--partition=nowhere")
    assert done.returncode == 1 and "nowhere" in done.stderr


def wrapped(**scripts):
    """An environment in which a shell script stands in for each of Slurm's commands. `$REAL` is the command itself."""
    Path("wrappers").mkdir()
    for name, script in scripts.items():
        wrapper = Path("wrappers", name)
        wrapper.write_text(f'#!/bin/bash\nREAL={shutil.which(name)}\necho {name} >>"{os.getcwd()}/calls"\n{script}\n')
        wrapper.chmod(0o755)
    return os.environ | {"PATH": f"{os.path.abspath('wrappers')}:{os.environ['PATH']}"}


def submissions():
    return Path("calls").read_text().split().count("sbatch")


# The sandbox plays the cluster "far", and the default cluster has no jobs. Slurm heads its queue with the name.
ON_FAR = """
[[ " $* $SBATCH_CLUSTERS " =~ (--clusters=|-M\\ |\\ )far\\  ]] || exit 0
unset SBATCH_CLUSTERS
for word; do shift; [[ $word =~ ^(--clusters=far|-M|far)$ ]] || set -- "$@" "$word"; done
[[ $REAL != */squeue ]] || echo "CLUSTER: far"
exec $REAL "$@"
"""
WAYS_TO_FAR = [
    (["--cluster-arg=--clusters=far"], {}),
    (["--cluster-arg=-M", "--cluster-arg=far"], {}),
    ([], {"SBATCH_CLUSTERS": "far"}),
]


@pytest.mark.parametrize(("arguments", "variables"), WAYS_TO_FAR)
def test_jobs_on_another_cluster_are_waited_for_and_cancelled(expected, arguments, variables):
    env = wrapped(sbatch=ON_FAR, squeue=ON_FAR, scancel=ON_FAR, scontrol=ON_FAR) | variables
    driver = start(*HELD, *arguments, env=env)
    wait_for(lambda: len(queue()) == 4 and Path("calls").read_text().count("squeue") >= 4)
    driver.kill()
    driver.wait()
    assert submissions() == 2
    # The resume names no cluster, and still finds the jobs.
    segtools(*LABEL, env=env | {"SBATCH_CLUSTERS": ""})
    wait_for(lambda: not queue())
    assert_result(expected)


def test_banners_and_the_user_s_variables_change_nothing(expected):
    banner = 'echo "MaxArraySize = 2000 is planned"; echo 2026; $REAL "$@"; status=$?; echo "Goodbye"; exit $status'
    variables = {"SQUEUE_STATES": "R", "SCANCEL_STATE": "RUNNING", "SCANCEL_PARTITION": "other", "SBATCH_WAIT": "1"}
    env = wrapped(sbatch=banner, squeue=banner, scancel=banner, scontrol=banner) | variables
    driver = start(*HELD, env=env)
    wait_for(lambda: len(queue()) == 4)
    # The driver has to see that these are gone, and submit again.
    subprocess.run(["scancel", *queue()], check=True)
    wait_for(lambda: submissions() == 4 and len(queue()) == 4)
    driver.send_signal(signal.SIGINT)
    assert (driver.wait(), queue()) == (130, [])
    assert "have not ended" not in driver.stderr.read()


@pytest.mark.parametrize("is_queued", [False, True])
def test_after_a_time_out_each_worker_is_queued_once(expected, is_queued):
    def timing_out(name, before):
        message = f"{name}: error: Socket timed out on send/recv operation"
        return f'mkdir {name}-failed 2>/dev/null || exec $REAL "$@"; {before}; echo "{message}" >&2; exit 1'

    sbatch = timing_out("sbatch", '$REAL "$@" >/dev/null' if is_queued else "true")
    driver = start(*HELD, env=wrapped(sbatch=sbatch, scancel=timing_out("scancel", "true")))
    wait_for(lambda: len(queue()) >= 4 and submissions() >= (2 if is_queued else 3))
    time.sleep(0.5)
    assert len(queue()) == 4
    driver.send_signal(signal.SIGINT)
    assert (driver.wait(), queue()) == (130, [])


BUSY = """
static int refused;
int unlink(const char *path) {
    if (strstr(path, "blocks.zarr/c/1/1/1") && refused++ < atoi(getenv("REFUSALS"))) return errno = EBUSY, -1;
    return REAL(unlink)(path);
}
"""


@pytest.mark.parametrize("refusals", [2, 1000])
def test_a_busy_file_is_retried_and_then_only_a_warning(expected, refusals):
    done = attempt(*LABEL, env=preloaded(BUSY) | {"REFUSALS": str(refusals)})
    assert done.returncode == 0
    assert ("warning: " in done.stderr and "blocks.zarr/c/1/1/1" in done.stderr) == (refusals > 2)
    if refusals > 2:
        segtools("cleanup", "out.zarr.work")
    assert_result(expected)
