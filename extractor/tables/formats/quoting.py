"""Checks a block's quotes before Arrow splits it, since Arrow accepts a stray one and then swallows rows."""

from extractor.tables.formats.dialect import Dialect
from extractor.tables.raw_bytes import byte_array, bytes_of, occurs, where_is

_MOST_STEPS_BACK = 100


def well_quoted_length(data: bytes, dialect: Dialect) -> int:
    """The length of the block's whole records, if Arrow and the strict reader agree on them all. Else 0."""
    if not any(mark and mark.encode() in data for mark in (dialect.quote, dialect.escape)):
        return len(data)
    count, are_in_pairs = _quotes(data, dialect)
    ends_within_quotes = count % 2 == 1
    end = _last_record_end(data, dialect) if ends_within_quotes else len(data)
    if are_in_pairs:
        found_no_end = ends_within_quotes and end == len(data)
        return 0 if found_no_end else end
    # An odd quote may be escaped or be text, so the whole block is tried first.
    if occurs(_pattern(dialect), data):
        return len(data)
    if end < len(data) and occurs(_pattern(dialect), data[:end]):
        return end
    return 0


def _quotes(data: bytes, dialect: Dialect) -> tuple[int, bool]:
    """How many quotes there are, and whether they open and close fields by turns.

    That is the usual case, and several times quicker to check than the pattern. A doubled quote passes as one
    that closes and one that opens.
    """
    if not dialect.quote or len(data) < 2:
        return 0, False
    quote, every = dialect.quote.encode(), byte_array(data)
    is_quote = where_is(quote, data)
    if dialect.escape or dialect.doubts_quotes:
        return is_quote.true_count, False
    before = bytes_of(every[:-1].filter(is_quote[1:]))
    if data.startswith(quote):
        before = b"\n" + before
    after = bytes_of(every[1:].filter(is_quote[:-1]))
    before_opening, after_closing = before[::2], after[1::2]
    allowed = quote + dialect.delimiter.encode() + b"\r\n"
    stray_bytes = (before_opening + after_closing).translate(None, delete=allowed)
    return len(before), not stray_bytes


def _last_record_end(data: bytes, dialect: Dialect) -> int:
    """The last line end outside quotes, in a block that ends inside them. Its length if none is near."""
    quote, cut = (dialect.quote or '"').encode(), len(data)
    for _ in range(_MOST_STEPS_BACK):
        earlier = data.rfind(b"\n", 0, data.rfind(quote, 0, cut)) + 1
        if data.count(quote, earlier, cut) % 2:
            return earlier
        cut = earlier
    return len(data)


def _pattern(dialect: Dialect) -> str:
    """For RE2: whole records, which may have escapes, or quotes inside a bare field as in `5" disk`."""
    delimiter, quote, escape = (
        f"\\x{ord(mark):02x}" if mark else "" for mark in (dialect.delimiter, dialect.quote, dialect.escape)
    )
    ends, escaped = rf"{delimiter}\r\n", rf"|{escape}[^\r\n]" if escape else ""
    # Arrow is not trusted with a quote behind padding, nor with a delimiter inside quotes that may be text.
    not_in_bare = quote if dialect.is_padded else ""
    not_in_quoted = delimiter if dialect.doubts_quotes else ""
    later = f"(?:[^{ends}{escape}{not_in_bare}]{escaped})"
    bare = f"(?:[^{ends}{escape}{quote}]{escaped}){later}*"
    inside = f"[^{quote}{escape}{not_in_quoted}]"
    quoted = f"|{quote}(?:{inside}|{quote}{quote}{escaped})*{quote}" if quote else ""
    field = f"(?:{bare}{quoted})?"
    return f"^(?:{field}[{ends}])*{field}$"
