"""An integrand under each candidate substitution: its terms, convergence and table values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.simplify.powers import merge_powers
from symstat.calculus.integration.convergence import (
    ConvergenceOutcome,
    ConvergenceRequirement,
    EndpointDivergence,
    analyze_convergence,
)
from symstat.calculus.integration.inversion import MonotoneBranch, OpenInterval
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    MonomialSum,
    merge_like_terms,
    multiply_monomials,
)
from symstat.calculus.integration.parts import DensitySubstitution, DivergenceProof, IntegralPart
from symstat.calculus.integration.substitutions import Substitution, iter_substitutions
from symstat.calculus.integration.table import integrate_monomial
from symstat.calculus.pushforward import compute_pushforward


def list_changes(
    g: sp.Expr | None,
    f: sp.Expr,
    interval: OpenInterval,
    assumptions: Assumptions,
    used_names: frozenset[str],
) -> Iterator[tuple[DensitySubstitution, ...]]:
    """Yield the substitutions that the density `f` suggests, then those of its product with `g`."""

    def iter_hints() -> Iterator[sp.Expr]:
        yield f
        if g is not None:
            exponentials = [factor for factor in sp.Mul.make_args(g * f) if factor.func == sp.exp]
            yield sp.exp(sp.Add(*(e.exp for e in exponentials))) * (g * f / sp.Mul(*exponentials))

    center = find_period_center(f if g is None else g * f, interval)
    if center is not None:
        interval = OpenInterval(interval.variable, center - sp.pi, center + sp.pi)
    for substitution in iter_substitutions(iter_hints(), interval, assumptions, used_names):
        try:
            changes = _transform_density(f, substitution, assumptions)
        except ComputationAbortedError:
            continue
        yield changes


def find_period_center(integrand: sp.Expr, interval: OpenInterval) -> sp.Expr | None:
    """Return the center to which a full period may be moved, if x occurs only in sinusoids."""
    x = interval.variable
    if interval.high - interval.low != 2 * sp.pi:
        return None
    sinusoids = [
        sinusoid for sinusoid in sp.ordered(integrand.atoms(sp.cos, sp.sin)) if sinusoid.has(x)
    ]
    if not sinusoids or integrand.xreplace({sinusoid: sp.Dummy() for sinusoid in sinusoids}).has(x):
        return None
    frequencies = [sinusoid.args[0].diff(x) for sinusoid in sinusoids]
    if not all(frequency.is_Integer for frequency in frequencies):
        return None
    inner = [
        sinusoid
        for sinusoid in sinusoids
        if any(p.has(sinusoid) for p in integrand.atoms(sp.exp, sp.Pow))
    ]
    angle = (inner or sinusoids)[0].args[0]
    # The table is in cosines, and a sine is a cosine about its maximum.
    peak_phase = (
        sp.pi / 2 if all(isinstance(sinusoid, sp.sin) for sinusoid in inner or sinusoids) else 0
    )
    return (peak_phase - angle.xreplace({x: 0})) / angle.diff(x)


@lru_cache(maxsize=1024)
def _transform_density(
    f: sp.Expr, substitution: Substitution, assumptions: Assumptions
) -> tuple[DensitySubstitution, ...]:
    """Return the density `f` under `substitution`, grouping the branches with the same kernel."""
    changes: dict[tuple[OpenInterval, Monomial], DensitySubstitution] = {}
    for branch in substitution:
        weight, kernel = _create_expander(branch, assumptions).factor_monomial(
            compute_pushforward(f, branch)
        )
        previous = changes.get((branch.image, kernel), DensitySubstitution((), (), kernel))
        weights = (*previous.weights, rewrite_as_gammas(weight))
        changes[branch.image, kernel] = DensitySubstitution(
            (*previous.branches, branch), weights, kernel
        )
    return tuple(changes.values())


def _create_expander(branch: MonotoneBranch, assumptions: Assumptions) -> MonomialExpander:
    return MonomialExpander(branch.image.variable, branch.image.extend_assumptions(assumptions))


@lru_cache(maxsize=1024)
def transform_integrand(
    g: sp.Expr, change: DensitySubstitution, assumptions: Assumptions
) -> IntegralPart | None:
    """Return `g` as monomials in the new variable, or None if the expansion is too large."""
    first = change.branches[0]
    try:
        terms = _average_over_branches(g, change, assumptions)
        first_branch_terms = _create_expander(first, assumptions).expand_terms(
            first.substitute_inverse(g)
        )
    except ComputationAbortedError:
        return None
    # An imaginary unit means that a logarithm was split at a base not known to be negative.
    if any(coefficient.has(sp.I) for coefficient in terms.values()):
        return None
    return IntegralPart(
        change,
        terms,
        {},
        (),
        len(change.branches) > 1 and not set(first_branch_terms) <= set(terms),
    )


@lru_cache(maxsize=1024)
def examine_convergence(
    g: sp.Expr, change: DensitySubstitution, assumptions: Assumptions
) -> IntegralPart | DivergenceProof | None:
    """Return the part for `g`, if convergence is decided on each branch before odd terms cancel."""
    part = transform_integrand(g, change, assumptions)
    if part is None:
        return None
    outcomes = [
        _analyze_branch(g, branch, change.kernel, assumptions) for branch in change.branches
    ]
    requirements: list[ConvergenceRequirement] = []
    for branch, outcome in zip(change.branches, outcomes, strict=True):
        if isinstance(outcome, EndpointDivergence):
            return DivergenceProof(branch, outcome)
        requirements += outcome or ()
    return (
        None if None in outcomes else replace(part, requirements=tuple(dict.fromkeys(requirements)))
    )


def _analyze_branch(
    g: sp.Expr, branch: MonotoneBranch, kernel: Monomial, assumptions: Assumptions
) -> ConvergenceOutcome:
    terms = _create_expander(branch, assumptions).expand_terms(branch.substitute_inverse(g))
    return analyze_convergence(
        {multiply_monomials(m, kernel): c for m, c in terms.items()}, branch.image, assumptions
    )


def _average_over_branches(
    g: sp.Expr, change: DensitySubstitution, assumptions: Assumptions
) -> MonomialSum:
    fractions = [weight / change.weight for weight in change.weights]
    expander = _create_expander(change.branches[0], assumptions)
    return expander.reduce_terms(
        merge_like_terms(
            (term, fraction * coefficient)
            for branch, fraction in zip(change.branches, fractions, strict=True)
            for term, coefficient in expander.expand_terms(branch.substitute_inverse(g)).items()
        )
    )


def evaluate_part(
    part: IntegralPart, assumptions: Assumptions, allow_special: bool
) -> IntegralPart | None:
    basics = {}
    for term in sorted(
        part.terms,
        key=lambda term: _rank_by_difficulty(multiply_monomials(term, part.change.kernel)),
    ):
        value = compute_basic_integral(term, part.change, assumptions, allow_special)
        if value is None:
            return None
        basics[term] = value
    return replace(part, basic_integrals={term: basics[term] for term in part.terms})


def _rank_by_difficulty(term: Monomial) -> tuple[int, int]:
    """Return a sort key: first the term most likely to fail, by divisor count, then factor
    count.
    """
    return -sum(bool(e.is_negative) for b, e in term if not isinstance(b, sp.exp)), -len(term)


def compute_basic_integral(
    term: Monomial,
    change: DensitySubstitution,
    assumptions: Assumptions,
    allow_special: bool = True,
) -> sp.Expr | None:
    """Return the integral of the monomial `term` against the density in the new variable."""
    value = integrate_monomial(
        multiply_monomials(term, change.kernel), change.image, assumptions, allow_special
    )
    if value is None:
        return None
    return sp.Add(*(merge_powers(change.weight * v, assumptions) for v in sp.Add.make_args(value)))
