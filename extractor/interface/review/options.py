"""Options as a person types them into a form, and those that a message suggests."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomlkit
from pydantic import ValidationError

from extractor.base.errors import BadRequestError
from extractor.config.mentions import options_in, settings_in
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
    """The options that some messages name, in their order, as far as they can be tried."""
    return [name for name in options_in(" ".join(messages)) if name in OPTIONS]


def suggested_in(message: str) -> list[Suggestion]:
    """The settings that a message spells out, such as `skip_lines = 3`, as far as they are valid."""
    found = []
    for option, value in settings_in(message):
        with suppress(BadRequestError):
            parse_options({option: as_typed(value)})
            found.append(Suggestion(option, as_typed(value)))
    return [each for each in dict.fromkeys(found) if each != _KEEPS_EVERY_TOTAL]
