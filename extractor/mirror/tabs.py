"""Drive exports only a Sheet's first tab as CSV or TSV, and does not say that there were more."""

import io
import re
import zipfile

from extractor.base.errors import FileError
from extractor.cloud.drive import Drive
from extractor.cloud.drive_errors import ExportUnavailableError
from extractor.cloud.drive_items import DriveItem
from extractor.config import formats


def require_one_tab(drive: Drive, sheet: DriveItem) -> None:
    """Refuse a Sheet of several tabs. This is one try, which the caller may repeat.

    The tabs are counted in an xlsx export, which needs no API or scope beyond Drive's.
    """
    with drive.export(sheet, formats.MIME_TYPES["xlsx"]) as chunks:
        workbook = io.BytesIO()
        workbook.writelines(chunks)
    try:
        with zipfile.ZipFile(workbook) as parts:
            tabs = len(re.findall(rb"<(?:\w+:)?sheet\s", parts.read("xl/workbook.xml")))
    except (zipfile.BadZipFile, KeyError):
        raise ExportUnavailableError(
            "bad_export", f'The export of "{sheet.name}" ({sheet.link}) was damaged. Run again.'
        ) from None
    if tabs > 1:
        raise FileError(
            "several_tabs",
            f'The Sheet "{sheet.name}" ({sheet.link}) has {tabs} tabs, and CSV or TSV holds only one. '
            "Give each tab a Sheet of its own, or set SPREADSHEETS_FORMAT=xlsx if no batch holds it yet.",
        )
