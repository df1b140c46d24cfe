"""CSV and its kin: finds the dialect and the header, then hands the rest to the splitter."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain

import pyarrow.compute as pc

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.readers.decoding import Block, content, count_lines, line_blocks, read_ahead
from extractor.tables.readers.dialect import Dialect, dialect_of, sniff_delimiter
from extractor.tables.readers.footer import data_rows
from extractor.tables.readers.header import Header, find_header
from extractor.tables.readers.sample import SAMPLE_ROWS, Line, is_padded, usual_width
from extractor.tables.readers.splitter import Splitter
from extractor.tables.readers.table import Expected, RowBlock, RowBlocks, Table
from extractor.tables.source import Source

_HEAD_LINES = 5000
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
# Both parsers split on one ASCII character, so this stands in for any other delimiter.
_STAND_IN = "\x1f"


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield DelimitedTable(source, rule)


class DelimitedTable(Table):
    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream:
            blocks = _skip(line_blocks(content(stream, self.rule.encoding)), self.rule.skip_lines or 0)
            if self._has_long_delimiter():
                blocks = map(self._with_stand_in, blocks)
            head = next(filter(None, map(_from_first_content, blocks)), None)
            if head is None or (start := self._read_head(head)) is None:
                return
            splitter, body = start
            with closing(read_ahead(splitter.batches(chain([body], blocks)))) as batches:
                yield from data_rows(map(self._restored, batches), self)

    def _has_long_delimiter(self) -> bool:
        return len((self.rule.delimiter or "").encode()) > 1

    def _with_stand_in(self, block: Block) -> Block:
        if _STAND_IN in block.text:
            raise ParseError(
                "bad_delimiter", "A file with the character U+001F needs a one-character `delimiter`."
            )
        return Block.of([block.text.replace(self.rule.delimiter or "", _STAND_IN)], block.line)

    def _restored(self, batch: RowBlock) -> RowBlock:
        if not self._has_long_delimiter():
            return batch
        delimiter = self.rule.delimiter or ""
        return replace(
            batch,
            names=[name.replace(_STAND_IN, delimiter) for name in batch.names],
            columns=[pc.replace_substring(column, _STAND_IN, delimiter) for column in batch.columns],
            rejected=[replace(row, row=row.row.replace(_STAND_IN, delimiter)) for row in batch.rejected],
        )

    def _read_head(self, head: Block) -> tuple[Splitter, Block] | None:
        top, below = head.split(_HEAD_LINES)
        lines = top.lines()
        _refuse_other_formats(lines[0])
        dialect = self._dialect(lines)
        rows = _sample(lines, head.line, dialect)
        if not rows and below.data:
            raise ParseError(
                "unclear_header", f"The first {_HEAD_LINES:,} rows are empty. Set `skip_lines` to pass them."
            )
        if not rows:
            return None
        header = find_header(rows, self.rule)
        _check(header, rows)
        data = [row for row in rows if row.first > header.last_line]
        self.notes += header.notes
        names = [row for row in rows if row.first == header.line]
        if self.rule.trim is None and is_padded(names) and is_padded(data):
            self.trim = True
            self.notes.append("Spaces around values are removed, as the header has them too.")
        self.dialect = {
            "delimiter": self.rule.delimiter or dialect.delimiter,
            "quote": dialect.quote,
            "escape": dialect.escape,
            "encoding": self.rule.encoding,
            "header_line": header.line,
        }
        width = _data_width(header.names, data)
        splitter = Splitter(replace(dialect, is_padded=self.trim), header.names, width)
        return splitter, head.split(header.last_line + 1 - head.line)[1]

    def _dialect(self, lines: list[str]) -> Dialect:
        delimiter = _STAND_IN if self._has_long_delimiter() else self.rule.delimiter
        if (stated := _SEP_LINE.fullmatch(lines[0])) and stated[1].isascii():
            lines[0], delimiter = "\n", delimiter or stated[1]
        default = "\t" if self.source.name.lower().endswith((".tsv", ".tab")) else ","
        return dialect_of(self.rule, delimiter or sniff_delimiter(lines, self.rule, default))


def _skip(blocks: Iterator[Block], count: int) -> Iterator[Block]:
    for block in blocks:
        if block.line > count:
            yield block
        elif (rest := block.split(count + 1 - block.line)[1]).data:
            yield rest


def _from_first_content(block: Block) -> Block | None:
    found = re.search(rb"[^\s,;]", block.data)
    return block.split(count_lines(block.data[: found.start()]))[1] if found else None


def _refuse_other_formats(text: str) -> None:
    if re.match(r"\s*<(!doctype html|html|\?xml)", text, re.IGNORECASE):
        raise ParseError(
            "wrong_format", "The file holds HTML or XML, such as a failed download leaves. Export it again."
        )


def _sample(lines: list[str], first_line: int, dialect: Dialect) -> list[Line]:
    """Spaces are kept as evidence of padding. Where they hide a quote, one stands for them."""
    padded = replace(dialect, is_padded=dialect.delimiter != " ")
    rows: list[Line] = []
    for start, end, cells, _ in padded.records(lines, is_last=True):
        spaced = next(dialect.records(lines[start:end], is_last=True)).cells
        if [cell.lstrip(" ") for cell in spaced] != [cell.lstrip(" ") for cell in cells]:
            spaced = [f" {cell}" for cell in cells]
        if (row := Line(first_line + start, first_line + end - 1, spaced)).filled:
            rows.append(row)
        if len(rows) == SAMPLE_ROWS:
            break
    return rows


def _check(header: Header, rows: list[Line]) -> None:
    if len(header.names) > limits.COLUMNS:
        raise limits.too_many_columns()
    if header.rival_line:
        raise ParseError(
            "unclear_header",
            f"A table seems to start at line {header.line}, and another at line {header.rival_line}. Set "
            f"skip_lines = {header.rival_line - 1} to leave out the first, or skip_lines = "
            f"{(header.line or 1) - 1} if they are one. Or save each as a file of its own.",
        )
    if header.looks_like_data:
        raise ParseError(
            "unclear_header",
            f"Line {header.line} should be the header, but {{}} looks like data. Set header = false if "
            "the file "
            "has none, or header = true if these are the names.",
            ", ".join(header.names),
        )
    if header.may_be_one_column:
        raise ParseError(
            "unclear_header",
            f"Line {rows[0].first} holds only {{}}, which may be a title or the name of the only column. Set "
            f"skip_lines = {rows[0].last} for a title, or a `delimiter` that the values do not hold.",
            rows[0].text,
        )


def _data_width(names: Sequence[str], data: Sequence[Line]) -> int:
    """It differs from the header's if only one of the two ends with a separator."""
    width = usual_width(data) if data else len(names)
    usual = [row.cells for row in data if len(row.cells) == width]
    surplus = [*names[width:], *(cell for cells in usual for cell in cells[len(names) :])]
    return len(names) if "".join(surplus).strip() else width
