"""The SQL that picks each key's newest row, for the mode `merge`. BigQuery and DuckDB both run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal

from extractor.base.errors import DataError
from extractor.base.logs import log
from extractor.store.views import View
from extractor.tables.schema import Column, ColumnType, Schema
from extractor.warehouse.modes import BATCH, NEWNESS, POSITION, data_columns

_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(
    ("false", "f", "no", "n", "0"), "false"
)
_READERS: dict[str, Callable[[str], object]] = {
    "STRING": str,
    "BOOLEAN": lambda text: _BOOLEANS[text.lower()],
    "INTEGER": int,
    "NUMERIC": Decimal,
    "FLOAT": float,
    "DATE": date.fromisoformat,
    "TIME": time.fromisoformat,
    "DATETIME": datetime.fromisoformat,
    "TIMESTAMP": datetime.fromisoformat,
}


@dataclass(frozen=True)
class SqlDialect:
    """The few pieces of SQL that BigQuery and DuckDB spell differently."""

    quote: Callable[[str], str]
    type_name: Callable[[Column], str]
    parameter: Callable[[str], str]
    """Binds a text, and returns the SQL that stands for it."""


class MergeSql:
    """A view's `primary_key`, `order_by` and `delete_when` as SQL. Raises if they do not fit its columns.

    Wherever a method takes `rows`, that is a SELECT of data columns, `batch`, NEWNESS and POSITION.
    """

    def __init__(self, view: View, dialect: SqlDialect) -> None:
        self._view, self._dialect, shape = view, dialect, view.shape
        self._known = {column.name: column for column in data_columns(view)}
        self._keys = [_plain_column(view, self._known, name, "primary_key") for name in shape.primary_key]
        self._order_by = None
        if shape.order_by:
            self._order_by = _plain_column(view, self._known, shape.order_by, "order_by")
        self._is_delete = self._delete_condition()

    @property
    def deciding_columns(self) -> Schema:
        """The data columns that `newest` reads."""
        shape = self._view.shape
        names = {*shape.primary_key, shape.order_by, *shape.delete_when}
        return tuple(column for column in self._known.values() if column.name in names)

    @property
    def key_values(self) -> list[str]:
        """The expressions that are equal for the rows of one key. BigQuery does not group by a float."""
        quote = self._dialect.quote
        return [self._cast(key, "STRING") if key.type == "FLOAT" else quote(key.name) for key in self._keys]

    @property
    def is_shown(self) -> str:
        """A condition that holds for a row unless it deletes its key."""
        return f"NOT {self._is_delete}" if self._is_delete else "TRUE"

    def shown_rows(self, rows: str, columns: Sequence[str]) -> str:
        """A SELECT of each key's newest row, unless that row deletes the key."""
        chosen = ", ".join(map(self._dialect.quote, columns))
        return f"SELECT {chosen} FROM ({self.newest(rows)}) AS _extractor_newest WHERE {self.is_shown}"

    def newest(self, rows: str) -> str:
        """A SELECT of each key's newest row, even if that deletes the key."""
        quote, partition = self._dialect.quote, f"PARTITION BY {', '.join(self.key_values)}"
        order = [NEWNESS, POSITION.name]
        if order_by := self._order_by:
            order.insert(0, quote(order_by.name))
            if order_by.type == "BIGNUMERIC":  # DuckDB holds it as text, which would sort 9 after 10.
                order.insert(0, self._cast(order_by, "FLOAT"))
            if self._is_delete:
                # A delete with no `order_by` value ends all that came before it. So only the rows from the
                # last such delete on compete, and among those it loses to any other.
                is_ending = f"{self._is_delete} AND {quote(order_by.name)} IS NULL"
                rows = (
                    f"SELECT *, COUNT(CASE WHEN {is_ending} THEN 1 END) OVER ({partition} "
                    f"ORDER BY {NEWNESS}, {POSITION.name}) AS _extractor_endings "
                    f"FROM ({rows}) AS _extractor_all"
                )
                order.insert(0, "_extractor_endings")
        newest_first = ", ".join(f"{each} DESC NULLS LAST" for each in order)
        ranked = (
            f"SELECT *, ROW_NUMBER() OVER ({partition} ORDER BY {newest_first}) AS _extractor_rank "
            f"FROM ({rows}) AS _extractor_live"
        )
        # A file under another rule of the dataset may have rows without a key. Those replace no other row.
        lacks_key = " OR ".join(f"{quote(key.name)} IS NULL" for key in self._keys)
        return f"SELECT * FROM ({ranked}) AS _extractor_ranked WHERE _extractor_rank = 1 OR {lacks_key}"

    def _delete_condition(self) -> str | None:
        """A condition that holds for the rows that `delete_when` means. None if no row can be meant."""
        view, delete_when = self._view, self._view.shape.delete_when
        if absent := delete_when.keys() - self._known.keys():  # A first, full file often has no such column.
            log.warning(
                "No file of %s has the column %s, so delete_when drops no row.", view.dataset, min(absent)
            )
            return None
        marks = [
            _equals(view, _plain_column(view, self._known, name, "delete_when"), value, self._dialect)
            for name, value in delete_when.items()
        ]
        return f"COALESCE({' AND '.join(marks)}, FALSE)" if marks else None

    def _cast(self, column: Column, kind: ColumnType) -> str:
        return f"CAST({self._dialect.quote(column.name)} AS {self._dialect.type_name(Column('', kind))})"


def _equals(view: View, column: Column, value: bool | str, dialect: SqlDialect) -> str:
    """A condition that holds where the column has this value of `delete_when`."""
    name = dialect.quote(column.name)
    if isinstance(value, bool) and column.type in ("NUMERIC", "FLOAT"):
        return f"{name} = {int(value)}"  # As text, DuckDB would spell it 1.0 and BigQuery 1.
    if isinstance(value, bool):  # However the files spell it: true, Y or 1.
        spellings = [text for text, meaning in _BOOLEANS.items() if meaning == str(value).lower()]
        text = f"LOWER(CAST({name} AS {dialect.type_name(Column('', 'STRING'))}))"
        return f"{text} IN ({', '.join(map(dialect.parameter, spellings))})"
    try:
        typed = _READERS[column.type](value)
    except (LookupError, ValueError, ArithmeticError):
        raise DataError(
            "bad_merge",
            f"delete_when for {view.dataset} gives {column.name} a value that its type, {column.type}, "
            "cannot be compared with. Correct the value, or declare the column a string.",
        ) from None
    return f"{name} = CAST({dialect.parameter(str(typed))} AS {dialect.type_name(column)})"


def _plain_column(view: View, known: dict[str, Column], name: str, option: str) -> Column:
    """Find the column that an option names. Raises if there is none, or it is a record or a list."""
    column = BATCH if name == BATCH.name else known.get(name)
    if column is None or column.fields or column.mode == "REPEATED":
        problem = "is a record or a list" if column else "none of its files has"
        raise DataError(
            "bad_merge",
            f"{option} for {view.dataset} names the column {name}, which {problem}. Correct its "
            "[[dataset]] rule.",
        )
    return column
