"""A joint density as a product of conditional densities, by integrating out each variable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, permutations
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.algebra.intervals import choose_interior_point
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.builder.joint.region import NestedRegion, nest_region
from symstat.builder.measures import NoFormulaError
from symstat.builder.named_families import build_named_family
from symstat.builder.pieces import assemble_family, split_piece
from symstat.calculus.singularities import remove_limit_cases
from symstat.calculus.summation.summation import DefiniteSum
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.result import Nonexistent
from symstat.engine.solver import Goal, Solver
from symstat.models.atoms import list_atoms
from symstat.models.family import Family
from symstat.notation.printers.source_printer import format_source
from symstat.probability.expectation import DefiniteIntegral
from symstat.probability.tower_property import build_unevaluated_integral

_MAX_ORDERS = 24
# A conditional family, and its name if the catalog has one.
NamedFamily = tuple[Family, Law | None]


class DivergentTotalError(NoFormulaError):
    """The integral or sum over one variable is infinite, or finite only under a condition."""


def list_nested_regions(
    support: Sequence[sp.Basic],
    variables: Sequence[sp.Symbol],
    assumptions: Assumptions,
    first: sp.Symbol | None = None,
) -> list[NestedRegion]:
    """Return `support` in each order of `variables` that starts with `first`, the best first.

    The best has no endpoint with cases, and the fewest with symbols other than the variables.
    """
    orders = (o for o in permutations(variables) if first in (None, o[0]))
    regions = (nest_region(support, order, assumptions) for order in islice(orders, _MAX_ORDERS))

    def count_complications(region: NestedRegion) -> tuple[int, int]:
        return (
            sum(endpoint.has(sp.Max, sp.Min) for endpoint in region.endpoints),
            sum(bool(endpoint.free_symbols - set(variables)) for endpoint in region.endpoints),
        )

    return sorted((region for region in regions if region is not None), key=count_complications)


def factorize_density(
    density: sp.Expr, regions: Sequence[NestedRegion], assumptions: Assumptions
) -> list[NamedFamily]:
    """Return the marginal of one variable, then each other's family given the earlier ones.

    The marginal is not normalized, so its total is that of `density`. The first of `regions` with
    closed forms is used. If none has them, the marginals contain integrals or sums.
    """
    fallback = None
    for region in regions:
        families = list(_iter_conditionals(density, region, assumptions))[::-1]
        if not any(family.density.has(sp.Integral, sp.Sum) for family, _ in families):
            return families
        fallback = fallback or families
    if fallback is None:
        raise NoFormulaError("has a support that could not be solved for one variable at a time")
    return fallback


def _iter_conditionals(
    density: sp.Expr, region: NestedRegion, assumptions: Assumptions
) -> Iterator[NamedFamily]:
    """Yield the families from the last variable to the first."""
    for index, span in reversed(list(enumerate(region.ranges))):
        x, earlier = span.variable, region.ranges[:index]
        outer = assumptions.add_conditions(*(c for other in earlier for c in other.support))
        pieces = split_piece(replace(span.pieces[0], density=density), x, outer)
        kernel = assemble_family(x, density, pieces, outer, (True, True))
        name = _identify_kernel(kernel, outer)
        if not index:
            yield kernel, name
            return
        if name is not None:
            family = build_named_family(name, x, outer)
            point = span.low if span.discrete else choose_interior_point(span.low, span.high)
            density = simplify((kernel.density / family.density).xreplace({x: point}), outer)
        else:
            density = _compute_total(kernel, outer)
            divided = tuple(replace(p, density=p.density / density) for p in kernel.pieces)
            family = replace(kernel, density=kernel.density / density, pieces=divided)
        yield family, name


def _identify_kernel(kernel: Family, assumptions: Assumptions) -> Law | None:
    """Return the name of the distribution that is proportional to `kernel`."""
    if len(kernel.pieces) > 1 or kernel.density.has(sp.Max, sp.Min, sp.Piecewise):
        return None
    return identify_distribution(kernel, assumptions, common_only=True)


def _compute_total(kernel: Family, assumptions: Assumptions) -> sp.Expr:
    """Return the total of `kernel`, which is valid except where a denominator is 0."""
    if atoms := list_atoms(kernel):
        return simplify(sp.Add(*(mass for _, mass in atoms)), assumptions)
    total, x, solver = sp.S.Zero, kernel.variable, Solver()
    for piece in kernel.pieces:
        if piece.is_point:
            total += piece.density.subs(x, piece.low)
            continue
        goal_type = DefiniteSum if piece.discrete else DefiniteIntegral
        goal: Goal[Any] = goal_type(piece.density, x, piece.low, piece.high, assumptions)
        is_nested = piece.density.has(sp.Integral, sp.Sum)
        if is_nested or (step := solver.try_solve(goal)) is None:
            total += build_unevaluated_integral(piece.density, Family(x, piece.density, (piece,)))
            continue
        if isinstance(step.value, Nonexistent):
            raise DivergentTotalError(f"must total 1, but its total over {x} diverges")
        conditions = assumptions.remove_implied_conditions(step.conditions)
        if required := [c for c in conditions if not isinstance(c, sp.Ne)]:
            stated = ", ".join(map(format_source, required))
            raise DivergentTotalError(
                f"must total 1, but its total over {x} is finite only where {stated}: "
                "restrict the parameters with --where"
            )
        total += remove_limit_cases(step.value)
    total = refine_branches(total, assumptions)
    return total if total.has(sp.Integral, sp.Sum) else simplify(total, assumptions)
