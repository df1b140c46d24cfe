"""Sends the letters that are owed, and records which have gone.

A run first claims the sending in the logbook, so that no other sends the same. A letter counts as told only
once the server has taken it. So a crash can repeat a letter, and neither a crash nor an outage loses one.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError, ServiceError
from extractor.base.logs import log
from extractor.base.models import Failure
from extractor.cloud import mail
from extractor.cloud.clients import Cloud
from extractor.status.letter_text import subject_of, text_of
from extractor.status.letters import Letter, note_sent
from extractor.status.logbook import Logbook, until_written
from extractor.status.overview import Overview

MAIL_CLAIM = timedelta(minutes=3)
SENDING_SECONDS = 15.0
RECORDING_SECONDS = 15
"""The time allowed for recording sent letters, even after the deadline. Unrecorded ones would go again."""


@dataclass
class _SendingOutcome:
    sent: list[Letter] = field(default_factory=list)
    refused: list[Letter] = field(default_factory=list)
    failure: Failure | None = None


def send_letters(cloud: Cloud, letters: list[Letter], overview: Overview) -> bool:
    """Send letters whose sending this run has claimed. Tell whether it went well, and any was taken."""
    outcome = _SendingOutcome()
    try:
        _send(cloud, letters, overview, outcome)
    except ExtractorError as error:
        outcome.failure = Failure.of(error)
    finally:
        recording = cloud.until(Deadline(RECORDING_SECONDS))
        until_written(recording, lambda: _record(recording, outcome))
    if outcome.failure:
        log.warning("%s The next run tries again.", outcome.failure.message)
    return bool(outcome.sent) and not outcome.failure


def _send(cloud: Cloud, letters: list[Letter], overview: Overview, outcome: _SendingOutcome) -> None:
    """Send each letter that there is time for. One that the server does not take holds no other up."""
    deadline = Deadline(min(SENDING_SECONDS, cloud.deadline.remaining))
    with mail.connect(cloud.settings, deadline) as server:
        for letter in letters:
            if outcome.sent and deadline.remaining < SENDING_SECONDS / 3:
                return
            try:
                server.send(letter.address, subject_of(letter), text_of(letter, overview))
                outcome.sent.append(letter)
            except mail.RefusedAddressError:
                outcome.refused.append(letter)
            except ServiceError as error:
                outcome.failure = outcome.failure or Failure.of(error)


def _record(cloud: Cloud, outcome: _SendingOutcome) -> None:
    logbook = Logbook.read(cloud.pipeline)
    if not (record := logbook.mail):
        return
    for letter in outcome.sent:
        note_sent(record, letter)
    for letter in outcome.refused:  # Its problems are tried again. That others are over is given up.
        note_sent(record, Letter(letter.address, over=letter.over))
    record.refused = [letter.address for letter in outcome.refused]
    record.claimed_until, record.failure = None, outcome.failure
    record.failing_since = (record.failing_since or datetime.now(UTC)) if outcome.failure else None
    logbook.write(cloud.pipeline)
