"""Reads one version of a file again, on this machine. Nothing is written to the buckets."""

import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from extractor.base.errors import DataError
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import MissingObjectError
from extractor.config.rules import DatasetRule
from extractor.interface.review.files import FileVersion
from extractor.parse.parts import source_gone, stored_copies_of
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook, facts_of
from extractor.tables.bad_cells import listing_up_to
from extractor.tables.engine import parse_file
from extractor.tables.facts.gathering import FileFacts
from extractor.tables.results import NoGoodTableError, TableFailure, TableResult
from extractor.tables.schema import Schema
from extractor.tables.source import Source, Target
from extractor.unwrap import HEAD_BYTES, Member, Options, is_wrapped, unwrap
from extractor.unwrap.by_rule import options_by_rule, paths_of

MAX_BAD_CELLS = 5000
ROW, TAB = "_row", "_tab"


@dataclass
class ParsedPart:
    """What the engine makes of a file, or of one member of an archive."""

    tables: list[TableResult] = field(default_factory=list)
    failures: list[TableFailure] = field(default_factory=list)
    error: DataError | None = None
    """Why it failed, if that was before any table was begun."""
    notes: list[str] = field(default_factory=list)
    outputs: dict[Target, Path] = field(default_factory=dict)

    def rows_of(self, table: TableResult) -> Path | None:
        """The Parquet file with a table's rows."""
        return next((self.outputs[each] for each in table.outputs if each.kind == "table"), None)


@dataclass(frozen=True)
class Rereader:
    """Reads files under some rules, and keeps what it makes in the directory `scratch`."""

    cloud: Cloud
    catalog: Catalog
    rulebook: Rulebook
    scratch: Path

    def parts(self, version: FileVersion) -> Iterator[tuple[str, Source]]:
        """Yield the file under the name "", or else each of its members. Each is valid until the next."""
        path = version.file.drive_path

        def options_for(inner: str) -> Options:
            rule = self.rulebook.rules.apply([version.folder], paths_of(inner)).rule
            return options_by_rule(self.cloud.settings, rule)

        with NamedTemporaryFile(dir=self.scratch) as copy:
            self._download(version, copy)
            is_plain = not is_wrapped(path, copy.read(HEAD_BYTES), options_for(path))
            copy.seek(0)
            if is_plain:
                yield "", self._source(version, path, Path(copy.name))
                return
            with Path(copy.name).open("rb") as stream, closing(unwrap(stream, path, options_for)) as items:
                for item in (item for item in items if isinstance(item, Member)):
                    with NamedTemporaryFile(dir=self.scratch) as member:
                        shutil.copyfileobj(item.stream, member)
                        member.flush()
                        yield item.member, self._source(version, item.path, Path(member.name))

    def parse(self, source: Source) -> ParsedPart:
        """Read a part as the pipeline would, with the datasets' present types as hints."""
        sink, facts = _ScratchSink(self.scratch), FileFacts(is_profiled=True)
        try:
            with listing_up_to(MAX_BAD_CELLS):
                result = parse_file(source, source.applied.rule, self.columns_of, sink, facts)
                facts.finish()
        except NoGoodTableError as error:
            return ParsedPart(failures=error.failures)
        except DataError as error:
            return ParsedPart(error=error)
        return ParsedPart(result.tables, result.failures, notes=result.notes, outputs=sink.paths)

    def columns_of(self, dataset: str, tab: str | None = None) -> Schema | None:
        known = self.catalog.datasets.get(dataset)
        return known.columns if known and known.columns else None

    def _download(self, version: FileVersion, copy: IO[bytes]) -> None:
        for stored in stored_copies_of(self.cloud, version.folder, version.file):
            bucket = self.cloud.archive if stored.bucket == self.cloud.archive.name else self.cloud.pipeline
            with suppress(MissingObjectError), bucket.open(stored) as stream:
                copy.seek(0)
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                return
        raise source_gone(version.file)

    def _source(self, version: FileVersion, path: str, local: Path) -> Source:
        folder, file = version.folder, version.file
        source = Source(
            path,
            local.stat().st_size,
            lambda: local.open("rb"),
            file.export_mime_type or file.mime_type,
            facts_of(folder, file),
            folder=folder,
        )
        return source.under(self.rulebook.apply(folder, file, path).changed(_for_review))


def _for_review(rule: DatasetRule) -> DatasetRule:
    """The rule with each table in one Parquet file, and each row with its place."""
    changes = {"output_format": "parquet", "rows_per_file": None, "metadata_columns": ("row", "tab")}
    return rule.model_copy(update=changes)


class _ScratchOutput:
    compression = "snappy"

    def __init__(self, directory: Path) -> None:
        self._stream = NamedTemporaryFile(dir=directory, delete=False)  # noqa: SIM115
        self.path = Path(self._stream.name)
        self.write, self.close = self._stream.write, self._stream.close

    def discard(self) -> None:
        self._stream.close()
        self.path.unlink(missing_ok=True)


class _ScratchSink:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.paths: dict[Target, Path] = {}

    def open(self, target: Target) -> _ScratchOutput:
        output = _ScratchOutput(self._directory)
        self.paths[target] = output.path
        return output

    def keep(self, target: Target, rows: object) -> bool:
        return False
