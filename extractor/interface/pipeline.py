"""`Pipeline`: all that the commands do, for a program."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from extractor.base.deadline import Deadline
from extractor.base.errors import ExtractorError
from extractor.base.models import Failure
from extractor.base.replies import Reply
from extractor.base.triggers import checked_parameters
from extractor.cloud.clients import Cloud
from extractor.config.settings import settings_from_keywords
from extractor.interface import steps
from extractor.status.hooks import notifying_afterwards

if TYPE_CHECKING:
    import pyarrow as pa
    from google.auth.credentials import Credentials

    from extractor.flow.decide import DecisionReply
    from extractor.flow.local_reading import Progress
    from extractor.flow.preview import Preview
    from extractor.flow.process import ProcessOutcome
    from extractor.flow.replies import ProcessReply
    from extractor.interface.sync_reply import SyncReply
    from extractor.mirror.repair import Repairs
    from extractor.mirror.reply import ExtractReply, Tally
    from extractor.mirror.verify import Verification
    from extractor.monitor.reply import MonitorReply
    from extractor.status.batches import BatchListing
    from extractor.status.summary import Summary
    from extractor.warehouse.summary import TableSummary


class RunError(ExtractorError):
    """A run has stopped short. `reply` is what it would have returned, and says how far it came."""

    reply: Reply


class Pipeline:
    """One Drive folder, its two buckets and their tables.

    The settings are those of the commands: the environment, `.env` and extractor.toml. A keyword such as
    `parent_folder=...` overrides one. `credentials` are google-auth's, and take the place of Application
    Default Credentials.

    Each method returns what its command prints with `--json`, and raises `ExtractorError` if it cannot do its
    work. A held file is no such error: the reply lists it, and has `ok` false.
    """

    def __init__(self, *, credentials: "Credentials | None" = None, **settings: Any) -> None:
        self.settings = settings_from_keywords(settings, credentials)

    @cached_property
    def cloud(self) -> Cloud:
        """The clients, which all calls share. They connect when they are first used."""
        return Cloud.connect(self.settings)

    def sync(
        self, folder: str | None = None, *, wait_for_quiet: bool = False, tally: "Tally | None" = None
    ) -> "SyncReply":
        """Take whatever is new in Drive to the tables, for one folder or for all.

        With `wait_for_quiet`, a folder that has changed within SETTLE_SECONDS is left to a later call.
        """
        from extractor.interface.sync import sync

        with notifying_afterwards(self.cloud, "command"):
            reply = sync(self.cloud, folder, wait_for_quiet, tally)
        _raise_if_stopped(reply)
        return reply

    def extract(
        self,
        folder: str | None = None,
        *,
        refresh: bool = False,
        file: str | None = None,
        dry_run: bool = False,
        tally: "Tally | None" = None,
    ) -> "ExtractReply":
        """Mirror one folder, and make no tables. One that has a batch is skipped, unless `refresh` is set."""
        from extractor.source.extract_request import ExtractRequest

        values = {"target_child_folder": folder, "refresh": refresh, "file": file, "dry_run": dry_run}
        request = checked_parameters(ExtractRequest, values)
        reply = steps.extract(self.cloud, request, datetime.now(UTC), "command", tally)
        if reply.error:
            raise _run_error(reply, reply.error)
        return reply

    def monitor(self) -> "MonitorReply":
        """Mirror each new or changed folder that has gone quiet, and make no tables."""
        return steps.monitor(self.cloud, "command")

    @overload
    def process(self, folder: str) -> "ProcessReply": ...

    @overload
    def process(self, folder: None = None) -> "list[ProcessReply]": ...

    def process(self, folder: str | None = None) -> "ProcessReply | list[ProcessReply]":
        """Bring the tables up to date with the mirrored files and the rules, for one folder or for all."""
        outcome = self.process_in_detail(folder)
        replies = outcome.replies[:1] if folder else outcome.replies
        for reply in replies:
            _raise_if_stopped(reply)
        if outcome.warehouse_failures:
            failure = next(iter(outcome.warehouse_failures.values()))
            raise ExtractorError(failure.code, failure.message)
        return replies[0] if folder else replies

    def process_in_detail(
        self, folder: str | None = None, progress: "Progress | None" = None
    ) -> "ProcessOutcome":
        """`process` for a screen: it also tells of changed columns, and returns each folder's failure."""
        from extractor.flow import process

        with notifying_afterwards(self.cloud, "command"):
            if folder is None:
                return process.sweep(self._within_deadline(), progress, by_command=True)
            return process.process(self._within_deadline(), folder, progress, by_command=True)

    def preview(self, folder: str | None = None) -> "Preview":
        """What `process` would change. This is `process --dry-run`."""
        from extractor.flow.preview import preview

        return preview(self._within_deadline(), folder)

    def accept(
        self,
        folder: str,
        path: str | None = None,
        *,
        why: str | None = None,
        undo: bool = False,
        dry_run: bool = False,
        md5: str | None = None,
    ) -> "DecisionReply":
        """Admit a held file, or all of a folder's, and close the questions about them.

        With `md5`, nothing is decided unless that is still the file's version.
        """
        return self._decide(
            action="accept", folder=folder, path=path, why=why, undo=undo, dry_run=dry_run, md5=md5
        )

    def ignore(
        self,
        folder: str,
        path: str | None = None,
        *,
        rows: bool = False,
        why: str | None = None,
        undo: bool = False,
        dry_run: bool = False,
        md5: str | None = None,
    ) -> "DecisionReply":
        """Dismiss a held file, or all of a folder's. With `rows`, take a counted file's rows out instead."""
        action = "ignore_rows" if rows else "ignore"
        return self._decide(
            action=action, folder=folder, path=path, why=why, undo=undo, dry_run=dry_run, md5=md5
        )

    def _decide(self, **fields: Any) -> "DecisionReply":
        from extractor.flow.decide import DecisionRequest, decide

        request = DecisionRequest(**fields)
        if request.dry_run:
            return decide(self._within_deadline(), request)
        with notifying_afterwards(self.cloud, "command"):
            return decide(self._within_deadline(), request)

    def status(self, name: str | None = None) -> "Summary":
        """All that needs a person, or only what may concern the folder or dataset of this name."""
        from extractor.status.summary import summarise

        return summarise(self.cloud, name)

    def batches(
        self,
        folder: str | None = None,
        *,
        file: str | None = None,
        with_files: bool = True,
        with_all_batches: bool = False,
    ) -> "BatchListing":
        """Each folder's state, batches and files. `file` is a pattern such as `orders*`."""
        from extractor.status.batches import list_batches

        return list_batches(
            self.cloud, folder, file, with_files=with_files, with_all_batches=with_all_batches
        )

    def tables(self, dataset: str | None = None) -> "list[TableSummary]":
        """The columns, files and number of rows of one dataset, or of each."""
        from extractor.warehouse.summary import summarise

        return summarise(self.cloud, dataset)

    def query(self, sql: str) -> "pa.Table":
        """Run DuckDB's SQL, in which each dataset is a table."""
        import pyarrow as pa

        with self.query_in_batches(sql) as batches:
            return pa.table({}) if batches is None else batches.read_all()

    @contextmanager
    def query_in_batches(self, sql: str) -> Iterator["pa.RecordBatchReader | None"]:
        """`query` for more rows than fit in memory. It gives None for a statement that has no result."""
        from extractor.warehouse.query import run_query

        with run_query(self.cloud.pipeline, sql) as batches:
            yield batches

    def verify(self, folder: str, *, read: bool = False) -> "Verification":
        """Check both buckets against a folder's latest manifest. `read` also hashes every object."""
        from extractor.mirror.verify import verify

        return verify(self.cloud, folder, read)

    def repair(self, folder: str) -> "Repairs":
        """Put back a folder's marker and manifests, if they are missing or damaged."""
        from extractor.mirror.repair import repair

        return repair(self.cloud, folder)

    def _within_deadline(self) -> Cloud:
        return self.cloud.until(Deadline(self.settings.command_seconds))


def _raise_if_stopped(reply: "ProcessReply | SyncReply") -> None:
    if reply.error and not reply.is_held:
        raise _run_error(reply, reply.error)


def _run_error(reply: Reply, failure: Failure) -> RunError:
    error = RunError(failure.code, failure.message)
    error.reply, error.http_status, error.is_permanent = reply, reply.http_status, reply.is_permanent
    return error
