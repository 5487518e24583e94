"""The problem of maximizing a log-likelihood over a region, which the data may restrict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import combinations, pairwise, permutations

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.display_nodes import Hat, Partial, make_label
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import split_into_intervals
from symstat.algebra.limits import find_sign_near
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sample import Observation, Observations, SampleMax, SampleMin, Summary
from symstat.algebra.sums import apply_outside_summaries, expand_unit_samples, rewrite_as_sums
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence, make_sentence
from symstat.records import record
from symstat.theory.mle.parameter_sums import (
    GenericSampleAssumptions,
    SampleAssumptions,
    factor_out_constants,
    has_parameter_in_summary,
)

_WEAK_RELATIONS = {sp.Gt: sp.Ge, sp.Lt: sp.Le}
LOGLIKELIHOOD_LABEL = make_label("loglikelihood")
REAL_LINE = Bounds(-sp.oo, sp.oo)


@record
class MleProblem:
    """The problem of maximizing `objective` in `unknowns`, subject to `region`.

    A condition that contains an observation applies to every observation. `facts` hold of the data
    for all parameter values. `parameters` also lists those already profiled out. Each group of
    `counts` sums to the size of its sample.
    """

    objective: sp.Expr
    parameters: tuple[sp.Symbol, ...]
    unknowns: tuple[sp.Symbol, ...]
    region: Assumptions
    facts: tuple[sp.Basic, ...]
    samples: tuple[Observations, ...]
    counts: tuple[tuple[sp.Expr, ...], ...]

    @cached_property
    def assumptions(self) -> GenericSampleAssumptions:
        """The assumptions in the interior of the region."""
        return GenericSampleAssumptions((*self.region.make_strict().conditions, *self.facts))

    @cached_property
    def closure_assumptions(self) -> Assumptions:
        """The assumptions that hold for every sample, and on the boundary of the region too."""
        return SampleAssumptions((*self.region.conditions, *self.facts))

    @property
    def name(self) -> sp.Expr:
        """The label of the objective: ℓ(μ̂, σ²), once μ has been profiled out."""
        return make_label(
            "loglikelihood", *(p if p in self.unknowns else Hat(p) for p in self.parameters)
        )

    def make_derivative_label(self, theta: sp.Symbol) -> sp.Expr:
        is_unprofiled = self.unknowns == self.parameters
        return Partial(LOGLIKELIHOOD_LABEL if is_unprofiled else self.name, theta)

    def has_unknown(self, expr: sp.Basic) -> bool:
        return not expr.free_symbols.isdisjoint(self.unknowns)

    def depends_on_observation(self, expr: sp.Basic) -> bool:
        return any(observations.is_varying(expr) for observations in self.samples)

    def list_intervals(self, theta: sp.Symbol) -> list[Bounds]:
        """Return the intervals that form the range of `theta`, with the other unknowns fixed."""
        return _compute_feasible_intervals(self, theta)

    def restrict_to_interval(self, theta: sp.Symbol, interval: Bounds) -> MleProblem:
        """Return the problem with `theta` restricted to `interval`."""
        stated = list_interval_conditions(Bounds(interval.low, interval.high, True, True), theta)
        new = [c for c in stated if c.has(Summary) or not self.closure_assumptions.decide(c)]
        if not new:
            return self
        narrowed = replace(self, region=self.region.add_conditions(*new))
        return replace(narrowed, objective=refine_branches(self.objective, narrowed.assumptions))

    def fix_parameter(
        self, theta: sp.Symbol, value: sp.Expr, objective_value: sp.Expr | None = None
    ) -> MleProblem:
        """Return the problem in the other unknowns, with `theta` at `value`, which may depend on
        them.
        """
        unknowns = tuple(unknown for unknown in self.unknowns if unknown != theta)
        # If the data bound `theta`, they also bound each unknown that shares a constraint with it.
        tied = unknowns if value.has(SampleMin, SampleMax, Observation) else ()
        kept = [
            make_nonstrict(c).xreplace({theta: value}) if theta in c.free_symbols else c
            for c in self.region.conditions
            if theta not in c.free_symbols or self.depends_on_observation(c) or c.has(*tied)
        ]
        bounds = Assumptions(
            tuple(c for c in self.region.conditions if not self.depends_on_observation(c))
        ).compute_bounds(theta)
        if not (bounds.low.is_infinite or bounds.high.is_infinite):
            kept.append(bounds.low < bounds.high)
        remaining = replace(self, unknowns=unknowns, region=Assumptions().add_conditions(*kept))
        if not unknowns:
            return replace(remaining, objective=sp.S.Zero)
        # Written in sums, the value cancels against the sums that it was derived from.
        if remaining.has_unknown(value) and (
            has_parameter_in_summary(value, *unknowns)
            or not has_parameter_in_summary(self.objective, theta)
        ):
            value = rewrite_as_sums(value)
        objective = (
            self.objective.xreplace({theta: value}) if objective_value is None else objective_value
        )
        objective = refine_branches(
            _distribute_powers(objective, remaining.assumptions), remaining.assumptions
        )
        objective = factor_out_constants(expand_log(objective, remaining.assumptions))
        if has_parameter_in_summary(value, *unknowns):
            objective = apply_outside_summaries(sp.expand_mul, objective)
        return replace(remaining, objective=objective)


def make_nonstrict(condition: sp.Basic) -> sp.Basic:
    weak = _WEAK_RELATIONS.get(condition.func)
    return weak(*condition.args, evaluate=False) if weak else condition


def _distribute_powers(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite (ab)ᵏ as aᵏbᵏ, so that a value's powers cancel against the sums in the objective."""
    return expr.replace(
        lambda e: e.is_Pow and e.base.is_Mul and all(map(assumptions.is_nonnegative, e.base.args)),
        lambda e: sp.Mul(*(factor**e.exp for factor in e.base.args)),
    )


@lru_cache(maxsize=256)
def _compute_feasible_intervals(problem: MleProblem, theta: sp.Symbol) -> list[Bounds]:
    fixed = [c for c in problem.region.conditions if not problem.depends_on_observation(c)]
    linear = Assumptions(tuple(fixed)).compute_bounds(theta)
    independent = [c for c in problem.closure_assumptions.conditions if theta not in c.free_symbols]
    outside = SampleAssumptions(tuple(independent))
    hull = outside.add_conditions(*list_interval_conditions(linear, theta))
    intervals = [linear]
    for condition in problem.region.conditions:
        if theta in condition.free_symbols and (
            problem.depends_on_observation(condition) or not hull.decide(condition)
        ):
            allowed = list(_iter_solution_intervals(condition, theta, problem, hull))
            intervals = [
                intersection
                for a in intervals
                for b in allowed
                if (intersection := _intersect_intervals(a, b, outside))
            ]
    return [
        replace(s, low=_simplify_endpoint(s.low, outside), high=_simplify_endpoint(s.high, outside))
        for s in intervals
    ]


def list_interval_conditions(interval: Bounds, theta: sp.Expr) -> list[sp.Basic]:
    endpoints = (
        (sp.Ge if interval.low_closed else sp.Gt, interval.low, sp.Max),
        (sp.Le if interval.high_closed else sp.Lt, interval.high, sp.Min),
    )
    return [
        side(theta, part, evaluate=False)
        for side, endpoint, join in endpoints
        if not endpoint.is_infinite
        for part in (endpoint.args if isinstance(endpoint, join) else (endpoint,))
    ]


def _iter_solution_intervals(
    condition: sp.Basic, theta: sp.Symbol, problem: MleProblem, hull: Assumptions
) -> Iterator[Bounds]:
    """Yield the intervals of `theta` on which `condition` holds, for every observation in it."""
    if not problem.depends_on_observation(condition):
        intervals = split_into_intervals(
            theta, Assumptions(hull.conditions).add_conditions(condition)
        )
        if intervals is not None:
            yield from intervals
            return
    if isinstance(condition, sp.Or):
        for part in condition.args:
            yield from _iter_solution_intervals(part, theta, problem, hull)
        return
    if isinstance(condition, sp.And):
        yield Assumptions().add_conditions(condition).compute_bounds(theta)
        return
    unsolved = DeclinedError("the condition {} could not be solved for {}", condition, theta)
    if not condition.is_Relational:
        raise unsolved
    difference = condition.lhs - condition.rhs
    solutions = find_roots(
        difference, theta, Assumptions() if difference.diff(theta).is_number else hull
    )
    if not solutions or (problem.depends_on_observation(condition) and len(solutions) > 1):
        raise unsolved
    if any(hull.find_sign(a - b) is None for a, b in combinations(solutions, 2)):
        raise unsolved
    sorted_roots = sorted(
        solutions, key=lambda root: sum(hull.is_positive(root - other) for other in solutions)
    )
    if isinstance(condition, sp.Eq):
        yield from (Bounds(root, root, True, True) for root in sorted_roots)
        return
    for low, high in pairwise((-sp.oo, *sorted_roots, sp.oo)):
        sign = _find_sign_between_roots(difference, theta, low, high, hull)
        if sign is None and not isinstance(condition, sp.Ne):
            raise unsolved
        if isinstance(condition, sp.Ne) or condition.func(sign, 0):
            endpoints = (
                _make_real(compute_sample_extreme(low, 1, problem), problem),
                _make_real(compute_sample_extreme(high, -1, problem), problem),
            )
            yield Bounds(
                *endpoints, not isinstance(condition, sp.Ne), not isinstance(condition, sp.Ne)
            )


def _make_real(endpoint: sp.Expr, problem: MleProblem) -> sp.Expr:
    """Return `endpoint` with each statistic under a root or a logarithm clipped at 0.

    A negative observation satisfies x ≤ θ² or x ≤ exp(θ) at every θ, as the value 0 does.
    """

    def can_be_complex(node: sp.Basic) -> bool:
        is_partial = isinstance(node, sp.log) or (node.is_Pow and not node.exp.is_integer)
        has_statistic = is_partial and node.args[0].has(Summary)
        return bool(has_statistic and not problem.closure_assumptions.is_nonnegative(node.args[0]))

    return endpoint.replace(
        can_be_complex, lambda node: node.func(sp.Max(node.args[0], 0), *node.args[1:])
    )


def _find_sign_between_roots(
    difference: sp.Expr, theta: sp.Symbol, low: sp.Expr, high: sp.Expr, hull: Assumptions
) -> int | None:
    """Return the sign of `difference` between its consecutive roots `low` and `high`."""
    if derivative_sign := hull.find_sign(difference.diff(theta)):
        return -derivative_sign if low.is_infinite else derivative_sign
    if low.is_infinite:
        return find_sign_near(difference, theta, high, "-", hull)
    return find_sign_near(difference, theta, low, "+", hull)


def compute_sample_extreme(term: sp.Expr, side: int, problem: MleProblem) -> sp.Expr:
    """Return the maximum (`side` = 1) or minimum (`side` = −1) of `term` over the sample."""
    observations = next((o for o in problem.samples if o.is_varying(term)), None)
    if observations is None:
        return term
    x, *covariates = observations.variables
    summary = SampleMax if side == 1 else SampleMin
    if term.free_symbols.isdisjoint(covariates) and (
        derivative_sign := problem.assumptions.find_sign(term.diff(x))
    ):
        summary = SampleMax if side == derivative_sign else SampleMin
        return expand_unit_samples(term.subs(x, summary(x, observations)))
    shift, remainder = term.as_independent(*observations.variables, as_Add=True)
    return expand_unit_samples(shift + summary(remainder, observations))


def _intersect_intervals(a: Bounds, b: Bounds, assumptions: Assumptions) -> Bounds | None:
    low, high = (
        refine_branches(sp.Max(a.low, b.low), assumptions),
        refine_branches(sp.Min(a.high, b.high), assumptions),
    )
    if low.is_finite and high.is_finite and assumptions.is_positive(low - high):
        return None
    closed_low = all(s.low_closed for s in (a, b) if s.low == low)
    closed_high = all(s.high_closed for s in (a, b) if s.high == high)
    if low == high and not (closed_low and closed_high):
        return None
    return Bounds(low, high, closed_low, closed_high)


def _simplify_endpoint(endpoint: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Drop redundant arguments from a max or min `endpoint`, and recognize max |x|."""
    if not isinstance(endpoint, sp.Max | sp.Min):
        return endpoint
    side = 1 if isinstance(endpoint, sp.Max) else -1
    for redundant, a, b in permutations(endpoint.args, 3):
        if assumptions.add_conditions(side * (redundant - a) > 0).is_nonnegative(
            side * (b - redundant)
        ):
            return _simplify_endpoint(
                endpoint.func(*(arg for arg in endpoint.args if arg != redundant)), assumptions
            )
    if side == 1 and len(endpoint.args) == 2 and endpoint.args[0] == -endpoint.args[1]:
        return sp.Abs(endpoint.args[0])
    for largest in sp.ordered(endpoint.atoms(SampleMax)):
        mirrored = -SampleMin(*largest.args)
        for a, b in permutations(endpoint.args, 2):
            if len(endpoint.args) == 2 and a.xreplace({largest: mirrored}) == b:
                return a.xreplace({largest: largest.replace_term(sp.Abs(largest.term))})
    return endpoint


def describe_sample_values(term: sp.Expr) -> Sentence:
    """Return a phrase for the values of `term` across the sample."""
    return make_sentence("observations") if term.is_Symbol else make_sentence("values of {}", term)
