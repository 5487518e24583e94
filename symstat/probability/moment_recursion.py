"""The moments of a Markov chain whose conditional moments are polynomials in the previous value."""

from __future__ import annotations

from collections.abc import Callable

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, make_label
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_relation, make_sentence
from symstat.models.index_set import IndexSet, Variable
from symstat.records import record


@record
class MomentSolution:
    """E[`function`] after j transitions is the sum of coefficient·rateʲ over `modes`.

    `rates` are those of every moment up to the degree of `function`, and `conditions` keep the
    denominators of the coefficients from 0. `transitions[k]` has the coefficients of the
    conditional moment of order k as a polynomial in the lag, the constant first.
    """

    lag: Variable
    function: sp.Expr
    modes: tuple[tuple[sp.Expr, sp.Expr], ...]
    rates: tuple[sp.Expr, ...]
    conditions: tuple[sp.Basic, ...]
    transitions: tuple[tuple[sp.Expr, ...], ...]

    def sum_over_units(self, size: sp.Expr) -> sp.Expr:
        """Return the sum of the means for j = 0, …, `size` − 1."""
        return sp.Add(*(c * (size if r == 1 else (1 - r**size) / (1 - r)) for c, r in self.modes))

    def explain_recursion(self, index: sp.Symbol) -> list[Line]:
        assert self.lag.source is not None
        name = self.lag.source.name.upper()
        state, previous, start = (make_label(name, sub=[k]) for k in (index, index - 1, 0))
        recursion = [
            make_equation(
                Expectation(state**order),
                sp.Add(*(c * (Expectation(previous**k) if k else 1) for k, c in enumerate(row))),
            )
            for order, row in enumerate(self.transitions)
            if order
        ]
        mean = sp.Add(*(sp.powsimp(c * rate**index) for c, rate in self.modes))
        return [
            make_sentence("By the tower property, for {},", make_relation(index, ">=", 1)),
            *recursion,
            make_sentence(
                "From {}, this linear recursion has the solution",
                make_equation(start, self.lag.start),
            ),
            make_equation(Expectation(self.function.xreplace({self.lag.symbol: state})), mean),
        ]


def solve_moment_recursion(
    function: sp.Expr,
    index_set: IndexSet,
    assumptions: Assumptions,
    derive_conditional_mean: Callable[[sp.Expr], sp.Expr],
) -> MomentSolution:
    """Return the means of `function`, a polynomial in the one lag of `index_set`.

    The conditional mean maps the polynomials of each degree to themselves, so it has a monic
    eigenfunction hₖ of each degree k, and E hₖ(Xⱼ) = rateₖʲ·hₖ(x₀).
    """
    lag, *others = index_set.lags
    if others:
        raise DeclinedError("the moments of a chain with several lagged variables were not found")
    assert lag.source is not None
    coefficients = _list_coefficients(function, lag, index_set)
    transitions = [[sp.S.One]]
    for degree in range(1, len(coefficients)):
        row = _list_coefficients(
            derive_conditional_mean(sp.Pow(lag.source, degree)), lag, index_set
        )
        if len(row) > degree + 1:
            raise DeclinedError("each moment of {} depends on a higher one of its lag", lag.source)
        transitions.append([*row, *[sp.S.Zero] * (degree + 1 - len(row))])
    rates = tuple(simplify(row[-1], assumptions) for row in transitions)
    modes, divisors = [], list[sp.Expr]()
    for degree in reversed(range(len(coefficients))):
        if (weight := simplify(coefficients[degree], assumptions)) == 0:
            continue
        eigenfunction = _find_eigenfunction(transitions, degree, assumptions, divisors)
        coefficients = [c - weight * h for c, h in zip(coefficients, eigenfunction, strict=False)]
        at_start = sp.Add(
            *(simplify(h, assumptions) * sp.Pow(lag.start, k) for k, h in enumerate(eigenfunction))
        )
        modes.append((weight * at_start, rates[degree]))
        divisors += [] if rates[degree] == 1 else [1 - rates[degree]]
    conditions = assumptions.remove_implied_conditions(sp.Ne(divisor, 0) for divisor in divisors)
    return MomentSolution(
        lag, function, tuple(modes), rates, conditions, tuple(map(tuple, transitions))
    )


def _list_coefficients(polynomial: sp.Expr, lag: Variable, index_set: IndexSet) -> list[sp.Expr]:
    """Return the coefficients of `polynomial` in the lag, the constant first."""
    if polynomial.is_polynomial(lag.symbol):
        coefficients: list[sp.Expr] = sp.Poly(polynomial, lag.symbol).all_coeffs()[::-1]
        if not any(map(index_set.observations.is_varying, coefficients)):
            return coefficients
    raise DeclinedError(
        "{} is not a polynomial in {} with constant coefficients", polynomial, lag.symbol
    )


def _find_eigenfunction(
    transitions: list[list[sp.Expr]], degree: int, assumptions: Assumptions, divisors: list[sp.Expr]
) -> list[sp.Expr]:
    """Return its coefficients by back substitution, and append each divisor to `divisors`."""
    coefficients = [*[sp.S.Zero] * degree, sp.S.One]
    for k in reversed(range(degree)):
        inflow = sp.Add(*(coefficients[m] * transitions[m][k] for m in range(k + 1, degree + 1)))
        if is_zero(inflow, assumptions):
            continue
        difference = transitions[degree][degree] - transitions[k][k]
        if is_zero(difference, assumptions):
            raise DeclinedError("the moments of orders {} and {} have the same rate", k, degree)
        coefficients[k] = inflow / difference
        divisors.append(difference)
    return coefficients
