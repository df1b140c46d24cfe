"""Words any number of notices as one message that fits a webhook."""

from collections.abc import Sequence

from extractor.cloud.webhook import MAX_CHARACTERS, as_name, as_text
from extractor.status.logbook import Notice
from extractor.status.problems import HEADINGS, Problem, file_key, grouped

_MAX_SHOWN = (50, 20, 12, 8, 5, 3, 2, 1, 0)
"""The numbers of items for each group that are tried, largest first, until the message fits."""
_LONGEST_NAME, _LONGEST_TEXT = 200, 500
_REST = "`drive-extractor status --all` lists the open problems and the changes."


def digest(notices: Sequence[Notice], bucket: str) -> str:
    """Return the fullest message that fits. Each notice that it does not show is counted."""
    for most in _MAX_SHOWN:
        text = _Digest(notices, most).text(bucket)
        if len(text) <= MAX_CHARACTERS:
            return text
    return f"{text.splitlines()[0]}\n{_REST}"


class _Digest:
    """One try at the message, which shows at most `most` items of each group."""

    def __init__(self, notices: Sequence[Notice], most: int) -> None:
        self._most, self._is_cut = most, False
        self._began = [each.began for each in notices if each.began]
        events = (each.event for each in notices if each.event)
        self._events = sorted(events, key=lambda event: not event.is_about_rows)
        # After an outage, a problem may have cleared and come back. What is told last must be what holds.
        last = {}
        for notice in notices:
            if problem := notice.began or notice.cleared:
                last[file_key(problem.kind, problem.folder, problem.subject)] = notice
        self._cleared = [each.cleared for each in last.values() if each.cleared]

    def text(self, bucket: str) -> str:
        counts = (
            (len(self._began), "new problem(s)"),
            (len(self._cleared), "cleared"),
            (len(self._events), "table change(s)"),
        )
        sections = [
            [f"*drive-extractor* {as_name(bucket)}: " + ", ".join(f"{n:,} {what}" for n, what in counts if n)]
        ]
        sections += [self._group(problems) for problems in grouped(self._began)]
        if self._cleared:
            lines = [f"{_name(each.subject)} ({HEADINGS[each.kind].lower()})" for each in self._cleared]
            sections.append(["*Cleared*", *self._items(lines)])
        if self._events:
            sections.append(
                ["*Tables have changed*", *self._items([_text(each.message) for each in self._events])]
            )
        if self._is_cut:
            sections.append([_REST])
        return "\n\n".join("\n".join(lines) for lines in sections)

    def _group(self, problems: list[Problem]) -> list[str]:
        first = problems[0]
        lines = [
            f"*{HEADINGS[first.kind]}* ({as_name(first.code)})",
            *self._items([*map(_problem, problems)]),
        ]
        is_for_all = all(each.for_uploader == first.for_uploader for each in problems)
        if self._most and first.for_uploader:
            about = "" if is_for_all else f" of {_name(first.subject)}"
            lines.append(f"For the uploader{about}: {_text(first.for_uploader)}")
        if self._most:
            is_alike = all(each.for_operator == first.for_operator for each in problems)
            about = "" if is_alike else f", on {_name(first.subject)}"
            lines.append(f"For the operator{about}: {_text(first.for_operator)}")
            if first.commands:
                lines.append("`drive-extractor status` shows the commands that settle it.")
        return lines

    def _items(self, items: list[str]) -> list[str]:
        lines = [f"• {item}" for item in items[: self._most]]
        if (more := len(items) - len(lines)) > 0:
            self._is_cut = True
            lines.append(f"• and {more:,} more" if lines else f"• {more:,} in all")
        return lines


def _problem(problem: Problem) -> str:
    parts = [_name(problem.subject)]
    if problem.uploader:
        parts.append(f"from {_name(problem.uploader)}")
    if problem.link:
        parts.append(as_text(problem.link))
    if problem.causes and problem.summary:
        parts.append(_text(problem.summary))
    if problem.detail:
        parts.append(_text(problem.detail))
    if problem.stale_rows is not None:
        parts.append("The tables keep its last good version.")
    return " ".join(filter(None, parts))


def _name(name: str) -> str:
    return as_name(_shortened(name, _LONGEST_NAME))


def _text(text: str) -> str:
    return as_text(_shortened(text, _LONGEST_TEXT))


def _shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
