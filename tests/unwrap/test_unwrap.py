import bz2
import gzip
import io
import lzma
import os
import random
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extractor.base.errors import DataError, SettingsError, TransientError
from extractor.unwrap import Member, Options, Skipped, is_wrapped, unwrap
from extractor.unwrap.compression import zstd
from extractor.unwrap.streams import chunks_of
from tests.unwrap.wrapping import PASSPHRASE, encrypted, key, keyring, tarred, zipped

CSV = b"id,code\n" + b"".join(b"%d,%x\n" % (n, random.Random(n).getrandbits(64)) for n in range(3000))
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}


def contents(name, data, **options):
    items = unwrap(io.BytesIO(data), name, lambda path: Options(**options))
    return [(item.path, item.stream.read()) for item in items if isinstance(item, Member)]


def refusal(name, data, **options):
    """Members are not even read, since the checks must not depend on it."""
    with pytest.raises(DataError) as caught:
        list(unwrap(io.BytesIO(data), name, lambda path: Options(**options)))
    assert name.partition(".")[0] in caught.value.message
    assert PASSPHRASE not in caught.value.message
    return caught.value


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_stream_of_a_compressed_file_is_read(suffix):
    compress = COMPRESSORS[suffix]
    big = CSV * 40
    data = compress(CSV) + compress(b"") + compress(big)
    assert contents(f"in/a.csv.{suffix.upper()}", data) == [("in/a.csv", CSV + big)]
    assert contents("misnamed.csv", compress(CSV)) == [("misnamed.csv", CSV)]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_cut_or_damaged_compressed_file_is_refused(suffix):
    data = COMPRESSORS[suffix](CSV)
    for cut in (0, 9, len(data) // 2, len(data) - 1):
        assert refusal(f"a.csv.{suffix}", data[:cut]).code == "truncated"
    assert refusal(f"a.csv.{suffix}", flipped(data, 0)).code == "damaged"
    assert refusal(f"a.csv.{suffix}", data + flipped(data, 1)).code == "damaged"


def test_a_download_that_the_browser_expanded_is_read_as_it_is():
    assert contents("a.csv.gz", CSV) == [("a.csv", CSV)]


@pytest.mark.parametrize(
    "text", [CSV, b"", b"BZh9,x\n", b"PK,name\n", "Ärger,x\n".encode(), b"x" * 257 + b"ustard"]
)
def test_plain_files_are_left_alone(text):
    assert not is_wrapped("a.csv", text[:512], Options())
    assert contents("a.csv", text) == [("a.csv", text)]


@pytest.mark.parametrize("name", ["book.xlsx", "BOOK.XLSX", "book.ods", "letter.docx", "book", "book.xls"])
def test_documents_that_are_zips_stay_whole(name):
    openpyxl.Workbook().save(buffer := io.BytesIO())
    book = buffer.getvalue()
    assert contents(name, book) == [(name, book)]
    assert contents("all.zip", zipped((name, book))) == [(f"all.zip/{name}", book)]


def test_layers_chain_in_any_order():
    inner = zipped(("a.csv.gz", gzip.compress(CSV)), ("b.csv.gpg", encrypted(b"b\n")))
    data = encrypted(gzip.compress(tarred(("deep/inner.zip", inner), ("c.csv", b"c\n"))))
    assert contents("all.tgz.gpg", data, passphrase=PASSPHRASE) == [
        ("all.tar/deep/inner.zip/a.csv", CSV),
        ("all.tar/deep/inner.zip/b.csv", b"b\n"),
        ("all.tar/c.csv", b"c\n"),
    ]


def test_named_steps_replace_detection():
    twice = gzip.compress(gzip.compress(CSV), mtime=0)
    assert contents("a.gz", twice, steps=[]) == [("a.gz", twice)]
    assert contents("a.dat", twice, steps=["gzip"]) == [("a.dat", gzip.decompress(twice))]
    assert contents("a.xlsx", zipped(("b.csv", CSV)), steps=["zip"]) == [("a.xlsx/b.csv", CSV)]
    assert refusal("a.csv", CSV, steps=["gzip"]).code == "damaged"


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_clutter_is_reported_and_duplicates_are_all_kept(pack):
    names = ["a.csv", "__MACOSX/._a.csv", "a.csv", "x/.DS_Store", "./a.csv", "../../up.csv", "/etc/root.csv"]
    items = list(unwrap(io.BytesIO(pack(*((name, b"x") for name in names))), "all"))
    assert [item.member for item in items if isinstance(item, Skipped)] == ["__MACOSX/._a.csv", "x/.DS_Store"]
    kept = [item.member for item in items if isinstance(item, Member)]
    assert kept == ["a.csv", "a (2).csv", "a (3).csv", "__/__/up.csv", "etc/root.csv"]


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize("name", ["~$book.xlsx", "q1/.~lock.book.ods#", "THUMBS.DB", ".git/objects/pack.zip"])
def test_what_is_clutter_in_drive_is_clutter_in_an_archive(pack, name):
    assert contents("all", pack((name, b"\x05Ann  "), ("a.csv", CSV))) == [("all/a.csv", CSV)]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.text("a./\\ (2)é\n", min_size=1, max_size=7), max_size=8))
def test_any_names_stay_inside_and_apart(names):
    items = list(unwrap(io.BytesIO(zipped(*((name, b"x") for name in names))), "all.zip"))
    assert len({item.member for item in items}) == len(names)
    assert all({"", ".", ".."}.isdisjoint(item.member.split("/")) for item in items)


def test_names_zipped_on_a_mac_keep_their_accents():
    data = zipped(("GrXXe.csv", b"x")).replace(b"XX", "ö".encode())
    assert contents("a.zip", data) == [("a.zip/Gröe.csv", b"x")]


def test_links_are_reported_and_not_followed():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        link = tarfile.TarInfo("link.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "other.csv"
        archive.addfile(link)
    assert list(unwrap(buffer, "a.tar")) == [Skipped("link.csv", "a link or device, not a file")]


def test_a_tar_never_ends_early_in_silence():
    data = tarred(("a.csv", b"a" * 512), ("b.csv", b"b" * 512))
    for cut in (700, 1024, 1100, 2048):
        assert refusal("a.tar", data[:cut]).code == "truncated"
    assert refusal("a.tar", flipped(data, 1030)).code == "damaged"
    assert refusal("a.tgz", flipped(gzip.compress(data), -6)).code == "damaged"
    assert len(contents("joined.tar", data + data)) == 4


def test_zip_faults_are_named():
    data = zipped(("a.csv", CSV), method=zipfile.ZIP_STORED)
    directory = data.rindex(b"PK\x01\x02")

    def with_field(offset, value):
        return data[: directory + offset] + struct.pack("<H", value) + data[directory + offset + 2 :]

    assert refusal("a.zip", data[:-30]).code == "truncated"
    assert refusal("a.zip", flipped(data, 500)).code == "damaged"
    assert refusal("a.zip", CSV).code == "damaged"
    assert refusal("a.zip", with_field(8, 1)).code == "zip_password"
    assert "Deflate64" in refusal("a.zip", with_field(10, 9)).message
    assert refusal("a.zip", with_field(26, 0x7000)).code == "expands_too_far"


@pytest.mark.parametrize("method", [0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_each_zip_method_is_read_and_checked(method):
    files = [("a", CSV), ("empty", b""), *((f"z{n}", bytes(2**20 + n)) for n in (-1, 0, 1, 200))]
    data = zipped(*files, method=method)
    assert contents("all", data) == [(f"all/{name}", content) for name, content in files]
    assert {refusal("all", flipped(data, at)).code for at in (28, 45, 500)} == {"damaged"}


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, None])
def test_memory_does_not_follow_the_expansion(method):
    zeros = bytes(40 * 2**20)
    data = zipped(("a", zeros), method=method) if method else gzip.compress(tarred(("a", zeros)), 1)
    tracemalloc.start()
    try:
        sizes = [sum(map(len, chunks_of(item.stream))) for item in unwrap(io.BytesIO(data), "all")]
        assert (sizes, tracemalloc.get_traced_memory()[1] < 16 * 2**20) == ([len(zeros)], True)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_in_a_tar(format):
    def named(name):
        return tarfile.TarInfo(name).tobuf(format) + bytes(1024)

    assert contents("a.tar", named("é" * 200)) == [("a.tar/" + "é" * 200, b"")]
    assert refusal("a.tar", named("é" * 200)[:1024]).code == "truncated"
    assert refusal("a.tar", named("x" * 3_000_000)).code == "damaged"


def test_a_huge_zip_directory_is_refused():
    size = 46 * 800_000
    data = b"PK\x03\x04" + bytes(size) + struct.pack("<4s4x2H2IH", b"PK\x05\x06", 1, 1, size, 4, 0)
    assert refusal("a.zip", data).code == "too_many_members"


def test_limits():
    nested = CSV
    for _ in range(9):
        nested = gzip.compress(nested)
    assert refusal("a.gz", nested).code == "nested_too_deep"
    assert refusal("a.zip", zipped(*((f"{n}", b"") for n in range(10_001)))).code == "too_many_members"
    assert refusal("a.zip", zipped((f"a{'(1)' * 400}.csv", CSV))).code == "name_too_long"
    assert refusal("a.zst", zstd.compress(bytes(1 << 24)) * 2000).code == "expands_too_far"


@pytest.mark.parametrize("options", [[], ["--armor"], ["--sign"], ["--compress-algo", "bzip2"]])
def test_a_private_key_decrypts(options):
    data = encrypted(CSV, *options, to=["other", "receiver"])
    assert contents("a.csv", data, private_key=key().private, passphrase=PASSPHRASE) == [("a.csv", CSV)]


def test_a_passphrase_decrypts_with_or_without_a_key_beside_it():
    data = encrypted(CSV, "--armor")
    assert contents("a.csv.asc", data, passphrase=PASSPHRASE + "\n") == [("a.csv", CSV)]
    assert contents("a.csv.pgp", data, passphrase=PASSPHRASE, private_key=key().private) == [("a.csv", CSV)]


def test_a_keyring_that_is_used_again_lends_neither_its_passphrase_nor_its_verdict():
    data, secrets = encrypted(CSV, to=["receiver"]), {"private_key": key().private, "passphrase": PASSPHRASE}
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: contents("a", data, **secrets), range(9))) == [[("a", CSV)]] * 9
    assert refusal("a.gpg", data, private_key=key().private, passphrase="no").code == "wrong_passphrase"
    with keyring() as gpg:
        assert refusal("a.gpg", gpg("--store", data=CSV), **secrets).code == "not_encrypted"


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_no_keyring_outlives_its_process(ending):
    code = f"""
import io, os, sys
from extractor.unwrap import Options, unwrap
data, options = sys.stdin.buffer.read(), Options(None, os.environ["KEY"], os.environ["PASSPHRASE"])
for _ in range(3):
    list(unwrap(io.BytesIO(data), "a.gpg", lambda path: options))
print(len(os.listdir(os.environ["TMPDIR"])), flush=True)
{ending}
"""
    data = encrypted(CSV, to=["receiver"])
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"TMPDIR": folder, "KEY": key().private, "PASSPHRASE": PASSPHRASE}
        done = subprocess.run([sys.executable, "-c", code], input=data, env=environment, capture_output=True)
        assert done.stdout == b"1\n"
        deadline = time.monotonic() + 60
        while any(Path(folder).iterdir()):
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_each_secret_fault_has_its_own_message(monkeypatch, tmp_path):
    for_key, symmetric = encrypted(CSV, to=["receiver"]), encrypted(CSV)
    assert refusal("a.gpg", for_key).code == refusal("a.gpg", symmetric).code == "no_key"
    assert (
        refusal("a.gpg", for_key, private_key=key("other").private, passphrase=PASSPHRASE).code == "wrong_key"
    )
    assert refusal("a.gpg", for_key, passphrase=PASSPHRASE).code == "wrong_key"
    assert refusal("a.gpg", for_key, private_key=key().private, passphrase="no").code == "wrong_passphrase"
    assert refusal("a.gpg", for_key, private_key=key().private).code == "wrong_passphrase"
    assert refusal("a.gpg", symmetric, passphrase="no").code == "wrong_passphrase"
    hidden = encrypted(CSV, "--throw-keyids", to=["other", "receiver"])
    assert (
        refusal("a.gpg", hidden, private_key=key().private, passphrase=PASSPHRASE).code == "hidden_recipients"
    )
    with pytest.raises(SettingsError, match="holds no private key"):
        contents("a.gpg", for_key, private_key=key().public)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SettingsError, match="gpg program is not installed"):
        contents("a.gpg", symmetric, passphrase=PASSPHRASE)


@pytest.mark.parametrize("options", [[], ["--compress-algo", "none"], ["--armor"]])
def test_a_cut_or_altered_message_is_refused(options):
    data = encrypted(CSV, *options)
    for spoiled in (data[: len(data) // 2], data[:-40], flipped(data, len(data) // 2)):
        assert refusal("a.csv.gpg", spoiled, passphrase=PASSPHRASE).code == "truncated_or_altered"


@pytest.mark.parametrize("options", [[], ["--armor"]])
def test_joined_messages_are_not_read_in_part(options):
    data = encrypted(b"a\n", *options) + encrypted(b"b\n", *options)
    assert refusal("a.csv.gpg", data, passphrase=PASSPHRASE).code == "several_messages"


def test_a_message_that_was_never_encrypted_is_refused():
    with keyring() as gpg:
        stored = gpg("--store", data=CSV)
    for data in (stored, CSV):
        assert refusal("a.csv.gpg", data, passphrase=PASSPHRASE).code == "not_encrypted"


@pytest.mark.parametrize("name", ["a.gz", "a.zip", "a.tar", "a.gpg"])
def test_a_failing_source_is_not_blamed_on_the_file(name):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if 0 < self.tell() < 1_500_000:
                raise TransientError("unavailable", "Try again.")
            return super().read(size)

    noise = random.Random(0).randbytes(2_000_000)
    wrap = {"a.gz": gzip.compress, "a.gpg": encrypted}.get(name)
    data = wrap(noise) if wrap else (zipped if name == "a.zip" else tarred)(("a", noise))
    with pytest.raises(TransientError):
        list(unwrap(Failing(data), name, lambda path: Options(passphrase=PASSPHRASE)))
