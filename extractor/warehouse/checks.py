"""What `doctor` asks of BigQuery. It changes nothing."""

from typing import Literal

from extractor.base.threads import in_parallel
from extractor.cloud.bigquery import DeniedError
from extractor.cloud.clients import Cloud
from extractor.store.views import list_views
from extractor.warehouse.destination import Destination, not_ours
from extractor.warehouse.progress import read_progress

DoctorFinding = tuple[Literal["ok", "warning"], str]


def check_bigquery(cloud: Cloud, member: str) -> DoctorFinding:
    """Check that this account can query the dataset, and that the tables in it are this deployment's.

    `member` is the account as a grant names it. Raises an error for whatever must be mended.
    """
    destination = Destination(cloud)
    bigquery, dataset = destination.bigquery, destination.dataset
    wanted = [name for name in list_views(cloud.pipeline) if cloud.settings.wants_table(name)]
    try:
        location = destination.jobs.location
        bigquery.rows("SELECT 1 AS one", location)
        tables = in_parallel(lambda name: bigquery.table(destination.names(name).table), wanted, 8)
    except DeniedError:  # A deployment grants it to another account than the one that reads Drive.
        verdict: DoctorFinding = (
            "warning",
            f"This account may not use {dataset}. Only preprocess, parse and `process` need to. To allow it, "
            f"grant {member} roles/bigquery.jobUser on the project, and roles/bigquery.dataOwner on "
            f"{dataset} and {destination.working_dataset}.",
        )
    else:
        for name, table in zip(wanted, tables, strict=True):
            if table and not destination.names(name).owns(table):
                raise not_ours(table)
        count = sum(table is not None for table in tables)
        verdict = (
            "ok",
            f"{dataset} is in {location}, runs queries, and has {count} of {len(wanted)} table(s).",
        )
    for noted in read_progress(cloud).values():
        if noted.failure:
            return "warning", f"The last try at {noted.table} failed: {noted.failure.message}"
    return verdict
