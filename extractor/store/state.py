"""Working state that is kept in one object between runs, and that can be lost without harm to any data."""

from typing import ClassVar, Self

from pydantic import Field

from extractor.base.logs import log
from extractor.cloud.storage import JSON, Bucket
from extractor.store.manifest import DamagedObjectError, Versioned


class StateObject(Versioned):
    """Base of such state. It is replaced by compare-and-swap."""

    object_name: ClassVar[str]
    if_lost: ClassVar[str]
    """What follows from starting afresh, as the end of a sentence."""

    generation: int = Field(0, exclude=True)
    """The object's generation when it was read, so that a write can tell if another has come since."""

    @classmethod
    def read(cls, pipeline: Bucket) -> Self:
        """Read the state. One that is missing or damaged counts as empty."""
        if not (found := pipeline.read(cls.object_name)):
            return cls()
        try:
            state = cls.from_bytes(found.data, found.uri)
        except DamagedObjectError:
            log.warning("%s is damaged, so %s.", found.uri, cls.if_lost)
            state = cls()
        state.generation = found.generation
        return state

    def write(self, pipeline: Bucket) -> None:
        """Store the state. Raises `PreconditionError` if another run has written it since it was read."""
        data = self.model_dump_json(exclude_none=True).encode()
        stored = pipeline.write(self.object_name, data, if_generation=self.generation, content_type=JSON)
        self.generation = stored.generation
