"""Percentile intervals from seeded resamples of the data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symstat.engine.solver import DeclinedError, Goal, RefutedError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_sentence
from symstat.fitting.likelihood import DataLikelihood, check_maximum_on_data
from symstat.fitting.model_fit import (
    FitNumberGoal,
    FitOnData,
    FitRequest,
    ModelFit,
    NumberOutcome,
    get_used_value,
    propagate_nonexistence,
)
from symstat.fitting.numeric_mle import find_maximum
from symstat.fitting.reevaluation import check_formula_value
from symstat.fitting.result_numbers import NumericResult
from symstat.io.load import DataSet
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.values import Array
from symstat.numeric.weights import (
    count_observations,
    get_weights,
    get_weights_key,
    has_fractional_weights,
)
from symstat.records import record
from symstat.theory.likelihood import list_support_conditions

_SEED = 0


@record
class BootstrapEstimates(Goal[dict[sp.Symbol, Array]]):
    """The estimates from seeded resamples, which are infinite or NaN where there is none."""

    fitting: FitRequest
    count: int

    def list_rules(self) -> Sequence[Rule[Any, dict[sp.Symbol, Array]]]:
        return (derive_estimates_by_resampling,)

    def check(self, step: Step[dict[sp.Symbol, Array]]) -> Sequence[Check]:
        return ()  # `BootstrapPercentile` checks the refit that gives each limit.


def _resample_data(
    model: StatisticalModel, data: DataSet, generator: np.random.Generator
) -> DataSet:
    """Draw each sample with replacement. A weighted sample gets multinomial counts."""
    drawn = DataSet()
    for sample in (model.get_factors(units)[0] for units in model.index_sets):
        if sample.index_set.lags or model.indexed_parameters:
            raise DeclinedError("resampling needs independent units with common parameters")
        x, observed = sample.variable, sample.index_set.get_symbols("observed")
        size, weights = count_observations(data, x), get_weights(data, x)
        if weights is None:
            rows = generator.integers(size, size=size)
        else:
            counts = generator.multinomial(size, weights / size)
            rows = np.flatnonzero(counts)
            drawn.update({get_weights_key(v): counts[rows].astype(float) for v in observed})
        drawn.update({v: data[v][rows] for v in sample.observations.variables})
    return drawn


@rule("Bootstrap")
def derive_estimates_by_resampling(
    goal: BootstrapEstimates, solver: Solver
) -> Step[dict[sp.Symbol, Array]]:
    """The estimator's distribution is approximated by that under draws from the observations."""
    fitted, model = solver(FitOnData(goal.fitting)), goal.fitting.model
    fit = fitted.value
    assert isinstance(fit, ModelFit)
    if list_support_conditions(model):
        raise DeclinedError(
            "resampling is not consistent when the support depends on the parameters"
        )
    if has_fractional_weights(goal.fitting.data):
        raise DeclinedError("resampling needs integer weights, and these are fractional")
    generator = np.random.default_rng(_SEED)
    refits = [
        find_maximum(
            model, fit.estimate, _resample_data(model, goal.fitting.data, generator), fit.maximum
        )
        for _ in range(goal.count)
    ]
    values = {
        t: np.array([refit.values.get(t, np.nan) for refit in refits]) for t in model.parameters
    }
    failure_count = int((~np.isfinite(list(values.values()))).any(axis=0).sum())
    lines = [
        make_sentence(
            "Draw {} resamples of the observations, with replacement and a fixed seed, and fit "
            "each. A confidence limit is the corresponding percentile of those estimates.",
            goal.count,
        )
    ]
    if failure_count:
        lines.append(make_sentence("In {} of them the likelihood has no maximum.", failure_count))
    return Step(values, tuple(lines))


@record
class BootstrapPercentile(FitNumberGoal):
    """The quantile of order `order` of a target's bootstrap estimates."""

    resampled: BootstrapEstimates
    target: Target
    order: float

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_limit_from_percentile,)

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        """Count the estimates on each side of the limit, and check the refit that attains it."""
        model, data = self.resampled.fitting.model, self.resampled.fitting.data
        refits, number = get_used_value(step, dict), numbered.number
        check_formula_value(model, data, numbered.answer, {}, number)
        estimates = evaluate(self.target.value, numbered.solution.values | refits, data)
        is_equal = np.isclose(estimates, number, 1e-9, 0)
        is_below = (estimates < number) | (np.isnan(estimates) & (self.order <= 0.5))
        rank = self.order * self.resampled.count
        min_rank, max_rank = np.sum(is_below & ~is_equal), np.sum(is_below | is_equal)
        if not (is_equal.any() and min_rank - 1e-6 <= rank <= max_rank + 1e-6):
            raise RefutedError(
                "{} of {} estimates lie below the limit", int(min_rank), len(estimates)
            )
        index, generator = int(np.argmax(is_equal)), np.random.default_rng(_SEED)
        for _ in range(index):
            _resample_data(model, data, generator)
        likelihood = DataLikelihood(model, _resample_data(model, data, generator))
        point = likelihood.to_point({theta: values[index] for theta, values in refits.items()})
        description = make_sentence("the limit has that rank among the estimates")
        # A resample of equal values may have an unbounded likelihood.
        if np.isfinite(loglikelihood := likelihood.evaluate_at(point)):
            check_maximum_on_data(likelihood, point, loglikelihood, local=True)
            description = make_sentence(
                "{}, and the fit that gives it is a local maximum", description
            )
        return Check("numeric", description)


@rule("Percentile interval")
def derive_limit_from_percentile(goal: BootstrapPercentile, solver: Solver) -> Step[NumberOutcome]:
    """An endpoint of the interval is a quantile of the bootstrap estimates."""
    fitted, tau = solver(FitOnData(goal.resampled.fitting)), goal.target.value
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    resampled = solver(goal.resampled)
    estimates = evaluate(tau, fit.values | resampled.value, goal.resampled.fitting.data)
    tail = min(goal.order, 1 - goal.order)
    if goal.resampled.count * tail < 1:
        raise DeclinedError("this level needs at least {} resamples", int(np.ceil(1 / tail)))
    # A resample without an estimate widens the interval, at whichever endpoint is requested.
    estimates = np.where(np.isnan(estimates), np.inf if goal.order > 0.5 else -np.inf, estimates)
    number = float(np.quantile(estimates, goal.order, method="inverted_cdf"))
    if not np.isfinite(number):
        raise DeclinedError("too many resamples have no estimate")
    return Step(NumericResult(sp.Float(number), number, fit.to_solution()))
