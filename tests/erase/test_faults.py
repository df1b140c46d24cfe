"""An erasure against crashes, outages, and jobs that are late or under way."""

import itertools
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from extractor.base.errors import ExtractorError
from extractor.erase import run
from extractor.mirror.verify import verify
from extractor.sandbox import Sandbox
from extractor.sandbox.functions import isolated_environment
from extractor.status.summary import summarise
from tests.erase.rig import HISTORY, SECRET, Site, payroll, slip
from tests.flow.rig import csv
from tests.flow.test_faults import deployed
from tests.harness import COMMAND, World, on
from tests.unwrap.wrapping import PASSPHRASE, encrypted, zipped

PAST_A_JOB = 700


@pytest.mark.slow
def test_a_job_that_is_delivered_late_finds_nothing_to_read(world):
    site = Site(world, HISTORY)
    site.run("day", {"a/orders.csv": csv(1)})
    site.commit("day", {"orders.csv": slip(2), "stock.csv": csv(3)})
    late = site.queue("day")
    site.trash("day", "orders.csv")

    site.erase("day", "orders.csv")
    site.deliver(*late, *site.queue("day"))

    site.check_erased("day")
    assert site.column("orders") == [1] and site.column("stock") == [3] and site.is_parsed("day")


@pytest.mark.slow
@pytest.mark.parametrize("is_first_batch", [True, False])
def test_a_job_that_holds_the_bytes_is_waited_for(world, is_first_batch):
    site = Site(world, HISTORY, bigquery=True)
    (site.commit if is_first_batch else site.run)("day", {"a/orders.csv": csv(1)})
    site.commit("day", {"orders.csv": payroll(2)})
    jobs, has_read, go_on = site.queue("day"), threading.Event(), threading.Event()
    site.faults.before(on("upload", "outputs/"), lambda _: (has_read.set(), go_on.wait(60)), times=None)

    with ThreadPoolExecutor() as pool:
        delivery = pool.submit(site.deliver, *jobs)
        assert has_read.wait(60)
        site.trash("day", "orders.csv")
        run.erase(site.cloud(), "day", "orders.csv", lambda _: (go_on.set(), delivery.result()))
        assert go_on.is_set()

    site.check_erased("day")
    assert site.column("orders") == site.in_bigquery("orders") == [1]


def unfinished(site):
    return [each for each in summarise(site.cloud()).problems if each.kind == "erasure_unfinished"]


@pytest.mark.slow
def test_status_leaves_an_erasure_alone_while_it_is_under_way_and_outlasts_a_damaged_record(world):
    site, seen = Site(world, bigquery=True), []
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": payroll(2)})
    site.trash("day", "orders.csv")
    world.box.bigquery.before_statement = lambda sql: (
        sql.startswith("DELETE") and seen.append(unfinished(site))
    )
    site.erase("day", "orders.csv")
    assert seen and not any(seen)

    world.storage.put("archival", "erasures/broken.json", b"{")
    assert [each.code for each in unfinished(site)] == ["damaged_erasure"]


@pytest.mark.slow
def test_an_outage_of_bigquery_leaves_it_unfinished_and_the_buckets_clear(world):
    site = Site(world, bigquery=True)
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": payroll(2)})
    site.trash("day", "orders.csv")
    world.box.bigquery.denied = {"insert_job"}

    with pytest.raises(ExtractorError, match="orders may still hold the rows"):
        site.erase("day", "orders.csv")
    assert site.holding() == ["bigquery/sandbox.drive.orders"]
    (finding,) = verify(site.cloud(), "day").problems
    assert finding.cure == "Run `drive-extractor erase day orders.csv --yes` again."
    (problem,) = unfinished(site)
    assert (problem.subject, finding.cure in problem.for_operator) == ("day/orders.csv", True)

    world.box.bigquery.denied = set()
    site.erase("day", "orders.csv")
    assert unfinished(site) == []
    site.check_erased("day")
    assert len(site.records()) == 1


def moved_and_corrected(world):
    site = Site(world, HISTORY, bigquery=True)
    site.run("north", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    item = site.item("north", "orders.csv")
    world.drive.update(item, parent=world.folder("south"), name="pay.csv", content=payroll(3))
    site.run("south")
    world.drive.update(item, trashed=True)
    return site


def is_killed(site, point):
    """Kill the command once that request has taken effect. False if it makes fewer.

    Reads are not counted, since a crash after one leaves what a crash after the request before it leaves.
    """
    numbers, started = itertools.count(1), threading.Event()
    hook = site.faults.after(
        lambda call: call.method != "GET" and next(numbers) == point,
        lambda _: started.wait() and process.kill(),
    )
    env = isolated_environment(site.world.env(**site.settings))
    command = [COMMAND, "erase", "south", "pay.csv", "--yes"]
    process = subprocess.Popen(command, env=env, cwd=site.world.directory, stdout=subprocess.DEVNULL)
    started.set()
    assert process.wait(120) == 0 or hook.fired
    site.faults.clear()
    return bool(hook.fired)


def crash_at(points, directory):
    """Returns at how many of the points there was a request."""
    for count, point in enumerate(points):
        with Sandbox() as box:
            site = moved_and_corrected(World(box, directory))
            if not is_killed(site, point):
                return count
            box.storage.clock_offset += PAST_A_JOB
            if point % 2:  # The deployment goes on meanwhile.
                site.run("north")
                site.run("south")
            site.erase("south", "pay.csv")
            assert site.holding() == [], point
            assert site.column("orders") == site.history("orders") == site.in_bigquery("orders") == [1]
            assert verify(site.cloud(), "north").problems == [], point
            assert all(record["finished_at"] for record in site.records()), point
    return len(points)


@pytest.mark.slow
def test_a_crash_at_some_requests(tmp_path):
    assert crash_at([7, 40], tmp_path) == 2


@pytest.mark.soak
@pytest.mark.timeout(3600)
def test_a_crash_at_every_request(tmp_path):
    points = crash_at(range(1, 1000), tmp_path)
    print(f"erase: killed at each of {points} requests; the next run left no byte each time")
    assert 50 < points < 999


@pytest.mark.slow
def test_notices_that_are_still_unsent_lose_its_column_names_and_keep_the_rest(world):
    site = Site(world, NOTIFY_URL=world.box.webhook_url)
    site.faults.inject("forbidden", lambda call: call.service == "webhook", times=None)
    site.run("day", {"a/orders.csv": csv(1)})
    site.sweep()
    site.run("day", {"orders.csv": payroll(2), "b/orders.csv": csv(3, extra="x")})
    site.run("day", {"orders.csv": None})
    site.sweep()
    assert "pipeline/state/notices/ledger.json" in site.holding()

    site.erase("day", "orders.csv")
    site.faults.clear()

    site.check_erased("day")
    (sent,) = world.box.webhook.texts
    assert "extra" in sent and SECRET not in sent


@pytest.mark.slow
def test_the_deployment_publishes_the_same_batch_at_the_same_time(world):
    site = Site(world, HISTORY, bigquery=True, GPG_PASSPHRASE=PASSPHRASE)
    world.storage.buckets["pipeline"].versioned = False  # As Terraform makes it.
    site.run("other", {"orders.csv": csv(1)})
    page = json.dumps({"data": [{"n": 5, "who": {SECRET: 1}}], "next_cursor": SECRET}).encode()
    site.run("day", {"a/orders.csv": csv(2), "all.zip.gpg": encrypted(zipped(("orders.csv", slip("03"))))})
    site.run("day", {"page.json": page})

    with deployed(site):
        for name in ("all.zip.gpg", "page.json"):
            site.trash("day", name)
            site.erase("day", name)
        site.pubsub.wait_until_idle()

    site.check_erased("day", "other")
    assert site.column("orders") == site.in_bigquery("orders") == [1, 2]


@pytest.mark.slow
def test_a_publisher_that_stalled_takes_back_what_it_writes_late(world):
    site = Site(world)
    world.storage.buckets["pipeline"].versioned = False
    site.run("day", {"orders.csv": csv(1), "pay.csv": payroll(2)})
    site.trash("day", "pay.csv")
    hook = site.faults.before(on("stat", "schemas/pay.json"), lambda _: site.erase("day", "pay.csv"))

    assert site.preprocess("day")["http"] == 200

    assert hook.fired and site.holding() == []


def test_a_file_that_a_failed_run_stored_before_an_erasure_still_arrives_as_new(world):
    site = Site(world)
    site.commit("day", {"pay.csv": payroll(1)})
    world.drive.add_file(site.drive_folder("day"), "orders.csv", csv(2))
    locked = world.drive.add_file(site.drive_folder("day"), "locked.csv", csv(3), can_download=False)
    assert site.extract("day", refresh=True)["status"] == "failed" and site.names("raw/day/orders.csv")
    site.trash("day", "pay.csv")
    site.erase("day", "pay.csv")

    world.drive.delete(locked)
    site.commit("day")

    assert [(each["path"], each["status"]) for each in world.committed("day")["files"]] == [
        ("orders.csv", "new")
    ]
