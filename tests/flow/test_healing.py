"""Objects get deleted, messages lost and rules rolled out in mid-batch. A sweep or `process` mends it."""

import gzip
from datetime import timedelta

import pytest

from tests.flow.rig import Flow, csv, paths_in, sheet
from tests.unwrap.wrapping import encrypted

RAGGED = b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n"
AS_TEXT = '[[dataset]]\ntypes = { amount = "string" }'


@pytest.fixture
def filled(flow):
    flow.run(
        "monday", {"a/orders.csv": csv(1), "b/orders.csv": csv(2), "bad.csv": RAGGED, "scan.pdf": b"%PDF"}
    )
    flow.run("tuesday", {"orders.csv": csv(2.5)})
    return flow


@pytest.mark.slow
@pytest.mark.parametrize(
    "prefixes",
    [
        "reports/monday/a/",
        "reports/",
        "reports/ work/",
        "parsed/",
        "outputs/",
        "outputs/ parsed/",
        "rejected/",
        "schemas/ tables/ status/",
        "catalog/",
        "catalog/exposed",
        "catalog/catalog reports/",
        "",
    ],
)
def test_a_sweep_restores_whatever_is_deleted(filled, glob_reader, prefixes):
    before, version = filled.outcome(), filled.view("orders")["version"]
    for prefix in prefixes.split(" "):
        filled.lose(prefix)
    filled.sweep()
    assert filled.outcome() == before and filled.names("rejected/")
    assert not prefixes or filled.view("orders")["version"] >= version


@pytest.mark.slow
@pytest.mark.parametrize("prefix", ["reports/b/", "outputs/b/"])
def test_a_sweep_restores_a_file_that_has_borrowed_its_format(flow, prefix):
    flow.run("b 2026-03", {"sales.csv": sheet("n,amount", "1,19.99")})
    flow.run("b", {"sales.csv": sheet("n,amount", "2,1.249")})
    flow.run("c", {"stock.csv": csv(3)})  # The results of the last commit are still at hand.
    before = flow.outcome()
    flow.lose(prefix)
    assert len(flow.sweep()) == 1 and flow.outcome() == before


@pytest.mark.slow
def test_a_deleted_report_doubles_nothing_when_its_file_is_then_corrected(filled, glob_reader):
    filled.lose("reports/tuesday/")
    filled.run("tuesday", {"orders.csv": csv(3)})
    assert filled.column("orders") == [1, 2, 3]


def test_process_restores_parsed_and_says_so(filled, world):
    filled.lose("parsed/")
    done = world.command("process", "tuesday")
    assert done.returncode == 0 and "had gone from parsed/" in done.stdout
    assert len(filled.rows("orders")) == 3


def test_a_stray_object_in_parsed_is_removed(filled, world):
    name = filled.names("parsed/orders/")[0]
    world.storage.put(
        "pipeline", "parsed/orders/batch=monday/stray.parquet", world.storage.read("pipeline", name)
    )
    filled.sweep()
    assert len(filled.rows("orders")) == 3


def test_an_idle_sweep_writes_nothing(filled, world):
    filled.sweep()  # It notes that it has raised the alert for the bad file.
    world.storage.history.clear()
    assert filled.sweep() == [] and world.storage.history == []


def test_a_sweep_makes_up_for_a_lost_notification_and_a_lost_job(flow):
    flow.commit("monday", {"orders.csv": csv(1)})
    flow.commit("tuesday", {"orders.csv": csv(2)})
    flow.queue("tuesday")
    flow.sweep()
    assert flow.column("orders") == [1, 2] and flow.outcome()["unparsed"] == []


@pytest.mark.slow
@pytest.mark.parametrize("last", ["old", "new"])
def test_a_rule_edit_in_mid_batch_strands_nothing_and_mixes_no_types(flow, world, glob_reader, last):
    flow.run("before", {"sales.csv": sheet("n,amount", "0,20")})
    flow.commit("day", {f"{n}/sales.csv": sheet("n,amount", f"{n},19.99") for n in range(1, 131)})
    first, second = flow.queue("day")
    edited = Flow(world, AS_TEXT)
    for revision, message in zip(
        (edited, flow) if last == "old" else (flow, edited), (first, second), strict=True
    ):
        revision.deliver(message)
    assert len(flow.rows("sales")) == 131 and flow.is_parsed("day")
    edited.take_messages()
    edited.sweep()
    assert set(flow.column("sales", "amount")) == {"19.99", "20"}


def test_the_code_of_a_user_s_reader_counts_as_an_option(world):
    def use_reader(factor):
        (world.directory / "readers.py").write_text(
            f"def read(stream):\n    yield {{'n': {factor} * int(stream.read())}}\n"
        )
        assert world.command("process").returncode == 0

    flow = Flow(world)
    (world.directory / "extractor.toml").write_text('[[dataset]]\npattern = "*.num"\nreader = "readers:read"')
    flow.commit("day", {"a.num": b"2", "b.csv": csv(1)})
    use_reader(1)
    untouched = flow.names("parsed/b/")
    use_reader(100)
    assert flow.column("a") == [200] and flow.names("parsed/b/") == untouched


def test_a_key_that_comes_later_is_picked_up_and_one_that_goes_loses_no_rows(world, flow):
    keyless = Flow(world)
    keyless.run("day", {"pay.csv.gpg": encrypted(csv(1))})
    assert keyless.report("day", "pay.csv.gpg")["error"]["code"] == "no_key"
    flow.take_messages()
    flow.sweep()
    assert flow.column("pay") == [1] and flow.is_parsed("day")

    keyless.take_messages()
    keyless.run("next", {"pay.csv": csv(2.5)})
    assert flow.column("pay") == [1, 2.5] and flow.report("day", "pay.csv.gpg")["is_stale"]


def test_what_is_retired_stays_for_a_while_and_is_then_deleted(flow, world):
    flow.run("day", {"orders.csv": csv(1)})
    (old,) = flow.names("outputs/")
    flow.run("day", {"orders.csv": csv(2)})
    flow.sweep()
    assert old in flow.names("outputs/")
    for stored in world.storage.buckets["pipeline"].objects.values():
        for time in ("created", "updated"):
            object.__setattr__(stored, time, getattr(stored, time) - timedelta(hours=2))
    flow.sweep()
    assert flow.names("outputs/") == [flow.view("orders")["objects"][0]["name"]] and flow.names("work/") == []


def test_a_damaged_manifest_fails_its_folder_alone(flow, world):
    flow.run("monday", {"orders.csv": csv(1)})
    world.storage.put(
        "archival", f"manifests/monday/{flow.commit('monday', {'orders.csv': csv(3)})}.json", b"{"
    )
    flow.commit("tuesday", {"orders.csv": csv(2)})
    flow.sweep()
    assert (
        flow.column("orders") == [1, 2] and flow.preprocess("monday")["error"]["code"] == "damaged_manifest"
    )


@pytest.mark.slow
def test_an_edit_reads_only_the_files_whose_own_options_changed(filled, world):
    outputs = filled.names("parsed/orders/")
    edited = Flow(world, '[[file]]\npattern = "bad*"\nmax_rejected_rows = 1\n[[dataset]]\nmode = "snapshot"')
    messages = edited.queue("tuesday")
    assert paths_in(*messages) == ["bad.csv"]
    edited.deliver(*messages)
    assert filled.names("parsed/orders/") == outputs and filled.is_parsed("monday")
    assert filled.view("orders")["shape"]["mode"] == "snapshot"


@pytest.mark.parametrize(
    ("data", "code"),
    [(b"\x1f\x8b cut", "damaged_catalog"), (gzip.compress(b'{"format_version": 99}'), "unknown_format")],
    ids=["damaged", "later"],
)
def test_a_catalog_that_cannot_be_read_stops_everything_and_changes_nothing(filled, world, data, code):
    world.storage.put("pipeline", "catalog/catalog.jsonl.gz", data)
    world.storage.history.clear()
    assert filled.preprocess(sweep=True)["error"]["code"] == code and world.storage.history == []
