"""Options as a person types them into a form, and those that a message suggests."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomlkit
from pydantic import ValidationError

from extractor.base.errors import BadRequestError
from extractor.config.mistakes import mistakes_in
from extractor.config.rules import READERS, DatasetRule
from extractor.tables.types.context import NULL_SPELLINGS

_NOT_TRIED = {"pattern", "folder", "gpg_private_key_env", "gpg_passphrase_env"}
OPTIONS = {
    name: field.description or ""
    for name, field in DatasetRule.model_fields.items()
    if name not in _NOT_TRIED
}
"""Each option that can be tried, with what it does."""

_LISTS = ("null_values", "primary_key", "unique", "hold_if", "widths", "preprocess")
"""The options whose lists a form may give with commas, and without TOML's brackets."""
_STRING = r'"(?:[^"\\]|\\.)*"'
_VALUE = rf"{_STRING}|true\b|false\b|\d+\b|\[[^\]]*\]|\{{[^}}]*\}}"
_SUGGESTED = re.compile(rf"(?<!read with )\b(\w+) = ((?:{_VALUE})(?: or {_STRING})*)")
_LABEL_OF_A_TOTAL = re.compile(r"`drop_rows`[^`]*`keep_rows`[^`]*such as '([^'\\…]+)'")
_EXEMPLIFIED = re.compile(rf"`(\w+)`[^.`]*?({_STRING})")


@dataclass(frozen=True)
class Suggestion:
    option: str
    value: str
    """The value, written in TOML."""


_KEEPS_EVERY_TOTAL = Suggestion("footer_rows", "0")
"""A suggestion that is never offered, since it would let totals count twice from then on."""


def parse_options(typed: Mapping[str, str]) -> dict[str, Any]:
    """The values of a form's fields. Each is plain text, or TOML if it starts with a quote or a bracket."""
    options = {name: _value(name, text) for name, text in typed.items()}
    if unknown := options.keys() - OPTIONS.keys():
        raise BadRequestError("bad_option", f"There is no option {min(unknown)} to try.")
    if (reader := options.get("reader")) and reader not in READERS:
        raise BadRequestError("bad_option", f"reader: use one of {', '.join(READERS)}.")
    # Options that need one another are checked once they are in a rule, which may have the others.
    needed = {"mode": "merge", "primary_key": ["any"]} if options.get("mode", "merge") == "merge" else {}
    try:
        rule = DatasetRule.model_validate(needed | options)
    except ValidationError as error:
        mistake = mistakes_in(error)[0]
        place = "".join(f"{name}: " for name in mistake.location[:1])
        raise BadRequestError("bad_option", f"{place}{mistake.advice}.") from None
    checked = rule.model_dump(mode="json", include=set(options))
    return {
        name: value if isinstance(value, dict) else _as_checked(checked[name], value)
        for name, value in options.items()
    }


def _as_checked(checked: Any, typed: Any) -> Any:
    """Return an option's value as the rule has understood it, so that `"3"` becomes 3.

    A list of tables is returned as it was typed, without the defaults that validation adds.
    """
    has_tables = isinstance(checked, list) and any(isinstance(each, dict) for each in checked)
    return typed if has_tables else checked


def _value(name: str, text: str) -> Any:
    if text.startswith(('"', "[", "{")):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(f"value = {text}")["value"]
    return [each.strip() for each in text.split(",")] if name in _LISTS else text


def as_typed(value: Any) -> str:
    """Write a value as text that `parse_options` takes."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    return str(tomlkit.item(value).as_string())


def with_more(typed: Mapping[str, str], rule: DatasetRule, option: str, more: Any) -> dict[str, str]:
    """The form's fields with one more item in a list or a table, beside those that apply already."""
    current = rule.model_dump(mode="json", include={option}, exclude_defaults=True).get(option)
    if isinstance(more, dict):
        tried = parse_options({option: typed[option]})[option] if option in typed else {}
        return {**typed, option: as_typed(tried | more)}
    if current is None and option == "null_values":  # The option replaces the usual spellings.
        current = NULL_SPELLINGS
    return {**typed, option: as_typed(list(dict.fromkeys([*(current or ()), more])))}


def named_in(messages: Iterable[str]) -> list[str]:
    """The options that some messages speak of, in their order."""
    pairs = re.findall(r"`(\w+)`|\b(\w+) = |\b(\w+_\w+)\b", " ".join(messages))
    return [name for name in dict.fromkeys("".join(pair) for pair in pairs) if name in OPTIONS]


def suggested_in(messages: Iterable[str]) -> list[Suggestion]:
    """The settings that some messages spell out, such as `skip_lines = 3`, as far as they are valid."""
    found = []
    for message in messages:
        for option, values in [*_SUGGESTED.findall(message), *_EXEMPLIFIED.findall(message)]:
            for value in re.findall(_VALUE, values):
                with suppress(BadRequestError):
                    parse_options({option: value})
                    found.append(Suggestion(option, value))
        for label in _LABEL_OF_A_TOTAL.findall(message):
            found += [Suggestion(option, as_typed(label)) for option in ("drop_rows", "keep_rows")]
    return [each for each in dict.fromkeys(found) if each != _KEEPS_EVERY_TOTAL]
