"""What the engine reads from and writes to. It may use both from helper threads, one call at a time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO, Literal, Protocol


@dataclass(frozen=True)
class Source:
    """One file, already unwrapped."""

    path: str
    """Its logical path, such as `2026/orders.csv`. The last part chooses the reader and names the dataset."""
    size: int | None
    open: Callable[[], BinaryIO]
    """Gives a fresh stream, at most twice; the engine closes it. Only Parquet input has to be seekable."""
    content_type: str | None = None
    """Drive's, for the rule's `content_type`. None skips that check."""
    metadata: Mapping[str, str | None] = field(default_factory=dict)
    """For `metadata_columns`: any of `rules.MetadataColumn`, with times in RFC 3339."""
    captured: Mapping[str, str] = field(default_factory=dict)
    """What `{name}` matched in the rule's patterns. Each becomes a text column."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass(frozen=True)
class Target:
    """One output of a file. The tables of one file always have different datasets."""

    kind: Literal["table", "rejected", "dump"]
    dataset: str
    extension: str = ""
    """`.parquet` or `.jsonl`; empty for a dump."""
    tab: str | None = None
    page: int | None = None
    """From 1, if the rule has `rows_per_file`."""
    name: str | None = None
    """A dump's file name. It holds no slash."""


class Output(Protocol):
    def write(self, data: bytes, /) -> object: ...

    def close(self) -> None:
        """The output is whole. It must stay unpublished until `parse_file` has returned."""

    def discard(self) -> None:
        """Drop it, whether open or closed. Its target may then be opened again."""


class Sink(Protocol):
    def open(self, target: Target, /) -> Output: ...
