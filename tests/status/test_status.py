"""`drive-extractor status`."""

import json

import pytest

from tests.harness import on
from tests.monitor.ticks import Monitor, hold_lease
from tests.status.desk import BAD, BROKEN, GOOD, Desk, alerts

SHORTCUT = "application/vnd.google-apps.shortcut"


def test_nothing_needs_a_person_in_an_empty_bucket_or_a_sound_one(desk):
    assert desk.problems() == []
    desk.run("day", {"sales.csv": GOOD})

    result = desk.command("status")
    assert (result.returncode, result.stderr) == (0, "")
    assert "Nothing needs a person." in result.stdout and "1 parsed" in result.stdout


@pytest.mark.slow
def test_a_failed_file_has_its_link_uploader_and_advice_for_each_person(desk, world):
    desk.run("monday", {"sales.csv": GOOD})
    desk.run("tuesday", {"sales.csv": GOOD + b"5,50\n"})
    desk.run("wednesday", {"sales.csv": GOOD + b"6,60\n"})
    desk.run("wednesday", {"sales.csv": BAD})

    summary = desk.status()
    (problem,) = summary["problems"]
    (mirrored,) = world.committed("wednesday")["files"]
    assert (problem["kind"], problem["code"], problem["stale_rows"]) == ("file_failed", "schema_conflict", 3)
    assert problem["link"] == f"https://drive.google.com/file/d/{mirrored['drive_id']}"
    assert problem["uploader"] == mirrored["uploader"] is not None
    assert problem["detail"] == "Look at the column amount."
    assert "null_values" in problem["for_operator"] and "null_values" not in problem["for_uploader"]
    assert "SECRETWORD" not in json.dumps(summary)
    shown = desk.command("status").stdout
    for text in (
        problem["link"],
        problem["uploader"],
        "row 3 has 'SECRETWORD'",
        "Stale: the tables keep 3 rows",
    ):
        assert text in shown

    desk.run("wednesday", {"sales.csv": GOOD + b"7,70\n"})
    assert desk.problems() == []


def test_like_problems_share_their_advice_and_names_stay_text(desk):
    desk.commit("[red]day\x1b[2J", {f"events {number}.json": BROKEN for number in range(14)})
    desk.sweep()

    shown, whole = desk.command("status").stdout, desk.command("status", "--all").stdout
    assert "Does not parse or fit: 14" in shown and len(shown.splitlines()) < 30
    assert (shown.count("Uploader"), whole.count("Uploader"), whole.count("drive.google.com")) == (1, 1, 14)
    assert "[red]day" in shown and "\x1b" not in shown


def test_seven_kinds_of_problem_fit_a_tall_window_with_all_that_each_needs(world):
    desk = Desk(world, '[[expect]]\nfolder = "*_03"\nfiles = ["sales_west*"]\nwithin = "2h"')
    files = {"sales.csv": GOOD, "sales (1).csv": GOOD + b"3,30\n", "menu.pdf": b"%PDF-1.4"}
    folder = world.folder("operations_03_03", files | {"sales 2026-03-03.csv": BAD})
    world.drive.add_shortcut(folder, "stock.csv", world.child(folder, "sales.csv"))
    world.drive.add_file(world.drive.parent, "loose.csv", GOOD)
    with desk.hours_ago(3):
        desk.run("operations_03_03")
    world.drive.add_file(world.folder("operations_03_04"), "locked.csv", GOOD, can_download=False)
    Monitor(world, SETTLE_SECONDS=0).tick()

    problems, shown = desk.status()["problems"], desk.screen(columns=80)
    assert len({each["kind"] for each in problems}) == 7
    assert len(shown.splitlines()) <= 60
    assert max(len(line) for line in shown.splitlines() if not line.startswith("    drive-extractor")) <= 80
    words = " ".join(shown.split())
    for problem in problems:
        fix = problem["commands"]["ignore"] if problem["report"] else problem["for_operator"]
        for text in (
            problem["path"],
            problem["link"],
            problem["uploader"] or "",
            problem["for_uploader"],
            fix,
        ):
            assert text in words


@pytest.mark.slow
def test_doubtful_files_show_until_they_are_dealt_with(desk, world):
    folder = world.folder(
        "day", {"sales.csv": GOOD, "sales (1).csv": GOOD + b"3,30\n", "menu.pdf": b"%PDF-1.4"}
    )
    world.drive.add_shortcut(folder, "stock.csv", world.child(folder, "sales.csv"))
    world.drive.add_file(world.drive.parent, "loose.csv", GOOD)
    desk.run("day")
    Monitor(world).tick()

    assert desk.problems() == [
        ("repeats", "day/sales (1).csv"),
        ("loose_file", "loose.csv"),
        ("shortcut", "day/stock.csv"),
        ("no_reader", "day/menu.pdf"),
    ]
    desk.run("day", {"sales.csv": None})
    assert desk.problems(EXCLUDE_FILES="*.pdf,stock*") == [("loose_file", "loose.csv")]
    assert "has lost the 2 row(s) of day/sales.csv" in desk.command("status").stdout


@pytest.mark.parametrize("by_monitor", [False, True])
def test_a_file_that_cannot_be_downloaded_is_named_until_it_has_gone(desk, world, by_monitor):
    desk.run("day", {"sales.csv": GOOD})
    locked = world.drive.add_file(desk.drive_folder("day"), "locked.csv", GOOD, can_download=False)
    monitor = Monitor(world, SETTLE_SECONDS=0)
    mirror = monitor.tick if by_monitor else lambda: desk.extract("day", refresh=True)
    mirror()

    (problem,) = desk.status()["problems"]
    assert (problem["code"], problem["path"]) == ("cannotDownloadFile", "locked.csv")
    assert problem["link"].endswith(locked.id) and problem["uploader"]

    world.drive.delete(locked)
    mirror()
    assert desk.problems() == []


def test_a_monitor_that_cannot_reach_drive_shows_until_it_can(desk, world):
    assert world.function("monitor", PARENT_FOLDER="Nowhere")()["status"] == "failed"
    assert desk.problems() == [("parent_not_found", "")]
    world.function("monitor")()
    assert desk.problems() == []


def test_a_shortcut_that_starts_no_batch_shows_until_it_is_deleted(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    target, monitor = desk.item("day", "sales.csv"), Monitor(world)
    shortcut = world.drive.add_shortcut(desk.drive_folder("day"), "late.csv", target)
    world.drive.add_shortcut(world.folder("bare"), "only.csv", target)
    monitor.tick()
    assert desk.problems() == [("shortcut", "bare/only.csv"), ("shortcut", "day/late.csv")]
    world.drive.delete(shortcut)
    monitor.tick()
    assert desk.problems() == [("shortcut", "bare/only.csv")]


def test_late_files_that_will_not_be_taken(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    world.drive.add_file(desk.drive_folder("day"), "late.csv", GOOD)
    Monitor(world, MONITOR_REFRESH=False).tick()
    assert desk.problems() == [("late_files", "day")]


def test_a_folder_that_has_left_is_shown_and_needs_nobody(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    monitor = Monitor(world)
    monitor.tick()
    world.drive.update(desk.drive_folder("day"), trashed=True)
    monitor.tick()

    assert desk.problems() == []
    assert "day: It is in Drive's trash. Its rows stay" in desk.command("status").stdout


def test_files_that_a_folder_was_made_again_without_are_shown_and_need_nobody(desk, world):
    desk.run("day", {"stock.csv": GOOD, "sales 2025-01-01.csv": GOOD, "a.xyz": b"?"})
    world.drive.update(desk.drive_folder("day"), trashed=True)
    desk.run("day", {"sales 2026-01-01.csv": GOOD})

    status = desk.status()
    (shown,) = status["left_behind"]
    assert status["ok"] and (shown["paths"], shown["rows"]) == (["sales 2025-01-01.csv", "stock.csv"], 4)
    assert "day was made again without sales 2025-01-01.csv, stock.csv." in desk.screen(200)


def test_work_is_stuck_only_once_it_is_old(desk, world):
    with desk.hours_ago(2):
        desk.commit("old", {"sales.csv": GOOD})
    desk.commit("fresh", {"stock.csv": GOOD})
    hold_lease(world, world.folder("died", {"a.csv": GOOD}), -1)
    assert desk.problems() == [("abandoned", "died"), ("parse_stuck", "old")]

    desk.sweep()
    assert desk.problems() == [("abandoned", "died")]


def test_a_new_batch_does_not_hide_that_earlier_ones_are_stuck(desk, world):
    desk.commit("form", {"answers.csv": GOOD})
    (name,) = world.storage.names("archival", "manifests/form/")
    aged = json.loads(world.storage.read("archival", name)) | {"finished_at": "2026-01-01T00:00:00Z"}
    world.storage.put("archival", name, json.dumps(aged).encode())
    desk.commit("form", {"answers.csv": GOOD + b"3,30\n"})
    assert desk.problems() == [("parse_stuck", "form")]


def test_a_run_that_was_asked_for_and_never_came(desk, world):
    world.folder("day", {"sales.csv": GOOD})
    Monitor(world, queued=True, SETTLE_SECONDS=0).tick()
    assert desk.problems() == []

    memory = desk.json("state/monitor/memory.json")
    for record in memory["folders"].values():
        record["behind_since"] = "2026-01-01T00:00:00Z"
    world.storage.put("pipeline", "state/monitor/memory.json", json.dumps(memory).encode())
    assert desk.problems() == [("mirror_stuck", "day")]


@pytest.mark.slow
def test_a_commit_that_never_reached_its_readers(desk, world):
    with desk.hours_ago(2):
        desk.commit("day", {"sales.csv": GOOD})
        world.faults.inject("forbidden", on("upload", "catalog/exposed"))
        assert desk.command("process").returncode == 1
    assert desk.problems() == [("commit_unfinished", "")]
    desk.command("process")
    assert desk.problems() == []


@pytest.mark.parametrize("prefix", ["parsed/", "outputs/", "tables/"])
def test_lost_and_stray_objects_show_until_process_has_run(desk, world, prefix):
    desk.run("day", {"sales.csv": GOOD})
    desk.lose(prefix)
    world.storage.put("pipeline", "parsed/sales/batch=day/copy.parquet", b"1")
    assert desk.problems() == [("objects_lost", "sales"), ("stray_objects", "sales")]
    desk.command("process")
    assert desk.problems() == []


def test_rules_that_are_not_in_force(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    edited = Desk(world, '[[dataset]]\npattern = "sales*"\nname = "revenue"')
    assert edited.problems() == [("rules_not_applied", "")]
    edited.sweep()
    assert edited.problems() == edited.problems(EXTRACTOR_CONFIG=None) == []


@pytest.mark.slow
def test_bigquery_is_behind_if_it_has_failed_or_is_late(desk, world):
    desk.run("day", {"sales.csv": GOOD})
    version = desk.view("sales")["version"]

    def note(**progress):
        progress |= {"table": "p.d.sales", "changed_at": "2026-01-01T00:00:00Z"}
        world.storage.put("pipeline", "warehouse/progress/sales", b"", {"progress": json.dumps(progress)})

    note(version=0, failure={"code": "bigquery_denied", "message": "No."})
    assert desk.problems() == [("bigquery_denied", "sales")]
    assert desk.problems(BIGQUERY_DATASET="sandbox.drive", BIGQUERY_TABLES="other") == desk.problems()
    assert "delete gs://pipeline/warehouse/progress/sales" in desk.status()["problems"][0]["for_operator"]
    note(version=0)
    assert desk.problems() == []
    desk.edit_catalog(lambda catalog: catalog["datasets"]["sales"].update(changed_at="2026-01-01T00:00:00Z"))
    assert desk.problems() == [("table_behind", "sales")]
    note(version=version)
    assert desk.problems() == []


@pytest.mark.slow
def test_a_failure_in_bigquery_is_told_once_in_each_place(world, capsys):
    desk = Desk(world, BIGQUERY_DATASET="sandbox.drive")
    world.box.bigquery.denied.add("insert_job")
    desk.run("day", {"sales.csv": GOOD})
    desk.sweep()
    desk.sweep()
    assert alerts(capsys) == [("bigquery_denied", "sales")] and len(desk.news()) == 1

    (problem,) = desk.status()["problems"]
    result = desk.command("process")
    assert (result.returncode, (result.stdout + result.stderr).count(problem["for_operator"])) == (1, 1)


@pytest.mark.slow
def test_a_catalog_that_is_filling_up_alerts_once_and_until_it_has_more_room(world, capsys):
    desk = Desk(world, "catalog_capacity = 6\n[[dataset]]\nhistory = true")
    desk.run("monday", {"sales.csv": GOOD})
    assert desk.problems() == []

    desk.run("tuesday", {"sales.csv": GOOD})
    desk.sweep()
    desk.sweep()
    (problem,) = desk.status(EXTRACTOR_CONFIG=None)["problems"]
    assert "4 files" in problem["detail"] and "`sizes`" in problem["for_operator"]
    assert alerts(capsys) == [("catalog_filling", "The deployment")]
    assert desk.problems(CATALOG_CAPACITY=12) == []


@pytest.mark.slow
def test_a_bucket_without_a_catalog_shows_its_failures_and_no_cell(desk, world):
    for day in ("monday", "tuesday"):
        desk.run(day, {"sales.csv": GOOD})
    desk.run("wednesday", {"sales.csv": BAD})
    world.drive.add_file(world.folder("locked"), "a.csv", GOOD, can_download=False)
    name = desk.extract("locked")["manifest"].removeprefix("gs://archival/")
    older = json.loads(world.storage.read("archival", name)) | {"format_version": 1}
    world.storage.put("archival", name, json.dumps(older).encode())
    desk.lose("catalog/")
    desk.lose("state/")

    assert desk.problems() == [
        ("cannotDownloadFile", "locked/a.csv"),
        ("schema_conflict", "wednesday/sales.csv"),
    ]
    assert "SECRETWORD" not in json.dumps(desk.status())


@pytest.mark.slow
def test_status_writes_nothing_and_neither_it_nor_batches_reads_the_history(desk, world):
    def cost(*arguments):
        world.box.requests.clear()
        assert desk.command(*arguments).returncode == 0
        assert {(call.service, call.method) for call in world.calls()} == {("storage", "GET")}
        assert world.calls() and not [call for call in world.calls("list") if "manifests/" in call.name]
        # The sandbox breaks listings into pages at random.
        return sorted(call.name.split("/")[0] for call in world.calls() if "pageToken" not in call.query)

    costs = []
    for count in (11, 14):
        for number in range(count - len(world.storage.names("archival", "manifests/"))):
            desk.commit("day", {"sales.csv": GOOD + b"%d,%d\n" % (count, number)})
        desk.sweep()
        costs.append([cost("status"), cost("batches"), cost("batches", "day"), cost("batches", "--json")])
    assert costs[0] == costs[1]
