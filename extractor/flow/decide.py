"""`accept` and `ignore`: records a person's decision in the archive, and brings the tables up to date."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from extractor.base.errors import BadRequestError, NotFoundError
from extractor.base.models import Failure, Model
from extractor.base.person import current_person
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.config.patterns import name_key
from extractor.flow.changes import Entries, TableChange, Tables, table_changes
from extractor.flow.preview import read_without_storing
from extractor.flow.run import Run
from extractor.publish.admissions import AdmissionReader, Admissions
from extractor.publish.committed import Committed
from extractor.publish.gate.decisions import in_force, subject_digests
from extractor.publish.publisher import Publisher
from extractor.publish.survey import Survey
from extractor.store import layout
from extractor.store.catalog import CatalogEntry
from extractor.store.commits import require_marker
from extractor.store.decisions import Action, Decision
from extractor.store.holds import FileName, Hold
from extractor.store.rulebook import Rulebook
from extractor.warehouse.sync import follow_catalog

MAX_WHY_CHARACTERS = 2000
MAX_FILES_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class DecisionRequest:
    action: Literal["accept", "ignore", "ignore_rows"]
    folder: str
    """Its name, ID or link."""
    path: str | None = None
    """A file's path in the folder, or its Drive ID. None is every file that there is something to do for."""
    md5: str | None = None
    """If given, the request is refused unless this is still the file's version."""
    why: str | None = None
    undo: bool = False
    dry_run: bool = False


class DecidedFile(Model):
    path: str
    state: Literal["counted", "held", "ignored", "gone"]
    """As it is once the decision has taken effect."""
    error: Failure | None = None
    """What still holds it."""


class DecisionReply(Model):
    """What a decision has changed or, in a dry run, would change."""

    folder: str
    files: list[DecidedFile]
    tables: list[TableChange]
    refused: list[DecidedFile] = Field(default_factory=list)
    """The folder's files that `accept` cannot admit, since they do not parse or fit."""
    warehouse_failures: dict[str, Failure] = Field(default_factory=dict)
    is_dry_run: bool = False


def decide(cloud: Cloud, request: DecisionRequest) -> DecisionReply:
    """Carry out a decision under the recorded rules, so that it rolls out no edit. Files are read here."""
    cloud = replace(cloud, settings=cloud.settings.model_copy(update={"parse_topic": None}))
    if len(request.why or "") > MAX_WHY_CHARACTERS:
        raise BadRequestError(
            "bad_request", f"The reason may have {MAX_WHY_CHARACTERS:,} characters at most."
        )
    name, committed = require_marker(cloud.archive, request.folder).folder, Committed.read(cloud)
    if name not in committed.catalog.folders:
        raise NotFoundError(
            "not_parsed", f"{name} has not reached the tables. Run `drive-extractor process`."
        )
    drafter = _DecisionDrafter(committed, name, request)
    decisions = drafter.undos() if request.undo else drafter.decisions()
    known = {each.id for each in (*committed.catalog.decisions, *committed.decisions)}
    new = [each for each in decisions if each.id not in known]
    if not request.dry_run:
        in_parallel(lambda decision: decision.write(cloud.archive), new)

    before, rulebook = Tables.in_catalog(committed.catalog), Rulebook.recorded_in(committed.catalog)
    committed = replace(committed, decisions=[*committed.decisions, *new])
    publisher = Publisher(cloud, rulebook, Survey(cloud, is_dry_run=request.dry_run), committed, {name})
    failures = {}
    if not request.dry_run:
        Run(publisher).to_the_end()
        failures = follow_catalog(cloud, publisher.catalog)
    entries, after = _outcome(publisher, is_dry_run=request.dry_run)
    files = _by_drive_id(entries.get(name, ()))
    return DecisionReply(
        folder=name,
        files=[_decided(each.file, files) for each in decisions],
        tables=table_changes(before, after),
        refused=[_decided(FileName.of(name, entry.file), files) for entry in drafter.refused],
        warehouse_failures=failures,
        is_dry_run=request.dry_run,
    )


def _outcome(publisher: Publisher, *, is_dry_run: bool) -> tuple[Entries, Tables]:
    """Return the entries and the tables as they are after the decision or, in a dry run, would be."""
    if is_dry_run:
        _, verdicts = read_without_storing(publisher)
        if verdicts:
            return verdicts.entries, Tables.of(verdicts.entries, verdicts.schemas, publisher.rulebook)
    catalog = publisher.catalog
    return {name: folder.entries for name, folder in catalog.folders.items()}, Tables.in_catalog(catalog)


def _by_drive_id(entries: Iterable[CatalogEntry]) -> dict[str, CatalogEntry]:
    """The entries of the files as they are now."""
    return {it.file.drive_id: it for it in entries if it.file.is_current}


def _decided(name: FileName, files: Mapping[str, CatalogEntry]) -> DecidedFile:
    entry = files.get(name.drive_id)
    if not entry:
        return DecidedFile(path=name.path, state="gone")
    if entry.held:
        return DecidedFile(path=name.path, state="held", error=entry.error)
    return DecidedFile(path=name.path, state="ignored" if entry.status == "ignored" else "counted")


class _DecisionDrafter:
    """Turns a request into the decisions that it asks for, or refuses it."""

    def __init__(self, committed: Committed, name: str, request: DecisionRequest) -> None:
        self._name, self._request = name, request
        self._folder = committed.catalog.folders[name]
        self._admissions = Admissions(AdmissionReader(committed.catalog).all())
        self._decisions = [*committed.catalog.decisions, *committed.decisions]
        self._unfinished = committed.unfinished_decisions()
        self._by_file: dict[str, list[Decision]] = defaultdict(list)
        for decision in in_force(self._decisions):
            self._by_file[decision.file.drive_id].append(decision)
        self.refused: list[CatalogEntry] = []

    def decisions(self) -> list[Decision]:
        """Return a decision for each file that is meant. An equal one that was made before is reused."""
        request = self._request
        if request.action == "ignore_rows" and request.path is None:
            raise BadRequestError("bad_request", "`--rows` is for one file. Give its path too.")
        entries = [self._named_entry(request.path)] if request.path else self._folder.files
        decisions = [decision for entry in entries if (decision := self._decision_on(entry))]
        if not decisions and (request.path or self.refused):
            raise self._refusal((self.refused or entries)[0])
        return decisions

    def undos(self) -> list[Decision]:
        """Return an undo for each file that is meant, of its latest decision of the request's kind.

        An undo whose command was cut off is finished, and no further decision is taken back.
        """
        request = self._request
        unfinished = {each.undoes: each for each in self._unfinished if each.undoes}
        standing = in_force(each for each in self._decisions if each.undoes not in unfinished)
        actions = ("ignore", "ignore_rows") if request.action == "ignore" else (request.action,)
        entries = [
            it for it in self._folder.files if _is_named(request.path, FileName.of(self._name, it.file))
        ]
        drive_ids = {entry.file.drive_id for entry in entries}
        latest = {
            each.file.drive_id: each
            for each in sorted(standing, key=lambda each: each.id)
            if each.action in actions
            and (
                each.file.drive_id in drive_ids
                or (each.file.folder == self._name and _is_named(request.path, each.file))
            )
        }
        if not latest:
            subject = f"{self._name}/{request.path}" if request.path else self._name
            raise NotFoundError("no_decision", f"There is no `{actions[0]}` to undo for {subject}.")
        md5s = {entry.file.drive_id: entry.file.md5 for entry in entries}
        names = {entry.file.drive_id: FileName.of(self._name, entry.file) for entry in entries}
        return [
            unfinished.get(each.id)
            or Decision(
                action="undo",
                file=names.get(drive_id, each.file),
                md5=md5s.get(drive_id, ""),
                who=current_person(),
                why=request.why,
                undoes=each.id,
            )
            for drive_id, each in latest.items()
        ]

    def _named_entry(self, path: str) -> CatalogEntry:
        """The one file that a path means. A file that is in Drive goes before those that a rule has kept."""
        files = [
            entry for entry in self._folder.files if not entry.not_counted or entry.not_counted.kind == "copy"
        ]
        found = [entry for entry in files if _is_named(path, FileName.of(self._name, entry.file))]
        found = [entry for entry in found if entry.file.drive_path == path] or found
        found = [entry for entry in found if not entry.file.is_removed] or found
        if not found:
            advice = f"`drive-extractor batches` lists the files of {self._name}."
            raise NotFoundError("no_such_file", f"{self._name} has no file {path}. {advice}")
        if len(found) > 1:
            named = (entry.file for entry in found[:MAX_FILES_NAMED])
            choices = (f"{file.drive_id} (of {file.modified_time:%Y-%m-%d %H:%M})" for file in named)
            advice = f"Give one's Drive ID in place of the path: {', '.join(choices)}."
            raise BadRequestError("several_files", f"{self._name} has {len(found):,} files {path}. {advice}")
        if self._request.md5 not in (None, found[0].file.md5):
            raise BadRequestError("file_changed", f"{path} has changed meanwhile. Look at it again.")
        return found[0]

    def _decision_on(self, entry: CatalogEntry) -> Decision | None:
        action, file = self._request.action, entry.file
        holds = self._holds_to_settle(entry)
        codes = tuple(dict.fromkeys(hold.code for hold in holds))
        subjects = sorted({each for hold in holds for each in subject_digests(hold)})
        if not (holds or self._request.path):
            return None
        for earlier in self._earlier(action, entry):
            if set(codes) <= set(earlier.codes) and set(subjects) <= set(earlier.subjects):
                return earlier
        if not holds and (action != "ignore_rows" or entry.not_counted):
            return None
        return Decision(
            action=action,
            file=FileName.of(self._name, file),
            md5=file.md5,
            who=current_person(),
            why=self._request.why,
            codes=codes,
            subjects=tuple(subjects),
            others=tuple(other for hold in holds if hold.code == "repeats" for other in hold.others),
            counted=tuple(self._admissions.owned_by(file.drive_id)),
        )

    def _earlier(self, action: Action, entry: CatalogEntry) -> list[Decision]:
        """The decisions of this kind that are in force for the file as it is now."""
        file = entry.file
        alike = [each for each in self._by_file[file.drive_id] if each.action == action]
        if action == "ignore_rows":
            return alike
        return [each for each in alike if each.is_about(file.md5, self._admissions.owned_by(file.drive_id))]

    def _holds_to_settle(self, entry: CatalogEntry) -> Sequence[Hold]:
        """Return the file's holds that the request settles. A withdrawn file has some only if it is named."""
        held = entry.held if self._request.path or entry.needs_attention else []
        if self._request.action == "ignore":
            return held
        if self._request.action == "ignore_rows":
            return []
        blocked = {hold.dataset for hold in held if not hold.can_be_accepted}
        if blocked:
            self.refused.append(entry)
        return [*(hold for hold in held if hold.dataset not in blocked), *entry.questions]

    def _refusal(self, entry: CatalogEntry) -> BadRequestError:
        name = FileName.of(self._name, entry.file)
        if error := entry.error:
            advice = "A correction or a rule settles that, and `ignore` dismisses it."
            message = f"{name} cannot be accepted, since it does not parse or fit. {advice} {error.message}"
            return BadRequestError("cannot_accept", message)
        if entry.not_counted:
            return BadRequestError("not_held", f"{name} does not count. {entry.not_counted.reason}")
        if entry.status == "ignored":
            return BadRequestError("not_held", f"{name} is ignored. `ignore --undo` takes that back.")
        advice = " To take its rows out, add `--rows`." if self._request.action == "ignore" else ""
        return BadRequestError("not_held", f"{name} is not held.{advice}")


def _is_named(path: str | None, file: FileName) -> bool:
    """Whether a person means this file. A Sheet may be named without the extension of its export."""
    if path is None or path == file.drive_id:
        return True
    return name_key(path) in (name_key(file.path), name_key(layout.split_extensions(file.path)[0]))
