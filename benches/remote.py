"""`label` from MinIO behind a delay, against only fetching its chunks. All of it is on loopback."""

import asyncio
import contextlib
import os
import shlex
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from timing import OUT, ROOT, RUNS, check, segtools, timed
from workloads import image, rule, tiled

DELAY_SECONDS = 0.02


@dataclass
class Proxy:
    """Holds back every request to a port, and counts those that wait."""

    target: int
    port: int = 0
    waiting: int = 0
    most_waiting: int = 0

    async def relay(self, source: asyncio.StreamReader, target: asyncio.StreamWriter, is_request: bool) -> None:
        with contextlib.suppress(ConnectionError), contextlib.closing(target):
            while data := await source.read(1 << 20):
                if is_request:
                    # Listings are not counted, since they come before the chunks.
                    is_chunk = b"/c/" in data.partition(b"\r\n")[0] and data.startswith(b"GET /test/")
                    self.waiting += is_chunk
                    self.most_waiting = max(self.most_waiting, self.waiting)
                    await asyncio.sleep(DELAY_SECONDS)
                    self.waiting -= is_chunk
                target.write(data)
                await target.drain()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", self.target, limit=1 << 20)
        await asyncio.gather(self.relay(reader, requests, True), self.relay(answers, writer, False))

    def start(self) -> None:
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=256))
        self.port = server.sockets[0].getsockname()[1]
        threading.Thread(target=loop.run_forever, daemon=True).start()


@contextlib.contextmanager
def minio() -> Iterator[dict[str, str]]:
    """The variables that lead a client to a server of its own."""
    with tempfile.TemporaryDirectory() as folder:
        script = subprocess.check_output([ROOT / ".ci/s3-sandbox", "up", folder], text=True)
        try:
            variables = dict(word.split("=", 1) for word in shlex.split(script) if "=" in word)
            yield variables | {"AWS_EC2_METADATA_SERVICE_ENDPOINT": variables["AWS_ENDPOINT_URL"]}
        finally:
            subprocess.run([ROOT / ".ci/s3-sandbox", "down", folder], check=True)


def curl(variables: dict[str, str], at_once: int, transfers: list[str]) -> float:
    """The seconds that it takes for some transfers, each of which is a few lines of its configuration."""
    user = f"{variables['AWS_ACCESS_KEY_ID']}:{variables['AWS_SECRET_ACCESS_KEY']}"
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", user, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    parallel = ["--parallel", "--parallel-immediate", "--parallel-max", str(at_once)]
    command = ["curl", "--fail", "--silent", "--no-progress-meter", "--noproxy", "*", *signing, *parallel, "-K", "-"]
    start = time.perf_counter()
    subprocess.run(command, input="\n".join(transfers), text=True, check=True)
    return time.perf_counter() - start


def compare(what: str, source: Path, variables: dict[str, str]) -> None:
    direct = variables["AWS_ENDPOINT_URL"]
    keys = [str(path.relative_to(source.parent)) for path in source.rglob("*") if path.is_file()]
    curl(variables, 8, [f'upload-file = "{source.parent / key}"\nurl = "{direct}/test/{key}"' for key in keys])
    proxy = Proxy(urlsplit(direct).port or 0)
    proxy.start()
    delayed = f"http://127.0.0.1:{proxy.port}"
    environment = os.environ | variables | {"AWS_ENDPOINT_URL": delayed, "AWS_ENDPOINT_URL_S3": delayed}
    label = segtools("label", f"s3://test/{source.name}", OUT, *rule(""), "--chunks", "128,128,128")
    downloads = [f'url = "{delayed}/test/{key}"\noutput = "/dev/null"' for key in keys if "/c/" in key]
    ours, fetching = [], []
    for _ in range(RUNS):
        proxy.most_waiting = 0
        ours.append(timed(label, environment).seconds)
        at_once = proxy.most_waiting
        fetching.append(curl(variables, at_once, downloads))
    seconds, floor = statistics.median(ours), statistics.median(fetching)
    detail = f"{seconds:.3f} s against {floor:.3f} s, {len(downloads):,} chunks, {at_once} in flight"
    check(f"label from MinIO, {what}, time against fetching", seconds / floor, most=1.5, detail=detail)


def remote() -> None:
    with minio() as variables:
        compare("chunks of 32³", image("blobs", "-32", chunks=(32,) * 3), variables)
        compare("chunks of 64³", image("blobs", "-64", chunks=(64,) * 3), variables)
        compare("chunks of 128³", image("blobs"), variables)
        compare("ten times as many", tiled(image("blobs"), (1, 2, 5)), variables)


SECTIONS = [remote]
