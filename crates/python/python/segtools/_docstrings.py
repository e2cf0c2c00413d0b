"""Writes a command's docstring, in NumPy's style."""

import textwrap

from ._declarations import Command, Example, Parameter
from ._wording import Wording, literal, quoted

# In the shell, this output is stdout. In Python, the table is returned.
STDOUT = "-"

in_keywords = Wording()


def docstring(command: Command) -> str:
    lines = [f"{in_keywords(command.about)}.", "", "Parameters", "----------"]
    for parameter in [*command.positional, *command.keywords.values()]:
        optional = "" if parameter.is_required else ", optional"
        lines += [f"{parameter.name} : {parameter.annotation}{optional}", paragraph(parameter.help)]
    lines += ["", "Returns", "-------", command.returns, paragraph(command.result_help)]
    lines += ["", "Examples", "--------"]
    lines += [f">>> {as_call(command, example)}" for example in command.examples]
    return "\n".join(lines)


def paragraph(text: str) -> str:
    sentences = f"{in_keywords(text).rstrip('.')}."
    return textwrap.fill(sentences, 100, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)


def as_call(command: Command, example: Example) -> str:
    arguments = [quoted(operand) for operand in example.operands if operand != STDOUT]
    arguments += [f"{name}={as_value(command.keywords[name], texts)}" for name, texts in example.keywords.items()]
    return f"segtools.{command.name}({', '.join(arguments)})"


def as_value(parameter: Parameter, texts: list[str]) -> str:
    if parameter.is_switch:
        return "True"
    if parameter.kind == "named":
        items = (": ".join(map(quoted, text.split("=", 1))) for text in texts)
        return f"{{{', '.join(items)}}}"
    if parameter.is_repeated and len(texts) > 1:
        return f"[{', '.join(literal(parameter, text) for text in texts)}]"
    return literal(parameter, ",".join(texts))
