"""Puts the command line's messages and help in Python's terms: `--memory 64M` becomes `memory="64M"`."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterable

from ._declarations import COMMANDS, Parameter

# Ids are passed on in a temporary file, whose name starts so and has the argument's as its extension.
ARGUMENT_FILE = "segtools-argument-"

# Scripts for release 0.1.0 may look for this very text, so it stays beside its translation.
MATCHED_BY_OLD_SCRIPTS = "--cluster-arg needs --cluster slurm"

# A message may name another command's flag.
PARAMETERS = {parameter.flag: parameter for command in COMMANDS for parameter in command.keywords.values()}
FUNCTION_NAMES = {command.command: command.name for command in COMMANDS}

NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[-+]?\d+)?"
PLACEHOLDER = r"[A-Z]+"
# The words after a flag that are its value, and not the rest of the sentence. The caller's own values count too.
VALUE = re.compile(rf"[-:]?\d.*|{PLACEHOLDER}|[tczyx]{{2,5}}|(?:u?int|float)\d+|auto|distributed|extent|finest|slurm")
# This one takes any name, and is also the subject of "can be".
TAKES_ANY_NAME = "--coordinates"

FLAG = r"--[a-z]+(?:-[a-z]+)*"
# The line that a caret points into is the user's, and must keep its length.
POINTED_AT = r"\n.*\n *\^"
QUOTED_CALL = rf"`(?P<command>{'|'.join(FUNCTION_NAMES)}) (?P<flags>--[^`]*)`"
QUOTED_FLAG = rf"`(?P<quoted>{FLAG})`"
QUOTED_FOR_SHELL = r"`[^`\n]*`"
# The parser writes '--memory <SIZE>', and leaves out the quotes in a list.
OF_PARSER = rf"'(?P<parsed>{FLAG})(?: <[^>]*>[.]*)?'|(?P<listed>{FLAG}) <[^>]*>"
QUOTED_CONDITION = r"--where '(?P<condition>[^'\n]*)'"
IN_SENTENCE = rf"(?<![^\s(])(?P<flag>{FLAG})(?![\w=/-]|\.\w)(?: (?P<next>(?!--)\S*[^\s,;:.)]))?"


def literal(parameter: Parameter, text: str) -> str:
    """Python's source for a flag's value."""
    items = text.split(",")
    takes_numbers = parameter.annotation != "Text" and parameter.kind == "text"
    if not (takes_numbers and all(re.fullmatch(NUMBER, item) for item in items)):
        return quoted(text)
    return text if len(items) == 1 else f"({', '.join(items)})"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Wording:
    """Rewords what is said in one call. `words` are the call's own, whose text is the user's and stays as it is."""

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.given_flags = set()
        own_texts = set()
        # Messages have absolute paths. The current folder may have been deleted.
        with contextlib.suppress(OSError):
            own_texts.add(os.getcwd())
        for word in words:
            flag, _, value = word.partition("=")
            if flag in PARAMETERS:
                self.given_flags.add(word)
            own_texts.add(value if flag in PARAMETERS else word)
        # A message may have a path in another form, an item of a list, or a template that is filled in.
        parts = {part.strip() for text in own_texts for part in re.split(r"[/,]|\{\}", text)}
        like_flags = sorted((part for part in parts if re.search(FLAG, part)), key=len, reverse=True)
        own = [rf"'?{re.escape(part)}(?![\w-])" for part in like_flags]
        of_quotes = [QUOTED_CALL, QUOTED_FLAG, QUOTED_FOR_SHELL, QUOTED_CONDITION]
        self.pattern = "|".join([POINTED_AT, *own, *of_quotes, OF_PARSER, IN_SENTENCE])

    def __call__(self, message: str) -> str:
        reworded = re.sub(self.pattern, self.reword, naming_arguments(message))
        return f"{reworded} (in the shell: {message})" if message == MATCHED_BY_OLD_SCRIPTS else reworded

    def reword(self, found: re.Match[str]) -> str:
        if found["command"]:
            keywords = ", ".join(self(flag) for flag in re.split(" (?=--)", found["flags"]))
            return f"`{FUNCTION_NAMES[found['command']]}({keywords})`"
        if found["condition"]:
            return f"where={quoted(found['condition'])}"
        parameter = PARAMETERS.get(found["flag"] or found["quoted"] or found["parsed"] or found["listed"])
        if parameter is None:
            return found[0]
        # As the subject of a message, as in "memory: 'x' is no size", it is only a name.
        is_subject = found.start() == 0 and found.string.startswith((":", ","), found.end())
        if is_subject or not found["flag"]:
            return f"`{parameter.name}`" if found["quoted"] else parameter.name
        next_word = found["next"]
        if next_word and self.is_value(parameter, next_word):
            is_placeholder = re.fullmatch(PLACEHOLDER, next_word) and not self.is_given(parameter, next_word)
            return f"{parameter.name}={next_word if is_placeholder else literal(parameter, next_word)}"
        keyword = f"{parameter.name}=True" if parameter.is_switch else f"{parameter.name}="
        return f"{keyword} {next_word}" if next_word else keyword

    def is_given(self, parameter: Parameter, word: str) -> bool:
        return f"{parameter.flag}={word}" in self.given_flags

    def is_value(self, parameter: Parameter, word: str) -> bool:
        if parameter.flag == TAKES_ANY_NAME:
            return word != "can"
        return not parameter.is_switch and (self.is_given(parameter, word) or bool(VALUE.fullmatch(word)))


def naming_arguments(message: str) -> str:
    """A message with `keep_ids[0]` in place of the temporary file for that argument and the line below its header."""
    if ARGUMENT_FILE not in message:
        return message
    file = re.escape(os.path.join(tempfile.gettempdir(), ARGUMENT_FILE)) + r"\w+\.(\w+)(?:[:,] line (\d+))?"
    return re.sub(file, lambda found: f"{found[1]}[{int(found[2]) - 2}]" if found[2] else found[1], message)
