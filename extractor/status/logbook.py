"""The logbook: what the checks remember between runs. It holds no cell value.

Losing it repeats the notices and alerts of the problems that are open, and loses those still unsent.
Mail then starts afresh, and says nothing more of those problems.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Self, TypeVar

from pydantic import Field, model_validator

from extractor.base.errors import PreconditionError
from extractor.base.models import Failure, Model
from extractor.cloud.clients import Cloud
from extractor.config.expectations import Expectation, Silence
from extractor.config.settings import Settings
from extractor.status.mail_record import MailRecord
from extractor.status.problems import Problem, ProblemKind, file_key
from extractor.store import layout
from extractor.store.catalog import Event
from extractor.store.state import StateObject

T = TypeVar("T")

_NOW_QUESTIONS = {"duplicate": "repeats", "columns_differ": "loses_column"}
"""The kinds of problem that format version 2 had, with the code of the question that each has become."""


class Criteria(Model):
    """The settings that decide what is a problem. A command with no settings file uses those on record."""

    expect: list[Expectation] = Field(default_factory=list)
    exclude_files: list[str] = Field(default_factory=list)
    include_files: list[str] = Field(default_factory=list)
    catalog_capacity: int = Settings.model_fields["catalog_capacity"].default
    monitor_silence: Silence = Settings.model_fields["monitor_silence"].default

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(**{name: getattr(settings, name) for name in cls.model_fields})


class OpenProblem(Model):
    """As much of a problem as it takes to say that it has cleared."""

    kind: ProblemKind
    code: str
    folder: str | None = None
    subject: str


class Notice(Model):
    """One thing to tell: a problem that began or cleared, or a table's change. Exactly one is set."""

    number: int
    began: Problem | None = None
    cleared: OpenProblem | None = None
    event: Event | None = None


class Logbook(StateObject):
    """The problems that people have been told of, and the notices that are still to be sent."""

    object_name = layout.NOTICES
    if_lost = "open problems are announced again"

    criteria: Criteria = Field(default_factory=Criteria)
    swept_on: date | None = None
    """The day of the last sweep, which shows that a deployment works on these buckets."""
    rules_differ_since: datetime | None = None
    """Since when the checks have found other rules in the catalog than in their settings."""
    alerted: list[str] = Field(default_factory=list)
    """The keys of the open problems that have raised the alert."""
    alerted_at: list[datetime] = Field(default_factory=list)
    """When the alerts of the last day were raised."""

    open: dict[str, OpenProblem] = Field(default_factory=dict)
    """By key, the problems whose beginning has become a notice."""
    catalog_version: int | None = None
    """The catalog's events up to this version have become notices."""
    notices_made: int = 0
    unsent: list[Notice] = Field(default_factory=list)
    claimed_until: datetime | None = None
    """Until this time one run has reserved the sending of notices, and no other sends any."""
    tried_at: list[datetime] = Field(default_factory=list)
    """When the latest tries at sending were made, so that a burst can be recognised."""
    failure: Failure | None = None
    failing_since: datetime | None = None

    mail: MailRecord | None = None
    """Who has been told of what by mail. None until a run has had SMTP_URL."""

    @model_validator(mode="before")
    @classmethod
    def _from_version_2(cls, stored: Any) -> Any:
        """Rename the problems that are questions now, so that they are not announced a second time."""
        if not isinstance(stored, dict) or stored.get("format_version") != 2:
            return stored
        for key, known in [*stored.get("open", {}).items()]:
            if known["kind"] in _NOW_QUESTIONS:
                path = known["subject"].removeprefix(f"{known['folder']}/")
                new_key = file_key("question", known["folder"], path)
                stored["open"][new_key] = _as_question(stored["open"].pop(key))
                stored["alerted"] = [new_key if each == key else each for each in stored.get("alerted", ())]
        for notice in stored.get("unsent", ()):
            notice.update({name: _as_question(notice[name]) for name in notice.keys() & {"began", "cleared"}})
        return stored


def until_written(cloud: Cloud, change: Callable[[], T]) -> T:
    """Repeat a change of the logbook until no other run's write has come between its read and its own."""
    while True:
        with suppress(PreconditionError):
            return change()
        cloud.deadline.check()


def _as_question(problem: dict[str, Any]) -> dict[str, Any]:
    code = _NOW_QUESTIONS.get(problem["kind"])
    return problem | {"kind": "question", "code": code} if code else problem
