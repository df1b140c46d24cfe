"""Tells people when a problem begins or clears, and when a table changes.

Each check compares what it finds with the logbook, and stores the difference there as notices before it
sends any. A notice leaves the logbook only once the webhook has taken it. So a crash can repeat a message,
and neither a crash nor an outage loses one. The same check hands the letters that are owed to `mailing`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, ServiceError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.base.replies import unexpected
from extractor.cloud import webhook
from extractor.cloud.clients import Cloud
from extractor.status.alerts import log_summary
from extractor.status.checks import Findings, check
from extractor.status.digest import digest
from extractor.status.letters import Letter, letters_due, start_record
from extractor.status.logbook import Logbook, Notice, OpenProblem, until_written
from extractor.status.mail_record import MailRecord
from extractor.status.mailing import MAIL_CLAIM, send_letters
from extractor.status.occasion import Occasion
from extractor.status.overview import Overview
from extractor.status.problems import Problem, by_key

CHECK_SECONDS = 25
"""How long a check may take in a function, which has this left after its own deadline and its winding up."""
CLAIM = timedelta(seconds=60)
BURST_MESSAGES, BURST_TIME = 5, timedelta(minutes=5)
FIRST_LOOK_BACK = timedelta(hours=1)
"""The first check with a webhook tells of the table changes that are younger than this."""


@dataclass(frozen=True)
class _Claimed:
    """What one run has reserved for itself to send."""

    overview: Overview
    notices: Logbook | None
    letters: list[Letter]


def notify(cloud: Cloud, occasion: Occasion) -> None:
    """Check, raise the alerts if this is the sweep, and send what is due. Never raises."""
    with _checking(cloud, occasion) as cloud:
        while _check_and_send(cloud, occasion) and cloud.deadline.remaining > CHECK_SECONDS / 2:
            # More may have become due while this run was sending, and others have left it to this one.
            occasion = "function" if occasion == "sweep" else occasion


def start_mail(cloud: Cloud, occasion: Occasion) -> None:
    """If mail is new, note the problems that are open before the work adds any. Never raises."""

    def start() -> None:
        logbook = Logbook.read(cloud.pipeline)
        if not logbook.mail:
            logbook.mail = start_record(check(cloud, logbook, by_command=occasion == "command"))
            logbook.mail.mail_to = cloud.settings.mail_to
            logbook.write(cloud.pipeline)

    with _checking(cloud, occasion) as cloud:
        until_written(cloud, start)


@contextmanager
def _checking(cloud: Cloud, occasion: Occasion) -> Iterator[Cloud]:
    """Give the clients with a check's deadline, and log an error in place of raising it."""
    try:
        yield cloud.until(Deadline(None if occasion == "command" else CHECK_SECONDS))
    except Exception as error:
        text = f"The check for problems failed. {unexpected(error)}"
        has_trace = not isinstance(error, ExtractorError)
        if occasion == "sweep":  # Without the scheduled check, nobody would hear of a missing file.
            fields = {"status": "failed", "code": "check_failed"}
            log.error("%s", text, exc_info=has_trace, extra={"fields": fields})
        else:
            log.warning("%s", text, exc_info=has_trace)


def _check_and_send(cloud: Cloud, occasion: Occasion) -> bool:
    """Run one check, and send the notices and letters that are due. Returns whether any mail was sent."""
    claimed = until_written(cloud, lambda: _take_note(cloud, occasion))
    logbook = claimed.notices
    while logbook:
        logbook = _send(cloud, logbook)
    return bool(claimed.letters) and send_letters(cloud, claimed.letters, claimed.overview)


def _take_note(cloud: Cloud, occasion: Occasion) -> _Claimed:
    """Bring the logbook up to date, and claim what is due.

    It is read before the buckets are, so that findings never replace later ones.
    """
    logbook = Logbook.read(cloud.pipeline)
    before = logbook.model_dump_json()
    findings = check(cloud, logbook, by_command=occasion == "command")
    logbook.criteria, logbook.rules_differ_since = findings.criteria, findings.rules_differ_since
    if occasion == "sweep":
        logbook.swept_on = findings.overview.time.date()
        log_summary(logbook, findings.problems, findings.overview.time)
    is_sending, letters = False, []
    if cloud.settings.notify_url:
        _note_problems(logbook, findings)
        _note_events(logbook, findings)
        is_sending = bool(logbook.unsent) and _may_send(logbook, CLAIM, findings, occasion)
        if is_sending:
            _claim(logbook, CLAIM, findings.overview.time)
    elif occasion == "sweep":  # The deployment has no webhook, so none can be failing.
        logbook.failure = logbook.failing_since = None
    if cloud.settings.smtp_url:
        logbook.mail = logbook.mail or start_record(findings)
        logbook.mail.mail_to = cloud.settings.mail_to
        letters = _claim_letters(logbook.mail, findings, occasion)
    elif occasion == "sweep":
        logbook.mail = None
    if logbook.model_dump_json() != before:
        logbook.write(cloud.pipeline)
    return _Claimed(findings.overview, logbook if is_sending else None, letters)


def _claim_letters(record: MailRecord, findings: Findings, occasion: Occasion) -> list[Letter]:
    letters = letters_due(record, findings)
    if not letters:
        record.failure, record.failing_since, record.refused = None, None, []
    if not (letters and _may_send(record, MAIL_CLAIM, findings, occasion)):
        return []
    _claim(record, MAIL_CLAIM, findings.overview.time)
    return letters


def _note_problems(logbook: Logbook, findings: Findings) -> None:
    """Add a notice for each problem that has begun, changed its code or cleared since the last check."""
    found = by_key(each for each in findings.problems if each.kind != "notices_failing")
    for key, known in [*logbook.open.items()]:
        if key not in found and findings.can_tell(known.kind, known.folder):
            _add(logbook, cleared=logbook.open.pop(key))
    for key, problem in found.items():
        if key not in logbook.open or _has_changed(logbook.open[key], problem):
            logbook.open[key] = OpenProblem.model_validate(problem, from_attributes=True)
            _add(logbook, began=problem)


def _has_changed(known: OpenProblem, problem: Problem) -> bool:
    """Whether a file has gone from one fault to another. A question lasts until it is settled as a whole."""
    return known.code != problem.code and problem.kind != "question"


def _note_events(logbook: Logbook, findings: Findings) -> None:
    """Add a notice for each change to a table that the logbook has not seen."""
    catalog, seen = findings.overview.catalog, logbook.catalog_version
    if not catalog.generation:
        return
    if seen is not None and seen <= catalog.version:
        events = [event for event in catalog.events if event.version > seen]
    else:
        events = [event for event in catalog.events if findings.overview.time - event.time < FIRST_LOOK_BACK]
    for event in events:
        _add(logbook, event=event)
    logbook.catalog_version = catalog.version


def _add(logbook: Logbook, **what: Any) -> None:
    logbook.notices_made += 1
    logbook.unsent.append(Notice(number=logbook.notices_made, **what))


def _may_send(state: Logbook | MailRecord, claim: timedelta, findings: Findings, occasion: Occasion) -> bool:
    """Whether this run is to send what waits.

    In a burst, a function leaves that to the last one that finishes, or else to the sweep.
    """
    now = findings.overview.time
    if state.claimed_until and now < state.claimed_until <= now + 2 * claim:
        return False
    has_sent_many = sum(now - each < BURST_TIME for each in state.tried_at) >= BURST_MESSAGES
    troubled = {problem.folder for problem in findings.problems if problem.kind == "stuck"}
    is_busy = any(each.is_on_its_way and each.shown.folder not in troubled for each in findings.folders)
    return occasion != "function" or not (has_sent_many or is_busy)


def _claim(state: Logbook | MailRecord, claim: timedelta, now: datetime) -> None:
    """Reserve the sending for this run, so that others do not send the same."""
    state.claimed_until, state.tried_at = now + claim, [*state.tried_at, now][-BURST_MESSAGES:]


def _send(cloud: Cloud, claimed: Logbook) -> Logbook | None:
    """Send the logbook's notices as one message. Returns the logbook if others have been added meanwhile."""
    failure = None
    try:
        webhook.post(cloud.settings, digest(claimed.unsent, cloud.pipeline.name))
    except ServiceError as error:
        failure = Failure.of(error)
        log.warning("%s %d notice(s) are kept for the next run.", error, len(claimed.unsent))

    def record() -> Logbook | None:
        logbook, now = Logbook.read(cloud.pipeline), datetime.now(UTC)
        logbook.claimed_until, logbook.failure = None, failure
        logbook.failing_since = (logbook.failing_since or now) if failure else None
        if not failure:
            logbook.unsent = [each for each in logbook.unsent if each.number > claimed.notices_made]
            if logbook.unsent:
                _claim(logbook, CLAIM, now)
        logbook.write(cloud.pipeline)
        return logbook if logbook.claimed_until else None

    return until_written(cloud, record)
