"""`history = true`: every version in the archive, with the commits between which it was live."""

import json

import pytest

from tests.flow.rig import Flow, csv, paths_in

HISTORY = '[[dataset]]\npattern = "prices*"\nhistory = true'


def versions(flow, dataset="prices_history"):
    """Each version's ids, and the batches that began and ended it, by their number."""
    view, rows = flow.view(dataset), iter(flow.view_rows(dataset))
    ids = {}
    for run in (run for each in view["objects"] for run in each["runs"]):
        ids[run["source"]] = [next(rows)["n"] for _ in range(run["rows"])]
    manifests = [
        flow.world.storage.read("archival", name) for name in flow.storage.names("archival", "manifests/")
    ]
    times = sorted(json.loads(each)["finished_at"] for each in manifests)
    return sorted(
        (times.index(each["valid_from"]), each["valid_to"] and times.index(each["valid_to"]), ids[each["id"]])
        for each in view["sources"]
    )


@pytest.mark.slow
def test_history_reaches_back_before_it_was_set_and_follows_later_changes(flow, world):
    flow.run("lists", {"prices.csv": csv(1), "other.csv": csv(0)})
    flow.run("lists", {"prices.csv": csv(2, 3)})
    flow.commit("lists", {"other.csv": csv(9)})
    flow.commit("lists", {"prices.csv": csv(4)})
    kept = Flow(world, HISTORY)
    kept.sweep()
    assert versions(kept) == [(0, 1, [1]), (1, 3, [2, 3]), (3, None, [4])]
    assert kept.view("prices_history")["history_of"] == "prices" and kept.column("prices") == [4]
    assert kept.names("parsed/prices_history/") == kept.names("tables/other_history") == []

    assert kept.run("lists", {"prices.csv": None}) == []
    kept.commit("lists", {"prices.csv": csv(5)})
    messages = kept.queue("lists")
    assert paths_in(*messages) == ["prices.csv"] * 2
    kept.deliver(*messages)
    assert versions(kept) == [(0, 1, [1]), (1, 3, [2, 3]), (3, 4, [4]), (5, None, [5])]

    before = kept.outcome()
    kept.lose("")
    kept.sweep()
    assert kept.outcome() == before and len(versions(kept)) == 4


@pytest.mark.slow
def test_a_history_has_types_of_its_own_and_a_bad_version_fails_nothing(world):
    flow = Flow(world, HISTORY)
    for content in (csv(1.5), b"n,name\n1,a\n2,b\n3,c,x,x\n4,d\n5,e\n", csv(2)):
        flow.run("lists", {"prices.csv": content})
    assert [ids for *_, ids in versions(flow)] == [[1.5], [2]] and flow.is_parsed("lists")
    assert (flow.view("prices_history")["columns"][0]["type"], flow.types("prices")["n"]) == (
        "NUMERIC",
        "INTEGER",
    )


def test_a_file_named_like_a_history_is_refused(world):
    flow = Flow(world, '[[dataset]]\npattern = "prices.csv"\nhistory = true')
    flow.run("lists", {"prices.csv": csv(1), "prices history.csv": csv(2)})
    assert flow.report("lists", "prices history.csv")["error"]["code"] == "name_of_a_history"
    assert versions(flow) == [(0, None, [1])]


@pytest.mark.slow
def test_a_version_ends_where_its_file_turns_up_in_another_folder(world):
    flow = Flow(world, HISTORY)
    flow.run("old", {"prices.csv": csv(1)})
    world.drive.update(flow.item("old", "prices.csv"), parent=world.folder("new"))
    world.drive.update(flow.drive_folder("old"), trashed=True)
    flow.run("new")
    assert versions(flow) == [(0, 1, [1]), (1, None, [1])]
