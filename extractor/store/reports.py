"""What each file gave when it was parsed, and from that, how far its batch has come.

A report's metadata holds its key and status, so that one listing tells the state of a whole folder.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from extractor.base.models import Failure, Model
from extractor.cloud.objects import MissingObjectError, StoredObject
from extractor.cloud.storage import JSON, Bucket
from extractor.config.rules import DatasetRule
from extractor.store import layout
from extractor.store.manifest import FORMAT_VERSION, FileEntry, Manifest, Versioned, require_known_format

Status = Literal["success", "passed_through", "failed", "queued", "publishing"]
SUCCESSFUL = ("success", "passed_through")
FINISHED = (*SUCCESSFUL, "failed")

_MAX_SUMMARY_BYTES = 2000


class TableReport(Model):
    """Also holds the dialect, the schema, the columns' original names and the notes."""

    model_config = ConfigDict(extra="allow")

    dataset: str
    tab: str | None = None
    rows_read: int
    rows_written: int
    rows_rejected: int
    page: dict[str, Any] | None = None


class PartReport(Model):
    """The file itself, or one member of an archive."""

    path: str
    member: str = ""
    unwrapped: list[str] = Field(default_factory=list)
    reader: str | None = None
    tables: list[TableReport] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)


class SkippedMember(Model):
    member: str
    reason: str


class Report(Versioned):
    folder: str
    path: str
    execution_id: str
    source_generation: int | None
    rule_set: str
    key: str
    status: Status
    error: Failure | None = None
    """It may quote a cell."""
    parts: list[PartReport] = Field(default_factory=list)
    skipped: list[SkippedMember] = Field(default_factory=list)
    outputs: list[str] = Field(default_factory=list)
    """The file's objects in the pipeline bucket. After a failure, the tables of its last good version."""
    retired: list[str] = Field(default_factory=list)
    """Outputs that it once had. They stay listed, so that one written late by an overtaken run is found."""

    @property
    def tables(self) -> list[TableReport]:
        return [table for part in self.parts for table in part.tables]


class DatasetProblem(Failure):
    dataset: str


class BatchReport(Versioned):
    """Exists only while every file has parsed, and the batch as a whole is still wrong."""

    execution_id: str
    problems: list[DatasetProblem]


def read_report(pipeline: Bucket, folder: str, path: str) -> tuple[Report, StoredObject] | None:
    while stored := pipeline.stat(layout.report(folder, path)):
        with suppress(MissingObjectError):
            return Report.from_bytes(pipeline.download(stored), stored.uri), stored
    return None


def list_reports(pipeline: Bucket, folder: str) -> dict[str, StoredObject]:
    """By object name, the batch's report too. The mirror's account may list them, and no more."""
    return {stored.name: stored for stored in pipeline.list(layout.reports(folder), need_md5=False)}


def write_report(pipeline: Bucket, report: Report, if_generation: int) -> StoredObject:
    metadata = {"format_version": str(FORMAT_VERSION), "key": report.key, "status": report.status}
    datasets = " ".join(sorted({table.dataset for table in report.tables}))
    if len(datasets) <= _MAX_SUMMARY_BYTES and not any(table.page for table in report.tables):
        metadata["summary"] = f"datasets {datasets}"  # Then the end of the batch need not read the report.
    name = layout.report(report.folder, report.path)
    return pipeline.write(
        name, report.to_bytes(), if_generation=if_generation, content_type=JSON, metadata=metadata
    )


def summarised_datasets(stored: StoredObject) -> list[str] | None:
    """None if the report has to be read."""
    return stored.metadata["summary"].split()[1:] if "summary" in stored.metadata else None


def rule_set(rules: Sequence[DatasetRule]) -> str:
    """Defaults are left out, so that a release with a new option parses nothing again."""
    return layout.digest("".join(rule.model_dump_json(exclude_defaults=True) for rule in rules))


def key_of(file: FileEntry, rule_set: str) -> str:
    """Names one version of one file under one rule set."""
    return layout.digest(f"{file.path}\n{file.archival_generation}\n{file.md5}\n{rule_set}")


def status_of(stored: StoredObject | None, key: str) -> str | None:
    """None if there is no report for this key."""
    if stored is None:
        return None
    require_known_format(stored.metadata.get("format_version", FORMAT_VERSION), stored.uri)
    return stored.metadata.get("status") if stored.metadata.get("key") == key else None


def about(path: str, failure: Failure) -> str:
    """The failure's message, led by the file's path."""
    return failure.message if failure.message.startswith(path) else f"{path}: {failure.message}"


def is_parsed(parsed_marker: StoredObject | None, execution_id: str) -> bool:
    return parsed_marker is not None and parsed_marker.metadata.get("execution_id") == execution_id


@dataclass(frozen=True)
class Standing:
    file: FileEntry
    key: str
    report: StoredObject | None

    @property
    def status(self) -> str | None:
        return status_of(self.report, self.key)

    @property
    def settled(self) -> bool:
        """Taking a bad file out of Drive is a way to fix a batch."""
        return self.status in (FINISHED if self.file.status == "removed" else SUCCESSFUL)


@dataclass(frozen=True)
class Survey:
    files: list[Standing]
    batch_report: StoredObject | None

    @classmethod
    def of(cls, manifest: Manifest, found: dict[str, StoredObject], rule_set: str) -> Self:
        """`found` is from `list_reports`."""
        files = [
            Standing(file, key_of(file, rule_set), found.get(layout.report(manifest.folder, file.path)))
            for file in manifest.files
        ]
        return cls(files, found.get(layout.batch_report(manifest.folder)))
