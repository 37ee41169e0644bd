"""From a path to bytes: unpacked, within the size limit, and as UTF-8."""

import bz2
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import IO

import charset_normalizer
import pyarrow as pa
from isal import igzip

from wellpowered.core.errors import WellpoweredError, check_limit, listing

MOST_BYTES = 4_000_000_000
MOST_CELLS = 500_000_000
# Given more code pages to choose from, the detector takes the µ of a Western file for Korean.
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
ZIP, OLD_EXCEL, PARQUET, HDF5 = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x89HDF"
GZIP = b"\x1f\x8b"
R_WORKSPACE = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n")
R_DATA = (*R_WORKSPACE, b"X\n\x00\x00")
_UNMEASURED_BYTES = 1 << 28


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Name the file in whatever a decoder raises: each fails on a damaged file in its own way."""
    try:
        yield
    except (WellpoweredError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise WellpoweredError(
            f"Cannot read {path}: {error.strerror or error}. Check the name and the working folder."
        ) from error
    except Exception as error:
        raise WellpoweredError(
            f"{path} is damaged or cut short ({str(error)[:200]}). Copy or export it again."
        ) from error


def check_cells(path: object, rows: int, columns: int) -> None:
    check_limit(
        f"Values in {path} ({rows:,} by {columns:,})",
        rows * columns,
        MOST_CELLS,
        "Keep fewer rows or columns; single-cell commands read sparse h5ad, Zarr and 10x data of any size.",
    )


def plain_name(path: Path) -> str:
    """A file's name without the suffix of its compression."""
    return path.stem if path.suffix.lower() in PACKED_SUFFIXES else path.name


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked. The first bytes decide how, since names can be wrong."""
    with reading(path):
        _check_size(path, path.stat().st_size)
        data = path.read_bytes()
        unpack = _unpacker(path, data)
        if unpack is None:
            return data
        stream = unpack()
        start = stream.read(_UNMEASURED_BYTES)
        size = len(start)
        if size < _UNMEASURED_BYTES:
            return start
        del start
        while piece := stream.read(1 << 24):  # Measure a large file before holding it.
            size += len(piece)
            _check_size(path, size)
        return unpack().read(size)


def as_utf8(path: Path, data: bytes) -> bytes:
    found = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
    match = min(found, key=lambda each: each.encoding == "cp1252", default=None)  # Any bytes are valid in that one.
    if match is None:
        raise WellpoweredError(
            f"{path} is not a workbook, Parquet, or text in UTF-8, UTF-16 or Windows-1252. Save it as CSV (UTF-8)."
        )
    return (data if match.encoding == "utf_8" else str(match).encode()).removeprefix(b"\xef\xbb\xbf")


def arrow_reader(data: bytes, start: int = 0) -> pa.BufferReader:
    """Short data are copied: an Arrow thread that lets go of a Python object while Python exits aborts the process."""
    view = pa.py_buffer(data).slice(start)
    if view.size > 1 << 24:
        return pa.BufferReader(view)
    copy = pa.BufferOutputStream()
    copy.write(view)
    return pa.BufferReader(copy.getvalue())


def _check_size(path: Path, size: int) -> None:
    check_limit(f"Bytes in {path}, unpacked", size, MOST_BYTES, "Split it, or leave out columns that are not needed.")


def _unpacker(path: Path, data: bytes) -> Callable[[], IO[bytes] | BufferedIOBase] | None:
    """What opens the unpacked content, or None if it is not packed."""
    if data.startswith(GZIP):
        return lambda: igzip.open(BytesIO(data))
    if data.startswith(b"BZh") and data[4:10] == b"1AY&SY":
        return lambda: bz2.open(BytesIO(data))
    if data.startswith(b"\xfd7zXZ"):
        return lambda: lzma.open(BytesIO(data))
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        return lambda: pa.input_stream(pa.py_buffer(data), compression="zstd")
    if data.startswith(ZIP):
        archive = zipfile.ZipFile(BytesIO(data))
        _check_size(path, sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/") and not Path(name).name.startswith(".")]
        if {"[Content_Types].xml", "mimetype"} & set(names):  # A workbook.
            return None
        if len(names) != 1:
            raise WellpoweredError(f"{path} holds {listing(names) or 'no file'}, not one table. Unpack it.")
        return lambda: archive.open(names[0])
    return None
