"""The last good rows of a failing file follow the rules, and follow the file."""

import json
from datetime import date

import pytest

from tests.flow.rig import Flow, csv, sheet
from tests.unwrap.wrapping import PASSPHRASE, encrypted, zipped

GOOD = sheet("n,name,salary", "1,Ada,50")
BAD = b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n"


@pytest.fixture
def stale(flow, glob_reader):
    flow.run("day", {"staff.csv": GOOD})
    flow.run("day", {"staff.csv": BAD})
    return flow


def everything(flow):
    """The rows of all datasets, without `_row`."""
    datasets = {name.split("/")[1] for name in flow.names("parsed/") if name.endswith(".parquet")}
    assert all(flow.rows(name) == flow.view_rows(name) for name in datasets)
    return {
        name: [{k: v for k, v in row.items() if k != "_row"} for row in flow.rows(name)] for name in datasets
    }


ROW = {"batch": "day", "n": 1, "name": "Ada", "_path": "staff.csv"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('name = "people"', {"people": [ROW | {"salary": 50}]}),
        ('select = ["n", "name"]', {"staff": [ROW]}),
        ('rename = { salary = "pay" }', {"staff": [ROW | {"pay": 50}]}),
        ('types = { salary = "string" }', {"staff": [ROW | {"salary": "50"}]}),
        ('reader = "dump"', {}),
        ('types = { name = "date" }', {}),
    ],
    ids=["dataset renamed", "column dropped", "column renamed", "retyped", "no table", "no longer good"],
)
def test_stale_rows_follow_an_edit_of_the_rules(stale, world, rule, expected):
    edited = Flow(world, f"[[dataset]]\n{rule}")
    edited.sweep()
    assert everything(edited) == expected
    assert edited.names("schemas/") == [f"schemas/{name}.json" for name in expected]
    assert edited.report("day", "staff.csv")["is_stale"] == bool(expected)
    assert edited.sweep() == []


def test_a_dry_run_shows_where_stale_rows_would_go(stale, world):
    (world.directory / "extractor.toml").write_text('[[dataset]]\nname = "people"')
    preview = json.loads(world.command("process", "--dry-run", "--json").stdout)
    assert preview["files"] == [{"folder": "day", "path": "staff.csv", "why": "options"}]
    assert [(each["dataset"], each["rows_after"]) for each in preview["tables"]] == [
        ("people", 1),
        ("staff", 0),
    ]


@pytest.mark.slow
def test_stale_rows_that_are_read_again_take_the_types_and_formats_of_their_dataset(flow, world):
    flow.run("b 2026-01", {"shops.csv": sheet("n,zip,day", "1,00501,1/13/2026")})
    flow.run("b", {"shops.csv": sheet("n,zip,day", "2,10001,4/1/2026")})
    flow.run("b", {"shops.csv": BAD})
    Flow(world, '[[dataset]]\nname = "stores"').sweep()
    assert flow.column("stores", "zip") == ["00501", "10001"]
    assert flow.column("stores", "day") == [date(2026, 1, 13), date(2026, 4, 1)]


@pytest.mark.slow
def test_stale_rows_follow_a_rename(stale, world):
    world.drive.update(stale.item("day", "staff.csv"), name="people.csv")
    stale.run("day")
    assert everything(stale) == {"people": [ROW | {"salary": 50, "_path": "people.csv"}]}


@pytest.mark.slow
@pytest.mark.parametrize("fails", ["before the move", "with the move"])
def test_stale_rows_follow_a_move(flow, world, glob_reader, fails):
    flow.run("day", {"staff.csv": GOOD})
    if fails == "before the move":
        flow.run("day", {"staff.csv": BAD})
    world.drive.update(flow.item("day", "staff.csv"), parent=world.folder("next"), content=BAD)
    for folder in ("next", "day"):
        flow.run(folder)
    assert everything(flow) == {"staff": [ROW | {"salary": 50, "batch": "next"}]}
    assert flow.is_parsed("day") and flow.report("next", "staff.csv")["is_stale"]

    Flow(world, '[[dataset]]\nselect = ["n"]').sweep()
    assert everything(flow) == {"staff": [{"batch": "next", "n": 1, "_path": "staff.csv"}]}


@pytest.mark.slow
def test_stale_rows_follow_a_move_that_the_old_folder_sees_first(stale, world):
    world.drive.update(stale.item("day", "staff.csv"), parent=world.folder("next"))
    stale.run("day")
    stale.run("next")
    assert everything(stale) == {"staff": [ROW | {"salary": 50, "batch": "next"}]}
    assert stale.holds("next") == {"staff.csv": ["rejected_rows"]}


def test_a_good_version_that_has_moved_away_leaves_no_stale_rows_behind(flow, world):
    flow.run("day", {"staff.csv": GOOD})
    world.drive.update(flow.item("day", "staff.csv"), parent=world.folder("next"))
    flow.run("day", {"staff.csv": BAD})
    flow.run("next")
    assert [row["batch"] for row in flow.rows("staff")] == ["next"]


def test_a_removed_archive_keeps_only_the_stale_rows_that_a_rule_keeps(world):
    flow = Flow(world, '[[dataset]]\npattern = "orders*"\non_removed = "keep"')
    flow.run("day", {"all.zip": zipped(("orders.csv", csv(1)), ("stock.csv", csv(2)))})
    flow.run("day", {"all.zip": zipped(("orders.csv", BAD))})
    flow.run("day", {"all.zip": None})
    assert (flow.column("orders"), flow.column("stock")) == ([1], [])


def test_lost_stale_rows_come_back_from_the_archive(stale):
    before = stale.outcome()
    stale.lose("outputs/")
    stale.lose("parsed/")
    stale.sweep()
    assert stale.outcome() == before


def test_lost_rows_that_cannot_be_read_again_leave_the_view(flow, world):
    flow.run("day", {"staff.csv.gpg": encrypted(GOOD), "staff.csv": csv(2)})
    flow.lose("outputs/")
    Flow(world).sweep()
    assert [row["n"] for row in flow.view_rows("staff")] == flow.column("staff") == [2]


@pytest.mark.slow
@pytest.mark.parametrize("has_later_version", [False, True])
@pytest.mark.parametrize(
    ("rule", "stays"),
    [('null_values = ["?"]', True), ('select = ["n", "name"]', False), ('name = "x"', False)],
)
def test_rows_that_cannot_be_read_again_go_if_the_rules_ask_for_other_content(
    flow, world, rule, stays, has_later_version
):
    flow.run("day", {"staff.csv.gpg": encrypted(GOOD)})
    if has_later_version:
        flow.run("day", {"staff.csv.gpg": encrypted(BAD)})
    keyless = Flow(world, f"[[dataset]]\n{rule}")
    for _ in range(2):
        keyless.sweep()
        assert list(everything(keyless)) == ["staff"] * stays

    if not has_later_version:
        Flow(world, f"[[dataset]]\n{rule}", GPG_PASSPHRASE=PASSPHRASE).sweep()
        assert flow.is_parsed("day") and len(everything(flow)) == 1
