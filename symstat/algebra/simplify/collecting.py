"""Grouping of a formula by special functions, with completed squares left unexpanded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import (
    Atom,
    align_gammas,
    map_generators,
    split_powers,
    unwrap_atoms,
)
from symstat.algebra.rational_functions import (
    RationalFunction,
    decompose_rational,
    factorize_polynomial,
    list_generators,
    wrap_polynomial,
)
from symstat.algebra.sample import Summary
from symstat.algebra.simplify.core import simplify
from symstat.algebra.simplify.printed_width import compute_cost

_MAX_REARRANGED_COST = 30


def iter_completed_squares(value: sp.Expr, assumptions: Assumptions) -> Iterator[sp.Expr]:
    """Yield `value` with its gamma functions aligned, and with a square in digammas completed.

    Such a square arises from the second moment of a logarithm.
    """
    lowest = align_gammas(value, min)
    yield from dict.fromkeys((lowest, align_gammas(value, max)))
    if (root := _find_square_base(lowest, assumptions)) is None:
        return
    for square_base in dict.fromkeys((_absorb_digamma_shifts(root, assumptions), root)):
        pivot = next(gen for gen in list_generators(square_base) if _is_pivot(gen))
        anchors = [
            gen.args[1] for gen in list_generators(square_base) if isinstance(gen, sp.polygamma)
        ]
        aligned = map_generators(lowest, partial(_shift_to_anchor, anchors))
        coefficient = square_base.coeff(pivot)
        if coefficient.is_Rational and coefficient != 0:
            yield aligned.xreplace(
                {pivot: (Atom(square_base) - (square_base - coefficient * pivot)) / coefficient}
            )


def _is_pivot(gen: sp.Expr) -> bool:
    return bool(gen == sp.EulerGamma or (isinstance(gen, sp.polygamma) and gen.args[0] == 0))


def _find_square_base(value: sp.Expr, assumptions: Assumptions) -> sp.Expr | None:
    """Return ψ + b/2a if `value` is aψ² + bψ + c in a digamma function or in Euler's constant."""
    fraction, gens = decompose_rational(value)
    pivots = sorted(
        (k for k, gen in enumerate(gens) if _is_pivot(gen)), key=lambda k: gens[k].is_number
    )
    for k in pivots:
        if fraction.numerator.degree(k) == 2 and not any(f.degree(k) for f in fraction.denominator):
            square, linear = (fraction.numerator.coeff_wrt(k, degree) for degree in (2, 1))
            shift = (wrap_polynomial(linear) * wrap_polynomial(2 * square) ** -1).cancel_factors()
            special = [j for j, gen in enumerate(gens) if _is_special_function(gen)]
            if linear and not any(f.degree(j) for f in shift.denominator for j in special):
                root = gens[k] + sp.Add(
                    *(c * s for c, s in _list_special_terms(shift, gens, special, assumptions))
                )
                return -root if gens[k].is_number and root.as_coeff_Add()[0] < 0 else root
    return None


def _absorb_digamma_shifts(total: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite ψ(z) + 1/z as ψ(z + 1), and so on, if only a number remains beside the functions."""
    digammas = [gen for gen in list_generators(total) if _is_pivot(gen) and not gen.is_number]
    for steps in product((0, 1, -1, 2), repeat=len(digammas)) if len(digammas) <= 2 else ():
        anchors = [gen.args[1] + step for gen, step in zip(digammas, steps, strict=True)]
        shifted_terms = sp.Add.make_args(
            sp.expand_mul(map_generators(total, partial(_shift_to_anchor, anchors)))
        )
        special = sp.Add(
            *(
                term
                for term in shifted_terms
                if any(map(_is_special_function, list_generators(term)))
            )
        )
        remainder, _ = decompose_rational(sp.Add(*shifted_terms) - special)
        if (
            remainder.numerator.is_ground
            and not remainder.denominator
            and all(map(assumptions.is_positive, anchors))
        ):
            return special + remainder.numerator.as_expr()
    return total


def _shift_to_anchor(anchors: list[sp.Expr], gen: sp.Expr) -> sp.Expr:
    """Rewrite a polygamma `gen` in terms of its value at an anchor that differs by an integer."""
    for anchor in anchors if isinstance(gen, sp.polygamma) else ():
        steps = sp.expand(anchor - gen.args[1])
        if steps.is_Integer and steps != 0:
            marker, select_anchor = sp.Dummy(), max if steps > 0 else min
            anchor_value = sp.polygamma(gen.args[0], anchor)
            return align_gammas(gen + marker * anchor_value, select_anchor).xreplace({marker: 0})
    return gen


def group_by_special_functions(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return `value` with one term for each product of special functions.

    Terms with equal coefficients are merged, and common factors are extracted.
    """
    atoms = {gen: sp.Dummy() for gen in list_generators(value) if isinstance(gen, Atom)}
    fraction, gens = decompose_rational(split_powers(value.xreplace(atoms), assumptions))
    if any(
        isinstance(gen, Atom) and gen.args[0].is_Pow and gen.args[0].base.is_Add for gen in gens
    ):
        # A second pass expands the sums that the powers of a root produce.
        reciprocals = (factor.as_expr(*gens) ** -k for factor, k in fraction.denominator.items())
        first_pass = unwrap_atoms(sp.Mul(fraction.numerator.as_expr(*gens), *reciprocals))
        fraction, gens = decompose_rational(split_powers(first_pass, assumptions))
    unmasking = {
        dummy: atom if atom.args[0].is_Symbol else atom.args[0] for atom, dummy in atoms.items()
    }
    special = [k for k, gen in enumerate(gens) if gen in unmasking or _is_special_function(gen)]
    return combine_special_terms(
        _list_special_terms(fraction, gens, special, assumptions)
    ).xreplace(unmasking)


def _list_special_terms(
    fraction: RationalFunction, gens: list[sp.Expr], special: list[int], assumptions: Assumptions
) -> list[tuple[sp.Expr, sp.Expr]]:
    """Return (coefficient in lowest terms, product) for each product of special generators."""
    parts: dict[tuple[int, ...], dict[tuple[int, ...], object]] = defaultdict(dict)
    for powers, number in fraction.numerator.items():
        ordinary_powers = tuple(0 if k in special else power for k, power in enumerate(powers))
        parts[tuple(powers[k] for k in special)][ordinary_powers] = number
    terms = []
    for powers, part in parts.items():
        numerator = fraction.numerator.ring.from_dict(part)
        coefficient = _build_factored_form(
            RationalFunction(numerator, fraction.denominator).cancel_factors(), gens, assumptions
        )
        functions = sp.Mul(*(gens[k] ** power for k, power in zip(special, powers, strict=True)))
        terms.append((coefficient, unwrap_atoms(functions)))
    return terms


def _is_special_function(gen: sp.Expr) -> bool:
    inner = gen.args[0] if isinstance(gen, Atom) else gen
    return bool(inner.is_Function or inner.is_NumberSymbol) and not isinstance(inner, Summary)


def _build_factored_form(
    fraction: RationalFunction, gens: list[sp.Expr], assumptions: Assumptions
) -> sp.Expr:
    """Return `fraction` as a product of its factors."""
    number, factors = factorize_polynomial(fraction.numerator)
    result = [sp.Rational(number.numerator, number.denominator)]
    for factor, power in (*factors, *((f, -k) for f, k in fraction.denominator.items())):
        factor_expr = unwrap_atoms(factor.as_expr(*gens))
        if factor_expr.is_Add and len(factor) <= 3 and assumptions.is_negative(factor_expr):
            factor_expr, result = -factor_expr, [*result, sp.Integer(-1) ** power]
        result.append(
            (simplify(factor_expr, assumptions) if 2 < len(factor) <= 12 else factor_expr) ** power
        )
    return sp.Mul(*result)


def combine_special_terms(terms: list[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """Return Σ coefficient·special, with common factors extracted and equal coefficients merged."""
    terms = [(coefficient, special) for coefficient, special in terms if coefficient != 0]
    if len(terms) <= 1:
        return sp.Add(*(coefficient * special for coefficient, special in terms))
    powers = [(c * s).as_coeff_Mul()[1].as_powers_dict() for c, s in terms]
    shared = sp.S.One
    for base in dict.fromkeys(b for entry in powers for b in entry if b != 1):
        exponents = [sp.S(entry.get(base, 0)) for entry in powers]
        if all(e.is_Rational for e in exponents):
            shared *= base ** (min(exponents) if min(exponents) > 0 else min(max(exponents), 0))
        elif len(set(exponents)) == 1:
            shared *= base ** exponents[0]
    groups: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for coefficient, special in terms:
        quotient = coefficient * special / shared
        special_factor = sp.Mul(
            *(
                f
                for f in sp.Mul.make_args(quotient)
                if f.is_Number or special.has(f.as_base_exp()[0])
            )
        )
        groups[quotient / special_factor].append(special_factor)
    total = sp.Add(
        *(
            weight * _extract_numeric_factor(sp.Add(*entry), weight != 1)
            for weight, entry in groups.items()
        )
    )
    return shared * _extract_numeric_factor(total, shared != 1)


def _extract_numeric_factor(total: sp.Expr, is_enabled: bool) -> sp.Expr:
    """Factor a number out of the sum `total`, if `is_enabled` and the result is shorter."""
    terms = sp.Add.make_args(total)
    numbers = dict.fromkeys(term.as_coeff_Mul()[0] for term in terms)
    if not is_enabled or len(terms) == 1:
        return total
    forms = (sp.Mul(n, sp.Add(*(t / n for t in terms)), evaluate=False) for n in numbers if n != 1)
    return min(total, *forms, total, key=compute_cost)


def collect_special_functions(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Group `value` by special functions, as papers do, unless another form is much shorter.

    Grouping is also much faster than simplification, so a long value is grouped first.
    """
    special = value.has(sp.polygamma, sp.EulerGamma, sp.zeta, Atom)
    if value.has(Summary, sp.Piecewise) or not (
        special or compute_cost(value) > 2 * _MAX_REARRANGED_COST
    ):
        return simplify(value, assumptions)
    best = min(
        (
            group_by_special_functions(form, assumptions)
            for form in iter_completed_squares(value, assumptions)
        ),
        key=compute_cost,
    )
    if best.has(Atom) or compute_cost(best) > _MAX_REARRANGED_COST * (1 if special else 3):
        return best
    other = simplify(best, assumptions)
    return other if compute_cost(other) < compute_cost(best) * (0.85 if special else 1) else best
