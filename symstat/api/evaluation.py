"""Numbers from a model in Python: the value of a result on data, and random samples."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.sample import Summary
from symstat.api.requests import Request
from symstat.api.values import Equations, Value
from symstat.errors import InputError, NoResult, Unsolved, require_known
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import invert_uniforms, tabulate_distribution
from symstat.numeric.values import Array


def collect_values(
    model: StatisticalModel, data: Any, keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the values by name. `data` is the first sample, or a mapping of names or symbols."""
    if data is None:
        named = {}
    elif isinstance(data, Mapping) or hasattr(data, "columns"):
        named = {str(name): data[name] for name in data}
    else:
        named = {model.factors[0].variable.name: data}
    variables = {v.name for sample in model.factors for v in sample.recorded.variables}
    if hasattr(data, "columns") and variables.isdisjoint(named):
        named = {model.factors[0].variable.name: data}
    return {name.removesuffix("_"): value for name, value in (named | dict(keywords)).items()}


def evaluate_formula(model: StatisticalModel, expr: sp.Basic, values: Mapping[str, Any]) -> Any:
    """Return the value of `expr`: a number, or an array if the values have further axes."""
    if model.has_matrices or expr.has(sp.MatrixSymbol):
        from symstat.api.matrix_evaluation import evaluate_matrix_formula

        return evaluate_matrix_formula(expr, model.symbols, values)
    if (size := model.factors[0].size).is_Integer and "n" not in model.symbols:
        values = {"n": int(size), **values}
    symbols = {symbol.name: symbol for symbol in expr.atoms(sp.Symbol)} | model.symbols
    given = {symbols[k]: np.asarray(v, dtype=float) for k, v in values.items() if k in symbols}
    columns = {}
    for sample in model.factors:
        for variable in sample.recorded.variables:
            if variable in given and variable not in expr.free_symbols:
                columns[variable] = np.atleast_1d(given.pop(variable))
                count = columns[variable].shape[-1]
                if not count:
                    raise InputError(f"{variable} has no values")
                expected = given.setdefault(sample.size, count)
                expected = sample.size if sample.size.is_Integer else expected
                if expected != count:
                    raise InputError(f"{variable} has {count} values; expected {int(expected)}")
    bound = {v for s in model.factors for v in s.recorded.variables if expr.has(v)}
    if missing := sorted(map(str, (expr.free_symbols | bound) - {*given, *columns})):
        raise InputError(f"the formula needs a value for {', '.join(missing)}")
    numbers = evaluate(expr, {k: v for k, v in given.items() if k.is_Symbol}, columns or None)
    return numbers.item() if numbers.ndim == 0 else numbers


def solve_equations(
    model: StatisticalModel,
    estimate: Equations,
    values: Mapping[str, Any],
    get_results: Callable[[Request], Mapping[str, Value]],
) -> Any:
    """Return the number of an implicit result, by repeating its request with data.

    A root alone might be a saddle point or a lesser maximum. In a table, a row that has no
    estimate gives nan.
    """
    if estimate.source is None or "data" not in estimate.source[0].values:
        raise InputError("these equations do not define an estimate: evaluate each one instead")
    request, name = estimate.source
    variables = [v.name for sample in model.factors for v in sample.recorded.variables]
    sizes = {str(sample.size) for sample in model.factors}
    sizes |= {str(s) for v in model.symbols.values() for s in getattr(v, "dimensions", ())}
    parameters = {parameter.name for parameter in model.parameters}
    used = {s.name for s in sp.Tuple(*estimate, estimate.value or 0).free_symbols}
    constants = sorted(({s.name for s in model.known} | (used & set(values))) - parameters - sizes)
    if missing := [key for key in (*variables, *constants) if key not in values]:
        raise InputError(f"the estimate needs a value for {', '.join(missing)}")
    columns = {key: np.atleast_1d(np.asarray(values[key], float)) for key in variables}
    if model.has_matrices:
        result = get_results(replace(request, values={**request.values, "data": columns}))[name]
        if result.number is None:
            raise Unsolved(result.reason or f"these values do not determine a number for {name}")
        return np.array(result.number)[()]
    numbers = {key: np.asarray(values[key], float) for key in constants}
    shape = np.broadcast_shapes(
        *(column.shape[:-1] for column in columns.values()), *(v.shape for v in numbers.values())
    )

    def solve_row(row: tuple[int, ...]) -> Any:
        data = {k: np.broadcast_to(c, (*shape, c.shape[-1]))[row] for k, c in columns.items()}
        fixed = (f"{k} = {float(np.broadcast_to(v, shape)[row])!r}" for k, v in numbers.items())
        declaration = replace(request.declaration, where=(*request.declaration.where, *fixed))
        with_data = replace(
            request, declaration=declaration, values={**request.values, "data": data}
        )
        result = get_results(with_data)[name]
        result.get()
        if result.number is None:
            raise Unsolved(result.reason or f"these values do not determine a number for {name}")
        return result.number

    if not shape:
        return solve_row(())
    estimates = np.full(shape, np.nan)
    for row in np.ndindex(shape):
        with suppress(NoResult):
            estimates[row] = solve_row(row)
    return estimates


def draw_samples(model: StatisticalModel, size: Any, seed: Any, values: Mapping[str, Any]) -> Any:
    """Return an array of observations or, for several samples, a dict of arrays by name."""
    if model.censored:
        raise InputError("a sample censored by a status or at a failure cannot be drawn")
    shape = size if isinstance(size, tuple) else (size,)
    if not shape or not all(isinstance(count, int | np.integer) and count >= 1 for count in shape):
        raise InputError(f"size must be a positive integer or a tuple of them; got {size!r}")
    if model.has_matrices:
        from symstat.api.matrix_evaluation import draw_matrix_samples

        return draw_matrix_samples(model, shape, np.random.default_rng(seed), values)
    responses = {sample.variable for sample in model.factors}
    symbols = {name: s for name, s in model.symbols.items() if s not in responses}
    for name in values:
        require_known("name", name, symbols)
    point: dict[sp.Symbol, Any] = {
        sample.size: shape[-1] for sample in model.factors if sample.size.is_Symbol
    }
    point |= {symbols[name]: np.asarray(value, float) for name, value in values.items()}
    _require_valid_point(model, point)
    generator = np.random.default_rng(seed)
    if not model.is_univariate:
        return _draw_dependent_variables(model, shape, point, generator)
    drawn = {}
    for sample in model.samples:
        count = int(point[sample.size] if sample.size.is_Symbol else shape[-1])
        uniform = generator.random((*shape[:-1], count))
        drawn[sample.variable.name] = _invert_cdf(sample, point, uniform)
    return drawn if len(drawn) > 1 else drawn.popitem()[1]


def _draw_dependent_variables(
    model: StatisticalModel,
    shape: tuple[int, ...],
    point: Mapping[sp.Symbol, Any],
    generator: np.random.Generator,
) -> Any:
    """Return each observed variable by name, drawn given its parents."""
    fixed, uniforms = {}, []
    for factor in model.factors:
        count = int(point[factor.size] if factor.size.is_Symbol else shape[-1])
        uniforms.append(generator.random((*shape[:-1], count)))
        for symbol in factor.index_set.get_symbols("covariate", "parameter"):
            if (length := np.size(point[symbol])) not in (1, count):
                raise InputError(f"{symbol} has {length} values; expected {count}")
            fixed[symbol] = np.broadcast_to(point[symbol], count)
    scalars = {symbol: value for symbol, value in point.items() if symbol not in fixed}
    try:
        data = invert_uniforms(model, scalars, fixed, uniforms)
    except ComputationAbortedError:
        raise Unsolved("the density could not be integrated at these values") from None
    drawn = {factor.variable.name: data[factor.variable] for factor in model.factors}
    for z, value in (pair for f in model.factors if f.joint for pair in f.joint.determined):
        drawn[z.name] = evaluate(value, scalars | data)
    return drawn if len(drawn) > 1 else drawn.popitem()[1]


def _require_valid_point(model: StatisticalModel, point: Mapping[sp.Symbol, Any]) -> None:
    required = set().union(*(sample.family.free_symbols for sample in model.factors))
    required -= {parent for factor in model.factors for parent in factor.random_parents}
    if missing := sorted(map(str, required - set(point))):
        raise InputError(f"the sample needs a value for {', '.join(missing)}")
    covariates = {
        s for units in model.index_sets for s in units.get_symbols("covariate", "parameter")
    }
    for symbol, value in point.items():
        if np.ndim(value) > (symbol in covariates) or not np.isfinite(value).all():
            expected = "a list of finite numbers" if symbol in covariates else "one finite number"
            raise InputError(f"{symbol} must be {expected}")
        if symbol.is_integer and np.any(value != np.round(value)):
            raise InputError(f"{symbol} must be an integer; got {value}")
        if not np.all(satisfies_conditions((), {symbol: value})):
            raise InputError(
                f"{symbol} must be {'positive' if symbol.is_positive else 'nonnegative'}"
            )
    for condition in model.assumptions.conditions:
        scalars = {s: point[s] for s in condition.free_symbols & set(point)}
        if not condition.has(Summary) and not np.all(satisfies_conditions([condition], scalars)):
            raise InputError(f"the values do not satisfy {condition}")


def _invert_cdf(sample: UnivariateSample, point: Mapping[sp.Symbol, Any], uniform: Array) -> Array:
    """Return the observations whose cdf values are `uniform`, each at its own covariates."""
    count, observations = uniform.shape[-1], np.empty(uniform.shape)
    for covariate in sample.covariates:
        if (length := np.size(point[covariate])) not in (1, count):
            raise InputError(f"{covariate} has {length} values; expected {count}")
    design = np.reshape([np.broadcast_to(point[c], count) for c in sample.covariates], (-1, count))
    rows, groups = np.unique(design.T, axis=0, return_inverse=True) if len(design) else ([()], 0)
    for group, row in enumerate(rows):
        try:
            table = tabulate_distribution(
                sample.family, {**point, **dict(zip(sample.covariates, row, strict=True))}
            )
        except ComputationAbortedError:
            raise Unsolved("the density could not be integrated at these values") from None
        columns = np.broadcast_to(np.ravel(groups) == group, count)
        observations[..., columns] = table.invert(uniform[..., columns])
    return observations
