"""Tells by their names whether two files are one table that was sent twice."""

import re

from extractor.tables.series import original_of

# Without `txt` and `log`, which are as often a note that comes with a table.
_TABLES = "csv|tsv|tab|psv|dat|xlsx|xlsm|xls|xlsb|ods|json|jsonl|ndjson|xml|avro|parquet|pq"
_WRAPPINGS = "gz|gzip|tgz|bz2|tbz2|xz|txz|zst|zstd|zip|tar|gpg|pgp|asc"
_FORMAT = re.compile(rf"\.(?:{_TABLES}|{_WRAPPINGS})(?:\.(?:{_WRAPPINGS}))*\Z")


def namesake_key(drive_path: str) -> str:
    """Equal for paths that differ only by letter case, copy marks and the format that a table comes in.

    `Sales (1).csv.gz`, `sales.xlsx` and `sales.zip` all give `sales.*`, while `sales.pdf` stays as it is.
    """
    return _FORMAT.sub(".*", original_of(drive_path))
