"""A last row labelled `Total` may sum the table, or be data about a firm of that name."""

import math

import pyarrow as pa

from extractor.tables.failures import ParseError, quoted
from extractor.tables.inference import numbers
from extractor.tables.inference.leaves import to_text
from extractor.tables.inference.nodes import Node, keys_of
from extractor.tables.inference.row import Row
from extractor.tables.readers.table import RowBlock


def leaves_out_totals(batch: RowBlock, row: Row, notes: list[str]) -> bool:
    cells = [to_text(values).array[0].as_py() or "" for values in batch.columns]
    filled = [
        (row.nodes.get(key), cell.strip())
        for key, cell in zip(keys_of(batch.names), cells, strict=True)
        if cell
    ]
    (label_node, _), *figures = filled
    line, text = batch.lines()[0], ", ".join(cells)
    label_is_no_value = label_node is not None and label_node.column().type != "STRING"
    if label_is_no_value or any(node and _adds_up(node, cell) for node, cell in figures):
        notes.append(f"Left out the totals at line {line:,}: {quoted(text)}. `footer_rows = 0` keeps them.")
        return True
    if figures and len(filled) < sum(bool(name) for name in batch.names):
        raise ParseError(
            "unclear_footer",
            f"Line {line:,} holds {{}}, which looks like totals but is not the sum of its columns. "
            "Set footer_rows = 1 to leave it out, or footer_rows = 0 to keep it.",
            text,
        )
    notes.append(
        f"Kept line {line:,} as data, as it is no sum: {quoted(text)}. `footer_rows = 1` leaves it out."
    )
    return False


def _adds_up(node: Node, cell: str) -> bool:
    total = node.place.context.tally.sums.get(node.place.path)
    readings = (form.read(pa.array([cell])) for form in numbers.declared_forms("FLOAT"))
    return bool(total) and any(
        value and math.isclose(value[0].as_py(), total or 0, rel_tol=1e-4) for value in readings
    )
