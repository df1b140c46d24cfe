"""Parses files on this machine into a directory.

Outputs appear only once their whole file has been read. A tab or a member that fails holds back the file's
other tables in its own dataset, and no others.
"""

import glob
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp

from extractor.base.errors import DataError, NotFoundError
from extractor.config.clutter import clutter_in_path
from extractor.config.rules import DatasetRule
from extractor.config.settings import ParseSettings
from extractor.tables.datasets.names import dataset_name
from extractor.tables.engine import parse_file
from extractor.tables.failures import ParseError, detail_of, together
from extractor.tables.results import FileResult, NoGoodTableError, TableResult
from extractor.tables.slugs import slug
from extractor.tables.source import Source, Target
from extractor.tables.tabs import TabVote, write_as_one
from extractor.tables.writers import Outputs
from extractor.unwrap import HEAD_BYTES, Member, Options, is_wrapped, unwrap
from extractor.unwrap.by_rule import options_by_rule, paths_of


@dataclass
class Parsed:
    """A file, or a member of an archive. If only some of its tabs fail, it has one for each outcome."""

    path: str
    result: FileResult | None = None
    error: DataError | None = None
    files: dict[Target, Path] = field(default_factory=dict)
    failed_datasets: set[str] = field(default_factory=set)

    @property
    def has_failed(self) -> bool:
        """Whether it could not be read, or fails a check."""
        tables = self.result.tables if self.result else ()
        return self.error is not None or any(table.failed_checks for table in tables)

    def as_json(self) -> dict[str, object]:
        error: dict[str, object] | None = None
        if self.error:
            error = {"code": self.error.code, "message": detail_of(self.error)}
            if isinstance(self.error, ParseError) and self.error.bad_cells.total:
                error["bad_cells"] = self.error.bad_cells.model_dump()
        for_the_vote = {"tables": {"__all__": {"evidence", "examples", "misfits"}}}
        result = self.result.model_dump(mode="json", exclude=for_the_vote) if self.result else {}
        return {"path": self.path, **result, "files": list(map(str, self.files.values())), "error": error}


def files_at(path: Path) -> list[Path]:
    if not path.exists():
        raise NotFoundError("no_such_file", f"There is no file or directory {path}.")
    if not path.is_dir():
        return [path]
    found = (file for file in sorted(path.rglob("*")) if file.is_file())
    return [file for file in found if not clutter_in_path(file.relative_to(path).as_posix())]


class _FileOutput:
    compression = "snappy"

    def __init__(self, files: dict[Target, Path], target: Target) -> None:
        self._files, self._target = files, target
        self._stream = files[target].open("wb")
        self.write, self.close = self._stream.write, self._stream.close

    def discard(self) -> None:
        self._stream.close()
        self._files.pop(self._target).unlink()


class _DirectorySink:
    def __init__(self, staging: Path, files: dict[Target, Path]) -> None:
        self._directory, self.files, self._count = Path(mkdtemp(dir=staging)), files, 0

    def open(self, target: Target) -> _FileOutput:
        self._count += 1
        self.files[target] = self._directory / str(self._count)
        return _FileOutput(self.files, target)

    def keep(self, target: Target, rows: object) -> bool:
        return False


def _parse(source: Source, sink: _DirectorySink) -> FileResult:
    """Parse one file as if its datasets had no other. Tabs of one dataset become one table."""
    result = parse_file(source, source.applied.rule, lambda *_: None, sink)
    vote = TabVote(result.tables)
    if vote.schemas:
        rules = {table.dataset: table.source.applied.rule for table in result.tables}
        file_schemas = (
            vote.file_schemas.get((each.dataset, each.tab), each.columns) for each in result.tables
        )
        is_plain = all(_as_plain_parquet(rule) == rule for rule in rules.values())
        if not is_plain or list(file_schemas) != [each.columns for each in result.tables]:
            sink.files.clear()
            plain = source.under(source.applied.changed(_as_plain_parquet))
            result = parse_file(plain, plain.applied.rule, lambda *table: vote.file_schemas.get(table), sink)
        result.tables = _with_tabs_united(result.tables, vote, rules, sink)
    result.notes += vote.notes
    result.failures += vote.failures
    return result


def _as_plain_parquet(rule: DatasetRule) -> DatasetRule:
    return rule.model_copy(update={"output_format": "parquet", "rows_per_file": None})


def _with_tabs_united(
    tables: list[TableResult], vote: TabVote, rules: dict[str, DatasetRule], sink: _DirectorySink
) -> list[TableResult]:
    groups: dict[tuple[str, str | None], list[TableResult]] = {}
    for table in tables:
        is_united = table.dataset in vote.schemas
        groups.setdefault((table.dataset, None if is_united else table.tab), []).append(table)
    staged = {table.outputs[0]: sink.files.pop(table.outputs[0]) for table in tables}
    outputs = Outputs(sink)
    united = [
        write_as_one(group, staged, vote.schemas.get(dataset, group[0].columns), rules[dataset], outputs)
        for (dataset, _), group in groups.items()
    ]
    outputs.finish()
    return united


def _outcomes(path: str, result: FileResult, files: dict[Target, Path]) -> list[Parsed]:
    """One for the tables that are good, and one for those that have failed."""
    good = Parsed(path, result, files=files)
    if not result.failures:
        return [good]
    places = {(each.dataset, each.tab) for each in result.failures}
    rejected = [each for each in files if each.kind == "rejected" and (each.dataset, each.tab) in places]
    failed = Parsed(
        path,
        error=together([each.error for each in result.failures]),
        files={target: files.pop(target) for target in rejected},
        failed_datasets={each.dataset for each in result.failures},
    )
    return [good, failed]


def _without_failed_datasets(outcomes: list[Parsed]) -> list[Parsed]:
    """A part of a dataset's rows would pass for all of them."""
    failed = {dataset for each in outcomes for dataset in each.failed_datasets}
    if not failed:
        return outcomes
    for each in outcomes:
        if each.result:
            each.result.tables = [table for table in each.result.tables if table.dataset not in failed]
            each.files = {target: path for target, path in each.files.items() if target.dataset not in failed}
    return [each for each in outcomes if each.error or each.files]


class LocalRun:
    def __init__(self, output: Path, settings: ParseSettings) -> None:
        self._output, self._settings, self._rules = output, settings, settings.rules
        self._stems: set[str] = set()
        self._inputs: set[Path] = set()

    def parse(self, path: Path) -> Iterator[Parsed]:
        files = files_at(path)
        if path.is_dir() and self._output.resolve() != path.resolve():
            files = [file for file in files if not file.resolve().is_relative_to(self._output.resolve())]
        self._inputs = {file.resolve() for file in files}
        self._output.mkdir(parents=True, exist_ok=True)
        for file in files:
            with TemporaryDirectory(dir=self._output, prefix=".parsing-") as staging:
                parsed = self._parse_file(file, Path(staging))
            yield from parsed

    def _parse_file(self, file: Path, staging: Path) -> list[Parsed]:
        """What each member gives, and what is wrong with those that fail."""
        try:
            with TemporaryDirectory() as scratch:
                sources = self._sources(file, Path(scratch))
                parsed = [each for source in sources for each in self._parse_source(file, source, staging)]
            parsed = _without_failed_datasets(parsed)
            self._publish(parsed)
        except DataError as error:
            parsed = [Parsed(_logical_path(file), error=error)]
        return parsed

    def _parse_source(self, file: Path, source: Source, staging: Path) -> list[Parsed]:
        applied = self._rules.apply(file.resolve().parent.parts, [source.path, _logical_path(file)])
        source, sink = source.under(applied), _DirectorySink(staging, {})
        try:
            result = _parse(source, sink)
        except NoGoodTableError as error:
            result = FileResult(reader=None, failures=error.failures)
        except DataError as error:
            return [
                Parsed(
                    source.path,
                    error=error,
                    failed_datasets={dataset_name(source.path, applied.rule, None, ())},
                )
            ]
        return _outcomes(source.path, result, sink.files)

    def _sources(self, file: Path, scratch: Path) -> list[Source]:
        """Members are set aside first: they may be read twice, and an archive's checksums come last."""
        path = _logical_path(file)
        sources: list[Source] = []

        def options_for(inner: str) -> Options:
            rule = self._rules.apply(file.resolve().parent.parts, paths_of(inner)).rule
            return options_by_rule(self._settings, rule)

        with file.open("rb") as stream:
            if not is_wrapped(path, stream.read(HEAD_BYTES), options_for(path)):
                return [_source(path, file)]
            for item in unwrap(stream, path, options_for):
                if isinstance(item, Member):
                    with (copy := scratch / str(len(sources))).open("wb") as target:
                        shutil.copyfileobj(item.stream, target)
                    sources.append(_source(item.path, copy))
        return sources

    def _publish(self, parsed: list[Parsed]) -> None:
        moves = [(each, target, path) for each in parsed for target, path in self._destinations(each).items()]
        if clash := next((path for _, _, path in moves if path.resolve() in self._inputs), None):
            raise ParseError(
                "output_is_input", f"The output {clash} would replace an input. Choose another --output."
            )
        for _, target, path in moves:
            if target.kind == "table" and target.page in (None, 1):
                self._remove_earlier(path.stem.removesuffix("-00001"), target.extension)
        for each, target, path in moves:
            each.files[target] = each.files[target].replace(path)

    def _remove_earlier(self, stem: str, extension: str) -> None:
        """Pages and rejected rows of an earlier run would pass for this one's."""
        pages = self._output.glob(f"{glob.escape(stem)}-{'[0-9]' * 5}{extension}")
        for path in [
            *(pages if (self._output / f"{stem}-00001{extension}").exists() else ()),
            self._output / f"{stem}.rejected.jsonl",
        ]:
            if path.resolve() not in self._inputs:
                path.unlink(missing_ok=True)

    def _destinations(self, parsed: Parsed) -> dict[Target, Path]:
        """Named after the file, not the dataset, so that Tuesday's output does not replace Monday's."""
        tables = dict.fromkeys((target.dataset, target.tab) for target in parsed.files)
        is_only = len({(each.dataset, each.tab) for each in parsed.files if each.kind != "rejected"}) < 2
        stem = PurePosixPath(next((target.name for target in parsed.files if target.name), parsed.path)).stem

        def stem_for(dataset: str, tab: str | None) -> str:
            if tab and len(tables) > 1:
                return f"{stem}_{slug(tab)}"
            return (
                stem
                if is_only
                else f"{stem}_{dataset.removeprefix(slug(stem))}".replace("__", "_").rstrip("_")
            )

        stems = {table: self._free(stem_for(*table)) for table in tables}
        return {each: self._output / _file_name(each, stems[each.dataset, each.tab]) for each in parsed.files}

    def _free(self, stem: str) -> str:
        free, number = stem, 1
        while free.casefold() in self._stems:
            number += 1
            free = f"{stem}_{number}"
        self._stems.add(free.casefold())
        return free


def _logical_path(file: Path) -> str:
    """Names are taken as UTF-8, so that a file makes the same dataset in every locale."""
    return os.fsencode(file.as_posix()).decode(errors="replace")


def _source(path: str, file: Path) -> Source:
    facts = file.stat()
    modified = datetime.fromtimestamp(facts.st_mtime, UTC).isoformat()
    return Source(path, facts.st_size, lambda: file.open("rb"), metadata={"modified_time": modified})


def _file_name(target: Target, stem: str) -> str:
    page = f"-{target.page:05}" if target.page else ""
    marks = {"table": page, "rejected": ".rejected", "dump": PurePosixPath(target.name or "").suffix}
    return os.fsdecode((stem + marks[target.kind] + target.extension).encode())
