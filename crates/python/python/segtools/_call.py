"""Runs a command with Python's arguments, and turns its result into Python's values."""

import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _executor, _native
from ._arguments import plain
from ._declarations import Command
from ._errors import UsageError
from ._extra_properties import ExtraProperties
from ._host import Host
from ._picture import Picture
from ._progress import Display
from ._spelling import Speller
from ._types import Progress

# The keywords that are no flags.
OWN_KEYWORDS = {"executor", "extra_properties", "progress", "quiet"}


@dataclass(frozen=True)
class Request:
    """A call, as the native module takes it."""

    words: list[str]
    passed: list[Any]
    launch: Callable[[str, int], object] | None
    extra_properties: ExtraProperties | None
    is_quiet: bool
    callback: Progress | None

    def run(self, host: Host) -> Any:
        kind, value = _native.call(self.words, self.passed, host, self.launch, self.extra_properties)
        if kind != "report":
            return value if kind == "table" else value.view(kind)
        report = json.loads(value)
        if "guesses" in report:
            report["guesses"] = [host.reword(guess) for guess in report["guesses"]]
        return report


def call(command: Command, arguments: Mapping[str, Any]) -> Any:
    """Runs a command. Its product is returned if there is nowhere to write it."""
    with prepared(command, arguments) as request, showing(command, request) as host:
        result = request.run(host)
        is_kept = output_of(command, arguments) is not None
        return as_picture(result, is_kept) if command.draws_picture else result


@contextmanager
def showing(command: Command, request: Request) -> Iterator[Host]:
    """A host with a display of progress, unless the call is quiet."""
    display = None if request.is_quiet else Display(command.name)
    has_succeeded = False
    try:
        yield Host(request.words, display, request.callback)
        has_succeeded = True
    finally:
        if display:
            display.close(has_succeeded)


@contextmanager
def prepared(command: Command, arguments: Mapping[str, Any]) -> Iterator[Request]:
    """The request holds for as long as its temporary files."""
    sources = [arguments.get(parameter.name, parameter.default) for parameter in command.inputs]
    flags = given_flags(command, arguments)
    launch = None
    if (executor := arguments.get("executor")) not in (None, False):
        flags = given_flags(command, {"workers": _executor.slots(executor), "threads": 1}) | flags
        launch = functools.partial(_executor.Workers, executor)
    callback = arguments.get("progress")
    if not (callback is None or callable(callback)):
        raise UsageError("progress must be a function of (stage, done, total); to show or hide the bar, pass quiet=")
    extra = ExtraProperties(arguments.get("extra_properties") or [], has_intensity="intensity" in flags)

    with ExitStack() as files:
        output = output_of(command, arguments)
        is_returned = output is None
        if is_returned and command.draws_picture:
            output = os.path.join(files.enter_context(tempfile.TemporaryDirectory()), "picture.png")
        speller = Speller(command, sources, flags, files)
        words = speller.words(output)
        quiet = arguments.get("quiet")
        if quiet is None:
            # What stays in memory is quick.
            quiet = is_returned and speller.are_volumes_in_memory
        yield Request(words, speller.passed, launch, extra if extra.properties else None, bool(quiet), callback)


def output_of(command: Command, arguments: Mapping[str, Any]) -> Any:
    return arguments.get(command.output.name) if command.output else None


def given_flags(command: Command, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`None` and `False` stand for a flag that is left out."""
    flags = {key: value for key, value in arguments.items() if key in command.keywords and key not in OWN_KEYWORDS}
    flags = {key: value if command.keywords[key].kind == "dtype" else plain(value) for key, value in flags.items()}
    return {key: value for key, value in flags.items() if value is not None and value is not False}


def as_picture(report: dict[str, Any], is_kept: bool) -> Picture:
    picture = Picture(report)
    if "://" not in report["output"]:
        picture.png = Path(report["output"]).read_bytes()
    if not is_kept:
        picture["output"] = None
    return picture
