"""One run of the table stage: publish what is complete, and have the rest read, here or through Pub/Sub."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module

from extractor.base.errors import ExtractorError, SettingsError
from extractor.base.logs import log
from extractor.base.threads import in_background
from extractor.cloud.clients import Cloud
from extractor.config.matching import Rules
from extractor.flow.local_reading import Progress, read_jobs
from extractor.parse.copies import LocalCopy
from extractor.preprocess.packs import pack
from extractor.publish.committed import Committed
from extractor.publish.expose import NO_AUDIT, AuditScope
from extractor.publish.publisher import Publisher
from extractor.publish.survey import Survey
from extractor.store.catalog import Catalog
from extractor.store.rulebook import Rulebook
from extractor.tables.startup import import_arrow_alone

MAX_ROUNDS = 20


def rounds() -> Iterator[int]:
    """Count the rounds of reading in one process, and raise if they do not end."""
    yield from range(MAX_ROUNDS)
    raise ExtractorError(
        "internal", "Files keep having to be read again. Run it again; if this repeats, report it."
    )


def start_publisher(
    cloud: Cloud, find_markers: Callable[[Survey], object], *, by_command: bool = False
) -> Publisher:
    """Return a publisher for the folders whose markers `find_markers` adds to the survey.

    That runs while the catalog is read. `by_command` says that a person started this, perhaps where there is
    no settings file. The rules that the catalog has recorded then apply.
    """
    has_rules = not by_command or cloud.settings.has_rules_source

    def start_loading(catalog: Catalog) -> None:
        """Import the parsers in the background, during the next requests, which take about as long."""
        if not cloud.settings.parse_topic:
            rules = cloud.settings.rules if has_rules else Rulebook.recorded_in(catalog).rules
            in_background(lambda: load_parsers(rules))

    survey = Survey(cloud)
    reading_catalog = in_background(lambda: Committed.read(cloud, start_loading))
    find_markers(survey)
    committed = reading_catalog.result()
    rulebook = Rulebook(cloud.settings.rules) if has_rules else _recorded_rules(cloud, committed)
    return Publisher(cloud, rulebook, survey, committed, set(survey.markers))


def _recorded_rules(cloud: Cloud, committed: Committed) -> Rulebook:
    """The rules in force, for a command that was started where there is no settings file."""
    if committed.takeover and committed.takeover.were_made_under_rules():
        raise SettingsError(
            "rules_unknown",
            f"The tables in gs://{cloud.pipeline.name} were made under rules that it has no record of, and "
            "there is no extractor.toml here. Run this beside that file, or name it in EXTRACTOR_CONFIG.",
        )
    if committed.catalog.rules:
        log.warning(
            "There is no extractor.toml here, so the rules recorded in gs://%s apply.", cloud.pipeline.name
        )
    return Rulebook.recorded_in(committed.catalog)


def load_parsers(rules: Rules) -> None:
    import_arrow_alone(rules)
    import_module("extractor.parse.worker")


@dataclass
class Run:
    """Alternates between publishing and parsing, until a publisher's folders have reached their tables."""

    publisher: Publisher
    progress: Progress | None = None
    copies: Mapping[str, LocalCopy] = field(default_factory=dict)
    """The files that need not be downloaded, by MD5."""
    queued: Counter[str] = field(default_factory=Counter)
    """For each folder, the most files that any one round has had to read."""
    is_waiting: bool = False
    """Jobs have gone to PARSE_TOPIC, and the last of them will publish."""

    @property
    def catalog(self) -> Catalog:
        return self.publisher.catalog

    def to_the_end(self, audit: AuditScope = NO_AUDIT) -> None:
        """Publish and read in turn, until all is committed or the jobs have gone to PARSE_TOPIC.

        `audit` says what to compare with the bucket first.
        """
        publisher, cloud = self.publisher, self.publisher.cloud
        for _ in rounds():
            plan = publisher.publish(audit)
            audit = NO_AUDIT  # Only the first round audits.
            if not (tasks := plan.tasks):
                return
            self.queued |= Counter({folder: len(each) for folder, each in tasks.items()})
            jobs = pack(tasks, plan.file_schemas, publisher.catalog, publisher.rulebook, publisher.scope)
            log.info("%d file(s) are to be read, in %d job(s)", sum(map(len, tasks.values())), len(jobs))
            if topic := cloud.settings.parse_topic:
                messages = (job.model_dump(mode="json", exclude_defaults=True) for job in jobs)
                cloud.closing().pubsub.publish(topic, messages)
                self.is_waiting = True
                return
            results = read_jobs(cloud, publisher.rulebook, jobs, self.progress, self.copies)
            publisher.survey.results |= results
            if len(results) == len(jobs):
                publisher.survey.just_read = set(tasks)
