"""The displayed moments of a statistic whose distribution has a name."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Terms, Variance
from symstat.algebra.functions import STANDARD_NORMAL, Law
from symstat.algebra.simplify import simplify
from symstat.distributions.standard.base import SpecialCase
from symstat.distributions.standard.gamma import GammaDistribution
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.distributions.standard.transformed import V
from symstat.engine.step import Chain, Sentence, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.sampling_distributions.distribution import StatisticDistribution, is_displayed
from symstat.theory.sampling_distributions.statistics import is_random

_MAX_EXPANDED_DEGREE = 6


def quote_named_moment(
    statistic: sp.Expr, order: int, source: Step[Any], model: StatisticalModel
) -> tuple[Sentence, list[sp.Expr]] | None:
    """Return a sentence and forms of the mean (`order` 1) or variance (2) of `statistic`.

    Return None unless it is a multiple of the variable whose distribution `source` names, and
    that distribution has a generating function.
    """
    match source.lines[-1:]:
        case (Chain(variable, (("~", Law() as name),)),):
            distribution = find_distribution(name)
        case _:
            return None
    general = distribution.generalize() if isinstance(distribution, SpecialCase) else distribution
    if general is None or is_random(statistic / variable, model):
        return None
    s = sp.Dummy("s", real=True)
    function = general.build_generating_function(sp.exp(s) if general.is_discrete else s)
    if function is None or not general.has_moment_generating_function:
        return None
    cumulant = sp.log(function).diff(s, order).subs(s, 0)
    if cumulant.has(sp.nan, sp.zoo):
        return None
    scale, moment = (simplify(e, model.assumptions) for e in (statistic / variable, cumulant))
    moment = sp.factor_terms(moment)
    noun = "mean" if order == 1 else "variance"
    intro = make_sentence("The {} of {} is {}, so by {},", noun, name, moment, source)
    return intro, [] if scale == 1 else [Factors(scale**order, moment)]


def explain_gamma_integral(
    statistic: sp.Expr, function: sp.Expr, source: Step[StatisticDistribution]
) -> tuple[Sentence, list[sp.Expr]] | None:
    """Return a sentence and cΓ(a + r)/(Γ(a)bʳ), the mean of `function` = ctʳ of `statistic`.

    Return None unless `source` shows that `statistic` is gamma, with shape a and rate b.
    """
    distribution = source.value
    gamma = distribution.standard and distribution.standard.distribution
    if not (distribution.standard and distribution.standard.value == V):
        return None
    constant, power = function.as_coeff_exponent(distribution.variable)
    if not isinstance(gamma, GammaDistribution) or constant.has(distribution.variable):
        return None
    statement = distribution.format_statement(statistic, key=False)
    if is_displayed(statement, source):
        intro = make_sentence("By {} and the gamma integral,", source)
    else:
        intro = make_sentence("By {}, {}, so by the gamma integral", source, statement)
    shifted, unshifted = (Terms(sp.gamma(gamma.shape + r, evaluate=False)) for r in (power, 0))
    return intro, [constant / gamma.rate**power * shifted / unshifted]


def explain_normal_moment(
    statistic: sp.Expr,
    function: sp.Expr,
    source: Step[StatisticDistribution],
    model: StatisticalModel,
) -> tuple[Sentence, list[sp.Expr]] | None:
    """Return a sentence and the mean of the polynomial `function` of `statistic`, in moments of Z.

    Return None unless `source` shows that `statistic` is normal.
    """
    normal, t = find_distribution(source.value.name), source.value.variable
    if not isinstance(normal, NormalDistribution) or not function.is_polynomial(t):
        return None
    if not 2 <= sp.degree(function, t) <= _MAX_EXPANDED_DEGREE:
        return None
    if function == t**2:
        form = Terms(Variance(statistic), Expectation(statistic) ** 2)
        return make_sentence("By {},", source), [form]
    z, (mean, variance) = model.create_unique_symbol("Z", "W"), normal.named_distribution.arguments
    standardized = mean + sp.sqrt(variance) * z
    terms = sp.Poly(function.subs(t, standardized), z).terms()[::-1]
    even_terms = [(k, simplify(c, model.assumptions)) for (k,), c in terms if k % 2 == 0]
    intro = make_sentence(
        "By {}, {} with {}, whose odd moments are zero. Since {},",
        source,
        make_equation(statistic, standardized),
        make_relation(z, "~", STANDARD_NORMAL),
        [make_equation(Expectation(z**k), sp.factorial2(k - 1)) for k, _ in even_terms if k],
    )
    return intro, [Terms(*(c * Expectation(z**k) if k else c for k, c in even_terms))]
