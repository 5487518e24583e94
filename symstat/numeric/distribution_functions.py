"""The numerical value of `Cdf` and `Quantile`, for the distributions in which results are stated.

Checks compare these values with the symbolic facts in `distributions.standard`, so the two share
no code.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from symstat.numeric.evaluation.special_functions import (
    MAX_MPMATH_ELEMENTS,
    apply_elementwise,
    compute_normal_cdf,
    get_mp_context,
)
from symstat.numeric.roots import find_root, find_root_near_zero
from symstat.numeric.values import Array
from symstat.records import record

_MAX_DOUBLINGS = 9


def _call_scipy(name: str, *args: Array) -> Array:
    from scipy import special

    return getattr(special, name)(*args)


def _is_faster_in_mpmath(*args: Array) -> bool:
    """Return whether mpmath is faster than importing SciPy. Its series are slow at large shapes."""
    return np.broadcast(*args).size <= MAX_MPMATH_ELEMENTS // 4 and all(
        np.all(a < 300) for a in args[:-1]
    )


def _compute_gamma_cdf(shape: Array, z: Array, upper: bool = False) -> Array:
    z = np.maximum(z, 0.0)
    if not _is_faster_in_mpmath(shape, z):
        return _call_scipy("gammaincc" if upper else "gammainc", shape, z)
    mp = get_mp_context()

    def compute_tail(a: float, at: float) -> object:
        return mp.gammainc(a, *((at, mp.inf) if upper else (0, at)), regularized=True)

    return np.where(
        z > 3000, 1.0 - upper, apply_elementwise(compute_tail, (shape, np.minimum(z, 3000)))
    )


def _compute_beta_cdf(a: Array, b: Array, z: Array) -> Array:
    z = np.clip(z, 0.0, 1.0)
    if not _is_faster_in_mpmath(a, b, z):
        return _call_scipy("betainc", a, b, z)
    # The series converges quickly only in the lower half.
    lower = z <= 0.5
    args = np.where(lower, a, b), np.where(lower, b, a), 0.0, np.where(lower, z, 1 - z)
    tail = apply_elementwise(lambda *row: get_mp_context().betainc(*row, regularized=True), args)
    return np.where(lower, tail, 1 - tail)


def _invert_gamma(shape: Array, p: Array) -> Array:
    """Return the quantile at rate 1. One moderate quantile is found without importing SciPy."""
    if np.broadcast(shape, p).ndim == 0 and _is_faster_in_mpmath(shape, p) and 1e-4 < p < 1 - 1e-4:
        log_ratio = find_root_near_zero(
            lambda u: _compute_gamma_cdf(shape, shape * np.exp(u)) - p, (0.5, 2, 8)
        )
        if not np.isnan(log_ratio):
            return shape * np.exp(log_ratio)
    return _call_scipy("gammaincinv", shape, p)


def _invert_beta_odds(a: Array, b: Array, p: Array) -> Array:
    """Return z/(1 − z) for the beta quantile z, with 1 − z computed without cancellation."""
    return _call_scipy("betaincinv", a, b, p) / _call_scipy("betainccinv", b, a, p)


def _invert_student(p: Array, nu: Array) -> Array:
    odds = _invert_beta_odds(nu / 2, 0.5, 2 * np.minimum(p, 1 - p))
    return np.sign(p - 0.5) * np.sqrt(nu / odds)


def _invert_normal(p: Array, mean: Array, variance: Array) -> Array:
    if np.ndim(p) == 0 and 0 < p < 1:
        return mean + np.sqrt(variance) * NormalDist().inv_cdf(float(p))
    return mean + np.sqrt(variance) * _call_scipy("ndtri", p)


def _compute_student_cdf(t: Array, nu: Array) -> Array:
    is_near_zero = t * t < 1
    half = 0.5 + 0 * nu
    args = np.where(is_near_zero, half, nu / 2), np.where(is_near_zero, nu / 2, half)
    part = _compute_beta_cdf(*args, np.where(is_near_zero, t * t, nu) / (nu + t * t)) / 2
    return np.where(is_near_zero, 0.5 + np.sign(t) * part, np.where(t < 0, part, 1 - part))


def _compute_binomial_cdf(k: Array, m: Array, p: Array) -> Array:
    return np.where(
        k >= m, 1.0, _compute_beta_cdf(np.maximum(m - k, 1), np.minimum(k, m) + 1, 1 - p)
    )


def _compute_noncentral_t_cdf(t: Array, nu: Array, delta: Array) -> Array:
    value = _call_scipy("nctdtr", nu, delta, t)
    return np.where(np.isnan(value) & (np.abs(t - delta) > 5), 1.0 * (t > delta), value)


@record
class NumericDistribution:
    """`cdf(t, *arguments)` is called only for t ≥ `low`, and at integers if `is_discrete`.

    Without an `inverse_cdf(p, *arguments)`, a quantile is found by a search.
    """

    cdf: Callable[..., Array]
    inverse_cdf: Callable[..., Array] | None = None
    low: float = 0.0
    is_discrete: bool = False

    def compute_cdf(self, arguments: Sequence[Array], t: Array) -> Array:
        """Return P(X ≤ t)."""
        t = np.asarray(t, float)
        # A computed integer may be slightly too small because of rounding.
        t = np.floor(t + 1e-9) if self.is_discrete else t
        with np.errstate(all="ignore"):
            inside = self.cdf(np.clip(t, max(self.low, -1e150), 1e150), *map(np.asarray, arguments))
        return np.where(t < self.low, 0.0, np.where(t == np.inf, 1.0, inside))

    def compute_quantile(self, arguments: Sequence[Array], p: Array) -> Array:
        """Return the least t with P(X ≤ t) ≥ p."""
        if np.broadcast(p, *arguments).ndim == 0:
            return np.float64(
                _compute_scalar_quantile(self, tuple(map(float, arguments)), float(p))
            )
        return self._invert_cdf(arguments, p)

    def _invert_cdf(self, arguments: Sequence[Array], p: Array) -> Array:
        p = np.asarray(p, float)
        with np.errstate(all="ignore"):
            if self.inverse_cdf is None:
                t = self._search_quantile(arguments, p)
            else:
                t = self.inverse_cdf(p, *map(np.asarray, arguments))
        return np.where((p < 0) | (p > 1), np.nan, np.where(p == 0, self.low, t))

    def _search_quantile(self, arguments: Sequence[Array], p: Array) -> Array:
        """Bracket the quantile on a logarithmic scale, and solve for it within the bracket."""
        to_point = np.exp if self.low == 0 and not self.is_discrete else np.sinh

        def compute_excess(u: Array, level: Array, *arguments: Array) -> Array:
            return self.compute_cdf(arguments, to_point(u)) - level

        high = np.ones(np.broadcast(p, *arguments).shape)
        low = -high
        for _ in range(_MAX_DOUBLINGS):
            is_above = compute_excess(high, p, *arguments) < 0
            is_below = compute_excess(low, p, *arguments) >= 0
            if not (is_above | is_below).any():
                break
            low, high = (
                np.where(is_above, high, np.where(is_below, 2 * low, low)),
                np.where(is_above, 2 * high, np.where(is_below, low, high)),
            )
        if self.is_discrete:
            t = _bisect_integers(
                lambda k: self.compute_cdf(arguments, k) >= p * (1 - 1e-13),
                to_point(low),
                to_point(high),
            )
            return np.where(np.isnan(compute_excess(high, p, *arguments)), np.nan, t)
        if high.ndim == 0:
            return to_point(
                find_root(lambda u: compute_excess(u, p, *arguments), float(low), float(high))
            )
        from scipy.optimize import elementwise

        return to_point(elementwise.find_root(compute_excess, (low, high), args=(p, *arguments)).x)


@lru_cache(maxsize=1024)
def _compute_scalar_quantile(
    distribution: NumericDistribution, arguments: tuple[float, ...], p: float
) -> float:
    return float(distribution._invert_cdf(arguments, p))


_UNBOUNDED_BELOW = -np.inf
CLOSED_FORM_DISTRIBUTIONS = {
    "normal": NumericDistribution(
        lambda t, mu, v: compute_normal_cdf((t - mu) / np.sqrt(v)), _invert_normal, _UNBOUNDED_BELOW
    ),
    "lognormal": NumericDistribution(
        lambda t, mu, v: compute_normal_cdf((np.log(t) - mu) / np.sqrt(v)),
        lambda p, mu, v: np.exp(_invert_normal(p, mu, v)),
    ),
    "student_t": NumericDistribution(_compute_student_cdf, _invert_student, _UNBOUNDED_BELOW),
    "chi_squared": NumericDistribution(
        lambda t, k: _compute_gamma_cdf(k / 2, t / 2), lambda p, k: 2 * _invert_gamma(k / 2, p)
    ),
    "gamma": NumericDistribution(
        lambda t, shape, rate: _compute_gamma_cdf(shape, rate * t),
        lambda p, shape, rate: _invert_gamma(shape, p) / rate,
    ),
    "inverse_gamma": NumericDistribution(
        lambda t, shape, scale: _compute_gamma_cdf(shape, scale / t, upper=True),
        lambda p, shape, scale: scale / _call_scipy("gammainccinv", shape, p),
    ),
    "exponential": NumericDistribution(
        lambda t, rate: -np.expm1(-rate * t), lambda p, rate: -np.log1p(-p) / rate
    ),
    "beta": NumericDistribution(
        lambda t, a, b: _compute_beta_cdf(a, b, t),
        lambda p, a, b: _call_scipy("betaincinv", a, b, p),
    ),
    "f": NumericDistribution(
        lambda t, d1, d2: _compute_beta_cdf(d1 / 2, d2 / 2, 1 / (1 + d2 / (d1 * t))),
        lambda p, d1, d2: d2 / d1 * _invert_beta_odds(d1 / 2, d2 / 2, p),
    ),
    "uniform": NumericDistribution(
        lambda t, a, b: np.clip((t - a) / (b - a), 0, 1),
        lambda p, a, b: a + p * (b - a),
        _UNBOUNDED_BELOW,
    ),
    "pareto": NumericDistribution(
        lambda t, alpha, xm: 1 - np.minimum(xm / t, 1) ** alpha,
        lambda p, alpha, xm: xm * (1 - p) ** (-1 / alpha),
    ),
    "noncentral_t": NumericDistribution(_compute_noncentral_t_cdf, low=_UNBOUNDED_BELOW),
    "noncentral_chi_squared": NumericDistribution(
        lambda t, k, shift: _call_scipy("chndtr", t, k, shift)
    ),
    "noncentral_f": NumericDistribution(
        lambda t, d1, d2, shift: _call_scipy("ncfdtr", d1, d2, shift, t)
    ),
    "bernoulli": NumericDistribution(lambda k, p: np.where(k >= 1, 1.0, 1 - p), is_discrete=True),
    "binomial": NumericDistribution(_compute_binomial_cdf, is_discrete=True),
    "poisson": NumericDistribution(
        lambda k, rate: _compute_gamma_cdf(k + 1, rate, upper=True), is_discrete=True
    ),
    "geometric": NumericDistribution(
        lambda k, p: -np.expm1((k + 1) * np.log1p(-p)), is_discrete=True
    ),
    "negative_binomial": NumericDistribution(
        lambda k, r, p: _compute_beta_cdf(r, k + 1, p), is_discrete=True
    ),
}


def _bisect_integers(predicate: Callable[[Array], Array], low: Array, high: Array) -> Array:
    low, high = np.floor(np.maximum(low, -(2.0**52))) - 1, np.ceil(np.minimum(high, 2.0**52))
    while np.any(high - low > 1):
        midpoint = np.floor((low + high) / 2)
        reached = predicate(midpoint)
        low, high = np.where(reached, low, midpoint), np.where(reached, midpoint, high)
    return high
