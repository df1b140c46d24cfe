"""Failures that a user can act on. Each message names the cause and the next step, and holds no secret."""


class ExtractorError(Exception):
    """`code` is stable, for programs; `message` is for people."""

    http_status = 500

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class SettingsError(ExtractorError):
    """The deployment is set up wrongly."""


class BadRequestError(ExtractorError):
    http_status = 400


class NotFoundError(ExtractorError):
    http_status = 404


class ConflictError(ExtractorError):
    http_status = 409


class InProgressError(ConflictError):
    """Another run holds the folder's lease."""


class NotReadyError(ConflictError):
    """READY_FILE is not in the folder yet."""


class DataError(ExtractorError):
    """The input cannot be used as it is. Trying again changes nothing."""

    http_status = 422


class ServiceError(ExtractorError):
    """Drive, Cloud Storage or Pub/Sub refused."""

    http_status = 502


class FileError(ServiceError):
    """One Drive file cannot be read; others may well be."""


class PreconditionError(ServiceError):
    """An object is no longer at the generation that a conditional call named."""


class TransientError(ServiceError):
    """The same call may succeed later."""

    http_status = 503


class DeadlineError(ExtractorError):
    """The run's time is up."""

    http_status = 503
