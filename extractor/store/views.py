"""`tables/<dataset>.json`: one version of a dataset, with its schema and its objects, in one write."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pydantic import Field

from extractor.base.models import Model
from extractor.cloud.storage import Bucket
from extractor.config.rules import Mode, OutputFormat
from extractor.store import layout
from extractor.store.manifest import Versioned

FILES_TABLE = "_files"
"""The table that lists the files. No dataset has this name, and no view is stored for it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ViewSource:
    """One table of one file: the file itself, a member of an archive, or a tab."""

    id: str
    """The same in every version, for as long as its rows and their types are."""
    folder: str
    path: str
    """As it is called in Drive, from the child folder down, and then inside its archive."""
    tab: str | None = None
    drive_id: str
    series: str
    stamp: str | None = None
    """The year-first date stamp in its name or its folders', spelled so that later ones sort last."""
    modified_time: datetime
    rows: int
    is_stale: bool = False
    """These are the last good rows of a file whose newest version fails."""
    loaded_at: datetime | None = None
    """When its rows began to count. Format version 2 lacks it, and the view's `committed_at` stands in."""
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    """In a history: the commits that brought this version and that ended it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ViewRun:
    """Consecutive rows of an object that come from one source, in that file's order."""

    source: str
    rows: int


class ViewObject(Model):
    """An object in the pipeline bucket. Its content never changes, and its name is never used again."""

    name: str
    folder: str
    """The value of the column `batch`, which the object itself does not hold."""
    format: OutputFormat
    size: int
    generation: int
    runs: list[ViewRun]
    """All of its rows, in order."""


class TableMode(Model):
    """Which of a dataset's rows an analyst sees. Columns have their clean names."""

    mode: Mode = "append"
    primary_key: tuple[str, ...] = ()
    order_by: str | None = None
    delete_when: dict[str, bool | str] = Field(default_factory=dict)


class View(Versioned):
    """An object holds its own files' columns and fields, in the schema's types. Those it lacks are null.

    A dataset whose last file has gone keeps its view, with no columns and no objects.
    """

    if_damaged = "damaged_view", "Delete it and run `drive-extractor process`."

    dataset: str
    version: int
    """It grows with each commit that changes the dataset, though not by one."""
    committed_at: datetime
    columns: list[dict[str, Any]] = Field(default_factory=list)
    """As in `schemas/<dataset>.json`. `tables.schema.from_bigquery` reads it."""
    shape: TableMode = Field(default_factory=TableMode)
    history_of: str | None = None
    """For `<dataset>_history`: that dataset."""
    sources: list[ViewSource] = Field(default_factory=list)
    """All its sources, including those without rows."""
    objects: list[ViewObject] = Field(default_factory=list)

    def to_bytes(self) -> bytes:
        """Encode the view without indentation, which would be a third of a big one."""
        return self.model_dump_json().encode()


def read_view(pipeline: Bucket, dataset: str) -> View | None:
    found = pipeline.read(layout.view(dataset))
    return found and View.from_bytes(found.data, found.uri)


def list_views(pipeline: Bucket) -> dict[str, int]:
    """The version of each dataset, from one listing."""
    return {
        stored.name.removeprefix(layout.VIEWS).removesuffix(".json"): int(stored.metadata["version"])
        for stored in pipeline.list(layout.VIEWS, need_md5=False)
        if "version" in stored.metadata
    }


def newness(stamp: str | None, modified_time: datetime, path: str, folder: str, drive_id: str) -> str:
    """A text by which the newest file sorts last: by its stamp, and without one by its modified time.

    BigQuery and DuckDB sort text by code point, as Python does, and the separator sorts before all of a name.
    """
    modified = modified_time.astimezone(UTC).strftime("%Y-%m-%dT%H%M%S%f")  # Spelled as a stamp is.
    return "\x01".join((stamp or modified, modified, path, folder, drive_id))
