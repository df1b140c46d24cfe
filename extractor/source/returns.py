"""Notices a file that has come back to a folder which never missed it.

A file can go to another child folder, leave the parent from there, and be put back, all between two batches
of its first folder. That folder then looks unchanged, while the last that the tables heard is that the file
has left. So each file that leaves the parent gets a note, and a folder that holds such a file commits again.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.storage import Bucket
from extractor.source.plan import Plan
from extractor.store import layout


def note_moved_out(archive: Bucket, drive_ids: Iterable[str]) -> None:
    """Record that these files have been moved out of the parent folder."""

    def note(drive_id: str) -> None:
        with suppress(PreconditionError):  # It has left before.
            archive.write(layout.moved_out(drive_id), if_generation=0)

    in_parallel(note, drive_ids)


def with_returns(archive: Bucket, plan: Plan) -> Plan:
    """The plan, with the files that have come back among the amended ones.

    A move raises a file's version, so only those with a new version are looked up.
    """
    if plan.differences:  # There will be a batch anyway.
        return plan
    touched = [
        file.found
        for file in plan.files
        if file.committed and file.found.item.version != file.committed.version
    ]
    notes = in_parallel(lambda found: archive.stat(layout.moved_out(found.item.id)), touched)
    return replace(
        plan, amended=[found.drive_path for found, note in zip(touched, notes, strict=True) if note]
    )
