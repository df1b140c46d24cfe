"""Tables of format version 1 are taken over with no call to Drive, no doubled row and no table lost.

In `monday`, one file of orders was removed from Drive, and three files are encrypted. In `rate=5`, the
correction of stock.csv failed.
"""

import itertools
import json
from decimal import Decimal

import pytest

from tests.flow.rig import Flow, GlobReader
from tests.snapshot.buckets import read_snapshot, restore
from tests.unwrap.wrapping import PASSPHRASE

OBJECTS = read_snapshot("format_1_tables.jsonl")
RULES = """
[[dataset]]
pattern = "*.pdf.gpg"
name = "scans"
reader = "dump"

[[dataset]]
pattern = "events*"
output_format = "jsonl"
"""


@pytest.fixture(autouse=True)
def glob_reader(world):
    restore(world, OBJECTS)
    reader = GlobReader(world.storage)
    yield reader
    assert reader.faults == []


def check_tables(flow):
    assert sorted((row["batch"], row["n"]) for row in flow.rows("orders")) == [
        ("monday", 1),
        ("monday", 4),
        ("rate=5", 3),
    ]
    assert flow.column("pay", "code") == ["007", "8"]
    assert flow.column("stock") == [1] and flow.report("rate=5", "stock.csv")["is_stale"]
    assert [*flow.world.contents("pipeline", "parsed/scans/").values()] == [b"%PDF"]
    (events,) = flow.world.contents("pipeline", "parsed/events/").values()
    assert [json.loads(line)["n"] for line in events.splitlines()] == [1, 2]
    assert flow.names("parsed/orders/batch=rate=5") == []


def test_the_next_notification_takes_over_every_folder(world, capsys):
    flow = Flow(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    flow.deliver(*flow.queue("monday"))
    check_tables(flow)
    assert flow.is_parsed("monday") and not world.calls(service="drive")
    assert "orders has lost the 1 row(s) of monday/orders 2026-01-01.csv" in capsys.readouterr().out
    assert not flow.names("reports/monday/orders 2026-01-01")


@pytest.mark.slow
def test_files_that_can_no_longer_be_decrypted_keep_their_rows(world):
    flow = Flow(world, RULES, GPG_PASSPHRASE="another")
    flow.sweep()
    check_tables(flow)
    assert flow.report("monday", "pay.csv.gpg")["error"]["code"] == "wrong_passphrase"

    world.drive.add_folder("later", id="1LaterLaterLaterLaterLater")
    flow.run("later", {"pay.csv": b"n,code,amount\n3,9,19.99\n"})
    assert flow.column("pay", "amount") == [5, 6, Decimal("19.99")]

    with_key = Flow(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    with_key.sweep()
    assert with_key.is_parsed("monday") and {row["_path"] for row in flow.rows("pay")} == {
        "pay.csv",
        "pay.csv.gpg",
    }


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("step", [25, pytest.param(1, marks=pytest.mark.soak)])
def test_a_takeover_that_breaks_off_at_any_request_loses_nothing(world, glob_reader, step):
    flow = Flow(world, RULES, GPG_PASSPHRASE="another", PARSE_TOPIC=None, RETRY_SECONDS=0)
    for number in itertools.count(1, step):
        counter = itertools.count(1)
        outage = flow.faults.inject("503", lambda _: next(counter) >= number, None)  # noqa: B023
        flow.preprocess(sweep=True)
        flow.faults.clear()
        flow.sweep()
        check_tables(flow)
        if not outage.fired:
            break
        flow.lose("")
        for name in world.storage.names("archival", "verdicts/"):  # Release 0.1 wrote none.
            world.storage.delete("archival", name)
        restore(world, OBJECTS)
        glob_reader.start_again()
    assert number > 50


@pytest.mark.parametrize("passphrase", [PASSPHRASE, "another"])
def test_a_dry_run_compares_with_the_old_tables(world, passphrase):
    (world.directory / "extractor.toml").write_text(
        RULES + '[[dataset]]\npattern = "orders*"\nall_text = true'
    )

    done = world.command("process", "--dry-run", "--json", GPG_PASSPHRASE=passphrase)

    tables = {each["dataset"]: each for each in json.loads(done.stdout)["tables"]}
    assert (tables["orders"]["rows_before"], tables["orders"]["rows_after"]) == (4, 3)
    assert "has its column n changed from INTEGER to STRING." in tables["orders"]["columns"]
    assert all(each["rows_before"] == each["rows_after"] for name, each in tables.items() if name != "orders")
    assert world.storage.history == []


def test_a_sweep_deletes_what_was_left_unwrapped_over_a_day_ago(world):
    flow = Flow(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    flow.lose("prepared/")
    world.storage.clock_offset = -25 * 3600
    world.storage.put("pipeline", "prepared/monday/pay-0123456789abcdef/1/pay.csv", b"decrypted")
    world.storage.clock_offset = 0
    world.storage.put("pipeline", "prepared/monday/in-use", b"decrypted")

    flow.sweep()

    assert flow.names("prepared/") == ["prepared/monday/in-use"]


def test_a_command_that_lacks_the_rules_changes_nothing(world):
    done = world.command("process")
    assert done.returncode == 1 and "no extractor.toml here" in done.stderr
    assert world.storage.history == []


def test_a_folder_that_has_lost_its_marker_keeps_its_tables(world):
    world.storage.delete("archival", "status/rate=5/.success")
    flow = Flow(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    flow.sweep()
    check_tables(flow)


def test_one_that_has_lost_its_manifests_too_stops_the_takeover(world):
    for name in ("status/rate=5/.success", *world.storage.names("archival", "manifests/rate=5/")):
        world.storage.delete("archival", name)
    flow = Flow(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    assert flow.preprocess(sweep=True)["error"]["code"] == "missing_manifest"
    assert flow.names("parsed/orders/batch=rate=5/") and not flow.names("catalog/")
