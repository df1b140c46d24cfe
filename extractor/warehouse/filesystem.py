"""Shows DuckDB a view's objects as Parquet files, and fetches of each only what DuckDB reads.

DuckDB's own way to a bucket is an extension, which it would have to download.
"""

import io
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import fsspec

from extractor.base.errors import ExtractorError
from extractor.cloud.storage import Bucket
from extractor.store.views import ViewObject
from extractor.tables.schema import Schema
from extractor.warehouse.streams import open_object

KEPT_BYTES = 256 * 2**20
"""DuckDB opens a file several times. Objects that were fetched whole are kept in memory up to this total."""


@dataclass
class _ViewFile:
    stored: ViewObject
    columns: Schema
    must_convert: bool
    lock: threading.Lock = field(default_factory=threading.Lock)
    content: bytes | Path | None = None


class ViewFiles(fsspec.AbstractFileSystem):  # type: ignore[misc]
    protocol = "view"
    cachable = False

    def __init__(self, pipeline: Bucket, scratch: Path) -> None:
        super().__init__()
        self._pipeline, self._scratch = pipeline, scratch
        self._files: dict[str, _ViewFile] = {}
        self._kept_bytes = 0
        self.error: ExtractorError | None = None
        """The last failure, of which DuckDB would pass on only a traceback."""

    def add(self, stored: ViewObject, columns: Schema, constants: Mapping[str, str] = {}) -> str:
        """Make an object readable, and return its path.

        The path holds the object's batch, so a filter on `batch` skips it unopened. DuckDB takes the
        `constants` from the path too, as further columns.
        """
        levels = "/".join(
            f"{name}={_escaped(text)}" for name, text in {"batch": stored.folder, **constants}.items()
        )
        path = f"{self.protocol}://{len(self._files)}/{levels}/rows.parquet"
        must_convert = stored.format != "parquet" or _has_bignumeric(columns)
        self._files[self._strip_protocol(path)] = _ViewFile(stored, columns, must_convert)
        return path

    def glob(self, path: str, **_options: Any) -> list[str]:
        return [path] if self._strip_protocol(path) in self._files else []

    def info(self, path: str, **_options: Any) -> dict[str, Any]:
        if not (file := self._files.get(self._strip_protocol(path))):
            raise FileNotFoundError(path)
        if not file.must_convert:
            return {"name": path, "type": "file", "size": file.stored.size}
        with self._open(path) as stream:
            return {"name": path, "type": "file", "size": stream.seek(0, io.SEEK_END)}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)  # Never, which lets DuckDB keep what it has read.

    def _open(self, path: str, *_arguments: Any, **_options: Any) -> BinaryIO:
        """Open an object. This is the method that fsspec asks each file system to provide."""
        file = self._files[self._strip_protocol(path)]
        try:
            with file.lock:
                return self._stream(file)
        except ExtractorError as error:
            self.error = error
            raise

    def _stream(self, file: _ViewFile) -> BinaryIO:
        if file.must_convert and file.content is None:
            file.content = self._converted(file)
        if file.content is not None:
            return file.content.open("rb") if isinstance(file.content, Path) else io.BytesIO(file.content)
        stream = open_object(self._pipeline, file.stored)
        if isinstance(stream, io.BytesIO) and self._kept_bytes < KEPT_BYTES:
            file.content = stream.getvalue()
            self._kept_bytes += file.stored.size
        return stream

    def _converted(self, file: _ViewFile) -> Path:
        from extractor.warehouse.objects import write_for_duckdb

        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as output:
            write_for_duckdb(self._pipeline, file.stored, file.columns, output)
        return Path(output.name)


def _escaped(text: str) -> str:
    """Percent-encode every byte, so that DuckDB takes no folder's name for null."""
    return "".join(f"%{byte:02X}" for byte in text.encode())


def _has_bignumeric(columns: Schema) -> bool:
    return any(column.type == "BIGNUMERIC" or _has_bignumeric(column.fields) for column in columns)
