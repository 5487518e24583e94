"""The choices that change how a page is written."""

from __future__ import annotations

import re
from dataclasses import field

from symstat.errors import InputError
from symstat.notation.conventions import Notation
from symstat.records import record

FORMATS = ("text", "latex", "markdown", "html", "json", "csv")
FIGURES = (
    "density",
    "likelihood",
    "variance",
    "power",
    "risk",
    "posterior",
    "histogram",
    "ecdf",
    "qq",
    "profile",
)
DETAILS = ("answer", "outline", "full")


@record
class RenderOptions:
    """`width` and `styled` apply to a terminal, and `standalone` and the label `prefix` to LaTeX.

    `checks` and `summary` show those parts of a page. An empty `prefix` is generated from the
    content, so that two fragments can share a document.
    """

    detail: str = "full"
    checks: bool = True
    summary: bool = True
    standalone: bool = False
    width: int = 88
    styled: bool = False
    prefix: str = ""
    notation: Notation = field(default_factory=Notation)

    def __post_init__(self) -> None:
        if self.detail not in DETAILS:
            raise InputError(f"unknown detail '{self.detail}': choose from {', '.join(DETAILS)}")
        if not re.fullmatch(r"[A-Za-z0-9:.-]*", self.prefix):
            raise InputError("a label prefix may hold only letters, digits, and : . -")
