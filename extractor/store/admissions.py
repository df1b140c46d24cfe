"""The record that a version of a file has been admitted to some datasets.

It goes into the archive, which nothing may change later. So whatever comes from inside a file, such as the
name of a tab, a column or a dataset, stands here only as a digest.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from extractor.store import layout
from extractor.store.files import MirroredFile

Formats = tuple[tuple[str, str], ...]
"""The digest of a column's path, and the date format or decimal mark that the column was read with."""


@lru_cache(maxsize=4096)
def digest_of(*names: str | None) -> str:
    return layout.digest(ascii(names))


@dataclass(frozen=True, slots=True)
class AdmittedTable:
    """One tab or member whose rows count."""

    table: str
    """The digest of its member and its tab."""
    dataset: str
    """The digest of its dataset."""
    formats: Formats = ()
    """The formats that it has borrowed from other files. It keeps them even if those files go."""
    rows: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Admission:
    """A version whose rows count."""

    folder: str
    file: MirroredFile
    owner: str
    """The Drive ID of the file that it counts for. That is its own, unless a held upload has replaced it."""
    tables: tuple[AdmittedTable, ...] | None
    """The tables that count. None stands for all of them, where a release without the gate published it."""
    loaded_at: datetime | None = None
    needs_review: bool = False
    """Whether the gate is to look again at whether anything would hold it now."""
    left_at: datetime | None = None
    """Set while its file is away from the folder, and its rows count nowhere: since when."""
    is_dropped: bool = False
    """Its rows will not come back with the file, as they do after a move. Only their number still matters."""

    @property
    def has_lapsed(self) -> bool:
        """Whether its rows have left the tables, so that it is only remembered."""
        return self.is_dropped or self.left_at is not None

    @property
    def listed_tables(self) -> tuple[AdmittedTable, ...]:
        """The tables that it lists. That of a release without the gate lists none, and `covers` them all."""
        return self.tables or ()

    def covers(self, dataset: str) -> bool:
        """Whether the version was admitted to this dataset."""
        return self.tables is None or any(each.dataset == digest_of(dataset) for each in self.tables)
