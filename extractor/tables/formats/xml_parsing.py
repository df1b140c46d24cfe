"""Streams an XML file's elements with lxml, in bounded memory.

Nothing outside the file is ever opened: no DTD is loaded, and an external entity is an error. Entities that
the file defines itself are expanded, until libxml2 finds the result out of proportion to the input.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from lxml import etree

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import ParseError, quoted
from extractor.tables.formats.decoding import as_utf8

Element = Any
Path = tuple[str, ...]
"""The names of an element's ancestors and its own, without namespaces."""

_BEFORE_THE_START = b"\xef\xbb\xbf \t\r\n"  # A script may print an empty line ahead of the declaration.


def parser_options(rule: DatasetRule) -> dict[str, Any]:
    """The options for lxml's parsers.

    XML declares its own encoding. A rule's goes before that, and `pieces_of` then converts the text.
    Leave `collect_ids` as it is: turning it off makes lxml 6 load external DTDs, whatever `load_dtd` says.
    """
    return {
        "encoding": None if rule.encoding == "utf-8" else "utf-8",
        "resolve_entities": "internal",
        "load_dtd": False,
        "no_network": True,
        "remove_comments": True,
        "remove_pis": True,
    }


def pieces_of(stream: BinaryIO, rule: DatasetRule) -> Iterator[bytes]:
    """The file as the parser takes it."""
    for number, chunk in enumerate(as_utf8(stream, rule.encoding)):
        chunk = chunk if number else chunk.lstrip(_BEFORE_THE_START)
        yield from (chunk[at : at + limits.MIB] for at in range(0, len(chunk), limits.MIB))


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2].rpartition(":")[2]


def stream_elements(
    stream: BinaryIO,
    rule: DatasetRule,
    is_wanted: Callable[[Path], bool],
    passed_over: Callable[[Path, Element], None] = lambda path, element: None,
) -> Iterator[list[Element]]:
    """The outermost elements whose path is wanted, whole, in groups. A group is valid until the next.

    `passed_over` is shown each element that is neither one of them nor inside one.
    """
    parser, tree = etree.XMLPullParser(["start"], **parser_options(rule)), _Tree(is_wanted, passed_over)
    root, unfinished = None, 0
    with _syntax_errors():
        for piece in pieces_of(stream, rule):
            if root is not None:
                whole = tree.take(root, (local_name(root.tag),), is_whole=False)
                yield whole
                unfinished = 0 if whole or not tree.is_in_a_wanted_element else unfinished + len(piece)
                whole.clear()
                tree.prune()
            if unfinished > limits.ROW_BYTES:
                raise limits.row_too_long(tree.line, "If it holds the file's rows, set `data_field` to them.")
            parser.feed(piece)
            for _, element in parser.read_events():
                root = element if root is None else root
        root = parser.close()
    yield tree.take(root, (local_name(root.tag),), is_whole=True)


class _Tree:
    """The part of the document that is parsed and not yet handed out. Only a last child can be unfinished."""

    def __init__(
        self, is_wanted: Callable[[Path], bool], passed_over: Callable[[Path, Element], None]
    ) -> None:
        self._is_wanted, self._passed_over = is_wanted, passed_over
        self._unfinished: list[Element] = []
        self.is_in_a_wanted_element, self.line = False, 0

    def take(self, element: Element, path: Path, *, is_whole: bool) -> list[Element]:
        """The finished, wanted elements at or below this one. `is_whole` says that it is finished itself."""
        if not is_whole:
            self.is_in_a_wanted_element, self.line = self._is_wanted(path), element.sourceline
        if self._is_wanted(path):
            return [element] if is_whole else []
        children, taken = list(element), []
        for child in children:
            is_done = is_whole or child is not children[-1]
            taken += self.take(child, (*path, local_name(child.tag)), is_whole=is_done)
        if is_whole:
            self._passed_over(path, element)
        else:
            self._unfinished.append(element)
        return taken

    def prune(self) -> None:
        """Free what has been handed out, which is all but the last child of each unfinished element."""
        while self._unfinished:
            del self._unfinished.pop()[:-1]


@contextmanager
def _syntax_errors() -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        position = f"line {error.lineno or 1:,}"
        failure = ParseError("bad_xml", f"The file is not whole, valid XML at {position}", position=position)
        advice = (
            "Correct it, or export it again. If it is not in the encoding that it declares, set `encoding`."
        )
        raise failure.because(quoted(error.msg.partition(", line")[0]), advice) from None
