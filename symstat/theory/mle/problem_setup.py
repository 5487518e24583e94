"""Building the maximization problem for the log-likelihood of a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log, expand_log, refine_branches
from symstat.algebra.sample import SampleMax, SampleMin, SampleSum
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import expand_unit_samples
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.likelihood import compute_log_density, sum_and_collect
from symstat.theory.mle.indexed_parameters import eliminate_indexed_parameters
from symstat.theory.mle.parameter_sums import (
    factor_out_constants,
    factor_out_parameter,
    has_parameter_in_summary,
)
from symstat.theory.mle.problem import MleProblem, make_nonstrict

_MAX_CELLS = 12
_MAX_MASS_COST = 30


@record
class MleSetup:
    """A problem, and the model parameters that are not its unknowns, expressed in its unknowns."""

    problem: MleProblem
    substitutions: dict[sp.Symbol, sp.Expr]
    lines: tuple[Line, ...] = ()

    def reduce_model(self, model: StatisticalModel) -> StatisticalModel:
        """Return `model` in the unknowns, which no equality constrains."""
        if not self.substitutions:
            return model
        samples = tuple(
            replace(s.subs(self.substitutions), named_distribution=None) for s in model.factors
        )
        fixed = self.problem.region.drop_conditions_on(*(s.variable for s in samples)).conditions
        return StatisticalModel(
            samples, self.problem.unknowns, model.known, Assumptions().add_conditions(*fixed)
        )

    def restore_parameters(self, values: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        """Return `values` of the unknowns, extended with the resulting values of the model
        parameters.
        """
        return values | {
            theta: value.xreplace(values) for theta, value in self.substitutions.items()
        }


@lru_cache(maxsize=64)
def build_mle_setup(model: StatisticalModel, use_endpoints: bool = True) -> MleSetup:
    if use_endpoints:
        return _reparameterize_by_endpoints(build_mle_setup(model, use_endpoints=False), model)
    objective = factor_out_constants(
        expand_unit_samples(sp.Add(*(_build_factor_loglikelihood(s, model) for s in model.factors)))
    )
    moving = [
        c for s in model.factors for c in _split_support_conditions(s) if model.has_parameter(c)
    ]
    problem = MleProblem(
        objective,
        model.parameters,
        model.parameters,
        model.assumptions.add_conditions(*moving),
        tuple(_iter_data_facts(model, moving)),
        tuple(units.observations for units in model.index_sets),
        tuple(_iter_count_partitions(objective, model)),
    )
    setup = MleSetup(problem, {})
    if model.indexed_parameters:
        setup = MleSetup(*eliminate_indexed_parameters(problem, model))
    for condition in model.assumptions.conditions:
        if isinstance(condition, sp.Eq) and model.has_parameter(condition):
            setup = apply_equality_constraint(setup, condition)
    return setup


def _split_support_conditions(factor: Factor) -> list[sp.Basic]:
    """Return the conditions of the support, with x ≤ min(a, b) split into x ≤ a and x ≤ b."""
    parts = []
    for condition in factor.family.support:
        x, endpoint = condition.args
        join = sp.Max if isinstance(condition, sp.Gt | sp.Ge) else sp.Min
        endpoints = endpoint.args if isinstance(endpoint, join) else (endpoint,)
        parts += [condition.func(x, bound, evaluate=False) for bound in endpoints]
    return parts


def list_support_points(factor: Factor) -> list[sp.Expr]:
    """Return the points of a small finite support, or an empty list."""
    pieces = factor.family.pieces
    if not all(p.discrete and (p.high - p.low).is_Integer and p.low.is_number for p in pieces):
        return []
    if sum(p.high - p.low + 1 for p in pieces) > _MAX_CELLS:
        return []
    return [p.low + k for p in pieces for k in range(p.high - p.low + 1)]


def _build_cell_counts(factor: Factor) -> dict[sp.Expr, sp.Expr]:
    x, observations = factor.variable, factor.observations
    return {k: SampleSum(Indicator(sp.Eq(x, k)), observations) for k in list_support_points(factor)}


def _iter_count_partitions(
    objective: sp.Expr, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, ...]]:
    """Yield groups of counts in which each observation is counted exactly once."""
    yield from (tuple(cells.values()) for s in model.factors if (cells := _build_cell_counts(s)))
    counts = [s for s in sp.ordered(objective.atoms(SampleSum)) if isinstance(s.term, Indicator)]
    yield from ((a, b) for a, b in combinations(counts, 2) if a.term.condition == ~b.term.condition)


def _build_factor_loglikelihood(factor: Factor, model: StatisticalModel) -> sp.Expr:
    """Return the log-likelihood of `factor`, in cell counts if only those separate the
    parameters.
    """
    x, family = factor.variable, factor.family
    loglikelihood = sum_and_collect(compute_log_density(factor, model), factor, model)
    if not any(
        has_parameter_in_summary(factor_out_parameter(loglikelihood, theta), theta)
        for theta in model.parameters
    ):
        return loglikelihood
    cells = (
        []
        if len(factor.index_set.variables) > 1 or factor.size == 1
        else list_support_points(factor)
    )
    masses = {k: simplify(family.density.subs(x, k), model.assumptions) for k in cells}
    counts = _build_cell_counts(factor)
    if not cells or any(compute_cost(mass) > _MAX_MASS_COST for mass in masses.values()):
        return sum_and_collect(
            _split_log_by_indicator(compute_log_density(factor, model), model), factor, model
        )
    by_cells = (
        counts[k] * compute_log(mass, model.assumptions) for k, mass in masses.items() if mass != 0
    )
    return sp.Add(*by_cells)


def _split_log_by_indicator(term: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Rewrite log(a + b·I) as I·log(a + b) + (1 − I)·log a, for an indicator I of the data
    alone.
    """

    def split_logarithm(argument: sp.Expr) -> sp.Expr:
        cases = [i for i in argument.atoms(Indicator) if not model.has_parameter(i)]
        if len(cases) != 1 or not model.has_parameter(argument):
            return sp.log(argument)
        (case,) = cases
        sides = [
            simplify(argument.xreplace({case: sp.Integer(k)}), model.assumptions) for k in (1, 0)
        ]
        if not all(map(model.domain.make_strict().is_positive, sides)):
            return sp.log(argument)
        return case * sp.log(sides[0]) + Indicator(~case.condition) * sp.log(sides[1])

    return term.replace(sp.log, split_logarithm)


def _iter_data_facts(model: StatisticalModel, moving: list[sp.Basic]) -> Iterator[sp.Basic]:
    """Yield the conditions that data from any member of the family satisfy."""
    lags = model.lag_symbols
    yield from (c for lag in lags for c in model.get_support(lag) if not model.has_parameter(c))
    for factor in model.factors:
        x, observations = factor.variable, factor.observations
        yield from (c for c in _split_support_conditions(factor) if c not in moving)
        moving_conditions = [c for c in _split_support_conditions(factor) if c in moving]
        if moving_conditions and factor.size != 1:
            minimum, maximum = SampleMin(x, observations), SampleMax(x, observations)
            yield from (sp.Ge(x, minimum, evaluate=False), sp.Le(x, maximum, evaluate=False))
            yield sp.Ge(maximum, minimum, evaluate=False)
        # A parameter-dependent endpoint has its own range, which bounds the data in turn.
        for condition in moving_conditions:
            for bound in dict.fromkeys((sp.S.Zero, *_list_endpoint_extremes(condition.rhs, model))):
                if model.assumptions.decide(make_nonstrict(condition).func(condition.rhs, bound)):
                    strict = model.assumptions.is_nonzero(condition.rhs - bound)
                    side = condition.strict if strict else condition
                    yield side.func(x, bound, evaluate=False)


def _list_endpoint_extremes(endpoint: sp.Expr, model: StatisticalModel) -> list[sp.Expr]:
    """Return the values of `endpoint` at the bounds of its single parameter's range."""
    dependencies = [theta for theta in model.parameters if theta in endpoint.free_symbols]
    if len(dependencies) != 1:
        return []
    bounds = model.assumptions.compute_bounds(dependencies[0])
    values = (
        endpoint.subs(dependencies[0], at) for at in (bounds.low, bounds.high) if not at.is_infinite
    )
    return [v for v in values if v.is_finite and not model.has_parameter(v)]


def apply_equality_constraint(setup: MleSetup, equation: sp.Eq) -> MleSetup:
    """Return `setup` with one parameter eliminated by `equation`."""
    problem = setup.problem
    difference = (equation.lhs - equation.rhs).xreplace(setup.substitutions)
    others = Assumptions(tuple(c for c in problem.region.conditions if c != equation))
    for theta in reversed(problem.unknowns):
        values = find_roots(difference, theta, others) if theta in difference.free_symbols else None
        if values and len(values) == 1:
            unknowns = tuple(unknown for unknown in problem.unknowns if unknown != theta)
            line = make_sentence("The constraint fixes {}.", make_equation(theta, values[0]))
            return _substitute_parameters(setup, {theta: values[0]}, unknowns, line)
    raise DeclinedError("the constraint {} could not be solved for a parameter", equation)


def remove_constraint(
    setup: MleSetup, constraint: sp.Basic
) -> tuple[MleSetup, dict[sp.Symbol, sp.Symbol]]:
    """Return `setup` without `constraint`, and a new symbol for each parameter that assumed it."""
    problem, difference = setup.problem, constraint.gts - constraint.lts
    built_in = [
        t
        for t in problem.unknowns
        if t in (difference, -difference) and (t.is_nonnegative or t.is_nonpositive)
    ]
    renamed = {t: sp.Symbol(t.name, real=True) for t in built_in}
    unknowns = tuple(renamed.get(t, t) for t in problem.unknowns)
    # The constraint may be all that keeps a logarithm's argument positive.
    logs = sp.ordered(f.args[0] for f in problem.objective.atoms(sp.log))
    defined = [
        sp.Gt(g, 0, evaluate=False)
        for g in logs
        if problem.has_unknown(g) and not problem.depends_on_observation(g)
    ]
    conditions = (*problem.region.conditions, *defined)
    kept = (c.xreplace(renamed) for c in conditions if c != constraint)
    relaxed = replace(
        problem,
        objective=problem.objective.xreplace(renamed),
        parameters=unknowns,
        unknowns=unknowns,
        region=Assumptions().add_conditions(*kept),
    )
    substitutions = {theta: value.xreplace(renamed) for theta, value in setup.substitutions.items()}
    return MleSetup(relaxed, substitutions | renamed, setup.lines), renamed


def _reparameterize_by_endpoints(setup: MleSetup, model: StatisticalModel) -> MleSetup:
    """Replace a parameter by each endpoint of the support that depends on several parameters."""
    for factor in model.factors:
        for endpoint, names in ((factor.family.low, ("L", "A")), (factor.family.high, ("U", "B"))):
            problem, endpoint = setup.problem, sp.expand_mul(endpoint.xreplace(setup.substitutions))
            dependencies = [theta for theta in problem.unknowns if theta in endpoint.free_symbols]
            if (
                len(dependencies) < 2
                or problem.depends_on_observation(endpoint)
                or len(model.factors) > 1
            ):
                continue
            new = model.create_unique_symbol(*names)
            # Prefer to replace a location, and then a scale.
            for theta in sorted(
                dependencies, key=lambda t: (endpoint.diff(t, 2) != 0, bool(t.is_positive))
            ):
                values = find_roots(endpoint - new, theta, Assumptions())
                if (
                    theta in model.parameters
                    and values
                    and len(values) == 1
                    and not theta.is_integer
                ):
                    unknowns = tuple(new if u == theta else u for u in problem.unknowns)
                    line = make_sentence(
                        "In place of {}, use the endpoint {} of the support.",
                        theta,
                        make_equation(new, endpoint),
                    )
                    setup = _substitute_parameters(setup, {theta: values[0]}, unknowns, line)
                    break
    return setup


def _substitute_parameters(
    setup: MleSetup, change: dict[sp.Symbol, sp.Expr], unknowns: tuple[sp.Symbol, ...], line: Line
) -> MleSetup:
    problem = setup.problem
    signed = [sp.Gt(t, 0, evaluate=False) for t in change if t.is_positive]
    signed += [
        sp.Ge(t, 0, evaluate=False) for t in change if t.is_nonnegative and not t.is_positive
    ]

    def rewrite_condition(condition: sp.Basic) -> sp.Basic:
        if not condition.is_Relational or condition.free_symbols.isdisjoint(change):
            return condition.xreplace(change)
        return condition.func(*(sp.expand_mul(side.xreplace(change)) for side in condition.args))

    region = Assumptions().add_conditions(
        *map(rewrite_condition, (*problem.region.conditions, *signed))
    )
    problem = replace(problem, parameters=unknowns, unknowns=unknowns, region=region)
    objective = refine_branches(problem.objective.xreplace(change), problem.assumptions)
    substitutions = {theta: value.xreplace(change) for theta, value in setup.substitutions.items()}
    return MleSetup(
        replace(problem, objective=expand_log(objective, problem.assumptions)),
        substitutions | change,
        (*setup.lines, line),
    )
