"""The reason that one file writes `15%` where another writes a bare number, which may be 15 or 0.15."""

from collections import defaultdict
from collections.abc import Iterator

from extractor.publish.gate.contribution import Contribution
from extractor.publish.gate.reason import DatasetContext, Reason
from extractor.store.holds import Hold
from extractor.store.readings import ParsedTable
from extractor.tables.evidence import leaves


class MixesPercentages(Reason):
    """Finds a column that has percent signs in the newcomer and none in a counted file, or the reverse."""

    code = "schema_conflict"

    def __init__(self, context: DatasetContext) -> None:
        super().__init__(context)
        self._users: dict[tuple[str, bool], list[Contribution]] = defaultdict(list)
        """The contributions that write a column in each style: by its path, and whether it has percent signs.
        """
        self._styles: dict[str | None, list[tuple[str, bool]]] = {}

    def note(self, counted: Contribution) -> None:
        for table in counted.tables.values():
            for style in self._styles_of(table):
                self._users[style].append(counted)

    def holds(self, newcomer: Contribution) -> Iterator[Hold]:
        for position, table in newcomer.tables.items():
            for path, has_signs in self._styles_of(table):
                if any(user.counts for user in self._users.get((path, not has_signs), ())):
                    where, lacking = ("here", "in the table") if has_signs else ("in the table", "here")
                    yield Hold(
                        code=self.code,
                        message=f"{table.where}Column {path} has percent signs {where}, but not {lacking}.",
                        advice="15% is read as 0.15. Write the column in one way. If the bare numbers are "
                        f'such fractions, set types = {{ "{path}" = "decimal" }} in the [[dataset]] rule. '
                        "If 15 means 15%, `rename` the column in a [[file]] rule that matches only the new "
                        "files, and `accept` one of them.",
                        table=position,
                        subjects=(path,),
                    )

    def _styles_of(self, table: ParsedTable) -> list[tuple[str, bool]]:
        if table.evidence not in self._styles:
            columns = leaves(self.evidence(table).columns)
            self._styles[table.evidence] = [
                (path, each.has_percent_signs) for path, each in columns if each.has_percent_signs is not None
            ]
        return self._styles[table.evidence]
