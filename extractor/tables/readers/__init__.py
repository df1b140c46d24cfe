"""A module for each format. Each is imported only when a file needs it."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from extractor.config.rules import DatasetRule
from extractor.tables.source import Source

if TYPE_CHECKING:
    from extractor.tables.readers.table import Table

_EXTENSIONS = {
    "delimited": (".csv", ".tsv", ".tab", ".psv"),
    "excel": (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "avro": (".avro",),
    "parquet": (".parquet", ".pq"),
    "text": (".txt", ".log"),
}
_CONTENT_TYPES = {
    "text/csv": "delimited",
    "text/tab-separated-values": "delimited",
    "application/json": "json",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "excel",
}


def reader_name(path: str, rule: DatasetRule, content_type: str | None = None) -> str | None:
    """The reader for a file, or None if it is to be passed through."""
    if rule.reader or rule.delimiter:
        return rule.reader or "delimited"
    extension = PurePosixPath(path).suffix.lower().strip()
    by_extension = (name for name, extensions in _EXTENSIONS.items() if extension in extensions)
    return next(by_extension, None) or _CONTENT_TYPES.get(content_type or "")


def read_tables(reader: str, source: Source, rule: DatasetRule, notes: list[str]) -> Iterator["Table"]:
    """The file's tables. What concerns none of them goes to `notes`."""
    module = "custom" if ":" in reader else "json" if reader == "jsonl" else reader
    tables: Iterator[Table] = import_module(f"{__name__}.{module}").tables(source, rule, notes)
    return tables
