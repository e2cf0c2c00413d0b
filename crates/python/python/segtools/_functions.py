"""Builds a command's function from the native module's description of it."""

import difflib
import inspect
from collections.abc import Callable
from typing import Any

from ._call import call
from ._declarations import COMMANDS, Command, Parameter
from ._docstrings import docstring
from ._errors import UsageError
from ._objects import objects


def declare(parameter: Parameter, kind: Any) -> inspect.Parameter:
    default = inspect.Parameter.empty if parameter.is_required else parameter.default
    annotation = parameter.annotation + (" | None" if default is None else "")
    return inspect.Parameter(parameter.name, kind, default=default, annotation=annotation)


def define(command: Command) -> Callable[..., Any]:
    parameters = [*command.positional, *command.keywords.values()]
    by_position = len(command.positional) + command.leading_keywords
    run = objects if command.yields_objects else call
    signature = inspect.Signature(
        [declare(parameter, inspect.Parameter.POSITIONAL_OR_KEYWORD) for parameter in parameters[:by_position]]
        + [declare(parameter, inspect.Parameter.KEYWORD_ONLY) for parameter in parameters[by_position:]],
        return_annotation=command.returns,
    )

    def function(*arguments: Any, **keywords: Any) -> Any:
        if "with" in keywords:
            keywords["with_"] = keywords.pop("with")
        for key in keywords.keys() - signature.parameters:
            close = difflib.get_close_matches(key, signature.parameters, 1)
            hint = f"did you mean {close[0]}? Else " if close else ""
            raise UsageError(f"{command.name} has no keyword {key}; {hint}see help(segtools.{command.name})")
        return run(command, signature.bind(*arguments, **keywords).arguments)

    function.__name__ = function.__qualname__ = command.name
    function.__doc__ = docstring(command)
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function


def define_all() -> dict[str, Callable[..., Any]]:
    return {command.name: define(command) for command in COMMANDS}
