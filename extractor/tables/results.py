"""What parsing a file gave. Notes and examples quote cells: these belong in reports, never in cloud logs."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, InstanceOf

from extractor.tables.bad_cells import BadCells
from extractor.tables.evidence import Evidence
from extractor.tables.failures import ParseError, together
from extractor.tables.schema import Schema
from extractor.tables.source import Source, Target

ENGINE_VERSION = 3
"""Raise it with any change that gives other rows, types or evidence for the same bytes and rule."""


class PageFacts(BaseModel):
    """What a saved API page says about its query."""

    total_count: int | None = None
    session_key: str | None = None
    next_cursor: str | None = None
    offset: int | None = None


LeftOutReason = Literal[
    "title",
    "units",
    "blank",
    "unused",
    "total",
    "dashes",
    "heading",
    "header",
    "note",
    "drop_rows",
    "footer_rows",
    "stop_at_empty_row",
]
"""Why a row is not data: what it is, or the option that leaves it out."""


class LeftOutRow(BaseModel):
    row: int
    """Its number as a spreadsheet shows the file."""
    reason: LeftOutReason
    text: str


class LeftOut(BaseModel):
    """The rows of a sheet or a delimited file that are not its data."""

    header_rows: list[int] = Field(default_factory=list)
    """The numbers of the rows that gave the columns their names."""
    rows: list[LeftOutRow] = Field(default_factory=list)
    """The first 100 for each reason. Blank rows are only counted."""
    counts: dict[LeftOutReason, int] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """One of the rule's `checks` that is false, or its `unique`. It holds no cell value."""

    sentence: str
    rows: int = 0
    """How many rows offend. 0 for a check of the whole file, and for one that could not be made."""
    first_row: int | None = None
    problem: str | None = None
    """Why it could not be made, such as a missing column."""

    @property
    def message(self) -> str:
        start = f'It fails the check "{self.sentence}"'
        if self.rows:
            return f"{start} in {self.rows:,} row(s), from row {self.first_row:,}."
        return f"{start}. {self.problem or ''}".rstrip()


@dataclass(frozen=True)
class Profile:
    """What a table's rows are like, with no cell value. `store.readings.Table` explains the fields."""

    sketch: str = ""
    deletes: int = 0
    sparse_columns: tuple[str, ...] = ()
    filled_columns: tuple[str, ...] | None = None


@dataclass(frozen=True)
class TableFailure:
    """A tab that could not be read, or the only table of another kind of file."""

    dataset: str
    tab: str | None
    source: Source
    error: ParseError


class NoGoodTableError(ParseError):
    """Every table of a file has failed."""

    def __init__(self, failures: list[TableFailure]) -> None:
        error = together([each.error for each in failures])
        super().__init__(error.code, error.message)
        self.detail, self.bad_cells, self.failures = error.detail, error.bad_cells, failures
        if position := failures[0].error.position:
            self.position = f"tab {failures[0].tab}, {position}" if failures[0].tab else position


class TableResult(BaseModel):
    dataset: str
    tab: str | None = None
    source: InstanceOf[Source] = Field(exclude=True, repr=False)
    """Its file, with the rules and captures of its own tab."""
    dialect: dict[str, str | int | bool | None] = {}
    columns: Schema
    """The columns as written. If their dataset chooses other types, the file is read again."""
    evidence: Evidence = Evidence()
    examples: dict[str, list[dict[str, Any]]] = {}
    """The rows and values that `Objection.error` quotes, by column."""
    names: list[tuple[str, str]] = []
    """Original and clean name of each column read; nested ones are dotted."""
    rows_read: int
    rows_written: int
    rows_rejected: int
    null_counts: dict[str, int] = {}
    """Nulls in each column that has any."""
    null_spellings: dict[str, dict[str, int]] = {}
    """For each typed column, how often `NA`, `#DIV/0!` and the like were read as null."""
    notes: list[str] = []
    left_out: LeftOut = Field(default_factory=LeftOut)
    page: PageFacts | None = None
    profile: Profile = Field(Profile(), exclude=True)
    failed_checks: list[FailedCheck] = []
    bad_cells: BadCells = Field(default_factory=BadCells)
    """Those of its rejected rows, and of the rows that fail a check."""
    misfits: dict[str, BadCells] = {}
    """For each column that only some of its values make text, those values."""
    outputs: list[Target] = []
    """The table's files and, if there are any, its rejected rows."""


class FileResult(BaseModel):
    reader: str | None
    """None if the file has no reader and is passed through."""
    tables: list[TableResult] = []
    failures: list[InstanceOf[TableFailure]] = Field([], exclude=True)
    """The tabs that failed, though others did not."""
    dump: Target | None = None
    notes: list[str] = []

    @property
    def passed_through(self) -> bool:
        return self.reader is None
