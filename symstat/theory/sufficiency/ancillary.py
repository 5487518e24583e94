"""An ancillary function of a statistic, in a family of location, of scale or of both."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import SampleMax, SampleMean, SampleMin, SampleSum, Sorted, Summary
from symstat.algebra.simplify import is_zero, simplify
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.location_scale import LocationScaleForm, find_location_scale_form
from symstat.records import record


@record
class AncillaryInvariant:
    """`statistic` is a function of the pivots alone, and is not constant in a sample of
    `min_size`.
    """

    statistic: sp.Expr
    pivot: sp.Expr
    min_size: int


def find_ancillary_invariant(
    components: Sequence[sp.Expr], sample: UnivariateSample, model: StatisticalModel
) -> AncillaryInvariant | None:
    """Return an invariant built from the `components` that summarize `sample`, or None."""
    summaries = [
        c for c in components if isinstance(c, Summary) and c.observations == sample.observations
    ]
    form = find_location_scale_form(sample, model) if summaries else None
    if form is None:
        return _find_folded_invariant(summaries, sample, model)
    pivot = simplify(form.pivot, model.domain)
    affine_statistics = _list_affine_equivariants(summaries, form.scale, sample, model)
    if not model.has_parameter(form.coefficient):
        return (
            AncillaryInvariant(affine_statistics[1] - affine_statistics[0], pivot, 2)
            if len(affine_statistics) > 1
            else None
        )
    center = _find_scale_center(form, model)
    if center is None:
        if len(affine_statistics) < 3:
            return None
        low, high, mean = affine_statistics[:3]
        return AncillaryInvariant((mean - low) / (high - low), pivot, 3)
    scale_statistics = _list_scale_equivariants(summaries, form.scale - center, sample, model)
    return (
        AncillaryInvariant(scale_statistics[1] / scale_statistics[0], pivot, 2)
        if len(scale_statistics) > 1
        else None
    )


def _find_folded_invariant(
    summaries: Sequence[Summary], sample: UnivariateSample, model: StatisticalModel
) -> AncillaryInvariant | None:
    """Return an invariant of the distances from a center of symmetry, treated as a sample, or
    None.
    """
    family, x = sample.family, sample.variable
    for distance in (
        c.term for c in summaries if isinstance(c, Sorted) and isinstance(c.term, sp.Abs)
    ):
        center, assumptions = x - distance.args[0], model.assumptions.add_conditions(x > 0)
        if center.has(x) or not family.continuous or len(family.pieces) > 2:
            continue
        sides = (
            refine_branches(family.density.subs(x, center + side * x), assumptions)
            for side in (1, -1)
        )
        density, half_width = sp.Add(*sides), family.high - center
        if family.low - center != -half_width or density.has(sp.Abs, sp.Piecewise):
            continue
        folded = UnivariateSample.create(
            Family.create_smooth(x, density, sp.S.Zero, half_width, False), sample.size
        )
        order_statistics = [Sorted(x, sample.observations)]
        if invariant := find_ancillary_invariant(
            order_statistics, folded, replace(model, factors=(folded,))
        ):
            statistic = invariant.statistic.replace(
                lambda e: isinstance(e, Summary),
                lambda e: e.replace_term(e.term.subs(x, distance)),  # noqa: B023
            )
            return AncillaryInvariant(
                statistic, invariant.pivot.subs(x, distance), invariant.min_size
            )
    return None


def _find_scale_center(form: LocationScaleForm, model: StatisticalModel) -> sp.Expr | None:
    """Return the center c about which the family is a pure scale family, or None."""
    theta = next(theta for theta in model.parameters if form.coefficient.has(theta))
    center = simplify(-form.intercept.diff(theta) / form.coefficient.diff(theta), model.assumptions)
    zero_derivatives = (
        is_zero((form.coefficient * center + form.intercept).diff(p), model.assumptions)
        for p in model.parameters
    )
    return center if not model.has_parameter(center) and all(zero_derivatives) else None


def _is_affine_in(term: sp.Expr, base: sp.Expr, x: sp.Symbol, model: StatisticalModel) -> bool:
    """Return whether `term` equals a·`base` + b."""
    return is_zero((term.diff(x) / base.diff(x)).diff(x), model.domain)


def _list_affine_equivariants(
    summaries: Sequence[Summary], scale: sp.Expr, sample: UnivariateSample, model: StatisticalModel
) -> list[sp.Expr]:
    """Return functions of `summaries` that are equivariant under affine maps of u(x)."""
    x, observations = sample.variable, sample.observations
    low, high = (scale.subs(x, extreme(x, observations)) for extreme in (SampleMin, SampleMax))
    mean = SampleMean(scale, observations)
    if Sorted(x, observations) in summaries:
        return [low, high, mean]
    equivariants = [low] * (SampleMin(x, observations) in summaries) + [high] * (
        SampleMax(x, observations) in summaries
    )
    sums = (c.term for c in summaries if isinstance(c, SampleSum))
    return equivariants + [mean] * any(_is_affine_in(term, scale, x, model) for term in sums)


def _list_scale_equivariants(
    summaries: Sequence[Summary],
    deviation: sp.Expr,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> list[sp.Expr]:
    """Return functions of `summaries` that are multiplied by k when `deviation`, u(x) − c, is."""
    x, observations = sample.variable, sample.observations
    distance = deviation if model.domain.is_nonnegative(deviation) else sp.Abs(deviation)
    if Sorted(x, observations) in summaries or Sorted(sp.Abs(deviation), observations) in summaries:
        return [SampleMin(distance, observations), SampleMax(distance, observations)]
    equivariants = []
    for component in summaries:
        if isinstance(component, SampleMin | SampleMax) and component.term == x:
            equivariants.append(deviation.subs(x, component))
        elif isinstance(component, SampleMax) and component.term == sp.Abs(deviation):
            equivariants.append(component)
        elif isinstance(component, SampleSum):
            term = component.term
            if term == sp.log(deviation):
                equivariants.append(sp.exp(SampleMean(term, observations)))
                continue
            power = simplify(deviation * term.diff(x) / (term * deviation.diff(x)), model.domain)
            if power != 0 and not power.has(x):
                equivariants.append(SampleMean(term, observations) ** (1 / power))
    # A mean of signed values may be near zero, so order it into the numerator.
    return sorted(equivariants, key=lambda level: isinstance(level, SampleMean))
