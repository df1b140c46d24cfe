"""A column whose type the rule declares. A value that does not fit rejects its row."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from extractor.tables.evidence import ColumnEvidence, Holds, Interpretation
from extractor.tables.failures import quoted
from extractor.tables.schema import NUMBER_TYPES, Column, ColumnType
from extractor.tables.types import amounts, dates
from extractor.tables.types.arrays import ARROW_TYPES, widen
from extractor.tables.types.cells import Cells, count_nulls, reject_null_keys, without_nulls
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.conventions import Conventions
from extractor.tables.types.forms import DECLARED_BOOLEAN, Form, matches, only
from extractor.tables.types.leaves import ColumnNode, Fault, Render, RowFaults, RowOf, to_text
from extractor.tables.types.notation import Notation
from extractor.tables.types.values import Text, Values

DECLARED_TYPES: dict[str, ColumnType] = {
    "integer": "INTEGER",
    "decimal": "NUMERIC",
    "float": "FLOAT",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time": "TIME",
    "datetime": "DATETIME",
    "timestamp": "TIMESTAMP",
}


def declared_forms(kind: ColumnType, conventions: Conventions) -> Sequence[Form]:
    if kind in NUMBER_TYPES:
        return amounts.declared_forms(kind, conventions.currency_symbols)
    if kind in dates.ARROW_TYPES:
        return dates.declared_forms(kind, conventions)
    return [DECLARED_BOOLEAN if kind == "BOOLEAN" else dates.DECLARED_TIME]


class DeclaredLeaf(ColumnNode):
    """Reads a column by the form of its type that has failed on the fewest values."""

    def __init__(self, position: ColumnPosition, kind: ColumnType) -> None:
        super().__init__(position)
        self._kind, self._notation = kind, Notation(position)
        self._forms = list(declared_forms(kind, position.conventions))
        self._best = self._forms[:1]
        self._misfits = Counter[Form]()
        self._has_cells = self._has_values = self._is_long = self._is_final = False

    def observe(self, values: Values, row_of: RowOf) -> Render:
        text = to_text(values)
        cells = without_nulls(self._notation.under_the_rule(text), self.position)
        cells = Cells(_plain_digits(cells.values), cells.spellings)
        self._has_cells |= text.array.null_count < len(text)
        if not self._is_final and (index := cells.first_index) is not None:
            self._count_misfits(cells)
            is_newly_open = self._notation.compare(cells, self._best)
            if self._best[0].unit == "money":
                self._notation.units.see(Cells(only(cells.values, cells.read_each(self._best[0]).is_valid())))
            if not self._has_values or is_newly_open:
                index = self._first_disputed(cells, index)
                self.position.remember(
                    row_of(index), cells.values[index], "STRING" if is_newly_open else self._kind
                )
            self._has_values = True
            self._is_long |= self._kind in ("INTEGER", "NUMERIC") and cells.are_long
        return partial(self._render, text, cells)

    def _count_misfits(self, cells: Cells) -> None:
        """Count the values that each form cannot read, and drop the forms that can no longer be the best."""
        forms, misfits = self._notation.eligible(self._forms) or self._forms, self._misfits
        without_misfits: set[Form] = set()
        for form in forms:
            is_implied = not without_misfits.isdisjoint(form.includes)
            missed = 0 if is_implied else cells.read_each(form).null_count - cells.values.null_count
            misfits[form] += missed
            if not missed:
                without_misfits.add(form)
        fewest = min(misfits[form] for form in forms)
        most_allowed = fewest + self.position.context.rule.max_rejected_rows
        self._forms = [form for form in self._forms if misfits[form] <= most_allowed]
        earlier, self._best = self._best[0], [form for form in forms if misfits[form] == fewest]
        if self._has_values and _reads_otherwise(earlier, self._best[0]):
            self.position.context.reading_changes += 1

    def _first_disputed(self, cells: Cells, first: int) -> int:
        """The index of the first value that two forms read differently, or else `first`."""
        if len(rivals := self._notation.rivals(self._best)) < 2:
            return first
        return max(first, int(pc.index(pc.not_equal(*map(cells.read_each, rivals)), True).as_py()))

    def finish(self) -> None:
        self._is_final = True

    def _holds(self) -> Holds:
        if self._has_values:
            return "values"
        return "nulls" if self._has_cells else "nothing"

    def evidence(self) -> ColumnEvidence:
        rivals = self._notation.in_order(self._best) if self._has_values else []
        has_no_format = not rivals or (len(rivals) > 1 and not self._notation.rivals_differ)
        formats = [None] if has_no_format else [self._notation.format_of(form) for form in rivals]
        return ColumnEvidence(
            holds=self._holds(),
            interpretations=tuple(Interpretation(self._kind, format, self._is_long) for format in formats),
            padding=self._notation.padding,
            is_declared=True,
            is_format_set=self._notation.is_set_by_rule(self._best[0]),
            is_presumed=self._notation.usual(rivals) is not None,
            currency=self._notation.units.currency,
        )

    def notes(self, column: Column) -> list[str]:
        if self._notation.units.are_mixed:
            return [
                f"{self.position.path} holds more than one currency. Their symbols and codes are dropped."
            ]
        return []

    def _misfit(self, value: str) -> Fault:
        reason = f"{self.position.path} is declared {self._kind}, but holds {quoted(value)}"
        if self._kind in dates.ARROW_TYPES and any(map(str.isdigit, value)):
            reason += " (see `locale` and `date_format`)"
        return Fault(self.position.path, reason)

    def _render(self, text: Text, cells: Cells, column: Column, faults: RowFaults) -> pa.Array:
        declared = self.position.declared
        forms = [*self._notation.rivals(self._best), *self._best]
        typed = cells.read_each(next(form for form in forms if column.format in (None, form.format)))
        if typed.null_count > cells.values.null_count:
            for index in pc.indices_nonzero(pc.and_(typed.is_null(), cells.values.is_valid())).to_pylist():
                faults.setdefault(index, []).append(self._misfit(cells.values[index].as_py()))
        reject_null_keys(cells, text, self.position, faults)
        if column.is_text:
            written = self.tidied(text.array)
            is_required = declared and not declared.nullable
            return only(written, cells.values.is_valid()) if is_required else written
        count_nulls(cells, self.position)
        if not self._has_values:
            return pa.nulls(len(text))
        return widen(self.loadable(typed), ARROW_TYPES[column.type])


def _reads_otherwise(one: Form, other: Form) -> bool:
    return one.format != other.format or (one.unit == "percent") != (other.unit == "percent")


def _plain_digits(array: pa.Array) -> pa.Array:
    """Respell in ASCII the full-width digits of East Asian keyboards, and the typographic minus."""
    if not matches(array, ".*[−０-９].*").true_count:
        return array
    spelled = [
        value and unicodedata.normalize("NFKC", value).replace("−", "-") for value in array.to_pylist()
    ]
    return pa.array(spelled, pa.string())
