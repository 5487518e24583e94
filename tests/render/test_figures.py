"""Each figure plots the values that its labels claim."""

import importlib.util
import math

import numpy as np
import pytest
from grading import parse_command_line
from scipy import stats

from symstat.api.execution import execute_request
from symstat.engine.solver import Solver
from symstat.errors import InputError
from symstat.notation.conventions import Notation
from symstat.render.destination import require_matplotlib
from symstat.render.formats import write_page
from symstat.render.options import FIGURES
from symstat.render.plots import matplotlib_backend
from symstat.render.plots.result_plots import PLOT_BUILDERS
from symstat.render.writers.text import format_prose_text

needs_matplotlib = pytest.mark.skipif(
    not importlib.util.find_spec("matplotlib"), reason="matplotlib is not installed"
)


def derive_page_with_figure(name, command_line):
    *_, last = execute_request(
        parse_command_line(command_line), Solver(), False, {"figures": (name,)}
    )
    return last.page


def compute_curves(name, command_line):
    (figure,) = derive_page_with_figure(name, command_line).figures
    return {format_prose_text(t.label): (np.array(t.xs), np.array(t.ys)) for t in figure.traces}


def test_density_figure_has_several_parameter_values():
    traces = compute_curves("density", "derive normal --only score")
    assert list(traces) == ["μ = 0, σ² = 1", "μ = 1, σ² = 1", "μ = 0, σ² = 2"]
    xs, ys = traces["μ = 0, σ² = 2"]
    assert ys == pytest.approx(stats.norm(0, math.sqrt(2)).pdf(xs))
    assert np.trapezoid(ys, xs) > 0.98


def test_the_likelihood_peaks_at_the_estimate_even_far_from_round_values():
    ((xs, ys),) = compute_curves(
        "likelihood", "derive exponential --only score --data 2000,3000,7000"
    ).values()
    assert xs[np.nanargmax(ys)] == pytest.approx(1 / 4000, rel=0.02)


def test_variance_figure_matches_umvue_and_bound():
    traces = compute_curves("variance", "derive exponential --only crlb,umvue")
    xs, bound = traces["Cramér–Rao bound"]
    assert bound[1:] == pytest.approx(xs[1:] ** 2 / 10)
    assert traces["variance of the UMVUE"][1][1:] == pytest.approx(xs[1:] ** 2 / 8)


def test_posterior_figure_matches_scipy():
    traces = compute_curves("posterior", "bayes bernoulli --prior 'p ~ beta(2, 2)' --data 1,1,1,0")
    for name, distribution in (("prior", stats.beta(2, 2)), ("posterior", stats.beta(5, 3))):
        xs, ys = traces[name]
        inside = (xs > 0) & (xs < 1)
        assert ys[inside] == pytest.approx(distribution.pdf(xs[inside]))


def test_a_figure_that_cannot_be_drawn_says_why():
    page = derive_page_with_figure("variance", "derive poisson --only score")
    assert "could not be drawn: it needs both" in write_page(page, "text")


@needs_matplotlib
def test_a_figure_is_inside_html_and_the_same_on_every_run():
    page = derive_page_with_figure("density", "derive poisson --only score")
    assert 'src="data:image/svg+xml;base64,' in write_page(page, "html")
    first, second = (
        matplotlib_backend.draw_figure(page.figures[0], "pdf", Notation()) for _ in range(2)
    )
    assert first == second
    with pytest.raises(InputError, match=r"-o FILE\.tex"):
        write_page(page, "latex")


def test_without_matplotlib_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install matplotlib"):
        require_matplotlib()


def test_power_figure_matches_scipy():
    ((xs, ys),) = compute_curves("power", "test 'normal(mu, 1)' --null 'mu <= 100'").values()
    assert ys == pytest.approx(stats.norm.sf(stats.norm.isf(0.05) - math.sqrt(10) * (xs - 100)))
    assert ys[0] < 0.02 < 0.98 < ys[-1]


def test_risk_figure_has_each_estimator():
    traces = compute_curves("risk", "compare bernoulli 'mean(x)' 'mean(x)/2' --target p")
    (xs, first), (_, second) = ((xs[1:-1], ys[1:-1]) for xs, ys in traces.values())
    assert first == pytest.approx(xs * (1 - xs) / 10)
    assert second == pytest.approx(first / 4 + xs**2 / 4)


def test_every_figure_name_has_a_builder():
    assert tuple(PLOT_BUILDERS) == FIGURES


def test_power_figure_marks_the_null_value_and_the_size():
    (figure,) = derive_page_with_figure("power", "test 'normal(mu, 1)' --null 'mu <= 2'").figures
    marks = {mark.axis: mark.position for mark in figure.marks}
    assert marks == pytest.approx({"x": 2, "y": 0.05})


def test_figure_is_numbered_and_stands_in_the_section_that_it_illustrates():
    page = derive_page_with_figure("likelihood", "derive poisson --only mle,crlb")
    text = write_page(page, "text")
    assert text.index("λ̂ = X̄") < text.index("Figure 1. ") < text.index("Cramér–Rao bounds")


@pytest.mark.parametrize(
    ("model", "gap_count"), [("uniform(0, theta)", 2), ("laplace", 0), ("normal", 0)]
)
def test_curve_has_a_gap_at_each_jump(model, gap_count):
    (figure,) = derive_page_with_figure("density", f"derive '{model}' --only score").figures
    _, ys = matplotlib_backend.split_at_jumps(figure.traces[0])
    assert sum(map(math.isnan, ys)) == gap_count
