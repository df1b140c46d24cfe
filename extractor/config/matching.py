"""Which rules apply to a file, and the options that result."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from extractor.config.patterns import Captured, match_name, match_path
from extractor.config.rules import DatasetRule, FileRule

_SELECTORS = {"pattern", "folder"}


class Applied(NamedTuple):
    """What the rules say of one file."""

    rule: DatasetRule
    """The first matching `[[dataset]]`, with every matching `[[file]]` laid over it."""
    captured: Captured
    """The value of each `{name}` in the matching patterns."""
    dataset_index: int | None
    """The position of that `[[dataset]]`, or None if none matches."""
    file_indexes: tuple[int, ...]


class Rules(BaseModel):
    """All `[[dataset]]` and `[[file]]` rules.

    Dump it with `exclude_unset`. A `[[file]]` rule overrides only the options that it sets, and a full dump
    would make every default look set.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    dataset: tuple[DatasetRule, ...] = ()
    file: tuple[FileRule, ...] = ()

    @classmethod
    def of(cls, dataset: Sequence[DatasetRule], file: Sequence[FileRule] = ()) -> Self:
        return cls(dataset=tuple(dataset), file=tuple(file))

    def apply(self, folders: Sequence[str], paths: Sequence[str]) -> Applied:
        """Work out the options for one file.

        A rule matches if it fits any of `paths`, and any of the child folder's names in `folders`. A wrapped
        file has several paths, such as `orders.csv` and `orders.csv.gz`.
        """
        datasets = _matching(self.dataset, folders, paths)
        overlays = _matching(self.file, folders, paths)
        index = min(datasets, default=None)
        rule, captured = (DatasetRule(), {}) if index is None else (self.dataset[index], datasets[index])
        for position in reversed(overlays):
            overlay = self.file[position]
            options = {name: getattr(overlay, name) for name in overlay.model_fields_set - _SELECTORS}
            rule, captured = rule.model_copy(update=options), captured | overlays[position]
        return Applied(rule, captured, index, tuple(overlays))


def _matching(rules: Sequence[FileRule], folders: Sequence[str], paths: Sequence[str]) -> dict[int, Captured]:
    """What each matching rule captures, by its position."""
    found = {}
    for position, rule in enumerate(rules):
        in_folder = _first([match_name(name, rule.folder) for name in folders or [""]])
        in_path = _first([match_path(path, rule.pattern) for path in paths])
        if in_folder is not None and in_path is not None:
            found[position] = in_folder | in_path
    return found


def _first(matches: list[Captured | None]) -> Captured | None:
    return next((captured for captured in matches if captured is not None), None)
