"""Batches that outlast one run."""

import random
import threading

import pytest

from tests.harness import on

DEADLINE_SECONDS = 510
BIG = random.Random(1).randbytes(24 * 2**20)


@pytest.fixture
def topic(world):
    return world.box.pubsub.create_topic("extract")


def run_out_of_time(world, pass_time, when, once_landed):
    """The deadline passes at each call that `when` matches, as soon as one file is in both buckets."""
    landed = threading.Event()
    world.faults.after(on("rewrite", f"raw/day/{once_landed}"), lambda _: landed.set())
    world.faults.before(when, lambda _: landed.wait(30) and pass_time(DEADLINE_SECONDS), times=None)


@pytest.fixture
def half_way(world, topic, pass_time):
    """A run that reached its deadline inside a big file."""
    folder = world.folder("day", {"big.bin": BIG, "small.csv": b"s"})
    world.faults.inject("cut_body", on("upload_chunk"))
    run_out_of_time(world, pass_time, on("query_upload"), once_landed="small.csv")
    reply = world.extract("day", EXTRACT_TOPIC=topic)
    world.faults.clear()
    assert (reply["http"], reply["status"], world.marker("day")) == (202, "incomplete", None)
    assert {file["name"]: file["status"] for file in world.manifest(reply)["files"]} == {
        "big.bin": "pending",
        "small.csv": "new",
    }
    world.box.requests.clear()
    return folder


def test_the_next_run_goes_on_inside_a_big_file(world, topic, half_way):
    (message,) = world.box.pubsub.messages(topic)

    assert world.function("extract").post(json=message.envelope())["status"] == "success"

    (download,) = world.calls("download")
    offset = int(download.headers["Range"].removeprefix("bytes=").rstrip("-"))
    assert offset > 0 and download.bytes_sent == len(BIG) - offset
    assert world.mirrored("day") == {"big.bin": BIG, "small.csv": b"s"}
    assert world.storage.names("pipeline", "state/") == ["state/stops/folders/day"]  # It has lapsed.


@pytest.mark.parametrize("meanwhile", ["changed", "expired", "refused", "damaged"])
def test_a_big_file_starts_again_if_it_cannot_go_on(world, half_way, meanwhile):
    content = BIG[::-1] if meanwhile == "changed" else BIG
    world.drive.update(world.child(half_way, "big.bin"), content=content)
    if meanwhile == "expired":
        world.box.expire_uploads()
    if meanwhile == "refused":
        (saved,) = world.contents("pipeline", "state/sessions/").values()
        world.faults.inject("forbidden", lambda call: call.query.get("upload_id", "?!") in str(saved), None)
    if meanwhile == "damaged":
        world.faults.inject("flip_byte", on("download"))

    world.extract("day")

    assert "Range" not in world.calls("download")[-1].headers
    assert world.mirrored("day")["big.bin"] == content


@pytest.fixture
def slow(world, pass_time):
    """A folder with one file at which every run's time is up."""
    folder = world.folder("day", {"quick.csv": b"q", "slow.csv": b"s"})
    run_out_of_time(world, pass_time, on("download", world.child(folder, "slow.csv").id), "quick.csv")
    return folder


def test_a_continuation_follows_the_release_and_carries_id_flags_and_hop(world, topic, slow):
    folder, leases = slow, []
    world.faults.before(
        on("publish"), lambda _: leases.append(world.storage.names("pipeline", "state/leases/"))
    )
    extract = world.function("extract", EXTRACT_TOPIC=topic)

    assert extract("day", refresh=True)["http"] == 202
    (message,) = world.box.pubsub.messages(topic)
    assert message.json().items() >= {"target_child_folder": folder.id, "refresh": True, "hop": 1}.items()
    assert leases == [[]]

    stuck = extract.post(json=message.envelope())
    assert (stuck["http"], stuck["status"]) == (503, "incomplete") and "not advancing" in stuck["message"]
    assert len(world.box.pubsub.messages(topic)) == 1

    world.faults.clear()
    assert world.function("extract").post(json=message.envelope())["status"] == "success"
    assert [call.name for call in world.calls("download")].count(world.child(folder, "quick.csv").id) == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"EXTRACT_TOPIC": "projects/sandbox/topics/none"},
        {"hop": 500, "EXTRACT_TOPIC": "projects/sandbox/topics/extract"},
    ],
)
def test_work_that_no_message_will_continue_is_a_503(world, topic, slow, options):
    reply = world.extract("day", **options)

    assert (reply["http"], reply["status"], world.box.pubsub.messages(topic)) == (503, "incomplete", [])


@pytest.fixture
def far_apart(world, pass_time):
    """Buckets between which a copy of 1,000 bytes takes 13 calls of 90 seconds. A run has time for five."""
    world.storage.rewrite_bytes_per_call = 80
    world.faults.before(on("rewrite"), lambda _: pass_time(90), times=None)


def test_a_copy_that_outlasts_the_deadline_goes_on_in_the_next_runs(world, topic, far_apart):
    world.folder("day", {"big.bin": BIG[:1000]})
    extract = world.function("extract", EXTRACT_TOPIC=topic)

    assert [extract("day")["http"] for _ in range(3)] == [202, 202, 200]

    assert (len(world.calls("rewrite")), len(world.calls("download"))) == (13 + 2, 1)  # Two came too late.
    assert world.mirrored("day") == {"big.bin": BIG[:1000]}
    assert world.storage.names("pipeline", "state/") == ["state/stops/folders/day"]  # It has lapsed.


@pytest.mark.slow
def test_a_swap_that_outlasts_the_closing_time_is_handed_over(world, topic, pass_time):
    folder = world.folder("day", {"big.bin": b"old"})
    extract = world.function("extract", EXTRACT_TOPIC=topic)
    extract("day")
    world.drive.update(world.child(folder, "big.bin"), content=BIG[:1000])
    world.storage.rewrite_bytes_per_call = 10
    world.faults.before(on("rewrite", "raw/"), lambda _: pass_time(7), times=None)

    assert [extract("day", refresh=True)["http"] for _ in range(3)] == [202, 202, 200]

    assert world.mirrored("day") == {"big.bin": BIG[:1000]}
    assert list(world.contents("archival", "superseded/").values()) == [b"old"]


@pytest.mark.parametrize("meanwhile", ["changed", "expired"])
def test_a_copy_starts_again_if_it_cannot_go_on(world, far_apart, meanwhile):
    folder = world.folder("day", {"big.bin": BIG[:1000]})
    assert world.extract("day")["status"] == "incomplete"
    world.faults.clear()
    content = BIG[1000:2000] if meanwhile == "changed" else BIG[:1000]
    world.drive.update(world.child(folder, "big.bin"), content=content)
    refused = world.faults.inject(
        "forbidden", lambda call: meanwhile == "expired" and "rewriteToken" in call.query
    )

    assert world.extract("day")["status"] == "success"
    assert (world.mirrored("day"), refused.fired) == ({"big.bin": content}, meanwhile == "expired")
