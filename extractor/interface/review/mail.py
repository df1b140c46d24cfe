"""The mail that a sandbox has kept in place of delivering it."""

import email
import email.policy
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path


@dataclass(frozen=True)
class KeptMail:
    to: str
    subject: str
    text: str
    time: datetime


def mail_in(mailbox: Path) -> list[Path]:
    """Return the messages in a sandbox's mailbox, newest first."""
    return sorted(mailbox.glob("*.eml"), reverse=True)


def read_mail(path: Path) -> KeptMail:
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    body = message.get_body(["plain"])
    time = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return KeptMail(str(message["To"]), str(message["Subject"]), body.get_content() if body else "", time)
