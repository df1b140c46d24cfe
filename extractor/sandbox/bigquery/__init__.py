"""The few BigQuery calls and statements that the product uses, over DuckDB and in memory."""
