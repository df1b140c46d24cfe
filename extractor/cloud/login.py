"""Getting a refresh token through the user's browser, with a redirect to this machine."""

import json
import os
import sys
import webbrowser
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from extractor.base.errors import ExtractorError, ServiceError, SettingsError
from extractor.cloud.connections import is_loopback
from extractor.cloud.credentials import DRIVE_SCOPE
from extractor.config.settings import CredentialSettings

_MAKE_CLIENT = (
    'Create an OAuth client of the type "Desktop app" at https://console.cloud.google.com/auth/clients, '
    "and give its JSON file with --client-secrets."
)
_PROMPT = "Open this address in a browser on this machine, and allow read-only access to Drive:\n\n{url}\n"


@dataclass(frozen=True)
class OAuthClient:
    """An OAuth client, as Google's console issues it."""

    client_id: str
    client_secret: str = field(repr=False)
    auth_uri: str
    token_uri: str

    @classmethod
    def of(cls, settings: CredentialSettings) -> Self:
        if not (settings.drive_client_id and settings.drive_client_secret):
            raise SettingsError(
                "bad_setting", f"{_MAKE_CLIENT} Or set DRIVE_CLIENT_ID and DRIVE_CLIENT_SECRET."
            )
        secret = settings.drive_client_secret.get_secret_value().strip()
        return cls(settings.drive_client_id, secret, settings.drive_auth_uri, settings.drive_token_uri)

    @classmethod
    def from_file(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            client = content.get("installed") or content["web"]
            return cls(*(str(client[key]) for key in ("client_id", "client_secret", "auth_uri", "token_uri")))
        except OSError as error:
            raise SettingsError("bad_setting", f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SettingsError(
                "bad_setting", f"{path} is not an OAuth client's file. {_MAKE_CLIENT}"
            ) from None


def authorize(client: OAuthClient, port: int, open_browser: bool, seconds: int) -> str:
    """Waits for the user's consent, and returns the refresh token."""
    from google_auth_oauthlib.flow import InstalledAppFlow

    if is_loopback(client.token_uri) and is_loopback(client.auth_uri):
        os.environ["OAUTHLIB_INSECURE_TRANSPORT"] = "1"  # The library's only switch for a local server.
    flow = InstalledAppFlow.from_client_config({"installed": vars(client)}, [DRIVE_SCOPE])
    try:
        with redirect_stdout(sys.stderr):  # Standard output is kept for the token.
            credentials = flow.run_local_server(
                host="127.0.0.1",
                port=port,
                open_browser=open_browser and _has_browser(),
                authorization_prompt_message=_PROMPT,
                success_message="You can close this tab and go back to the terminal.",
                timeout_seconds=seconds,
                prompt="consent",  # Without it, Google gives a refresh token only the first time.
            )
    except Exception as error:
        raise _explained(error, port, seconds) from None
    if not credentials.refresh_token:
        raise ServiceError("credentials", f"Google granted no refresh token. {_MAKE_CLIENT}")
    return str(credentials.refresh_token)


def _has_browser() -> bool:
    try:
        webbrowser.get()
    except webbrowser.Error:
        return False
    return True


def _explained(error: Any, port: int, seconds: int) -> ExtractorError:
    """Word a failed sign-in. The libraries' own texts are left out, as they can quote a code or a token."""
    from google_auth_oauthlib.flow import WSGITimeoutError
    from requests import RequestException

    code = getattr(error, "error", None)
    if isinstance(error, WSGITimeoutError):
        message = f"No answer came from the browser in {seconds} seconds. Run `drive-extractor login` again."
    elif code == "access_denied" or isinstance(error, Warning):  # A Warning says that the scope differs.
        message = (
            "Access was not granted. Run `drive-extractor login` again, and allow it to see Drive files."
        )
    elif code == "invalid_client":
        message = "Google does not accept the OAuth client. Check its ID and its secret."
    elif isinstance(error, RequestException):
        message = "Google's token service cannot be reached. Check the network."
    elif isinstance(error, OSError):
        message = f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
    else:
        message = f"The sign-in failed ({code or type(error).__name__}). Run `drive-extractor login` again."
    return ServiceError("credentials", message)
