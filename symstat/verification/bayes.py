"""Check Bayesian results against prior times likelihood, integrated on seeded samples."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleProduct
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, Sentence, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_log_density, compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import integrate
from symstat.numeric.posterior import (
    ImplicitUnknown,
    QuadratureGrid,
    VariableRange,
    average_over_grids,
    build_grid,
    split_at_breakpoints,
)
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Array, NumericEstimate, Point
from symstat.records import record
from symstat.verification.trial_evaluation import (
    Trial,
    confirm_divergence,
    confirm_trials,
    describe_point,
    describe_point_count,
)

ConditionTuple: TypeAlias = tuple[sp.Basic, ...]


@record
class BayesExperiment:
    """A model, a prior density, and the claimed support of the posterior."""

    model: StatisticalModel
    prior: sp.Expr
    spans: tuple[VariableRange, ...]


@record
class _PosteriorTrial:
    """One seeded sample, the values of its constants, and its posterior grid."""

    experiment: BayesExperiment
    values: Point
    data: Point
    grid: QuadratureGrid

    def evaluate_number(self, formula: sp.Expr, extra_values: Point | None = None) -> float:
        return float(evaluate(formula, self.values | (extra_values or {}), self.data))

    def solve_unknown(self, implicit_unknown: ImplicitUnknown | None) -> Point:
        return (
            {implicit_unknown.unknown: implicit_unknown.solve_numerically(self.values, self.data)}
            if implicit_unknown
            else {}
        )

    def evaluate_at_nodes(self, g: sp.Expr, extra_values: Point | None = None) -> Array:
        return evaluate(g, self.values | self.grid.nodes | (extra_values or {}), self.data)

    def compute_log_joint(self, nodes: Point) -> Array:
        return _compute_log_joint(self.experiment, self.values | nodes, self.data)

    def estimate_mean(self, g: sp.Expr) -> NumericEstimate:
        """Return the posterior mean of `g`, with a grid on each side of its discontinuities."""
        grids = _split_grid(self.grid, g, self.compute_log_joint, self.values, self.data)
        return average_over_grids(grids, lambda grid: self.evaluate_at_nodes(g, grid.nodes))

    def compute_median_and_spread(self, g: sp.Expr) -> tuple[float, float]:
        """Return the posterior median of `g`, and half its interquartile range."""
        low, midpoint, high = self.compute_quantiles(g, [0.25, 0.5, 0.75])
        return midpoint, (high - low) / 2 or 1.0

    def compute_quantiles(self, g: sp.Expr, levels: Array) -> Array:
        function_values = np.broadcast_to(
            self.evaluate_at_nodes(g), self.grid.weights.shape
        ).ravel()
        order = np.argsort(function_values)
        return function_values[order][
            np.searchsorted(np.cumsum(self.grid.weights.ravel()[order]), levels)
        ]


def _split_grid(
    grid: QuadratureGrid,
    g: sp.Expr,
    log_density_function: Callable[[Point], Array],
    values: Point,
    data: Point,
) -> list[QuadratureGrid]:
    """Return grids for the regions between the breakpoints of `g`, or `grid` if they lose mass."""
    regions = split_at_breakpoints(grid.spans, g)
    if len(regions) == 1:
        return [grid]
    parts = [build_grid(log_density_function, spans, values, data) for spans in regions]
    parts = [part for part in parts if part.total > 0]
    return parts if abs(sum(part.total for part in parts) / grid.total - 1) < 1e-2 else [grid]


def _compute_log_joint(experiment: BayesExperiment, values: Point, data: Point) -> Array:
    with np.errstate(all="ignore"):
        prior = np.log(evaluate(experiment.prior, values, data))
        return prior + compute_loglikelihood(experiment.model, values, data)


def _select_trials(
    experiment: BayesExperiment, conditions: ConditionTuple
) -> list[_PosteriorTrial]:
    """Return trials that meet `conditions`, reusing the cached ones if at least half do."""
    cached_runs = _create_trials(experiment, ())
    matching_runs = [run for run in cached_runs if all(run.evaluate_number(c) for c in conditions)]
    return (
        matching_runs
        if 2 * len(matching_runs) >= len(cached_runs) > 0
        else _create_trials(experiment, conditions)
    )


@lru_cache(maxsize=32)
def _create_trials(
    experiment: BayesExperiment, conditions: ConditionTuple
) -> list[_PosteriorTrial]:
    model, runs = experiment.model, []
    count = 3 if len(experiment.spans) == 1 else 2
    for drawn, data in draw_datasets(model, conditions, count=count, n=5):
        values = {s: value for s, value in drawn.items() if s not in model.parameters}

        def compute_log_joint(nodes: Point, values: Point = values, data: Point = data) -> Array:
            return _compute_log_joint(experiment, values | nodes, data)

        runs.append(
            _PosteriorTrial(
                experiment,
                values,
                data,
                build_grid(compute_log_joint, experiment.spans, values, data),
            )
        )
    return runs


def _confirm_on_trials(
    experiment: BayesExperiment,
    conditions: ConditionTuple,
    compare: Callable[[_PosteriorTrial], Sequence[tuple[NumericEstimate, float]]],
    claim: Sentence,
) -> Check:
    def generate_trials() -> Iterator[Trial]:
        for run in _select_trials(experiment, conditions):
            yield from ((run.values, estimate, value) for estimate, value in compare(run))

    with np.errstate(all="ignore"):
        return confirm_trials(generate_trials(), claim)


def check_posterior(
    experiment: BayesExperiment, density: sp.Expr, conditions: ConditionTuple
) -> Check:
    """Check that `density` is the normalized prior times likelihood, on its whole support."""

    def compare_density(run: _PosteriorTrial) -> Iterator[tuple[NumericEstimate, float]]:
        _require_no_mass_outside(run)
        unit_mass, weights = run.grid.compute_mean(1.0), run.grid.weights
        for index in np.searchsorted(np.cumsum(weights), [0.2, 0.5, 0.9]):
            node = _get_node(run.grid, min(index, weights.size - 1))
            expected_density = float(np.exp(run.compute_log_joint(node))) / run.grid.total
            yield unit_mass, run.evaluate_number(density, node) / expected_density

    return _confirm_on_trials(
        experiment,
        conditions,
        lambda run: list(compare_density(run)),
        make_sentence("the posterior density"),
    )


def _get_node(grid: QuadratureGrid, index: int) -> Point:
    shape = grid.weights.shape
    return {s: float(np.broadcast_to(nodes, shape).flat[index]) for s, nodes in grid.nodes.items()}


def _require_no_mass_outside(run: _PosteriorTrial) -> None:
    peak = _get_node(run.grid, int(run.grid.weights.argmax()))
    for span in run.experiment.spans:
        for endpoint, side in ((span.low, -1), (span.high, 1)):
            if endpoint.is_infinite:
                continue
            outside_point = peak | {
                span.variable: run.evaluate_number(endpoint, peak) + side * (span.discrete or 1e-4)
            }
            assumptions = run.experiment.model.assumptions.conditions
            allowed = all(
                np.all(evaluate(c, run.values | outside_point, run.data)) for c in assumptions
            )
            violates_sign = span.variable.is_nonnegative and outside_point[span.variable] <= 0
            if allowed and not violates_sign and np.isfinite(run.compute_log_joint(outside_point)):
                raise RefutedError("the support of the posterior extends beyond {}", endpoint)


def check_improper(model: StatisticalModel, prior: sp.Expr, span: VariableRange) -> Check:
    """Check that prior times likelihood has an infinite integral over the one parameter."""
    joint = prior * sp.Mul(
        *(SampleProduct(s.family.density, s.observations) for s in model.samples)
    )
    limits = (span.variable, span.low, span.high)
    trials = []
    for drawn, data in draw_datasets(model, count=3, n=3):
        values = {s: value for s, value in drawn.items() if s != span.variable}
        trials.append((values, integrate(joint, *limits, values, span.discrete, data)))
    return confirm_divergence(
        trials, make_sentence("the infinite integral of prior times likelihood")
    )


def check_marginal(
    experiment: BayesExperiment, marginal: sp.Expr, conditions: ConditionTuple
) -> Check:
    def compare_marginal(run: _PosteriorTrial) -> list[tuple[NumericEstimate, float]]:
        return [(run.grid.compute_mean(run.grid.total), run.evaluate_number(marginal))]

    return _confirm_on_trials(
        experiment, conditions, compare_marginal, make_sentence("the marginal density")
    )


def check_posterior_mean(
    experiment: BayesExperiment,
    g: sp.Expr,
    mean: sp.Expr,
    conditions: ConditionTuple,
    claim: Sentence,
) -> Check:
    def compare_mean(run: _PosteriorTrial) -> list[tuple[NumericEstimate, float]]:
        return [(run.estimate_mean(g), run.evaluate_number(mean))]

    return _confirm_on_trials(experiment, conditions, compare_mean, claim)


def check_posterior_variance(
    experiment: BayesExperiment, g: sp.Expr, variance: sp.Expr, conditions: ConditionTuple
) -> Check:
    def compare_variance(run: _PosteriorTrial) -> list[tuple[NumericEstimate, float]]:
        mean = run.estimate_mean(g).value
        spread = run.estimate_mean(sp.Pow(g - sp.Float(mean, 17), 2, evaluate=False))
        # A formula that subtracts the squared mean inherits its rounding error.
        return [
            (replace(spread, scale=spread.scale + 1e-6 * mean**2), run.evaluate_number(variance))
        ]

    return _confirm_on_trials(
        experiment, conditions, compare_variance, make_sentence("the posterior variance")
    )


def check_predictive(
    experiment: BayesExperiment,
    family: Family,
    t: sp.Symbol,
    density: sp.Expr,
    conditions: ConditionTuple,
) -> Check:
    """Check `density` at the sample's extremes, and beyond them where `conditions` hold."""
    t_conditions = [c for c in conditions if c.has(t)]

    def compare_predictive(run: _PosteriorTrial) -> Iterator[tuple[NumericEstimate, float]]:
        x = run.data[family.variable]
        for point in (x.min(), x.max(), x.max() + 1, x.min() - 1):
            if all(np.all(evaluate(c, run.values | {t: point}, run.data)) for c in t_conditions):
                densities = np.exp(compute_log_density(family, run.values | run.grid.nodes, point))
                estimate = run.grid.compute_mean(densities)
                if estimate.value > 1e-9 and estimate.is_consistent_with(estimate.value):
                    yield estimate, run.evaluate_number(density, {t: point})

    others = tuple(c for c in conditions if not c.has(t))
    return _confirm_on_trials(
        experiment,
        others,
        lambda run: list(compare_predictive(run)),
        make_sentence("the predictive density"),
    )


def check_mode(
    experiment: BayesExperiment, mode: dict[sp.Symbol, sp.Expr], conditions: ConditionTuple
) -> Check:
    """Check that no grid node has a higher posterior density than `mode`."""
    runs = _select_trials(experiment, conditions)
    for run in runs:
        point = {theta: run.evaluate_number(value) for theta, value in mode.items()}
        # At an endpoint of the range the density may exist only as a limit.
        inner = _get_node(run.grid, int(run.grid.weights.argmax()))
        perturbed = {s: v if s.is_integer else v + 1e-11 * (inner[s] - v) for s, v in point.items()}
        mode_log_density = np.nanmax(
            [run.compute_log_joint(point), run.compute_log_joint(perturbed), -np.inf]
        )
        grid_log_densities = np.where(
            run.grid.weights > 1e-9, run.compute_log_joint(run.grid.nodes), -np.inf
        )
        if not mode_log_density >= np.nanmax(grid_log_densities) - 1e-7:
            raise RefutedError(
                "the posterior density is higher elsewhere {}", describe_point(run.values)
            )
    return _build_passed_check("no point of a fine grid has a higher posterior density", len(runs))


def check_bayes_rule(
    experiment: BayesExperiment,
    loss: sp.Expr,
    action: sp.Symbol,
    target: sp.Expr,
    estimator: sp.Expr,
    implicit_unknown: ImplicitUnknown | None,
    conditions: ConditionTuple,
) -> Check:
    """Check that no action, near to `estimator` or far, has a smaller posterior expected loss."""
    count = 0
    for run in _select_trials(experiment, conditions):
        best, (_, spread) = (
            run.evaluate_number(estimator, run.solve_unknown(implicit_unknown)),
            run.compute_median_and_spread(target),
        )
        estimator_loss = run.evaluate_at_nodes(loss, {action: best})
        if not np.isfinite(run.grid.compute_mean(estimator_loss).value):
            continue
        for multiple in (0.01, 0.03, 0.1, 0.3, 1.0, 3.0):
            for alternative in (best - multiple * spread, best + multiple * spread):
                with np.errstate(all="ignore"):
                    improvement = run.grid.compute_mean(
                        estimator_loss - run.evaluate_at_nodes(loss, {action: alternative})
                    )
                if improvement.value > improvement.error + 1e-12:
                    raise RefutedError(
                        "another action has a smaller expected loss {}", describe_point(run.values)
                    )
        count += 1
    return _build_passed_check("no other action tried has a smaller posterior expected loss", count)


def check_quantile(
    experiment: BayesExperiment,
    target: sp.Expr,
    level: sp.Expr,
    point: sp.Expr,
    implicit_unknown: ImplicitUnknown | None,
    conditions: ConditionTuple,
) -> Check:
    """Check that the posterior probability is at most `level` below `point`, and at least up to
    it.
    """
    runs = _select_trials(experiment, conditions)
    for run in runs:
        difference = run.evaluate_at_nodes(target) - run.evaluate_number(
            point, run.solve_unknown(implicit_unknown)
        )
        below, up_to = (
            run.grid.compute_mean(difference < -1e-9),
            run.grid.compute_mean(difference <= 1e-9),
        )
        tolerance = 1e-4 + below.error + up_to.error
        if not below.value - tolerance <= run.evaluate_number(level) <= up_to.value + tolerance:
            raise RefutedError(
                "the limit has another posterior probability below it {}",
                describe_point(run.values),
            )
    return _build_passed_check(
        "by quadrature, the tail has the stated posterior probability", len(runs)
    )


def check_highest_density(
    experiment: BayesExperiment,
    theta: sp.Symbol,
    level: sp.Expr,
    endpoints: tuple[sp.Expr, sp.Expr],
    implicit_unknown: ImplicitUnknown | None,
    conditions: ConditionTuple,
) -> Check:
    """Check that the interval has posterior probability `level`, and is the shortest that does."""
    runs = _select_trials(experiment, conditions)
    for run in runs:
        extra_values = run.solve_unknown(implicit_unknown)
        low, high = (run.evaluate_number(endpoint, extra_values) for endpoint in endpoints)
        nodes, probability = run.evaluate_at_nodes(theta), run.evaluate_number(level)
        coverage = run.grid.compute_mean((low <= nodes) & (nodes <= high))
        below = np.linspace(1e-6, 1 - probability - 1e-6, 60)
        shortest = np.min(
            run.compute_quantiles(theta, below + probability) - run.compute_quantiles(theta, below)
        )
        max_length_ratio = 1.02 if len(experiment.spans) == 1 else 1.3
        if not (
            abs(coverage.value - probability) <= 3e-3 + 2 * coverage.error
            and high - low <= max_length_ratio * shortest
        ):
            raise RefutedError(
                "the interval is not the shortest of its probability {}", describe_point(run.values)
            )
    return _build_passed_check(
        "the interval has the stated probability and none was found shorter", len(runs)
    )


def check_prior_mean(
    experiment: BayesExperiment,
    g: sp.Expr,
    mean: sp.Expr,
    conditions: ConditionTuple,
    claim: Sentence,
) -> Check:
    """Check that `g` has `mean` under the prior, whose support is `experiment.spans`."""
    model = experiment.model

    def generate_trials() -> Iterator[Trial]:
        for drawn in choose_test_points(model, conditions, count=3):
            values = {s: value for s, value in drawn.items() if s not in model.parameters}

            def compute_log_prior(nodes: Point, values: Point = values) -> Array:
                return np.log(evaluate(experiment.prior, values | nodes))

            grid = build_grid(compute_log_prior, experiment.spans, values, {})
            estimate = average_over_grids(
                _split_grid(grid, g, compute_log_prior, values, {}),
                partial(_evaluate_on_grid, sp.Float(grid.total, 17) * g, values),
            )
            estimate = replace(estimate, error=estimate.error + 1e-3 * estimate.scale)
            yield values, estimate, float(evaluate(mean, values))

    with np.errstate(all="ignore"):
        return confirm_trials(generate_trials(), claim)


def _evaluate_on_grid(g: sp.Expr, values: Point, grid: QuadratureGrid) -> Array:
    return evaluate(g, values | grid.nodes)


def _build_passed_check(description: str, count: int) -> Check:
    if not count:
        raise DeclinedError("no samples were found on which to check the result")
    return Check("numeric", make_sentence(description + describe_point_count(count)))
