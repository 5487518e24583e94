"""The information of one parameter, from a tabulated moment of one observation."""

from __future__ import annotations

from collections import defaultdict

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Partial, make_label
from symstat.algebra.simplify import simplify
from symstat.distributions.recognition.transformed_variables import recognize_distribution
from symstat.distributions.standard.transformed import V
from symstat.engine.solver import Solver
from symstat.engine.step import BriefForm, Chain, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.likelihood import LogLikelihood, sum_and_collect

_MAX_TABULATED_DEGREE = 2


def list_tabulated_moments(
    integrand: sp.Expr, mean: sp.Expr, model: StatisticalModel
) -> list[Chain] | None:
    """Return the moment from which `integrand` has `mean` by linearity; [] if it is a constant.

    Return None unless that is one first or second moment of a standard distribution.
    """
    if model.iid is None or not integrand.is_polynomial(x := model.iid.variable):
        return None
    if not integrand.has(x):
        return []
    for form in (integrand, sp.expand(integrand)):
        coefficients: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
        for term in sp.Add.make_args(form):
            coefficient, varying = term.as_independent(x, as_Add=False)
            coefficients[varying] += coefficient
        constant = coefficients.pop(sp.S.One, sp.S.Zero)
        if len(coefficients) == 1 and sp.degree(form, x) <= _MAX_TABULATED_DEGREE:
            standard = recognize_distribution(model.iid.family, x, model.assumptions)
            if standard is None or standard.value != V:
                return None
            ((varying, coefficient),) = coefficients.items()
            moment = simplify((mean - constant) / coefficient, model.assumptions)
            return [make_equation(Expectation(varying), moment)]
    return None


def build_brief_information(
    integrand: sp.Expr,
    moments: list[Chain],
    information: sp.Expr,
    model: StatisticalModel,
    solver: Solver,
) -> BriefForm | None:
    """Return the `information` as the mean of −ℓ″, which is the sum of `integrand`."""
    if (loglikelihood := solver.try_solve(LogLikelihood(model))) is None:
        return None
    (theta,), (factor,) = model.parameters, model.factors
    curvature = [Expectation(sum_and_collect(integrand, factor, model))] if moments else []
    return BriefForm(
        (
            make_sentence("By {}, the Fisher information is", [loglikelihood, *moments]),
            make_equation(
                make_label("information", theta),
                -Expectation(Partial(make_label("loglikelihood"), theta, theta)),
                *curvature,
                information,
                key=True,
            ),
        )
    )
