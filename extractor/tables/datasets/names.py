"""Names of datasets and columns: legal in BigQuery, unique, and the same from one batch to the next."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import get_args

from anyascii import anyascii

from extractor.config.rules import DatasetRule, MetadataColumn
from extractor.tables.datasets.series import DATE_STAMP, tab_without_stamps, without_copy_marks
from extractor.tables.slugs import slug

# `batch` is the partition key in `parsed/`; engines would put the key's value in a column of that name.
TOP_LEVEL_RESERVED = frozenset(
    {"batch", "_valid_from", "_valid_to", "_loaded_at", *(f"_{name}" for name in get_args(MetadataColumn))}
)
_RESERVED_PREFIX = "_extractor_"
"""Of the columns that BigQuery's tables and the queries add."""

_LONGEST = 280
_LONGEST_TAB = 31
_ILLEGAL = re.compile("[^a-z0-9_]+")
_BANNED_PREFIX = re.compile(
    "_(table_|file_|partition|row_timestamp|_root__|colidentifier|change_(sequence_number|type|timestamp)|field_)"
)

_SAYS_NOTHING = re.compile(r"|data|export|\d{1,2}|(?:19|20)\d\d|part_\d{5}.*")
_NUMBER_IN_BRACKETS = re.compile(r"\(\d+\)$")
_STOCK_TAB = re.compile(
    r"(sheet|tabelle|feuille?|hoja|foglio|planilha|blad|ark|arkusz|list|shito) ?\d+|sheet"
)


def dataset_name(path: str, rule: DatasetRule, tab: str | None, taken: Collection[str]) -> str:
    """Return the dataset of a file, or of one of its tabs.

    `taken` holds the datasets of the file's earlier tabs. Tabs that differ only by a date share one.
    """
    base = rule.name or _from_path(path)
    if tab is None or (rule.name and rule.sheet is not None) or _repeats_the_file(tab, path):
        return base
    if _STOCK_TAB.fullmatch(anyascii(tab).lower()) and base not in taken:
        return base
    undated = tab_without_stamps(tab)
    own, is_dated = slug(undated), undated != tab.lower()
    if is_dated and own in ("", base, _from_path(path)):
        return base
    name = f"{base}_{own}".rstrip("_")
    return f"{name}_{_digest(tab)}" if name == base or (name in taken and not is_dated) else name


class TableNames:
    """Gives each table of one file its dataset.

    A rule's `name` goes to the first tab that is not empty, whatever that is called. Only tabs that are named
    after a date or after the file come before it.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._taken: set[str] = set()
        self._first: dict[str, str] = {}
        """For each `name`, the dataset that its first tab would have by the tab's own name."""

    def peek(self, rule: DatasetRule, tab: str | None, tabs: Sequence[str]) -> str:
        """The dataset of the next table. `tabs` are all that are read of its workbook."""
        own = dataset_name(self._path, rule, tab, self._taken)
        if not rule.name or own == rule.name:
            return own
        if rule.name in self._first:
            return rule.name if own == self._first[rule.name] else own
        is_for_another_tab = any(
            dataset_name(self._path, rule, each, [rule.name]) == rule.name for each in tabs
        )
        return own if is_for_another_tab else rule.name

    def take(self, rule: DatasetRule, tab: str | None, dataset: str) -> None:
        """Note that the table is not empty."""
        if rule.name:
            own = dataset_name(self._path, rule, tab, self._taken)
            self._first.setdefault(rule.name, own if dataset == rule.name else rule.name)
        self._taken.add(dataset)


def _repeats_the_file(tab: str, path: str) -> bool:
    """Whether a tab is named after its file, as a spreadsheet names that of an opened CSV, cut short."""
    file_name = path.rpartition("/")[2].lower()
    is_cut_off = len(tab) == _LONGEST_TAB and file_name.startswith(tab.lower())
    return (
        is_cut_off
        or _from_file_name(f"{tab}.csv") == _from_file_name(file_name) != ""
        or tab.lower() == file_name
    )


def _from_path(path: str) -> str:
    """Derive a dataset's name from a file's name or, if that says nothing, from its nearest folder's.

    `orders/2026-01-15.csv` and `returns/2026-01-15.csv` are told apart by their folders alone.
    """
    *directories, file_name = path.split("/")
    folders = [_from_file_name(name) for name in directories if "=" not in name]
    own = _from_file_name(file_name)
    telling = (name for name in (own, *reversed(folders)) if not _SAYS_NOTHING.fullmatch(name))
    return next(telling, own or "data")


def _from_file_name(file_name: str) -> str:
    stem = re.sub(r"(?<=.)\.[a-z][a-z0-9]{0,7}$", "", file_name.lower().strip())
    # `Budget (2024)` is no copy of `Budget (2026)`, and yet both are budgets.
    stem = without_copy_marks(_NUMBER_IN_BRACKETS.sub("", without_copy_marks(stem)).rstrip())
    return slug(DATE_STAMP.sub("_", stem))


def column_names(originals: Sequence[str], rule: DatasetRule, reserved: Collection[str] = ()) -> list[str]:
    """Return a clean, unique name for each heading.

    Different headings that clean to the same name are told apart by a hash of their spelling, not by their
    order. Otherwise `Price $` and `Price %` would trade values when a later file lists them the other way
    round.
    """
    spellings = [unicodedata.normalize("NFC", original).strip() for original in originals]
    cleaned = [clean_name(text, rule) or f"column_{index}" for index, text in enumerate(spellings, 1)]
    rivals = Counter(name for name, _ in set(zip(cleaned, spellings, strict=True)))
    names = [
        f"{name}_{_digest(text)}" if rivals[name] > 1 and text != name else _unreserved(name, reserved)
        for name, text in zip(cleaned, spellings, strict=True)
    ]
    return _number_repeats(names)


def _unreserved(name: str, reserved: Collection[str]) -> str:
    """Add `_` to a reserved name. For nested columns `reserved` is empty, and no name is reserved."""
    is_reserved = name in reserved or (bool(reserved) and name.startswith(_RESERVED_PREFIX))
    return f"{name}_" if is_reserved else name


def clean_name(original: str, rule: DatasetRule) -> str:
    """Turn a heading into a legal column name. It is empty if nothing legal is left."""
    pattern, replacement = rule.name_pattern, rule.name_replacement
    text = unicodedata.normalize("NFC", original).strip()
    text = anyascii(text) if pattern == _DEFAULT_PATTERN else text
    replaced = replacement.join(filter(None, _pieces(text, pattern)))
    name = _ILLEGAL.sub("_", anyascii(replaced).lower())
    if len(name) > _LONGEST:
        name = f"{name[:_LONGEST]}_{_digest(original)}"
    if name[:1].isdigit():
        return f"_{name}"
    return f"c{name}" if _BANNED_PREFIX.match(name) else name


_DEFAULT_PATTERN = DatasetRule.model_fields["name_pattern"].default


def _pieces(text: str, pattern: str) -> list[str]:
    """Split the text at the pattern, without the groups that `re.split` puts between the pieces."""
    return re.split(pattern, text)[:: re.compile(pattern).groups + 1]


def _number_repeats(names: list[str]) -> list[str]:
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}_{seen[name]}" in taken:
                seen[name] += 1
            name = f"{name}_{seen[name]}"
            taken.add(name)
        result.append(name)
    return result


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]
