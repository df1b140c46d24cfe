"""One version of a file, as the table stage knows it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class MirroredFile:
    """One version of a file, as a manifest records it."""

    path: str
    """Where it is stored, below `raw/<folder>/`."""
    drive_path: str
    """What it is called in Drive, from the child folder down. An export has its format's extension."""
    drive_id: str
    md5: str
    size: int
    archival_generation: int
    pipeline_generation: int
    mime_type: str
    export_mime_type: str | None = None
    created_time: datetime
    modified_time: datetime
    uploader: str | None = None
    is_removed: bool = False
    """It has left the folder. Such a file is listed only where a rule may keep its rows."""
    left_behind_at: datetime | None = None
    """Set if the folder was made again without this file, which keeps its rows: when it was last there."""
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    """Only for a version in a history: the commits that brought it and that ended it."""
    origin: tuple[str, str] | None = None
    """The folder and the path under which its bytes are stored, if it may have been moved or renamed since.
    """
    precedes: str | None = None
    """Set on a predecessor: the `id` of the held version in whose place its rows count."""

    @property
    def stored_as(self) -> str:
        """A key for these bytes within the folder's archive. It stays the same when the file is renamed."""
        return f"{self.archival_generation}/{self.origin[1] if self.origin else self.path}"

    @property
    def id(self) -> str:
        """A key for this entry within its folder. For a current version it is the path."""
        if self.precedes:
            return f"{self.precedes}\nbefore {self.md5}"
        return f"{self.path}\n{self.valid_from.isoformat()}" if self.valid_from else self.path

    @property
    def is_current(self) -> bool:
        """Whether this is the file's newest version, and not a predecessor or a version in a history."""
        return not (self.valid_from or self.precedes)

    @property
    def is_in_drive(self) -> bool:
        """Whether its folder holds this version, so that someone can still correct it."""
        return not (self.is_removed or self.left_behind_at or self.valid_from)
