"""A file's unwrapping options, from its `[[dataset]]` rule and the settings."""

import os

from dotenv import dotenv_values
from pydantic import SecretStr

from extractor.base.errors import SettingsError
from extractor.config.rules import FileRule
from extractor.config.settings import ParseSettings
from extractor.unwrap.chain import Options
from extractor.unwrap.detect import inner_path


def paths_of(path: str) -> list[str]:
    """A file's path, and what it becomes as each layer comes off.

    Rules are matched against all of them, so that one for `orders.csv` also covers `orders.csv.gz.gpg`.
    """
    paths = [path]
    while inner_path(paths[-1]) != paths[-1]:
        paths.append(inner_path(paths[-1]))
    return paths


def options_by_rule(settings: ParseSettings, rule: FileRule) -> Options:
    """How to unwrap a rule's files. If it names a key or a passphrase, neither general one is used."""
    if rule.gpg_private_key_env or rule.gpg_passphrase_env:
        return Options(
            rule.preprocess, _secret_in(rule.gpg_private_key_env), _secret_in(rule.gpg_passphrase_env)
        )
    return Options(rule.preprocess, _revealed(settings.gpg_private_key), _revealed(settings.gpg_passphrase))


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _secret_in(variable: str | None) -> str | None:
    if variable is None:
        return None
    if value := os.environ.get(variable) or dotenv_values(".env", encoding="utf-8-sig").get(variable):
        return value
    # The name is not quoted: people put the secret itself there.
    raise SettingsError(
        "no_key",
        "The variable that this file's rule names in gpg_private_key_env or gpg_passphrase_env is not set. "
        "Set it in the environment or in .env.",
    )
