"""Finds the options that a message mentions, so that the commands and the console can offer them.

Messages keep to one convention, and may otherwise be worded freely. They name an option between backticks,
and they advise a value as it would stand in a rule:

    Set `locale`, or decimal_mark = "." or ",".

Whatever else stands between quotes is a user's text, such as a cell, and mentions nothing.
"""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from extractor.config.rules import DatasetRule

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
"""Text between quotes. The searches match it too, with empty groups, so as to pass over it."""
_NAME = re.compile(rf"{_QUOTED}|`(\w+)`|\b(\w+) = |\b(\w+_\w+)\b")
_STRING = r'"(?:[^"\\…]|\\.)*"'
"""A TOML string. One with an ellipsis is a cell that has been shortened, and is of no use as a value."""
_VALUE = re.compile(rf"{_STRING}|true\b|false\b|\d+\b|\[[^\]]*\]|\{{[^}}]*\}}")
_SETTING = re.compile(rf"{_QUOTED}|\b(\w+) = ((?:{_VALUE.pattern})(?: or {_STRING})*)")


def options_in(message: str) -> list[str]:
    """The options that a message names, in its order."""
    names = ("".join(groups) for groups in _NAME.findall(message))
    return [name for name in dict.fromkeys(names) if name in DatasetRule.model_fields]


def advises_a_rule(message: str) -> bool:
    """Whether a message names an option or a kind of rule."""
    return "[[dataset]]" in message or "[[file]]" in message or bool(options_in(message))


def settings_in(message: str) -> Iterator[tuple[str, Any]]:
    """Each name and value that a message spells out. They have not been validated."""
    for option, values in _SETTING.findall(message):
        for value in _VALUE.findall(values):
            with suppress(tomllib.TOMLDecodeError):
                yield option, tomllib.loads(f"value = {value}")["value"]
