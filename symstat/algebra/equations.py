"""Real roots of equations, by inverting functions and by solving polynomials of low degree.

Results are complete: every root that satisfies the assumptions is returned, or the result is
`None`. They are generic in the other symbols: a coefficient that is not identically zero is treated
as nonzero, and a root is kept unless the assumptions prove it out of range or not real.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import STANDARD_NORMAL, Phi, Quantile
from symstat.algebra.rational_functions import factor_over_generators

_MAX_OPERATIONS = 400
_MAX_REWRITES = 8


class _UnsupportedEquationError(Exception):
    """The equation matches no supported form."""


def find_roots(
    equation: sp.Expr, unknown: sp.Symbol, assumptions: Assumptions
) -> list[sp.Expr] | None:
    """Return the real roots of `equation` = 0, or `None` if they could not all be found.

    Sample summaries that are free of `unknown` are treated as constants, so split sums first.
    """
    try:
        candidates = _solve_equation(equation, unknown, assumptions, _MAX_REWRITES)
    except _UnsupportedEquationError:
        return None
    return [
        root
        for root in dict.fromkeys(candidates)
        if not _is_excluded_root(root, unknown, assumptions)
    ]


def solve_system(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[dict[sp.Symbol, sp.Expr]] | None:
    """Return every solution of a square system of `equations`, by elimination, or `None`."""
    if not unknowns:
        return [{}]
    for index, unknown, values in _list_pivots(equations, unknowns, assumptions):
        others = [other for other in unknowns if other != unknown]
        solutions = []
        for value in values:
            remaining = [e.subs(unknown, value) for k, e in enumerate(equations) if k != index]
            partial = solve_system(remaining, others, assumptions)
            if partial is None:
                break
            solutions += [{unknown: factor_rational(value.subs(p)), **p} for p in partial]
        else:
            return [
                {u: solution[u] for u in unknowns}
                for solution in solutions
                if not any(_is_excluded_root(solution[u], u, assumptions) for u in unknowns)
            ]
    return None


def solve_simplest_first(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[dict[sp.Symbol, sp.Expr]] | None:
    """Apply `solve_system` after solving the simplest equation.

    Until its solution is substituted, the others may have roots that are long, or that
    `assumptions` cannot rule out.
    """
    first, *others = sorted(
        equations, key=lambda e: (len(e.free_symbols.intersection(unknowns)), sp.count_ops(e))
    )
    eliminated, unsolved_equations = eliminate_unknowns([first], unknowns, assumptions)
    remaining = [*unsolved_equations, *(equation.xreplace(eliminated) for equation in others)]
    solutions = solve_system(remaining, [u for u in unknowns if u not in eliminated], assumptions)
    return solutions and [
        {u: factor_rational(v.xreplace(s)) for u, v in eliminated.items()} | s for s in solutions
    ]


def eliminate_unknowns(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], assumptions: Assumptions
) -> tuple[dict[sp.Symbol, sp.Expr], list[sp.Expr]]:
    """Eliminate each unknown that one equation determines uniquely.

    Return their values in terms of the other unknowns, and the remaining equations.
    """
    for index, unknown, values in _list_pivots(equations, unknowns, assumptions):
        if len(values) == 1:
            remaining = [e.subs(unknown, values[0]) for k, e in enumerate(equations) if k != index]
            solved, unsolved_equations = eliminate_unknowns(
                remaining, [u for u in unknowns if u != unknown], assumptions
            )
            return {unknown: values[0].subs(solved), **solved}, unsolved_equations
    return {}, list(equations)


def _list_pivots(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[tuple[int, sp.Symbol, list[sp.Expr]]]:
    """Return (equation index, unknown, roots) for each solvable pair, the simplest first."""
    pivots = [
        (index, unknown, values)
        for index, equation in enumerate(equations)
        for unknown in unknowns
        if unknown in equation.free_symbols
        and not _can_vanish_without(equation, unknown, unknowns, assumptions)
        and (values := find_roots(equation, unknown, assumptions)) is not None
    ]
    return sorted(pivots, key=lambda pivot: (len(pivot[2]), sum(map(sp.count_ops, pivot[2]))))


def _can_vanish_without(
    equation: sp.Expr, unknown: sp.Symbol, unknowns: Sequence[sp.Symbol], assumptions: Assumptions
) -> bool:
    """Return whether the other `unknowns` can satisfy `equation` for every value of `unknown`."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(factor_rational(equation)))
    return any(
        unknown not in base.free_symbols
        and base.has(*unknowns)
        and not assumptions.is_nonzero(base)
        for base, exponent in powers
        if not exponent.is_negative
    )


def _is_excluded_root(root: sp.Expr, unknown: sp.Symbol, assumptions: Assumptions) -> bool:
    if root.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo):
        return True
    bounds = assumptions.compute_bounds(unknown)
    violations = (
        (bounds.low, bounds.low - root, bounds.low_closed),
        (bounds.high, root - bounds.high, bounds.high_closed),
    )
    return any(
        assumptions.is_positive(violation) if closed else assumptions.is_nonnegative(violation)
        for endpoint, violation, closed in violations
        if not endpoint.is_infinite
    )


def _solve_equation(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    check_deadline()
    if x not in e.free_symbols:
        if e == 0:
            raise _UnsupportedEquationError
        return []
    if e.is_Mul:
        return [
            root
            for factor in e.args
            for root in _solve_equation(factor, x, assumptions, rewrites_left)
        ]
    if not e.is_Add:
        return _solve_by_inverting(e, sp.S.Zero, x, assumptions, rewrites_left)
    if rewrites_left == 0 or sp.count_ops(e) > _MAX_OPERATIONS:
        raise _UnsupportedEquationError
    for method in (
        _solve_by_isolating,
        _solve_by_factoring,
        _solve_by_substitution,
        _solve_by_ratio,
        _solve_by_logarithms,
    ):
        try:
            return method(e, x, assumptions, rewrites_left - 1)
        except _UnsupportedEquationError:
            continue
    if assumptions.is_nonzero(e):
        return []
    raise _UnsupportedEquationError


def _group_coefficients(e: sp.Expr, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """Map each factor of the sum `e` that depends on `x` to its coefficient, free of `x`."""
    parts: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(e):
        varying = sp.Mul(*(f for f in sp.Mul.make_args(term) if x in f.free_symbols))
        constant = sp.Mul(*(f for f in sp.Mul.make_args(term) if x not in f.free_symbols))
        parts[varying] = parts.get(varying, sp.S.Zero) + constant
    return parts


def _solve_by_isolating(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    """Solve a·g(x) + b = 0 as g(x) = −b/a."""
    parts = _group_coefficients(e, x)
    constant = parts.pop(sp.S.One, sp.S.Zero)
    if len(parts) != 1:
        raise _UnsupportedEquationError
    ((inner, coefficient),) = parts.items()
    if inner.is_Mul or factor_rational(coefficient) == 0:
        raise _UnsupportedEquationError
    return _solve_by_inverting(
        inner, factor_rational(-constant / coefficient), x, assumptions, rewrites_left
    )


def _solve_by_factoring(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    product = factor_rational(e)
    if product.is_Add and product == e:
        raise _UnsupportedEquationError
    return _solve_equation(product, x, assumptions, rewrites_left)


def _solve_by_substitution(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    """Solve a polynomial in one function of `x`, such as x itself, √x, xᵏ or eˣ."""
    powers = {kernel: _decompose_power(kernel, x) for kernel in _iter_kernels(e, x)}
    if len({base for _, base, _ in powers.values()}) != 1:
        raise _UnsupportedEquationError
    _, base, first = next(iter(powers.values()))
    ratios = [sp.cancel(exponent / first) for _, _, exponent in powers.values()]
    if not all(ratio.is_Rational for ratio in ratios):
        raise _UnsupportedEquationError
    unit = first * reduce(sp.gcd, ratios, sp.S.Zero)
    unit = -unit if unit.could_extract_minus_sign() else unit
    u = sp.Dummy("u")
    in_u = e.xreplace({k: c * u ** sp.cancel(p / unit) for k, (c, _, p) in powers.items()})
    if x in in_u.free_symbols:
        raise _UnsupportedEquationError
    values = _solve_polynomial(in_u, u, assumptions)
    return [
        root
        for value in values
        for root in _solve_by_inverting(base**unit, value, x, assumptions, rewrites_left)
    ]


def _solve_by_ratio(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    """Solve a·g(x) + b·h(x) = 0, where g/h is one power and h does not vanish."""
    parts = _group_coefficients(e, x)
    if len(parts) != 2:
        raise _UnsupportedEquationError
    (g, a), (h, b) = parts.items()
    if not (assumptions.is_nonzero(g) or assumptions.is_nonzero(h)):
        raise _UnsupportedEquationError
    ratio = sp.powsimp(g / h, combine="exp")
    if not ratio.is_Mul:
        return _solve_by_inverting(ratio, factor_rational(-b / a), x, assumptions, rewrites_left)
    factors = [factor.as_base_exp() for factor in ratio.args]
    if not all(assumptions.is_positive(base) for base, _ in factors):
        raise _UnsupportedEquationError
    logarithm = sp.Add(*(exponent * sp.log(base) for base, exponent in factors))
    return _solve_equation(
        logarithm - sp.log(factor_rational(-b / a)), x, assumptions, rewrites_left
    )


def _solve_by_logarithms(
    e: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    """Solve Σ aⱼ log gⱼ(x) + b = 0, where the aⱼ are in integer ratios."""
    parts = _group_coefficients(e, x)
    constant = parts.pop(sp.S.One, sp.S.Zero)
    if len(parts) < 2 or not all(isinstance(part, sp.log) for part in parts):
        raise _UnsupportedEquationError
    first = next(iter(parts.values()))
    powers = {part.args[0]: sp.cancel(a / first) for part, a in parts.items()}
    if not all(power.is_Integer for power in powers.values()):
        raise _UnsupportedEquationError
    product = sp.Mul(*(g**power for g, power in powers.items()))
    return _solve_by_substitution(
        product - sp.exp(-constant / first), x, assumptions, rewrites_left
    )


def _iter_kernels(e: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """Yield the subexpressions that depend on `x` and in which `e` is rational."""
    if x not in e.free_symbols:
        return
    if e.is_Add or e.is_Mul:
        for arg in e.args:
            yield from _iter_kernels(arg, x)
    elif e.is_Pow and e.exp.is_Integer:
        yield from _iter_kernels(e.base, x)
    else:
        yield e


def _decompose_power(kernel: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Return (c, base, exponent) with `kernel` = c·base^exponent and c free of `x`."""
    base, exponent = kernel.as_base_exp()
    if x in base.free_symbols:
        return sp.S.One, base, exponent
    constant = _group_coefficients(sp.expand_mul(exponent), x).get(sp.S.One, sp.S.Zero)
    return base**constant, base, sp.expand_mul(exponent - constant)


def _solve_polynomial(e: sp.Expr, u: sp.Symbol, assumptions: Assumptions) -> list[sp.Expr]:
    """Return the real roots of a rational function whose numerator has factors of degree ≤ 2."""
    real_roots: list[sp.Expr] = []
    for factor in sp.Mul.make_args(factor_rational(e)):
        base, exponent = factor.as_base_exp()
        if u not in base.free_symbols or exponent.is_negative:
            continue
        parts = _group_coefficients(sp.expand_mul(base), u)
        # `factor_rational` does not clear a negative power whose exponent is large.
        terms = {power.as_coeff_exponent(u)[1]: c for power, c in parts.items()}
        if any(power != u ** power.as_coeff_exponent(u)[1] for power in parts):
            raise _UnsupportedEquationError
        terms = {degree - min(0, *terms): c for degree, c in terms.items()}
        step = reduce(sp.gcd, terms, sp.S.Zero)
        if max(terms) > 2 * step:
            raise _UnsupportedEquationError
        a, b, c = (terms.get(k * step, sp.S.Zero) for k in (2, 1, 0))
        values = [factor_rational(-c / b)] if a == 0 else _solve_quadratic(a, b, c, assumptions)
        real_roots += [
            root for value in values for root in _solve_power_equation(value, step, assumptions)
        ]
    return real_roots


def _solve_quadratic(a: sp.Expr, b: sp.Expr, c: sp.Expr, assumptions: Assumptions) -> list[sp.Expr]:
    if assumptions.is_negative(a) or (
        not assumptions.is_positive(a) and a.could_extract_minus_sign()
    ):
        a, b, c = -a, -b, -c
    discriminant = b**2 - 4 * a * c
    discriminant = min(discriminant, factor_rational(discriminant), key=sp.count_ops)
    if assumptions.is_negative(discriminant):
        return []
    radical = sp.sqrt(sp.factor_terms(discriminant))
    if assumptions.is_nonzero(c) and not assumptions.is_nonzero(a):
        return [2 * c / sp.factor_terms(-b - sign * radical) for sign in (1, -1)]
    return [sp.factor_terms(-b + sign * radical) / (2 * a) for sign in (1, -1)]


def _solve_power_equation(
    value: sp.Expr, degree: sp.Expr, assumptions: Assumptions
) -> list[sp.Expr]:
    """Return every real u with u^`degree` = `value`. Only an integer `degree` allows u < 0."""
    if degree == 1:
        return [value]
    if degree == -1:
        return [1 / value]
    if degree.is_odd and not assumptions.is_nonnegative(value):
        if assumptions.is_nonpositive(value):
            return [-((-value) ** (1 / degree))]
        return [sp.sign(value) * sp.Abs(value) ** (1 / degree)]
    if assumptions.is_negative(value):
        return []
    root = value ** (1 / degree)
    return [root, -root] if degree.is_even else [root]


_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.atan: sp.tan,
    sp.asin: sp.sin,
    sp.acos: sp.cos,
    sp.erf: sp.erfinv,
    sp.erfc: lambda value: sp.erfinv(1 - value),
    Phi: lambda p: sp.S.Zero if p == sp.S.Half else Quantile(STANDARD_NORMAL, p),
}
# Each periodic function with its inverse, and the interval on which that is the only solution.
_PRINCIPAL_BRANCHES = {
    sp.tan: (sp.atan, -sp.pi / 2, sp.pi / 2),
    sp.cot: (lambda value: sp.pi / 2 - sp.atan(value), sp.S.Zero, sp.pi),
    sp.sin: (sp.asin, -sp.pi / 2, sp.pi / 2),
    sp.cos: (sp.acos, sp.S.Zero, sp.pi),
}


def _solve_by_inverting(
    g: sp.Expr, value: sp.Expr, x: sp.Symbol, assumptions: Assumptions, rewrites_left: int
) -> list[sp.Expr]:
    """Return the roots of `g` = `value`, by inverting the outermost function of `g`."""
    if g == x:
        return [value]
    if g.is_Add or g.is_Mul or x not in g.free_symbols:
        return _solve_equation(g - value, x, assumptions, rewrites_left)
    inner, values = _compute_preimages(g, value, x, assumptions)
    finite = (v for v in values if not v.has(sp.zoo, sp.nan, sp.oo, -sp.oo, sp.I))
    return [
        root
        for v in finite
        for root in _solve_by_inverting(inner, v, x, assumptions, rewrites_left)
    ]


def _compute_preimages(
    g: sp.Expr, value: sp.Expr, x: sp.Symbol, assumptions: Assumptions
) -> tuple[sp.Expr, list[sp.Expr]]:
    inner = g.args[0]
    if value == 0 and assumptions.is_nonzero(g):
        return inner, []
    if g.is_Pow and x not in g.exp.free_symbols:
        if value == 0:
            return inner, [] if assumptions.is_negative(g.exp) else [value]
        if assumptions.is_nonnegative(inner):
            return inner, [] if assumptions.is_negative(value) else [value ** (1 / g.exp)]
        if g.exp.is_integer and not g.exp.is_Integer:
            raise _UnsupportedEquationError
        return inner, _solve_power_equation(value, g.exp, assumptions)
    if isinstance(g, sp.exp) or (g.is_Pow and x not in inner.free_symbols):
        base, exponent = g.as_base_exp()
        return exponent, [] if assumptions.is_nonpositive(value) else [sp.log(value) / sp.log(base)]
    if isinstance(g, sp.Abs | sp.cosh):
        magnitude = value if isinstance(g, sp.Abs) else sp.acosh(value)
        return inner, [] if assumptions.is_negative(value) else [magnitude, -magnitude]
    if g.func in _INVERSES:
        return inner, [_INVERSES[g.func](value)]
    if g.func in _PRINCIPAL_BRANCHES:
        inverse, low, high = _PRINCIPAL_BRANCHES[g.func]
        if assumptions.is_nonnegative(inner - low) and assumptions.is_nonnegative(high - inner):
            return inner, [inverse(value)]
    raise _UnsupportedEquationError


@lru_cache(maxsize=4096)
def factor_rational(e: sp.Expr) -> sp.Expr:
    """Factor `e` as a rational function, with its non-rational subexpressions as opaque symbols."""
    masks: dict[sp.Expr, sp.Symbol] = {}

    def mask_generators(part: sp.Expr) -> sp.Expr:
        if part.is_Rational or part.is_Symbol:
            return part
        if part.is_Add or part.is_Mul:
            return part.func(*map(mask_generators, part.args))
        if part.is_Pow and part.exp.is_Integer:
            return mask_generators(part.base) ** part.exp
        base, exponent = part.as_base_exp()
        if exponent.could_extract_minus_sign():
            return 1 / mask_generators(base**-exponent)
        if exponent.is_Rational and exponent.p != 1:
            return mask_generators(base ** sp.Rational(1, exponent.q)) ** exponent.p
        return masks.setdefault(part, sp.Symbol(f"#{len(masks):03}"))

    masked = mask_generators(e)
    if not masked.has(sp.Add):
        return e
    return factor_over_generators(masked).xreplace({symbol: part for part, symbol in masks.items()})
