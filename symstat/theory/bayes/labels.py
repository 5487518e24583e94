"""The symbols of a Bayesian analysis, chosen so that none is a name of the model."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.display_nodes import Given, Random, choose_unused_name, make_label
from symstat.models.model import StatisticalModel
from symstat.theory.bayes.prior import BayesProblem


def list_data_symbols(model: StatisticalModel) -> tuple[sp.Basic, ...]:
    """Return one short symbol for each observed variable, for use after the conditioning bar."""
    return tuple(sp.Dummy(s.variable.name, dummy_index=0) for s in model.factors)


def condition_on_data(model: StatisticalModel, expr: sp.Basic) -> sp.Expr:
    """Return `expr` | x."""
    return Given(expr, *list_data_symbols(model))


def make_posterior_label(model: StatisticalModel, *arguments: sp.Basic) -> sp.Expr:
    """Return π(θ | x), at `arguments` if there are any."""
    *others, last = arguments or model.parameters
    return make_label("pi", *others, condition_on_data(model, last))


def make_marginal_label(model: StatisticalModel, *arguments: sp.Basic) -> sp.Expr:
    """Return m(x), at `arguments` if there are any."""
    name = choose_unused_name(("m", "g", "h"), model.symbols)
    return make_label(name, *(arguments or list_data_symbols(model)))


def make_predictive_label(model: StatisticalModel, variable: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """Return f(`point` | x), with the subscript `variable` if `model` has several samples."""
    subscripts = _list_sample_subscripts(model, variable)
    return make_label("density", condition_on_data(model, point), sub=subscripts)


def make_sampling_label(model: StatisticalModel, variable: sp.Symbol, point: sp.Expr) -> sp.Expr:
    """Return f(`point`; θ), with the subscript `variable` if `model` has several samples."""
    subscripts = _list_sample_subscripts(model, variable)
    return make_label("density", point, given=model.parameters, sub=subscripts)


def _list_sample_subscripts(model: StatisticalModel, variable: sp.Symbol) -> list[sp.Basic]:
    return [Random(variable)] if len(model.factors) > 1 else []


def make_mode_label(model: StatisticalModel, theta: sp.Symbol) -> sp.Expr:
    return make_label("mode", condition_on_data(model, theta))


def make_rule_label(problem: BayesProblem, target: sp.Expr) -> sp.Expr:
    """Return δ(x), with the number of `target` if `problem` has several."""
    return _make_rule_name(problem, target, list_data_symbols(problem.model))


def make_expected_loss_label(model: StatisticalModel, action: sp.Expr) -> sp.Expr:
    """Return ρ(`action` | x)."""
    name = choose_unused_name(("rho", "Q"), model.symbols)
    return make_label(name, condition_on_data(model, action))


def make_minimum_loss_label(problem: BayesProblem, target: sp.Expr) -> sp.Expr:
    """Return ρ(δ | x)."""
    return make_expected_loss_label(problem.model, _make_rule_name(problem, target))


def make_bayes_risk_label(problem: BayesProblem, target: sp.Expr) -> sp.Expr:
    """Return r(π, δ)."""
    name = choose_unused_name(("r", "R_B"), problem.model.symbols)
    return make_label(name, make_label("pi"), _make_rule_name(problem, target))


def _make_rule_name(
    problem: BayesProblem, target: sp.Expr, arguments: Sequence[sp.Basic] = ()
) -> sp.Expr:
    name = choose_unused_name(("delta", "d", "D"), problem.model.symbols)
    numbers = [problem.targets.index(target) + 1] if problem.targets[1:] else []
    return make_label(name, *arguments, sub=numbers)
