"""The distribution function of any catalog family, by integrating the density in its file."""

from __future__ import annotations

import math
import tomllib
from functools import lru_cache
from importlib.resources import files

import numpy as np
import sympy as sp

from symstat.models.family import Piece
from symstat.notation.parser.parser import read_conditions, read_formula
from symstat.notation.parser.scope import Scope
from symstat.numeric.distribution_functions import NumericDistribution
from symstat.numeric.evaluation.float import FloatEvaluator, OperatorFunction
from symstat.numeric.integration import integrate_between
from symstat.numeric.values import Array, UnevaluableError

VARIABLE, _UPPER_LIMIT = sp.Symbol("x", real=True), sp.Dummy(real=True)
_MAX_POINTS = 1000


@lru_cache(maxsize=32)
def load_catalog_distribution(
    name: str, evaluate_operator: OperatorFunction
) -> NumericDistribution:
    """Return the distribution `name`, whose cdf is one quadrature for each point."""
    symbols, piece = read_catalog_density(name)

    def integrate_density(t: float, *arguments: float) -> float:
        values = {**dict(zip(symbols, arguments, strict=True)), _UPPER_LIMIT: t}
        floats = FloatEvaluator(evaluate_operator, values)
        if t < floats(piece.low):
            return 0.0
        if t >= floats(piece.high):
            return 1.0
        total = integrate_between(
            floats, piece.density, VARIABLE, piece.low, _UPPER_LIMIT, piece.discrete
        )
        return total.value if total.error < 1e-6 else math.nan

    def compute_cdf(t: Array, *arguments: Array) -> Array:
        if (count := np.broadcast(t, *arguments).size) > _MAX_POINTS:
            raise UnevaluableError(
                f"the cdf of {name} is needed at {count} points; at most {_MAX_POINTS}"
            )
        return np.vectorize(integrate_density, otypes=[float])(t, *arguments)

    return NumericDistribution(compute_cdf, low=-np.inf, is_discrete=piece.discrete)


@lru_cache(maxsize=256)
def read_catalog_density(name: str) -> tuple[tuple[sp.Symbol, ...], Piece]:
    """Return the real argument symbols of the family `name`, and its density in `VARIABLE`."""
    file = files("symstat_catalog") / f"{name}.toml"
    fields = tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}
    if not (formula := fields.get("density") or fields.get("mass")):
        raise UnevaluableError(f"the distribution function of {name} cannot be evaluated")
    arguments = tuple(sp.Symbol(argument, real=True) for argument in fields["arguments"])
    scope = Scope({symbol.name: symbol for symbol in (VARIABLE, *arguments)})
    sides = [side for side in read_conditions(fields["support"], scope) if side.is_Relational]
    low = next((side.lts for side in sides if side.gts == VARIABLE), -sp.oo)
    high = next((side.gts for side in sides if side.lts == VARIABLE), sp.oo)
    return arguments, Piece(read_formula(formula, scope), low, high, "mass" in fields)
