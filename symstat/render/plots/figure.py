"""A figure as numbers and labels, ready to be drawn."""

from __future__ import annotations

from typing import Literal, TypeAlias

from symstat.notation.layout.tree import Node
from symstat.records import record

Caption: TypeAlias = tuple[str | Node, ...]
Axis: TypeAlias = Literal["x", "y"]
Stroke: TypeAlias = Literal["line", "dashed", "points"]


@record
class Trace:
    """A curve, with a gap wherever a y value is NaN."""

    label: Caption
    xs: tuple[float, ...]
    ys: tuple[float, ...]
    stroke: Stroke = "line"


@record
class Mark:
    """A labeled reference line at `position` on `axis`."""

    axis: Axis
    position: float
    label: Caption


@record
class Figure:
    """A figure, saved at `file`. If it has no traces, its caption gives the reason.

    It stands after the step that derives `result_name` or, without one, after the model.
    """

    name: str
    caption: Caption
    x_label: Caption = ()
    y_label: Caption = ()
    traces: tuple[Trace, ...] = ()
    marks: tuple[Mark, ...] = ()
    result_name: str = ""
    file: str = ""


def create_missing_figure(name: str, reason: Caption) -> Figure:
    return Figure(name, (f"The {name} figure could not be drawn: ", *reason, "."))
