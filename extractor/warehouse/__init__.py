"""The tables that analysts query, made from the committed views: in BigQuery, and in DuckDB for `query`.

`modes` and `merge` say which rows a table shows, once for both engines. `query` gives that to DuckDB,
which reads the objects through `filesystem`. `files` is the table `_files`.

Three words are used throughout:

- A *view* is one committed version of a dataset, as `store/views.py` stores it.
- A *source* is one table of one file in a view. Rows are added and removed a whole source at a time.
- A *turn* is one numbered change to a BigQuery table: a load of what is new, and then one script.

For BigQuery, `sync` finds the tables that are behind, and `update` takes each through these steps:

1. `plan` compares the view with the table's `ledger`.
2. `scratch` writes the new rows as objects, which `staging` loads into working tables.
3. `script` is the SQL that applies them in one transaction, made of `statements` and `merged_table`.
4. `progress` notes how far the table has come, for `status` and `tables`.
"""
