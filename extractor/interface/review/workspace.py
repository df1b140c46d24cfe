"""A pipeline that follows its settings file, and the look-ups that go with it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from extractor.base.errors import SettingsError
from extractor.config.file import DEFAULT_PATH
from extractor.config.settings import Settings
from extractor.interface.pipeline import Pipeline
from extractor.status.logbook import Logbook
from extractor.store import layout
from extractor.store.catalog import Catalog
from extractor.store.leases import list_leases

_FOR_ANY_FILES = {
    *("extractor_config", "extractor_env", "dataset", "file_rules", "gpg_private_key", "gpg_passphrase"),
    *("expect", "timezone", "include_files", "exclude_files", "include_subfolders"),
}
"""The settings that speak of files, and name no account, service or address."""
_LONGEST_PAUSE = timedelta(days=7)
"""A deployment that has not swept for longer is taken to be gone."""
_A_YEAR = 365 * 24 * 3600


class Workspace:
    def __init__(self, *, also_excluded: Sequence[str] = (), **keywords: Any) -> None:
        """Open a pipeline with these keywords. `also_excluded` is added to the settings' EXCLUDE_FILES."""
        self._keywords, self._also_excluded = keywords, also_excluded
        self._pipeline = self._new_pipeline()
        self.rules_path = self._pipeline.settings.extractor_config or DEFAULT_PATH
        self._text = self.rules_text()

    @classmethod
    def apart_from_any_deployment(cls, **keywords: Any) -> Self:
        """A workspace that takes only rules and filters from the user's settings.

        Those may be a real deployment's, whose topics, webhook and warehouse must not hear of a sandbox.
        """
        defaults = {
            name: field.default
            for name, field in Settings.model_fields.items()
            if name not in _FOR_ANY_FILES and not field.is_required()
        }
        given = {name.lower(): value for name, value in keywords.items()}
        given.pop("no_gce_check", None)  # A sandbox sets it for google-auth, which is not asked.
        settings: dict[str, Any] = defaults | {"deadline_seconds": _A_YEAR} | given
        return cls(**settings)

    @property
    def pipeline(self) -> Pipeline:
        """The pipeline under the settings file as it is now."""
        if (text := self.rules_text()) != self._text:
            self._pipeline, self._text = self._new_pipeline(), text
        return self._pipeline

    def rules_text(self) -> str | None:
        """The settings file, with its own line endings. None if there is none yet."""
        try:
            return self.rules_path.read_bytes().decode("utf-8-sig")
        except FileNotFoundError:
            return None
        except (OSError, UnicodeError) as error:
            raise SettingsError("bad_setting", f"{self.rules_path} cannot be read: {error}.") from None

    def pipeline_under(self, text: str) -> Pipeline:
        """The pipeline as it would be if the settings file held this text."""
        with TemporaryDirectory() as directory:
            path = Path(directory, DEFAULT_PATH)
            path.write_bytes(text.encode())
            try:
                return self._new_pipeline(extractor_config=path)
            except SettingsError as error:
                message = error.message.replace(str(path), str(self.rules_path))
                raise SettingsError(error.code, message) from None

    def _new_pipeline(self, **changes: Any) -> Pipeline:
        keywords = self._keywords | changes
        if self._also_excluded:
            keywords["exclude_files"] = [*Pipeline(**keywords).settings.exclude_files, *self._also_excluded]
        return Pipeline(**keywords)

    def generation(self) -> int:
        """Return the catalog's generation, which changes with each commit. It costs one small request."""
        stored = self.pipeline.cloud.pipeline.stat(layout.CATALOG)
        return stored.generation if stored else 0

    def catalog(self) -> Catalog:
        return Catalog.read(self.pipeline.cloud.pipeline)

    def drop_leases(self) -> None:
        """Delete every folder's lease.

        Use it only on buckets that nothing else can be working on, where any lease is that of a killed run.
        """
        bucket = self.pipeline.cloud.pipeline
        for lease in list_leases(bucket).values():
            bucket.delete(lease.name, if_generation=lease.generation)

    def is_deployed(self) -> bool:
        """Whether functions work on these buckets. Their next sweep would undo rules that only we have."""
        swept_on = Logbook.read(self.pipeline.cloud.pipeline).swept_on
        if swept_on and datetime.now(UTC).date() - swept_on <= _LONGEST_PAUSE:
            return True
        return bool(self.pipeline.settings.parse_topic)
