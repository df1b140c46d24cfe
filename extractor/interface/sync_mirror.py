"""The first half of a sync: the mirror, for one folder or, by way of a tick of the monitor, for all."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from extractor.base.errors import DeadlineError, ExtractorError, InProgressError
from extractor.base.replies import Reply
from extractor.base.triggers import checked_parameters
from extractor.cloud.clients import Cloud
from extractor.cloud.drive_items import DriveItem
from extractor.mirror import run
from extractor.mirror.reply import ExtractReply, Tally
from extractor.monitor.memory import LooseFile, Memory
from extractor.monitor.reply import FolderStatus
from extractor.monitor.survey import ParentSurvey
from extractor.monitor.tick import tick
from extractor.source.extract_request import ExtractRequest
from extractor.status.stops import note_run, noting_failed_tick


@dataclass
class _Choice:
    """The folders that a sync has the monitor look at: the one that is named, or else every one."""

    target: str | None
    wait_for_quiet: bool
    folders: list[DriveItem] = field(default_factory=list)
    survey: ParentSurvey | None = None

    def pick(self, survey: ParentSurvey, memory: Memory) -> list[DriveItem]:
        self.survey = survey
        self.folders = [survey.scope.find(self.target)] if self.target else [*survey.scope.folders.values()]
        if not self.wait_for_quiet:  # Nor does it wait for a queued run, or for the pause after a failed one.
            for record in memory.folders.values():
                record.attempt = None
        return self.folders

    def stored_names(self) -> list[str]:
        """Return the stored names of the chosen folders that have a batch by now."""
        assert self.survey
        return [marker.folder for marker in map(self.survey.own_marker, self.folders) if marker]


class Mirror:
    """Mirrors the folders, and keeps what the reply will say of that."""

    def __init__(self, cloud: Cloud, tally: Tally) -> None:
        self._cloud, self._tally = cloud, tally
        self.replies: list[ExtractReply] = []
        self.waiting: list[FolderStatus] = []
        self.loose_files: list[LooseFile] = []
        self.loose_count = 0
        self.folders: list[str] = []
        """The stored names of the folders that are known to have a batch."""
        self.stops: list[Reply] = []
        """The failures, each as the reply of a run."""

    def take(self, folder: str | None, *, wait_for_quiet: bool) -> None:
        if folder is not None and not wait_for_quiet:
            self._take_now(folder)
        else:
            self._take_by_tick(_Choice(folder, wait_for_quiet))

    def folders_with_outdated_rows(self) -> list[str]:
        """Return the folders whose new batch has replaced or removed a file."""
        return [
            each.folder
            for each in self.replies
            if each.folder and each.status == "success" and (each.counts.replaced or each.counts.removed)
        ]

    def _take_now(self, folder: str) -> None:
        request = checked_parameters(ExtractRequest, {"target_child_folder": folder, "refresh": True})
        reply = self._extract(self._cloud, request, datetime.now(UTC), self._cloud.settings.command_seconds)
        note_run(self._cloud, request, reply)
        if reply.error:
            self.stops.append(reply)
        elif reply.folder:
            self.folders.append(reply.folder)

    def _take_by_tick(self, choice: _Choice) -> None:
        cloud = self._cloud
        with noting_failed_tick(cloud):
            ticked = tick(cloud, cloud.settings.command_seconds, self._extract, pick=choice.pick)
        self.folders = choice.stored_names()
        chosen = {folder.id for folder in choice.folders}
        self.replies.sort(key=lambda each: each.folder or "")
        self.loose_files, self.loose_count = ticked.loose_files, ticked.loose_count
        self.waiting = [it for it in ticked.folders if it.folder_id in chosen and (it.changes or it.error)]
        self.stops += [each for each in self.replies if each.error]
        for each in self.waiting:
            if each.error:
                cause = ExtractorError(each.error.code, f'"{each.name}": {each.error.message}')
                self.stops.append(ticked.stopped_by(cause))
            elif each.state == "running" and not choice.wait_for_quiet:
                message = f'Another run is mirroring "{each.name}". Run this again once that has ended.'
                self.stops.append(ticked.stopped_by(InProgressError("in_progress", message)))
        if not ticked.ok:
            cause = DeadlineError("deadline", "DEADLINE_SECONDS passed before all was done. Run it again.")
            self.stops.append(ticked.stopped_by(cause))

    def _extract(
        self, cloud: Cloud, request: ExtractRequest, triggered_at: datetime, seconds: float | None
    ) -> ExtractReply:
        reply = run.extract(cloud, request, triggered_at, seconds, self._tally)
        self.replies.append(reply)
        return reply
