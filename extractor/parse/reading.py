"""Reads one file of a job, part by part, into a reading for the catalog and details for its report."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import count
from typing import Literal

from extractor.base.errors import DataError, ExtractorError, SettingsError
from extractor.base.models import Failure
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import MissingObjectError, StoredObject
from extractor.config.rules import DatasetRule
from extractor.parse.copies import LocalCopy
from extractor.parse.outputs import JobOutputs, PartSink
from extractor.parse.parts import Opener, Part, Unwrapper, source_gone, stored_copies_of
from extractor.store.catalog import HISTORY_SUFFIX
from extractor.store.jobs import Details, ParseJob, ReadFile, Result, Task, evidence_id, file_schema_id
from extractor.store.readings import ParsedTable, Reading, ReadingFailure
from extractor.store.reports import FailedTable, PartReport, SkippedMember, TableReport
from extractor.store.rulebook import DEFAULT_METADATA_COLUMNS, Rulebook, facts_of
from extractor.tables import results
from extractor.tables.datasets.names import dataset_name
from extractor.tables.datasets.series import series_of, stamp_of_file
from extractor.tables.engine import parse_file
from extractor.tables.facts.gathering import FileFacts
from extractor.tables.failures import ParseError, detail_of
from extractor.tables.formats import reader_name
from extractor.tables.results import NoGoodTableError, TableFailure
from extractor.tables.schema import Schema, to_bigquery
from extractor.tables.source import Source
from extractor.unwrap import Options, Skipped
from extractor.unwrap.by_rule import options_by_rule, paths_of

# The bytes may be sound, and a change of secret or of bucket can cure these with no change of rule.
_CURABLE_CODES = {"wrong_key", "wrong_passphrase", "no_key", "bad_private_key", "gpg_missing", "source_gone"}
_ALWAYS_A_TABLE = ("delimited", "json", "jsonl")

SMALL_PART_BYTES = 256 * 2**10
_SMALL_PARTS = threading.Lock()
"""Small parts are parsed one at a time. That is mostly Python, so threads would only fight for its lock."""


class FileReader:
    """Reads one file. What it has done so far can be saved at a deadline, and given to the next reader."""

    def __init__(
        self, cloud: Cloud, rulebook: Rulebook, job: ParseJob, task: Task, outputs: JobOutputs, result: Result
    ) -> None:
        """The file's evidence and file schemas are added to `result`."""
        self._cloud, self._rulebook, self._job = cloud, rulebook, job
        self._file, self._outputs, self._result = task.file, outputs, result
        self._file_schemas = {
            (each.member, each.dataset, each.tab): job.file_schemas[each.file_schema] for each in task.wanted
        }
        self._suffix = HISTORY_SUFFIX if task.file.valid_from else ""
        self._tables: list[ParsedTable] = []
        self._rejected: list[str] = []
        self._paths: list[str] = []
        self._details = Details()
        self._facts = FileFacts(is_profiled=True)
        self._checked: list[tuple[int, TableReport, results.TableResult]] = []
        """Each table that may have checks to finish: its position, its report and its result."""

    def resume(self, earlier: ReadFile) -> None:
        self._tables, self._rejected = [*earlier.reading.tables], [*earlier.reading.rejected]
        self._paths, self._details = [*earlier.reading.parts], earlier.details

    def read(self, copy: LocalCopy | None = None) -> ReadFile:
        """Parse the file, from `copy` if its bytes are at hand, and otherwise from the buckets.

        A fault of the file or of its settings is returned in the reading. Only a service's failure is raised.
        """
        try:
            if copy is None:
                self._read_stored()
            else:
                self._read_parts(copy.open)
        except (DataError, SettingsError) as error:
            is_curable = isinstance(error, SettingsError) or error.code in _CURABLE_CODES
            return self.failure(error, "by_sweep" if is_curable else None)
        self._finish_checks()
        return self.so_far()

    @property
    def parts_done(self) -> int:
        """How many parts a later reader may skip: none if there are checks, which need all the parts."""
        return 0 if self._facts.checked else len(self._details.parts)

    def _finish_checks(self) -> None:
        """Enter the failed checks, which are known only now that every member has been read."""
        self._facts.finish()
        for at, report, result in self._checked:
            self._tables[at] = replace(self._tables[at], failed_checks=tuple(result.failed_checks))
            report.failed_checks, report.bad_cells = result.failed_checks, result.bad_cells

    def so_far(self) -> ReadFile:
        has_reader = any(part.reader for part in self._details.parts)
        reading = replace(self._reading(), has_reader=has_reader, tables=tuple(self._tables))
        return ReadFile.of(self._file.id, reading, self._details)

    def failure(self, error: ExtractorError, retry: Literal["by_sweep", "on_request"] | None) -> ReadFile:
        detail = detail_of(error) if isinstance(error, DataError) else error.message
        reading = replace(self._reading(), error=ReadingFailure.of(error), retry=retry)
        parts = [part.model_copy(update={"tables": []}) for part in self._details.parts if part.failures]
        details = Details(parts=parts, error=Failure(code=error.code, message=detail))
        return ReadFile.of(self._file.id, reading, details)

    def _reading(self) -> Reading:
        parts = tuple(path for path in dict.fromkeys(self._paths) if path != self._file.drive_path)
        key = self._rulebook.key(self._job.folder, self._file, parts)
        return Reading(
            key=key,
            md5=self._file.md5,
            engine=results.ENGINE_VERSION,
            parts=parts,
            rejected=tuple(self._rejected),
        )

    def _read_stored(self) -> None:
        for stored in stored_copies_of(self._cloud, self._job.folder, self._file):
            with suppress(MissingObjectError):
                return self._read_parts(self._opener(stored))
        raise source_gone(self._file)

    def _opener(self, stored: StoredObject) -> Opener:
        bucket = self._cloud.archive if stored.bucket == self._cloud.archive.name else self._cloud.pipeline
        return lambda: bucket.open(stored)

    def _read_parts(self, opener: Opener) -> None:
        done = {each.member for each in self._details.parts} | {each.member for each in self._details.skipped}
        unwrapper = Unwrapper(
            self._cloud, self._job.folder, self._file, opener, self._unwrapping, self._reader_for
        )
        with closing(unwrapper.parts()) as parts:
            for part in parts:
                self._cloud.deadline.check()
                if part.member in done:
                    continue
                if isinstance(part, Skipped):
                    self._details.skipped.append(SkippedMember(member=part.member, reason=part.reason))
                else:
                    self._read_part(part)

    def _unwrapping(self, path: str) -> Options:
        self._paths.append(path)
        rule = self._rulebook.rules.apply([self._job.folder], paths_of(path)).rule
        return options_by_rule(self._cloud.settings, rule)

    def _reader_for(self, path: str) -> str | None:
        rule = self._rulebook.apply(self._job.folder, self._file, path).rule
        return reader_name(path, rule)

    def _read_part(self, part: Part) -> None:
        def wanted(dataset: str, tab: str | None) -> Schema | None:
            dataset += self._suffix
            return self._file_schemas.get((part.member, dataset, tab), self._job.hints.get(dataset))

        self._paths.append(part.path)
        applied = self._rulebook.apply(self._job.folder, self._file, part.path).changed(_with_lineage)
        source, rule = self._source(part).under(applied), applied.rule
        reader = reader_name(part.path, rule, source.content_type)
        is_small = part.size is not None and part.size <= SMALL_PART_BYTES
        sink = PartSink(self._outputs, part.path, self._suffix)
        try:
            with _as_parse_errors(), _SMALL_PARTS if is_small else nullcontext():
                parsed = parse_file(source, rule, wanted, sink, self._facts)
        except NoGoodTableError as error:
            parsed = results.FileResult(reader=reader, failures=error.failures)
        except (DataError, SettingsError) as error:
            # Nothing tells which datasets a workbook that cannot be opened would give, so it fails its file.
            if not (part.member and isinstance(error, ParseError)) or reader == "excel":
                if isinstance(error, ParseError) and reader == "excel":
                    error.position = part.member  # A row is of no use without its tab.
                raise _with_member_name(part, error) from None
            failure = TableFailure(dataset_name(part.path, rule, None, ()), None, source, error)
            parsed = results.FileResult(reader=reader, failures=[failure])
        finally:
            self._rejected += sink.rejected()
        for failure in parsed.failures:
            _with_member_name(part, failure.error)
        self._details.parts.append(_part_report(part, parsed))
        if parsed.failures and not parsed.tables and not part.member:
            raise NoGoodTableError(parsed.failures)
        if self._facts.checked:
            self._checked += zip(count(len(self._tables)), self._details.parts[-1].tables, parsed.tables)
        self._tables += self._tables_of(part, source, parsed, sink)

    def _source(self, part: Part) -> Source:
        folder, file = self._job.folder, self._file
        # `_path` and `_row` find a row again, so a member's path goes on into its archive.
        facts = facts_of(folder, file)
        if part.member:
            facts["path"] = f"{file.drive_path}/{part.member}"
        content_type = file.export_mime_type or file.mime_type
        return Source(part.path, part.size, part.open, content_type, facts, folder=folder)

    def _tables_of(
        self, part: Part, source: Source, parsed: results.FileResult, sink: PartSink
    ) -> list[ParsedTable]:
        if parsed.dump:
            dataset, slices = parsed.dump.dataset + self._suffix, (sink.whole(parsed.dump),)
            return [ParsedTable(dataset=dataset, path=part.path, member=part.member, slices=slices)]
        tables = [self._table(part, each, sink) for each in parsed.tables]
        tables += [
            replace(
                self._table_without_rows(part, each.source, each.dataset, each.tab),
                error=ReadingFailure.of(each.error),
            )
            for each in parsed.failures
        ]
        if not tables and parsed.reader in _ALWAYS_A_TABLE:  # As a snapshot, it says "no rows".
            dataset = dataset_name(part.path, source.applied.rule, None, ())
            return [replace(self._table_without_rows(part, source, dataset, None), slices=())]
        return tables

    def _table_without_rows(self, part: Part, source: Source, dataset: str, tab: str | None) -> ParsedTable:
        """Describe a table as far as its names tell: its dataset, its series, its stamp and its captures."""
        applied = source.applied
        levels = [series_of(part.path, applied.in_path)]
        if applied.in_folder:  # If a column such as the shop comes from the folder's name, that name counts.
            levels.insert(0, series_of(source.folder, applied.in_folder))
        return ParsedTable(
            dataset=dataset + self._suffix,
            path=part.path,
            member=part.member,
            tab=tab,
            series="/".join(filter(None, levels)),
            rule_rank=applied.rule_rank,
            captures=source.captures,
            stamp=stamp_of_file(source),
        )

    def _table(self, part: Part, table: results.TableResult, sink: PartSink) -> ParsedTable:
        bare = self._table_without_rows(part, table.source, table.dataset, table.tab)
        if self._file_schemas.get((part.member, bare.dataset, table.tab), table.columns) != table.columns:
            raise DataError(
                "file_changed",
                "The file gave other values on its second reading. If it has a reader of your own, make that "
                "give the same rows each time.",
            )
        evidence, file_schema = evidence_id(table.evidence), file_schema_id(table.columns)
        self._result.evidence[evidence] = table.evidence
        self._result.file_schemas[file_schema] = table.columns
        return replace(
            bare,
            rows=table.rows_written,
            rows_rejected=table.rows_rejected,
            evidence=evidence,
            file_schema=file_schema,
            slices=sink.slices(table, table.source.applied.rule.rows_per_file),
            page=table.page,
            sketch=table.profile.sketch,
            deletes=table.profile.deletes,
            sparse_columns=table.profile.sparse_columns,
            filled_columns=table.profile.filled_columns,
        )


def _with_lineage(rule: DatasetRule) -> DatasetRule:
    if rule.metadata_columns is not None:
        return rule
    return rule.model_copy(update={"metadata_columns": DEFAULT_METADATA_COLUMNS})


def _with_member_name(part: Part, error: ExtractorError) -> ExtractorError:
    """Put the member's name at the start of the error's message, and return the error."""
    if part.member and isinstance(error, ParseError):
        error.within(part.member)
    elif part.member:
        error.message = f"{part.member}: {error.message}"
    return error


@contextmanager
def _as_parse_errors() -> Iterator[None]:
    """Make whatever the bytes or a reader cause an error of the file."""
    try:
        yield
    except (ExtractorError, MemoryError):
        raise
    except Exception as error:  # A library's message can quote a cell, so it goes only into the report.
        failure = ParseError("reader_failed", f"The reader failed with {type(error).__name__}")
        raise failure.because(str(error), "See the report.") from None


def _part_report(part: Part, parsed: results.FileResult) -> PartReport:
    tables = [
        TableReport.model_validate(
            table.model_dump(mode="json", exclude={"columns", "outputs", "evidence"})
            | {"schema": to_bigquery(table.columns)}
        )
        for table in parsed.tables
    ]
    failures = [
        FailedTable(
            dataset=each.dataset,
            tab=each.tab,
            error=Failure(code=each.error.code, message=each.error.detail),
            bad_cells=each.error.bad_cells,
        )
        for each in parsed.failures
    ]
    return PartReport(
        path=part.path,
        member=part.member,
        unwrapped=list(part.unwrapped),
        reader=parsed.reader,
        tables=tables,
        failures=failures,
        notes=parsed.notes,
    )
