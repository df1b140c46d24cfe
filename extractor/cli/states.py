"""How `monitor`, `batches` and `status` show a folder's state."""

from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

from rich.text import Text

from extractor.cli.terminal import plain, print_line

if TYPE_CHECKING:
    from extractor.monitor.memory import LooseFile
    from extractor.monitor.reply import FolderStatus
    from extractor.status.states import FolderState

_STYLES = {
    "failed": "bold red",
    "running": "cyan",
    "queued": "cyan",
    "settling": "yellow",
    "waiting": "dim",
    "mirrored": "green",
    "parsed": "bold green",
}
_NAMES_SHOWN = 3


def state(name: str) -> Text:
    return plain(name, _STYLES[name])


def moment(time: datetime, zone: tzinfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}"


def minute(time: datetime, zone: tzinfo) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M}"


def tally(counts: Mapping[str, int]) -> str:
    """The folders by state, such as `1 failed, 12 parsed`."""
    return ", ".join(f"{counts[name]:,} {name}" for name in _STYLES if counts.get(name)) or "No folders"


def detail(folder: "FolderState | FolderStatus", zone: tzinfo) -> Text:
    """What to say beside a folder's state: its error or note, its changes, and when it is due."""
    parts = [folder.error.message if folder.error else folder.note]
    if folder.changes and not folder.error:
        label = "Late" if folder.state in ("mirrored", "parsed") else "To come"
        parts.append(f"{label}: {first_names(folder.changed_paths, folder.changes)}.")
    if folder.due_at:
        when = moment(folder.due_at, zone)
        parts.append(f"Next try from {when}." if folder.error else f"Taken from {when} if it stays quiet.")
    return plain(" ".join(filter(None, parts)))


def first_names(names: Iterable[str], count: int) -> str:
    """The first few of `count` names, and how many more there are."""
    shown = list(names)[:_NAMES_SHOWN]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def show_loose_files(files: "list[LooseFile]", count: int) -> None:
    if files:
        names = first_names((each.name for each in files), count)
        text = f"Not taken, since directly in the parent folder: {names}. "
        text += "Move them into a child folder, or set LOOSE_FILES_FOLDER."
        print_line(plain("Warning:", "yellow"), plain(text))
