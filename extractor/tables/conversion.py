"""Converts one table. If a late value changes the schema, the first pass goes on to find the final one
without writing, and a second pass writes."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import pyarrow as pa

from extractor.tables import drift
from extractor.tables.arrays import arrow_schema, conform
from extractor.tables.failures import ParseError
from extractor.tables.inference.context import Context, Tally
from extractor.tables.inference.leaves import Faults, to_text
from extractor.tables.inference.nodes import walk
from extractor.tables.inference.row import Row
from extractor.tables.inference.values import as_json
from extractor.tables.readers.table import Rejected, RowBlock, Table
from extractor.tables.results import TableResult
from extractor.tables.schema import Column, Schema, merge
from extractor.tables.source import Target
from extractor.tables.totals import leaves_out_totals
from extractor.tables.writers import Outputs, RejectedWriter, TableWriter

# Past the allowance, rejected rows are gathered up to this number, to show what is wrong.
_REJECTED_TO_SHOW = 1000


class Conversion:
    def __init__(self, table: Table, dataset: str, stored: Schema | None, outputs: Outputs) -> None:
        self.table, self.rule, self.stored, self.outputs = table, table.rule, stored, outputs
        self.target = Target("table", dataset, f".{table.rule.output_format}", table.tab)
        self.context = Context(table.rule, table.typed)
        self.row = Row(self.context, stored)
        self.added = {f"_{name}": _metadata_value(table, name) for name in table.rule.metadata_columns or ()}

    def run(self) -> TableResult:
        attempt = self._pass(sample_size=self.rule.sample_size)
        for part in walk(self.row):
            part.finish()
        if self.stored:
            drift.check_remembered_formats(self.row)
        if self.stored and not self.rule.name:
            drift.check_related(self.target.dataset, self.stored, self.row.schema())
        schema = self.schema()
        if attempt.is_spoilt:
            self.outputs.discard(lambda target: target.dataset == self.target.dataset)
            attempt = self._pass(sample_size=0)
        if attempt.is_spoilt:
            raise ParseError(
                "file_changed", "The file gave different values on its second reading. Parse it again."
            )
        return self._result(attempt, schema)

    def _pass(self, sample_size: int) -> "_Pass":
        self.table.notes.clear()
        attempt = _Pass(self)
        try:
            with closing(self.table.batches(lambda: (self.row.json_type(), self.row.left_out()))) as batches:
                for batch in self._after_sampling(batches, sample_size):
                    attempt.take(batch)
            attempt.close()
        finally:
            attempt.abandon()
        return attempt

    def _after_sampling(self, batches: Iterator[RowBlock], sample_size: int) -> Iterator[RowBlock]:
        """All batches, once the columns have seen enough of them. Each sees its own before it is written."""
        sample, rows = [], 0
        for batch in batches:
            sample.append(batch)
            rows += batch.size + len(batch.rejected)
            if rows >= sample_size:
                break
        self.context.trim = self.table.trim
        for batch in sample if len(sample) > 1 else ():
            if not batch.maybe_totals:
                self.row.feed_row(batch.names, batch.columns, batch.size, {})
        self.context.tally = Tally()
        while sample:
            yield sample.pop(0)
        yield from batches

    def schema(self) -> Schema:
        own = self.row.schema()
        added = (
            Column(name, "STRING" if value.type == pa.string() else "TIMESTAMP")
            for name, value in self.added.items()
        )
        return merge(self.stored, (*own, *added)) if own else self.stored or ()

    def _result(self, attempt: "_Pass", schema: Schema) -> TableResult:
        notes = [*self.table.notes, *(note for part in walk(self.row) for note in part.notes())]
        notes += drift.changed_columns(self.stored, self.row.schema()) if self.stored else []
        spellings = self.context.tally.null_spellings
        return TableResult(
            dataset=self.target.dataset,
            tab=self.table.tab,
            dialect=self.table.dialect,
            columns=schema,
            names=self.row.renamings(),
            rows_read=attempt.rows_read,
            rows_written=attempt.rows_written,
            rows_rejected=attempt.rejected.count,
            null_counts=dict(+attempt.null_counts),
            null_spellings={path: dict(counts) for path, counts in spellings.items()},
            notes=notes,
            page=self.table.page,
            outputs=self.outputs.targets(self.target.dataset),
        )


class _Pass:
    def __init__(self, conversion: Conversion) -> None:
        self._of = conversion
        self._writer: TableWriter | None = None
        self._own: Schema = ()
        self._plan: tuple[pa.Schema, int] | None = None
        self.rejected = RejectedWriter(
            conversion.outputs, replace(conversion.target, kind="rejected", extension=".jsonl")
        )
        self.rows_read = self.rows_written = self._unreadable = 0
        self.null_counts = Counter[str]()
        self.is_spoilt = False

    def take(self, batch: RowBlock) -> None:
        if batch.maybe_totals and leaves_out_totals(batch, self._of.row, self._of.table.notes):
            return
        faults: Faults = {}
        arrays = self._of.row.feed_row(batch.names, batch.columns, batch.size, faults)
        self.rows_read += batch.size + len(batch.rejected)
        self._unreadable += len(batch.rejected)
        self._check_plan()
        self.rejected.write(sorted([*batch.rejected, *_rejections(batch, faults)], key=lambda row: row.line))
        certain = self._unreadable if self.is_spoilt else self.rejected.count
        if certain > self._of.rule.max_rejected_rows + _REJECTED_TO_SHOW:
            raise self._too_many_rejected("At least ")
        if self._plan and not self.is_spoilt:
            self._write(arrays, batch.size, faults, self._plan[0])
        elif not self.is_spoilt and batch.size:
            self.is_spoilt = True  # Rows of no columns, such as `{}`, ahead of the first that has any.

    def _check_plan(self) -> None:
        """Spoil the pass if what it has written no longer fits the columns."""
        own, changes = self._of.row.schema(), self._of.context.changes_of_mind
        if self.is_spoilt or not own or (self._plan and own == self._own and changes == self._plan[1]):
            return
        try:
            plan = (arrow_schema(self._of.schema()), changes)
        except ParseError:
            plan = None  # Later rows may yet settle the column; the conflict is raised after the last.
        self.is_spoilt = plan is None or self._plan not in (None, plan)
        self._own, self._plan = own, plan

    def _write(self, arrays: dict[str, pa.Array], size: int, faults: Faults, schema: pa.Schema) -> None:
        arrays |= {name: pa.repeat(value, size) for name, value in self._of.added.items()}
        batch = conform(arrays, size, schema)
        if faults:
            batch = batch.filter(pa.array([index not in faults for index in range(size)]))
        if self._writer is None:
            rule = self._of.rule
            self._writer = TableWriter(
                self._of.outputs, self._of.target, schema, rule.output_format, rule.rows_per_file
            )
        self._writer.write(batch)
        self.rows_written += len(batch)
        self.null_counts.update(
            {name: array.null_count for name, array in zip(schema.names, batch.columns, strict=True)}
        )

    def close(self) -> None:
        if self.rows_read > self.rejected.count and not self._of.row.schema():
            raise ParseError(
                "no_columns", "The file has rows, but no columns. Check `data_field` and `select`."
            )
        if self.is_spoilt:
            return
        if self.rejected.count > self._of.rule.max_rejected_rows:
            raise self._too_many_rejected("")
        self.rejected.close()
        if self._writer:
            self._writer.close()

    def abandon(self) -> None:
        if self._writer:
            self._writer.abandon()

    def _too_many_rejected(self, prefix: str) -> ParseError:
        self.rejected.close()
        first, tab = self.rejected.first, self._of.table.tab
        assert first is not None
        return ParseError(
            "rejected_rows",
            f"{prefix}{self.rejected.count:,} row(s){f' of tab {tab}' if tab else ''} cannot be read, and "
            f"max_rejected_rows is {self._of.rule.max_rejected_rows:,}. Correct the file, or raise that "
            f"setting to go on without them. The first is at line {first.line:,}",
        ).because(first.reason)


def _rejections(batch: RowBlock, faults: Faults) -> list[Rejected]:
    if not faults:
        return []
    lines, indices = batch.lines(), list(faults)
    columns = [
        [values[index] for index in indices]
        if isinstance(values, list)
        else to_text(values).array.take(indices).to_pylist()
        for values in batch.columns
    ]
    rows = (
        {name: column[at] for name, column in zip(batch.names, columns, strict=True)}
        for at in range(len(indices))
    )
    return [
        Rejected(lines[index], faults[index], as_json(row)) for index, row in zip(indices, rows, strict=True)
    ]


def _metadata_value(table: Table, name: str) -> pa.Scalar:
    value = {"name": table.source.name, "path": table.source.path, **table.source.metadata}.get(name)
    if name.endswith("_time"):
        return pa.scalar(datetime.fromisoformat(value) if value else None, pa.timestamp("us", "UTC"))
    return pa.scalar(value, pa.string())
