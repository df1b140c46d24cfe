"""What we take Cloud Storage to do. With CONTRACT_BUCKET set, these run against Google too."""

import gzip
import os
import random
import uuid

import pytest
import requests
from google.api_core import exceptions
from google.cloud import storage
from google.oauth2.credentials import Credentials

from tests.sandbox.clients import QUANTUM, md5_base64, put_range, storage_client

DATA = random.Random(0).randbytes(3 * QUANTUM + 1000)
SIZE = len(DATA)


class Area:
    """A prefix of its own in a bucket."""

    def __init__(self, bucket):
        self.bucket, self.prefix = bucket, f"contract-{uuid.uuid4().hex}/"

    def blob(self, name="object", **options):
        return self.bucket.blob(self.prefix + name, **options)

    def put(self, name="object", data=b"data", **options):
        (blob := self.blob(name)).upload_from_string(data, **options)
        return blob

    def names(self, **options):
        return [
            blob.name.removeprefix(self.prefix)
            for blob in self.bucket.list_blobs(prefix=self.prefix, **options)
        ]

    def session(self, md5=None, **options):
        blob = self.blob()
        blob.md5_hash = md5 or md5_base64(DATA)
        return blob.create_resumable_upload_session(checksum=None, **options)


@pytest.fixture(params=["sandbox", "google"] if os.environ.get("CONTRACT_BUCKET") else ["sandbox"])
def area(request, box):
    if request.param == "sandbox":
        area = Area(storage_client(box).bucket("archival"))
    else:
        client = storage.Client("contract", Credentials(os.environ["CONTRACT_ACCESS_TOKEN"]))
        area = Area(client.bucket(os.environ["CONTRACT_BUCKET"]))
    yield area
    for blob in list(area.bucket.list_blobs(prefix=area.prefix, versions=True)):
        blob.delete()


@pytest.mark.parametrize("name", ["plain", "a b+c%2F/é?#😀", "trailing/", "a//b/../c"])
@pytest.mark.parametrize("data", [b"", b"\r\n--\r\n", DATA], ids=len)
def test_an_object_comes_back_as_it_was_stored(area, name, data):
    stored = area.put(name, data)
    assert (stored.size, stored.md5_hash) == (len(data), md5_base64(data))
    assert area.blob(name).download_as_bytes() == data
    assert area.names() == [name]


def test_writes_and_deletes_obey_generations(area):
    first = area.put(if_generation_match=0).generation
    with pytest.raises(exceptions.PreconditionFailed):
        area.put(data=b"other", if_generation_match=0)
    assert area.put(data=b"second", if_generation_match=first).generation > first
    with pytest.raises(exceptions.PreconditionFailed):
        area.blob().delete(if_generation_match=first)
    assert area.blob(generation=first).download_as_bytes() == b"data"  # It is noncurrent.
    area.blob(generation=first).delete()
    with pytest.raises(exceptions.NotFound):
        area.blob(generation=first).download_as_bytes()
    assert area.blob().download_as_bytes(start=1, end=3) == b"eco"


@pytest.mark.parametrize(("field", "wrong"), [("md5_hash", md5_base64(b"other")), ("crc32c", "AAAAAA==")])
def test_a_wrong_hash_stores_nothing(area, field, wrong):
    setattr(blob := area.blob(), field, wrong)
    with pytest.raises(exceptions.BadRequest):
        blob.upload_from_string(b"data", checksum=None)
    assert area.names() == []


@pytest.mark.parametrize("name", ["line\nbreak", "é" * 512])
def test_illegal_names_are_refused(area, name):
    with pytest.raises(exceptions.BadRequest):
        area.put(name)


def test_metadata_is_limited_to_8_kib(area):
    (blob := area.blob()).metadata = {"key": "x" * 8200}
    with pytest.raises(exceptions.BadRequest):
        blob.upload_from_string(b"")


def test_patch_merges_metadata_and_keeps_the_generation(area):
    (blob := area.blob()).metadata = {"kept": "1", "dropped": "2"}
    blob.upload_from_string(b"")
    (patched := area.blob()).metadata = {"dropped": None, "new": "3"}
    patched.patch(if_metageneration_match=1)
    assert (patched.metadata, patched.generation) == ({"kept": "1", "new": "3"}, blob.generation)
    with pytest.raises(exceptions.PreconditionFailed):
        patched.patch(if_metageneration_match=1)


def test_a_session_reports_its_progress_and_then_its_object(area):
    session = area.session()
    assert "Range" not in put_range(session, "*/*").headers
    assert put_range(session, f"0-{QUANTUM - 1}/*", DATA[:QUANTUM]).status_code == 308
    progress = put_range(session, f"*/{SIZE}")
    assert (progress.status_code, progress.headers["Range"]) == (308, f"bytes=0-{QUANTUM - 1}")
    assert area.names() == []
    done = put_range(session, f"{QUANTUM}-{SIZE - 1}/{SIZE}", DATA[QUANTUM:])
    assert put_range(session, "*/*").json()["generation"] == done.json()["generation"]
    assert area.blob().download_as_bytes() == DATA


def test_a_session_ignores_bytes_that_it_already_has(area):
    session = area.session()
    put_range(session, f"0-{QUANTUM - 1}/*", DATA[:QUANTUM])
    assert put_range(session, f"0-{SIZE - 1}/{SIZE}", DATA).json()["md5Hash"] == md5_base64(DATA)


def test_a_session_refuses_short_chunks_and_gaps(area):
    session = area.session()
    assert put_range(session, "0-999/*", DATA[:1000]).status_code == 400
    assert put_range(session, f"{QUANTUM}-{SIZE - 1}/{SIZE}", DATA[QUANTUM:]).status_code >= 400
    assert area.names() == []


def test_a_session_checks_hashes_given_first_or_last(area):
    wrong, whole = md5_base64(b"other"), f"0-{SIZE - 1}/{SIZE}"
    assert put_range(area.session(wrong), whole, DATA).status_code == 400
    session = area.blob().create_resumable_upload_session(checksum=None)
    assert put_range(session, whole, DATA, {"X-Goog-Hash": f"md5={wrong}"}).status_code == 400
    assert area.names() == []


def test_a_session_checks_its_precondition_first_and_last(area):
    session = area.session(if_generation_match=0)
    area.put(data=b"rival")
    assert put_range(session, f"0-{SIZE - 1}/{SIZE}", DATA).status_code == 412
    with pytest.raises(exceptions.PreconditionFailed):
        area.session(if_generation_match=0)
    assert area.blob().download_as_bytes() == b"rival"


def test_a_cancelled_session_takes_no_more(area):
    session = area.session()
    assert requests.delete(session, timeout=30).status_code == 499
    assert put_range(session, f"0-{SIZE - 1}/{SIZE}", DATA).status_code in (404, 499)
    assert area.names() == []


@pytest.mark.parametrize("size", [0, QUANTUM, SIZE])
def test_the_stock_writer_streams_without_knowing_the_size(area, size):
    with area.blob().open("wb", chunk_size=QUANTUM) as writer:
        writer.write(DATA[:size])
    assert area.blob().download_as_bytes() == DATA[:size]


def test_rewrite_inherits_metadata_unless_given_some(area):
    (source := area.blob()).metadata = {"from": "source"}
    source.upload_from_string(b"data")
    inheriting, replacing = area.blob("inheriting"), area.blob("replacing")
    replacing.metadata = {"own": "yes"}
    inheriting.rewrite(source, if_generation_match=0)
    replacing.rewrite(source)
    assert (inheriting.metadata, replacing.metadata) == ({"from": "source"}, {"own": "yes"})
    with pytest.raises(exceptions.PreconditionFailed):
        area.blob("inheriting").rewrite(source, if_generation_match=0)
    area.put(data=b"newer")
    area.blob(generation=source.generation).delete()
    with pytest.raises(exceptions.NotFound):
        area.blob("stale").rewrite(source)


def test_gzip_encoding_is_undone_for_a_client_that_does_not_accept_it(area):
    (blob := area.blob()).content_encoding = "gzip"
    blob.upload_from_string(packed := gzip.compress(b"text"))
    assert area.blob().download_as_bytes(raw_download=True) == packed
    plain = area.bucket.client._http.get(blob.media_link, headers={"Accept-Encoding": "identity"})
    assert (plain.content, plain.headers.get("Content-Encoding")) == (b"text", None)


def test_listing_by_page_delimiter_and_glob(area):
    names = ["A/.success", "a/.success", "a/b/.success", "a/x.csv", "b/y.csv", "top"]
    for name in names:
        area.put(name)
    assert area.names(page_size=2, fields="items(name),nextPageToken") == names
    listing = area.bucket.list_blobs(prefix=area.prefix, delimiter="/", page_size=2)
    assert [blob.name for blob in listing] == [f"{area.prefix}top"]
    assert listing.prefixes == {f"{area.prefix}{folder}/" for folder in "Aab"}
    assert area.names(match_glob=f"{area.prefix}[aA]/.success") == names[:2]
    assert area.names(match_glob=f"{area.prefix}*/.success") == names[:2]
    assert area.names(match_glob="**/.success") == names[:3]
    assert area.names(match_glob=f"{area.prefix}{{a,b}}/?.csv") == names[3:5]
    with pytest.raises(exceptions.BadRequest):
        area.names(fields="items(nonsense)")
