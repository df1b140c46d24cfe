"""Times `drive-extractor process` from a marker to tables, through the buckets, beside a pandas script.

The network is modelled as in the mirror's benchmark. Run as `python -m benchmarks.flow [CASE ...]`.
"""

import argparse
import gzip
import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import flow_deployed
from benchmarks.measure import Measurement, RunFailedError, measure
from benchmarks.mirror.cases import Case
from benchmarks.mirror.rig import Rig, open_rig
from benchmarks.parse_inputs import CSV_ROW_BYTES, generate

COMMAND = Path(sys.executable).with_name("drive-extractor")
ROOT = Path(__file__).parent.parent
FOLDER = "orders"
PASSPHRASE = "benchmark"
REPEATS, REPEATED_UNDER_SECONDS = 3, 8
KB, MB = 1000, 1000_000


def stamped(number: int) -> str:
    """A name with a date stamp. Equal files under copy marks would count once."""
    return f"orders {date(2020, 1, 1) + timedelta(number)}"


def gzipped(path: Path) -> Path:
    with path.open("rb") as source, gzip.open(target := Path(f"{path}.gz"), "wb", 6) as file:
        shutil.copyfileobj(source, file)
    return target


def encrypted(path: Path) -> Path:
    gpg = ["gpg", "--homedir", str(path.parent), "--batch", "--no-autostart", "--pinentry-mode", "loopback"]
    options = ["--passphrase", PASSPHRASE, "--s2k-count", "65536", "--symmetric"]
    subprocess.run([*gpg, *options, str(path)], check=True, capture_output=True)
    return Path(f"{path}.gpg")


def zipped(path: Path, members: int) -> Path:
    with zipfile.ZipFile(target := path.with_suffix(".zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(members):
            archive.write(path, f"{stamped(number)}.csv")
    return target


@dataclass(frozen=True)
class Delivery:
    description: str
    table_bytes: int
    files: int = 1
    members: int = 0
    wrap: Callable[[Path], Path] = Path


BATCHES = {
    "single": Delivery("1 × 20 kB CSV", 20 * KB),
    "daily": Delivery("20 × 5 MB CSV", 5 * MB, files=20),
    "small": Delivery("1,000 × 20 kB CSV", 20 * KB, files=1000),
    "large": Delivery("1 × 200 MB CSV", 200 * MB),
    "gz": Delivery("200 MB CSV as .gz", 200 * MB, wrap=gzipped),
    "gpg": Delivery("200 MB CSV as .gpg", 200 * MB, wrap=encrypted),
    "zip": Delivery("10 × 20 MB CSV in a .zip", 20 * MB, members=10),
    "small-gpg": Delivery(
        "100 × 20 kB as .gz.gpg", 20 * KB, files=100, wrap=lambda path: encrypted(gzipped(path))
    ),
    "small-zip": Delivery("500 × 20 kB in a .zip", 20 * KB, members=500),
}


def deliver(rig: Rig, batch: Delivery, scratch: Path) -> int:
    """Mirror the batch, and return how many rows it has."""
    rows = batch.table_bytes // CSV_ROW_BYTES
    generate(table := scratch / "orders.csv", rows)
    file = zipped(table, batch.members) if batch.members else batch.wrap(table)
    folder = rig.box.drive.add_folder(FOLDER)
    for number in range(batch.files):
        rig.box.drive.add_file(folder, file.name.replace("orders", stamped(number)), file)
    measure([COMMAND, "extract", FOLDER], rig.env(), scratch)
    return rows * batch.files * (batch.members or 1)


def timed(rig: Rig, command: list[str | Path], rows: int) -> tuple[Measurement, int]:
    storage = rig.box.storage
    for name in storage.names("pipeline"):
        if not name.startswith("raw/"):
            storage.delete("pipeline", name)
    rig.start_counting()
    env = rig.env() | {"GPG_PASSPHRASE": PASSPHRASE, "PYTHONPATH": str(ROOT)}
    measurement = measure(command, env, rig.scratch)
    tables = (io.BytesIO(storage.read("pipeline", name)) for name in storage.names("pipeline", "parsed/"))
    if (found := sum(pq.read_metadata(table).num_rows for table in tables)) != rows:
        raise RunFailedError(f"{command} stored {found:,} rows of {rows:,}.")
    return measurement, len(rig.box.requests)


def median_run(rig: Rig, command: list[str | Path], rows: int) -> tuple[Measurement, int]:
    runs = [timed(rig, command, rows)]
    while len(runs) < REPEATS and runs[0][0].wall < REPEATED_UNDER_SECONDS:
        runs.append(timed(rig, command, rows))
    return sorted(runs, key=lambda run: run[0].wall)[len(runs) // 2]


def compare(batch: Delivery) -> str:
    with tempfile.TemporaryDirectory() as scratch, open_rig(Case(batch.description)) as rig:
        rows = deliver(rig, batch, Path(scratch))
        ours, requests = median_run(rig, [COMMAND, "process", FOLDER], rows)
        peer, _ = median_run(rig, [sys.executable, "-m", "benchmarks.flow_peer", FOLDER], rows)
    figures = (f"{each.wall:.2f} / {each.cpu:.1f} / {each.peak_mib:.0f}" for each in (ours, peer))
    return f"| {batch.description} | {' | '.join(figures)} | {peer.wall / ours.wall:.2f}× | {requests:,} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"Any of {', '.join(BATCHES)} and deployed. Default: all.")
    names = parser.parse_args().cases or [*BATCHES, "deployed"]
    if unknown := set(names) - BATCHES.keys() - {"deployed"}:
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    print(
        "Wall seconds / CPU seconds / peak MiB, on a modelled network. Runs under 8 s are the median of 3.\n"
    )
    print("| Batch | `process` | pandas script | Speed | Our requests |\n|---|---|---|---|---|")
    for name in (name for name in names if name in BATCHES):
        print(compare(BATCHES[name]), flush=True)
    if "deployed" in names:
        flow_deployed.main()


if __name__ == "__main__":
    main()
