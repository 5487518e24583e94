"""One independent part of a complete sufficient statistic, and the equation E h(T) = τ for it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, TypeAlias

import sympy as sp
from sympy.core.symbol import Str

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, make_label
from symstat.algebra.functions import Indicator, Law, Quantile
from symstat.algebra.simplify import simplify, simplify_logarithms
from symstat.calculus.integration.monomials import Monomial, MonomialExpander
from symstat.calculus.summation.products import compute_rising_factorial
from symstat.distributions.standard.gamma import GammaDistribution
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import DeclinedError
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Sentence,
    make_equation,
    make_sentence,
    map_line,
)
from symstat.models.family import Family
from symstat.models.model import StatisticalModel, Target
from symstat.records import record

SymbolDefinitions: TypeAlias = tuple[tuple[sp.Symbol, sp.Expr], ...]

# The name of the estimator in the lines of a part. `rename_estimator` replaces it.
_ESTIMATOR_PLACEHOLDER = "#estimator"


def make_estimator_label(*arguments: sp.Basic) -> sp.Expr:
    """Return δ(`arguments`), the unknown function in the equation E δ(T) = τ."""
    return make_label(_ESTIMATOR_PLACEHOLDER, *arguments)


def choose_estimator_name(model: StatisticalModel, target: Target) -> str:
    return target.create_name(model, "delta", "phi")


def rename_estimator(line: Line, name: str) -> Any:
    """Return `line` with `name` in each label from `make_estimator_label`."""
    return map_line(line, lambda f: f.xreplace({Str(_ESTIMATOR_PLACEHOLDER): Str(name)}))


def describe_unbiased_indicator(event: sp.Basic, mean: sp.Expr) -> Sentence:
    return make_sentence("The indicator {} is unbiased for {}.", Indicator(event), mean)


def describe_conditioning(statistic: sp.Expr, value: sp.Symbol) -> Sentence:
    return make_sentence("Condition on the value {} of {} (Rao–Blackwell).", value, statistic)


@record
class DerivedFormula:
    """A formula, with the lines that derive it and the conditions that it needs."""

    value: sp.Expr
    lines: tuple[Line, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()


class InestimableError(Exception):
    """No function of the part has the requested mean. Carries the proof and the check of its
    witness.
    """

    def __init__(self, reason: Sentence, lines: tuple[Line, ...], check: Check) -> None:
        super().__init__(reason)
        self.reason, self.lines, self.check = reason, lines, check


@record
class CoordinateContext:
    """The model in coordinates, each of which governs the distribution of one part.

    `parameters` gives each parameter in the coordinates, and `coordinates` is the inverse map.
    """

    model: StatisticalModel
    assumptions: Assumptions
    parameters: SymbolDefinitions
    coordinates: SymbolDefinitions

    def assume(self, *conditions: sp.Basic) -> CoordinateContext:
        return replace(self, assumptions=self.assumptions.add_conditions(*conditions))

    def to_coordinates(self, expr: sp.Expr) -> sp.Expr:
        """Rewrite `expr` from the parameters to the coordinates."""
        return simplify_logarithms(
            standardize_quantiles(expr).xreplace(dict(self.parameters)), self.assumptions
        )

    def to_parameters(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace(dict(self.coordinates))

    def format_in_parameters(self, expr: sp.Expr) -> sp.Expr:
        """Rewrite `expr` from the coordinates to the parameters, simplified for display."""
        return simplify_logarithms(self.to_parameters(expr), self.model.assumptions)

    def make_mean_equation(self, function: sp.Expr, *sides: sp.Expr) -> Chain:
        return make_equation(
            Expectation(self.format_in_parameters(function)), *map(self.format_in_parameters, sides)
        )

    def create_value_symbol(self, **assumptions: bool) -> sp.Symbol:
        """Return a symbol for a value of a part."""
        return self.model.create_unique_symbol("t", "u", "w", **assumptions)


@record
class StatisticPart(ABC):
    """`statistics` names the part's components, and `coordinates` what its distribution depends
    on.
    """

    statistics: SymbolDefinitions
    coordinates: SymbolDefinitions

    # The method of `compute_mean`, if it differs from the argument of `find_estimator`.
    mean_method: ClassVar[str | None] = None

    @property
    def symbol(self) -> sp.Symbol:
        return self.statistics[0][0]

    @property
    def coordinate(self) -> sp.Symbol:
        return self.coordinates[0][0]

    @property
    def support(self) -> tuple[sp.Basic, ...]:
        """Conditions that the part satisfies for all parameters, beyond the assumptions on its
        symbol.
        """
        return ()

    @abstractmethod
    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the function of the part whose mean is `target`. May raise `InestimableError`."""

    @abstractmethod
    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the mean of `function`, a function of the part, in closed form."""

    def create_value_symbol(self, context: CoordinateContext) -> sp.Symbol:
        """Return a symbol for a value of the part, with the same assumptions as the part's
        symbol.
        """
        facts = ("positive", "integer")
        return context.create_value_symbol(
            **{fact: True for fact in facts if self.symbol.assumptions0.get(fact)}
        )

    def build_family(self, context: CoordinateContext) -> Family:
        """Return the distribution of the part, for a mean that has no closed form."""
        raise DeclinedError("the mean of the estimator's square was not found")

    def estimate_linear_target(
        self, target: sp.Expr, mean: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula | None:
        """Return the estimator of `target` if it is linear in `mean`, the mean of the part."""
        c, assumptions = self.coordinate, context.assumptions
        if c in (coefficient := simplify(target.diff(c) / mean.diff(c), assumptions)).free_symbols:
            return None
        if c in (shift := simplify(target - coefficient * mean, assumptions)).free_symbols:
            return None
        return DerivedFormula(
            shift + coefficient * self.symbol,
            (make_sentence("We have {}.", context.make_mean_equation(self.symbol, mean)),),
        )


def make_no_mean_error(function: sp.Expr) -> DeclinedError:
    return DeclinedError("the mean of {} has no closed form that was found", function)


def standardize_quantiles(expr: sp.Expr) -> sp.Expr:
    """Move the location and scale of each quantile in `expr` outside it."""

    def standardize_quantile(named_distribution: Law, level: sp.Expr) -> sp.Expr:
        distribution = find_distribution(named_distribution)
        if isinstance(distribution, GammaDistribution | NormalDistribution):
            return distribution.build_quantile(level)
        return Quantile(named_distribution, level)

    return expr.replace(Quantile, standardize_quantile)


def apply_termwise(
    expr: sp.Expr,
    variable: sp.Symbol,
    assumptions: Assumptions,
    operation: Callable[[Monomial], DerivedFormula | None],
    factored: bool = False,
) -> DerivedFormula | None:
    """Extend `operation`, which is defined on some monomials, to `expr` by linearity."""
    expander = MonomialExpander(variable, assumptions)

    def try_terms(terms: Iterable[tuple[Monomial, sp.Expr]]) -> DerivedFormula | None:
        pairs = []
        for term, coefficient in terms:
            if (result := operation(term) if term else DerivedFormula(sp.S.One)) is None:
                return None
            pairs.append((coefficient, result))
        return combine_linearly(pairs)

    if factored and (result := try_terms([expander.factor_monomial(expr)[::-1]])):
        return result
    terms = expander.reduce_terms(expander.expand_terms(expr))
    if result := try_terms(terms.items()):
        return result
    if expr.is_rational_function(variable) and not expr.is_polynomial(variable):
        return try_terms(expander.expand_terms(sp.apart(sp.together(expr), variable)).items())
    return None


def combine_linearly(pairs: list[tuple[sp.Expr, DerivedFormula]]) -> DerivedFormula:
    """Return the linear combination of `pairs`, with duplicate lines and conditions removed."""
    value = sp.Add(*(coefficient * derivation.value for coefficient, derivation in pairs))
    lines = dict.fromkeys(line for _, derivation in pairs for line in derivation.lines)
    conditions = dict.fromkeys(c for _, derivation in pairs for c in derivation.conditions)
    return DerivedFormula(value, tuple(lines), tuple(conditions))


def apply_by_cases(
    expr: sp.Expr,
    fixed: Iterable[sp.Symbol],
    context: CoordinateContext,
    operation: Callable[[sp.Expr, CoordinateContext], DerivedFormula],
) -> DerivedFormula:
    """Apply `operation` to each branch of `expr`, if the conditions do not involve `fixed`."""
    cases = sp.piecewise_fold(expr) if expr.has(sp.Piecewise) else expr
    if not isinstance(cases, sp.Piecewise) or any(c.has(*fixed) for _, c in cases.args):
        return operation(expr, context)
    results, branches = [], []
    for value, condition in cases.args:
        branch_context = context.assume(condition)
        derivation = operation(value, branch_context)
        results.append(
            (
                sp.S.One,
                replace(
                    derivation,
                    conditions=branch_context.assumptions.remove_implied_conditions(
                        derivation.conditions
                    ),
                ),
            )
        )
        branches.append((derivation.value, condition))
        context = context.assume(~condition)
    return replace(combine_linearly(results), value=sp.Piecewise(*branches))


def compute_falling_factorial(base: sp.Expr, count: sp.Expr) -> sp.Expr:
    """Return base·(base − 1)⋯, with `count` factors."""
    if count.is_Integer and 0 <= count <= 8:
        return compute_rising_factorial(base - count + 1, int(count))
    return sp.factorial(count) * sp.binomial(base, count)


def compute_gamma_ratio(base: sp.Expr, shift: sp.Expr) -> sp.Expr:
    """Return Γ(base + shift)/Γ(base)."""
    if shift.is_Integer and abs(shift) <= 8:
        return compute_rising_factorial(base, int(shift))
    return sp.gamma(sp.expand(base + shift)) / sp.gamma(base)
