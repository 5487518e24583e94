"""The marginal posterior of one parameter, and the quantiles of a function of it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Quantile
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.calculus.symmetry import find_distribution_center
from symstat.distributions.standard.real_line import CauchyDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Line, Sentence, make_relation, make_sentence
from symstat.probability.moments import FamilyCdf
from symstat.theory.bayes.joint_distribution import (
    ParameterDistribution,
    ParameterFactor,
    make_conditional,
)
from symstat.theory.bayes.normalization import DivergentKernel, normalize_kernel


def compute_marginal(
    posterior: ParameterDistribution, theta: sp.Symbol, solver: Solver
) -> tuple[ParameterDistribution, tuple[Line, ...]]:
    """Return the marginal distribution of `theta`, and the lines that explain it."""
    (theta_factor,) = (factor for factor in posterior.factors if factor.variable == theta)
    if not posterior.model.has_parameter(sp.Tuple(*theta_factor.family.free_symbols)):
        return replace(posterior, factors=(theta_factor,)), ()
    others = [factor.variable for factor in posterior.factors if factor is not theta_factor]
    discrete_parameters = [
        factor.variable for factor in posterior.factors if factor.family.discrete
    ]
    assumptions = posterior.assume_later_supports(-1)
    normalized = normalize_kernel(
        compute_log(posterior.density, assumptions),
        [*others, theta],
        discrete_parameters,
        assumptions,
        solver,
        False,
    )
    if isinstance(normalized, DivergentKernel) or normalized.unevaluated_count:
        raise DeclinedError("the marginal posterior of {} was not found", theta)
    last = normalized.factors[-1]
    name = make_conditional(theta, *posterior.data)
    relation = (
        make_relation(name, "~", last.named_distribution) if last.named_distribution else None
    )
    kernel = make_sentence("a density proportional to {}", normalized.stages[-1].kernel.density)
    line = make_sentence("Integrating out {} gives {}.", others, relation or kernel)
    return replace(posterior, factors=(last,)), (line,)


def require_monotone_parameter(
    target: sp.Expr, posterior: ParameterDistribution
) -> tuple[sp.Symbol, bool]:
    """Return the single parameter in `target`, and whether `target` increases with it."""
    parameters = [theta for theta in posterior.model.parameters if theta in target.free_symbols]
    sign = len(parameters) == 1 and posterior.assume_later_supports(-1).find_sign(
        target.diff(parameters[0])
    )
    if not sign:
        raise DeclinedError("{} was not shown to be a monotone function of one parameter", target)
    return parameters[0], sign > 0


def compute_posterior_quantile(
    factor: ParameterFactor, level: sp.Expr, assumptions: Assumptions, solver: Solver
) -> tuple[sp.Expr, Sentence]:
    """Return the `level` quantile of `factor`, and the line that justifies it."""
    family, named_distribution = factor.family, factor.named_distribution
    is_median = level == sp.S.Half and family.continuous
    if is_median and (center := find_distribution_center(family, assumptions)) is not None:
        return center, make_sentence("The posterior is symmetric about {}.", center)
    distribution = find_distribution(named_distribution)
    formula = None if distribution is None else distribution.build_quantile(level)
    if isinstance(distribution, CauchyDistribution) or (distribution and distribution.is_tabulated):
        return formula, _describe_pivot(formula, factor)
    cdf = None
    if family.continuous and factor.has_closed_form:
        cdf = solver.try_solve(FamilyCdf(family, assumptions))
    if cdf is not None and not cdf.value.has(sp.Integral):
        support_assumptions = assumptions.add_conditions(*family.support)
        solutions = find_roots(cdf.value - level, family.variable, support_assumptions) or []
        if len(solutions) == 1:
            explanation = make_sentence(
                "The posterior distribution function of {} is {}.", family.variable, cdf.value
            )
            return simplify(solutions[0], assumptions), explanation
    if named_distribution is None:
        raise DeclinedError("the posterior distribution function was not inverted")
    formula = Quantile(named_distribution, level) if formula is None else formula
    return formula, _describe_pivot(formula, factor)


def _describe_pivot(formula: sp.Expr, factor: ParameterFactor) -> Sentence:
    """Return the sentence that relates the parameter to the tabulated quantile in `formula`."""
    quantiles, theta, u = formula.atoms(Quantile), factor.variable, sp.Dummy()
    if len(quantiles) != 1 or formula in quantiles:
        return make_sentence("")
    (quantile,) = quantiles
    shift, varying = formula.xreplace({quantile: u}).as_independent(u, as_Add=True)
    scale, power = varying.as_independent(u, as_Add=False)
    if power not in (u, 1 / u) or scale.could_extract_minus_sign():
        return make_sentence("")
    pivot = (theta - shift) / scale if power == u else scale / (theta - shift)
    return make_sentence("Given the data, {}.", make_relation(pivot, "~", quantile.args[0]))
