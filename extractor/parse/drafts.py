"""Parses all parts of one file and widens their datasets' schemas. No table is visible yet."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from extractor.base.errors import DataError, ExtractorError, PreconditionError, SettingsError, TransientError
from extractor.base.models import Failure, Model
from extractor.base.threads import in_parallel
from extractor.cloud.clients import Cloud
from extractor.cloud.objects import generation_of
from extractor.cloud.storage import JSON
from extractor.parse.schemas import SchemaCache, Schemas, label_of, record
from extractor.parse.sources import PartReader
from extractor.parse.staging import Pending, Staging
from extractor.store import layout
from extractor.store.parse_jobs import FileJob, Part, smallest_first
from extractor.store.reports import PartReport, TableReport
from extractor.tables.drift import check_related
from extractor.tables.engine import StoredSchema, parse_file
from extractor.tables.failures import ParseError, detail_of
from extractor.tables.results import FileResult, TableResult
from extractor.tables.schema import Schema, merge, to_bigquery
from extractor.tables.source import Target

MAX_SCHEMA_RACES = 100
# An archive beyond either of these saves each member's draft, so that a later delivery can go on from there.
UNSAVED_PARTS_PER_DEADLINE_SECOND, UNSAVED_BYTES = 2, 16 * 2**20


class Draft(Model):
    result: FileResult
    outputs: list[Pending]
    staged_label: str


class FileFailedError(DataError):
    """`message` suits logs. `failure` is for the report, and may quote cells."""

    def __init__(
        self, code: str, message: str, detail: str = "", rejected: list[Pending] | None = None
    ) -> None:
        super().__init__(code, message)
        self.failure = Failure(code=code, message=detail or message)
        self.rejected = rejected or []


@dataclass(frozen=True)
class Drafter:
    cloud: Cloud
    folder: str
    job: FileJob
    key: str
    cache: SchemaCache

    def draft_all(self, parts: list[Part]) -> list[Draft]:
        schemas = Schemas(self.cache)
        saving = self._may_take_several_deliveries(parts)
        draft = self._saved_draft if saving else self._draft
        drafts = smallest_first(lambda part: draft(part, schemas.get), parts, lambda part: part.stored.size)
        for _ in range(MAX_SCHEMA_RACES):
            with suppress(PreconditionError):
                self._widen(schemas, parts, drafts, saving)
                return drafts
            schemas = Schemas(self.cache)
        raise TransientError("schema_busy", "Other files keep changing this file's schemas. Try again.")

    def _may_take_several_deliveries(self, parts: list[Part]) -> bool:
        if len(parts) > UNSAVED_PARTS_PER_DEADLINE_SECOND * self.cloud.settings.deadline_seconds:
            return True
        return len(parts) > 1 and sum(part.stored.size for part in parts) > UNSAVED_BYTES

    def _widen(self, schemas: Schemas, parts: list[Part], drafts: list[Draft], saving: bool) -> None:
        """No schema is written until every table of the file is known to fit."""
        merged: dict[str, Schema] = {}
        in_parallel(schemas.get, {table.dataset for draft in drafts for table in draft.result.tables})

        def so_far(dataset: str) -> Schema | None:
            return merged.get(dataset) or schemas.get(dataset)

        def with_tables_of(part: Part, draft: Draft) -> dict[str, Schema]:
            is_named = self.cloud.settings.rules.apply(
                [self.folder], [part.path, self.job.entry.path]
            ).rule.name
            for table in () if is_named else draft.result.tables:
                check_related(table.dataset, so_far(table.dataset) or (), table.columns)
            return {
                table.dataset: merge(so_far(table.dataset), table.columns) for table in draft.result.tables
            }

        for number, part in enumerate(parts):
            try:
                merged |= with_tables_of(part, drafts[number])
            except ParseError:  # It was read against an older schema, and may well be readable as this one.
                drafts[number] = self._save(part, so_far) if saving else self._draft(part, so_far)
                with _failing(part):
                    merged |= with_tables_of(part, drafts[number])
        in_parallel(lambda entry: schemas.replace(*entry), merged.items())
        self._record_other_schemas(drafts, merged)

    def _record_other_schemas(self, drafts: list[Draft], stored: dict[str, Schema]) -> None:
        current = {dataset: label_of(schema) for dataset, schema in stored.items()}
        records: dict[tuple[str, str], Schema] = {}
        for draft in drafts:
            used = {output.metadata.get("schema") for output in draft.outputs}
            for table in draft.result.tables:
                labels = {label_of(table.columns), draft.staged_label} - {current[table.dataset]}
                records |= {(table.dataset, label): table.columns for label in labels if label in used}
        in_parallel(lambda entry: record(self.cloud.pipeline, *entry, records[entry]), records)

    def _saved_draft(self, part: Part, stored_schema: StoredSchema) -> Draft:
        found = self.cloud.pipeline.read(self._saved_name(part))
        return Draft.model_validate_json(found.data) if found else self._save(part, stored_schema)

    def _save(self, part: Part, stored_schema: StoredSchema) -> Draft:
        bucket, name, draft = self.cloud.pipeline, self._saved_name(part), self._draft(part, stored_schema)
        draft.outputs = in_parallel(
            lambda output: output.in_workspace(bucket, self.job.workspace), draft.outputs, 4
        )
        earlier = bucket.stat(name)
        with suppress(PreconditionError):  # Another delivery has saved its own.
            data = draft.model_dump_json().encode()
            bucket.write(name, data, if_generation=generation_of(earlier), content_type=JSON)
        return draft

    def _saved_name(self, part: Part) -> str:
        return layout.scratch(self.job.workspace, f"{layout.digest(self.key + part.member)}.json")

    def _draft(self, part: Part, stored_schema: StoredSchema) -> Draft:
        staging = Staging(self.cloud.pipeline, self.job.workspace, self.key)
        rule = self.cloud.settings.rules.apply([self.folder], [part.path, self.job.entry.path]).rule
        reader = PartReader(self.cloud, part, rule)
        try:
            with _failing(part):
                result = parse_file(reader.source(self.folder, self.job.entry), rule, stored_schema, staging)
                reader.check_to_end()
        except FileFailedError as error:
            targets = list(staging.outputs) if error.code == "rejected_rows" else []
            error.rejected = [staging.pending(target, self._name(part, target)) for target in targets]
            raise
        labels = {table.dataset: label_of(table.columns) for table in result.tables}
        outputs = [
            staging.pending(target, self._name(part, target), labels.get(target.dataset))
            for target in staging.outputs
        ]
        return Draft(result=result, outputs=outputs, staged_label=staging.label)

    def _name(self, part: Part, target: Target) -> str:
        stem = layout.output_stem(self.job.entry.path, part.member, target.tab)
        if target.kind == "rejected":
            return layout.rejected(self.folder, stem + target.extension)
        if target.kind == "dump":
            return layout.table(target.dataset, self.folder, f"{stem}/{layout.segment(target.name or '')}")
        page = f"-{target.page:05}" if target.page else ""
        return layout.table(target.dataset, self.folder, stem + page + target.extension)


@contextmanager
def _failing(part: Part) -> Iterator[None]:
    """Whatever the bytes or a reader cause fails the file. Only the services' failures are worth a retry."""
    where = f"{part.member}: " if part.member else ""
    try:
        yield
    except DataError as error:
        raise FileFailedError(error.code, where + error.message, where + detail_of(error)) from None
    except SettingsError as error:
        raise FileFailedError(error.code, where + error.message) from None
    except ExtractorError:
        raise
    except Exception as error:
        # A library's message can quote a cell, so it goes only into the report.
        message = f"{where}The reader failed with {type(error).__name__}"
        raise FileFailedError("reader_failed", f"{message}. See the report.", f"{message}: {error}") from None


def report_of(part: Part, draft: Draft) -> PartReport:
    return PartReport(
        path=part.path,
        member=part.member,
        unwrapped=list(part.unwrapped),
        reader=draft.result.reader,
        tables=[_table_report(table) for table in draft.result.tables],
        notes=draft.result.notes,
    )


def _table_report(table: TableResult) -> TableReport:
    fields = table.model_dump(mode="json", exclude={"columns", "outputs"})
    return TableReport.model_validate(fields | {"schema": to_bigquery(table.columns)})
