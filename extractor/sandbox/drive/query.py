"""Drive's search language, the `q` of files.list."""

import operator
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from extractor.sandbox.calls import ApiError
from extractor.sandbox.drive.items import Item

Test = Callable[[Item], bool]

_TOKEN = re.compile(r"""'(?:[^'\\]|\\['\\])*'|"(?:[^"\\]|\\["'\\])*"|[<>!]=|\w+|\S""")
_EQUALITY = {"=": operator.eq, "!=": operator.ne}
_ORDER = {**_EQUALITY, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TIMES = {"createdTime": "created_time", "modifiedTime": "modified_time"}
_FLAGS: dict[str, Test] = {
    "trashed": lambda item: item.is_in_trash,
    "starred": lambda item: bool(item.extra.get("starred")),
    "sharedWithMe": lambda item: item.parent is not None and item.parent.parent is None,
}


@dataclass(frozen=True)
class Query:
    """A parsed query. Every match is a child of one of `parents`; if that is None, it may be anywhere."""

    matches: Test
    parents: tuple[str, ...] | None = None


def parse_query(text: str) -> Query:
    if not text.strip():
        return Query(lambda _item: True)
    parser = _Parser(text)
    query = parser.alternatives()
    if parser.tokens:
        raise _invalid()
    return query


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = deque(_TOKEN.findall(text))

    def alternatives(self) -> Query:
        parts = self._joined("or", self._conjunction)
        is_bounded = all(part.parents for part in parts)
        parents = tuple(parent for part in parts for parent in part.parents or ()) if is_bounded else None
        return Query(lambda item: any(part.matches(item) for part in parts), parents)

    def _conjunction(self) -> Query:
        parts = self._joined("and", self._factor)
        parents = next((part.parents for part in parts if part.parents), None)
        return Query(lambda item: all(part.matches(item) for part in parts), parents)

    def _joined(self, word: str, read: Callable[[], Query]) -> list[Query]:
        parts = [read()]
        while self._take(word):
            parts.append(read())
        return parts

    def _factor(self) -> Query:
        if self._take("not"):
            negated = self._factor()
            return Query(lambda item: not negated.matches(item))
        if self._take("("):
            inner = self.alternatives()
            if not self._take(")"):
                raise _invalid()
            return inner
        left, relation, right = self._next(), self._next(), self._next()
        return (
            _membership(_text(left), right) if relation == "in" else Query(_comparison(left, relation, right))
        )

    def _take(self, word: str) -> bool:
        return bool(self.tokens and self.tokens[0].lower() == word and self.tokens.popleft())

    def _next(self) -> str:
        if not self.tokens:
            raise _invalid()
        return str(self.tokens.popleft())


def _membership(value: str, collection: str) -> Query:
    if collection == "parents":
        return Query(lambda item: item.parent is not None and item.parent.id == value, (value,))
    if collection == "owners":
        return Query(lambda item: any(o["emailAddress"] == value for o in item.resource("", "")["owners"]))
    raise _invalid()


def _comparison(term: str, relation: str, value: str) -> Test:
    if term in _FLAGS and relation in _EQUALITY and value.lower() in ("true", "false"):
        return lambda item: _EQUALITY[relation](_FLAGS[term](item), value.lower() == "true")
    if term in _TIMES and relation in _ORDER:
        moment = _time(_text(value))
        return lambda item: _ORDER[relation](_to_millisecond(getattr(item, _TIMES[term])), moment)
    text = _text(value).lower()
    match term, relation:
        case "name", "=" | "!=":
            return lambda item: _EQUALITY[relation](item.name.lower(), text)
        case "mimeType", "=" | "!=":
            return lambda item: _EQUALITY[relation](item.mime_type.lower(), text)
        case "name", "contains":
            word_start = re.compile(rf"(?<![^\W_]){re.escape(text)}")
            return lambda item: bool(word_start.search(item.name.lower()))
        case "mimeType", "contains":
            return lambda item: text in item.mime_type.lower()
        case "fullText", "contains":
            return lambda item: _words(text) <= _words(_indexed_text(item))
    raise _invalid()


def _indexed_text(item: Item) -> str:
    start = next(item.content.blocks(), b"") if item.content else b""
    return f"{item.name} {item.description or ''} {start.decode(errors='ignore')}".lower()


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text))


def _text(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"":
        raise _invalid()
    return re.sub(r"\\(.)", r"\1", token[1:-1])


def _time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise _invalid() from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _to_millisecond(moment: datetime) -> datetime:
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def _invalid() -> ApiError:
    return ApiError(400, "invalid", "Invalid Value")
