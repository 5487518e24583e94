"""The marginal densities, means, variances and covariances of the variables of one unit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Factors,
    Given,
    Random,
    make_label,
)
from symstat.algebra.simplify import simplify
from symstat.builder.joint.latent import marginalize_variables
from symstat.builder.joint.region import nest_region
from symstat.builder.measures import NoFormulaError
from symstat.builder.pieces import build_piecewise_density
from symstat.builder.unresolved_family import ConditionalFamily
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.result import Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.models.index_set import IndexSet
from symstat.models.model import StatisticalModel
from symstat.probability.covariance import UnitCovariance
from symstat.probability.expected_value import ExpectedValue
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.results import kinds
from symstat.verification.marginals import check_marginal_family


@record
class MarginalDistribution(Goal[Family]):
    """The distribution of one variable of a unit, with no other variable given."""

    model: StatisticalModel
    variable: sp.Symbol

    def list_rules(self) -> Sequence[Rule[Any, Family]]:
        return (derive_marginal_by_integration,)

    def check(self, step: Step[Family]) -> Sequence[Check]:
        return (check_marginal_family(self.model, step.value),)


@rule("Marginal distribution")
def derive_marginal_by_integration(goal: MarginalDistribution, solver: Solver) -> Step[Family]:
    """A marginal density is the integral or sum of the joint density over the other variables."""
    model, x = goal.model, goal.variable
    own = next(factor for factor in model.factors if factor.variable == x)
    factors = model.get_factors(own.index_set)
    families = [ConditionalFamily(f.family, f.named_distribution, f.joint) for f in factors]
    others = [factor.variable for factor in factors if factor != own]
    try:
        (marginal,) = marginalize_variables(families, others, model.assumptions)
    except NoFormulaError as reason:
        raise DeclinedError("the marginal density of {} {}", x, str(reason)) from None
    family = marginal.family
    if len(family.pieces) == 1:
        density = simplify(family.density, model.assumptions.add_conditions(*family.support))
        family = replace(
            family, density=density, pieces=(replace(family.pieces[0], density=density),)
        )
    elif family.continuous and family.density.has(sp.Max, sp.Min):
        family = replace(family, density=build_piecewise_density(family.pieces, x))
    label = make_label("density", x, sub=[Random(x)])
    if own.joint is None and not own.random_parents:
        intro, forms = make_sentence("As given,"), []
    else:
        integrated = [
            f for f in (factors if own.joint else model.list_ancestral_factors([x])) if f != own
        ]
        verb = "Sum" if all(f.family.discrete for f in integrated) else "Integrate"
        noun = "mass function" if verb == "Sum" and family.discrete else "density"
        variables = [f.variable for f in integrated]
        intro = make_sentence("{} the joint {} over {}:", verb, noun, variables)
        forms = _list_integral_forms(goal)
    lines: list[Line] = [
        intro,
        make_equation(label, *forms, family.density, key=True, where=format_support(family)),
    ]
    if (name := identify_distribution(family, model.assumptions)) is not None:
        lines.append(make_sentence("That is, {}.", make_relation(Random(x), "~", name)))
    return Step(family, tuple(lines))


def _list_integral_forms(goal: MarginalDistribution) -> list[sp.Expr]:
    """Return the integral or sum that defines the marginal density, if it is a single one."""
    model, x = goal.model, goal.variable
    own = next(factor for factor in model.factors if factor.variable == x)
    factors = model.get_factors(own.index_set) if own.joint else model.list_ancestral_factors([x])
    if len(factors) != 2:
        return []
    other = next(factor for factor in factors if factor != own)
    support = own.joint.support if own.joint else [c for f in factors for c in f.family.support]
    region = nest_region(support, [x, other.variable], model.assumptions)
    if region is None:
        return []
    z, span = other.variable, region.ranges[1]
    conditional = Factors(make_label("density", Given(x, z)), make_label("density", z))
    operator = sp.Sum if other.family.discrete else sp.Integral
    return [operator(own.joint.density if own.joint else conditional, (z, span.low, span.high))]


def iter_unit_questions(units: IndexSet, model: StatisticalModel) -> Iterator[Question]:
    """Yield the questions of the topic `moments` about the variables of `units`."""
    factors = model.get_factors(units)
    components: dict[sp.Symbol, sp.Expr] = {}
    for factor in factors:
        components |= {
            x: x for x in (factor.joint.variables if factor.joint else [factor.variable])
        }
        components |= dict(factor.joint.determined if factor.joint else ())
    for x in units.get_symbols("observed") if not units.lags else ():
        yield Question(
            kinds.MARGINAL_DENSITY,
            make_sentence("Marginal density of {}", Random(x)),
            MarginalDistribution(model, x),
            lambda family: family.density,
            arguments=(x,),
            symbol=make_label("density", x, sub=[Random(x)]),
        )
    given = make_sentence(" given {}", units.get_symbols("lag")) if units.lags else ""
    for x, value in components.items():
        caption = make_sentence("Mean of {}{}", Random(x), given)
        yield Question(kinds.MEAN, caption, ExpectedValue(model, value), arguments=(x,))
    for x, value in components.items():
        caption = make_sentence("Variance of {}{}", Random(x), given)
        yield Question(kinds.VARIANCE, caption, UnitCovariance(model, value, value), arguments=(x,))
    order = list(components)
    for pair in permutations(components, 2):
        first, second = sorted(pair, key=order.index)
        caption = make_sentence("Covariance of {} and {}{}", Random(first), Random(second), given)
        goal = UnitCovariance(model, components[first], components[second])
        yield Question(
            kinds.COVARIANCE, caption if pair[0] == first else None, goal, arguments=pair
        )
