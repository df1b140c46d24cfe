"""Turns files into typed tables, and chooses a dataset's types. Nothing here knows about buckets.

    engine.parse_file(source, rule, wanted, sink) -> FileResult

- `source`: `Source`, and the `Sink` that opens an `Output` for each `Target`.
- `results`: `FileResult`, with a `TableResult` for each table.
- `failures`: `ParseError`, whose `message` suits logs and whose `detail` may quote cells.
- `schema`: `Column`, `Schema`, `to_bigquery` and `from_bigquery`.
- `evidence`: what one table says about its own types.
- `vote`: `objections` and `settle` choose a dataset's types from the evidence of all its tables.
- `pages`: `check_pages` counts a batch's API pages against `total_count_field`.
- `local`: the same for files on this machine, behind the `schema` and `parse` commands.
- `readers`: `reader_name` says, without opening it, whether a file has a reader.
"""
