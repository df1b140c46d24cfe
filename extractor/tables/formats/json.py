"""JSON: one document, several in a row, or one a line. The content decides, as extensions often mislead."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from extractor.config.rules import DatasetRule
from extractor.tables.failures import ParseError
from extractor.tables.formats import reader_name
from extractor.tables.formats.decoding import content, decode, line_blocks
from extractor.tables.formats.json_arrow import decode_items
from extractor.tables.formats.json_cursor import DECODER, Cursor
from extractor.tables.formats.json_lines import line_batches
from extractor.tables.formats.paths import MISSING, look_up, no_such_field, steps_of
from extractor.tables.formats.sparse_records import any_record_batches
from extractor.tables.results import PageFacts
from extractor.tables.source import Source
from extractor.tables.table import Expected, RowBlocks, Table
from extractor.tables.types.values import spell

_FIRST_LINE = re.compile(r"(?:\s+|//[^\r\n]*)*([^\r\n]*)(\s*\S)?")


def tables(source: Source, rule: DatasetRule, notes: list[str]) -> Iterator[Table]:
    yield JsonTable(source, rule)


class JsonTable(Table):
    has_keys = True

    def batches(self, expected: Expected) -> RowBlocks:
        with self.source.open() as stream:
            chunks = content(stream, self.rule.encoding)
            head = next(chunks)
            is_a_document = self.rule.data_field or self.rule.total_count_field
            first_line = None if is_a_document else self._first_of_lines(head)
            self.dialect = {"lines": first_line is not None, "encoding": self.rule.encoding}
            if first_line is None:
                text = decode(chain([head], chunks), "utf-8")
                cursor = Cursor(text, lambda items: decode_items(items, expected))
                yield from any_record_batches(self._rows(cursor), cursor.decode_singly)
            else:
                blocks = line_blocks(chain([head], chunks))
                yield from line_batches(blocks, expected, of_records=not first_line.startswith("["))

    def _first_of_lines(self, head: bytes) -> str | None:
        """The first line if the file is JSON Lines, and None if it is a document."""
        match = _FIRST_LINE.match(head.decode(errors="replace"))
        line, has_more = (match[1].strip(), bool(match[2])) if match else ("", False)
        try:
            DECODER.decode(line)
        except (ValueError, RecursionError):
            is_named_so = reader_name(self.source.path, self.rule) == "jsonl"
            return line if is_named_so and line != "{" and not line.startswith("[") else None
        return line if has_more and line[0] in "{[" else None

    def _rows(self, cursor: Cursor) -> Iterator[Any]:
        """The rows of each document in the file. Its envelope is whatever lies around its rows."""
        self.page = None
        while start := cursor.peek():
            if start == "{" and not self.rule.data_field:
                yield (envelope := cursor.value())
                self._suggest_data_field(envelope, is_only=not cursor.peek())
            else:
                cursor.found = False
                envelope = yield from cursor.rows(steps_of(self.rule.data_field))
                if not cursor.found:
                    raise no_such_field("data_field", self.rule.data_field or "", envelope)
            self._read_page_facts(envelope)

    def _suggest_data_field(self, document: dict[str, Any], *, is_only: bool) -> None:
        lists = [
            key
            for key, value in document.items()
            if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if is_only and lists:
            self.notes.append(
                f'An object is one row. If the rows are its {lists[0]}, set data_field = "{lists[0]}".'
            )

    def _read_page_facts(self, envelope: Any) -> None:
        """Note what one page of an API's reply says of the whole: its count, its session and its cursor."""
        rule = self.rule
        if not (rule.total_count_field or rule.session_key_field or rule.cursor_field or rule.offset_field):
            return
        if rule.total_count_field and look_up(envelope, steps_of(rule.total_count_field)) is MISSING:
            raise no_such_field("total_count_field", rule.total_count_field, envelope)
        self.page = PageFacts(
            total_count=_count(envelope, rule.total_count_field),
            session_key=_fact(envelope, rule.session_key_field),
            next_cursor=_fact(envelope, rule.cursor_field),
            offset=self.page.offset if self.page else _count(envelope, rule.offset_field),
        )


def _fact(envelope: Any, path: str | None) -> str | None:
    value = look_up(envelope, steps_of(path)) if path else None
    return None if value is None or value is MISSING else spell(value)


def _count(envelope: Any, path: str | None) -> int | None:
    text = _fact(envelope, path)
    if text is not None and not re.fullmatch(r"\d{1,18}", text):
        raise ParseError("bad_page", f"{path} should be a whole number, but is {{}}. Correct the rule.", text)
    return None if text is None else int(text)
