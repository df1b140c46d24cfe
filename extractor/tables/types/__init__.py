"""Finds the types that a table's columns can take, and gives their values in the types that are chosen.

Each column goes through three steps, which do not depend on one another's choices:

1. `observe` takes a batch of its values, and strikes out the `forms` that they do not fit.
2. `evidence` says what is left. From that and the types asked for, `evidence.file_schema_of` chooses a type.
3. The function that `observe` returned gives the batch in that type.

Where to change what:

- How values are written: `numbers`, `amounts` and `dates` list the forms, and `candidates` orders them.
- What only a whole column shows: `units` for its currency, and `look_alikes` for codes such as `4010.10`.
- Which decimal mark or order of day and month a column has: `notation`.
- What counts as null: the lists in `context`, which `cells` applies.
- What the report says about a column: `remarks`.
- The kinds of column: `inferred`, `declared` and `native`. `nodes` and `lists` nest them, and `row` is the
  top level.
- Speed alone: `fixed_point`, `wide` and `shapes` read large batches of amounts, and `sparse` rare JSON keys.
- Whether a single cell is a number, for the readers: `kinds`, which asks the same forms.
"""
