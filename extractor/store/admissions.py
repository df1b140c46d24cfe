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
    """It is 0 in the records of releases that did not count them."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Admission:
    """A version whose rows count, or is *remembered* to have counted until its file left the folder."""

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
    """Since when its file has been away, if it is remembered. None while the file is back, but held."""
    rows_stay_out: bool = False
    """It is remembered only for its numbers of rows. Without this, the rows come back with a moved file."""

    @property
    def is_remembered(self) -> bool:
        """Whether its rows have left the tables with its file."""
        return self.rows_stay_out or self.left_at is not None

    @property
    def listed_tables(self) -> tuple[AdmittedTable, ...]:
        """The tables that it lists. That of a release without the gate lists none, and `covers` them all."""
        return self.tables or ()

    def covers(self, dataset: str) -> bool:
        """Whether the version was admitted to this dataset."""
        return self.tables is None or any(each.dataset == digest_of(dataset) for each in self.tables)
