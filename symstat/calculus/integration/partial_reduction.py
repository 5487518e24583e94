"""Integrals without a closed form: evaluate the terms that have one, and keep the rest."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from itertools import chain

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.simplify import compute_cost
from symstat.algebra.subprocess_calls import call_in_subprocess
from symstat.calculus.integration.convergence import (
    ConvergenceRequirement,
    collect_conditions,
    is_convergent,
    list_endpoints,
)
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.monomials import (
    Monomial,
    convert_monomial,
    multiply_monomials,
    sum_monomials,
)
from symstat.calculus.integration.parts import DensitySubstitution, DivergenceProof, IntegralPart
from symstat.calculus.integration.substitutions import make_identity_branch
from symstat.calculus.integration.table import has_unsupported_factor
from symstat.calculus.integration.transformed_integrand import (
    compute_basic_integral,
    examine_convergence,
    find_period_center,
    list_changes,
    transform_integrand,
)

MAX_SUMMANDS = 12
_MAX_COST_RATIO = 1.5


def reduce_partially(
    g: sp.Expr,
    f: sp.Expr,
    interval: OpenInterval,
    assumptions: Assumptions,
    used_names: frozenset[str],
) -> tuple[IntegralPart, ...] | DivergenceProof:
    """Evaluate the terms with a closed form under the substitution for `f`.

    The others form one integral. If that is no shorter, the original integral is kept.
    """
    periodic = find_period_center(f, interval) is not None
    options = list_changes(g if periodic else None, f, interval, assumptions, used_names)
    first = next(options, ())
    integrable_options = (
        candidate
        for candidate in chain([first], options)
        if all(compute_basic_integral((), change, assumptions) is not None for change in candidate)
    )
    changes = next(integrable_options, first)
    outcomes = [examine_convergence(g, change, assumptions) for change in changes]
    if diverging := [proof for proof in outcomes if isinstance(proof, DivergenceProof)]:
        return diverging[0]
    examined = [part for part in outcomes if isinstance(part, IntegralPart)]
    requirements = tuple(requirement for part in examined for requirement in part.requirements)
    if not examined:
        requirements = require_bounded_exponential(g, interval)
        # With one branch nothing cancels, so the unevaluated terms converge if the integral does.
        if not requirements and [len(change.branches) for change in changes] == [1]:
            examined = [part for c in changes if (part := transform_integrand(g, c, assumptions))]
    parts = tuple(_evaluate_known_terms(part, assumptions, used_names) for part in examined)
    unevaluated_cost = sum(
        compute_cost(sum_monomials(p.unevaluated_terms) * convert_monomial(p.change.kernel))
        for p in parts
        if p.unevaluated_terms
    )
    is_decided = None not in outcomes or any(part.unevaluated_terms for part in parts)
    if (
        parts
        and is_decided
        and len(parts) == len(changes)
        and unevaluated_cost <= _MAX_COST_RATIO * compute_cost(g * f)
    ):
        return parts
    return build_unevaluated_part(g, f, interval, assumptions, requirements)


def build_unevaluated_part(
    g: sp.Expr,
    f: sp.Expr,
    interval: OpenInterval,
    assumptions: Assumptions,
    requirements: tuple[ConvergenceRequirement, ...],
) -> tuple[IntegralPart]:
    identity_branch, one = make_identity_branch(interval, assumptions), sp.S.One
    change = DensitySubstitution(
        (identity_branch,), (one,), ((identity_branch.substitute_inverse(f), one),)
    )
    return (
        IntegralPart(
            change, {((identity_branch.substitute_inverse(g), one),): one}, {}, requirements
        ),
    )


def require_bounded_exponential(
    g: sp.Expr, interval: OpenInterval
) -> tuple[ConvergenceRequirement, ...]:
    """Return conditions for `g` = exp(cx) to decay at each infinite endpoint.

    It then has a mean under any density.
    """
    rate = g.exp.diff(interval.variable) if isinstance(g, sp.exp) else interval.variable
    if rate.has(interval.variable) or rate.is_number:
        return ()
    return tuple(
        ConvergenceRequirement(
            endpoint, None, (sp.Lt(rate if endpoint.upper else -rate, 0, evaluate=False),)
        )
        for endpoint in list_endpoints(interval)
        if endpoint.point.is_infinite
    )


def _evaluate_known_terms(
    part: IntegralPart, assumptions: Assumptions, used_names: frozenset[str]
) -> IntegralPart:
    """Evaluate the terms of `part` from the table, or else by a second substitution."""
    assumptions = assumptions.add_conditions(*collect_conditions(part.requirements))
    change, basics, failed = part.change, {}, set[object]()
    u = change.image.variable
    for term in part.terms:
        integrand = multiply_monomials(term, change.kernel)
        if has_unsupported_factor(integrand, u) or not is_convergent(
            integrand, change.image, assumptions
        ):
            continue
        value = compute_basic_integral(term, change, assumptions)
        # Failure is caused by the sums in the denominator, so each set of them is tried once.
        divisors = frozenset(b for b, e in integrand if b.is_Add and e.is_negative) or integrand
        if value is None and len(part.terms) <= MAX_SUMMANDS and divisors not in failed:
            value = _integrate_by_resubstitution(integrand, change.image, assumptions, used_names)
            value = None if value is None else change.weight * value
            failed |= {divisors} if value is None else set()
        if value is not None:
            basics[term] = value
    if len(basics) < len(part.terms):
        # A hypergeometric function is no improvement if an unevaluated integral remains.
        basics = {term: value for term, value in basics.items() if not value.has(sp.hyper)}
    return replace(part, basic_integrals=basics)


@lru_cache(maxsize=512)
def _integrate_by_resubstitution(
    term: Monomial, image: OpenInterval, assumptions: Assumptions, used_names: frozenset[str]
) -> sp.Expr | None:
    for changes in list_changes(
        None, convert_monomial(term), image, assumptions, used_names | {image.variable.name}
    ):
        values = [compute_basic_integral((), change, assumptions) for change in changes]
        if None not in values:
            return sp.Add(*values)
    return _integrate_with_sympy(convert_monomial(term), image)


def _integrate_with_sympy(integrand: sp.Expr, image: OpenInterval) -> sp.Expr | None:
    """Call SymPy, which is slow and extends the table only on parameter-free rational functions."""
    u = image.variable
    rational = integrand.xreplace({sp.cos(u): u, sp.sin(u): u + 1}).is_rational_function(u)
    if not rational or image.build_integral(integrand).free_symbols:
        return None
    try:
        value = call_in_subprocess(sp.integrate, integrand, (u, *image.endpoints), seconds=2)
    except ComputationAbortedError:
        return None
    return None if value.has(sp.Integral, sp.RootSum, sp.I, sp.nan, sp.zoo, sp.oo) else value
