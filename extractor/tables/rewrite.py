"""Brings an earlier output along when its dataset's schema has widened."""

import base64
import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from extractor.config.rules import OutputFormat
from extractor.tables.arrays import arrow_schema, arrow_type, as_text, conform, fields_of, relist
from extractor.tables.failures import ParseError
from extractor.tables.inference.context import ERROR_CELLS, NULL_SPELLINGS
from extractor.tables.inference.declared import declared_forms
from extractor.tables.inference.forms import Form
from extractor.tables.inference.values import Number, spell
from extractor.tables.limits import MIB
from extractor.tables.readers.decoding import as_utf8, line_blocks
from extractor.tables.readers.table import BATCH_RECORDS
from extractor.tables.schema import Column, Schema, common_type
from extractor.tables.source import Output
from extractor.tables.writers import FileWriter

_JSON_NUMBERS = ("INTEGER", "NUMERIC", "BIGNUMERIC", "FLOAT")


def needs_rewrite(written: Schema, current: Schema, output_format: OutputFormat) -> bool:
    """Whether an output written under one schema fails to load, or to read alike, under the other."""
    if output_format == "parquet":
        return bool(arrow_schema(written) != arrow_schema(current))
    now = {column.name: column for column in current}
    return any(_json_differs(old, now[old.name]) for old in written if old.name in now and not old.empty)


def _json_differs(old: Column, new: Column) -> bool:
    same_spelling = old.type == new.type or (old.type in _JSON_NUMBERS and common_type(old, new) == new.type)
    same_shape = (old.mode == "REPEATED") == (new.mode == "REPEATED")
    return not (same_spelling and same_shape) or needs_rewrite(old.fields, new.fields, "jsonl")


def rewrite(
    stream: BinaryIO, output: Output, written: Schema, current: Schema, output_format: OutputFormat
) -> None:
    """Copy an output's rows under `current`, then close `output`; on any error, discard it.

    Parquet needs a seekable stream. Raises ParseError if a rule has declared a type that old values lack.
    """
    schema = arrow_schema(current)
    writer = FileWriter(output, schema, output_format)
    try:
        for rows in _read_parquet(stream) if output_format == "parquet" else _read_jsonl(stream, written):
            writer.write(conform(_retype_fields(rows, written, current), len(rows), schema))
        writer.close()
    except BaseException:
        writer.abandon()
        output.discard()
        raise


def _read_parquet(stream: BinaryIO) -> Iterator[pa.StructArray]:
    for batch in pq.ParquetFile(stream, buffer_size=8 * MIB, pre_buffer=False).iter_batches(
        use_threads=False
    ):
        yield batch.to_struct_array()


def _read_jsonl(stream: BinaryIO, written: Schema) -> Iterator[pa.StructArray]:
    lines = (line for block in line_blocks(as_utf8(stream, "utf-8")) for line in block.lines())
    while group := list(islice(lines, BATCH_RECORDS)):
        records = [json.loads(line, parse_float=Number) for line in group]
        yield _from_json(records, Column("", "RECORD", fields=written))


def _from_json(values: list[Any], column: Column) -> pa.Array:
    missing = pa.array([value is None for value in values], pa.bool_())
    if column.mode == "REPEATED":
        items = _from_json(
            [item for value in values for item in value or ()], replace(column, mode="NULLABLE")
        )
        return relist(
            pa.array([value and [None] * len(value) for value in values], pa.list_(pa.null())), items
        )
    if column.fields:
        members = [
            _from_json([(value or {}).get(field.name) for value in values], field) for field in column.fields
        ]
        return pa.StructArray.from_arrays(members, [field.name for field in column.fields], mask=missing)
    if column.type == "BYTES":
        return pa.array([None if value is None else base64.b64decode(value) for value in values], pa.binary())
    text = pa.array([None if value is None else spell(value) for value in values], pa.string())
    return (
        declared_forms("TIME", None)[0].convert(text)
        if column.type == "TIME"
        else text.cast(arrow_type(column))
    )


def _retype_fields(rows: pa.StructArray, written: Schema, current: Schema) -> dict[str, pa.Array]:
    arrays, now = fields_of(rows), {column.name: column for column in current}
    return {old.name: _retype(arrays[old.name], old, now[old.name]) for old in written if old.name in now}


def _retype(array: pa.Array, old: Column, new: Column) -> pa.Array:
    if old.mode == new.mode == "REPEATED":
        return relist(
            array, _retype(array.flatten(), replace(old, mode="NULLABLE"), replace(new, mode="NULLABLE"))
        )
    if old.fields and new.fields:
        members = _retype_fields(array, old.fields, new.fields)
        return pa.StructArray.from_arrays(list(members.values()), list(members), mask=array.is_null())
    if old.empty and array.type != arrow_type(new):
        return pa.nulls(len(array))
    if new.type == "STRING" or common_type(replace(old, long=False), new) == new.type:
        return array
    return _reread(as_text(array), old, new)


def _reread(text: pa.Array, old: Column, new: Column) -> pa.Array:
    """Earlier values under a type that a rule has since declared."""
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(text, pa.array(["", *NULL_SPELLINGS, *ERROR_CELLS])), None, text)
    forms = _forms_for(new, was_text=old.type == "STRING")
    for form in forms:
        if (values := form.read(text)) is not None:
            return values
    misfits = text.filter(forms[-1].read_each(text).is_null()).drop_null()
    raise ParseError(
        "schema_conflict",
        f"Column {new.name} is to become {new.type}, but an earlier file has {{}}. Give the column a type "
        'that holds both in `types`, such as "string", or give the dataset a new name.',
        (misfits or text.drop_null())[0].as_py(),
    )


def _forms_for(new: Column, *, was_text: bool) -> list[Form]:
    """Only the dataset's own format may settle what is ambiguous."""
    if new.type in _JSON_NUMBERS:
        mark = new.format if was_text else "."
        return [form for form in declared_forms(new.type, None) if form.format in (None, mark)]
    return [form for form in declared_forms(new.type, new.format) if new.format or not form.reading]
