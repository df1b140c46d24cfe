"""One run over a folder's current batch."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from extractor.base.errors import DeadlineError, ExtractorError, NotFoundError, PreconditionError
from extractor.base.logs import log, log_context
from extractor.base.threads import Pool, in_background, in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import StoredObject
from extractor.cloud.storage import Bucket
from extractor.preprocess.announce import announce
from extractor.preprocess.jobs import Preparation
from extractor.store import layout
from extractor.store.commits import read_manifest, read_marker
from extractor.store.manifest import Manifest
from extractor.store.parse_jobs import FileJob, ParseJob, delete_all, is_passing
from extractor.store.reports import (
    Standing,
    Survey,
    is_parsed,
    list_reports,
    read_report,
    rule_set,
    write_report,
)

Send = Callable[[list[ParseJob]], None]


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest
    queued: int
    was_parsed: bool
    watch_error: ExtractorError | None


def preprocess(cloud: Cloud, folder: str, send: Send) -> Outcome:
    """`folder` is the name under which it is stored."""
    # These are read before the marker, so that nothing in them can belong to a later batch.
    announced = in_background(lambda: cloud.pipeline.stat(layout.announced_marker(folder)))
    parsed = in_background(lambda: cloud.pipeline.stat(layout.parsed_marker(folder)))
    workspaces = _workspaces(cloud.pipeline, folder)
    announced_marker, parsed_marker = announced.result(), parsed.result()
    if not (marker := read_marker(cloud.archive, folder)):
        raise NotFoundError("not_mirrored", f"The marker of {folder} is gone. Extract the folder again.")
    reports = in_background(lambda: list_reports(cloud.pipeline, folder))
    landed = in_background(lambda: {each.name: each for each in cloud.pipeline.list(layout.raw(folder))})
    manifest = read_manifest(cloud.archive, folder, marker.execution_id)
    with log_context(folder=folder, execution_id=manifest.execution_id), Pool(1) as pool:
        announcing = pool.submit(_try_announcing, cloud, manifest, announced_marker)
        survey = Survey.of(manifest, reports.result(), rule_set(cloud.settings.dataset))
        _sweep(cloud.pipeline, folder, workspaces, survey)
        due = [file for file in survey.files if not file.settled]
        claims_parsed = is_parsed(parsed_marker, manifest.execution_id)
        if due and claims_parsed and parsed_marker:  # The rules have changed, or a report was deleted.
            delete_all(cloud.pipeline, [parsed_marker])
        if due or not claims_parsed:
            _queue(Preparation(cloud, folder, workspaces, landed.result()), manifest, due, send)
        log.info("Queued %d of %d file(s) for parsing", len(due), len(survey.files))
    return Outcome(manifest, len(due), claims_parsed and not due, announcing.result())


def _try_announcing(
    cloud: Cloud, manifest: Manifest, announced: StoredObject | None
) -> ExtractorError | None:
    """A watch that cannot be told holds no table up."""
    try:
        announce(cloud, manifest, announced)
    except DeadlineError:
        raise
    except ExtractorError as error:
        return error
    return None


def _queue(preparation: Preparation, manifest: Manifest, due: list[Standing], send: Send) -> None:
    def send_files(files: list[FileJob] | list[None]) -> None:
        send(
            [
                ParseJob(folder=manifest.folder, execution_id=manifest.execution_id, file=file)
                for file in files
            ]
        )

    if not due:
        send_files([None])
        return
    failed = [standing for standing in due if standing.status == "failed"]
    in_parallel(lambda standing: _reopen(preparation.cloud.pipeline, manifest.folder, standing), failed)
    preparation.run(due, send_files)


def _reopen(pipeline: Bucket, folder: str, standing: Standing) -> None:
    """Otherwise each retried file would take itself for the batch's last."""
    found = read_report(pipeline, folder, standing.file.path)
    if found and found[0].status == "failed":
        with suppress(PreconditionError):  # A parse has come first.
            write_report(pipeline, found[0].model_copy(update={"status": "queued"}), found[1].generation)


def _workspaces(pipeline: Bucket, folder: str) -> dict[str, dict[str, StoredObject]]:
    root = layout.prepared(folder)
    found: dict[str, dict[str, StoredObject]] = defaultdict(dict)
    for stored in pipeline.list(root):
        name, inside, _ = stored.name.removeprefix(root).partition("/")
        if inside:
            found[f"{root}{name}/"][stored.name] = stored
    return found


def _sweep(
    pipeline: Bucket, folder: str, workspaces: dict[str, dict[str, StoredObject]], survey: Survey
) -> None:
    """Remove what earlier versions and crashed runs left, above all anything decrypted."""
    current = {layout.workspace(folder, each.file.path, each.key): each for each in survey.files}
    leftovers = (
        stored
        for prefix, objects in workspaces.items()
        for stored in objects.values()
        if prefix not in current or (current[prefix].settled and is_passing(stored, prefix))
    )
    delete_all(pipeline, leftovers)
