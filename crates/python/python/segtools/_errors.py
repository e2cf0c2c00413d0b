"""Exceptions and warnings."""

import itertools
import sys
import traceback
import warnings


class Error(Exception):
    """Any failure of segtools."""


class UsageError(Error, ValueError):
    """An option is malformed, or does not suit the input."""


class InputError(Error):
    """An input is missing, damaged or of an unsupported kind."""


class RefusedError(Error):
    """Going on would replace, delete or mix up data."""


class MemoryLimitError(Error, MemoryError):
    """The job does not fit in the memory limit."""


class StorageError(Error, OSError):
    """Storage failed."""


class ClusterError(Error):
    """Workers could not be started, or kept failing."""


class SegtoolsWarning(UserWarning):
    """Something is probably not what you want, but the run goes on."""


def from_kind(kind: str, message: str) -> Error:
    known = {
        "Usage": UsageError,
        "Input": InputError,
        "Refused": RefusedError,
        "Memory": MemoryLimitError,
        "Io": StorageError,
        "Cluster": ClusterError,
    }
    return known.get(kind, Error)(message)


def warn(message: str) -> None:
    """Warns at the first line outside this package."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
    warnings.warn(message, SegtoolsWarning, stacklevel=len(list(inside)) + 1)
