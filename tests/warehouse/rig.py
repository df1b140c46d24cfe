"""A pipeline bucket and a BigQuery, either of which may be the sandbox's, another emulator's or Google's."""

from datetime import UTC, datetime
from decimal import Decimal

from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.config.settings import Settings
from extractor.store.views import list_views
from extractor.warehouse.query import run_query
from extractor.warehouse.sync import catch_up
from tests.warehouse.views import commit


def connect(env, **settings):
    values = {name.lower(): value for name, value in (env | settings).items() if value is not None}
    return Cloud.connect(Settings(_env_file=None, **values))


def unordered(rows):
    """Rows in a form that is equal for equal values, whichever engine gave them in whichever order."""

    def plain(value):
        match value:
            case dict():
                return sorted((name, plain(item)) for name, item in value.items())
            case list():
                return [plain(item) for item in value]
            case Decimal():
                return format(value, ".38f")
            case datetime() if value.tzinfo:
                return value.astimezone(UTC).isoformat()
        return value

    return sorted((plain(row) for row in rows), key=repr)


class Rig:
    """`client` is Google's own, as an analyst would use it."""

    def __init__(self, env, dataset, client, box=None):
        self.env, self.dataset, self.client, self.box = (
            env | {"BIGQUERY_DATASET": dataset},
            dataset,
            client,
            box,
        )
        self.cloud = connect(self.env)

    def commit(self, dataset, schema, files, **options):
        return commit(self._put, dataset, schema, files, **options)

    def catch_up(self, **settings):
        cloud = connect(self.env, **settings) if settings else self.cloud
        return catch_up(cloud, list_views(self.cloud.pipeline))

    def deliver(self, *arguments, **options):
        view = self.commit(*arguments, **options)
        assert self.catch_up() == {}
        return view

    def sql(self, sql):
        return [dict(row) for row in self.client.query_and_wait(sql)]

    def in_bigquery(self, table, columns="* EXCEPT (_extractor_source)"):
        return self.sql(f"SELECT {columns} FROM `{self.dataset}.{table}`")

    def in_duckdb(self, table, columns="*"):
        with run_query(self.cloud.pipeline, f'SELECT {columns} FROM "{table}"') as result:
            return result.read_all().to_pylist()

    def expect(self, table, names, *rows):
        """Both engines hold these rows, given as tuples of the named columns."""
        expected = unordered(dict(zip(names.split(", "), row, strict=True)) for row in rows)
        assert unordered(self.in_bigquery(table, names)) == expected
        assert unordered(self.in_duckdb(table, names)) == expected

    def fields(self, table):
        return {field.name: field for field in self.client.get_table(f"{self.dataset}.{table}").schema}

    def leftovers(self):
        """All that is neither a ledger nor a merged table's rows."""
        working = [table.table_id for table in self.client.list_tables(f"{self.dataset}_extractor")]
        scratch = [each.name for each in self.cloud.pipeline.list("warehouse/scratch/")]
        rows = [name for name in working if name.endswith("_all_rows")]
        older = [
            name for name in rows if sum(n.rsplit("_", 3)[0] == name.rsplit("_", 3)[0] for n in rows) > 1
        ]
        return [name for name in working if "_staging_" in name] + older + scratch

    def _put(self, name, data, metadata):
        if self.box:  # Out of the way of the faults and of the count of requests.
            self.box.storage.put("pipeline", name, data, metadata)
        else:
            generation = generation_of(self.cloud.pipeline.stat(name))
            self.cloud.pipeline.write(name, data, if_generation=generation, metadata=metadata or {})


def local_client(project, origin):
    return bigquery.Client(project, AnonymousCredentials(), client_options={"api_endpoint": origin})


def sandbox_rig(box):
    return Rig(box.env(), "sandbox.drive", local_client("sandbox", box.origin("bigquery", "analyst")), box)
