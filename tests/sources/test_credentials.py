"""Each kind of Drive credentials against the sandbox's token endpoint, and `login`."""

import json
import socket
import stat
import subprocess
from itertools import combinations
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from extractor.sandbox.functions import isolated_environment
from tests.harness import COMMAND, on
from tests.sources.settings import refusal

READ_ONLY = "https://www.googleapis.com/auth/drive.readonly"
FILES = {f"{number}.csv": b"%d" % number for number in range(12)}
GRANTS = {
    "refresh token": "refresh_token",
    "key file": "service_account",
    "key json": "service_account",
    "default": "service_account",
}


def client(world):
    box = world.box
    return {
        "DRIVE_ACCESS_TOKEN": None,
        "DRIVE_AUTH_URI": box.auth_uri,
        "DRIVE_TOKEN_URI": box.token_uri,
        "DRIVE_CLIENT_ID": box.tokens.client_id,
        "DRIVE_CLIENT_SECRET": box.tokens.client_secret,
    }


def credentials(world, kind):
    key, path = json.dumps(world.box.service_account_key()), world.directory / "key.json"
    path.write_text(key)
    return {"DRIVE_ACCESS_TOKEN": None} | {
        "access token": {"DRIVE_ACCESS_TOKEN": world.box.tokens.access_token},
        "refresh token": client(world) | {"DRIVE_REFRESH_TOKEN": world.box.tokens.refresh_token},
        "key file": {"DRIVE_SERVICE_ACCOUNT_FILE": path},
        "key json": {"DRIVE_SERVICE_ACCOUNT_JSON": key},
        "default": {"GOOGLE_APPLICATION_CREDENTIALS": path},
    }[kind]


@pytest.mark.slow
@pytest.mark.parametrize("kind", GRANTS)
def test_each_kind_asks_for_read_only_and_is_renewed_once_mid_run(world, kind):
    world.folder("day", FILES)
    world.faults.before(on("download"), lambda _: world.box.expire_tokens())
    result = world.command_in_subprocess("-v", "extract", "day", **credentials(world, kind))

    assert (result.returncode, world.mirrored("day")) == (0, FILES)
    grants = world.box.tokens.grants
    assert [(each.kind, each.scopes) for each in grants] == [(GRANTS[kind], [READ_ONLY])] * 2
    assert not any(each.token in result.stdout + result.stderr for each in grants)
    assert not any("Authorization" in call.headers for call in world.calls(service="storage"))


def test_an_access_token_works_until_it_expires(world):
    world.folder("day", FILES)
    assert world.extract("day")["status"] == "success"
    world.box.expire_tokens()
    error = world.extract("day", refresh=True)["error"]
    assert (error["code"], "drive-extractor login" in error["message"]) == ("credentials", True)


def test_a_token_endpoint_that_stumbles_is_asked_again(world):
    world.folder("day", FILES)
    world.faults.inject("reset", on("token"))
    assert world.extract("day", **credentials(world, "refresh token"))["status"] == "success"


@pytest.mark.parametrize(("kind", "advice"), [("refresh token", "login"), ("key json", "current JSON key")])
def test_revoked_credentials_say_what_to_do(world, kind, advice):
    world.box.tokens.invalid_grant = True
    reply = world.function("monitor", **credentials(world, kind)).post()
    assert (reply["http"], reply["error"]["code"]) == (502, "credentials")
    assert advice in reply["error"]["message"]


@pytest.mark.parametrize("key", ["hush", '["hush"]', '{"installed": {"client_secret": "hush"}}'])
def test_a_wrong_key_is_named_and_not_quoted(world, key, capsys):
    reply = world.extract("day", DRIVE_ACCESS_TOKEN=None, DRIVE_SERVICE_ACCOUNT_JSON=key)
    assert "DRIVE_SERVICE_ACCOUNT_JSON cannot be loaded" in reply["error"]["message"]
    assert "hush" not in json.dumps(reply) + capsys.readouterr().out


def test_a_key_file_may_have_a_byte_order_mark_and_lie_under_the_home_directory(world):
    world.folder("day", FILES)
    (world.directory / "key.json").write_text(json.dumps(world.box.service_account_key()), "utf-8-sig")
    settings = {
        "DRIVE_ACCESS_TOKEN": None,
        "DRIVE_SERVICE_ACCOUNT_FILE": "~/key.json",
        "HOME": world.directory,
    }
    assert world.command("extract", "day", **settings).returncode == 0


@pytest.mark.parametrize(
    "kinds", [*combinations(["access token", "refresh token", "key file", "key json"], 2)]
)
def test_two_identities_are_refused(world, kinds):
    first, second = (credentials(world, kind) for kind in kinds)
    message = refusal(world, **(second | first))
    assert "each name a Drive identity" in message and "sandbox" not in message


def test_a_refresh_token_needs_its_client(world):
    assert "DRIVE_CLIENT_ID" in refusal(world, DRIVE_ACCESS_TOKEN=None, DRIVE_REFRESH_TOKEN="x")


def sign_in(world, *arguments, **settings):
    """Plays the browser. Returns the consent page's query, and the command's outcome."""
    env = isolated_environment(world.env(**(client(world) | settings)))
    command = [COMMAND, "login", "--no-browser", "--timeout", "60", *arguments]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        address = next(line.strip() for line in process.stderr if line.startswith("http"))
        assert address.startswith(world.box.auth_uri)
        assert requests.get(address).url.startswith("http://127.0.0.1:")
        outcome = subprocess.CompletedProcess(
            command, process.wait(), process.stdout.read(), process.stderr.read()
        )
    return parse_qs(urlsplit(address).query), outcome


@pytest.mark.slow
def test_login_saves_a_working_token_that_only_the_user_can_read(world):
    world.folder("day", FILES)
    env_file = world.directory / ".env"
    env_file.write_text("# mine\nTIMEZONE=Asia/Tokyo\nDRIVE_REFRESH_TOKEN=stale")
    env_file.chmod(0o644)
    installed = {name.removeprefix("DRIVE_").lower(): value for name, value in client(world).items()}
    (world.directory / "client.json").write_text(json.dumps({"installed": installed}))
    unset = dict.fromkeys(["DRIVE_CLIENT_ID", "DRIVE_CLIENT_SECRET", "DRIVE_ACCESS_TOKEN"])
    query, outcome = sign_in(world, "--client-secrets", "client.json", **unset)

    assert (outcome.returncode, query["scope"], query["code_challenge_method"]) == (0, [READ_ONLY], ["S256"])
    assert stat.S_IMODE(env_file.stat().st_mode) == 0o600
    assert env_file.read_text().startswith("# mine\nTIMEZONE=Asia/Tokyo\n")
    assert "sandbox-refresh" not in outcome.stdout + outcome.stderr
    assert world.extract("day", **(client(world) | unset))["status"] == "success"


def test_login_prints_the_token_alone_on_request(world):
    _, outcome = sign_in(world, "--print")
    assert world.box.tokens.refresh_tokens[outcome.stdout.removesuffix("\n")] == [READ_ONLY]
    assert not (world.directory / ".env").exists()


def test_login_warns_of_a_token_that_would_hide_the_new_one(world):
    _, outcome = sign_in(world, DRIVE_REFRESH_TOKEN="stale")
    assert "DRIVE_REFRESH_TOKEN in the environment wins" in outcome.stderr
    assert stat.S_IMODE((world.directory / ".env").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("consent", "settings", "text"),
    [
        (False, {}, "Access was not granted"),
        (True, {"DRIVE_CLIENT_SECRET": "wrong"}, "Check its ID and its secret"),
    ],
)
def test_a_refused_login_saves_nothing(world, consent, settings, text):
    world.box.tokens.consent = consent
    _, outcome = sign_in(world, **settings)
    assert (outcome.returncode, text in outcome.stderr) == (1, True)
    assert not (world.directory / ".env").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "settings", "text"),
    [
        ((), {"DRIVE_CLIENT_ID": None}, "Desktop app"),
        ((), {"DRIVE_ACCESS_TOKEN": "x"}, "second Drive identity"),
        (("--client-secrets", "none.json"), {}, "Cannot read none.json"),
        ((), {}, "No answer came"),
    ],
)
def test_login_says_what_is_missing(world, arguments, settings, text):
    result = world.command(
        "login", "--no-browser", "--timeout", "1", *arguments, **(client(world) | settings)
    )
    assert (result.returncode, text in result.stderr, world.box.requests) == (1, True, [])


def test_login_says_when_its_port_is_taken(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = world.command(
            "login", "--no-browser", "--port", str(taken.getsockname()[1]), **client(world)
        )
    assert (result.returncode, "Cannot listen on port" in result.stderr) == (1, True)
