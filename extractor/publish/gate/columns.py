"""Reasons that concern a file's columns: one that has gone, and amounts in another currency."""

from collections import defaultdict
from collections.abc import Iterator

from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.reason import DatasetContext, Reason
from extractor.store.holds import Hold
from extractor.store.readings import ParsedTable
from extractor.tables.currencies import same_currency
from extractor.tables.evidence import leaves

ENOUGH_ROWS = 10
"""With fewer, a column may have been filled by chance."""


class LosesColumn(Reason):
    """Finds the columns that every counted file fills, and that a newcomer lacks or leaves empty."""

    code = "loses_column"

    def __init__(self, context: DatasetContext) -> None:
        super().__init__(context)
        self._by_filled: dict[frozenset[str], list[tuple[Contribution, int]]] = defaultdict(list)
        """The counted tables' rows, grouped by the columns that those tables fill. Most fill the same."""
        self._filled: dict[object, frozenset[str]] = {}

    def note(self, counted: Contribution) -> None:
        for table in counted.tables.values():
            if table.evidence and (rows := table.rows - table.deletes):
                self._by_filled[self._filled_by(table)].append((counted, rows))

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        usual = self._usual_columns()
        for position, table in newcomer.tables.items():
            if not table.evidence or table.rows == table.deletes:
                continue
            with_values = {column.name for column in self.own_columns(table) if not column.abstains}
            if lost := sorted(usual - with_values):
                yield Hold(
                    code=self.code,
                    message=f"{table.where}It has no values for {', '.join(lost)}, which the other files "
                    "and versions all fill.",
                    advice="If a heading was only renamed, map it back with `rename` in a [[file]] rule. If "
                    "the column has gone for good, `accept` the file once.",
                    table=position,
                    subjects=tuple(lost),
                )

    def _filled_by(self, table: ParsedTable) -> frozenset[str]:
        """Return the names of the columns in which nearly all of a table's rows have a value."""
        key = table.evidence, table.sparse_columns, table.filled_columns
        if key not in self._filled:
            with_values = (column.name for column in self.own_columns(table) if not column.abstains)
            self._filled[key] = frozenset(filter(table.fills, with_values))
        return self._filled[key]

    def _usual_columns(self) -> frozenset[str]:
        """Return the columns that every counted table fills, or none if those have too few rows to tell."""
        usual: frozenset[str] | None = None
        seen = 0
        for filled, tables in self._by_filled.items():
            for rows in (rows for counted, rows in tables if counted.counts):
                usual = filled if usual is None else usual & filled
                seen += rows
                if seen >= ENOUGH_ROWS:  # The rest of this group can change nothing.
                    break
            if usual is not None and not usual:
                break
        return usual if usual and seen >= ENOUGH_ROWS else frozenset()


class OtherCurrency(Reason):
    """Finds amounts whose currency is not that of the counted files with the same captures."""

    code = "schema_conflict"

    def __init__(self, context: DatasetContext) -> None:
        super().__init__(context)
        self._users: dict[tuple[str, str], dict[str, list[Contribution]]] = defaultdict(dict)
        """The contributions that have amounts in each currency, by captures and column."""
        self._currencies: dict[str | None, list[tuple[str, str]]] = {}

    def note(self, counted: Contribution) -> None:
        for table in counted.tables.values():
            for path, currency in self._currencies_of(table):
                self._users[table.captures, path].setdefault(currency, []).append(counted)

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        own: dict[tuple[str, str], str] = {}
        for position, table in newcomer.tables.items():
            for path, currency in self._currencies_of(table):
                users = self._users[table.captures, path]
                in_use = [each for each in users if any(user.counts for user in users[each])]
                in_use.append(own.setdefault((table.captures, path), currency))
                if other := next((each for each in in_use if not same_currency(each, currency)), None):
                    yield Hold(
                        code=self.code,
                        message=f"{table.where}Column {path} is in {other}, but here it is in {currency}.",
                        advice="If both are right, give each currency a dataset of its own, or capture what "
                        "tells the files apart in the rule's `pattern` or `folder`.",
                        table=position,
                        subjects=(path,),
                    )

    def _currencies_of(self, table: ParsedTable) -> list[tuple[str, str]]:
        if table.evidence not in self._currencies:
            columns = leaves(self.evidence(table).columns)
            self._currencies[table.evidence] = [(path, it.currency) for path, it in columns if it.currency]
        return self._currencies[table.evidence]
