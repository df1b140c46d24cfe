"""Tells people when a problem begins or clears, and when a table changes.

Each check compares what it finds with the ledger, and stores the difference there as notices before it
sends any. A notice leaves the ledger only once the webhook has taken it. So a crash can repeat a message,
and neither a crash nor an outage loses one.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, PreconditionError, ServiceError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.base.replies import unexpected
from extractor.cloud import webhook
from extractor.cloud.clients import Cloud
from extractor.status.checks import Findings, check
from extractor.status.digest import digest
from extractor.status.hooks import Occasion
from extractor.status.ledger import Ledger, Notice, OpenProblem
from extractor.status.problems import HEADINGS

CHECK_SECONDS = 25
"""A function has this left after its own deadline and its winding up."""
CLAIM = timedelta(seconds=60)
BURST_MESSAGES, BURST_TIME = 5, timedelta(minutes=5)
FIRST_LOOK_BACK = timedelta(hours=1)
"""The first check with a webhook tells of the table changes that are younger than this."""

_ALERTED_HERE = (
    "missing",
    "erasure_unfinished",
    "stuck",
    "bigquery_behind",
    "catalog_filling",
    "notices_failing",
)
"""The kinds of problem for which no stage raises the alert as they begin."""
_FROM_CATALOG = ("file_failed", "batch_incomplete", "duplicate", "columns_differ", "no_reader")
"""The kinds of problem that are found in the catalog, and so are unknown while it is lost."""


def notify(cloud: Cloud, occasion: Occasion) -> None:
    """Check, raise the alerts if this is the sweep, and send what is due. Never raises."""
    cloud = cloud.until(Deadline(None if occasion == "command" else CHECK_SECONDS))
    try:
        ledger = _until_written(cloud, lambda: _take_note(cloud, occasion))
        while ledger:
            ledger = _send(cloud, ledger)
    except Exception as error:
        text, has_trace = (
            f"The check for problems failed. {unexpected(error)}",
            not isinstance(error, ExtractorError),
        )
        if occasion == "sweep":  # Without the scheduled check, nobody would hear of a missing file.
            log.error(
                "%s", text, exc_info=has_trace, extra={"fields": {"status": "failed", "code": "check_failed"}}
            )
        else:
            log.warning("%s", text, exc_info=has_trace)


def _until_written(cloud: Cloud, change: Callable[[], Ledger | None]) -> Ledger | None:
    """Repeat a change of the ledger until no other run's write has come between its read and its own."""
    while True:
        with suppress(PreconditionError):
            return change()
        cloud.deadline.check()


def _take_note(cloud: Cloud, occasion: Occasion) -> Ledger | None:
    """Bring the ledger up to date. Returns it if this run has claimed the sending of its notices.

    It is read before the buckets are, so that findings never replace later ones.
    """
    ledger = Ledger.read(cloud.pipeline)
    before = ledger.model_dump_json()
    findings = check(cloud, ledger, by_command=occasion == "command")
    ledger.criteria, ledger.rules_differ_since = findings.criteria, findings.rules_differ_since
    if occasion == "sweep":
        _raise_alerts(ledger, findings)
    is_sending = False
    if cloud.settings.notify_url:
        _note_problems(ledger, findings)
        _note_events(ledger, findings)
        if is_sending := _is_due(ledger, findings, occasion):
            _claim(ledger, findings.overview.time)
    elif occasion == "sweep":  # The deployment has no webhook, so none can be failing.
        ledger.failure = ledger.failing_since = None
    if ledger.model_dump_json() != before:
        ledger.write(cloud.pipeline)
    return ledger if is_sending else None


def _raise_alerts(ledger: Ledger, findings: Findings) -> None:
    """Log each problem once, as the error that the deployment's alert looks for."""
    problems = {each.key: each for each in findings.problems if each.kind in _ALERTED_HERE}
    for key in sorted(problems.keys() - set(ledger.alerted)):
        problem = problems[key]
        advice = " ".join(filter(None, [problem.detail, problem.for_operator]))
        fields = {"status": "failed", "code": problem.code, "folder": problem.folder or problem.subject}
        fields |= problem.model_dump(include={"path", "dataset"}, exclude_none=True)
        log.error("%s: %s. %s", HEADINGS[problem.kind], problem.subject, advice, extra={"fields": fields})
    ledger.alerted = sorted(problems)


def _note_problems(ledger: Ledger, findings: Findings) -> None:
    """Add a notice for each problem that has begun, changed its code or cleared since the last check."""
    found = {each.key: each for each in findings.problems if each.kind != "notices_failing"}
    # A catalog that has been lost says nothing of a folder's files until they have been read again.
    unread = findings.overview.markers.keys() - findings.overview.catalog.folders.keys()
    for key, known in [*ledger.open.items()]:
        if key not in found and not (known.folder in unread and known.kind in _FROM_CATALOG):
            _add(ledger, cleared=ledger.open.pop(key))
    for key, problem in found.items():
        if key not in ledger.open or ledger.open[key].code != problem.code:
            ledger.open[key] = OpenProblem.model_validate(problem, from_attributes=True)
            _add(ledger, began=problem)


def _note_events(ledger: Ledger, findings: Findings) -> None:
    """Add a notice for each change to a table that the ledger has not seen."""
    catalog, seen = findings.overview.catalog, ledger.catalog_version
    if not catalog.generation:
        return
    if seen is not None and seen <= catalog.version:
        events = [event for event in catalog.events if event.version > seen]
    else:
        events = [event for event in catalog.events if findings.overview.time - event.time < FIRST_LOOK_BACK]
    for event in events:
        _add(ledger, event=event)
    ledger.catalog_version = catalog.version


def _add(ledger: Ledger, **what: Any) -> None:
    ledger.notices_made += 1
    ledger.unsent.append(Notice(number=ledger.notices_made, **what))


def _is_due(ledger: Ledger, findings: Findings, occasion: Occasion) -> bool:
    """Whether this run is to send the waiting notices.

    In a burst, a function leaves that to the last one that finishes, or else to the sweep.
    """
    now = findings.overview.time
    if not ledger.unsent or (ledger.claimed_until and now < ledger.claimed_until <= now + 2 * CLAIM):
        return False
    has_sent_many = sum(now - each < BURST_TIME for each in ledger.tried_at) >= BURST_MESSAGES
    troubled = {problem.folder for problem in findings.problems if problem.kind == "stuck"}
    is_busy = any(each.is_on_its_way and each.shown.folder not in troubled for each in findings.folders)
    return occasion != "function" or not (has_sent_many or is_busy)


def _claim(ledger: Ledger, now: datetime) -> None:
    """Reserve the sending for this run, so that others do not send the same notices."""
    ledger.claimed_until, ledger.tried_at = now + CLAIM, [*ledger.tried_at, now][-BURST_MESSAGES:]


def _send(cloud: Cloud, claimed: Ledger) -> Ledger | None:
    """Send the ledger's notices as one message. Returns the ledger if others have been added meanwhile."""
    failure = None
    try:
        webhook.post(cloud.settings, digest(claimed.unsent, cloud.pipeline.name))
    except ServiceError as error:
        failure = Failure.of(error)
        log.warning("%s %d notice(s) are kept for the next run.", error, len(claimed.unsent))

    def record() -> Ledger | None:
        ledger, now = Ledger.read(cloud.pipeline), datetime.now(UTC)
        ledger.claimed_until, ledger.failure = None, failure
        ledger.failing_since = (ledger.failing_since or now) if failure else None
        if not failure:
            ledger.unsent = [each for each in ledger.unsent if each.number > claimed.notices_made]
            if ledger.unsent:
                _claim(ledger, now)
        ledger.write(cloud.pipeline)
        return ledger if ledger.claimed_until else None

    return _until_written(cloud, record)
