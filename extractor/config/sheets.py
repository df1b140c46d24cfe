"""The option `sheet`: which of a workbook's tabs a rule is for."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

from extractor.config.patterns import name_key, name_matches

_TabChoice = Annotated[int, Field(ge=0)] | str
Sheet = _TabChoice | Annotated[tuple[_TabChoice, ...], Field(min_length=1)]
"""A tab's name, a glob or a number from 0, or a list of those."""


class Tab(NamedTuple):
    name: str
    is_worksheet: bool = True
    """False for a chart or a macro."""


def tabs_named(sheet: Sheet | None, tabs: Sequence[Tab]) -> set[Tab]:
    """Those of the tabs that `sheet` asks for. None asks for every worksheet."""
    if isinstance(sheet, tuple):
        return {tab for choice in sheet for tab in tabs_named(choice, tabs)}
    if isinstance(sheet, int):
        return set(tabs[sheet : sheet + 1])
    worksheets = {tab for tab in tabs if tab.is_worksheet}
    if sheet is None:
        return worksheets
    exact = [tab for tab in tabs if name_key(tab.name.strip()) == name_key(sheet.strip())]
    return set(exact[:1]) or {tab for tab in worksheets if name_matches(tab.name.strip(), sheet.strip())}
