"""Values and random samples of a matrix model, at the arrays that a Python caller gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import get_shape, is_matrix
from symstat.algebra.matrix.sympy_forms import import_formula
from symstat.algebra.sample import Summary
from symstat.errors import InputError, require_known
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import NormalUnits, find_unit_distribution
from symstat.numeric.matrix.evaluation import evaluate_matrix
from symstat.numeric.values import UnevaluableError
from symstat.verification.matrix.estimation import is_in_parameter_space


def evaluate_matrix_formula(
    expr: sp.Basic, symbols: Mapping[str, sp.Basic], named: Mapping[str, Any]
) -> Any:
    """Return the value of `expr`. A vector is a 1-D array, and a sample has a row for each unit."""
    formula = import_formula(expr, symbols)
    samples = {v: s.observations for s in formula.atoms(Summary) for v in s.observations.variables}
    by_name = {symbol.name: symbol for symbol in formula.atoms(sp.Symbol)} | dict(symbols)
    values: dict[sp.Basic, Any] = {}
    for name in sorted(named.keys() & by_name.keys()):
        symbol = by_name[name]
        unit_count = samples[symbol].size if symbol in samples else None
        if formula.has(symbol):
            values[symbol] = _convert_argument(symbol, named[name], unit_count, values)
        elif is_matrix(symbol) and np.ndim(named[name]):
            values.setdefault(
                get_shape(symbol)[get_shape(symbol)[1] != 1], np.shape(named[name])[-1]
            )
        elif symbol.is_integer:
            values[symbol] = named[name]
    used = formula.free_symbols | {
        v for v in samples if any(s.term.has(v) for s in formula.atoms(Summary))
    }
    if missing := sorted(map(str, used - set(values))):
        raise InputError(f"the formula needs a value for {', '.join(missing)}")
    value = evaluate_matrix(formula, values)
    return value.item() if value.ndim == 0 else value[:, 0] if get_shape(formula)[1] == 1 else value


def draw_matrix_samples(
    model: StatisticalModel, shape: tuple[int, ...], generator: Any, named: Mapping[str, Any]
) -> Any:
    """Return samples of `shape`, with the axes of one observation last; several as a dict."""
    values: dict[sp.Basic, Any] = {f.size: shape[-1] for f in model.factors if f.size.is_Symbol}
    covariates = {c: factor.size for factor in model.factors for c in factor.covariates}
    for name in sorted(named, key=lambda name: np.ndim(named[name])):
        require_known("name", name, model.symbols)
        symbol = model.symbols[name]
        values[symbol] = _convert_argument(symbol, named[name], covariates.get(symbol), values)
    needed = set().union(*(factor.family.free_symbols for factor in model.factors))
    if missing := sorted(map(str, needed - set(values))):
        raise InputError(f"the sample needs a value for {', '.join(missing)}")
    samples = {}
    for factor in model.factors:
        x, count = factor.variable, int(np.prod(shape[:-1]))
        try:
            if not is_in_parameter_space(model, values):
                raise InputError("the values are outside the parameter space")
            distribution = find_unit_distribution(factor, values)
        except (UnevaluableError, np.linalg.LinAlgError) as error:
            raise InputError(f"the sample cannot be drawn: {error}") from None
        if not (is_matrix(x) or factor.family.discrete or isinstance(distribution, NormalUnits)):
            raise InputError("with vectors, a continuous response is drawn only if it is normal")
        drawn = distribution.draw_samples(generator, count)
        drawn = drawn[..., 0] if is_matrix(x) and get_shape(x)[1] == 1 else drawn
        samples[x.name] = drawn.reshape(*shape[:-1], *drawn.shape[1:])
    return samples if len(samples) > 1 else samples[x.name]


def _convert_argument(
    symbol: sp.Symbol, value: Any, unit_count: sp.Expr | None, sizes: dict[sp.Basic, Any]
) -> Any:
    """Return `value` as an array for `symbol`, and add the sizes that it determines to `sizes`."""
    array = np.asarray(value, dtype=float)
    shape = [*([] if unit_count is None else [unit_count]), *getattr(symbol, "dimensions", ())]
    if is_matrix(symbol) and shape[-1] == 1 and array.ndim == len(shape) - 1:
        array = array[..., None]
    expected = [
        sizes.setdefault(size, count) if size.is_Symbol else size
        for size, count in zip(shape, array.shape, strict=False)
    ]
    if shape and (array.ndim != len(shape) or expected != list(array.shape)):
        raise InputError(f"{symbol} has the shape {np.shape(value)}, which does not conform")
    return array
