"""What one more file costs, and how much memory the functions take, as history and files grow."""

import gzip
import random

import pytest

from benchmarks.measure import watch
from extractor.base.threads import in_parallel
from tests.flow.rig import csv
from tests.flow.test_faults import deployed

soak = pytest.mark.soak


def one_more(flow, folder, name, content):
    """The storage calls from a marker to `.parsed`, and the jobs."""
    flow.commit(folder, {name: content})
    flow.world.box.requests.clear()
    jobs = flow.queue(folder)
    flow.deliver(*jobs)
    assert flow.is_parsed(folder)
    return flow.world.calls(service="storage"), jobs


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("folders", "files"),
    [(25, 1), (1, 300), pytest.param(1000, 1, marks=soak), pytest.param(1, 10_000, marks=soak)],
)
def test_one_more_file_costs_at_most_twice_what_it_did_at_the_start(flow, world, folders, files):
    world.storage.awkward_pages = world.drive.awkward_pages = False  # Each further page is a request.
    flow.run("day0", {"orders.csv": csv(0)})
    early, _ = one_more(flow, "day0", "orders 2026-01-01.csv", csv(1))
    flow.commit(
        "day0",
        {f"orders 2025-01-01 {n // 3600:02}{n // 60 % 60:02}{n % 60:02}.csv": csv(n) for n in range(files)},
    )
    for number in range(1, folders):
        flow.commit(f"day{number}", {"orders.csv": csv(number)})
    flow.sweep()

    late, (job,) = one_more(flow, "day0", "orders 2026-01-02.csv", csv(2, extra="a new column"))

    print(f"One more file: {len(early)} requests, then {len(late)} ({folders} folders, {files} files)")
    assert len(late) <= 2 * len(early) and len(job.data) < 2000
    rows = [
        call for call in late if call.name.startswith(("outputs/", "parsed/")) and call.operation != "list"
    ]
    assert [call.operation for call in rows] == ["upload", "rewrite"]


@pytest.mark.slow
def test_fifty_folders_that_commit_at_once_cost_no_more_each_than_five(flow, world):
    world.storage.awkward_pages = False
    flow.run("before", {"orders.csv": csv(0)})

    def requests_for_each(numbers):
        jobs = []
        for number in numbers:
            flow.commit(f"day{number}", {"orders.csv": csv(number)})
            jobs += flow.queue(f"day{number}")
        world.box.requests.clear()
        replies = in_parallel(lambda job: flow.parse.post(json=job.envelope()), jobs)
        assert {(reply["http"], reply["parsed"]) for reply in replies} == {(200, True)}
        return len(world.calls(service="storage")) / len(jobs)

    few, many = requests_for_each(range(1, 6)), requests_for_each(range(6, 56))
    print(f"Requests for each folder: {few:.0f} with 5 at once, and {many:.0f} with 50")
    assert many < 2 * few and flow.column("orders") == [*range(56)]
    assert flow.outcome()["unparsed"] == [] and flow.names("catalog/lease") == []


def test_a_commit_lease_whose_holder_died_holds_nothing_up_once_it_has_expired(flow, world):
    world.storage.clock_offset = -60
    world.storage.put("pipeline", "catalog/lease", b"", {"seconds": "30"})
    world.storage.clock_offset = 0
    flow.run("day", {"orders.csv": csv(1)})
    assert flow.is_parsed("day") and len([it for it in world.calls() if it.name == "catalog/lease"]) == 2


@pytest.mark.slow
def test_only_the_job_that_ends_a_round_reads_a_manifest_or_the_catalog(flow, world):
    flow.commit("day", {f"{n}/orders.csv": csv(n) for n in range(130)})
    first, last = flow.queue("day")
    world.box.requests.clear()
    flow.deliver(first)
    assert not [call for call in world.box.requests if call.name.startswith(("manifests/", "catalog/"))]
    flow.deliver(last)
    assert flow.is_parsed("day")


def test_no_object_is_written_twice_on_the_way_to_parsed(flow, world):
    flow.commit(
        "day", {"a/orders.csv": csv(1), "b/orders.csv": csv(2.5), "all.csv.gz": gzip.compress(csv(3))}
    )
    world.storage.history.clear()
    flow.deliver(*flow.queue("day"))
    names = [change.name for change in world.storage.history]
    assert flow.is_parsed("day") and len(names) == len(set(names))


def peaks(flow, functions, folder, files):
    with watch(functions[0].pid) as preprocess, watch(functions[1].pid) as parse:
        flow.commit(folder, files)
        flow.pubsub.wait_until_idle(250)
    assert flow.is_parsed(folder)
    print(f"{folder}: preprocess {preprocess.peak_mib:.0f} MiB, parse {parse.peak_mib:.0f} MiB")
    return preprocess.peak_mib, parse.peak_mib


@soak
def test_ten_times_the_rows_take_no_more_memory(flow, tmp_path):
    noise = random.Random(0)
    member = gzip.compress(
        b"".join(b"%d,x%s\n" % (n, noise.randbytes(40).hex().encode()) for n in range(500_000)), 1
    )
    with deployed(flow) as (functions, _):
        found = []
        for copies in (2, 20):
            (path := tmp_path / f"{copies}.gz").write_bytes(gzip.compress(b"n,name\n") + member * copies)
            found.append(peaks(flow, functions, f"{copies * 44} MB", {"orders.csv.gz": path}))
    assert all(large < 1.5 * small and large < 700 for small, large in zip(*found, strict=True))


@soak
def test_small_files_that_expand_far_take_little_memory(flow):
    def file(number):
        return gzip.compress(b"n,name\n" + b"%d,the same words again\n" % number * 850_000)

    with deployed(flow) as (functions, _):
        files = {f"{n}/orders.csv.gz": file(n) for n in range(31)}
        preprocess, parse = peaks(flow, functions, "31 gzips of 20 MB", files)
    assert preprocess < 200 and parse < 1000
