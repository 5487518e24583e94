"""Sufficiency from its definition: the conditional mass function of a sample, given a sum."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Factors, Probability, Random
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.solver import Solver
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Observed
from symstat.probability.exponential_form import compute_joint_form
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sufficiency.sufficient import Factorization, compute_data_factor

_MAX_MASS_COST = 30


def explain_conditional_mass(
    model: StatisticalModel, statistic: sp.Basic, solver: Solver
) -> tuple[Line, ...]:
    """Return the calculation of P(X = x | T = t), where T is `statistic`.

    Return no lines unless T is the natural statistic of a discrete sample, and the parameters
    cancel exactly.
    """
    sample = model.iid
    if sample is None or not sample.family.discrete or not isinstance(statistic, SampleSum):
        return ()
    factorization = solver.try_solve(Factorization(model))
    if factorization is None or factorization.value.statistic != (statistic,):
        return ()
    step = solver.try_solve(SamplingDistribution(model, statistic))
    if step is None or step.conditions or step.value.value != step.value.variable:
        return ()
    (name,), t, mass = factorization.value.names, step.value.variable, step.value.density
    if compute_cost(mass) > _MAX_MASS_COST:
        return ()
    kernel = factorization.value.kernel.xreplace({name: t}).replace(Factors, sp.Mul)
    if model.has_parameter(ratio := simplify(kernel / mass, model.assumptions)):
        return ()
    data_factor, x = compute_data_factor(compute_joint_form(model), model), sample.variable
    given = sp.Eq(name, t, evaluate=False)
    event = sp.Eq(Random(x), Observed(x), evaluate=False)
    return (
        make_sentence(
            "The definition of sufficiency can also be verified directly. By {}, for any value {} "
            "and any sample {} with {},",
            solver.use_step(step),
            t,
            Observed(x),
            make_equation(Observed(statistic), t),
        ),
        make_equation(
            Probability(event, given),
            Probability(event) / Probability(given),
            Observed(Factors(kernel * data_factor) / Factors(mass)),
            Observed(ratio * data_factor),
            key=True,
        ),
        make_sentence("which does not depend on {}.", model.parameters),
    )
