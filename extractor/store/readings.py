"""What came of parsing one version of a file: its tables, and where their rows are."""

from dataclasses import dataclass
from typing import Literal, Self

from extractor.base.errors import ExtractorError
from extractor.base.models import Failure
from extractor.cloud.objects import StoredObject
from extractor.store.files import MirroredFile
from extractor.tables.datasets.series import Stamp
from extractor.tables.failures import ParseError
from extractor.tables.results import FailedCheck, PageFacts


class ReadingFailure(Failure):
    """Why a file, a member or a tab could not be read. It quotes no cell."""

    position: str = ""
    """Where the trouble starts, if that is known: `line 3`, `tab May, row 5`, or the workbook in a zip."""

    @classmethod
    def of(cls, error: ExtractorError) -> Self:
        position = error.position if isinstance(error, ParseError) else ""
        return cls(code=error.code, message=error.message, position=position)


@dataclass(frozen=True, slots=True)
class StoredOutput:
    """An object that parsing wrote. It never changes, and its name is never used again."""

    size: int
    generation: int
    shared_rows: int = 0
    """Its total rows if several tables share it, or else 0. It is written anew when one of them leaves."""
    md5: str | None = None
    """None if it was written before format version 3."""

    def has_bytes_of(self, stored: StoredObject) -> bool:
        """Whether an object holds this output's bytes, as far as the checksums are known."""
        if self.md5 and stored.md5:
            return self.md5 == stored.md5
        return self.size == stored.size


@dataclass(frozen=True, slots=True)
class Slice:
    """Consecutive rows of an output."""

    output: str
    start: int
    rows: int


@dataclass(frozen=True, slots=True, kw_only=True)
class ParsedTable:
    """What one file, member or tab gives to one dataset."""

    dataset: str
    path: str
    """The file's path without its wrappings, or the member's, such as `all.zip/orders.csv`."""
    member: str = ""
    tab: str | None = None
    series: str = ""
    rule: int | None = None
    """The position of its `[[dataset]]` among the rules in force."""
    rule_rank: int = 0
    """Where several `[[dataset]]` rules share out a workbook's tabs: which of them has this one, from 0."""
    rows: int = 0
    rows_rejected: int = 0
    evidence: str | None = None
    """The ID of the `Evidence` about its types. None for a dump or an empty file, which have no vote."""
    file_schema: str | None = None
    """The ID of its columns as they were written. None for a dump, and for an empty file."""
    slices: tuple[Slice, ...] | None = None
    """Where its rows are. In the catalog, None means that they are not published."""
    page: PageFacts | None = None
    error: ReadingFailure | None = None
    """Why this tab or member failed. It then has no evidence and no rows. The message names them."""
    captures: str = ""
    """A key that is equal for tables whose rules' patterns have captured equal values."""
    stamp: Stamp | None = None
    sketch: str = ""
    """A sample of its rows, captures included, for `tables.datasets.sketch`."""
    deletes: int = 0
    """How many of its rows `delete_when` marks."""
    sparse_columns: tuple[str, ...] = ()
    filled_columns: tuple[str, ...] | None = None
    """The columns that nearly all rows fill. Only the shorter of these two lists is kept, so use `fills`."""
    failed_checks: tuple[FailedCheck, ...] = ()
    """The rule's checks that failed, on the values in the types of `file_schema`."""

    def fills(self, column: str) -> bool:
        """Whether nine in ten of its rows, deletes aside, have a value in this column.

        Ask only of top-level columns that its evidence has. A reading of engine 2 or older fills them all.
        """
        if self.filled_columns is not None:
            return column in self.filled_columns
        return column not in self.sparse_columns

    def path_in(self, file: MirroredFile) -> str:
        """Its file's path in Drive, and then its own inside that zip or tar."""
        return f"{file.drive_path}/{self.member}" if self.member else file.drive_path

    @property
    def where(self) -> str:
        """The start of a message about it, which tells it from the other tables of its file."""
        place = ", ".join(filter(None, [self.member, f"tab {self.tab}" if self.tab else ""]))
        return f"{place}: " if place else ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """What came of reading one version of a file under one set of options."""

    key: str
    """A hash of the bytes, the name, the options and the engine, from `Rulebook.key`."""
    md5: str
    engine: int = 1
    """The `ENGINE_VERSION` of the release that read it."""
    parts: tuple[str, ...] = ()
    """The paths that were found inside its wrappings, since each can match other rules."""
    has_reader: bool = True
    tables: tuple[ParsedTable, ...] = ()
    rejected: tuple[str, ...] = ()
    """The outputs that hold its rejected rows."""
    error: ReadingFailure | None = None
    retry: Literal["by_sweep", "on_request"] | None = None
    """When to read the file again, if it failed through no fault of its bytes.

    `by_sweep` is for such causes as a missing key. `on_request` is for a file that killed its process or took
    too long, which is tried again only when a person asks.
    """

    @property
    def has_failures(self) -> bool:
        """Whether the file has failed as a whole, or in some tab or member."""
        return self.error is not None or any(table.error for table in self.tables)

    @property
    def outputs(self) -> list[str]:
        return [*(each.output for table in self.tables for each in table.slices or ()), *self.rejected]
