"""How far BigQuery has come with each dataset, as an empty object's metadata, so that one listing tells all.

It is a note for people and for the sweep. What a table really holds is in its ledger.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic import Field

from extractor.base.errors import DataError, PreconditionError
from extractor.base.models import Failure, Model
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject, generation_of
from extractor.store import layout
from extractor.store.views import FILES_TABLE

TABLE_FORMAT = 2
"""The version of the tables' layout. Raising it has each table looked at, even if its view is the same."""
FILE_NOT_LOADED = "file_not_loaded"
"""The code of a table that has caught up but for the files that BigQuery refuses."""
LONGEST_PAUSE = timedelta(days=1)


class FilesRefusedError(DataError):
    """A table has caught up but for the files that BigQuery refuses."""

    files: list[str]
    """The `file_key` of each."""


def file_key(dataset: str | None, folder: str, path: str, tab: str | None) -> str:
    """Name one file, member or tab of a dataset by a hash, which is short enough for an object's metadata."""
    return layout.digest(ascii((dataset, folder, path, tab)))


class TableProgress(Model):
    """How far one table has come, and why its last update failed if it did."""

    table: str
    """`project.dataset.table`."""
    version: int = 0
    """The version of the view that the table has, or 0 if it has none yet."""
    needs_table: bool = True
    """False for a dataset that has lost its files before it got a table."""
    failure: Failure | None = None
    """Why the last try failed, if it did."""
    changed_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When the table reached its version, or when this failure first came."""
    table_format: int = 1
    costly_try: str | None = None
    """If trying again would cost money or a load: a hash of all that the failed try depended on."""
    tried_at: datetime | None = None
    """When that try was."""
    refused: list[str] = Field(default_factory=list)
    """The `file_key` of each file whose rows the table lacks, because BigQuery has refused them."""
    refusals_shown: str | None = None
    """For `_files`: the `digest_of_refusals` that it lists."""

    def has(self, version: int) -> bool:
        """Whether the table has reached this version, and its last update did not fail."""
        return self.version >= version and not self.failure

    def should_wait(self, costly_try: str, now: datetime) -> bool:
        """Whether it is too early to repeat a try. The pause is as long as the failure has lasted."""
        if costly_try != self.costly_try or self.tried_at is None:
            return False
        return now < self.tried_at + min(self.tried_at - self.changed_at, LONGEST_PAUSE)

    @classmethod
    def of(cls, stored: StoredObject) -> Self:
        return cls.model_validate_json(stored.metadata["progress"])


def read_progress(cloud: Cloud) -> dict[str, TableProgress]:
    """Read each dataset's progress with one listing. One that has never been tried is left out."""
    listed = cloud.pipeline.list(layout.warehouse_progress(), need_md5=False)
    return {each.name.removeprefix(layout.warehouse_progress()): TableProgress.of(each) for each in listed}


def refused_files(progress: Mapping[str, TableProgress]) -> frozenset[str]:
    """The `file_key` of each file that BigQuery has refused, for any table."""
    return frozenset(key for noted in progress.values() for key in noted.refused)


def digest_of_refusals(refused: Collection[str]) -> str | None:
    return layout.digest(" ".join(sorted(refused))) if refused else None


def worth_telling(failures: Mapping[str, Failure]) -> dict[str, Failure]:
    """These failures by table, without that of `_files` if a dataset's has the same cause."""
    codes = {failure.code for name, failure in failures.items() if name != FILES_TABLE}
    return {name: it for name, it in failures.items() if name != FILES_TABLE or it.code not in codes}


def record_progress(cloud: Cloud, dataset: str, tried: TableProgress) -> None:
    """Note that a version arrived, or failed to. Writes only news, and never goes back to an older one."""
    name = layout.warehouse_progress(dataset)
    while True:
        stored = cloud.pipeline.stat(name)
        noted = TableProgress.of(stored) if stored else None
        noted = noted if noted and noted.table == tried.table else None
        reached = noted.version if noted else 0
        news = tried.model_copy(update={"version": reached}) if tried.failure else tried
        if noted and noted.failure and news.failure and noted.failure.code == news.failure.code:
            news.changed_at = noted.changed_at
        if noted and news.failure and not news.refused:  # The table is as it was, and still lacks those.
            news.refused = noted.refused
        is_noted_already = noted and noted.model_copy(update={"changed_at": news.changed_at}) == news
        if reached > tried.version or is_noted_already:
            return
        try:
            metadata = {"progress": news.model_dump_json()}
            cloud.pipeline.write(name, if_generation=generation_of(stored), metadata=metadata)
            return
        except PreconditionError:
            continue


def forget_progress(cloud: Cloud, dataset: str) -> None:
    """Delete the progress of a dataset that has no table, and is not to have one."""
    if stored := cloud.pipeline.stat(layout.warehouse_progress(dataset)):
        with suppress(PreconditionError):
            cloud.pipeline.delete(stored.name, if_generation=stored.generation)
