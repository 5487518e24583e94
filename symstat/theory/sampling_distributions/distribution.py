"""The distribution of a statistic, as the rules return it, and its image under a monotone map."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Probability, Random, make_label
from symstat.algebra.functions import Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.simplify import compute_cost, simplify, simplify_factors, simplify_logarithms
from symstat.calculus import symmetry
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.pushforward import (
    compute_image,
    compute_pushforward,
    find_monotone_branch,
    find_preimage,
    match_affine,
)
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.distributions.standard.beta import IrwinHallDistribution
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Step, make_equation, make_relation
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.probability.support_display import format_support
from symstat.records import record


@record
class StatisticDistribution:
    """The distribution of a statistic T.

    `density` is its density or mass in `variable`, inside the support, and `cdf_formula` is P(T ≤
    t) there. T is distributed as `value`, a function of the variable of `family`: that variable
    itself, unless T is discrete and not an integer (a mean of counts). So E g(T) is the expectation
    of g(value) under `family`. `name` is the catalog's name for the distribution of T.
    """

    family: Family
    value: sp.Expr
    density: sp.Expr
    cdf_formula: sp.Expr | None = None
    name: Law | None = None
    standard: TransformedVariable | None = None

    @property
    def variable(self) -> sp.Symbol:
        return self.family.variable

    @property
    def discrete(self) -> bool:
        return self.family.discrete

    def compute_cdf(self, point: sp.Expr) -> sp.Expr:
        """Return P(T ≤ `point`) within the support, as an integral or a sum if there is no closed
        form.
        """
        t = self.variable
        if self.cdf_formula is not None:
            return self.cdf_formula.subs(t, point)
        if self.value != t:
            raise DeclinedError("the distribution function was not found")
        u = sp.Dummy("u", **t.assumptions0)
        total = sp.Sum if self.discrete else sp.Integral
        return total(self.density.subs(t, u), (u, self.family.low, point))

    def compute_quantile(self, level: sp.Expr) -> sp.Expr | None:
        """Return the least t with P(T ≤ t) ≥ `level`, through the standard distribution, or
        None.
        """
        if (standard := self.standard) and (standard.increasing or not self.discrete):
            p = sp.Dummy("p", positive=True)
            standard_quantile = standard.distribution.build_quantile(
                p if standard.increasing else 1 - p
            )
            if standard_quantile is not None:
                support_assumptions = Assumptions((p < 1,))
                point = standard.value.subs(V, standard_quantile)
                return min(
                    point,
                    expand_log(refine_branches(point, support_assumptions), support_assumptions),
                    key=compute_cost,
                ).subs(p, level)
        return None

    def format_statement(self, statistic: sp.Expr, key: bool = True) -> Chain:
        """Return the distribution of `statistic` as a displayed formula: by name, or else by its
        density.
        """
        if self.name is not None:
            return make_relation(statistic, "~", self.name, key)
        support = format_support(self.family)
        if not self.discrete:
            label = make_density_label(statistic, self.variable)
            return make_equation(label, self.density, key=key, where=support)
        event = Probability(sp.Eq(statistic, self.value, evaluate=False))
        return make_equation(event, self.family.density, key=key, where=support)


def make_density_label(statistic: sp.Expr, point: sp.Expr) -> sp.Expr:
    """Return the notation for the density of `statistic` at `point`."""
    return make_label("density", point, sub=[Random(statistic)])


def is_displayed(statement: Chain, step: Step[Any]) -> bool:
    """Return whether one of the lines of `step` is `statement`."""
    chains = (line for line in step.lines if isinstance(line, Chain))
    return any((c.first, c.links) == (statement.first, statement.links) for c in chains)


def create_value_symbol(
    model: StatisticalModel, low: sp.Expr, discrete: bool = False, has_atoms: bool = False
) -> sp.Symbol:
    """Return the symbol for a value of a statistic, with the assumptions that its support allows.

    It is an integer if `discrete`. With `has_atoms` it may take the value `low`.
    """
    sign = {"nonnegative" if discrete or has_atoms else "positive": True}
    known = sign if not low.is_infinite and model.assumptions.is_nonnegative(low) else {}
    return model.create_unique_symbol(
        "t", "u", "w", **known, **({"integer": True} if discrete else {})
    )


def build_from_family(
    family: Family, model: StatisticalModel, cdf: sp.Expr | None = None
) -> StatisticDistribution:
    """Return the distribution with the density of `family`, with its variable renamed."""
    is_integer = family.discrete and all(
        p.low.is_integer or p.low.is_infinite for p in family.pieces
    )
    t = create_value_symbol(model, family.low, is_integer, not family.continuous)
    if cdf is not None:
        cdf = cdf.xreplace({family.variable: t})
    family = family.subs({family.variable: t})
    return StatisticDistribution(family, t, family.density, cdf)


def build_from_standard(
    standard: TransformedVariable, model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution of a monotone function of a standard variable."""
    assumptions = model.assumptions
    standard = standard.normalize(assumptions)
    distribution = standard.distribution
    t = create_value_symbol(model, distribution.low, distribution.is_discrete)
    family = distribution.build_family(t)
    support_assumptions = assumptions.add_conditions(*family.support)
    if not isinstance(distribution, IrwinHallDistribution):
        family = Family.create_smooth(
            t,
            simplify_factors(family.density, support_assumptions),
            family.low,
            family.high,
            family.discrete,
        )
    cdf, name = distribution.build_cdf(t), distribution.conventional_distribution
    untransformed = StatisticDistribution(
        family, t, family.density, cdf, name, TransformedVariable(standard.named_distribution)
    )
    if standard.value == V:
        return untransformed
    return apply_monotone_map(
        untransformed, standard.value.subs(V, t), 1 if standard.increasing else -1, model
    )


def attach_catalog_name(
    distribution: StatisticDistribution, model: StatisticalModel, common_only: bool = True
) -> StatisticDistribution:
    """Return `distribution` with its catalog name, if it has none yet and the catalog has one."""
    if (
        distribution.name is not None
        or distribution.value != distribution.variable
        or distribution.density.has(sp.Sum, sp.Integral)
    ):
        return distribution
    return replace(
        distribution,
        name=identify_distribution(distribution.family, model.assumptions, common_only=common_only),
    )


def apply_monotone_map(
    distribution: StatisticDistribution, change: sp.Expr, side: int, model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution of change(T), where `change` is monotone in the distribution's
    variable.
    """
    t, assumptions = distribution.variable, model.assumptions
    if change == t:
        return distribution
    standard = None
    if inner := distribution.standard:
        support = inner.distribution.build_family(V)
        value = simplify_logarithms(
            change.subs(t, inner.value), assumptions.add_conditions(*support.support)
        )
        standard = TransformedVariable(
            inner.named_distribution, value, inner.increasing == (side > 0)
        )
        simpler = standard.normalize(assumptions)
        if simpler.value == V or (
            simpler.named_distribution != inner.named_distribution and inner.value != V
        ):
            return build_from_standard(simpler, model)
    image = _map_mass if distribution.discrete else _map_density
    return replace(image(distribution, change, side, model), standard=standard)


def _map_density(
    distribution: StatisticDistribution, change: sp.Expr, side: int, model: StatisticalModel
) -> StatisticDistribution:
    family, assumptions = distribution.family, model.assumptions
    if not family.continuous:
        raise DeclinedError("the distribution has both atoms and a density")
    x = sp.Dummy("x", **family.variable.assumptions0)
    family, change = (
        family.subs({distribution.variable: x}),
        change.xreplace({distribution.variable: x}),
    )
    low, high = compute_image(change, x, family.low, family.high, side, assumptions)
    t = create_value_symbol(model, low)
    source = OpenInterval(x, family.low, family.high)
    branch = find_monotone_branch(change, source, OpenInterval(t, low, high), side, assumptions)
    pieces = []
    for piece in family.pieces[::side]:
        interval = OpenInterval(
            t, *compute_image(change, x, piece.low, piece.high, side, assumptions)
        )
        density = compute_pushforward(piece.density, branch)
        pieces.append(
            Piece(
                simplify_logarithms(density, interval.extend_assumptions(assumptions)),
                *interval.endpoints,
            )
        )
    cdf = None
    if distribution.cdf_formula is not None:
        cdf = distribution.cdf_formula.subs(distribution.variable, branch.inverse)
        cdf = simplify_logarithms(
            cdf if side > 0 else 1 - cdf, branch.image.extend_assumptions(assumptions)
        )
    image = symmetry.build_family_from_pieces(t, pieces)
    return StatisticDistribution(image, t, image.density, cdf)


def _map_mass(
    distribution: StatisticDistribution, change: sp.Expr, side: int, model: StatisticalModel
) -> StatisticDistribution:
    family, k, assumptions = distribution.family, distribution.variable, model.assumptions
    value = simplify(change.subs(k, distribution.value), assumptions)
    affine = match_affine(value, k, assumptions)
    is_integer = affine is not None and affine[1] in (1, -1) and bool(affine[0].is_integer)
    x, point = sp.Dummy("x", **k.assumptions0), sp.Dummy("t", real=True)
    inverse = find_preimage(
        value.subs(k, x), x, point, assumptions.add_conditions(*family.subs({k: x}).support)
    )
    if inverse is None:
        raise DeclinedError("{} could not be solved for {}", make_equation(value, point), k)
    cdf = None
    if distribution.cdf_formula is not None and distribution.value == k:
        cdf = (
            distribution.cdf_formula.subs(k, inverse)
            if side > 0
            else 1 - distribution.cdf_formula.subs(k, inverse - 1)
        )
    if not is_integer:
        # The mass is evaluated at non-integer values, so its variable has no assumptions.
        t = model.create_unique_symbol("t", "u", "w")
        cdf = None if cdf is None else cdf.subs(point, t)
        density = family.density.subs(k, inverse).subs(point, t)
        return StatisticDistribution(family.subs({k: t}), value.subs(k, t), density, cdf)
    order = 1 if value.diff(k) == 1 else -1
    endpoints = [
        [value.subs(k, endpoint) for endpoint in (p.low, p.high)[::order]] for p in family.pieces
    ]
    t = create_value_symbol(model, endpoints[::order][0][0], discrete=True)
    pieces = [
        Piece(
            refine_branches(piece.density.subs(k, inverse.subs(point, t)), assumptions),
            low,
            high,
            True,
        )
        for piece, (low, high) in zip(family.pieces, endpoints, strict=True)
    ]
    image = symmetry.build_family_from_pieces(t, pieces[::order])
    return StatisticDistribution(
        image, t, image.density, None if cdf is None else cdf.subs(point, t)
    )


def transform_distribution(
    distribution: StatisticDistribution, change: sp.Expr, model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution of change(T), where `change` is monotone or symmetric about a
    point.
    """
    t, family = distribution.variable, distribution.family
    support_assumptions = model.assumptions.add_conditions(*family.support)
    if distribution.value != t:
        # The change applies to the statistic, whose values are not those of the variable.
        side = find_monotonic_direction(change.subs(t, distribution.value), t, support_assumptions)
        base = StatisticDistribution(family, t, family.density)
        if distribution.standard and (
            standard_base := build_from_standard(
                TransformedVariable(distribution.standard.named_distribution), model
            )
        ):
            base = (
                standard_base
                if standard_base.family == family.subs({t: standard_base.variable})
                else base
            )
        change = change.subs(t, distribution.value).subs(t, base.variable)
        distribution, t = base, base.variable
    else:
        change = refine_branches(change, support_assumptions)
        side = find_monotonic_direction(change, t, support_assumptions)
    if side:
        return apply_monotone_map(distribution, change, side, model)
    center = (
        symmetry.find_center_of_symmetry(change, t, model.assumptions)
        if family.continuous
        else None
    )
    if center is None:
        raise DeclinedError("{} was not shown to be monotone in {}", change, t)
    y = create_value_symbol(model, sp.S.Zero)
    cdf = None
    if distribution.cdf_formula is not None and family.low.is_infinite and family.high.is_infinite:
        cdf = distribution.compute_cdf(center + y) - distribution.compute_cdf(center - y)
    distance = symmetry.fold_distribution(family, center, y, model.assumptions)
    change = refine_branches(change.subs(t, center + y), model.assumptions)
    if not (
        side := find_monotonic_direction(
            change, y, model.assumptions.add_conditions(*distance.support)
        )
    ):
        raise DeclinedError("{} was not shown to be monotone in {}", change, y)
    return apply_monotone_map(
        StatisticDistribution(distance, y, distance.density, cdf), change, side, model
    )
