"""Runs against servers that take their time. `test_buckets.py` looks at how they ended."""

import contextlib
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zarr
from servers import Answer, Bucket, refusal, serving_bucket

VOXELS = np.arange(1, 37, dtype="uint8").reshape(6, 6)
CHUNK = "in.zarr/c/0/0"


def is_download(request):
    return request.method == "GET" and request.key == CHUNK


def throttling(bucket):
    """For 125 s from the first request for the chunk, in both of the usual ways."""
    started = []

    def intercept(request):
        if is_download(request):
            started.append(time.monotonic())
            if started[-1] < started[0] + 125:
                return refusal(503, "SlowDown") if len(started) % 2 else refusal(429, "TooManyRequests")

    return intercept


def trickling(bucket):
    """The chunk takes 36 s, a byte at a time."""

    def trickle(data):
        for byte in data:
            time.sleep(1)
            yield bytes([byte])

    def intercept(request):
        if is_download(request):
            answer = bucket.get(request)
            return Answer(answer.status, trickle(answer.body), answer.headers | {"Content-Length": len(answer.body)})

    return intercept


def stalling(bucket):
    """The first answer never begins, and the second stops half way."""

    def stall(data):
        yield data[:10]
        time.sleep(600)

    def intercept(request):
        count = is_download(request) and sum(map(is_download, bucket.requests))
        if count == 1:
            time.sleep(600)
        if count == 2:
            answer = bucket.get(request)
            return Answer(answer.status, stall(answer.body), answer.headers | {"Content-Length": len(answer.body)})

    return intercept


@dataclass
class SlowRun:
    bucket: Bucket
    process: subprocess.Popen
    output: Path

    def downloads(self):
        return sum(map(is_download, self.bucket.requests))


@contextlib.contextmanager
def running_slowly(binary, folder):
    zarr.create_array(folder / "in.zarr", data=VOXELS, compressors=None)
    runs = {}
    with contextlib.ExitStack() as stack:
        for behaviour in [throttling, trickling, stalling]:
            bucket = stack.enter_context(serving_bucket())
            for key in [CHUNK, "in.zarr/zarr.json"]:
                bucket.put(key, (folder / key).read_bytes())
            bucket.intercept = behaviour(bucket)
            output = folder / f"{behaviour.__name__}.zarr"
            command = [binary, "convert", "s3://test/in.zarr", output, "--quiet"]
            process = subprocess.Popen(command, env=bucket.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
            stack.enter_context(process)
            stack.callback(process.kill)
            runs[behaviour.__name__] = SlowRun(bucket, process, output)
        yield runs
