"""`drive-extractor process`, with its dry run and the rules that the bucket records."""

import json

import pytest

from tests.flow.rig import Flow, csv, sheet

SALES = '[[dataset]]\npattern = "orders*"\nname = "sales"\n'


@pytest.mark.slow
def test_process_shows_tables_and_causes_and_exits_by_the_result(world):
    flow = Flow(world)
    flow.run("monday", {"a/orders.csv": csv(1), "b/orders.csv": csv(2)})
    flow.commit("day", {"[red]sales\x1b.csv": csv(1, 2), "orders.csv": csv("oops"), "scan.pdf": b"%PDF"})
    failed = world.command("process", "DAY")
    assert (failed.returncode, failed.stderr) == (1, "")
    for text in (r"[red]sales\x1b.csv", "passed through", "1 parsed, 1 passed through, 1 failed", "'oops'"):
        assert text in failed.stdout

    flow.commit("day", {"orders.csv": csv(3)})
    fixed = world.command("process", "day", "--json")
    reply = json.loads(fixed.stdout)
    assert (fixed.returncode, reply["status"], reply["parsed"]) == (0, "success", True)
    assert reply["counts"]["rows"] == 1

    flow.commit("day", {"orders.csv": None})
    assert "orders has lost the 1 row(s) of day/orders.csv" in world.command("process", "day").stdout


def test_process_says_what_to_do_about_a_folder_that_is_not_mirrored(world):
    result = world.command("process", "day")
    assert result.returncode == 1 and "drive-extractor extract" in result.stderr


def test_process_takes_every_folder_and_says_each_thing_once(world):
    flow = Flow(world)
    assert "No folder is mirrored" in world.command("process").stdout
    for day, count in (("d1", "1"), ("d2", "oops"), ("d3", "3")):
        flow.commit(day, {"stock.csv": f"Stock list\n\nitem,count\nbolt,{count}\n".encode()})
    first = world.command("process")
    assert (first.returncode, first.stdout.count("Stock list")) == (1, 1)
    assert all(text in first.stdout for text in ("2 done, 1 failed", "'oops'", "extractor.toml"))
    replies = json.loads(world.command("process", "--json").stdout)
    assert [reply["status"] for reply in replies] == ["skipped", "failed", "skipped"]


def test_with_no_settings_file_the_recorded_rules_apply_and_an_empty_one_drops_them(world):
    flow = Flow(world, SALES)
    flow.run("monday", {"orders.csv": csv(1)})
    flow.commit("tuesday", {"orders.csv": csv(2)})
    done = world.command("process")
    assert done.returncode == 0 and "rules recorded in gs://pipeline" in done.stderr
    assert (flow.column("sales"), flow.names("parsed/orders/")) == ([1, 2], [])

    (world.directory / "extractor.toml").write_text("")
    assert world.command("process").stderr == ""
    assert (flow.column("orders"), flow.names("parsed/sales/")) == ([1, 2], [])


def test_a_dry_run_names_files_tables_types_failures_and_idle_rules_and_changes_nothing(world):
    flow = Flow(world)
    flow.run("monday", {"orders.csv": sheet("n,zip", "1,10001"), "stock.csv": csv(1), "costs.csv": csv(1)})
    flow.commit("tuesday", {"orders.csv": sheet("n,zip", "2,00501"), "bad.csv.gz": b"\x00"})
    rules = '[[dataset]]\npattern = "stock*"\nname = "goods"\n[[file]]\npattern = "*.tsv"\nheader = true'
    (world.directory / "extractor.toml").write_text(rules)
    world.storage.history.clear()

    found = json.loads(world.command("process", "--dry-run", "--json").stdout)
    shown = world.command("process", "--dry-run")

    assert [tuple(each.values()) for each in found["files"]] == [
        ("monday", "orders.csv", "types"),
        ("monday", "stock.csv", "options"),
        ("tuesday", "bad.csv.gz", "new"),
        ("tuesday", "orders.csv", "new"),
    ]
    tables = {each["dataset"]: each for each in found["tables"]}
    assert {name: (each["rows_before"], each["rows_after"]) for name, each in tables.items()} == {
        "goods": (0, 1),
        "orders": (1, 2),
        "stock": (1, 0),
    }
    assert tables["orders"]["columns"] == ["has its column zip changed from INTEGER to STRING."]
    assert [each["path"] for each in found["failures"]] == ["tuesday/bad.csv.gz"]
    assert found["unused_rules"] == ['[[file]] #1, pattern = "*.tsv"']
    assert shown.returncode == 0 and "from INTEGER to STRING" in shown.stdout and "*.tsv" in shown.stdout
    assert world.storage.history == []


@pytest.mark.slow
def test_many_files_are_shared_out_among_processes(world):
    flow = Flow(world)
    flow.commit("day", {f"{n}/orders.csv": csv(n) for n in range(400)})
    done = world.command_in_subprocess("process", "day", "--json")
    assert json.loads(done.stdout)["counts"]["success"] == 400 and flow.column("orders") == [*range(400)]
    assert len([call for call in world.calls("read") if call.name.startswith("raw/")]) == 400


def test_joining_tables_by_a_rule_does_not_bury_the_screen(world):
    flow = Flow(world)
    flow.run("day", {"orders_a.csv": b"zip\n01067\n", "orders_b.csv": b"zip\n06000\n"})
    (world.directory / "extractor.toml").write_text(SALES)

    shown = world.command("process").stdout

    assert "have gone from orders_a to sales" in shown and "has lost" not in shown
    assert shown.count("zip stays text") == 1
