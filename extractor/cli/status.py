"""`drive-extractor status`."""

import textwrap
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer
from rich.text import Text

from extractor.cli import states
from extractor.cli.terminal import JsonOption, counted, out, plain

if TYPE_CHECKING:
    from extractor.cloud.clients import Cloud
    from extractor.status.problems import Problem
    from extractor.status.summary import Summary

ITEMS_ON_SCREEN = 6
"""How many problems the screen shows. They are shared out among the groups, and each gets at least one."""
ADVICE_CHARACTERS = 500
CHANGES_ON_SCREEN = 3
ROOMY_GROUPS = 3
"""With more groups than this, the screen has no empty lines between them, and shows only one change."""
RECENT = timedelta(days=1)


def status(
    name: Annotated[
        str | None, typer.Argument(help="Show only what may concern this folder or dataset.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every problem, and 30 days of changes to the tables.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show all that needs a person. Exits with 1 if there is any."""
    from extractor.interface.pipeline import Pipeline

    pipeline = Pipeline()
    summary = pipeline.status(name)
    if as_json:
        print(summary.model_dump_json(indent=2, ensure_ascii=True))
    else:
        _StatusScreen(pipeline.cloud, summary, show_all=show_all).show()
    raise typer.Exit(0 if summary.ok else 1)


class _RecentChange(NamedTuple):
    is_about_rows: bool
    time: datetime
    message: str


class _StatusScreen:
    def __init__(self, cloud: "Cloud", summary: "Summary", *, show_all: bool) -> None:
        self._cloud, self._summary, self._show_all = cloud, summary, show_all
        self._zone = cloud.settings.timezone

    def show(self) -> None:
        from extractor.status.problems import grouped

        groups = grouped(self._summary.problems)
        most = None if self._show_all else max(1, ITEMS_ON_SCREEN // max(1, len(groups)))
        is_roomy = self._show_all or len(groups) <= ROOMY_GROUPS
        for group in groups:
            self._show_group(group, group[:most])
            if is_roomy:
                out.print()
        self._show_changes(CHANGES_ON_SCREEN if is_roomy else 1)
        self._show_totals(is_cut=not self._show_all and any(len(group) > 1 for group in groups))

    def _show_group(self, group: "list[Problem]", shown: "list[Problem]") -> None:
        """Show some problems and name the rest. The advice is that on the first or, with --all, on each."""
        from extractor.base.threads import in_parallel
        from extractor.status.problems import HEADINGS

        first = group[0]
        heading, code = plain(f"{HEADINGS[first.kind]}:", "bold red"), plain(f"({first.code})", "dim")
        if len(group) == 1:
            _paragraph(heading, *self._facts(first), code, indent=0)
        else:
            _paragraph(heading, plain(f"{len(group):,}", "bold red"), code, indent=0)
        fixes = in_parallel(self._fix_for, shown if self._show_all else [first])
        said: set[str] = set()
        for problem, fix in zip_longest(shown, fixes):
            if len(group) > 1:
                _paragraph(*self._facts(problem))
            if problem.link:
                _unbroken(problem.link, "cyan")
            if fix is not None:
                _show_advice(problem, fix if self._show_all else _shortened(fix), said)
        if rest := group[len(shown) :]:
            _paragraph(plain(f"Also {states.first_names((each.subject for each in rest), len(rest))}"))

    def _fix_for(self, problem: "Problem") -> str:
        """What the operator should do, from the file's report if there is one.

        A report may quote cells, which a terminal may show but JSON and notices leave out.
        """
        from extractor.status.held_files import OUT_OF_REACH, report_on
        from extractor.store.holds import DOUBTS

        report = report_on(self._cloud.pipeline, problem)
        wanted = {(cause.code, cause.state) for cause in problem.causes}
        holds = [hold for hold in report.holds if (hold.code, hold.state) in wanted] if report else []
        holds.sort(key=lambda hold: hold.code != problem.code)
        if not holds:
            error = report.error if report else None
            return error.message if error and error.code == problem.code else problem.for_operator
        sentences = [] if problem.is_in_drive else [OUT_OF_REACH]
        for hold in holds:
            is_said = hold.code in DOUBTS and hold.message == problem.summary
            sentences += [hold.advice] if is_said else [hold.message, hold.advice]
        return " ".join(filter(None, dict.fromkeys(sentences)))

    def _facts(self, problem: "Problem") -> list[Text]:
        """What the problem is about, who uploaded that, and what sets it apart from others of its group."""
        from extractor.store.holds import DOUBTS

        notes = [problem.summary if problem.code in DOUBTS else None, problem.detail]
        if problem.since:
            notes.append(f"Since {self._when(problem.since)}.")
        if problem.stale_rows is not None:
            notes.append(f"Stale: the tables keep {counted(problem.stale_rows, 'row')}.")
        notes.append(problem.mail)
        sender = f" from {problem.uploader}" if problem.uploader else ""
        return [plain(problem.subject, "bold") + plain(f"{sender}."), *map(plain, filter(None, notes))]

    def _show_changes(self, most: int) -> None:
        """Show the tables' recent changes and the departed folders. Changed columns are left out first."""
        summary = self._summary
        changes = [_RecentChange(each.is_about_rows, each.time, each.message) for each in summary.changes]
        changes += [
            _RecentChange(True, it.left_at, f"{it.name}: {it.note}") for it in summary.departed if it.left_at
        ]
        for each in summary.left_behind:
            names, rows = states.first_names(iter(each.paths), len(each.paths)), counted(each.rows, "row")
            note = f"{each.folder} was made again without {names}. The tables keep those {rows}."
            changes.append(_RecentChange(True, each.committed_at, note))
        shown = changes
        if not self._show_all:
            changes = [each for each in changes if summary.time - each.time < RECENT]
            shown = sorted(changes)[-most:]
        if not shown:
            return
        title = plain("Changes" if self._show_all else "Changes in the last 24 hours", "bold")
        if len(shown) < len(changes):
            title += plain(f" ({len(shown):,} of {len(changes):,}; --all lists them)", "dim")
        out.print(title)
        for change in sorted(shown, key=lambda change: (change.time, change.message)):
            _labelled(self._when(change.time), change.message)

    def _show_totals(self, *, is_cut: bool) -> None:
        summary = self._summary
        if summary.ok:
            out.print(plain("Nothing needs a person.", "bold green" if summary.is_up_to_date else "bold"))
        else:
            total = plain(f"{counted(len(summary.problems), 'problem')}.", "bold red")
            out.print(total + plain(" --all shows each in full.") if is_cut else total)
        waiting = [states.first_names(summary.on_their_way, len(summary.on_their_way))]
        if summary.waiting_decisions:
            waiting.append(counted(summary.waiting_decisions, "decision"))
        if not summary.is_up_to_date:
            out.print(plain(f"Not in the tables yet: {'; '.join(filter(None, waiting))}.", "yellow"))
        folders = f"Folders: {states.tally(summary.counts)}" if summary.counts else "There are no folders"
        looked = "has not been looked at"
        if summary.looked_at:
            looked = f"was last looked at {self._when(summary.looked_at)}"
        out.print(plain(f"{folders}. Drive {looked}.", "dim"))
        if summary.uses_recorded_settings:
            note = "There is no extractor.toml here, so the recorded expectations and filters apply."
            out.print(plain(note, "dim"))

    def _when(self, time: datetime) -> str:
        return states.minute(time, self._zone)


def _show_advice(problem: "Problem", fix: str, said: set[str]) -> None:
    """Show the advice that has not been `said` already, and the commands that settle the problem."""
    for label, advice in (("Uploader:", problem.for_uploader), ("Operator:", fix)):
        if advice and advice not in said:
            _labelled(label, advice)
            said.add(advice)
    if problem.commands:
        for command in filter(None, [problem.commands.accept, problem.commands.ignore]):
            _unbroken(f"  {command}", "bold")


def _shortened(advice: str) -> str:
    return textwrap.shorten(advice, ADVICE_CHARACTERS, placeholder=" … (--all shows the rest)")


def _unbroken(text: str, style: str) -> None:
    """Print a link or a command, which is of no use if it is broken over two lines."""
    out.print(plain(f"  {text}", style), soft_wrap=True)


def _paragraph(*parts: Text, indent: int = 2) -> None:
    """Print the parts as running text, in which each further line is indented by two more columns."""
    hanging = Text(" " * (indent + 2))
    first, *rest = Text(" ").join(parts).wrap(out, out.width - len(hanging))
    for line in (Text(" " * indent) + first, *(hanging + each for each in rest)):
        line.rstrip()
        out.print(line, soft_wrap=True)


def _labelled(label: str, text: str) -> None:
    _paragraph(plain(label, "yellow"), plain(text))
