"""What a problem is, and how like ones are grouped on a screen and in a notice."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import Field, computed_field, model_validator

from extractor.base.models import Model
from extractor.cloud.drive_items import file_link
from extractor.status.advice import NOTHING_TO_DO, advice_on, what_is_wrong
from extractor.store import layout
from extractor.store.files import MirroredFile
from extractor.store.holds import FileName, HoldState

ProblemKind = Literal[
    "mirror_failed",
    "file_failed",
    "file_held",
    "batch_incomplete",
    "missing",
    "erasure_unfinished",
    "monitor_silent",
    "stuck",
    "tables_damaged",
    "bigquery_behind",
    "watch_failing",
    "question",
    "not_taken",
    "shortcut",
    "no_reader",
    "catalog_filling",
    "notices_failing",
    "mail_failing",
]

HEADINGS: dict[ProblemKind, str] = {
    "mirror_failed": "Could not be mirrored",
    "file_failed": "Does not parse or fit",
    "file_held": "Is held",
    "batch_incomplete": "Pages are missing or repeated",
    "missing": "Has not arrived",
    "erasure_unfinished": "Is only partly erased",
    "monitor_silent": "The monitor has stopped",
    "stuck": "Work is stuck",
    "tables_damaged": "The pipeline bucket differs from its catalog",
    "bigquery_behind": "BigQuery is behind",
    "watch_failing": "A watch is not being told",
    "question": "Counts, but may be wrong",
    "not_taken": "Is not taken",
    "shortcut": "Shortcut is not followed",
    "no_reader": "No reader knows its format",
    "catalog_filling": "The catalog is filling up",
    "notices_failing": "Notices are not getting through",
    "mail_failing": "Mail is not getting through",
}
"""The heading of each kind of problem, the most urgent first."""

_ONE_TO_A_FILE = ("mirror_failed", "file_failed", "file_held", "question")


class Cause(Model):
    """One thing that is wrong or doubtful about a file. It holds no cell value."""

    code: str
    state: HoldState
    summary: str
    dataset: str | None = None
    """The dataset that it concerns, or None if the whole file does not parse."""
    member: str = ""
    tab: str | None = None
    columns: list[str] = Field(default_factory=list)
    others: list[FileName] = Field(default_factory=list)
    """The files that it repeats, or the one that it would replace."""


class Commands(Model):
    """The command lines that settle a held file or a question, quoted for a shell."""

    accept: str | None = None
    """None if the file cannot be accepted, because it does not parse or fit."""
    ignore: str


class Problem(Model):
    """Something that needs a person. It holds no cell value."""

    kind: ProblemKind
    code: str
    folder: str | None = None
    path: str | None = None
    """The file's path as it is in Drive. For a missing file, the pattern that nothing has matched."""
    drive_id: str | None = None
    md5: str | None = None
    """The MD5 of the version concerned. Pass it to `accept` or `ignore`, so that they decide on no other."""
    is_in_drive: bool = True
    """False if the file can no longer be corrected, as when its folder has left the parent."""
    dataset: str | None = None
    tab: str | None = None
    summary: str = ""
    """One short sentence, for a list."""
    causes: list[Cause] = Field(default_factory=list)
    """All that holds a file, or is asked about it. `code`, `dataset`, `tab` and `summary` are the first's."""
    link: str | None = None
    uploader: str | None = None
    since: datetime | None = None
    detail: str | None = None
    """What sets it apart from others of its code, such as the line to look at."""
    stale_rows: int | None = None
    """How many rows of the file's last good version the tables still hold."""
    report: str | None = None
    """The URI of the report, which may quote the values."""
    for_uploader: str | None = None
    for_operator: str
    commands: Commands | None = None
    remind: list[str] = Field(default_factory=list)
    """For a missing file, the addresses that its `[[expect]]` gives."""
    mail: str | None = None
    """Who has been told by mail, or why nobody has. None if mail is not set up, or not meant to go."""

    @model_validator(mode="after")
    def _with_a_summary(self) -> Self:
        self.summary = self.summary or f"{HEADINGS[self.kind]}."
        return self

    @computed_field  # type: ignore[prop-decorator]
    @property
    def only_operator_can_fix(self) -> bool:
        return self.for_uploader in (None, NOTHING_TO_DO)

    @property
    def subject(self) -> str:
        """What the problem is about, as a screen or a notice names it."""
        return "/".join(filter(None, [self.folder, self.path])) or self.dataset or "The deployment"

    @property
    def key(self) -> str:
        """Identifies the problem for as long as it lasts, even if a file goes from one failure to another."""
        if self.kind in _ONE_TO_A_FILE:
            return file_key(self.kind, self.folder, self.path)
        return layout.digest(ascii((self.kind, self.code, (self.folder, self.path, self.dataset))))


def file_key(kind: ProblemKind, folder: str | None, path: str | None) -> str:
    """The key of a file's problem. A failure that is corrected and then held is still one problem."""
    kind = "file_failed" if kind == "file_held" else kind
    return layout.digest(ascii((kind, None, (folder, path, None))))


def by_key(problems: Iterable[Problem]) -> dict[str, Problem]:
    """The problems by their keys, which are numbered where a folder has several files of one name."""
    found, seen = {}, Counter[str]()
    for problem in problems:
        key = problem.key
        seen[key] += 1
        found[key if seen[key] == 1 else f"{key}-{seen[key]}"] = problem
    return found


def file_problem(
    kind: ProblemKind, code: str, folder: str, file: MirroredFile, fix: str, **more: Any
) -> Problem:
    """A problem about a mirrored file. `fix` is the advice for the operator."""
    more.setdefault("summary", what_is_wrong(code))
    return Problem(
        kind=kind,
        code=code,
        folder=folder,
        path=file.drive_path,
        drive_id=file.drive_id,
        md5=file.md5,
        link=file_link(file.drive_id),
        uploader=file.uploader,
        for_uploader=advice_on(code),
        for_operator=fix,
        **more,
    )


def folder_link(folder_id: str | None) -> str | None:
    return f"https://drive.google.com/drive/folders/{folder_id}" if folder_id else None


def grouped(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Group the problems by kind and code, with the most urgent kind first."""
    groups: dict[tuple[int, str], list[Problem]] = defaultdict(list)
    for problem in problems:
        groups[[*HEADINGS].index(problem.kind), problem.code].append(problem)
    return [sorted(groups[key], key=lambda problem: problem.subject) for key in sorted(groups)]
