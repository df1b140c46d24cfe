"""The HTTP functions: decode the trigger, make one call, encode the reply.

Each imports its own stage, so that none pays for another's libraries.
"""

from collections.abc import Callable
from functools import wraps

import flask
import functions_framework

from extractor.base.errors import ExtractorError
from extractor.base.logs import log, log_as_function
from extractor.base.replies import Reply, unexpected
from extractor.base.triggers import Parameters, Trigger, decode
from extractor.cloud.clients import Cloud
from extractor.config.settings import Settings, load_settings
from extractor.status.hooks import check_and_notify, notifying_afterwards
from extractor.status.stops import note_run, noting_failed_tick


def function(handle: Callable[[Trigger, Cloud], Reply]) -> Callable[[flask.Request], flask.Response]:
    @wraps(handle)
    def serve(request: flask.Request) -> flask.Response:
        log_as_function()
        trigger = None
        try:
            trigger = decode(request)
            reply = handle(trigger, _cloud())
        except Exception as error:
            cause = unexpected(error)
            reply = Reply(status="failed").stopped_by(cause)
            fields = {"status": reply.status, "code": cause.code}
            log.error("%s", cause, exc_info=not isinstance(error, ExtractorError), extra={"fields": fields})
        status = _acknowledged(reply) if trigger and trigger.from_pubsub else reply.http_status
        return flask.Response(
            reply.model_dump_json(exclude_none=True) + "\n", status, mimetype="application/json"
        )

    functions_framework.http(serve)
    return serve


def _cloud() -> Cloud:
    """Made on the first request, because the server forks after importing this module."""
    shared = flask.current_app.extensions
    if "cloud" not in shared:
        shared["cloud"] = Cloud.connect(load_settings(Settings))
    cloud: Cloud = shared["cloud"]
    return cloud


def _acknowledged(reply: Reply) -> int:
    """The HTTP status for Pub/Sub, which sends again whatever is not a 2xx: 200 if that would not help."""
    if reply.is_permanent and not reply.is_logged:
        fields = {"status": reply.status, "code": reply.error and reply.error.code}
        fields |= reply.model_dump(include={"execution_id", "folder"})
        log.error("The message is dropped: %s", reply.error and reply.error.message, extra={"fields": fields})
    return 200 if reply.is_permanent else reply.http_status


@function
def extract(trigger: Trigger, cloud: Cloud) -> Reply:
    from extractor.mirror import run
    from extractor.source.extract_request import ExtractRequest

    request = trigger.parameters(ExtractRequest)
    reply = run.extract(cloud, request, trigger.time, cloud.settings.deadline_seconds)
    note_run(cloud, request, reply)
    if not request.dry_run:
        check_and_notify(cloud, "function")
    return reply


@function
def transfer(trigger: Trigger, cloud: Cloud) -> Reply:
    from extractor.mirror import worker

    return worker.transfer(cloud, trigger.parameters(worker.TransferRequest))


@function
def preprocess(trigger: Trigger, cloud: Cloud) -> Reply:
    from extractor.flow import process

    is_sweep = not trigger.bucket_event() and trigger.parameters(process.ProcessRequest).sweep
    with notifying_afterwards(cloud, "sweep" if is_sweep else "function"):
        return process.on_trigger(cloud, trigger)


@function
def parse(trigger: Trigger, cloud: Cloud) -> Reply:
    from extractor.flow import process
    from extractor.store.jobs import Job

    reply = process.parse(cloud, trigger.parameters(Job))
    if reply.execution_id:  # Only the job that ends its round publishes, and so names a batch.
        check_and_notify(cloud, "function")
    return reply


@function
def monitor(trigger: Trigger, cloud: Cloud) -> Reply:
    from extractor.mirror.run import extract
    from extractor.monitor.tick import system_clock, tick

    trigger.parameters(Parameters)
    clock = flask.current_app.config.get("CLOCK", system_clock)
    with notifying_afterwards(cloud, "function"), noting_failed_tick(cloud):
        return tick(cloud, cloud.settings.deadline_seconds, extract, clock)
