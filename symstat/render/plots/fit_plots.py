"""Figures that compare a fitted model with its data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.engine.result import Plan, Result
from symstat.engine.solver import DeclinedError
from symstat.engine.step import make_sentence
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.density import compute_log_density
from symstat.numeric.loglikelihood_function import LoglikelihoodFunction
from symstat.numeric.sampling import tabulate_distribution
from symstat.numeric.values import Array
from symstat.numeric.weights import EmpiricalDistribution, get_weights
from symstat.render.plots.plot_spec import POINT_COUNT, PlotCurve, PlotSpec
from symstat.results import kinds

_MAX_BARS = 60


def _get_fitted_values(results: Mapping[str, Result]) -> dict[sp.Symbol, Any]:
    from symstat.fitting.model_fit import ModelFit

    for step in (used for result in results.values() if result.step for used in result.step.uses):
        if isinstance(step.value, ModelFit):
            return step.value.values
    raise DeclinedError("it needs an estimate, from fit")


def _get_fitted_sample(
    plan: Plan, results: Mapping[str, Result]
) -> tuple[UnivariateSample, dict[sp.Symbol, Any], EmpiricalDistribution]:
    values = _get_fitted_values(results)
    if plan.model.iid is None:
        raise DeclinedError("the observations do not share one density")
    x = plan.model.iid.variable
    empirical = EmpiricalDistribution.from_column(plan.data[x], get_weights(plan.data, x))
    return plan.model.iid, values, empirical


def _compute_x_limits(empirical: EmpiricalDistribution) -> tuple[float, float]:
    """Return the range of the data, without outliers that would compress the rest into one bar."""
    lower, upper = empirical.compute_quantiles([0.25, 0.75])
    margin = 8 * (upper - lower) or np.inf
    low, high = max(empirical.values[0], lower - margin), min(empirical.values[-1], upper + margin)
    return (low, high) if low < high else (low - 1, high + 1)


def _list_plotting_positions(empirical: EmpiricalDistribution) -> Array:
    """Return (rank − ½)/n for evenly spaced ranks, or the midpoint of each fractional weight."""
    cumulative = empirical.cumulative_weights
    has_ranks = not (cumulative % 1).any()
    count = int(empirical.size) if has_ranks else len(empirical.values)
    indexes = np.unique(np.round(np.linspace(0, count - 1, POINT_COUNT)).astype(int))
    midpoints = indexes + 0.5 if has_ranks else (cumulative[indexes] + cumulative[indexes + 1]) / 2
    return midpoints / empirical.size


def plot_histogram(plan: Plan, results: Mapping[str, Result]) -> PlotSpec:
    sample, values, empirical = _get_fitted_sample(plan, results)
    family, (low, high) = sample.family, _compute_x_limits(empirical)
    if family.discrete and high - low <= POINT_COUNT:
        xs = np.arange(np.floor(low), np.ceil(high) + 1)
        fractions = empirical.compute_cdf(xs) - empirical.compute_cdf(xs, is_strict=True)
        observed_curve = PlotCurve(make_sentence("observed share"), fractions, "points")
    else:
        edges = np.linspace(low, high, min(_MAX_BARS, int(2 * empirical.size ** (1 / 3)) + 2))
        below = np.append(
            empirical.compute_cdf(edges[:-1], is_strict=True), empirical.compute_cdf(high)
        )
        bars = np.diff(below) / np.diff(edges)
        # Each edge occurs twice, for the bars on its two sides.
        xs = np.concatenate([edges, edges, np.linspace(low, high, POINT_COUNT)[1:-1]])
        order = np.argsort(xs, kind="stable")
        inner = bars[
            np.clip(np.searchsorted(edges, xs[2 * len(edges) :], "right") - 1, 0, len(bars) - 1)
        ]
        xs, y_values = xs[order], np.concatenate([[0], bars, bars, [0], inner])[order]
        observed_curve = PlotCurve(make_sentence("histogram"), y_values, "dashed")
    fitted = np.exp(compute_log_density(family, values, np.round(xs) if family.discrete else xs))
    name = make_label("density", family.variable, given=plan.model.parameters)
    caption = make_sentence(
        "The fitted {} over the data.", "mass function" if family.discrete else "density"
    )
    return PlotSpec(
        caption,
        family.variable,
        make_sentence("{}", name),
        xs,
        (PlotCurve(make_sentence("fitted"), fitted), observed_curve),
    )


def plot_ecdf(plan: Plan, results: Mapping[str, Result]) -> PlotSpec:
    sample, values, empirical = _get_fitted_sample(plan, results)
    low, high = _compute_x_limits(empirical)
    jumps = np.unique(empirical.compute_quantiles(_list_plotting_positions(empirical)))
    jumps = jumps[(low <= jumps) & (jumps <= high)]
    xs = np.sort(
        np.concatenate([np.linspace(low, high, POINT_COUNT), jumps, np.nextafter(jumps, -np.inf)])
    )
    probabilities = np.linspace(0, 1, 2001)[1:-1]
    quantiles = tabulate_distribution(sample.family, values).invert(probabilities)
    curves = (
        PlotCurve(
            make_sentence("fitted"), np.searchsorted(quantiles, xs, "right") / len(probabilities)
        ),
        PlotCurve(make_sentence("empirical"), empirical.compute_cdf(xs), "dashed"),
    )
    caption = make_sentence("The fitted and the empirical distribution functions.")
    return PlotSpec(caption, sample.variable, make_sentence("probability"), xs, curves)


def plot_qq(plan: Plan, results: Mapping[str, Result]) -> PlotSpec:
    sample, values, empirical = _get_fitted_sample(plan, results)
    probabilities = _list_plotting_positions(empirical)
    xs = tabulate_distribution(sample.family, values).invert(probabilities)
    observed = empirical.compute_quantiles(probabilities)
    curves = (
        PlotCurve(make_sentence("data"), observed, "points"),
        PlotCurve(make_sentence("equality"), xs, "dashed"),
    )
    caption = make_sentence("The ordered data against the quantiles of the fitted law.")
    return PlotSpec(caption, sample.variable, make_sentence("observed quantile"), xs, curves)


def plot_profile(plan: Plan, results: Mapping[str, Result]) -> PlotSpec:
    """Plot the profile log-likelihood of the first target that is a parameter."""
    from symstat.fitting.profiles import compute_profile

    model, values = plan.model, _get_fitted_values(results)
    estimates = (r.question for r in results.values() if r.question.kind == kinds.ESTIMATE)
    requested = (theta for q in estimates for theta in model.parameters if q.is_about(theta))
    theta = next(requested, model.parameters[0])
    xs, y_values = compute_profile(LoglikelihoodFunction(model, values, plan.data), theta)
    if len(xs) < 2:
        raise DeclinedError("the likelihood could not be followed away from its maximum")
    curves = (
        PlotCurve(
            make_sentence("profile"),
            y_values - y_values.max(),
            "points" if theta.is_integer else "line",
        ),
        PlotCurve(make_sentence("95% cutoff"), np.full(len(xs), -1.9207), "dashed"),
    )
    caption = make_sentence("The profile log-likelihood of {}, less its greatest value.", theta)
    return PlotSpec(caption, theta, make_sentence("log-likelihood"), xs, curves)


FIT_PLOT_BUILDERS = {
    "histogram": plot_histogram,
    "ecdf": plot_ecdf,
    "qq": plot_qq,
    "profile": plot_profile,
}
