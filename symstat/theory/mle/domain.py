"""The samples on which an estimator's formula has a real value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

import sympy as sp

from symstat.algebra.functions import Indicator, Quantile
from symstat.algebra.sample import Summary
from symstat.models.model import StatisticalModel
from symstat.theory.mle.problem_setup import build_mle_setup
from symstat.theory.mle.statistic_forms import build_positivity_condition


def find_domain_conditions(
    formulas: Iterable[sp.Expr], model: StatisticalModel, stated_already: Collection[sp.Expr] = ()
) -> tuple[sp.Basic, ...]:
    """Return conditions on the data under which each of `formulas` is real and finite.

    An event of probability 0 needs no condition. `stated_already` holds the statistics whose sign
    the caller has stated.
    """
    nodes = [node for formula in formulas for node in _list_unguarded_nodes(formula)]
    conditions = (
        *_require_real(nodes, model, stated_already),
        *_require_finite(nodes, model, stated_already),
    )
    return tuple(dict.fromkeys(condition for condition in conditions if condition is not sp.true))


def _require_real(
    nodes: Iterable[sp.Basic], model: StatisticalModel, stated_already: Collection[sp.Expr]
) -> Iterator[sp.Basic]:
    """Yield that each radicand is not negative, and each argument of a logarithm is positive."""
    for node in nodes:
        is_root = node.is_Pow and node.exp.is_integer is not True and not node.base.is_number
        if not (is_root or isinstance(node, sp.log)):
            continue
        argument = node.args[0]
        if argument.has(Summary) and not model.has_parameter(argument):
            problem = build_mle_setup(model).problem
            if argument not in stated_already and not problem.assumptions.is_nonnegative(argument):
                yield build_positivity_condition(argument, problem, strict=not is_root)


def _require_finite(
    nodes: Iterable[sp.Basic], model: StatisticalModel, stated_already: Collection[sp.Expr]
) -> Iterator[sp.Basic]:
    """Yield that no divisor or argument of a logarithm vanishes, where one can."""
    responses = [s.variable for s in model.factors if s.family.continuous]
    divisors = {divisor for node in nodes for divisor in _list_divisors(node)}
    for divisor in sp.ordered(divisors.difference(stated_already)):
        terms = [summary.term for summary in divisor.atoms(Summary)]
        is_continuous = any(t.has(*responses) for t in terms) and not divisor.has(Indicator)
        if not terms or is_continuous or model.has_parameter(divisor):
            continue
        problem = build_mle_setup(model).problem
        if not problem.closure_assumptions.is_nonzero(divisor):
            sign = problem.assumptions.find_sign(divisor)
            yield build_positivity_condition(sign * divisor, problem) if sign else sp.Ne(divisor, 0)


def _list_divisors(node: sp.Basic) -> list[sp.Expr]:
    if isinstance(node, sp.log) or (node.is_Pow and node.exp.is_negative):
        return [factor.as_base_exp()[0] for factor in sp.Mul.make_args(node.args[0])]
    return [node.args[1], 1 - node.args[1]] if isinstance(node, Quantile) else []


def _list_unguarded_nodes(formula: sp.Basic) -> Iterator[sp.Basic]:
    """Yield the subexpressions that are evaluated on every sample, outside any statistic."""
    if isinstance(formula, sp.Piecewise):
        # A branch is guarded by its condition, but the first condition by nothing.
        formula = formula.args[0].cond
    if not isinstance(formula, Summary):
        yield formula
        for argument in formula.args:
            yield from _list_unguarded_nodes(argument)
