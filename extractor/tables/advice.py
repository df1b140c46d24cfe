"""Advice on a value that was not read as a date. This module needs no pyarrow."""

import re

_CLOCK = r"(?:[T, ]{1,2}\d\d?:.{2,25})?"
_SHORT_YEAR = re.compile(rf"\d\d?([-/])(?:\d\d?|[A-Za-z]{{3}})\1\d\d{_CLOCK}|\d\d\.\d\d\.\d\d{_CLOCK}")
_WORD, _YEAR = r"[^\W\d_]{3,12}\.?", r"(?:19|20)\d\d"
_WITH_WORDS = re.compile(
    rf"""(?:
        \d\d?\.?[- ](?:de[ ])?{_WORD}[- ](?:de[ ])?{_YEAR}  # 15. März 2026
        | {_WORD}[ ]\d\d?,[ ]{_YEAR}  # janv. 15, 2026
        | {_YEAR}[^\W\d_][ ]?\d\d?[^\W\d_][ ]?\d\d?[^\W\d_]  # 2026年1月15日
    ){_CLOCK}""",
    re.VERBOSE,
)
_ANY_DATE = re.compile(rf"\d\d?([-/.]) ?\d\d?\1 ?\d{{4}}{_CLOCK}|\d{{4}}([-/.])\d\d?\2\d\d?{_CLOCK}")


def advice_on_date(value: str) -> str | None:
    """What may make a date of the value. None if it does not look like one."""
    if _SHORT_YEAR.fullmatch(value):
        return 'Its year is unclear. Set a format like date_format = "%d/%m/%y", where %y means 1969 to 2068.'
    if _WITH_WORDS.fullmatch(value):
        return 'If it is a real date, set `locale`, as in locale = "fr_FR", or `date_format`.'
    if _ANY_DATE.fullmatch(value):
        return "If it is a real date, set `date_format`, which may list several formats."
    return None
