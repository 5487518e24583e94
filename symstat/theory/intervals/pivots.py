"""Finding a function of the data and the target whose distribution is known."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Hat, Terms, make_label
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Observation, Sorted, Summary
from symstat.algebra.simplify import simplify
from symstat.calculus.pushforward import find_preimage
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.beta import FDistribution
from symstat.distributions.standard.gamma import GammaDistribution
from symstat.distributions.standard.real_line import CauchyDistribution, NormalDistribution
from symstat.distributions.standard.registry import get_distribution
from symstat.distributions.standard.transformed import V
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Sentence,
    Step,
    make_definition,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.notation.annotation_nodes import Observed
from symstat.records import record
from symstat.theory.hypothesis_tests.nuisance import (
    create_deviation_symbol,
    is_combination_of_means,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution, is_displayed
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.decomposition import StatisticDecomposition
from symstat.theory.umvue.goal import Umvue
from symstat.verification.intervals import check_pivot

ZERO, ONE, HALF = sp.S.Zero, sp.S.One, sp.S.Half

# Symbols for statistics that are too long to repeat, each with its definition.
Abbreviations = tuple[tuple[sp.Symbol, sp.Expr], ...]


@record
class _PivotCandidate:
    """A quantity whose distribution is a standard one that is free of the parameters."""

    value: sp.Expr
    named_distribution: Law
    sources: tuple[Step[Any], ...]
    reason: Sentence | None = None
    abbreviations: Abbreviations = ()
    # The standardized numerator and denominator of a t or F variable.
    ratio: tuple[sp.Expr, ...] = ()

    def is_instance(self, cls: type[StandardDistribution]) -> bool:
        return isinstance(get_distribution(self.named_distribution), cls)


@record
class Pivot:
    """`value` is `function` at the target. `function` is monotone in `unknown`, increasing if
    `side` is 1.

    `unknown` is the target's parameter if it has only one, and otherwise represents the target.
    `names` has the displayed form of each symbol in `abbreviations`.
    """

    value: sp.Expr
    named_distribution: Law
    function: sp.Expr
    unknown: sp.Symbol
    side: int
    abbreviations: Abbreviations = ()
    names: Abbreviations = ()

    @property
    def distribution(self) -> StandardDistribution:
        return get_distribution(self.named_distribution)

    def expand_abbreviations(self, formula: sp.Expr) -> sp.Expr:
        return formula.xreplace(dict(self.abbreviations))

    def format_formula(self, formula: sp.Expr) -> sp.Expr:
        return formula.xreplace(dict(self.names))

    def list_named_statistics(self) -> dict[sp.Basic, sp.Basic]:
        """Return the name of each abbreviated statistic that is not displayed in full."""
        names = {value: self.format_formula(symbol) for symbol, value in self.abbreviations}
        return {value: name for value, name in names.items() if not name.has(Summary)}

    def compute_quantile(self, level: sp.Expr) -> sp.Expr:
        constant = level if level.is_number else level.as_coeff_Add()[0]
        symmetric = self.distribution.center == 0 and constant < HALF
        quantile = self.distribution.build_quantile(1 - level if symmetric else level)
        if quantile is None:
            raise DeclinedError("the quantiles of the pivot were not found")
        return -quantile if symmetric else quantile


@record
class PivotalQuantity(Goal[Pivot]):
    model: StatisticalModel
    target: Target

    def list_rules(self) -> Sequence[Rule[Any, Pivot]]:
        if self.model.lag_symbols:
            return (derive_pivot_from_innovations,)
        return (derive_pivot_by_standardizing,)

    def check(self, step: Step[Pivot]) -> Sequence[Check]:
        pivot = step.value
        value = pivot.expand_abbreviations(pivot.value)
        return (check_pivot(self.model, value, pivot.compute_quantile, step.conditions),)


@rule("A pivot")
def derive_pivot_by_standardizing(goal: PivotalQuantity, solver: Solver) -> Step[Pivot]:
    """Independent parts of a sufficient statistic, standardized, combine into known
    distributions.
    """
    for candidate in _iter_pivot_candidates(goal, solver):
        if pivot := _convert_to_pivot(candidate, goal):
            sources = list(dict.fromkeys(candidate.sources))
            pivot = replace(pivot, names=_choose_display_names(pivot, goal))
            lines = _explain_pivot(pivot, candidate, sources, solver)
            conditions = tuple(c for source in sources for c in source.conditions)
            return Step(pivot, lines, conditions, random=True)
    raise DeclinedError(
        "no function of the data and {} with a known distribution was found", goal.target.value
    )


@rule("A pivot from the innovations")
def derive_pivot_from_innovations(goal: PivotalQuantity, solver: Solver) -> Step[Pivot]:
    """If a function of each observation and its lag has a conditional distribution that is free of
    the lag, its values are a random sample, and a pivot of that sample is one of the chain.
    """
    from symstat.theory.indexed.chains import find_innovations

    if (innovations := find_innovations(goal.model, solver)) is None:
        raise DeclinedError("no function of {} with a known distribution was found", "the chain")
    independent, formula = innovations
    (sample,), (chain,) = independent.factors, goal.model.factors
    u, pivot = sample.variable, solver.require_step(PivotalQuantity(independent, goal.target))
    lines = (
        make_sentence("Given the past, {} has the density", make_equation(u, formula)),
        make_equation(make_label("density", Observed(u)), Observed(sample.family.density)),
        make_sentence("This does not depend on the past, so its values are a random sample."),
    )
    solver.use_step(Step(None, lines, random=True, observed=(u,), rule="Innovations"))
    value, names = solver.use_step(pivot).value, {sample.observations: chain.observations}

    def restore(expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(names | {u: formula})

    restored = replace(
        value,
        value=restore(value.value),
        function=restore(value.function),
        abbreviations=tuple((s, restore(statistic)) for s, statistic in value.abbreviations),
    )
    return Step(restored, random=True)


def _choose_display_names(pivot: Pivot, goal: PivotalQuantity) -> Abbreviations:
    """Display a combination of means in full, another estimate with a hat, and a variance
    estimate as S².
    """
    names, target = [], goal.target.value
    for symbol, statistic in pivot.abbreviations:
        if symbol.is_positive:
            is_variance = pivot.distribution.center == 0
            names += [(symbol, create_deviation_symbol(goal.model) ** 2)] * is_variance
        elif is_combination_of_means(statistic):
            subtracted = sp.Mul(-1, target, evaluate=False) if target.is_Add else -target
            names.append((symbol - target, Terms(statistic, subtracted)))
            names.append((symbol, sp.UnevaluatedExpr(statistic)))
        elif target.is_Symbol and pivot.value.subs(symbol, target) == 0:
            names.append((symbol, Hat(target)))
    return tuple(names)


def _explain_pivot(
    pivot: Pivot, candidate: _PivotCandidate, sources: list[Step[Any]], solver: Solver
) -> tuple[Line, ...]:
    """Use `sources`. If the only one already ends in the pivot, its lines become this step's."""
    named = pivot.list_named_statistics()
    definitions: list[Line] = [
        make_definition(name, statistic) for statistic, name in named.items()
    ]
    value = pivot.format_formula(pivot.value)
    distribution = pivot.distribution.conventional_distribution or pivot.named_distribution
    statement = make_relation(value, "~", distribution, key=True)
    if candidate.ratio:
        numerator, denominator = map(pivot.format_formula, candidate.ratio)
        ratio = sp.Mul(
            sp.UnevaluatedExpr(numerator),
            sp.Pow(sp.UnevaluatedExpr(denominator), -1, evaluate=False),
            evaluate=False,
        )
        statement = Chain(ratio, (("=", value), *statement.links), key=True)
    conclusion = make_sentence(
        "This distribution does not depend on any parameter, so we have a pivot."
    )
    is_single = len(sources) == 1 and not (definitions or sources[0].uses)
    if is_single and is_displayed(statement, sources[0]):
        # The distribution is only a premise of the interval.
        return (*(sources[0].brief or sources[0]).lines, conclusion)
    sources = list(map(solver.use_step, sources))
    return (
        *[make_sentence("Write")] * bool(definitions),
        *definitions,
        make_sentence("By {}{},", sources, candidate.reason or ""),
        statement,
        conclusion,
    )


def _iter_pivot_candidates(goal: PivotalQuantity, solver: Solver) -> Iterator[_PivotCandidate]:
    model = goal.model
    parts = solver.try_solve(StatisticDecomposition(model))
    statistics = (
        list(parts.value.statistics.values())
        if parts
        else _list_sufficient_components(model, solver)
    )
    units: list[_PivotCandidate] = []
    for statistic in statistics:
        units += filter(None, [_standardize_statistic(statistic, model, solver, units)])
    normals = [unit for unit in units if unit.is_instance(NormalDistribution)]
    gammas = [unit for unit in units if unit.is_instance(GammaDistribution)]
    # A linear target's estimator combines the normal parts, so it inherits their independence.
    if parts and len(normals) > 1 and (umvue := solver.try_solve(Umvue(model, goal.target))):
        explicit = isinstance(umvue.value, sp.Expr)
        unit = _standardize_statistic(umvue.value, model, solver, []) if explicit else None
        normals = [unit] if unit and unit.is_instance(NormalDistribution) else []
    yield from (*normals, *units)
    if not parts:
        return
    for numerator, denominator in product(normals, gammas):
        named_distribution = Law(
            "student_t", sp.expand(2 * denominator.named_distribution.arguments[0])
        )
        yield _combine_candidates(
            (numerator.value, sp.sqrt(_divide_by_mean(denominator, model))),
            named_distribution,
            numerator,
            denominator,
        )
    for numerator, denominator in permutations(gammas, 2):
        named_distribution = Law(
            "f",
            *(
                sp.expand(2 * candidate.named_distribution.arguments[0])
                for candidate in (numerator, denominator)
            ),
        )
        yield _combine_candidates(
            (_divide_by_mean(numerator, model), _divide_by_mean(denominator, model)),
            named_distribution,
            numerator,
            denominator,
        )


def _combine_candidates(
    ratio: tuple[sp.Expr, sp.Expr],
    named_distribution: Law,
    numerator: _PivotCandidate,
    denominator: _PivotCandidate,
) -> _PivotCandidate:
    reason = make_sentence(", which are independent")
    return _PivotCandidate(
        ratio[0] / ratio[1],
        named_distribution,
        numerator.sources + denominator.sources,
        reason,
        numerator.abbreviations + denominator.abbreviations,
        ratio,
    )


def _list_sufficient_components(model: StatisticalModel, solver: Solver) -> list[sp.Expr]:
    if model.iid and model.iid.size == 1:
        return [Observation(model.iid.variable, model.iid.observations, 1)]
    sufficient = solver.try_solve(MinimalSufficient(model))
    return [part for part in sufficient.value if not isinstance(part, Sorted)] if sufficient else []


def _divide_by_mean(unit: _PivotCandidate, model: StatisticalModel) -> sp.Expr:
    """Return the gamma variable `unit` over its mean: a χ² over its degrees of freedom."""
    shape, rate = unit.named_distribution.arguments
    return simplify(unit.value * rate / shape, model.assumptions)


def _standardize_statistic(
    statistic: sp.Expr, model: StatisticalModel, solver: Solver, earlier: list[_PivotCandidate]
) -> _PivotCandidate | None:
    step = solver.try_solve(SamplingDistribution(model, statistic))
    if step is None or step.value.discrete:
        return None
    sampling_distribution: StatisticDistribution = step.value
    if sampling_distribution.standard is None:
        return _build_cdf_candidate(statistic, step)
    named_distribution, t = (
        sampling_distribution.standard.named_distribution,
        sampling_distribution.variable,
    )
    support_assumptions = model.assumptions.add_conditions(*sampling_distribution.family.support)
    if (
        value := find_preimage(sampling_distribution.standard.value, V, t, support_assumptions)
    ) is None:
        return None
    first, *other_arguments = named_distribution.arguments
    distribution = sampling_distribution.standard.distribution
    is_normal = isinstance(distribution, NormalDistribution)
    is_gamma = isinstance(distribution, GammaDistribution)
    if is_normal or isinstance(distribution, CauchyDistribution):
        scale = sp.sqrt(other_arguments[0]) if is_normal else other_arguments[0]
        value, named_distribution = (
            (value - first) / scale,
            Law(named_distribution.family, ZERO, ONE),
        )
    elif is_gamma:
        rate = HALF if first != 1 and sp.expand(2 * first).is_integer else ONE
        value, named_distribution = value * other_arguments[0] / rate, Law("gamma", first, rate)
    if model.has_parameter(named_distribution):
        return _build_cdf_candidate(statistic, step)
    is_standard = (is_normal or is_gamma) and sampling_distribution.family.low == distribution.low
    if model.iid or len(statistic.atoms(Summary)) == 1 or not is_standard:
        return _PivotCandidate(
            simplify(value, support_assumptions).subs(t, statistic), named_distribution, (step,)
        )
    # An estimate or a mean square keeps its usual form if it is simplified as a single symbol.
    count = sum(unit.is_instance(type(distribution)) for unit in earlier if unit.abbreviations)
    name = "TV"[is_gamma] + (str(count + 1) if count else "")
    symbol = (
        model.create_unique_symbol(name, positive=True)
        if is_gamma
        else model.create_unique_symbol(name)
    )
    df = sp.expand(2 * first) if is_gamma else ONE
    value = simplify(value.subs(t, df * symbol), model.assumptions.add_conditions(*step.conditions))
    return _PivotCandidate(
        value, named_distribution, (step,), abbreviations=((symbol, statistic / df),)
    )


def _build_cdf_candidate(
    statistic: sp.Expr, step: Step[StatisticDistribution]
) -> _PivotCandidate | None:
    if step.value.cdf_formula is None or not step.value.family.continuous:
        return None
    reason = make_sentence(" and the probability integral transform")
    return _PivotCandidate(
        step.value.compute_cdf(statistic), Law("beta", ONE, ONE), (step,), reason
    )


def _convert_to_pivot(candidate: _PivotCandidate, goal: PivotalQuantity) -> Pivot | None:
    """Return `candidate` as a monotone function of the target alone, or None."""
    model, target = goal.model, goal.target.value
    parameters = [theta for theta in model.parameters if target.has(theta)]
    assumptions = model.domain.add_conditions(
        *(c for step in candidate.sources for c in step.conditions)
    ).make_strict()
    function, unknown = candidate.value, parameters[0]
    if len(parameters) > 1:
        unknown = sp.Dummy("tau", real=True, positive=assumptions.is_positive(target) or None)
        solutions = find_roots(target - unknown, parameters[0], model.assumptions)
        if not solutions or len(solutions) > 1:
            return None
        function = function.subs(parameters[0], solutions[0])
    function = simplify(function, assumptions)
    if function.free_symbols & (set(model.parameters) - {unknown}) or not function.has(unknown):
        return None
    side = find_monotonic_direction(function, unknown, assumptions) or _find_almost_sure_direction(
        function, unknown, candidate.named_distribution, model
    )
    if side is None:
        return None
    value = function if len(parameters) == 1 else function.subs(unknown, target)
    return Pivot(
        value, candidate.named_distribution, function, unknown, side, candidate.abbreviations
    )


def _find_almost_sure_direction(
    function: sp.Expr, unknown: sp.Symbol, named_distribution: Law, model: StatisticalModel
) -> int | None:
    """Return the direction of `function`, ignoring that a sum of squares is 0 with probability
    zero.
    """
    constant, varying = sp.factor_terms(function).as_independent(unknown, as_Add=False)
    # The factors of a positive pivot have one sign.
    is_quadratic_form = isinstance(
        get_distribution(named_distribution), GammaDistribution | FDistribution
    )
    signs = model.domain.compute_signs(varying if is_quadratic_form else constant) - {0}
    side = find_monotonic_direction(varying, unknown, model.domain.make_strict())
    return side * min(signs) if side and len(signs) == 1 else None
