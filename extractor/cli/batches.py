"""`drive-extractor batches`."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from extractor.cli import states
from extractor.cli.terminal import JsonOption, out, plain, print_json, table
from extractor.config.patterns import path_matches
from extractor.store.layout import folder_name

if TYPE_CHECKING:
    from extractor.status.history import Batch
    from extractor.status.register import Folder, Register

WIDE = 120


def batches(
    folder: Annotated[
        str | None, typer.Argument(help="Show this folder's batches and files: a name, ID or link.")
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Show only the files of this name, like 'orders*'.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Did my file arrive? Show each folder's state, batches and files."""
    from extractor.cloud.clients import Cloud
    from extractor.config.settings import Settings, load_settings
    from extractor.status.register import read_register

    settings = load_settings(Settings)
    register, zone = read_register(Cloud.connect(settings), folder), settings.timezone
    if file:
        register.folders = [each for each in register.folders if _narrow(each, file)]
    if as_json:
        print_json(register.model_dump(mode="json"))
    elif folder or file:
        for each in register.folders:
            _show_folder(each, zone)
        if not register.folders:
            out.print(plain(f'No batch holds a file "{file}".'), soft_wrap=True)
            states.show_loose_files(register.loose_files, register.loose_count)
    else:
        _show_all(register, zone)


def _narrow(folder: "Folder", pattern: str) -> bool:
    """Drops the other files. True if any is left."""

    def matches(path: str) -> bool:
        return path_matches(path, path.rpartition("/")[2], pattern)

    folder.files = [each for each in folder.files if matches(each.drive_path) or matches(each.path)]
    folder.skipped = [each for each in folder.skipped if matches(each.drive_path)]
    paths = {each.path for each in folder.files}
    for batch in folder.batches:
        batch.files = [each for each in batch.files if each.path in paths]
        batch.processes = [each for each in batch.processes if paths.intersection(each.paths)]
    return bool(folder.files or folder.skipped or any(map(matches, folder.changed_paths)))


def _show_all(register: "Register", zone: tzinfo) -> None:
    numbers = ("Batches", "Files", "Size")
    rows = table("Folder", "State", *numbers, "Latest", "Processes", right=numbers)
    for folder in register.folders:
        size = decimal(sum(each.size or 0 for each in folder.files))
        counts = [f"{len(folder.batches):,}", f"{len(folder.files):,}", size]
        last = [_when(batch.committed_at, zone) for batch in folder.batches[-1:]]
        cells = [*counts, *last, _processes(folder.batches)] if folder.batches else []
        rows.add_row(plain(_title(folder)), states.state(folder.state), *map(plain, cells))
    if register.folders:
        rows.collapse_padding = True
        out.print(rows)
    for folder in register.folders:
        if detail := states.detail(folder, zone):
            out.print(
                states.state(folder.state), plain(_title(folder), "bold"), detail, sep="  ", soft_wrap=True
            )
    states.show_loose_files(register.loose_files, register.loose_count)
    ticked = f"last ran at {states.moment(register.ticked_at, zone)}" if register.ticked_at else "has not run"
    summary = f"{states.tally(Counter(each.state for each in register.folders))}. The monitor {ticked}."
    out.print(plain(summary, "dim"), soft_wrap=True)


def _show_folder(folder: "Folder", zone: tzinfo) -> None:
    heading = [plain(_title(folder), "bold"), states.state(folder.state), states.detail(folder, zone)]
    out.print(*filter(None, heading), sep="  ", soft_wrap=True)
    if folder.batches:
        rows = table("#", "Batch", "Committed", "Arrived", "Processes", right=("#", "Arrived"))
        for number, batch in enumerate(folder.batches, 1):
            cells = (
                number,
                _hex(batch.execution_id),
                states.moment(batch.committed_at, zone),
                len(batch.files),
            )
            rows.add_row(*map(plain, (*cells, _processes([batch]))))
        out.print(rows)
    if folder.files:
        _show_files(folder, zone)
    for each in folder.skipped:
        out.print(plain(f"Skipped ({each.reason}): {each.drive_path}", "dim"), soft_wrap=True)


def _show_files(folder: "Folder", zone: tzinfo) -> None:
    numbers = {file.path: number for number, batch in enumerate(folder.batches, 1) for file in batch.files}
    rows = table("File", "#", "Size", "MD5", "Created", "Modified", right=("#", "Size"))
    for file in folder.files:
        name = file.path + (" (removed in Drive)" if file.status == "removed" else "")
        times = (_when(time, zone) for time in (file.created_time, file.modified_time))
        cells = (name, numbers.get(file.path, ""), decimal(file.size or 0), _hex(file.md5 or ""), *times)
        rows.add_row(*map(plain, cells))
    out.print(rows)


def _title(folder: "Folder") -> str:
    return folder.name if folder_name(folder.name) == folder.folder else f"{folder.folder} ({folder.name})"


def _hex(text: str) -> str:
    return text if out.width >= WIDE else text[:8]


def _when(time: datetime, zone: tzinfo) -> str:
    """In a narrow terminal, the time of day for today and the date for other days."""
    day, clock = states.moment(time, zone)[:-3].split()
    if out.width >= WIDE:
        return f"{day} {clock}"
    return clock if day == str(datetime.now(zone).date()) else day


def _processes(batches: "Iterable[Batch]") -> str:
    return ", ".join(dict.fromkeys(each.process for batch in batches for each in batch.processes))
