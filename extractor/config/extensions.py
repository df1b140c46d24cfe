"""What a file's extension says about it: which reader takes it, or what it is wrapped in."""

from typing import Literal

Step = Literal["gzip", "bzip2", "xz", "zstd", "zip", "tar", "gpg"]

READER_EXTENSIONS = {
    "delimited": (".csv", ".tsv", ".tab", ".psv", ".dat"),
    "excel": (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "xml": (".xml",),
    "avro": (".avro",),
    "parquet": (".parquet", ".pq"),
    "text": (".txt", ".log"),
}

# Each suffix's wrapping, and the suffix of what is inside.
WRAPPING_SUFFIXES: dict[str, tuple[Step, str]] = {
    ".gz": ("gzip", ""),
    ".gzip": ("gzip", ""),
    ".tgz": ("gzip", ".tar"),
    ".bz2": ("bzip2", ""),
    ".tbz2": ("bzip2", ".tar"),
    ".xz": ("xz", ""),
    ".txz": ("xz", ".tar"),
    ".zst": ("zstd", ""),
    ".zstd": ("zstd", ""),
    ".zip": ("zip", ""),
    ".tar": ("tar", ""),
    ".gpg": ("gpg", ""),
    ".pgp": ("gpg", ""),
}
