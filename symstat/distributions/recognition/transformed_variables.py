"""Recognizing the distribution of a function of one observation, from the density alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.simplify import is_zero, simplify, simplify_logarithms
from symstat.algebra.stirling import Stirling1, Stirling2
from symstat.calculus import symmetry
from symstat.calculus.pushforward import compute_image, match_affine
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.beta import IrwinHallDistribution
from symstat.distributions.standard.discrete import (
    BinomialDistribution,
    LagrangianBinomialDistribution,
    LagrangianPoissonDistribution,
    LogarithmicSumDistribution,
    NegativeBinomialDistribution,
    PoissonDistribution,
    PositivePoissonSumDistribution,
)
from symstat.distributions.standard.gamma import FirstPassageDistribution, GammaDistribution
from symstat.distributions.standard.registry import get_distribution
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.models.atoms import list_atoms
from symstat.models.family import Family

_MAX_TABLE_LENGTH = 40
_FITTED_MASS_COUNT = 4


@lru_cache(maxsize=256)
def recognize_distribution(
    family: Family, term: sp.Expr, assumptions: Assumptions
) -> TransformedVariable | None:
    """Return `term` as an affine function of a standard variable closed under sums, or None."""
    term = refine_branches(term, assumptions.add_conditions(*family.support))
    recognized = None
    if family.discrete:
        recognized = _recognize_discrete(family, term, assumptions)
    elif family.continuous:
        recognized = _recognize_continuous(family, term, assumptions)
    return recognized and recognized.normalize(assumptions)


def _recognize_continuous(
    family: Family, term: sp.Expr, assumptions: Assumptions
) -> TransformedVariable | None:
    x = family.variable
    side = find_monotonic_direction(term, x, assumptions.add_conditions(*family.support))
    if side is None:
        if (center := symmetry.find_center_of_symmetry(term, x, assumptions)) is None:
            return _recognize_squared_deviation(family, term, assumptions)
        y = sp.Dummy("y", positive=True)
        family, term = (
            symmetry.fold_distribution(family, center, y, assumptions),
            term.subs(x, center + y),
        )
        x, term = y, refine_branches(term, assumptions)
        side = find_monotonic_direction(term, x, assumptions.add_conditions(*family.support))
    if side is None or len(family.pieces) > 1:
        return None
    support_assumptions = assumptions.add_conditions(*family.support)
    derivative = term.diff(x)
    # The derivative of the log density of U = term(X) with respect to u, written in x.
    log_density = compute_log(family.pieces[0].density, support_assumptions) - compute_log(
        simplify(side * derivative, support_assumptions), support_assumptions
    )
    score = log_density.diff(x) / derivative
    low, high = compute_image(term, x, family.low, family.high, side, assumptions)
    if low.is_infinite and high.is_infinite:
        return _recognize_on_real_line(family, term, score, support_assumptions)
    if not (low.is_infinite or high.is_infinite):
        flat = is_zero(score, support_assumptions)
        return (
            TransformedVariable(
                IrwinHallDistribution(sp.S.One).named_distribution, low + (high - low) * V
            )
            if flat
            else None
        )
    if _is_algebraic(family.pieces[0].density, x) and _is_algebraic(term, x):
        # Every form on a half-line has an exponential in its density.
        return None
    endpoint, sign = (low, 1) if high.is_infinite else (high, -1)
    named_distribution = _recognize_on_half_line(
        x, sign * (term - endpoint), sign * score, support_assumptions
    )
    return named_distribution and TransformedVariable(
        named_distribution, endpoint + sign * V, sign > 0
    )


def _is_algebraic(expr: sp.Expr, x: sp.Symbol) -> bool:
    transcendental_nodes = [*expr.atoms(sp.Function), *(power.exp for power in expr.atoms(sp.Pow))]
    return not any(node.has(x) for node in transcendental_nodes)


def _match_polynomial(
    expr: sp.Expr, u: sp.Expr, degree: int, x: sp.Symbol, support_assumptions: Assumptions
) -> list[sp.Expr] | None:
    """Return the coefficients, lowest first, of `expr` as a polynomial in u(x), or None."""
    derivatives = [simplify(expr, support_assumptions)]
    for _ in range(degree):
        derivatives.append(simplify(derivatives[-1].diff(x) / u.diff(x), support_assumptions))
    coefficients: list[sp.Expr] = []
    for k in range(degree, -1, -1):
        higher = sum(c * sp.ff(j, k) * u ** (j - k) for j, c in enumerate(coefficients, k + 1))
        coefficient = simplify((derivatives[k] - higher) / sp.factorial(k), support_assumptions)
        if x in coefficient.free_symbols:
            return None
        coefficients.insert(0, coefficient)
    return coefficients


def _recognize_on_real_line(
    family: Family, u: sp.Expr, score: sp.Expr, support_assumptions: Assumptions
) -> TransformedVariable | None:
    x = family.variable
    if line := _match_polynomial(score, u, 1, x, support_assumptions):
        return TransformedVariable(Law("normal", -line[0] / line[1], -1 / line[1]))
    rational = u == x and family.density.is_rational_function(x)
    if rational and (square := _match_polynomial(1 / family.density, u, 2, x, support_assumptions)):
        return TransformedVariable(Law("cauchy", -square[1] / (2 * square[2]), sp.pi / square[2]))
    return None


def _recognize_on_half_line(
    x: sp.Symbol, u: sp.Expr, score: sp.Expr, support_assumptions: Assumptions
) -> Law | None:
    if x not in (rate := simplify(-score, support_assumptions)).free_symbols:
        return GammaDistribution(sp.S.One, rate).named_distribution
    if (line := _match_polynomial(u * score, u, 1, x, support_assumptions)) and line[1] != 0:
        return GammaDistribution(line[0] + 1, -line[1]).named_distribution
    square = score.is_rational_function(x) and _match_polynomial(
        u**2 * score, u, 2, x, support_assumptions
    )
    if square and square[1] == sp.Rational(-3, 2):
        level, drift = (
            symmetry.simplify_square_root(c, support_assumptions)
            for c in (2 * square[0], -2 * square[2])
        )
        return FirstPassageDistribution(level, drift).named_distribution
    return None


def _recognize_squared_deviation(
    family: Family, term: sp.Expr, assumptions: Assumptions
) -> TransformedVariable | None:
    """If X is a passage time, (level − drift·X)²/X is χ² on one degree of freedom."""
    x = family.variable
    base_variable = recognize_distribution(family, x, assumptions) if term != x else None
    if (
        base_variable is None
        or not isinstance(base_variable.distribution, FirstPassageDistribution)
        or base_variable.value != V
    ):
        return None
    level, drift = base_variable.named_distribution.arguments
    line = _match_polynomial(term, (level - drift * x) ** 2 / x, 1, x, assumptions)
    if line is None or not (side := assumptions.find_sign(line[1])):
        return None
    return TransformedVariable(Law("gamma", sp.S.Half, sp.S.Half), line[0] + line[1] * V, side > 0)


def tabulate_masses(
    family: Family, assumptions: Assumptions
) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """Return each value with its mass, or None if there are more than `_MAX_TABLE_LENGTH`."""
    atoms = list_atoms(family, _MAX_TABLE_LENGTH)
    return atoms and [(value, refine_branches(mass, assumptions)) for value, mass in atoms]


def _recognize_discrete(
    family: Family, term: sp.Expr, assumptions: Assumptions
) -> TransformedVariable | None:
    x = family.variable
    if table := tabulate_masses(family, assumptions):
        masses: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for value, mass in table:
            masses[refine_branches(term.subs(x, value), assumptions)] += mass
        return _recognize_binomial_table(masses, assumptions)
    line = match_affine(term, x, assumptions)
    if line is None or term.has(Indicator) or len(family.pieces) > 1 or family.low.is_infinite:
        return None
    if not (side := assumptions.find_sign(line[1])):
        return None
    density = family.pieces[0].density
    first = [density.subs(x, family.low + k) for k in range(_FITTED_MASS_COUNT)]
    first = [simplify(sp.expand_func(mass), assumptions) for mass in first]
    for named_distribution in _iter_discrete_candidates(family, first, assumptions):
        if _has_same_masses(named_distribution, family, assumptions):
            start = get_distribution(named_distribution).low
            return TransformedVariable(
                named_distribution, line[0] + line[1] * (V + family.low - start), side > 0
            )
    return None


def _has_same_masses(named_distribution: Law, family: Family, assumptions: Assumptions) -> bool:
    """Compare the ratios of consecutive masses, which suffices because both distributions total
    1.
    """
    distribution, k = (
        get_distribution(named_distribution),
        sp.Dummy("k", integer=True, nonnegative=True),
    )
    fitted = distribution.build_density(distribution.low + k)
    # One observation is a sum of one term, whose Stirling numbers have closed forms.
    fitted = fitted.replace(Stirling2, lambda *_: sp.S.One)
    fitted = fitted.replace(Stirling1, lambda t, _: sp.factorial(t - 1))
    ratio = family.pieces[0].density.subs(family.variable, family.low + k) / fitted
    width = family.high - family.low
    support_assumptions = (
        assumptions if width.is_infinite else assumptions.add_conditions(k < width)
    )
    return is_zero(ratio.subs(k, k + 1) / ratio - 1, support_assumptions)


def _recognize_binomial_table(
    masses: dict[sp.Expr, sp.Expr], assumptions: Assumptions
) -> TransformedVariable | None:
    if len(masses) < 2 or not all((value - next(iter(masses))).is_number for value in masses):
        return None
    values = sorted(masses, key=lambda value: value - next(iter(masses)))
    m, step = len(values) - 1, values[1] - values[0]
    if any(value != values[0] + k * step for k, value in enumerate(values)):
        return None
    p = simplify(sum(k * masses[value] for k, value in enumerate(values)) / m, assumptions)
    binomial = BinomialDistribution(sp.Integer(m), p)
    if all(
        is_zero(masses[value] - binomial.build_density(sp.Integer(k)), assumptions)
        for k, value in enumerate(values)
    ):
        return TransformedVariable(binomial.named_distribution, values[0] + step * V)
    return None


def _iter_discrete_candidates(
    family: Family, first: list[sp.Expr], assumptions: Assumptions
) -> Iterator[Law]:
    """Yield, for each standard class, the member that is fitted to the `first` masses."""

    def build_candidate(cls: Callable[..., StandardDistribution], *arguments: sp.Expr) -> Law:
        return cls(
            *(simplify_logarithms(argument, assumptions) for argument in arguments)
        ).named_distribution

    # In Katz's family (k + 1)·f(k + 1)/f(k) is linear in k.
    a, b, c = (simplify((k + 1) * first[k + 1] / first[k], assumptions) for k in range(3))
    katz_coefficient = simplify(b - a, assumptions)
    if not family.high.is_infinite:
        m = family.high - family.low
        yield build_candidate(BinomialDistribution, m, a / (m + a))
    elif is_zero(c - b - katz_coefficient, assumptions):
        yield (
            build_candidate(PoissonDistribution, a)
            if katz_coefficient == 0
            else build_candidate(
                NegativeBinomialDistribution, a / katz_coefficient, 1 - katz_coefficient
            )
        )
    else:
        if is_zero(3 * b - 8 * a, assumptions):
            yield build_candidate(LogarithmicSumDistribution, sp.S.One, 2 * a)
        if is_zero(3 * b - 4 * a, assumptions):
            yield build_candidate(PositivePoissonSumDistribution, sp.S.One, 2 * a)
        start = -compute_log(first[0], assumptions)
        if not start.has(sp.log) or first[0].has(sp.exp):
            yield build_candidate(
                LagrangianPoissonDistribution,
                start,
                -compute_log(simplify(a / start, assumptions), assumptions),
            )
        for growth in _list_growth_rates(family):
            # f(2)f(0)/f(1)² = (m + 2b − 1)/2m, and f(0) = (1 − p)^m.
            if (excess := simplify(b / a - 1, assumptions)) != 0:
                m = simplify((2 * growth - 1) / excess, assumptions)
                yield build_candidate(
                    LagrangianBinomialDistribution, m, growth, 1 - sp.exp(-start / m)
                )


def _list_growth_rates(family: Family) -> list[sp.Expr]:
    """Return the coefficients of x in the factorials of the mass function, other than 0 and 1."""
    x = family.variable
    nodes = sp.ordered(family.density.atoms(sp.binomial, sp.gamma, sp.factorial))
    rates = dict.fromkeys(node.args[0].diff(x) for node in nodes)
    return [rate for rate in rates if rate not in (0, 1) and x not in rate.free_symbols]
