"""The distribution of a test statistic at every value of the parameters."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.engine.solver import Solver
from symstat.engine.step import Step, map_step
from symstat.models.model import StatisticalModel
from symstat.theory.hypothesis_tests.tails import substitute_distribution
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution

_MAX_LITERAL_SHIFT = 20


def find_general_distribution(
    model: StatisticalModel, statistic: sp.Expr, solver: Solver
) -> Step[StatisticDistribution] | None:
    """Return the step for the distribution of `statistic`, or None.

    Distributions are checked at moderate values, so a large null value is derived as a symbol.
    """
    shifts = (term for total in statistic.atoms(sp.Add) for term in total.args if term.is_Rational)
    large_shifts = sorted({shift for shift in shifts if abs(shift) > _MAX_LITERAL_SHIFT})
    if len(large_shifts) != 1:
        return solver.try_solve(SamplingDistribution(model, statistic))
    symbol, (shift,) = model.create_unique_symbol("m", "k"), large_shifts
    symbolic_statistic = statistic.xreplace({shift: sp.sign(shift) * symbol})
    step = solver.try_solve(
        SamplingDistribution(replace(model, known=(*model.known, symbol)), symbolic_statistic)
    )
    if step is None or any(condition.has(symbol) for condition in step.conditions):
        return solver.try_solve(SamplingDistribution(model, statistic))
    distribution = substitute_distribution(
        step.value, {symbol: abs(shift)}, model.assumptions.add_conditions(*step.conditions)
    )
    substituted = map_step(step, lambda formula: formula.xreplace({symbol: abs(shift)}), {})
    return replace(substituted, value=distribution)
