"""Searches a block of bytes with Arrow's kernels, without parsing it."""

import pyarrow as pa
import pyarrow.compute as pc


def occurs(pattern: str, data: pa.Buffer | bytes) -> bool:
    """Search with RE2, which is quick, and lets other threads run."""
    return bool(pc.match_substring_regex(_as_one_value(data), pattern).true_count)


def occurs_in_text(pattern: str, text: pa.Buffer) -> bool:
    """As `occurs`, but by UTF-8's characters, so that `(?i)` knows the letter case of every alphabet."""
    return bool(pc.match_substring_regex(_as_one_value(text).view(pa.string()), pattern).true_count)


def is_utf8(data: pa.Buffer) -> bool:
    """Checking a whole block is several times quicker than having Arrow check each of its values."""
    try:
        _as_one_value(data).cast(pa.string())
    except pa.ArrowInvalid:
        return False
    return True


def _as_one_value(data: pa.Buffer | bytes) -> pa.Array:
    offsets = pa.array([0, len(data)], pa.int32()).buffers()[1]
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])


def byte_array(data: bytes) -> pa.Array:
    """A view of the bytes for Arrow's kernels, which are quicker than Python's and let other threads run."""
    return pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])


def bytes_of(array: pa.Array) -> bytes:
    """The reverse of `byte_array`, as a copy."""
    return array.buffers()[1].slice(array.offset, len(array)).to_pybytes() if len(array) else b""


def where_is(byte: bytes, data: bytes) -> pa.BooleanArray:
    return pc.equal(byte_array(data), pa.scalar(byte[0], pa.uint8()))
