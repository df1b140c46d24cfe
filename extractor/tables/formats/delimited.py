"""CSV and its kin: reads the head, splits the rest into columns, and keeps the rows that are data."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.finder.body import data_rows
from extractor.tables.finder.header import Header
from extractor.tables.formats.decoding import (
    Block,
    count_lines,
    line_blocks,
    marked_as_utf8,
    read_ahead,
    unfenced,
)
from extractor.tables.formats.head import Head
from extractor.tables.formats.splitter import Splitter
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlock, RowBlocks, Table

# Both parsers split on one ASCII character, so this stands in for any other delimiter.
_STAND_IN = "\x1f"
# Exports write `="00123"`, which stops a spreadsheet from dropping the zeros.
_TEXT_FORMULA = r'^="([^"]*)"$'
_QUOTED_FIELD = re.compile(rb'(?<![^,;|\t\r\n])"(?:[^"]|"")*+"(?![^,;|\t\r\n])')
_BLOCKS_WORTH_A_THREAD = 2
"""A file with this many blocks after its first is split on a thread of its own."""


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield DelimitedTable(source, rule)


class DelimitedTable(Table):
    _has_text_formulas = False

    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream:
            self._encoding, chunks = marked_as_utf8(stream, self.rule.encoding)
            blocks = map(self._checked, line_blocks(unfenced(self._encoding, chunks)))
            first, quoted_breaks = _first_block(blocks, self.rule.skip_lines or 0)
            if first is None:
                return
            head = Head(
                self, first, quoted_breaks, _STAND_IN if self._has_long_delimiter else self.rule.delimiter
            )
            if (header := head.header()) is None:
                return
            splitter = self._splitter(head, header)
            _, below_the_header = first.split(head.line_of(header.last_row + 1) - first.line)
            next_blocks = list(islice(blocks, _BLOCKS_WORTH_A_THREAD))
            is_large = len(next_blocks) == _BLOCKS_WORTH_A_THREAD
            body: Iterator[Block] = chain([below_the_header], next_blocks, blocks)
            if head.dialect.escapes_only_marks:
                body = map(head.dialect.prepared_block, body)
            split = (self._restored(batch) for batch in splitter.batches(body))
            with closing(read_ahead(split) if is_large else split) as batches:
                yield from data_rows(batches, self, header)
            if splitter.has_padded and not self.rule.short_rows:
                self.notes.append(
                    "Rows that leave off their last fields have nulls there (see `short_rows`)."
                )

    @property
    def _has_long_delimiter(self) -> bool:
        return len((self.rule.delimiter or "").encode()) > 1

    def _checked(self, block: Block) -> Block:
        """Note what `_restored` has to undo, and put in the stand-in for a long delimiter."""
        self._has_text_formulas |= b"=" in block.data and b'="' in block.data
        if not self._has_long_delimiter:
            return block
        if _STAND_IN in block.text:
            raise ParseError(
                "bad_delimiter", "A file with the character U+001F needs a one-character `delimiter`."
            )
        return Block.of([block.text.replace(self.rule.delimiter or "", _STAND_IN)], block.line)

    def _restored(self, batch: RowBlock) -> RowBlock:
        """The batch with `="00123"` as `00123`, and with a long delimiter back in place of its stand-in."""
        if self._has_text_formulas:
            names = [re.sub(_TEXT_FORMULA, r"\1", name) for name in batch.names]
            batch = replace(batch, names=names, columns=list(map(_without_formulas, batch.columns)))
        if not self._has_long_delimiter:
            return batch
        delimiter = self.rule.delimiter or ""
        return replace(
            batch,
            names=[name.replace(_STAND_IN, delimiter) for name in batch.names],
            columns=[pc.replace_substring(column, _STAND_IN, delimiter) for column in batch.columns],
            rejected=[replace(row, row=row.row.replace(_STAND_IN, delimiter)) for row in batch.rejected],
        )

    def _splitter(self, head: Head, header: Header) -> Splitter:
        """The splitter for the rows below the header. This also records the dialect for the report."""
        if self.rule.trim is None and head.is_padded(header):
            self.trim = True
            self.notes.append("Spaces around values are removed, as they only pad the columns.")
        self.dialect = {
            "delimiter": self.rule.delimiter or head.dialect.delimiter,
            "quote": head.dialect.quote,
            "escape": head.dialect.escape,
            "encoding": self._encoding,
            "header_line": head.line_of(header.rows[0].number) if header.rows else None,
        }
        names, width = head.columns(header)
        return Splitter(
            replace(head.dialect, is_padded=self.trim), names, width, header.last_row + 1, self.rule
        )


def _first_block(blocks: Iterator[Block], skip_lines: int) -> tuple[Block | None, int]:
    """The block that starts at the first line with content below `skip_lines`, or None if there is none.

    Also returns how many of the skipped line breaks lie within quotes, and so start no row.
    """
    quoted_breaks = 0
    for block in blocks:
        skipped, rest = block.split(max(skip_lines + 1 - block.line, 0))
        quoted_breaks += sum(map(count_lines, _QUOTED_FIELD.findall(skipped.data)))
        if found := re.search(rb"[^\s,;]", rest.data):
            return rest.split(count_lines(rest.data[: found.start()]))[1], quoted_breaks
    return None, 0


def _without_formulas(column: pa.Array) -> pa.Array:
    if not pc.starts_with(column, '="').true_count:
        return column
    text = pc.replace_substring_regex(column, _TEXT_FORMULA, r"\1")
    return pc.if_else(pc.equal(text, ""), None, text)
