"""The entropy and the Kullback–Leibler divergence of one observation of a matrix model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Expectation, make_label
from symstat.algebra.matrix.compact_form import compact
from symstat.algebra.matrix.moments import compute_expectation
from symstat.algebra.matrix.nodes import MultivariateLogGamma, get_shape, is_matrix
from symstat.algebra.matrix.normal_form import expand_logarithm
from symstat.algebra.matrix.operations import make_determinant, make_sum
from symstat.algebra.sample import Observations
from symstat.algebra.simplify import simplify
from symstat.engine.solver import MatrixTheory, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.theory.entropy import Entropy, KlDivergence
from symstat.theory.likelihood import compute_log_density
from symstat.theory.matrix.estimators import create_calculator, describe_unit_moments
from symstat.theory.matrix.kernels import find_wishart_parameters
from symstat.verification.matrix.moments import check_unit_mean


def _compute_unit_mean(
    term: sp.Expr, factor: Factor, model: StatisticalModel, solver: Solver
) -> sp.Expr:
    """Return the mean of a function of one response, at fixed covariates."""
    x = factor.variable
    if parameters := find_wishart_parameters(factor, model):
        (degrees, scale), size = parameters, get_shape(x)[0]
        digamma = MultivariateLogGamma(degrees / 2, size, sp.S.One)
        mean = digamma + size * sp.log(2) + expand_logarithm(make_determinant(scale))
        term = term.xreplace({sp.log(make_determinant(x)): mean})
    single = Observations(1, x)
    units = create_calculator(model, solver).units
    moments = (replace(u, observations=single) for u in units if u.variable == x)
    return compute_expectation(make_sum(term, single), tuple(moments))


def _make_log_density_label(factor: Factor, parameters: Sequence[sp.Symbol]) -> sp.Expr:
    return sp.log(make_label("density", factor.variable, given=parameters), evaluate=False)


@rule("Entropy of a vector")
def derive_entropy(goal: Entropy, solver: Solver) -> Step[sp.Expr]:
    """The entropy is −E[log f(X)], and E[XᵀAX] = tr(A·Var X) + E[X]ᵀA·E[X]."""
    model, factor = goal.model, goal.sample
    log_density, name = compute_log_density(factor, model), _make_log_density_label(factor, ())
    mean = compact(-_compute_unit_mean(log_density, factor, model, solver))
    numbers, others = sp.sift(sp.Add.make_args(mean), lambda term: term.is_number, binary=True)
    value = sp.Add(simplify(sp.Add(*numbers), model.assumptions), *others)
    lines = (
        describe_unit_moments(create_calculator(model, solver)),
        make_sentence("Take the mean of each term of"),
        make_equation(name, log_density),
        make_sentence("This gives the entropy"),
        make_equation(goal.label, -Expectation(name), value, key=True),
    )
    return Step(value, lines)


@rule("Divergence of vectors")
def derive_divergence(goal: KlDivergence, solver: Solver) -> Step[sp.Expr]:
    """The Kullback–Leibler divergence is the mean of the difference of the two log-densities."""
    model, factor, second = goal.model, goal.sample, goal.second_parameters
    log_density = compute_log_density(factor, model)
    mean = _compute_unit_mean(log_density - log_density.xreplace(second), factor, model, solver)
    differences = [
        other - theta
        for theta, other in second.items()
        if is_matrix(theta) and get_shape(theta)[1] == 1
    ]
    value = compact(mean, [differences])
    first_name, second_name = (
        _make_log_density_label(factor, list(p)) for p in (second, second.values())
    )
    lines = (
        make_sentence(
            "Let a second distribution have the parameters {}. Under the first,",
            list(second.values()),
        ),
        make_equation(goal.label, Expectation(first_name - second_name), value, key=True),
    )
    return Step(value, lines)


def _check_entropy(goal: Entropy, step: Step[sp.Expr]) -> Sequence[Check]:
    term = -sp.log(goal.sample.family.density, evaluate=False)
    return (check_unit_mean(goal.model, goal.sample, term, step.value),)


def _check_divergence(goal: KlDivergence, step: Step[sp.Expr]) -> Sequence[Check]:
    density = goal.sample.family.density
    first, second = (
        sp.log(f, evaluate=False) for f in (density, density.xreplace(goal.second_parameters))
    )
    model = replace(
        goal.model,
        assumptions=goal.assumptions,
        known=(*goal.model.known, *goal.second_parameters.values()),
    )
    return (check_unit_mean(model, goal.sample, first - second, step.value),)


ENTROPY = MatrixTheory((derive_entropy,), _check_entropy)
DIVERGENCE = MatrixTheory((derive_divergence,), _check_divergence)
