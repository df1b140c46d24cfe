"""Which files, and which earlier versions of them, the tables need from a folder."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from extractor.cloud.storage import Bucket
from extractor.config.formats import MIME_TYPES
from extractor.store.catalog import Folder
from extractor.store.commits import batches_back
from extractor.store.files import MirroredFile
from extractor.store.manifest import Manifest, ManifestEntry
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.series import original_of

_EXTENSIONS = {mime_type: f".{extension}" for extension, mime_type in MIME_TYPES.items()}


def file_of(entry: ManifestEntry) -> MirroredFile:
    """The catalog's record of a file in a manifest."""
    extension = _EXTENSIONS.get(entry.export_mime_type or "", "")
    has_extension = entry.drive_path.lower().endswith(extension)
    return MirroredFile(
        path=entry.path,
        drive_path=entry.drive_path + ("" if has_extension else extension),
        drive_id=entry.drive_id,
        md5=entry.md5 or "",
        size=entry.size or 0,
        archival_generation=entry.archival_generation or 0,
        pipeline_generation=entry.pipeline_generation or 0,
        mime_type=entry.mime_type,
        export_mime_type=entry.export_mime_type,
        created_time=entry.created_time,
        modified_time=entry.modified_time,
        uploader=entry.uploader,
        is_removed=entry.status == "removed",
        left_behind_at=entry.left_behind.last_held if entry.left_behind else None,
    )


def copies_among(files: Iterable[MirroredFile]) -> dict[str, MirroredFile]:
    """Find the files that have another's bytes and, but for copy marks, its name.

    Returns, by the ID of each, the file that counts in its place. A removed file is no copy of the next one
    of its very name, since an inbox may get the same export on two days.
    """
    alike: dict[str, list[MirroredFile]] = defaultdict(list)
    for file in files:
        alike[file.md5].append(file)
    copies: dict[str, MirroredFile] = {}
    for group in (group for group in alike.values() if len(group) > 1):
        originals: dict[str, MirroredFile] = {}
        for file in sorted(group, key=_original_first):
            original = originals.setdefault(original_of(file.drive_path), file)
            is_an_earlier_day = file.is_removed and file.drive_path == original.drive_path
            if original is not file and not is_an_earlier_day:
                copies[file.id] = original
    return copies


def _original_first(file: MirroredFile) -> tuple[object, ...]:
    """A sort key that puts the likeliest original first: one still in Drive, with the shortest name."""
    return file.is_removed, file.left_behind_at is not None, len(file.drive_path), file.drive_path, file.path


def past_versions(
    archive: Bucket, latest: Manifest, rulebook: Rulebook, earlier: Folder | None
) -> list[MirroredFile]:
    """Return every version that a history holds, current ones too, with the times between which it was live.

    `earlier` is the folder as of some batch, under the same rules. Only the manifests since then are read.
    """
    if not any(rule.history for rule in rulebook.rules.dataset):
        return []
    known = [entry.file for entry in earlier.entries if entry.file.valid_from] if earlier else []
    known_until = earlier.execution_id if earlier else None
    erased = {(each.path, each.archival_generation) for each in latest.erased}
    if any((file.path, file.archival_generation) in erased for file in known):
        known, known_until = [], None  # A copy of an erased file may count in its place.
    batches = [*_batches_since(archive, latest, rulebook, known_until, erased)]
    ended = [file for file in known if file.valid_to]
    live = {file.path: file for file in known if not file.valid_to}
    for committed_at, files in reversed(batches):
        before, live = live, {}
        for file in files:
            last = before.get(file.path)
            if last and (last.md5, last.drive_path) == (file.md5, file.drive_path):
                # The generations that it had last name its copy in `superseded/`.
                live[file.path] = replace(file, valid_from=before.pop(file.path).valid_from)
            else:
                live[file.path] = replace(file, valid_from=committed_at)
        ended += [replace(file, valid_to=committed_at) for file in before.values()]
    return sorted([*ended, *live.values()], key=lambda file: file.id)


def _batches_since(
    archive: Bucket,
    latest: Manifest,
    rulebook: Rulebook,
    known_until: str | None,
    erased: Container[tuple[str, int]],
) -> Iterator[tuple[datetime, list[MirroredFile]]]:
    """Each batch's time and its files that have a history, newest first."""
    for manifest in batches_back(archive, latest, known_until):
        files = [
            file
            for file in map(file_of, manifest.files)
            if not file.is_removed
            and (file.path, file.archival_generation) not in erased
            and rulebook.may_concern(manifest.folder, file, lambda rule: rule.history)
        ]
        copies = copies_among(files)
        yield manifest.finished_at, [file for file in files if file.id not in copies]
