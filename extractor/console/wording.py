"""The templates' filters: numbers, times and codes in the words that the pages use."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from email.utils import parseaddr
from typing import Any

from babel.dates import format_timedelta
from markupsafe import Markup, escape

from extractor.console.state import console

TYPE_NAMES = {
    "STRING": "text",
    "BYTES": "bytes",
    "BOOLEAN": "true or false",
    "INTEGER": "whole number",
    "NUMERIC": "decimal",
    "BIGNUMERIC": "decimal",
    "FLOAT": "float",
    "DATE": "date",
    "TIME": "time",
    "DATETIME": "date and time",
    "TIMESTAMP": "timestamp",
    "RECORD": "record",
}
LEFT_OUT = {
    "title": "above the table",
    "units": "units",
    "blank": "empty",
    "unused": "not filled in",
    "total": "a total",
    "dashes": "dashes",
    "heading": "a heading",
    "header": "header again",
    "note": "a note",
    "drop_rows": "drop_rows",
    "footer_rows": "footer_rows",
    "stop_at_empty_row": "below the end",
}
STATES = {
    "held": "Held",
    "question": "Question",
    "counted": "Counted",
    "ignored": "Ignored",
    "copy": "Exact copy",
    "unread": "No table",
}
DECIDED = {"accept": "Accepted", "ignore": "Ignored", "ignore_rows": "Rows taken out", "undo": "Undone"}
ADDED_COLUMNS = ("batch", "_path", "_row", "_tab", "_loaded_at")
"""The columns that every table has. A table's page hides them, and uses them for its links."""
_A_MINUTE = 60


def number(value: int | Decimal, sign: str = "") -> str:
    """Format a number with commas, and without the zeros that end a decimal. `sign` may be `+`."""
    text = f"{Decimal(value):{sign},f}"
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def day(value: date) -> str:
    return f"{value:%a} {value.day} {value:%b %Y}"


def moment(time: datetime) -> str:
    local = time.astimezone(console().pipeline.settings.timezone)
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def ago(time: datetime) -> Markup:
    """Format a time as `3 hours ago` or the like, with the exact time as its tooltip."""
    since = time - datetime.now(UTC)
    is_now = abs(since.total_seconds()) < _A_MINUTE
    words = "just now" if is_now else format_timedelta(since, threshold=1.5, add_direction=True, locale="en")
    return Markup('<time datetime="{}" title="{}">{}</time>').format(time.isoformat(), moment(time), words)


def person(uploader: str) -> str:
    """The name in `Name <address>`."""
    return parseaddr(uploader)[0] or uploader


def prose(message: str) -> Markup:
    """A message, with what it has between backticks set as code. All of it stays text."""
    pieces = message.split("`")
    if len(pieces) % 2 == 0:
        return escape(message)
    return Markup().join(
        Markup("<code>{}</code>").format(it) if at % 2 else it for at, it in enumerate(pieces)
    )


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each for each in (number, counted, day, moment, ago, person, prose)
}
