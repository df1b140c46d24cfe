"""A Cloud Storage bucket. Every call is retried, and every change names the generation that it expects.

`if_generation=0` means "only if there is no such object". A change that finds another generation raises
`PreconditionError`, unless the object is already exactly what was to be written.
"""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

from extractor.base.errors import PreconditionError, ServiceError
from extractor.base.threads import in_parallel
from extractor.cloud.api import CHUNK_BYTES, Api, Explain, header_time
from extractor.cloud.downloads import ObjectReader, verified
from extractor.cloud.objects import (
    FIELDS,
    Download,
    MissingObjectError,
    StoredObject,
    damaged_download,
    explain,
)
from extractor.cloud.uploads import ObjectWriter, Upload

ORIGIN = "https://storage.googleapis.com"

READ_WHOLE_BYTES = 8 * 2**20
OCTETS = "application/octet-stream"
JSON = "application/json"


class Bucket:
    def __init__(self, api: Api, name: str) -> None:
        self.api, self.name = api, name

    def uri(self, name: str) -> str:
        return f"gs://{self.name}/{name}"

    def stat(self, name: str) -> StoredObject | None:
        url = f"{self._url(name)}?fields={FIELDS}"
        try:
            return StoredObject.from_api(*self._get_json(url, explain("read", self.name, name)))
        except MissingObjectError:
            return None

    def list(self, prefix: str, glob: str | None = None, *, need_md5: bool = True) -> Iterator[StoredObject]:
        """In name order, a call for each 1,000. `glob` is matched against whole names by the server."""
        for page in self._pages(prefix, FIELDS, {"matchGlob": glob} if glob else {}):
            yield from self._with_md5(page) if need_md5 else page

    def list_versions(self, prefix: str) -> Iterator[StoredObject]:
        """Live and noncurrent versions, by name and then oldest first. An MD5 may be missing."""
        for page in self._pages(prefix, f"{FIELDS},timeDeleted", {"versions": "true"}):
            yield from page

    def read(self, name: str) -> Download | None:
        """Whatever a small object holds now, verified. One call."""
        url = f"{self.api.origin}/download/storage/v1/b/{self.name}/o/{quote(name, safe='')}?alt=media"
        why = explain("read", self.name, name)
        try:
            return self.api.retry(lambda: verified(self.api.attempt("GET", url, why), self.uri(name)))
        except MissingObjectError:
            return None

    def download(self, stored: StoredObject) -> bytes:
        """That generation's bytes, verified. Raises `MissingObjectError` if the bucket has it no more."""

        def attempt() -> bytes:
            data = self._get_bytes(stored)
            if stored.md5 not in (None, _md5(data)):
                raise damaged_download(stored.uri)
            return data

        return self.api.retry(attempt)

    def head(self, stored: StoredObject, count: int) -> bytes:
        """Its first bytes. A small object is fetched whole, which takes no longer and can be verified."""
        if stored.size <= CHUNK_BYTES:
            return self.download(stored)[:count]
        return self.api.retry(lambda: self._get_bytes(stored, {"Range": f"bytes=0-{count - 1}"}))

    def open(self, stored: StoredObject) -> BinaryIO:
        """That generation as a seekable stream."""
        if stored.size <= READ_WHOLE_BYTES:
            return io.BytesIO(self.download(stored))
        return io.BufferedReader(ObjectReader(self.api, self._media_url(stored), stored), CHUNK_BYTES)

    def upload(
        self, name: str, *, if_generation: int, content_type: str = OCTETS, metadata: Mapping[str, str] = {}
    ) -> Upload:
        if not (content_type.isascii() and content_type.isprintable()):
            content_type = OCTETS  # It comes from whoever uploaded the file, and goes into a header.
        return Upload(self.api, self.name, name, if_generation, content_type, metadata, self.stat)

    def write(
        self,
        name: str,
        data: bytes = b"",
        *,
        if_generation: int,
        content_type: str = OCTETS,
        metadata: Mapping[str, str] = {},
    ) -> StoredObject:
        upload = self.upload(name, if_generation=if_generation, content_type=content_type, metadata=metadata)
        md5 = _md5(data)
        return self.api.retry(lambda: upload.send(data, len(data), md5))

    def writer(
        self,
        name: str,
        *,
        if_generation: int,
        content_type: str = OCTETS,
        metadata: Mapping[str, str] = {},
        buffer_bytes: int = 16 * 2**20,
    ) -> ObjectWriter:
        upload = self.upload(name, if_generation=if_generation, content_type=content_type, metadata=metadata)
        return ObjectWriter(upload, buffer_bytes)

    def patch(self, name: str, metadata: Mapping[str, str], *, if_generation: int) -> StoredObject | None:
        """Set these metadata keys and keep the others, which moves the metageneration on. None if gone."""
        url = f"{self._url(name)}?ifGenerationMatch={if_generation}&fields={FIELDS}"
        why = explain("change the metadata of", self.name, name)
        try:
            return StoredObject.from_api(self.api.call("PATCH", url, why, {"metadata": dict(metadata)}))
        except MissingObjectError:
            return None

    def copy(
        self,
        source: StoredObject,
        name: str,
        *,
        if_generation: int,
        if_source_metageneration: int | None = None,
        token: str | None = None,
        on_token: Callable[[str], None] | None = None,
    ) -> StoredObject:
        """Copy on the server, from any bucket, with the source's metadata.

        Raises `MissingObjectError` unless the source is still live, since a versioned bucket would let a
        stalled run copy old bytes. With `if_source_metageneration`, it must also not have been patched.

        Across locations or storage classes a copy takes several calls. `on_token` gets a token after each,
        and the same copy goes on from there when it is given that as `token`.
        """
        url = (
            f"{self._url(source.name, source.bucket)}/rewriteTo/b/{self.name}/o/{quote(name, safe='')}"
            f"?ifSourceGenerationMatch={source.generation}&ifGenerationMatch={if_generation}"
            f"&fields=done,rewriteToken,resource({FIELDS})"
        )
        if if_source_metageneration is not None:
            url += f"&ifSourceMetagenerationMatch={if_source_metageneration}"
        why = explain(f"copy {source.uri} to", self.name, name)
        try:
            while True:
                position = f"&rewriteToken={quote(token, safe='')}" if token else ""
                reply = self.api.call("POST", url + position, why)
                if reply.get("done"):
                    return StoredObject.from_api(reply["resource"])
                token = str(reply["rewriteToken"])
                if on_token:
                    on_token(token)
        except PreconditionError as error:
            live = Bucket(self.api, source.bucket).stat(source.name)
            is_live = (
                live
                and live.generation == source.generation
                and if_source_metageneration in (None, live.metageneration)
            )
            gone = MissingObjectError("no_object", f"{source.uri} was replaced meanwhile. Run again.")
            upload = self.upload(name, if_generation=if_generation, metadata=source.metadata)
            return upload.accept_if_stored(error if is_live else gone, source.md5)

    def delete(self, name: str, *, if_generation: int) -> None:
        """Delete the live object, which a versioned bucket keeps as noncurrent. It may be gone already."""
        with suppress(MissingObjectError):
            url = f"{self._url(name)}?ifGenerationMatch={if_generation}"
            self.api.call("DELETE", url, explain("delete", self.name, name))

    def destroy(self, stored: StoredObject) -> None:
        """Delete that very version, live or not, and leave no noncurrent one. It may be gone already."""
        with suppress(MissingObjectError):
            url = f"{self._url(stored.name, stored.bucket)}?generation={stored.generation}"
            self.api.call("DELETE", url, explain("delete", stored.bucket, stored.name))

    def held_permissions(self, *permissions: str) -> set[str]:
        """Those of `permissions` that this account has on the bucket."""
        query = urlencode({"permissions": permissions}, doseq=True)
        url = f"{self.api.origin}/storage/v1/b/{self.name}/iam/testPermissions?{query}"
        return set(self.api.call("GET", url, explain("check", self.name, "")).get("permissions", ()))

    def soft_delete_seconds(self) -> int:
        """How long a deleted object can still be restored. It takes `storage.buckets.get` to ask."""
        url = f"{self.api.origin}/storage/v1/b/{self.name}"
        policy = self.api.call("GET", url, explain("check", self.name, "")).get("softDeletePolicy", {})
        return int(policy.get("retentionDurationSeconds", 0))

    def _pages(self, prefix: str, fields: str, options: dict[str, str]) -> Iterator[Sequence[StoredObject]]:
        query = {"prefix": prefix, "fields": f"nextPageToken,items({fields})"} | options
        while True:
            url = f"{self.api.origin}/storage/v1/b/{self.name}/o?{urlencode(query)}"
            try:
                page, seen_at = self._get_json(url, explain("list", self.name, prefix))
            except MissingObjectError:
                raise ServiceError("no_bucket", f"There is no bucket gs://{self.name}. Create it.") from None
            yield [StoredObject.from_api(each, seen_at) for each in page.get("items", ())]
            if "nextPageToken" not in page:
                return
            query["pageToken"] = page["nextPageToken"]

    def _get_json(self, url: str, why: Explain) -> tuple[dict[str, Any], datetime | None]:
        """A GET's JSON, and the time at which the server answered."""

        def attempt() -> tuple[dict[str, Any], datetime | None]:
            response = self.api.attempt("GET", url, why)
            return self.api.decoded(response), header_time(response, "Date")

        return self.api.retry(attempt)

    def _with_md5(self, listed: Sequence[StoredObject]) -> Iterable[StoredObject]:
        """Ask for each MD5 that a listing left out, as it does under a customer-managed encryption key."""
        if all(each.md5 for each in listed):
            return listed
        return filter(None, in_parallel(lambda each: each if each.md5 else self.stat(each.name), listed))

    def _get_bytes(self, stored: StoredObject, headers: Mapping[str, str] = {}) -> bytes:
        why = explain("read", stored.bucket, stored.name)
        return self.api.attempt("GET", self._media_url(stored), why, headers=headers).data

    def _media_url(self, stored: StoredObject) -> str:
        return f"{self._url(stored.name, stored.bucket)}?alt=media&generation={stored.generation}"

    def _url(self, name: str, bucket: str | None = None) -> str:
        return f"{self.api.origin}/storage/v1/b/{bucket or self.name}/o/{quote(name, safe='')}"


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()
