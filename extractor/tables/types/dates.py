"""How dates and times are written. Each format is rewritten as ISO 8601, which Arrow's cast then checks."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables import locales
from extractor.tables.schema import ColumnType
from extractor.tables.types.conventions import Conventions
from extractor.tables.types.forms import Form, by_distinct_value, cast_each, lengths, only, unless

ISO = "%Y-%m-%d"
ARROW_TYPES = {"DATE": pa.date32(), "DATETIME": pa.timestamp("us"), "TIMESTAMP": pa.timestamp("us", "UTC")}

_FORMATS = (
    ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y.%m.%d.",
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y",
)  # fmt: skip
# How far from the file's own year one of two digits may lie. Most birth dates lie further.
_YEARS_BACK, _YEARS_AHEAD = 20, 10
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
# `12-03-4567` is an account. The last three are how systems write "never".
_LIKELY_YEAR = r"(?:1[5-9]\d\d|2[01]\d\d|0001|2999|9999)"
_CODES = {
    "Y": f"(?P<Y>{_YEAR})",
    "y": r"(?P<y>\d\d)",
    "m": "(?P<m>1[0-2]|0?[1-9])",
    "d": r"(?P<d>3[01]|[12]\d|0?[1-9])",
    "H": r"(?P<H>\d\d?)",
    "I": r"(?P<H>\d\d?)",
    "M": r"(?P<M>\d\d)",
    "S": r"(?P<S>\d\d)",
    "f": r"(?P<f>\d{1,6})0*",
    "p": "(?P<p>[AaPp])[Mm]",
    "z": r"(?P<z>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)",
}
_ROUGH_CODES = {"Y": r"\d{4}", "y": r"\d\d", "m": r"\d\d?", "d": r"\d\d?", "b": "[A-Za-z]{3,9}[.]?"}
_ANY_PART = ".{1,20}"
# `3.10.12` is a version, and `26/1/5` is no way to put a short year first.
_UNPADDED = r"(?:\d\d\D)?\d\D.*|\d\d\D\d\d\D\d(?:\D.*)?"
_CLOCK = r"{H}:{M}(?::{S}(?:[.,]{f})?)?(?:[ {gap}]?{p})?".format(gap="\u202f", **_CODES)
_ISO_DATE = rf"{_YEAR}-\d\d-\d\d"
_ISO_CLOCK = r"\d\d:\d\d:\d\d(?:\.\d{1,6})?"
_SERIAL_OF_1970 = 25569
_MILLISECONDS_IN_A_DAY = 86_400_000
# `2026-01-31 10:00-12:00` is more likely an appointment than a time twelve hours behind UTC.
_TIME_SLOT = r".* \d\d?:\d\d(?:.?[AaPp][Mm])? ?-\d\d(?::\d\d)?"

_LEAP_YEAR = r"(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)"
_REAL_DAY = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|{_LEAP_YEAR}-02-29)"
)
_REAL_CLOCK = r"[T ](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?"
_REAL = {
    "DATE": _REAL_DAY,
    "DATETIME": f"{_REAL_DAY}(?:{_REAL_CLOCK})?",
    "TIMESTAMP": rf"{_REAL_DAY}{_REAL_CLOCK}(?:Z|[-+](?:[01]\d|2[0-3])(?::?[0-5]\d)?)",
}


def _from_iso(kind: ColumnType, text: pa.Array) -> pa.Array:
    return cast_each(text, ARROW_TYPES[kind], _REAL[kind])


def _months(locale: str | None) -> dict[str, int]:
    if locale is None:
        return locales.ENGLISH_MONTHS
    return locales.ENGLISH_MONTHS | locales.month_numbers(locale)


def _translate(format: str, locale: str | None = None) -> str:
    """The pattern for a format. Python ignores case only in ASCII here, so a name's cases are spelled out."""
    names = sorted(
        {each for name in _months(locale) for each in _cases_of(name)}, key=lambda name: (-len(name), name)
    )
    month = f"(?P<b>(?i:{'|'.join(map(re.escape, names))}))[.]?"
    codes = _CODES | {"b": month, "B": month}
    pattern = re.sub("%(.)|.", lambda match: codes[match[1]] if match[1] else re.escape(match[0]), format)
    # With nothing between the parts, only their widths tell them apart.
    if re.search("%[Yymd]%[Yymd]", format):
        return pattern.replace("|0?[", "|0[").replace(r"\d\d?", r"\d\d")
    return pattern


def _cases_of(name: str) -> tuple[str, ...]:
    return (name,) if name.isascii() else (name, name.capitalize(), name.upper())


def _convert(pattern: str, kind: ColumnType, locale: str | None, text: pa.Array) -> pa.Array:
    found = pc.extract_regex(text, f"^(?:{pattern})$")
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    date = pc.binary_join_element_wise(_year(parts), _month(parts, locale), _padded(parts["d"]), "-")
    if kind == "DATE":
        return _from_iso(kind, date)
    zone = pc.replace_substring_regex(parts["z"], "UTC|GMT", "Z") if "z" in parts else ""
    return _from_iso(kind, pc.binary_join_element_wise(date, "T", _clock(parts), zone, ""))


def _padded(digits: pa.Array) -> pa.Array:
    return pc.utf8_lpad(digits.cast(pa.string()), 2, "0")


def _year(parts: dict[str, pa.Array]) -> pa.Array:
    if "Y" in parts:
        return parts["Y"]
    return pc.binary_join_element_wise(pc.if_else(pc.less(parts["y"], "69"), "20", "19"), parts["y"], "")


def _month(parts: dict[str, pa.Array], locale: str | None) -> pa.Array:
    if "m" in parts:
        return _padded(parts["m"])
    months = _months(locale)
    places = pc.index_in(pc.utf8_lower(parts["b"]), pa.array(list(months)))
    return _padded(pa.array(list(months.values())).take(places))


def _clock(parts: dict[str, pa.Array]) -> pa.Array:
    hour, minute, second = (_padded(parts[code]) if code in parts else "00" for code in "HMS")
    if "p" in parts:
        half, hours = pc.utf8_lower(parts["p"]), pc.cast(hour, pa.int32())
        hours = pc.if_else(pc.and_(pc.equal(hours, 12), pc.not_equal(half, "")), 0, hours)
        hour = _padded(pc.if_else(pc.equal(half, "p"), pc.add(hours, 12), hours))
    fraction = pc.utf8_rpad(parts["f"], 6, "0") if "f" in parts else "0"
    return pc.binary_join_element_wise(hour, ":", minute, ":", second, ".", fraction, "")


def _form(kind: ColumnType, format: str, locale: str | None, pattern: str, *includes: Form) -> Form:
    convert = by_distinct_value(partial(_convert, pattern, kind, locale))
    return Form(kind, format, pattern, convert, includes, _start(format, locale))


@cache
def _start(format: str, locale: str | None) -> str:
    """A rough pattern of the format, for `Form.start`."""
    codes = _ROUGH_CODES | {"b": _ANY_PART} if locale else _ROUGH_CODES

    def roughly(part: re.Match[str]) -> str:
        if part[1]:
            return codes.get(part[1], _ANY_PART)
        return r"\d" if part[0].isdigit() else re.escape(part[0])

    return re.sub("%(.)|.", roughly, format)


def _iso_form(kind: ColumnType, pattern: str, usual_length: int, *includes: Form) -> Form:
    def is_usual(text: pa.Array) -> bool:
        """At that length, the cast takes nothing else but the year 0."""
        return lengths(text) == {usual_length} and not pc.starts_with(text, "0000").true_count

    return Form(kind, ISO, pattern, partial(_from_iso, kind), includes, r"\d{4}-", is_usual)


_STRICT_DATE = _iso_form("DATE", _ISO_DATE, len("2026-01-31"))
_STRICT_DATETIME = _iso_form(
    "DATETIME", f"{_ISO_DATE}(?:[T ]{_ISO_CLOCK})?", len("2026-01-31 10:05:09"), _STRICT_DATE
)
_STRICT_TIMESTAMP = _iso_form(
    "TIMESTAMP", rf"{_ISO_DATE}[T ]{_ISO_CLOCK}(?:Z|[-+]\d\d:?\d\d)", len("2026-01-31T10:05:09Z")
)


@cache
def forms_of(format: str, locale: str | None = None, *, round_down: bool = False) -> tuple[Form, ...]:
    """The forms of one format: the date alone, with a time, and with a zone.

    `round_down` drops nanoseconds.
    """
    if format == "excel":
        serials: dict[ColumnType, str] = {"DATE": r"(?:\.0+)?", "DATETIME": r"(?:[.,]\d+)?"}
        return tuple(
            Form(kind, format, r"[1-9]\d{2,5}" + fraction, partial(_from_serial, kind))
            for kind, fraction in serials.items()
        )
    day = _translate(format, locale)
    if format != ISO and not round_down:
        day = day.replace(_YEAR, _LIKELY_YEAR)
    if re.search("%[HI]", format):
        return (_form("TIMESTAMP" if "%z" in format else "DATETIME", format, locale, day),)
    clock = "(?:T|,? +)" + (_CLOCK.replace(")0*", r")\d*") if round_down else _CLOCK)
    date = _form("DATE", format, locale, day)
    if format == ISO:
        date = replace(date, includes=(_STRICT_DATE,))
    local = _form("DATETIME", format, locale, f"{day}(?:{clock})?", date)
    zoned = _form("TIMESTAMP", format, locale, f"{day}{clock} ?{_CODES['z']}")
    if not round_down:
        zoned = zoned.but_not(_TIME_SLOT)
    if format != ISO:
        return date, local, zoned
    # Arrow casts the strict forms directly, so they are tried first.
    local = replace(local, includes=(date, _STRICT_DATE, _STRICT_DATETIME))
    zoned = replace(zoned, includes=(_STRICT_TIMESTAMP,))
    return _STRICT_DATE, date, _STRICT_DATETIME, _STRICT_TIMESTAMP, local, zoned


def _from_serial(kind: ColumnType, text: pa.Array) -> pa.Array:
    days = pc.subtract(pc.replace_substring(text, ",", ".").cast(pa.float64()), _SERIAL_OF_1970)
    moments = pc.round(pc.multiply(days, _MILLISECONDS_IN_A_DAY)).cast(pa.int64()).cast(pa.timestamp("ms"))
    return moments.cast(ARROW_TYPES[kind])


def _to_time(pattern: str, text: pa.Array) -> pa.Array:
    dated = pc.binary_join_element_wise("1970-01-01 ", text, "")
    return _convert(f"{_translate(ISO)} {pattern}", "DATETIME", None, dated).cast(pa.time64("us"))


# `3:45` may be a score or a duration. A time of day shows itself by a two-digit hour, or by am or pm.
_TIME_OF_DAY = r"\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?|(?:0?[1-9]|1[0-2]):\d\d(?::\d\d)?" + "[ \u202f]?[AaPp][Mm]"
TIME = Form("TIME", None, _TIME_OF_DAY, by_distinct_value(partial(_to_time, _CLOCK)), start=r"\d\d?:")
_ANY_CLOCK = _CLOCK.replace(")0*", r")\d*")
DECLARED_TIME = Form("TIME", None, _ANY_CLOCK, by_distinct_value(partial(_to_time, _ANY_CLOCK)))


@cache
def own_forms(conventions: Conventions, *, round_down: bool = False) -> list[Form]:
    """The forms of the rule's formats. Serial numbers count only in a column that is declared a date."""
    formats = [format for format in conventions.date_formats if round_down or format != "excel"]
    each = [forms_of(format, conventions.locale, round_down=round_down) for format in formats]
    forms = [form for its_forms in each for form in its_forms]
    if len(formats) > 1:
        by_type = ([form for form in forms if form.type == kind] for kind in ARROW_TYPES)
        forms += [_any_of(alike) for alike in by_type if alike]
    return forms


def _any_of(forms: Sequence[Form]) -> Form:
    """A form for a column that mixes formats. A value that two of them read differently does not fit."""

    def convert(text: pa.Array) -> pa.Array:
        readings = [form.read_each(text) for form in forms]
        earliest = pc.min_element_wise(*readings)
        return only(earliest, pc.equal(earliest, pc.max_element_wise(*readings)))

    format = " or ".join(dict.fromkeys(str(form.format) for form in forms))
    pattern = re.sub(r"\?P<\w>", "?:", "|".join(form.pattern for form in forms))
    return Form(forms[0].type, format, pattern, convert, start="|".join(form.start for form in forms))


@cache
def usual_forms(locale: str | None, year: int | None, *, round_down: bool = False) -> list[Form]:
    """The forms that need no `date_format`, and the same with short years if the file's year is known."""
    formats = dict.fromkeys([*_FORMATS, *(locales.date_formats(locale) if locale else ())])
    forms = [form for format in formats for form in forms_of(format, locale, round_down=round_down)]
    if year is not None:
        short = (forms_of(format.replace("%Y", "%y"), locale, round_down=round_down) for format in formats)
        forms += [form for its_forms in short for form in _near(year, its_forms)]
    return forms


def _near(year: int, forms: Sequence[Form]) -> list[Form]:
    """The forms of one format with a short year, kept to the dates that lie near this year."""

    def convert(form: Form, text: pa.Array) -> pa.Array:
        needs_padding = re.fullmatch(r"%y.%m.%d|%[dm]\.%[dm]\.%y", str(form.format))
        values = form.convert(unless(text, _UNPADDED) if needs_padding else text)
        ahead = pc.subtract(years_of(values), year)
        return only(
            values, pc.and_(pc.greater_equal(ahead, -_YEARS_BACK), pc.less_equal(ahead, _YEARS_AHEAD))
        )

    kept: dict[Form, Form] = {}
    for form in forms:
        includes = tuple(kept[each] for each in form.includes)
        kept[form] = replace(form, convert=partial(convert, form), includes=includes, has_short_year=True)
    return list(kept.values())


def years_of(values: pa.Array) -> pa.Array:
    """The year of each value in UTC, which needs no database of zones."""
    return pc.year(values.cast(ARROW_TYPES["DATETIME"]))


@cache
def declared_forms(kind: ColumnType, conventions: Conventions) -> list[Form]:
    """The forms for a column that is declared of this type. A timestamp without a zone is taken as UTC.

    ISO is among them whatever the rule's formats are, since a spreadsheet's own dates arrive in it.
    """
    if conventions.date_formats:
        forms = [
            *own_forms(conventions, round_down=True),
            *forms_of(ISO, conventions.locale, round_down=True),
        ]
    else:
        forms = usual_forms(conventions.locale, conventions.year, round_down=True)
    local = [form for form in forms if form.type == "DATETIME" and kind != "DATETIME"]
    return [
        *dict.fromkeys(form for form in forms if form.type == kind),
        *(_recast(form, kind) for form in local),
    ]


def _recast(form: Form, kind: ColumnType) -> Form:
    """A form of dates with times, made to give timestamps, or dates where the time is midnight."""

    def convert(text: pa.Array) -> pa.Array:
        moments = form.convert(text)
        values = moments.cast(ARROW_TYPES[kind])
        return only(values, pc.equal(values.cast(moments.type), moments)) if kind == "DATE" else values

    return replace(form, type=kind, convert=convert, includes=(), surely_matches=lambda text: False)
