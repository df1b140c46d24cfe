"""Words a letter for someone who knows Drive and spreadsheets, and nothing of this product.

It quotes and names only what that person has uploaded. Names go into the plain text, and never into a header.
"""

from extractor.base.logs import printable
from extractor.config.mail import address_in
from extractor.status.held_files import report_on
from extractor.status.letters import Letter
from extractor.status.mail_record import Told
from extractor.status.overview import Overview
from extractor.status.problems import Problem
from extractor.store.catalog import CatalogEntry
from extractor.store.holds import DOUBTS
from extractor.store.reports import Report, bad_cells_of
from extractor.tables.bad_cells import BadCells

FILES_IN_FULL = 10
"""How many files a letter describes in full. Further ones get only their name, link and advice."""
FILES_NAMED = 200

_WITHOUT_CELLS = set(DOUBTS) - {"check_failed"}
_CLOSING = "This message was sent by the import that reads these Drive folders."


def subject_of(letter: Letter) -> str:
    held = sum(problem.kind != "missing" for problem in letter.problems.values())
    if held > 1:
        return f"{held:,} of your files need a look"
    if held:
        return "One of your files needs a look"
    return "A file has not arrived" if letter.problems else "Settled: there is nothing more to do"


def text_of(letter: Letter, overview: Overview) -> str:
    problems, paragraphs = list(letter.problems.values()), []
    for number, problem in enumerate(problems[:FILES_NAMED]):
        if problem.kind == "missing":
            paragraphs.append(_missing_file(problem, overview))
        else:
            paragraphs.append(_held_file(problem, letter.address, overview, in_full=number < FILES_IN_FULL))
    if len(problems) > FILES_NAMED:
        paragraphs.append([f"There are {len(problems) - FILES_NAMED:,} more. Ask whoever runs the import."])
    if letter.over:
        paragraphs.append(list(dict.fromkeys(_ending(told, overview) for told in letter.over)))
    paragraphs.append([_CLOSING])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs) + "\n"


def _held_file(problem: Problem, address: str, overview: Overview, *, in_full: bool) -> list[str]:
    lines = [f"{_named(problem)} has not been taken in.", str(problem.link), "", str(problem.for_uploader)]
    if problem.stale_rows is not None:
        lines.append("Until then, its earlier version is used.")
    if not in_full:
        return lines
    for other in (other for cause in problem.causes if cause.code == "repeats" for other in cause.others):
        entry = _entry(overview, other.folder, other.drive_id)
        if entry and address_in(entry.file.uploader) == address:
            lines.append(f'It repeats your file "{other.path}" in the folder "{other.folder}".')
    if cells := _cell_lines(problem, overview):
        return [*lines, "", "Please look at:", *cells]
    tabs = dict.fromkeys(f'"{cause.tab}"' for cause in problem.causes if cause.tab)
    if problem.detail:
        lines.append(problem.detail)
    elif tabs:
        lines.append(f"Look at the tab(s) {', '.join(tabs)}.")
    return lines


def _cell_lines(problem: Problem, overview: Overview) -> list[str]:
    """A line for each of the first bad cells. What came encrypted is not sent on in the clear."""
    datasets = dict.fromkeys(cause.dataset for cause in problem.causes if cause.code not in _WITHOUT_CELLS)
    if not datasets or not (report := _report_on_this_version(problem, overview)):
        return []
    found = BadCells.joined(bad_cells_of(report, dataset) for dataset in datasets)
    was_encrypted = any("gpg" in part.unwrapped for part in report.parts)
    plain_reasons = _plain_reasons(report)
    lines = []
    for cell in sorted(found.cells, key=lambda cell: (cell.member, cell.tab or "", cell.row)):
        line = f"- {cell.place}"
        if cell.value and not was_encrypted:
            line += f': "{cell.value}"'
        lines.append(f"{line} ({cell.why})" if cell.why in plain_reasons else line)
    if found.total > len(found.cells):
        lines.append(f"There are at least {found.total - len(found.cells):,} more.")
    return lines


def _plain_reasons(report: Report) -> set[str]:
    """The reasons that are meant for an uploader. That of a rejected row names settings."""
    reasons = {check.sentence for table in report.tables for check in table.failed_checks}
    misfits = (cells for table in report.tables for cells in table.misfits.values())
    return reasons | {cell.why for cells in misfits for cell in cells.cells}


def _report_on_this_version(problem: Problem, overview: Overview) -> Report | None:
    """The file's report, unless that is about another version, which someone else may have uploaded."""
    entry = _entry(overview, problem.folder, problem.drive_id)
    report = report_on(overview.cloud.pipeline, problem)
    if not (entry and report):
        return None
    version = entry.reading.key, entry.file.archival_generation
    return report if (report.key, report.source_generation) == version else None


def _missing_file(problem: Problem, overview: Overview) -> list[str]:
    what = "A file" if problem.path == "*" else f'A file named like "{problem.path}"'
    where = f' in the folder "{problem.folder}"' if problem.folder else ""
    lines = [f"{what} is expected{where}, and has not arrived."]
    if problem.since:
        due = problem.since.astimezone(overview.cloud.settings.timezone)
        lines.append(f"It was due on {due:%Y-%m-%d at %H:%M %Z}.")
    if problem.link and problem.code == "not_arrived":  # An overdue file's link may be to another's folder.
        lines.append(problem.link)
    return [*lines, "", str(problem.for_uploader)]


def _ending(told: Told, overview: Overview) -> str:
    """Say how a problem has ended. Only a file whose rows count is said to have been taken in."""
    if told.kind == "missing":
        what = "The expected file" if told.path == "*" else f'The file named like "{told.path}"'
        where = f' for the folder "{told.folder}"' if told.folder else ""
        return f"{what}{where} is no longer missing."
    folder = overview.catalog.folders.get(told.folder or "")
    files = (entry for entry in (folder.files if folder else ()) if not entry.file.is_removed)
    entry = _entry(overview, told.folder, told.drive_id)
    if not entry or entry.file.is_removed:
        entry = next((each for each in files if each.file.drive_path == told.path), entry)
    if entry and entry.status == "success" and not entry.not_counted:
        return f"{_named(told)} has now been taken in."
    if entry and not entry.file.is_removed:
        return f"{_named(told)} has been set aside, and is not used."
    if entry:
        return f"{_named(told)} was cleared out before it had been taken in, and is not used."
    return f"{_named(told)} is no longer there."


def _entry(overview: Overview, folder: str | None, drive_id: str | None) -> CatalogEntry | None:
    known = overview.catalog.folders.get(folder or "")
    return next((entry for entry in known.files if entry.file.drive_id == drive_id), None) if known else None


def _named(about: Problem | Told) -> str:
    return f'"{about.path}" in the folder "{about.folder}"'
