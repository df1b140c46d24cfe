"""Words pydantic's validation errors as advice: where the mistake is, and what to write instead."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import ValidationError
from pydantic_core import ErrorDetails

Location = tuple[str | int, ...]
"""The keys and positions that lead to a value."""

# What to give, by pydantic's type of error or by the first word of that. The braces hold its `ctx`.
_WANTED = {
    "bool": "true or false",
    "dict": "a table, like {{ key = value }}",
    "float": "a number",
    "greater_than": "more than {gt:.15g}",
    "greater_than_equal": "{ge:.15g} or more",
    "int": "a whole number",
    "less_than_equal": "{le:.15g} or less",
    "list": "a list in square brackets",
    "literal_error": "{expected}",
    "missing": "a value, since it has no default",
    "model": "a table, like {{ key = value }}",
    "path": "a path in quotes",
    "pattern": "a regular expression",
    "string_too_short": "text that is not empty",
    "string_type": "text in quotes",
    "too_short": "a list that is not empty",
    "tuple": "a list in square brackets",
    "zoneinfo": "the name of a time zone, like Europe/Berlin",
}
# For the options that are checked against a regular expression, which would tell few people what to write.
_WANTED_TEXT = {
    "config_object": "an object's address, like gs://acme-config/extractor.toml",
    "delimiter": "text with no line break",
    "escape": "one ASCII character",
    "loose_files_folder": "a folder's name",
    "name": "up to 200 letters, digits, underscores and hyphens",
    "name_replacement": "only letters, digits and underscores",
    "quote": "one ASCII character",
    "target_name": "a file's name, with no slash and no leading dot",
}
# Pydantic adds the type that it tried to the location of a value that may have one of several.
_TRIED_TYPE = re.compile(r"(constrained-)?(int|str|bool|float)|[\w-]*\[.*\]")


@dataclass(frozen=True)
class Mistake:
    location: Location
    advice: str
    """A sentence without its capital and its full stop. It quotes no value, since some are secrets."""
    is_missing: bool = False


def mistakes_in(error: ValidationError) -> list[Mistake]:
    """Return one mistake for each wrong value, however many types it was tried as."""
    by_location: dict[Location, list[ErrorDetails]] = {}
    for problem in error.errors():
        location = tuple(step for step in problem["loc"] if not _TRIED_TYPE.fullmatch(str(step)))
        by_location.setdefault(location, []).append(problem)
    # A list with a wrong item has failed as each of its other types too, which is beside the point.
    parents = {location[:-1] for location in by_location if len(location) > 1}
    return [
        Mistake(location, _advice(location, problems), is_missing=problems[0]["type"] == "missing")
        for location, problems in by_location.items()
        if location not in parents
    ]


def no_such_setting(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    advice = f"Did you mean {close[0]}?" if close else "See docs/settings.md."
    return f"there is no setting {name}. {advice}"


def _advice(location: Location, problems: list[ErrorDetails]) -> str:
    wanted = []
    for problem in problems:
        if problem["type"] == "extra_forbidden":
            return "there is no such option; correct its name or remove it"
        if not (text := _wanted(location, problem)):  # Our own validators have worded their advice.
            return problem["msg"].removeprefix("Value error, ").rstrip(".")
        wanted.append(text)
    return "give " + ", or ".join(dict.fromkeys(wanted))


def _wanted(location: Location, problem: ErrorDetails) -> str | None:
    kind = problem["type"]
    if kind == "string_pattern_mismatch":
        return _WANTED_TEXT.get(str(location[-1]))
    template = _WANTED.get(kind) or _WANTED.get(kind.partition("_")[0])
    return template and template.format_map(problem.get("ctx", {}))
