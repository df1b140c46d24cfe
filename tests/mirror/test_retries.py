"""One retry policy for Drive and Cloud Storage."""

import pytest

from tests.harness import on

FILES = {"small.csv": b"a,b\n", "medium.bin": bytes(range(256)) * 2000}
BIG = bytes(range(256)) * 70_000


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["429", "500", "rate_limit", "reset", "cut_body", "lost_reply"])
def test_the_first_try_of_every_call_may_fail(world, fault):
    folder = world.folder("day", FILES | {"big.bin": BIG})
    world.drive.add_sheet(folder, "Sheet", {"A": [[1]]})
    world.storage.rewrite_bytes_per_call = 8 * 2**20
    tried = set()

    def is_first(call):
        key = (call.operation, call.bucket, call.name)
        return key not in tried and not tried.add(key)

    rule = world.faults.inject(fault, is_first, times=None)

    assert world.extract("day")["status"] == "success"
    assert rule.fired > 15
    assert world.mirrored("day").items() >= (FILES | {"big.bin": BIG}).items()
    written = [
        (bucket, name) for _, bucket, name, _ in world.storage.history if not name.startswith("state/")
    ]
    assert len(written) == len(set(written))
    assert world.storage.names("pipeline", "state/") == []


def test_a_lost_reply_is_recognised_behind_its_412(world):
    world.folder("day", FILES)
    world.faults.inject("lost_reply", on("upload", "status/"))

    assert world.extract("day")["status"] == "success"
    assert [call.status for call in world.calls("upload") if call.name.startswith("status/")] == [0, 412]


def test_another_writers_object_is_not_taken_for_our_own(world):
    world.folder("day", {"a.csv": b"ours"})
    world.faults.before(
        on("upload", "raw/"), lambda call: world.storage.put("archival", call.name, b"theirs")
    )

    assert world.extract("day")["error"]["code"] == "changed_meanwhile"
    assert (world.storage.read("archival", "raw/day/a.csv"), world.marker("day")) == (b"theirs", None)


def test_a_permission_403_is_not_retried(world):
    world.folder("day", {"a.csv": b"a"})
    world.faults.inject("forbidden", on("download"))

    assert (world.extract("day")["status"], len(world.calls("download"))) == ("failed", 1)


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "code"), [("503", "unavailable"), ("rate_limit", "rate_limited")])
def test_an_outage_ends_in_a_failed_manifest_and_a_free_lease(world, fault, code):
    world.folder("day", {"a.csv": b"a"})
    world.faults.inject(fault, on("download"), times=None)

    reply = world.extract("day", RETRY_SECONDS=0.5)

    assert (reply["http"], reply["error"]["code"]) == (503, code)
    assert [(file["name"], file["status"]) for file in world.manifest(reply)["files"]] == [
        ("a.csv", "failed")
    ]
    assert 2 < len(world.calls("download")) < 12
    assert world.storage.names("pipeline", "state/") == ["state/stops/folders/day"]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["window", "bucket"])
def test_all_workers_slow_down_together_under_a_quota(world, model):
    files = {f"{number}.csv": b"x" for number in range(150)}
    world.folder("day", files)
    network = world.box.network
    network.drive_quota, network.quota_window, network.quota_model = 60 * 200, 3.0, model

    assert world.extract("day")["status"] == "success"

    refused = [call for call in world.calls("download") if call.status == 403]
    # About 125 calls are under way when the quota runs out, and the pace adds some 15 in each window.
    # Without a shared pace, each of the waiting threads would be refused again and again.
    assert 0 < len(refused) < 200
    assert world.mirrored("day") == files


def test_a_refused_page_token_starts_the_listing_again(world):
    files = {f"{number}.csv": b"x" for number in range(6)}
    world.folder("day", files)
    world.drive.max_page_size = 2
    rule = world.faults.before(
        lambda call: "pageToken" in call.query and "mimeType" not in call.query.get("q", ""),
        lambda call: call.query.update(pageToken="expired"),
    )

    world.extract("day")

    assert (rule.fired, world.mirrored("day")) == (1, files)
    assert 400 in [call.status for call in world.calls("list", service="drive")]
