"""Shell patterns for names and paths, in any letter case. Filters, watches and rules all match here.

Beside `*`, `?` and `[abc]`, a pattern may hold `{name}`. That matches as few characters as it can, at least
one and no slash, and captures them.
"""

import fnmatch
import re
import unicodedata
from functools import cache
from typing import NamedTuple


class Capture(NamedTuple):
    """What one `{name}` matched."""

    value: str
    before: str
    """The part of the name, or of the path, that comes before it."""


Captured = dict[str, Capture]

_CAPTURE = r"\{([A-Za-z_][A-Za-z0-9_]*)\}"
_TOKEN = re.compile(rf"{_CAPTURE}|\*+|\[!?\]?[^\]]*\]|.", re.DOTALL)


def name_key(name: str) -> str:
    """What names are compared by. It ignores letter case, and how Unicode composes an accent."""
    return unicodedata.normalize("NFC", name).casefold()


def captured_names(pattern: str) -> list[str]:
    """The name in each `{name}` of a pattern, in order."""
    return [token[1] for token in _TOKEN.finditer(pattern) if token[1]]


def match_name(name: str, pattern: str) -> Captured | None:
    """What the pattern captures, in the name's own letter case, or None if it does not match.

    A name also matches a pattern that is the same text, so that `sales [final].csv` needs no escaping.
    """
    key = name_key(name)
    if not (found := _compiled(pattern, "/" in key).fullmatch(key)):
        return {} if key == name_key(pattern) else None
    if not found.groups():
        return {}
    text = unicodedata.normalize("NFC", name)
    # Folding the case can lengthen a name, as from `ß` to `ss`.
    origins = [*(at for at, letter in enumerate(text) for _ in letter.casefold()), len(text)]
    spans = (found.span(group) for group in range(1, len(found.groups()) + 1))
    return {
        label: Capture(text[origins[start] : origins[end]], text[: origins[start]])
        for label, (start, end) in zip(captured_names(pattern), spans, strict=True)
    }


def match_path(path: str, pattern: str, name: str | None = None, is_folder: bool = False) -> Captured | None:
    """Match the last name in the path or, if the pattern has a slash, the whole path.

    A pattern that ends in a slash matches all that lies in such a subfolder. Give `name` where it may hold
    a slash of its own, as in Drive.
    """
    name = path.rpartition("/")[2] if name is None else name
    if not pattern.endswith("/"):
        return match_name(path, pattern.lstrip("/")) if "/" in pattern else match_name(name, pattern)
    levels = path.split("/") if is_folder else path.removesuffix(name).split("/")[:-1]
    matches = (
        match_path("/".join(levels[: depth + 1]), pattern.rstrip("/"), level)
        for depth, level in enumerate(levels)
    )
    return next((captured for captured in matches if captured is not None), None)


def name_matches(name: str, pattern: str) -> bool:
    return match_name(name, pattern) is not None


def path_matches(path: str, name: str, pattern: str, is_folder: bool = False) -> bool:
    return match_path(path, pattern, name, is_folder) is not None


@cache
def _compiled(pattern: str, has_slash: bool) -> re.Pattern[str]:
    """Compile a pattern to a regular expression. `has_slash` says whether the text to match has one."""
    if not captured_names(pattern):
        return re.compile(fnmatch.translate(name_key(pattern)))
    stretches = [""]
    for token in _TOKEN.finditer(pattern):
        if token[1] or token[0].startswith("*"):
            stretches.append("")
        stretches[-1] += _translated(token)
    # Where no slash can stop a capture, the first place that fits a wildcard is the best. Trying no other
    # keeps a long name from taking minutes.
    if not has_slash:
        stretches[:-1] = [f"(?>{each})" for each in stretches[:-1]]
    return re.compile("".join(stretches), re.DOTALL)


def _translated(token: re.Match[str]) -> str:
    """One token of a pattern as a regular expression."""
    if token[1]:
        return "([^/]+?)"
    if token[0].startswith("*"):
        return ".*?"
    return fnmatch.translate(name_key(token[0]))[: -len(r"\Z")]
