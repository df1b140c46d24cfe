"""What one call can parse. Each limit is far above real use; input past one is refused at once."""

from extractor.tables.failures import ParseError

MIB = 2**20
GIB = 2**30

FILE_BYTES = {
    "excel": 256 * MIB,
    "html": 256 * MIB,
    "fixed_width": 1 * GIB,
    "json": 2 * GIB,
    "avro": 1 * GIB,
    "jsonl": 4 * GIB,
}
OTHER_FILE_BYTES = 8 * GIB
XML_BYTES = 1 * GIB  # Checked once a table is found: a file with none is passed through.
WORKBOOK_EXPANDED_BYTES = 2 * GIB
SHEET_CELLS = 20_000_000
SHEET_ROWS = 1_048_576
WIDE_COLUMNS = 256
EMPTY_CELLS_OF_A_WIDE_TABLE = 2_000_000
EMPTY_CELLS_OF_AN_XLS = 5_000_000  # All of its tabs are in memory at once, and the one being read twice.
TABS = 500
ROW_BYTES = 32 * MIB
TOTALS = 200_000
# Records that each have a few keys out of thousands are nearly all empty cells once they are columns.
CELLS_FOR_A_VALUE = 2_000
NESTED_CELLS = 20_000_000
_FEW_CELLS = 10_000_000
ATTRIBUTES = 2_000
# A Parquet file stores a repeated value once. Past the first figure, it may expand by the second.
PARQUET_EXPANDED_BYTES = 256 * MIB
PARQUET_EXPANSION = 10_000
# These two are BigQuery's.
COLUMNS = 10_000
NESTING = 15

_CELLS_FOR_EACH_BYTE = 4


def too_large(what: str, limit: int) -> ParseError:
    return ParseError(
        "too_large", f"{what} is over the limit of {limit // MIB:,} MiB. Split it into smaller files."
    )


def row_too_long(
    line: int, remedy: str = "Check that the file has line ends and the right `reader`."
) -> ParseError:
    position = f"line {line:,}"
    message = f"The row at {position} is over the limit of {ROW_BYTES // MIB} MiB. {remedy}"
    return ParseError("row_too_long", message, position=position)


def too_many_columns(path: str = "") -> ParseError:
    remedy = (
        f'If the keys of {path} are data, keep it whole with types = {{ "{path}" = "json" }}.'
        if path
        else "Check `delimiter` or `data_field`, or keep fewer with `select`."
    )
    return ParseError("too_many_columns", f"The table is over the limit of {COLUMNS:,} columns. {remedy}")


def is_too_empty(rows: int, columns: int, size: int) -> bool:
    """Whether a table has far more cells than the `size` bytes that hold it could fill.

    Each cell costs time and memory, whether or not the file spells it out, and most of all in a wide table.
    """
    return rows * columns > _most_empty_cells(columns) + _CELLS_FOR_EACH_BYTE * size


def too_empty(what: str, columns: int) -> ParseError:
    return ParseError(
        "too_many_empty_cells",
        f"{what} has {columns:,} columns and hardly any values, and is over the limit of "
        f"{_most_empty_cells(columns):,} empty cells. Delete the columns and rows that are not used.",
    )


def _most_empty_cells(columns: int) -> int:
    return EMPTY_CELLS_OF_A_WIDE_TABLE if columns > WIDE_COLUMNS else SHEET_CELLS


def too_many_tabs() -> ParseError:
    return ParseError(
        "too_many_tabs",
        f"The workbook is over the limit of {TABS:,} tabs. Choose fewer with `sheet`, or split it.",
    )


def too_many_totals() -> ParseError:
    return ParseError(
        "too_many_totals",
        f"The table is over the limit of {TOTALS:,} rows that may be totals. Leave them out with "
        "`drop_rows`, or keep them all with footer_rows = 0.",
    )


def check_filling(cells: int, values: int, path: str = "") -> None:
    if cells > max(_FEW_CELLS, CELLS_FOR_A_VALUE * values):
        raise too_sparse(f"{CELLS_FOR_A_VALUE:,} cells for each value", path)


def too_sparse(limit: str, path: str) -> ParseError:
    remedy = (
        f'If the keys of {path} are data, keep it whole with types = {{ "{path}" = "json" }}.'
        if path
        else 'If the keys are data, export them as values, or keep each line whole with reader = "text".'
    )
    return ParseError(
        "too_sparse", f"The records have so many different keys that they pass the limit of {limit}. {remedy}"
    )


def too_deep(path: str = "") -> ParseError:
    remedy = f'Keep it whole with types = {{ "{path}" = "json" }}.' if path else "Flatten it at its source."
    return ParseError("too_deep", f"A value is nested over the limit of {NESTING} levels. {remedy}")
