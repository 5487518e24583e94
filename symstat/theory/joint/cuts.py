"""Tests and intervals from one factor of a likelihood whose parameters vary independently.

Such a factorization is a cut. The profile likelihood for the parameters of one factor is that
factor, and a test or interval that is exact given the parents is exact unconditionally too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Random, choose_unused_name
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Law
from symstat.algebra.simplify import simplify
from symstat.builder.hypotheses import TestingProblem, solve_null_constraints
from symstat.builder.named_families import build_named_family
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import compute_jacobian_rank
from symstat.probability.exponential_form import compute_joint_form
from symstat.records import record
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.joint.normal import find_normal_pair
from symstat.theory.joint.transform import TupleReduction, state_distribution

_ARGUMENT_NAMES = (("m", "mu"), ("v", "tau"), ("a", "alpha"), ("b", "beta"), ("s2", "sigma2"))


@record
class CutReduction(TupleReduction):
    """`target` is one factor of a cut of `source`."""

    def restrict_claims(self, value: Any) -> Any:
        """A conditional test has a conditional power, and is at best the best unbiased one."""
        if not (isinstance(value, HypothesisTest) and self.target.factors[0].covariates):
            return value
        reason = make_sentence("the test is conditional, and its average power was not derived")
        form = compute_joint_form(self.source)
        is_best = value.optimal in ("UMP", "UMPU") and form.is_open and not form.has_mixed_terms
        return replace(
            value,
            power=None,
            optimal="UMPU" if is_best else None,
            missing_reason=value.missing_reason or reason,
        )


def find_test_cut(problem: TestingProblem) -> tuple[CutReduction, TestingProblem] | None:
    """Return a cut whose parameters decide the hypotheses, and the problem in that factor."""
    hypotheses = sp.Tuple(problem.null, problem.alternative)
    if cut := _find_factor_cut(problem.model, hypotheses):
        return cut, replace(problem, model=cut.target)
    solutions = solve_null_constraints(problem)
    if len(solutions) != 1 or not all(h.is_Relational for h in hypotheses):
        return None
    for cut in _iter_normal_cuts(problem.model):
        for difference in _iter_null_differences(cut, solutions[0]):
            mapped = [_map_hypothesis(h, difference, cut) for h in hypotheses]
            if None not in mapped:
                return cut, TestingProblem(cut.target, mapped[0], mapped[1], problem.size)
    return None


def find_interval_cut(model: StatisticalModel, tau: sp.Expr) -> tuple[CutReduction, sp.Expr] | None:
    """Return a cut whose parameters determine `tau`, and `tau` in them."""
    if cut := _find_factor_cut(model, tau):
        return cut, tau
    for cut in _iter_normal_cuts(model):
        if tau in cut.target.parameters:
            return cut, tau
        for symbol, value in cut.definitions:
            theta = next((t for t in model.parameters if value.has(t) and tau.has(t)), None)
            roots = theta is not None and find_roots(value - symbol, theta, model.assumptions)
            if roots and len(roots) == 1:
                mapped = simplify(tau.xreplace({theta: roots[0]}), model.assumptions)
                if not model.has_parameter(mapped):
                    return cut, mapped
    return None


def _find_factor_cut(model: StatisticalModel, expr: sp.Basic) -> CutReduction | None:
    """Return the factor that alone contains the parameters of `expr`, and shares no others."""
    tested = expr.free_symbols & {*model.parameters}
    factor = next((f for f in model.factors if f.family.free_symbols & tested), None)
    if factor is None or factor.index_set.lags or model.indexed_parameters:
        return None
    own = [theta for theta in model.parameters if theta in factor.family.free_symbols]
    if any(f.family.free_symbols & {*own, *tested} for f in model.factors if f != factor):
        return None
    nuisance = [theta for theta in model.parameters if theta not in own]
    linked = [
        *model.assumptions.conditions,
        *(sp.Tuple(*f.family.free_symbols) for f in model.factors),
    ]
    if len(model.index_sets) > 1 or any(e.has(*own) and e.has(*nuisance) for e in linked):
        return None
    supports = (c for p in factor.random_parents for c in model.get_support(p))
    assumptions = model.assumptions.add_conditions(*supports).drop_conditions_on(*nuisance)
    columns = (*factor.random_parents, *factor.covariates)
    covariates = tuple(c for c in columns if c in factor.family.free_symbols)
    assumptions = assumptions.drop_conditions_on(
        *(f.variable for f in model.factors if f.variable not in covariates)
    )
    sample = UnivariateSample.create(
        factor.family, factor.size, covariates, factor.named_distribution
    )
    target = StatisticalModel((sample,), tuple(own), model.known, assumptions)
    lines = _explain_cut([sample], own, factor.random_parents)
    return CutReduction(model, target, (), (), tuple(lines))


def _explain_cut(
    samples: Sequence[UnivariateSample], parameters: Sequence[sp.Symbol], given: Sequence[sp.Symbol]
) -> Iterator[Line]:
    yield make_sentence(
        "The other factors of the likelihood have parameters that vary independently of {}, so the "
        "likelihood ratio is that of",
        parameters,
    )
    yield from (state_distribution(sample, given) for sample in samples)
    if given:
        yield make_sentence(
            "Treat {} as fixed: a level that holds for each value also holds on average.",
            [Random(x) for x in given],
        )


def _iter_normal_cuts(model: StatisticalModel) -> Iterator[CutReduction]:
    """Yield the marginal of a combination of a normal pair, and the regression of another on it."""
    if (pair := find_normal_pair(model)) is None:
        return
    x, y = pair.variables
    for first, second in ((x, y), (y, x), (x - y, x + y), (x + y, x - y)):
        mean, variance = pair.compute_mean(first), pair.compute_covariance(first, first)
        coefficient = simplify(pair.compute_covariance(first, second) / variance, model.assumptions)
        arguments = (
            mean,
            variance,
            simplify(pair.compute_mean(second) - coefficient * mean, model.assumptions),
            coefficient,
            simplify(
                pair.compute_covariance(second, second) - coefficient**2 * variance,
                pair.assumptions,
            ),
        )
        free = list(filter(model.has_parameter, arguments))
        if len(free) == len(model.parameters) == compute_jacobian_rank(free, model):
            yield from _build_normal_cuts(model, (first, second), arguments)


def _build_normal_cuts(
    model: StatisticalModel,
    forms: tuple[sp.Expr, sp.Expr],
    arguments: Sequence[sp.Expr],
) -> Iterator[CutReduction]:
    """`arguments` are the mean and variance of the first combination, and then the intercept, slope
    and residual variance of the second.
    """
    used_names, definitions = set(model.symbols), dict[sp.Symbol, sp.Expr]()

    def name_value(value: sp.Expr, names: Sequence[str], **facts: bool) -> sp.Expr:
        symbol = sp.Symbol(choose_unused_name(names, used_names), real=True, **facts)
        used_names.add(symbol.name)
        definitions[symbol] = value
        return symbol

    u, w = (c if c.is_Symbol else name_value(c, ("u", "w", "d")) for c in forms)
    m, v, a, b, s = (
        value
        if value.is_Symbol or not model.has_parameter(value)
        else name_value(value, names, **({"positive": True} if index in (1, 4) else {}))
        for index, (value, names) in enumerate(zip(arguments, _ARGUMENT_NAMES, strict=True))
    )
    factors = [(u, Law("normal", m, v), ()), (w, Law("normal", a + b * u, s), (u,) * (b != 0))]
    for chosen in ([factors[0]], [factors[1]], *([factors] if b == 0 else [])):
        names = sp.Tuple(*(sp.Tuple(x, name) for x, name, _ in chosen))
        own = [
            p
            for p in (m, v, a, b, s)
            if names.has(p) and model.has_parameter(definitions.get(p, p))
        ]
        if not own:
            continue
        nuisance = [theta for theta in model.parameters if theta not in own]
        positive = (sp.Gt(p, 0, evaluate=False) for p in own if p in (v, s))
        assumptions = model.assumptions.drop_conditions_on(*nuisance).add_conditions(*positive)
        samples = tuple(
            UnivariateSample.create(
                build_named_family(name, x, assumptions), model.factors[0].size, given, name
            )
            for x, name, given in chosen
        )
        target = StatisticalModel(samples, tuple(own), model.known, assumptions)
        new = tuple((symbol, value) for symbol, value in definitions.items() if names.has(symbol))
        equations = [make_equation(Random(symbol), Random(value)) for symbol, value in new]
        lines = (
            *([make_sentence("Let {}.", equations)] if new else []),
            *_explain_cut(samples, own, chosen[-1][2]),
        )
        yield CutReduction(model, target, new, (), lines)


def _iter_null_differences(
    cut: CutReduction, null: dict[sp.Symbol, sp.Expr]
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each parameter of the target with a constant or parameter that it equals at `null`."""
    assumptions = cut.source.assumptions
    values = {
        p: simplify(cut.restore_formula(p).xreplace(null), assumptions)
        for p in cut.target.parameters
    }
    yield from ((p, value) for p, value in values.items() if not cut.source.has_parameter(value))
    yield from ((p, q) for p, q in combinations(values, 2) if values[p] == values[q])


def _map_hypothesis(
    hypothesis: sp.Basic, sides: tuple[sp.Expr, sp.Expr], cut: CutReduction
) -> sp.Basic | None:
    """Return `hypothesis` as a comparison of `sides`, if their difference has the same zeros."""
    assumptions = cut.source.assumptions
    difference = cut.restore_formula(sides[0] - sides[1])
    ratio = simplify(difference / (hypothesis.lhs - hypothesis.rhs), assumptions)
    sign = assumptions.find_sign(ratio)
    if not sign or not assumptions.is_nonzero(sp.fraction(ratio)[1]):
        return None
    return (hypothesis if sign > 0 else hypothesis.reversed).func(*sides, evaluate=False)
