"""Which folder and which files a person means."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection

from extractor.base.errors import BadRequestError, ConflictError, NotFoundError
from extractor.cloud.storage import Bucket
from extractor.config.links import parse_reference
from extractor.config.patterns import name_key
from extractor.erase.holdings import Trace
from extractor.erase.lineage import Lineage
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


def files_meant(folder: str, path: str, traces: Collection[Trace], lineage: Lineage) -> set[str]:
    """The Drive IDs that `path` stands for: one file with its corrections, or all in a subfolder."""
    if not path.strip("/ "):  # Such as an unset shell variable, which must not come to mean everything.
        raise BadRequestError("bad_request", "PATH is empty. To erase the whole folder, leave it out.")
    reference = parse_reference(path)
    if reference and any(trace.drive_id == reference.id for trace in traces):
        return {reference.id}

    def called(is_meant: Callable[[str], bool]) -> set[str]:
        return {trace.drive_id for trace in traces if any(map(is_meant, (trace.path, *trace.names)))}

    key = name_key(path)
    named = (
        called(lambda name: name == path)
        or called(lambda name: name_key(name) == key)
        or called(lambda name: name_key(name).endswith(f"/{key}"))
    )
    if named:
        return lineage.with_corrections(_one_file(folder, path, named, traces))
    if below := called(lambda name: name_key(name).startswith(f"{key.rstrip('/')}/")):
        return below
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
    lines = [
        f"  {each}  {', '.join(sorted(names[each]))}"
        + (modified[each] and f"  {modified[each]} UTC")
        + (f"  in {', '.join(sorted(folders[each]))}" if has_several else "")
        for each in sorted(drive_ids, key=lambda each: (modified[each], each))
    ]
    more = [f"  and {len(lines) - MAX_FILES_NAMED:,} more"] if len(lines) > MAX_FILES_NAMED else []
    return "\n".join(lines[:MAX_FILES_NAMED] + more)


def _one_file(folder: str, path: str, named: set[str], traces: Collection[Trace]) -> set[str]:
    """Return all Drive IDs of the one file that is `named`. Raises if they are several files.

    A file that is trashed and uploaded again has a new ID and the old stored path, and counts as one.
    """
    drive_ids, more = set[str](), {min(named)}
    while more != drive_ids:
        drive_ids = more
        paths = {trace.path for trace in traces if trace.drive_id in drive_ids}
        more = {trace.drive_id for trace in traces if trace.path in paths}
    if not named <= drive_ids:
        raise ConflictError(
            "ambiguous_path",
            f'Several files of "{folder}" have been called "{path}". Give the ID of one as PATH:\n'
            + describe(named, traces),
        )
    return drive_ids
