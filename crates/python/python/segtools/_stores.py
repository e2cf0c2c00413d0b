"""Finds a Zarr array or group by its path, or lends its store to the library where no path leads there."""

import copy
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import path

# The protocols of fsspec that the library knows too.
LOCAL_PROTOCOLS = {"file", "local"}
REMOTE_PROTOCOLS = {"s3", "s3a", "gs", "gcs", "http", "https"}
# Those whose paths start at the top of an archive or folder, and not with a bucket.
ROOTED_PROTOCOLS = {"dir", "reference", "tar", "zip"}
# The options of a file system that change neither where it looks, nor as whom.
IDLE_OPTIONS = {"asynchronous", "loop", "skip_instance_cache", "use_listings_cache", "listings_expiry_time"}
# The options of s3fs that the library takes from the environment.
VARIABLES = {"endpoint_url": "AWS_ENDPOINT_URL", "key": "AWS_ACCESS_KEY_ID", "secret": "AWS_SECRET_ACCESS_KEY"}
USER_IN_URL = re.compile(r"(?<=://)[^/]*@")


def is_zarr(source: Any) -> bool:
    return getattr(source, "store", None) is not None and hasattr(source, "path")


def location(source: Any, is_anonymous: bool) -> str | None:
    """The path or URL of a source, if the library reads the same there by itself."""
    if isinstance(source, str | os.PathLike):
        return path(source)
    if not is_zarr(source):
        return None
    store = store_of(source)
    if not (is_zarr_s_own(store) and (root := root_of(store))):
        return None
    if hasattr(store, "fs") and not is_plain(file_system_of(store), root, is_anonymous):
        return None
    return f"{root}/{source.path}".rstrip("/")


def is_zarr_s_own(store: Any) -> bool:
    """Any other class may change the keys or the bytes."""
    return type(store).__module__.startswith("zarr.")


def store_of(source: Any) -> Any:
    """Without Zarr's own wrappers, which only log or cache."""
    store = source.store
    while is_zarr_s_own(store) and hasattr(store, "_store"):
        store = store._store
    return store


def file_system_of(store: Any) -> Any:
    return getattr(store.fs, "sync_fs", store.fs)


def protocols_of(file_system: Any) -> set[str]:
    return {file_system.protocol} if isinstance(file_system.protocol, str) else set(file_system.protocol)


def root_of(store: Any) -> str | None:
    """The path or URL of a store's top, if it has one."""
    if hasattr(store, "_store"):
        return root_of(store._store)
    if hasattr(store, "fs"):
        return str(store.fs.unstrip_protocol(store.path))
    root = getattr(store, "root", None) or getattr(store, "path", None)
    return os.fspath(root) if isinstance(root, str | os.PathLike) else None


def is_plain(file_system: Any, root: str, is_anonymous: bool) -> bool:
    """Whether a file system has no endpoint, credentials or other options of its own."""
    if protocols_of(file_system) & LOCAL_PROTOCOLS:
        return True
    has_options = any(matters(name, value, is_anonymous) for name, value in file_system.storage_options.items())
    has_own = has_options or file_system.storage_args or USER_IN_URL.search(root)
    return bool(protocols_of(file_system) & REMOTE_PROTOCOLS) and not has_own


def matters(option: str, value: Any, is_anonymous: bool) -> bool:
    """Whether a file system with this option does something else than the library would."""
    if option in IDLE_OPTIONS or value is None or value == {}:
        return False
    if option in VARIABLES:
        return bool(value != os.environ.get(VARIABLES[option]))
    if option == "client_kwargs" and isinstance(value, dict):
        return any(matters(name, inner, is_anonymous) for name, inner in value.items())
    if option == "anon":
        return bool(value) and not is_anonymous
    return not (option == "token" and value == "anon" and is_anonymous)


def can_lend(source: Any) -> bool:
    """Whether it is in a store of zarr-python 3."""
    return is_zarr(source) and hasattr(source.store, "get_partial_values")


class LentNode:
    """An array or a group, whose store the library's threads read. See `lent_node` in the library's `embedded`."""

    def __init__(self, source: Any) -> None:
        from zarr.storage import MemoryStore

        self.store = store_of(source)
        self.key = source.path
        if hasattr(self.store, "fs"):
            self.start_at_top()
        self.name = name_of(self.store)
        self.is_in_memory = isinstance(self.store, MemoryStore)
        self.is_slow = not (self.is_in_memory or os.path.isabs(self.name))
        # The voxel size of a level is in the group above it.
        self.may_hide_group = not (self.key or self.is_in_memory or hasattr(self.store, "fs"))

    def start_at_top(self) -> None:
        """Moves the store's top up to its bucket or host, so that the groups above the array can be read."""
        own_path = self.store.path
        is_rooted = protocols_of(file_system_of(self.store)) & ROOTED_PROTOCOLS
        top = "" if is_rooted else re.split(r"(?<=[^/:])/(?!/)", own_path, maxsplit=1)[0]
        self.key = f"{own_path.removeprefix(top)}/{self.key}".strip("/")
        self.store = copy.copy(self.store)
        self.store.path = top

    def read(self, key: str, start: int, stop: int | None) -> NDArray[np.uint8] | str | None:
        """A slice of a value, None if it is absent, or why the metadata of a group above may not be read."""
        from zarr.abc.store import RangeByteRequest, SuffixByteRequest
        from zarr.core.buffer import cpu
        from zarr.core.sync import sync

        byte_range: Any = None
        if stop is not None:
            byte_range = RangeByteRequest(start, stop)
        elif start < 0:
            byte_range = SuffixByteRequest(-start)
        try:
            value = sync(self.store.get(key, cpu.buffer_prototype, byte_range))
        except Exception as error:
            if self.is_denial_above(key, error):
                return "access is denied"
            raise
        return None if value is None else np.ascontiguousarray(value.as_numpy_array()).view(np.uint8)

    def exists(self, key: str) -> bool:
        from zarr.core.sync import sync

        try:
            return bool(sync(self.store.exists(key)))
        except Exception as error:
            if self.is_denial_above(key, error):
                return False
            raise

    def is_denial_above(self, key: str, error: Exception) -> bool:
        """The credentials need hold only for the source itself."""
        is_denial = isinstance(error, PermissionError) or getattr(error, "status", None) in (401, 403)
        return is_denial and bool(self.key) and not key.startswith(f"{self.key}/")


def name_of(store: Any) -> str:
    """In the form of the library's own names, so that an output is kept off the input. It has no credentials."""
    root = root_of(store)
    if root is None:
        return f"<{type(store).__name__}>"
    root = USER_IN_URL.sub("", root).removeprefix("file://").replace("gcs://", "gs://", 1)
    return root if "://" in root else os.path.realpath(root)
