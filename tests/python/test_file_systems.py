"""File systems as they really behave: caches that hide names, files that linger while open, and a kill at any call."""

import itertools
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import nibabel
import numpy as np
import pytest
import zarr
from conftest import BINARY, ROOT, attempt, preloaded, segtools

pytestmark = pytest.mark.filterwarnings("ignore:Object at")


@pytest.fixture(scope="module", autouse=True)
def mounting_tools():
    subprocess.run([ROOT / ".ci/install-packages", "bindfs", "fuse3", "ntfs-3g"], check=True)


@contextmanager
def mounted(source, place, *options, program="bindfs"):
    """Shows a folder or a disk's image through FUSE."""
    Path(place).mkdir(exist_ok=True)
    subprocess.run([program, *options, source, place], check=True)
    try:
        yield
    finally:
        subprocess.run(["fusermount3", "-u", "-z", place], check=True)


def save_image(path, voxels):
    axes = [{"name": name, "type": "space"} for name in "zyx"]
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1]}]}
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [dataset]}]}
    group = zarr.create_group(path, attributes={"ome": ome})
    group.create_array("0", data=voxels, chunks=(4, 4, 4), dimension_names=list("zyx"))


def save_inputs(folder, voxels, fields=2):
    """`in.zarr`, also as NIfTI, a plate of such fields, `large.zarr` that is twice as wide, and lists of ids."""
    save_image(f"{folder}/in.zarr", voxels)
    zarr.create_group(f"{folder}/plate", attributes={"ome": {"plate": {"wells": [{"path": "A/1"}]}}})
    images = [{"path": str(field)} for field in range(fields)]
    zarr.create_group(f"{folder}/plate/A/1", attributes={"ome": {"well": {"images": images}}})
    for field in range(fields):
        save_image(f"{folder}/plate/A/1/{field}", voxels)
    save_image(f"{folder}/large.zarr", np.tile(voxels, (1, 1, 2)))
    Path(folder, "ids.txt").write_text("7\n")
    Path(folder, "pairs.txt").write_text("1,7\n")
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(f"{folder}/in.nii.gz")


def contents(folder):
    """Every path under a folder, with each file's bytes."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def undisturbed(voxels, *commands, fields=2, folder="shared"):
    """What the commands leave on a plain disk. Outputs record paths, so they run where the trial will."""
    save_inputs(folder, voxels, fields)
    for command in commands:
        segtools(*command.split(), cwd=folder)
    left = contents(folder)
    shutil.rmtree(folder)
    return left


# A quarter of the chunks are absent, and half of the others hold nothing that a threshold or the list of ids keeps.
SPARSE = np.zeros((8, 8, 8), np.uint8)
SPARSE[::4, ::4, 0] = 1
SPARSE[:, :, 4:7] = 7
SPARSE[4:, 4:] = 0

# Two workers run in turn, each on a "node": a mount with its own cache, shown at `shared`. Before the second starts,
# the first node and the driver's look for chunks and levels, and so remember as missing what is then stored.
ON_NODE = """
for number; do :; done
if [ "$number" = 1 ]; then
    until rm "$TOP/turn$(cksum <<<"$2")" 2>/dev/null; do sleep 0.05; done
    for chunks in $(cd "$TOP/server" && find . -type d -name c); do
        stat "$TOP"/{node0,shared}/"$chunks"/{0,1}/{0,1}/{0,1} >/dev/null 2>&1
    done
    stat "$TOP"/node0/large.zarr/1 >/dev/null 2>&1
fi
unshare --mount sh -c 'mount --bind "$0" "$TOP/shared" && exec "$@"' "$TOP/node$number" "$@"
touch "$TOP/turn$(cksum <<<"$2")"
"""


@pytest.mark.parametrize(
    "command",
    [
        "label in.zarr out.zarr --threshold 5 --num-levels 2 --merge-memory 100M",
        "filter in.zarr out.zarr --keep-ids ids.txt --num-levels 2",
        "convert in.zarr out.zarr --num-levels 2 --chunks 2,2,2 --shards 4,4,4",
        "distance in.zarr out.zarr --threshold 5",
        "pyramid large.zarr --num-levels 3",
        "label plate --out-name made --table out.csv",
    ],
)
def test_nodes_that_remember_missing_names_give_the_same(command):
    local, _, _ = command.partition(" --merge-memory")
    expected = undisturbed(SPARSE, f"{local} --block-shape 4,4,4")
    save_inputs("server", SPARSE)
    Path("on-node").write_text(ON_NODE)
    with ExitStack() as mounts:
        for place in ["shared", "node0", "node1"]:
            mounts.enter_context(mounted("server", place, "-o", "negative_timeout=3"))
        workers = ["--submit", 'bash "$TOP/on-node" {}', "--workers", 2, "--threads", 1, "--block-shape", "4,4,4"]
        done = attempt(*command.split(), *workers, cwd="shared", env=os.environ | {"TOP": os.getcwd()})
    assert done.returncode == 0 and "again" not in done.stderr, done.stderr
    assert contents("server") == expected


# Stops a process that deletes a chunk of an output without knowing that it is there.
NO_BLIND_DELETION = """
#include <unistd.h>
int unlink(const char *path) {
    if (strstr(path, "/staging/") && strstr(path, "/c/") && access(path, F_OK)) abort();
    return REAL(unlink)(path);
}
"""


@pytest.mark.parametrize("workers", ["", "--submit {} --workers 2"])
def test_writing_a_new_output_teaches_no_cache_that_its_folders_are_missing(workers):
    save_inputs(".", SPARSE)
    command = f"filter in.zarr out.zarr --keep-ids ids.txt --block-shape 4,4,4 {workers}"
    segtools(*command.split(), env=preloaded(NO_BLIND_DELETION))
    np.testing.assert_array_equal(zarr.open_array("out.zarr/0")[:], SPARSE * (SPARSE == 7))


# Leaves out of listings the files of records that are under three seconds old.
STALE_LISTINGS = """
#include <dirent.h>
#include <sys/stat.h>
#include <time.h>
struct dirent64 *readdir64(DIR *folder) {
    struct dirent64 *entry;
    struct stat found;
    do entry = REAL(readdir64)(folder);
    while (entry && strstr(entry->d_name, ".records") && !fstatat(dirfd(folder), entry->d_name, &found, 0)
           && found.st_mtime + 3 > time(0));
    return entry;
}
"""


def test_records_that_a_listing_leaves_out_are_found():
    command = "label in.zarr out.zarr --threshold 5 --block-shape 4,4,4 --num-levels 2"
    expected = undisturbed(SPARSE, command)
    save_inputs("shared", SPARSE)
    workers = ["--submit", "{}", "--workers", 2, "--merge-memory", "100M"]
    done = attempt(*command.split(), *workers, cwd="shared", env=preloaded(STALE_LISTINGS))
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    assert contents("shared") == expected


COMMANDS = [
    "label in.zarr a.zarr --fill-holes --num-levels 2 --table a.parquet",
    "label in.zarr --no-merge --work job",
    "merge job b.zarr --table b.csv",
    "merge job b.zarr --overwrite --min-size 2",
    "cleanup job",
    "measure in.zarr c.csv --properties all --intensity in.zarr",
    "filter in.zarr d.zarr --keep-ids ids.txt",
    "fill-holes in.zarr e.zarr",
    "stitch in.zarr f.zarr --tile-shape 4,4,4",
    "smooth in.zarr g.zarr --sigma 1",
    "distance in.zarr h.zarr",
    "apply-field in.zarr in.zarr i.zarr --op add",
    "convert in.zarr j.zarr --num-levels 3",
    "pyramid in.zarr --num-levels 3",
    # These have temporary files open from their start to their end.
    "label in.nii.gz m.zarr",
    "relabel in.zarr n.zarr --merge pairs.txt --keep-work",
    "relabel in.zarr n.zarr --merge pairs.txt --overwrite --restart",
    "label plate --labels-name cells --table k.csv",
    "measure plate l.parquet --labels-name cells",
    "filter plate --labels-name cells --out-name kept --keep-ids l.parquet",
    "distance plate --out-name depth",
    "pyramid plate --num-levels 2",
]


@pytest.mark.parametrize("workers", ["", "--submit {} --workers 2"])
def test_every_command_cleans_up_where_an_open_file_cannot_be_deleted(workers):
    expected = undisturbed(SPARSE, *COMMANDS)
    save_inputs("server", SPARSE)
    with mounted("server", "shared"):
        for command in COMMANDS:
            done = attempt(*command.split(), *workers.split(), cwd="shared")
            assert done.returncode == 0 and " is left" not in done.stderr, (command, done.stderr)
    assert contents("server").keys() == expected.keys()


# Gives each new file and folder a companion `._NAME`, as macOS may on exFAT disks and shares.
WITH_COMPANIONS = """
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
static int accompany(const char *path, int result) {
    if (result < 0) return result;
    const char *name = basename(path);
    char companion[4096];
    snprintf(companion, sizeof companion, "%.*s._%s", (int)(name - path), path, name);
    close(creat(companion, 0644));
    return result;
}
int mkdir(const char *path, mode_t mode) { return accompany(path, REAL(mkdir)(path, mode)); }
int rename(const char *from, const char *to) { return accompany(to, REAL(rename)(from, to)); }
int open64(const char *path, int flags, ...) {
    int file = REAL(open64)(path, flags, 0666);
    return flags & O_CREAT ? accompany(path, file) : file;
}
"""


def test_every_command_passes_over_the_companions_that_macos_gives_files():
    expected = undisturbed(SPARSE, *COMMANDS)
    save_inputs("shared", SPARSE)
    env = preloaded(WITH_COMPANIONS)
    for command in COMMANDS:
        segtools(*command.split(), "--submit", "{}", "--workers", 2, cwd="shared", env=env)
    assert Path("shared/a.zarr/._0").exists()
    assert {path for path in contents("shared") if not Path(path).name.startswith("._")} == expected.keys()


def assert_refused(command, cause):
    before = contents(".")
    done = attempt(*command.split())
    assert done.returncode == 1 and cause in done.stderr, (command, done.stderr)
    assert contents(".") == before


def test_on_a_disk_that_ignores_case_no_spelling_passes_the_guards(monkeypatch):
    with open("disk.img", "wb") as image:
        image.truncate(16 << 20)
    subprocess.run(["/sbin/mkntfs", "--force", "--fast", "--quiet", "disk.img"], check=True, capture_output=True)
    with mounted("disk.img", "disk", "-o", "ignore_case", program="lowntfs-3g"), monkeypatch.context() as inside:
        inside.chdir("disk")
        save_image("in.zarr", SPARSE)
        segtools("label", "in.zarr", "out.zarr")
        assert_refused("label in.zarr IN.zarr --overwrite", "is or contains the input")
        assert_refused("label IN.zarr/0 in.zarr --overwrite", "is or contains the input")
        assert_refused("label in.zarr new.zarr --work In.Zarr/job", "lies in the input")
        assert_refused("label in.zarr new.zarr --work NEW.zarr", "holds the output")
        assert_refused("label in.zarr new.zarr --table NEW.zarr/table.csv", "overlap")
        segtools("label", "IN.zarr", "OUT.zarr", "--overwrite")


def test_nor_does_a_second_mount_of_the_input():
    save_image("data/in.zarr", SPARSE)
    Path("again").mkdir()
    before = contents(".")
    script = 'mount --bind data again && exec "$0" label data/in.zarr again/in.zarr --overwrite'
    done = subprocess.run(["unshare", "--mount", "sh", "-c", script, BINARY], capture_output=True, text=True)
    assert done.returncode == 1 and "is or contains the input" in done.stderr, done.stderr
    assert contents(".") == before


# Kills the process just before its Nth call that changes a folder.
KILL_AT_CALL = """
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
static _Atomic int calls;
static void count(void) { if (++calls == atoi(getenv("KILL_AT"))) raise(SIGKILL); }
int rename(const char *from, const char *to) { count(); return REAL(rename)(from, to); }
int mkdir(const char *path, mode_t mode) { count(); return REAL(mkdir)(path, mode); }
int rmdir(const char *path) { count(); return REAL(rmdir)(path); }
int unlink(const char *path) { count(); return REAL(unlink)(path); }
int unlinkat(int folder, const char *path, int flags) { count(); return REAL(unlinkat)(folder, path, flags); }
"""


@pytest.mark.parametrize(
    "command",
    [
        "label in.zarr out.zarr --table out.csv",
        "measure in.zarr tables/out.parquet",
        "pyramid in.zarr --num-levels 3",
        "label plate --out-name made --table out.csv",
    ],
)
def test_after_a_kill_at_any_call_a_rerun_gives_the_same_and_leaves_nothing(command):
    voxels = np.full((4, 4, 4), 7, np.uint8)
    expected = undisturbed(voxels, command, fields=1, folder="trial")
    save_inputs("fresh", voxels, fields=1)
    killing = preloaded(KILL_AT_CALL)
    for call in itertools.count(1):
        shutil.copytree("fresh", "trial")
        killed = attempt(*command.split(), "--threads", 1, cwd="trial", env=killing | {"KILL_AT": str(call)})
        if killed.returncode == 0:
            break
        rerun = attempt(*command.split(), cwd="trial")
        assert rerun.returncode == 0, (call, rerun.stderr)
        assert contents("trial") == expected, call
        shutil.rmtree("trial")
    assert call > 20
