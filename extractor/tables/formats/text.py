"""A row for each line: `offset`, its first byte in the text as UTF-8, and `body`."""

import codecs
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import DatasetRule
from extractor.tables.formats.decoding import line_blocks, marked_as_utf8
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table, arrow_batch


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield TextTable(source, rule)


class TextTable(Table):
    typed = True

    def batches(self, expected: Expected) -> RowBlocks:
        header_lines = 1 if self.rule.header else 0
        offset, above = 0, (self.rule.skip_lines or 0) + header_lines
        with self.source.open() as stream:
            encoding, chunks = marked_as_utf8(stream, self.rule.encoding)
            self.dialect = {"encoding": encoding}
            for block in line_blocks(chunks):
                lines = pa.array(block.lines(), pa.string())
                sizes = pc.binary_length(lines).cast(pa.int64())
                ends = pc.cumulative_sum(sizes, start=offset)
                bodies = pc.ascii_rtrim(lines, "\r\n")
                if block.line == 1 and block.data.startswith(codecs.BOM_UTF8):
                    bodies = pa.concat_arrays([pc.utf8_slice_codeunits(bodies[:1], 1), bodies[1:]])
                skipped = max(0, above + 1 - block.line)
                if self.rule.header and 0 < skipped <= len(bodies):
                    self.dialect["header"] = bodies[skipped - 1].as_py()
                rows = pa.record_batch({"offset": pc.subtract(ends, sizes), "body": bodies})
                yield arrow_batch(rows[skipped:], block.line + skipped)
                offset = ends[-1].as_py()
