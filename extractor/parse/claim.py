"""Swaps a file's outputs in. The report is the lock: whoever wrote it last may touch what it lists.

Each change looks at the object, confirms the claim, and then acts only on the generation that it saw. So a
run that stalls and wakes can never replace or delete its successor's outputs.
"""

from contextlib import suppress
from dataclasses import dataclass

from extractor.base.errors import PreconditionError
from extractor.base.threads import in_parallel
from extractor.cloud.objects import MissingObjectError, StoredObject, generation_of
from extractor.cloud.storage import Bucket
from extractor.parse.staging import Pending
from extractor.store import layout
from extractor.store.reports import Report, write_report

WRITES_AT_ONCE = 32

Found = tuple[Report, StoredObject]


def publish(bucket: Bucket, report: Report, outputs: list[Pending], earlier: Found | None) -> Report:
    """Raises `PreconditionError` if the report is no longer `earlier`, or is taken over on the way."""
    before = earlier[0] if earlier else None
    report = _with_names(report, outputs, before)
    generation = generation_of(earlier and earlier[1])
    if report.status == "failed" or not (report.outputs or report.retired):
        Claim(bucket, report, write_report(bucket, report, generation)).swap(outputs, before)
        return report
    intent = report.model_copy(update={"status": "publishing", "parts": [], "skipped": []})
    # Two deliveries of one file share a claim. If each took it from the other, neither might finish.
    shared = earlier and _same_intent(earlier[0], intent)
    stored = earlier[1] if earlier and shared else write_report(bucket, intent, generation)
    Claim(bucket, intent, stored).swap(outputs, before)
    write_report(bucket, report, stored.generation)
    return report


def _with_names(report: Report, outputs: list[Pending], before: Report | None) -> Report:
    names = [output.name for output in outputs]
    # After a failure the last good tables stay, unless a crash has left them half replaced.
    if report.status == "failed" and before and before.status != "publishing":
        names += [name for name in before.outputs if not name.startswith(layout.rejected(report.folder))]
    retired = {*before.outputs, *before.retired}.difference(names) if before else set()
    return report.model_copy(update={"outputs": sorted(names), "retired": sorted(retired)})


def _same_intent(one: Report, other: Report) -> bool:
    return (one.status, one.key, one.outputs) == (other.status, other.key, other.outputs)


@dataclass(frozen=True)
class Claim:
    bucket: Bucket
    report: Report
    stored: StoredObject

    def swap(self, outputs: list[Pending], before: Report | None) -> None:
        """Deletions come first: for a moment rows may be missing, and never doubled."""
        self.retire()
        known = set(before.outputs if before else ())
        in_parallel(lambda output: self._place(output, output.name in known), outputs, WRITES_AT_ONCE)

    def retire(self) -> None:
        in_parallel(self._remove, self.report.retired, WRITES_AT_ONCE)

    def _remove(self, name: str) -> None:
        while present := self.bucket.stat(name):
            self._confirm()
            with suppress(PreconditionError):
                self.bucket.delete(name, if_generation=present.generation)
                return

    def _place(self, output: Pending, expected: bool) -> None:
        present = self.bucket.stat(output.name) if expected else None
        while not (present and self._placed_under_claim(present)):
            if present:
                self._confirm()
            try:
                output.put(self.bucket, output.name, generation_of(present))
                return
            except MissingObjectError:  # Its staged copy has been cleared away.
                raise
            except PreconditionError:
                present = self.bucket.stat(output.name)

    def _placed_under_claim(self, present: StoredObject) -> bool:
        """It may since have been brought along to a wider schema, which must not be undone."""
        return present.metadata.get("key") == self.report.key and present.updated >= self.stored.updated

    def _confirm(self) -> None:
        if generation_of(self.bucket.stat(self.stored.name)) != self.stored.generation:
            raise PreconditionError("overtaken", f"Another run has taken {self.report.path} over.")
