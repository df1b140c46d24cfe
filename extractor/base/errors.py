"""Failures that a user can act on. Each message names the cause and the next step, and holds no secret."""


class ExtractorError(Exception):
    """`code` is stable, for programs; `message` is for people."""

    http_status = 500
    is_permanent = False
    """Whether the same request would fail again until someone changes the input that it names.

    A Pub/Sub message that fails so is acknowledged. A fault of the deployment as a whole, such as a missing
    grant or a bad setting, is not permanent: its messages are sound, and must outlast the repair.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class SettingsError(ExtractorError):
    """The deployment is set up wrongly."""


class BadRequestError(ExtractorError):
    """The request's parameters are wrong."""

    http_status = 400
    is_permanent = True


class NotFoundError(ExtractorError):
    """What the request names does not exist."""

    http_status = 404
    is_permanent = True


class ConflictError(ExtractorError):
    """The request is at odds with what Drive or the buckets hold."""

    http_status = 409
    is_permanent = True


class InProgressError(ConflictError):
    """Another run holds the folder's lease."""

    is_permanent = False


class NotReadyError(ConflictError):
    """The delivery is still to come: READY_FILE is absent, or the day's folder is missing or empty."""

    is_permanent = False


class DataError(ExtractorError):
    """The input cannot be used as it is. Trying again changes nothing."""

    http_status = 422
    is_permanent = True


class ServiceError(ExtractorError):
    """Drive, Cloud Storage or Pub/Sub refused."""

    http_status = 502


class FileError(ServiceError):
    """One Drive file or subfolder cannot be read; others may well be."""

    is_permanent = True


class FileChangedError(FileError):
    """A Drive file changed or vanished after it was listed. The next listing will show how it is now."""

    is_permanent = False


class PreconditionError(ServiceError):
    """An object is no longer at the generation that a conditional call named."""


class TransientError(ServiceError):
    """The same call may succeed later."""

    http_status = 503


class DeadlineError(ExtractorError):
    """The run's time is up."""

    http_status = 503
