"""Snapshots of both buckets, as a release wrote them. They are never regenerated."""

import base64
import json
from pathlib import Path

from extractor.sandbox.content import Content
from extractor.sandbox.storage.objects import StoredObject


def read_snapshot(name):
    return [json.loads(line) for line in Path(__file__).with_name(name).read_text().splitlines()]


def restore(world, objects):
    for each in objects:
        content = Content(base64.b64decode(each["base64"]) if "base64" in each else each["text"].encode())
        world.storage.restore(
            StoredObject(each["bucket"], each["name"], each["generation"], content, each["properties"])
        )
