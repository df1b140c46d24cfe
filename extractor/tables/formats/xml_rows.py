"""Finds the element that an XML file's rows are, from the start of the file.

It is the outermost element that repeats and has fields, provided that it holds most of the file's values.
A day with one order still has a table: an element also counts as repeating if its parent is named for it.
Settings and documents have no rows, so they are passed through whether or not they are well-formed.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator

from lxml import etree

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.xml_parsing import Element, Path, local_name, parser_options, pieces_of
from extractor.tables.formats.xml_records import is_item_of, name_of, own_values

SHARE_OF_VALUES = 2 / 3
"""How much of the file the rows must hold. With less, it is a document, or has several tables."""

# Such files have elements that repeat, as a project's dependencies and a drawing's paths do.
_NO_DATA = re.compile(
    r".*(?:config|configuration|settings|preferences|manifest)"
    r"|project|beans|web-app|plist|resources|schema|stylesheet|definitions|svg|html",
    re.IGNORECASE,
)
_SETTING = re.compile(r"add|setting|property|param|parameter|option|pref|preference|entry", re.IGNORECASE)


class NoTable(ParseError):
    def __init__(self, template: str, *values: object) -> None:
        super().__init__(
            "unclear_rows", f"{template} If it has rows, set `data_field` to their path.", *values
        )


def find_rows(head: bytes, rule: DatasetRule) -> Path:
    """The path of the rows. Damage is passed over here, so that a damaged table fails when it is read."""
    root = _leniently(head, rule)
    if root is None:
        raise NoTable("It is not XML.")
    if _NO_DATA.fullmatch(local_name(root.tag)):
        raise NoTable("Its root, {}, is that of settings or of a document.", local_name(root.tag))
    found = dict(_repeating([root], (local_name(root.tag),)))
    sizes = Counter({path: sum(map(_count_values, rows)) for path, rows in found.items()})
    if not sizes.total():
        raise NoTable("No element with fields repeats in it.")
    ((path, size),) = sizes.most_common(1)
    if size < SHARE_OF_VALUES * _count_values(root) and not _is_alone(path, sizes):
        raise several_tables(sizes)
    if _is_a_document(found[path]):
        raise NoTable("It is running text, or is nested too deeply for a table.")
    if all(map(_is_a_setting, found[path])):
        raise NoTable("It is a list of settings, each with a name and a value.")
    return path


def several_tables(sizes: Counter[Path]) -> NoTable:
    names = ", ".join(".".join(path) for path, _ in sizes.most_common(3))
    return NoTable("No one repeating element holds most of its values. The largest: {}.", names)


def _leniently(head: bytes, rule: DatasetRule) -> Element | None:
    """Parse the start of a file as far as it makes sense. Returns the root, or None if it is no XML."""
    if rule.encoding != "utf-8":
        head = head.decode(rule.encoding, "ignore").encode(rule.encoding)  # It may end within a character.
    text = b"".join(pieces_of(io.BytesIO(head), rule))
    try:
        root = etree.fromstring(text, etree.XMLParser(recover=True, **parser_options(rule)))
    except etree.XMLSyntaxError:
        return None
    if root is not None:
        etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def _repeating(parents: list[Element], path: Path) -> Iterator[tuple[Path, list[Element]]]:
    """The outermost repeating elements below those at `path`."""
    groups: dict[str, list[Element]] = {}
    for child in (child for parent in parents for child in parent):
        groups.setdefault(name_of(child), []).append(child)
    for name, group in groups.items():
        has_fields = any(len(each) or each.attrib for each in group) and name == local_name(group[0].tag)
        if has_fields and (len(group) > 1 or is_item_of(name, path[-1])):
            yield (*path, name), group
        elif has_fields:
            yield from _repeating(group, (*path, name))


def _is_alone(path: Path, sizes: Counter[Path]) -> bool:
    """Whether it is the only list, and is named for its items. It is then the table, however small."""
    with_values = [each for each, size in sizes.items() if size]
    return len(with_values) == 1 and is_item_of(path[-1], path[-2])


def _count_values(element: Element) -> int:
    return sum(map(own_values, element.iter()))


def _is_a_setting(element: Element) -> bool:
    """Such as `<add key="host" value="a"/>`, or a `property` that holds a `name` and a `value`."""
    fields = {local_name(name).lower() for name in (*element.attrib, *(child.tag for child in element))}
    is_pair = fields - {"value", "type", "description"} in ({"key"}, {"name"})
    return is_pair and bool(_SETTING.fullmatch(local_name(element.tag)))


def _is_a_document(rows: list[Element]) -> bool:
    """Whether these are nested too deeply for rows, or mostly have text between their elements."""
    with_text_between = sum(any((each.tail or "").strip() for each in row.iter()) for row in rows)
    level = rows
    for _ in range(limits.NESTING):
        level = [child for element in level for child in element]
    return bool(level) or with_text_between > len(rows) / 2
