"""Big batches, dealt out to `transfer` instances."""

import json
import subprocess
import threading
import uuid
from collections import Counter
from contextlib import ExitStack

import pytest
from werkzeug.serving import make_server

from extractor.sandbox.faults import UPLOADS
from extractor.sandbox.functions import serve_function
from tests.harness import MAIN, on

MIB = 2**20
FILES = {
    f"{number}.bin": bytes([number]) * size * MIB for number, size in enumerate([40, 30, 20, 20, 10, 10])
}


@pytest.fixture
def worker(world):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(serve_function("transfer", world.box.env("worker"), MAIN))


def downloads(world):
    return Counter(call.instance for call in world.calls("download"))


@pytest.mark.slow
def test_big_files_are_dealt_out_by_bytes_and_only_the_caller_commits(world, worker):
    world.folder("day", FILES | {"small.csv": b"s"})
    shares = []
    world.faults.after(
        on("upload", "state/shares/"),
        lambda call: shares.append(json.loads(world.storage.read("pipeline", call.name))),
        times=None,
    )

    world.extract("day", TRANSFER_URL=worker().url)

    assert world.mirrored("day") == FILES | {"small.csv": b"s"}
    assert downloads(world) == {"worker": 6, "main": 1}
    assert sorted(sum(job["item"]["size"] for job in share["jobs"]) // MIB for share in shares) == [60, 70]
    by_workers = {
        call.name.split("/")[0]
        for call in world.calls()
        if call.instance == "worker" and call.method != "GET"
    }
    assert by_workers == {"raw", "state"}
    assert world.storage.names("pipeline", "state/") == []


def test_a_small_batch_stays_in_process(world):
    world.folder("day", {"a.bin": bytes(20 * MIB), "b.bin": bytes(20 * MIB)})

    assert world.extract("day", TRANSFER_URL=world.box.origin("token"))["status"] == "success"
    assert not [
        call for call in world.calls() if call.name.startswith("state/shares/") and call.method == "POST"
    ]


@pytest.mark.slow
def test_the_share_of_a_worker_that_dies_is_tried_again(world, worker):
    folder = world.folder("day", FILES)
    first = worker()

    def die_and_be_replaced(_):
        # The server starts another worker process, as Cloud Run would another instance.
        subprocess.run(["pkill", "-KILL", "-P", str(first.pid)], check=True)

    world.faults.before(on("rewrite", "raw/day/0.bin"), die_and_be_replaced)
    world.extract("day", TRANSFER_URL=first.url)

    assert world.mirrored("day") == FILES
    assert set(downloads(world)) == {"worker"}
    assert [call.name for call in world.calls("download")].count(world.child(folder, "0.bin").id) == 1


@pytest.mark.slow
def test_with_no_worker_to_be_had_the_caller_does_the_work(world, worker, capsys):
    world.folder("day", FILES)
    gone = worker()
    gone.kill()

    world.extract("day", TRANSFER_URL=gone.url)

    assert (world.mirrored("day"), downloads(world)) == (FILES, {"main": 6})
    assert "done here instead" in capsys.readouterr().out


@pytest.mark.slow
def test_workers_stop_at_the_callers_deadline_and_their_progress_counts(world, pass_time):
    world.folder("day", FILES)
    # In this process, so that it shares the clock. Its own deadline is far off.
    app = world.function("transfer", **world.box.env("worker"), DEADLINE_SECONDS=10**6).app
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    settings = {"TRANSFER_URL": f"http://127.0.0.1:{server.port}"}
    settings["EXTRACT_TOPIC"] = world.box.pubsub.create_topic("extract")
    # The first file to arrive whole uses the time up, before any is copied on.
    world.faults.after(
        lambda call: call.operation in UPLOADS and call.name.startswith("raw/"), lambda _: pass_time(510)
    )
    try:
        assert world.extract("day", **settings)["http"] == 202
        assert (set(downloads(world)), world.calls("rewrite")) == ({"worker"}, [])

        world.extract("day", **settings)
    finally:
        server.shutdown()
    assert world.mirrored("day") == FILES


def test_a_worker_takes_no_files_from_its_caller(world):
    secret = world.drive.add_file(world.drive.root, "secret.csv", b"s")
    transfer, request = world.function("transfer"), {"folder": "day", "share": str(uuid.uuid4())}

    assert transfer.post(json=request | {"jobs": [{"item": {"id": secret.id}}]})["http"] == 400
    assert transfer.post(json=request | {"share": "../../../raw/day/planted.json"})["http"] == 400
    assert transfer.post(json=request | {"folder": "../../raw/day"})["http"] == 400
    assert transfer.post(json=request)["http"] == 404
    assert world.calls(service="drive") == []


def test_a_share_is_void_once_its_run_has_lost_the_lease(world):
    share = str(uuid.uuid4())
    record = {"execution_id": "earlier", "stop_at": None, "jobs": []}
    world.storage.put("pipeline", f"state/shares/day/{share}", json.dumps(record).encode())
    world.storage.put("pipeline", "state/leases/day", b"", {"execution_id": "later", "seconds": "120"})

    assert (
        world.function("transfer").post(json={"folder": "day", "share": share})["error"]["code"]
        == "share_expired"
    )
