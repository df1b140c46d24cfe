"""Secrets stay where they belong, and names stay text."""

import json
import re
import threading

import pytest
import requests
from werkzeug.serving import make_server
from werkzeug.utils import redirect
from werkzeug.wrappers import Request

from extractor.sandbox.functions import serve_function
from tests.harness import BUCKETS, MAIN, on

HOSTILE = "[red]x[/red]\x1b[2J\x1b]0;title\x07\r\n\u202e\x9b:smile:.csv"


@pytest.mark.slow
def test_no_token_or_session_address_reaches_a_log_a_reply_or_a_manifest(world):
    world.folder("day", {"big.bin": bytes(17 * 2**20)})
    tokens = world.box.tokens
    settings = {
        "DRIVE_ACCESS_TOKEN": None,
        "DRIVE_CLIENT_ID": tokens.client_id,
        "DRIVE_CLIENT_SECRET": tokens.client_secret,
        "DRIVE_REFRESH_TOKEN": tokens.refresh_token,
        "DRIVE_TOKEN_URI": world.box.token_uri,
        "GPG_PASSPHRASE": "correct horse",
        "RETRY_SECONDS": 0.3,
    }
    seen = []
    with serve_function("extract", world.env(**settings), MAIN) as function:
        for fault in ("reset", "forbidden", "500", "flip_byte", None):
            world.faults.clear()
            if fault:
                world.faults.inject(
                    fault, lambda call: call.operation in ("upload_chunk", "query_upload"), times=None
                )
            done = world.command_in_subprocess("--verbose", "extract", "day", **settings)
            assert done.returncode == bool(fault)
            seen += [
                done.stdout,
                done.stderr,
                requests.post(function.url, json={"target_child_folder": "day"}).text,
            ]
            seen += [
                str(world.storage.get(each, name).metadata)
                for each in BUCKETS
                for name in world.storage.names(each)
            ]
        seen.append(function.log.read_text())
    seen += [data.decode() for data in world.contents("archival", "manifests/").values()]

    sessions = {call.query["upload_id"] for call in world.calls("upload_chunk")}
    bearers = {call.headers["Authorization"].removeprefix("Bearer ") for call in world.calls(service="drive")}
    secrets = {*sessions, *bearers, tokens.client_secret, tokens.refresh_token, "correct horse"}
    assert sessions and bearers
    assert [secret for secret in secrets if secret in "".join(seen)] == []


def test_the_drive_token_goes_to_drive_alone(world):
    world.drive.add_sheet(world.folder("day", {"a.csv": b"a"}), "Big", {"A": [[1]]})
    world.drive.export_limit, world.drive.export_link_origin = 10, world.box.origin("drive", "elsewhere")

    assert world.extract("day")["error"]["code"] == "bad_export"
    assert {call.instance for call in world.calls()} == {"main"}
    assert {call.service for call in world.calls() if "Authorization" in call.headers} == {"drive"}


@pytest.fixture
def redirecting(world):
    """The address of a server that sends every request on to the sandbox's Drive."""
    onward = Request.application(lambda request: redirect(world.box.origin("drive") + request.full_path))
    server = make_server("127.0.0.1", 0, onward)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_a_redirect_to_another_host_is_followed_without_the_token(world, redirecting):
    world.folder("day", {"a.csv": b"a"})

    assert world.extract("day", DRIVE_API_ENDPOINT=redirecting)["status"] == "failed"
    assert world.calls(service="drive")
    assert not any("Authorization" in call.headers for call in world.calls(service="drive"))


@pytest.mark.slow
def test_names_cannot_forge_terminal_output_or_log_lines(world, capsys):
    folder = world.folder(HOSTILE)
    file = world.drive.add_file(folder, HOSTILE, b"a")
    world.drive.add_shortcut(folder, HOSTILE, file)
    world.faults.inject("forbidden", on("download"), times=2)

    world.extract(folder.id)
    entries = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    runs = [
        ["extract", folder.id, "--dry-run"],
        ["-v", "extract", folder.id],
        ["extract", folder.id],
        ["verify", folder.id],
    ]
    outputs = [
        done.stdout + done.stderr for done in (world.command_in_subprocess(*arguments) for arguments in runs)
    ]

    for text in [*outputs, " ".join(entry["message"] for entry in entries)]:
        assert "[red]x[" in text and ":smile:" in text
        assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e]", text)
    assert outputs[-1].startswith("success")
