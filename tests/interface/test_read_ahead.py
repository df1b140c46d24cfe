"""`sync` reads files while it mirrors them. That must never show in the tables."""

import itertools
import signal
import subprocess
import sys
import threading

import pytest

from extractor import Pipeline
from extractor.parse import copies
from extractor.sandbox import Sandbox
from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND, World, on
from tests.interface.orders import (
    LARGE_ROWS,
    downloads_of_raw_files,
    large_orders,
    names,
    orders,
    totals,
    totals_in_parsed,
)

PUBLISHED = ("parsed/", "tables/", "schemas/", "reports/", "catalog/")
SIZES = pytest.mark.parametrize(
    ("make", "rows"),
    [(lambda amount: orders(100, amount=amount), 2), (large_orders, LARGE_ROWS)],
    ids=["small", "large"],
)
is_marker = on("upload", "status/day/.success")


def is_result(call):
    return on("upload", "work/")(call) and call.name.endswith(".json")


def is_mark(call):
    return on("upload", "work/")(call) and not is_result(call)


def once_a_result_is_stored(world, when, action):
    """Hold the first call that `when` picks until a job has stored its result, and then act."""
    has_result = threading.Event()
    world.faults.after(is_result, lambda _: has_result.set())
    return world.faults.before(when, lambda _: has_result.wait(60) and action())


@SIZES
def test_a_file_is_parsed_before_its_marker_and_published_after(world, pipeline, make, rows):
    world.folder("day", {"orders.csv": make(10)})
    seen = []
    once_a_result_is_stored(world, is_marker, lambda: seen.append(names(world, *PUBLISHED)))

    pipeline.sync("day")

    assert seen == [[]]
    assert (totals(pipeline), downloads_of_raw_files(world)) == ((rows, 10 * rows), [])
    assert sum(map(is_result, world.calls())) == 1, "It is read once."


@pytest.mark.slow
def test_a_sheet_is_read_ahead_too(world, pipeline):
    world.drive.add_sheet(world.folder("day"), "orders", {"Sheet1": [["id", "amount"], [1, 10], [2, 20]]})
    seen = []
    once_a_result_is_stored(world, is_marker, lambda: seen.append(names(world, *PUBLISHED)))

    pipeline.sync("day")

    assert (seen, totals(pipeline), sum(map(is_result, world.calls()))) == ([[]], (2, 30), 1)


@SIZES
@pytest.mark.parametrize("change", ["edited", "deleted", "renamed"])
def test_a_file_that_changes_after_it_was_read_ahead_counts_as_it_is_now(world, pipeline, make, rows, change):
    folder = world.folder("day", {"orders 2026-01-01.csv": orders(0), "orders 2026-01-02.csv": make(10)})
    file = world.child(folder, "orders 2026-01-02.csv")
    changes = {
        "edited": (lambda: world.drive.update(file, content=make(20)), (2 + rows, 20 + 20 * rows)),
        "deleted": (lambda: world.drive.delete(file), (2, 20)),
        "renamed": (lambda: world.drive.update(file, name="returns.csv"), (2, 20)),
    }
    action, expected = changes[change]
    rule = once_a_result_is_stored(
        world, lambda call: call.operation in ("copy", "rewrite") and "01-02" in call.name, action
    )

    assert pipeline.sync("day").status == "success"

    assert rule.fired
    assert totals(pipeline) == totals_in_parsed(world) == expected
    assert pipeline.status().ok


@SIZES
@pytest.mark.parametrize("fault", ["flip_byte", "cut_body"])
def test_a_download_that_is_damaged_gives_no_reading(world, pipeline, make, rows, fault):
    world.folder("day", {"orders.csv": make(10)})
    rule = world.faults.inject(fault, on("download"))

    assert pipeline.sync("day").status == "success"

    assert rule.fired
    assert totals(pipeline) == totals_in_parsed(world) == (rows, 10 * rows)


def test_a_large_file_that_is_replaced_just_before_its_download_is_not_read_as_the_listed_one(
    world, pipeline
):
    file = world.child(world.folder("day", {"orders.csv": large_orders(10)}), "orders.csv")
    world.faults.before(on("download"), lambda _: world.drive.update(file, content=large_orders(20)))
    assert pipeline.sync("day").status == "success"

    assert totals(pipeline) == (LARGE_ROWS, 20 * LARGE_ROWS)
    assert sum(map(is_result, world.calls())) == 1, "The other bytes left no result under the listed MD5."


def test_files_for_which_the_spool_has_no_room_are_downloaded(world, pipeline, monkeypatch):
    monkeypatch.setattr(copies, "SPOOL_BYTES", len(orders(0)))
    world.folder("day", {"orders 2026-01-01.csv": orders(0), "orders 2026-01-02.csv": orders(2)})

    pipeline.sync("day")

    assert (totals(pipeline), len(downloads_of_raw_files(world))) == ((4, 40), 1)


def test_a_second_reading_in_other_types_downloads_nothing(world, pipeline):
    world.folder(
        "day", {"orders 2026-01-01.csv": orders(0), "orders 2026-01-02.csv": b"id,amount\n7,0.5\n8,0.5\n"}
    )

    pipeline.sync("day")

    assert (totals(pipeline), downloads_of_raw_files(world)) == ((4, 21), [])


WITH_PROCESSES = """
from extractor.cli.app import main
from extractor.flow import local_reading, read_ahead

local_reading.FILES_PER_PROCESS = read_ahead.FILES_FOR_A_PROCESS = 1
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("is_killed", [False, True])
def test_the_command_shares_many_files_out_among_processes_that_end_with_it(world, pipeline, is_killed):
    world.folder("day", {f"orders 2026-01-0{day}.csv": orders(2 * day) for day in range(1, 5)})
    if is_killed:
        world.faults.after(is_result, lambda _: process.kill())

    command, env = (
        [sys.executable, "-c", WITH_PROCESSES, "--verbose", "sync"],
        isolated_environment(world.env()),
    )
    process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    _, log = process.communicate(timeout=120)  # A worker that lived on would keep the pipes open.

    assert process.returncode == (-signal.SIGKILL if is_killed else 0)
    if not is_killed:
        assert "not read ahead" not in log
        assert (totals(pipeline), downloads_of_raw_files(world)) == ((8, 80), [])


def kill_and_sync_again(directory, is_the_moment):
    """Kill a sync that replaces one file and adds another. Returns whether it got as far as that request."""
    with Sandbox() as box:
        world = World(box, directory)
        folder = world.folder("day", {"orders 2026-01-01.csv": orders(0)})
        pipeline = Pipeline(**{name: value for name, value in box.env().items() if name != "NO_GCE_CHECK"})
        pipeline.sync()
        marker = world.marker("day")
        world.drive.update(world.child(folder, "orders 2026-01-01.csv"), content=orders(0, amount=100))
        world.drive.add_file(folder, "orders 2026-01-02.csv", orders(2))
        started = threading.Event()
        rule = world.faults.after(is_the_moment, lambda _: started.wait() and process.kill())
        env = isolated_environment(world.env(TMPDIR=directory))
        process = subprocess.Popen(
            [COMMAND, "sync", "day"], env=env, cwd=directory, stdout=subprocess.DEVNULL
        )
        started.set()
        process.wait(120)
        world.faults.clear()

        has_committed = world.marker("day").generation != marker.generation
        assert totals(pipeline) in ([(2, 20), (4, 220)] if has_committed else [(2, 20)])
        assert list(directory.iterdir()) == [], "No copy of a file stays on the disk."
        box.storage.clock_offset = 600  # The dead run's lease has lapsed.
        assert pipeline.sync().ok
        assert totals(pipeline) == totals_in_parsed(world) == (4, 220)
        assert pipeline.status().ok
        return bool(rule.fired)


@pytest.mark.slow
@pytest.mark.parametrize(
    "moment", [is_mark, is_marker, on("upload", "catalog/catalog")], ids=["job", "marker", "commit"]
)
def test_a_sync_that_is_killed_is_finished_by_the_next(tmp_path, monkeypatch, moment):
    monkeypatch.chdir(tmp_path)

    assert kill_and_sync_again(tmp_path, moment)


@pytest.mark.soak
@pytest.mark.timeout(1800)
def test_a_sync_may_be_killed_at_any_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def at_request(point):
        numbers = itertools.count(1)
        return lambda _: next(numbers) == point

    survived = next(
        point for point in itertools.count(1) if not kill_and_sync_again(tmp_path, at_request(point))
    )
    print(f"A sync was killed at each of its {survived - 1} requests.")
    assert survived > 20
