"""One request in ten fails, in every way that the sandbox knows."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from extractor.sandbox.drive.formats import XLSX

SIZES = [0, 1, 900, 20_000, 200_000, 1_500_000]


def weather(world, extract, number):
    """A first batch, then a correction. Returns how many calls that took."""
    dice, name = random.Random(number), f"day-{number}"
    files = {
        f"{dice.choice(['', 'sub/'])}{index}.bin": dice.randbytes(dice.choice(SIZES)) for index in range(4)
    }
    files["first.bin"] = dice.randbytes(17 * 2**20 if number % 10 == 0 else 10)
    folder = world.folder(name, files)
    files["Sheet.xlsx"] = dice.randbytes(dice.choice([500, 2_500_000]))
    world.drive.add_native(folder, "Sheet", exports={XLSX: files["Sheet.xlsx"]})
    calls = 0
    for _ in range(2):
        replies = (extract(name, refresh=True) for _ in range(4))
        calls += next(count for count, reply in enumerate(replies, 1) if reply["status"] == "success")
        assert world.mirrored(name) == world.contents("pipeline", f"raw/{name}/") == files
        replaced, files["first.bin"] = files["first.bin"], dice.randbytes(300_000)
        world.drive.update(world.child(folder, "first.bin"), content=files["first.bin"])
        if kept := world.contents("archival", f"superseded/{name}/"):
            assert len(kept) == 1 and replaced not in kept.values()
    assert kept
    return calls


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("batches", [8, pytest.param(200, marks=pytest.mark.soak)])
def test_every_batch_converges_with_no_wrong_byte(world, batches):
    extract = world.function("extract")
    world.faults.stall_seconds = 0.3
    world.faults.storm(0.1, seed=7)

    with ThreadPoolExecutor(4) as pool:
        calls = sum(pool.map(lambda number: weather(world, extract, number), range(batches // 2)))

    faults = Counter(call.fault for call in world.calls() if call.fault)
    print(f"{batches} batches in {calls} calls; {faults.total()} of {len(world.calls())} requests failed")
    assert faults.total() > 0.05 * len(world.calls())
