"""What all pages of one console share."""

import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from flask import current_app, g, request

from extractor.base.errors import ExtractorError
from extractor.console.work import BackgroundTask, ReportStep, TaskCache
from extractor.interface.pipeline import Pipeline, RunError
from extractor.interface.review.workspace import Workspace
from extractor.mirror.reply import Tally
from extractor.status.summary import Summary
from extractor.store.catalog import Catalog

T = TypeVar("T")

PATIENCE_SECONDS = 0.35
"""A request waits so long for its work, and then answers with the progress."""
FRESH_SECONDS = 20.0
"""How long an answer is kept that can change without a commit, as when a file becomes overdue."""


@dataclass(frozen=True)
class Done:
    """How an action has ended."""

    message: str
    tone: Literal["good", "warn"] = "good"
    url: str = "/"


class Console:
    def __init__(self, workspace: Workspace, *, directory: Path | None = None, is_demo: bool = False) -> None:
        """Start with nothing cached. `directory` stands in for Drive, if it is given."""
        self.workspace, self.directory, self.is_demo = workspace, directory, is_demo
        self.mailbox = workspace.pipeline.settings.sandbox_mailbox
        place = directory or workspace.pipeline.cloud.pipeline.uri("")
        self.label = "Made-up sample" if is_demo else str(place)
        self.patience: float | None = PATIENCE_SECONDS
        self.problem_count = 0
        """How many problems the last check found, for the navigation."""
        self.actions: list[BackgroundTask[Done]] = []
        self.unseen_action: int | None = None
        """The position of an action whose outcome nobody has been shown yet."""
        self._catalogs, self._answers, self._readings = TaskCache(1), TaskCache(48), TaskCache(4)
        self._acting = threading.Lock()

    @property
    def pipeline(self) -> Pipeline:
        return self.workspace.pipeline

    @property
    def has_drive(self) -> bool:
        """Whether a link to Drive leads anywhere."""
        return not (self.directory or self.is_demo)

    def catalog(self) -> Catalog:
        task = self._catalogs.get(
            self._generation(), "Reading the catalog", lambda _: self.workspace.catalog()
        )
        return self.awaited(task)

    def summary(self) -> Summary:
        summary = self.fresh("status", "Checking every folder", lambda _: self.pipeline.status())
        self.problem_count = len(summary.problems)
        return summary

    def is_deployed(self) -> bool:
        return self.fresh("deployed", "Looking at the buckets", lambda _: self.workspace.is_deployed())

    def cached(self, key: Hashable, title: str, work: Callable[[ReportStep], T]) -> T:
        """Return the result of `work`, which is kept until the next commit or the next edit of the rules."""
        return self.awaited(self._answers.get(self._dated(key), title, work))

    def fresh(self, key: Hashable, title: str, work: Callable[[ReportStep], T]) -> T:
        """As `cached`, and no older than `FRESH_SECONDS`."""
        return self.awaited(self._answers.get(self._dated(key), title, work, FRESH_SECONDS))

    def reading(self, key: Hashable, title: str, work: Callable[[ReportStep], T]) -> T:
        """As `cached`, for a result that keeps a whole file on disk. Only a few are kept."""
        return self.awaited(self._readings.get(self._dated(key), title, work))

    def awaited(self, task: BackgroundTask[T]) -> T:
        """Wait briefly for a task's result, and raise `StillWorkingError` if it has none yet.

        A form is not sent twice, so a POST waits for as long as it takes.
        """
        if self.patience is None or request.method == "POST":
            return task.result(None)
        started = g.setdefault("started", time.monotonic())
        return task.result(max(0.0, started + self.patience - time.monotonic()))

    def act(self, title: str, work: Callable[[ReportStep], Done]) -> int:
        """Start something that changes the tables, after any earlier action. Returns its position."""

        def alone(report: ReportStep) -> Done:
            with self._acting:
                try:
                    return work(report)
                finally:
                    self._answers.clear()

        self.actions.append(BackgroundTask(title, alone))
        self.unseen_action = len(self.actions) - 1
        return self.unseen_action

    @property
    def is_acting(self) -> bool:
        return not all(each.has_ended for each in self.actions)

    def finish_actions(self) -> None:
        for each in self.actions:
            with suppress(ExtractorError):  # The next start meets the same, and shows it.
                each.result(None)

    def outcome(self, position: int) -> Done:
        """How an action has ended. From then on it counts as seen, even if it has failed."""
        task = self.actions[position]
        try:
            return self.awaited(task)
        finally:
            if task.has_ended and self.unseen_action == position:
                self.unseen_action = None

    def sync(self) -> int:
        """Start taking whatever is new to the tables."""

        def work(report: ReportStep) -> Done:
            try:
                reply = self.pipeline.sync(tally=_ReportingTally(report))
            except RunError as error:
                return Done(error.message, "warn")
            return Done("Nothing is new." if reply.status == "skipped" else "Every new file has been read.")

        return self.act("Reading the files" if self.directory else "Looking in Drive", work)

    def _generation(self) -> int:
        if "generation" not in g:
            g.generation = self.workspace.generation()
        return int(g.generation)

    def _dated(self, key: Hashable) -> Hashable:
        return key, self._generation(), self.workspace.rules_text()


class _ReportingTally(Tally):
    def __init__(self, report: ReportStep) -> None:
        super().__init__()
        self._report = report

    def advance(self, size: int, files: int = 0) -> None:
        super().advance(size, files)
        self._report(f"{self.files_done:,} of {self.files:,} files are taken")


def console() -> Console:
    """Return the console that the present request is for."""
    found: Console = current_app.extensions["console"]
    return found
