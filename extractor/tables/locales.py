"""What a locale such as `de_DE` says about numbers and dates. This module needs no pyarrow.

The facts are Babel's. It is imported on first use, so files that need no locale do not pay for it.
"""

import re
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from babel import Locale

_FIELD_OR_QUOTED = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_CODES = {"d": "%d", "dd": "%d", "M": "%m", "MM": "%m", "MMM": "%b", "MMMM": "%b", "y": "%Y", "yy": "%Y"}

ENGLISH_MONTHS = {
    "january": 1, "february": 2, "march": 3, "april": 4, "may": 5, "june": 6,
    "july": 7, "august": 8, "september": 9, "october": 10, "november": 11, "december": 12,
    "jan": 1, "feb": 2, "mar": 3, "apr": 4, "jun": 6, "jul": 7, "aug": 8,
    "sep": 9, "sept": 9, "oct": 10, "nov": 11, "dec": 12,
}  # fmt: skip
"""What `month_numbers` gives for en_US and en_GB. Every command needs it, and this copy spares them Babel."""


@cache
def decimal_mark(locale: str) -> str:
    return str(_load(locale).number_symbols["latn"]["decimal"])


@cache
def date_formats(locale: str) -> tuple[str, ...]:
    """Its short, medium and long format, as `date_format` spells them, with years of four digits."""
    patterns = (_load(locale).date_formats[length].pattern for length in ("short", "medium", "long"))
    formats = (
        _FIELD_OR_QUOTED.sub(lambda part: part[1] or _CODES.get(part[0], ""), each) for each in patterns
    )
    return tuple(dict.fromkeys(re.sub(r"\s", " ", each) for each in formats))


@cache
def month_numbers(locale: str) -> dict[str, int]:
    """Each month's number by its full and short names, which are in lower case and have no closing dot."""
    months = _load(locale).months
    return {
        name.lower().removesuffix("."): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in months[context][width].items()
    }


def month_names(locale: str, width: Literal["wide", "abbreviated"]) -> list[str]:
    """As a heading has them, in lower case."""
    return [name.lower() for name in _load(locale).months["stand-alone"][width].values()]


@cache
def currency_symbols(locale: str) -> tuple[str, ...]:
    """How it writes the currencies of its own country, such as `zł` or `kr.`."""
    from babel.core import get_global, parse_locale

    known = _load(locale)
    country = known.territory or parse_locale(get_global("likely_subtags").get(known.language, "und"))[1]
    codes = (code for code, *_ in get_global("territory_currencies").get(country or "", ()))
    return tuple(sorted({known.currency_symbols.get(code, code) for code in codes}))


def _load(locale: str) -> "Locale":
    from babel import Locale

    return Locale.parse(locale)
