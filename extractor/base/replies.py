"""What every function answers with."""

from typing import Self

from pydantic import Field

from extractor.base.errors import DeadlineError, ExtractorError, InProgressError, NotReadyError
from extractor.base.models import Failure, Model, RunStatus


class Reply(Model):
    """The fields that all replies share. Those marked `exclude` steer the response and are not in it."""

    status: RunStatus
    message: str | None = None
    error: Failure | None = None
    http_status: int = Field(200, exclude=True)
    is_permanent: bool = Field(False, exclude=True)
    """It failed, and sending the request again would not help."""
    is_logged: bool = Field(False, exclude=True)
    """Its failure has been logged when it began, and so must not raise the alert again."""

    @property
    def ok(self) -> bool:
        return self.status in ("success", "skipped")

    def stopped_by(self, error: ExtractorError) -> Self:
        """A copy of this reply that reports the error."""
        return self.model_copy(
            update={
                "status": status_after(error),
                "error": Failure.of(error),
                "http_status": error.http_status,
                "is_permanent": error.is_permanent,
            }
        )


def status_after(error: ExtractorError) -> RunStatus:
    """The status of a run that this error has stopped."""
    if isinstance(error, InProgressError):
        return "in_progress"
    if isinstance(error, NotReadyError):
        return "not_ready"
    return "incomplete" if isinstance(error, DeadlineError) else "failed"


def unexpected(error: BaseException) -> ExtractorError:
    """Turn any exception into an `ExtractorError`.

    Of a library's exception only the type is kept, since its text may hold secrets.
    """
    if isinstance(error, ExtractorError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return DeadlineError("interrupted", "The run was interrupted. Run it again to go on.")
    return ExtractorError(
        "internal",
        f"Unexpected {type(error).__name__}. Run again; if it repeats, report it with the logged trace.",
    )
