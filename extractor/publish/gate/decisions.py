"""What the decisions in force say about a version and its holds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from extractor.publish.admissions import Admissions
from extractor.store.admissions import digest_of
from extractor.store.decisions import Action, Decision
from extractor.store.files import MirroredFile
from extractor.store.holds import FileName, Hold

_DATASET_WIDE_CODES = ("loses_column", "schema_conflict")
"""These are about a column of the dataset, so one `accept` covers every file."""


def in_force(decisions: Iterable[Decision]) -> list[Decision]:
    """Those that have not been undone."""
    decisions = list(decisions)
    undone = {decision.undoes for decision in decisions}
    return [each for each in decisions if each.action != "undo" and each.id not in undone]


def subject_digests(hold: Hold) -> set[str]:
    """Return the digests by which a decision refers to the columns or the check that a hold is about.

    A column's digest includes its dataset. A check's does not, since it is the same check in every dataset.
    """
    dataset = hold.dataset if hold.code in _DATASET_WIDE_CODES else None
    return {digest_of(hold.code, dataset, subject) for subject in hold.subjects}


class DecisionsInForce:
    """Looks up the decisions in force."""

    def __init__(self, decisions: Sequence[Decision], admissions: Admissions) -> None:
        self._admissions = admissions
        self._ever_accepted = {(it.file.drive_id, it.md5) for it in decisions if it.action == "accept"}
        self._by_file: dict[str, list[Decision]] = defaultdict(list)
        self._pairs: set[tuple[Action, frozenset[object]]] = set()
        self._accepted_subjects: set[str] = set()
        for decision in in_force(decisions):
            self._by_file[decision.file.drive_id].append(decision)
            if decision.action == "accept":
                self._accepted_subjects.update(decision.subjects)
            for other in decision.others:
                self._pairs.update((decision.action, pair) for pair in _pair_keys(decision.file, other))

    def has_pair(self, action: Action, one: FileName, other: FileName) -> bool:
        """Whether a person has decided so about two files that repeat each other, in whichever versions."""
        return bool(self._pairs) and any((action, pair) in self._pairs for pair in _pair_keys(one, other))

    def was_ever_accepted(self, file: MirroredFile) -> bool:
        """Whether this version has been accepted, even if that was undone."""
        return (file.drive_id, file.md5) in self._ever_accepted

    def rows_ignored(self, file: MirroredFile) -> Decision | None:
        """The decision that keeps all of a file's rows out, whatever its version."""
        return next((it for it in self._by_file.get(file.drive_id, ()) if it.action == "ignore_rows"), None)

    def dismissal(self, file: MirroredFile) -> Decision | None:
        """The decision that has dismissed this version."""
        return next(iter(self._about(file, "ignore")), None)

    def applied(self, name: FileName, file: MirroredFile, holds: Sequence[Hold]) -> list[Hold]:
        """The holds that no `accept` overrules. They are marked as ignored if a person has dismissed them."""
        left = [hold for hold in holds if not self._is_accepted(file, hold)]
        is_known_repeat = any(
            hold.code == "repeats" and self.has_pair("ignore", name, other)
            for hold in left
            for other in hold.others
        )
        if is_known_repeat or self.dismissal(file):
            return [replace(hold, state="ignored") if hold.state == "held" else hold for hold in left]
        return left

    def _is_accepted(self, file: MirroredFile, hold: Hold) -> bool:
        if not hold.can_be_accepted:
            return False
        subjects = subject_digests(hold)
        if hold.code in _DATASET_WIDE_CODES and subjects and subjects <= self._accepted_subjects:
            return True
        return any(
            hold.code in decision.codes and subjects <= set(decision.subjects)
            for decision in self._about(file, "accept")
        )

    def _about(self, file: MirroredFile, action: Action) -> list[Decision]:
        decisions = self._by_file.get(file.drive_id, ())
        counted = self._admissions.owned_by(file.drive_id)
        return [each for each in decisions if each.action == action and each.is_about(file.md5, counted)]


def _pair_keys(one: FileName, other: FileName) -> list[frozenset[object]]:
    """A pair is known by its Drive IDs, and by its paths, since an upload can take a file's place.

    Two files that had the same path are known by ID alone, or an inbox that reuses a name would be one pair.
    """
    by_id = frozenset[object]((one.drive_id, other.drive_id))
    by_path = frozenset[object](((one.folder, one.path), (other.folder, other.path)))
    return [by_id, by_path] if len(by_path) == len(by_id) else [by_id]
