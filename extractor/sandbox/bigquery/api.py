"""BigQuery's REST calls for datasets, tables, jobs and short queries."""

import asyncio
import re
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from extractor.sandbox.bigquery.state import BigQuery, JobRecord
from extractor.sandbox.calls import ApiError, HttpReply, Json, json_reply
from extractor.sandbox.exchange import Exchange, Handler
from extractor.sandbox.storage.buckets import Storage

_PARAMETER_TYPES: dict[str, Callable[[str], object]] = {"STRING": str, "INT64": int, "BOOL": "true".__eq__}


class BigQueryApi:
    def __init__(self, state: BigQuery, storage: Storage) -> None:
        self._state, self._storage = state, storage

    def route(self, exchange: Exchange) -> Handler | None:
        call, method = exchange.call, exchange.call.method
        action: Callable[[Exchange, Json], object]
        match method, exchange.segments[3:]:
            case "POST", [name, "datasets"]:
                action = self._insert_dataset
            case "GET", [project, "datasets", dataset]:
                action, name = self._get_dataset, f"{project}.{dataset}"
            case "GET", [project, "datasets", dataset, "tables"]:
                action, name = self._list_tables, f"{project}.{dataset}"
            case "GET" | "PATCH" | "DELETE", [project, "datasets", dataset, "tables", table]:
                actions = {"GET": self._get_table, "PATCH": self._patch_table, "DELETE": self._delete_table}
                action, name = actions[method], f"{project}.{dataset}.{table}"
            case "GET", [project, "datasets", dataset, "tables", table, "rowAccessPolicies"]:
                action, name = self._list_policies, f"{project}.{dataset}.{table}"
            case "POST", [name, "jobs" | "queries" as kind]:
                action = self._insert_job if kind == "jobs" else self._query
            case "GET", [_, "jobs", name]:
                action = self._get_job
            case _:
                return None
        call.operation, call.name = action.__name__.removeprefix("_"), name

        async def handle(exchange: Exchange) -> HttpReply:
            if call.operation in self._state.denied:
                raise ApiError(403, "accessDenied", f"Access Denied: {call.operation} on {call.name}")
            body = await exchange.json()
            result = await asyncio.wrap_future(_on_a_thread(lambda: action(exchange, body)))
            return HttpReply(204) if result is None else json_reply(result)

        return handle

    def _insert_dataset(self, exchange: Exchange, body: Json) -> Json:
        name = f"{exchange.call.name}.{body['datasetReference']['datasetId']}"
        if self._state.datasets.setdefault(name, body) is not body:
            raise ApiError(409, "duplicate", f"Already Exists: Dataset {name}")
        return body

    def _get_dataset(self, exchange: Exchange, _body: Json) -> Json:
        if exchange.call.query.get("datasetView") != "METADATA":
            raise ApiError(
                403, "accessDenied", "Permission bigquery.datasets.getIamPolicy denied on dataset."
            )
        project, _, dataset = exchange.call.name.rpartition(".")
        reference = {"projectId": project, "datasetId": dataset}
        return self._state.dataset(exchange.call.name) | {"datasetReference": reference}

    def _list_tables(self, exchange: Exchange, _body: Json) -> Json:
        dataset = exchange.call.name
        names = self._state.table_names(dataset)
        return {"tables": [{"tableReference": _reference(f"{dataset}.{name}")} for name in names]}

    def _get_table(self, exchange: Exchange, _body: Json) -> Json:
        table = self._state.table(exchange.call.name)
        resource: Json = {
            "tableReference": _reference(exchange.call.name),
            "type": table.kind,
            "labels": table.labels,
            "etag": str(table.etag),
            "schema": {"fields": table.fields},
        }
        if table.clustering:
            resource["clustering"] = {"fields": table.clustering}
        return resource

    def _patch_table(self, exchange: Exchange, body: Json) -> Json:
        with self._state.lock:
            etag = str(self._state.table(exchange.call.name).etag)
            if exchange.call.headers.get("If-Match", etag) != etag:
                raise ApiError(412, "conditionNotMet", "Precondition check failed.")
            if "schema" in body:
                self._state.engine.set_fields(exchange.call.name, body["schema"]["fields"])
            if "clustering" in body:
                table, columns = self._state.table(exchange.call.name), body["clustering"]["fields"]
                if not set(columns) <= {field["name"] for field in table.fields}:
                    raise ApiError(400, "invalid", "A field specified for clustering cannot be found.")
                table.clustering = columns
            return self._get_table(exchange, body)

    def _delete_table(self, exchange: Exchange, _body: Json) -> None:
        self._state.engine.drop(exchange.call.name)

    def _list_policies(self, exchange: Exchange, _body: Json) -> Json:
        names = self._state.table(exchange.call.name).row_policies
        policies = [{"rowAccessPolicyReference": {"policyId": name}} for name in names]
        return {"rowAccessPolicies": policies} if policies else {}

    def _get_job(self, exchange: Exchange, _body: Json) -> Json:
        job = self._state.jobs.get(exchange.call.name)
        if not job and self._state.hides_unused_job_ids:
            raise ApiError(403, "accessDenied", "Permission bigquery.jobs.get denied (or it may not exist).")
        if not job or job.resource["jobReference"].get("location") != exchange.call.query.get("location"):
            raise ApiError(404, "notFound", f"Not found: Job {exchange.call.name}")
        if not job.is_visible:
            raise ApiError(403, "accessDenied", "Access Denied: Permission bigquery.jobs.get denied on job.")
        return _job_resource(job)

    def _insert_job(self, _exchange: Exchange, body: Json) -> Json:
        job, job_id = JobRecord(body), body["jobReference"]["jobId"]
        if not re.fullmatch(r"[\w-]{1,1024}", job_id, re.ASCII):
            raise ApiError(400, "invalid", f"Invalid job ID {job_id}.")
        if self._state.jobs.setdefault(job_id, job) is not job:
            raise ApiError(409, "duplicate", f"Already Exists: Job {job_id}")
        running = _job_resource(job)
        outcome = _on_a_thread(lambda: self._run(job))
        if self._state.answers_at_once:
            return running
        outcome.result()
        return _job_resource(job)

    def _query(self, exchange: Exchange, body: Json) -> Json:
        from extractor.sandbox.bigquery.types import encoded, field_of

        job_id = uuid.uuid4().hex
        reference = {"projectId": exchange.call.name, "jobId": job_id, "location": body.get("location")}
        job = self._state.jobs[job_id] = JobRecord(
            {"jobReference": reference, "configuration": {"query": body}}
        )
        result = self._run(job)
        if job.error:
            raise job.error
        fields = [field_of(each.name, each.type) for each in result.schema]
        rows = [{"f": [encoded(row[each["name"]], each) for each in fields]} for row in result.to_pylist()]
        page = {"schema": {"fields": fields}, "rows": rows, "totalRows": str(len(rows))}
        return {"jobReference": reference, "jobComplete": True, **page}

    def _run(self, job: JobRecord) -> Any:
        """Returns a query's rows."""

        def before(statement: str) -> None:
            job.statements += 1
            self._state.before_statement(statement)

        def bill(scans: dict[str, int]) -> None:
            from extractor.sandbox.bigquery.billing import LEAST_BYTES

            needed = sum(max(size, LEAST_BYTES) for _, size in [*job.scans, *scans.items()])
            if needed > int(limit := asked.get("maximumBytesBilled", needed)):
                message = f"Query exceeded limit for bytes billed: {limit}. {needed} or higher required."
                raise ApiError(500, "bytesBilledLimitExceeded", message)
            job.scans += scans.items()

        asked = job.resource["configuration"][job.kind]
        try:
            if job.kind == "load":
                return self._load(job, asked)
            parameters = {
                each["name"]: _PARAMETER_TYPES[each["parameterType"]["type"]](each["parameterValue"]["value"])
                for each in asked.get("queryParameters", [])
            }
            return self._state.engine.run(
                asked["query"], parameters, before, bill, measures_scans=self._state.measures_scans
            )
        except ApiError as error:
            job.error = error
        finally:
            job.ended.set()

    def _load(self, job: JobRecord, asked: Json) -> None:
        options = (asked.get("parquetOptions"), asked.get("decimalTargetTypes"), asked["writeDisposition"])
        if options != ({"enableListInference": True}, ["NUMERIC", "BIGNUMERIC"], "WRITE_TRUNCATE"):
            raise ApiError(400, "invalid", "The sandbox loads only whole tables of Parquet, with lists.")
        contents = []
        for uri in asked["sourceUris"]:
            bucket, _, name = uri.removeprefix("gs://").partition("/")
            if not (stored := self._storage.get(bucket, name)):
                raise ApiError(404, "notFound", f"Not found: URI {uri}")
            contents.append(stored.content.read())
        self._state.before_load(contents)
        table = asked["destinationTable"]
        self._state.engine.load(f"{table['projectId']}.{table['datasetId']}.{table['tableId']}", contents)
        job.bytes_loaded = sum(map(len, contents))


def _on_a_thread(work: Callable[[], object]) -> Future[object]:
    """A daemon, as a job that a test holds must not keep the process alive."""
    outcome: Future[object] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _reference(table: str) -> Json:
    return dict(zip(("projectId", "datasetId", "tableId"), table.rsplit(".", 2), strict=True))


def _job_resource(job: JobRecord) -> Json:
    status: Json = {"state": "DONE" if job.ended.is_set() else "RUNNING"}
    if job.error:
        status["errorResult"] = {"reason": job.error.reason, "message": job.error.message}
    return job.resource | {"status": status}
