"""Drawing a figure with matplotlib, which is an optional extra."""

from __future__ import annotations

import base64
import io
import math
from itertools import pairwise

from symstat.notation.conventions import Notation
from symstat.render.destination import require_matplotlib
from symstat.render.plots.figure import Caption, Figure, Trace
from symstat.render.writers.text import format_prose_text

# Distinguishable with color blindness, and by dashes or markers in black and white.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
_JUMP_RATIO = 10
_UNDATED_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def draw_figure(figure: Figure, format: str, notation: Notation) -> bytes:
    """Return `figure` as a `pdf`, `svg` or `png` file that is identical on every run."""
    require_matplotlib()
    import matplotlib as mpl
    import matplotlib.figure

    def format_caption(caption: Caption) -> str:
        return format_prose_text(caption, notation)

    with mpl.rc_context({"svg.hashsalt": "symstat", "text.parse_math": False, "font.size": 9}):
        canvas = mpl.figure.Figure(figsize=(5.2, 3.0), layout="constrained")
        axes = canvas.add_subplot(
            xlabel=format_caption(figure.x_label), ylabel=format_caption(figure.y_label)
        )
        for k, trace in enumerate(figure.traces):
            dashes = "--" if trace.stroke == "dashed" else _DASHES[k % len(_DASHES)]
            dotted = trace.stroke == "points"
            axes.plot(
                *((trace.xs, trace.ys) if dotted else split_at_jumps(trace)),
                label=format_caption(trace.label),
                color=_COLORS[k % len(_COLORS)],
                linestyle=":" if dotted else dashes,
                linewidth=0.6 if dotted else 1.5,
                marker=_MARKERS[k % len(_MARKERS)] if dotted else "",
                markersize=3.5,
            )
        for mark in (mark for mark in figure.marks if math.isfinite(mark.position)):
            is_vertical = mark.axis == "x"
            draw_line = axes.axvline if is_vertical else axes.axhline
            draw_line(mark.position, color=_COLORS[-1], linestyle=":", linewidth=0.9)
            axes.annotate(
                format_caption(mark.label),
                (mark.position, 1) if is_vertical else (1, mark.position),
                xycoords=("data", "axes fraction") if is_vertical else ("axes fraction", "data"),
                xytext=(0, 2),
                textcoords="offset points",
                horizontalalignment="center" if is_vertical else "right",
                verticalalignment="bottom",
            )
        if all(trace.stroke == "points" for trace in figure.traces):
            axes.locator_params(axis="x", integer=True)
        axes.set_ylim(*_compute_y_limits(figure.traces))
        axes.spines[["top", "right"]].set_visible(False)
        if any(trace.label for trace in figure.traces):
            axes.legend(frameon=False)
        file = io.BytesIO()
        canvas.savefig(file, format=format, dpi=160, metadata=_UNDATED_METADATA.get(format))
    return file.getvalue()


def split_at_jumps(trace: Trace) -> tuple[list[float], list[float]]:
    """Return the coordinates of `trace` with a gap at each step far larger than its neighbors."""
    finite = [y for y in trace.ys if math.isfinite(y)] or [0.0]
    min_jump = (max(finite) - min(finite)) / 50
    steps = [0.0, *(abs(b - a) for a, b in pairwise(trace.ys)), 0.0]
    xs, ys = list(trace.xs), list(trace.ys)
    for index in reversed(range(1, len(xs))):
        if steps[index] > max(
            min_jump, _JUMP_RATIO * min(steps[index - 1], steps[index + 1])
        ) and steps[index] > 2 * max(steps[index - 1], steps[index + 1]):
            xs.insert(index, xs[index])
            ys.insert(index, math.nan)
    return xs, ys


def encode_data_uri(figure: Figure, format: str, notation: Notation) -> str:
    """Return `figure` as a data URI."""
    kind = {"svg": "svg+xml"}.get(format, format)
    return (
        f"data:image/{kind};base64,"
        f"{base64.b64encode(draw_figure(figure, format, notation)).decode()}"
    )


def _compute_y_limits(traces: tuple[Trace, ...]) -> tuple[float, float]:
    """Return limits from zero to the largest y value, ignoring a divergence at either edge."""
    tops, low = [], 0.0
    for trace in traces:
        y_values = [y for y in trace.ys if math.isfinite(y)] or [0.0]
        margin = 0 if trace.stroke == "points" else len(y_values) // 25
        inner = max(y_values[margin : len(y_values) - margin])
        tops.append(min(max(y_values), 1.5 * inner) if inner > 0 else max(y_values))
        low = min(low, *y_values)
    return low, 1.06 * max(tops) if max(tops) > low else low + 1
