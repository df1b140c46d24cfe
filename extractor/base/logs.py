"""Logs: Cloud Logging's JSON in a function, readable lines on a terminal."""

import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

log = logging.getLogger("extractor")

_context: ContextVar[dict[str, str]] = ContextVar("log_context")

# Control codes, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape the characters that could move a terminal's cursor or forge a log line."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


@contextmanager
def log_context(**fields: str) -> Iterator[None]:
    """Add fields, such as `execution_id`, to every entry logged inside."""
    token = _context.set(_context.get({}) | fields)
    try:
        yield
    finally:
        _context.reset(token)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"severity": record.levelname, "message": printable(record.getMessage()), **_context.get({})}
        if record.exc_info:
            entry["stack_trace"] = self.formatException(record.exc_info)
        return json.dumps(entry | getattr(record, "fields", {}), default=str)


class LineFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {printable(record.message)}"


class _Handler(logging.Handler):
    """Looks the stream up for each entry, because a progress bar redirects it."""

    def __init__(self, stream_name: str) -> None:
        super().__init__()
        self._stream_name = stream_name

    def emit(self, record: logging.LogRecord) -> None:
        stream: TextIO = getattr(sys, self._stream_name)
        stream.write(self.format(record) + "\n")
        stream.flush()


def log_as_function() -> None:
    _install("stdout", LineFormatter() if sys.stdout.isatty() else JsonFormatter(), logging.INFO)


def log_as_command(level: int) -> None:
    _install("stderr", LineFormatter(), level)


def _install(stream_name: str, formatter: logging.Formatter, level: int) -> None:
    handler = _Handler(stream_name)
    handler.setFormatter(formatter)
    log.handlers = [handler]
    log.setLevel(level)
    log.propagate = False
    # urllib3's warnings quote addresses, and an upload session's address is a credential.
    logging.getLogger("urllib3").setLevel(logging.ERROR)
