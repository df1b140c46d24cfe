"""The rows that a merge's `delete_when` marks. They need nothing but their key and their mark."""

from collections.abc import Callable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from extractor.config.rules import FLAG_SPELLINGS, DatasetRule
from extractor.tables.types.arrays import as_text
from extractor.tables.types.leaves import RowFaults, no_value


def marked(batch: pa.RecordBatch, rule: DatasetRule, name_of: Callable[[str], str]) -> pa.BooleanArray | None:
    """Which rows of a batch are deletes. None if none can be. `name_of` gives a column's clean name."""
    marks = {name_of(name): value for name, value in rule.delete_when.items()}
    if not marks or not marks.keys() <= set(batch.schema.names):
        return None
    return reduce(pc.and_, (_equals(batch[name], value) for name, value in marks.items()))


def excuse(faults: RowFaults, is_delete: pa.BooleanArray, columns: list[str]) -> None:
    """Take back what was held against deletes for leaving these columns empty."""
    excused = set(map(no_value, columns))
    for index in [index for index in faults if is_delete[index].as_py()]:
        faults[index] = [fault for fault in faults[index] if fault not in excused]
        if not faults[index]:
            del faults[index]


def _equals(array: pa.Array, value: bool | str) -> pa.BooleanArray:
    spellings = next((each for each in FLAG_SPELLINGS.values() if str(value).lower() in each), ())
    if isinstance(value, bool) or pa.types.is_boolean(array.type):
        return pc.is_in(pc.ascii_lower(as_text(array)), pa.array(spellings, pa.string()))
    try:
        return pc.is_in(array, pa.array([value]).cast(array.type))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
        return pa.repeat(False, len(array))
