"""Columns that label rather than measure. Only the name can tell version `1.10` from the price `1.10`."""

import re
from collections.abc import Sequence

from extractor.tables.inference import numbers
from extractor.tables.inference.forms import Form
from extractor.tables.inference.leaves import NUMBER_TYPES


def _ending_in(words: str) -> re.Pattern[str]:
    word_start = "(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    return re.compile(rf"{word_start}(?i:(?:{words})(?:[ _]?(?:no|nr|num|number))?)\W{{0,3}}$")


_ZEROS_COUNT = _ending_in(r"id|code|sku|section|chapter|clause|wbs|icd-?\d*")
_NEVER_PUNCTUATED = _ending_in("version|ver|release|firmware|phone|telephone|tel|fax|ids")


def suited_to(name: str, forms: Sequence[Form]) -> list[Form]:
    if _NEVER_PUNCTUATED.search(name):
        others = (form for form in forms if form.type not in NUMBER_TYPES and "." not in (form.format or ""))
        return [numbers.INFERRED[0], *others]
    if _ZEROS_COUNT.search(name):
        return [form.but_not(r".*[.,]\d+0") if form.type in ("NUMERIC", "FLOAT") else form for form in forms]
    return list(forms)
