"""Finds the types that a table's columns can take, and gives their values in the types that are chosen.

Each column goes through three steps, which do not depend on one another's choices:

1. `observe` takes a batch of its values, and strikes out the `forms` that they do not fit.
2. `evidence` says what is left. From that and the types asked for, `evidence.typing_of` chooses a type.
3. The function that `observe` returned gives the batch in that type.

`numbers` and `dates` list the forms. `inferred`, `declared` and `native` are the kinds of column,
`nodes` nests them, and `row` is the top level.
"""
