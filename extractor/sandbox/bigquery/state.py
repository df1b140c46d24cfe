"""What BigQuery holds, and the handles that tests use. It imports DuckDB only once it is asked for rows."""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from extractor.sandbox.calls import ApiError, Json

if TYPE_CHECKING:
    from extractor.sandbox.bigquery.engine import Engine

DATASET = "sandbox.drive"

_etags = itertools.count()


@dataclass
class Table:
    fields: list[Json]
    kind: str = "TABLE"
    labels: dict[str, str] = field(default_factory=dict)
    row_policies: list[str] = field(default_factory=list)
    """Their names. They hide nothing here, but they go when the table is replaced."""
    etag: int = field(default_factory=lambda: next(_etags))

    def set_fields(self, fields: list[Json]) -> None:
        self.fields, self.etag = fields, next(_etags)


@dataclass
class Job:
    resource: Json
    ended: threading.Event = field(default_factory=threading.Event)
    error: ApiError | None = None
    statements: int = 0
    bytes_loaded: int = 0
    is_visible: bool = True
    """False for a job of another account."""

    @property
    def kind(self) -> str:
        return "load" if "load" in self.resource["configuration"] else "query"


class BigQuery:
    """Datasets are named `project.dataset`, and tables `project.dataset.table`."""

    def __init__(self) -> None:
        self.datasets: dict[str, Json] = {DATASET: {"location": "EU"}}
        self.tables: dict[str, Table] = {}
        self.jobs: dict[str, Job] = {}
        self.before_statement: Callable[[str], object] = lambda _sql: None
        """Called on the job's thread. It may look at the tables, wait, or raise an `ApiError` to fail it."""
        self.answers_at_once = False
        """If true, a new job is reported as running, and has to be asked after."""
        self.denied: set[str] = set()
        """Operations, such as `insert_job`, that get a 403."""
        self.lock = threading.RLock()
        self._engine: Engine | None = None

    @property
    def engine(self) -> "Engine":
        from extractor.sandbox.bigquery.engine import Engine

        with self.lock:
            self._engine = self._engine or Engine(self)
            return self._engine

    def table_names(self, dataset: str = DATASET) -> list[str]:
        self.dataset(dataset)
        with self.lock:
            split = [name.rpartition(".") for name in self.tables]
        return sorted(name for parent, _, name in split if parent == dataset)

    def rows(self, table: str, dataset: str = DATASET) -> list[Json]:
        return self.query(f"SELECT * FROM `{dataset}.{table}`")

    def query(self, sql: str) -> list[Json]:
        """Run a script, without a job or a hook. Returns the rows of its last statement."""
        return list(self.engine.run(sql, {}, lambda _sql: None).to_pylist())

    def dataset(self, name: str) -> Json:
        if name not in self.datasets:
            raise ApiError(404, "notFound", f"Not found: Dataset {name}")
        return self.datasets[name]

    def table(self, name: str) -> Table:
        if found := self.tables.get(name):
            return found
        raise ApiError(404, "notFound", f"Not found: Table {name}")
