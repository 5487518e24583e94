"""Building a figure, which contains no SymPy, from the results of a plan."""

from __future__ import annotations

import numpy as np

from symstat.algebra.deadline import ComputationAbortedError, DeadlineExceededError
from symstat.engine.result import Plan
from symstat.engine.solver import DeclinedError
from symstat.render.plots.figure import Figure, Mark, Trace, create_missing_figure
from symstat.render.plots.result_plots import ILLUSTRATED_KINDS, PLOT_BUILDERS, ResultsByName
from symstat.render.sentence_renderer import SentenceRenderer


def build_figure(
    name: str, plan: Plan, results: ResultsByName, renderer: SentenceRenderer
) -> Figure:
    try:
        with np.errstate(all="ignore"):
            spec = PLOT_BUILDERS[name](plan, results)
    except DeclinedError as declined:
        return create_missing_figure(name, renderer.render_caption(declined.reason))
    except (ComputationAbortedError, DeadlineExceededError):
        return create_missing_figure(name, ("its curves could not be computed",))
    xs, words = tuple(spec.xs.tolist()), renderer.render_caption
    traces = (Trace(words(c.label), xs, tuple(c.y_values.tolist()), c.stroke) for c in spec.curves)
    across = (renderer.render_formula(spec.x_label),)
    marks = tuple(Mark(m.axis, m.position, words(m.label)) for m in spec.marks)
    labels = (words(spec.caption), across, words(spec.y_label, False))
    return Figure(
        name, *labels, tuple(traces), marks, _find_illustrated_result(name, plan, results)
    )


def _find_illustrated_result(figure_name: str, plan: Plan, results: ResultsByName) -> str:
    """Return the name of the result after whose step the figure stands."""
    for kind in ILLUSTRATED_KINDS.get(figure_name, ()):
        if names := [k for k, result in results.items() if result.question.kind == kind]:
            return names[-1]
    names = ["", *(question.name for topic in plan.topics for question in topic.questions)]
    return "" if figure_name == "density" else names[-1]
