"""A UMVUE from an MLE that is a polynomial in the complete statistic, corrected for its bias."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Hat
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import rewrite_as_sums
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.theory.estimators.mean import StatisticMean, require_finite
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.mle.topic import evaluate_target_at_mle
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.umvue.part import choose_estimator_name


def rescale_mle(model: StatisticalModel, target: Target, solver: Solver) -> Step[sp.Expr]:
    """Return the unbiased affine function of the MLE of `target`."""
    tau, completeness = target.value, solver.try_solve(Completeness(model))
    if completeness is None or not completeness.value:
        raise DeclinedError("no sufficient statistic of the tuples was shown to be complete")
    complete, fitted = solver(Completeness(model)), solver.require_step(MaximumLikelihood(model))
    if not isinstance(fitted.value, MleSolution):
        raise DeclinedError("the MLE of {} has no closed form to make unbiased", tau)
    mle = evaluate_target_at_mle(tau, model, fitted.value)
    if not isinstance(mle, sp.Expr) or not fitted.value.is_closed_form:
        raise DeclinedError("the MLE of {} has no closed form to make unbiased", tau)
    if solver.try_solve(StatisticMean(model, mle)) is None:
        raise DeclinedError("the mean of the MLE of {} was not derived", tau)
    mean_step = solver(StatisticMean(model, mle))
    mean = require_finite(mean_step)
    theta = next(theta for theta in model.parameters if tau.has(theta))
    factor = simplify(mean.diff(theta) / tau.diff(theta), model.assumptions)
    offset = simplify(mean - factor * tau, model.assumptions)
    if factor == 0 or model.has_parameter(sp.Tuple(factor, offset)):
        raise DeclinedError("the mean of the MLE of {} is not an affine function of it", tau)
    forms = ((mle - offset) / factor, rewrite_as_sums(mle - offset) / factor)
    estimator = min(forms, key=compute_cost)
    hat = tau.xreplace({theta: Hat(theta) for theta in model.parameters})
    lines = (
        make_sentence(
            "The MLE {} is a function of the statistic that {} shows to be complete, and by {}, "
            "{}. So by the Lehmann–Scheffé theorem, the UMVUE of {} is",
            make_equation(hat, mle),
            complete,
            mean_step,
            make_equation(Expectation(hat), mean),
            tau,
        ),
        make_equation(sp.Symbol(choose_estimator_name(model, target)), estimator, key=True),
    )
    conditions = model.assumptions.remove_implied_conditions([sp.Gt(factor, 0, evaluate=False)])
    return Step(estimator, lines, conditions, random=True)
