"""How amounts are written: numbers with a currency, a percent sign, or an accountant's minus.

Each form strips those marks, and leaves the digits to `numbers`. `units` then looks at the column as a whole.
"""

import re
import string
import unicodedata
from functools import cache, partial
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.currencies import is_currency_code
from extractor.tables.schema import ColumnType
from extractor.tables.types import numbers
from extractor.tables.types.forms import Form, matches, only, unless
from extractor.tables.types.numbers import DECIMAL, Convert

# Unicode's currency signs lie up to the end of their own block, and among the forms of other widths.
_CHARACTERS = map(chr, chain(range(0x20D0), range(0xFDFC, 0xFFE7)))
_SIGNS = "".join(each for each in _CHARACTERS if unicodedata.category(each) == "Sc")
_SPELLED_OUT = [unicodedata.normalize("NFKC", sign) for sign in _SIGNS]
SIGN_IN_LETTERS = "|".join(rf"{each}\." for each in _SPELLED_OUT if each.isascii() and each.isalpha())
"""Matches a sign as Unicode spells it in letters, and the dot of an abbreviation: `Rs.` for `₨`."""
_SYMBOL = rf"[A-Z]{{0,3}}[{_SIGNS}]|{SIGN_IN_LETTERS}"
_CODE = "[A-Z]{3}"
ID = rf"{_CODE}-?\d+"
"""Capitals right before a whole number, as in `MAD1001`, make no amount."""
_SPACE = "[ \u00a0\u202f]"
_MINUS = "[-−]"
_DECIMAL_OF_HUNDREDTHS = pa.decimal128(DECIMAL.precision, DECIMAL.scale + 2)


def currency_pattern(symbols: tuple[str, ...]) -> str:
    """Matches a sign such as `€` or `R$`, three capitals, or one of a locale's own symbols such as `zł`."""
    longest_first = sorted(symbols, key=len, reverse=True)
    own = [_symbol_pattern(symbol) for symbol in longest_first if not _is_code(symbol)]
    return f"(?:{'|'.join([_SYMBOL, _CODE, *own])})"


def _symbol_pattern(symbol: str) -> str:
    """An abbreviation may have a dot, so `Ksh.500` is 500."""
    return re.escape(symbol) + r"\.?" if _is_abbreviation(symbol) else re.escape(symbol)


def _is_abbreviation(symbol: str) -> bool:
    return symbol[-1].islower()


def _doubtful_dot(symbols: tuple[str, ...]) -> str:
    """Matches the like of `INR.500` and `S/.500`, whose dot may end the currency or start a fraction."""
    words = [each for each in symbols if each[-1] not in _SIGNS and not _is_abbreviation(each)]
    return rf".*(?:{'|'.join([_CODE, *map(re.escape, words)])})\.\d.*"


def _is_code(currency: str) -> bool:
    return len(currency) == len("USD") and set(currency) <= set(string.ascii_uppercase)


def _money(number: str, symbols: tuple[str, ...]) -> str:
    """Accountants write -5 as `(5)`, and SAP as `5-`. A spreadsheet's accounting format writes 0 as `$ -`."""
    currency = currency_pattern(symbols)
    lead, trail = f"{currency}{_SPACE}*", f"{_SPACE}*{currency}"
    before, after = f"(?:{lead})?", f"(?:{trail})?"
    spellings = (
        rf"(?:{_MINUS}?{before}|[-+] ?{lead}|{lead}[-+−] ?){number}{after}",
        rf"\+{number}{trail}",
        rf"{before}{number}(?:-{after}|{trail}-)",
        rf"(?:\({before}|{lead}\(){number}(?:{after}\)|\){trail})",
        rf"{lead}-|-{trail}",
    )
    return "|".join(spellings)


def _percentage(number: str) -> str:
    sign = f"{_SPACE}?%"
    return rf"[-+−]?(?:{number}{sign}|%{number})|\({number}(?:{sign}\)|\){sign})"


def _without_marks(symbols: tuple[str, ...], text: pa.Array) -> pa.Array:
    """Leave the number, with any minus in front.

    Gives null where three capitals are no currency's code, and where a dot may belong to the currency.
    """
    if not matches(text, r"-?[\d.,]+").false_count:
        return text
    text = unless(text, _doubtful_dot(symbols))
    codes = pc.extract_regex(text, rf"(?P<code>{_CODE})(?:[^{_SIGNS}]|$)").flatten()[0]
    if unknown := [code for code in codes.unique().drop_null().to_pylist() if not is_currency_code(code)]:
        text = only(text, pc.invert(pc.is_in(codes, pa.array(unknown))))
    bare = pc.replace_substring_regex(text, f"{currency_pattern(symbols)}|{_SPACE}|%", "")
    signed = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.+)-$|^−(.*)$", r"-\1\2\3")
    return pc.if_else(pc.equal(signed, "-"), "0", signed)


def _read_money(mark: str, symbols: tuple[str, ...], convert: Convert, text: pa.Array) -> pa.Array:
    return numbers.normalised(mark, convert, _without_marks(symbols, text))


def _read_inferred_money(mark: str, symbols: tuple[str, ...], convert: Convert, text: pa.Array) -> pa.Array:
    return _read_money(mark, symbols, convert, unless(text, f"{numbers.NO_NUMBER}|{ID}"))


def _decimal_hundredths(text: pa.Array) -> pa.Array:
    exact = numbers.to_decimal(text).view(_DECIMAL_OF_HUNDREDTHS)
    values = exact.cast(DECIMAL, safe=False)
    return only(values, pc.equal(values.cast(_DECIMAL_OF_HUNDREDTHS, safe=False), exact))


def _float_hundredths(text: pa.Array) -> pa.Array:
    """Dividing would round twice, so the point is moved in the text."""
    held = only(text, numbers.to_inferred_float(text).is_valid())
    return pc.binary_join_element_wise(held, "e-2", "").cast(pa.float64())


def _percent_form(kind: ColumnType, mark: str, *includes: Form) -> Form:
    convert = _float_hundredths if kind == "FLOAT" else _decimal_hundredths
    pattern = _percentage(numbers.unsigned(mark))
    read = partial(_read_money, mark, (), convert)
    return Form(kind, mark, pattern, read, includes, r"[-+−(]?[\d.,]*[^%]{0,30}%", unit="percent")


@cache
def inferred_forms(symbols: tuple[str, ...]) -> tuple[Form, ...]:
    """A column of money may hold bare numbers too. A column of percentages may not."""
    start = rf"(?!.*\d[-/:]\d)[-+−( ]{{0,2}}(?:[\d.,]|{currency_pattern(symbols)}{_SPACE}*[-+−(\d.,]|$)|-"
    forms = []
    for mark in ".,":
        bare = next(form for form in numbers.INFERRED if (form.type, form.format) == ("FLOAT", mark))
        pattern = f"{numbers.fractional(mark)}|{_money(numbers.unsigned(mark), symbols)}"
        to_decimal = partial(_read_inferred_money, mark, symbols, numbers.to_inferred_decimal)
        to_float = partial(_read_inferred_money, mark, symbols, numbers.to_inferred_float)
        exact = Form("NUMERIC", mark, pattern, to_decimal, bare.includes, start, unit="money")
        forms += [exact, Form("FLOAT", mark, pattern, to_float, (*bare.includes, exact), start, unit="money")]
        percent = _percent_form("NUMERIC", mark)
        forms += [percent, _percent_form("FLOAT", mark, percent)]
    return tuple(forms)


@cache
def declared_forms(kind: ColumnType, symbols: tuple[str, ...] = ()) -> tuple[Form, ...]:
    """Told that these are numbers, we also take leading zeros, a plus sign and any exponent."""
    converters: dict[str, Convert] = {
        "INTEGER": numbers.to_whole_number,
        "NUMERIC": numbers.to_decimal,
        "FLOAT": numbers.to_float,
    }

    def form(mark: str | None, *includes: Form) -> Form:
        number = numbers.any_unsigned(mark)
        words = f"|{numbers.INFINITY}" if kind == "FLOAT" else ""
        read = partial(_read_money, mark or ".", symbols, converters[kind])
        return Form(kind, mark, rf"\+{number}|{_money(number, symbols)}{words}", read, includes, unit="money")

    plain = Form(kind, None, r"-?\d+", numbers.to_integer if kind == "INTEGER" else converters[kind])
    whole = form(None, plain)
    percentages = [_percent_form(kind, mark) for mark in ".," if kind != "INTEGER"]
    return (plain, whole, form(".", whole), form(",", whole), *percentages)
