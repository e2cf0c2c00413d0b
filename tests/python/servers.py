"""Servers on loopback: any handler, and a bucket in memory that speaks the XML protocol of S3 and of GCS."""

import contextlib
import hashlib
import http.server
import itertools
import os
import re
import threading
import time
from dataclasses import dataclass, field
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """Clients hang up when they fail, or are killed."""


@contextlib.contextmanager
def serving(handler):
    with Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def sealed_environment(url):
    """Has no credentials, and sends every request for some to `url`."""
    is_foreign = re.compile(r"AWS_|GOOGLE_|GCE_|SERVICE_ACCOUNT|.*_PROXY$", re.IGNORECASE).match
    host = url.removeprefix("http://")
    return {name: value for name, value in os.environ.items() if not is_foreign(name)} | {
        "HOME": str(Path.cwd() / "home"),
        "AWS_ENDPOINT_URL": url,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "GOOGLE_BASE_URL": url,
        "GCE_METADATA_HOST": host,
        "GCE_METADATA_IP": host,
    }


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def key(self):
        return self.path.removeprefix("/test").removeprefix("/")

    @property
    def is_listing(self):
        return "list-type" in self.query


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def refusal(status, code, details="", **headers):
    return Answer(status, f"<Error><Code>{code}</Code>{details}</Error>".encode(), headers)


@dataclass
class Stored:
    data: bytes
    generation: int
    headers: dict = field(default_factory=dict)
    modified: float = field(default_factory=time.time)

    @property
    def etag(self):
        return f'"{hashlib.md5(self.data).hexdigest()}"'


class Bucket:
    """The bucket "test". `intercept` sees each request first, and may answer it."""

    def __init__(self):
        self.objects = {}
        self.uploads = {}
        self.requests = []
        self.intercept = lambda request: None
        self.page_limit = 1000
        self.gives_tokens = self.admits_truncation = self.knows_start_after = True
        self.generations = itertools.count(1)
        self.lock = threading.Lock()
        self.url = self.env = None

    def put(self, key, data, headers=None):
        self.objects[key] = Stored(data, next(self.generations), headers or {})
        return self.objects[key]

    def add(self, name):
        """Stores a local file or folder under its own name."""
        for path in [Path(name), *Path(name).rglob("*")]:
            if path.is_file():
                self.put(str(path), path.read_bytes())

    def answer(self, request):
        self.requests.append(request)
        if intercepted := self.intercept(request):
            return intercepted
        if request.path.split("/")[1] != "test":
            return refusal(404, "NoSuchBucket")
        with self.lock:
            if request.is_listing:
                return self.list(request.query)
            if request.query.keys() & {"uploads", "uploadId"}:
                return self.upload_in_parts(request)
            methods = {"GET": self.get, "HEAD": self.get, "PUT": self.write, "DELETE": self.delete, "POST": self.delete}
            return methods[request.method](request)

    def get(self, request):
        if not (stored := self.objects.get(request.key)):
            return refusal(404, "NoSuchKey")
        headers = self.describe(stored)
        if not (wanted := request.headers["Range"]):
            return Answer(200, stored.data, headers)
        first, last = wanted.removeprefix("bytes=").split("-")
        size = len(stored.data)
        start, end = (int(first), min(int(last) + 1, size)) if first else (max(size - int(last), 0), size)
        if start >= size:
            return refusal(416, "InvalidRange")
        return Answer(206, stored.data[start:end], headers | {"Content-Range": f"bytes {start}-{end - 1}/{size}"})

    def describe(self, stored):
        modified = formatdate(stored.modified, usegmt=True)
        return {"ETag": stored.etag, "Last-Modified": modified, "x-goog-generation": stored.generation} | stored.headers

    def write(self, request):
        stored = self.objects.get(request.key)
        holds = [
            not (request.headers["If-None-Match"] and stored),
            request.headers["If-Match"] in (None, stored and stored.etag),
            request.headers["x-goog-if-generation-match"] in (None, str(stored.generation if stored else 0)),
        ]
        if not all(holds):
            return refusal(412, "PreconditionFailed")
        return Answer(200, b"", self.describe(self.put(request.key, request.body)))

    def delete(self, request):
        if request.method == "DELETE":
            return Answer(204) if self.objects.pop(request.key, None) else refusal(404, "NoSuchKey")
        [key] = re.findall("<Key>(.*?)</Key>", request.body.decode())
        self.objects.pop(key, None)
        return Answer(200, f"<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>".encode())

    def upload_in_parts(self, request):
        if "uploads" in request.query:
            self.uploads[request.key] = {}
            return Answer(200, b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
        if request.method == "PUT":
            self.uploads[request.key][int(request.query["partNumber"])] = request.body
            return Answer(200, b"", {"ETag": '"part"'})
        parts = self.uploads.pop(request.key)
        if request.method == "DELETE":
            return Answer(204)
        etag = self.put(request.key, b"".join(parts[number] for number in sorted(parts))).etag
        return Answer(
            200, f"<CompleteMultipartUploadResult><ETag>{etag}</ETag></CompleteMultipartUploadResult>".encode()
        )

    def list(self, query):
        prefix = query.get("prefix", "")
        start = query.get("start-after", "") if self.knows_start_after else ""
        keys = [key for key in self.objects if key.startswith(prefix) and key > start]
        if "delimiter" in query:
            keys = {prefix + "".join(key.removeprefix(prefix).partition("/")[:2]) for key in keys}
        names = sorted(keys)
        names = [name for name in names if name > query.get("continuation-token", "")]
        page, is_truncated = names[: self.page_limit], len(names) > self.page_limit
        parts = [f"<IsTruncated>{str(is_truncated and self.admits_truncation).lower()}</IsTruncated>"]
        if is_truncated and self.gives_tokens:
            parts.append(f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>")
        for name in filter(self.objects.get, page):
            stored = self.objects[name]
            parts.append(
                f"<Contents><Key>{escape(name)}</Key><Size>{len(stored.data)}</Size><ETag>{stored.etag}</ETag>"
                "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            )
        folders = [name for name in page if name not in self.objects]
        parts += [f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>" for name in folders]
        return Answer(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())


class BucketHandler(http.server.BaseHTTPRequestHandler):
    """An answer's body may be an iterator, which goes out with the answer's own Content-Length, or else in chunks."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        url = urlsplit(self.path)
        length = int(self.headers["Content-Length"] or 0)
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        answer = self.bucket.answer(Request(self.command, unquote(url.path), query, self.headers, body))
        is_whole = isinstance(answer.body, bytes)
        is_chunked = not is_whole and "Content-Length" not in answer.headers
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        if is_whole:
            self.send_header("Content-Length", len(answer.body))
        if is_chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if self.command != "HEAD":
            for piece in [answer.body] if is_whole else itertools.chain(answer.body, [b""]):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = respond

    def log_message(self, *_):
        """The bucket keeps the requests."""


@contextlib.contextmanager
def serving_bucket():
    """A bucket, whose `env` leads both s3://test and gs://test to it."""
    bucket = Bucket()
    with serving(type("Handler", (BucketHandler,), {"bucket": bucket})) as bucket.url:
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "GOOGLE_BEARER_TOKEN": "token"}
        bucket.env = sealed_environment(bucket.url) | keys
        yield bucket
