"""The TOML file of settings, with its `[env.NAME]` sections."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from extractor.base.errors import SettingsError

DEFAULT_PATH = Path("extractor.toml")
_TABLE_LISTS = ("watch", "dataset", "file", "expect")


def read_config(path: Path | None, environment: str | None, known: Collection[str]) -> dict[str, Any]:
    """Read the settings in the file, refusing any that are not `known`.

    The values in `[env.<environment>]` replace the shared ones. Its rules, watches and expectations are put
    before the shared ones instead, so that they match first.
    """
    if path is None and not environment and not DEFAULT_PATH.exists():
        return {}
    path = path or DEFAULT_PATH
    shared = _load(path)
    sections = shared.pop("env", {})
    if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
        raise SettingsError("bad_setting", f"{path}: write each environment as a section, like [env.prod].")
    if environment and environment not in sections:
        raise SettingsError(
            "bad_setting",
            f"EXTRACTOR_ENV: {path} has no [env.{environment}]. It has: {', '.join(sections) or 'none'}.",
        )
    shared, own = _checked(shared, path, known), _checked(sections.get(environment, {}), path, known)
    return (
        shared | own | {key: own[key] + shared[key] for key in _TABLE_LISTS if key in own and key in shared}
    )


def _load(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(
            "bad_setting", f"EXTRACTOR_CONFIG: cannot read {path}: {error.strerror}."
        ) from None
    except ValueError as error:
        raise SettingsError("bad_setting", f"{path} is not valid UTF-8 TOML: {error}.") from None


def _checked(section: dict[str, Any], path: Path, known: Collection[str]) -> dict[str, Any]:
    """The section with its keys in lower case. Raises for an unknown key, or `[x]` in place of `[[x]]`."""
    values = {key.lower(): value for key, value in section.items()}
    for key, value in values.items():
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            advice = f"Did you mean {close[0]}?" if close else "See docs/settings.md."
            raise SettingsError("bad_setting", f"{path}: there is no setting {key}. {advice}")
        if key in _TABLE_LISTS and not isinstance(value, list):
            raise SettingsError("bad_setting", f"{path}: write [[{key}]], with double brackets.")
    return values
