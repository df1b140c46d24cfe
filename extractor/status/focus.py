"""Narrows `status` to one folder or dataset.

A problem is left out only if it is known to be about something else. So a green answer still means that the
folder or the table is whole: a monitor that is down, for one, concerns them all.
"""

from collections import defaultdict
from contextlib import suppress

from extractor.base.errors import NotFoundError
from extractor.config.matching import Rules
from extractor.status.overview import Overview
from extractor.status.problems import Problem
from extractor.status.states import facts_of_folders
from extractor.store.catalog import HISTORY_SUFFIX
from extractor.store.rulebook import Rulebook
from extractor.tables.datasets.names import dataset_name
from extractor.unwrap.by_rule import paths_of
from extractor.unwrap.detect import named_step


class Focus:
    """The folders and the dataset that a name stands for. It may be both."""

    def __init__(self, overview: Overview, name: str, problems: list[Problem]) -> None:
        self._rules: Rules = Rulebook.recorded_in(overview.catalog).rules
        self._datasets_by_file: dict[tuple[str, str], set[str]] = defaultdict(set)
        for folder, entry, table in overview.catalog.published():
            self._datasets_by_file[folder, entry.file.drive_path].add(table.dataset)

        self.folders: set[str] = set()
        with suppress(NotFoundError):
            self.folders = {facts.shown.folder for facts in facts_of_folders(overview, name)}
        known = set(overview.catalog.datasets).union(*map(self._datasets_of, problems))
        self.dataset = name if name in known else None
        if not self.folders and not self.dataset:
            raise NotFoundError(
                "not_found",
                f'There is no folder or dataset "{name}". `drive-extractor batches` lists the folders, and '
                "`drive-extractor tables` the datasets.",
            )
        feeds = {(folder, table.dataset) for folder, _, table in overview.catalog.published()}
        self._fed = {dataset for folder, dataset in feeds if folder in self.folders}
        self._feeding = {folder for folder, dataset in feeds if dataset == self.dataset}

    def covers(self, folder: str) -> bool:
        """Whether a folder is one of those named, or gives rows to the dataset."""
        return folder in self.folders or folder in self._feeding

    def may_concern(self, problem: Problem) -> bool:
        return self._may_concern_folders(problem) or self._may_concern_dataset(problem)

    def _may_concern_folders(self, problem: Problem) -> bool:
        if not self.folders:
            return False
        if problem.kind == "missing":  # Its folder is a pattern, or one that has yet to be made.
            return True
        if problem.folder:
            return problem.folder in self.folders
        return not problem.dataset or problem.dataset in self._fed

    def _may_concern_dataset(self, problem: Problem) -> bool:
        if not self.dataset:
            return False
        if not problem.dataset and not _names_one_table_file(problem):
            return True
        # The datasets of a workbook's tabs are named after the file too.
        wanted = self.dataset.removesuffix(HISTORY_SUFFIX)
        return any(f"{wanted}_".startswith(f"{each}_") for each in self._datasets_of(problem))

    def _datasets_of(self, problem: Problem) -> set[str]:
        """Return the datasets that a problem may concern.

        Those are the ones that it names, that its file has rows in, or that its file's name would give.
        """
        datasets = set(filter(None, [problem.dataset, *(cause.dataset for cause in problem.causes)]))
        if problem.folder and problem.path:
            paths = paths_of(problem.path)[::-1]
            rule = self._rules.apply([problem.folder], paths).rule
            datasets.add(dataset_name(paths[0], rule, None, ()))
            datasets |= self._datasets_by_file.get((problem.folder, problem.path), set())
        return datasets


def _names_one_table_file(problem: Problem) -> bool:
    """Whether the problem is about a file whose name tells its dataset, which an archive's does not."""
    if not (problem.folder and problem.path) or problem.kind in ("missing", "mirror_failed", "shortcut"):
        return False
    return not any(named_step(path) in ("zip", "tar") for path in paths_of(problem.path))
