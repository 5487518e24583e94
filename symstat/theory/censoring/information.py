"""The information in a sample that is censored by a status or at a failure."""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Protocol

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Factors, Partial, make_label
from symstat.algebra.functions import Cdf, Law
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.engine.solver import DeclinedError, Solver, rule
from symstat.engine.step import Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.derived_means import MeanValue
from symstat.theory.likelihood import compute_log_density
from symstat.theory.regularity import RegularityConditions

MISSING_TIMES_REASON = (
    "it depends on the distribution of the censoring times, which a status does not give; for "
    "times fixed in advance, write censored(DISTRIBUTION, x >= c) with --covariate c"
)


class InformationGoal(Protocol):
    """The attribute of the information goal that the hazard rule reads."""

    @property
    def model(self) -> StatisticalModel: ...


@rule("Information from the hazard")
def derive_information_from_hazard(
    goal: InformationGoal, solver: Solver
) -> Step[tuple[tuple[MeanValue, ...], ...]]:
    """The information is the expected sum, over the failures, of the square of ∂ log h/∂θ, where h
    is the hazard (Efron and Johnstone).
    """
    model = goal.model
    if any(s.censoring and s.censoring.failures is None for s in model.samples):
        raise DeclinedError(MISSING_TIMES_REASON)
    if any(s.uncensored.covariates or not s.censoring for s in model.samples):
        raise DeclinedError(
            "it is derived only if every sample stops at a failure and has no covariate"
        )
    if reason := solver(RegularityConditions(model)).value.find_violation(*model.parameters):
        raise DeclinedError("the hazard does not give it, since {}", reason)
    lines: list[Line] = [
        make_sentence(
            "The score is a sum of uncorrelated increments over the time at risk. So the "
            "information is the expected sum, over the failures, of the products of the "
            "derivatives of the log-hazard."
        )
    ]
    count = len(model.parameters)
    matrix = sum(
        (_compute_sample_information(sample, model, lines) for sample in model.samples),
        sp.zeros(count),
    )
    displayed = sp.ImmutableMatrix(matrix) if count > 1 else matrix[0, 0]
    if (count == 1 and len(model.samples) > 1) or not matrix.has(sp.Integral):
        lines.append(
            make_equation(make_label("information", *model.parameters), displayed, key=True)
        )
    return Step(tuple(map(tuple, matrix.tolist())), tuple(lines))


def _compute_sample_information(
    sample: UnivariateSample, model: StatisticalModel, lines: list[Line]
) -> sp.Matrix:
    """Return the information in `sample`, and append its derivation to `lines`."""
    censoring, lifetimes, domain = sample.censoring, sample.uncensored, model.uncensored.domain
    assert censoring is not None
    x, n, r = sample.variable, sample.size, censoring.failures
    tail = sample.family.pieces[-(censoring.side > 0)].density.xreplace({censoring.time: x})
    log_hazard = compute_log_density(lifetimes, model.uncensored) - compute_log(tail, domain)
    derivatives = [
        simplify(compute_derivative(log_hazard, theta), domain) for theta in model.parameters
    ]
    hazard = make_label(model.create_unique_symbol("h", "H").name, x)
    name = sp.log(hazard, evaluate=False)
    hazard_name = "hazard" if censoring.side > 0 else "reversed hazard"
    lines += [
        make_sentence(f"The {hazard_name} function of a lifetime is"),
        make_equation(hazard, simplify(lifetimes.family.density / tail, domain)),
    ]
    lines += [
        make_equation(Partial(name, t), s)
        for t, s in zip(model.parameters, derivatives, strict=True)
    ]
    if not sp.Tuple(*derivatives).has(x):
        lines.append(make_sentence("This is the same at each of the {} failures, so", r))
        return r * sp.Matrix(derivatives) * sp.Matrix(derivatives).T
    assert r is not None
    observed_probability = Cdf(Law("binomial", n - 1, 1 - tail), r - 1)
    u = model.create_unique_symbol("u", "v", **x.assumptions0)
    weight, family = make_label(model.create_unique_symbol("w", "W").name, u), lifetimes.family
    lines += [
        make_sentence(
            "A failure is observed if at most {} other units fail before it, so the failures "
            "have the intensity",
            r - 1,
        ),
        make_equation(weight, Factors(n, family.density, observed_probability).subs(x, u)),
    ]
    matrix = sp.zeros(len(derivatives))
    for (i, a), (j, b) in combinations_with_replacement(enumerate(model.parameters), 2):
        product, limits = (derivatives[i] * derivatives[j]).subs(x, u), (u, family.low, family.high)
        integral = n * sp.Integral(
            product * (family.density * observed_probability).subs(x, u), limits
        )
        matrix[i, j] = matrix[j, i] = integral if product.has(u) else r * product
        value = sp.Integral(product * weight, limits) if product.has(u) else r * product
        is_total = len(derivatives) == 1 and len(model.samples) == 1
        label = make_label("information", a) if is_total else make_label("information", sub=[a, b])
        lines.append(make_equation(label, value, key=is_total or len(derivatives) > 1))
    return matrix
