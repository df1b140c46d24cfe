"""Small batches to break at every point, and what the buckets must hold afterwards."""

import re
from contextlib import contextmanager

from extractor.sandbox import Sandbox
from extractor.sandbox.drive.formats import XLSX
from extractor.sandbox.functions import serve_function
from tests.harness import BUCKETS, MAIN, World

MIB = 2**20
PAST_A_LEASE = 122
"""The default LEASE_SECONDS, and a little for a server's clock that tells whole seconds."""


def first_run(world):
    folder = world.folder("day", {"a.csv": b"a1", "sub/b.bin": b"b" * MIB, "big.bin": b"c" * 17 * MIB})
    world.drive.add_native(folder, "Sheet", exports={XLSX: b"s1"})
    world.storage.put("pipeline", "raw/day/leftover.csv", b"l")
    return folder


def refresh(world):
    folder = world.folder("day", {"a.csv": b"a1", "again.csv": b"g1", "gone.csv": b"x", "same.csv": b"s"})
    sheet = world.drive.add_native(folder, "Sheet", exports={XLSX: b"s1"})
    assert world.extract("day")["status"] == "success"
    world.drive.update(world.child(folder, "a.csv"), content=b"a2")
    world.drive.update(sheet, exports={XLSX: b"s2"})
    for name in ("again.csv", "gone.csv"):
        world.drive.update(world.child(folder, name), trashed=True)
    world.drive.add_file(folder, "again.csv", b"g2")
    world.drive.add_file(folder, "new.csv", b"n")
    return folder


def fan_out(world):
    return world.folder("day", {"a.csv": b"a", "one.bin": b"1" * 64 * MIB, "two.bin": b"2" * 64 * MIB})


@contextmanager
def staged(scenario, directory):
    """The scenario's world, its folder, its `transfer` function if it has one, and the settings."""
    with Sandbox() as box:
        world = World(box, directory)
        world.drive.awkward_pages = world.storage.awkward_pages = False
        folder = scenario(world)
        box.requests.clear()
        if scenario is not fan_out:
            yield world, folder, None, {}
            return
        with serve_function("transfer", box.env("worker"), MAIN) as worker:
            yield world, folder, worker, {"TRANSFER_URL": worker.url}


def outcome(world):
    """All that a user sees, less what differs between any two runs: IDs, times and generations."""
    objects = sorted(
        (bucket, re.sub(r"^(superseded/day)/\d+", r"\1", name), world.storage.get(bucket, name).md5)
        for bucket in BUCKETS
        for name in world.storage.names(bucket)
        if not name.startswith(("manifests/", "state/"))
    )
    files = world.committed("day")["files"]
    return objects, [
        (each["path"], each["md5"], each["status"], bool(each["superseded_uri"])) for each in files
    ]
