"""`drive-extractor login`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from extractor.base.errors import SettingsError
from extractor.cli.terminal import err, out, plain

if TYPE_CHECKING:
    from extractor.config.settings import CredentialSettings

ENV_FILE = Path(".env")
_OTHER_IDENTITIES = ("drive_access_token", "drive_service_account_file", "drive_service_account_json")


def login(
    client_secrets: Annotated[
        Path | None,
        typer.Option(help="An OAuth client's JSON file. Default: DRIVE_CLIENT_ID and DRIVE_CLIENT_SECRET."),
    ] = None,
    print_token: Annotated[
        bool, typer.Option("--print", help="Print the refresh token instead of saving it in .env.")
    ] = False,
    browser: Annotated[
        bool, typer.Option(help="Open the consent page, besides printing its address.")
    ] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the redirect. Default: a free one.")] = 0,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds to wait for the browser.")] = 600,
) -> None:
    """Sign in to Drive, read-only, and save a refresh token in .env."""
    from extractor.cloud.login import OAuthClient, authorize
    from extractor.config.settings import CredentialSettings, load_settings

    settings = load_settings(CredentialSettings, drive_refresh_token=None)
    client = OAuthClient.from_file(client_secrets) if client_secrets else OAuthClient.of(settings)
    if not print_token:
        _require_no_other_identity(settings)
    token = authorize(client, port, browser, timeout)
    if print_token:
        print(token)
        return
    values = {"DRIVE_CLIENT_ID": client.client_id, "DRIVE_CLIENT_SECRET": client.client_secret}
    if client.token_uri != settings.drive_token_uri:
        values["DRIVE_TOKEN_URI"] = client.token_uri
    _save(values | {"DRIVE_REFRESH_TOKEN": token})
    out.print(
        plain("success", "bold green"), "The refresh token is in .env, which only you can read.", sep="  "
    )


def _require_no_other_identity(settings: "CredentialSettings") -> None:
    if other := next((name for name in _OTHER_IDENTITIES if getattr(settings, name)), None):
        raise SettingsError(
            "bad_setting",
            f"{other.upper()} is set, and a refresh token would be a second Drive identity. "
            "Remove it first, or use --print.",
        )


def _save(values: dict[str, str]) -> None:
    from dotenv import set_key

    path = ENV_FILE.resolve()
    try:
        path.touch(0o600)
        path.chmod(0o600)
        for name, value in values.items():
            set_key(path, name, value)
    except OSError as error:
        raise SettingsError(
            "bad_setting", f"Cannot write {path}: {error.strerror}. Sign in elsewhere, or use --print."
        ) from None
    for name, value in values.items():
        if os.environ.get(name) not in (None, "", value):
            err.print(plain("Warning:", "yellow"), f"{name} in the environment wins over .env: unset it.")
