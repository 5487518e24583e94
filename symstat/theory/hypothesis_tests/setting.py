"""A statistic with its distributions, and helpers that the rules use to write a test."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import make_label
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.step import Chain, Line, make_equation, make_numeric_value, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.unbiased_cutoffs import solve_for_cutoffs
from symstat.records import record
from symstat.theory.hypothesis_tests.records import HypothesisTest, RejectionShape
from symstat.theory.hypothesis_tests.tails import (
    convert_to_decimal,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution


@record
class CutoffContext:
    """`distribution` is the statistic's at any θ, if derived; `null` is that on the boundary."""

    problem: TestingProblem
    reduction: RejectionShape
    null: StatisticDistribution
    distribution: StatisticDistribution | None
    assumptions: Assumptions

    @property
    def statistic(self) -> sp.Expr:
        return self.reduction.statistic

    @property
    def moving_endpoints(self) -> tuple[list[sp.Expr], list[sp.Expr]]:
        """The endpoints of the statistic's support that depend on θ, and their values on the
        boundary.
        """
        if self.distribution is None:
            return [], []
        endpoints = zip(
            (self.distribution.family.low, self.distribution.family.high),
            (self.null.family.low, self.null.family.high),
            strict=True,
        )
        pairs = [pair for pair in endpoints if self.problem.model.has_parameter(pair[0])]
        return [endpoint for endpoint, _ in pairs], [endpoint for _, endpoint in pairs]

    def create_symbols(self, stem: str, count: int, **symbol_assumptions: bool) -> list[sp.Symbol]:
        model = self.problem.model
        stem = model.create_unique_symbol(stem, *{"c": "kd", "gamma": ("xi",)}[stem]).name
        return [
            model.create_unique_symbol(
                stem + (str(k + 1) if count > 1 else ""), **symbol_assumptions
            )
            for k in range(count)
        ]


def make_tail_event(statistic: sp.Expr, side: int, cutoff: sp.Expr) -> sp.Basic:
    return (sp.Gt if side > 0 else sp.Lt)(statistic, cutoff, evaluate=False)


def make_equation_with_decimal(name: sp.Expr, *sides: sp.Expr, key: bool = False) -> Chain:
    chain, number = make_equation(name, *sides, key=key), convert_to_decimal(sides[-1])
    return chain if number is None else replace(chain, links=(*chain.links, ("approx", number)))


def format_region(region: sp.Basic, critical_name: sp.Symbol | None = None) -> Chain:
    """Return `region` as a key formula. One critical value gets its name and its decimal value."""
    if not region.is_Relational:
        return Chain(region, key=True)
    named = [] if critical_name is None else [critical_name]
    value = make_equation_with_decimal(*named, region.rhs, region.rhs)
    return Chain(region.lhs, ((region.rel_op, value.first), *value.links), key=True)


def create_base_test(context: CutoffContext) -> HypothesisTest:
    return HypothesisTest(
        context.statistic, context.reduction.null, optimal=context.reduction.optimal
    )


def make_power_label(model: StatisticalModel) -> sp.Expr:
    return make_label(model.create_unique_symbol("beta", "pi", "B").name, *model.parameters)


def make_test_function_label(model: StatisticalModel) -> sp.Expr:
    return make_label(model.create_unique_symbol("phi", "psi", "delta").name)


def describe_numeric_cutoffs(test: HypothesisTest, size: sp.Expr) -> list[Line]:
    """Return a line with the two cutoffs as decimals, if their equations have no other symbols."""
    if not (test.cutoff_formulas and sp.Tuple(*test.equations).free_symbols <= set(test.unknowns)):
        return []
    solved = solve_for_cutoffs(test.equations[-1], test.cutoff_formulas, size, {})
    numbers = [make_numeric_value(c, solved[c]) for c in test.unknowns]
    return [make_sentence("Numerically, {}.", numbers)]
