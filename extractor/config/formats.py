"""Drive's own file types, and the formats that it documents for exporting each."""

from typing import Literal

FileType = Literal["binary", "documents", "spreadsheets", "drawings", "presentations", "apps_scripts"]

GOOGLE_PREFIX = "application/vnd.google-apps."
FOLDER = GOOGLE_PREFIX + "folder"
SHORTCUT = GOOGLE_PREFIX + "shortcut"

NATIVE_TYPES: dict[str, FileType] = {
    GOOGLE_PREFIX + "document": "documents",
    GOOGLE_PREFIX + "spreadsheet": "spreadsheets",
    GOOGLE_PREFIX + "drawing": "drawings",
    GOOGLE_PREFIX + "presentation": "presentations",
    GOOGLE_PREFIX + "script": "apps_scripts",
}

MIME_TYPES = {
    "csv": "text/csv",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "epub": "application/epub+zip",
    "html": "text/html",
    "jpg": "image/jpeg",
    "json": "application/vnd.google-apps.script+json",
    "md": "text/markdown",
    "odp": "application/vnd.oasis.opendocument.presentation",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "odt": "application/vnd.oasis.opendocument.text",
    "pdf": "application/pdf",
    "png": "image/png",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "rtf": "application/rtf",
    "svg": "image/svg+xml",
    "tsv": "text/tab-separated-values",
    "txt": "text/plain",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "zip": "application/zip",
}

EXPORT_FORMATS: dict[str, tuple[str, ...]] = {
    "documents": ("docx", "odt", "rtf", "pdf", "txt", "html", "zip", "epub", "md"),
    "spreadsheets": ("xlsx", "ods", "pdf", "zip", "csv", "tsv"),
    "drawings": ("png", "jpg", "svg", "pdf"),
    "presentations": ("pptx", "odp", "pdf", "txt"),
    "apps_scripts": ("json",),
}

FIRST_TAB_ONLY = (MIME_TYPES["csv"], MIME_TYPES["tsv"])
"""The formats in which Drive exports only the first tab of a Sheet."""
