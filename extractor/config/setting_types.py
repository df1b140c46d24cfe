"""The types of settings that need more than pydantic's own checks, each with advice for a wrong value."""

import json
import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, SecretStr
from pydantic_settings import NoDecode

from extractor.config.formats import FileType


def _bucket(value: str) -> str:
    name = value.strip().removeprefix("gs://").rstrip("/")
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]+[a-z0-9]", name):
        raise ValueError("give a bucket's name alone, like gs://acme-archive")
    return name


def _url(value: str) -> str:
    if not re.match(r"https?://[^/\s]+", value):
        raise ValueError("give an address that starts with http:// or https://")
    return value.rstrip("/")


def _webhook(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()  # A secret that was made with `echo` ends in a newline.
    if not re.fullmatch(
        r"(https://[\w.-]+|http://(localhost|127\.0\.0\.1))(:\d{1,5})?(/\S*)?", url, re.ASCII
    ):
        raise ValueError("give the webhook's whole address, which starts with https://")
    return SecretStr(url)


def _split_list(value: Any) -> Any:
    """Read a list from the environment: JSON, or items between commas that are outside parentheses."""
    if not isinstance(value, str):
        return value
    if re.match(r'\[\s*["\]]', value):
        return json.loads(value)
    return [item.strip() for item in re.split(r",(?![^(]*\))", value) if item.strip()]


def _require_written_date(value: Any) -> Any:
    """Refuse a bare number such as 20260131, which pydantic would read as seconds since 1970."""
    if not re.match(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("give a date or a time in RFC 3339, like 2026-01-31 or 2026-01-31T09:00:00Z")
    return value


def _require_balanced(query: str) -> str:
    """Refuse a DRIVE_QUERY whose parentheses or quotes do not pair up.

    It is put into a query as `'<folder>' in parents and (<query>)`. One that closed that parenthesis could
    reach outside the folder.
    """
    bare = outside_strings = re.sub(r"'(?:[^'\\]|\\.)*'", "", query)
    while (inner := re.sub(r"\([^()]*\)", "", bare)) != bare:
        bare = inner
    if re.search(r"""[()'"\\]""", bare) or '"' in outside_strings:
        raise ValueError("its parentheses and single quotes must pair up, and strings take single quotes")
    return query


BucketName = Annotated[str, AfterValidator(_bucket)]
Url = Annotated[str, AfterValidator(_url)]
Moment = Annotated[
    datetime,
    BeforeValidator(_require_written_date),
    AfterValidator(lambda value: value.replace(tzinfo=value.tzinfo or UTC)),
]
"""A date or a time, in UTC unless it gives a zone."""
Strings = Annotated[list[str], NoDecode, BeforeValidator(_split_list)]
OptionalStrings = Annotated[list[str] | None, NoDecode, BeforeValidator(_split_list)]
FileTypes = Annotated[list[FileType], NoDecode, BeforeValidator(_split_list)]
WebhookUrl = Annotated[SecretStr, AfterValidator(_webhook)]
DriveQuery = Annotated[str, AfterValidator(_require_balanced)]
