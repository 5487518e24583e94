"""Check from the density that an expectation, integral or sum equals a formula or diverges."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.expectation import estimate_expectation, estimate_expectations, integrate
from symstat.numeric.sampling import draw_covariates
from symstat.numeric.statistic import estimate_statistic_means
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Point, UnevaluableError
from symstat.verification.trial_evaluation import (
    CheckedClaim,
    FormulaOrSequence,
    Trial,
    as_formula_list,
    confirm_divergence,
    confirm_trials,
    evaluate_claimed_value,
    require_no_disagreement,
)


def check_expectation(
    family: Family,
    g: FormulaOrSequence,
    formula: FormulaOrSequence,
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
    claim: CheckedClaim = None,
) -> Check:
    """Check that E g(X) equals `formula` wherever `conditions` hold."""
    functions, formulas = as_formula_list(g), as_formula_list(formula)
    relevant_formulas = [
        *formulas,
        *_list_constants(family.variable, family.density, family.low, family.high, *functions),
    ]

    def generate_trials() -> Iterator[Trial]:
        for values in _choose_points(space, conditions, relevant_formulas, family.variable):
            for estimate, claimed in zip(
                estimate_expectations(family, functions, values), formulas, strict=True
            ):
                yield values, estimate, evaluate_claimed_value(claimed, values, estimate)

    return confirm_trials(generate_trials(), claim or _build_mean_claim(functions, formulas))


def check_divergence(
    family: Family,
    g: sp.Expr,
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
    claim: CheckedClaim = None,
) -> Check:
    """Check that E |g(X)| is infinite wherever `conditions` hold."""
    relevant_formulas = _list_constants(family.variable, family.density, family.low, family.high, g)
    test_points = _choose_points(space, conditions, relevant_formulas, family.variable)
    trials = ((values, estimate_expectation(family, g, values)) for values in test_points)
    return confirm_divergence(
        trials, claim or make_sentence("the divergence of {}", Expectation(g))
    )


def check_integral(
    integrand: sp.Expr,
    variable: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    formula: sp.Expr | None,
    assumptions: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
    discrete: bool = False,
    claim: CheckedClaim = None,
) -> Check:
    """Check that the integral, or the sum if `discrete`, equals `formula`; if None, that it
    diverges.
    """
    outer = as_formula_list([low, high] if formula is None else [low, high, formula])
    relevant_formulas = [*outer, *_list_constants(variable, integrand)]
    test_points = _choose_points(assumptions, conditions, relevant_formulas, variable)
    estimates = ((v, integrate(integrand, variable, low, high, v, discrete)) for v in test_points)
    name = "the sum" if discrete else "the integral"
    if formula is None:
        return confirm_divergence(estimates, claim or make_sentence(f"the divergence of {name}"))
    trials = (
        (v, estimate, evaluate_claimed_value(outer[2], v, estimate)) for v, estimate in estimates
    )
    return confirm_trials(trials, claim or make_sentence(f"the value of {name}"))


def check_statistic_mean(
    model: StatisticalModel,
    statistic: FormulaOrSequence,
    formula: FormulaOrSequence,
    conditions: Iterable[sp.Basic] = (),
    claim: CheckedClaim = None,
) -> Check:
    """Check that E T equals `formula` wherever `conditions` hold, at two or more small sample
    sizes.

    A statistic with heavy tails at the least size may be too imprecise to confirm, or seem to fail,
    so such a trial is repeated with more samples, and larger sizes are tried before declining.
    """
    statistics, formulas, conditions = (
        as_formula_list(statistic),
        as_formula_list(formula),
        tuple(conditions),
    )
    claim = claim or _build_mean_claim(statistics, formulas)
    relevant_formulas = [*formulas, *(s for t in statistics for s in sp.ordered(t.free_symbols))]

    def generate_trials(min_size: int) -> Iterator[Trial]:
        first = choose_test_points(model, conditions, 2, min_size, relevant_formulas)
        sizes = [v[s.size] for v in first[:1] for s in model.factors if s.size in v]
        later = choose_test_points(
            model, conditions, 1, min(sizes, default=min_size) + 1, relevant_formulas, seed=1
        )
        for seed, values in enumerate([*first, *later]):
            yield from _run_statistic_trials(model, statistics, formulas, values, seed)

    # A single observation often leaves a statistic undefined, so there it can only refute.
    for values in choose_test_points(model, conditions, 1, 1, relevant_formulas):
        if any(values.get(sample.size) == 1 for sample in model.factors):
            single = _run_statistic_trials(model, statistics, formulas, values, 0)
            require_no_disagreement((t for t in single if math.isfinite(t[2] or 0)), claim)
    try:
        return confirm_trials(generate_trials(2), claim)
    except DeclinedError as error:
        if isinstance(error, RefutedError) or not any(s.size.is_Symbol for s in model.factors):
            raise
    return confirm_trials(generate_trials(6), claim)


def _run_statistic_trials(
    model: StatisticalModel,
    statistics: list[sp.Expr],
    formulas: list[sp.Expr],
    values: Point,
    seed: int,
) -> list[Trial]:
    trials: list[Trial] = []
    for thorough in (False, True):
        try:
            estimates = estimate_statistic_means(model, statistics, values, seed, thorough)
        except UnevaluableError:
            break
        fixed = draw_covariates(model, values, seed)
        pairs = zip(estimates, formulas, strict=True)
        trials = [
            (values, e, evaluate_claimed_value(claimed, values, e, fixed)) for e, claimed in pairs
        ]
        if all(estimate.is_consistent_with(value) for _, estimate, value in trials):
            break
    return trials


def _list_constants(variable: sp.Symbol, *formulas: sp.Expr) -> list[sp.Expr]:
    """Return the symbols in `formulas` except `variable`, and each formula that is a number."""
    free = set().union(*(e.free_symbols for e in as_formula_list(formulas)))
    numbers = [formula for formula in as_formula_list(formulas) if formula.is_Rational]
    return [*sorted(free - {variable}, key=lambda symbol: symbol.name), *numbers]


def _choose_points(
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic],
    relevant_formulas: list[sp.Basic],
    variable: sp.Symbol,
) -> list[Point]:
    """Return test points. If `variable` is free in a formula, as in a cdf, it gets a value too."""
    if isinstance(space, StatisticalModel) and any(
        variable in e.free_symbols for e in relevant_formulas
    ):
        return choose_test_points(space.domain, conditions, relevant_formulas=relevant_formulas)
    return choose_test_points(space, conditions, relevant_formulas=relevant_formulas)


def _build_mean_claim(functions: list[sp.Expr], formulas: list[sp.Expr]) -> CheckedClaim:
    return (
        make_equation(Expectation(functions[0]), formulas[0])
        if len(functions) == 1
        else make_sentence("each expectation")
    )
