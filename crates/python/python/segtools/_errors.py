"""Exceptions and warnings. Their messages are the command's."""

import itertools
import os
import re
import sys
import tempfile
import traceback
import warnings

# Ids are passed on in a temporary file, whose name starts so and has the argument's as its extension.
ARGUMENT_FILE = "segtools-argument-"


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


def naming_arguments(message: str) -> str:
    """A message with `keep_ids[0]` in place of the temporary file for that argument and the line below its header."""
    file = re.escape(os.path.join(tempfile.gettempdir(), ARGUMENT_FILE)) + r"\w+\.(\w+)(?:[:,] line (\d+))?"
    return re.sub(file, lambda found: f"{found[1]}[{int(found[2]) - 2}]" if found[2] else found[1], message)


def from_kind(kind: str, message: str) -> Error:
    known = {
        "Usage": UsageError,
        "Input": InputError,
        "Refused": RefusedError,
        "Memory": MemoryLimitError,
        "Io": StorageError,
        "Cluster": ClusterError,
    }
    return known.get(kind, Error)(naming_arguments(message))


def warn(message: str) -> None:
    """Warns at the first line outside this package."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    inside = itertools.takewhile(lambda frame: frame.f_globals.get("__package__") == __package__, frames)
    warnings.warn(naming_arguments(message), SegtoolsWarning, stacklevel=len(list(inside)) + 1)
