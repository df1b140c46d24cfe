"""What the logbook remembers of mail: who has been told of what. It holds no cell, and no message."""

from datetime import datetime

from pydantic import Field

from extractor.base.models import Failure, Model
from extractor.config.mail import address_in, is_allowed
from extractor.status.problems import Problem, ProblemKind

_HELD = ("file_failed", "file_held")


class Told(Model):
    """Records that one person has been told of one problem."""

    address: str | None = None
    """Who was told. None for a problem from before mail was set up, of which nobody is told."""
    key: str
    kind: ProblemKind
    folder: str | None = None
    path: str | None = None
    drive_id: str | None = None
    md5: str | None = None
    codes: list[str]

    @classmethod
    def of(cls, address: str | None, key: str, problem: Problem) -> "Told":
        about = problem.model_dump(include={"kind", "folder", "path", "drive_id", "md5"})
        codes = sorted({problem.code, *(cause.code for cause in problem.causes)})
        return cls(address=address, key=key, codes=codes, **about)

    @property
    def identities(self) -> list[str]:
        """The keys by which the problem is recognised again: its own, and its file's Drive ID.

        So it stays the same problem after a new upload under the same name, and after a rename.
        """
        return list(filter(None, [self.key, self.drive_id]))


class MailRecord(Model):
    """The state of mail. What is still to be sent is worked out afresh by each check."""

    started_at: datetime
    mail_to: list[str] = Field(default_factory=list)
    """MAIL_TO as the last sender had it, so that `status` needs no mail settings."""
    told: list[Told] = Field(default_factory=list)
    refused: list[str] = Field(default_factory=list)
    """The addresses that the server refused at the last try."""
    claimed_until: datetime | None = None
    """Until this time one run has reserved the sending of letters, and no other sends any."""
    tried_at: list[datetime] = Field(default_factory=list)
    failure: Failure | None = None
    failing_since: datetime | None = None


def may_be_mailed(problem: Problem) -> bool:
    """Whether this is a problem that mail is about: a held file, or one that has not come."""
    return problem.kind in (*_HELD, "missing")


def addressees(problem: Problem) -> list[str]:
    """Who should hear of a problem, whether or not MAIL_TO allows it."""
    if problem.kind == "missing":
        return problem.remind
    address = address_in(problem.uploader)
    return [address] if address and not problem.only_operator_can_fix else []


class History:
    """Looks up what has been told about a problem."""

    def __init__(self, record: MailRecord) -> None:
        self._record = record
        self._by_identity: dict[str, list[Told]] = {}
        for told in record.told:
            for identity in told.identities:
                self._by_identity.setdefault(identity, []).append(told)

    def about(self, key: str, problem: Problem) -> list[Told]:
        return [*self._by_identity.get(key, ()), *self._by_identity.get(problem.drive_id or "", ())]

    def predates_mail(self, key: str, problem: Problem) -> bool:
        """Whether this very version had its problem before mail was set up."""
        return any(not told.address and told.md5 == problem.md5 for told in self.about(key, problem))

    def knows_all(self, address: str, key: str, problem: Problem) -> bool:
        """Whether this person has been told of each of the problem's codes."""
        known = {code for told in self.about(key, problem) if told.address == address for code in told.codes}
        return known.issuperset(Told.of(address, key, problem).codes)

    def note_on(self, key: str, problem: Problem) -> str | None:
        """What `status` says of mail about a problem. None if none is meant to go."""
        if problem.only_operator_can_fix or (problem.kind == "missing" and not problem.remind):
            return None
        wanted = addressees(problem)
        allowed = [address for address in wanted if is_allowed(address, self._record.mail_to)]
        if told := [address for address in wanted if self.knows_all(address, key, problem)]:
            return f"Mail went to {', '.join(told)}."
        if self.predates_mail(key, problem):
            return "Nobody was told: it is from before mail was set up."
        if not wanted:
            return "Nobody was told: Drive gives no address for its uploader."
        if not allowed:
            return f"Nobody was told: MAIL_TO does not allow {', '.join(wanted)}."
        if set(allowed) <= set(self._record.refused):
            return f"Nobody was told: the mail server refuses {', '.join(allowed)}."
        return "Nobody has been told yet: the mail waits to be sent."
