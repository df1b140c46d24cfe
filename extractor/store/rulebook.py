"""The rules in force, and the key that says whether a file must be read again under them."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Self

from extractor.config.matching import Applied, Rules
from extractor.config.rules import DatasetRule
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.files import MirroredFile
from extractor.store.readings import ParsedTable
from extractor.tables.datasets.names import dataset_name
from extractor.tables.datasets.series import Stamp, find_stamp
from extractor.tables.formats.user_code import code_digest
from extractor.tables.results import ENGINE_VERSION
from extractor.unwrap.by_rule import paths_of
from extractor.unwrap.detect import named_step

DEFAULT_METADATA_COLUMNS = ("path", "row", "tab")

# These choose among rows that have been read, and change none of them.
_NOT_FOR_READING = {"pattern", "folder", "on_removed", "mode", "order_by", "history", "hold_if"}
# These decide which rows and columns a table gets, and under which names.
_FOR_CONTENT = {
    *("reader", "sheet", "data_field", "drop_rows", "target_name", "metadata_columns"),
    *("select", "columns", "filter_fields", "rename", "name_pattern", "name_replacement"),
}


class Rulebook:
    """The rules, with a hash of the code of each user's reader that they name."""

    def __init__(self, rules: Rules, reader_code: Mapping[str, str] = {}) -> None:
        """`reader_code` stands in for the readers whose code cannot be found here."""
        self.rules = rules
        readers = {
            rule.reader for rule in (*rules.dataset, *rules.file) if rule.reader and ":" in rule.reader
        }
        self.reader_code = {name: code_digest(name) or reader_code.get(name, "") for name in sorted(readers)}
        self._options: dict[tuple[int | None, tuple[int | None, ...]], str] = {}

    @classmethod
    def recorded_in(cls, catalog: Catalog) -> Self:
        return cls(Rules.model_validate(catalog.rules), catalog.reader_code)

    @cached_property
    def stored_rules(self) -> dict[str, Any]:
        return {
            kind: [rule.model_dump(mode="json", exclude_unset=True) for rule in rules]
            for kind, rules in (("dataset", self.rules.dataset), ("file", self.rules.file))
            if rules
        }

    @cached_property
    def fingerprint(self) -> str:
        return layout.digest(ascii((ENGINE_VERSION, self.stored_rules, self.reader_code)))

    def dataset_rule(self, index: int | None) -> DatasetRule:
        return self._no_rule if index is None else self.rules.dataset[index]

    def shaping_rule(self, indexes: Iterable[int | None]) -> DatasetRule:
        """The rule that gives a dataset its mode: the first of its files' rules that sets one."""
        rules = (self.rules.dataset[index] for index in sorted(it for it in set(indexes) if it is not None))
        return next((rule for rule in rules if rule.mode != "append"), self._no_rule)

    def apply(self, folder: str, file: MirroredFile, part: str | None = None) -> Applied:
        """The options for a file, or for a part inside it, which its archive's rule covers too."""
        paths = paths_of(file.drive_path)[::-1]
        return self.rules.apply([folder], paths if part is None else [part, *paths])

    def position_of(self, folder: str, file: MirroredFile, table: ParsedTable) -> int | None:
        """The position of the `[[dataset]]` that one of a file's tables has now."""
        return self.apply(folder, file, table.path).ranked(table.rule_rank).dataset_index

    def may_concern(self, folder: str, file: MirroredFile, is_set: Callable[[DatasetRule], bool]) -> bool:
        """Whether a rule for which `is_set` is true may apply to the file.

        For a zip or tar that is so if there is any such rule, since the names of its members are not known.
        """
        if not any(map(is_set, self.rules.dataset)):
            return False
        is_archive = any(named_step(path) in ("zip", "tar") for path in paths_of(file.drive_path))
        return is_archive or any(is_set(each.rule) for each in self.apply(folder, file).datasets)

    def key(self, folder: str, file: MirroredFile, parts: Iterable[str]) -> str:
        """A hash of all that a reading depends on: bytes, name, engine, and the options of each part."""
        facts, inputs = facts_of(folder, file), []
        for part in (None, *parts):
            applied = self.apply(folder, file, part)
            for each in map(applied.ranked, range(len(applied.datasets))):
                shown = [facts.get(name) for name in each.rule.metadata_columns or ()]
                inputs.append((self._options_hash(each), each.in_folder, each.in_path, shown))
        content_type = file.export_mime_type or file.mime_type
        year = file.modified_time.year  # Dates with years of two digits are read near it.
        names = file.drive_path, _stamp_from(folder, file.drive_path)
        return layout.digest(ascii((ENGINE_VERSION, file.md5, names, content_type, year, inputs)))

    def content_key(self, folder: str, file: MirroredFile, parts: Iterable[str]) -> str:
        """A hash of what decides a file's datasets, rows and columns, whatever its secrets and formats."""
        inputs = []
        for part in (None, *parts):
            applied = self.apply(folder, file, part)
            for each in map(applied.ranked, range(len(applied.datasets))):
                dataset = dataset_name(part or paths_of(file.drive_path)[-1], each.rule, None, ())
                inputs.append((dataset, each.captured, each.rule.model_dump_json(include=_FOR_CONTENT)))
        return layout.digest(ascii(inputs))

    def _options_hash(self, applied: Applied) -> str:
        """Defaults are left out, so that a release with a new option reads nothing again."""
        positions = applied.dataset_index, applied.file_indexes
        if positions not in self._options:
            options = [applied.rule.model_dump_json(exclude_defaults=True, exclude=_NOT_FOR_READING)]
            matches = (applied.datasets[applied.rule_rank].rule, *(each.rule for each in applied.files))
            # Each tab has its own mix of the rules, so what one of them overrides may count elsewhere.
            if applied.rule.sheet is not None:
                options += [
                    it.model_dump_json(exclude_unset=True, exclude=_NOT_FOR_READING) for it in matches
                ]
            code = self.reader_code.get(applied.rule.reader or "", "")
            self._options[positions] = layout.digest("".join(options) + code)
        return self._options[positions]

    @cached_property
    def _no_rule(self) -> DatasetRule:
        return DatasetRule()


def _stamp_from(folder: str, path: str) -> Stamp | None:
    """The stamp that a file takes from its folder, so that a move to another day's folder is noticed."""
    stamp = _folders_stamp(folder)
    return stamp if stamp and not find_stamp("", path) else None


@lru_cache(maxsize=64)
def _folders_stamp(folder: str) -> Stamp | None:
    return find_stamp(folder, "")


def facts_of(folder: str, file: MirroredFile) -> dict[str, str]:
    """What `metadata_columns` can add to a file's rows."""
    return {
        "name": file.drive_path.rpartition("/")[2],
        "path": file.drive_path,
        "folder": folder,
        "drive_id": file.drive_id,
        "mime_type": file.mime_type,
        "created_time": file.created_time.isoformat(),
        "modified_time": file.modified_time.isoformat(),
    }
