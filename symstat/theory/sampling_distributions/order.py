"""The distributions of order statistics, of the range and of the midrange."""

from __future__ import annotations

from dataclasses import replace
from itertools import permutations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Probability, Terms
from symstat.algebra.functions import Law
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import OrderStatistic, SampleMax, SampleMedian, SampleMin, Summary
from symstat.algebra.simplify import is_zero, simplify, simplify_logarithms
from symstat.calculus import symmetry
from symstat.calculus.pushforward import find_preimage
from symstat.distributions.standard.beta import UNIT_UNIFORM, BetaDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Step, make_equation, make_sentence
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.probability.support_display import format_support
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    build_from_family,
    build_from_standard,
    create_value_symbol,
    transform_distribution,
)
from symstat.theory.sampling_distributions.observation import attach_cdf, compute_term_distribution
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal
from symstat.theory.sampling_distributions.statistics import (
    are_disjoint_statistics,
    get_summary_sample,
    list_random_summaries,
)
from symstat.theory.sampling_distributions.sums import require_positive_df
from symstat.theory.sufficiency.extremes import list_support_constraints


def get_order_rank(statistic: sp.Basic) -> sp.Expr | None:
    """Return the k for which `statistic` is the k-th smallest value of its term, or None."""
    if not isinstance(statistic, Summary):
        return None
    n = statistic.observations.size
    if isinstance(statistic, SampleMin | SampleMax):
        return sp.S.One if isinstance(statistic, SampleMin) else n
    if isinstance(statistic, SampleMedian) and n.is_odd:
        return (n + 1) / 2
    return statistic.args[2] if isinstance(statistic, OrderStatistic) else None


def compute_parent_distribution(
    summary: Summary, model: StatisticalModel, solver: Solver
) -> StatisticDistribution:
    """Return the distribution of each of the values that `summary` orders."""
    sample = get_summary_sample(summary, model)
    if sample.covariates or list_random_summaries(summary.term, model):
        raise DeclinedError("the ordered values are not independent and identically distributed")
    distribution = attach_cdf(
        compute_term_distribution(sample.family, summary.term, model, solver), model, solver
    )
    if distribution.value != distribution.variable or not (
        distribution.discrete or distribution.family.continuous
    ):
        raise DeclinedError("the distribution of {} has atoms that are not integers", summary.term)
    return distribution


def _is_exponential(distribution: StatisticDistribution) -> bool:
    if (standard := distribution.standard) is None or standard.value.diff(V) not in (1, -1):
        return False
    return standard.distribution.is_exponential


@rule("The distribution of an order statistic")
def derive_order_statistic(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """The k-th smallest value is at most t exactly when at least k of the n values are."""
    model, statistic = goal.model, goal.statistic
    if (k := get_order_rank(statistic)) is None:
        raise NotApplicableError
    parent, n = compute_parent_distribution(statistic, model, solver), statistic.observations.size
    cdf = parent.compute_cdf(parent.variable)
    assumptions = model.assumptions.add_conditions(k <= n, *parent.family.support)
    uniform = Law("beta", k, n - k + 1)
    order_cdf = BetaDistribution(k, n - k + 1).build_cdf(cdf)
    if k == 1:
        order_cdf = 1 - simplify(1 - cdf, assumptions) ** n
    distribution = (
        _build_discrete_order(parent, order_cdf, model)
        if parent.discrete
        else _build_continuous_order(parent, uniform, order_cdf, model)
    )
    distribution = attach_catalog_name(distribution, model)
    lines = _explain_order_cdf(statistic, k, parent, order_cdf, assumptions)
    # An exponential distribution is recognized from its distribution function.
    standard = find_distribution(distribution.name)
    if standard is None or not standard.is_exponential:
        unnamed = replace(distribution, name=None)
        lines += [
            make_sentence("Taking differences," if distribution.discrete else "Differentiating,"),
            unnamed.format_statement(statistic, key=distribution.name is None),
        ]
    if distribution.name is not None:
        lines += [make_sentence("Therefore"), distribution.format_statement(statistic)]
    return Step(
        distribution,
        tuple(lines),
        model.assumptions.remove_implied_conditions([k <= n]),
        random=True,
    )


def _explain_order_cdf(
    statistic: Summary,
    rank: sp.Expr,
    parent: StatisticDistribution,
    order_cdf: sp.Expr,
    assumptions: Assumptions,
) -> list[Line]:
    """Return the lines that derive `order_cdf` from the distribution function of `parent`."""
    t, n, support = parent.variable, statistic.observations.size, format_support(parent.family)
    below, above = (Probability(side(statistic.term, t, evaluate=False)) for side in (sp.Le, sp.Gt))
    label = Probability(sp.Le(statistic, t, evaluate=False))
    if rank == n:
        text = "The maximum is at most {} exactly when every observation is, so by independence"
        equation = make_equation(label, below**n, order_cdf, key=True, where=support)
        return [make_sentence(text, t), equation]
    if rank == 1:
        text = "The minimum exceeds {} exactly when every observation does, so by independence"
        equation = make_equation(label, Terms(1, -(above**n)), order_cdf, key=True, where=support)
        return [make_sentence(text, t), equation]
    cdf, j = parent.compute_cdf(t), sp.Dummy("j", integer=True)
    term = Factors(
        sp.binomial(n, j), Terms(cdf) ** j, Terms(simplify(1 - cdf, assumptions)) ** (n - j)
    )
    return [
        make_sentence(
            "The number of observations that are at most {} is binomial, with probability {}. "
            "It is at least {} exactly when {}, so",
            t,
            make_equation(below, cdf),
            rank,
            label.args[0],
        ),
        make_equation(label, sp.Sum(term, (j, rank, n)), where=support),
    ]


def _build_discrete_order(
    parent: StatisticDistribution, cdf: sp.Expr, model: StatisticalModel
) -> StatisticDistribution:
    t, family = parent.variable, parent.family
    support_assumptions = model.assumptions.add_conditions(*family.support)
    previous_cdf = cdf.subs(t, t - 1)
    previous_cdf = previous_cdf.replace(
        lambda e: e.is_Pow, lambda e: simplify(e.base, support_assumptions) ** e.exp
    )
    mass = cdf - previous_cdf
    return StatisticDistribution(
        Family.create_smooth(t, mass, family.low, family.high, True), t, mass, cdf
    )


def _build_continuous_order(
    parent: StatisticDistribution, uniform: Law, order_cdf: sp.Expr, model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution of X₍ₖ₎; F(X₍ₖ₎) is the k-th smallest of n uniforms, which is
    beta.
    """
    t, assumptions, (k, upper_rank) = parent.variable, model.assumptions, uniform.arguments
    start = parent.standard
    if start and _is_exponential(parent) and (k if start.increasing else upper_rank) == 1:
        rate = (k + upper_rank - 1) * start.named_distribution.arguments[1]
        return build_from_standard(
            replace(start, named_distribution=Law("gamma", sp.S.One, rate)), model
        )
    cdf, pieces = parent.compute_cdf(t), []
    for piece in parent.family.pieces:
        support_assumptions = symmetry.assume_between(t, piece.low, piece.high, assumptions)
        piece_cdf = refine_branches(cdf, support_assumptions)
        weight = BetaDistribution(k, upper_rank).build_density(V)
        weight = weight.subs(1 - V, simplify(1 - piece_cdf, support_assumptions)).subs(V, piece_cdf)
        pieces.append(
            Piece(simplify(weight * piece.density, support_assumptions), piece.low, piece.high)
        )
    family = symmetry.build_family_from_pieces(t, pieces)
    value = parent.compute_quantile(V)
    standard = None if value is None else TransformedVariable(uniform, value)
    return StatisticDistribution(family, t, family.density, order_cdf, standard=standard)


@rule("The joint distribution of two order statistics")
def derive_from_joint_order_density(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """Integrate the joint density of two order statistics along their difference, sum or ratio."""
    model = goal.model
    pair = list_random_summaries(goal.statistic, model)
    if len(pair) != 2 or None in map(get_order_rank, pair) or pair[0].args[:2] != pair[1].args[:2]:
        raise NotApplicableError
    n = pair[0].observations.size
    lower, upper = sorted(pair, key=lambda summary: sp.S(get_order_rank(summary)).subs(n, 10**6))
    i, j = sp.S(get_order_rank(lower)), sp.S(get_order_rank(upper))
    parent = compute_parent_distribution(lower, model, solver)
    if parent.discrete:
        raise DeclinedError("the joint distribution of order statistics needs a continuous one")
    w = sp.Dummy("w", real=True)
    for core, solved, compute_distribution in (
        (upper - lower, lower + w, _compute_spacing_distribution),
        ((upper + lower) / 2, 2 * w - lower, _compute_midrange_distribution),
        (lower / upper, lower / w, _compute_ratio_distribution),
    ):
        change = simplify(goal.statistic.xreplace({upper: solved}), model.domain)
        if not change.has(lower):
            distribution, reason = compute_distribution(parent, i, j, n, model)
            lines = [
                reason,
                attach_catalog_name(distribution, model).format_statement(core, key=change == w),
            ]
            distribution = attach_catalog_name(
                transform_distribution(distribution, change.subs(w, distribution.variable), model),
                model,
            )
            if change != w:
                lines += [
                    make_sentence("A change of variable then gives"),
                    distribution.format_statement(goal.statistic),
                ]
            conditions = (
                *require_positive_df(j - i, model.assumptions),
                *model.assumptions.remove_implied_conditions([j <= n]),
            )
            return Step(distribution, tuple(lines), conditions, random=True)
    raise DeclinedError(
        "the statistic is not a function of a difference, sum or ratio of order statistics"
    )


def _is_uniform(distribution: StatisticDistribution) -> bool:
    return (
        len(distribution.family.pieces) == 1
        and distribution.variable not in distribution.density.free_symbols
    )


def _compute_spacing_distribution(
    parent: StatisticDistribution, i: sp.Expr, j: sp.Expr, n: sp.Expr, model: StatisticalModel
) -> tuple[StatisticDistribution, Line]:
    family = parent.family
    if _is_uniform(parent):
        length = simplify(family.high - family.low, model.assumptions)
        fraction = Law("beta", j - i, n - j + i + 1)
        text = (
            "The {} spacings of a uniform sample are exchangeable, and this is a sum of {} of them."
        )
        reason = make_sentence(text + " Divided by {} it is {}, so", n + 1, j - i, length, fraction)
        return build_from_standard(TransformedVariable(fraction, length * V), model), reason
    if _is_exponential(parent) and (start := parent.standard) and start.increasing:
        excess = build_from_standard(TransformedVariable(start.named_distribution), model)
        uniform = Law("beta", j - i, n - j + 1)
        cdf = BetaDistribution(*uniform.arguments).build_cdf(excess.compute_cdf(excess.variable))
        reason = make_sentence(
            "The exponential distribution is memoryless, so the {} values above the lower one "
            "exceed it by independent {} amounts. The difference is their order statistic of "
            "rank {}, so",
            n - i,
            excess.name,
            j - i,
        )
        return _build_continuous_order(excess, uniform, cdf, model), reason
    x, t = sp.Dummy("u", real=True), model.create_unique_symbol("t", "w", positive=True)
    endpoints = (family.low, family.high - t)
    density = sp.Integral(_compute_joint_density(parent, i, j, n, x, x + t), (x, *endpoints))
    distribution = build_from_family(
        Family.create_smooth(t, density, sp.S.Zero, family.high - family.low, False), model
    )
    return distribution, make_sentence(
        "Integrate the joint density of the two over the pairs that are {} apart:", t
    )


def _compute_joint_density(
    parent: StatisticDistribution, i: sp.Expr, j: sp.Expr, n: sp.Expr, x: sp.Expr, y: sp.Expr
) -> sp.Expr:
    if parent.cdf_formula is None:
        raise DeclinedError("the distribution function of one observation has no closed form")
    counts = (i - 1, j - i - 1, n - j)
    multinomial = simplify(sp.factorial(n) / sp.Mul(*map(sp.factorial, counts)), Assumptions())
    middle_probability = parent.compute_cdf(y) - parent.compute_cdf(x)
    if middle_probability.has(sp.exp):
        # A single fraction avoids cancellation in the tails.
        middle_probability = sp.factor(sp.expand_power_exp(middle_probability))
    probabilities = (parent.compute_cdf(x), middle_probability, 1 - parent.compute_cdf(y))
    densities = (parent.density.subs(parent.variable, point) for point in (x, y))
    return multinomial * sp.Mul(*map(sp.Pow, probabilities, counts), *densities)


def _compute_midrange_distribution(
    parent: StatisticDistribution, i: sp.Expr, j: sp.Expr, n: sp.Expr, model: StatisticalModel
) -> tuple[StatisticDistribution, Line]:
    low, high, assumptions = parent.family.low, parent.family.high, model.assumptions
    t = parent.variable
    reason = make_sentence(
        "Integrate the joint density of the two over the pairs whose midpoint is {}:", t
    )
    if _is_uniform(parent) and (i, j) == (1, n):
        length, midpoint = (
            simplify(high - low, assumptions),
            simplify((low + high) / 2, assumptions),
        )
        left_fraction, right_fraction = (
            simplify(2 * distance / length, assumptions) for distance in (t - low, high - t)
        )
        halves = ((left_fraction, low, midpoint), (right_fraction, midpoint, high))
        pieces = tuple(
            Piece(n / length * fraction ** (n - 1), *endpoints) for fraction, *endpoints in halves
        )
        density = n / length * (1 - 2 * sp.Abs(t - midpoint) / length) ** (n - 1)
        cdf = sp.Piecewise((left_fraction**n / 2, t <= midpoint), (1 - right_fraction**n / 2, True))
        return StatisticDistribution(Family(t, density, pieces), t, density, cdf), reason
    x = sp.Dummy("u", real=True)
    density = sp.Integral(
        2 * _compute_joint_density(parent, i, j, n, x, 2 * t - x), (x, sp.Max(low, 2 * t - high), t)
    )
    return StatisticDistribution(
        Family.create_smooth(t, density, low, high, False), t, density
    ), reason


def _compute_ratio_distribution(
    parent: StatisticDistribution, i: sp.Expr, j: sp.Expr, n: sp.Expr, model: StatisticalModel
) -> tuple[StatisticDistribution, Line]:
    t, assumptions = parent.variable, model.assumptions.add_conditions(*parent.family.support)
    power = simplify(t * parent.density / parent.compute_cdf(t), assumptions)
    if t in power.free_symbols or not is_zero(parent.family.low, assumptions):
        raise DeclinedError("a ratio of order statistics needs a power function distribution")
    uniform = Law("beta", i, j - i)
    reason = make_sentence(
        "Given the upper one, the {} values below it have the same distribution, rescaled to it. "
        "So the ratio to the power {} is {}, and",
        j - 1,
        power,
        uniform,
    )
    return build_from_standard(TransformedVariable(uniform, V ** (1 / power)), model), reason


@rule("The extreme of independent statistics")
def derive_independent_extreme(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """The distribution function of a maximum of independent variables is the product of theirs."""
    model, statistic = goal.model, goal.statistic
    if not isinstance(statistic, sp.Max | sp.Min) or not all(
        list_random_summaries(a, model) and are_disjoint_statistics(a, b, model)
        for a, b in permutations(statistic.args, 2)
    ):
        raise NotApplicableError
    distributions = [
        attach_cdf(solver(goal.create_subgoal(arg)).value, model, solver) for arg in statistic.args
    ]
    t, family = distributions[0].variable, distributions[0].family
    if not all(
        distribution.family.continuous
        and (distribution.family.low, distribution.family.high) == (family.low, family.high)
        for distribution in distributions
    ):
        raise DeclinedError("the statistics that are compared are not continuous on one interval")
    support_assumptions, is_maximum = (
        model.assumptions.add_conditions(*family.support),
        isinstance(statistic, sp.Max),
    )
    product = simplify(
        sp.Mul(*(w.compute_cdf(t) if is_maximum else 1 - w.compute_cdf(t) for w in distributions)),
        support_assumptions,
    )
    cdf = product if is_maximum else 1 - product
    family = Family.create_smooth(
        t, simplify(cdf.diff(t), support_assumptions), family.low, family.high, False
    )
    level = find_preimage(cdf, t, V, support_assumptions.add_conditions(V > 0, V < 1))
    standard = None if level is None else TransformedVariable(UNIT_UNIFORM, level)
    distribution = attach_catalog_name(
        StatisticDistribution(family, t, family.density, cdf, standard=standard), model
    )
    event = (sp.Le if is_maximum else sp.Gt)(statistic, t, evaluate=False)
    lines = (
        make_sentence("These are independent, so their probabilities multiply:"),
        make_equation(Probability(event), product),
        make_sentence("Differentiating,"),
        distribution.format_statement(statistic),
    )
    return Step(distribution, lines, random=True)


@rule("The statistic that a moving support fixes")
def derive_extreme_from_support(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """If θ only truncates the density and rescales it, the probability of the support at θ′ is a
    ratio of constants.
    """
    model, statistic = goal.model, goal.statistic
    if not isinstance(statistic, sp.Max | sp.Min) or len(model.parameters) > 1:
        raise NotApplicableError
    constraint = next(
        (
            constraint
            for constraint in list_support_constraints(model)
            if constraint.statistic == statistic
        ),
        None,
    )
    if (
        constraint is None
        or constraint.innermost_value is None
        or not all(s.family.continuous for s in constraint.samples)
    ):
        raise NotApplicableError
    (theta,), (low, high) = (
        model.parameters,
        (constraint.side * constraint.innermost_value, constraint.endpoint)[:: constraint.side],
    )
    t, shifted_parameter = create_value_symbol(model, low), sp.Dummy(**theta.assumptions0)
    support_assumptions = symmetry.assume_between(t, low, high, model.assumptions)
    preimage = find_preimage(
        constraint.endpoint.subs(theta, shifted_parameter),
        shifted_parameter,
        t,
        support_assumptions,
    )
    if preimage is None:
        raise NotApplicableError
    probabilities = [
        simplify_logarithms(
            s.family.density / s.family.density.subs(theta, preimage), support_assumptions
        )
        for s in constraint.samples
    ]
    if any(
        s.observations.is_varying(fraction)
        for s, fraction in zip(constraint.samples, probabilities, strict=True)
    ):
        raise NotApplicableError
    probability = sp.Mul(
        *(fraction**s.size for s, fraction in zip(constraint.samples, probabilities, strict=True))
    )
    family = Family.create_smooth(
        t, simplify(constraint.side * probability.diff(t), support_assumptions), low, high, False
    )
    distribution = StatisticDistribution(
        family, t, family.density, probability if constraint.side > 0 else 1 - probability
    )
    event = (sp.Le if constraint.side > 0 else sp.Ge)(statistic, t, evaluate=False)
    lines = (
        make_sentence(
            "{} exactly when every observation lies in the support that {} gives, so",
            event,
            make_equation(theta, preimage),
        ),
        make_equation(Probability(event), probability),
        make_sentence("Differentiating,"),
        distribution.format_statement(statistic),
    )
    return Step(attach_catalog_name(distribution, model), lines, random=True)
