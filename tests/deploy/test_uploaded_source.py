"""One run through all five deployed functions, and what it shows about the grants and the alert."""

import gzip
import io
import re
import subprocess
from decimal import Decimal
from urllib.parse import unquote

import pyarrow.parquet as parquet
import pytest
import requests

from extractor.sandbox import Sandbox
from tests.deploy.cloud_run import Deployment, bare_python
from tests.deploy.deployment import FUNCTIONS, LOCALS
from tests.harness import World
from tests.unwrap.wrapping import PASSPHRASE, encrypted

OWN_FILES = {
    "extractor.toml": b"""
        [[dataset]]
        pattern = "*.log"
        reader = "readers.lines:read"

        [[env.prod.watch]]
        process = "load"
        topic = "arrivals"
    """,
    "readers/lines.py": b"def read(stream):\n    return [{'text': stream.read().decode().strip()}]\n",
}
UPLOADS = ("upload", "start_upload", "upload_chunk", "query_upload")
ALLOWS = {
    "objectUser": {"list", "read", "create", "write"},
    "objectCreator": {"create"},
    "objectViewer": {"list", "read"},
    "legacyBucketReader": {"list"},
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="module")
def deployed(python, tmp_path_factory):
    """After the monitor has found three folders and then a corrected file, and a sweep has run."""
    source, secrets = tmp_path_factory.mktemp("source"), {"GPG_PASSPHRASE": PASSPHRASE}
    with Sandbox() as box, Deployment(box, source, python, OWN_FILES, secrets) as deployment:
        world = deployment.world = World(box, source)
        box.pubsub.create_topic("arrivals")
        secret = encrypted(gzip.compress(b"id,pay\n1,10.50\n"))
        daily = world.folder(
            "daily", {"orders.csv": b"id\n1\n", "pay.csv.gz.gpg": secret, "app.log": b"started\n"}
        )
        box.drive.add_sheet(daily, "budget", {"Sheet1": [["team", "amount"], ["data", 5]]})
        world.folder("big", {name: bytes(64 * 2**20) for name in ("a.pdf", "b.pdf")})
        world.folder("broken", {"cut.csv.gz": gzip.compress(b"id\n1\n")[:-6]})
        deployment.start(SETTLE_SECONDS="0", BIGQUERY_DATASET="sandbox.drive")
        deployment.connect()
        tick(deployment)
        box.drive.update(world.child(daily, "orders.csv"), content=b"id\n1.5\n")
        tick(deployment)
        requests.post(deployment.functions["preprocess"].url, json={"sweep": True}).raise_for_status()
        yield deployment


def tick(deployment):
    requests.post(deployment.functions["monitor"].url).raise_for_status()
    deployment.box.pubsub.wait_until_idle(120)


def rows(deployment, dataset):
    (content,) = deployment.world.contents("pipeline", f"parsed/{dataset}/batch=daily/").values()
    table = parquet.read_table(io.BytesIO(content))
    return table.select([name for name in table.column_names if not name.startswith("_")]).to_pylist()


def accesses(call):
    if call.operation == "rewrite":
        bucket, name = re.search(r"/b/([^/]+)/o/(.+)/rewriteTo/", call.path).groups()
        yield "read", bucket, unquote(name)
    if call.operation in UPLOADS and call.query.get("ifGenerationMatch") == "0":
        access = "create"
    else:
        access = {"list": "list", "stat": "read", "read": "read"}.get(call.operation, "write")
    yield access, call.bucket, call.name


def is_granted(account, access, bucket, name):
    return any(
        (grant["account"], grant["bucket"]) == (account, bucket)
        and access in ALLOWS[grant["role"]]
        and (not grant["prefixes"] or (access != "list" and name.startswith(tuple(grant["prefixes"]))))
        for grant in LOCALS["bucket_grants"].values()
    )


@pytest.mark.slow
@pytest.mark.parametrize("module", ["extractor", "typer", "aiohttp", "openpyxl", "pandas"])
def test_the_interpreter_has_nothing_beyond_the_requirements(python, module):
    done = subprocess.run([python, "-I", "-c", f"import {module}"], capture_output=True, text=True)
    assert f"No module named '{module}'" in done.stderr


@pytest.mark.slow
def test_all_five_functions_take_a_folder_to_its_tables(deployed):
    assert rows(deployed, "orders") == [{"id": Decimal("1.5")}]
    assert rows(deployed, "pay") == [{"id": 1, "pay": Decimal("10.50")}]
    assert rows(deployed, "budget") == [{"team": "data", "amount": 5}]
    assert rows(deployed, "app") == [{"text": "started"}]
    assert [row["id"] for row in deployed.box.bigquery.rows("orders")] == [Decimal("1.5")]
    assert deployed.box.storage.get("pipeline", "status/big/.parsed")
    assert "transfer" in {call.instance for call in deployed.world.calls("download")}
    assert deployed.box.pubsub.messages("projects/sandbox/topics/arrivals")
    assert not any(subscription.dead_letters for subscription in deployed.subscriptions.values())


@pytest.mark.slow
def test_the_grants_allow_every_call_that_was_made(deployed):
    calls = deployed.world.calls(service="storage")
    made = {(call.instance, *access) for call in calls for access in accesses(call)}

    assert {function for function, *_ in made} == FUNCTIONS.keys()
    assert [each for each in sorted(made) if not is_granted(FUNCTIONS[each[0]]["account"], *each[1:])] == []
    assert {FUNCTIONS[call.instance]["account"] for call in deployed.world.calls(service="drive")} == {
        "mirror"
    }
    assert {(call.instance, call.name.rpartition("/")[2]) for call in deployed.world.calls("publish")} == {
        ("monitor", "extract"),
        ("preprocess", "parse"),
        ("preprocess", "arrivals"),
    }


def test_the_parser_can_only_add_verdicts_to_the_archive():
    def allowed(name):
        return {each for each in ALLOWS["objectUser"] if is_granted("parser", each, "archival", name)}

    assert allowed("verdicts/1.json") == {"list", "read", "create"}
    assert allowed("decisions/1.json") == allowed("raw/day/a.csv") == {"list", "read"}


@pytest.mark.slow
def test_nothing_that_stays_would_expire(deployed):
    kept = deployed.box.storage.names("pipeline")
    assert any(name.startswith("state/") for name in kept)
    expiring = {
        name.partition("/")[0] for name in kept if name.startswith(tuple(LOCALS["expiring_prefixes"]))
    }
    assert expiring <= {"work", "rounds"}  # They only spare a repeated delivery its work.


@pytest.mark.slow
def test_one_summary_raises_the_alert_and_names_the_failed_batch(deployed):
    assert LOCALS["log_alerts"]["problems"]["filter"] == ["severity>=ERROR", "jsonPayload.open_problems>0"]

    entries = (entry for name in FUNCTIONS for entry in deployed.logs(name))
    (summary,) = [each for each in entries if each.get("severity") == "ERROR" and each.get("open_problems")]

    assert "broken/cut.csv.gz" in summary["message"]


@pytest.mark.slow
@pytest.mark.parametrize(("job", "function"), [("monitor", "monitor"), ("sweep", "preprocess")])
def test_only_a_scheduled_job_logs_its_heartbeat(deployed, job, function):
    field = re.fullmatch(r"jsonPayload\.(\w+)>=0", LOCALS["heartbeats"][job]["filter"])[1]
    assert {name for name in FUNCTIONS for entry in deployed.logs(name) if field in entry} == {function}
