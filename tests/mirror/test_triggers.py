"""Every way of calling `extract`, and what each is answered."""

import json

import pytest

from tests.harness import on, push

TARGET = {"target_child_folder": "day"}
EVENT = {
    "specversion": "1.0",
    "type": "google.cloud.pubsub.topic.v1.messagePublished",
    "source": "//pubsub.googleapis.com/projects/p/topics/t",
    "id": "1",
}
REQUESTS = {
    "curl": {"data": json.dumps(TARGET), "content_type": "application/x-www-form-urlencoded"},
    "query": {"query_string": TARGET},
    "scheduler": {"data": json.dumps(TARGET), "content_type": "application/octet-stream"},
    "saved with a BOM": {"data": json.dumps(TARGET).encode("utf-8-sig")},
    "push": {"json": push(TARGET)},
    "push of attributes": {"json": push(b"", attributes=TARGET | {"origin": "cron"})},
    "binary event": {"json": push(TARGET), "headers": {f"ce-{key}": value for key, value in EVENT.items()}},
    "structured event": {
        "data": json.dumps(EVENT | {"data": push(TARGET)}),
        "content_type": "application/cloudevents+json",
    },
}


@pytest.mark.parametrize("kind", REQUESTS)
def test_each_trigger_mirrors(world, kind):
    world.folder("day", {"a.csv": b"a"})

    assert world.function("extract").post(**REQUESTS[kind])["status"] == "success"
    assert world.mirrored("day") == {"a.csv": b"a"}


@pytest.mark.parametrize(
    "trigger",
    [
        {"headers": {"X-CloudScheduler-ScheduleTime": "2026-03-01T06:30:00-08:00"}},
        {"json": push({}, publish_time="2026-03-01T23:30:00.123456789Z")},
    ],
)
def test_a_dated_target_takes_the_triggers_own_day_in_the_time_zone(world, trigger):
    world.folder("operations_2026_03_02", {"a.csv": b"a"})
    extract = world.function(
        "extract", TARGET_CHILD_FOLDER="operations_{date:%Y_%m_%d}", TIMEZONE="Pacific/Auckland"
    )

    assert extract.post(**trigger)["folder"] == "operations_2026_03_02"


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("", "TARGET_CHILD_FOLDER"),
        ("day", "Send a JSON object"),
        ("[1]", "Send a JSON object"),
        ('{"target_child_folder": "day", "dryrun": true}', "no parameter dryrun"),
        ('{"target_child_folder": "day", "refresh": "perhaps"}', "refresh"),
        ('{"target_child_folder": ""}', "target_child_folder"),
        ('{"target_child_folder": "\\ud800"}', "target_child_folder"),
        ('{"file": "a b"}', "Drive ID"),
    ],
)
def test_a_bad_request_is_a_400_and_its_message_is_dropped(world, capsys, body, advice):
    world.folder("day", {"a.csv": b"a"})
    extract = world.function("extract")

    reply = extract.post(data=body)
    assert (reply["http"], reply["status"]) == (400, "failed") and advice in reply["error"]["message"]

    capsys.readouterr()
    assert extract.post(json=push(body.encode()))["http"] == 200
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["severity"] == "ERROR"
    assert world.storage.history == []


def test_no_data_files_is_a_warning_and_a_422(world, capsys):
    world.folder("day", {"Thumbs.db": b"x"})
    reply = world.extract("day")

    assert (reply["http"], world.marker("day"), world.manifest(reply)["status"]) == (422, None, "failed")
    assert "1 system_file" in reply["error"]["message"]
    entry = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (entry["severity"], entry["execution_id"]) == ("WARNING", reply["execution_id"])


def test_unfinished_work_is_refused_so_that_pubsub_sends_it_again(world):
    folder = world.folder("day", {"sub/a.csv": b"a", "sub/READY": b""})
    extract = world.function("extract", READY_FILE="READY")

    reply = extract.post(json=push(TARGET))
    assert (reply["http"], reply["status"], world.calls("download")) == (409, "not_ready", [])

    world.drive.add_file(folder, "READY", b"")
    world.faults.inject("forbidden", on("upload", "raw/"))
    assert [extract.post(json=push(TARGET))["http"] for _ in range(2)] == [502, 200]


def test_two_folders_of_one_name_are_a_409_with_both_links(world):
    twins = [world.folder(name, {"a.csv": b"a"}) for name in ("day", "DAY")]
    reply = world.extract("day")

    assert (reply["http"], reply["status"]) == (409, "failed")
    assert reply["error"]["message"].startswith('Two folders are named "')
    assert all(
        f"https://drive.google.com/drive/folders/{each.id}" in reply["error"]["message"] for each in twins
    )


def test_a_misspelt_folder_gets_a_suggestion(world):
    world.folder("operations", {"a.csv": b"a"})

    assert 'Did you mean "operations"?' in world.extract("operatoins")["error"]["message"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"PARENT_FOLDER": "1NotSharedWithThisAccount"}, "share the folder with extractor@sandbox.example"),
        ({"DRIVE_ACCESS_TOKEN": "stale"}, "drive-extractor login"),
        ({"ARCHIVAL_BUCKET": "gs://nowhere/"}, "no bucket gs://nowhere"),
        ({"PIPELINE_BUCKET": "nowhere"}, "no bucket gs://nowhere"),
        ({"PIPELINE_BUCKET": "archival"}, "two buckets"),
        ({"ARCHIVAL_BUCKET": None, "PARENT_FOLDER": None}, "Set PARENT_FOLDER, ARCHIVAL_BUCKET"),
        ({"TIMEZONE": "Mars/Olympus"}, "TIMEZONE: "),
        ({"LEASE_SECONDS": "soon"}, "LEASE_SECONDS: "),
        ({"EXTRACT_TOPIC": "extract"}, "projects/PROJECT/topics/NAME"),
    ],
)
def test_a_wrong_set_up_says_what_to_do(world, settings, advice):
    world.folder("day", {"a.csv": b"a"})
    done = world.command("extract", "day", **settings)

    assert done.returncode == 1
    assert advice in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_a_disabled_drive_api_says_how_to_enable_it(world):
    world.drive.api_enabled = False
    reply = world.extract("day")

    assert reply["http"] == 502 and "Enable the Drive API" in reply["error"]["message"]


def test_a_trashed_parent_is_not_taken_for_an_empty_one(world):
    world.drive.update(world.drive.parent, trashed=True)

    assert "in the trash" in world.extract("day")["error"]["message"]
