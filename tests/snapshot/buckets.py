"""Snapshots of both buckets, as a release wrote them. They are never regenerated."""

import base64
import json
from pathlib import Path

from extractor.sandbox.content import Content
from extractor.sandbox.storage.objects import StoredObject


def read_snapshot(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def bytes_of(record):
    return base64.b64decode(record["base64"]) if "base64" in record else record["text"].encode()


def restore(world, objects):
    for each in objects:
        identity = each["bucket"], each["name"], each["generation"]
        world.storage.restore(
            StoredObject(
                *identity, Content(bytes_of(each)), each["properties"], each.get("metageneration", 1)
            )
        )
