"""Inverting a change of variable one operation at a time, and mapping the endpoints through it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify.powers import canonicalize_exponent, merge_powers
from symstat.calculus.inequalities import make_bound_conditions
from symstat.records import record

# A placeholder for the new variable until it is named.
NEW_VARIABLE = sp.Dummy("u", real=True)
_INVERSES = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.atan: sp.tan,
    sp.asinh: sp.sinh,
    sp.sinh: sp.asinh,
    sp.atanh: sp.tanh,
    sp.asin: sp.sin,
}
# Each function's inverse, the interval on which it is monotone, and whether it increases there.
_SINUSOID_BRANCHES = {
    sp.sin: (sp.asin, -sp.pi / 2, sp.pi / 2, True),
    sp.cos: (sp.acos, sp.S.Zero, sp.pi, False),
}


@record
class OpenInterval:
    """An open interval of values of a variable."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    @property
    def endpoints(self) -> tuple[sp.Expr, sp.Expr]:
        return self.low, self.high

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return make_bound_conditions(self.variable, self.low, self.high)

    def extend_assumptions(self, assumptions: Assumptions) -> Assumptions:
        return assumptions.add_conditions(*self.conditions)

    def build_integral(self, integrand: sp.Expr) -> sp.Expr:
        return sp.Integral(integrand, (self.variable, self.low, self.high))


@record
class MonotoneBranch:
    """u = forward(x) maps the source one to one onto the image, and x = inverse(u)."""

    source: OpenInterval
    image: OpenInterval
    forward: sp.Expr
    inverse: sp.Expr
    increasing: bool

    @property
    def is_identity(self) -> bool:
        return bool(self.forward == self.source.variable)

    @property
    def jacobian(self) -> sp.Expr:
        return compute_derivative(self.inverse, self.image.variable) * (
            1 if self.increasing else -1
        )

    def substitute_inverse(self, expr: sp.Expr) -> sp.Expr:
        changed = expr.xreplace({self.source.variable: self.inverse})
        # SymPy cannot prove that the inverse stays in the interval where it cancels the function.
        inverse_functions = self.inverse.atoms(sp.sinh, sp.tan, sp.tanh, sp.sin)
        cancelling = (
            (f for f in changed.atoms(*_INVERSES) if f.args[0] in inverse_functions)
            if inverse_functions
            else ()
        )
        return changed.xreplace(
            {f: f.args[0].args[0] for f in cancelling if _INVERSES[f.func] == f.args[0].func}
        )


@lru_cache(maxsize=512)
def rewrite_single_occurrence(expr: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Rewrite `expr` so that `x` occurs once, by completing a square or by polynomial division."""
    if expr.count(x) <= 1:
        return expr
    varying = [arg for arg in expr.args if arg.has(x)]
    if len(varying) == 1:
        inner = rewrite_single_occurrence(varying[0], x)
        return None if inner is None else expr.xreplace({varying[0]: inner})
    cores = [node for node in sp.preorder_traversal(expr) if node.has(x) and not node.is_Mul]
    for core in dict.fromkeys(node for node in cores if not node.is_Add and node != expr):
        outer = expr.xreplace({core: NEW_VARIABLE})
        if outer.has(x) or not outer.is_rational_function(NEW_VARIABLE):
            continue
        single, inner = _rewrite_rational_once(outer), rewrite_single_occurrence(core, x)
        if single is not None and inner is not None:
            return single.xreplace({NEW_VARIABLE: inner})
    return None


def _rewrite_rational_once(expr: sp.Expr) -> sp.Expr | None:
    numerator, denominator = (sp.Poly(part, NEW_VARIABLE) for part in expr.as_numer_denom())
    if denominator.degree() == 0 and numerator.degree() in (1, 2):
        a, b, c = (sp.factor(numerator.nth(k) / denominator.LC()) for k in (2, 1, 0))
        if a == 0:
            return b * NEW_VARIABLE + c
        return a * (NEW_VARIABLE + sp.factor(b / (2 * a))) ** 2 + sp.factor(c - b**2 / (4 * a))
    if denominator.degree() == 1 and numerator.degree() <= 1:
        quotient = sp.factor(numerator.nth(1) / denominator.LC())
        return (
            quotient
            + sp.factor(numerator.nth(0) - quotient * denominator.nth(0)) / denominator.as_expr()
        )
    return None


@lru_cache(maxsize=1024)
def list_branches(
    forward: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> tuple[MonotoneBranch, ...]:
    """Return the branches of u = ±`forward`, split at the vertex of a square inside `interval`."""
    x = interval.variable
    forward = refine_branches(forward, assumptions) if forward.has(sp.Abs) else forward
    single = rewrite_single_occurrence(forward, x)
    if single is None or not single.has(x):
        return ()
    sources = [interval]
    for node in sp.preorder_traversal(single):
        if node.is_Pow and node.exp.is_even and node.base.has(x):
            vertex = find_interior_zero(node.base, interval, assumptions)
            if vertex is not None:
                sources = [replace(interval, high=vertex), replace(interval, low=vertex)]
                break
    branches = []
    for source in sources:
        branch = _invert_expression(single, source, assumptions)
        if branch is None:
            return ()
        branch = replace(branch, forward=forward)
        if single != x and _is_at_most_zero(branch.image.high, assumptions):
            branch = _scale_branch(branch, sp.S.NegativeOne, False)
        endpoints = (
            _simplify_endpoint(endpoint, assumptions) for endpoint in branch.image.endpoints
        )
        branches.append(replace(branch, image=OpenInterval(NEW_VARIABLE, *endpoints)))
    return tuple(branches)


def find_interior_zero(
    expr: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> sp.Expr | None:
    """Return the point where a monotone `expr` changes sign, if proved to be inside `interval`."""
    single = rewrite_single_occurrence(expr, interval.variable)
    branch = None if single is None else _invert_expression(single, interval, assumptions)
    if branch is None:
        return None
    low, high = branch.image.endpoints
    if (low == -sp.oo or assumptions.is_negative(low)) and (
        high == sp.oo or assumptions.is_positive(high)
    ):
        return branch.inverse.xreplace({NEW_VARIABLE: sp.S.Zero})
    return None


def _simplify_endpoint(endpoint: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    if endpoint.is_Atom:
        return endpoint
    merged = canonicalize_exponent(merge_powers(endpoint, assumptions))
    return merged if merged.is_Atom else endpoint


def _is_at_most_zero(endpoint: sp.Expr, assumptions: Assumptions) -> bool:
    return bool(endpoint == -sp.oo or (endpoint != sp.oo and assumptions.is_nonpositive(endpoint)))


def _invert_expression(
    expr: sp.Expr, source: OpenInterval, assumptions: Assumptions
) -> MonotoneBranch | None:
    """Invert `expr` one operation at a time, mapping the endpoints of `source` through each."""
    x = source.variable
    if expr == x:
        return MonotoneBranch(source, replace(source, variable=NEW_VARIABLE), x, NEW_VARIABLE, True)
    if expr.is_Pow and expr.exp.has(x):
        expr = sp.exp(expr.exp * sp.log(expr.base), evaluate=False)
    argument = next(arg for arg in expr.args if arg.has(x))
    inner = _invert_expression(argument, source, assumptions)
    if inner is None:
        return None
    if expr.is_Add:
        shift = expr.as_independent(x, as_Add=True)[0]
        endpoints = [
            e if e.is_infinite else _simplify_endpoint(e + shift, assumptions)
            for e in inner.image.endpoints
        ]
        return _compose_branch(inner, expr, NEW_VARIABLE - shift, endpoints, True)
    if expr.is_Mul:
        scale = expr.as_independent(x, as_Add=False)[0]
        sign = assumptions.find_sign(scale)
        return _scale_branch(inner, scale, sign > 0) if sign else None
    if expr.is_Pow:
        return _raise_branch_to_power(inner, expr.exp, assumptions)
    if expr.func in _SINUSOID_BRANCHES:
        outer_inverse, low, high, increasing = _SINUSOID_BRANCHES[expr.func]
        if not all(
            _is_at_most_zero(difference, assumptions)
            for difference in (low - inner.image.low, inner.image.high - high)
        ):
            return None
        return _compose_branch(
            inner,
            expr,
            outer_inverse(NEW_VARIABLE),
            list(map(expr.func, inner.image.endpoints)),
            increasing,
        )
    if expr.func not in _INVERSES:
        return None
    endpoints = [
        -sp.oo if expr.func == sp.log and e == 0 else expr.func(e) for e in inner.image.endpoints
    ]
    return _compose_branch(inner, expr, _INVERSES[expr.func](NEW_VARIABLE), endpoints, True)


def _compose_branch(
    inner: MonotoneBranch,
    forward: sp.Expr,
    outer_inverse: sp.Expr,
    endpoints: list[sp.Expr],
    increasing: bool,
) -> MonotoneBranch:
    image = OpenInterval(NEW_VARIABLE, *(endpoints if increasing else reversed(endpoints)))
    inverse = inner.inverse.xreplace({NEW_VARIABLE: outer_inverse})
    return MonotoneBranch(inner.source, image, forward, inverse, inner.increasing == increasing)


def _scale_branch(inner: MonotoneBranch, scale: sp.Expr, positive: bool) -> MonotoneBranch:
    sign = 1 if positive else -1
    endpoints = [
        endpoint * (sign if endpoint.is_infinite else scale) for endpoint in inner.image.endpoints
    ]
    return _compose_branch(inner, scale * inner.forward, NEW_VARIABLE / scale, endpoints, positive)


def _raise_branch_to_power(
    inner: MonotoneBranch, exponent: sp.Expr, assumptions: Assumptions
) -> MonotoneBranch | None:
    sign = assumptions.find_sign(exponent)
    if not sign:
        return None
    if exponent.is_Integer and _is_at_most_zero(inner.image.high, assumptions):
        mirrored = _raise_branch_to_power(
            _scale_branch(inner, sp.S.NegativeOne, False), exponent, assumptions
        )
        return mirrored and _scale_branch(mirrored, (-1) ** exponent, bool(exponent.is_even))
    if not _is_at_most_zero(-inner.image.low, assumptions):
        return None
    limits = (
        {sp.S.Zero: sp.S.Zero, sp.oo: sp.oo} if sign > 0 else {sp.S.Zero: sp.oo, sp.oo: sp.S.Zero}
    )
    endpoints = [limits[e] if e in limits else e**exponent for e in inner.image.endpoints]
    return _compose_branch(
        inner, inner.forward**exponent, NEW_VARIABLE ** (1 / exponent), endpoints, sign > 0
    )
