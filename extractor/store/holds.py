"""Why a version of a file waits for a person."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self, get_args

from extractor.base.models import Failure
from extractor.config.rules import Doubt
from extractor.store.admissions import digest_of
from extractor.store.files import MirroredFile
from extractor.tables.datasets.objection import Objection

HoldState = Literal["held", "ignored", "question"]

_MAX_MESSAGES = 10

IGNORED = "ignored"
"""The code of a file whose rows a person has taken out."""

DOUBTS = (*get_args(Doubt), "unordered", "check_failed")
"""The codes of a file that parses and fits, and may still be a mistake."""

ACCEPTABLE = frozenset({*DOUBTS, "unrelated_columns"})
"""The codes that `accept` can overrule. A file that does not parse or fit needs a correction or a rule."""


@dataclass(frozen=True, slots=True)
class FileName:
    """Names a file, whichever version it has."""

    folder: str
    path: str
    """As it is called in Drive, from the child folder down."""
    drive_id: str

    @classmethod
    def of(cls, folder: str, file: MirroredFile) -> Self:
        return cls(folder, file.drive_path, file.drive_id)

    def __str__(self) -> str:
        return f"{self.folder}/{self.path}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Hold:
    """One thing that is wrong or doubtful about a version. It quotes no cell."""

    code: str
    message: str
    """What is wrong."""
    advice: str = ""
    """What the operator can do about it, unless the message says so."""
    dataset: str | None = None
    """The dataset that the version is kept out of. None if the whole file does not parse."""
    state: HoldState = "held"
    """`ignored` has been dismissed by a person. A `question` is about a version whose rows count."""
    table: int | None = None
    """The position in the reading of the tab or member that it is about."""
    others: tuple[FileName, ...] = ()
    """The files that the version repeats, or the one that it would replace."""
    has_new_rows: bool = False
    """For a repeat that has been removed from Drive: it also has rows that count nowhere else."""
    subjects: tuple[str, ...] = ()
    """The columns that it is about, or the sentence of the check that failed."""
    objection: Objection | None = None
    """For a conflict of types: what a report needs to quote the cells."""

    @property
    def can_be_accepted(self) -> bool:
        return self.state == "question" or self.code in ACCEPTABLE

    @property
    def needs_review(self) -> bool:
        """Whether it is a question that would be lost unless the gate reviews the file in the next commit.

        Questions about types and checks are not, since every commit works those out again.
        """
        return self.state == "question" and not self.objection and self.code != "check_failed"

    @property
    def failure(self) -> Failure:
        return Failure(code=self.code, message=f"{self.message} {self.advice}".rstrip())


def failure_of(holds: Sequence[Hold]) -> Failure | None:
    """Some holds as one error, which has the code of the first."""
    if not holds:
        return None
    messages = [*dict.fromkeys(hold.failure.message for hold in holds)]
    more = len(messages) - _MAX_MESSAGES
    end = f" There are {more:,} more problems." if more > 0 else ""
    return Failure(code=holds[0].code, message=" ".join(messages[:_MAX_MESSAGES]) + end)


EVERY_DATASET = "*"


@dataclass(frozen=True, slots=True)
class Withheld:
    """Notes that a version has not been admitted, so that a history leaves it out once it is replaced."""

    since: datetime
    """The end of the batch in which it was first held."""
    datasets: tuple[str, ...]
    """A digest of each dataset's name, or `EVERY_DATASET`."""


def is_withheld(withheld: Mapping[str, Withheld], version: MirroredFile, dataset: str) -> bool:
    """Whether a version in a folder's history was kept out of this dataset while it was live."""
    found = withheld.get(version.stored_as)
    if not found or (version.valid_to and version.valid_to <= found.since):
        return False
    return EVERY_DATASET in found.datasets or digest_of(dataset) in found.datasets
