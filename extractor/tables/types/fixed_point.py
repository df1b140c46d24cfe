"""Reads amounts that all have the same number of decimals, such as `12.50` and `-3.00`.

Without its point, such an amount is an integer that counts hundredths. Arrow reads integers several times
faster than decimals, and the form can be checked on a few bytes of each value in place of a pattern.
"""

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.types.forms import extremes

_DIGITS_OF_64_BITS = 18


def read_fixed_point(
    text: pa.Array, kind: pa.Decimal128Type, most_digits: int = _DIGITS_OF_64_BITS - 1
) -> pa.Array | None:
    """The values as decimals. None unless each is written like `-12.50`, with the first one's decimals."""
    decimals = decimals_of(text)
    if not 0 < decimals <= kind.scale or not _has_the_form(text, decimals, most_digits):
        return None
    try:
        counts = pc.binary_replace_slice(text, -decimals - 1, -decimals, "").cast(pa.int64())
    except pa.ArrowInvalid:
        return None
    return counts.view(pa.decimal64(_DIGITS_OF_64_BITS, decimals)).cast(kind, safe=False)


def decimals_of(text: pa.Array) -> int:
    """How many characters follow the point in the first value that is not null. 0 if there is no point."""
    if text.null_count == len(text):
        return 0
    first = text[0].as_py() or text.drop_null()[0].as_py()
    return len(first.partition(".")[2])


def _has_the_form(text: pa.Array, decimals: int, most_digits: int) -> bool:
    """Check all that the cast to integers does not: the point, and that the digits before it are a number."""
    data, starts, ends = _layout(text)
    lowest, highest = extremes(data)
    if lowest is None or lowest < ord("-") or highest > ord("9"):  # The cast would take `0x1F`.
        return False
    points = pc.subtract(ends, pa.scalar(decimals + 1, pa.int32()))
    widths = pc.subtract(points, starts)
    fewest, most = extremes(widths)
    if fewest < 1 or most + decimals > most_digits or extremes(data.take(points)) != (ord("."),) * 2:
        return False
    leading = data.take(starts)
    if lowest == ord("-"):
        signs = pc.equal(leading, _byte("-")).cast(pa.int32())
        leading, widths = data.take(pc.add(starts, signs)), pc.subtract(widths, signs)
    # Only a zero may start with 0. If a sign has no digit after it, the point leads, which sorts before 0.
    doubtful = widths.filter(pc.less(leading, _byte("1")))
    return not len(doubtful) or extremes(doubtful) == (1, 1)


def _layout(text: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The bytes of the text, and where each value starts and ends in them. Both are null for a null.

    See https://arrow.apache.org/docs/format/Columnar.html#variable-size-binary-layout
    """
    validity, offsets, data = text.buffers()
    starts, ends = (
        pa.Array.from_buffers(pa.int32(), len(text), [validity, each], text.null_count, text.offset)
        for each in (offsets, offsets[pa.int32().byte_width :])
    )
    return pa.Array.from_buffers(pa.uint8(), len(data), [None, data]), starts, ends


def _byte(character: str) -> pa.Scalar:
    return pa.scalar(ord(character), pa.uint8())
