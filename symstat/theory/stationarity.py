"""The hypotheses under which large-sample theory holds for dependent or indexed units."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import sympy as sp

from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.expected_value import ExpectedValue, linearize_in_binary_lags
from symstat.probability.moment_recursion import solve_moment_recursion

# A finite stationary moment of this order gives a drift condition, and a finite information.
_MOMENT_ORDER = 2


def derive_conditional_mean(model: StatisticalModel, solver: Solver, function: sp.Expr) -> sp.Expr:
    """Return the mean of `function` given the lags: a linear function of a lag that is 0 or 1."""
    if function.has(*(factor.variable for factor in model.factors)):
        step = solver.try_solve(ExpectedValue(model, function))
        if step is None or isinstance(step.value, Nonexistent) or step.conditions:
            raise DeclinedError("the conditional mean of {} was not found", function)
        function = step.value
    return linearize_in_binary_lags(function, model)


def require_stationarity(
    model: StatisticalModel, point: Mapping[sp.Symbol, sp.Expr], solver: Solver
) -> None:
    """Cite the conditions for each chain to be ergodic at `point`, or decline if it is not.

    A chain with a positive transition density is ergodic if its second moment contracts.
    """
    if model.indexed_parameters:
        raise DeclinedError(
            "each unit has its own {}, so large-sample theory fails", model.indexed_parameters
        )

    compute_mean = partial(derive_conditional_mean, model, solver)
    for units in (units for units in model.index_sets if units.lags):
        lag = units.lags[0].symbol
        for family in (factor.family for factor in model.get_factors(units)):
            has_fixed_support = not units.observations.is_varying(sp.Tuple(family.low, family.high))
            if not (has_fixed_support and model.domain.make_strict().is_positive(family.density)):
                raise DeclinedError("the chain was not shown to reach every state from every other")
        if linearize_in_binary_lags(lag**2, model) == lag:
            line = make_sentence("The chain is ergodic: each of its two states can follow either.")
            solver.use_step(Step(None, (line,), rule="Ergodicity"))
            continue
        moments = solve_moment_recursion(
            lag**_MOMENT_ORDER,
            units,
            model.assumptions,
            compute_mean,
        )
        # The mean converges if the second moment does, and the rate of that is not negative.
        contractions = [sp.Lt(moments.rates[-1].xreplace(point), 1)]
        if any(model.assumptions.decide(condition) is False for condition in contractions):
            raise DeclinedError("the chain is not stationary under the null hypothesis")
        line = make_sentence(
            "The chain is ergodic: its density is positive and its moments converge."
        )
        solver.use_step(
            Step(
                None,
                (line,),
                model.assumptions.remove_implied_conditions(contractions),
                rule="Ergodicity",
            )
        )
