"""Runs the engine on bytes, with its outputs in memory."""

import csv
import io
import json
from dataclasses import dataclass

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from extractor.config.rules import DatasetRule
from extractor.tables.datasets.vote import Ballot, objections
from extractor.tables.engine import parse_file
from extractor.tables.facts.gathering import FileFacts
from extractor.tables.failures import ParseError, together
from extractor.tables.results import FileResult
from extractor.tables.source import Source


class MemoryOutput:
    compression = "snappy"

    def __init__(self):
        self.data = bytearray()
        self.state = "open"

    def write(self, data):
        assert self.state == "open"
        self.data += data

    def close(self):
        assert self.state == "open"
        self.state = "closed"

    def discard(self):
        self.state = "discarded"


class MemorySink:
    def __init__(self):
        self.outputs = {}

    def open(self, target):
        assert target not in self.outputs or self.outputs[target].state == "discarded"
        self.outputs[target] = MemoryOutput()
        return self.outputs[target]

    def keep(self, target, rows):
        return False

    def kept(self):
        assert all(output.state != "open" for output in self.outputs.values())
        return {
            target: bytes(output.data) for target, output in self.outputs.items() if output.state == "closed"
        }

    def rejected(self):
        files = (data for target, data in self.kept().items() if target.kind == "rejected")
        return [json.loads(line) for data in files for line in data.splitlines()]


@dataclass
class Run:
    result: FileResult
    sink: MemorySink
    opens: int

    @property
    def table(self):
        (only,) = self.result.tables
        return only

    def files(self, index=0):
        kept = self.sink.kept()
        return [kept[target] for target in self.result.tables[index].outputs if target.kind == "table"]

    def arrow(self, index=0):
        return pa.concat_tables(
            pq.ParquetFile(io.BytesIO(data), pre_buffer=False).read(use_threads=False)
            for data in self.files(index)
        )

    @property
    def rows(self):
        return self.arrow().to_pylist()

    @property
    def values(self):
        return self.arrow().to_pydict()

    @property
    def types(self):
        return {column.name: column.type for column in self.table.columns}

    @property
    def notes(self):
        return "\n".join(
            [*self.result.notes, *(note for table in self.result.tables for note in table.notes)]
        )


def run(*arguments, **options):
    """Parses a file that is alone in its dataset."""
    parsed = read(*arguments, **options)
    for table in parsed.result.tables:
        for objection in objections({Ballot(table.evidence, True): 1}).values():
            for output in parsed.sink.outputs.values():
                output.discard()
            raise objection.error(table.examples)
    return parsed


def read(data, path="t.csv", /, *, wanted=None, sink=None, source=None, is_profiled=False, **options):
    data = data.encode() if isinstance(data, str) else data
    sink, opened = sink or MemorySink(), []

    def open_stream():
        opened.append(io.BytesIO(data))
        return opened[-1]

    file = Source(**{"path": path, "size": len(data), "open": open_stream, **(source or {})})
    facts = FileFacts(is_profiled)
    result = parse_file(file, DatasetRule(**options), lambda dataset, tab: wanted, sink, facts)
    facts.finish()
    if result.failures:
        for output in sink.outputs.values():
            output.discard()
        raise together([each.error for each in result.failures])
    assert len(opened) <= 3
    assert all(stream.closed for stream in opened)
    named = {target for table in result.tables for target in table.outputs} | ({result.dump} - {None})
    assert set(sink.kept()) == named
    for table in result.tables:
        assert table.rows_read == table.rows_written + table.rows_rejected
    return Run(result, sink, len(opened))


def refusal(data, name="t.csv", *, sink=None, **options):
    sink = sink or MemorySink()
    with pytest.raises(ParseError) as caught:
        run(data, name, sink=sink, **options)
    assert all(target.kind == "rejected" for target in sink.kept())
    return caught.value


def column(*cells, **options):
    """A CSV whose column `v` holds these cells."""
    lines = "".join(f'{number};"{cell}"\n' for number, cell in enumerate(cells))
    return run(f"n;v\n{lines}", **options)


def workbook(*rows, **tabs):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, tab_rows in (tabs or {"Sheet1": rows}).items():
        sheet = book.create_sheet(title)
        for row in tab_rows:
            sheet.append(row)
    return saved(book)


def old_workbook(cells, tabs=1):
    """A binary xls, each of whose tabs has these values by row and column."""
    book = xlwt.Workbook()
    for number in range(tabs):
        sheet = book.add_sheet(f"Tab {number}")
        for (row, column), value in cells.items():
            sheet.write(row, column, value)
    return saved(book)


def saved(book):
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sheet_of(text):
    """A workbook with the cells of a CSV."""
    return workbook(*csv.reader(io.StringIO(text), delimiter=";" if ";" in text else ","))


def sifted(data, path="t.csv", **options):
    """The numbers of the rows that are written, and the report's account of the others."""
    parsed = run(data, path, metadata_columns=["row"], **options)
    return parsed.values["_row"], parsed.table.left_out
