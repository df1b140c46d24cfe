"""Reports: what each file gave when it was parsed, for people and their programs. They may quote cells."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from extractor.base.models import Failure, Model
from extractor.cloud.storage import Bucket
from extractor.store import layout
from extractor.store.holds import Hold, HoldState
from extractor.store.manifest import Versioned
from extractor.store.readings import Reading
from extractor.tables.bad_cells import BadCell, BadCells
from extractor.tables.results import FailedCheck

ReportStatus = Literal["success", "passed_through", "failed", "ignored", "queued", "publishing"]
"""What has become of a file. The last two values are found only in reports of format version 1."""
_OF_ANOTHER_KIND = "It does not fit the type that the column has in the table."


class TableReport(Model):
    """One table of a file. Further fields hold its dialect, schema, original column names and notes."""

    model_config = ConfigDict(extra="allow")

    dataset: str
    tab: str | None = None
    rows_read: int
    rows_written: int
    rows_rejected: int
    page: dict[str, Any] | None = None
    examples: Any = None
    """The rows and values that an error quotes, should the table lose a vote on types."""
    failed_checks: list[FailedCheck] = Field(default_factory=list)
    bad_cells: BadCells = Field(default_factory=BadCells)
    """The bad cells of its rejected rows, and of the rows that fail a check."""
    misfits: dict[str, BadCells] = Field(default_factory=dict)
    """For each column that only some of its values make text, those values."""


class FailedTable(Model):
    """A tab, a member or a file's only table that could not be read."""

    dataset: str
    tab: str | None = None
    error: Failure
    bad_cells: BadCells = Field(default_factory=BadCells)


class PartReport(Model):
    """The file itself, or one member of an archive."""

    path: str
    member: str = ""
    unwrapped: list[str] = Field(default_factory=list)
    reader: str | None = None
    tables: list[TableReport] = Field(default_factory=list)
    failures: list[FailedTable] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


class SkippedMember(Model):
    member: str
    reason: str


class HoldReport(Model):
    """Something that keeps a file's rows out of a dataset, or a question about rows that count."""

    code: str
    state: HoldState
    dataset: str | None = None
    member: str = ""
    tab: str | None = None
    message: str
    advice: str = ""
    others: list[str] = Field(default_factory=list)
    """The files that it repeats or would replace, as `<folder>/<path>`."""
    columns: list[str] = Field(default_factory=list)
    """The columns that do not fit the dataset's types."""

    @classmethod
    def of(cls, hold: Hold, reading: Reading) -> Self:
        table = None if hold.table is None else reading.tables[hold.table]
        return cls(
            code=hold.code,
            state=hold.state,
            dataset=hold.dataset,
            member=table.member if table else "",
            tab=table.tab if table else None,
            message=hold.message,
            advice=hold.advice,
            others=[str(other) for other in hold.others],
            columns=[each.path for each in hold.objection.conflicts] if hold.objection else [],
        )


class Report(Versioned):
    folder: str
    path: str
    drive_path: str | None = None
    execution_id: str
    source_generation: int | None
    rule_set: str
    key: str
    status: ReportStatus
    error: Failure | None = None
    holds: list[HoldReport] = Field(default_factory=list)
    is_stale: bool = False
    """The tables hold the rows of its last good version."""
    notes: list[str] = Field(default_factory=list)
    parts: list[PartReport] = Field(default_factory=list)
    skipped: list[SkippedMember] = Field(default_factory=list)
    outputs: list[str] = Field(default_factory=list)
    """The objects in `parsed/` and `rejected/` that hold its rows, perhaps among those of other files."""
    retired: list[str] | None = Field(None, exclude_if=lambda names: names is None)
    """Only in format version 1: outputs that it once had."""

    @property
    def tables(self) -> list[TableReport]:
        return [table for part in self.parts for table in part.tables]


class DatasetProblem(Failure):
    dataset: str


class BatchReport(Versioned):
    """The report on a batch that is wrong as a whole. It exists only while all its files have parsed."""

    execution_id: str
    problems: list[DatasetProblem]


def read_report(pipeline: Bucket, folder: str, path: str) -> Report | None:
    found = pipeline.read(layout.report(folder, path))
    return found and Report.from_bytes(found.data, found.uri)


def bad_cells_of(report: Report, dataset: str | None = None) -> BadCells:
    """The cells that the file's owner must correct, in all its tables or in those of one dataset.

    They are those of rejected rows, those that fail a check, and the values that keep a column from its
    dataset's type.
    """
    found = []
    for part in report.parts:
        lists = [each.bad_cells for each in part.failures if dataset in (None, each.dataset)]
        for table in (each for each in part.tables if dataset in (None, each.dataset)):
            lists += [table.bad_cells, *_misfits(report, part.member, table)]
        own = BadCells.joined(lists)
        own.cells = [cell.model_copy(update={"member": part.member}) for cell in own.cells]
        found.append(own)
    return BadCells.joined(found)


def _misfits(report: Report, member: str, table: TableReport) -> Iterator[BadCells]:
    """Yield the cells that do not fit, of the columns that a hold names. Elsewhere mixed values are text."""
    holds = (hold for hold in report.holds if (hold.member, hold.tab) == (member, table.tab))
    for column in dict.fromkeys(column for hold in holds for column in hold.columns):
        if column in table.misfits:
            yield table.misfits[column]
        elif examples := (table.examples or {}).get(column):
            # The whole column is of another kind, so one value stands for all.
            row, value = examples[-1]["row"], examples[-1]["value"]
            cell = BadCell(tab=table.tab, row=row, column=column, value=value, why=_OF_ANOTHER_KIND)
            yield BadCells(cells=[cell], total=1)


def about(path: str, failure: Failure) -> str:
    """The failure's message, led by the file's path."""
    return failure.message if failure.message.startswith(path) else f"{path}: {failure.message}"
