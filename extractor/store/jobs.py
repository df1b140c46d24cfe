"""What the stages hand each other: a `ParseJob` for `parse`, and its `Result` for `publish`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

from pydantic import Field, TypeAdapter

from extractor.base.models import Failure, Model
from extractor.base.triggers import Parameters
from extractor.store import layout
from extractor.store.files import MirroredFile
from extractor.store.manifest import Versioned
from extractor.store.readings import ParsedTable, Reading, StoredOutput
from extractor.store.reports import PartReport, SkippedMember
from extractor.tables.evidence import Evidence
from extractor.tables.schema import Schema


@dataclass(frozen=True, slots=True)
class Wanted:
    """One table of a file, and the ID of the file schema that it must be written in."""

    member: str
    dataset: str
    tab: str | None
    file_schema: str


@dataclass(frozen=True, slots=True)
class Task:
    """A file to read: for the first time, or again in the types that the vote has chosen."""

    file: MirroredFile
    wanted: tuple[Wanted, ...] = ()

    @classmethod
    def of(cls, file: MirroredFile, tables: Iterable[ParsedTable]) -> Self:
        """The task of reading a file so that these tables get the file schemas that they name."""
        return cls(
            file,
            tuple(Wanted(it.member, it.dataset, it.tab, it.file_schema) for it in tables if it.file_schema),
        )


class ParseJob(Parameters):
    """Some files of one folder, for one call of `parse`. It carries all that is needed but the rules."""

    folder: str
    revision: int
    tasks: tuple[Task, ...] = Field(min_length=1)
    file_schemas: dict[str, Schema] = Field(default_factory=dict)
    """The file schemas that the tasks name, by ID."""
    hints: dict[str, Schema] = Field(default_factory=dict)
    """The present schemas of the files' likely datasets. Writing in those usually spares a second reading."""
    round: str = ""
    number: int = 0
    jobs_in_round: int = 1
    """The jobs that are sent together make a round. Whoever ends the last one publishes."""
    scope: tuple[str, ...] | None = None
    """The folders that wait for the round. None stands for all."""

    @property
    def concerns_all_folders(self) -> bool:
        """Whether so many folders wait for its round that it names none of them."""
        return self.scope is None

    @property
    def named_folders(self) -> tuple[str, ...]:
        return self.scope or ()


class Details(Model):
    """What a file's report holds beyond the catalog. It may quote cells."""

    parts: list[PartReport] = Field(default_factory=list)
    skipped: list[SkippedMember] = Field(default_factory=list)
    error: Failure | None = None


class ReadFile(Model):
    """One file in a job's result: its reading for the catalog, and the details for its report."""

    file_id: str
    reading: Reading
    details_json: str
    """Its `Details` as JSON text, which takes a fraction of the memory while a big batch waits."""

    @classmethod
    def of(cls, file_id: str, reading: Reading, details: Details) -> Self:
        return cls(file_id=file_id, reading=reading, details_json=details.model_dump_json())

    @property
    def details(self) -> Details:
        return Details.model_validate_json(self.details_json)


class Result(Versioned):
    """What a job has read. It is written once, after every output that it names."""

    files: list[ReadFile] = Field(default_factory=list)
    outputs: dict[str, StoredOutput] = Field(default_factory=dict)
    evidence: dict[str, Evidence] = Field(default_factory=dict)
    file_schemas: dict[str, Schema] = Field(default_factory=dict)

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()


def evidence_id(evidence: Evidence) -> str:
    return _id_of(Evidence, evidence)


@lru_cache(maxsize=256)
def file_schema_id(columns: Schema) -> str:
    return _id_of(Schema, columns)


def tasks_id(tasks: tuple[Task, ...]) -> str:
    return _id_of(tuple[Task, ...], tasks)


def _id_of(kind: Any, value: object) -> str:
    return layout.digest(_adapter(kind).dump_json(value, exclude_defaults=True).decode())


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
