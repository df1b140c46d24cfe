"""Which rules apply to a file or to one of its tabs, and the options that result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from extractor.config.patterns import Captured, match_name, match_path
from extractor.config.rules import DatasetRule, FileRule
from extractor.config.sheets import Tab, tabs_named

_SELECTORS = {"pattern", "folder"}
_Rule = TypeVar("_Rule", bound=FileRule)


@dataclass(frozen=True)
class RuleMatch(Generic[_Rule]):
    """A rule that matches a file, and what its patterns capture."""

    rule: _Rule
    position: int | None = None
    """Its position among the rules of its kind. None for the defaults, used if no `[[dataset]]` matches."""
    in_folder: Captured = field(default_factory=dict)
    in_path: Captured = field(default_factory=dict)


@dataclass(frozen=True)
class Applied:
    """What the rules say of one file, or of one of its tabs."""

    datasets: tuple[RuleMatch[DatasetRule], ...]
    """The first matching `[[dataset]]`. If that has a `sheet`, the later ones that have one follow it."""
    files: tuple[RuleMatch[FileRule], ...] = ()
    rule_rank: int = 0
    """Which of `datasets` applies. Only a tab can have another than the first."""

    @classmethod
    def of(cls, rule: DatasetRule) -> Self:
        return cls((RuleMatch(rule),))

    @cached_property
    def rule(self) -> DatasetRule:
        """The `[[dataset]]`, with every matching `[[file]]` laid over it."""
        rule = self.datasets[self.rule_rank].rule
        for overlay in (each.rule for each in reversed(self.files)):
            options = {name: getattr(overlay, name) for name in overlay.model_fields_set - _SELECTORS}
            rule = rule.model_copy(update=options)
        return rule

    @property
    def captured(self) -> dict[str, str]:
        """The value of each `{name}` in the matching patterns."""
        return {
            name: capture.value
            for each in self._matches
            for name, capture in (each.in_folder | each.in_path).items()
        }

    @property
    def in_folder(self) -> Captured:
        return {name: capture for each in self._matches for name, capture in each.in_folder.items()}

    @property
    def in_path(self) -> Captured:
        return {name: capture for each in self._matches for name, capture in each.in_path.items()}

    @property
    def dataset_index(self) -> int | None:
        return self.datasets[self.rule_rank].position

    @property
    def file_indexes(self) -> tuple[int | None, ...]:
        return tuple(each.position for each in self.files)

    def ranked(self, rule_rank: int) -> Self:
        """Return this with another of `datasets` applying.

        Rows that were read under other rules may name one that is gone.
        """
        return replace(self, rule_rank=rule_rank if rule_rank < len(self.datasets) else 0)

    def changed(self, change: Callable[[DatasetRule], DatasetRule]) -> Self:
        """Return this with a change made to each `[[dataset]]`."""
        return replace(self, datasets=tuple(replace(each, rule=change(each.rule)) for each in self.datasets))

    def for_tabs(self, tabs: Sequence[Tab]) -> dict[Tab, Self]:
        """The tabs of a workbook that are to be read, in their order, each with its own rules."""
        overlays = [(each, tabs_named(each.rule.sheet, tabs)) for each in self.files]
        taken = [tabs_named(each.rule.sheet, tabs) for each in self.datasets]
        # A [[file]] rule can say that its files keep the table in another tab than the dataset's others do.
        if named := [found for each, found in overlays if each.rule.sheet is not None]:
            own = set().union(*named)
            if self.datasets[0].rule.sheet is None or not own.issubset(set().union(*taken)):
                taken[0] = own.difference(*taken[1:])
        return {
            tab: replace(self, files=tuple(each for each, found in overlays if tab in found), rule_rank=rank)
            for tab in tabs
            if (rank := next((at for at, found in enumerate(taken) if tab in found), None)) is not None
        }

    @property
    def _matches(self) -> tuple[RuleMatch[DatasetRule] | RuleMatch[FileRule], ...]:
        """The rules that apply, in an order in which each overrides those before it."""
        return self.datasets[self.rule_rank], *reversed(self.files)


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
        first, *later = _matching(self.dataset, folders, paths) or [_defaults()]
        for_other_tabs = [each for each in later if None not in (first.rule.sheet, each.rule.sheet)]
        return Applied((first, *for_other_tabs), tuple(_matching(self.file, folders, paths)))


@cache
def _defaults() -> RuleMatch[DatasetRule]:
    return RuleMatch(DatasetRule())


def _matching(rules: Sequence[_Rule], folders: Sequence[str], paths: Sequence[str]) -> list[RuleMatch[_Rule]]:
    found = []
    for position, rule in enumerate(rules):
        in_folder = _first([match_name(name, rule.folder) for name in folders or [""]])
        in_path = _first([match_path(path, rule.pattern) for path in paths])
        if in_folder is not None and in_path is not None:
            found.append(RuleMatch(rule, position, in_folder, in_path))
    return found


def _first(matches: list[Captured | None]) -> Captured | None:
    return next((captured for captured in matches if captured is not None), None)
