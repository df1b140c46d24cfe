"""Works out who is owed a message, by comparing the open problems with what each person has been told.

Nothing is queued. So a message that could not be sent is owed again at the next check, and tells of the file
as it is then. A problem that came and went during an outage is told to nobody.
"""

from dataclasses import dataclass, field
from datetime import timedelta

from extractor.config.mail import is_allowed
from extractor.status.checks import Findings
from extractor.status.mail_record import History, MailRecord, Told, addressees, may_be_mailed
from extractor.status.problems import Problem, by_key

FRESH_BATCH = timedelta(hours=1)
"""Files whose batch was older than this when mail was set up get no mail, even if they are read later."""


@dataclass
class Letter:
    """One message to one person: the problems that are new to them, and those that are over."""

    address: str
    problems: dict[str, Problem] = field(default_factory=dict)
    """The problems that are new to this person, by key."""
    over: list[Told] = field(default_factory=list)
    """The problems that they were told of, and that have ended since."""


def start_record(findings: Findings) -> MailRecord:
    """Return the first record of mail. It marks each open problem as one from before mail was set up."""
    told = [Told.of(None, key, problem) for key, problem in _found(findings).items()]
    return MailRecord(started_at=findings.overview.time, told=told)


def letters_due(record: MailRecord, findings: Findings) -> list[Letter]:
    """The letters that are owed. Also brings the record up to date where that takes no mail."""
    found, letters = _found(findings), dict[str, Letter]()

    def letter_to(address: str) -> Letter:
        return letters.setdefault(address, Letter(address))

    still_open = {*found, *(problem.drive_id for problem in found.values())}
    kept = []
    for told in record.told:
        if not still_open.isdisjoint(told.identities) or not findings.can_tell(told.kind, told.folder):
            kept.append(told)
        elif told.address and is_allowed(told.address, record.mail_to):
            kept.append(told)
            letter_to(told.address).over.append(told)
    record.told = kept

    history = History(record)
    for key, problem in found.items():
        if history.predates_mail(key, problem):
            continue
        if _is_of_an_old_batch(problem, record, findings) and not history.about(key, problem):
            record.told.append(Told.of(None, key, problem))
            continue
        for address in addressees(problem):
            if is_allowed(address, record.mail_to) and not history.knows_all(address, key, problem):
                letter_to(address).problems[key] = problem
    return list(letters.values())


def note_sent(record: MailRecord, letter: Letter) -> None:
    record.told = [told for told in record.told if told not in letter.over]
    record.told += [Told.of(letter.address, key, problem) for key, problem in letter.problems.items()]


def _found(findings: Findings) -> dict[str, Problem]:
    return by_key(filter(may_be_mailed, findings.problems))


def _is_of_an_old_batch(problem: Problem, record: MailRecord, findings: Findings) -> bool:
    """Whether a file has lain there since long before mail, as when the pipeline bucket is rebuilt."""
    marker = findings.overview.markers.get(problem.folder or "")
    return bool(problem.md5 and marker and marker.committed_at < record.started_at - FRESH_BATCH)
