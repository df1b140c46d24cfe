"""Turns what holds a file, and the questions about one that counts, into problems.

A person decides about a whole file. So a file has one problem for all that holds it, however many tabs and
reasons that concerns, and one for all the questions about it.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from extractor.base.errors import ExtractorError
from extractor.cloud.storage import Bucket
from extractor.status.advice import NOTHING_TO_DO, advice_on, on_lost_columns, what_is_wrong
from extractor.status.overview import Overview
from extractor.status.problems import Cause, Commands, Problem, ProblemKind, file_problem
from extractor.status.states import FolderFacts
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.holds import DOUBTS, Hold, failure_of
from extractor.store.reports import Report

OUT_OF_REACH = "It is no longer in a folder that is read, so only a rule or a decision can settle this."
_IF_A_CORRECTION = "If it corrects an earlier file in the same folder, take that one out."
_IF_IT_REPEATS_ITSELF = (
    "Two of its tabs, or of the files in it, have the same rows. If one is a copy, delete that, and replace "
    "the file in Drive."
)


def kind_of(held: Sequence[Hold]) -> ProblemKind:
    return "file_held" if all(hold.code in DOUBTS for hold in held) else "file_failed"


def cause_of(hold: Hold, entry: CatalogEntry) -> Cause:
    """Describe one hold of a file, without a cell value."""
    table = None if hold.table is None else entry.reading.tables[hold.table]
    summary = hold.message
    if hold.code not in DOUBTS and hold.state != "ignored":
        summary = (table.where if table else "") + what_is_wrong(hold.code)
    return Cause(
        code=hold.code,
        state=hold.state,
        summary=summary,
        dataset=hold.dataset,
        member=table.member if table else "",
        tab=table.tab if table else None,
        columns=[] if hold.code == "check_failed" else list(hold.subjects),
        others=list(hold.others),
    )


def report_on(pipeline: Bucket, problem: Problem) -> Report | None:
    """The report on a problem's file, which may quote cells. None if it has none that can be read."""
    with suppress(ExtractorError):
        if problem.report and (found := pipeline.read(problem.report.removeprefix(pipeline.uri("")))):
            return Report.from_bytes(found.data, found.uri)
    return None


class HeldFiles:
    """Finds the held files and the questions of one folder, even if that has left the parent."""

    def __init__(self, overview: Overview, facts: FolderFacts) -> None:
        self._overview, self._facts, self._name = overview, facts, facts.shown.folder
        known = overview.catalog.folders.get(self._name) if facts.marker else None
        self._entries = known.files if known else facts.held_files
        self._predecessors = known.predecessors() if known else {}
        self._has_left = bool(facts.shown.left_at or (known and known.leaving))
        self._in_drive = {entry.file.drive_id for entry in self._entries if entry.file.is_in_drive}
        self._namesakes = Counter(entry.file.drive_path for entry in self._entries)

    def problems(self) -> Iterator[Problem]:
        for entry in (entry for entry in self._entries if entry.holds):
            if entry.needs_attention:
                yield self._problem(kind_of(entry.held), entry, entry.held)
            if entry.questions:
                yield self._problem("question", entry, entry.questions)

    def _problem(self, kind: ProblemKind, entry: CatalogEntry, holds: Sequence[Hold]) -> Problem:
        holds = sorted(holds, key=lambda hold: hold.code in DOUBTS)  # What does not parse comes first.
        causes, failure = [cause_of(hold, entry) for hold in holds], failure_of(holds)
        assert failure
        problem = file_problem(
            kind,
            failure.code,
            self._name,
            entry.file,
            failure.message,
            summary=causes[0].summary,
            dataset=causes[0].dataset,
            tab=causes[0].tab,
            detail=_where_to_look(entry, holds[0], causes[0]),
            causes=causes,
            commands=self._commands(kind, entry, holds),
            report=self._overview.cloud.pipeline.uri(layout.report(self._name, entry.file.path)),
        )
        if kind != "question" and (kept := self._predecessors.get(entry.file.id)):
            problem.stale_rows = sum(table.rows for version in kept for table in version.published)
        if entry.file.is_in_drive and not self._has_left:
            problem.for_uploader = self._for_uploader(entry, holds)
        else:
            problem.is_in_drive, problem.for_uploader = False, None
            problem.for_operator = f"{OUT_OF_REACH} {problem.for_operator}"
        return problem

    def _for_uploader(self, entry: CatalogEntry, holds: Sequence[Hold]) -> str:
        sentences = dict.fromkeys(self._advice_on(entry, hold) for hold in holds)
        sentences.pop(NOTHING_TO_DO, None)
        return " ".join(sentences) or NOTHING_TO_DO

    def _advice_on(self, entry: CatalogEntry, hold: Hold) -> str:
        advice = advice_on(hold.code)
        if hold.code == "check_failed":
            checks = (check for table in entry.reading.tables for check in table.failed_checks)
            if all(check.problem for check in checks if check.sentence in hold.subjects):
                return NOTHING_TO_DO  # It could not be made, which may well be the rule's fault.
            return f'It must meet this rule: "{hold.subjects[0]}". Correct it, and replace the file in Drive.'
        if hold.code == "loses_column":
            return on_lost_columns(hold.subjects)
        if hold.code == "repeats" and not hold.others:
            return _IF_IT_REPEATS_ITSELF
        if hold.code == "repeats" and any(other.drive_id in self._in_drive for other in hold.others):
            return advice if self._is_kept_once_removed(entry) else f"{advice} {_IF_A_CORRECTION}"
        return advice

    def _is_kept_once_removed(self, entry: CatalogEntry) -> bool:
        """Whether a rule keeps the rows of such files, so that taking one out would make no room."""
        rules = self._overview.catalog.rules.get("dataset", [])
        keeping = {position for position, rule in enumerate(rules) if rule.get("on_removed") == "keep"}
        return any(table.rule in keeping for table in entry.reading.tables)

    def _commands(self, kind: ProblemKind, entry: CatalogEntry, holds: Sequence[Hold]) -> Commands:
        """The command lines that decide about this file. An ID stands in for a name that would not do."""
        folder, path = self._name, entry.file.drive_path
        if not folder.isprintable():
            folder = self._facts.shown.folder_id or folder
        if not path.isprintable() or self._namesakes[path] > 1:
            path = entry.file.drive_id
        names = [folder, path]
        if any(name.startswith("-") for name in names):
            names.insert(0, "--")
        ignore = ["ignore", "--rows"] if kind == "question" else ["ignore"]
        commands = Commands(ignore=shlex.join(["drive-extractor", *ignore, *names]))
        if all(hold.can_be_accepted for hold in holds):
            commands.accept = shlex.join(["drive-extractor", "accept", *names])
        return commands


def _where_to_look(entry: CatalogEntry, hold: Hold, cause: Cause) -> str | None:
    """Name the member, tab and column or row where a file does not parse or fit. A doubt says that itself."""
    if hold.code in DOUBTS:
        return None
    error = entry.reading.error if hold.table is None else entry.reading.tables[hold.table].error
    places = [cause.member, f"tab {cause.tab}" if cause.tab else ""]
    if cause.columns:
        noun = "columns" if len(cause.columns) > 1 else "column"
        places.append(f"the {noun} {', '.join(cause.columns)}")
    elif error and error.position:
        places.append(error.position)
    elif not cause.member:
        return None
    return f"Look at {', '.join(filter(None, places))}."
