"""Calls to `transfer` through a front that, like Cloud Run's, lets in only an ID token for its address."""

import json
import ssl
from collections import Counter
from contextlib import closing

import aiohttp
import pytest
import trustme
from aiohttp import web

from extractor.sandbox.functions import serve_function
from extractor.sandbox.listeners import Listeners
from tests.harness import MAIN

pytestmark = pytest.mark.slow

URL = "https://transfer.test"
MIRROR = "mirror@sandbox.example"
FILES = {f"{number}.bin": bytes([number]) * 64 * 2**20 for number in range(2)}


class Front:
    def __init__(self, tokens, worker_url):
        self.tokens, self.worker_url = tokens, worker_url
        self.invokers, self.statuses, self.expires_first_token = {MIRROR}, [], False

    async def __call__(self, request):
        if self.expires_first_token and not self.statuses:
            self.tokens.grants[-1].expires_at = 0
        grant = self.tokens.grant_of(request.headers.get("Authorization", ""), URL)
        self.statuses.append(status := 401 if not grant else 200 if grant.email in self.invokers else 403)
        if status != 200:
            return web.Response(status=status, text="<html>Refused</html>")
        async with aiohttp.request("POST", self.worker_url, json=await request.json()) as reply:
            return web.Response(status=reply.status, body=await reply.read())


@pytest.fixture
def front(world):
    with serve_function("transfer", world.box.env("worker"), MAIN) as worker:
        yield Front(world.box.tokens, worker.url)


def extract_through(front, world):
    """Returns the command's result, and how many files each instance downloaded."""
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("transfer.test").configure_cert(tls)
    authority.cert_pem.write_to_path(bundle := world.directory / "ca.pem")
    (key := world.directory / "key.json").write_text(json.dumps(world.box.service_account_key(MIRROR)))
    world.folder("day", FILES)
    with closing(Listeners()) as listeners:
        # The proxy answers for the name itself. At a loopback address, `transfer` is called with no token.
        settings = {"HTTPS_PROXY": listeners.listen_as_proxy(front, tls), "SSL_CERT_FILE": bundle}
        done = world.command(
            "extract", "day", TRANSFER_URL=URL, GOOGLE_APPLICATION_CREDENTIALS=key, **settings
        )
    assert world.mirrored("day") == FILES, done.stdout
    return done, Counter(call.instance for call in world.calls("download"))


def test_shares_are_sent_with_an_id_token_that_is_renewed_when_it_is_refused(world, front):
    front.expires_first_token = True

    _, downloads = extract_through(front, world)

    assert downloads == {"worker": 2}
    assert (front.statuses[0], front.statuses.count(200)) == (401, 2)
    assert [(grant.kind, grant.audience) for grant in world.box.tokens.grants] == [("id_token", URL)] * 2


def test_an_account_that_may_not_invoke_is_told_the_role_and_does_the_work(world, front):
    front.invokers.clear()

    done, downloads = extract_through(front, world)

    assert (downloads, front.statuses) == ({"main": 2}, [403, 403])
    assert "roles/run.invoker" in done.stderr and world.box.tokens.grants[0].token not in done.stderr
