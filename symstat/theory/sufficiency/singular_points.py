"""Likelihood signatures at complex parameter values: singular points that move with the
observation.

Moving singular points make infinitely many of the functions g(x) = log f(x; ·) independent. If f is
analytic in a continuous x, that reduces the comparison of samples to one of single observations.
For let Σ g(xᵢ) = Σ g(yⱼ) + constant on an open set of samples x. Then each g′(yⱼ) is a combination
of the g′(xᵢ). If two of them had nonzero coefficients, differentiating in each would make their g″
proportional modulo the g′, which contradicts independence. So the observations form pairs, with
g′(y) a multiple of g′(x), and the two of a pair have the same singular points.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, product

import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.engine.step import Sentence, make_relation, make_sentence
from symstat.numeric.singularities import is_singular_where_zero
from symstat.theory.sufficiency.likelihood_signature import (
    LikelihoodSignature,
    LogDensitySection,
    make_log_density_label,
)
from symstat.theory.sufficiency.links import (
    DataParameterLink,
    find_common_link,
    find_implicit_link,
    find_node_link,
)

# The value of its argument at which each function is singular.
_SINGULAR_AT = {
    sp.log: 0, sp.loggamma: 0, sp.gamma: 0, sp.atan: sp.I, sp.asinh: sp.I,
    sp.asin: 1, sp.acos: 1, sp.atanh: 1, sp.acosh: 1,
}  # fmt: skip
# Each has complex zeros in its last argument, except the Bessel function K of order ±1/2.
_FUNCTIONS_WITH_ZEROS = (Phi, sp.erfc, sp.besseli, sp.besselj, sp.besselk)
_MAX_DEGREE = 12


@lru_cache(maxsize=128)
def find_singular_nodes(section: LogDensitySection) -> dict[sp.Basic, sp.Expr]:
    """Map each node whose singular points can move to the expression that is zero at them."""
    zeros = {node: _find_singularity_equation(node, section.splitter) for node in section.nodes}
    return {node: zero for node, zero in zeros.items() if zero is not None}


def _find_singularity_equation(node: sp.Basic, splitter: VariableSeparator) -> sp.Expr | None:
    if node.is_Pow and not (node.exp.is_Integer and node.exp > 0):
        inner, point = node.base, 0
    elif node.func in _SINGULAR_AT:
        inner, point = node.args[0], _SINGULAR_AT[node.func]
    else:
        return None
    if not splitter.is_mixed(inner) or isinstance(inner, sp.gamma):
        return None
    if isinstance(node, sp.loggamma | sp.gamma) and splitter.separate_product(inner):
        return inner + 1
    if point == 0 and splitter.separate_product(inner):
        return None
    return 1 + inner**2 if point is sp.I else inner - point


@lru_cache(maxsize=128)
def find_explicit_link(section: LogDensitySection) -> DataParameterLink | None:
    """Return the single link that appears explicitly in all the singular nodes, or None."""
    links = [find_node_link(node, section.splitter) for node in find_singular_nodes(section)]
    return find_common_link(links, section.splitter) if links else None


@lru_cache(maxsize=128)
def find_singularity_signature(section: LogDensitySection) -> LikelihoodSignature | None:
    """Return a signature for u(x), if u(x) + b(θ) or u(x)b(θ) takes fixed values at the singular
    points.
    """
    theta, zeros = (
        section.theta,
        sorted(dict.fromkeys(find_singular_nodes(section).values()), key=compute_cost),
    )
    zero = next((zero for zero in zeros if _is_singular(zero, section)), None)
    if zero is None:
        return None
    argument = _describe_singular_points([zero], section)
    if len(zeros) == 1 and (order := _find_bessel_order(zero, section)) is not None:
        explanation = "The distance from zero to the nearest such point increases with {}."
        return LikelihoodSignature(
            theta, order, argument, followup_lines=(make_sentence(explanation, order),)
        )
    link = find_explicit_link(section) or find_implicit_link(zeros, section)
    if link is None or not _is_within_one_period(link, section):
        return LikelihoodSignature(theta, None, argument)
    followup = make_sentence(
        "The condition for a singular point is an equation in {} alone, so its solutions "
        "determine {}{}.",
        link.expression,
        link.data,
        " up to sign" if link.is_product else "",
    )
    return LikelihoodSignature(
        theta, link.data, argument, link.is_product, (followup,) * (link.expression != zero)
    )


def _describe_singular_points(zeros: Sequence[sp.Expr], section: LogDensitySection) -> Sentence:
    return make_sentence(
        "As a function of {}, continued to complex values, {} is singular where {}. These "
        "points depend on the observation, and in a constant likelihood ratio those of the two "
        "samples must cancel.",
        section.theta,
        make_log_density_label(section.sample, section.model),
        make_sentence(
            " or ".join(["{}"] * len(zeros)), *(make_relation(zero, "=", 0) for zero in zeros)
        ),
    )


def _is_singular(zero: sp.Expr, section: LogDensitySection) -> bool:
    if isinstance(zero, _FUNCTIONS_WITH_ZEROS) and [p.mixed for p in section.parts] == [
        sp.log(zero)
    ]:
        *orders, argument = zero.args
        elementary = isinstance(zero, sp.besselk) and orders[0] ** 2 == sp.Rational(1, 4)
        if argument.has(section.theta) and not elementary:
            return not any(order.has(section.theta) for order in orders)
    mixed, test_points = sp.Add(*(part.product for part in section.parts)), section.test_points
    # A double root, such as that of 1 + cos z, is more easily found as a root of the derivative.
    equations = [(mixed, zero)]
    if zero.has(sp.sin, sp.cos):
        equations.append((mixed.diff(section.theta), zero.diff(section.theta)))
    trials = product(equations, (test_points[-2:], test_points[1::-1]))
    return any(is_singular_where_zero(e, z, section.theta, pair) for (e, z), pair in trials)


def _find_bessel_order(zero: sp.Expr, section: LogDensitySection) -> sp.Expr | None:
    """Return the order of the Bessel function `zero`, in absolute value if it is an integer.

    The first zero of a Bessel function increases with its order.
    """
    if not isinstance(zero, sp.besseli | sp.besselj):
        return None
    order, argument = zero.args
    if argument.has(section.sample.variable) or order.has(section.theta):
        return None
    if section.splitter.assumptions.is_positive(order + 1):
        return order
    return sp.Abs(order) if order.is_integer else None


def _is_within_one_period(link: DataParameterLink, section: LogDensitySection) -> bool:
    """Return whether the support lies within one period, as needed to distinguish observations."""
    splitter, family = section.splitter, section.sample.family
    trig_nodes = [node for node in section.nodes if isinstance(node, sp.sin | sp.cos)]
    if all(splitter.separate_product(trig_node.args[0]) for trig_node in trig_nodes):
        return True
    width = family.high - family.low
    if link.is_product or not width.is_finite:
        return False
    inner = sp.Mul(*(zero**2 for zero in find_singular_nodes(section).values()))
    has_half_period = is_zero(
        inner - inner.xreplace({trig_node: -trig_node for trig_node in trig_nodes}),
        splitter.assumptions,
    )
    period = sp.pi if has_half_period else 2 * sp.pi
    derivatives = (abs(trig_node.args[0].diff(family.variable)) for trig_node in trig_nodes)
    return all(
        splitter.assumptions.is_nonnegative(period - derivative * width)
        for derivative in derivatives
    )


def find_polynomial_signature(sections: Sequence[LogDensitySection]) -> LikelihoodSignature | None:
    """Return a signature from the coefficients, if the singular points are a polynomial's roots in
    θ.

    `sections` are those of one parameter, on each piece of a continuous support.
    """
    theta, x = sections[0].theta, sections[0].sample.variable
    factors = [_list_singular_factors(section) for section in sections]
    if not all(factors):
        return None
    rows = [
        sp.Poly(sp.Mul(*piece_factors), theta).monic().all_coeffs() for piece_factors in factors
    ]
    coefficients = [
        _select_simplest_coefficient(row, section)
        for row, section in zip(rows, sections, strict=True)
    ]
    pairing_line = make_sentence(
        "The density is analytic in {}, so for almost every sample the ratio is constant in the "
        "parameters only if the observations pair off, the two of a pair having the same singular "
        "points.",
        x,
    )
    if len(sections) == 1:
        identified_term = coefficients[0][0]
        coefficient_line = make_sentence(
            "Those are the roots of a polynomial, whose coefficients give {}.", identified_term
        )
    else:
        are_distinct = all(_are_polynomials_distinct(*pair, x) for pair in combinations(rows, 2))
        if not are_distinct or not all(monotone for _, monotone in coefficients):
            return None
        explanation = (
            "Those are the roots of a polynomial, whose coefficients determine the piece of the "
            "support, and {} within it."
        )
        identified_term, coefficient_line = x, make_sentence(explanation, x)
    argument = _describe_singular_points(
        [factor for piece_factors in factors for factor in piece_factors], sections[0]
    )
    return LikelihoodSignature(
        theta, identified_term, argument, followup_lines=(pairing_line, coefficient_line)
    )


def _list_singular_factors(section: LogDensitySection) -> list[sp.Expr]:
    """Return the irreducible polynomials whose roots are all the moving singular points, or []."""
    theta, splitter = section.theta, section.splitter
    allowed_types = (sp.Add, sp.Mul, sp.Pow, sp.log)
    if not all(isinstance(node, allowed_types) for node in section.nodes):
        return []
    singular_factors: list[sp.Expr] = []
    for zero in find_singular_nodes(section).values():
        polynomial = _eliminate_square_root(sp.together(zero).as_numer_denom()[0], theta)
        if not polynomial.is_polynomial(theta) or sp.degree(polynomial, theta) > _MAX_DEGREE:
            return []
        factors = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(sp.factor(polynomial)))
        for factor in filter(splitter.is_mixed, factors):
            if all(sp.cancel(factor / other).has(theta) for other in singular_factors):
                singular_factors.append(zero if sp.expand(zero - factor) == 0 else factor)
    return (
        singular_factors
        if all(_is_singular(factor, section) for factor in singular_factors)
        else []
    )


def _eliminate_square_root(expr: sp.Expr, theta: sp.Symbol) -> sp.Expr:
    """Multiply `expr` by its conjugate, if it contains exactly one square root that depends on
    `theta`.
    """
    roots = [p for p in expr.atoms(sp.Pow) if p.exp == sp.S.Half and p.has(theta)]
    return sp.expand(expr * expr.xreplace({roots[0]: -roots[0]})) if len(roots) == 1 else expr


def _select_simplest_coefficient(
    row: Sequence[sp.Expr], section: LogDensitySection
) -> tuple[sp.Expr, bool]:
    """Return the simplest function of x among the coefficients in `row`, and whether it is
    monotone.
    """
    x, piece = section.sample.variable, section.piece
    assumptions = section.splitter.assumptions
    sides = ((sp.Gt, piece.low), (sp.Lt, piece.high))
    assumptions = assumptions.add_conditions(
        *(side(x, endpoint) for side, endpoint in sides if not endpoint.is_infinite)
    )
    varying = (sp.expand_mul(c).as_independent(x, as_Add=True)[1] for c in row if c.has(x))
    unscaled = (sp.factor_terms(v).as_independent(x, as_Add=False)[1] for v in varying)
    terms = sorted((simplify(term, assumptions) for term in unscaled), key=compute_cost)
    monotone = next(
        (term for term in terms if find_monotonic_direction(term, x, assumptions)), None
    )
    return (terms[0], False) if monotone is None else (monotone, True)


def _are_polynomials_distinct(
    first: Sequence[sp.Expr], second: Sequence[sp.Expr], x: sp.Symbol
) -> bool:
    """Return whether two monic polynomials differ for every pair of observations."""
    if len(first) != len(second):
        return True
    pairs = zip(first, second, strict=True)
    return any(not (a.has(x) or b.has(x)) and sp.cancel(a - b) != 0 for a, b in pairs)
