"""Parses one file."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from extractor.config.rules import DatasetRule
from extractor.tables import limits
from extractor.tables.conversion import Conversion
from extractor.tables.datasets.names import TableNames, dataset_name
from extractor.tables.facts.gathering import FileFacts
from extractor.tables.failures import ParseError
from extractor.tables.formats import FileTables, reader_name
from extractor.tables.results import ENGINE_VERSION, FileResult, NoGoodTableError, TableFailure
from extractor.tables.schema import Schema
from extractor.tables.source import Sink, Source, Target
from extractor.tables.writers import Outputs

__all__ = ["ENGINE_VERSION", "WantedSchema", "parse_file"]

WantedSchema = Callable[[str, str | None], Schema | None]
"""Takes a table's dataset and tab. Gives the dataset's schema as a hint, or the vote's file schema."""


def parse_file(
    source: Source, rule: DatasetRule, wanted: WantedSchema, sink: Sink, facts: FileFacts | None = None
) -> FileResult:
    """Write the file's tables to `sink`. `wanted` is asked once for each table.

    A column that cannot take the wanted type is written in its own. That is no error: `vote` decides.

    A tab that fails is listed in the result's `failures`. If no table is good, NoGoodTableError is raised.

    To check the members of an archive together, give the same `facts` for each, and then finish them.

    On return, every output named in the result is closed and every other is discarded. On any error all are
    discarded. Only a table that fails with "rejected_rows" leaves those rows closed, to be published.
    Errors of the source and the sink pass through as they are.
    """
    _check_content_type(source, rule)
    reader = reader_name(source.path, rule, source.content_type)
    if reader is None:
        return FileResult(reader=None, notes=["No reader takes this kind of file. A rule can name one."])
    limit = limits.FILE_BYTES.get(reader, limits.OTHER_FILE_BYTES)
    if (source.size or 0) > limit:
        raise limits.too_large(f"For the {reader} reader, the file", limit)
    outputs = Outputs(sink)
    try:
        if reader == "dump":
            return _dump(source, rule, outputs)
        own_facts = FileFacts()
        result = _convert(reader, source, rule, wanted, outputs, facts or own_facts)
        own_facts.finish()
        return result
    except NoGoodTableError:
        raise
    except BaseException:
        outputs.discard(lambda target: True)
        raise


def _check_content_type(source: Source, rule: DatasetRule) -> None:
    found = (source.content_type or "").partition(";")[0].strip().lower()
    if rule.content_type and found and not fnmatchcase(found, rule.content_type.lower()):
        raise ParseError(
            "wrong_content_type",
            f"The file is {found}, and its rule expects {rule.content_type}. If that is right, change "
            "`content_type`.",
        )


def _convert(
    reader: str, source: Source, rule: DatasetRule, wanted: WantedSchema, outputs: Outputs, facts: FileFacts
) -> FileResult:
    result = FileResult(reader=reader)
    tables = FileTables(reader, source, rule, result.notes)
    names = TableNames(source.path)
    for table in tables:
        dataset = names.peek(table.rule, table.tab, table.source.tabs)
        conversion = Conversion(table, dataset, wanted(dataset, table.tab), outputs, facts)
        try:
            converted = conversion.run()
        except ParseError as error:
            result.failures.append(_failure(conversion, error))
        else:
            if not converted.outputs and not converted.page:
                what = f"Tab {table.tab}" if table.tab else "The file"
                result.notes += [*converted.notes, f"{what} is empty."]
                continue
            result.tables.append(converted)
        names.take(table.rule, table.tab, dataset)
    if result.failures and not result.tables:
        raise NoGoodTableError(result.failures)
    outputs.finish()
    result.reader = tables.reader
    return result


def _failure(conversion: Conversion, error: ParseError) -> TableFailure:
    """Discard the outputs of a table that has failed, and make sure that its error names the tab."""
    table, own = conversion.table, conversion.target
    kept = "rejected" if error.code == "rejected_rows" else None
    conversion.outputs.discard(lambda target: target.is_of(own) and target.kind != kept)
    if table.tab and f"tab {table.tab}".lower() not in error.message.lower():
        error.within(f"Tab {table.tab}")
    # The traceback would keep the tab's cells in memory while the next is read.
    return TableFailure(own.dataset, table.tab, table.source, error.with_traceback(None))


def _dump(source: Source, rule: DatasetRule, outputs: Outputs) -> FileResult:
    target = Target("dump", dataset_name(source.path, rule, None, ()), name=rule.target_name or source.name)
    output = outputs.open(target)
    with source.open() as stream:
        while block := stream.read(8 * limits.MIB):
            output.write(block)
    output.close()
    return FileResult(reader="dump", dump=target)
