"""The batches that are timed. Their bytes are seeded, and do not compress."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from benchmarks.measure import MIB
from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.tree import SandboxDrive

KB, MB = 1000, 1000_000
FOLDER = "batch"
PRODUCT = ("product", "product-http")
PEERS = ("rclone", "rclone-tuned", "loop")

Expected = dict[str, Item]


@dataclass(frozen=True)
class Case:
    """`files` maps paths to sizes. `tools` run unless others are asked for."""

    description: str
    files: dict[str, int] = field(default_factory=dict)
    sheets: int = 0
    tools: tuple[str, ...] = PRODUCT
    is_mirrored_already: bool = False
    instances: int = 0

    @property
    def is_for_product_only(self) -> bool:
        return self.is_mirrored_already or bool(self.instances)

    def scaled(self, share: float) -> "Case":
        """Fewer files; or smaller ones, where there are few."""
        files = list(self.files.items())
        if len(files) > 32:
            files = files[: max(1, round(len(files) * share))]
        else:
            files = [(path, round(size * share)) for path, size in files]
        return replace(self, files=dict(files), sheets=self.sheets and max(1, round(self.sheets * share)))


def _flat(*sizes: int) -> dict[str, int]:
    return {f"file_{index:05}.bin": size for index, size in enumerate(sizes)}


_DAILY = (40 * MB, 25 * MB, 15 * MB, 10 * MB, 8 * MB, 5 * MB, 3 * MB, 2 * MB, MB, 500 * KB, *[50 * KB] * 10)
_TREE = {
    f"region_{region}/{store}file_{index}.bin": 50 * KB
    for region in range(10)
    for store in ("", *(f"store_{number}/" for number in range(11)))
    for index in range(3)
}
_DEEP = {f"{'level/' * depth}file_{index}.bin": 50 * KB for depth in range(20) for index in range(3)}

CASES = {
    "daily": Case("20 mixed files, 110 MB", _flat(*_DAILY), tools=PRODUCT + PEERS),
    "small": Case("1,000 × 20 kB", _flat(*[20 * KB] * 1000), tools=PRODUCT + PEERS),
    "tree": Case("360 × 50 kB in 120 folders", _TREE, tools=PRODUCT + PEERS),
    "large": Case("1 × 400 MB", _flat(400 * MB), tools=PRODUCT + PEERS),
    "memory": Case("200 × 30 MB", _flat(*[30 * MB] * 200), tools=("product",)),
    "quota": Case("5,000 × 2 kB, past the quota", _flat(*[2 * KB] * 5000), tools=("product",)),
    "skipped": Case("a folder that is mirrored already", _flat(20 * KB), is_mirrored_already=True),
    "fan-out": Case("32 × 32 MiB over 4 instances", _flat(*[32 * MIB] * 32), instances=4),
    "deep": Case("60 × 50 kB, 20 folders deep", _DEEP),
    "medium": Case("300 × 1 MB", _flat(*[MB] * 300)),
    "sheets": Case("100 Sheets", sheets=100),
    "single": Case("1 × 20 kB", _flat(20 * KB)),
}


def fill(drive: SandboxDrive, case: Case, scratch: Path) -> Expected:
    """Put the batch in Drive. Returns its files, by their paths in a mirror."""
    root = drive.add_folder(FOLDER)
    folders = {PurePosixPath(): root}
    expected: Expected = {}
    for name, size in case.files.items():
        path = PurePosixPath(name)
        for folder in reversed(path.parents):
            if folder not in folders:
                folders[folder] = drive.add_folder(folder.name, folders[folder.parent])
        content = _random_content(name, size, scratch / f"source-{len(expected)}")
        expected[name] = drive.add_file(folders[path.parent], path.name, content)
    return expected | dict(_sheets(drive, root, case.sheets))


def _random_content(seed: str, size: int, path: Path) -> bytes | Path:
    dice = random.Random(seed)
    if size < MB:
        return dice.randbytes(size)
    with path.open("wb") as file:
        file.writelines(dice.randbytes(min(MIB, size - offset)) for offset in range(0, size, MIB))
    return path


def _sheets(drive: SandboxDrive, folder: Item, count: int) -> Iterator[tuple[str, Item]]:
    for index in range(count):
        dice = random.Random(index)
        rows = [[dice.randrange(10**6) for _ in range(8)] for _ in range(200)]
        sheet = drive.add_sheet(folder, f"sheet_{index:03}", {"Data": rows})
        yield f"{sheet.name}.xlsx", sheet
