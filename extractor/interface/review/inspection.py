"""A file as the engine reads it, under the rules in force or under rules that someone is trying."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from extractor.base.errors import DataError
from extractor.base.models import Failure
from extractor.cloud.clients import Cloud
from extractor.config.matching import Rules
from extractor.interface.local_files import notes_of
from extractor.interface.review import raw_rows
from extractor.interface.review.files import FileVersion
from extractor.interface.review.parts import MAX_BAD_CELLS, ROW, TAB, ParsedPart, Rereader
from extractor.interface.review.raw_rows import RawRow, RowPages
from extractor.interface.review.sheets import UNDECODABLE, ReviewedSheet, SheetColumn
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook
from extractor.tables.bad_cells import BadCell, BadCells
from extractor.tables.datasets.names import TOP_LEVEL_RESERVED, column_names
from extractor.tables.failures import detail_of
from extractor.tables.formats import FileTables, reader_name
from extractor.tables.results import TableResult
from extractor.tables.schema import Column, Schema, widenings
from extractor.tables.source import Source
from extractor.tables.table import Table

_TEXT_READERS = ("delimited", "fixed_width", "html", "json", "jsonl", "xml", "text")
_ROWS_FOR_EACH_STRAY_VALUE = 4
"""A text column's words are marked as bad cells only if it has at most one in this many rows."""


@dataclass
class Inspection:
    """What the engine makes of a file, or of one member of an archive.

    Its rows lie in a temporary directory for as long as this object lives.
    """

    members: list[str] = field(default_factory=list)
    """The names of all the archive's members that have a reader."""
    member: str = ""
    path: str = ""
    """The part's path, which rules match."""
    sheets: list[ReviewedSheet] = field(default_factory=list)
    error: Failure | None = None
    """What is wrong with the file or the member as a whole. It may quote cells."""
    notes: list[str] = field(default_factory=list)

    def sheet(self, tab: str | None) -> ReviewedSheet | None:
        """The tab of this name, or else the first that has trouble, or else the first with rows."""
        named = (each for each in self.sheets if tab is not None and each.tab == tab)
        troubled = (each for each in self.sheets if each.error or each.bad_cells)
        filled = (each for each in self.sheets if each.rows)
        return next(iter([*named, *troubled, *filled, *self.sheets]), None)


def inspect(
    cloud: Cloud,
    catalog: Catalog,
    version: FileVersion,
    member: str | None = None,
    rules: Rules | None = None,
    report: Callable[[str], None] = lambda step: None,
) -> Inspection:
    """Read a file, or one member of it: by default the first. `rules` replace those in force."""
    inspection, scratch = Inspection(), Path(tempfile.mkdtemp(prefix="review-"))
    weakref.finalize(inspection, shutil.rmtree, scratch, ignore_errors=True)
    rulebook = Rulebook.recorded_in(catalog) if rules is None else Rulebook(rules)
    rereader = Rereader(cloud, catalog, rulebook, scratch)
    report("Fetching the file")
    try:
        for name, source in rereader.parts(version):
            reader = reader_name(source.path, source.applied.rule, source.content_type)
            if name and reader:
                inspection.members.append(name)
            is_wanted = not name or (bool(reader) and member in (None, name))
            if is_wanted and not inspection.path:
                inspection.member, inspection.path = name, source.path
                report("Reading every row")
                _PartInspector(rereader, source, reader, report).fill(inspection)
    except DataError as error:
        inspection.error = _failure(error)
    return inspection


def _failure(error: DataError) -> Failure:
    return Failure(code=error.code, message=detail_of(error))


class _PartInspector:
    def __init__(
        self, rereader: Rereader, source: Source, reader: str | None, report: Callable[[str], None]
    ) -> None:
        self._rereader, self._source, self._reader, self._report = rereader, source, reader, report
        self._parsed: ParsedPart = rereader.parse(source)

    def fill(self, inspection: Inspection) -> None:
        parsed, source = self._parsed, self._source
        inspection.notes = parsed.notes
        inspection.error = _failure(parsed.error) if parsed.error else None
        if self._reader in (None, "dump") or (parsed.error and parsed.error.code == "too_large"):
            return
        with suppress(DataError):  # The engine has met the same, and told of it.
            for table in FileTables(str(self._reader), source, source.applied.rule, []):
                inspection.sheets.append(self._sheet(table, len(inspection.sheets)))
        for output in parsed.outputs.values():
            output.unlink(missing_ok=True)

    def _sheet(self, table: Table, position: int) -> ReviewedSheet:
        pages = RowPages(self._rereader.scratch / f"{position}.pages")
        sheet = ReviewedSheet(table.tab, pages, has_grid=raw_rows.has_grid(table))
        result = next((each for each in self._parsed.tables if each.tab == table.tab), None)
        names = _names_of_columns(table, to_the_end=result is None) if sheet.has_grid else []
        sheet.left_out, sheet.columns = table.left_out, [SheetColumn(name) for name in names]
        if result:
            self._add_result(sheet, result, names)
        for failure in (each for each in self._parsed.failures if each.tab == table.tab):
            sheet.dataset, sheet.error = failure.dataset, _failure(failure.error)
            _add_bad_cells(sheet, failure.error.bad_cells)
        rows = self._rows(table, sheet, result)
        if sheet.error and sheet.error.code == "wrong_encoding":
            rows = _noting_undecodable(rows, sheet)
        with suppress(DataError, UnicodeError):
            pages.fill(rows, self._report)
        sheet.bad_cells.sort(key=lambda cell: cell.row)
        return sheet

    def _rows(self, table: Table, sheet: ReviewedSheet, result: TableResult | None) -> Iterator[RawRow]:
        if sheet.has_grid:
            return raw_rows.grid_rows(table)
        if result and (parquet := self._parsed.rows_of(result)):
            return raw_rows.record_rows(parquet, [column.name for column in sheet.columns])
        return raw_rows.text_rows(self._source) if self._reader in _TEXT_READERS else iter(())

    def _add_result(self, sheet: ReviewedSheet, result: TableResult, names: list[str]) -> None:
        sheet.dataset, sheet.rows, sheet.left_out = result.dataset, result.rows_written, result.left_out
        sheet.notes = [*(each.message for each in result.failed_checks), *notes_of(dict(result))]
        own = {column.name: column for column in result.columns if column.name not in (ROW, TAB)}
        declared = {column.name for column in result.evidence.columns if column.is_declared}
        published = tuple(
            it for it in self._rereader.columns_of(result.dataset) or () if it.name not in declared
        )
        sheet.columns = [_column(name, own.get(name), published) for name in names or own]
        _add_bad_cells(sheet, result.bad_cells)
        conflicting = {column.name for column in sheet.columns if column.table_type}
        for name, cells in result.misfits.items():
            are_few = cells.total <= max(1, result.rows_written // _ROWS_FOR_EACH_STRAY_VALUE)
            if name in conflicting or are_few:
                _add_bad_cells(sheet, cells)


def _column(name: str, own: Column | None, published: Schema) -> SheetColumn:
    if own is None:
        return SheetColumn(name)
    other = next((each for each in published if each.name == name and not each.empty), own)
    fits = other.type in (*widenings(own.type), "STRING") or own.type in widenings(other.type)
    return SheetColumn(name, own.type, None if fits or own.empty or own.codes else other.type)


def _add_bad_cells(sheet: ReviewedSheet, found: BadCells) -> None:
    sheet.bad_cells += found.cells
    sheet.bad_cell_count += found.total


def _names_of_columns(table: Table, *, to_the_end: bool) -> list[str]:
    """The clean name of each column of a grid, from left to right.

    Reading also makes the table find its dialect and its header and, `to_the_end`, the rows to leave out.
    """
    headings: list[str] = []
    with suppress(DataError), closing(table.batches(lambda: (pa.struct([]), []))) as blocks:
        for block in blocks:
            headings = list(block.names)
            if not to_the_end:
                break
    return column_names(headings, table.rule, TOP_LEVEL_RESERVED)


def _noting_undecodable(rows: Iterator[RawRow], sheet: ReviewedSheet) -> Iterator[RawRow]:
    """Pass the rows on, and note each cell that could not be decoded. The engine stops at the first."""
    for row in rows:
        for text in (text for text in row.cells if "\ufffd" in text):
            sheet.bad_cell_count += 1
            if len(sheet.bad_cells) < MAX_BAD_CELLS:
                value = text[: raw_rows.LONGEST_CELL]
                sheet.bad_cells.append(BadCell(tab=sheet.tab, row=row.number, value=value, why=UNDECODABLE))
        yield row
