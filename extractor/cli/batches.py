"""`drive-extractor batches`."""

from collections import Counter
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal
from rich.text import Text

from extractor.cli import states
from extractor.cli.terminal import JsonOption, out, plain, print_line, table
from extractor.store.layout import folder_name

if TYPE_CHECKING:
    from extractor.status.batches import BatchListing, ListedFolder
    from extractor.status.manifests import ParsedFile

WIDE = 120
"""The width of terminal from which times and hashes are shown whole."""
MAX_ROWS = 100
MAX_CAUSES = 3

_PARSE_STATUSES = {
    "success": ("parsed", "green"),
    "failed": ("held", "bold red"),
    "pending": ("pending", "cyan"),
    "passed_through": ("no reader", "yellow"),
    "not_counted": ("copy or moved", "dim"),
    "ignored": ("ignored", "dim"),
    None: ("removed", "dim"),
}


def batches(
    folder: Annotated[
        str | None, typer.Argument(help="Show this folder's batches and files: a name, ID or link.")
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Show only the files of this name, like 'orders*'.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="Show every folder, batch and file, and not only the latest.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Did my file arrive? Show each folder's state, batches and files."""
    from extractor.interface.pipeline import Pipeline

    pipeline, with_files = Pipeline(), bool(folder or file or as_json)
    listing = pipeline.batches(folder, file=file, with_files=with_files, with_all_batches=show_all)
    screen = _BatchesScreen(pipeline.settings.timezone, None if show_all else MAX_ROWS)
    if as_json:
        print(listing.model_dump_json(indent=2, ensure_ascii=True))
    elif not (folder or file):
        screen.show_all(listing)
    elif listing.folders:
        screen.show_each(listing.folders)
    else:
        print_line(plain(f'No batch holds a file "{file}".'))
        states.show_loose_files(listing.loose_files, listing.loose_count)


class _BatchesScreen:
    """Prints folders, batches and files.

    At most `limit` of each are shown: those that need a look, and then the newest.
    """

    def __init__(self, zone: tzinfo, limit: int | None) -> None:
        self._zone, self._limit, self._is_wide = zone, limit, out.width >= WIDE

    def show_all(self, listing: "BatchListing") -> None:
        folders, numbers = _most_notable(listing.folders, self._limit), ("Files", "Size", "Rows")
        rows = table("Folder", "State", *numbers, "Last batch", right=numbers)
        for folder in folders:
            cells = []
            if folder.committed_at:
                count = "" if folder.rows is None else f"{folder.rows:,}"
                cells = [
                    f"{folder.file_count:,}",
                    decimal(folder.size),
                    count,
                    self._when(folder.committed_at),
                ]
            rows.add_row(plain(_title(folder)), states.state(folder.state), *map(plain, cells))
        if folders:
            rows.collapse_padding = True
            out.print(rows)
        _show_rest(len(listing.folders) - len(folders), "folders")
        for folder in folders:
            if detail := states.detail(folder, self._zone):
                heading = states.state(folder.state), plain(_title(folder), "bold")
                print_line(*heading, detail, sep="  ")
        states.show_loose_files(listing.loose_files, listing.loose_count)
        ticked_at = listing.ticked_at
        ticked = f"last ran at {states.moment(ticked_at, self._zone)}" if ticked_at else "has not run"
        counts = Counter(str(each.state) for each in listing.folders)
        print_line(plain(f"{states.tally(counts)}. The monitor {ticked}.", "dim"))

    def show_each(self, folders: "list[ListedFolder]") -> None:
        shown = _most_notable(folders, self._limit)
        for folder in shown:
            heading = (
                plain(_title(folder), "bold"),
                states.state(folder.state),
                states.detail(folder, self._zone),
            )
            print_line(*filter(None, heading), sep="  ")
            if folder.batches:
                self._show_batches(folder)
            if folder.files:
                self._show_files(folder)
            for each in folder.skipped[: self._limit]:
                print_line(plain(f"Skipped ({each.reason}): {each.drive_path}", "dim"))
            _show_rest(len(folder.skipped) - len(folder.skipped[: self._limit]), "skipped items")
        _show_rest(len(folders) - len(shown), "folders")

    def _show_batches(self, folder: "ListedFolder") -> None:
        rows = table("#", "Batch", "Committed", "Arrived", "Processes", right=("#", "Arrived"))
        for number, batch in enumerate(folder.batches, 1):
            batch_id = batch.execution_id if self._is_wide else batch.execution_id[:8]
            processes = ", ".join(dict.fromkeys(each.process for each in batch.processes))
            cells = (
                number,
                batch_id,
                states.moment(batch.committed_at, self._zone),
                len(batch.files),
                processes,
            )
            rows.add_row(*map(plain, cells))
        out.print(rows)
        if folder.has_earlier_batches:
            out.print(plain("There are earlier batches, which --all shows.", "dim"))

    def _show_files(self, folder: "ListedFolder") -> None:
        numbers = {file.path: at for at, batch in enumerate(folder.batches, 1) for file in batch.files}
        by_interest = sorted(
            folder.files,
            key=lambda file: (bool(file.parse_error), numbers.get(file.path, 0), file.modified_time),
            reverse=True,
        )
        files = sorted(by_interest[: self._limit], key=lambda file: file.drive_path)
        more = ("MD5", "Created", "Modified") if self._is_wide else ()
        rows = table("File", "#", "Size", "Status", "Dataset", "Rows", *more, right=("#", "Size", "Rows"))
        rows.collapse_padding = True
        for file in files:
            is_kept = file.status == "removed" and file.parse_status
            name = f"{file.drive_path} (removed in Drive)" if is_kept else file.drive_path
            start = name, numbers.get(file.path, ""), decimal(file.size or 0)
            end = [", ".join(file.datasets), f"{file.rows:,}" if file.datasets else ""]
            if more:
                end += [file.md5 or "", self._when(file.created_time), self._when(file.modified_time)]
            rows.add_row(*map(plain, start), _parse_status(file), *map(plain, end))
        out.print(rows)
        _show_rest(len(folder.files) - len(files), "files")
        for file in files:
            rejected = [f"{file.rows_rejected:,} of its rows were rejected."] if file.rows_rejected else []
            causes = dict.fromkeys(cause.summary for cause in file.causes[:MAX_CAUSES])
            for note in (*causes, *rejected, *file.notes):
                print_line(plain(f"{file.drive_path}: {note}", "dim"))

    def _when(self, time: datetime) -> str:
        return states.minute(time, self._zone)


def _most_notable(folders: "list[ListedFolder]", limit: int | None) -> "list[ListedFolder]":
    def interest(folder: "ListedFolder") -> tuple[bool, bool, float]:
        last_batch = folder.committed_at.timestamp() if folder.committed_at else 0
        return folder.state == "failed", folder.state != "parsed", last_batch

    return sorted(sorted(folders, key=interest, reverse=True)[:limit], key=lambda folder: folder.folder)


def _show_rest(count: int, what: str) -> None:
    if count:
        out.print(plain(f"There are {count:,} more {what}, which --all shows.", "dim"))


def _parse_status(file: "ParsedFile") -> Text:
    if file.status == "removed" and file.parse_status == "failed":
        return plain("left out", "dim")
    if file.is_stale and file.parse_status == "failed":
        return plain("stale", "bold red")
    return plain(*_PARSE_STATUSES[file.parse_status])


def _title(folder: "ListedFolder") -> str:
    """A folder's name, after its stored name if it has been renamed since."""
    return folder.name if folder_name(folder.name) == folder.folder else f"{folder.folder} ({folder.name})"
