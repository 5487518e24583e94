"""The bytes of a data file, within the size limits. Nothing here imports NumPy."""

from __future__ import annotations

from pathlib import Path
from typing import BinaryIO

from symstat.errors import InputError

STANDARD_INPUT = "standard input"
_MEGABYTE = 10**6
_MAX_BYTES = 250 * _MEGABYTE
_MAX_ROW_BYTES = 130_000
_MAX_ROWS = 20_000_000


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, path.name)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the file '{str(path)[:200]}': {cause}") from None


def read_stream(stream: BinaryIO, name: str) -> bytes:
    content = stream.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{name} is too large: the limit is {_MAX_BYTES // _MEGABYTE} MB")
    if is_zip_archive(content):
        return content
    if max(content.count(b"\n"), content.count(b"\r")) > _MAX_ROWS:
        raise InputError(f"{name} is too large: the limit is {_MAX_ROWS:,} rows")
    start = 0
    while len(content) - start > _MAX_ROW_BYTES:
        start = 1 + max(content.rfind(end, start, start + _MAX_ROW_BYTES + 1) for end in b"\n\r")
        if not start:
            raise InputError(
                f"{name} has too long a row: the limit is {_MAX_ROW_BYTES:,} bytes, so put one "
                "observation on each"
            )
    return content


def is_zip_archive(content: bytes) -> bool:
    """Return whether `content` has the signature of a ZIP archive, as an .xlsx workbook does."""
    return content.startswith(b"PK\x03\x04")


def decode_text(content: bytes, name: str) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, and normalize line endings to LF."""
    import chardet

    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    encodings += ["utf-32", "utf-32-le", "utf-32-be"]
    encoding = chardet.detect(content, include_encodings=encodings, max_bytes=_MAX_BYTES)[
        "encoding"
    ]
    if encoding is None:
        raise InputError(f"{name} is neither text nor an .xlsx workbook: save it as CSV or .xlsx")
    text = content.decode(encoding, "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
