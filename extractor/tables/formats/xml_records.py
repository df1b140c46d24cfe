"""Turns XML elements into records: attributes and child elements are fields, and text is their value.

XML does not say which children are lists or records, yet a column must be one thing in every row. So a child
that repeats in any row is a list in all, and one that has fields in any row is a record in all.
"""

from typing import Any

from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.formats.xml_parsing import Element, local_name

_SCHEMA_HINT = "{http://www.w3.org/2001/XMLSchema-instance}"  # As in `xsi:nil`; these are not data.
_NAMED_BY_ATTRIBUTE = ("field", "Field", "column", "Column")
_ANY_ROW = ("row", "record", "item", "entry")
_LIST_ENDINGS = ("s", "es", "list", "_list", "-list", "set", "collection")


def name_of(element: Element) -> str:
    """A field's name. Database dumps write `<field name="id">7</field>` for `<id>7</id>`."""
    name = local_name(element.tag)
    return element.get("name") or name if name in _NAMED_BY_ATTRIBUTE else name


def is_item_of(name: str, parent: str) -> bool:
    """Whether the names show a list, as those of `order` in `orders`, `OrderList` or `ArrayOfOrder` do."""
    name, parent = name.lower(), parent.lower()
    endings = (f"{name.removesuffix('y')}ies", f"arrayof{name}", *(name + ending for ending in _LIST_ENDINGS))
    return name != parent and (name in _ANY_ROW or parent.endswith(endings))


def own_values(element: Element) -> int:
    """How many values the element holds, its children's aside."""
    attributes = [key for key in element.attrib if not key.startswith(_SCHEMA_HINT)]
    return len(attributes) + 1 if _text(element.text) else len(attributes)


class Shape:
    """What the elements at one path hold, in any row."""

    def __init__(self, *, is_list: bool = False) -> None:
        self.is_list, self.is_record = is_list, False
        self.children: dict[str, Shape] = {}

    def learn(self, element: Element) -> None:
        """Note which of this element's children repeat, and which have fields of their own."""
        seen = set()
        for child in element:
            name = name_of(child)
            if (inner := self.children.get(name)) is None:
                if len(self.children) >= limits.COLUMNS:
                    raise limits.too_many_columns()
                is_item = name.lower() not in _ANY_ROW and is_item_of(name, name_of(element))
                inner = self.children[name] = Shape(is_list=is_item)
            if name in seen:
                inner.is_list = True
            seen.add(name)
            if len(child):
                inner.is_record = True
                inner.learn(child)
            elif not inner.is_record and child.keys() and _attributes(child):
                inner.is_record = True

    def record(self, element: Element) -> dict[str, Any]:
        """The fields of an element that has been learnt."""
        record: dict[str, Any] = {}
        for key, text in _attributes(element).items():
            record[f"{key}_attribute" if key in self.children else key] = text
        has_text_between = False
        for child in element:
            inner = self.children[name := name_of(child)]
            value = (inner.record(child) or None) if inner.is_record else _text(child.text)
            if inner.is_list:
                record.setdefault(name, []).append(value)
            else:
                record[name] = value
            if (tail := child.tail) and not tail.isspace():
                has_text_between = True
        if text := _text("".join(element.itertext()) if has_text_between else element.text):
            record["#text" if "value" in record or "value" in self.children else "value"] = text
        return record


def _attributes(element: Element) -> dict[str, str | None]:
    if len(element.attrib) > limits.ATTRIBUTES:  # lxml takes quadratic time to list them.
        raise ParseError(
            "too_many_columns",
            f"The element at line {element.sourceline:,} is over the limit of {limits.ATTRIBUTES:,} "
            "attributes. Export its values as child elements.",
            position=f"line {element.sourceline:,}",
        )
    fields: dict[str, str | None] = {}
    for key, text in element.items():
        is_its_name = key == "name" and text == name_of(element) != local_name(element.tag)
        if not is_its_name and not key.startswith(_SCHEMA_HINT):
            name = local_name(key)
            fields[key if name in fields else name] = text or None
    return fields


def _text(text: str | None) -> str | None:
    """Text that starts on a line of its own has been indented, and loses that."""
    if not text or text.isspace():
        return None
    return text.strip() if text[0] == "\n" else text
