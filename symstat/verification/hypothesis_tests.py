"""Check the size, power and p-values of tests by enumeration or seeded simulation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
import sympy as sp

from symstat.algebra.functions import Cdf, Indicator
from symstat.algebra.sample import SampleSum
from symstat.algebra.sums import split_sums
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import draw_covariates, draw_data, evaluate_size
from symstat.numeric.simulation import simulate_statistics
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.probes import build_parameter_probes, convert_to_floats
from symstat.numeric.unbiased_cutoffs import solve_for_cutoffs
from symstat.numeric.values import Array, Data, Point
from symstat.verification.expectation import check_statistic_mean
from symstat.verification.trial_evaluation import describe_point

ParameterSubstitution = Mapping[sp.Symbol, sp.Expr]

_DRAW_COUNT = 200_000
_MIN_REPLICATES = 1500
_STANDARD_ERRORS = 4.5
_NULL_OFFSETS = (0.3, 0.9, 3, 10, 30)


class TestDescription(Protocol):
    """The attributes of a test that the checks read."""

    @property
    def statistic(self) -> sp.Expr: ...
    @property
    def null(self) -> ParameterSubstitution: ...
    @property
    def region(self) -> sp.Basic | None: ...
    @property
    def cutoffs(self) -> tuple[sp.Expr, ...]: ...
    @property
    def rejection_probabilities(self) -> tuple[sp.Expr, ...]: ...
    @property
    def p_value(self) -> sp.Expr | None: ...
    @property
    def null_distribution(self) -> sp.Expr | None: ...
    @property
    def power(self) -> sp.Expr | None: ...
    @property
    def tail(self) -> int | None: ...
    @property
    def given(self) -> sp.Expr | None: ...
    @property
    def unknowns(self) -> tuple[sp.Symbol, ...]: ...
    @property
    def equations(self) -> tuple[sp.Expr, ...]: ...
    @property
    def cutoff_formulas(self) -> dict[sp.Symbol, sp.Expr]: ...


def _choose_boundary_point(
    null: StatisticalModel,
    values: ParameterSubstitution,
    conditions: Iterable[sp.Basic],
    n: int = 5,
) -> Point:
    """Return a value for every symbol, with the parameters on the null hypothesis' boundary."""
    applicable_conditions = [c.subs(values, simultaneous=True) for c in conditions]
    test_points = choose_test_points(null, applicable_conditions, count=1, n=n)
    if not test_points:
        raise DeclinedError("no values were found at which to check the test")
    return test_points[0] | {
        theta: _cast_value(theta, evaluate(value, test_points[0]))
        for theta, value in values.items()
    }


def _cast_value(theta: sp.Symbol, value: Array) -> float:
    return int(value) if theta.is_integer else float(value)


def _find_nearby_point(
    model: StatisticalModel, values: Point, theta: sp.Symbol, side: int
) -> Point | None:
    """Return a point a moderate step from the boundary, where the power is neither 0 nor 1."""
    count = sum(evaluate_size(sample, values) for sample in model.samples)
    data = draw_data(model, values, 20)
    step: float = side * (
        1 if theta.is_integer else 0.6 * max(abs(values[theta]), 0.5) / np.sqrt(count)
    )
    for _ in range(1 if theta.is_integer else 30):
        perturbed = values | {theta: values[theta] + step}
        if satisfies_conditions(model.assumptions.conditions, perturbed):
            with np.errstate(invalid="ignore"):
                log_ratios = compute_loglikelihood(model, values, data) - compute_loglikelihood(
                    model, perturbed, data
                )
            if theta.is_integer or not np.median(np.abs(log_ratios)) > 3:
                return perturbed
        step /= 3
    return _find_next_component_point(model, values, theta, side)


def _find_next_component_point(
    model: StatisticalModel, values: Point, theta: sp.Symbol, side: int
) -> Point | None:
    """Return a point in the next component of the parameter space on `side`, if there is one."""
    for bounds in (model.space.list_components(theta) or ())[::side]:
        near, offset = evaluate([bounds.low, bounds.high], values)[::side]
        if side * (near - values[theta]) > 0:
            inset = 0 if theta.is_integer else side * min(abs(offset - near), 1) / 100
            return values | {theta: _cast_value(theta, near + inset)}
    return None


def _draw_samples(model: StatisticalModel, values: Point) -> Point:
    count = sum(evaluate_size(sample, values) for sample in model.samples)
    return draw_data(
        model,
        values,
        max(_DRAW_COUNT // max(count, 5), min(_MIN_REPLICATES, 20 * _DRAW_COUNT // count)),
    )


def _require_frequency(outcomes: Array, claimed: float, quantity_name: str, values: Point) -> None:
    """Require that the frequency of `outcomes` is within sampling error of `claimed`."""
    spread = np.sqrt(max(claimed * (1 - claimed), 4 / len(outcomes)) / len(outcomes))
    if not abs(outcomes.mean() - claimed) <= _STANDARD_ERRORS * spread:
        numbers = [sp.Float(number, 4) for number in (claimed, outcomes.mean())]
        raise RefutedError(
            f"the {quantity_name} is {{}} by its formula and {{}} by simulation {{}}",
            *numbers,
            describe_point(values),
        )


def _compute_rejection_chances(test: TestDescription, values: Point, data: Data) -> Array:
    """Return the probability of rejection on each sample."""
    statistic = evaluate(test.statistic, values, data)
    probabilities = np.asarray(evaluate(Indicator(test.region), values, data), float)
    for cutoff, probability in zip(test.cutoffs, test.rejection_probabilities, strict=False):
        tied = np.isclose(statistic, evaluate(cutoff, values, data), rtol=1e-10, atol=1e-10)
        probabilities = np.where(tied, evaluate(probability, values, data), probabilities)
    return probabilities


def check_region_probability(
    model: StatisticalModel,
    region: sp.Basic,
    probability: sp.Expr,
    conditions: Sequence[sp.Basic],
    quantity_name: str,
) -> Check:
    """Check that `region` has `probability`, by simulation if it is too small to integrate well."""
    try:
        return check_statistic_mean(
            model, Indicator(region), probability, conditions, make_sentence(f"the {quantity_name}")
        )
    except RefutedError:
        raise
    except DeclinedError:
        is_informative = False
        for values in choose_test_points(model, conditions, relevant_formulas=[probability]):
            claimed = float(evaluate(probability, values, draw_covariates(model, values)))
            _require_frequency(
                evaluate(region, values, _draw_samples(model, values)),
                claimed,
                quantity_name,
                values,
            )
            is_informative |= 0.01 < claimed < 0.99
        if not is_informative:
            raise
    return Check(
        "simulation", make_sentence(f"the {quantity_name}, confirmed on simulated samples")
    )


def check_test(
    model: StatisticalModel,
    null: StatisticalModel,
    size: sp.Expr,
    test: TestDescription,
    conditions: Iterable[sp.Basic],
) -> list[Check]:
    """Check the size, the p-value as a null tail, and the power on both sides of the boundary."""
    is_solved = not test.unknowns or bool(test.cutoff_formulas)
    has_free_cutoffs = test.power is not None and test.cutoffs == test.unknowns
    computable = test.region is not None and (is_solved or has_free_cutoffs)
    if not computable and test.p_value is None:
        return []
    values = _choose_boundary_point(null, test.null, conditions)
    if test.cutoff_formulas:
        values |= solve_for_cutoffs(test.equations[-1], test.cutoff_formulas, size, values)
        if np.abs(evaluate(list(test.equations[:-1]), values)).max(initial=0) > 1e-5:
            raise RefutedError(
                "the critical values do not satisfy their equations {}", describe_point(values)
            )
    data, checked = _draw_samples(model, values), []
    if computable and not is_solved:
        # The power is an identity in the cutoffs, so they can take any values.
        levels = np.linspace(0.1, 0.8, len(test.unknowns))
        cutoffs = np.quantile(evaluate(test.statistic, values, data), levels)
        values |= dict(zip(test.unknowns, cutoffs, strict=True))
    elif computable:
        _require_frequency(
            _compute_rejection_chances(test, values, data),
            float(evaluate(size, values)),
            "size",
            values,
        )
        checked.append("size")
    if test.p_value is not None:
        _check_p_value(model, test, values, data)
        checked.append("p-value")
    if test.null_distribution is not None:
        _check_null_distribution(test, values, data)
        checked.append("null distribution")
    if computable and test.power is not None:
        theta = next(iter(test.null))
        for perturbed in filter(
            None, (_find_nearby_point(model, values, theta, side) for side in (1, -1))
        ):
            other = _draw_samples(model, perturbed)
            power = float(evaluate(test.power, perturbed, draw_covariates(model, perturbed)))
            _require_frequency(
                _compute_rejection_chances(test, perturbed, other), power, "power", perturbed
            )
        checked.append("power")
    count = len(data[model.samples[0].variable])
    return [
        Check(
            "simulation", make_sentence("the {}, confirmed on {} simulated samples", checked, count)
        )
    ]


def check_size_over_null(
    model: StatisticalModel,
    null: StatisticalModel,
    boundary: ParameterSubstitution,
    hypothesis: sp.Basic,
    size: sp.Expr,
    statistic: sp.Expr,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that large values of `statistic` are no likelier inside the null than on its
    boundary.
    """
    values, (theta,) = _choose_boundary_point(null, boundary, conditions), boundary
    scale, level = max(abs(values[theta]), 1), float(evaluate(size, values))
    on_boundary = evaluate(statistic, values, _draw_samples(model, values))
    cutoff = np.nanquantile(on_boundary, 1 - level, method="higher")
    max_rate = level + 2 * _STANDARD_ERRORS * np.sqrt(level / _MIN_REPLICATES)
    point_count = 1
    for step in (side * scale * offset for offset in _NULL_OFFSETS for side in (1, -1)):
        perturbed = values | {theta: values[theta] + step}
        if satisfies_conditions((hypothesis, *model.assumptions.conditions), perturbed):
            point_count += 1
            (outcomes,) = simulate_statistics(model, [statistic], perturbed, _MIN_REPLICATES)
            if np.mean(outcomes > cutoff + 1e-9) > max_rate:
                raise RefutedError(
                    "it rejects too often {}, within the null hypothesis", describe_point(perturbed)
                )
    description = "its simulated size is not exceeded at {} {} of the null hypothesis"
    return Check(
        "simulation",
        make_sentence(description, point_count, "values" if point_count > 1 else "value"),
    )


def _check_null_distribution(test: TestDescription, values: Point, data: Data) -> None:
    """Require that the distribution, a name or P(T ≤ t) = F(t), gives the simulated cdf."""
    distribution = test.null_distribution
    cdf = distribution.rhs if isinstance(distribution, sp.Eq) else Cdf(distribution, test.statistic)
    arguments = cdf.free_symbols - set(values)
    statistic = evaluate(test.statistic, values, data)
    given = 0 * statistic if test.given is None else evaluate(test.given, values, data)
    for row in np.argsort(statistic)[[len(statistic) // 4, -len(statistic) // 4]]:
        dataset = {v: column[row] if np.ndim(column) > 1 else column for v, column in data.items()}
        probability = float(
            evaluate(cdf, values | dict.fromkeys(arguments, statistic[row]), dataset)
        )
        comparable = statistic[given == given[row]]
        is_below = comparable <= statistic[row] + 1e-12 * abs(statistic[row])
        _require_frequency(is_below, probability, "null distribution function", values)


def _check_p_value(
    model: StatisticalModel, test: TestDescription, values: Point, data: Data
) -> None:
    assert test.p_value is not None
    statistic = evaluate(test.statistic, values, data)
    given = 0 * statistic if test.given is None else evaluate(test.given, values, data)
    responses = [sample.variable for sample in model.samples]
    for row in np.argsort(statistic)[[len(statistic) // 7, -len(statistic) // 5]]:
        dataset = {v: column[row] if v in responses else column for v, column in data.items()}
        differences = (statistic - statistic[row])[given == given[row]]
        tails = {side: side * differences >= -1e-12 * abs(statistic[row]) for side in (1, -1)}
        p_value = float(evaluate(test.p_value, values, dataset))
        smaller = min(tails.values(), key=np.mean)
        if test.tail:
            _require_frequency(tails[test.tail], p_value, "p-value", values)
        elif p_value < 1 or smaller.mean() < 0.45:
            _require_frequency(smaller, p_value / 2, "p-value", values)


def check_monotone_ratio(
    model: StatisticalModel,
    null: StatisticalModel,
    statistic: sp.Expr,
    side: int,
    boundary: ParameterSubstitution,
    alternative_values: ParameterSubstitution,
    conditions: Iterable[sp.Basic],
    optimal: str | None = None,
) -> Check:
    """Check that samples further into the tail never have a smaller likelihood ratio.

    An infinite value in `alternative_values` stands for any value on that side of the boundary.
    """
    values = _choose_boundary_point(null, boundary, conditions)
    theta, value = next(iter(alternative_values.items()))
    if value.is_infinite:
        other = _find_nearby_point(model, values, theta, 1 if value > 0 else -1)
    else:
        other = values | {p: float(evaluate(v, values)) for p, v in alternative_values.items()}
    if other is None:
        raise DeclinedError("no value in the alternative was found at which to check the test")
    data = draw_data(model, values, 200)
    ratios = compute_loglikelihood(model, other, data) - compute_loglikelihood(model, values, data)
    ordered = ratios[np.argsort(side * evaluate(statistic, values, data))]
    finite = ordered[np.isfinite(ordered)]
    tolerance = 1e-3 * np.ptp(finite) + 1e-11 if len(finite) else 0
    if not (ordered >= np.maximum.accumulate(ordered) - tolerance).all():
        raise RefutedError(
            "the likelihood ratio is not monotone in {} {}", statistic, describe_point(values)
        )
    alternative = "one value in the alternative"
    if optimal == "LMP":
        alternative = "a value just beyond the boundary"
    description = "the statistic orders 200 random samples as their likelihood ratio does at {}"
    return Check("numeric", make_sentence(description, alternative))


def is_monotone_given(
    statistic: sp.Expr,
    fixed_statistics: Sequence[sp.Expr],
    totals: Sequence[sp.Expr],
    model: StatisticalModel,
) -> bool:
    """Return whether, given `fixed_statistics`, `statistic` is monotone in the remaining total."""
    split = [split_sums(e) for e in (statistic, *fixed_statistics, *totals)]
    sums = list(
        sp.ordered(
            s for s in sp.Tuple(*split).atoms(SampleSum) if s.term.has(s.observations.variables[0])
        )
    )
    names = {total: sp.Dummy(real=True) for total in sums}
    values = convert_to_floats(build_parameter_probes(model, 1)[0])
    data = draw_data(model, values, 100)
    values |= {name: evaluate(total, values, data) for total, name in names.items()}
    gradients = [
        [evaluate(e.xreplace(names).diff(name), values, data) for name in names.values()]
        for e in split
    ]
    statistic_gradient = np.array(np.broadcast_arrays(*gradients[0]), float).reshape(len(sums), -1)
    fixed, total_gradients = (
        np.array(rows, float)
        for rows in (
            gradients[1 : 1 + len(fixed_statistics)],
            gradients[1 + len(fixed_statistics) :],
        )
    )
    # The one direction in which the totals can move while the fixed statistics stay constant.
    basis = np.linalg.pinv(total_gradients)
    if not np.allclose(
        basis @ total_gradients @ statistic_gradient,
        statistic_gradient,
        atol=1e-8 * np.abs(statistic_gradient).max(),
    ):
        return False
    free = basis @ np.linalg.svd(fixed @ basis)[2][-1]
    return bool(abs(np.sign(free @ statistic_gradient).mean()) == 1)


def check_min_sample_size(
    power: sp.Expr,
    size: sp.Symbol,
    min_size: sp.Expr,
    target_power: sp.Expr,
    model: StatisticalModel,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that the verified `power` reaches `target_power` at `min_size` and not one below it."""
    checks = []
    for values in choose_test_points(
        model.assumptions, conditions, count=2, relevant_formulas=[power, target_power]
    ):
        number, target_value = (
            int(evaluate(min_size, values)),
            float(evaluate(target_power, values)),
        )
        powers = {
            k: float(evaluate(power, values | {size: k})) for k in (max(number - 1, 1), number)
        }
        checks.append(check_min_integer_size(powers.__getitem__, number, target_value))
    if not checks:
        raise DeclinedError("no values were found at which to check the sample size")
    return checks[0]


def check_min_integer_size(compute_power: Callable[[int], float], size: int, power: float) -> Check:
    """Check that `compute_power` reaches `power` at `size` and not at `size` − 1."""
    is_enough = compute_power(size) >= power - 1e-9
    if not is_enough or (size > 1 and compute_power(size - 1) >= power + 1e-9):
        raise RefutedError(
            "the power does not first reach {} at the size {}", sp.Float(power, 4), size
        )
    return Check(
        "numeric", make_sentence("the power is enough at that size, and not at the one before")
    )
