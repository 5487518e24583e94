"""Describing a mixture: its two stages, the sum or integral for its marginal, and its name."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Given, Random, Terms, make_label
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.refine import refine_branches
from symstat.calculus.inequalities import solve_as_bound
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.step import Chain, Line, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.models.mixing import Mixing
from symstat.probability.support_display import format_support


def describe_stages(mixing: Mixing) -> Iterator[Line]:
    """Yield the distribution of the latent variable, and that of an observation given it."""
    x, theta = Random(mixing.conditional.variable), mixing.latent.variable
    yield make_sentence("Each observation arises in two stages, with its own value of {}:", theta)
    yield _state_distribution(theta, mixing.latent, mixing.latent_name, ())
    yield _state_distribution(
        Given(x, theta), mixing.conditional, mixing.conditional_name, (theta,)
    )


def _state_distribution(
    subject: sp.Expr, family: Family, name: Law | None, given: tuple[sp.Symbol, ...]
) -> Chain:
    if name is not None:
        return make_relation(subject, "~", name)
    label = make_label("density" if given else "pi", family.variable, given=given)
    return make_equation(label, family.density, where=format_support(family))


def insert_marginalization(
    density: Chain, mixing: Mixing, marginal: Family, assumptions: Assumptions
) -> Chain:
    """Return the equation `density`, with the sum or integral over the latent variable in it."""
    latent, theta = mixing.latent, mixing.latent.variable
    if len(latent.pieces) > 1 and not latent.discrete:
        return density
    assumptions = assumptions.add_conditions(*marginal.support)
    low, high, indicators = latent.low, latent.high, []
    for condition in (c for c in mixing.conditional.support if c.has(theta)):
        bound = solve_as_bound(condition, theta, assumptions)
        is_strict_count = latent.discrete and (
            isinstance(bound, sp.Lt | sp.Gt) or not bound.rhs.is_integer
        )
        if bound.lhs != theta or bound.rhs.has(theta) or is_strict_count:
            indicators.append(Indicator(condition))
        elif bound.gts == theta:
            low = refine_branches(sp.Max(low, bound.rhs), assumptions)
        else:
            high = refine_branches(sp.Min(high, bound.rhs), assumptions)
    joint = Factors(Terms(mixing.conditional.density), *indicators, Terms(latent.density))
    total = (sp.Sum if latent.discrete else sp.Integral)(joint, (theta, low, high))
    return replace(density, links=(("=", total), *density.links))


def name_marginal(marginal: Family, assumptions: Assumptions) -> Iterator[Line]:
    """Yield the name of `marginal`, if the catalog has one."""
    if (name := identify_distribution(marginal, assumptions)) is not None:
        yield make_sentence("That is, {}.", make_relation(Random(marginal.variable), "~", name))
