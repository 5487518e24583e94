"""One unit of a scalar family with vector arguments, as a scalar model in its linear predictors."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import choose_unused_name
from symstat.algebra.matrix.nodes import ScalarNode, has_matrices, is_matrix
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record


@record
class ScalarView:
    """`model` has a symbol η for each scalar such as zᵀβ, which `predictors` maps back."""

    model: StatisticalModel
    predictors: tuple[tuple[sp.Symbol, sp.Expr], ...]

    @property
    def factor(self) -> Factor:
        return self.model.factors[0]

    def restore(self, expr: sp.Basic) -> sp.Basic:
        return expr.xreplace(dict(self.predictors))


@lru_cache(maxsize=32)
def build_scalar_view(
    model: StatisticalModel, factor: Factor, is_regression: bool = False
) -> ScalarView:
    """Return one unit of `factor`. Its covariates are constants, unless it `is_regression`."""
    family = factor.family
    formulas = sp.Tuple(family.density, *(e for p in family.pieces for e in (p.low, p.high)))
    masks: dict[sp.Expr, sp.Symbol] = {}
    for node in sp.ordered(formulas.atoms(ScalarNode)):
        used_names = {*model.symbols, *(symbol.name for symbol in masks.values())}
        is_positive = sp.Gt(node, 0, evaluate=False) in model.assumptions.conditions
        name = choose_unused_name(["eta"], used_names, "_")
        masks[node] = sp.Symbol(name, **{"positive" if is_positive else "real": True})
    masked = family.subs(masks)
    conditions = (
        c.func(*(side.xreplace(masks) for side in c.args), evaluate=False) if c.is_Relational else c
        for c in model.assumptions.conditions
    )
    symbols = [*masks.values(), *(s for s in model.symbols.values() if not is_matrix(s))]
    unknown = {*model.parameters, *(s for node, s in masks.items() if model.has_parameter(node))}
    parameters, known = sp.sift(
        (s for s in symbols if s in masked.free_symbols), unknown.__contains__, binary=True
    )
    covariates = (sp.Dummy(real=True),) if is_regression else ()
    scalar = StatisticalModel(
        (UnivariateSample.create(masked, sp.S.One, covariates),),
        tuple(parameters),
        tuple(known),
        Assumptions(
            tuple(
                c
                for c in conditions
                if not has_matrices(c) and c.free_symbols <= masked.free_symbols
            )
        ),
    )
    return ScalarView(scalar, tuple((symbol, node) for node, symbol in masks.items()))
