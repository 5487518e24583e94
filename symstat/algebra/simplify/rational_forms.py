"""Factored, grouped and termwise forms of a rational function of generators."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.normal_form import (
    Atom,
    unwrap_atoms,
)
from symstat.algebra.rational_functions import (
    Polynomial,
    RationalFunction,
    factorize_polynomial,
    wrap_polynomial,
)
from symstat.algebra.simplify.printed_width import compute_cost

# The sign of a longer sum is not examined.
MAX_SIGNED_COST = 24


class RationalForms:
    """Builds equal forms of a fraction whose ring variables represent `gens`."""

    def __init__(self, gens: list[sp.Expr], assumptions: Assumptions) -> None:
        self.gens, self.assumptions = gens, assumptions
        # The indices of functions and of constants such as π, by which terms are grouped.
        self.special = [k for k, gen in enumerate(gens) if not gen.is_Symbol]
        self._form_cache: dict[Polynomial, sp.Expr] = {}
        self._depth = 0

    def build_factored(self, fraction: RationalFunction) -> sp.Expr:
        constant, factors = factorize_polynomial(fraction.numerator)
        denominator_powers = ((factor, -k) for factor, k in fraction.denominator.items())
        return self._build_product(constant, (*factors, *denominator_powers))

    def _build_product(self, constant: Any, powers: Iterable[tuple[Polynomial, int]]) -> sp.Expr:
        number, parts = sp.Rational(constant.numerator, constant.denominator), []
        for factor, k in powers:
            factor_expr = self.build_polynomial(factor)
            if factor_expr.is_Add and _should_negate(unwrap_atoms(factor_expr), self.assumptions):
                factor_expr, number = self.build_polynomial(-factor), number * (-1) ** abs(k)
            parts.append(factor_expr**k)
        return sp.Mul(number, *parts)

    def build_polynomial(self, poly: Polynomial) -> sp.Expr:
        if poly not in self._form_cache:
            self._depth += 1
            self._form_cache[poly] = self._build_shortest(
                poly, max_variants=3 if self._depth == 1 else 1
            )
            self._depth -= 1
        return self._form_cache[poly]

    def _build_shortest(self, poly: Polynomial, max_variants: int) -> sp.Expr:
        """Return the shortest of `poly` expanded, collected in one variable, or as a square."""
        forms: list[sp.Expr | None] = [self._build_expanded(poly)]
        if 2 < len(poly) <= 40:
            degrees = poly.degrees()
            used = [k for k, degree in enumerate(degrees) if degree]
            special = [k for k in used if k in self.special]
            if len(used) > 1:
                forms += [
                    self._build_collected(poly, [k]) for k in (special or used)[:max_variants]
                ]
            forms += [self._complete_square(poly, k) for k in used if degrees[k] == 2][
                : min(max_variants, 2)
            ]
        return min((form for form in forms if form is not None), key=compute_cost)

    def _build_expanded(self, poly: Polynomial) -> sp.Expr:
        return (
            self.gens[poly.ring.gens.index(poly)] if poly.is_generator else poly.as_expr(*self.gens)
        )

    def _partition_terms(self, poly: Polynomial, indices: list[int]) -> list[Polynomial]:
        parts: dict[tuple[int, ...], Polynomial] = defaultdict(dict)
        for monomial, coefficient in poly.items():
            parts[tuple(monomial[k] for k in indices)][monomial] = coefficient
        return [poly.ring.from_dict(part) for part in parts.values()]

    def _build_collected(self, poly: Polynomial, indices: list[int]) -> sp.Expr | None:
        parts = self._partition_terms(poly, indices)
        return (
            sp.Add(*(self.build_factored(wrap_polynomial(part)) for part in parts))
            if parts[1:]
            else None
        )

    def _complete_square(self, poly: Polynomial, k: int) -> sp.Expr | None:
        variable = poly.ring.gens[k]
        square, linear = (poly.coeff_wrt(k, degree) for degree in (2, 1))
        shift, remainder = linear.div(2 * square)
        residual = poly - square * (variable + shift) ** 2
        if remainder or not shift or len(residual) >= len(poly) - 1:
            return None
        (a, outer), (b, inner) = (
            factorize_polynomial(square),
            factorize_polynomial(variable + shift),
        )
        squared = self._build_product(a * b**2, (*outer, *((factor, 2 * j) for factor, j in inner)))
        return squared + self.build_factored(wrap_polynomial(residual))

    def build_grouped(self, fraction: RationalFunction) -> sp.Expr:
        """Return one term for each product of special functions, each in lowest terms."""
        return self._sum_over_denominator(
            self._partition_terms(fraction.numerator, self.special), fraction
        )

    def build_termwise(self, fraction: RationalFunction) -> sp.Expr:
        all_indices = list(range(len(self.gens)))
        return self._sum_over_denominator(
            self._partition_terms(fraction.numerator, all_indices), fraction
        )

    def _sum_over_denominator(self, parts: list[Polynomial], fraction: RationalFunction) -> sp.Expr:
        return sp.Add(
            *(
                self.build_factored(RationalFunction(p, fraction.denominator).cancel_factors())
                for p in parts
            )
        )


@lru_cache(maxsize=4096)
def _should_negate(total: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether `total` is more readable negated: p − 1 for a probability, or −a − b."""
    is_negated = [term.could_extract_minus_sign() for term in total.args]
    if all(is_negated) or not any(is_negated):
        return all(is_negated)
    if compute_cost(total) <= MAX_SIGNED_COST and not total.has(Atom):
        possible = assumptions.compute_signs(total)
        if not possible >= {-1, 1}:
            return -1 in possible
    constant = total.as_coeff_Add()[0]
    return 2 * sum(is_negated) > len(is_negated) or (
        2 * sum(is_negated) == len(is_negated) and bool(constant > 0)
    )
