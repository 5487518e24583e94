"""Reference values from a density alone, by NumPy, SciPy and mpmath.

Nothing here imports symstat's checks or its numeric package. Of symstat it uses only the node
types of the formulas that it evaluates.
"""

from functools import cache, cached_property

import mpmath as mp
import numpy as np
import sympy as sp
from scipy import stats

from symstat.algebra import sample
from symstat.algebra.functions import Cdf, Indicator, Phi, Quantile

STEP = 1 / 16
MAX_ATOMS = 400
SCIPY_DISTRIBUTIONS = {
    "normal": lambda mean, variance: stats.norm(mean, variance**0.5),
    "chi_squared": stats.chi2,
    "gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "beta": stats.beta,
}


class UnsupportedError(Exception):
    """The brute force cannot evaluate this formula."""


def expand_summaries(expr, observations):
    """Return `expr` in elementary SymPy nodes, for a sample of these symbols or numbers."""
    count = len(observations)

    def sort_terms(terms):
        if count > 2:
            raise UnsupportedError("order statistics of more than 2 observations")
        return [sp.Min(*terms), sp.Max(*terms)][:count]

    def expand_summary(node):
        variable = node.observations.variables[0]
        terms = [expand_node(node.term).subs(variable, value) for value in observations]
        mean = sp.Add(*terms) / count
        match node:
            case sample.SampleSum():
                return sp.Add(*terms)
            case sample.SampleMean() | sample.SampleMedian() if count <= 2:
                return mean
            case sample.SampleProduct():
                return sp.Mul(*terms)
            case sample.SampleVariance():
                return sp.Add(*((term - mean) ** 2 for term in terms)) / (count - 1)
            case sample.SampleMin() | sample.SampleMax():
                return sort_terms(terms)[-1 if isinstance(node, sample.SampleMax) else 0]
            case sample.OrderStatistic():
                return sort_terms(terms)[int(node.args[2]) - 1]
            case sample.Observation():
                return terms[int(node.args[2]) - 1]
        raise UnsupportedError(node.function_name)

    def expand_node(node):
        if isinstance(node, sample.Summary):
            return expand_summary(node)
        if isinstance(node, Cdf | Quantile):
            distribution, argument = node.args
            if (
                distribution.family not in SCIPY_DISTRIBUTIONS
                or node.free_symbols
                or node.has(sample.Summary)
            ):
                raise UnsupportedError(distribution.family)
            frozen = SCIPY_DISTRIBUTIONS[distribution.family](*map(float, distribution.arguments))
            return sp.Float((frozen.cdf if isinstance(node, Cdf) else frozen.ppf)(float(argument)))
        if isinstance(node, sp.Integral | sp.Sum | sp.Derivative):
            raise UnsupportedError(type(node).__name__)
        if not node.args:
            return node
        args = [expand_node(arg) for arg in node.args]
        if isinstance(node, Indicator):
            return sp.Piecewise((1, args[0]), (0, True))
        if isinstance(node, Phi):
            return sp.Function("ncdf", real=True)(args[0])
        return node.func(*args)

    return expand_node(expr)


def compute_exp(z):
    """Return exp(z), or its limit where mpmath would need millions of digits for the exponent."""
    return mp.exp(z) if not abs(z) > 1e30 else mp.inf if z.real > 0 else mp.mpf(0)


def compile_formula(expr, symbols, observations=()):
    """Return a function of `symbols` in mpmath, which gives NaN where there is no real value."""
    extra = {
        "besselk": cache(mp.besselk),
        "ncdf": mp.ncdf,
        "exp": compute_exp,
        "Max": max,
        "Min": min,
        "polygamma": mp.psi,
        # mpmath is very slow at a negative integer order, where I(-k, z) = I(k, z).
        "besseli": lambda k, z: mp.besseli(abs(k) if mp.isint(k) else k, z),
    }
    expanded = expand_summaries(sp.sympify(expr), observations)
    try:
        function = sp.lambdify(symbols, expanded, [extra, "mpmath"])
    except NotImplementedError as error:
        raise UnsupportedError(str(error)) from None

    def evaluate(*values):
        try:
            value = mp.mpmathify(function(*map(mp.mpf, values)))
        except (ArithmeticError, ValueError, TypeError, mp.libmp.NoConvergence):
            return mp.nan
        except NameError as error:
            raise UnsupportedError(str(error)) from None
        return value.real if abs(value.imag) <= 1e-15 * abs(value) else mp.nan

    return evaluate


class ReferenceDensity:
    """A family with one free parameter."""

    def __init__(self, family, parameter):
        symbols = (parameter, family.variable)
        self.is_discrete = family.discrete
        self.has_fixed_support = not any(
            endpoint.has(parameter)
            for piece in family.pieces
            for endpoint in (piece.low, piece.high)
        )
        self.pieces = [
            (
                *(compile_formula(endpoint, (parameter,)) for endpoint in (piece.low, piece.high)),
                compile_formula(piece.density, symbols),
                piece.discrete,
            )
            for piece in family.pieces
        ]
        self._tables = {}

    def evaluate(self, value, x):
        for low, high, formula, is_discrete in sorted(self.pieces, key=lambda piece: -piece[3]):
            is_atom = x == mp.floor(x) or low(value) == high(value)
            if low(value) <= x <= high(value) and (is_atom or not is_discrete):
                return formula(value, x)
        return mp.mpf(0)

    def compute_loglikelihood(self, value, observations):
        densities = [self.evaluate(value, x) for x in observations]
        return mp.fsum(map(mp.log, densities)) if all(f > 0 for f in densities) else -mp.inf

    def tabulate(self, value):
        if value not in self._tables:
            self._tables[value] = QuadratureTable(self, mp.mpf(value))
        return self._tables[value]


class QuadratureTable:
    """The distribution at one parameter value, as nodes with probabilities.

    A continuous piece gets double exponential quadrature on each side of its highest point.
    """

    def __init__(self, density, value):
        rows = []
        for low, high, formula, is_discrete in density.pieces:
            a, b = low(value), high(value)
            if is_discrete:
                start = a if mp.isfinite(a) else min(b, MAX_ATOMS // 2) - MAX_ATOMS
                count = int(min(b - start, MAX_ATOMS)) + 1
                is_cut = count > MAX_ATOMS
                rows += [
                    (start + k, formula(value, start + k), 1, is_cut and k > MAX_ATOMS - 20)
                    for k in range(count)
                ]
            elif a < b:
                center = find_center(lambda x, formula=formula: formula(value, x), a, b, value)
                rows += [
                    (x, formula(value, x) * weight, coarse, is_edge)
                    for endpoint in (a, b)
                    for x, weight, coarse, is_edge in list_nodes(center, endpoint)
                ]
        rows = sorted(row for row in rows if mp.isfinite(row[1]) and row[1] > 1e-200)
        self.nodes = [row[0] for row in rows]
        self.weights, self._coarse, self._is_edge = (
            np.array([float(row[k]) for row in rows]) for k in (1, 2, 3)
        )

    @cached_property
    def is_accurate(self):
        return abs(self.weights.sum() - 1) < 1e-7

    def compute_quantile(self, level):
        return self.nodes[int(np.searchsorted(np.cumsum(self.weights), level * self.weights.sum()))]

    def compute_mean(self, function, sample_size=1):
        """Return E function(X₁, …, Xₙ) and a bound on its error, which may be infinite."""
        if sample_size == 1:
            weights, coarse, is_edge = self.weights, self._coarse, self._is_edge
            values = np.array([float(function(x)) for x in self.nodes])
        else:
            # The product rule keeps every second node, and only those that carry mass.
            is_continuous = (self._coarse != 1).any()
            kept = np.flatnonzero((self._coarse > 0) & (self.weights > 1e-13))
            kept_weights = (self.weights * self._coarse)[kept]
            halved = 2.0 * (np.arange(len(kept)) % 2) if is_continuous else np.ones(len(kept))
            is_outer = np.minimum(np.arange(len(kept)), np.arange(len(kept))[::-1]) < 2
            is_outer &= kept_weights < 1e-8
            if len(kept) > 160:
                raise UnsupportedError("too many nodes for a double sum")
            weights, coarse = (
                np.outer(kept_weights, kept_weights).ravel(),
                np.outer(halved, halved).ravel(),
            )
            is_edge = np.logical_or.outer(is_outer, is_outer).ravel()
            nodes = [self.nodes[index] for index in kept]
            values = np.array([float(function(x, y)) for x in nodes for y in nodes])
        with np.errstate(all="ignore"):
            terms = np.where(np.isfinite(values) | (weights > 1e-12), weights * values, 0)
            error = 3 * abs(terms.sum() - terms @ coarse) + 1e3 * np.abs(terms) @ is_edge
            error += (1e-6 + abs(weights.sum() - 1)) * np.abs(terms).sum() + 1e-12
        return terms.sum(), error if np.isfinite(error) and self.is_accurate else np.inf


def find_center(function, low, high, value):
    """Return a point of the interval near which `function` has most of its mass."""
    offsets = [sign * mp.mpf(1.5) ** k for k in range(-16, 26) for sign in (1, -1)]
    origins = [endpoint for endpoint in (low, high) if mp.isfinite(endpoint)] or [0]
    trials = sorted(
        {x for origin in (*origins, value) for d in offsets if low < (x := origin + d) < high}
    )
    masses = [
        function(x) * (b - a) for a, x, b in zip(trials, trials[1:], trials[2:], strict=False)
    ]
    cumulative = np.cumsum(np.nan_to_num(np.array(masses, dtype=float), posinf=0))
    return trials[1 + int(np.searchsorted(cumulative, cumulative[-1] / 2))]


def list_nodes(center, endpoint):
    """Return (node, weight, factor in the rule of twice the step, is outermost) from `center`."""
    nodes, last = [], int(3.3 / STEP)
    for k in range(-last, last + 1):
        growth = mp.exp(mp.pi * mp.sinh(k * STEP))
        jacobian = STEP * mp.pi * mp.cosh(k * STEP) * growth
        if mp.isinf(endpoint):
            x, weight = center + mp.sign(endpoint) * mp.sqrt(growth), jacobian / mp.sqrt(growth) / 2
        else:
            x, weight = (
                endpoint + (center - endpoint) / (1 + growth),
                abs(endpoint - center) * jacobian / (1 + growth) ** 2,
            )
        nodes.append((x, weight, 2 * (k % 2 == 0), k > last - 3))
    return nodes
