"""Finds the problems of one folder and of its files."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from extractor.cloud.drive_items import file_link
from extractor.config.patterns import match_path
from extractor.source.selection import SHORTCUT
from extractor.status.advice import FOR_UPLOADER, advice_on
from extractor.status.held_files import HeldFiles
from extractor.status.logbook import Criteria
from extractor.status.overview import Overview
from extractor.status.problems import Problem, ProblemKind, file_problem, folder_link
from extractor.status.states import FolderFacts
from extractor.store import layout
from extractor.store.manifest import DamagedObjectError

STUCK_AFTER = timedelta(hours=1)
"""How long work may wait before it counts as stuck. A deployment has swept four times by then."""


class FolderChecks:
    """The checks of one folder. Each private method finds one kind of problem."""

    def __init__(self, overview: Overview, facts: FolderFacts, criteria: Criteria) -> None:
        self._overview, self._facts, self._criteria = overview, facts, criteria
        self._shown, self._name = facts.shown, facts.shown.folder
        self._catalogued = overview.catalog.folders.get(self._name) if facts.marker else None

    def problems(self) -> Iterator[Problem]:
        """Find the folder's problems.

        Of a folder that has left the parent, only what leaves its tables in doubt counts.
        """
        yield from self._unparsed_batch()
        yield from HeldFiles(self._overview, self._facts).problems()
        if self._shown.left_at:
            return
        yield from self._mirror_failures()
        yield from self._unfinished_run()
        yield from self._late_files()
        for each in self._facts.batch_problems:
            yield self._of_folder("batch_incomplete", each.code, each.message, dataset=each.dataset)
        yield from self._unread_files()
        yield from self._shortcuts()

    def _mirror_failures(self) -> Iterator[Problem]:
        """Name each file that keeps the folder from getting a batch, or else the folder itself."""
        if not (failure := self._facts.failure):
            return
        if not failure.files:
            yield self._of_folder(
                "mirror_failed", failure.error.code, failure.error.message, since=failure.since
            )
        detail = "Its folder gets no batch meanwhile."
        if more := failure.file_count - len(failure.files):
            detail += f" {more:,} more files fail there."
        for file in failure.files:
            yield Problem(
                kind="mirror_failed",
                code=file.error.code,
                folder=self._name,
                path=file.drive_path,
                drive_id=file.drive_id,
                link=file.link,
                uploader=file.uploader,
                since=failure.since,
                summary="It could not be fetched from Drive.",
                detail=detail,
                for_uploader=advice_on(file.error.code),
                for_operator=file.error.message,
            )

    def _unfinished_run(self) -> Iterator[Problem]:
        """Find a run that is overdue. One that holds its lease is at work, however long that takes."""
        shown = self._shown
        since = shown.due_at if shown.state == "settling" else self._facts.behind_since
        is_idle = shown.state in ("settling", "queued", "waiting") and not self._facts.failure
        if since and is_idle and self._overview.time - since > STUCK_AFTER:
            fix = (
                "No run is taking its files from Drive. Check that the monitor is scheduled and that "
                "`extract` gets its messages, or run `drive-extractor extract FOLDER --refresh`."
            )
            yield self._of_folder(
                "stuck", "mirror_stuck", fix, since=since, summary="Its files have not been fetched."
            )

    def _unparsed_batch(self) -> Iterator[Problem]:
        """Find a batch that has waited too long to reach the tables."""
        overview, marker = self._overview, self._facts.marker
        if not marker or overview.catalogued(self._name):
            return
        has_verdict = overview.parsed.get(self._name) == marker.execution_id or self._shown.state == "failed"
        if has_verdict and not overview.catalog.generation:
            return
        since = self._unparsed_since(marker.execution_id, marker.committed_at)
        if overview.time - since > STUCK_AFTER:
            fix = (
                "Its batch has not reached the tables. Run `drive-extractor process`, and look at the "
                "logs of `preprocess` and `parse`."
            )
            yield self._of_folder(
                "stuck", "parse_stuck", fix, since=since, summary="Its files have not reached the tables."
            )

    def _unparsed_since(self, execution_id: str, since: datetime) -> datetime:
        """Return since when the folder has had a batch that the tables lack.

        It looks back past the last batch, or a folder with a batch every hour would never count as stuck.
        """
        overview = self._overview
        taken = self._catalogued.execution_id if self._catalogued else overview.parsed.get(self._name)
        with suppress(DamagedObjectError):
            while overview.time - since <= STUCK_AFTER:
                previous = overview.manifest(self._name, execution_id).previous_execution_id
                if not previous or previous == taken:
                    break
                execution_id, since = previous, overview.manifest(self._name, previous).finished_at
        return since

    def _late_files(self) -> Iterator[Problem]:
        shown = self._shown
        if self._facts.has_late_files:
            fix = "MONITOR_REFRESH is off. Run `drive-extractor extract FOLDER --refresh` to take them."
            detail = (
                f"{shown.changes:,} file(s) have changed since its batch, such as {shown.changed_paths[0]}."
            )
            yield self._of_folder("not_taken", "late_files", fix, detail=detail)

    def _unread_files(self) -> Iterator[Problem]:
        """Find the files that no reader knows."""
        for entry in self._catalogued.files if self._catalogued else ():
            is_live = entry.file.is_in_drive and not entry.not_counted
            if entry.status == "passed_through" and is_live and self._is_wanted(entry.file.drive_path):
                fix = "Give it a `reader` in a [[dataset]] rule, or use EXCLUDE_FILES."
                yield file_problem("no_reader", "no_reader", self._name, entry.file, fix)

    def _shortcuts(self) -> Iterator[Problem]:
        for each in self._facts.shortcuts:
            if self._is_wanted(each.drive_path):
                yield Problem(
                    kind="shortcut",
                    code=SHORTCUT,
                    folder=self._name,
                    path=each.drive_path,
                    drive_id=each.drive_id,
                    link=file_link(each.drive_id),
                    for_uploader=FOR_UPLOADER[SHORTCUT],
                    for_operator="If it is not data, name it in EXCLUDE_FILES.",
                )

    def _is_wanted(self, path: str) -> bool:
        """Whether the filters let a path through.

        A filter removes nothing that is committed, but it does say that nobody wants the file's rows.
        """

        def matches(patterns: list[str]) -> bool:
            names = path, layout.split_extensions(path)[0]  # In Drive, a Doc has no extension.
            return any(match_path(name, pattern) is not None for pattern in patterns for name in names)

        include, exclude = self._criteria.include_files, self._criteria.exclude_files
        return not matches(exclude) and (not include or matches(include))

    def _of_folder(self, kind: ProblemKind, code: str, fix: str, **more: Any) -> Problem:
        link = folder_link(self._shown.folder_id)
        return Problem(
            kind=kind,
            code=code,
            folder=self._name,
            link=link,
            for_uploader=FOR_UPLOADER.get(code),
            for_operator=fix,
            **more,
        )
