"""Simplification with named passes around the default simplification."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import Atom
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.algebra.simplify.collecting import collect_special_functions
from symstat.algebra.simplify.core import factor_with_signs, simplify
from symstat.algebra.simplify.logarithms import cancel_logarithms
from symstat.algebra.simplify.printed_width import compute_cost
from symstat.algebra.simplify.special_functions import (
    align_bessel_orders,
    align_incomplete_gammas,
    list_identity_forms,
    reduce_to_elementary,
    reflect_polygammas,
    rewrite_erf_as_phi,
    shift_gammas_past_poles,
)
from symstat.algebra.sums import apply_outside_summaries, rewrite_as_means, split_sums, sum_over

# A pass returns one equal expression. An optional pass yields any number of them.
SimplificationPass: TypeAlias = Callable[[sp.Expr, Assumptions], sp.Expr]
OptionalPass: TypeAlias = Callable[[sp.Expr, Assumptions], Iterable[sp.Expr]]

_MAX_SPLIT_COST = 120


def apply_passes(
    expr: sp.Expr,
    assumptions: Assumptions,
    passes: Sequence[SimplificationPass] = (simplify,),
    optional_passes: Sequence[OptionalPass] = (),
) -> sp.Expr:
    """Apply `passes` in order, then each of `optional_passes` if its simplified result is shorter.

    The optional passes are skipped while `expr` contains an `Atom`, which they would expand.
    """
    for rewrite in passes:
        expr = rewrite(expr, assumptions)
    for list_forms in () if expr.has(Atom) else optional_passes:
        expr = min(
            (expr, *(simplify(form, assumptions) for form in list_forms(expr, assumptions))),
            key=compute_cost,
        )
    return expr


def simplify_logarithms(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `expr` after logarithms and exponentials have cancelled."""
    return apply_passes(expr, assumptions, (cancel_logarithms, simplify))


def simplify_sample_sums(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `expr`, with its sums over the sample expanded if that is shorter."""
    if any(map(_is_standardized_sum, expr.atoms(SampleSum))):
        # The means cancel as symbols, far faster than after expanding each into raw sums.
        means = rewrite_as_means(expr.replace(SampleSum, sum_over))
        expr = apply_outside_summaries(lambda e: factor_with_signs(e, assumptions), means)
    return apply_passes(expr, assumptions, optional_passes=(_list_split_sums,))


def _is_standardized_sum(total: SampleSum) -> bool:
    """Return whether `total` has several terms, each divided by a function of sample means."""
    return bool(total.term.is_Add) and all(
        any(f.is_Pow and f.exp.is_negative and f.has(SampleMean) for f in sp.Mul.make_args(term))
        for term in total.term.args
    )


def simplify_factors(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify each factor, base and exponent of `expr` separately, which keeps its structure."""
    factors = (
        simplify(f.base, assumptions) ** simplify(f.exp, assumptions)
        if f.is_Pow
        else simplify(f, assumptions)
        for f in sp.Mul.make_args(expr)
    )
    return sp.Mul(*factors)


@lru_cache(maxsize=2048)
def simplify_special_functions(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `expr` by identities of special functions, leaving no pole of Γ within
    `assumptions`.
    """
    if not expr.args:
        return expr
    if unevaluated := [g for g in list_generators(expr) if isinstance(g, sp.Integral | sp.Sum)]:
        masks = {part: Atom(sp.Symbol(f"open{k}")) for k, part in enumerate(unevaluated)}
        masked = simplify_special_functions(expr.xreplace(masks), assumptions)
        return masked.xreplace({mask: part for part, mask in masks.items()})
    passes = (
        reduce_to_elementary,
        rewrite_erf_as_phi,
        align_bessel_orders,
        shift_gammas_past_poles,
        collect_special_functions,
    )
    optional_passes = (list_identity_forms, reflect_polygammas, align_incomplete_gammas)
    return apply_passes(expr, assumptions, passes, optional_passes)


def _list_split_sums(expr: sp.Expr, _: Assumptions) -> Iterator[sp.Expr]:
    if compute_cost(expr) < _MAX_SPLIT_COST:
        yield split_sums(expr)
