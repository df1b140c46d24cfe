"""Wherever a file has left bytes, rows or column names, they go, and nothing else does."""

import gzip

import pytest

from extractor.base.errors import SettingsError
from extractor.erase import run
from extractor.mirror.verify import verify
from extractor.store.catalog import Catalog
from tests.erase.rig import HISTORY, SECRET, Site, payroll, slip
from tests.flow.rig import csv
from tests.harness import on
from tests.snapshot.buckets import read_snapshot, restore
from tests.snapshot.test_format_1_tables import RULES
from tests.unwrap.wrapping import PASSPHRASE, zipped


@pytest.mark.slow
def test_a_corrected_file_leaves_both_buckets_its_history_and_bigquery(world):
    site = Site(world, HISTORY + "max_rejected_rows = 5\n", bigquery=True)
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": slip(2), "b/orders.csv": csv(3)})
    site.run("day", {"orders.csv": payroll(4, 5, 6) + f"7,{SECRET},too,many\n".encode()})
    site.run("other", {"orders.csv": csv(9)})
    site.run("day", {"orders.csv": None})
    assert site.kinds_holding() >= {
        *(f"archival/{place}" for place in ("raw", "superseded")),
        *(f"pipeline/{place}" for place in ("raw", "state", "outputs", "parsed", "rejected", "work")),
        *(f"pipeline/{place}" for place in ("reports", "catalog", "tables", "schemas")),
        *(f"bigquery/sandbox.drive.{table}" for table in ("orders", "orders_history")),
    }

    site.erase("day", "orders.csv")

    site.check_erased("day", "other")
    assert site.column("orders") == site.history("orders") == [1, 3, 9]
    assert site.in_bigquery("orders") == site.in_bigquery("orders_history") == [1, 3, 9]
    assert site.is_parsed("day")

    for name in site.names(""):  # The tables are made again from the archive alone.
        site.storage.delete("pipeline", name)
    site.commit("day")
    site.sweep()
    assert site.holding() == [] and site.column("orders") == site.history("orders") == [1, 3, 9]
    assert site.is_parsed("day") and not site.json("reports/day/a/orders.csv.json")["error"]


@pytest.mark.slow
def test_an_object_that_it_shared_is_written_anew_without_reading_the_others(world, glob_reader):
    site = Site(world)
    world.storage.buckets["pipeline"].versioned = False
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": slip(2), "b/orders.csv": csv(3)})
    assert len(site.names("outputs/")) == 1
    site.trash("day", "orders.csv")  # No refresh has seen that yet.
    world.box.requests.clear()

    site.erase("day", "orders.csv")

    assert not [call for call in world.calls("read") if call.name.startswith("raw/")]
    site.check_erased("day")
    assert site.column("orders") == [1, 3]


@pytest.mark.slow
def test_a_table_that_only_it_filled_is_dropped_from_bigquery_and_no_other(world):
    site = Site(world, '[[dataset]]\npattern = "pay*"\nmode = "merge"\nprimary_key = ["n"]\n', bigquery=True)
    site.run("day", {"payroll.csv.gz": gzip.compress(payroll(1)), "orders.csv": csv(2), "old.csv": csv(3)})
    site.run("day", {"payroll.csv.gz": None, "old.csv": None})
    catalog = Catalog.read(pipeline := site.cloud().pipeline)
    catalog.model_copy(update={"events": []}).commit(pipeline, catalog)  # As it is a month later.
    assert "bigquery/sandbox.drive.payroll" in site.holding()

    site.erase("day", "payroll.csv.gz")

    site.check_erased("day")
    assert world.box.bigquery.table_names() == ["_files", "old", "orders"]


@pytest.mark.slow
def test_the_rows_that_a_merge_hid_go_too_and_older_ones_show_again(world):
    site = Site(world, '[[dataset]]\npattern = "*"\nmode = "merge"\nprimary_key = ["n"]\n', bigquery=True)
    files = {
        "staff 2026-01-01.csv": csv(1),
        "staff 2026-01-02.csv": payroll(1, 2),
        "staff 2026-01-03.csv": csv(2),
    }
    site.run("day", files)
    site.trash("day", "staff 2026-01-02.csv")

    site.erase("day", "staff 2026-01-02.csv")

    site.check_erased("day")
    assert sorted(row["name"] for row in world.box.bigquery.rows("staff")) == ["row 1", "row 2"]


@pytest.mark.slow
@pytest.mark.parametrize("is_published_first", [True, False])
def test_stale_rows_go_while_the_file_that_replaced_it_stays(world, is_published_first):
    site = Site(world)
    site.run("day", {"a/orders.csv": csv(1), "b/orders.csv": csv(2), "orders.csv": slip(3)})
    mistake = site.trash("day", "orders.csv")
    site.commit("day", {"orders.csv": b"n,name\nTBD,x\n"})
    if is_published_first:
        site.deliver(*site.queue("day"))
        assert site.report("day", "orders.csv")["is_stale"]

    site.erase("day", mistake.id)

    site.check_erased("day")
    assert site.column("orders") == [1, 2] and site.report("day", "orders.csv")["status"] == "failed"
    assert world.mirrored("day")["orders.csv"] == b"n,name\nTBD,x\n"


@pytest.mark.slow
def test_a_failed_archive_is_no_longer_quoted_and_the_folder_is_parsed_again(world):
    site = Site(world)
    wrong = zipped(("orders.csv", f"n,name\n{SECRET},x\n".encode()))
    site.run("day", {"a/orders.csv": csv(1), "b/orders.csv": csv(2), "all.zip": wrong})
    assert "pipeline/reports" in site.kinds_holding() and not site.is_parsed("day")
    site.trash("day", "all.zip")

    site.erase("day", "all.zip")

    site.check_erased("day")
    assert site.is_parsed("day")


@pytest.mark.slow
def test_other_files_are_read_again_here_when_a_type_changes_back(world):
    site = Site(world)
    site.run("other", {"orders.csv": csv(1)})
    site.run("day", {"orders.csv": slip("007")})
    assert site.types("orders")["n"] == "STRING"
    site.trash("day", "orders.csv")

    site.erase("day", "orders.csv")

    assert site.take_messages() == [] and site.column("orders") == [1]
    site.check_erased("day", "other")


def test_an_edit_of_the_local_rules_is_not_rolled_out(world):
    site = Site(world, '[[dataset]]\npattern = "*"\nname = "all"\n')
    site.run("day", {"a.csv": csv(1), "b.csv": slip(2)})
    site.trash("day", "b.csv")
    (world.directory / "extractor.toml").write_text('[[dataset]]\npattern = "*"\nname = "draft"\n')

    site.erase("day", "b.csv")

    assert site.column("all") == [1] and site.names("parsed/draft/") == [] and site.holding() == []


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["catalog/", ""])
def test_it_works_where_the_catalog_or_the_whole_pipeline_bucket_is_lost(world, lost):
    site = Site(world, HISTORY, bigquery=True)
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": payroll(2), "pay.csv": payroll(3)})
    site.run("day", {"orders.csv": None, "pay.csv": None})
    site.lose(lost)

    for name in ("orders.csv", "pay.csv"):
        site.erase("day", name, EXTRACTOR_CONFIG=site.settings["EXTRACTOR_CONFIG"])

    assert site.holding() == []
    site.commit("day")
    site.sweep()
    site.check_erased("day")
    assert site.column("orders") == site.history("orders") == site.in_bigquery("orders") == [1]


@pytest.mark.slow
def test_a_history_that_is_turned_on_later_does_not_look_for_it(world):
    site = Site(world)
    site.run("day", {"a/orders.csv": csv(1), "orders.csv": slip(2)})
    site.run("day", {"orders.csv": slip(3)})
    site.trash("day", "orders.csv")
    site.erase("day", "orders.csv")
    site.run("day", {"more.csv": csv(4)})

    site = Site(world, HISTORY)
    site.sweep()

    assert site.history("orders") == [1] and site.holding() == []
    assert site.holding("source_gone") == []


def test_a_folder_that_is_only_mirrored_gets_no_tables(world):
    site = Site(world)
    site.commit("day", {"orders.csv": csv(1), "pay.csv": payroll(2)})
    site.trash("day", "pay.csv")

    site.erase("day", "pay.csv")

    assert site.holding() == [] and site.names("") == ["raw/day/orders.csv"]


def test_a_file_of_a_run_that_never_committed_goes(world):
    site = Site(world)
    folder = world.folder("day", {"pay.csv": payroll(1)})
    world.drive.add_file(folder, "locked.csv", csv(2), can_download=False)
    assert site.extract("day")["status"] == "failed" and site.holding()
    site.trash("day", "pay.csv")

    site.erase("day", "pay.csv")

    assert site.holding() == [] and not world.marker("day")


@pytest.mark.slow
def test_a_staged_correction_and_an_unfinished_upload_go(world):
    site = Site(world, RETRY_SECONDS=0.01)
    site.run("day", {"orders.csv": csv(1), "pay.csv": csv(2)})
    site.trash("day", "pay.csv")
    staged = world.drive.add_file(site.drive_folder("day"), "pay.csv", payroll(3))
    big = world.drive.add_file(site.drive_folder("day"), "big.bin", SECRET.encode() * 2_000_000)
    site.faults.inject("forbidden", on("upload_chunk"), times=None)
    assert site.extract("day", refresh=True)["status"] == "failed"
    site.faults.clear()
    assert site.names("state/staged/") and site.names("state/sessions/")

    for item in (staged, big):
        world.drive.update(item, trashed=True)
        site.erase("day", item.id)

    assert site.holding() == [] and site.names("state/sessions/") == []
    assert [call.name for call in world.calls("cancel_upload")] == ["raw/day/big.bin"]
    assert world.mirrored("day") == {"orders.csv": csv(1), "pay.csv": csv(2)}


@pytest.mark.slow
def test_a_bucket_of_version_1_is_taken_over_and_cleared(world):
    restore(world, read_snapshot("format_1_tables.jsonl"))
    site = Site(world, RULES, GPG_PASSPHRASE=PASSPHRASE)
    before = {name for name in site.names("") if "stock" in name}
    assert {name.split("/")[0] for name in before} == {"raw", "parsed", "rejected", "reports", "schemas"}
    for folder in ("monday", "rate=5"):
        world.drive.add_folder(folder, trashed=True, id=f"1Gone{folder[:4]}GoneGoneGone")
    world.drive.items = {key: each for key, each in world.drive.items.items() if not each.trashed}

    with pytest.raises(SettingsError, match=r"no extractor\.toml here"):
        run.erase(site.cloud(), "rate=5", "stock.csv")
    assert site.records() == []
    site.erase("rate=5", "stock.csv", EXTRACTOR_CONFIG=site.settings["EXTRACTOR_CONFIG"])

    assert verify(site.cloud(), "rate=5").problems == []
    assert [*world.contents("pipeline", "parsed/scans/").values()] == [b"%PDF"]
    site.sweep()
    every = [each.name for bucket in site.storage.buckets for each in site.storage.versions(bucket)]
    assert [name for name in every if "stock" in name or ".schemas" in name or "prepared" in name] == []
    assert site.column("orders") == [1, 3, 4] and site.column("pay", "code") == ["007", "8"]
    assert world.committed("rate=5")["format_version"] == 1


@pytest.mark.slow
def test_stale_rows_go_from_the_folder_that_they_have_moved_to(world):
    site = Site(world)
    site.run("day", {"a/orders.csv": csv(1), "b/orders.csv": csv(2), "orders.csv": slip(3)})
    mistake = site.trash("day", "orders.csv")
    site.run("day", {"orders.csv": b"n,name\nTBD,x\n"})
    world.drive.update(site.item("day", "orders.csv"), parent=world.folder("next"))
    for folder in ("next", "day"):
        site.run(folder)
    assert site.column("orders") == [1, 2, 3] and site.report("next", "orders.csv")["is_stale"]

    site.erase("day", mistake.id)

    site.check_erased("day", "next")
    assert site.column("orders") == [1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("past", ["counts", "was removed a month ago", "the pipeline bucket is lost"])
@pytest.mark.parametrize("name", ["book", "all.zip"])
def test_names_of_tabs_and_members_do_not_outlive_it(world, name, past):
    site = Site(world, "[[dataset]]\nhistory = true", bigquery=True, NOTIFY_URL=world.box.webhook_url)
    site.faults.inject("forbidden", lambda call: call.service == "webhook", times=None)
    folder = world.folder("day", {"orders.csv": csv(1)})
    if name == "book":
        item = world.drive.add_sheet(folder, name, {"Sheet1": [["n"], [2]], SECRET: [["n"], [3]]})
    else:
        item = world.drive.add_file(folder, name, zipped((f"{SECRET}.csv", csv(3))))
    site.run("day")
    site.sweep()
    assert any(SECRET in table for table in world.box.bigquery.table_names())
    world.drive.update(item, trashed=True)
    if past != "counts":
        site.run("day")
        site.sweep()
        catalog = Catalog.read(pipeline := site.cloud().pipeline)
        catalog.model_copy(update={"events": []}).commit(pipeline, catalog)
    if past == "the pipeline bucket is lost":
        site.lose("")

    site.erase("day", name, EXTRACTOR_CONFIG=site.settings["EXTRACTOR_CONFIG"])

    assert site.holding() == []
    site.commit("day")
    site.sweep()
    site.check_erased("day")
    assert site.in_bigquery("orders") == [1]


@pytest.mark.slow
def test_its_sketch_and_the_reasons_given_about_it_go_and_other_files_keep_theirs(world):
    site = Site(world)
    site.run("day", {"orders.csv": csv(1), "pay.csv": payroll(2), "stock.csv": csv(3)})
    (sketch,) = (
        it.sketch for _, _, it in Catalog.read(site.cloud().pipeline).published() if it.dataset == "pay"
    )
    assert sketch and site.holding(sketch)
    for name, why in (("pay.csv", f"It has {SECRET} in it"), ("stock.csv", "A test upload")):
        assert site.command("ignore", "day", name, "--rows", "--why", why).returncode == 0
    assert "archival/decisions" in site.kinds_holding()
    site.trash("day", "pay.csv")

    site.erase("day", "pay.csv")

    site.check_erased("day")
    assert site.holding(sketch) == []
    assert site.holding("A test upload") and site.column("stock") == []
