"""A joint distribution of the parameters as a chain of conditionals, and means under it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Given
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.solver import Solver
from symstat.models.atoms import list_atoms
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.posterior import VariableRange
from symstat.probability.tower_property import (
    IteratedMean,
    apply_tower_property,
    build_unevaluated_integral,
)
from symstat.records import record
from symstat.theory.bayes.kernel import (
    Definitions,
    convert_log_to_product,
    expand_definitions,
    has_unevaluated_integral,
)


@record
class ParameterFactor:
    """The distribution of one parameter, given the parameters of the later factors."""

    family: Family
    named_distribution: Law | None = None

    @property
    def variable(self) -> sp.Symbol:
        return self.family.variable

    @property
    def has_closed_form(self) -> bool:
        return not has_unevaluated_integral(self.family.density)


@record
class ParameterDistribution:
    """A joint distribution whose `factors` and `assumptions` use the symbols in `definitions`.

    `data` is what the distribution is conditional on; it is empty for a prior.
    """

    model: StatisticalModel
    factors: tuple[ParameterFactor, ...]
    assumptions: Assumptions
    definitions: Definitions = ()
    data: tuple[sp.Basic, ...] = ()

    @property
    def spans(self) -> tuple[VariableRange, ...]:
        families = (factor.family for factor in self.factors)
        return tuple(
            VariableRange(
                f.variable,
                self.expand_abbreviations(f.low),
                self.expand_abbreviations(f.high),
                f.discrete,
            )
            for f in families
        )

    @cached_property
    def density(self) -> sp.Expr:
        product = sp.Mul(*(factor.family.density for factor in self.factors))
        if (
            len(self.factors) == 1
            or all(factor.named_distribution for factor in self.factors)
            or has_unevaluated_integral(product)
        ):
            return product
        support_assumptions = self.assume_later_supports(-1)
        return convert_log_to_product(
            compute_log(product, support_assumptions), support_assumptions
        )

    def assume_later_supports(self, index: int) -> Assumptions:
        """Return the assumptions plus the support conditions of the factors after `index`."""
        later = self.factors[index + 1 :]
        return self.assumptions.add_conditions(
            *(c for factor in later for c in factor.family.support)
        )

    def expand_abbreviations(self, expr: sp.Basic) -> sp.Basic:
        return expand_definitions(expr, self.definitions)

    def expand_and_simplify(self, expr: sp.Expr) -> sp.Expr:
        """Return `expr` in terms of the data and the model's symbols, in its simplest form."""
        expanded = self.expand_abbreviations(expr)
        if has_unevaluated_integral(expanded):
            return expanded
        forms = (
            expanded,
            *(
                expanded.xreplace({count: remainder})
                for count, remainder in _iter_last_cell_counts(self.model)
            ),
        )
        return min(
            (simplify(form, self.model.domain) for form in dict.fromkeys(forms)), key=compute_cost
        )

    def expand_conditions(self, conditions: Iterable[sp.Basic]) -> tuple[sp.Basic, ...]:
        """Convert `conditions` on the abbreviations to conditions on the data and the model."""
        return self.model.domain.remove_implied_conditions(
            self.expand_abbreviations(c)
            for c in self.assumptions.remove_implied_conditions(conditions)
        )

    def make_mean_label(self, g: sp.Expr, index: int | None = None) -> sp.Expr:
        later = () if index is None else (f.variable for f in self.factors[index + 1 :])
        return Expectation(make_conditional(g, *later, *self.data))


def _iter_last_cell_counts(model: StatisticalModel) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield the last cell count of each small finite support, with n minus the other counts."""
    for sample in model.factors:
        cells = (Indicator(sp.Eq(sample.variable, at)) for at, _ in list_atoms(sample.family) or ())
        counts = [SampleSum(cell, sample.observations) for cell in cells]
        if counts:
            yield counts[-1], sample.size - sp.Add(*counts[:-1])


def make_conditional(expr: sp.Basic, *given: sp.Basic) -> sp.Basic:
    return Given(expr, *given) if given else expr


def compute_mean_under(
    distribution: ParameterDistribution,
    g: sp.Expr,
    solver: Solver,
    given: Iterable[sp.Basic] = (),
    everywhere: bool = True,
) -> IteratedMean:
    """Return the mean of `g` under `distribution`, in its abbreviations."""
    families = [factor.family for factor in distribution.factors]
    abbreviations = [symbol for symbol, _ in distribution.definitions]
    name_mean, assumptions = (
        partial(distribution.make_mean_label, g),
        distribution.assumptions.add_conditions(*given),
    )
    quote_mean = partial(_list_quoted_forms, distribution)
    return apply_tower_property(
        g, families, assumptions, solver, name_mean, everywhere, abbreviations, quote_mean
    )


def _list_quoted_forms(
    distribution: ParameterDistribution, index: int, g: sp.Expr
) -> list[sp.Expr] | None:
    """Return the forms between E[`g`] and its value under factor `index`, or None to derive it.

    A named distribution has tabulated polynomial moments. If `g` only changes the exponents of its
    density, the mean is one standard integral, which is written out.
    """
    factor = distribution.factors[index]
    theta, density = factor.variable, factor.family.density
    if factor.named_distribution is None:
        return None
    if g.is_polynomial(theta):
        return []
    if not factor.family.continuous:
        return None
    bases = {part.as_base_exp()[0] for part in sp.Mul.make_args(density)}
    for part in sp.Mul.make_args(g.as_independent(theta, as_Add=False)[1]):
        base, exponent = part.as_base_exp()
        if base not in bases or exponent.diff(theta).has(theta):
            return None
    return [build_unevaluated_integral(g * density, factor.family)]
