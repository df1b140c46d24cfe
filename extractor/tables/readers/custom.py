"""Your own reader: a function that takes a binary stream and yields a dict for each row."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from pkgutil import resolve_name
from typing import Any, BinaryIO

from extractor.base.errors import ExtractorError, SettingsError
from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.readers.table import Expected, RowBlocks, Table, record_batches
from extractor.tables.source import Source


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield CustomTable(source, rule)


class CustomTable(Table):
    def batches(self, expected: Expected) -> RowBlocks:
        function = _load(self.rule.reader or "")
        with self.source.open() as stream:
            yield from record_batches(self._rows(function, stream))

    def _rows(self, function: Callable[[BinaryIO], Iterable[Any]], stream: BinaryIO) -> Iterator[Any]:
        try:
            yield from function(stream)
        except ExtractorError:
            raise
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            raise ParseError(
                "reader_failed",
                f"The reader {self.rule.reader} raised {type(error).__name__} at "
                f"{frame.filename}:{frame.lineno}: {{}}.",
                error,
            ) from None


def _load(name: str) -> Callable[[BinaryIO], Iterable[Any]]:
    try:
        function: Callable[[BinaryIO], Iterable[Any]] = resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise SettingsError(
            "no_such_reader", f"The reader {name} cannot be loaded: {error}. Put its module beside main.py."
        ) from None
    return function
