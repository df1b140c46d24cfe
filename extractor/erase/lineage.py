"""Follows files from folder to folder, and from each upload to those that had its stored path."""

from collections.abc import Callable, Iterable
from functools import cache

from extractor.erase.holdings import Holdings


class Lineage:
    """Works on what `holdings` has last found. Make a new one after each look."""

    def __init__(self, holdings: Holdings) -> None:
        self._holdings, self._traces = holdings, cache(holdings.traces)

    def with_corrections(self, drive_ids: set[str]) -> set[str]:
        """These files, and the uploads that they replaced or that replaced them, in whichever folder.

        A file that had moved on was not replaced by the next one of its name. Otherwise, all the files that
        have passed through one inbox would count as one.
        """

        def neighbours(folder: str, found: set[str]) -> Iterable[str]:
            self._traces(folder)  # This reads its manifests.
            pairs = self._holdings.replacements(folder)
            return (each for pair in pairs if not found.isdisjoint(pair) for each in pair)

        return self._spread(drive_ids, neighbours)

    def heirs(self, drive_ids: set[str]) -> set[str]:
        """The folders that may show these files' rows as stale.

        A failing upload inherits the rows at its stored path and takes them along when it moves. There the
        next one can inherit them, any number of times.
        """

        def neighbours(folder: str, found: set[str]) -> Iterable[str]:
            traces = self._traces(folder)
            paths = {trace.path for trace in traces if trace.drive_id in found}
            return (trace.drive_id for trace in traces if trace.path in paths)

        return self._holdings.folders_with(self._spread(drive_ids, neighbours))

    def _spread(self, drive_ids: set[str], neighbours: Callable[[str, set[str]], Iterable[str]]) -> set[str]:
        """Add the files' neighbours in each folder that has held them, then theirs, until none is new."""
        found, new = set(drive_ids), drive_ids
        while new:
            folders = self._holdings.folders_with(new)
            new = {each for folder in folders for each in neighbours(folder, new)} - found
            found |= new
        return found
