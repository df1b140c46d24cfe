"""The TOML file of settings, with its `[env.NAME]` sections."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from extractor.base.errors import SettingsError
from extractor.config.mistakes import Location, Mistake, no_such_setting

DEFAULT_PATH = Path("extractor.toml")
_TABLE_LISTS = ("watch", "dataset", "file", "expect")


@dataclass
class ConfigFile:
    """The settings in the file, each of which can be traced back to its line."""

    path: Path
    text: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    """The settings, by their names in lower case."""
    _origins: dict[Location, Location] = field(default_factory=dict)
    """Where in the document each setting is written, and each table of a list of them."""

    @classmethod
    def read(cls, path: Path | None, environment: str | None, known: Collection[str]) -> Self:
        """Read the settings, refusing any that are not `known`.

        The values in `[env.<environment>]` replace the shared ones. Its rules, watches and expectations are
        put before the shared ones instead, so that they match first.
        """
        file = cls(path or DEFAULT_PATH)
        if path is None and not environment and not DEFAULT_PATH.exists():
            return file
        shared = file._load()
        sections = shared.pop("env", {})
        if not isinstance(sections, dict) or not all(isinstance(each, dict) for each in sections.values()):
            raise file._error(("env",), "write each environment as a section, like [env.prod].")
        if environment:
            if environment not in sections:
                names = ", ".join(sections) or "none"
                message = f"EXTRACTOR_ENV: {file.path} has no [env.{environment}]. It has: {names}."
                raise SettingsError("bad_setting", message)
            file._add(sections[environment], ("env", environment), known)
        file._add(shared, (), known)
        file.values["extractor_config"] = file.path  # So that the settings tell whether a file was found.
        return file

    def place_of(self, mistake: Mistake) -> str | None:
        """Return a mistake's place, such as `extractor.toml, line 7`, or None if it is not in this file."""
        location = mistake.location
        if not location:  # It lies between settings, which its advice names.
            location = _first_named(self.values, mistake.advice)
        for depth in (2, 1):
            if origin := self._origins.get(location[:depth]):
                written, value = _follow(tomllib.loads(self.text), (*origin, *location[depth:]))
                if isinstance(value, dict) and not mistake.is_missing:
                    written += _first_named(value, mistake.advice)
                return self._place(written)
        return None

    def forget(self, names: Collection[str]) -> None:
        """Drop the settings that another source overrides."""
        self.values = {name: value for name, value in self.values.items() if name not in names}
        self._origins = {at: origin for at, origin in self._origins.items() if at[0] not in names}

    def _load(self) -> dict[str, Any]:
        try:
            self.text = self.path.read_text(encoding="utf-8-sig")
            return tomllib.loads(self.text)
        except OSError as error:
            message = f"EXTRACTOR_CONFIG: cannot read {self.path}: {error.strerror}."
        except ValueError as error:
            message = f"{self.path} is not valid UTF-8 TOML: {error}."
        raise SettingsError("bad_setting", message)

    def _add(self, section: dict[str, Any], at: Location, known: Collection[str]) -> None:
        """Take in a section's settings. Those that were added earlier win, or come first."""
        for written, value in section.items():
            key, origin = written.lower(), (*at, written)
            if key not in known:
                raise self._error(origin, no_such_setting(key, known))
            # `[[file]]` has another name in the environment, where a stray FILE is common.
            name = "file_rules" if key == "file" else key
            self._origins.setdefault((name,), origin)
            if key not in _TABLE_LISTS:
                self.values.setdefault(name, value)
                continue
            if not isinstance(value, list):
                raise self._error(origin, f"write [[{key}]], with double brackets.")
            tables = self.values.setdefault(name, [])
            for position, table in enumerate(value):
                self._origins[name, len(tables)] = (*origin, position)
                tables.append(table)

    def _error(self, written: Location, message: str) -> SettingsError:
        return SettingsError("bad_setting", f"{self._place(written)}: {message}")

    def _place(self, written: Location) -> str:
        """The line on which a value begins. tomllib keeps no positions, so it is given ever more lines."""
        lines = self.text.split("\n")

        def is_written_by(line: int) -> bool:
            for end in range(line, len(lines)):
                with suppress(tomllib.TOMLDecodeError):  # The cut is inside a value of several lines.
                    return _follow(tomllib.loads("\n".join(lines[:end])), written)[0] == written
            return True

        return f"{self.path}, line {bisect_left(range(len(lines)), True, key=is_written_by)}"


def _follow(document: Any, location: Location) -> tuple[Location, Any]:
    """As much of a location as a document has, and the value there."""
    for depth, step in enumerate(location):
        if not isinstance(document, dict | list):
            return location[:depth], document
        try:
            document = document[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return location[:depth], document
    return location, document


def _first_named(table: dict[str, Any], advice: str) -> Location:
    """The first of a table's keys that the advice speaks of, as a location inside the table."""
    for word in re.findall(r"[\w-]+", advice):
        for key in (word, word.lower()):
            if key in table:
                return (key,)
    return ()
