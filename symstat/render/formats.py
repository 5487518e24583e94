"""Writing a page or a document in a format. Nothing that this imports needs SymPy."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import TypeAlias

from symstat.errors import InputError
from symstat.render import document_builder
from symstat.render.blocks import Document
from symstat.render.options import FORMATS, RenderOptions
from symstat.render.page import Page

# Only JSON takes a list of pages, and it takes no document.
Content: TypeAlias = Page | Document | list[Page]


def import_writer(format: str) -> ModuleType:
    """Import and return the module that writes `format`."""
    if format not in FORMATS:
        raise InputError(f"unknown format '{format}': choose from {', '.join(FORMATS)}")
    return import_module(f"symstat.render.writers.{format}")


def write_page(content: Content, format: str = "text", options: RenderOptions | None = None) -> str:
    options = options or RenderOptions()
    if isinstance(content, Page) and format not in ("json", "csv"):
        content = document_builder.build_document(content, options)
    text: str = import_writer(format).write(content, options)
    return text
