"""How `monitor`, `batches` and `status` show a folder's state."""

from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING

from rich.text import Text

from extractor.cli.terminal import out, plain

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


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in _STYLES if counts.get(name)) or "No folders"


def detail(folder: "FolderState | FolderStatus", zone: tzinfo) -> Text:
    parts = [folder.error.message if folder.error else folder.note]
    if folder.changes and not folder.error:
        label = "Late" if folder.state in ("mirrored", "parsed") else "To come"
        parts.append(f"{label}: {some(folder.changed_paths, folder.changes)}.")
    if folder.due_at:
        when = moment(folder.due_at, zone)
        parts.append(f"Next try from {when}." if folder.error else f"Taken from {when} if it stays quiet.")
    return plain(" ".join(filter(None, parts)))


def some(names: Iterable[str], count: int) -> str:
    shown = list(names)[:_NAMES_SHOWN]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def show_loose_files(files: "list[LooseFile]", count: int) -> None:
    if files:
        names = some((each.name for each in files), count)
        text = f"Not taken, since directly in the parent folder: {names}. "
        text += "Move them into a child folder, or set LOOSE_FILES_FOLDER."
        out.print(plain("Warning:", "yellow"), plain(text), soft_wrap=not out.is_terminal)
