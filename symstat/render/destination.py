"""Validating the output path and format before any derivation starts."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from symstat.errors import InputError
from symstat.render.options import FORMATS

FILE_FORMATS = (*FORMATS, "pdf")
_EXTENSIONS = {
    ".txt": "text", ".tex": "latex", ".md": "markdown", ".qmd": "markdown",
    ".html": "html", ".htm": "html", ".json": "json", ".csv": "csv", ".pdf": "pdf",
}  # fmt: skip


def infer_format(path: Path | None, explicit_format: str | None = None) -> str:
    """Return `explicit_format` if given, and otherwise the format for the extension of `path`."""
    if explicit_format or path is None or not path.suffix:
        return explicit_format or "text"
    if path.suffix.lower() not in _EXTENSIONS:
        known = ", ".join(_EXTENSIONS)
        raise InputError(f"no format goes with '{path.suffix}': give --format, or use {known}")
    return _EXTENSIONS[path.suffix.lower()]


def require_writable(path: Path | None, format: str) -> None:
    """Raise `InputError` if `path` cannot be written in `format`, before any work is done."""
    if path is not None and not os.path.isdir(path.parent):  # noqa: PTH112 (Path.is_dir can raise)
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
    # Saving replaces a file, which its own permissions would not prevent.
    if path is not None and not os.access(path if os.path.exists(path) else path.parent, os.W_OK):  # noqa: PTH110
        raise InputError(f"cannot write {path}: permission denied")
    if format == "pdf":
        if path is None:
            raise InputError("a PDF needs a file to go to, as in: -o notes.pdf")
        from symstat.render.writers.pdf import find_tex_engine

        find_tex_engine()


def require_not_input(path: Path | None, input_files: Iterable[Path | int]) -> None:
    """Refuse a `path` that is one of `input_files`, under any name or link.

    An integer in `input_files` is a file descriptor.
    """
    if path is None:
        return
    for input_file in input_files:
        try:
            is_same = path.is_file() and os.path.samestat(path.stat(), os.stat(input_file))  # noqa: PTH116
        except (OSError, ValueError):
            continue  # A missing input is reported when it is read.
        if is_same:
            name = "standard input" if isinstance(input_file, int) else input_file.name
            raise InputError(
                f"cannot write {path}: that would overwrite an input ({name}), so choose another "
                "name for the output"
            )


def require_matplotlib() -> None:
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError("figures need matplotlib: pip install matplotlib")
