"""The MLE of an exponential family, from the equations E[T] = T for its natural statistics."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Random
from symstat.algebra.equations import solve_simplest_first
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.sums import center_sums
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver
from symstat.engine.step import Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.expected_value import ExpectedValue
from symstat.probability.exponential_form import ExponentialForm, compute_joint_form
from symstat.theory.mle.conclusion import build_estimate_step
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.problem_setup import build_mle_setup
from symstat.theory.mle.statistic_forms import build_positivity_condition, simplify_statistic


def solve_moment_equations(model: StatisticalModel, solver: Solver) -> Step[MleSolution]:
    """Return the estimate, for independent units with one polynomial statistic per parameter."""
    units, *others = model.index_sets
    if others or units.get_symbols("lag", "covariate", "parameter"):
        raise NotApplicableError
    form, problem = compute_joint_form(model), build_mle_setup(model).problem
    statistics = form.parts[0].statistics
    is_polynomial = all(t.is_polynomial(*units.observations.variables) for t in statistics)
    if form.has_mixed_terms or len(statistics) != len(model.parameters) or not is_polynomial:
        raise NotApplicableError
    form_step = solver(ExponentialForm(model))
    means = [solver(ExpectedValue(model, statistic)).value for statistic in statistics]
    if any(isinstance(mean, Nonexistent) for mean in means):
        raise NotApplicableError
    totals = center_sums(sp.Tuple(*(SampleSum(t, units.observations) for t in statistics)))
    symbols = {
        summary: sp.Dummy(real=True, positive=problem.assumptions.is_positive(summary) or None)
        for summary in sp.ordered(totals.atoms(Summary))
    }
    averages = [sp.expand(total.xreplace(symbols) / units.size) for total in totals]
    equations = [mean - average for mean, average in zip(means, averages, strict=True)]
    solutions = solve_simplest_first(equations, model.parameters, model.assumptions) or []
    if len(solutions) != 1:
        raise DeclinedError("the equations for the means of {} were not solved", statistics)
    summaries = {symbol: summary for summary, symbol in symbols.items()}
    values = {
        t: simplify_statistic(value.xreplace(summaries), problem)
        for t, value in solutions[0].items()
    }
    if not all(isinstance(c, sp.Gt | sp.Ge | sp.Lt | sp.Le) for c in problem.region.conditions):
        raise NotApplicableError
    differences = [c.gts - c.lts for c in problem.region.conditions if problem.has_unknown(c)]
    differences += [theta for theta in model.parameters if theta.is_nonnegative]
    at_estimate = (difference.xreplace(values) for difference in differences)
    conditions = [
        build_positivity_condition(d, problem)
        for d in at_estimate
        if not problem.assumptions.is_positive(d)
    ]
    lines: list[Line] = [
        make_sentence(
            "In the exponential family {}, the score equations set the mean of each natural "
            "statistic equal to its average. The log-likelihood is concave in the natural "
            "parameter, so a solution in the parameter space is the global maximum.",
            form_step,
        ),
        *(
            make_equation(
                Expectation(t), mean, Random(SampleSum(t, units.observations) / units.size)
            )
            for t, mean in zip(statistics, means, strict=True)
        ),
    ]
    return build_estimate_step(MleSolution(values), lines, conditions, model)
