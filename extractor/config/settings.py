"""Every setting. The environment wins over `.env`, and that over the TOML file. See docs/settings.md."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import (
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, InitSettingsSource, SettingsConfigDict
from pydantic_settings import PydanticBaseSettingsSource as Source
from pydantic_settings import SettingsError as UnreadableSetting

from extractor.base.errors import SettingsError
from extractor.config.expectations import Expectation, Silence
from extractor.config.file import ConfigFile
from extractor.config.formats import EXPORT_FORMATS, MIME_TYPES, FileType
from extractor.config.mail import AS_RECIPIENTS, Sender, SmtpUrl
from extractor.config.matching import Rules
from extractor.config.mistakes import Mistake, mistakes_in, no_such_setting
from extractor.config.periods import Period
from extractor.config.rules import DatasetRule, FileRule
from extractor.config.setting_types import (
    BucketName,
    DriveQuery,
    FileTypes,
    Moment,
    OptionalStrings,
    Strings,
    Url,
    WebhookUrl,
)
from extractor.config.watches import Watch

DRIVE_IDENTITIES = (
    "drive_access_token",
    "drive_refresh_token",
    "drive_service_account_file",
    "drive_service_account_json",
)
"""The settings that each say who reads Drive."""


class ParseSettings(BaseSettings):
    """The settings for parsing local files, which needs nothing in the cloud."""

    model_config = SettingsConfigDict(
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
    )

    extractor_config: Path | None = None
    extractor_env: str | None = None
    dataset: list[DatasetRule] = []
    file_rules: list[FileRule] = []
    gpg_private_key: SecretStr | None = None
    gpg_passphrase: SecretStr | None = None

    @field_validator("dataset")
    @classmethod
    def _check_dataset_names(cls, rules: list[DatasetRule]) -> list[DatasetRule]:
        """Refuse a reserved dataset name. The rule itself allows it, since an older catalog may record it."""
        if any((rule.name or "").lower() == "_files" for rule in rules):
            raise ValueError("_files is the table that lists the files; choose another name")
        return rules

    @property
    def rules(self) -> Rules:
        return Rules.of(self.dataset, self.file_rules)

    @property
    def has_rules_source(self) -> bool:
        """Whether rules could have been given at all: in a settings file, or in the environment."""
        return self.extractor_config is not None or bool({"dataset", "file_rules"} & self.model_fields_set)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: Source,
        env_settings: Source,
        dotenv_settings: Source,
        file_secret_settings: Source,
    ) -> tuple[Source, ...]:
        """Tell pydantic-settings where to look. An earlier source wins."""
        return init_settings, env_settings, dotenv_settings, _FileSource(settings_cls, {})


_config_file: ContextVar[ConfigFile] = ContextVar("config_file")
"""The file that was read last. pydantic-settings gives no way to ask where a wrong value came from."""


class _FileSource(InitSettingsSource):
    """Reads the TOML file. EXTRACTOR_CONFIG and EXTRACTOR_ENV come from the earlier sources."""

    def __call__(self) -> dict[str, Any]:
        path, environment = (self.current_state.get(key) for key in ("extractor_config", "extractor_env"))
        known = {*Settings.model_fields, "file"} - {"file_rules"}
        file = ConfigFile.read(Path(path) if path else None, environment, known)
        file.forget(self.current_state)
        _config_file.set(file)
        return file.values


class CredentialSettings(ParseSettings):
    """Adds the credentials and Google's addresses, which is all that `login` needs."""

    drive_access_token: SecretStr | None = None
    drive_client_id: str | None = None
    drive_client_secret: SecretStr | None = None
    drive_refresh_token: SecretStr | None = None
    drive_service_account_file: Path | None = None
    drive_service_account_json: SecretStr | None = None
    drive_auth_uri: Url = "https://accounts.google.com/o/oauth2/auth"
    drive_token_uri: Url = "https://oauth2.googleapis.com/token"

    drive_api_endpoint: Url | None = None
    storage_emulator_host: Url | None = None
    pubsub_emulator_host: str | None = None
    bigquery_emulator_host: Url | None = None
    ssl_cert_file: Path | None = None
    requests_ca_bundle: Path | None = None
    config_object: str | None = Field(None, pattern=r"^gs://[^/]+/.+")

    _credentials: Any = PrivateAttr(None)

    @property
    def credentials(self) -> Any:
        """Those that a program has given to `Pipeline`, in place of Application Default Credentials."""
        return self._credentials

    def with_credentials(self, credentials: object) -> Self:
        settings = self.model_copy()
        settings._credentials = credentials
        return settings

    @model_validator(mode="after")
    def _check_drive_identity(self) -> Self:
        given = [name.upper() for name in DRIVE_IDENTITIES if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each name a Drive identity: keep one")
        if self.drive_refresh_token and not (self.drive_client_id and self.drive_client_secret):
            raise ValueError("DRIVE_REFRESH_TOKEN needs DRIVE_CLIENT_ID and DRIVE_CLIENT_SECRET too")
        return self


class Settings(CredentialSettings):
    """All the settings of a deployment."""

    parent_folder: str
    archival_bucket: BucketName
    pipeline_bucket: BucketName

    loose_files_folder: str | None = Field(None, pattern=r"\S")
    target_child_folder: str | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    ready_file: str | None = None
    settle_seconds: float = Field(300, ge=0, le=10**9)
    max_settle_seconds: float = Field(3600, ge=0, le=10**9)
    monitor_refresh: bool = True
    monitor_silence: Silence = timedelta(hours=26)
    watch: list[Watch] = []
    expect: list[Expectation] = []
    notify_url: WebhookUrl | None = None
    smtp_url: SmtpUrl | None = None
    mail_from: Sender | None = None
    mail_to: Annotated[Strings, AS_RECIPIENTS] = []
    sandbox_mailbox: Path | None = None
    catalog_capacity: int = Field(300_000, ge=1)

    include_files: Strings = []
    exclude_files: Strings = []
    include_subfolders: bool = True
    drive_query: DriveQuery | None = None
    modified_range: Period = "lifetime"
    modified_start: Moment | None = None
    modified_end: Moment | None = None
    file_types: FileTypes = ["binary", "spreadsheets"]
    documents_format: str = "docx"
    spreadsheets_format: str = "xlsx"
    drawings_format: str = "png"
    presentations_format: str = "pptx"
    apps_scripts_format: str = "json"
    drive_metadata_fields: Strings = []

    lease_seconds: float = Field(120, gt=0)
    deadline_seconds: float = Field(510, gt=0)
    retry_seconds: float = Field(120, ge=0)

    google_cloud_project: str | None = None
    extract_topic: str | None = None
    parse_topic: str | None = None
    transfer_url: Url | None = None
    transfer_instances: int = Field(4, ge=1, le=100)

    bigquery_dataset: str | None = None
    bigquery_tables: OptionalStrings = None
    bigquery_maximum_bytes_billed: int = Field(200 * 10**9, gt=0)

    @property
    def bigquery_dataset_path(self) -> str:
        """The BigQuery dataset's full name, `project.dataset`."""
        name = str(self.bigquery_dataset)
        return name if "." in name else f"{self.google_cloud_project}.{name}"

    def bigquery_table(self, dataset: str) -> str:
        return f"{self.bigquery_dataset_path}.{dataset}"

    def wants_table(self, dataset: str) -> bool:
        """Whether a BigQuery table is to be made for a dataset. Its history goes with it."""
        chosen = self.bigquery_tables
        is_chosen = chosen is None or dataset in chosen or dataset.removesuffix("_history") in chosen
        return bool(self.bigquery_dataset) and is_chosen

    @property
    def command_seconds(self) -> float | None:
        """The deadline for a command. Unlike a function, it has none unless DEADLINE_SECONDS is set."""
        return self.deadline_seconds if "deadline_seconds" in self.model_fields_set else None

    def export_format(self, file_type: FileType) -> str:
        return str(getattr(self, f"{file_type}_format"))

    def topic_path(self, topic: str) -> str:
        return topic if "/" in topic else f"projects/{self.google_cloud_project}/topics/{topic}"

    @field_validator(*(f"{file_type}_format" for file_type in EXPORT_FORMATS))
    @classmethod
    def _check_export_format(cls, value: str, info: ValidationInfo) -> str:
        offered = EXPORT_FORMATS[str(info.field_name).removesuffix("_format")]
        for extension in offered:
            if value.lower().lstrip(".") in (extension, MIME_TYPES[extension]):
                return extension
        raise ValueError(f"Drive exports this type as {', '.join(offered)}")

    @field_validator("drive_metadata_fields")
    @classmethod
    def _check_metadata_fields(cls, fields: list[str]) -> list[str]:
        if not all(re.fullmatch(r"\w+(/\w+)*(\([\w,/ ]+\))?", field) for field in fields):
            raise ValueError("name fields of a Drive file, like description or owners(emailAddress)")
        return fields

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.archival_bucket == self.pipeline_bucket:
            raise ValueError("ARCHIVAL_BUCKET and PIPELINE_BUCKET must be two buckets")
        if self.smtp_url and not self.mail_from:
            raise ValueError("SMTP_URL needs MAIL_FROM too")
        if self.modified_range != "lifetime" and (self.modified_start or self.modified_end):
            raise ValueError("set MODIFIED_RANGE, or MODIFIED_START and MODIFIED_END, but not both")
        if self.modified_start and self.modified_end and self.modified_start >= self.modified_end:
            raise ValueError("MODIFIED_START must come before MODIFIED_END")
        return self

    @model_validator(mode="after")
    def _check_bigquery_dataset(self) -> Self:
        name = self.bigquery_dataset
        is_valid = re.fullmatch(r"([a-z0-9.-]+:)?[a-z0-9-]+\.\w+", self.bigquery_dataset_path, re.ASCII)
        if name and not (is_valid and ("." in name or self.google_cloud_project)):
            raise ValueError("BIGQUERY_DATASET: write PROJECT.NAME, or NAME with GOOGLE_CLOUD_PROJECT set")
        return self

    @model_validator(mode="after")
    def _check_topics(self) -> Self:
        topics = [("EXTRACT_TOPIC", self.extract_topic), ("PARSE_TOPIC", self.parse_topic)]
        for setting, topic in topics + [(f"watch {each.process}", each.topic) for each in self.watch]:
            if topic and not (
                re.fullmatch(r"projects/[\w.:-]+/topics/[\w.~+%-]+", self.topic_path(topic))
                and ("/" in topic or self.google_cloud_project)
            ):
                raise ValueError(
                    f"{setting}: write the topic as projects/PROJECT/topics/NAME, "
                    "or as NAME with GOOGLE_CLOUD_PROJECT set"
                )
        return self


S = TypeVar("S", bound=ParseSettings)


def load_settings(kind: type[S], **overrides: Any) -> S:
    """Read the settings, or say in one line which are wrong. Values are left out: some are secrets."""
    try:
        return kind(**overrides)
    except ValidationError as error:
        raise SettingsError("bad_setting", _describe(error)) from None
    except UnreadableSetting as error:
        raise SettingsError("bad_setting", f"A setting is not valid JSON: {error}.") from None
    except UnicodeDecodeError:
        raise SettingsError("bad_setting", ".env is not UTF-8 text: save it again as UTF-8.") from None


def settings_from_keywords(keywords: Mapping[str, object], credentials: object | None) -> Settings:
    """The settings, overridden by a program's keywords. A misspelt one is refused, and not passed over."""
    overrides = {name.lower(): value for name, value in keywords.items()}
    if unknown := overrides.keys() - Settings.model_fields.keys():
        advice = no_such_setting(min(unknown), Settings.model_fields)
        raise SettingsError("bad_setting", f"Pipeline: {advice}")
    if credentials is not None or overrides.keys() & DRIVE_IDENTITIES:
        overrides = dict.fromkeys(DRIVE_IDENTITIES) | overrides
    return load_settings(Settings, **overrides).with_credentials(credentials)


def with_options(settings: ParseSettings, options: Mapping[str, object]) -> ParseSettings:
    """The settings with these options laid over each `[[dataset]]` rule, and over the defaults."""
    try:
        rules = [
            DatasetRule.model_validate({**rule.model_dump(exclude_unset=True), **options})
            for rule in (*settings.dataset, DatasetRule())
        ]
    except ValidationError as error:
        mistake = mistakes_in(error)[0]
        name = " ".join(["Wrong option", *map(str, mistake.location[:1])])
        raise SettingsError("bad_option", f"{name}: {mistake.advice}.") from None
    return settings.model_copy(update={"dataset": rules})


def _describe(error: ValidationError) -> str:
    """Describe the mistakes, as in `extractor.toml, line 7: WATCH #2 topic: give text in quotes.`"""
    missing, wrong = [], []
    for mistake in mistakes_in(error):
        if mistake.is_missing and len(mistake.location) == 1:
            missing.append(_name_of(mistake))
        else:
            parts = [_config_file.get().place_of(mistake), _name_of(mistake), f"{mistake.advice}."]
            wrong.append(": ".join(filter(None, parts)))
    if missing:
        wrong.insert(0, f"Set {', '.join(missing)} in the environment, in .env or in extractor.toml.")
    return " ".join(wrong)


def _name_of(mistake: Mistake) -> str:
    setting, *inside = mistake.location or ("",)
    steps = [f"#{step + 1}" if isinstance(step, int) else step for step in inside]
    return " ".join([str(setting).upper(), *steps])
