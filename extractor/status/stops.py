"""Notes of the runs and ticks that stopped short, so that one listing finds them all.

A failed run also leaves a manifest, but finding that would mean listing every manifest ever written. A note
is an empty object's metadata. It lapses once a later batch or tick has succeeded.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from extractor.base.deadline import Deadline
from extractor.base.errors import ConflictError, ExtractorError, NotFoundError
from extractor.base.models import Failure, Model, RunStatus
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.cloud.storage import Bucket
from extractor.store import layout

if TYPE_CHECKING:
    from extractor.mirror.reply import ExtractReply
    from extractor.source.extract_request import ExtractRequest

NOTING_SECONDS = 5
_LONGEST_MESSAGE = 1500  # An object's metadata holds 8 KiB.


class Stop(Model):
    """Why and when a run or a tick stopped short."""

    status: RunStatus
    error: Failure
    execution_id: str | None = None
    time: datetime
    """When it stopped, by Cloud Storage's clock, so that it can be compared with a marker's time."""


def list_stops(pipeline: Bucket) -> dict[str, Stop]:
    """Read all notes with one listing. They are returned by object name."""
    return {
        each.name: Stop.model_validate({**each.metadata, "error": each.metadata, "time": each.created})
        for each in pipeline.list(layout.STOPS, need_md5=False)
    }


def note_run(cloud: Cloud, request: "ExtractRequest", reply: "ExtractReply") -> None:
    """Note a run that stopped short of its batch, or take the note back if no batch is needed any more."""
    if request.dry_run or request.file or not (reply.folder and reply.manifest):
        return
    name = layout.stopped_run(reply.folder)
    with _briefly(cloud) as pipeline:
        if reply.error:
            _write(pipeline, name, reply.error, status=reply.status, execution_id=reply.execution_id)
        elif reply.status == "skipped" and request.refresh and (stored := pipeline.stat(name)):
            pipeline.delete(name, if_generation=stored.generation)


@contextmanager
def noting_failed_tick(cloud: Cloud) -> Iterator[None]:
    """Note it if the monitor fails as a whole, as when Drive's credentials have lapsed."""
    try:
        yield
    except ExtractorError as error:
        if not isinstance(error, NotFoundError | ConflictError):  # `sync` was given a wrong folder.
            with _briefly(cloud) as pipeline:
                _write(pipeline, layout.STOPPED_TICK, Failure.of(error), status="failed")
        raise


@contextmanager
def _briefly(cloud: Cloud) -> Iterator[Bucket]:
    """Give the pipeline bucket with a short deadline, and ignore its errors.

    The bucket may be the very cause of the failure, which is logged in any case.
    """
    with suppress(ExtractorError):
        yield cloud.until(Deadline(NOTING_SECONDS)).pipeline


def _write(pipeline: Bucket, name: str, error: Failure, **facts: str) -> None:
    metadata = facts | {"code": error.code, "message": error.message[:_LONGEST_MESSAGE]}
    pipeline.write(name, if_generation=generation_of(pipeline.stat(name)), metadata=metadata)
