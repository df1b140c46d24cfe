"""How a delimited file is punctuated, and its records as the standard library's strict reader sees them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.readers.sample import SAMPLE_ROWS

# In order of preference. A comma comes last, as it also turns up in numbers and prose.
_DELIMITERS = "\t;|\x01,"

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))


class SplitRow(NamedTuple):
    """Lines `start` up to `end`, counted from 0."""

    start: int
    end: int
    cells: list[str]
    fault: str | None = None


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str | None
    escape: str | None
    is_padded: bool = False

    def records(self, lines: Sequence[str], *, is_last: bool) -> Iterator[SplitRow]:
        """A bad quote costs only its own line. Stops before a record that may go on in later lines."""
        start = 0
        while start < len(lines):
            base = start
            reader = csv.reader(
                (lines[index] for index in range(base, len(lines))),
                delimiter=self.delimiter,
                quotechar=self.quote,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
                escapechar=self.escape,
                skipinitialspace=self.is_padded,
                strict=True,
            )
            try:
                for cells in reader:
                    yield SplitRow(start, base + reader.line_num, cells)
                    start = base + reader.line_num
            except csv.Error as error:
                if "end of data" in str(error) and not is_last:
                    return
                fault = "a quote is not closed at the end of its field (see `quoting` and `escape`)"
                yield SplitRow(start, start + 1, lines[start].rstrip("\r\n").split(self.delimiter), fault)
                start += 1

    @cached_property
    def well_quoted(self) -> str:
        """An RE2 pattern for whole records on which Arrow and the strict reader agree."""
        delimiter, quote, escape = (
            f"\\x{ord(mark):02x}" if mark else "" for mark in (self.delimiter, self.quote, self.escape)
        )
        ends, escaped = rf"{delimiter}\r\n", rf"|{escape}[^\r\n]" if escape else ""
        later = f"(?:[^{ends}{escape}{quote * self.is_padded}]{escaped})"
        bare = f"(?:[^{ends}{escape}{quote}]{escaped}){later}*"
        quoted = f"|{quote}(?:[^{quote}{escape}]|{quote}{quote}{escaped})*{quote}" if quote else ""
        field = f"(?:{bare}{quoted})?"
        return f"^(?:{field}[{ends}])*{field}$"


def dialect_of(rule: DatasetRule, delimiter: str) -> Dialect:
    quote = rule.quote if rule.quoting else None
    return Dialect(delimiter, quote, None if rule.escape == quote else rule.escape)


def sniff_delimiter(lines: Sequence[str], rule: DatasetRule, default: str) -> str:
    """The one that gives the most rows of one width."""
    text = "".join(lines)
    marks = [mark for mark in _DELIMITERS if mark in text]
    scores = {mark: _steadiness(lines, replace(dialect_of(rule, mark), is_padded=True)) for mark in marks}
    return max((mark for mark in marks if scores[mark][0]), key=lambda mark: scores[mark], default=default)


def _steadiness(lines: Sequence[str], dialect: Dialect) -> tuple[float, bool, bool]:
    records = list(
        islice((r for r in dialect.records(lines, is_last=False) if "".join(r.cells).strip()), SAMPLE_ROWS)
    )
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1 and not record.fault)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    if not count or (3 * count < len(records) and len(records[0].cells) == 1):
        return 0, False, False
    # Of equals, commas that no digit precedes are neither decimal nor grouping marks.
    has_header = not any(cell[-1:].isdigit() for cell in records[0].cells[:-1])
    return round(count / len(records), 2), len(records[0].cells) == width, has_header and width > 2


def is_plainly_a_table(head: str, rule: DatasetRule) -> bool:
    """Whether the start of a text file is a delimited table, and neither prose nor a log.

    Nearly all of its rows have one width, and the first of those holds distinct, short names.
    The last line of `head` may be cut off.
    """
    lines = io.StringIO(head.removeprefix("\ufeff"), newline="").readlines()[:SAMPLE_ROWS]
    lines = lines if len(lines) < 3 or lines[-1].endswith(("\n", "\r")) else lines[:-1]
    dialect = dialect_of(rule, sniff_delimiter(lines, rule, ","))
    rows = [row.cells for row in dialect.records(lines, is_last=False) if "".join(row.cells).strip()]
    width = len(rows[-1]) if rows else 0
    table = [cells for cells in rows if len(cells) == width]
    if width < 2 or len(table) < max(2, 0.8 * len(rows)):
        return False
    names = [name.strip() for name in table[0] if name.strip()]
    is_prose = dialect.delimiter in ",;" and all(cells[1].startswith(" ") for cells in table)
    are_names = all(len(name) <= 64 and not re.search(r"^\W*\d+[-/:.]\d|[.!]$", name) for name in names)
    return are_names and not is_prose and len(set(names)) == len(names) >= max(2, width - 1)
