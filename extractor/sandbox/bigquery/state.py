"""What BigQuery holds, and the handles that tests use. It imports DuckDB only once it is asked for rows."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from extractor.sandbox.bigquery.tables import DATASET, TableDirectory
from extractor.sandbox.calls import ApiError, Json

if TYPE_CHECKING:
    from extractor.sandbox.bigquery.engine import SqlEngine


@dataclass
class JobRecord:
    resource: Json
    ended: threading.Event = field(default_factory=threading.Event)
    error: ApiError | None = None
    statements: int = 0
    bytes_loaded: int = 0
    scans: list[tuple[str, int]] = field(default_factory=list)
    """Each table that a statement has read, and how many bytes of it."""
    is_visible: bool = True
    """False for a job of another account."""

    @property
    def kind(self) -> str:
        return "load" if "load" in self.resource["configuration"] else "query"


class BigQuery(TableDirectory):
    """The tables, their rows and the jobs."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs: dict[str, JobRecord] = {}
        self.before_statement: Callable[[str], object] = lambda _sql: None
        """Called on the job's thread. It may look at the tables, wait, or raise an `ApiError` to fail it."""
        self.before_load: Callable[[list[bytes]], object] = lambda _objects: None
        """The same for a load, with its Parquet objects."""
        self.answers_at_once = False
        """If true, a new job is reported as running, and has to be asked after."""
        self.denied: set[str] = set()
        """Operations, such as `insert_job`, that get a 403."""
        self.hides_unused_job_ids = False
        """If true, asking after a job that does not exist gets a 403, and not a 404."""
        self.measures_scans = False
        """If true, each job's `scans` have their sizes. That takes time."""
        self._engine: SqlEngine | None = None

    @property
    def engine(self) -> "SqlEngine":
        from extractor.sandbox.bigquery.engine import SqlEngine

        with self.lock:
            self._engine = self._engine or SqlEngine(self)
            return self._engine

    def rows(self, table: str, dataset: str = DATASET) -> list[Json]:
        return self.query(f"SELECT * FROM `{dataset}.{table}`")

    def query(self, sql: str) -> list[Json]:
        """Run a script, without a job or a hook. Returns the rows of its last statement."""
        return list(self.engine.run(sql, {}, lambda _sql: None).to_pylist())
