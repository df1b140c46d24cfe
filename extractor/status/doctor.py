"""Checks a set-up without changing anyone's data. Each failure says what fixes it."""

import heapq
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

from extractor.base.deadline import Deadline
from extractor.base.errors import DataError, ExtractorError, ServiceError, SettingsError
from extractor.cloud import mail
from extractor.cloud.clients import Cloud
from extractor.cloud.credentials import Identity
from extractor.cloud.drive_items import DriveItem
from extractor.cloud.storage import Bucket
from extractor.config.mail import is_allowed
from extractor.config.rules import FileRule
from extractor.config.settings import Settings, load_settings
from extractor.source.scope import Scope
from extractor.store import layout
from extractor.unwrap.by_rule import options_by_rule
from extractor.unwrap.chain import Options
from extractor.unwrap.openpgp import decrypt

RETRY_SECONDS = 3  # Someone is waiting, and a fault that lasts is what they want to hear of.
SAMPLED_FOLDERS = 5
OBJECT_PERMISSIONS = tuple(f"storage.objects.{verb}" for verb in ("list", "get", "create", "delete"))

CheckStatus = Literal["ok", "warning", "failed", "skipped"]
CheckResult = tuple[CheckStatus, str]
NamedCheck = tuple[str, Callable[[], CheckResult]]


@dataclass(frozen=True)
class Finding:
    """The outcome of one check of the set-up."""

    check: str
    status: CheckStatus
    message: str


def examine() -> Iterator[Finding]:
    """Check the settings, the credentials, Drive and the cloud resources, and yield each outcome."""
    try:
        settings = load_settings(Settings)
        patience = min(settings.retry_seconds, RETRY_SECONDS)
        cloud = Cloud.connect(settings.model_copy(update={"retry_seconds": patience}))
    except ExtractorError as error:
        yield Finding("Settings", "failed", error.message)
        return
    yield Finding(
        "Settings", "ok", f"{len(settings.watch)} watch(es), {len(settings.dataset)} dataset rule(s)."
    )
    yield from _in_turn(_DriveChecks(cloud).chain())
    credentials = _run("Cloud credentials", partial(_credentials, cloud.archive.api.identity))
    yield credentials
    for name, check in _cloud_checks(cloud):
        yield _skipped(name, credentials) if credentials.status == "failed" else _run(name, check)
    if settings.smtp_url:
        yield _run("Mail", partial(_mail, settings))
    yield _run("gpg", partial(_gpg, settings))


def _run(name: str, check: Callable[[], CheckResult]) -> Finding:
    try:
        return Finding(name, *check())
    except ExtractorError as error:
        return Finding(name, "failed", error.message)


def _skipped(name: str, cause: Finding) -> Finding:
    return Finding(name, "skipped", f'Fix "{cause.check}" first.')


def _in_turn(checks: list[NamedCheck]) -> Iterator[Finding]:
    """Run the checks in order, and skip those after a failure, since each needs the ones before it."""
    failure = None
    for name, check in checks:
        finding = _skipped(name, failure) if failure else _run(name, check)
        if finding.status == "failed":
            failure = finding
        yield finding


def _credentials(identity: Identity) -> CheckResult:
    if not identity.headers():
        return "ok", "None are needed: the settings name a local server."
    address = identity.address()
    return "ok", f"{identity.kind}, of {address}." if address else f"{identity.kind}."


class _DriveChecks:
    def __init__(self, cloud: Cloud) -> None:
        self._drive, self._settings = cloud.drive, cloud.settings

    def chain(self) -> list[NamedCheck]:
        return [
            ("Drive credentials", partial(_credentials, self._drive.api.identity)),
            ("Drive API", self._api),
            ("Parent folder", self._parent),
            ("Drive downloads", self._downloads),
        ]

    @cached_property
    def _scope(self) -> Scope:
        return Scope.read(self._drive, self._settings.parent_folder, self._settings.loose_files_folder)

    def _api(self) -> CheckResult:
        return "ok", f"Drive knows you as {self._drive.account()}."

    def _parent(self) -> CheckResult:
        parent, count = self._scope.parent, len(self._scope.folders)
        found = f'"{parent.name}" ({parent.link}) holds {count:,} child folder(s).'
        if not count:
            return "warning", f"{found} Make one for each batch: files directly in the parent are not taken."
        return "ok", found

    def _downloads(self) -> CheckResult:
        """Try a download, since a scope that allows only metadata passes every other check."""
        sample = next(self._recent_files(), None)
        if sample is None:
            return "warning", "Not tried. Upload a file to a child folder, and run this again."
        with self._drive.download(sample):
            return "ok", f'The scope allows them: "{sample.name}" opens.'

    def _recent_files(self) -> Iterator[DriveItem]:
        listable = (folder for folder in self._scope.folders.values() if folder.can_list)
        for folder in heapq.nlargest(SAMPLED_FOLDERS, listable, key=lambda each: each.age_order):
            items = self._drive.children(folder, self._settings.drive_query)
            yield from (item for item in items if item.is_uploaded and item.can_download)


def _cloud_checks(cloud: Cloud) -> Iterator[NamedCheck]:
    settings = cloud.settings
    yield "Archival bucket", partial(_bucket, cloud.archive, may_probe=False)
    yield "Pipeline bucket", partial(_bucket, cloud.pipeline, may_probe=True)
    if settings.extract_topic:
        yield "Extract topic", partial(_topic, cloud, settings.extract_topic, of_parsers=False)
    if settings.parse_topic:
        yield "Parse topic", partial(_topic, cloud, settings.parse_topic, of_parsers=True)
    for topic in dict.fromkeys(watch.topic for watch in settings.watch if watch.topic):
        yield "Watch topic", partial(_topic, cloud, topic, of_parsers=True)
    if settings.bigquery_dataset:
        yield "BigQuery", partial(_bigquery, cloud)


def _bigquery(cloud: Cloud) -> CheckResult:
    from extractor.warehouse.checks import check_bigquery

    return check_bigquery(cloud, _member(cloud.pipeline.api.identity))


def _bucket(bucket: Bucket, *, may_probe: bool) -> CheckResult:
    uri = f"gs://{bucket.name}"
    try:
        held = bucket.held_permissions(*OBJECT_PERMISSIONS)
    except ServiceError as error:
        if error.code != "no_bucket":
            raise
        return "failed", (
            f"There is no bucket {uri}. Correct the setting, or run: gcloud storage buckets create {uri} "
            "--uniform-bucket-level-access --public-access-prevention"
        )
    missing = [permission for permission in OBJECT_PERMISSIONS if permission not in held]
    if not missing:
        return "ok", f"{uri} can be listed, read and written."
    if may_probe and "storage.objects.list" in held and _probe(bucket):
        return "ok", f"{uri} can be listed, and state/ read and written; the grant is limited by prefix."
    return "failed", (
        f"{uri} lacks {', '.join(missing)}. Run: gcloud storage buckets add-iam-policy-binding {uri} "
        f"--role=roles/storage.objectUser --member={_member(bucket.api.identity)}"
    )


def _probe(bucket: Bucket) -> bool:
    """Try a real write to the bucket.

    A grant that is limited to some prefixes, as Terraform's is, does not show in a test of permissions.
    """
    name = layout.probe(uuid.uuid4().hex)
    with suppress(ServiceError):
        stored = bucket.write(name, if_generation=0)
        try:
            return bucket.stat(name) is not None
        finally:
            bucket.delete(name, if_generation=stored.generation)
    return False


def _topic(cloud: Cloud, topic: str, *, of_parsers: bool) -> CheckResult:
    path = cloud.settings.topic_path(topic)
    if cloud.pubsub.may_publish(topic):
        return "ok", f"{path} takes messages."
    refused = f"This account may not publish to {path}."
    grant = (
        f"gcloud pubsub topics add-iam-policy-binding {path} "
        f"--role=roles/pubsub.publisher --member={_member(cloud.pubsub.api.identity)}"
    )
    if of_parsers:  # A deployment grants it to another account than the one that reads Drive.
        return "warning", f"{refused} Only preprocess and `process` need to. To allow it, run: {grant}"
    return "failed", f"{refused} Run: {grant}"


def _mail(settings: Settings) -> CheckResult:
    """Connect, sign in and name the sender. No message is sent."""
    with mail.connect(settings, Deadline(mail.REPLY_SECONDS)) as server:
        server.check_sender()
    if not settings.mail_to:
        return "warning", "The server answers, but nobody will be told. Name the domains in MAIL_TO."
    unreached = [
        address
        for rule in settings.expect
        for address in rule.remind
        if not is_allowed(address, settings.mail_to)
    ]
    if unreached:
        return (
            "warning",
            f"The server answers, but MAIL_TO does not allow {', '.join(unreached)} of `remind`.",
        )
    return "ok", f"The server takes mail from {settings.mail_from}, for {', '.join(settings.mail_to)}."


def _member(identity: Identity) -> str:
    address = identity.address()
    return f"serviceAccount:{address}" if address else "user:$(gcloud config get account)"


def _gpg(settings: Settings) -> CheckResult:
    try:
        secrets = [each for each in _secrets(settings) if each.private_key or each.passphrase]
    except SettingsError:  # They may well be in Secret Manager, where only the function reads them.
        return "warning", (
            "A variable that a rule names in gpg_private_key_env or gpg_passphrase_env is not set here. "
            "Set it in .env; in a deployment, name it in `secrets`."
        )
    if not shutil.which("gpg"):
        advice = "gpg is not installed. Encrypted files need it: apt-get install gnupg, or brew install gnupg"
        return "failed" if secrets else "warning", advice
    keys = {each.private_key for each in secrets if each.private_key}
    for key in keys:
        with suppress(DataError):  # The key is imported before the empty message is refused.
            list(decrypt(iter(()), "", key, None))
    return "ok", f"It is installed, and imports {len(keys)} private key(s)." if keys else "It is installed."


def _secrets(settings: Settings) -> Iterator[Options]:
    """Check the general gpg secrets, and then those that each rule names."""
    for rule in (FileRule(), *settings.dataset, *settings.file_rules):
        yield options_by_rule(settings, rule)
