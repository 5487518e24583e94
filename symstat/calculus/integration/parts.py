"""The records of a reduced integral, and the merging of adjacent parts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp

from symstat.algebra.equations import factor_rational
from symstat.calculus.integration.convergence import (
    ConvergenceRequirement,
    EndpointDivergence,
)
from symstat.calculus.integration.inversion import MonotoneBranch, OpenInterval
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialSum,
    convert_monomial,
    merge_like_terms,
)
from symstat.records import record


@record
class DensitySubstitution:
    """Along each branch, f(x) dx is its weight times the kernel, du."""

    branches: tuple[MonotoneBranch, ...]
    weights: tuple[sp.Expr, ...]
    kernel: Monomial

    @property
    def image(self) -> OpenInterval:
        return self.branches[0].image

    @property
    def weight(self) -> sp.Expr:
        return sp.Add(*self.weights)

    @property
    def density(self) -> sp.Expr:
        return self.weight * convert_monomial(self.kernel)


@record
class IntegralPart:
    """g in the new variable, averaged over the branches, and the basic integrals that are known.

    `basic_integrals` maps a monomial to its integral against the density. The terms without one
    form a single unevaluated integral. `symmetric` means that odd terms cancelled between the
    branches.
    """

    change: DensitySubstitution
    terms: MonomialSum
    basic_integrals: Mapping[Monomial, sp.Expr]
    requirements: tuple[ConvergenceRequirement, ...] = ()
    symmetric: bool = False

    @property
    def unevaluated_terms(self) -> MonomialSum:
        return {term: c for term, c in self.terms.items() if term not in self.basic_integrals}


@record
class DivergenceProof:
    branch: MonotoneBranch
    witness: EndpointDivergence


def merge_adjacent_parts(parts: Sequence[IntegralPart]) -> list[IntegralPart]:
    """Merge `parts` on adjacent intervals with the same kernel into one with several branches."""
    merged_parts: list[IntegralPart] = []
    for part in parts:
        last = merged_parts[-1] if merged_parts else None
        if last is None or not _can_merge(last, part):
            merged_parts.append(part)
            continue
        a, b = last.change, part.change
        change = DensitySubstitution(a.branches + b.branches, a.weights + b.weights, a.kernel)
        fractions = [(p, factor_rational(p.change.weight / change.weight)) for p in (last, part)]
        terms = merge_like_terms(
            (t, fraction * c) for p, fraction in fractions for t, c in p.terms.items()
        )
        basics = {
            t: v / fraction
            for p, fraction in fractions
            for t, v in p.basic_integrals.items()
            if t in terms
        }
        cancels = a.weights == b.weights and any(term not in terms for term in part.terms)
        merged_parts[-1] = IntegralPart(
            change, terms, basics, last.requirements + part.requirements, cancels
        )
    return merged_parts


def _can_merge(first: IntegralPart, second: IntegralPart) -> bool:
    a, b = first.change, second.change
    adjacent = a.branches[-1].source.high == b.branches[0].source.low
    changed = not any(branch.is_identity for branch in (*a.branches, *b.branches))
    return adjacent and changed and (a.image, a.kernel) == (b.image, b.kernel)
