"""The entries of zip and tar archives, in the order in which they are stored."""

import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, Self

from extractor.base.errors import DataError
from extractor.config.clutter import clutter_in_path
from extractor.unwrap.limits import Allowance
from extractor.unwrap.streams import Chunks, chunks_of, damaged, stream_of, truncated

_CLUTTER_REASONS = {
    "office_lock_file": "a lock file of an office program",
    "system_file": "left by the operating system",
    "hidden": "hidden, as its name or its folder's starts with a dot",
}
_ZIP_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
_OTHER_ZIP_METHODS = {9: "Deflate64", 93: "Zstandard", 95: "XZ", 98: "PPMd"}
_ZIP_ENCRYPTED, _ZIP_UTF8, _ZIP_MADE_ON_UNIX = 0x1, 0x800, 3
_TAR_METADATA = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE, b"L", b"K")
_MAX_TAR_METADATA_BYTES = 1 << 20


@dataclass(frozen=True)
class Entry:
    name: str
    chunks: Chunks
    skip_reason: str | None


def zip_entries(source: IO[bytes], path: str, allowance: Allowance, depth: int) -> Iterator[Entry]:
    with _zip_errors(path):
        # The closing record tells the count before a huge directory is loaded.
        end = zipfile._EndRecData(source)  # type: ignore[attr-defined]
        if end is None:
            source.seek(0)
            raise (truncated if source.read(2) == b"PK" else damaged)(path, "zip")
        allowance.expect_members(0, end[zipfile._ECD_ENTRIES_TOTAL])  # type: ignore[attr-defined]
        archive = zipfile.ZipFile(source)
    files = sorted(
        (info for info in archive.infolist() if not _is_folder(info)), key=lambda i: i.header_offset
    )
    wanted = [info for info in files if not _zip_skip_reason(info)]
    allowance.expect_members(len(wanted), len(files))
    allowance.expect_bytes(sum(info.file_size for info in wanted), depth)
    for info in wanted:
        _check_readable(info, path)
    for info in files:
        yield Entry(_zip_name(info), _zip_chunks(archive, info, path), _zip_skip_reason(info))


def tar_entries(chunks: Chunks, path: str, allowance: Allowance, depth: int) -> Iterator[Entry]:
    # Reading past the closing zeros finds archives that were joined, and the outer layers' checksums.
    with (
        _tar_errors(path),
        tarfile.open(
            fileobj=stream_of(chunks),
            mode="r|",
            bufsize=1 << 16,
            ignore_zeros=True,
            tarinfo=_strict_header(path),
            encoding="utf-8",
            errors="replace",
        ) as archive,
    ):
        for info in archive:
            if info.isdir():
                allowance.count_entry(is_member=False)
                continue
            allowance.expect_bytes(info.size, depth)
            yield Entry(info.name, _tar_chunks(archive, info, path), _skip_reason(info.name, info.isfile()))


def _skip_reason(name: str, is_file: bool) -> str | None:
    if clutter := clutter_in_path(name):
        return _CLUTTER_REASONS[clutter]
    return None if is_file else "a link or device, not a file"


def _is_folder(info: zipfile.ZipInfo) -> bool:
    return info.filename.endswith(("/", "\\")) and not info.file_size


def _zip_skip_reason(info: zipfile.ZipInfo) -> str | None:
    return _skip_reason(_zip_name(info), not stat.S_ISLNK(info.external_attr >> 16))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so; some Windows tools write backslashes."""
    name = info.filename
    if info.create_system == _ZIP_MADE_ON_UNIX and not info.flag_bits & _ZIP_UTF8:
        name = info.orig_filename.encode("cp437").decode(errors="replace")
    return name.replace("\\", "/")


def _check_readable(info: zipfile.ZipInfo, path: str) -> None:
    if info.flag_bits & _ZIP_ENCRYPTED:
        raise DataError(
            "zip_password",
            f"{path} is protected by a zip password. Zip it without one, and encrypt it with gpg.",
        )
    if info.compress_type not in _ZIP_METHODS:
        method = _OTHER_ZIP_METHODS.get(info.compress_type, f"method {info.compress_type}")
        raise DataError(
            "zip_method",
            f"{path} holds {_zip_name(info)} compressed with {method}, which is not read. "
            "Zip it with ordinary Deflate, or use gzip.",
        )


def _zip_chunks(archive: zipfile.ZipFile, info: zipfile.ZipInfo, path: str) -> Chunks:
    with _zip_errors(path), archive.open(info) as member:
        yield from chunks_of(member)


def _tar_chunks(archive: tarfile.TarFile, info: tarfile.TarInfo, path: str) -> Chunks:
    with _tar_errors(path):
        if member := archive.extractfile(info):
            yield from chunks_of(member)


def _strict_header(path: str) -> type[tarfile.TarInfo]:
    """`tarfile` takes a damaged or missing header for the archive's end, and drops the files after it."""

    class StrictHeader(tarfile.TarInfo):
        after_zeros = False

        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            may_end, cls.after_zeros = cls.after_zeros, False
            try:
                return super().fromtarfile(archive)
            except tarfile.HeaderError as error:
                kind = type(error).__name__
                cls.after_zeros = kind == "EOFHeaderError"
                if cls.after_zeros or (kind == "EmptyHeaderError" and may_end):
                    raise
                cut = kind in ("EmptyHeaderError", "TruncatedHeaderError") and archive.offset
                raise (truncated if cut else damaged)(path, "tar") from None

        def _proc_member(self, archive: tarfile.TarFile) -> Any:
            if self.type in _TAR_METADATA and self.size > _MAX_TAR_METADATA_BYTES:
                raise damaged(path, "tar")
            return super()._proc_member(archive)  # type: ignore[misc]

    return StrictHeader


@contextmanager
def _zip_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        ValueError,
        NotImplementedError,
    ):
        raise damaged(path, "zip") from None


@contextmanager
def _tar_errors(path: str) -> Iterator[None]:
    try:
        yield
    except tarfile.ReadError:
        raise truncated(path, "tar") from None
    except (tarfile.TarError, ValueError, RecursionError):
        raise damaged(path, "tar") from None
