"""Times the whole way from Drive to typed tables, beside tuned rclone followed by a pandas script.

The network is modelled as in the mirror's benchmark. Run as `python -m benchmarks.end_to_end [CASE ...]`.
"""

import argparse
import io
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.measure import Measurement, RunFailedError, measure
from benchmarks.mirror.cases import FOLDER, KB, MB, Case
from benchmarks.mirror.check import check_mirror
from benchmarks.mirror.rig import Rig, open_rig
from benchmarks.mirror.tools import COMMAND, TOOLS
from benchmarks.parse_inputs import CSV_ROW_BYTES, generate

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Batch:
    description: str
    files: int
    file_bytes: int

    @property
    def rows_in_a_file(self) -> int:
        return self.file_bytes // CSV_ROW_BYTES

    @property
    def rows(self) -> int:
        return self.files * self.rows_in_a_file


BATCHES = {
    "single": Batch("1 × 20 kB CSV", 1, 20 * KB),
    "daily": Batch("20 × 5 MB CSV", 20, 5 * MB),
    "small": Batch("1,000 × 20 kB CSV", 1000, 20 * KB),
    "large": Batch("1 × 200 MB CSV", 1, 200 * MB),
}


def fill(rig: Rig, batch: Batch) -> None:
    """Deal one table of orders out to a file a day, so that no two have the same name or the same rows."""
    generate(table := rig.scratch / "orders.csv", batch.rows)
    (folder,) = rig.box.drive.parent.children.values()
    with table.open("rb") as lines:
        header = next(lines)
        for day in range(batch.files):
            path = rig.scratch / f"orders_{date(2024, 1, 1) + timedelta(day)}.csv"
            with path.open("wb") as file:
                file.writelines(itertools.chain([header], itertools.islice(lines, batch.rows_in_a_file)))
            rig.expected[path.name] = rig.box.drive.add_file(folder, path.name, path)


def product(rig: Rig) -> list[Measurement]:
    return [TOOLS["product"](rig), measure([COMMAND, "process", FOLDER], rig.env(), rig.scratch)]


def rclone_and_pandas(rig: Rig) -> list[Measurement]:
    script, env = [sys.executable, "-m", "benchmarks.flow_peer", FOLDER], {"PYTHONPATH": str(ROOT)}
    return [TOOLS["rclone-tuned"](rig), measure(script, rig.env() | env, rig.scratch)]


def check_tables(rig: Rig, batch: Batch) -> None:
    """Each order is there once, with its date as a date."""
    storage = rig.box.storage
    parts = [
        pq.read_table(io.BytesIO(storage.read("pipeline", name)), columns=["order_id", "ordered"])
        for name in storage.names("pipeline", "parsed/")
    ]
    if not parts or not all(pa.types.is_temporal(part["ordered"].type) for part in parts):
        raise RunFailedError("There are no tables, or their dates are not typed.")
    orders = pa.concat_tables(part.select(["order_id"]) for part in parts)["order_id"]
    if (len(orders), distinct := pc.count_distinct(orders).as_py()) != (batch.rows, batch.rows):
        raise RunFailedError(
            f"The tables hold {distinct:,} of {batch.rows:,} orders, in {len(orders):,} rows."
        )


def median_run(
    rig: Rig, batch: Batch, steps: Callable[[Rig], list[Measurement]], repeat: int
) -> tuple[Measurement, str]:
    """Both steps together, and their seconds one by one."""
    runs = []
    for _ in range(repeat):
        rig.empty_buckets()
        runs.append(steps(rig))
        check_mirror(rig.box.storage, rig.expected)
        check_tables(rig, batch)
    mirror, parse = sorted(runs, key=lambda run: sum(step.wall for step in run))[repeat // 2]
    return mirror.then(parse), f"{mirror.wall:.1f} + {parse.wall:.1f}"


def compare(batch: Batch, repeat: int) -> str:
    with open_rig(Case(batch.description)) as rig:
        fill(rig, batch)
        results = [median_run(rig, batch, steps, repeat) for steps in (product, rclone_and_pandas)]
    figures = (
        f"{steps} = {each.wall:.1f} / {each.cpu:.1f} / {each.peak_mib:,.0f}" for each, steps in results
    )
    (ours, _), (peer, _) = results
    return f"| {batch.description} | {' | '.join(figures)} | {peer.wall / ours.wall:.2f}× |"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.end_to_end", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"Any of {', '.join(BATCHES)}. Default: all.")
    parser.add_argument("--repeat", type=int, choices=range(1, 10), default=1, help="take the median run")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - BATCHES.keys():
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    print(f"Wall seconds / CPU seconds / peak MiB, median of {arguments.repeat}, on a modelled network.\n")
    print("| Batch | `extract` + `process` | rclone tuned + pandas script | Speed |\n|---|---|---|--:|")
    for name in arguments.cases or BATCHES:
        print(compare(BATCHES[name], arguments.repeat), flush=True)


if __name__ == "__main__":
    main()
