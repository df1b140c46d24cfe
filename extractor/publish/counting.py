"""Which files count, where people have sent or moved the same file to several places."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from extractor.publish.drafts import Draft
from extractor.publish.files import copies_among
from extractor.store.catalog import File
from extractor.tables.series import original_of

Place = tuple[str, str]
"""A folder, and the ID of an entry in it."""


def not_counted(drafts: Mapping[str, Draft]) -> dict[Place, str]:
    """The files in whose place another one counts, each with the reason."""
    homes: dict[str, tuple[bool, datetime, str]] = {}
    for folder, draft in drafts.items():
        for file in _files(draft):
            # Until both folders have a new batch, a moved file is in two manifests. The later one is right.
            claim = not file.is_removed, draft.committed_at, folder
            homes[file.drive_id] = max(claim, homes.get(file.drive_id, claim))
    reasons = {}
    for folder, draft in drafts.items():
        at_home = []
        for file in _files(draft):
            if (home := homes[file.drive_id][2]) == folder:
                at_home.append(file)
            else:
                reasons[folder, file.id] = f"It has moved to the folder {home}, and counts there."
        for path, original in copies_among(at_home).items():
            reasons[folder, path] = f"It is a copy of {original.drive_path}, which counts in its place."
    return reasons


def twins_among(files: list[File]) -> dict[str, str]:
    """Files of one name but for copy marks: by stored path, with what the first of them is called."""
    alike: dict[str, list[File]] = defaultdict(list)
    for file in files:
        alike[original_of(file.drive_path)].append(file)
    twins: dict[str, str] = {}
    for group in alike.values():
        first, *others = sorted(group, key=lambda file: (len(file.drive_path), file.drive_path, file.path))
        twins |= {file.path: first.drive_path for file in others}
    return twins


def _files(draft: Draft) -> Iterator[File]:
    return (candidate.file for candidate in draft.candidates if not candidate.file.valid_from)
