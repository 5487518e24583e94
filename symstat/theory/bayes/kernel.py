"""A product as a constant times a kernel, in which each function of the parameters appears once."""

from __future__ import annotations

from collections.abc import Collection

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import collect_coefficients
from symstat.algebra.sample import SampleProduct, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import center_sums, expand_unit_samples, rewrite_as_sums, split_sums
from symstat.engine.solver import DeclinedError
from symstat.models.model import StatisticalModel

Definitions = tuple[tuple[sp.Symbol, sp.Expr], ...]


def split_kernel(
    logarithm: sp.Expr, parameters: Collection[sp.Symbol], assumptions: Assumptions
) -> tuple[sp.Expr, sp.Expr]:
    """Return the logarithm of the factor free of `parameters`, and the kernel."""
    coefficients = _collect_in_parameters(logarithm, frozenset(parameters))
    constant = coefficients.pop(sp.S.One, sp.S.Zero)
    terms = [(simplify(c, assumptions), varying) for varying, c in coefficients.items()]
    return constant, _build_power_product(terms)


def substitute_rate_symbol(
    logarithm: sp.Expr, model: StatisticalModel, assumptions: Assumptions
) -> tuple[sp.Expr, Definitions]:
    """Replace the coefficient of the single parameter by a symbol, if it is a sum of known sign."""
    (theta,) = model.parameters
    coefficients = _collect_in_parameters(logarithm, frozenset([theta]))
    rate = simplify(coefficients.get(theta, sp.S.Zero), assumptions)
    sign = assumptions.find_sign(rate)
    if not (rate.is_Add and sign):
        return logarithm, ()
    symbol = model.create_unique_symbol("c", "b", "g", positive=True)
    coefficients[theta] = sign * symbol
    return sp.Add(*(c * varying for varying, c in coefficients.items())), ((symbol, sign * rate),)


def convert_log_to_product(logarithm: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return exp(`logarithm`) as a product of powers."""
    logs = logarithm.atoms(sp.log, SampleSum)
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(logarithm):
        for part in _expand_over_logarithms(term):
            log_factors = [f for f in sp.Mul.make_args(part) if f in logs and _is_logarithm(f)]
            key = log_factors[0] if len(log_factors) == 1 else sp.S.One
            coefficients[key] = coefficients.get(key, 0) + part / key
    return _build_power_product(
        [(simplify(c, assumptions), key) for key, c in coefficients.items()]
    )


def _build_power_product(terms: list[tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
    """Return exp Σ c·g over the pairs (c, g), with each logarithm as a power and one
    exponential.
    """
    terms = [pair for c, g in terms for pair in _convert_to_exponents(c, g)]
    powers = (_get_log_argument(g) ** c for c, g in terms if _is_logarithm(g))
    return sp.Mul(*powers, sp.exp(sp.Add(*(c * g for c, g in terms if not _is_logarithm(g)))))


def _convert_to_exponents(c: sp.Expr, g: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """Rewrite each term k·log b of a parameter's coefficient as the coefficient kθ of log b."""
    parts = [term.as_independent(sp.log, as_Add=False) for term in sp.Add.make_args(c)]
    if g.is_Symbol and all(isinstance(log, sp.log) for _, log in parts):
        return [(k * g, log) for k, log in parts]
    return [(c, g)]


def _expand_over_logarithms(term: sp.Expr) -> list[sp.Expr]:
    for factor in sp.Mul.make_args(term):
        if factor.is_Add and factor.has(sp.log):
            remainder = sp.Mul(*(f for f in sp.Mul.make_args(term) if f is not factor))
            return [
                part
                for addend in factor.args
                for part in _expand_over_logarithms(remainder * addend)
            ]
    return [term]


def _is_logarithm(expr: sp.Expr) -> bool:
    return isinstance(expr.term if isinstance(expr, SampleSum) else expr, sp.log)


def _get_log_argument(logarithm: sp.Expr) -> sp.Expr:
    if isinstance(logarithm, SampleSum):
        return SampleProduct(logarithm.term.args[0], logarithm.observations)
    return logarithm.args[0]


def _collect_in_parameters(
    expr: sp.Expr, parameters: frozenset[sp.Symbol]
) -> dict[sp.Expr, sp.Expr]:
    """Return the coefficient of each function of `parameters`, expanding only squares."""
    return collect_coefficients(
        expr, lambda e: not parameters.isdisjoint(e.free_symbols), max_power=2
    )


def separate_parameters(expr: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Factor the parameters out of every sample sum in `expr` where that is possible."""
    expr = expand_unit_samples(expr)
    mixed = [s for s in sp.ordered(expr.atoms(SampleSum)) if model.has_parameter(s)]
    return expr.xreplace({total: _split_parameter_sum(total, model) for total in mixed})


def _split_parameter_sum(total: SampleSum, model: StatisticalModel) -> sp.Expr:
    expanded = split_sums(total)
    if any(model.has_parameter(part) for part in expanded.atoms(Summary)):
        return total
    return center_sums(expanded)


def list_data_statistics(expr: sp.Basic, model: StatisticalModel) -> list[sp.Expr]:
    """Return the outermost data summaries in `expr` that are free of the parameters."""
    if isinstance(expr, Summary):
        return [] if model.has_parameter(expr) else [expr]
    return list(dict.fromkeys(s for arg in expr.args for s in list_data_statistics(arg, model)))


def require_single_statistic(formula: sp.Expr, model: StatisticalModel) -> tuple[sp.Expr, sp.Expr]:
    """Return `formula` in sums rather than means, and the single statistic that it depends on."""
    formula = rewrite_as_sums(formula)
    statistics = list_data_statistics(formula, model)
    if len(statistics) != 1 or has_unevaluated_integral(formula):
        raise DeclinedError("{} is not a closed formula in one statistic", formula)
    return formula, statistics[0]


def has_unevaluated_integral(formula: sp.Expr) -> bool:
    """Return whether `formula` contains an unevaluated integral or sum."""
    return bool(formula.has(sp.Integral, sp.Sum))


def create_abbreviation(
    name: str, value: sp.Expr, assumptions: Assumptions, allow_integer: bool = True
) -> sp.Symbol:
    """Return a symbol for `value` that has its sign and, if `allow_integer`, its integrality."""
    symbol_assumptions = {"integer": True} if allow_integer and value.is_integer else {}
    if assumptions.is_positive(value):
        symbol_assumptions["positive"] = True
    elif assumptions.is_nonnegative(value):
        symbol_assumptions["nonnegative"] = True
    return sp.Symbol(name, real=True, **symbol_assumptions)


def expand_definitions(expr: sp.Basic, definitions: Definitions) -> sp.Basic:
    """Expand each abbreviation in `expr`. A later definition may refer to earlier ones."""
    for symbol, value in reversed(definitions):
        expr = expr.xreplace({symbol: value})
    return expr
