"""Partial fractions over known linear factors, from the Taylor series at each pole.

`sp.apart` solves a linear system for the coefficients, which can take minutes if a multiple pole
is symbolic. Here the number of operations is polynomial in the degree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from math import comb

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import simplify


def compute_polynomial_part(
    numerator: Sequence[sp.Expr], shifts: Sequence[sp.Expr], assumptions: Assumptions
) -> list[sp.Expr]:
    """Return the quotient of a polynomial by Π(x + shift), as coefficients in increasing degree."""
    quotient = list(numerator)
    for shift in shifts:
        for degree in reversed(range(1, len(quotient) - 1)):
            quotient[degree] = simplify(
                quotient[degree] - shift * quotient[degree + 1], assumptions
            )
        quotient = quotient[1:]
    return quotient


def list_pole_terms(
    numerator: Sequence[sp.Expr], shifts: Sequence[sp.Expr], assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Expr, int]]:
    """Yield (c, shift, order) for each term c/(x + shift)^order of a polynomial over Π(x + shift).

    `numerator` lists its coefficients in increasing degree. Equal shifts must be equal expressions.
    """
    multiplicities = Counter(shifts)
    for shift, multiplicity in multiplicities.items():
        degrees = range(multiplicity)
        series = [
            sp.Add(
                *(comb(i, j) * c * (-shift) ** (i - j) for i, c in enumerate(numerator) if i >= j)
            )
            for j in degrees
        ]
        for other, power in multiplicities.items():
            if other != shift:
                factor = [sp.binomial(-power, j) / (other - shift) ** (power + j) for j in degrees]
                series = [
                    sp.Add(*(series[i] * factor[j - i] for i in range(j + 1))) for j in degrees
                ]
                series = [simplify(c, assumptions) for c in series] if multiplicity > 1 else series
        for j, coefficient in enumerate(series):
            if (coefficient := simplify(coefficient, assumptions)) != 0:
                yield coefficient, shift, multiplicity - j
