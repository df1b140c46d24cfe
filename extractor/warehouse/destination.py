"""Where the tables go: the analysts' dataset, and a working dataset beside it that only we need to read.

Working tables hold whole rows. Among the analysts' tables, they would be a way round row access policies.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from extractor.base.errors import ConflictError, SettingsError
from extractor.base.threads import in_parallel
from extractor.cloud.bigquery import BigQueryClient, Json, MissingError, TableMetadata
from extractor.cloud.bigquery_jobs import Jobs
from extractor.cloud.clients import Cloud
from extractor.store import layout
from extractor.store.views import FILES_TABLE
from extractor.warehouse.progress import TABLE_FORMAT, TableProgress, digest_of_refusals, refused_files

WORKING_SUFFIX = "_extractor"
OWNER_LABEL = "drive_extractor"


@dataclass(frozen=True)
class BigQueryNames:
    """The names of one dataset's table, working tables and jobs. Tables have their full names.

    Whatever is made for a turn has its number in its name, and is of no use once that turn is over.
    """

    dataset: str
    table: str
    working_dataset: str
    owner: str
    """A hash that marks the table as this archive's. It is in a label, and in each working table's name."""

    @property
    def ledger(self) -> str:
        return f"{self._stem}_ledger"

    def all_rows(self, turn: int) -> str:
        """The working table that holds every row of a merged table's files, from which the newest are picked.

        It is named after the turn that made it. Later turns keep it up to date.
        """
        return f"{self._stem}_{turn}_all_rows"

    def staging(self, turn: int, digest: str) -> str:
        return f"{self._stem}_{turn}_staging_{digest}"

    def job(self, turn: int, step: str) -> str:
        return f"drive_extractor_{self.owner}_{turn}_{step}"

    def owns(self, table: TableMetadata) -> bool:
        """Whether this deployment made the table."""
        return table.kind == "TABLE" and table.labels.get(OWNER_LABEL) == self.owner

    def turn_of(self, working_table: str) -> int | None:
        """The turn that a table was made for, if it is one of this dataset's."""
        found = re.fullmatch(rf"{re.escape(self._stem)}_(\d+)_(all_rows|staging_\w+)", working_table)
        return int(found[1]) if found else None

    def has_leftovers(self, working_tables: Iterable[str]) -> bool:
        """Whether a turn has left tables behind. At rest, only one of `all_rows` lies beside the ledger."""
        turns = {table: turn for table in working_tables if (turn := self.turn_of(table)) is not None}
        return len(turns) > 1 or any(table != self.all_rows(turn) for table, turn in turns.items())

    @property
    def _stem(self) -> str:
        return f"{self.working_dataset}.{self.dataset}_{self.owner}"


class Destination:
    """The two BigQuery datasets, and the client that reaches them."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.dataset = cloud.settings.bigquery_dataset_path
        self.working_dataset = self.dataset + WORKING_SUFFIX
        self.bigquery = BigQueryClient.connect(cloud, self.dataset.rpartition(".")[0])

    def names(self, dataset: str) -> BigQueryNames:
        table = self.cloud.settings.bigquery_table(dataset)
        return BigQueryNames(
            dataset, table, self.working_dataset, layout.digest(f"{self.cloud.archive.name} {table}")
        )

    @cached_property
    def jobs(self) -> Jobs:
        return Jobs(self.bigquery, self._properties["location"])

    def behind(self, versions: Mapping[str, int], progress: Mapping[str, TableProgress]) -> list[str]:
        """The datasets that need a look: their table is older, or gone, or a run left something behind."""
        tables, working = self._tables(), self.working_tables()
        scratch = self.cloud.pipeline.list(layout.warehouse_scratch(), need_md5=False)
        with_scratch = {layout.scratch_owner(stored.name)[0] for stored in scratch}

        def is_behind(dataset: str) -> bool:
            names, noted = self.names(dataset), progress.get(dataset)
            if not (self.cloud.settings.wants_table(dataset) or names.ledger in working or noted):
                return False
            if not (noted and noted.table == names.table and noted.has(versions[dataset])):
                return True
            if noted.table_format < TABLE_FORMAT:
                return True
            if dataset == FILES_TABLE and noted.refusals_shown != digest_of_refusals(refused_files(progress)):
                return True
            is_missing = noted.needs_table and not (dataset in tables and names.ledger in working)
            return is_missing or dataset in with_scratch or names.has_leftovers(working)

        return [dataset for dataset in versions if is_behind(dataset)]

    def working_tables(self) -> set[str]:
        """List the working tables' full names.

        If there is no working dataset, it is made, with the location and key of the analysts' one.
        """
        try:
            names = self.bigquery.table_names(self.working_dataset)
        except MissingError:
            alike = ("location", "defaultEncryptionConfiguration")
            properties = {key: value for key, value in self._properties.items() if key in alike}
            description = f"drive-extractor's working tables for {self.dataset}. Give nobody access."
            self.bigquery.create_dataset(self.working_dataset, properties | {"description": description})
            names = []
        return {f"{self.working_dataset}.{name}" for name in names}

    def clear(self, names: BigQueryNames, before_turn: int, but: str | None = None) -> None:
        """Delete the working tables and scratch objects of all earlier turns."""
        for table in self.working_tables() - {but}:
            if (turn := names.turn_of(table)) is not None and turn < before_turn:
                self.bigquery.delete_table(table)
        pipeline = self.cloud.pipeline
        scratch = pipeline.list(layout.warehouse_scratch(names.dataset), need_md5=False)
        in_parallel(
            lambda stored: pipeline.delete(stored.name, if_generation=stored.generation),
            [stored for stored in scratch if layout.scratch_owner(stored.name)[1] < before_turn],
        )

    def _tables(self) -> set[str]:
        try:
            return set(self.bigquery.table_names(self.dataset))
        except MissingError:
            raise self._no_dataset() from None

    @cached_property
    def _properties(self) -> Json:
        if found := self.bigquery.dataset(self.dataset):
            return found
        raise self._no_dataset()

    def _no_dataset(self) -> SettingsError:
        name = ":".join(self.dataset.rsplit(".", 1))
        return SettingsError(
            "no_bigquery_dataset",
            f"There is no BigQuery dataset {self.dataset}. Correct BIGQUERY_DATASET, or create it where the "
            f"pipeline bucket is: bq mk --dataset --location=LOCATION {name}",
        )


def not_ours(table: TableMetadata) -> ConflictError:
    """The error for a table that has a dataset's name, and that this deployment did not make."""
    advice = (
        "If it is the external table of release 0.1.0, `terraform apply` removes it; otherwise drop it"
        if table.kind == "EXTERNAL"
        else "Drop or rename it"
    )
    return ConflictError(
        "table_not_ours",
        f"{table.name} exists, and this deployment did not make it, so it is left alone. {advice}, or give "
        "the dataset another `name` in its [[dataset]] rule.",
    )
