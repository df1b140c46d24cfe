"""Google's own file types, and what each can be exported as."""

import csv
import io
import itertools
from collections.abc import Callable, Mapping, Sequence

NATIVE = "application/vnd.google-apps."
FOLDER = NATIVE + "folder"
SHORTCUT = NATIVE + "shortcut"
_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN = "application/vnd.oasis.opendocument."
XLSX = _OFFICE + "spreadsheetml.sheet"
PDF = "application/pdf"

EXPORT_FORMATS = {
    NATIVE + "document": [
        *(_OFFICE + "wordprocessingml.document", _OPEN + "text", "application/rtf", PDF),
        *("text/plain", "text/html", "application/zip", "application/epub+zip", "text/markdown"),
    ],
    NATIVE + "spreadsheet": [
        *(XLSX, _OPEN + "spreadsheet", PDF, "application/zip", "text/csv", "text/tab-separated-values"),
    ],
    NATIVE + "presentation": [
        _OFFICE + "presentationml.presentation",
        _OPEN + "presentation",
        PDF,
        "text/plain",
    ],
    NATIVE + "drawing": ["image/png", "image/jpeg", "image/svg+xml", PDF],
    NATIVE + "script": [NATIVE + "script+json"],
}

SheetRows = Sequence[Sequence[object]]
Exports = Mapping[str, bytes | Callable[[], bytes]]


def placeholder_exports(mime_type: str, name: str) -> Exports:
    return {target: f"{name} as {target}\n".encode() for target in EXPORT_FORMATS.get(mime_type, [])}


def sheet_exports(tabs: Mapping[str, SheetRows]) -> Exports:
    from openpyxl import Workbook  # Slow to import, and most sandboxes hold no Sheet.

    workbook = Workbook(write_only=True)
    for title, rows in tabs.items():
        tab = workbook.create_sheet(title)
        for row in rows:
            tab.append(row)
    workbook.save(saved := io.BytesIO())
    return workbook_exports(saved.getvalue())


def workbook_exports(xlsx: bytes) -> Exports:
    serial = itertools.count(1)
    return {
        XLSX: lambda: _with_zip_comment(xlsx, f"export {next(serial)}".encode()),
        "text/csv": lambda: _first_tab(xlsx, ","),
        "text/tab-separated-values": lambda: _first_tab(xlsx, "\t"),
    }


def _with_zip_comment(archive: bytes, comment: bytes) -> bytes:
    """Give a zip a comment, because Drive never exports the same bytes twice.

    A zip without one ends with two zero bytes, which are the comment's length.
    """
    return archive[:-2] + len(comment).to_bytes(2, "little") + comment if archive[-2:] == b"\0\0" else archive


def _first_tab(xlsx: bytes, delimiter: str) -> bytes:
    from openpyxl import load_workbook

    rows = load_workbook(io.BytesIO(xlsx), data_only=True).worksheets[0].values
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return text.getvalue().removesuffix("\r\n").encode()
