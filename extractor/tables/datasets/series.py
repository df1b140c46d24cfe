"""What a file's name says of it: its date stamp, its copy marks, and so the series that it belongs to.

A series is the files of one name but for date stamps and copy marks, such as `sales 2026-01-15.csv` and
`Sales 2026-01-16 (1).csv`. What a rule's pattern captures is part of the series, and is never a stamp.
"""

import calendar
import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from functools import cache, lru_cache
from unicodedata import normalize

from anyascii import anyascii

from extractor.config.extensions import READER_EXTENSIONS, WRAPPING_SUFFIXES
from extractor.config.patterns import Captured, name_key
from extractor.tables import locales
from extractor.tables.source import Source

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])"
_MONTH_NAME = f"(?<![a-z])(?:{'|'.join(sorted(locales.ENGLISH_MONTHS, key=len, reverse=True))})"
_CLOCK = r"(?:(?:[-_ t]|[ ]at[ ])?[0-2]\d[-_.:h]?[0-5]\d(?:[-_.:]?[0-5]\d(?:[._]?\d{3,6})?)?z?)?"
DATE_STAMP = re.compile(
    rf"""(?<!\d)(?:
        (?:{_YEAR}[-_.\ ]{_MONTH}[-_.\ ]{_DAY} | {_YEAR}(?:0[1-9]|1[0-2])[0-3]\d
          | {_DAY}[-_.\ ]{_DAY}[-_.\ ]{_YEAR} | [0-3]\d[0-3]\d{_YEAR} | \d\d[-_.][0-3]\d[-_.]\d\d
        ){_CLOCK}
        | (?:{_DAY}[-_.\ ]?)?{_MONTH_NAME}[-_.\ ]?(?:{_DAY},?[-_.\ ])?{_YEAR}
        | {_YEAR}(?:[-_.]{_MONTH}|0[1-9]|1[0-2]|[-_\ ]?(?:q[1-4]|w[0-5]\d))
        | (?<![a-z])q[1-4][-_\ ]?{_YEAR}
    )(?!\d)""",
    re.VERBOSE,
)
"""Matches in lower-case text."""

# With English alone, the tab `April` would part from `März`.
_TAB_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl")

_YEAR_FIRST = re.compile(
    rf"(?P<year>{_YEAR})(?:[-_./ ](?P<month>1[0-2]|0?[1-9])(?:[-_./ ](?P<day>[12]\d|3[01]|0?[1-9]))?"
    r"|(?P<tight_month>0[1-9]|1[0-2])(?P<tight_day>[0-3]\d)?|[-_ ]?(?P<period>q[1-4]|w[0-5]\d))(?P<clock>.*)"
)
_NESTED_DATE = re.compile(rf"(?<![^/])({_YEAR})/({_MONTH})(?:/({_DAY}))?(?![^/])")
_LEADING_COPY_MARKS = re.compile("(?:copy of )*")
_COPY_MARK = re.compile(r"(?:~[\w-]{19,}|~[0-9a-f]{16}| ?\((?:copy ?)?\d{0,3}\)|(?: -)? copy(?: \d+)?)\Z")
_LONGEST_COPY_MARK = 80
_EXTENSIONS = {*WRAPPING_SUFFIXES, ".htm", ".html"}.union(*READER_EXTENSIONS.values())
_WORD = re.compile(r"[^\W_]+")
_FIRST_STAND_IN = 0xE000
"""Unicode leaves the characters from here on to private use. One stands in for each captured value."""


_YEAR_LAST = re.compile(rf"(\d\d?)[-_. ]?(\d\d?)[-_. ]?({_YEAR})(.*)")
_SHORT_YEAR = re.compile(r"(\d\d)[-_.](\d\d)[-_.](\d\d)(.*)")
_NAMED_MONTH = re.compile(rf"(\d*)[-_. ]?([a-z]{{3}})[a-z]*[-_. ]?(?:(\d\d?),?[-_. ])?({_YEAR})")
_QUARTER_FIRST = re.compile(rf"(q[1-4])[-_ ]?({_YEAR})")
_QUARTERS = {"q1": (1, 3), "q2": (4, 6), "q3": (7, 9), "q4": (10, 12)}
_SHORT_YEARS = range(10, 50)
"""Two digits are taken for a year only from 2010 to 2049, so that `26-03-01` is not a day in 2001."""


@dataclass(frozen=True, slots=True)
class Stamp:
    """The date in a file's name or in a folder's, under each order in which it can be read.

    The spellings sort by time: `2026-01`, `2026-q1`, `2026-01-05`, or `2026-01-05T0930`. One is None if the
    stamp cannot be read in that order, and at least one is not. A stamp that starts with a year of four
    digits, or that names its month, is the same under every order.
    """

    text: str
    """The one spelling that it has, or else its numbers as they are written: `03-02-2026`."""
    day_first: str | None = None
    month_first: str | None = None
    is_in_name: bool = True
    """Whether it is in the file's own name, and not in a directory's or the folder's."""
    year_first: str | None = None
    """The third order. Only a year of two digits, as in `26-03-15`, makes it differ from both others."""

    @property
    def spellings(self) -> set[str]:
        return {each for each in (self.day_first, self.month_first, self.year_first) if each}


def without_copy_marks(stem: str) -> str:
    """`sales` for `copy of sales (1)`. Takes a name in lower case, without its extension."""
    end = len(stem)
    while mark := _COPY_MARK.search(stem, max(0, end - _LONGEST_COPY_MARK), end):
        end = mark.start()
    return _LEADING_COPY_MARKS.sub("", stem[:end], count=1)


def tab_without_stamps(tab: str) -> str:
    """In lower case. A tab needs less of a date than a file does: `March`, `Mar-26` or `2026` is one."""
    return _tab_stamp().sub("_", DATE_STAMP.sub("_", tab.lower()))


@cache
def _tab_stamp() -> re.Pattern[str]:
    month = "|".join([_MONTH_NAME, *sorted(_foreign_months(), key=lambda name: (-len(name), name))])
    return re.compile(
        rf"(?<![^\W_])(?:(?:{_DAY}[-_. ]*)?(?:{month})(?:[-_.' ]*(?:\d\d){{1,2}}| \d)?"
        rf"|{_MONTH}[-_.]{_YEAR}|^{_YEAR}$)(?![^\W_])"
    )


def _foreign_months() -> set[str]:
    """Most short names are words too, as `set` and `out` are, and `Março` without its accent is a man."""
    names = {name for language in _TAB_LANGUAGES for name in locales.month_names(language, "wide")}
    for language in ("de", "fr"):
        for name in locales.month_names(language, "wide"):
            names |= _ascii_spellings(name)
    return names.union(locales.month_names("de", "abbreviated"))


def _ascii_spellings(name: str) -> set[str]:
    """`marz`, `maerz` and `mrz` for `märz`: without the accent, with an `e` for it, or without the letter."""
    with_e = normalize("NFD", name).replace("\N{COMBINING DIAERESIS}", "e")
    return {anyascii(name), anyascii(with_e), name.encode("ascii", "ignore").decode()}


def original_of(path: str) -> str:
    """Equal for files that lie side by side under one name, but for letter case and copy marks."""
    directory, slash, name = name_key(path).rpartition("/")
    # A browser puts its mark before the first extension or the last: `a (1).csv.gz`, `a.csv (1).gz`.
    return directory + slash + ".".join(map(without_copy_marks, name.strip().split(".")))


def series_of(path: str, captured: Captured | None = None) -> str:
    """The path without date stamps, copy marks and extensions. Subfolders count, unless they are dates."""
    masked, values = _masked(path, captured)
    levels = _NESTED_DATE.sub("", original_of(masked)).split("/")
    bare = (DATE_STAMP.sub("_", _stem(level)).translate(values) for level in levels)
    return "/".join("_".join(words) for words in map(_WORD.findall, bare) if words)


@lru_cache(maxsize=4096)
def undated(folder: str) -> str:
    """Equal for folders whose names differ only by a date. As in a tab, `March` or `2026` is one."""
    return "_".join(_WORD.findall(tab_without_stamps(name_key(folder))))


def find_stamp(
    folder: str, path: str, in_folder: Captured | None = None, in_path: Captured | None = None
) -> Stamp | None:
    """The date stamp in a file's name, or else in its folders' names, from the nearest outwards."""
    whole = f"{_masked(folder, in_folder)[0]}/{_masked(path, in_path)[0]}".lower()
    levels = _NESTED_DATE.sub(lambda date: "-".join(filter(None, date.groups())), whole)
    for distance, level in enumerate(reversed(levels.split("/"))):
        for written in DATE_STAMP.findall(level):
            if stamp := _read(written, is_in_name=distance == 0):
                return stamp
    return None


def stamp_of_file(source: Source) -> Stamp | None:
    """The stamp of a file that is being read, outside what its rules capture."""
    if not source.rules:
        return find_stamp(source.folder, source.path)
    return find_stamp(source.folder, source.path, source.rules.in_folder, source.rules.in_path)


def days_of(spelling: str) -> tuple[date, date] | None:
    """The first and the last day of the period that a stamp's spelling names. None if there is none."""
    year, period, *day = spelling.partition("T")[0].split("-")
    try:
        if day:
            first = last = date(int(year), int(period), int(day[0]))
        elif period.startswith("w"):
            first, last = (date.fromisocalendar(int(year), int(period[1:]), weekday) for weekday in (1, 7))
        else:
            months = _QUARTERS[period] if period in _QUARTERS else (int(period), int(period))
            first = date(int(year), months[0], 1)
            last = date(int(year), months[1], calendar.monthrange(int(year), months[1])[1])
    except ValueError:
        return None
    return first, last


def _masked(path: str, captured: Captured | None) -> tuple[str, dict[int, str]]:
    """The path with a stand-in for each captured value, and the table that translates them back."""
    if not captured:
        return path, {}
    whole = "/" + unicodedata.normalize("NFC", path)
    characters, values = list(whole), {}
    for code, (value, before) in enumerate(captured.values(), _FIRST_STAND_IN):
        if (level := whole.rfind(f"/{before}{value}")) >= 0:
            start = level + len(f"/{before}")
            characters[start : start + len(value)] = [chr(code), *[""] * (len(value) - 1)]
            values[code] = name_key(value)
    return "".join(characters[1:]), values


def _stem(level: str) -> str:
    """A zip on the way to a member loses its copy marks, as any file does. A subfolder keeps its name."""
    stem = _without_extensions(original_of(level))
    return level if stem == original_of(level) else stem


def _without_extensions(name: str) -> str:
    pieces = name.split(".")
    while len(pieces) > 1 and f".{pieces[-1]}" in _EXTENSIONS:
        pieces.pop()
    return ".".join(pieces)


def _read(written: str, is_in_name: bool) -> Stamp | None:
    if spelling := _only_spelling(written):
        return Stamp(spelling, spelling, spelling, is_in_name, spelling)
    found = _YEAR_LAST.fullmatch(written) or _SHORT_YEAR.fullmatch(written)
    if not found:
        return None
    first, second, third, clock = found.groups()
    day_first, month_first = _spelled(third, second, first, clock), _spelled(third, first, second, clock)
    year_first = _spelled(first, second, third, clock)
    spellings = {each for each in (day_first, month_first, year_first) if each}
    if not spellings:
        return None
    as_written = _with_clock(f"{first:0>2}-{second:0>2}-{third}", clock)
    text = spellings.pop() if len(spellings) == 1 else as_written
    return Stamp(text, day_first, month_first, is_in_name, year_first)


def _only_spelling(written: str) -> str | None:
    """The spelling of a stamp that leaves no order open."""
    found = _YEAR_FIRST.fullmatch(written)
    # `20022026` starts like a year, and has no 20th month.
    if found and not (found["tight_month"] and not found["tight_day"] and found["clock"]):
        return _sortable(found)
    if found := _QUARTER_FIRST.fullmatch(written):
        return f"{found[2]}-{found[1]}"
    if found := _NAMED_MONTH.fullmatch(written):
        day_before, name, day_after, year = found.groups()
        month = f"{year}-{locales.ENGLISH_MONTHS[name]:02}"
        day = day_after or day_before
        return f"{month}-{day:0>2}" if day else month
    return None


def _spelled(year: str, month: str, day: str, clock: str) -> str | None:
    """None if there is no such day."""
    full_year = 2000 + int(year) if int(year) in _SHORT_YEARS else int(year)
    if not re.fullmatch(_YEAR, str(full_year)):
        return None
    try:
        return _with_clock(date(full_year, int(month), int(day)).isoformat(), clock)
    except ValueError:
        return None


def _with_clock(day: str, clock: str) -> str:
    digits = re.sub(r"\D", "", clock)
    return f"{day}T{digits}" if digits else day


def _sortable(stamp: re.Match[str]) -> str:
    parts = (
        stamp["month"] or stamp["tight_month"] or stamp["period"],
        stamp["day"] or stamp["tight_day"],
    )
    day = "-".join([stamp["year"], *(part.zfill(2) for part in parts if part)])
    return _with_clock(day, stamp["clock"])
