"""From a marker to tables and reports."""

import gzip
import json
import random
import zipfile
from decimal import Decimal

import pytest

from tests.flow.rig import Flow, csv, notification, paths_in
from tests.harness import on, push
from tests.unwrap.wrapping import PASSPHRASE, encrypted, key, tarred, zipped

RAGGED = b"n,name\n1,a\n2,b\n3,c,SECRET-CELL,x\n4,d\n5,e\n"


def test_small_files_share_a_job_and_an_object_and_each_gets_a_report(flow):
    flow.commit("day", {"orders.csv": csv(1, 2), "sub/orders.csv": csv(3), "scan.pdf": b"%PDF"})
    (message,) = flow.queue("day")
    assert paths_in(message) == ["orders.csv", "scan.pdf", "sub/orders.csv"] and not flow.is_parsed("day")
    assert flow.deliver(message)[0]["parsed"] and flow.is_parsed("day")

    assert len(flow.names("parsed/")) == 1 and flow.view_rows("orders") == flow.rows("orders")
    assert sorted((row["_path"], row["_row"]) for row in flow.rows("orders")) == [
        ("orders.csv", 2),
        ("orders.csv", 3),
        ("sub/orders.csv", 2),
    ]
    assert flow.column("orders") == [1, 2, 3]
    assert flow.types("orders") == {"n": "INTEGER", "name": "STRING"}
    report = flow.report("day", "orders.csv")
    (table,) = report["parts"][0]["tables"]
    assert (report["format_version"], report["status"]) == (3, "success")
    assert (table["rows_read"], table["rows_written"], table["dialect"]["delimiter"]) == (2, 2, ",")
    assert report["outputs"][0].startswith("parsed/orders/batch=day/orders-")
    assert flow.report("day", "scan.pdf")["status"] == "passed_through"
    assert flow.names("prepared/") == []


def test_the_stages_keep_to_what_their_account_may_touch(flow, world):
    flow.commit("day", {"a.csv": csv(1), "b.zip.gpg": encrypted(zipped(("b.csv", csv(2))))})
    world.box.requests.clear()
    world.storage.history.clear()
    flow.deliver(*flow.queue("day"))
    assert flow.is_parsed("day")
    (archived,) = (change for change in world.storage.history if change.bucket == "archival")
    assert archived.name.startswith("verdicts/")
    touched = {change.name.partition("/")[0] for change in world.storage.history if change is not archived}
    assert touched == {"work", "outputs", "catalog", "tables", "parsed", "schemas", "reports", "status"}
    assert not [
        call for call in world.box.requests if call.name.startswith("state/") or call.service == "drive"
    ]


def test_repeats_change_nothing(flow, world):
    flow.commit("day", {"orders.csv": csv(1), "more.csv.gpg": encrypted(csv(2))})
    messages = flow.queue("day")
    flow.deliver(*messages)
    world.storage.history.clear()
    assert {reply["status"] for reply in flow.deliver(*messages)} == {"skipped"}
    assert flow.preprocess("DAY")["status"] == "skipped"
    assert (flow.take_messages(), world.storage.history) == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        notification("day", ".parsed"),
        notification("day", "deep/.success"),
        notification("day", eventType="OBJECT_DELETE"),
        notification("day", eventType="OBJECT_METADATA_UPDATE"),
        notification("day", bucketId="pipeline"),
    ],
)
def test_other_notifications_are_ignored(flow, world, body):
    flow.commit("day", {"orders.csv": csv(1)})
    world.box.requests.clear()
    reply = flow.preprocess.post(json=body)
    assert (reply["http"], reply["status"], world.box.requests) == (200, "skipped", [])


def test_a_storage_cloud_event_starts_it_too(flow):
    flow.commit("day", {"orders.csv": csv(1)})
    flow.preprocess.post(json={"bucket": "archival", "name": "status/day/.success", "generation": "1"})
    assert len(flow.take_messages()) == 1


def test_bad_requests(flow):
    assert flow.preprocess()["http"] == flow.parse()["http"] == 400
    assert flow.preprocess("nowhere")["http"] == 404
    assert flow.preprocess.post(json=notification("nowhere"))["http"] == 200
    assert flow.parse.post(json=push({"nonsense": 1}))["http"] == 200


def test_with_no_topic_one_call_does_it_all(world):
    flow = Flow(world, PARSE_TOPIC=None)
    flow.commit("day", {"orders.csv": csv(1), "orders 2.csv.gz": gzip.compress(csv(2))})
    reply = flow.preprocess("day")
    assert (reply["status"], reply["parsed"], reply["counts"]["rows"]) == ("success", True, 2)


def test_files_parsed_side_by_side_all_get_their_columns_into_the_schema(world):
    flow = Flow(world, PARSE_TOPIC=None)
    flow.commit("day", {f"{n}/orders.csv": f"n,column_{n % 7}x\n{n},1\n".encode() for n in range(30)})
    assert flow.preprocess("day")["parsed"] and flow.column("orders") == list(range(30))
    assert len(flow.types("orders")) == 8 and {table.num_columns for table in flow.tables("orders")} == {4}


def test_wrapped_files_give_the_plain_file_s_rows(world, monkeypatch):
    monkeypatch.setenv("PARTNER", "theirs")
    rules = '[[dataset]]\npattern = "own*.csv"\nname = "orders"\ngpg_passphrase_env = "PARTNER"'
    flow = Flow(world, rules, GPG_PRIVATE_KEY=key().private, GPG_PASSPHRASE=PASSPHRASE)
    files = {
        "a/orders.csv.gz.gpg": encrypted(gzip.compress(csv(1)), to=["receiver"]),
        "b/orders.csv": gzip.compress(csv(2)),
        "all.zip.gpg": encrypted(zipped(("orders.csv", csv(3)), ("orders.csv", csv(4)), (".DS_Store", b"x"))),
        "more.tgz": gzip.compress(tarred(("../../../orders.csv", csv(5)), ("scan.pdf", b"%PDF"))),
        "own.csv.gpg": encrypted(csv(6), passphrase="theirs"),
    }
    flow.run("day", files)
    assert flow.column("orders") == [1, 2, 3, 4, 5, 6] and flow.is_parsed("day")
    report = flow.report("day", "all.zip.gpg")
    assert [(part["member"], part["unwrapped"]) for part in report["parts"]] == [
        ("orders.csv", ["gpg", "zip"]),
        ("orders (2).csv", ["gpg", "zip"]),
    ]
    assert [each["member"] for each in report["skipped"]] == [".DS_Store"]
    assert "all.zip.gpg/orders (2).csv" in flow.column("orders", "_path")
    assert not [change for change in world.storage.history if change.name.startswith("prepared/")]


@pytest.mark.parametrize(
    ("name", "make", "code"),
    [
        ("bad.csv", lambda: RAGGED, "rejected_rows"),
        ("bad.zip", lambda: zipped(("a/bad.csv", csv(7)), ("b/bad.csv", RAGGED)), "rejected_rows"),
        ("bad.csv.gpg", lambda: encrypted(RAGGED), "rejected_rows"),
        ("bad.csv.gpg", lambda: encrypted(csv(7), passphrase="other"), "wrong_passphrase"),
        (
            "bad.tgz",
            lambda: gzip.compress(tarred(("good.csv", csv(7)), ("b", bytes(3 << 20))))[:-4],
            "truncated",
        ),
    ],
)
def test_a_failed_file_publishes_nothing_and_blocks_no_other(flow, world, capsys, name, make, code):
    (failed,) = flow.run("day", {name: make(), "orders.csv": csv(1)})
    assert (failed["status"], failed["error"]["code"], failed["counts"]["success"]) == ("failed", code, 1)
    assert flow.report("day", name)["error"]["code"] == code
    assert len(flow.names("parsed/")) == 1 and flow.names("schemas/") == ["schemas/orders.json"]
    assert not flow.is_parsed("day")
    if code == "rejected_rows":
        (rejected,) = world.contents("pipeline", "rejected/day/").values()
        assert b"SECRET-CELL" in rejected
    logs = capsys.readouterr().out
    assert any(
        entry["severity"] == "ERROR" and name in entry["message"]
        for entry in map(json.loads, logs.splitlines())
    )
    assert "SECRET-CELL" not in logs + json.dumps(failed)


def test_a_bad_file_is_logged_once_and_read_once_and_a_fix_completes_the_batch(flow, capsys):
    capsys.readouterr()
    flow.run("day", {"bad.csv": RAGGED, "orders.csv": csv(1)})
    flow.run("day", {"orders.csv": csv(3)})
    flow.sweep()
    errors = [line for line in capsys.readouterr().out.splitlines() if '"ERROR"' in line]
    assert [json.loads(line).get("path") for line in errors] == ["bad.csv", None]  # And the sweep's summary.
    assert flow.preprocess("day")["failures"][0]["path"] == "bad.csv" and flow.take_messages() == []
    assert len(flow.run("day", {"bad.csv": csv(2)})) == 1
    assert flow.is_parsed("day") and flow.names("rejected/") == flow.names("prepared/") == []


def test_a_service_failure_is_refused_so_that_it_comes_again(world):
    flow = Flow(world, RETRY_SECONDS=0)
    flow.commit("day", {"orders.csv": csv(1)})
    (message,) = flow.queue("day")
    flow.faults.inject("503", on("read", "raw/"))
    assert flow.parse.post(json=message.envelope())["http"] == 503
    assert flow.names("reports/") == flow.names("work/") == []
    flow.deliver(message)
    assert flow.is_parsed("day")


def test_a_correction_replaces_its_rows_and_drops_what_it_no_longer_gives(world):
    flow = Flow(world, '[[dataset]]\npattern = "paged.csv"\nrows_per_file = 2')
    flow.run(
        "day", {"all.zip": zipped(("a.csv", csv(1)), ("b.csv", csv(2))), "paged.csv": csv(1, 2, 3, 4, 5)}
    )
    assert len(flow.names("parsed/paged/")) == 3
    flow.run("day", {"all.zip": zipped(("a.csv", csv(9))), "paged.csv": csv(6)})
    assert (flow.column("a"), flow.column("b"), flow.column("paged")) == ([9], [2], [6])
    assert flow.holds("day") == {"all.zip": ["shrinks"]}
    flow.decide("accept", "day")
    assert (flow.column("a"), flow.column("b"), flow.column("paged")) == ([9], [], [6])
    assert flow.is_parsed("day")


def test_a_tab_that_is_gone_takes_its_table_along(flow, world):
    tabs = {"North": [["n"], [1]], "South": [["n"], [2]]}
    sheet = world.drive.add_sheet(world.folder("day"), "sales", tabs)
    flow.extract("day")
    flow.run("day")
    assert (flow.column("sales_north"), flow.column("sales_south")) == ([1], [2])
    world.drive.update(sheet, tabs={"North": [["n"], [3]], "East": [["n"], [4]]})
    flow.extract("day", refresh=True)
    flow.run("day")
    assert [flow.column(f"sales_{tab}") for tab in ("north", "south", "east")] == [[3], [], [4]]


def test_a_correction_that_fails_leaves_the_last_good_rows(flow):
    flow.run("day", {"orders.csv": csv(1)})
    flow.run("day", {"orders.csv": RAGGED})
    assert flow.column("orders") == [1] and not flow.is_parsed("day")
    flow.run("day", {"orders.csv": csv(2)})
    assert flow.column("orders") == [2] and flow.is_parsed("day")


def test_new_rules_parse_the_batch_again(flow, world):
    flow.run("day", {"orders.csv": csv(1)})
    renamed = Flow(world, '[[dataset]]\nname = "sales"')
    messages = renamed.queue("day")
    assert flow.column("orders") == [1]
    renamed.deliver(*messages)
    assert (flow.column("orders"), flow.column("sales"), flow.is_parsed("day")) == ([], [1], True)


def test_a_lost_parsed_marker_and_a_cleared_landing_zone_are_no_obstacle(flow, world):
    flow.commit("day", {"orders.csv": csv(1)})
    world.storage.delete("pipeline", "raw/day/orders.csv")
    flow.run("day")
    world.storage.delete("pipeline", "status/day/.parsed")
    flow.sweep()
    assert flow.column("orders") == [1] and flow.is_parsed("day")


def test_bytes_that_are_in_neither_bucket_fail_their_file_until_they_are_back(flow, world):
    flow.commit("day", {"orders.csv": csv(1)})
    for bucket in ("archival", "pipeline"):
        world.storage.delete(bucket, "raw/day/orders.csv")
    assert flow.deliver(*flow.queue("day"))[0]["error"]["code"] == "source_gone"
    flow.run("day")
    flow.sweep()
    assert flow.column("orders") == [1] and flow.is_parsed("day")


@pytest.mark.slow
@pytest.mark.parametrize("rows", [20_000, pytest.param(80_000, id="past what is kept in memory")])
def test_a_big_member_that_a_late_value_widens_is_read_twice(flow, rows):
    body = b"".join(b"%d,%s\n" % (n, b"x" * 1000) for n in range(rows))
    flow.run("day", {"all.zip": zipped(("a.csv", csv(1)), ("orders.csv", b"n,name\n" + body + b"0.5,x\n"))})
    assert flow.report("day", "all.zip")["parts"][1]["tables"][0]["rows_written"] == rows + 1
    assert flow.types("orders")["n"] == "NUMERIC" and flow.column("a") == [1]


def test_a_zips_failure_names_each_bad_member(flow):
    ragged, stale = b"n,v\n1,a\n2,b,c\n3,d\n", b"k,n\na,1\nb,2\nSubtotal,9\nc,4\n"
    flow.run("day", {"all.zip": zipped(("a.csv", ragged), ("orders.csv", csv(1)), ("b.csv", stale))})
    message = flow.report("day", "all.zip")["error"]["message"]
    assert "a.csv: 1 row(s) cannot be read" in message and "b.csv: Row 4 holds" in message
    assert (flow.column("orders"), flow.rows("a"), flow.rows("b")) == ([1], [], [])


@pytest.mark.slow
def test_a_big_zip_inside_another_layer_is_set_aside_and_leaves_nothing(flow, world):
    inner = zipped(("noise.bin", bytes(70 << 20)), ("orders.csv", csv(1)), method=zipfile.ZIP_STORED)
    flow.run("day", {"all.zip.gz": gzip.compress(inner, 1)})
    assert flow.column("orders") == [1] and flow.names("prepared/") == []
    assert any(change.name.startswith("prepared/") for change in world.storage.history)


def test_a_report_of_a_later_format_is_refused_by_name(flow, world):
    flow.commit("day", {"orders.csv": csv(1)})
    world.storage.put("pipeline", "reports/day/orders.csv.json", b"{}", {"format_version": "99"})
    assert "format version 99" in flow.preprocess("day")["error"]["message"]


def test_dumps_with_one_target_name_are_all_kept(world):
    flow = Flow(world, '[[dataset]]\nname = "scans"\nreader = "dump"\ntarget_name = "latest.pdf"')
    flow.run("day", {"a.pdf": b"a", "b.pdf": b"b"})
    stored = world.contents("pipeline", "parsed/scans/batch=day/")
    assert sorted(stored.values()) == [b"a", b"b"] and all(name.endswith("/latest.pdf") for name in stored)


def test_the_longest_names_fit(flow):
    long = "/".join(["é" * 200] * 3)
    flow.run("ü" * 127, {f"{long}/{'ß' * 200}.zip": zipped((f"{long}/\n{'x' * 400}.csv", csv(1)))})
    assert len(flow.names("parsed/")) == 1 and flow.is_parsed("ü" * 127)


@pytest.mark.slow
def test_a_big_table_has_its_own_object_and_is_read_again_to_be_widened(flow, world):
    noise = random.Random(0)
    rows = b"".join(b"%d,x%s\n" % (n, noise.randbytes(500).hex().encode()) for n in range(20_000))
    flow.run("monday", {"orders.zip.gz": gzip.compress(zipped(("orders.csv", b"n,name\n" + rows)), 1)})
    assert world.calls("rewrite")[-1].name.startswith("parsed/orders/")
    flow.run("tuesday", {"orders.csv": b"n,name\n0.5,x\n"})
    assert flow.column("orders") == sorted([Decimal("0.5"), *range(20_000)])
    assert len({table.schema for table in flow.tables("orders")}) == 1


@pytest.mark.parametrize("spoil", [False, True])
def test_big_compressed_text_is_read_to_its_checksum(flow, world, spoil):
    noise = random.Random(0)
    data = gzip.compress(
        b"n,name\n" + b"".join(b"%d,x%x\n" % (n, noise.getrandbits(800)) for n in range(12_000))
    )
    tar_in_disguise = gzip.compress(tarred(("other.csv", csv(1)), ("noise.bin", noise.randbytes(1 << 20))))
    flow.run(
        "day", {"orders.csv.gz": data[:-8] + bytes(8) if spoil else data, "other.csv.gz": tar_in_disguise}
    )
    assert flow.column("other") == [1]
    report = flow.report("day", "orders.csv.gz")
    if spoil:
        assert report["error"]["code"] == "damaged" and not flow.names("parsed/orders/")
    else:
        assert report["parts"][0]["unwrapped"] == ["gzip"] and flow.column("orders") == list(range(12_000))


def test_missing_api_pages_hold_the_batch_back(world, capsys):
    rules = (
        '[[dataset]]\nname = "api"\ndata_field = "items"\ntotal_count_field = "total"\ncursor_field = "next"'
    )
    flow = Flow(world, rules)

    def page(number):
        return json.dumps({"total": 2, "next": "CURSOR-2", "items": [{"n": number}]}).encode()

    (reply,) = flow.run("day", {"page1.json": page(1)})
    assert reply["error"]["code"] == "pages_missing" and not flow.is_parsed("day")
    assert "CURSOR-2" in flow.json("reports/day/.batch")["problems"][0]["message"]
    assert "CURSOR-2" not in capsys.readouterr().out + json.dumps(reply)
    flow.run("day", {"page2.json": page(2)})
    assert flow.is_parsed("day") and flow.names("reports/day/.batch") == []


def test_unrelated_files_of_one_name_are_not_merged_even_when_parsed_together(flow):
    members = ("a/export (1).csv", b"sku,qty\n1,2\n"), ("a/export (2).csv", b"city,people\nNice,3\n")
    flow.run("day", {"all.zip": zipped(*members)})

    assert flow.report("day", "all.zip")["error"]["code"] == "unrelated_columns"
    assert flow.names("parsed/") == []
