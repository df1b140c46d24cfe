"""How numbers are written. Inference takes only what cannot be a code: no `007`, `+4930…` or `12E3`."""

from collections.abc import Callable
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.types.fixed_point import read_fixed_point
from extractor.tables.types.forms import Form, cast_each, extremes, longest, matches, only, unless

DECIMAL = pa.decimal128(38, 9)
FLOAT_DIGITS = 15
_SAFE_LENGTH = 28
"""Arrow casts text of up to this length to a decimal without overflow."""
_SHORT_LENGTH = 18
"""Any whole number of up to this length fits 64 bits."""
_DIGITS_OF_THE_LARGEST_INTEGER = 19
_LONGEST_FLOAT_SURELY_IN_RANGE = len("1e99")
_NINE_DECIMALS = r"[-+]?\d*(?:\.\d{0,9}0*)?"

_PLAIN = r"(?:0|[1-9]\d*)"
_POINTED = rf"-?{_PLAIN}(?:\.\d+)?"
_GAP = "['’\u00a0\u202f\u2009]"
INFINITY = "[-+]?(?:inf|Inf|Infinity)"
_IP_ADDRESS = r"(?:(?:[01]?\d?\d|2[0-4]\d|25[0-5])\.){3}(?:[01]?\d?\d|2[0-4]\d|25[0-5])"
# How a spreadsheet shows, and then saves, a long ID. Its last digits are gone.
SHORTENED_ID = r"\d(?:[.,]\d{1,5})?E\+1[1-9]"
NO_NUMBER = f"{SHORTENED_ID}|{_IP_ADDRESS}"

_START = r"(?!.*(?:\d-|[/:]))[-+.,\d]|[iI]nf"  # Not a date or a time.

Convert = Callable[[pa.Array], pa.Array]


def to_integer(text: pa.Array) -> pa.Array:
    """Read digits as integers, with null for any beyond 64 bits."""
    try:
        return text.cast(pa.int64())
    except pa.ArrowInvalid:
        digits = pc.utf8_lpad(pc.ascii_ltrim(text, "-0"), _DIGITS_OF_THE_LARGEST_INTEGER, "0")
        largest = pc.if_else(pc.starts_with(text, "-"), str(2**63), str(2**63 - 1))
        is_not_longer = pc.equal(pc.binary_length(digits), _DIGITS_OF_THE_LARGEST_INTEGER)
        fits = pc.and_(is_not_longer, pc.less_equal(digits, largest))
        return only(text, fits).cast(pa.int64())


def to_whole_number(text: pa.Array) -> pa.Array:
    """Read any number that is whole as an integer, also `12.00` and `1.2e3`."""
    exact = to_decimal(text)
    whole = exact.cast(pa.int64(), safe=False)
    return only(whole, pc.equal(whole.cast(DECIMAL), exact))


def _is_plain_digits(text: pa.Array) -> bool:
    """Whether all values are digits alone, with no leading zero."""
    if pc.ascii_is_decimal(text).false_count:
        return False
    from_zero = pc.starts_with(text, "0")
    return not from_zero.true_count or longest(text.filter(from_zero)) <= 1


def _from_floated(text: pa.Array) -> pa.Array:
    return to_integer(pc.replace_substring(text, ".0", ""))


def _to_short_decimal(text: pa.Array) -> pa.Array:
    """Read short text without an exponent as decimals."""
    return cast_each(text, DECIMAL, _NINE_DECIMALS)


def to_decimal(text: pa.Array) -> pa.Array:
    """Read text as decimals, with null for any that NUMERIC cannot hold exactly.

    Arrow's cast gives wrong values, and no error, for many digits or a large exponent. Python reads those.
    """
    risky = pc.match_substring_regex(text, f"[eE]|^.{{{_SAFE_LENGTH + 1}}}").fill_null(False)
    if risky.true_count:
        spelled = [_within_decimal(Decimal(value)) for value in text.filter(risky).to_pylist()]
        text = pc.replace_with_mask(text, risky, pa.array(spelled, pa.string()))
    return cast_each(text, DECIMAL, _NINE_DECIMALS)


def _within_decimal(number: Decimal) -> str | None:
    whole_digits = DECIMAL.precision - DECIMAL.scale
    if number.adjusted() >= whole_digits or Decimal(spelled := f"{number:.{DECIMAL.scale}f}") != number:
        return None
    return spelled


def to_inferred_decimal(text: pa.Array, convert: Convert = to_decimal) -> pa.Array:
    """Read text as decimals, with null for any whole number that is long enough to be an ID."""
    if longest(text) <= _SHORT_LENGTH:
        return convert(text)
    is_whole = matches(text, r"-?\d+")  # A whole number past 64 bits is an ID.
    return to_decimal(only(text, pc.or_(pc.invert(is_whole), to_integer(only(text, is_whole)).is_valid())))


def to_float(text: pa.Array) -> pa.Array:
    """Read text as floats, with null for any number too large or too small for one."""
    values = text.cast(pa.float64())
    if longest(text) <= _LONGEST_FLOAT_SURELY_IN_RANGE:
        return values
    zero_or_infinite = only(text, pc.or_(pc.is_inf(values), pc.equal(values, 0.0)))
    is_out_of_range = matches(zero_or_infinite, "[^eE]*[1-9].*").fill_null(False)
    return only(values, pc.invert(is_out_of_range))


def to_inferred_float(text: pa.Array) -> pa.Array:
    """Read text as floats, with null for any number that would lose digits.

    A printed float has up to 17 digits, or 19 with an exponent. More, or 16 whole ones, are an exact number.
    """
    if longest(text) <= FLOAT_DIGITS:
        return to_float(text)
    text = unless(text, r"[-+]?(?:\d{16}.*|[0.]*[1-9](?:\.?\d){16}(?:[\d.]*[1-9]0*|(?:\.?\d){2}\d*[1-9].*))")
    values = to_float(text)
    # Past 15 digits, a float holds only the numbers that were printed from one.
    respelled = only(text, pc.not_equal(values.cast(pa.string()), text))
    doubtful = matches(respelled, r"[-+]?[0.]*[1-9](?:\.?\d){14}[\d.]*[1-9].*").fill_null(False)
    if not doubtful.true_count:
        return values
    held = pa.array([_printed_float(each) for each in text.filter(doubtful).to_pylist()], pa.float64())
    return pc.replace_with_mask(values, doubtful, held)


def _printed_float(text: str) -> float | None:
    """The float that prints as this text, rounded to its length or in the shortest way. None if none does.

    Programs round a half either way, and some round to 17 digits first.
    """
    exact, value = Decimal(text).normalize(), float(text)
    half_a_digit = Decimal(5).scaleb(exact.adjusted() - len(exact.as_tuple().digits))
    prints = (Decimal(value), Decimal(f"{value:.17g}"), Decimal(repr(value)))
    return value if any(abs(each - exact) <= half_a_digit for each in prints) else None


def normalised(mark: str, convert: Convert, text: pa.Array) -> pa.Array:
    """Convert the text, after cutting it down to digits, sign, exponent and a decimal point."""
    text = pc.replace_substring(text, "," if mark == "." else ".", "")
    if matches(text, "[-0-9.,]*").false_count:
        text = pc.replace_substring_regex(text, rf"^\+|{_GAP}| ", "")
    return convert(pc.replace_substring(text, ",", ".") if mark == "," else text)


def _inferred(mark: str, convert: Convert, text: pa.Array) -> pa.Array:
    return normalised(mark, convert, unless(text, NO_NUMBER))


def _grouped(mark: str) -> str:
    """The pattern of a whole number whose thousands may be set apart, under this decimal mark."""
    separator = "," if mark == "." else r"\."
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return rf"(?:{_SPACED}|[1-9]\d{{0,2}}(?:{separator}\d{{3}})+{lakhs})"


# With plain spaces, more groups than this make a phone number, unless a fraction follows.
_SPACED = rf"{_PLAIN}|[1-9]\d{{0,2}}(?:(?:{_GAP}\d{{3}})+| \d{{3}})"


def fractional(mark: str) -> str:
    """The pattern of a number that may have a fraction or an exponent, under this decimal mark.

    It may end in the mark only after a minus, since `5.` is also how a rank or a section is written.
    """
    whole = rf"(?:{_grouped(mark)}|[1-9]\d{{0,2}}(?: \d{{3}})+)"
    exponent = rf"[-+]?\d[{mark}]\d+[eE][-+]?\d{{1,3}}"
    bare_exponent = r"|-?[1-9]\d?[eE][-+]\d{1,3}" if mark == "." else ""
    return rf"-?{_grouped(mark)}|-{_PLAIN}[{mark}]|[-+]?{whole}?[{mark}]\d+|{exponent}{bare_exponent}"


_INTEGER = Form("INTEGER", None, f"-?{_PLAIN}", to_integer, (), _START, surely_matches=_is_plain_digits)
_FLOATED = Form("INTEGER", None, rf"-?{_PLAIN}(?:\.0)?", _from_floated, (_INTEGER,), _START)
"""`42.0`, as tools that hold integers in floats write them."""
PLAIN_DECIMAL = Form(
    "NUMERIC",
    ".",
    _POINTED,
    partial(to_inferred_decimal, convert=_to_short_decimal),
    (_INTEGER, _FLOATED),
    _START,
    shortcut=partial(read_fixed_point, kind=DECIMAL),
)
"""`-1250.5`, with a point and nothing between the thousands."""


def _inferred_forms() -> tuple[Form, ...]:
    """The forms of numbers without a unit, narrowest first."""
    read_spaced = partial(normalised, ".", to_integer)
    spaced = Form("INTEGER", None, f"-?(?:{_SPACED})", read_spaced, (_INTEGER,), _START)
    forms = [_INTEGER, spaced, _FLOATED, PLAIN_DECIMAL]
    for mark in ".,":
        number = fractional(mark)
        read_whole = partial(_inferred, mark, to_integer)
        read_exact = partial(_inferred, mark, to_inferred_decimal)
        read_rough = partial(_inferred, mark, to_inferred_float)
        whole = Form("INTEGER", mark, f"-?{_grouped(mark)}", read_whole, (_INTEGER, spaced), _START)
        narrower: tuple[Form, ...] = (_INTEGER, spaced, whole)
        if mark == ".":
            narrower += (_FLOATED, PLAIN_DECIMAL)
        exact = Form("NUMERIC", mark, number, read_exact, narrower, _START)
        rough = Form("FLOAT", mark, f"{number}|{INFINITY}", read_rough, (*narrower, exact), _START)
        forms += [whole, exact, rough]
    return tuple(forms)


INFERRED = _inferred_forms()


def unsigned(mark: str) -> str:
    """The digits of an amount."""
    return rf"(?:(?:{_grouped(mark)}|[1-9]\d{{0,2}}(?: \d{{3}})+)(?:[{mark}]\d+)?|[{mark}]\d+)"


def any_unsigned(mark: str | None) -> str:
    """The digits of a declared number. Without a mark, only those that both marks read alike."""
    digits = rf"\d+(?:(?:{_GAP}| )\d{{3}})*"
    if mark:
        digits = rf"(?:(?:{digits}|{_grouped(mark)})(?:[{mark}]\d*)?|[{mark}]\d+)"
    return rf"{digits}(?:[eE][-+]?\d{{1,3}})?"


def floats_hold(values: pa.Array) -> bool:
    """Whether a float surely keeps every digit of these typed values."""
    if not (pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)):
        return True
    return bool(largest(values) < 10 ** (FLOAT_DIGITS - getattr(values.type, "scale", 0)))


def largest(values: pa.Array) -> int:
    """The greatest magnitude, without its fraction."""
    return max(abs(int(end or 0)) for end in extremes(values))
