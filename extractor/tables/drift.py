"""How a file differs from the earlier files of its dataset."""

from collections.abc import Sequence

from extractor.tables.failures import ParseError
from extractor.tables.inference.leaves import FormLeaf, choices
from extractor.tables.inference.nodes import walk
from extractor.tables.inference.row import Row
from extractor.tables.names import TOP_LEVEL_RESERVED
from extractor.tables.schema import Schema, reading_of

_NAMES_SHOWN = 10


def check_remembered_formats(row: Row) -> None:
    """The dataset may settle `1.234` or `03/04/2026`, but not against what the file shows elsewhere."""
    leaves = [(part, part.readings()) for part in walk(row) if isinstance(part, FormLeaf)]
    proofs = {min(found): leaf for leaf, found in leaves if len(found) == 1 and found != {_remembered(leaf)}}
    for leaf, found in leaves:
        is_settled = len(found) > 1 and leaf.choose(leaf.rivals())
        if is_settled and (against := (found - {_remembered(leaf)}) & proofs.keys()):
            raise ParseError(
                "ambiguous_format",
                f"Column {leaf.place.path} has {{}}, which earlier files would read in one way, and this "
                f"file's column {proofs[min(against)].place.path} in another. Set {choices(leaf.rivals())} "
                "in the file's [[dataset]] rule.",
                leaf.first,
            )


def _remembered(leaf: FormLeaf) -> str | None:
    return reading_of(leaf.place.stored.format) if leaf.place.stored else None


def check_related(dataset: str, stored: Schema, own: Schema) -> None:
    """Unrelated files can share a name such as `export.csv`, and a first row of text can pass for names."""
    earlier, now = _names(stored), _names(own)
    fewer = min(len(earlier), len(now))
    if fewer > 1 and 2 * len(earlier.keys() & now.keys()) < fewer:
        raise ParseError(
            "unrelated_columns",
            f"The file's name puts it in the dataset {dataset}, but most of their columns differ. It "
            "has {}. If those are values, add a header. Otherwise give it a [[dataset]] rule with a `name`: "
            f'a new one, or "{dataset}" to add its columns there.',
            ", ".join(now),
        )


def changed_columns(stored: Schema, own: Schema) -> list[str]:
    """A renamed column shows as one of each."""
    earlier, now = _names(stored), _names(own)
    changes = {
        "New columns, which are null in earlier rows": [name for name in now if name not in earlier],
        "Columns that the file lacks, which are null": [name for name in earlier if name not in now],
    }
    return [f"{label}: {_some(names)}." for label, names in changes.items() if names and earlier and now]


def _names(schema: Schema) -> dict[str, None]:
    return dict.fromkeys(column.name for column in schema if column.name not in TOP_LEVEL_RESERVED)


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
