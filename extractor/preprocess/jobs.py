"""Makes a job of each file that is not parsed yet."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from extractor.base.errors import DataError, DeadlineError, SettingsError
from extractor.base.models import Failure
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.preprocess.unpack import Workspace
from extractor.store import layout
from extractor.store.manifest import FileEntry
from extractor.store.parse_jobs import FileJob, Part, smallest_first, too_slow
from extractor.store.reports import Standing
from extractor.unwrap import HEAD_BYTES, Options, inside_compression, is_wrapped
from extractor.unwrap.by_rule import options_by_rule, paths_of
from extractor.unwrap.detect import named_step

PEEKS_AT_ONCE = 64

# Big compressed text is expanded by `parse` as it reads. Stored, it would cross the link twice more.
STREAMED_SIZES = range(2**20, 256 * 2**20)
STREAMED_NAMES = re.compile(r"\.(csv|tsv|psv|tab|jsonl?|ndjson|txt|log)$", re.IGNORECASE)
USUAL_RATIO = 5


@dataclass(frozen=True)
class Preparation:
    cloud: Cloud
    folder: str
    workspaces: Mapping[str, Mapping[str, StoredObject]]
    landed: Mapping[str, StoredObject]

    def run(self, files: list[Standing], send: Callable[[list[FileJob]], None]) -> None:
        """Plain files go first and earlier failures last, so that a run cut short has got somewhere."""
        jobs = in_parallel(self._job_if_plain, files, PEEKS_AT_ONCE)
        send([job for job in jobs if job])
        wrapped = [file for file, job in zip(files, jobs, strict=True) if not job]
        for tried_before in (False, True):
            chosen = [file for file in wrapped if (file.status is not None) == tried_before]
            smallest_first(partial(self._unwrap, send), chosen, lambda file: file.file.size or 0)

    def _unwrap(self, send: Callable[[list[FileJob]], None], standing: Standing) -> None:
        started_at = datetime.now(UTC)
        try:
            job = self._unwrapped_job(standing)
        except DeadlineError:
            if failure := too_slow(self.cloud, self._workspace(standing), started_at):
                send([self._job(standing, error=failure)])
            raise
        send([job])

    def _job_if_plain(self, standing: Standing) -> FileJob | None:
        file = standing.file
        try:
            part = _readable_in_place(*self._locate(file), file.path, self._options(file.path))
        except (DataError, SettingsError) as error:
            return self._job(standing, error=Failure.of(error))
        if part is None:
            return None
        return self._job(
            standing, size=part.stored.size * (USUAL_RATIO if part.still_compressed else 1), plain=part
        )

    def _unwrapped_job(self, standing: Standing) -> FileJob:
        prefix = self._workspace(standing)
        workspace = Workspace(self.cloud.pipeline, prefix, self.workspaces.get(prefix, {}))
        try:
            if not (contents := workspace.finished()):
                bucket, stored = self._locate(standing.file)
                with bucket.open(stored) as source:
                    options_for = self._options
                    contents = workspace.fill(source, standing.file.path, options_for)
        except (DataError, SettingsError) as error:
            workspace.clear()
            return self._job(standing, error=Failure.of(error))
        return self._job(standing, size=sum(part.stored.size for part in contents.parts))

    def _options(self, path: str) -> Options:
        rule = self.cloud.settings.rules.apply([self.folder], paths_of(path)).rule
        return options_by_rule(self.cloud.settings, rule)

    def _job(self, standing: Standing, **fields: object) -> FileJob:
        return FileJob.model_validate(
            {"entry": standing.file, "workspace": self._workspace(standing), **fields}
        )

    def _workspace(self, standing: Standing) -> str:
        return layout.workspace(self.folder, standing.file.path, standing.key)

    def _locate(self, file: FileEntry) -> tuple[Bucket, StoredObject]:
        """The archive stands in for a landing zone that has been cleared."""
        name = layout.raw(self.folder, file.path)
        if (stored := self.landed.get(name)) and stored.md5 == file.md5:
            return self.cloud.pipeline, stored
        if (stored := self.cloud.archive.stat(name)) and stored.md5 == file.md5:
            return self.cloud.archive, stored
        raise DataError(
            "source_gone",
            f"Neither bucket holds the committed bytes of {file.path}. Unless a refresh is replacing them, "
            "run `drive-extractor verify` on the folder.",
        )


def _readable_in_place(bucket: Bucket, stored: StoredObject, path: str, options: Options) -> Part | None:
    """None if the file has to be unwrapped into its workspace."""
    head = bucket.head(stored, HEAD_BYTES) if options.steps is None and not named_step(path) else b""
    if not is_wrapped(path, head, options):
        return Part(path=path, stored=stored)
    if stored.size not in STREAMED_SIZES:
        return None
    with bucket.open(stored) as stream:
        inside = inside_compression(stream, path, options)
    if inside and STREAMED_NAMES.search(inside[0]):
        return Part(path=inside[0], unwrapped=inside[1], stored=stored, still_compressed=True)
    return None
