"""How a delimited file is punctuated, and its records as the standard library's strict reader sees them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.decoding import Block
from extractor.tables.text_rows import SAMPLE_ROWS

# In order of preference. A comma comes last, as it also turns up in numbers and prose.
_DELIMITERS = "\t;|\x01,"
_BAD_QUOTE = "a quote is not closed at the end of its field (see `quoting` and `escape`)"
_LEAST_SHARE_OF_ONE_WIDTH = 0.8
_LONGEST_NAME = 64
_DATE_OR_SENTENCE = re.compile(r"^\W*\d+[-/:.]\d|[.!]$")
_SWALLOWING_QUOTE = "a quote takes in whole rows below it (set quoting = false if it is text, or true if not)"

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW_BYTES))


class SplitRow(NamedTuple):
    """A record, which takes the lines from `start` up to `end`, counted from 0. A fault rejects it."""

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
    doubts_quotes: bool = False
    """A quote may be plain text, since many programs write tab-separated files with no quoting."""
    escapes_only_marks: bool = False
    """A backslash escapes only a quote, a delimiter or itself. Elsewhere it is text, as in `C:\\temp`."""

    def records(self, lines: Sequence[str], *, is_last: bool) -> Iterator[SplitRow]:
        """The records of these lines. A bad quote costs only its own line.

        Unless these are the file's last lines, it stops before a record that may go on in later ones.
        """
        start = 0
        while start < len(lines):
            first, fault = start, _BAD_QUOTE
            reader = self._reader(lines[index] for index in range(first, len(lines)))
            try:
                for cells in reader:
                    end = first + reader.line_num
                    may_swallow_rows = self.doubts_quotes and end > start + 1
                    if may_swallow_rows and self._are_rows(lines[start:end], cells, lines):
                        fault = _SWALLOWING_QUOTE
                        break
                    yield SplitRow(start, end, cells)
                    start = end
                else:
                    return
            except csv.Error as error:
                if "end of data" in str(error) and not is_last:
                    return
            yield self._faulty(lines[start], start, fault)
            # A quote that opens within the bad record would run on to the same end. Following each of them
            # there would take quadratic time, so these lines are read one by one.
            last_line_read = first + reader.line_num - 1
            for index in range(start + 1, last_line_read):
                yield self._single_line(lines[index], index, fault)
            start = max(start + 1, last_line_read)

    def _reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=self.is_padded,
            strict=True,
        )

    def _single_line(self, line: str, index: int, fault: str) -> SplitRow:
        """The line as a record by itself, with this fault if it is none."""
        try:
            return SplitRow(index, index + 1, next(self._reader([line])))
        except csv.Error:
            return self._faulty(line, index, fault)

    def _faulty(self, line: str, start: int, fault: str) -> SplitRow:
        """A line that the strict reader refuses. It is sound if only spaces follow a closing quote."""
        if self.quote and not self.escape:
            quote, delimiter = re.escape(self.quote), re.escape(self.delimiter)
            spaces = " \t".replace(self.delimiter, "")
            quoted = f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}"
            tight = re.sub(rf"({quoted})(?:[{spaces}]++(?=[{delimiter}\r\n]|\Z))?", r"\1", line)
            if tight != line:
                return next(self.records([tight], is_last=True))._replace(start=start, end=start + 1)
        return SplitRow(start, start + 1, line.rstrip("\r\n").split(self.delimiter), fault)

    def _are_rows(self, own: Sequence[str], cells: Sequence[str], lines: Sequence[str]) -> bool:
        """Whether a record's `own` lines look like rows, by all having one number of fields.

        They do not if the record as a whole has the width of most `lines`, and they have another.
        """
        widths = {line.count(self.delimiter) + 1 for line in own if line.strip()}
        quoted = "".join("".join(own).split(self.quote)[1::2])
        if len(widths) != 1 or self.delimiter not in quoted:
            return False
        ((usual, _),) = Counter(line.count(self.delimiter) + 1 for line in lines[:SAMPLE_ROWS]).most_common(1)
        return len(cells) != usual or usual in widths

    def prepared(self, text: str) -> str:
        """The text as the parsers need it: a backslash that escapes nothing is doubled, so that it stays."""
        if not self.escapes_only_marks:
            return text
        marks = re.escape(f"{self.quote or ''}{self.delimiter}")
        return re.sub(rf"(\\[\\{marks}])|\\", lambda found: found[1] or "\\\\", text)

    def prepared_block(self, block: Block) -> Block:
        return Block.of([self.prepared(block.text)], block.line)


def dialect_of(lines: Sequence[str], rule: DatasetRule, delimiter: str) -> Dialect:
    """Double quotes and no escapes, unless the rule or these lines show otherwise."""
    quote = None if rule.quoting is False else rule.quote or '"'
    doubts_quotes = delimiter == "\t" and rule.quoting is None and rule.quote is None
    usual = Dialect(
        delimiter, quote, None if rule.escape == quote else rule.escape, doubts_quotes=doubts_quotes
    )
    text = "".join(lines)
    if quote and not rule.quote and "'" in text and _has_single_quotes(lines[:SAMPLE_ROWS], delimiter):
        usual = replace(usual, quote="'")
    rivals = [usual]
    if rule.escape is None and quote and (f"\\{usual.quote}" in text or f"\\{delimiter}" in text):
        rivals.append(replace(usual, escape="\\", escapes_only_marks=True))
    if doubts_quotes and '"' in text:
        rivals.append(replace(usual, quote=None))
    return min(rivals, key=lambda dialect: _bad_rows(lines, dialect)) if len(rivals) > 1 else usual


def _has_single_quotes(lines: Sequence[str], delimiter: str) -> bool:
    """Whether most rows have a field in single quotes, and none has a stray one or one in double quotes."""
    if any(line.startswith('"') or f'{delimiter}"' in line for line in lines):
        return False
    lines = [line for line in lines if line.strip()]
    quoted = sum(line.startswith("'") or f"{delimiter}'" in line for line in lines)
    if quoted <= len(lines) / 2:
        return False
    records = Dialect(delimiter, "'", None).records(lines, is_last=True)
    return not any(record.fault or record.end > record.start + 1 for record in records)


def _bad_rows(lines: Sequence[str], dialect: Dialect) -> int:
    """How many records have a fault or an unusual width, when the lines are read in this dialect."""
    prepared = list(map(dialect.prepared, lines))
    records = [record for record in dialect.records(prepared, is_last=True) if record.cells]
    widths = Counter(len(record.cells) for record in records if not record.fault)
    return len(records) - max(widths.values(), default=0)


def sniff_delimiter(lines: Sequence[str], rule: DatasetRule, default: str) -> str:
    """The delimiter that gives the most rows of one width."""
    text = "".join(lines)
    marks = [mark for mark in _DELIMITERS if mark in text]
    if _tabs_only_pad(text, marks):
        marks.remove("\t")
    if marks == [default]:
        return default
    scores = {mark: _fit_of(lines, replace(dialect_of(lines, rule, mark), is_padded=True)) for mark in marks}
    ranked = sorted(
        (mark for mark in marks if scores[mark].share), key=lambda mark: scores[mark], reverse=True
    )
    if len(ranked) > 1 and scores[ranked[1]].share == 1 and _only_ends_lines(lines, ranked[0]):
        raise ParseError(
            "unclear_delimiter",
            f"Every line ends in {ranked[0]!r}, but {ranked[1]!r} seems to separate its fields. Remove the "
            "former, or set `delimiter` to one of the two.",
        )
    return ranked[0] if ranked else default


def _tabs_only_pad(text: str, marks: Sequence[str]) -> bool:
    """Whether each tab ends a field that another mark delimits. Banks add one to keep a number as text."""
    others = re.escape("".join(mark for mark in marks if mark != "\t"))
    if "\t" not in marks or not others:
        return False
    before_a_mark = re.search(rf'\t"?[{others}]', text)
    before_anything_else = re.search(rf'\t(?!\t|"?(?:[{others}\r\n]|\Z))', text)
    return bool(before_a_mark) and not before_anything_else


def _only_ends_lines(lines: Sequence[str], mark: str) -> bool:
    return all(mark not in line.rstrip(f"{mark}\r\n") for line in lines)


class _Fit(NamedTuple):
    """How well a delimiter splits some lines. Fits compare field by field, so the first weighs most."""

    share: float = 0
    """The share of the records that have the usual width."""
    splits_the_first_row: bool = False
    splits_words: bool = False
    """No digit stands before it in the first row, so it is no decimal or grouping mark."""


def _fit_of(lines: Sequence[str], dialect: Dialect) -> _Fit:
    filled = (record for record in dialect.records(lines, is_last=False) if "".join(record.cells).strip())
    records = list(islice(filled, SAMPLE_ROWS))
    widths = Counter(len(record.cells) for record in records if len(record.cells) > 1 and not record.fault)
    if not widths:
        return _Fit()
    ((width, count),) = widths.most_common(1)
    first_row = records[0].cells
    is_one_column = len(first_row) == 1 and count < len(records) / 3
    if is_one_column:
        return _Fit()
    follows_a_digit = any(cell[-1:].isdigit() for cell in first_row[:-1])
    return _Fit(
        share=round(count / len(records), 2),
        splits_the_first_row=len(first_row) == width,
        splits_words=width > 2 and not follows_a_digit,
    )


def is_plainly_a_table(head: str, rule: DatasetRule) -> bool:
    """Whether the start of a text file is a delimited table, and neither prose nor a log.

    Nearly all of its rows have one width, and the first of those holds distinct, short names.
    The last line of `head` may be cut off.
    """
    lines = io.StringIO(head.removeprefix("\ufeff"), newline="").readlines()[:SAMPLE_ROWS]
    if len(lines) > 2 and not lines[-1].endswith(("\n", "\r")):
        lines.pop()
    try:
        dialect = dialect_of(lines, rule, sniff_delimiter(lines, rule, ","))
    except ParseError:
        return False
    rows = [row.cells for row in dialect.records(lines, is_last=False) if "".join(row.cells).strip()]
    width = len(rows[-1]) if rows else 0
    table = [cells for cells in rows if len(cells) == width]
    if width < 2 or len(table) < max(2, _LEAST_SHARE_OF_ONE_WIDTH * len(rows)):
        return False
    names = [name.strip() for name in table[0] if name.strip()]
    is_prose = dialect.delimiter in ",;" and all(cells[1].startswith(" ") for cells in table)
    are_names = all(len(name) <= _LONGEST_NAME and not _DATE_OR_SENTENCE.search(name) for name in names)
    return are_names and not is_prose and len(set(names)) == len(names) >= max(2, width - 1)
