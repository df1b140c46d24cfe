"""Makes one table of the tabs of a local file that belong to one dataset, such as a tab for each month."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from extractor.config.rules import DatasetRule
from extractor.tables.bad_cells import BadCells
from extractor.tables.datasets.borrowing import Lenders
from extractor.tables.datasets.fold import schema_of
from extractor.tables.datasets.mixed_units import with_mixed_units_as_text
from extractor.tables.datasets.vote import Ballot, objections
from extractor.tables.evidence import file_schema_of
from extractor.tables.results import LeftOut, TableFailure, TableResult
from extractor.tables.schema import Column, Schema
from extractor.tables.source import Target
from extractor.tables.types.arrays import arrow_schema, conform
from extractor.tables.writers import Outputs, TableWriter

_TAB = Column("_tab")


class TabVote:
    """The vote that the buckets would hold, among the tables of one file."""

    def __init__(self, tables: Sequence[TableResult]) -> None:
        self.schemas: dict[str, Schema] = {}
        """Of each dataset whose tabs become one table."""
        self.file_schemas: dict[tuple[str, str | None], Schema] = {}
        self.notes: list[str] = []
        self.failures: list[TableFailure] = []
        """The tables that could not stand even by themselves."""
        by_dataset: defaultdict[str, list[TableResult]] = defaultdict(list)
        for table in tables:
            by_dataset[table.dataset].append(table)
        for dataset, tabs in by_dataset.items():
            if len(tabs) == 1 or not self._unite(dataset, tabs):
                for table in tabs:
                    self._judge_alone(table)

    def _judge_alone(self, table: TableResult) -> None:
        for objection in objections({Ballot(table.evidence, _is_named(table)): 1}).values():
            error = objection.error(table.examples)
            if table.tab:
                error.within(f"Tab {table.tab}")
            self.failures.append(TableFailure(table.dataset, table.tab, table.source, error))

    def _unite(self, dataset: str, tabs: Sequence[TableResult]) -> bool:
        is_named = _is_named(tabs[0])
        lenders = Lenders((dataset, table.evidence) for table in tabs)
        settled = [lenders.settled(dataset, table.evidence) for table in tabs]
        losers = objections(Counter(Ballot(evidence, is_named) for evidence in settled))
        for table, evidence in zip(tabs, settled, strict=True):
            if objection := losers.get(Ballot(evidence, is_named)):
                why = objection.error(table.examples).detail
                self.notes.append(
                    f"The tabs of {dataset} are written apart, because of tab {table.tab}. {why}"
                )
                return False
        self.schemas[dataset], _ = schema_of(with_mixed_units_as_text(("", each) for each in settled), ())
        for table, evidence in zip(tabs, settled, strict=True):
            self.file_schemas[dataset, table.tab] = file_schema_of(evidence.columns, self.schemas[dataset])
        return True


def _is_named(table: TableResult) -> bool:
    return bool(table.source.applied.rule.name)


def write_as_one(
    tables: Sequence[TableResult],
    files: Mapping[Target, Path],
    schema: Schema,
    rule: DatasetRule,
    outputs: Outputs,
) -> TableResult:
    """Copy tables from their Parquet files into one table, in the form that the rule asks for."""
    first, *others = tables
    columns = (*schema, _TAB) if others and all(column.name != _TAB.name for column in schema) else schema
    target = Target("table", first.dataset, f".{rule.output_format}", None if others else first.tab)
    layout, nulls = arrow_schema(columns), Counter[str]()
    writer = TableWriter(outputs, target, layout, rule.output_format, rule.rows_per_file)
    try:
        for table in tables:
            with files[table.outputs[0]].open("rb") as stream:
                for batch in pq.ParquetFile(stream, pre_buffer=False).iter_batches(use_threads=False):
                    arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
                    arrays.setdefault(_TAB.name, pa.repeat(table.tab, len(batch)))
                    writer.write(rows := conform(arrays, len(batch), layout))
                    nulls.update({name: rows[name].null_count for name in layout.names})
        writer.close()
    finally:
        writer.abandon()
    written = [*outputs.targets(target), *(each for table in tables for each in table.outputs[1:])]
    if not others:
        return first.model_copy(update={"outputs": written})
    return _summed(tables).model_copy(
        update={"columns": columns, "outputs": written, "null_counts": dict(+nulls)}
    )


def _summed(tables: Sequence[TableResult]) -> TableResult:
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for table in tables:
        for path, counts in table.null_spellings.items():
            spellings[path].update(counts)
    tabs = ", ".join(f"{table.tab} ({table.rows_written:,})" for table in tables)
    return TableResult(
        dataset=tables[0].dataset,
        source=tables[0].source,
        failed_checks=[check for table in tables for check in table.failed_checks],
        bad_cells=BadCells.joined(table.bad_cells for table in tables),
        columns=(),
        names=list(dict.fromkeys(pair for table in tables for pair in table.names)),
        rows_read=sum(table.rows_read for table in tables),
        rows_written=sum(table.rows_written for table in tables),
        rows_rejected=sum(table.rows_rejected for table in tables),
        left_out=LeftOut(
            rows=[row for table in tables for row in table.left_out.rows],
            counts=sum((Counter(table.left_out.counts) for table in tables), Counter()),
        ),
        null_spellings={path: dict(counts) for path, counts in spellings.items()},
        notes=[
            f"The rows of these tabs make one table: {tabs}.",
            *(f"Tab {table.tab}: {note}" for table in tables for note in table.notes),
        ],
    )
