"""The distributions of functions of statistics whose distributions are known."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import sympy as sp

from symstat.algebra.display_nodes import Probability
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import (
    Observation,
    SampleMax,
    SampleMean,
    SampleMin,
    SampleProduct,
    SampleSum,
    Summary,
)
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import rewrite_as_sums, split_sums
from symstat.distributions.recognition.transformed_variables import tabulate_masses
from symstat.distributions.standard.gamma import GammaDistribution
from symstat.distributions.standard.transformed import TransformedVariable, V, simplify_distribution
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Sentence, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.expectation import FamilyExpectation
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    build_from_standard,
    make_density_label,
    transform_distribution,
)
from symstat.theory.sampling_distributions.exposition import build_pushforward_equation
from symstat.theory.sampling_distributions.observation import build_from_table
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal
from symstat.theory.sampling_distributions.statistics import (
    ObservationUnit,
    are_disjoint_statistics,
    get_summary_sample,
    is_random,
    list_random_summaries,
    split_constant,
    split_independent_terms,
)
from symstat.theory.sampling_distributions.sums import require_positive_df

_MAX_OUTCOMES = 1100


def find_inner_statistic(
    statistic: sp.Expr, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the smallest statistic of which `statistic` is a function, and that function of
    `V`.
    """
    for core, change in _iter_inner_candidates(statistic, model):
        if core != statistic and not is_random(change, model):
            return core, change
    return None


def _iter_inner_candidates(
    statistic: sp.Expr, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    expr = rewrite_as_sums(statistic).replace(
        lambda e: isinstance(e, SampleProduct) and model.domain.is_positive(e.term),
        lambda e: sp.exp(SampleSum(compute_log(e.term, model.domain), e.observations)),
    )
    random_summaries = list_random_summaries(expr, model)
    variables = {v for sample in model.samples for v in sample.observations.variables}
    # SymPy factors positive terms out of an absolute value; a t ratio needs them inside.
    absolute_values = [
        f for f in sp.Mul.make_args(statistic) if isinstance(f, sp.Abs) and is_random(f, model)
    ]
    if (
        len(absolute_values) == 1
        and len(random_summaries) > 1
        and model.domain.is_nonnegative(statistic / absolute_values[0])
    ):
        yield statistic / absolute_values[0] * absolute_values[0].args[0], sp.Abs(V)
    # Keep the means in a variance, so that the reader can recognize it.
    source = expr if len(random_summaries) == 1 else statistic
    for node in sp.postorder_traversal(source):
        if isinstance(node, sp.Expr) and list_random_summaries(node, model):
            core = split_constant(node, model, node.func)[1] if node.is_Add or node.is_Mul else node
            if core.free_symbols.isdisjoint(variables):
                yield core, source.subs(core, V)
    if len(random_summaries) == 2 and are_disjoint_statistics(
        random_summaries[0], random_summaries[1], model
    ):
        yield (
            random_summaries[0] / random_summaries[1],
            simplify(
                expr.xreplace({random_summaries[0]: V * random_summaries[1]}), model.assumptions
            ),
        )


@rule("A function of one statistic")
def derive_density_by_transformation(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """If T = g(S) and g is monotone, T has the density f(s)·|ds/dt| at the s for which g(s) = t."""
    model, statistic = goal.model, goal.statistic
    if (decomposition := find_inner_statistic(statistic, model)) is None:
        raise NotApplicableError
    core, change = decomposition
    if isinstance(core, SampleSum) and change.diff(V) in (1, -1) and not core.term.has(Summary):
        # This is itself a sum, so leave it to the rules for sums.
        raise NotApplicableError
    inner = solver(goal.create_subgoal(core))
    assumptions = model.assumptions.add_conditions(*inner.conditions)
    # A factor such as n − 1 leaves a constant where it vanishes.
    factors = sp.Mul.make_args(change.diff(V))
    vanishing = (f for f in factors if not f.has(V) and assumptions.compute_signs(f) == {0, 1})
    conditions = assumptions.remove_implied_conditions(
        sp.Gt(f, 0) for f in vanishing if not f.has(Summary)
    )
    restricted_model = replace(model, assumptions=assumptions.add_conditions(*conditions))
    if isinstance(change, Indicator):
        event = change.subs(V, inner.value.value)
        event_goal = FamilyExpectation(inner.value.family, event, restricted_model.assumptions)
        # The step's own lines would show the event in the variable of the density.
        checked = solver.try_solve(event_goal)
        probability = (solver.use_value(checked) if checked else solver(event_goal)).value
        distribution = build_from_standard(
            TransformedVariable(Law("binomial", sp.S.One, probability)), restricted_model
        )
        intro = make_sentence(
            "By {}, {}, so", inner, make_equation(Probability(statistic.condition), probability)
        )
        return Step(distribution, (intro, distribution.format_statement(statistic)), random=True)
    distribution = attach_catalog_name(
        transform_distribution(inner.value, change.subs(V, inner.value.variable), restricted_model),
        restricted_model,
    )
    statement = distribution.format_statement(statistic)
    equation = None
    if inner.value.value == inner.value.variable and change.diff(V).has(V):
        equation = build_pushforward_equation(
            inner.value.family,
            change.subs(V, inner.value.variable),
            distribution.family,
            partial(make_density_label, core),
            make_density_label(statistic, distribution.variable),
            restricted_model,
        )
    lines: tuple[Line, ...]
    if equation is not None:
        lines = (
            make_sentence("By a change of variable in {},", inner),
            replace(equation, key=distribution.name is None),
            *(() if distribution.name is None else (make_sentence("That is,"), statement)),
        )
    elif distribution.discrete:
        lines = (make_sentence("By {},", inner), statement)
    else:
        method = "variable" if change.diff(V).has(V) else "scale"
        lines = (make_sentence("By a change of {} in {},", method, inner), statement)
    return Step(distribution, lines, conditions, random=True)


def _solve_gamma_component(
    expr: sp.Expr, goal: StatisticGoal, solver: Solver
) -> tuple[sp.Expr, sp.Expr, Step[StatisticDistribution]]:
    step = solver.try_solve(goal.create_subgoal(expr))
    standard = step and step.value.standard
    if (
        step is None
        or not standard
        or not isinstance(standard.distribution, GammaDistribution)
        or standard.value not in (V, -V)
    ):
        raise DeclinedError("{} was not found to have a gamma distribution", expr)
    shape, rate = standard.named_distribution.arguments
    return shape, rate if standard.increasing else -rate, solver.use_step(step)


def _explain_independence(
    numerator: sp.Expr, denominator: sp.Expr, model: StatisticalModel
) -> Sentence | None:
    if are_disjoint_statistics(numerator, denominator, model):
        return make_sentence("they have no observation in common")
    for first, second in ((numerator, denominator), (denominator, numerator)):
        extremes = list_random_summaries(first, model)
        measured_from = all(
            isinstance(e, SampleMin | SampleMax) and second.has(e) for e in extremes
        )
        if measured_from and second.has(SampleSum, SampleMean):
            return make_sentence("the excesses over {} are independent of it", extremes)
    return None


def _is_partial_sum(
    numerator: sp.Expr, denominator: sp.Expr, ratio: sp.Expr, model: StatisticalModel
) -> bool:
    """Return whether the terms of `numerator`, times `ratio`, are a subset of those of
    `denominator`.
    """
    part, total = (split_independent_terms(expr, model) for expr in (numerator, denominator))
    if part is None or total is None:
        return False
    for unit, term in part[1].items():
        other = total[1].get(unit, total[1].get((unit[0], None)))
        if other is None or not is_zero(
            (ratio * term - other).diff(unit[0].variable), model.domain
        ):
            return False
    return True


@rule("Ratios of gamma variables")
def derive_gamma_ratio(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """For independent gamma variables of one rate, A/(A + B) is beta, and (A/a)/(B/b) is F."""
    model, assumptions = goal.model, goal.model.assumptions
    constant, random = split_constant(goal.statistic, model)
    factors = sp.Mul.make_args(random)
    denominators = [factor.base for factor in factors if factor.is_Pow and factor.exp == -1]
    if (
        len(factors) != 2
        or len(denominators) != 1
        or not all(s.family.continuous for s in model.samples)
    ):
        raise NotApplicableError
    numerator, denominator = random * denominators[0], denominators[0]
    if len(list_random_summaries(rewrite_as_sums(random), model)) < 2:
        raise NotApplicableError
    (a, first, numerator_step), (b, second, denominator_step) = (
        _solve_gamma_component(e, goal, solver) for e in (numerator, denominator)
    )
    conditions: tuple[sp.Basic, ...] = ()
    if reason := _explain_independence(numerator, denominator, model):
        form, scale = Law("f", 2 * a, 2 * b), constant * a * second / (b * first)
        explanation = make_sentence(
            "The gamma variables in {} and {} are independent, since {}. Each, divided by its "
            "mean, is a χ² variable divided by its degrees of freedom, so",
            numerator_step,
            denominator_step,
            reason,
        )
    elif _is_partial_sum(numerator, denominator, first / second, model):
        form, scale, conditions = (
            Law("beta", a, b - a),
            constant * second / first,
            require_positive_df(b - a, assumptions),
        )
        explanation = make_sentence(
            "The gamma variable in {} is the one in {} plus an independent one of the same rate, "
            "and the ratio of one term to such a sum is beta. So",
            denominator_step,
            numerator_step,
        )
    else:
        raise DeclinedError("{} and {} were not shown to be independent", numerator, denominator)
    assumptions = assumptions.add_conditions(
        *numerator_step.conditions, *denominator_step.conditions
    )
    if not (side := assumptions.find_sign(scale := simplify(scale, assumptions))):
        raise DeclinedError("the sign of {} is not known", scale)
    standard = TransformedVariable(form, scale * V, side > 0)
    distribution = attach_catalog_name(
        build_from_standard(standard, replace(model, assumptions=assumptions)), model
    )
    conclusion = distribution.format_statement(goal.statistic)
    if distribution.name is None:
        conclusion = make_relation(
            goal.statistic / scale, "~", simplify_distribution(form, assumptions), key=True
        )
    return Step(distribution, (explanation, conclusion), conditions, random=True)


@rule("Enumeration")
def derive_mass_by_enumeration(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """P(T = t) is the sum of the probabilities of the outcomes at which T is t."""
    model, expr = goal.model, split_sums(goal.statistic)
    positions: dict[ObservationUnit, None] = {}
    for summary in list_random_summaries(expr, model):
        sample = get_summary_sample(summary, model)
        if isinstance(summary, Observation):
            positions[sample, summary.args[2]] = None
        elif sample.size.is_Integer and sample.size < 12 and type(summary) in _SUMMARY_OPERATORS:
            positions.update(dict.fromkeys((sample, sp.Integer(k + 1)) for k in range(sample.size)))
        else:
            raise NotApplicableError
    tables = [tabulate_masses(sample.family, model.assumptions) or [] for sample, _ in positions]
    count = math.prod(map(len, tables))
    if not positions or not 0 < count <= _MAX_OUTCOMES or any(s.covariates for s, _ in positions):
        raise NotApplicableError
    masses = []
    for outcome in product(*tables):
        drawn = {unit: value for unit, (value, _) in zip(positions, outcome, strict=True)}
        masses.append(
            (_evaluate_at_outcome(expr, drawn, model), sp.Mul(*(mass for _, mass in outcome)))
        )
    distribution = attach_catalog_name(build_from_table(masses, model), model)
    intro = make_sentence(
        "For each value, add the probabilities of those of the {} outcomes that give it:", count
    )
    return Step(distribution, (intro, distribution.format_statement(goal.statistic)), random=True)


_SUMMARY_OPERATORS = {
    SampleSum: sp.Add,
    SampleProduct: sp.Mul,
    SampleMin: sp.Min,
    SampleMax: sp.Max,
}


def _evaluate_at_outcome(
    expr: sp.Expr, drawn: dict[ObservationUnit, sp.Expr], model: StatisticalModel
) -> sp.Expr:
    def evaluate_summary(summary: Summary) -> sp.Expr:
        sample = get_summary_sample(summary, model)
        term = _evaluate_at_outcome(summary.term, drawn, model)
        if isinstance(summary, Observation):
            return term.subs(sample.variable, drawn[sample, summary.args[2]])
        terms = (
            term.subs(sample.variable, x)
            for (unit_sample, _), x in drawn.items()
            if unit_sample == sample
        )
        return _SUMMARY_OPERATORS[type(summary)](*terms)

    return expr.xreplace(
        {summary: evaluate_summary(summary) for summary in list_random_summaries(expr, model)}
    )
