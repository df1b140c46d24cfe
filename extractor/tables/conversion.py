"""Converts one table, in one pass if it can.

The first rows decide the types, and every later row is checked. If a late value changes a type, the pass goes
on without writing, to see the rest of the values, and a second pass writes. The same happens if a reader
gives a row out of its order, since `merge` takes the last row of a key.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pyarrow as pa

from extractor.tables import rejections
from extractor.tables.bad_cells import BadCells
from extractor.tables.datasets.borrowing import settled_within
from extractor.tables.datasets.series import stamp_of_file
from extractor.tables.evidence import Evidence, file_schema_of
from extractor.tables.facts import deletes
from extractor.tables.facts.date_order import DateOrder
from extractor.tables.facts.gathering import FileFacts, TableFacts
from extractor.tables.facts.misfits import Misfits
from extractor.tables.failures import ParseError, together
from extractor.tables.lineage import Lineage, row_numbers
from extractor.tables.results import TableResult
from extractor.tables.schema import Column, Schema, flattened
from extractor.tables.source import Target
from extractor.tables.table import RowBlock, Table
from extractor.tables.types.arrays import arrow_schema, conform
from extractor.tables.types.context import Context
from extractor.tables.types.conventions import year_of
from extractor.tables.types.key_case import KeyCase
from extractor.tables.types.leaves import RowFaults, RowOf, no_key, reject
from extractor.tables.types.nodes import RenderFields, walk
from extractor.tables.types.row import Row
from extractor.tables.writers import Outputs, RejectedWriter, TableWriter

# Past the allowance, rejected rows are gathered up to this number, to show what is wrong.
_REJECTED_TO_SHOW = 1000


@dataclass(frozen=True)
class _Observed:
    """A batch that the columns have seen, and that is yet to be written."""

    batch: RowBlock
    render: RenderFields
    row_of: RowOf


class Conversion:
    """Finds the types of one table, and writes its rows in them."""

    def __init__(
        self, table: Table, dataset: str, wanted: Schema | None, outputs: Outputs, file_facts: FileFacts
    ) -> None:
        self.table, self.rule, self.outputs = table, table.rule, outputs
        self.target = Target("table", dataset, f".{table.rule.output_format}", table.tab)
        self.context = _context_of(table, KeyCase())
        self.lineage = Lineage(table)
        self.row = Row(self.context, self.lineage.names)
        self.evidence, self.wanted, self.file_facts = Evidence(), wanted, file_facts
        self._date_order, self._is_first_pass = DateOrder(stamp_of_file(table.source)), True
        self.file_schema: Schema = ()

    def run(self) -> TableResult:
        attempt = self._pass(sample_size=self.rule.sample_size)
        if self.context.key_case and self.context.key_case.united_wrongly:
            self._forget_the_columns(KeyCase(self.context.key_case.apart))
            attempt = self._pass(sample_size=self.rule.sample_size)
        if attempt.must_be_repeated:
            self.outputs.discard(self.target.is_of)
            self._is_first_pass = False
            attempt = self._pass(sample_size=0)
        if attempt.must_be_repeated:
            raise ParseError(
                "file_changed", "The file gave different values on its second reading. Parse it again."
            )
        result = self._result(attempt)
        if attempt.facts.checks and result.outputs:
            self.file_facts.checked.append((result, attempt.facts.checks))
        return result

    def _forget_the_columns(self, key_case: KeyCase) -> None:
        self.outputs.discard(self.target.is_of)
        self.context = _context_of(self.table, key_case)
        self.row = Row(self.context, self.lineage.names)
        self.evidence, self.file_schema = Evidence(), ()

    def _pass(self, sample_size: int) -> "_Pass":
        self.table.notes.clear()
        self.table.problems.clear()
        self.context.nulls_read.clear()
        attempt = _Pass(self)
        try:
            with closing(self.table.batches(self._expected)) as batches:
                sample = list(_sample(batches, sample_size))
                self.context.trim = self.table.trim
                attempt.take(self._observe(sample))
                for batch in batches:
                    self.context.trim = self.table.trim
                    attempt.take(self._observe([batch]))
            changes = self.context.reading_changes
            for part in walk(self.row):
                part.finish()
            if changes != self.context.reading_changes:
                attempt.take(self._observe([]))
            attempt.close()
        finally:
            attempt.abandon()
        return attempt

    def _expected(self) -> tuple[pa.StructType, list[str]]:
        return self.row.json_type(Column("", "RECORD", fields=self.file_schema)), self.row.left_out()

    def _observe(self, batches: list[RowBlock]) -> list[_Observed]:
        """Show the batches to the columns and bring the file schema up to date. The list is emptied."""
        observed = []
        while batches:
            batch = batches.pop(0)
            batch.names, batch.columns = self.row.united(batch.names, batch.columns)
            row_of = _row_finder(batch)
            render = self.row.observe_row(batch.names, batch.columns, batch.size, row_of)
            observed.append(_Observed(batch, render, row_of))
        own, delimiter = self.row.columns(), self.table.dialect.get("delimiter")
        columns = (*own, *self.lineage.columns) if own else ()
        evidence = settled_within(Evidence(columns, str(delimiter) if delimiter else None))
        evidence = self._settled_by_stamp(evidence, observed)
        if evidence != self.evidence:
            self.evidence, self.file_schema = evidence, file_schema_of(evidence.columns, self.wanted)
        return observed

    def _settled_by_stamp(self, evidence: Evidence, observed: list[_Observed]) -> Evidence:
        if not (names := self._date_order.open_columns(evidence)):
            return evidence
        if self._is_first_pass:
            for each in observed:
                columns = self.row.values_of(each.batch.names, each.batch.columns)
                self._date_order.see({name: columns[name] for name in names if name in columns})
        return settled_within(self._date_order.settled(evidence))

    def _result(self, attempt: "_Pass") -> TableResult:
        notes = [*self.table.notes, *self.row.notes(Column("", "RECORD", fields=self.file_schema))]
        spellings = self.context.nulls_read
        return TableResult(
            dataset=self.target.dataset,
            tab=self.table.tab,
            source=self.table.source,
            dialect=self.table.dialect,
            columns=self.file_schema,
            evidence=self.evidence,
            examples={path: list(map(dict, found)) for path, found in self.context.examples.items()},
            names=self.row.renamings({column.name for column in self.file_schema}),
            rows_read=attempt.rows_read,
            rows_written=attempt.rows_written,
            rows_rejected=attempt.rejected.count,
            null_counts=dict(+attempt.null_counts),
            null_spellings={path: dict(counts) for path, counts in spellings.items()},
            notes=notes,
            left_out=self.table.left_out,
            page=self.table.page,
            profile=attempt.facts.profile(),
            bad_cells=attempt.bad_cells,
            misfits={name: cells for name, cells in attempt.misfits.by_column.items() if cells.total},
            outputs=self.outputs.targets(self.target),
        )


def _context_of(table: Table, key_case: KeyCase) -> Context:
    return Context(
        table.rule,
        table.typed,
        year_of(table.source),
        may_repeat=table.may_repeat,
        key_case=key_case if table.has_keys else None,
    )


def _sample(batches: Iterator[RowBlock], size: int) -> Iterator[RowBlock]:
    for batch in batches:
        yield batch
        size -= batch.size + len(batch.rejected)
        if size <= 0:
            return


def _row_finder(batch: RowBlock) -> RowOf:
    lines = cache(batch.lines)
    return lambda index: int(lines()[index])


class _Pass:
    """Writes a table's batches, until a column changes so that they must be written again."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._writer: TableWriter | None = None
        self._file_schema: Schema = ()
        self._schema = pa.schema([])
        self._first_layout: object = None
        self.rejected = RejectedWriter(
            conversion.outputs, replace(conversion.target, kind="rejected", extension=".jsonl")
        )
        self.rows_read = self.rows_written = self._unreadable = 0
        self.null_counts = Counter[str]()
        self.must_be_repeated = False
        self.facts = TableFacts(
            conversion.table, conversion.row.name_of, is_profiled=conversion.file_facts.is_profiled
        )
        self.bad_cells = BadCells()
        self.misfits = Misfits(conversion.context, conversion.table.tab, conversion.wanted)

    def take(self, observed: list[_Observed]) -> None:
        self._check_layout()
        while observed:
            each = observed.pop(0)
            self.rows_read += each.batch.size + len(each.batch.rejected)
            self._unreadable += len(each.batch.rejected)
            # Rows of no columns, such as `{}`, may come ahead of the first that has any.
            self.must_be_repeated |= bool(each.batch.size and not self._file_schema)
            self.must_be_repeated |= each.batch.is_late
            faults: RowFaults = {}
            if self._file_schema and not self.must_be_repeated:
                self._write(each, faults)
            if faults or each.batch.rejected:
                self.rejected.write(rejections.rejected_rows(each.batch, faults, each.row_of))
                columns = self._conversion.row.values_of(each.batch.names, each.batch.columns)
                tab = self._conversion.table.tab
                rejections.add_bad_cells(self.bad_cells, tab, each.batch, columns, faults, each.row_of)
            certain = self._unreadable if self.must_be_repeated else self.rejected.count
            if certain > self._conversion.rule.max_rejected_rows + _REJECTED_TO_SHOW:
                raise self._too_many_rejected(f"at least {self.rejected.count:,}")

    def _check_layout(self) -> None:
        """Ask for another pass if anything has changed that decides how a value is written or rejected."""
        file_schema, context = self._conversion.file_schema, self._conversion.context
        if not file_schema:
            return
        columns = [(path, each.type, each.mode, each.format) for path, each in flattened(file_schema)]
        typed_keys = [
            bool(each.interpretations)
            for each in self._conversion.evidence.columns
            if each.name in context.keys
        ]
        layout = (columns, typed_keys, context.reading_changes)
        if self._first_layout is None:
            self._first_layout, self._schema = layout, arrow_schema(file_schema)
        self.must_be_repeated |= layout != self._first_layout
        self._file_schema = file_schema

    def _write(self, observed: _Observed, faults: RowFaults) -> None:
        size, lineage, rule = observed.batch.size, self._conversion.lineage, self._conversion.rule
        arrays = observed.render(self._file_schema, None, faults)
        for name in self._conversion.context.keys:
            if name in arrays and arrays[name].null_count:
                reject(arrays[name].is_null(), no_key(name), faults)
        for column in self._file_schema[len(self._file_schema) - len(lineage.names) :]:
            arrays[column.name] = lineage.array(column, observed.batch)
        if self._conversion.file_facts.is_profiled:
            self.misfits.see(self._conversion.evidence.columns, arrays, observed.row_of)
        batch = self._kept_rows(observed.batch, conform(arrays, size, self._schema), faults)
        if self._writer is None:
            self._writer = TableWriter(
                self._conversion.outputs,
                self._conversion.target,
                self._schema,
                rule.output_format,
                rule.rows_per_file,
            )
        self._writer.write(batch)
        self.rows_written += len(batch)
        for column, array in zip(self._file_schema, batch.columns, strict=True):
            self.null_counts[column.name] += array.null_count

    def _kept_rows(self, block: RowBlock, batch: pa.RecordBatch, faults: RowFaults) -> pa.RecordBatch:
        """The batch without its rejected rows, once the facts have been taken from it."""
        is_delete = deletes.marked(batch, self._conversion.rule, self._conversion.row.name_of)
        if is_delete is not None:
            deletes.excuse(faults, is_delete, batch.schema.names)
        is_good = pa.array([index not in faults for index in range(len(batch))]) if faults else None

        def kept(rows: Any) -> Any:
            return rows if rows is None or is_good is None else rows.filter(is_good)

        batch, evidence = kept(batch), self._conversion.evidence
        self.facts.see(
            batch, evidence, self._file_schema, lambda: kept(row_numbers(block.lines())), kept(is_delete)
        )
        return batch

    def close(self) -> None:
        if self.rows_read > self.rejected.count and not self._conversion.file_schema:
            raise ParseError(
                "no_columns", "The file has rows, but no columns. Check `data_field` and `select`."
            )
        if self.must_be_repeated:
            return
        if self.rejected.count > (self._conversion.rule.max_rejected_rows if self.rows_written else 0):
            raise self._too_many_rejected(f"{self.rejected.count:,}")
        is_only_deletes = self._conversion.rule.delete_when and self.facts.deletes == self.rows_written
        if (
            (lacking := self._conversion.row.lacking())
            and self._conversion.file_schema
            and not is_only_deletes
        ):
            self._conversion.table.problems.append(_lacks(lacking))
        if self._conversion.table.problems:
            raise together(self._conversion.table.problems)
        self.rejected.close()
        if self._writer:
            self._writer.close()

    def abandon(self) -> None:
        if self._writer:
            self._writer.abandon()

    def _too_many_rejected(self, count: str) -> ParseError:
        self.rejected.close()
        is_all = self.rejected.count == self.rows_read
        allowed = self._conversion.rule.max_rejected_rows
        failure = rejections.too_many(
            self.rejected.first, count, self._conversion.table.tab, allowed, is_all=is_all
        )
        failure.bad_cells = self.bad_cells
        return together([*self._conversion.table.problems, failure])


def _lacks(columns: list[str]) -> ParseError:
    return ParseError(
        "no_such_column",
        f"The file has no column {', '.join(columns)}, which `types` declares not nullable. Correct the "
        "file, or map its heading with `rename`.",
    )
