"""Steps through a JSON text of any length. The standard decoder reads each row; this only finds them."""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from extractor.tables import limits
from extractor.tables.failures import ParseError, quoted
from extractor.tables.formats.decoding import count_lines
from extractor.tables.types.values import Number

_SPACE = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
# Near the buffer's end, a number or a word may be cut short.
_MARGIN = 64
_OPENING = re.compile(r'\{\s*"[^"]*"')
_FIRST_ITEMS = 500
"""An array's first items are decoded singly, which shows their types."""
_ITEMS_BETWEEN_TRIES = 5000
"""If decoding many at once has failed, it is tried again after this many."""
_CHARACTERS_SHOWN = 40
_CHARACTERS_LOOKED_BACK = 200
_RUN_CHARACTERS = limits.MIB // 2  # Arrow refuses a value of over 1 MB.


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(repeated)} is repeated")
    return record


DECODER = json.JSONDecoder(parse_float=Number, parse_constant=Number, object_pairs_hook=_without_repeats)


class Cursor:
    """A place in a JSON text, of which only the part around it is in memory."""

    def __init__(self, chunks: Iterator[str], decode_many: Callable[[str], object | None]) -> None:
        """`decode_many` is offered the text of many items of an array at once.

        `rows` yields its result in place of those items. If it returns None, they are decoded one by one.
        """
        self._chunks, self._decode_many = chunks, decode_many
        self._text, self._at, self._lines_before = "", 0, 0
        self._is_drained = False
        self.found = False
        """Whether the path given to `rows` led to a value."""

    def decode_singly(self) -> None:
        """From now on, give every row by itself."""
        self._decode_many = lambda text: None

    def _line(self, at: int) -> int:
        return self._lines_before + count_lines(self._text[:at].encode()) + 1

    def _read_more(self) -> None:
        """Double what is unread, so that a long value is decoded only a few times."""
        self._lines_before = self._line(self._at) - 1
        self._text, self._at = self._text[self._at :], 0
        if len(self._text) > limits.ROW_BYTES:
            raise limits.row_too_long(
                self._line(0), "If it holds the file's rows, set `data_field` to their path."
            )
        goal = min(2 * len(self._text), limits.ROW_BYTES)
        while len(self._text) <= goal and not self._is_drained:
            chunk = next(self._chunks, None)
            self._text, self._is_drained = self._text + (chunk or ""), chunk is None

    def _may_be_cut(self, at: int) -> bool:
        return at + _MARGIN > len(self._text) and not self._is_drained

    def peek(self) -> str:
        """The next character that is not space or part of a comment. It is empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            end = space.end() if space else self._at
            if not self._may_be_cut(end):
                self._at = end
                return self._text[end : end + 1]
            self._read_more()

    def _take(self, *expected: str) -> str:
        found = self.peek()
        if found not in expected:
            raise self._invalid(self._at, f"expected {' or '.join(expected)}")
        self._at += 1
        return found

    def value(self) -> Any:
        """Decode the next value, and step past it."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                in_string = error.msg.startswith("Unterminated") and not self._is_drained
                if not (in_string or self._may_be_cut(error.pos)):
                    raise self._invalid(error.pos, error.msg.removesuffix(" at").lower()) from None
            except ValueError as error:
                raise self._invalid(self._at, str(error)) from None
            except RecursionError:
                raise limits.too_deep() from None
            else:
                if not self._may_be_cut(end):
                    self._at = end
                    return value
            self._read_more()

    def _invalid(self, at: int, reason: str) -> ParseError:
        rest = self._text[at : at + _CHARACTERS_SHOWN]
        before = self._text[max(0, at - _CHARACTERS_LOOKED_BACK) : at]
        if not rest.strip():
            reason = "it ends too early, as a cut-off download does"
        elif rest[0] in "}]" and before.rstrip().endswith(","):
            reason = "a comma follows the last item"
        position = f"line {self._line(at):,}"
        error = ParseError("bad_json", f"The file is not valid JSON at {position}", position=position)
        near = f", near {quoted(rest)}" if rest.strip() else ""
        return error.because(reason + near, "Correct it, or export it again.")

    def _members(self, closer: str) -> Iterator[None]:
        """Step through the array or object that opens here. At each yield, the caller reads one member."""
        self._at += 1
        while self.peek() != closer:
            yield
            if self._take(",", closer) == closer:
                return
        self._at += 1

    def rows(self, steps: Sequence[str]) -> Generator[Any, None, Any]:
        """Yields the rows at a path into the next value, and returns that value without them."""
        start = self.peek()
        if not steps:
            self.found = True
            if start == "[":
                yield from self._items()
            elif (row := self.value()) is not None:
                yield row
            return None
        if start not in ("{", "["):
            return self.value()
        rest: dict[str, Any] = {}
        for index, _ in enumerate(self._members("}" if start == "{" else "]")):
            key = self._key() if start == "{" else str(index)
            rest[key] = (yield from self.rows(steps[1:])) if key == steps[0] else self.value()
        return rest

    def _items(self) -> Iterator[Any]:
        next_try = _FIRST_ITEMS
        for count, _ in enumerate(self._members("]")):
            many = self._many() if count >= next_try else None
            if count >= next_try and many is None:
                next_try = count + _ITEMS_BETWEEN_TRIES
            yield self.value() if many is None else many

    def _many(self) -> object | None:
        """Decode many items at once, or return None.

        Where they end is guessed: before the last object nearby that starts with the same key as the first.
        If the guess is wrong, the text is no valid JSON, and decoding it fails.
        """
        if len(self._text) - self._at < _RUN_CHARACTERS:
            self._read_more()
        opening = _OPENING.match(self._text, self._at)
        last = self._text.rfind(opening[0], self._at + 1, self._at + _RUN_CHARACTERS) if opening else -1
        run = self._text[self._at : max(last, 0)].rstrip()
        many = self._decode_many(run[:-1]) if run.endswith(",") else None
        if many is not None:
            self._at += len(run) - 1
        return many

    def _key(self) -> str:
        if self.peek() != '"':
            self._take('"')
        key = str(self.value())
        self._take(":")
        return key
