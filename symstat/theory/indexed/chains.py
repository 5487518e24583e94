"""The limit of the MLE in an ergodic chain, and pivots from a chain's innovations."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Given, Hat, Partial, make_label
from symstat.algebra.functions import Law
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Solver, rule
from symstat.engine.step import Chain, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.annotation_nodes import Inverse
from symstat.probability.moment_recursion import solve_moment_recursion
from symstat.theory.asymptotics.limit_distribution import (
    MleLimitDistribution,
    NormalLimit,
    make_covariance_symbol,
    make_scaled_error,
)
from symstat.theory.inverse import compute_inverse
from symstat.theory.regularity import RegularityConditions
from symstat.theory.stationarity import derive_conditional_mean, require_stationarity


@rule("Asymptotic normality in an ergodic chain")
def derive_normal_limit_of_chain(
    goal: MleLimitDistribution, solver: Solver
) -> Step[NormalLimit | Nonexistent]:
    """In an ergodic chain the score is a martingale, and √n(θ̂ − θ) tends to a normal whose inverse
    covariance is the information of one transition, averaged over the stationary distribution.
    """
    model, theta = goal.model, goal.model.parameters
    units, *others = model.index_sets
    if others or units.get_symbols("covariate"):
        raise DeclinedError("a stationary distribution needs one chain without covariates")
    if reason := solver(RegularityConditions(model)).value.find_violation(*theta):
        raise DeclinedError("the normal limit needs a regular model, but {}", reason)
    require_stationarity(model, {}, solver)
    compute_mean = partial(derive_conditional_mean, model, solver)
    log_density = sp.Add(*(compute_log(f.family.density, model.domain) for f in model.factors))
    entries = {
        (a, b): compute_mean(simplify(-log_density.diff(a, b), model.assumptions))
        for k, a in enumerate(theta)
        for b in theta[k:]
    }
    conditional = sp.ImmutableMatrix(
        [[entries.get((a, b), entries.get((b, a))) for b in theta] for a in theta]
    )
    lag, conditions = units.lags[0].symbol, list[sp.Basic]()

    def average_over_states(function: sp.Expr) -> sp.Expr:
        moments = solve_moment_recursion(function, units, model.assumptions, compute_mean)
        conditions.extend(
            sp.Lt(rate**2, 1) for rate in moments.rates[1:] if rate != moments.rates[1]
        )
        return simplify(sp.Add(*(c for c, rate in moments.modes if rate == 1)), model.assumptions)

    unit = conditional.applyfunc(average_over_states)
    degree = max(sp.degree(entry, lag) for entry in conditional if entry != 0)
    powers = [lag**k for k in range(1, degree + 1)]
    if (covariance := compute_inverse(unit, model.assumptions)) is None:
        raise DeclinedError("the limiting information is singular")
    covariance = covariance.applyfunc(lambda entry: simplify(entry, model.assumptions))
    label, name = make_label("unit_information", *theta), make_covariance_symbol(model)
    vector = theta[0] if len(theta) == 1 else model.create_unique_symbol("theta", "phi", "eta")
    transition = sp.log(make_label("density", Given(model.factors[0].variable, lag)))
    hessian = Expectation(Given(-Partial(transition, vector, vector), lag))
    moments = [make_equation(Expectation(power), average_over_states(power)) for power in powers]
    lines: tuple[Line, ...] = (
        *([make_sentence("Write {}.", make_equation(vector, sp.Tuple(*theta)))] * (len(theta) > 1)),
        make_sentence(
            "Let {} be the density of a transition. Given the previous value, its information is",
            transition.args[0],
        ),
        make_equation(hessian, conditional),
        make_sentence(
            "The stationary distribution is unchanged by a transition, so it has {}. Averaging "
            "over "
            "it gives the limiting information per observation,",
            moments,
        )
        if moments
        else make_sentence("It is constant, so it is also the information per observation,"),
        make_equation(label, unit, key=True),
        make_sentence("By the martingale central limit theorem for the score,"),
        make_relation(
            make_scaled_error(Hat(vector), vector, model), "->d", Law("normal", sp.S.Zero, name)
        ),
        Chain(
            name, (("=", Inverse(label) if theta[1:] else 1 / label), ("=", covariance)), key=True
        ),
    )
    # The moments of orders 1 and 2 converge where the chain is ergodic.
    higher = conditions if degree > 2 else []
    return Step(
        NormalLimit(theta, unit, covariance),
        lines,
        model.assumptions.remove_implied_conditions(higher),
        random=True,
    )


def find_innovations(
    model: StatisticalModel, solver: Solver
) -> tuple[StatisticalModel, sp.Expr] | None:
    """Return the model of independent innovations (X − m)/s, and that formula.

    The location m and the scale s are functions of the lag that contain no parameter.
    """
    factor, *others = model.factors
    if others or not factor.family.continuous or len(factor.family.pieces) > 1:
        return None
    location, scale = _find_location_and_scale(factor, model, solver)
    if model.has_parameter(sp.Tuple(location, scale)) or not model.domain.is_positive(scale):
        return None
    x, (piece,) = factor.variable, factor.family.pieces
    e = model.create_unique_symbol("u", "w", **(x.assumptions0 if location == 0 else {}))
    density, low, high = (
        simplify(part, model.domain)
        for part in (
            scale * piece.density.subs(x, location + scale * e),
            *(b if b.is_infinite else (b - location) / scale for b in (piece.low, piece.high)),
        )
    )
    if factor.observations.is_varying(sp.Tuple(density, low, high)):
        return None
    sample = UnivariateSample.create(
        Family.create_smooth(e, density, low, high, False), factor.size
    )
    return replace(model, factors=(sample,)), (x - location) / scale


def _find_location_and_scale(
    factor: Factor, model: StatisticalModel, solver: Solver
) -> tuple[sp.Expr, sp.Expr]:
    """Return the parts of the conditional mean and standard deviation that depend on the lag."""
    x, lags = factor.variable, factor.index_set.get_symbols("lag", "covariate")
    mean, square = (derive_conditional_mean(model, solver, x**k) for k in (1, 2))
    variance = sp.factor(square - mean**2).as_independent(*lags, as_Add=False)[1]
    scale = simplify(sp.sqrt(variance), model.domain)
    if not simplify(mean / scale, model.domain).has(*lags):
        return sp.S.Zero, scale
    return sp.expand(mean).as_independent(*lags, as_Add=True)[1], scale
