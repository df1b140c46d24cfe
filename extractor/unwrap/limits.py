"""The limits on what one file may expand to, which stop a zip bomb before it fills memory or a bucket."""

from collections import Counter

from extractor.base.errors import DataError
from extractor.unwrap.streams import Chunks

GIB = 1 << 30
MAX_EXPANDED_BYTES = 16 * GIB
MAX_RATIO = 500  # Tables compress 3 to 50 times.
RATIO_FREE_BYTES = GIB
MAX_MEMBERS = 10_000
MAX_ENTRIES = 100_000  # With folders and clutter.
MAX_ZIP_DIRECTORY_BYTES = 32 << 20  # Room for that many entries, with long names.
MAX_LAYERS = 8
MAX_NAME_LENGTH = 1024


class Limits:
    """Counts what comes out of one file, and raises a `DataError` when that is too much.

    Bytes are counted for each depth of wrapping apart, so that a `.tar.gz` does not count twice.
    """

    def __init__(self, path: str, size: int) -> None:
        self._path = path
        self._max_bytes = min(MAX_EXPANDED_BYTES, max(RATIO_FREE_BYTES, size * MAX_RATIO))
        self._bytes_by_depth: Counter[int] = Counter()
        self._members = 0
        self._entries = 0

    def metered(self, chunks: Chunks, depth: int) -> Chunks:
        """Pass the chunks on, counting their bytes."""
        for chunk in chunks:
            self._bytes_by_depth[depth] += len(chunk)
            self.check_bytes(0, depth)
            yield chunk

    def check_bytes(self, count: int, depth: int) -> None:
        """Raise if `count` more bytes would be too many. An archive's stated sizes are so refused early."""
        if self._bytes_by_depth[depth] + count > self._max_bytes:
            raise DataError(
                "expands_too_far",
                f"{self._path} expands to more than {self._max_bytes / GIB:.3g} GiB, the limit for a file "
                "of its size. Deliver it as several smaller files.",
            )

    def check_members(self, members: int, entries: int) -> None:
        """Raise if this many more members or entries would be too many."""
        if self._members + members > MAX_MEMBERS or self._entries + entries > MAX_ENTRIES:
            raise self.too_many_members()

    def too_many_members(self) -> DataError:
        return DataError(
            "too_many_members",
            f"{self._path} holds more than {MAX_MEMBERS:,} files or {MAX_ENTRIES:,} entries. "
            "Deliver it as several smaller archives.",
        )

    def count_entry(self, *, is_member: bool) -> None:
        members = 1 if is_member else 0
        self.check_members(members, 1)
        self._members += members
        self._entries += 1

    def check_name(self, name: str) -> None:
        if len(name) > MAX_NAME_LENGTH:
            raise DataError(
                "name_too_long",
                f"{self._path} holds a file whose path is over the limit of {MAX_NAME_LENGTH:,} characters. "
                "Give it a shorter name.",
            )

    def check_depth(self, depth: int) -> None:
        if depth > MAX_LAYERS:
            raise DataError(
                "nested_too_deep",
                f"{self._path} has more than {MAX_LAYERS} layers of compression, archives and encryption. "
                "Deliver it with fewer.",
            )
