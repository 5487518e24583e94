"""The distribution of a function of one observation."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Random
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify, simplify_logarithms
from symstat.algebra.sums import expand_unit_samples
from symstat.calculus.pushforward import find_preimage, match_affine
from symstat.distributions.recognition.transformed_variables import (
    recognize_distribution,
    tabulate_masses,
)
from symstat.distributions.standard.beta import UNIT_UNIFORM
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Step, make_sentence
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.probability.expectation import FamilyExpectation
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    build_from_family,
    build_from_standard,
    create_value_symbol,
    make_density_label,
    transform_distribution,
)
from symstat.theory.sampling_distributions.exposition import (
    build_pushforward_equation,
    make_model_density_label,
)
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal
from symstat.theory.sampling_distributions.statistics import match_single_observation


def find_standard_form(
    family: Family, term: sp.Expr, assumptions: Assumptions, solver: Solver
) -> TransformedVariable | None:
    """Return the standard form of term(X), or None. For an indicator this derives a probability."""
    standard = recognize_distribution(family, term, assumptions)
    events = list(term.atoms(Indicator))
    if standard or len(events) != 1:
        return standard
    value = term.xreplace({events[0]: V})
    if family.variable in value.free_symbols or not (affine := match_affine(value, V, assumptions)):
        return None
    probability = solver(FamilyExpectation(family, events[0], assumptions)).value
    side = assumptions.find_sign(affine[1])
    return (
        TransformedVariable(Law("binomial", sp.S.One, probability), value, side > 0)
        if side
        else None
    )


def compute_term_distribution(
    family: Family, term: sp.Expr, model: StatisticalModel, solver: Solver
) -> StatisticDistribution:
    """Return the distribution of term(X), with its CDF if that can be found."""
    if standard := find_standard_form(family, term, model.assumptions, solver):
        return build_from_standard(standard, model)
    if term != family.variable and (table := tabulate_masses(family, model.assumptions)):
        values = [
            (refine_branches(term.subs(family.variable, x), model.assumptions), p) for x, p in table
        ]
        return build_from_table(values, model)
    distribution = build_from_family(family, model)
    term = term.subs(family.variable, distribution.variable)
    if (
        isinstance(term, sp.floor | sp.ceiling)
        and term.args[0] == distribution.variable
        and family.continuous
    ):
        return _compute_rounded_distribution(
            attach_cdf(distribution, model, solver), int(isinstance(term, sp.floor)), model
        )
    if term == distribution.variable or family.discrete:
        return transform_distribution(attach_cdf(distribution, model, solver), term, model)
    return attach_cdf(transform_distribution(distribution, term, model), model, solver)


def _compute_rounded_distribution(
    distribution: StatisticDistribution, floor_offset: int, model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution of a continuous variable rounded to an integer: down if
    `floor_offset` is 1, else up.
    """
    low, high = distribution.family.low, distribution.family.high
    if distribution.cdf_formula is None or not all(
        endpoint.is_integer or endpoint.is_infinite for endpoint in (low, high)
    ):
        raise DeclinedError(
            "rounding needs integer endpoints, and a distribution function in closed form"
        )
    t = create_value_symbol(model, low, discrete=True)
    cdf = distribution.compute_cdf(t + floor_offset)
    mass = simplify(cdf - cdf.subs(t, t - 1), model.assumptions)
    return StatisticDistribution(
        Family.create_smooth(t, mass, low + 1 - floor_offset, high - floor_offset, True),
        t,
        mass,
        cdf,
    )


def build_from_table(
    masses: list[tuple[sp.Expr, sp.Expr]], model: StatisticalModel
) -> StatisticDistribution:
    """Return the distribution with the (value, mass) pairs in `masses`; values may repeat."""
    if not all(value.is_number and value.is_finite for value, _ in masses):
        raise DeclinedError("the values of the statistic could not be put in order")
    totals: dict[sp.Expr, sp.Expr] = {}
    for value, mass in masses:
        totals[value] = totals.get(value, 0) + mass
    x = sp.Dummy(real=True)
    pieces = tuple(
        Piece(simplify(totals[v], model.assumptions), v, v, True) for v in sorted(totals)
    )
    cases = sp.Piecewise(*((piece.density, sp.Eq(x, piece.low)) for piece in pieces), (0, True))
    family = Family(x, cases, pieces)
    if standard := recognize_distribution(family, x, model.assumptions):
        return build_from_standard(standard, model)
    cumulative = [sp.Add(*(piece.density for piece in pieces[:k])) for k in range(len(pieces))]
    steps = (
        (simplify(p, model.assumptions), x < piece.low)
        for p, piece in zip(cumulative, pieces, strict=True)
    )
    return build_from_family(family, model, sp.Piecewise(*steps, (1, True)))


def attach_cdf(
    distribution: StatisticDistribution, model: StatisticalModel, solver: Solver
) -> StatisticDistribution:
    """Return `distribution` with P(T ≤ t), if that has a closed form."""
    if distribution.cdf_formula is not None or distribution.value != distribution.variable:
        return distribution
    t = distribution.variable
    support_assumptions = model.assumptions.add_conditions(*distribution.family.support)
    cdf = _find_truncated_cdf(distribution.family, support_assumptions)
    if cdf is None:
        x = sp.Dummy("x", **t.assumptions0)
        step = solver.try_solve(
            FamilyExpectation(
                distribution.family.subs({t: x}), Indicator(x <= t), support_assumptions
            )
        )
        probability = step.value if step and not step.conditions else None
        if not isinstance(probability, Nonexistent | None) and not probability.has(
            sp.Integral, sp.Sum
        ):
            cdf = probability
    value = None
    if cdf is not None and distribution.family.continuous and not cdf.has(sp.Piecewise):
        value = find_preimage(cdf, t, V, support_assumptions.add_conditions(V > 0, V < 1))
    if value is None or distribution.standard:
        return replace(distribution, cdf_formula=cdf)
    return replace(distribution, cdf_formula=cdf, standard=TransformedVariable(UNIT_UNIFORM, value))


def _find_truncated_cdf(family: Family, support_assumptions: Assumptions) -> sp.Expr | None:
    """Return the CDF as a ratio of densities, if moving an endpoint only rescales the density."""
    if len(family.pieces) > 1:
        return None
    t, x = family.variable, sp.Dummy(**family.variable.assumptions0)
    density = family.pieces[0].density.subs(t, x)
    for endpoint, other, upper in (
        (family.high, family.low, True),
        (family.low, family.high, False),
    ):
        for parameter in sp.ordered(endpoint.free_symbols - other.free_symbols):
            shifted_parameter = sp.Dummy(**parameter.assumptions0)
            point = t + 1 if family.discrete and not upper else t
            preimage = find_preimage(
                endpoint.subs(parameter, shifted_parameter),
                shifted_parameter,
                point,
                support_assumptions,
            )
            if preimage is not None:
                ratio = simplify_logarithms(
                    density / density.subs(parameter, preimage), support_assumptions
                )
                if x not in ratio.free_symbols:
                    return ratio if upper else 1 - ratio
    return None


@rule("Change of variable")
def derive_by_change_of_variable(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """If T = g(X) and g is monotone, T has the density f(x)·|dx/dt| at the x for which g(x) = t."""
    model = goal.model
    single = match_single_observation(expand_unit_samples(goal.statistic), model)
    if single is None:
        raise NotApplicableError
    (sample, _), term = single
    if sample.covariates:
        raise DeclinedError("the distribution of one observation depends on its covariates")
    distribution = attach_catalog_name(
        compute_term_distribution(sample.family, term, model, solver), model
    )
    statement = distribution.format_statement(goal.statistic)
    if term == sample.variable:
        intro = make_sentence("One observation has the distribution of the model:")
    elif distribution.discrete:
        intro = make_sentence("Add the probabilities that give each value of {}:", Random(term))
    else:
        intro = make_sentence("By a change of variable in the density,")
    equation = None
    if term != sample.variable and distribution.family.continuous:
        equation = build_pushforward_equation(
            sample.family,
            term,
            distribution.family,
            partial(make_model_density_label, sample, model),
            make_density_label(goal.statistic, distribution.variable),
            model,
        )
    lines: tuple[Line, ...] = (intro, statement)
    if equation is not None and distribution.name is None:
        lines = (intro, replace(equation, key=True))
    elif equation is not None:
        lines = (intro, equation, make_sentence("That is,"), statement)
    return Step(distribution, lines, random=True)
