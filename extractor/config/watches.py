"""`[[watch]]` tables: which downstream process hears of which new files."""

import re
from unicodedata import normalize

from pydantic import BaseModel, ConfigDict, Field

from extractor.config.patterns import name_matches


class Watch(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    process: str = Field(min_length=1)
    folder: str = "*"
    """A shell pattern for the child folder's name, in any letter case."""
    files: re.Pattern[str] = re.compile("")
    """A regular expression that is searched for in each new file's name."""
    topic: str | None = None

    def covers(self, *folder_names: str) -> bool:
        """Whether it applies to a child folder with any of these names."""
        return any(name_matches(name, self.folder) for name in folder_names)

    def wants(self, file_name: str) -> bool:
        """Whether a file's name matches, even if a Mac has stored an accent apart from its letter."""
        return bool(re.search(normalize("NFC", self.files.pattern), normalize("NFC", file_name)))
