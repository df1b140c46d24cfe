"""Which folder and which files a person means."""

import difflib
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from extractor.base.errors import BadRequestError, NotFoundError
from extractor.cloud.storage import Bucket
from extractor.config.links import parse_reference
from extractor.config.patterns import name_key
from extractor.erase.holdings import Trace
from extractor.source.scope import Scope
from extractor.store import layout
from extractor.store.commits import find_marker

MAX_FILES_NAMED = 10


def stored_folder(archive: Bucket, scope: Scope, target: str) -> str:
    """The stored name for a stored name, a name in Drive, an ID or a link. It need not have a batch."""
    if marker := find_marker(archive, target):
        return marker.folder
    reference = parse_reference(target)
    for drive_id in [*([reference.id] if reference else ()), *(each.id for each in scope.named(target))]:
        if binding := archive.stat(layout.binding(drive_id)):
            return binding.metadata["folder"]
    name = layout.folder_name(target)
    if any(next(archive.list_versions(each), None) for each in (layout.manifests(name), layout.raw(name))):
        return name
    raise NotFoundError(
        "not_mirrored",
        f'Nothing is stored of a folder "{target}". `drive-extractor batches` lists the folders.',
    )


@dataclass(frozen=True)
class PathMatch:
    """The files that a PATH fits."""

    kind: Literal["id", "file", "subfolder"]
    drive_ids: set[str]
    paths: set[str]
    """The paths by which they fit."""


def files_named(folder: str, path: str, traces: Collection[Trace]) -> PathMatch:
    """The Drive IDs that `path` has had in this folder, or that it is the ID of. The closest fit counts."""
    if not path.strip("/ "):  # Such as an unset shell variable, which must not come to mean everything.
        raise BadRequestError("bad_request", "PATH is empty. To erase the whole folder, leave it out.")
    reference = parse_reference(path)
    if reference and any(trace.drive_id == reference.id for trace in traces):
        return PathMatch("id", {reference.id}, set())

    # A stored path outlasts renames and passes to later files, so it counts only if no name in Drive fits.
    in_manifests = {trace.drive_id for trace in traces if trace.names}
    in_drive = {(trace.drive_id, name) for trace in traces for name in trace.names}
    in_drive |= {(trace.drive_id, trace.path) for trace in traces if trace.drive_id not in in_manifests}
    stored = {(trace.drive_id, trace.path) for trace in traces}
    key = name_key(path)
    fits: list[tuple[Literal["file", "subfolder"], Callable[[str], bool]]] = [
        ("file", lambda name: name == path),
        ("file", lambda name: name_key(name) == key),
        ("file", lambda name: name_key(name).endswith(f"/{key}")),
        ("subfolder", lambda name: name_key(name).startswith(f"{key.rstrip('/')}/")),
    ]
    for kind, is_fit in fits:
        for called in (in_drive, stored):
            if found := [(drive_id, name) for drive_id, name in called if is_fit(name)]:
                return PathMatch(kind, {drive_id for drive_id, _ in found}, {name for _, name in found})
    names = {name for trace in traces for name in (trace.path, *trace.names)}
    close = difflib.get_close_matches(path[:200], names, n=1)
    advice = f'Did you mean "{close[0]}"?' if close else "Give its path in the folder, its ID or its link."
    raise NotFoundError("file_not_found", f'"{folder}" has never held a file "{path}". {advice}')


def describe(drive_ids: Collection[str], traces: Collection[Trace]) -> str:
    """A line for each of these files, with the ID and the time that tell it from its namesakes."""
    names: dict[str, set[str]] = defaultdict(set)
    modified: dict[str, str] = defaultdict(str)
    folders: dict[str, set[str]] = defaultdict(set)
    for trace in traces:
        folders[trace.drive_id].add(trace.folder)
        names[trace.drive_id].update(trace.names[:1] or [trace.path])
        modified[trace.drive_id] = max(modified[trace.drive_id], trace.modified)
    has_several = len({trace.folder for trace in traces}) > 1
    lines = []
    for drive_id in sorted(drive_ids, key=lambda each: (modified[each], each)):
        line = f"  {drive_id}  {', '.join(sorted(names[drive_id]))}"
        if modified[drive_id]:
            line += f"  {modified[drive_id]} UTC"
        if has_several:
            line += f"  in {', '.join(sorted(folders[drive_id]))}"
        lines.append(line)
    more = [f"  and {len(lines) - MAX_FILES_NAMED:,} more"] if len(lines) > MAX_FILES_NAMED else []
    return "\n".join(lines[:MAX_FILES_NAMED] + more)


def command_for(folder: str, drive_id_or_path: str) -> str:
    """The command that lists what erasing one file would destroy."""
    return shlex.join(["drive-extractor", "erase", folder, drive_id_or_path])
