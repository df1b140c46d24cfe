"""Turns one file into typed tables. Only `publish` knows about buckets.

    engine.parse_file(source, rule, stored_schema, sink) -> FileResult

- `source`: `Source`, and the `Sink` that opens an `Output` for each `Target`.
- `results`: `FileResult`, with a `TableResult` for each table.
- `failures`: `ParseError`, whose `message` suits logs and whose `detail` may quote cells.
- `schema`: `Column`, `Schema`, `to_bigquery`, `from_bigquery` and `merge`.
- `rewrite`: `needs_rewrite` and `rewrite` bring an earlier output along to a wider schema.
- `pages`: `check_pages` counts a batch's API pages against `total_count_field`.
- `local`: the same for files on this machine, behind the `schema` and `parse` commands.
- `readers`: `reader_name` says, without opening it, whether a file has a reader.
"""
