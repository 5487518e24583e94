"""The default simplification: the shortest of a few rearrangements that are all fast to compute."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError, check_deadline
from symstat.algebra.display_nodes import Inert
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.normal_form import (
    align_gammas,
    map_generators,
    rewrite_as_gammas,
    split_powers,
    unwrap_atoms,
)
from symstat.algebra.rational_functions import (
    decompose_rational,
    list_generators,
)
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sample import SampleMean, SampleSum, SampleVariance, Summary
from symstat.algebra.simplify.logarithms import combine_logarithms
from symstat.algebra.simplify.printed_width import compute_cost
from symstat.algebra.simplify.rational_forms import MAX_SIGNED_COST, RationalForms
from symstat.algebra.sums import center_sums, rewrite_as_means, rewrite_as_sums

_MAX_TERMS = 400
_OPAQUE_TYPES = (Summary, Indicator, Inert, Law, sp.Integral, sp.Sum, sp.Derivative, sp.Subs)


@lru_cache(maxsize=8192)
def simplify(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return the shortest of a few forms equal to `expr`. A matrix is simplified entrywise."""
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(lambda entry: simplify(entry, assumptions))
    if not expr.args or not isinstance(expr, sp.Expr) or expr.has(sp.oo, -sp.oo, sp.nan, sp.zoo):
        return expr
    if all(map(_is_monomial_factor, sp.Mul.make_args(expr))):
        return expr
    check_deadline()
    expr = refine_branches(expr, assumptions)
    starts = dict.fromkeys(
        _simplify_arguments(start, assumptions) for start in _list_initial_forms(expr, assumptions)
    )
    forms = [
        form for start in starts for form in (*_list_rational_forms(start, assumptions), start)
    ]
    return min(
        (_combine_powers(form, assumptions) for form in dict.fromkeys(forms)), key=compute_cost
    )


def factor_with_signs(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return only the factored form among those that `simplify` compares, which is faster."""
    form = next(_list_rational_forms(expr, assumptions), expr)
    return _combine_powers(form, assumptions)


def _is_monomial_factor(factor: sp.Expr) -> bool:
    base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
    return bool(factor.is_Rational or (base.is_Symbol and exponent.is_Integer))


def _list_initial_forms(expr: sp.Expr, assumptions: Assumptions) -> Iterator[sp.Expr]:
    yield expr
    if expr.has(sp.log):
        yield expand_log(expr, assumptions)
    if expr.has(SampleSum, SampleMean, SampleVariance):
        yield rewrite_as_means(expr)
        yield rewrite_as_sums(expr)
        if any(not summary.term.is_Symbol for summary in expr.atoms(Summary)):
            yield center_sums(expr)
    if (
        sum(
            isinstance(g, sp.factorial | sp.binomial | sp.beta | sp.gamma)
            for g in list_generators(expr)
        )
        > 1
    ):
        # Only if the poles of Γ, which a binomial coefficient does not have, all cancel.
        aligned = align_gammas(rewrite_as_gammas(expr))
        if not expr.has(sp.binomial, sp.RisingFactorial) or not aligned.has(sp.gamma):
            yield aligned


def _simplify_arguments(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    def simplify_generator(gen: sp.Expr) -> sp.Expr:
        if not gen.args or isinstance(gen, _OPAQUE_TYPES):
            return gen
        if isinstance(gen, sp.Piecewise):
            return sp.Piecewise(
                *((simplify(v, assumptions.add_conditions(c)), c) for v, c in gen.args)
            )
        args = tuple(simplify(arg, assumptions) for arg in gen.args)
        return gen if args == gen.args else gen.func(*args)

    return map_generators(expr, simplify_generator)


def _list_rational_forms(expr: sp.Expr, assumptions: Assumptions) -> Iterator[sp.Expr]:
    if len(list_generators(expr)) == 1 and expr == list_generators(expr)[0] and not expr.is_Pow:
        return
    for aligned in dict.fromkeys(align_gammas(expr, select_anchor) for select_anchor in (min, max)):
        try:
            fraction, gens = decompose_rational(split_powers(aligned, assumptions))
        except ComputationAbortedError:
            continue
        if len(fraction.numerator) <= _MAX_TERMS:
            forms = RationalForms(gens, assumptions)
            yield unwrap_atoms(forms.build_factored(fraction))
            if len(fraction.numerator) > 1:
                yield unwrap_atoms(forms.build_grouped(fraction))
            if 1 < len(fraction.numerator) <= 4:
                yield unwrap_atoms(forms.build_termwise(fraction))
    if expr.is_Add and len(expr.args) <= 8:
        yield sp.Add(*(simplify(term, assumptions) for term in expr.args))
    elif expr.is_Mul and any(factor.is_Add for factor in expr.args):
        yield sp.Mul(*(simplify(factor, assumptions) for factor in expr.args))


@lru_cache(maxsize=8192)
def _combine_powers(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Merge powers of one base; combine equal powers and logarithms where that is shorter."""
    if expr.is_Add:
        total = sp.Add(*(_combine_powers(term, assumptions) for term in expr.args))
        return min(total, combine_logarithms(total, assumptions), key=compute_cost)
    if expr.is_Pow and expr.exp.is_Integer and (expr.base.is_Add or expr.base.is_Mul):
        return _combine_powers(expr.base, assumptions) ** expr.exp
    if not expr.is_Mul:
        return expr
    exponents: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for factor in expr.args:
        base, exponent = (factor, sp.S.One) if factor.is_Rational else factor.as_base_exp()
        exponents[_combine_powers(base, assumptions) if base.is_Add else base].append(exponent)
    powers = [
        (
            base,
            simplify(sp.Add(*base_exponents), assumptions)
            if len(base_exponents) > 1
            else base_exponents[0],
        )
        for base, base_exponents in exponents.items()
    ]
    merged = sp.Mul(*(base**exponent for base, exponent in powers))
    symbolic = any(not exponent.is_Rational for _, exponent in powers)
    by_exponent = _combine_equal_exponents(powers, assumptions) if symbolic else merged
    return min(merged, by_exponent, _absorb_minus_sign(merged, assumptions), key=compute_cost)


def _combine_equal_exponents(
    powers: list[tuple[sp.Expr, sp.Expr]], assumptions: Assumptions
) -> sp.Expr:
    bases: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    others = []
    for base, exponent in powers:
        if exponent.is_Rational or base is sp.E or not assumptions.is_nonnegative(base):
            others.append(base**exponent)
        elif -exponent in bases:
            bases[-exponent].append(1 / base)
        else:
            bases[exponent].append(base)
    for exponent, equal_power_bases in bases.items():
        side = -1 if len(equal_power_bases) > 1 and exponent.could_extract_minus_sign() else 1
        base = (
            simplify(sp.Mul(*equal_power_bases) ** side, assumptions)
            if len(equal_power_bases) > 1
            else equal_power_bases[0]
        )
        others.append(base ** (side * exponent))
    return sp.Mul(*others)


def _absorb_minus_sign(product: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite −(a − b)/c as (b − a)/c, unless a − b is known to be positive."""
    if product.is_Mul and product.could_extract_minus_sign():
        for factor in product.args:
            mixed = factor.is_Add and any(t.could_extract_minus_sign() for t in factor.args)
            if mixed and (
                compute_cost(factor) > MAX_SIGNED_COST or not assumptions.is_nonnegative(factor)
            ):
                return sp.Mul(*(f for f in product.args if f != factor), -1) * -factor
    return product
