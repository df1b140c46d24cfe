"""Turns a file's bytes into UTF-8, and cuts that into blocks of whole lines."""

import codecs
import io
import re
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import BinaryIO, TypeVar

import pyarrow as pa
import webencodings

from extractor.base.threads import Pool
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.raw_bytes import byte_array, bytes_of, where_is

T = TypeVar("T")

BLOCK_BYTES = 4 * limits.MIB
_ITEMS_AHEAD = 3
_LONGEST_MARK = 3
_LINE_END = re.compile(rb"\r\n?|\n")
_OPENING_FENCE = re.compile(rb"\A```[\w-]* *(?=[\r\n])")
_CLOSING_FENCE = re.compile(rb"(?<=[\r\n])```\s*\Z")
_CLOSING_FENCE_BYTES = 8
"""The end of each chunk is held back, since a closing fence and its line ends may start there."""
_BINARY_STARTS = {
    "Parquet": (re.compile(rb"PAR1\x15"), ".parquet"),
    "Avro": (re.compile(rb"Obj\x01.{2,4}avro\.", re.DOTALL), ".avro"),
    "a workbook or an archive": (re.compile(rb"PK\x03\x04"), ".xlsx or .zip"),
    "an old workbook": (re.compile(rb"\xd0\xcf\x11\xe0"), ".xls"),
}
"""How the files start that are no text in any encoding, and the extension that each should have."""


def as_utf8(stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    """The text as UTF-8, whatever a byte order mark says. XML declares its own encoding."""
    return _converted(_chunks(stream), encoding)


def marked_as_utf8(stream: BinaryIO, encoding: str) -> tuple[str, Iterator[bytes]]:
    """The encoding of a text, and the text as UTF-8. A byte order mark goes before `encoding`."""
    chunks = _chunks(stream)
    first = next(chunks, b"")
    _refuse_binary(first)
    encoding = encoding_of(first, encoding)
    return encoding, _converted(chain([first], chunks), encoding)


def _refuse_binary(start: bytes) -> None:
    for name, (pattern, extension) in _BINARY_STARTS.items():
        if pattern.match(start):
            raise ParseError(
                "wrong_extension",
                f"The file is {name}, and not text. End its name in {extension}, or set `reader` for it.",
            )


def encoding_of(start: bytes, encoding: str) -> str:
    """The encoding that a text's byte order mark states, or else the given one."""
    if encoding in ("utf-16", "utf-32"):  # These read the mark themselves.
        return encoding
    _, stated = webencodings.decode(start[:_LONGEST_MARK], webencodings.lookup("latin1"))
    return str(stated.codec_info.name) if stated.name.startswith("utf") else encoding


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def _converted(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """The chunks as UTF-8. Those that are so already are checked only later, by Arrow or `Block.text`."""
    return chunks if encoding == "utf-8" else (text.encode() for text in decode(chunks, encoding))


def decode(blocks: Iterable[bytes], encoding: str) -> Iterator[str]:
    try:
        yield from codecs.iterdecode(blocks, encoding)
    except UnicodeError:
        raise wrong_encoding(encoding) from None


def wrong_encoding(encoding: str) -> ParseError:
    return ParseError(
        "wrong_encoding",
        f"The file is not {encoding} text. Save it as UTF-8, or set `encoding` for it in a [[file]] rule. "
        'That goes by the language of the sender\'s Windows: encoding = "cp1252" for English or German, '
        '"cp1250" for Czech, "cp1251" for Russian and "gbk" for Chinese. A wrong one can garble letters '
        "without an error, so check them with `schema`.",
    )


def content(stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    """The text as UTF-8, without a byte order mark or the code fence of a copy from a chat."""
    yield from unfenced(*marked_as_utf8(stream, encoding))


def unfenced(encoding: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """What `marked_as_utf8` gives, without the mark or a code fence."""
    first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
    if b"\0" in first[:2]:  # As in UTF-16 without a byte order mark.
        raise wrong_encoding(encoding)
    if not _OPENING_FENCE.match(first):
        yield from chain([first], chunks)
        return
    held = _OPENING_FENCE.sub(b"", first)
    for chunk in chunks:
        yield held[:-_CLOSING_FENCE_BYTES]
        held = held[-_CLOSING_FENCE_BYTES:] + chunk
    yield _CLOSING_FENCE.sub(b"", held)


@dataclass(frozen=True)
class Block:
    """Whole lines, in UTF-8."""

    data: bytes
    line: int
    """The number of the first, from 1."""

    @classmethod
    def of(cls, lines: Iterable[str], line: int) -> "Block":
        return cls("".join(lines).encode(), line)

    @cached_property
    def line_feeds(self) -> int:
        return _count_feeds(self.data)

    @cached_property
    def line_ends(self) -> int:
        """How many there are of \\n, \\r\\n and \\r."""
        return self.line_feeds + _count_lone_returns(self.data)

    @property
    def text(self) -> str:
        return "".join(decode([self.data], "utf-8"))

    def split(self, count: int) -> tuple["Block", "Block"]:
        """Its first `count` lines, and the rest."""
        if not count:
            return Block(b"", self.line), self
        last = next(islice(_LINE_END.finditer(self.data), count - 1, None), None)
        cut = last.end() if last else len(self.data)
        return Block(self.data[:cut], self.line), Block(self.data[cut:], self.line + count)

    def buffer(self) -> pa.Buffer:
        """A copy in Arrow's memory. If an Arrow thread lets go of Python's at exit, the process aborts."""
        copy = pa.allocate_buffer(len(self.data))
        pa.FixedSizeBufferWriter(copy).write(self.data)
        return copy

    def lines(self) -> list[str]:
        """Its lines, with their ends. Unlike `str.splitlines`, this knows only \\n, \\r\\n and \\r."""
        return io.StringIO(self.text, newline="").readlines()


def line_blocks(chunks: Iterable[bytes]) -> Iterator[Block]:
    """The same bytes, cut at line ends."""
    rest, last = b"", Block(b"", 1)
    for chunk in chunks:
        line = last.line + last.line_ends
        cut = chunk.rfind(b"\n") + 1
        if not cut:
            cut = chunk.rfind(b"\r", 0, -1) + 1  # A last \r may be half of \r\n.
        if cut:
            last, rest = Block(rest + memoryview(chunk)[:cut], line), chunk[cut:]
            yield last
        elif len(rest := rest + chunk) > limits.ROW_BYTES:
            raise limits.row_too_long(line)
    if rest:
        yield Block(rest, last.line + last.line_ends)


def count_lines(data: bytes) -> int:
    """How many line ends there are."""
    return _count_feeds(data) + _count_lone_returns(data)


def _count_feeds(data: bytes) -> int:
    return data.count(b"\n") if len(data) < limits.MIB else int(where_is(b"\n", data).true_count)


def _count_lone_returns(data: bytes) -> int:
    """How many `\\r` there are that no `\\n` follows."""
    if b"\r" not in data:
        return 0
    if len(data) < limits.MIB:
        return data.count(b"\r") - data.count(b"\r\n")
    following = byte_array(data)[1:].filter(where_is(b"\r", data)[:-1])
    return len(following) - bytes_of(following).count(b"\n") + data.endswith(b"\r")


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Make the next few items on another thread while the caller works on this one."""
    pool = Pool(1)
    # Each task gives a list of one item, or an empty list at the end.
    coming = deque(pool.submit(list, islice(items, 1)) for _ in range(_ITEMS_AHEAD))
    try:
        while ready := coming.popleft().result():
            coming.append(pool.submit(list, islice(items, 1)))
            yield ready.pop()
    finally:
        pool.shutdown(cancel_futures=True)
