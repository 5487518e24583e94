"""P(X > c), E(X²), Var(X) and quantile(X, p) as functions of the parameters."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Covariance, Probability, QuantileOf, Variance
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator, Quantile
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.builder.measures import NoFormulaError, compute_cdf, compute_mean, compute_probability
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.notation.parser.conditions import evaluate_condition
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.points import choose_test_points


def evaluate_functional(functional: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `functional` in terms of the parameters. Raises `NoFormulaError` if it has no
    formula.
    """
    assumptions, subject = model.assumptions, functional.args[0]
    samples = model.list_ancestral_factors(functional.free_symbols) or [model.factors[0]]
    if any(factor.index_set.lags for factor in samples):
        raise NoFormulaError("differs from one unit of the chain to the next")
    if isinstance(functional, QuantileOf):
        if samples[-1].random_parents:
            raise NoFormulaError("is derived only for a variable that has no parents")
        return _compute_quantile(samples[0], functional.args[1], assumptions)

    def compute_joint_mean(function: sp.Expr) -> sp.Expr:
        for index, sample in reversed(list(enumerate(samples))):
            linked = (f for f in samples[:index] if f.index_set == sample.index_set)
            support = (c for factor in linked for c in factor.family.support)
            function = compute_mean(sample.family, function, assumptions.add_conditions(*support))
        return function

    def compute_event_probability(event: sp.Basic) -> sp.Expr:
        if len(samples) == 1:
            return compute_probability(samples[0].family, event, assumptions)
        return compute_joint_mean(Indicator(evaluate_condition(event)))

    if isinstance(functional, Variance | Covariance):
        other = functional.args[-1]
        return simplify(
            compute_joint_mean(subject * other)
            - compute_joint_mean(subject) * compute_joint_mean(other),
            assumptions,
        )
    given = sp.And(*functional.args[1:])
    if compute_event_probability(given) == 0:
        raise NoFormulaError("is conditional on an event of probability 0")
    if isinstance(functional, Probability):
        return simplify(
            compute_event_probability(subject & given) / compute_event_probability(given),
            assumptions,
        )
    return simplify(
        compute_joint_mean(subject * Indicator(evaluate_condition(given)))
        / compute_event_probability(given),
        assumptions,
    )


def _compute_quantile(sample: Factor, level: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    family = sample.family
    solutions = list(_iter_cdf_roots(family, level, assumptions)) if family.continuous else []
    if solutions and (len(solutions) > 1 or solutions[0][1] == sp.true):
        *leading, (last, _) = solutions
        return sp.Piecewise(*leading, (last, True))
    if sample.named_distribution is None:
        raise NoFormulaError("has no formula, for the distribution function could not be inverted")
    return Quantile(sample.named_distribution, level)


def _iter_cdf_roots(
    family: Family, level: sp.Expr, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Basic]]:
    """Yield the root on each piece that may contain it, with the condition that no later piece
    does.
    """
    x, cdf, solutions = family.variable, compute_cdf(family, assumptions), []
    for piece in family.pieces:
        piece_family = Family.create_smooth(x, piece.density, piece.low, piece.high, discrete=False)
        piece_assumptions = assumptions.add_conditions(*piece_family.support)
        formula, last = refine_branches(cdf, piece_assumptions), piece is family.pieces[-1]
        reached = sp.true if last else level <= simplify(formula.subs(x, piece.high), assumptions)
        if (truth_value := assumptions.decide(reached)) is False:
            continue
        candidates = find_roots(formula - level, x, assumptions) or []
        valid_roots = [
            root
            for root in candidates
            if _is_in_support(root, piece_family, assumptions.add_conditions(reached))
        ]
        if len(valid_roots) != 1:
            return
        solutions.append(
            (simplify(valid_roots[0], assumptions), sp.true if truth_value else reached)
        )
        if truth_value:
            break
        assumptions = assumptions.add_conditions(~reached)
    yield from solutions


def _is_in_support(value: sp.Expr, piece_family: Family, assumptions: Assumptions) -> bool:
    margins = [
        g for g in (value - piece_family.low, piece_family.high - value) if not g.has(sp.oo, -sp.oo)
    ]
    trials = choose_test_points(assumptions, relevant_formulas=(value, *margins))
    return all(
        evaluate(margin, values) >= -1e-9 for margin in (abs(value), *margins) for values in trials
    )
