"""Choosing how to compute means: directly, or from the natural statistics of the family."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import compute_cost, simplify_special_functions
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Solver
from symstat.models.atoms import split_into_points
from symstat.models.family import Family
from symstat.probability.derived_means import MAX_ENUMERATED_POINTS, DerivedMean, DerivedMeans
from symstat.probability.natural_statistics import compute_natural_means


def compute_means_in_interior(
    family: Family,
    integrands: Sequence[sp.Expr],
    assumptions: Assumptions,
    solver: Solver,
    **options: Any,
) -> DerivedMeans | None:
    """Return means with a closed form in the interior of `assumptions`, or None.

    They may diverge on the boundary.
    """
    from symstat.probability.direct_means import compute_means_directly

    symbols = sp.Tuple(*family.free_symbols, *integrands).free_symbols
    strict = assumptions.remove_implied_conditions(
        c for c in assumptions.make_strict().conditions if c.free_symbols <= symbols
    )
    if not strict or not family.continuous:
        return None
    interior = assumptions.add_conditions(*strict)
    with suppress(DeclinedError):
        attempts = (
            compute_means_directly(family, [g], interior, solver, **options)
            for g in sorted(integrands, key=compute_cost)
        )
        if len(integrands) > 1 and not all(attempt.is_closed_form for attempt in attempts):
            return None
        derived = compute_means_directly(family, integrands, interior, solver, **options)
        if derived.is_closed_form and not any(
            isinstance(a.value, Nonexistent) for a in derived.means
        ):
            means = (replace(a, conditions=(*strict, *a.conditions)) for a in derived.means)
            return replace(derived, means=tuple(means))
    return None


def compute_means_from_statistics(
    family: Family, integrands: Sequence[sp.Expr], assumptions: Assumptions, linear: bool = False
) -> DerivedMeans | None:
    """Return the means if each integrand is polynomial (or `linear`) in the natural statistics."""
    derived = compute_natural_means(family, integrands, assumptions, linear)
    if derived is None:
        return None
    values, lines = derived
    return DerivedMeans(
        tuple(DerivedMean(simplify_special_functions(value, assumptions)) for value in values),
        lines,
    )


def compute_means(
    family: Family, integrands: Sequence[sp.Expr], assumptions: Assumptions, solver: Solver
) -> DerivedMeans:
    """Compute the means from the zero mean of the score if that suffices, and otherwise
    directly.
    """
    x = family.variable
    if not any(g.has(x) for g in integrands):
        return DerivedMeans(
            tuple(DerivedMean(simplify_special_functions(g, assumptions)) for g in integrands)
        )
    is_enumerable = all(
        piece.is_point
        for support_piece in family.pieces
        for piece in split_into_points(support_piece, MAX_ENUMERATED_POINTS)
    )
    linear = (
        None
        if is_enumerable
        else compute_means_from_statistics(family, integrands, assumptions, linear=True)
    )
    return linear or compute_means_with_fallback(
        family, integrands, assumptions, solver, everywhere=False
    )


def compute_means_with_fallback(
    family: Family,
    integrands: Sequence[sp.Expr],
    assumptions: Assumptions,
    solver: Solver,
    everywhere: bool,
    cite_substitution: bool = False,
    reserved_names: str = "",
) -> DerivedMeans:
    """Compute the means directly, and from the natural statistics where that has no closed form."""
    # Imported here, so that a family whose means follow from its score loads no integration.
    from symstat.probability.direct_means import compute_means_directly

    try:
        direct = compute_means_directly(
            family,
            integrands,
            assumptions,
            solver,
            everywhere=everywhere,
            cite_substitution=cite_substitution,
            reserved_names=reserved_names,
        )
    except DeclinedError:
        if (natural := compute_means_from_statistics(family, integrands, assumptions)) is None:
            raise
        return natural
    if not direct.is_closed_form:
        direct = (
            compute_means_in_interior(
                family, integrands, assumptions, solver, everywhere=everywhere
            )
            or direct
        )
    unevaluated = [g for g, a in zip(integrands, direct.means, strict=True) if not a.is_closed_form]
    unevaluated = [
        g for g in unevaluated if compute_natural_means(family, [g], assumptions) is not None
    ]
    natural = (
        compute_means_from_statistics(family, unevaluated, assumptions) if unevaluated else None
    )
    if natural is None or len(unevaluated) == len(integrands):
        return natural or direct
    replacements = dict(zip(unevaluated, natural.means, strict=True))
    means = tuple(replacements.get(g, a) for g, a in zip(integrands, direct.means, strict=True))
    return DerivedMeans(means, (*direct.lines, *natural.lines), direct.uses)
