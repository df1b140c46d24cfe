"""Each deployed function's peak memory on heavy input, against the memory that Terraform gives it."""

import gzip
import io
import zipfile

import openpyxl
import pytest
import requests

from benchmarks.measure import watch
from tests.deploy.cloud_run import Deployment, bare_python
from tests.deploy.deployment import memory_mib
from tests.unwrap.wrapping import PASSPHRASE, encrypted

pytestmark = [pytest.mark.soak, pytest.mark.timeout(900)]

HEADROOM = 1.5


def many_files(world):
    world.folder("batch", {f"{number}.pdf": b"x" * 1000 for number in range(20_000)})


def many_folders(world):
    for number in range(1000):
        world.folder(f"batch {number}", {f"{file}.pdf": b"x" for file in range(20)})


def big_files(world):
    world.folder("batch", {f"{number}.pdf": bytes(32 * 2**20) for number in range(32)})


def encrypted_csv(world):
    lines = (f"{n},2027-01-{n % 28 + 1:02},{n % 9973}.50,customer {n * 7919}\n" for n in range(4_000_000))
    table = f"id,day,amount,name\n{''.join(lines)}".encode()
    world.folder("batch", {"orders.csv.gz.gpg": encrypted(gzip.compress(table, 1), "--compress-algo=none")})


def workbook(world):
    """500,000 rows of 20 cells, half of them text. Written by hand, since openpyxl would take minutes."""
    empty, filled = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(empty)
    pair = '<c t="inlineStr"><is><t>name {0}</t></is></c><c><v>{0}</v></c>'
    header = "".join(f'<c t="inlineStr"><is><t>column {n}</t></is></c>' for n in range(20))
    with (
        zipfile.ZipFile(empty) as old,
        zipfile.ZipFile(filled, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in set(old.namelist()) - {"xl/worksheets/sheet1.xml"}:
            new.writestr(name, old.read(name))
        with new.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(f"<worksheet><sheetData><row>{header}</row>".encode())
            sheet.writelines(f"<row>{pair.format(n) * 10}</row>".encode() for n in range(500_000))
            sheet.write(b"</sheetData></worksheet>")
    world.folder("batch", {"book.xlsx": filled.getvalue()})


@pytest.mark.parametrize(
    ("fill", "measured"),
    [
        (many_folders, ["monitor"]),
        (many_files, ["extract"]),
        (big_files, ["transfer"]),
        (encrypted_csv, ["preprocess", "parse"]),
        (workbook, ["parse"]),
    ],
)
def test_memory_has_headroom(world, tmp_path, fill, measured):
    fill(world)
    python, config = bare_python(tmp_path / "python"), {"extractor.toml": b"[env.prod]"}
    with Deployment(
        world.box, tmp_path / "source", python, config, {"GPG_PASSPHRASE": PASSPHRASE}
    ) as deployed:
        deployed.start()
        if "parse" in measured:
            deployed.connect()
        if "monitor" in measured:
            requests.post(deployed.functions["monitor"].url).raise_for_status()
        else:
            reply = requests.post(deployed.functions["extract"].url, json={"target_child_folder": "batch"})
            assert reply.json()["status"] == "success"
        world.box.pubsub.wait_until_idle(600)
        if "parse" in measured:
            assert world.storage.get("pipeline", "status/batch/.parsed"), deployed.logs(
                "preprocess"
            ) + deployed.logs("parse")

        for name in measured:
            with watch(deployed.functions[name].pid) as used:
                pass  # The peak is the process's own high-water mark.
            print(f"{name} on {fill.__name__}: {used.peak_mib:.0f} MiB")
            assert 0 < used.peak_mib * HEADROOM < memory_mib(name)
