"""Changes of variable, inferred from the argument of an exponential or the base of a power."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify.powers import merge_powers
from symstat.calculus.integration.inversion import (
    NEW_VARIABLE,
    MonotoneBranch,
    OpenInterval,
    list_branches,
    rewrite_single_occurrence,
)
from symstat.calculus.integration.monomials import is_small_natural, rewrite_hyperbolic

Substitution: TypeAlias = tuple[MonotoneBranch, ...]


def iter_substitutions(
    hints: Iterable[sp.Expr],
    interval: OpenInterval,
    assumptions: Assumptions,
    used_names: frozenset[str],
) -> Iterator[Substitution]:
    """Yield the substitutions that `hints` suggest, the most promising first.

    The new variable has a name outside `used_names`.
    """
    seen = set()
    for hint in hints:
        for group in (
            _list_candidates(hint, interval, assumptions),
            _list_default_candidates(interval),
        ):
            deferred = []
            for forward in group:
                branches = _build_substitution(forward, interval, assumptions, used_names)
                signature = tuple(branch.inverse for branch in branches)
                if not branches or signature in seen:
                    continue
                seen.add(signature)
                if isinstance(group, list) or all(_is_complete(b.image) for b in branches):
                    yield branches
                else:
                    deferred.append(branches)
            yield from deferred


@lru_cache(maxsize=1024)
def _build_substitution(
    forward: sp.Expr, interval: OpenInterval, assumptions: Assumptions, used_names: frozenset[str]
) -> Substitution:
    return tuple(
        _name_new_variable(branch, assumptions, used_names)
        for branch in list_branches(forward, interval, assumptions)
    )


def make_identity_branch(interval: OpenInterval, assumptions: Assumptions) -> MonotoneBranch:
    x = interval.variable
    return _name_new_variable(
        MonotoneBranch(interval, replace(interval, variable=NEW_VARIABLE), x, NEW_VARIABLE, True),
        assumptions,
        None,
    )


def _is_complete(image: OpenInterval) -> bool:
    return image.endpoints in ((0, 1), (0, sp.oo), (-sp.oo, sp.oo), (-sp.pi, sp.pi))


def _name_new_variable(
    branch: MonotoneBranch, assumptions: Assumptions, used_names: frozenset[str] | None
) -> MonotoneBranch:
    positive = not branch.image.low.is_infinite and assumptions.is_nonnegative(branch.image.low)
    name = branch.source.variable.name
    if used_names is not None and not branch.is_identity:
        names = ("u", "v", "w", "z") if positive else ("z", "u", "v", "w")
        numbered = (f"u{k}" for k in range(1, len(used_names) + 2))
        name = next(
            n for n in (*names, *numbered) if n not in used_names and n.upper() not in used_names
        )
    u = sp.Symbol(name, positive=True) if positive else sp.Symbol(name, real=True)
    image = replace(branch.image, variable=u)
    return replace(branch, image=image, inverse=branch.inverse.xreplace({NEW_VARIABLE: u}))


@lru_cache(maxsize=512)
def _list_candidates(
    hint: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> tuple[sp.Expr, ...]:
    x = interval.variable
    nodes = [node for node in sp.preorder_traversal(rewrite_hyperbolic(hint)) if node.has(x)]
    angles = (node.args[0] for node in nodes if isinstance(node, sp.cos | sp.sin))
    candidates = [-angle if angle.diff(x).is_negative else angle for angle in angles]
    candidates += [
        w
        for a in dict.fromkeys(candidates)
        for w in (sp.sin(a) ** 2, (1 + sp.cos(a)) / 2, (1 + sp.sin(a)) / 2)
    ]
    if hint.has(sp.sin) and interval.high - interval.low == 2 * sp.pi:
        candidates.append(x - (interval.low + sp.pi))
    for node in sp.preorder_traversal(hint) if hint.has(sp.sinh) else ():
        if isinstance(node, sp.exp) and node.exp.has(sp.sinh):
            candidates += _iter_exponent_candidates(node.exp, interval, assumptions)
    for node in nodes:
        if isinstance(node, sp.exp) or (node.is_Pow and node.exp.has(x)):
            candidates += _iter_exponent_candidates(
                node.exp * sp.log(node.base), interval, assumptions
            )
    for node in nodes:
        if (node.is_Pow and not is_small_natural(node.exp)) or isinstance(node, sp.log):
            candidates += _iter_base_candidates(
                node.args[0], x, node.is_Pow and (node.exp - sp.S.Half).is_Integer
            )
    candidates += [
        form
        for forward in candidates
        if forward.has(sp.exp)
        for form in _rescale_to_unit_interval(forward, interval, assumptions)
    ]
    return tuple(dict.fromkeys(candidates))


def _rescale_to_unit_interval(
    forward: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> Iterator[sp.Expr]:
    """Yield the exponential `forward`, or its reciprocal, scaled to range from 0 to 1."""
    for branch in list_branches(forward, interval, assumptions):
        low, high = branch.image.endpoints
        if low == 0 and high not in (1, sp.oo):
            yield branch.forward / high
        elif high == sp.oo and low != -sp.oo and assumptions.is_positive(low):
            yield sp.powsimp(low / branch.forward)


def _list_default_candidates(interval: OpenInterval) -> list[sp.Expr]:
    """Return the identity, and the maps that only move the endpoints to 0 and to 1 or infinity."""
    x, (low, high) = interval.variable, interval.endpoints
    if low.is_infinite:
        return [x] if high.is_infinite else [x, high - x]
    if high.is_infinite:
        return [x, x - low] if low == 0 else [x, x - low, low / x]
    return [x, (x - low) / (high - low)]


def _iter_exponent_candidates(
    exponent: sp.Expr, interval: OpenInterval, assumptions: Assumptions
) -> Iterator[sp.Expr]:
    """Yield substitutions that make `exponent` −z²/2, or make it or one of its terms −u."""
    x = interval.variable
    terms = [term for term in _list_summands(exponent, x) if term.has(x)]
    exponent_form = rewrite_single_occurrence(sp.Add(*terms), x)
    if exponent_form is not None:
        exponent_form = exponent_form.as_independent(x, as_Add=True)[1]
        scale, square = exponent_form.as_independent(x, as_Add=False)
        if square.is_Pow and square.exp == 2 and assumptions.is_negative(scale):
            yield square.base * refine_branches(
                merge_powers(sp.sqrt(-2 * scale), assumptions), assumptions
            )
        for branch in list_branches(-exponent_form, interval, assumptions):
            if not branch.image.low.is_infinite and branch.image.low != 0:
                yield sp.factor_terms(branch.forward - branch.image.low)
        yield -exponent_form
    elif len(terms) == 1:
        yield x
    bounded = not (interval.high - interval.low).is_infinite
    has_pole = exponent.is_rational_function(x) and not exponent.is_polynomial(x)
    if exponent_form is None and bounded and has_pole:
        yield (x - interval.low) / (interval.high - x)
    if len(terms) > 1:
        yield from (-term for term in terms if term.has(sp.exp))
        yield x


def _list_summands(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    if expr.is_Add:
        return [term for arg in expr.args for term in _list_summands(arg, x)]
    scale, varying = expr.as_independent(x, as_Add=False)
    if varying.is_Add and sum(arg.has(x) for arg in varying.args) > 1:
        return [scale * term for term in _list_summands(varying, x)]
    return [expr]


def _iter_base_candidates(
    base: sp.Expr, x: sp.Symbol, is_radical: bool = False
) -> Iterator[sp.Expr]:
    """Yield substitutions that make `base` a multiple of 1 + u, 1 − u or 1 + z².

    A logarithm is substituted directly.
    """
    single = rewrite_single_occurrence(base, x)
    if single is None:
        if base.is_Add and len(base.args) == 2:
            yield sp.powsimp(base.args[0] / base.args[1])
        return
    constant, varying = single.as_independent(x, as_Add=True)
    scale, inner = varying.as_independent(x, as_Add=False)
    if constant != 0:
        ratio = sp.factor(scale / constant)
        yield ratio * inner
        if isinstance(inner, sp.exp):
            yield inner
        if inner.is_Pow and inner.exp == 2:
            yield inner.base * sp.sqrt(sp.Abs(ratio))
            if is_radical and ratio.is_positive:
                yield from (sp.exp(k * sp.asinh(inner.base * sp.sqrt(ratio))) for k in (1, 2))
    elif inner.is_Add:
        yield from _iter_base_candidates(inner, x)
    elif isinstance(inner, sp.log):
        yield inner
