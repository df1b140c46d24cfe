"""The `extract` function from request to reply: find the folder, take its lease, run a batch, hand over."""

import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from extractor.base.deadline import Deadline
from extractor.base.errors import (
    BadRequestError,
    ExtractorError,
    InProgressError,
    NotFoundError,
    NotReadyError,
    ServiceError,
)
from extractor.base.logs import log, log_context
from extractor.base.replies import unexpected
from extractor.base.threads import in_background
from extractor.cloud.clients import Cloud
from extractor.cloud.drive_items import DriveItem
from extractor.config.links import is_link
from extractor.config.periods import fill_date
from extractor.mirror.committer import Committer
from extractor.mirror.fence import fence
from extractor.mirror.handover import hand_over
from extractor.mirror.inventory import FolderObjects, last_tidied
from extractor.mirror.lease import Lease
from extractor.mirror.lost_marker import require_no_batches
from extractor.mirror.mover import Mover
from extractor.mirror.planner import Planner
from extractor.mirror.record import Recorder
from extractor.mirror.reply import ExtractReply, Tally, describe, log_outcome, warnings_of
from extractor.source.absences import AbsenceChecker
from extractor.source.exports import ExportChecker
from extractor.source.extract_request import ExtractRequest
from extractor.source.leavings import record_leavings
from extractor.source.listing import Lister
from extractor.source.scope import Scope, file_reference
from extractor.source.selection import Selection
from extractor.source.stored_folder import StoredFolder, find_stored_folder, require_free_name
from extractor.store import layout
from extractor.store.commits import (
    Marker,
    find_marker,
    list_markers,
    read_manifest,
    read_marker,
    write_manifest,
)
from extractor.store.manifest import Manifest

_ENDED = ExtractorError("ended", "The run has ended.")


def extract(
    cloud: Cloud,
    request: ExtractRequest,
    triggered_at: datetime,
    seconds: float | None,
    tally: Tally | None = None,
) -> ExtractReply:
    """Mirror one folder within `seconds`, or with None, however long it takes.

    A failed run does not raise: the reply says what happened.
    """
    request = request.model_copy(update={"triggered_at": request.triggered_at or triggered_at})
    deadline = cloud.deadline.follower(seconds)
    run = _ExtractRun(cloud, request, deadline, tally or Tally())
    with log_context(execution_id=run.reply.execution_id):
        try:
            run.execute()
        except Exception as error:
            if not isinstance(error, ExtractorError):
                log.exception("The run broke off.")
            run.reply = run.reply.stopped_by(unexpected(error))
        deadline.stop(_ENDED)  # Or a prefetch that nobody waits for could go on retrying.
        if run.reply.status == "incomplete" and run.drive_folder:
            run.reply = hand_over(run.closing, request, run.drive_folder.id, run.reply, run.tally.progressed)
        log_outcome(run.reply)
    return run.reply


class _ExtractRun:
    """One call of `extract`. It fills in `reply` as it goes, so that a failure can say how far it got."""

    def __init__(self, cloud: Cloud, request: ExtractRequest, deadline: Deadline, tally: Tally) -> None:
        assert request.triggered_at
        self._cloud = cloud.until(deadline)
        self.closing = self._cloud.closing()
        self._request, self._settings, self.tally = request, cloud.settings, tally
        self._now = request.triggered_at.astimezone(cloud.settings.timezone)
        self._started_at = datetime.now(UTC)
        self._skips_if_committed = not (request.refresh or request.file)
        self._file_id: str | None = None
        self._is_dated = False
        self.drive_folder: DriveItem | None = None
        self.reply = ExtractReply(status="success", execution_id=str(uuid.uuid4()), dry_run=request.dry_run)

    def execute(self) -> None:
        target = self._target()
        by_name = in_background(
            lambda: find_marker(self._cloud.archive, target) if target and not is_link(target) else None
        )
        if self._skips_if_committed and (marker := by_name.result()):
            return self._skip(
                marker,
                "Already mirrored; Drive was not asked. Use `sync` or `refresh` to take later changes.",
            )

        scope = Scope.read(self._cloud.drive, self._settings.parent_folder, self._settings.loose_files_folder)
        folder = self.drive_folder = self._find(scope, target, by_name.result())
        with Lister(self._cloud.drive, Selection(self._settings, self._now, self._file_id), folder) as lister:
            lister.prefetch()
            stored = find_stored_folder(self._cloud.archive, scope, folder)
            self.reply.folder = stored.name
            if stored.marker and self._skips_if_committed:
                return self._skip(
                    stored.marker, "Already mirrored. Use `sync` or `refresh` to take later changes."
                )
            recorder = Recorder(
                self.reply.execution_id, self._started_at, stored.name, folder, bool(self._file_id)
            )
            with log_context(folder=stored.name):
                if self._request.dry_run:
                    return self._dry_run(lister, recorder, scope, stored.marker)
                return self._run_under_lease(lister, recorder, scope, stored)

    def _target(self) -> str | None:
        """The folder to mirror, with any `{date}` filled in. None if only a file was named."""
        if self._request.file:
            self._file_id = file_reference(self._request.file).id
        target = self._request.target_child_folder or (
            None if self._file_id else self._settings.target_child_folder
        )
        if not target and not self._file_id:
            raise BadRequestError(
                "bad_request", "Name a folder in `target_child_folder`, or set TARGET_CHILD_FOLDER."
            )
        filled = target and fill_date(target, self._now)
        self._is_dated = filled != target
        return filled

    def _find(self, scope: Scope, target: str | None, marker: Marker | None) -> DriveItem:
        """The Drive folder for a target. A dated one that is missing is not ready, rather than not found."""
        if not target:
            return scope.folder_holding(self._cloud.drive, file_reference(self._request.file or ""))
        try:
            return scope.find(target)
        except NotFoundError as error:
            if marker and marker.folder_id in scope.folders:  # Asked by its stored name, after a rename.
                return scope.folders[marker.folder_id]
            if self._is_dated:
                raise NotReadyError(
                    error.code, f'There is no folder "{target}" in {scope.parent.link} yet.'
                ) from None
            raise

    def _planner(self, recorder: Recorder, scope: Scope, marker: Marker | None) -> Planner:
        folder, leaving, stored_paths = recorder.drive_folder, None, {}
        if marker:
            recorder.previous = read_manifest(self._cloud.archive, marker.folder, marker.execution_id)
            leaving = marker.leaving
            recorder.returned_from = leaving if marker.folder_id == folder.id else None
            if recorder.inventory and not self._file_id:
                committed_paths = {entry.path for entry in recorder.previous.files}
                tidied_at = last_tidied(marker, recorder.previous)
                stored_paths = recorder.inventory.removed_files(committed_paths, tidied_at)
        return Planner(
            AbsenceChecker(self._cloud.drive, folder, recorder.previous, leaving, scope.folders),
            recorder.drive_folder,
            recorder.folder,
            recorder.previous,
            ExportChecker(self._cloud, recorder.folder, self._started_at, save=not self._request.dry_run),
            self._settings.ready_file,
            self._file_id,
            self._is_dated,
            stored_paths,
        )

    def _dry_run(self, lister: Lister, recorder: Recorder, scope: Scope, marker: Marker | None) -> None:
        if not marker:
            require_no_batches(self._cloud, recorder.folder)
        planner = self._planner(recorder, scope, marker)
        recorder.plan = planner.plan(lister.walk())
        planner.require_committable(recorder.plan)
        if marker and not recorder.plan.differences:
            return self._skip(marker, "Nothing is new or changed.")
        manifest = recorder.manifest()
        describe(self.reply, manifest)
        self.reply.files, self.reply.skipped = manifest.files, manifest.skipped
        self.reply.message = "Dry run: nothing was written."
        return None

    def _run_under_lease(
        self, lister: Lister, recorder: Recorder, scope: Scope, stored: StoredFolder
    ) -> None:
        with self._lease(recorder) as lease:
            inventory = in_background(lambda: FolderObjects.take(self._cloud, stored.name))
            bound = in_background(lambda: stored.bind(self._cloud.archive, recorder.drive_folder))
            require_new = partial(require_no_batches, self._cloud, stored.name)
            if not stored.marker:
                require_new = partial(in_background(require_new).result)
            # Another run may have committed before this one got the lease.
            marker = read_marker(self._cloud.archive, stored.name)
            require_free_name(scope, recorder.drive_folder, marker)
            if marker and self._skips_if_committed:
                return self._skip(marker, "Another run has just mirrored it.")
            try:
                bound.result()
                if not marker:
                    require_new()
                recorder.inventory = inventory.result()
                planner = self._planner(recorder, scope, marker)
                mover = Mover(self._cloud, recorder.inventory, self.tally, lease.check)
                manifest = Committer(mover, self.closing, lease, planner, recorder).run(lister, marker)
            except BaseException as error:
                self._record_stop(recorder, lease, unexpected(error))
                raise
        if manifest:
            if manifest.departures:
                self._record_leavings(scope)
            return self._reply_with(manifest)
        assert marker  # Only a folder that has a batch can have nothing to commit.
        if self._file_id:
            return self._skip(marker, "A batch has already committed this file.")
        self.reply.warnings = warnings_of(recorder.manifest())
        return self._skip(marker, "Nothing is new or changed.")

    def _record_leavings(self, scope: Scope) -> None:
        """Note the departed folders, in case no monitor does. One may list a file that has just gone."""
        try:
            record_leavings(self.closing, scope, list_markers(self.closing.archive), {})
        except ExtractorError as error:  # The batch is committed, so the run has succeeded.
            log.warning("Departed folders were not looked for. %s", error.message)

    def _lease(self, recorder: Recorder) -> Lease:
        holder = {
            "execution_id": recorder.execution_id,
            "folder_id": recorder.drive_folder.id,
            "started_at": recorder.started_at.isoformat(),
        }
        fence_holder = partial(fence, self._cloud.archive, recorder.folder)
        return Lease(
            self.closing.pipeline,
            recorder.folder,
            holder,
            self._settings.lease_seconds,
            self._cloud.deadline,
            fence_holder,
        )

    def _record_stop(self, recorder: Recorder, lease: Lease, error: ExtractorError) -> None:
        """Write the manifest of a run that stopped short of its batch."""
        if isinstance(error, InProgressError):
            return  # The run that took over has written this one's manifest.
        manifest = recorder.manifest(error)
        with suppress(ExtractorError):  # The first failure is the one to report.
            write_manifest(self.closing.archive, manifest)
            self._reply_with(manifest)
            return
        with suppress(ServiceError):
            lease.confirm()  # Raises if the real cause is that this run has been replaced.

    def _reply_with(self, manifest: Manifest) -> None:
        describe(self.reply, manifest)
        self.reply.manifest = self._cloud.archive.uri(layout.manifest(manifest.folder, manifest.execution_id))

    def _skip(self, marker: Marker, message: str) -> None:
        self.reply.status, self.reply.folder, self.reply.message = "skipped", marker.folder, message
        self.reply.manifest = self._cloud.archive.uri(layout.manifest(marker.folder, marker.execution_id))
