"""Saving a page or a document. A failed run leaves an existing file unchanged."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from symstat.errors import InputError
from symstat.render.blocks import Document
from symstat.render.destination import require_not_input
from symstat.render.document_builder import build_document
from symstat.render.formats import Content, write_page
from symstat.render.options import RenderOptions
from symstat.render.page import Page
from symstat.render.plots.figure import Figure
from symstat.render.plots.matplotlib_backend import draw_figure

_IMAGE_FORMATS = {"latex": "pdf", "pdf": "pdf", "markdown": "png"}


def save_content(
    content: Content,
    path: Path,
    format: str,
    options: RenderOptions,
    input_files: Sequence[Path | int] = (),
) -> None:
    """Write `path` and, for LaTeX and Markdown, its figures. None may be one of `input_files`."""
    require_not_input(path, input_files)
    images: dict[str, bytes] = {}
    if format in _IMAGE_FORMATS and not isinstance(content, list):
        full_document = build_document(content, options) if isinstance(content, Page) else content
        stem = re.sub(r"[^A-Za-z0-9]+", "-", path.stem)
        content, images = _render_images(full_document, stem, _IMAGE_FORMATS[format], options)
    if format == "pdf":
        from symstat.render.writers.pdf import compile_pdf

        latex = write_page(content, "latex", replace(options, standalone=True))
        write_atomically(path, compile_pdf(latex, images))
        return
    text = write_page(content, format, options)
    for name in images:
        require_not_input(path.with_name(name), input_files)
    for name, image in images.items():
        write_atomically(path.with_name(name), image)
    write_atomically(path, text.encode(errors="replace"))


def _render_images(
    full_document: Document, stem: str, extension: str, options: RenderOptions
) -> tuple[Document, dict[str, bytes]]:
    images: dict[str, bytes] = {}
    blocks = list(full_document.blocks)
    for index, block in enumerate(blocks):
        if isinstance(block, Figure):
            name = f"{stem}-figure-{len(images) + 1}.{extension}"
            images[name] = draw_figure(block, extension, options.notation)
            blocks[index] = replace(block, file=name)
    return replace(full_document, blocks=tuple(blocks)), images


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to a temporary file, then rename it to `path`, so that no partial file is
    left.
    """
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A device or a pipe, which cannot be replaced.
            return
        target = path.resolve()
        partial = target.with_name(f".symstat-{os.urandom(6).hex()}.partial")
        try:
            partial.write_bytes(data)
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
