"""`drive-extractor status`."""

from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from extractor.base.errors import ExtractorError
from extractor.cli import states
from extractor.cli.terminal import JsonOption, counted, out, plain

if TYPE_CHECKING:
    from extractor.cloud.clients import Cloud
    from extractor.status.problems import Problem
    from extractor.status.summary import Summary

ITEMS_ON_SCREEN = 6
"""They are shared out among the groups, each of which shows at least one."""
CHANGES_ON_SCREEN = 3
"""Dropped rows and departed folders go before changed columns."""
RECENT = timedelta(days=1)


def status(
    show_all: Annotated[
        bool, typer.Option("--all", help="List every problem, and 30 days of changes to the tables.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show all that needs a person. Exits with 1 if there is any."""
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings
    from extractor.status.summary import summarise

    cloud = Cloud.connect(load_settings(Settings))
    summary = summarise(cloud)
    if as_json:
        print(summary.model_dump_json(indent=2, ensure_ascii=True))
    else:
        _Screen(cloud, summary, show_all=show_all).show()
    raise typer.Exit(0 if summary.ok else 1)


class _Screen:
    def __init__(self, cloud: "Cloud", summary: "Summary", *, show_all: bool) -> None:
        self._cloud, self._summary, self._show_all = cloud, summary, show_all
        self._zone = cloud.settings.timezone

    def show(self) -> None:
        from extractor.base.threads import in_parallel
        from extractor.status.problems import grouped

        groups = grouped(self._summary.problems)
        most = None if self._show_all else max(1, ITEMS_ON_SCREEN // max(1, len(groups)))
        shown = [problem for group in groups for problem in group[:most]]
        fixes = dict(zip(map(id, shown), in_parallel(self._fullest_fix, shown), strict=True))
        for group in groups:
            self._show_group(group, [fixes[id(problem)] for problem in group[:most]])
        self._show_changes()
        self._show_totals(is_cut=len(shown) < len(self._summary.problems))

    def _fullest_fix(self, problem: "Problem") -> str:
        """A terminal may show the cells that JSON and notices leave out, so a cause comes from its report."""
        from extractor.store.reports import Report

        pipeline = self._cloud.pipeline
        with suppress(ExtractorError):
            found = problem.report and pipeline.read(problem.report.removeprefix(pipeline.uri("")))
            error = Report.from_bytes(found.data, found.uri).error if found else None
            if error and error.code == problem.code:
                return error.message
        return problem.for_operator

    def _show_group(self, group: "list[Problem]", fixes: list[str]) -> None:
        """Advice that the shown problems share is given once. There is a fix for each one to show."""
        from extractor.status.problems import HEADINGS

        first, is_shared = group[0], len(set(fixes)) == 1
        count = f": {len(group):,}" * (len(group) > 1)
        out.print(plain(HEADINGS[first.kind] + count, "bold red"), plain(f"({first.code})", "dim"))
        for problem, fix in zip(group, fixes, strict=False):
            self._show_problem(problem)
            if not is_shared:
                _labelled("Operator", fix, indent=4)
        if rest := group[len(fixes) :]:
            _indented(plain(f"Also {states.some((each.subject for each in rest), len(rest))}"), 2)
        if first.for_uploader:
            _labelled("Uploader", first.for_uploader)
        if is_shared:
            _labelled("Operator", fixes[0])
        out.print()

    def _show_problem(self, problem: "Problem") -> None:
        title = plain(problem.subject, "bold")
        if problem.uploader:
            title = Text.assemble(title, plain(f"  from {problem.uploader}"))
        _indented(title, 2)
        if problem.link:  # A link that is broken over two lines cannot be clicked.
            out.print(plain(f"    {problem.link}", "cyan"), soft_wrap=True)
        notes = [problem.detail, problem.since and f"Since {self._when(problem.since)}."]
        if problem.stale_rows is not None:
            notes.append(
                f"Stale: the tables keep {counted(problem.stale_rows, 'row')} of its last good version."
            )
        if any(notes):
            _indented(plain(" ".join(str(note) for note in notes if note)), 4)

    def _show_changes(self) -> None:
        summary = self._summary
        changes = [(each.kind == "rows_dropped", each.time, each.message) for each in summary.changes]
        changes += [(True, it.left_at, f"{it.name}: {it.note}") for it in summary.departed if it.left_at]
        recent = sorted(each for each in changes if self._show_all or summary.time - each[1] < RECENT)
        shown = sorted(each[1:] for each in (recent if self._show_all else recent[-CHANGES_ON_SCREEN:]))
        if shown:
            out.print(plain("Changes" if self._show_all else "Changes in the last 24 hours", "bold"))
            for time, message in shown:
                _labelled(self._when(time), message)
            if len(shown) < len(recent):
                _indented(plain(f"And {len(recent) - len(shown):,} more, which --all lists.", "dim"), 2)
            out.print()

    def _show_totals(self, *, is_cut: bool) -> None:
        summary = self._summary
        if summary.ok:
            out.print(plain("Nothing needs a person.", "bold green"))
        else:
            kinds = Counter(each.kind.replace("_", " ") for each in summary.problems)
            tally = ", ".join(f"{kind} {count:,}" for kind, count in kinds.items())
            total = plain(f"{counted(len(summary.problems), 'problem')}:", "bold red")
            out.print(total, plain(f"{tally}." + " --all lists each with its link." * is_cut))
        ticked = f"last ran at {self._when(summary.ticked_at)}" if summary.ticked_at else "has not run"
        folders = f"Folders: {states.tally(summary.counts)}" if summary.counts else "There are no folders"
        out.print(plain(f"{folders}. The monitor {ticked}.", "dim"))
        if summary.uses_recorded_settings:
            out.print(
                plain(
                    "There is no extractor.toml here, so the recorded expectations and filters apply.", "dim"
                )
            )

    def _when(self, time: datetime) -> str:
        return states.moment(time, self._zone)[:-3]


def _indented(text: Text, indent: int) -> None:
    out.print(Padding(text, (0, 0, 0, indent), expand=False))


def _labelled(label: str, text: str, indent: int = 2) -> None:
    row = Table.grid(padding=(0, 2, 0, 0))
    row.add_column(no_wrap=True)
    row.add_column(overflow="fold")
    row.add_row(plain(label, "yellow"), plain(text))
    out.print(Padding(row, (0, 0, 0, indent), expand=False))
