"""Puts options into the text of a settings file."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit

from extractor.base.errors import SettingsError
from extractor.config.matching import Rules
from extractor.interface.review.options import as_typed
from extractor.interface.review.trials import Selector, Trial, applied_to, literal

_EVERY_TAB = "*"
_RULE_WITH_COMMENTS = re.compile(r"(?m)^((?:[ \t]*#.*\n)*[ \t]*\[\[[\w. \"-]*\b(?:file|dataset) *\]\])")
"""The header of a [[file]] or a [[dataset]], in any environment, and the comment lines right above it."""
_ANY_NAME = re.compile(r"[*/]+(\.[\w.*]+)?")
"""A pattern such as `*` or `*.csv`, which takes the files of many datasets."""


class SettingsText:
    """A settings file in blocks, each of which starts with a rule and the comments above that.

    Given the whole file, tomlkit would gather the rules of each kind, and part them from their comments.
    """

    def __init__(self, text: str, environment: str | None) -> None:
        first, *pieces = _RULE_WITH_COMMENTS.split(text)
        blocks = [first, *(head + body for head, body in zip(pieces[::2], pieces[1::2], strict=True))]
        self._blocks, self._environment = [tomlkit.parse(each) for each in blocks], environment

    def sections(self) -> list[tuple[int, str, Any]]:
        """Return the sections that hold settings, with those that win first.

        Each comes as the position of its block, the prefix of its keys, and its content.
        """
        found = []
        if name := self._environment:
            prefix = f"env.{tomlkit.key(name).as_string()}."
            for at, block in enumerate(self._blocks):
                found.append((at, prefix, block.get("env", {}).get(name, {})))
        return found + [(at, "", block) for at, block in enumerate(self._blocks)]

    def insert_rule(self, kind: str, rule: Mapping[str, Any], before: int) -> None:
        """Put a rule above the one at this position among those of its kind."""
        places = [(at, prefix) for at, prefix, section in self.sections() for _ in section.get(kind, ())]
        at, prefix = places[before]
        self._blocks.insert(at, tomlkit.parse(rule_text(prefix + kind, rule) + "\n"))

    def as_string(self) -> str:
        return "".join(block.as_string() for block in self._blocks)


def rule_text(kind: str, rule: Mapping[str, Any]) -> str:
    lines = [f"{name} = {as_typed(value)}\n" for name, value in rule.items() if value is not None]
    return "".join([f"[[{kind}]]\n", *lines])


class RuleEditor:
    """Changes the rule that is there for the purpose, and otherwise adds one where it takes effect."""

    def __init__(self, text: str, environment: str | None, rules: Rules, trial: Trial) -> None:
        self._document, self._trial = SettingsText(text, environment), trial
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._applied = applied_to(rules, trial.version, trial.path, trial.tab)
        self._of_workbook = applied_to(rules, trial.version, trial.path, None)
        self._added: list[str] = []
        self._series = Selector.of_series(trial.version.folder, trial.path)
        self._selector = self._series
        if not trial.is_for_series:
            self._selector = Selector.of_file(trial.version.folder, trial.path)
        if (len(self._tables("dataset")), len(self._tables("file"))) != (len(rules.dataset), len(rules.file)):
            raise SettingsError(
                "rules_elsewhere", "The rules come from DATASET or FILE_RULES. Move them into extractor.toml."
            )

    def text(self) -> str:
        text = "\n\n".join(
            filter(None, (each.rstrip() for each in [self._document.as_string(), *self._added]))
        )
        return re.sub(r"\r?\n", self._newline, f"{text}\n")

    def add_file_options(self, options: Mapping[str, Any]) -> None:
        if "sheet" in options and (dataset := self._rule_for_many_tabs()):
            _update(dataset, {"sheet": options["sheet"]})
        if not options:
            return
        tab = None if "sheet" in options else self._trial.tab
        own = self._selector.as_options() | ({"sheet": literal(tab)} if tab else {})
        rivals = [
            each.position
            for each in self._applied.files
            if each.position is not None and each.rule.model_fields_set & options.keys() - {"sheet"}
        ]
        # Of several [[file]] rules, the first that sets an option wins.
        candidates = self._tables("file")[: min(rivals) + 1 if rivals else None]
        if table := next((each for each in candidates if _is_for(each, own)), None):
            _update(table, options)
        else:
            self._add("file", own | dict(options), before=min(rivals, default=None))
        if tab and self._applied.rule.sheet is None:  # A rule that names one tab would leave out the others.
            self._add("file", self._selector.as_options() | {"sheet": _EVERY_TAB})

    def add_dataset_options(self, options: Mapping[str, Any]) -> None:
        """Set options of a [[dataset]]. They apply to the whole series, unless a `name` sets files apart."""
        if not options:
            return
        position, tab = self._applied.dataset_index, self._trial.tab
        selector = self._selector if "name" in options else self._series
        own = selector.as_options() | ({"sheet": literal(tab)} if tab else {})
        table = None if position is None else self._tables("dataset")[position]
        is_for_other_tabs = tab and self._rule_for_many_tabs()
        if table is not None and position is not None and _is_shared(table) and not _is_for(table, own):
            self._add("dataset", table.unwrap() | own, before=position)
            _update(self._tables("dataset")[position], options)
            if tab and "sheet" not in table:
                self._add(
                    "dataset",
                    table.unwrap() | selector.as_options() | {"sheet": self._tabs_read()},
                    before=position + 1,
                )
            return
        if table is not None and not is_for_other_tabs and ("name" not in options or _is_for(table, own)):
            _update(table, options)
            return
        self._add("dataset", own | dict(options), before=position)
        if tab and (table is None or "sheet" not in table):
            others = {} if table is None else table.unwrap()
            self._add("dataset", others | selector.as_options() | {"sheet": self._tabs_read()})

    def _tabs_read(self) -> str | list[str | int]:
        """The tabs to which [[file]] rules have narrowed the workbook. A [[dataset]] must add no others."""
        named = [each.rule.sheet for each in self._of_workbook.files if each.rule.sheet is not None]
        if not named or _EVERY_TAB in named:
            return _EVERY_TAB
        tabs: list[str | int] = []
        for sheet in named:
            tabs += sheet if isinstance(sheet, tuple) else [sheet]
        return list(dict.fromkeys(tabs))

    def _rule_for_many_tabs(self) -> Any:
        """The [[dataset]] that takes this tab among others, and so decides whether it is read."""
        position = self._applied.dataset_index
        table = None if position is None else self._tables("dataset")[position]
        sheet = None if table is None else table.get("sheet")
        return table if sheet == _EVERY_TAB or isinstance(sheet, list) else None

    def _tables(self, kind: str) -> list[Any]:
        """The rules of one kind, in the order in which they apply."""
        return [table for _, _, section in self._document.sections() for table in section.get(kind, ())]

    def _add(self, kind: str, rule: Mapping[str, Any], before: int | None = None) -> None:
        if before is None:
            self._added.append(rule_text(kind, rule))
        else:
            self._document.insert_rule(kind, rule, before)


def _is_shared(table: Mapping[str, Any]) -> bool:
    """Whether a [[dataset]] is for files of any name, so that an edit would change other datasets too."""
    return "name" not in table and _ANY_NAME.fullmatch(table.get("pattern", "*")) is not None


def _is_for(table: Mapping[str, Any], own: Mapping[str, str]) -> bool:
    """Whether a rule is for these files, and for this one tab or else for no single one."""
    sheet = table.get("sheet")
    tab = sheet if isinstance(sheet, str) and sheet != _EVERY_TAB else None
    selector = Selector(table.get("pattern", "*"), table.get("folder", "*"))
    return (selector, tab) == (Selector(own["pattern"], own.get("folder", "*")), own.get("sheet"))


def _update(table: Any, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if isinstance(value, dict) and name in table:
            table[name].update(value)
        else:
            table[name] = tomlkit.value(as_typed(value))
