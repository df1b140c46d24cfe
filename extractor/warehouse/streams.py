"""Opening a view's object as a seekable stream."""

import io
from typing import BinaryIO, cast

from extractor.cloud.objects import MissingObjectError
from extractor.cloud.ranges import RangeReader
from extractor.cloud.storage import Bucket
from extractor.store.views import ViewObject

FETCH_WHOLE_BYTES = 2**20
"""Up to this size, one call for all of an object is quicker than one for its index and one for each part."""


def open_object(pipeline: Bucket, stored: ViewObject) -> BinaryIO:
    """Open an object. A small one is fetched whole, and a big one in the ranges that are read."""
    if stored.size > FETCH_WHOLE_BYTES:
        return cast(BinaryIO, RangeReader(pipeline, stored.name, stored.size))
    if found := pipeline.read(stored.name):
        return io.BytesIO(found.data)
    raise MissingObjectError(
        "no_object", f"{pipeline.uri(stored.name)} has gone. Run `drive-extractor process` to make it again."
    )
