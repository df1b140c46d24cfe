"""Opens a workbook with calamine, after making sure that it can, and that it will fit in memory."""

import io
import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from extractor.tables import limits
from extractor.tables.failures import ParseError
from extractor.tables.finder.outline import WorkbookTotals
from extractor.tables.formats.display import CellFormats, Corrections
from extractor.tables.formats.extent import CellAllowance, Extent, check_before_opening, measure
from extractor.tables.formats.formulas import workbook_totals
from extractor.tables.formats.long_strings import LongStrings, crowded_part
from extractor.tables.formats.workbook_parts import WorkbookParts
from extractor.tables.formats.xls_extent import DamagedXls, check_xls

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"  # What an xls is, and so is an xlsx once it has a password.
_ENCRYPTED_XLSX = "EncryptedPackage".encode("utf-16-le")
_ENCRYPTED_FLAG = 0x1
# Some damage makes calamine panic. That exception is no `Exception`, and its class cannot be imported.
_PANIC = "PanicException"
_DAMAGE = (
    CalamineError,
    DamagedXls,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    struct.error,
    EOFError,
    OSError,
)


@dataclass
class Workbook:
    """An open workbook, and what its parts show beyond the cells that calamine gives."""

    book: CalamineWorkbook
    extension: str
    """The one that its content calls for: `xlsx`, `xlsb`, `xls` or `ods`."""
    parts: WorkbookParts | None
    """None for an xls, which is no zip."""
    long_strings: LongStrings
    _extents: dict[tuple[str, ...], Extent] = field(default_factory=dict)

    def measured(self, tab: str) -> Extent:
        """What can be seen of a tab before it is loaded. Call it once. Raises if it is too large."""
        if not self.parts:
            return Extent()
        names = self.parts.of_tab(tab)
        if names not in self._extents:
            self._extents[names] = measure(self.parts, names, tab)
        self._allowance.take(self._extents[names], tab)
        return self._extents[names]

    def corrections(self, tab: str) -> Corrections:
        """The cells of a tab whose format changes what they mean."""
        sheet = self._xml_part(tab)
        return self._formats.corrections(sheet) if sheet else {}

    def totals(self, tab: str, extent: Extent) -> WorkbookTotals:
        sheet = self._xml_part(tab)
        if not (self.parts and sheet):
            return WorkbookTotals()
        return workbook_totals(self.parts, sheet, has_formulas="formulas" in extent.signs)

    def _xml_part(self, tab: str) -> str | None:
        """The name of an xlsx tab's own part, if that is known."""
        names = self.parts.of_tab(tab) if self.parts and self.extension == "xlsx" else ()
        return names[0] if len(names) == 1 else None

    @cached_property
    def _allowance(self) -> CellAllowance:
        assert self.parts is not None
        size = sum(entry.file_size for entry in self.parts.archive.infolist())
        return CellAllowance(size, limits.SHEET_CELLS)

    @cached_property
    def _formats(self) -> CellFormats:
        assert self.parts is not None
        return CellFormats(self.parts)


@contextmanager
def opened(data: bytes) -> Iterator[Workbook]:
    """Open a workbook. Damage raises `ParseError`, even if it shows only when the caller loads a tab."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        extension, long_strings = _extension(data, archive), LongStrings()
        if extension == "xls" and data.startswith(_COMPOUND_FILE):
            check_xls(data)
        with _open(_prepared(data, archive, long_strings) if archive else data, extension) as book:
            yield Workbook(book, extension, WorkbookParts(archive) if archive else None, long_strings)
    except PasswordError:
        raise ParseError("password_protected", "The workbook has a password. Save it without one.") from None
    except BaseException as error:
        if not (isinstance(error, _DAMAGE) or type(error).__name__ == _PANIC):
            raise
        raise ParseError(
            "bad_workbook",
            "The file is not a whole workbook: {}. Save it again from a spreadsheet program or, if it is "
            'really text, set reader = "delimited".',
            error if data else "it is empty",
        ) from None


def _prepared(data: bytes, archive: zipfile.ZipFile, long_strings: LongStrings) -> bytes:
    """The workbook as it is or, if calamine needs that, zipped afresh and without its long strings."""
    if _is_encrypted(archive):
        raise PasswordError
    check_before_opening(archive)
    crowded = crowded_part(archive)
    if not crowded and all(_headers_agree(data, entry) for entry in archive.infolist()):
        return data
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            with archive.open(name) as part, copy.open(name, "w", force_zip64=True) as target:
                if name == crowded:
                    target.writelines(long_strings.set_aside(part))
                else:
                    shutil.copyfileobj(part, target, limits.MIB)
    return buffer.getvalue()


def _is_encrypted(archive: zipfile.ZipFile) -> bool:
    if any(entry.flag_bits & _ENCRYPTED_FLAG for entry in archive.infolist()):
        return True
    if "META-INF/manifest.xml" not in archive.namelist():
        return False
    with archive.open("META-INF/manifest.xml") as manifest:  # An ods lists its encrypted parts here.
        return b"encryption-data" in manifest.read(limits.MIB)


def _headers_agree(data: bytes, entry: zipfile.ZipInfo) -> bool:
    """Whether the zip's directory and the part's own header describe the part alike.

    Some programs write different times in them. Spreadsheet programs do not mind, but calamine refuses it.
    """
    year, month, day, hour, minute, second = entry.date_time
    time = hour << 11 | minute << 5 | second // 2  # A zip packs these as MS-DOS did.
    date = (year - 1980) << 9 | month << 5 | day
    listed = (entry.extract_version, entry.flag_bits, entry.compress_type, time, date)
    return struct.unpack_from("<4xBx4H", data, entry.header_offset) == listed


def _open(data: bytes, extension: str) -> CalamineWorkbook:
    try:
        return CalamineWorkbook.from_filelike(io.BytesIO(data))
    except CalamineError:
        if not data.startswith((b"PK", _COMPOUND_FILE)):
            raise
    # calamine says why it cannot open a workbook only if a file name tells it the format.
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"book.{extension}")).write_bytes(data)
        return CalamineWorkbook.from_path(path)


def _extension(data: bytes, archive: zipfile.ZipFile | None) -> str:
    if archive is None:
        return "xlsx" if _ENCRYPTED_XLSX in data else "xls"
    names = archive.namelist()
    if "content.xml" in names:
        return "ods"
    return "xlsb" if "xl/workbook.bin" in names else "xlsx"
