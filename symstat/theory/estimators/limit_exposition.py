"""The displayed arguments for limits: the central limit theorem and the delta method."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.display_nodes import (
    Factors,
    Prime,
    Terms,
    Variance,
    make_difference,
    make_label,
)
from symstat.algebra.functions import Law
from symstat.algebra.limits import compute_limit
from symstat.algebra.sample import SampleMean
from symstat.algebra.simplify import simplify
from symstat.engine.step import Chain, Line, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.estimators.expansion import StatisticExpansion, SummaryExpansion
from symstat.theory.estimators.quoted_moments import Citation, format_premise
from symstat.verification.numeric_equality import is_verified_identity


@record
class LeadingTerm:
    """The limit of `error`, which includes its `rate`, is `shift` plus a function of a normal
    variable: the limit of the centered sum of `influence` over √n, with `variance`.

    `citation` refers to that variance, unless it is that of a quantile.
    """

    error: sp.Expr
    rate: sp.Expr
    shift: sp.Expr
    influence: sp.Expr
    variance: sp.Expr
    citation: Citation | None


def explain_normal_limit(
    term: LeadingTerm,
    expansion: StatisticExpansion,
    derivatives: Sequence[sp.Expr],
    model: StatisticalModel,
) -> tuple[Line, ...]:
    """Return the lines for a limit that is linear in the parts, with the `derivatives`."""
    distribution, parts = Law("normal", term.shift, term.variance), expansion.parts
    conclusion = make_relation(term.error, "->d", distribution, key=True)
    derivatives = [simplify(derivative, model.assumptions) for derivative in derivatives]
    delta = None
    if term.shift == 0 and term.rate == sp.sqrt(expansion.sample.size):
        delta = _explain_derivatives(expansion, derivatives, 1, model)
    if delta is None or len(parts) > 1:
        opening = make_sentence(
            "To first order, the error is the average of {} over the sample, minus its mean.",
            term.influence,
        )
        premise = (
            "Now" if term.citation is None else make_sentence("{},", format_premise(term.citation))
        )
        return (
            *(delta[0] if delta else ()),
            opening,
            make_sentence("{} that function has variance {}.", premise, term.variance),
            make_sentence("So by the central limit theorem and Slutsky's theorem,"),
            conclusion,
        )
    part_variance = simplify(term.variance / derivatives[0] ** 2, model.assumptions)
    lines = _explain_summary_limit(parts[0], part_variance, term.citation)
    if term.error.args[1] == make_difference(parts[0].estimate, parts[0].limit):
        return tuple(lines)
    definition, derivative = delta
    is_mean = isinstance(parts[0].estimate, SampleMean)
    variance = Variance(parts[0].estimate.term) if is_mean else part_variance
    unevaluated = Law("normal", sp.S.Zero, Factors(derivative**2, variance))
    chain = Chain(term.error, (("->d", unevaluated), ("=", distribution)), key=True)
    return (*lines, *definition, make_sentence("By the delta method,"), chain)


def explain_chi_squared_limit(
    term: LeadingTerm,
    expansion: StatisticExpansion,
    weight: sp.Expr,
    multiple: sp.Expr,
    model: StatisticalModel,
) -> tuple[Line, ...]:
    """Return the lines for a limit that is `weight` times the square of the normal variable, or
    `multiple` times χ²₁.
    """
    limit = term.shift + multiple * Law("chi_squared", sp.S.One)
    conclusion = make_relation(term.error, "->d", limit, key=True)
    delta = None
    if len(expansion.parts) == 1 and term.shift == 0 and term.rate == expansion.sample.size:
        delta = _explain_derivatives(expansion, [2 * weight], 2, model)
    if delta is None:
        text = (
            "The linear term of the error vanishes, and the next is {} times the square of a "
            "variable that is asymptotically {}. So"
        )
        return make_sentence(text, weight, Law("normal", sp.S.Zero, term.variance)), conclusion
    text = "The second-order delta method gives {} times the square of that normal limit:"
    return (
        *_explain_summary_limit(expansion.parts[0], term.variance, term.citation),
        *delta[0],
        make_sentence(text, delta[1] / 2),
        conclusion,
    )


def _explain_summary_limit(
    part: SummaryExpansion, variance: sp.Expr, citation: Citation | None
) -> list[Line]:
    """Return the normal limit, with `variance`, of one mean or one central quantile."""
    n = part.estimate.observations.size
    error = Factors(sp.sqrt(n), make_difference(part.estimate, part.limit))
    convergence = make_relation(error, "->d", Law("normal", sp.S.Zero, variance), key=True)
    if citation is not None and isinstance(part.estimate, SampleMean):
        premise = format_premise(citation)
        return [make_sentence("{}, the central limit theorem gives", premise), convergence]
    level, density = part.quantile_level, part.quantile_density
    assert level is not None and density is not None, "part must be a mean or a central quantile"
    text = (
        "A sample quantile of order {} is asymptotically normal, and its variance is {} divided "
        "by the square of the density {}:"
    )
    return [make_sentence(text, level, level * (1 - level), density), convergence]


def _find_outer_function(
    expansion: StatisticExpansion, variables: Sequence[sp.Symbol], model: StatisticalModel
) -> tuple[sp.Expr, bool] | None:
    """Return g in `variables`, and whether the statistic is exactly g of the parts' estimates.

    If it is not, g is the limit of a function that depends on the sample size.
    """
    n = expansion.sample.size
    function = expansion.statistic.xreplace(
        {
            part.summary: y if part.estimate == part.summary else n * y
            for part, y in zip(expansion.parts, variables, strict=True)
        }
    )
    if function.has(n):
        function = simplify(function, model.assumptions)
    if not function.has(n):
        return function, True
    limit = compute_limit(function, n, sp.oo, "+", model.assumptions)
    return None if limit is None or limit.has(sp.oo, -sp.oo) else (limit, False)


def _explain_derivatives(
    expansion: StatisticExpansion,
    derivatives: Sequence[sp.Expr],
    order: int,
    model: StatisticalModel,
) -> tuple[list[Line], sp.Expr] | None:
    """Return the lines that define g and give its `derivatives` at the limits, and their notation.

    `order` is 2 for the second derivative in a single variable. Return None unless those are
    verified to be the derivatives of g.
    """
    parts = expansion.parts
    if not all(isinstance(p.estimate, SampleMean) or p.quantile_level is not None for p in parts):
        return None
    letter = model.create_unique_symbol("y", "u", "w").name
    names = [letter] if len(parts) == 1 else [f"{letter}_{k + 1}" for k in range(len(parts))]
    variables = [
        sp.Symbol(name, real=True, positive=model.assumptions.is_positive(part.limit) or None)
        for name, part in zip(names, parts, strict=True)
    ]
    if (outer := _find_outer_function(expansion, variables, model)) is None:
        return None
    function, is_exact = outer
    limits = {y: part.limit for y, part in zip(variables, parts, strict=True)}
    formulas = [function.diff(y, order) for y in variables]
    if function.has(sp.Max, sp.Min, sp.Abs, sp.Piecewise) or not is_verified_identity(
        [formula.xreplace(limits) for formula in formulas], derivatives, model.assumptions
    ):
        return None
    g = model.create_unique_symbol("g", "h").name
    opening = make_sentence(
        "The statistic is {}{}, where {}.",
        make_label(g, *(part.estimate for part in parts)),
        "" if is_exact else " plus a term that does not affect the limit",
        make_equation(make_label(g, *variables), function),
    )
    if len(parts) > 1:
        gradient = sp.Tuple(*derivatives)
        text = "At {} its gradient is {}."
        return [opening, make_sentence(text, sp.Tuple(*limits.values()), gradient)], gradient
    point = parts[0].limit
    location = make_sentence("")
    if not (point.is_Symbol or point.is_Rational):
        point = model.create_unique_symbol("mu", "m")
        location = make_sentence(" at {},", make_equation(point, parts[0].limit))
    label = Prime(make_label(g, point), order)
    value = make_equation(label, derivatives[0])
    if order == 2:
        first = make_equation(Prime(make_label(g, point), 1), 0)
        return [opening, make_sentence("Then{} {} and {}.", location, first, value)], label
    if not formulas[0].has(*variables):
        return [opening, make_sentence("Its derivative is {}.", formulas[0])], Terms(derivatives[0])
    general = make_equation(
        Prime(make_label(g, *variables), 1), simplify(formulas[0], model.assumptions)
    )
    return [opening, make_sentence("Then {}, so{} {}.", general, location, value)], label
