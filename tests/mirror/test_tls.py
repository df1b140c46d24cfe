"""The connections that real Google gets: TLS, directly and through a proxy."""

import json
import ssl

import pytest
import trustme

from extractor.cloud.api import Api
from extractor.cloud.connections import Connections
from extractor.cloud.credentials import Identity
from extractor.cloud.objects import explain
from extractor.cloud.storage import Bucket
from extractor.sandbox import Sandbox
from tests.harness import World

FILES = {f"{number}.bin": bytes([number]) * 3000 * number for number in range(60)}


@pytest.fixture
def secure(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "drive.test").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Sandbox(tls=context) as box:
        world = World(box, tmp_path)
        world.tls = context
        world.folder("day", FILES)
        yield world


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_batch_over_connections_that_keep_breaking(secure, setting):
    secure.faults.storm(0.1, seed=3, kinds=("reset", "cut_body", "lost_reply"))

    assert secure.extract("day", **{setting: secure.directory / "ca.pem"})["status"] == "success"
    assert secure.mirrored("day") == FILES


def test_an_untrusted_certificate_is_refused_at_once(secure):
    reply = secure.extract("day")

    assert (reply["error"]["code"], secure.calls()) == ("untrusted_certificate", [])


@pytest.mark.slow
def test_https_proxy_is_honoured(secure):
    # Only the sandbox's proxy, which answers for any name itself, knows this one.
    settings = {
        "DRIVE_API_ENDPOINT": "https://drive.test",
        "HTTPS_PROXY": secure.box.proxy_url,
        "RETRY_SECONDS": 2,
    }
    done = secure.command("extract", "day", SSL_CERT_FILE=secure.directory / "ca.pem", **settings)

    assert done.returncode == 0, done.stdout
    assert secure.mirrored("day") == FILES


def test_a_certificate_for_another_name_is_refused(secure):
    settings = {"DRIVE_API_ENDPOINT": "https://transfer.test", "HTTPS_PROXY": secure.box.proxy_url}
    done = secure.command("extract", "day", "--json", SSL_CERT_FILE=secure.directory / "ca.pem", **settings)

    assert json.loads(done.stdout)["error"]["code"] == "untrusted_certificate"
    assert secure.calls(service="drive") == []


def test_a_second_batch_uses_the_connections_of_the_first(secure):
    extract = secure.function("extract", SSL_CERT_FILE=secure.directory / "ca.pem")
    for name in ("first", "second", "third"):
        secure.folder(name, {"a.csv": b"a"})
        assert extract(name)["status"] == "success"

    assert secure.tls.session_stats()["accept"] < len(secure.calls()) / 3


def test_a_connection_with_a_reply_left_unread_is_not_used_again(secure):
    secure.storage.put("archival", "big", bytes(9 * 2**20))
    origin = secure.box.origin("storage")
    api = Api(
        "Cloud Storage", origin, Connections([secure.directory / "ca.pem"]), Identity(), retry_seconds=0
    )
    url = f"{origin}/storage/v1/b/archival/o/big?alt=media"

    for read, connections_so_far in ((list, 1), (next, 2)):
        with api.download(url, explain("read", "archival", "big")) as (_, chunks):
            read(chunks)
        assert Bucket(api, "archival").stat("big").size == 9 * 2**20
        assert secure.tls.session_stats()["accept"] == connections_so_far


def test_two_threads_may_each_have_made_the_session(secure):
    """From Python 3.12 on, `cached_property` takes no lock, and the later value replaces the earlier."""
    secure.storage.put("archival", "small", b"a")
    connections = Connections([secure.directory / "ca.pem"])
    api = Api("Cloud Storage", secure.box.origin("storage"), connections, Identity(), retry_seconds=0)
    bucket = Bucket(api, "archival")
    bucket.stat("small")

    del vars(api)["session"]

    assert bucket.stat("small").seen_at
