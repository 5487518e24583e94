"""Parsing of a target: a function of the parameters, or a functional of one observation."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Covariance, Expectation, Probability, QuantileOf, Variance
from symstat.algebra.sample import Summary
from symstat.builder.auxiliary_expressions import read_formula_in
from symstat.builder.declaration import FormulaInput
from symstat.builder.sympy_input import convert_to_text
from symstat.errors import InputError
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample

_FUNCTIONALS = (Probability, Expectation, Variance, Covariance, QuantileOf)


def read_target(model: StatisticalModel, source: FormulaInput) -> Target:
    model = _remove_censoring(model)
    text, value = convert_to_text(source), read_formula_in(model, source)
    # A sum of indexed parameters is a target, and so is the parameter of one unit.
    data = [
        s for units in model.index_sets for s in units.get_symbols("observed", "lag", "covariate")
    ]
    if any(not model.indexed_parameters or s.term.has(*data) for s in value.atoms(Summary)):
        advice = "for the distribution write E(X), Var(X), P(X > c) or quantile(X, 1/2)"
        raise InputError(f"a target depends on the parameters, not on the sample: {advice}", text)
    if value.has(*_FUNCTIONALS):
        value = _evaluate_functionals(value, model, text)
    if not value.free_symbols.isdisjoint(data):
        advice = "write a constant such as c in its place"
        raise InputError(f"a target cannot change with the observation: {advice}", text)
    if value.free_symbols and model.parameters and not value.has(*model.parameters):
        names = ", ".join(parameter.name for parameter in model.parameters)
        raise InputError(f"the target depends on no unknown parameter; they are {names}", text)
    return Target(text, value)


def _remove_censoring(model: StatisticalModel) -> StatisticalModel:
    """Return the model of the lifetimes, which is what X stands for in a target.

    A target is also read in it, because a censored variable may have a sign that X has not.
    """
    samples = tuple(
        UnivariateSample.create(
            s.lifetimes.family,
            s.size,
            s.covariates,
            s.lifetimes.named_distribution,
            s.censoring,
            s.lifetimes,
        )
        if isinstance(s, UnivariateSample) and s.lifetimes
        else s
        for s in model.factors
    )
    return replace(model, factors=samples)


def _evaluate_functionals(value: sp.Expr, model: StatisticalModel, text: str) -> sp.Expr:
    from symstat.builder.functionals import evaluate_functional
    from symstat.builder.measures import NoFormulaError

    lifetimes = replace(model, assumptions=model.uncensored.assumptions)
    try:
        return value.replace(
            lambda e: isinstance(e, _FUNCTIONALS), lambda e: evaluate_functional(e, lifetimes)
        )
    except NoFormulaError as reason:
        raise InputError(f"the target {reason}", text) from None
