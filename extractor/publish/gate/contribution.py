"""What one version of a file gives to one dataset."""

from dataclasses import dataclass, field
from datetime import datetime

from extractor.store.admissions import Formats
from extractor.store.files import MirroredFile
from extractor.store.holds import FileName, Hold
from extractor.store.readings import ParsedTable


@dataclass(eq=False, slots=True)
class Contribution:
    """The tabs or members of one version that belong to one dataset. They count together, or not at all."""

    folder: str
    file: MirroredFile
    dataset: str
    tables: dict[int, ParsedTable]
    """By position in the version's reading. It is empty if the version no longer has the dataset's tab."""
    counts: bool = False
    """Whether its rows are in the table. The gate sets it for what it admits, and clears it for what that
    replaces."""
    needs_review: bool = False
    """It counts, and is to be asked whether anything would hold it now."""
    is_back_from_move: bool = False
    """It counted nowhere during its move. So it counts again only if no other file has brought its rows."""
    rows_before_leaving: int = 0
    """How many rows went from the table when the file last left its folder, if it had another version."""
    was_held: bool = False
    """It does not count, and an earlier commit has held it."""
    is_frozen: bool = False
    """Its rows cannot be read again, so their types can only widen."""
    formats: dict[int, Formats] = field(default_factory=dict)
    """For each table, the formats that it was admitted with."""
    predecessor: "Contribution | None" = None
    """The file's earlier rows, which count until this is admitted."""
    holds: list[Hold] = field(default_factory=list)

    @property
    def name(self) -> FileName:
        return FileName.of(self.folder, self.file)

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables.values())

    @property
    def is_waiting(self) -> bool:
        """Whether it is yet to be judged. A predecessor never is: rows that have gone do not come back."""
        return not (self.counts or self.holds or self.file.precedes)

    @property
    def age(self) -> tuple[datetime, int, str, str]:
        """Sorts the file that came to Drive first before the others. In a tie, a copy has the longer name."""
        return self.file.created_time, len(self.file.drive_path), self.folder, self.file.id

    def replaces(self, other: "Contribution") -> bool:
        """Whether the other is this very file, in this version or an earlier one."""
        return other is self or other is self.predecessor

    def admit(self) -> None:
        self.counts = True
        if self.predecessor:
            self.predecessor.counts = False
