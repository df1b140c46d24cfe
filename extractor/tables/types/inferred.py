"""A column without a declared type. It joins three helpers, of which each has one job.

`Candidates` decides which types are still possible. `LookAlikes` can overrule it at the end, for codes that
look like fractions. `Remarks` decides nothing, and keeps what the report will say.
"""

from functools import partial

import pyarrow as pa

from extractor.tables.evidence import ColumnEvidence, Holds
from extractor.tables.schema import NUMBER_TYPES, Column
from extractor.tables.types import numbers
from extractor.tables.types.arrays import ARROW_TYPES, widen
from extractor.tables.types.candidates import Candidates
from extractor.tables.types.cells import Cells, count_nulls, reject_null_keys
from extractor.tables.types.context import ColumnPosition
from extractor.tables.types.leaves import CODE, ColumnNode, Render, RowFaults, RowOf, holds_codes, to_text
from extractor.tables.types.look_alikes import LookAlikes, Pair
from extractor.tables.types.remarks import Remarks
from extractor.tables.types.values import Text, Values

_NO_CELLS = Cells(pa.nulls(0))


class InferredLeaf(ColumnNode):
    def __init__(self, position: ColumnPosition) -> None:
        super().__init__(position)
        self._candidates = Candidates(position)
        self._look_alikes = LookAlikes()
        self._remarks = Remarks(position, self._look_alikes)
        self._holds: Holds = "nothing"
        self._has_literals = False

    def observe(self, values: Values, row_of: RowOf) -> Render:
        if self._is_decoded(values):
            return lambda column, faults: widen(values, ARROW_TYPES[column.type])
        text = to_text(values)
        self._has_literals |= text.has_literals
        cells = self._candidates.cells_of(text) if self._candidates.are_left else _NO_CELLS
        if cells.first_index is not None:
            self._learn_from(cells, row_of)
        elif self._holds == "nothing" and self.tidied(text.array).null_count < len(text):
            self._holds = "nulls"
        if not self._candidates.are_left and self._holds != "codes" and holds_codes(self.tidied(text.array)):
            self._holds = "codes"
        return partial(self._render, text, cells)

    def _learn_from(self, cells: Cells, row_of: RowOf) -> None:
        """Show a batch that has values to each helper."""
        first_kind, obstacle = self._candidates.narrow(cells)
        if first_kind:
            self._holds = "values"
            self._remarks.see_first(cells, first_kind, row_of)
        if obstacle is not None:
            value = cells.values[obstacle].as_py()
            self._remarks.see_obstacle(value, row_of(obstacle))
            if CODE.fullmatch(value):
                self._holds = "codes"
        if best := self._candidates.best:
            self._remarks.see_typed(cells.read(best))
            if best.unit:
                self._look_alikes.give_up()
            elif best.type in ("NUMERIC", "FLOAT") and not self._candidates.notation.has_point:
                self._look_alikes.see(cells.values, best.format or ".", row_of)
                if (pair := self._look_alikes.last_zero) and self._is_a_whole_key():
                    self._holds = "codes"
                    self._keep_as_text(pair)

    def finish(self) -> None:
        if self._candidates.are_doubtful:
            self._candidates.strike_out_all()
            self._remarks.see_doubt()
        if self._candidates.are_left and (pair := self._pair_of_codes()):
            self._keep_as_text(pair)

    def _pair_of_codes(self) -> Pair | None:
        """Two spellings of one number, if the column shows that they are different codes."""
        if self._look_alikes.are_codes():
            return self._look_alikes.pair
        is_in_a_key = any(map(self.position.is_among, self.position.context.identifying_columns))
        if self._look_alikes.are_accounts(is_in_a_key=is_in_a_key):
            return self._look_alikes.last_zero
        return None

    def _keep_as_text(self, pair: Pair) -> None:
        self._candidates.strike_out_all()
        self._remarks.see_codes(pair)
        self.position.context.reading_changes += 1

    def _is_a_whole_key(self) -> bool:
        """Whether this column alone is the `primary_key`, or is `unique`."""
        keys = self.position.context.identifying_columns
        return any(len(key) == 1 and self.position.is_among(key) for key in keys)

    def evidence(self) -> ColumnEvidence:
        best, notation = self._candidates.best, self._candidates.notation
        is_written_number = best and best.type in NUMBER_TYPES and not self._has_literals
        return ColumnEvidence(
            holds=self._holds,
            interpretations=self._candidates.interpretations(),
            padding=notation.padding if best else None,
            is_format_set=bool(best and notation.is_set_by_rule(best)),
            is_presumed=self._candidates.is_presumed,
            has_percent_signs=best.unit == "percent" if best and is_written_number else None,
            currency=notation.units.currency if best else None,
        )

    def _render(self, text: Text, cells: Cells, column: Column, faults: RowFaults) -> pa.Array:
        if self._candidates.best:
            reject_null_keys(cells, text, self.position, faults)
        if column.is_text:
            written = self.tidied(text.array)
            self._remarks.see_text(written)
            return written
        count_nulls(cells, self.position)
        if self._holds in ("nothing", "nulls"):
            return pa.nulls(len(text))
        typed = self.loadable(cells.read_each(self._candidates.form_for(column)))
        return widen(typed, ARROW_TYPES[column.type])

    def json_type(self, column: Column) -> pa.DataType:
        best = self._candidates.best
        needs_its_spelling = column.type == "STRING" or self.position.context.has_null_numbers
        if best is None or not self._has_literals or needs_its_spelling:
            return pa.string()
        kind = best.type
        if self._candidates.notation.has_point and kind in NUMBER_TYPES:
            return pa.float64() if kind == "FLOAT" else numbers.DECIMAL
        return ARROW_TYPES[kind if kind in ("INTEGER", "BOOLEAN") else "STRING"]

    def _is_decoded(self, values: Values) -> bool:
        """Whether a reader has followed `json_type`, and gives values that could strike out no form."""
        if not ((best := self._candidates.best) and isinstance(values, pa.Array)):
            return False
        return values.type == ARROW_TYPES[best.type] and numbers.floats_hold(values)

    def notes(self, column: Column) -> list[str]:
        return self._remarks.notes(column, self.evidence(), self._candidates.notation.units)
