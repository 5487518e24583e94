"""Special functions on arrays. NumPy and `math` give the common ones, mpmath a few values
of any other, and `scipy.special` many values: importing it takes an eighth of a median run."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from mpmath.libmp import NoConvergence

from symstat.algebra.deadline import check_deadline
from symstat.algebra.functions import Phi
from symstat.notation.names import FUNCTION_NAMES
from symstat.numeric.values import Array, UnevaluableError

# The exceptions that mpmath raises when it cannot evaluate a function.
MPMATH_ERRORS = (ValueError, ZeroDivisionError, OverflowError, NoConvergence)
MAX_MPMATH_ELEMENTS = 24

ELEMENTARY: dict[Any, Callable[..., Array]] = {
    sp.exp: np.exp, sp.log: np.log, sp.Abs: np.abs, sp.sign: np.sign,
    sp.floor: np.floor, sp.ceiling: np.ceil, sp.Mod: np.mod, sp.re: np.real,
    sp.sin: np.sin, sp.cos: np.cos, sp.tan: np.tan, sp.cot: lambda z: 1 / np.tan(z),
    sp.sec: lambda z: 1 / np.cos(z), sp.csc: lambda z: 1 / np.sin(z),
    sp.asin: np.arcsin, sp.acos: np.arccos, sp.atan: np.arctan, sp.atan2: np.arctan2,
    sp.acot: lambda z: np.arctan(1 / z), sp.acoth: lambda z: np.arctanh(1 / z),
    sp.sinh: np.sinh, sp.cosh: np.cosh, sp.tanh: np.tanh, sp.coth: lambda z: 1 / np.tanh(z),
    sp.sech: lambda z: 1 / np.cosh(z), sp.csch: lambda z: 1 / np.sinh(z),
    sp.asinh: np.arcsinh, sp.acosh: np.arccosh, sp.atanh: np.arctanh,
    sp.Heaviside: np.heaviside, sp.KroneckerDelta: lambda a, b: 1.0 * (a == b),
}  # fmt: skip

# The arguments of the gamma functions in the numerator and in the denominator.
GAMMA_RATIOS: dict[Any, Callable[..., tuple[list[Array], list[Array]]]] = {
    sp.gamma: lambda a: ([a], []),
    sp.factorial: lambda k: ([k + 1], []),
    sp.beta: lambda a, b: ([a, b], [a + b]),
    sp.binomial: lambda m, k: ([m + 1], [k + 1, m - k + 1]),
    sp.catalan: lambda k: ([2 * k + 1], [k + 1, k + 2]),
    sp.RisingFactorial: lambda a, k: ([a + k], [a]),
    sp.FallingFactorial: lambda a, k: ([a + 1], [a - k + 1]),
}

_local = threading.local()
_idle_contexts: list[Any] = []


def get_mp_context() -> Any:
    """Return this thread's mpmath context, whose precision does not affect other threads."""
    if not hasattr(_local, "mp"):
        _local.mp = mpmath.mp.clone()
    return _local.mp


@contextmanager
def borrow_context() -> Iterator[None]:
    """Lend a short-lived thread a pooled mpmath context, since caches are keyed by context."""
    with suppress(IndexError):
        _local.mp = _idle_contexts.pop()
    try:
        yield
    finally:
        _idle_contexts.append(get_mp_context())
        del _local.mp


def get_mpmath_function(node: sp.Basic) -> Callable[..., Any]:
    """Return the mpmath function for `node`, which takes its arguments with lists flattened."""
    mp = get_mp_context()
    if isinstance(node, sp.hyper):
        p = len(node.ap)
        return lambda *args: mp.hyper(args[:p], args[p:-1], args[-1])
    function = node.is_Function and _find_mpmath_equivalent(node.func, mp)
    if not function or isinstance(node, sp.core.function.AppliedUndef):
        raise UnevaluableError(f"{node.func.__name__} has no numerical value")
    return function


@lru_cache(maxsize=256)
def _find_mpmath_equivalent(head: Any, mp: Any) -> Callable[..., Any] | None:
    adapted: dict[Any, Callable[..., Any]] = {
        Phi: mp.ncdf,
        sp.uppergamma: mp.gammainc,
        sp.lowergamma: lambda a, z: mp.gammainc(a, 0, z),
        sp.betainc_regularized: lambda *args: mp.betainc(*args, regularized=True),
        sp.harmonic: _compute_harmonic_mp,
        sp.besselk: _compute_besselk_mp,
        sp.polygamma: lambda k, z: mp.psi(int(k), z),
        sp.LambertW: lambda z, k=0: mp.lambertw(z, int(k)),
        sp.erfcinv: lambda z: mp.erfinv(1 - z),
        sp.assoc_laguerre: mp.laguerre,
        sp.laguerre: lambda k, z: mp.laguerre(k, 0, z),
        sp.Abs: abs,
        # `mp.catalan` is Catalan's constant. SymPy writes some beta functions as Catalan numbers.
        sp.catalan: lambda k: mp.binomial(2 * k, k) / (k + 1),
        # mpmath evaluates a negative integer order only by a slow limit.
        sp.besseli: lambda order, z: mp.besseli(abs(order) if mp.isint(order) else order, z),
        sp.Mod: lambda a, b: a % b,
        sp.Heaviside: lambda z, at_zero: at_zero if z == 0 else mp.mpf(int(z > 0)),
        sp.KroneckerDelta: lambda a, b: mp.mpf(int(a == b)),
    }
    function = adapted.get(head) or getattr(
        mp, FUNCTION_NAMES.get(head, head.__name__).lower(), None
    )
    # An mpmath constant, such as `euler`, is callable and may share its name with a function.
    return None if isinstance(function, mp.constant) else function


def _compute_harmonic_mp(k: Any, s: Any = 1) -> Any:
    """Return a harmonic number. Short sums are direct: the zeta functions cancel near s = 1."""
    mp = get_mp_context()
    if mp.isint(k) and 0 <= k <= 200:
        return mp.fsum(mp.mpf(j) ** -s for j in range(1, int(k) + 1))
    with mp.workprec(3 * mp.prec):
        return mp.harmonic(k) if s == 1 else mp.zeta(s) - mp.zeta(s, k + 1)


def _compute_besselk_mp(order: Any, z: Any) -> Any:
    """Return ∫ exp(−z cosh t) cosh(νt) dt by the trapezoidal rule: mpmath is slow at integer ν."""
    mp = get_mp_context()
    if z.imag or not (mp.isint(order) and abs(order) <= 10 and 1e-3 < z < 100):
        return mp.besselk(order, z)
    digits = mp.prec * math.log(2) + 30
    step = mp.mpf(6.5) / (digits + z / 2)
    count = int(math.acosh(1 + 2 * digits / float(z)) / step) + 1
    terms = (mp.exp(-z * mp.cosh(k * step)) * mp.cosh(order * k * step) for k in range(1, count))
    return step * (mp.exp(-z) / 2 + mp.fsum(terms))


def get_arguments(node: sp.Basic) -> tuple[sp.Basic, ...]:
    return (*node.ap, *node.bq, node.argument) if isinstance(node, sp.hyper) else tuple(node.args)


def convert_to_real(number: Any) -> Any:
    """Return the real part of `number`, or nan if its imaginary part exceeds rounding error."""
    mp = get_mp_context()
    number = mp.convert(number)
    return number.real if abs(number.imag) <= 1e-12 * abs(number.real) + mp.eps else mp.nan


def apply_function(node: sp.Basic, args: Sequence[Array]) -> Array:
    """Return the function of `node` evaluated at `args`."""
    if node.func in ELEMENTARY:
        return ELEMENTARY[node.func](*args)
    if node.func in GAMMA_RATIOS:
        sign, log, _ = compute_log_gamma_ratio(*GAMMA_RATIOS[node.func](*args))
        value = sign * np.exp(log)
        is_integer = node.func is not sp.beta and all(np.all(arg == np.round(arg)) for arg in args)
        return np.where(np.abs(value) > 0.9, np.round(value), value) if is_integer else value
    if node.func in _FROM_MATH:
        return _FROM_MATH[node.func](*args)
    # A few hundred of mpmath's K take as long as importing SciPy.
    prefers_scipy = np.broadcast(*args).size > MAX_MPMATH_ELEMENTS or node.func is sp.besselk
    if prefers_scipy and (scipy_function := _find_scipy_function(node)):
        return scipy_function(*args)
    return apply_elementwise(get_mpmath_function(node), args)


def apply_elementwise(function: Callable[..., Any], args: Sequence[Array]) -> Array:
    """Apply an mpmath `function` to arrays, once for each distinct tuple of arguments."""
    mp = get_mp_context()
    columns = np.broadcast_arrays(*args)
    rows = list(zip(*(column.ravel().tolist() for column in columns), strict=True))
    results = dict.fromkeys(rows, math.nan)
    with mp.workdps(17):
        for row in results:
            check_deadline()
            try:
                if all(abs(arg) < 1e100 for arg in row):
                    results[row] = float(convert_to_real(function(*map(mp.mpf, row))))
            except MPMATH_ERRORS:
                continue
    return np.reshape([results[row] for row in rows], columns[0].shape)


def _map_floats(function: Callable[[float], float], z: Array) -> Array:
    values = map(function, np.ravel(z).tolist())
    return np.fromiter(values, float, np.size(z)).reshape(np.shape(z))


def compute_log_gamma_ratio(
    numerator: list[Array], denominator: list[Array]
) -> tuple[Array, Array, Array]:
    """Return the sign and log of ΠΓ(numerator)/ΠΓ(denominator), and the size of the log terms.

    Poles cancel through their residues, so that binomial(−1, 2) is 1 and binomial(2, 3) is 0.
    """
    sign: Array = 1.0
    log, size, poles = 0.0, 0.0, 0
    for power, z in [*((1, z) for z in numerator), *((-1, z) for z in denominator)]:
        z = np.where(np.abs(z) < 1e300, z, np.nan)
        if np.any(z <= 0):
            pole = (z <= 0) & (z == np.floor(z))
            term = np.where(pole, -1, 1) * _map_floats(math.lgamma, np.where(pole, 1 - z, z))
            sign = sign * np.where((z < 0) & (np.floor(z) % 2 == 1), -1, 1)
            poles = poles + power * pole
        else:
            term = _map_floats(math.lgamma, z)
        log, size = log + power * term, size + np.abs(term)
    return sign, np.where(poles == 0, log, np.copysign(np.inf, poles)), size


def _compute_erfc(z: Array) -> Array:
    # NumPy reports an underflow, which switches `evaluate` to the log scale; `math` does not.
    return np.where(z > 28, np.exp(-(np.maximum(z, 0) ** 2)), _map_floats(math.erfc, z))


def compute_normal_cdf(z: Array) -> Array:
    return _compute_erfc(-z / math.sqrt(2)) / 2


_FROM_MATH: dict[Any, Callable[..., Array]] = {
    Phi: compute_normal_cdf,
    sp.erf: lambda z: _map_floats(math.erf, z),
    sp.erfc: _compute_erfc,
    sp.loggamma: lambda z: np.where(z > 0, compute_log_gamma_ratio([z], [])[1], np.nan),
}


def _find_scipy_function(node: sp.Basic) -> Callable[..., Array] | None:
    from scipy import special

    def compute_upper_gamma(a: Array, z: Array) -> Array:
        if np.any(a <= 0):
            return (
                special.exp1(z)
                if np.all(a == 0)
                else apply_elementwise(get_mp_context().gammainc, (a, z))
            )
        return special.gammaincc(a, z) * special.gamma(a)

    def compute_incomplete_beta(a: Array, b: Array, low: Array, high: Array) -> Array:
        if np.any(a <= 0) or np.any(b <= 0):
            return apply_elementwise(get_mp_context().betainc, (a, b, low, high))
        return (special.betainc(a, b, high) - special.betainc(a, b, low)) * special.beta(a, b)

    def compute_hyp0f1(b: Array, z: Array) -> Array:
        # SciPy's expansion for large z divides by b − 1, and prints that it did.
        bessel = np.where(z > 0, special.i0(2 * np.abs(z) ** 0.5), special.j0(2 * np.abs(z) ** 0.5))
        return np.where(b == 1, bessel, special.hyp0f1(np.where(b == 1, 2, b), z))

    def compute_hyp1f1(a: Array, b: Array, z: Array) -> Array:
        # At a huge argument SciPy's series may not terminate.
        return special.hyp1f1(a, b, np.where(np.abs(z) < 1e5, z, np.nan))

    def compute_zeta(s: Array, z: Array = 1.0) -> Array:
        if np.any(s <= 1) or np.any(z <= 0):
            return apply_elementwise(get_mp_context().zeta, (s, z))
        return special.zeta(s, z)

    def compute_harmonic(k: Array, s: Array = 1.0) -> Array:
        if np.all(s == 1):
            return np.where(k == 0, 0.0, special.digamma(k + 1) + np.euler_gamma)
        if np.any(s < 1.01):
            return apply_elementwise(_compute_harmonic_mp, (k, s))
        return compute_zeta(s) - compute_zeta(s, k + 1)

    def compute_polygamma(order: Array, z: Array) -> Array:
        return special.digamma(z) if np.all(order == 0) else special.polygamma(order, z)

    def compute_lambert_w(z: Array, branch: Array = 0) -> Array:
        w = special.lambertw(z, np.asarray(branch, int), tol=1e-14)
        # SciPy gives nan at the branch point, and a complex value just left of it by rounding.
        return np.where(np.abs(math.e * z + 1) < 1e-15, -1.0, np.where(w.imag == 0, w.real, np.nan))

    functions: dict[Any, Callable[..., Array]] = {
        sp.polygamma: compute_polygamma, sp.zeta: compute_zeta, sp.harmonic: compute_harmonic,
        sp.LambertW: compute_lambert_w,
        sp.besseli: special.iv, sp.besselk: special.kv,
        sp.besselj: special.jv, sp.bessely: special.yv,
        sp.erfinv: special.erfinv, sp.erfcinv: special.erfcinv, sp.erfi: special.erfi,
        sp.Ei: special.expi, sp.betainc: compute_incomplete_beta,
        sp.uppergamma: compute_upper_gamma,
        sp.lowergamma: lambda a, z: special.gammainc(a, z) * special.gamma(a),
        (0, 1): compute_hyp0f1, (1, 1): compute_hyp1f1, (2, 1): special.hyp2f1,
    }  # fmt: skip
    return functions.get((len(node.ap), len(node.bq)) if isinstance(node, sp.hyper) else node.func)
