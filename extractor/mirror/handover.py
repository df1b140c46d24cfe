"""Publishing an unfinished run's continuation, once its lease is released."""

from extractor.base.errors import ExtractorError
from extractor.cloud.clients import Cloud
from extractor.mirror.committer import STILL_CHANGING
from extractor.mirror.reply import ExtractReply
from extractor.source.extract_request import ExtractRequest

MAX_HOPS = 500
"""The largest object, 5 TiB, takes about 300 runs on one link."""
MAX_HOPS_WHILE_CHANGING = 3


def hand_over(
    cloud: Cloud, request: ExtractRequest, folder_id: str, reply: ExtractReply, progressed: bool
) -> ExtractReply:
    """Publish a continuation if this run advanced the work. Returns the reply, saying whether it did."""
    keeps_changing = reply.error is not None and reply.error.code == STILL_CHANGING
    topic = cloud.settings.extract_topic
    if not topic or request.dry_run:
        return reply.model_copy(update={"message": "What was verified is kept. Call again to go on."})
    if not progressed or request.hop >= (MAX_HOPS_WHILE_CHANGING if keeps_changing else MAX_HOPS):
        message = "Not continued, as the work is not advancing. Look at the logs, or raise DEADLINE_SECONDS."
        return reply.model_copy(update={"message": message})
    continuation = request.model_copy(update={"target_child_folder": folder_id, "hop": request.hop + 1})
    try:
        cloud.pubsub.publish(topic, [continuation.model_dump(mode="json", exclude_none=True)])
    except ExtractorError as error:
        return reply.model_copy(
            update={"message": f"The continuation was not published, so call again. {error}"}
        )
    return reply.model_copy(
        update={"message": "What was verified is kept. Another run goes on.", "http_status": 202}
    )
