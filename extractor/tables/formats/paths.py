"""Dotted paths into JSON and Avro, such as `results.0.items` or `results[0].items`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from extractor.tables.failures import ParseError

MISSING = object()


def steps_of(path: str | None) -> list[str]:
    return [step for step in re.split(r"[./\[\]]", (path or "").removeprefix("$.")) if step]


def look_up(value: Any, steps: Sequence[str]) -> Any:
    """The value at the end of these steps, or `MISSING` if they lead nowhere."""
    for step in steps:
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def rows_at(document: Any, path: str) -> Iterator[Any]:
    value = look_up(document, steps_of(path))
    if value is MISSING:
        raise no_such_field("data_field", path, document)
    if value is None:
        return iter([])
    return iter(value if isinstance(value, list) else [value])


def no_such_field(setting: str, path: str, document: Any) -> ParseError:
    keys = ", ".join(map(str, document)) if isinstance(document, dict) else "none"
    return ParseError(
        "no_such_field",
        f'The file has nothing at {setting} = "{path}". Its top-level keys: {{}}. If it is an error reply '
        "from an API, it is no data; otherwise correct the rule.",
        keys,
    )
