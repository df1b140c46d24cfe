"""Writes tried options into the settings file as rules, and keeps its comments.

A trial reads the file under the very text that would be saved, so what a person has seen is what they get.
"""

import difflib
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from extractor.base.errors import ConflictError, SettingsError
from extractor.config.matching import Rules
from extractor.config.rules import FileRule
from extractor.interface.pipeline import Pipeline
from extractor.interface.review.options import as_typed
from extractor.interface.review.rule_editor import RuleEditor, SettingsText, rule_text
from extractor.interface.review.trials import Trial
from extractor.interface.review.workspace import Workspace
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook


@dataclass(frozen=True)
class RuleDraft:
    before: str | None
    after: str
    pipeline: Pipeline
    """The pipeline as it would be under the new text."""

    @property
    def rules(self) -> Rules:
        return self.pipeline.settings.rules

    @property
    def digest(self) -> str:
        return layout.digest(ascii((self.before, self.after)))

    def changed_lines(self) -> list[str]:
        """The lines of a diff. Each starts with `+`, `-` or a space, or with `@` where lines are skipped."""
        lines = difflib.unified_diff(
            (self.before or "").splitlines(), self.after.splitlines(), n=2, lineterm=""
        )
        return list(lines)[3:]


def rules_at_hand(workspace: Workspace, catalog: Catalog) -> Rules:
    """Return the rules that a command would apply here."""
    settings = workspace.pipeline.settings
    return settings.rules if settings.has_rules_source else Rulebook.recorded_in(catalog).rules


def draft_rules(workspace: Workspace, catalog: Catalog, trial: Trial) -> RuleDraft:
    """The settings file with a trial's options in it. Nothing is written."""
    before, environment = workspace.rules_text(), workspace.pipeline.settings.extractor_env
    editor = RuleEditor(
        _starting_text(workspace, catalog), environment, rules_at_hand(workspace, catalog), trial
    )
    editor.add_file_options({it: value for it, value in trial.options.items() if it in FileRule.model_fields})
    editor.add_dataset_options(
        {it: value for it, value in trial.options.items() if it not in FileRule.model_fields}
    )
    return RuleDraft(before, after := editor.text(), workspace.pipeline_under(after))


def draft_exclusion(workspace: Workspace, catalog: Catalog, pattern: str) -> RuleDraft:
    """The settings file with one more pattern in `exclude_files`."""
    before, environment = workspace.rules_text(), workspace.pipeline.settings.extractor_env
    start = _starting_text(workspace, catalog)
    document = SettingsText(start, environment)
    sections = [section for _, _, section in document.sections()]
    lists = (section[name] for section in sections for name in section if name.lower() == "exclude_files")
    patterns = next(lists, None)
    if isinstance(patterns, list):
        patterns.append(pattern)
        after = document.as_string()
    else:
        after = f"exclude_files = {as_typed([pattern])}\n\n{start}".rstrip() + "\n"
    pipeline = workspace.pipeline_under(after)
    if pattern not in pipeline.settings.exclude_files:
        raise SettingsError("rules_elsewhere", f"EXCLUDE_FILES is set elsewhere. Add {pattern} to it there.")
    return RuleDraft(before, after, pipeline)


def _starting_text(workspace: Workspace, catalog: Catalog) -> str:
    """Return the text to add to. A new file must start with the rules in force, or it would drop them."""
    if workspace.pipeline.settings.has_rules_source:
        return workspace.rules_text() or ""
    return _as_text(catalog.rules)


def save_rules(workspace: Workspace, draft: RuleDraft) -> None:
    """Replace the settings file in one step, unless someone has edited it since the draft was made."""
    path = workspace.rules_path.resolve()
    if workspace.rules_text() != draft.before:
        raise ConflictError("rules_changed", f"{path.name} has changed meanwhile. Try the options again.")
    new = path.with_name(f".{path.name}.new")
    try:
        new.touch()
        if path.exists():
            shutil.copymode(path, new)
        new.write_bytes(draft.after.encode())
        new.replace(path)
    except OSError as error:
        raise SettingsError("rules_not_saved", f"{path} cannot be written: {error.strerror}.") from None


def _as_text(rules: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    return "\n".join(rule_text(kind, rule) for kind in rules for rule in rules[kind])
