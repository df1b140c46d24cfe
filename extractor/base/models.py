"""The base of everything that is stored or sent as JSON."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from extractor.base.errors import ExtractorError

RunStatus = Literal["success", "skipped", "incomplete", "in_progress", "not_ready", "failed"]


class Model(BaseModel):
    """Builds its validator when it is first used, so that importing it costs little."""

    model_config = ConfigDict(defer_build=True)


class Failure(Model):
    """An error as it is stored or sent: `code` is for programs, and `message` for people."""

    code: str
    message: str

    @classmethod
    def of(cls, error: ExtractorError) -> Self:
        return cls(code=error.code, message=error.message)
