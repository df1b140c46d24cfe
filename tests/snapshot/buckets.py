"""Snapshots of both buckets, as a release wrote them. They are never regenerated."""

import base64
import json
from pathlib import Path

from extractor.sandbox.content import Content
from extractor.sandbox.storage.objects import SandboxObject


def read_snapshot(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def bytes_of(record):
    return base64.b64decode(record["base64"]) if "base64" in record else record["text"].encode()


def restore(world, objects):
    for each in objects:
        identity = each["bucket"], each["name"], each["generation"]
        world.storage.restore(
            SandboxObject(
                *identity, Content(bytes_of(each)), each["properties"], each.get("metageneration", 1)
            )
        )


def lost_fields(written, read, path=""):
    """The paths of the values in `written` that `read` lacks or has changed."""
    if isinstance(written, dict) and isinstance(read, dict):
        return [lost for key in written for lost in lost_fields(written[key], read.get(key), f"{path}.{key}")]
    if isinstance(written, list) and isinstance(read, list) and len(written) == len(read):
        return [lost for pair in zip(written, read, strict=True) for lost in lost_fields(*pair, path)]
    return [] if written == read else [path]
