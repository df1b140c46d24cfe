"""Drive API v3, as far as a reader needs it."""

import asyncio
from collections.abc import Callable
from urllib.parse import parse_qsl

from extractor.sandbox.calls import ApiError, Call, HttpReply, Json, json_reply, media_reply
from extractor.sandbox.content import Content
from extractor.sandbox.drive.changes import page_of_changes, start_token
from extractor.sandbox.drive.formats import EXPORT_FORMATS
from extractor.sandbox.drive.items import Item
from extractor.sandbox.drive.listing import has_resource_key, not_found, paginate, search
from extractor.sandbox.drive.query import parse_query
from extractor.sandbox.drive.tree import SandboxDrive
from extractor.sandbox.exchange import Exchange, Handler
from extractor.sandbox.fields import parse_mask, select
from extractor.sandbox.network import Network
from extractor.sandbox.tokens import Tokens

UNITS = {
    "list": 100,
    "get": 5,
    "about": 5,
    "download": 200,
    "export": 200,
    "export_link": 200,
    "changes": 100,
    "changes_start": 5,
}
"""What each operation costs of Drive's quota."""
_SCOPE = "https://www.googleapis.com/auth/drive"
_CONTENT_SCOPES = {_SCOPE, f"{_SCOPE}.readonly"}
_METADATA_SCOPES = {*_CONTENT_SCOPES, f"{_SCOPE}.metadata", f"{_SCOPE}.metadata.readonly"}
_FILE_FIELDS = "kind,id,name,mimeType,resourceKey"
_SIGN_IN_PAGE = b"<!DOCTYPE html><html><title>Sign in</title><body>Sign in to continue</body></html>"


class DriveApi:
    """Answers Drive's requests. The operation `x` that `route` names is served by the method `_x`."""

    def __init__(
        self, drive: SandboxDrive, tokens: Tokens, network: Network, refresh: Callable[[], None] | None
    ) -> None:
        self._drive, self._tokens, self._network, self._refresh = drive, tokens, network, refresh

    def route(self, exchange: Exchange) -> Handler | None:
        call = exchange.call
        if call.method == "POST" and call.headers.get("X-HTTP-Method-Override") == "GET":
            call.method = "GET"
            call.query.update(parse_qsl(exchange.head.decode()))
        match call.method, exchange.segments:
            case "GET", ["drive", "v3", "files"]:
                call.operation, call.name = "list", _listed_folder(call)
            case "GET", ["drive", "v3", "files", file_id]:
                call.operation, call.name = "download" if call.query.get("alt") == "media" else "get", file_id
            case "GET", ["drive", "v3", "files", file_id, "export"]:
                call.operation, call.name = "export", file_id
            case "GET", ["drive", "v3", "changes"]:
                call.operation = "changes"
            case "GET", ["drive", "v3", "changes", "startPageToken"]:
                call.operation = "changes_start"
            case "GET", ["drive", "v3", "about"]:
                call.operation = "about"
            case "GET", ["export"]:
                call.operation, call.name = "export_link", call.query.get("id", "")
            case "GET", _:
                return None
            case _:
                call.operation = "modify"
        return self._answer

    async def _answer(self, exchange: Exchange) -> HttpReply:
        self._admit(exchange.call)
        if self._refresh:
            await asyncio.to_thread(self._refresh)
        operation: Callable[[Exchange], HttpReply] = getattr(self, f"_{exchange.call.operation}")
        with self._drive.lock:
            return operation(exchange)

    def _admit(self, call: Call) -> None:
        """Refuse a call that lacks a token or a scope, or that the quota has no room for."""
        grant = self._tokens.bearer(call)
        if not self._drive.api_enabled:
            message = "Google Drive API has not been used in project sandbox before or it is disabled."
            raise ApiError(403, "accessNotConfigured", message)
        accepted = (
            _CONTENT_SCOPES if call.operation in ("download", "export", "export_link") else _METADATA_SCOPES
        )
        if call.operation == "modify" or accepted.isdisjoint(grant.scopes):
            raise ApiError(403, "insufficientPermissions", "Request had insufficient authentication scopes.")
        if not self._network.spend(UNITS[call.operation]):
            raise ApiError(403, "userRateLimitExceeded", "User rate limit exceeded.")
        call.units = UNITS[call.operation]

    def _list(self, exchange: Exchange) -> HttpReply:
        call = exchange.call
        page, token = paginate(self._drive, call, search(self._drive, call))
        body = {
            "kind": "drive#fileList",
            "incompleteSearch": self._drive.incomplete_search,
            "files": [self._resource(exchange, item) for item in page],
            **({"nextPageToken": token} if token else {}),
        }
        return _masked(call, body, "FileList", f"kind,incompleteSearch,nextPageToken,files({_FILE_FIELDS})")

    def _get(self, exchange: Exchange) -> HttpReply:
        return _masked(
            exchange.call, self._resource(exchange, self._item(exchange.call)), "File", _FILE_FIELDS
        )

    def _changes_start(self, exchange: Exchange) -> HttpReply:
        body = {"kind": "drive#startPageToken", "startPageToken": start_token(self._drive, exchange.call)}
        return _masked(exchange.call, body, "StartPageToken", "*")

    def _changes(self, exchange: Exchange) -> HttpReply:
        body = page_of_changes(self._drive, exchange.call, lambda item: self._resource(exchange, item))
        entry = f"kind,changeType,fileId,removed,file({_FILE_FIELDS})"
        return _masked(
            exchange.call, body, "ChangeList", f"kind,nextPageToken,newStartPageToken,changes({entry})"
        )

    def _about(self, exchange: Exchange) -> HttpReply:
        if "fields" not in exchange.call.query:
            raise ApiError(400, "required", "The 'fields' parameter is required for this method.")
        email = self._tokens.bearer(exchange.call).email
        user = {"kind": "drive#user", "displayName": email, "emailAddress": email, "me": True}
        body = {"kind": "drive#about", "user": user, "exportFormats": EXPORT_FORMATS, "importFormats": {}}
        return _masked(exchange.call, body, "About", "")

    def _download(self, exchange: Exchange) -> HttpReply:
        call, item = exchange.call, self._item(exchange.call)
        if item.content is None:
            raise ApiError(403, "fileNotDownloadable", "Only files with binary content can be downloaded.")
        if not item.can_download:
            raise ApiError(403, "cannotDownloadFile", "This file cannot be downloaded by the user.")
        if item.abusive and not call.flag("acknowledgeAbuse"):
            raise ApiError(
                403, "cannotDownloadAbusiveFile", "This file has been identified as malware or spam."
            )
        if call.flag("acknowledgeAbuse") and not item.abusive:
            raise ApiError(403, "invalidAbuseAcknowledgment", "The file has not been identified as abusive.")
        return media_reply(call, item.content, {"Content-Type": item.mime_type})

    def _export(self, exchange: Exchange) -> HttpReply:
        reply = self._exported(exchange.call)
        if reply.content.size > self._drive.export_limit:
            if self._drive.export_limit_status != 403:
                raise ApiError(self._drive.export_limit_status, "internalError", "Internal Error")
            raise ApiError(403, "exportSizeLimitExceeded", "This file is too large to be exported.")
        return reply

    def _export_link(self, exchange: Exchange) -> HttpReply:
        if self._drive.export_link_sign_in:
            return HttpReply(200, Content(_SIGN_IN_PAGE), {"Content-Type": "text/html; charset=utf-8"})
        return self._exported(exchange.call)

    def _exported(self, call: Call) -> HttpReply:
        item, mime_type = self._item(call), call.query.get("mimeType", "")
        if not item.exports:
            raise ApiError(403, "fileNotExportable", "Export only supports Docs Editors files.")
        if not item.can_download:
            raise ApiError(403, "cannotExportFile", "This file cannot be exported by the user.")
        if mime_type not in item.exports:
            raise ApiError(400, "badRequest", "The requested conversion is not supported.")
        export = item.exports[mime_type]
        content = Content(export() if callable(export) else export)
        return HttpReply(200, content, {"Content-Type": mime_type}, has_length=False)

    def _item(self, call: Call) -> Item:
        if call.name == "root":
            return self._drive.root
        item = self._drive.items.get(call.name)
        if item is None or not item.is_visible or not has_resource_key(call, item):
            raise not_found(call.name)
        if item.shared_drive and call.operation in ("get", "download") and not call.flag("supportsAllDrives"):
            raise not_found(call.name)
        return item

    def _resource(self, exchange: Exchange, item: Item) -> Json:
        return item.resource(exchange.origin, self._drive.export_link_origin or exchange.origin)


def _masked(call: Call, body: Json, resource: str, default_fields: str) -> HttpReply:
    return json_reply(select(body, parse_mask("drive", resource, call.query.get("fields") or default_fields)))


def _listed_folder(call: Call) -> str:
    """The IDs of the folders that a listing asks about, by which tests pick out a call."""
    try:
        return ",".join(parse_query(call.query.get("q", "")).parents or ())
    except ApiError:
        return ""
