"""The tables that analysts query, made from the committed views: in BigQuery, and in DuckDB for `query`."""
