"""Tells a file's outermost wrapping from its first bytes and its name."""

import re
from pathlib import PurePosixPath

from extractor.config.extensions import WRAPPING_SUFFIXES, Step

HEAD_BYTES = 512

_SIGNATURES: dict[Step, bytes] = {
    "tar": rb".{257}ustar(\x0000|  \x00)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"(P\x2a\x4d\x18\x04\x00\x00\x00....)?\x28\xb5\x2f\xfd",  # pzstd puts a frame's size first.
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "gpg": (
        rb"\s*-----BEGIN PGP MESSAGE-----"
        rb"|(\x84.|\x85..|\xc1..?)\x03.{8}[\x01\x02\x10\x12]"  # A session key for a public key,
        rb"|[\x8c\xc3].(\x04[\x01-\x0d]|\x05[\x07-\x0d][\x01\x02])[\x00\x01\x03]"  # or for a passphrase.
    ),
}

# Documents that happen to be zips, known by their suffix or by their first entry.
_DOCUMENT_SUFFIX = re.compile(
    r"\.((xl[st]|do[ct]|pp[st])[xmb]|o[dt][stpg]|numbers|pages|key|epub|jar|kmz|npz|pbix|twbx)"
)
_DOCUMENT_ENTRY = re.compile(rb"\[Content_Types\]\.xml|mimetype|_rels/|docProps/|xl/|word/|ppt/")
_FIRST_ENTRY_NAME_OFFSET = 30

_TEXT = re.compile(rb"[^\x00-\x08\x0e-\x1f]+")


def detect(path: str, head: bytes) -> Step | None:
    """The outermost layer of a file that starts with `head`, or None if it is plain.

    The bytes decide. If they show nothing, the name does, so that a damaged `.gz` fails and is not taken for
    data.
    """
    step = _step_by_signature(head)
    if step == "zip" and _is_document(path, head):
        return None
    return step or named_step(path)


def named_step(path: str) -> Step | None:
    """The outermost layer that a file's extension stands for."""
    return WRAPPING_SUFFIXES.get(_suffix(path), (None, ""))[0]


def is_text(head: bytes) -> bool:
    """Whether these first bytes are plain text, and not the start of any layer."""
    return _TEXT.fullmatch(head) is not None and not _step_by_signature(head) and not head.startswith(b"BZh")


def inner_path(path: str) -> str:
    """`orders.csv` for `orders.csv.gz`. A name that does not tell of its wrapping stays as it is."""
    suffix = _suffix(path)
    if suffix == ".asc":
        return path[: -len(suffix)]
    return path[: -len(suffix)] + WRAPPING_SUFFIXES[suffix][1] if suffix in WRAPPING_SUFFIXES else path


def _step_by_signature(head: bytes) -> Step | None:
    return next((step for step, pattern in _SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def _is_document(path: str, head: bytes) -> bool:
    """Whether a zip is really a document, such as an xlsx, which a reader needs whole."""
    if named_step(path):
        return False
    return bool(
        _DOCUMENT_SUFFIX.fullmatch(_suffix(path)) or _DOCUMENT_ENTRY.match(head, _FIRST_ENTRY_NAME_OFFSET)
    )


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
