"""A derivative with the sign of a linear or quadratic polynomial in a monotone function."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import clip_to_interval
from symstat.algebra.limits import compute_limit
from symstat.algebra.normal_form import Atom, split_powers, unwrap_atoms
from symstat.algebra.rational_functions import decompose_rational, factorize_polynomial
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost
from symstat.algebra.sums import apply_outside_summaries, rewrite_as_means
from symstat.calculus.maximization.context import IntervalMaximum, MaximizationContext
from symstat.calculus.maximization.derivative_signs import (
    list_endpoint_sides,
)
from symstat.engine.step import Sentence, make_sentence
from symstat.records import record


def find_sign_polynomial(
    derivative: sp.Expr, variable: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """Return a function u of `variable`, and a polynomial in u with the sign of `derivative`."""
    polynomials = (
        _extract_polynomial(f, variable, assumptions) for f in _list_forms(derivative, variable)
    )
    return next(filter(None, polynomials), None)


def _list_forms(derivative: sp.Expr, variable: sp.Symbol) -> Iterator[sp.Expr]:
    """Yield forms of `derivative` that may be rational in one function of `variable`."""
    for power in sp.ordered(derivative.atoms(sp.Pow)):
        if power.base.is_Add and power.exp.is_Integer and power.exp > 2:
            masked = derivative.xreplace({power.base: Atom(power.base)})
            if variable not in derivative.xreplace({power.base: sp.Dummy()}).free_symbols:
                yield masked
    yield derivative
    if derivative.has(sp.sin) and derivative.has(sp.cos):
        yield derivative.replace(sp.sin, lambda z: sp.tan(z) * sp.cos(z))


def _extract_polynomial(
    derivative: sp.Expr, variable: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """Return a function u of `variable`, and a polynomial in u with the sign of `derivative`.

    The coefficients are in increasing degree.
    """
    fraction, gens = decompose_rational(split_powers(derivative, assumptions))
    constant, factors = factorize_polynomial(fraction.numerator)
    sign_polynomial = fraction.numerator.ring.one * (1 if constant > 0 else -1)
    for factor, power in (*factors, *((f, -k) for f, k in fraction.denominator.items())):
        if power % 2 or power < 0:
            factor_expr = unwrap_atoms(factor.as_expr(*gens))
            if sign := assumptions.find_sign(factor_expr):
                sign_polynomial *= sign ** abs(power)
            elif power < 0 and variable in factor_expr.free_symbols:
                return None
            elif power % 2:
                sign_polynomial *= factor
    used = [
        k
        for k, gen in enumerate(gens)
        if sign_polynomial.degree(k) > 0 and variable in gen.free_symbols
    ]
    if len(used) != 1:
        return None
    step = reduce(sp.igcd, (monomial[used[0]] for monomial in sign_polynomial), 0)
    degrees = range(0, sign_polynomial.degree(used[0]) + 1, step)
    coefficients = [
        unwrap_atoms(sign_polynomial.coeff_wrt(used[0], k).as_expr(*gens)) for k in degrees
    ]
    return unwrap_atoms(gens[used[0]]) ** step, coefficients


def maximize_by_polynomial(
    kernel: sp.Expr,
    coefficients: list[sp.Expr],
    variable: sp.Symbol,
    domain: Bounds,
    context: MaximizationContext,
    reachable: Sequence[bool],
) -> IntervalMaximum | None:
    """Maximize a function whose derivative has the sign of a polynomial in `kernel`.

    `reachable` says for each endpoint of `domain` whether it may be the maximizer.
    """
    assumptions = context.assumptions
    odd = kernel.is_Pow and kernel.base == variable and kernel.exp.is_odd and kernel.exp.is_positive
    direction = 1 if odd else assumptions.find_sign(kernel.diff(variable))
    if len(coefficients) > 3 or not direction:
        return None
    u = sp.Dummy("u", real=True)
    inverse = (
        [u] if kernel == variable else _invert_kernel(kernel, u, variable, domain, assumptions)
    )
    endpoints = [
        endpoint
        if kernel == variable
        else compute_limit(kernel, variable, endpoint, side, assumptions)
        for endpoint, side in list_endpoint_sides(domain)
    ][::direction]
    if not inverse or len(inverse) != 1 or endpoints[0] is None or endpoints[1] is None:
        return None
    # As a function of u the objective has a derivative with the sign of this polynomial.
    polynomial = _SignPolynomial([direction * c for c in coefficients], assumptions)
    span = Bounds(endpoints[0], endpoints[1])
    root = polynomial.find_downward_root(context)
    result = _restrict_to_span(polynomial, root, span, reachable[::direction], context)
    if result is None:
        return None

    def map_back(value: sp.Expr) -> sp.Expr:
        if kernel == variable:
            return value
        if isinstance(value, sp.Piecewise):
            return sp.Piecewise(*((map_back(v), c) for v, c in value.args))
        return context.simplify(inverse[0].xreplace({u: value}))

    reason = _explain_sign_change(polynomial, direction, kernel, root, variable, context)
    return IntervalMaximum("unimodal", map_back(result[0]), map_back(root), reason, result[1])


def _invert_kernel(
    kernel: sp.Expr, u: sp.Symbol, variable: sp.Symbol, domain: Bounds, assumptions: Assumptions
) -> list[sp.Expr] | None:
    if (
        kernel.is_Pow
        and kernel.base.diff(variable).is_number
        and (sign := assumptions.find_sign(kernel.base))
    ):
        return find_roots(
            kernel.base - sign * (sign**kernel.exp * u) ** (1 / kernel.exp), variable, Assumptions()
        )
    return find_roots(
        kernel - u,
        variable,
        Assumptions(
            (*assumptions.conditions, *([u > 0] if assumptions.is_positive(kernel) else []))
        ),
    )


@record
class _SignPolynomial:
    """A polynomial of degree one or two, with its coefficients in increasing degree."""

    coefficients: list[sp.Expr]
    assumptions: Assumptions

    def evaluate_at(self, point: sp.Expr) -> sp.Expr:
        return sp.Add(*(c * point**k for k, c in enumerate(self.coefficients)))

    def find_sign_beside(self, point: sp.Expr, side: int) -> int | None:
        """Return the sign just above (`side` 1) or just below (−1) `point`."""
        if point.is_infinite:
            degree = len(self.coefficients) - 1
            return self.assumptions.find_sign(self.coefficients[-1] * (-side) ** degree)
        sign = self.assumptions.find_sign(sp.expand_mul(self.evaluate_at(point)))
        if sign == 0:
            differentiated = [side * k * c for k, c in enumerate(self.coefficients)][1:]
            return _SignPolynomial(differentiated, self.assumptions).find_sign_beside(point, side)
        return sign

    def divide_by_sample_size(self) -> list[sp.Expr]:
        """Return the coefficients divided by the sample size, if that makes them shorter."""
        sizes = {s.observations.size for c in self.coefficients for s in c.atoms(Summary)}
        if len(sizes) != 1:
            return self.coefficients
        size = sizes.pop()
        scaled = [sp.expand_mul(rewrite_as_means(c) / size) for c in self.coefficients]
        return min(
            scaled, self.coefficients, key=lambda candidate: sum(map(compute_cost, candidate))
        )

    def find_downward_root(self, context: MaximizationContext) -> sp.Expr:
        """Return the only root at which the sign can change from positive to negative."""
        if len(self.coefficients) == 2:
            return context.simplify(-self.coefficients[0] / self.coefficients[1])
        c, b, a = self.divide_by_sample_size()
        side = -1 if self.assumptions.is_positive(a) else 1
        b, product, denominator = (context.simplify(e) for e in (b, -4 * a * c, -2 * a * side))
        square = (-b if b.could_extract_minus_sign() else b) ** 2
        radicand, expanded = square + product, apply_outside_summaries(sp.expand, square + product)
        radicand = expanded if len(sp.Add.make_args(expanded)) <= 2 else radicand
        radical = refine_branches(
            sp.sqrt(apply_outside_summaries(sp.factor_terms, radicand)), self.assumptions
        )
        # Keep the quadratic formula unless simplification reduces its cost by more than 25%.
        formula = apply_outside_summaries(sp.factor_terms, side * (b + radical)) * sp.Pow(
            denominator, -1
        )
        formula = apply_outside_summaries(sp.factor_terms, formula)
        simplified = context.simplify(formula)
        return simplified if compute_cost(simplified) < 0.75 * compute_cost(formula) else formula


def _restrict_to_span(
    polynomial: _SignPolynomial,
    root: sp.Expr,
    span: Bounds,
    reachable: Sequence[bool],
    context: MaximizationContext,
) -> tuple[sp.Expr, tuple[sp.Basic, ...]] | None:
    """Return the maximizer over `span`, and the conditions for it to be finite.

    A polynomial of degree at most two that is positive at one point and negative at a later one has
    exactly one root between them. Those points may lie outside `span`.
    """
    assumptions = context.assumptions
    endpoints = ((span.low, 1), (span.high, -1))
    has_endpoint_sign = [
        polynomial.find_sign_beside(endpoint, side) == side for endpoint, side in endpoints
    ]
    has_outer_sign = [
        has_sign
        or any(
            polynomial.find_sign_beside(point, side) == side
            for point in (-side * sp.oo, sp.S.Zero, sp.S.One, sp.S.NegativeOne)
            if point.is_infinite
            or (not endpoint.is_infinite and assumptions.is_positive(side * (endpoint - point)))
        )
        for has_sign, (endpoint, side) in zip(has_endpoint_sign, endpoints, strict=True)
    ]
    if not all(has_outer_sign) and not (any(has_outer_sign) and len(polynomial.coefficients) == 2):
        return None
    conditions, boundary_cases = [], {}
    for has_sign, is_reachable, (endpoint, side) in zip(
        has_endpoint_sign, reachable, endpoints, strict=True
    ):
        value = (
            polynomial.coefficients[-1] * -side
            if endpoint.is_infinite
            else polynomial.evaluate_at(endpoint)
        )
        if not has_sign and is_reachable and not endpoint.is_infinite:
            boundary_cases[side] = (
                endpoint,
                context.make_positivity_condition(-side * value, strict=False),
            )
        elif not has_sign:
            # A root that can reach a finite endpoint but not pass it is still the maximizer.
            is_root_in_closure = (
                all(has_outer_sign)
                and not endpoint.is_infinite
                and assumptions.is_nonnegative(side * value)
            )
            if not is_root_in_closure:
                conditions.append(context.make_positivity_condition(side * value))
    if all(has_outer_sign):
        clip_bounds = Bounds(
            *(
                boundary_cases[side][0] if side in boundary_cases else -side * sp.oo
                for side in (1, -1)
            )
        )
        return clip_to_interval(root, clip_bounds, context.closure_assumptions), tuple(conditions)
    return sp.Piecewise(*boundary_cases.values(), (root, True)), tuple(conditions)


def _explain_sign_change(
    polynomial: _SignPolynomial,
    direction: int,
    kernel: sp.Expr,
    root: sp.Expr,
    variable: sp.Symbol,
    context: MaximizationContext,
) -> Sentence:
    if len(polynomial.coefficients) == 2 and context.assumptions.is_negative(
        polynomial.coefficients[1]
    ):
        first, second = (root, kernel)[::direction]
        return make_sentence(
            "has the sign of {}",
            Terms(first, -second if not second.is_Add else Factors(-1, second)),
        )
    terms = [
        context.simplify(direction * c) * kernel**k
        for k, c in enumerate(polynomial.divide_by_sample_size())
    ]
    polynomial_expr = sp.Add(*terms)
    if len(terms) == 2:
        return make_sentence(
            "has the sign of {}, which can change sign only from positive to negative",
            polynomial_expr,
        )
    return make_sentence(
        "has the sign of {}, a quadratic in {} that changes sign from positive to negative at one "
        "root, and has no other sign change in the parameter space",
        polynomial_expr,
        kernel,
    )
