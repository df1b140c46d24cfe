"""`sync`: what it takes, and how it ends."""

import gzip
import json
import re
import signal
import subprocess
import threading
from subprocess import PIPE

import pytest

from extractor import Pipeline, RunError
from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND, on
from tests.interface.orders import downloads_of_raw_files, names, orders, totals
from tests.unwrap.wrapping import zipped

BROKEN = b'{"a": [1, 2'


def test_it_takes_new_changed_and_removed_files_with_no_wait(world, pipeline):
    north = world.folder("north", {"orders 2026-01-01.csv": orders(0), "orders 2026-01-02.csv": orders(2)})
    world.folder("south", {"sub/orders 2026-01-03.csv.gz": gzip.compress(orders(4))})
    world.folder("empty")

    first = pipeline.sync()
    assert (first.status, [each.folder for each in first.processed]) == ("success", ["north", "south"])
    assert totals(pipeline) == (6, 60)
    assert pipeline.tables()[0].version == 1, "The folders commit together."

    world.drive.update(world.child(north, "orders 2026-01-01.csv"), content=orders(0, amount=100))
    world.drive.delete(world.child(north, "orders 2026-01-02.csv"))
    assert [each.folder for each in pipeline.sync().mirrored] == ["north"]
    assert totals(pipeline) == (4, 220)
    assert downloads_of_raw_files(world) == []
    assert (pipeline.sync().status, pipeline.sync("north").status) == ("skipped", "skipped")
    assert pipeline.status().ok


def test_it_finishes_what_was_mirrored_and_leaves_other_folders_alone(world, pipeline):
    world.folder("north", {"orders 2026-01-01.csv": orders(0)})
    world.folder("south", {"orders 2026-01-02.csv": orders(2)})
    pipeline.extract("north")

    assert pipeline.sync("north").status == "success"
    assert (totals(pipeline), world.marker("south")) == ((2, 20), None)
    assert len(downloads_of_raw_files(world)) == 1


def test_it_works_alone_whatever_topics_a_deployment_has(world, pipeline):
    world.folder("day", {"orders.csv": orders(0)})
    topic = world.box.pubsub.create_topic("jobs")

    Pipeline(parse_topic=topic, extract_topic=topic).sync()

    assert (totals(pipeline), world.calls(service="pubsub")) == ((2, 20), [])


def test_it_honours_the_ready_file(world, pipeline):
    folder = world.folder("day", {"orders.csv": orders(0)})
    careful = Pipeline(ready_file="done")

    assert [(each.name, each.state) for each in careful.sync().waiting] == [("day", "waiting")]
    with pytest.raises(RunError, match='no "done" yet'):
        careful.sync("day")
    assert names(world, "raw/", "outputs/") == []

    world.drive.add_file(folder, "done", b"")
    assert (careful.sync().status, totals(pipeline)) == ("success", (2, 20))


@pytest.mark.parametrize("folder", [None, "day"])
def test_it_waits_for_quiet_only_if_asked(world, pipeline, folder):
    world.folder("day", {"orders.csv": orders(0)})

    assert [each.state for each in pipeline.sync(folder, wait_for_quiet=True).waiting] == ["settling"]
    assert Pipeline(settle_seconds=0).sync(folder, wait_for_quiet=True).status == "success"


def test_it_exits_with_1_only_for_what_it_has_taken(world):
    folder = world.folder("day", {"orders 2026-01-01.csv": orders(0), "stock.json": BROKEN})

    first = world.command("sync")
    world.drive.add_file(folder, "orders 2026-01-02.csv", orders(2))
    second = world.command("sync")

    assert (first.returncode, second.returncode) == (1, 0)
    assert "stock.json" in first.stdout and "stock.json" in second.stdout


@pytest.mark.slow
def test_its_summary_has_the_rows_that_a_partly_held_file_has_given(world, pipeline):
    sales = b"day,amount\n2026-01-01,10\n"
    folder = world.folder("day", {"sales 2026-01-01.csv": sales})
    pipeline.sync()

    archive = zipped(("orders.csv", orders(0, 7)), ("stock.json", BROKEN), ("sales 2026-01-02.csv", sales))
    world.drive.add_file(folder, "all.zip", archive)
    first = world.command("sync").stdout
    world.drive.add_file(folder, "returns.csv", orders(0))
    second = world.command("sync").stdout

    assert "day  1 failed (7 rows)" in first
    assert files_listed(first) == ["all.zip/orders.csv"]
    assert "day  1 parsed, 1 failed (2 rows)" in second
    assert files_listed(second) == ["returns.csv"]


def files_listed(screen):
    return sorted(re.findall(r"^\W*(\w.*\.csv) +\w+ +\d+ *$", screen, re.MULTILINE))


def test_one_folder_that_cannot_be_mirrored_holds_up_no_other_and_is_tried_again_at_once(world, pipeline):
    north = world.folder("north", {"orders 2026-01-01.csv": orders(0)})
    world.folder("south", {"orders 2026-01-02.csv": orders(2)})
    pipeline.sync("north")
    world.drive.update(world.child(north, "orders 2026-01-01.csv"), content=orders(0, amount=100))
    locked = world.drive.add_file(north, "orders 2026-01-03.csv", orders(4), can_download=False)

    with pytest.raises(RunError, match="2026-01-03"):
        pipeline.sync()
    assert totals(pipeline) == (4, 40), "What was read ahead of a batch that never came is not published."

    locked.can_download = True
    assert (pipeline.sync().status, totals(pipeline), pipeline.status().ok) == ("success", (6, 240), True)


@pytest.mark.slow
def test_with_every_it_waits_for_quiet_outlasts_a_failure_and_ends_at_ctrl_c(world, pipeline):
    world.folder("day", {"orders.csv": orders(0)})
    world.faults.inject("forbidden", lambda call: call.service == "drive")
    command, env = [COMMAND, "sync", "--every", "0.1", "--json"], world.env(SETTLE_SECONDS=0.5)

    with subprocess.Popen(command, env=isolated_environment(env), stdout=PIPE, stderr=PIPE) as process:
        rounds = map(json.loads, process.stdout)
        first = next(rounds)
        taken = next(each for each in rounds if each["status"] != "skipped")
        process.send_signal(signal.SIGINT)
        _, log = process.communicate()

    assert [each["state"] for each in first["waiting"]] == ["settling"]
    assert (taken["status"], totals(pipeline)) == ("success", (2, 20))
    assert (process.returncode, log.count(b"ERROR")) == (-signal.SIGINT, 1)


def test_a_folder_that_another_run_is_mirroring_is_not_passed_over_in_silence(world, pipeline):
    world.folder("day", {"orders.csv": orders(0)})
    seen = []

    def sync_meanwhile(_):
        with pytest.raises(RunError) as raised:
            pipeline.sync()
        seen.append(raised.value.code)

    world.faults.before(on("download"), sync_meanwhile)
    pipeline.extract("day")

    assert seen == ["in_progress"]


def test_a_file_that_the_gate_holds_fails_the_sync_until_it_is_accepted(world, pipeline):
    folder = world.folder("day", {"orders.csv": orders(0, count=20)})
    pipeline.sync()
    world.drive.update(world.child(folder, "orders.csv"), content=orders(0))

    reply = pipeline.sync()
    assert (reply.ok, reply.error.code, totals(pipeline)) == (False, "shrinks", (20, 200))
    assert not pipeline.status("orders").ok

    pipeline.accept("day", "orders.csv")
    assert (pipeline.sync().ok, totals(pipeline)) == (True, (2, 20))


@pytest.mark.slow
def test_with_every_it_follows_an_edit_of_the_rules(world, pipeline):
    (world.directory / "extractor.toml").write_text("")
    world.folder("day", {"orders.csv": orders(0)})
    command, env = [COMMAND, "sync", "--every", "0.1", "--json"], world.env(SETTLE_SECONDS=0)

    with subprocess.Popen(command, env=isolated_environment(env), stdout=PIPE) as process:
        rounds = map(json.loads, process.stdout)
        next(each for each in rounds if each["status"] == "success")
        (world.directory / "edited").write_text('[[dataset]]\npattern = "orders*"\nname = "sales"\n')
        (world.directory / "edited").rename(world.directory / "extractor.toml")
        Pipeline().process()
        world.drive.add_file(world.folder("later"), "orders 2.csv", orders(2))
        next(each for each in rounds if each["mirrored"])
        next(rounds)  # This one has begun after the edit, however slow the machine is.
        process.kill()

    assert len(pipeline.query("FROM sales")) == 4


@pytest.mark.slow
def test_it_deletes_old_leftovers_as_no_sweep_may_follow(world, pipeline):
    world.storage.clock_offset = -2 * 86400
    file = world.child(world.folder("day", {"orders.csv": orders(0)}), "orders.csv")
    pipeline.sync()
    [first] = names(world, "outputs/")
    world.drive.update(file, content=orders(0, amount=20))
    pipeline.sync()
    world.storage.put("pipeline", "prepared/day/of-a-killed-run", b"decrypted")
    world.storage.clock_offset = 0

    world.drive.update(file, content=orders(0, amount=30))
    pipeline.sync()

    assert first not in names(world, "outputs/")
    assert (names(world, "prepared/"), totals(pipeline)) == ([], (2, 60))


def test_an_interrupt_in_a_program_stops_the_runs_of_all_folders(world, pipeline, request):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    world.folder("north", {"orders 2026-01-01.csv": orders(0)})
    world.folder("south", {"orders 2026-01-02.csv": orders(2)})
    world.faults.inject("503", on("download"), times=None)
    downloading = set()

    def both_are_downloading(call):
        if on("download")(call):
            downloading.add(call.path)
        return len(downloading) == 2

    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    world.faults.before(both_are_downloading, interrupt)

    with pytest.raises(KeyboardInterrupt):
        Pipeline(retry_seconds=10).sync()

    manifests = world.contents("archival", "manifests/").values()
    assert [json.loads(each)["error"]["code"] for each in manifests] == ["interrupted"] * 2
    world.faults.clear()
    assert (pipeline.sync().status, totals(pipeline)) == ("success", (4, 40))
    assert pipeline.status().ok
