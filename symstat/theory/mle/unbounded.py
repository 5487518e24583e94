"""Likelihoods that are unbounded because the density concentrates on one observation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.limits import compute_limit, find_sign_near
from symstat.algebra.sample import SampleMax, SampleMin
from symstat.records import record
from symstat.theory.mle.parameter_sums import (
    factor_out_parameter,
    find_observation_term,
    has_parameter_in_summary,
)
from symstat.theory.mle.problem import MleProblem

_MAX_PATHS = 48
_TRIAL_CONSTANTS = tuple(map(sp.Rational, ("1/2", "2", "-2", "-1/2", "0", "1/4", "3/2", "4")))


@record
class LikelihoodSingularity:
    """A `path` on which the observation at `location` sends ℓ to ∞ as `delta` tends to 0."""

    path: dict[sp.Symbol, sp.Expr]
    delta: sp.Symbol
    location: sp.Expr


def find_singularity(problem: MleProblem, delta: sp.Symbol) -> LikelihoodSingularity | None:
    """Return a path on which the log-likelihood tends to ∞, or None.

    The log-likelihood is the average, over the other observations y, of log f(x) + (n − 1) log
    f(y). So it tends to ∞ if that expression does for every y other than x.
    """
    observations, *other_samples = problem.samples
    if other_samples or len(observations.variables) > 1 or observations.size == 1:
        return None
    term = find_observation_term(problem.objective)
    if term is None:
        return None
    (x,), size = observations.variables, observations.size
    term, difference = sp.expand_mul(term / size, deep=False), sp.Dummy("d", positive=True)
    others = sp.Dummy("m", positive=True) if size.is_Symbol else size - 1
    data_conditions = [
        c for c in problem.closure_assumptions.conditions if not problem.has_unknown(c)
    ]
    assumptions = Assumptions(tuple(data_conditions))
    for path, sides in islice(_iter_singular_paths(problem, x, difference, delta), _MAX_PATHS):
        path_values = {theta: value.xreplace({size: others + 1}) for theta, value in path.items()}
        if not _is_path_feasible(problem, path_values, delta, assumptions):
            continue
        singular_term = term.xreplace(path_values)
        if compute_limit(singular_term, delta, sp.S.Zero, "+", assumptions) != sp.oo:
            continue
        pairs = (
            singular_term + others * term.xreplace({x: x + side * difference, **path_values})
            for side in sides
        )
        if all(compute_limit(pair, delta, sp.S.Zero, "+", assumptions) == sp.oo for pair in pairs):
            minimum, maximum = SampleMin(x, observations), SampleMax(x, observations)
            location = maximum if sides == (-1,) else minimum
            substitution = {x: location, difference: maximum - minimum}
            return LikelihoodSingularity(
                {theta: value.xreplace(substitution) for theta, value in path.items()},
                delta,
                location,
            )
    return None


def _iter_singular_paths(
    problem: MleProblem, x: sp.Symbol, difference: sp.Symbol, delta: sp.Symbol
) -> Iterator[tuple[dict[sp.Symbol, sp.Expr], tuple[int, ...]]]:
    """Yield paths that concentrate on the observation `x`, with the sides on which the others
    lie.
    """
    endpoints = dict(_iter_endpoint_parameters(problem, x))
    for theta, (side, at_x) in endpoints.items():
        if not has_parameter_in_summary(factor_out_parameter(problem.objective, theta), theta):
            continue
        path = {
            t: value.subs(x, x + side * (difference + 1)) for t, (_, value) in endpoints.items()
        }
        path[theta] = at_x.subs(x, x - side * delta)
        free = [t for t in problem.unknowns if t not in path]
        growing = [sp.log(delta) ** 2, -1 / sp.log(delta)]
        for values in _list_combinations(
            [[*_list_feasible_constants(problem, t), *growing] for t in free]
        ):
            yield path | dict(zip(free, values, strict=True)), (side,)
    if endpoints or not has_parameter_in_summary(problem.objective, *problem.unknowns):
        return
    centers = [t for t in problem.unknowns if problem.objective.has(x - t, t - x)]
    centers = [
        t
        for t in centers
        if has_parameter_in_summary(factor_out_parameter(problem.objective, t), t)
    ]
    for center, scale in product(centers[:1], problem.unknowns):
        if scale != center and problem.assumptions.is_positive(scale):
            free = [t for t in problem.unknowns if t not in (center, scale)]
            options = [
                [
                    *_list_feasible_constants(problem, t)[:1],
                    *_list_values_near_lower_bound(problem, t),
                ]
                for t in free
            ]
            for values in _list_combinations(options):
                yield {center: x, scale: delta, **dict(zip(free, values, strict=True))}, (1, -1)


def _list_values_near_lower_bound(problem: MleProblem, theta: sp.Symbol) -> list[sp.Expr]:
    """Return values of `theta` whose tails are heavy enough for one observation to dominate."""
    low, size = problem.assumptions.compute_bounds(theta).low, problem.samples[0].size
    return [(low if low.is_number and low.is_finite else 0) + 1 / (k * size) for k in (2, 20)]


def _list_combinations(options: list[list[sp.Expr]]) -> list[tuple[sp.Expr, ...]]:
    """Return the Cartesian product of `options`, with the most numeric combinations first."""
    return sorted(product(*options), key=lambda picked: sum(not v.is_number for v in picked))


def _iter_endpoint_parameters(
    problem: MleProblem, x: sp.Symbol
) -> Iterator[tuple[sp.Symbol, tuple[int, sp.Expr]]]:
    """Yield each parameter that alone determines an endpoint, with the side on which the data lie
    and its value when the endpoint is at `x`.
    """
    for condition in problem.region.conditions:
        inside = [theta for theta in problem.unknowns if theta in condition.free_symbols]
        if problem.depends_on_observation(condition) and len(inside) == 1:
            difference = condition.gts - condition.lts
            values, side = (
                find_roots(difference, inside[0], Assumptions()),
                problem.assumptions.find_sign(difference.diff(x)),
            )
            if values and len(values) == 1 and side:
                yield inside[0], (side, values[0])


def _list_feasible_constants(problem: MleProblem, theta: sp.Symbol) -> list[sp.Expr]:
    conditions = [c for c in problem.region.make_strict().conditions if c.free_symbols == {theta}]
    allowed = [v for v in _TRIAL_CONSTANTS if all(c.subs(theta, v) is sp.true for c in conditions)]
    allowed = [v for v in allowed if v.is_integer or not theta.is_integer]
    return [v for v in allowed if v > 0 or not theta.is_nonnegative][:3]


def _is_path_feasible(
    problem: MleProblem, path: dict[sp.Symbol, sp.Expr], delta: sp.Symbol, assumptions: Assumptions
) -> bool:
    def is_satisfied(condition: sp.Basic) -> bool:
        if not condition.is_Relational:
            return False
        sign = find_sign_near(
            (condition.lhs - condition.rhs).xreplace(path), delta, sp.S.Zero, "+", assumptions
        )
        return sign is not None and bool(condition.func(sign, 0))

    are_integers = all(value.is_Integer for theta, value in path.items() if theta.is_integer)
    return are_integers and all(
        is_satisfied(c) for c in problem.region.conditions if problem.has_unknown(c)
    )
