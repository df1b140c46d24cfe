"""What every reader gives the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import pyarrow as pa

from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.results import LeftOut, PageFacts
from extractor.tables.source import Source
from extractor.tables.text_rows import TextRow
from extractor.tables.types.structure import split_records
from extractor.tables.types.values import Values

BATCH_RECORDS = 4096
_FIRST_RECORDS = 500
_BATCH_BYTES = 8 * 2**20
_END = pa.RecordBatch.from_arrays([], [])


@dataclass(frozen=True)
class Rejected:
    line: int
    reasons: Sequence[str]
    row: str
    ragged: TextRow | None = None
    """Its fields, if only their number is wrong. It may yet turn out to be a note or a total."""
    number: int | None = None
    """As a spreadsheet shows the file, where a quoted line break above it can set that apart from `line`."""

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)


@dataclass
class RowBlock:
    names: Sequence[str]
    """As the file spells them; they may be empty or repeat."""
    columns: Sequence[Values]
    size: int
    lines: Callable[[], Sequence[int] | pa.Array]
    """Each row's number, from 1: as a spreadsheet shows the file, or else its record's. Gives `_row`."""
    rejected: list[Rejected] = field(default_factory=list)
    line_of: Callable[[int], int] = int
    """The line on which the row of a given number starts. The two differ below a quoted line break."""
    is_late: bool = False
    """It shows that earlier blocks lack its rows, or hold too many. A second pass has them right."""


RowBlocks = Generator[RowBlock, None, None]
Expected = Callable[[], tuple[pa.StructType, list[str]]]
"""Tells a reader the types that the engine can take ready decoded, and the columns that it leaves out."""


class Table(ABC):
    typed = False
    """Whether the format has types of its own, so that its strings are text."""
    has_keys = False
    """Whether each record names its own fields, as in JSON."""
    may_repeat = False
    """Whether a field of one value may be a list in other files, as in XML."""

    def __init__(self, source: Source, rule: DatasetRule, tab: str | None = None) -> None:
        self.source, self.rule, self.tab = source, rule, tab
        self.dialect: dict[str, str | int | bool | None] = {}
        self.trim = bool(rule.trim)
        self.notes: list[str] = []
        self.left_out = LeftOut()
        self.page: PageFacts | None = None
        self.problems: list[ParseError] = []
        """Those that did not stop the reading. The table fails with all of them at its end."""
        self.totals: set[int] | None = None
        """The numbers of the rows that an earlier pass has found to be totals."""

    @abstractmethod
    def batches(self, expected: Expected) -> RowBlocks:
        """Read the table from its start, filling in the attributes above. Called up to three times."""

    def close(self) -> None:  # noqa: B027
        """Free what it holds."""


def record_batch(records: Sequence[Any], lines: Sequence[int], rejected: Iterable[Rejected] = ()) -> RowBlock:
    """A value that is no record becomes one, with the field `value`."""
    rows = [record if isinstance(record, dict) else {"value": record} for record in records]
    return RowBlock(*split_records(rows), len(rows), lambda: lines, list(rejected))


def record_batches(records: Iterator[Any]) -> RowBlocks:
    """An Arrow batch among the records stands for its rows."""
    group: list[Any] = []
    start, size = 1, 0
    for record in chain(records, [_END]):
        is_record = not isinstance(record, pa.RecordBatch)
        if is_record:
            size = size if group else _batch_size(record, is_first=start == 1)
            group.append(record)
        if group and (len(group) == size or not is_record):
            yield record_batch(group, range(start, start + len(group)))
            group, start = [], start + len(group)
        if not is_record and len(record):
            yield arrow_batch(record, start)
            start += len(record)


def _batch_size(record: object, *, is_first: bool) -> int:
    """Fewer of large records. A small first batch lets a reader learn the types early."""
    return max(1, min(_FIRST_RECORDS if is_first else BATCH_RECORDS, _BATCH_BYTES // len(repr(record))))


def arrow_batch(batch: pa.RecordBatch, first_line: int) -> RowBlock:
    return RowBlock(
        batch.schema.names, batch.columns, len(batch), lambda: range(first_line, first_line + len(batch))
    )
