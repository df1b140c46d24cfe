"""What one delivered file may expand to."""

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


class Allowance:
    def __init__(self, path: str, size: int) -> None:
        self._path = path
        self._max_bytes = min(MAX_EXPANDED_BYTES, max(RATIO_FREE_BYTES, size * MAX_RATIO))
        self._bytes_by_depth: Counter[int] = Counter()
        self._members = 0
        self._entries = 0

    def metered(self, chunks: Chunks, depth: int) -> Chunks:
        for chunk in chunks:
            self._bytes_by_depth[depth] += len(chunk)
            self.expect_bytes(0, depth)
            yield chunk

    def expect_bytes(self, count: int, depth: int) -> None:
        if self._bytes_by_depth[depth] + count > self._max_bytes:
            raise DataError(
                "expands_too_far",
                f"{self._path} expands to more than {self._max_bytes / GIB:.3g} GiB, the limit for a file "
                "of its size. Deliver it as several smaller files.",
            )

    def expect_members(self, members: int, entries: int) -> None:
        if self._members + members > MAX_MEMBERS or self._entries + entries > MAX_ENTRIES:
            raise self.too_many_members()

    def too_many_members(self) -> DataError:
        return DataError(
            "too_many_members",
            f"{self._path} holds more than {MAX_MEMBERS:,} files or {MAX_ENTRIES:,} entries. "
            "Deliver it as several smaller archives.",
        )

    def count_entry(self, *, is_member: bool) -> None:
        self.expect_members(is_member, 1)
        self._members += is_member
        self._entries += 1

    def expect_depth(self, depth: int) -> None:
        if depth > MAX_LAYERS:
            raise DataError(
                "nested_too_deep",
                f"{self._path} has more than {MAX_LAYERS} layers of compression, archives and encryption. "
                "Deliver it with fewer.",
            )
