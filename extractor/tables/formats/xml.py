"""XML: each occurrence of one element is a row. The file is streamed."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.paths import steps_of
from extractor.tables.formats.sniffing import HEAD_BYTES, peeked
from extractor.tables.formats.sparse_records import any_record_batches
from extractor.tables.formats.xml_parsing import Element, Path, local_name, stream_elements
from extractor.tables.formats.xml_records import Shape, own_values
from extractor.tables.formats.xml_rows import find_rows, several_tables
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table

_PATHS_SHOWN = 8
# The start of a file can mislead: past this many values outside the rows, and more than in them, it has.
_VALUES_OF_ANOTHER_TABLE = 10_000


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    if (source.size or 0) > limits.XML_BYTES:
        raise limits.too_large("For the xml reader, the file", limits.XML_BYTES)
    with peeked(source) as (head, from_the_start):
        if not head.strip():
            return
        path = tuple(map(local_name, steps_of(rule.data_field))) if rule.data_field else find_rows(head, rule)
        is_all = len(head) < HEAD_BYTES
        table = XmlTable(replace(source, open=lambda: io.BytesIO(head)) if is_all else source, rule, path)
        with from_the_start.open() as stream:
            table.survey(stream)
    yield table


class XmlTable(Table):
    has_keys = may_repeat = True

    def __init__(self, source: Source, rule: DatasetRule, path: Path) -> None:
        super().__init__(source, rule)
        self._path, self._shape = path, Shape()
        self._outside = Counter[Path]()
        """How many values lie at each path that is outside the rows."""

    def survey(self, stream: BinaryIO) -> None:
        """Go through the whole file once before any row is given, as the last may show a column's shape."""
        count = 0
        for elements in stream_elements(stream, self.rule, self._is_row, self._pass_over):
            count += len(elements)
            for element in elements:
                self._shape.learn(element)
        self._check_the_rest(count)

    def batches(self, expected: Expected) -> RowBlocks:
        self.dialect = {"data_field": ".".join(self._path)}
        if outside := self._values_outside():
            places = [f"{'.'.join(path)} ({count:,})" for path, count in outside.most_common(_PATHS_SHOWN)]
            if len(outside) > _PATHS_SHOWN:
                places.append(f"and {len(outside) - _PATHS_SHOWN:,} more places")
            self.notes.append(f"Values outside the rows are left out: {', '.join(places)}.")
        with self.source.open() as stream:
            groups = stream_elements(stream, self.rule, self._is_row)
            yield from any_record_batches(map(self._shape.record, chain.from_iterable(groups)))

    def _is_row(self, path: Path) -> bool:
        return _ends_with(path, self._path) if self.rule.data_field else path == self._path

    def _pass_over(self, path: Path, element: Element) -> None:
        if path in self._outside or len(self._outside) < limits.COLUMNS:
            self._outside[path] += own_values(element)

    def _values_outside(self) -> Counter[Path]:
        """The paths outside the rows that hold any values, with how many."""
        return Counter({path: count for path, count in self._outside.items() if count})

    def _check_the_rest(self, rows: int) -> None:
        """Raise if the values outside the rows show that the wrong element was taken for the rows."""
        outside = self._values_outside()
        has_their_parent = any(_ends_with(path, self._path[:-1]) for path in self._outside)
        if not rows and outside and not (self._path[:-1] and has_their_parent):
            raise ParseError(
                "no_such_field",
                f'The file has no element at data_field = "{self.rule.data_field}". Its values are in {{}}. '
                "If it is an error reply from an API, it is no data; otherwise correct the rule.",
                ", ".join(".".join(path) for path, _ in outside.most_common(_PATHS_SHOWN)),
            )
        most = max(outside.values(), default=0)
        if (
            not self.rule.data_field
            and most > max(rows / 2, 1)
            and outside.total() > _VALUES_OF_ANOTHER_TABLE
        ):
            raise several_tables(Counter({self._path: rows, outside.most_common(1)[0][0][:-1]: most}))


def _ends_with(path: Path, end: Path) -> bool:
    """An element's name may hold a dot, which `data_field` also puts between names."""
    return f".{'.'.join(path)}".endswith(f".{'.'.join(end)}")
