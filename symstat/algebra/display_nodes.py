"""Inert nodes that denote a quantity in a derivation, such as ℓ(θ) or θ̂. They never evaluate."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import chain, count
from typing import Any

import sympy as sp
from sympy.core.symbol import Str


def choose_unused_name(
    candidates: Sequence[str], used_names: Container[str], separator: str = ""
) -> str:
    """Return the first of `candidates` not in `used_names`, or else the first with a number
    added.
    """
    numbered = (f"{candidates[0]}{separator}{k}" for k in count(1))
    return next(name for name in chain(candidates, numbered) if name not in used_names)


class Inert(sp.Expr):
    is_commutative = True
    is_number = False

    def __new__(cls, *args: sp.Basic | int | str) -> Any:
        return sp.Expr.__new__(cls, *map(_convert_to_node, args))


def _convert_to_node(arg: sp.Basic | int | str) -> sp.Basic:
    if isinstance(arg, str):
        return Str(arg)
    return sp.Integer(arg) if isinstance(arg, int) else arg


class Label(Inert):
    """A named quantity: `Label(name, arguments, parameters, subscripts)`. See `make_label`.

    The names `density`, `likelihood`, `loglikelihood`, `score`, `information` (of the sample) and
    `unit_information` (of one observation) are roles, printed in the notation that the user
    selected. Any other name prints as a symbol of that name would.
    """


def make_label(
    name: str,
    *arguments: sp.Basic,
    given: Iterable[sp.Basic] = (),
    sub: Iterable[sp.Basic | int] = (),
) -> sp.Expr:
    """Return a `Label`.

    `make_label("density", x, given=[theta])` is f(x; θ), and `make_label("T", sub=[1])` is T₁.
    """
    return Label(
        name, sp.Tuple(*arguments), sp.Tuple(*given), sp.Tuple(*map(_convert_to_node, sub))
    )


class Expectation(Inert):
    """`Expectation(g)` is E[g(X)], and `Expectation(g, condition)` is conditional."""


class Variance(Inert):
    """`Variance(g)` is Var g(X)."""


class Covariance(Inert):
    """`Covariance(g, h)` is Cov(g(X), h(X))."""


class Probability(Inert):
    """`Probability(event)` is P(event), and `Probability(event, condition)` is conditional."""


class QuantileOf(Inert):
    """`QuantileOf(x, p)` is the p-quantile of one observation."""


class Partial(Inert):
    """`Partial(f, a, b)` is ∂²f/∂a∂b."""


class Prime(Inert):
    """`Prime(label, k)` is the k-th derivative written with primes: τ′(θ)."""


class Hat(Inert):
    """`Hat(theta)` is the maximum likelihood estimator θ̂."""


class Tilde(Inert):
    """`Tilde(theta)` is another estimator, θ̃."""


class Transposed(Inert):
    """`Transposed(J)` is Jᵀ."""


class Limit(Inert):
    """`Limit(f, variable, point)` is the limit of f."""


class Random(Inert):
    """`Random(expr)` is the expression with observations in capitals: X̄ for x̄."""


class Factors(Inert):
    """An unevaluated product that preserves the order of its factors."""


class Terms(Inert):
    """An unevaluated sum that preserves the order of its terms."""


class Words(Inert):
    """`Words("otherwise")` is upright text inside a formula."""


class Given(Inert):
    """`Given(theta, x, y)` is θ | x, y."""


def make_difference(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    """Return `left` − `right` for display, with a `right` that is a sum kept in brackets."""
    if right == 0:
        return left
    return Terms(left, -Terms(right) if right.is_Add else -right)
