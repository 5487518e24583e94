"""The expectation of a statistic, or of a function of one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Random, Terms
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMedian, SampleProduct, SampleSum
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import split_sums, sum_over
from symstat.calculus.singularities import finalize_formula
from symstat.calculus.symmetry import find_distribution_center
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.expectation import FamilyExpectation, FamilyExpectations
from symstat.probability.expected_value import ExpectedValue
from symstat.records import record
from symstat.theory.estimators.cumulants import ProductFactor, compute_product_mean, list_monomials
from symstat.theory.estimators.quoted_moments import Citation, solve_moment, solve_moments
from symstat.theory.estimators.statistic_moments import (
    explain_gamma_integral,
    explain_normal_moment,
    quote_named_moment,
)
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.statistics import (
    are_disjoint_statistics,
    get_summary_sample,
    is_random,
    list_random_summaries,
    split_constant,
    split_independent_terms,
)
from symstat.verification.expectation import check_statistic_mean

MeanValue: TypeAlias = sp.Expr | Nonexistent

VALUE = sp.Dummy("value", real=True)

_MAX_DISPLAYED_MOMENTS = 2


@record
class StatisticMean(Goal[MeanValue]):
    """E g(T), where `function` is g at `VALUE`."""

    model: StatisticalModel
    statistic: sp.Expr
    function: sp.Expr = VALUE
    matrix_theory = "symstat.theory.matrix.estimators:MEAN"

    @property
    def integrand(self) -> sp.Expr:
        return self.function.xreplace({VALUE: self.statistic})

    def list_rules(self) -> Sequence[Rule[Any, MeanValue]]:
        if not self.model.is_univariate:
            return (derive_mean_of_dependent_statistic, derive_mean_by_expansion)
        return (
            derive_mean_by_additivity,
            derive_median_mean_by_symmetry,
            derive_mean_from_distribution,
            derive_mean_by_expansion,
            derive_mean_by_factorization,
            derive_mean_by_linearity,
            derive_mean_as_integral,
        )

    def check(self, step: Step[MeanValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return () if step.checks else step.uses[-1].checks
        if step.rule == derive_mean_of_dependent_statistic.name:
            return step.checks_of_uses
        claim = make_sentence("the value of {}", Expectation(self.integrand))
        return (
            check_statistic_mean(self.model, self.integrand, step.value, step.conditions, claim),
        )

    def build_step(
        self, intro: Line, *sides: sp.Expr, conditions: Sequence[sp.Basic] = ()
    ) -> Step[MeanValue]:
        """Return the step whose value is the last of `sides`, simplified."""
        value = finalize_formula(sides[-1], self.model.assumptions.add_conditions(*conditions))
        chain = make_equation(Expectation(self.integrand), *sides[:-1], value, key=True)
        return Step(value, (intro, chain), random=True)


def require_finite(step: Step[MeanValue]) -> sp.Expr:
    if isinstance(step.value, Nonexistent):
        raise DeclinedError("{}", step.value.reason)
    return step.value


def build_nonexistent_step(quantity: str, source: Step[Any]) -> Step[Any]:
    """Return a step stating that `quantity` does not exist, for the reason given by `source`."""
    return Step(source.value, (make_sentence("Hence there is no {}.", quantity),))


@rule("Linearity of expectation")
def derive_mean_by_additivity(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """Means add, and a sum of independent terms has a mean only if each term has."""
    model = goal.model
    if not is_random(goal.integrand, model):
        return goal.build_step(make_sentence("The statistic is a constant, so"), goal.integrand)
    decomposition = split_independent_terms(goal.integrand, model)
    if decomposition is None:
        raise NotApplicableError
    value, displayed = decomposition[0], [decomposition[0]] if decomposition[0] else []
    citations: list[Citation] = []
    for (sample, index), term in decomposition[1].items():
        if sample.covariates and index is not None:
            raise NotApplicableError
        weight, term = sp.factor_terms(term).as_independent(
            *sample.observations.variables, as_Add=False
        )
        has_breakpoints = term.has(Indicator, sp.Abs, sp.Max, sp.Min, sp.Piecewise)
        mean, citation = solve_moment(
            FamilyExpectation(sample.family, term, model.assumptions, everywhere=has_breakpoints),
            solver,
        )
        citations.append(citation)
        if isinstance(mean.value, Nonexistent):
            return build_nonexistent_step("expectation", mean)
        count = sample.size if index is None else 1
        value += weight * (
            sum_over(mean.value, sample.observations) if index is None else mean.value
        )
        displayed.append(count * weight * Expectation(term))
    intermediate_forms = (
        [] if any(sample.covariates for sample in model.samples) else [Terms(*displayed)]
    )
    return goal.build_step(
        make_sentence("By {},", ["linearity", *dict.fromkeys(citations)]),
        *intermediate_forms,
        value,
    )


@rule("Mean of a statistic of dependent variables")
def derive_mean_of_dependent_statistic(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """Without a sampling distribution, a mean follows from linearity and the tower property."""
    mean = solver.require_step(ExpectedValue(goal.model, goal.integrand))
    for premise in mean.uses:
        solver.use_step(premise)
    return Step(mean.value, mean.lines, mean.conditions, random=True)


@rule("Symmetry")
def derive_median_mean_by_symmetry(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """The median of a sample from a symmetric distribution with a mean is symmetric about the same
    point.
    """
    median, model = goal.integrand, goal.model
    if not (isinstance(median, SampleMedian) and median.term.is_Symbol):
        raise NotApplicableError
    family = get_summary_sample(median, model).family
    center = (
        None
        if get_summary_sample(median, model).covariates
        else find_distribution_center(family, model.assumptions)
    )
    if center is None:
        raise NotApplicableError
    mean = solver(FamilyExpectation(family, family.variable, model.assumptions))
    require_finite(mean)
    intro = make_sentence(
        "Reflecting the sample about {} keeps its distribution and reflects the median, "
        "whose mean exists by {}. So",
        center,
        mean,
    )
    return goal.build_step(intro, center)


@rule("Expectation under the distribution of the statistic")
def derive_mean_as_integral(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """E g(T) is the integral or sum of g against the distribution of T."""
    model, inner = goal.model, list_random_summaries(goal.integrand, goal.model)
    # The only summary in a statistic has a simpler distribution than any function of it.
    distribution = (
        solver.try_solve(SamplingDistribution(model, inner[0])) if len(inner) == 1 else None
    )
    function = goal.integrand.xreplace({inner[0]: VALUE}) if distribution else goal.function
    statistic = inner[0] if distribution else goal.statistic
    distribution = distribution or solver(SamplingDistribution(model, statistic))
    source = solver.use_step(_find_source_of_masses(distribution))
    family, g = distribution.value.family, function.xreplace({VALUE: distribution.value.value})
    if family.density.has(sp.Integral):
        raise DeclinedError("the density of {} is itself an integral", goal.statistic)
    mean = solver.solve_or_decline(
        FamilyExpectation(
            family, g, model.assumptions.add_conditions(*distribution.conditions), everywhere=True
        )
    )
    if isinstance(mean, DeclinedError):
        formulas = (part.first if isinstance(part, Chain) else part for part in mean.reason.parts)
        if any(isinstance(f, sp.Basic) and f.has(family.variable) for f in formulas):
            value = distribution.value.value
            raise DeclinedError("{}, where {} stands for {}", mean.reason, value, Random(statistic))
        raise DeclinedError("{}", mean.reason)
    if isinstance(mean.value, Nonexistent):
        line = make_sentence(
            "Under the distribution {} it has no mean: {}.", source, mean.value.reason
        )
        return Step(mean.value, (line,), checks=mean.checks)
    quoted = quote_named_moment(goal.integrand, 1, source, model)
    explanation = (
        quoted
        or explain_gamma_integral(statistic, g, source)
        or explain_normal_moment(statistic, g, source, model)
    )
    if explanation:
        intro, displayed = explanation
    else:
        total = sp.Sum if family.discrete else sp.Integral
        limits = (family.variable, family.low, family.high)
        weight, varying = g.as_independent(family.variable, as_Add=False)
        unevaluated = total(sp.powsimp(varying * family.density, combine="exp"), limits)
        unevaluated = unevaluated if weight == 1 else Factors(weight, unevaluated)
        displayed = [unevaluated] if len(family.pieces) == 1 and not mean.value.has(total) else []
        intro = make_sentence("By {},", source)
    step = goal.build_step(intro, *displayed, mean.value, conditions=mean.conditions)
    return replace(step, conditions=(*distribution.conditions, *mean.conditions))


def _find_source_of_masses(step: Step[StatisticDistribution]) -> Step[StatisticDistribution]:
    """Return the step that derived the masses of `step`, which may only relabel their values."""
    if step.value.value != step.value.variable and len(step.uses) == 1:
        (used,) = step.uses
        if isinstance(used.value, StatisticDistribution) and used.value.discrete:
            return used
    return step


@rule("Expectation under the distribution of the statistic")
def derive_mean_from_distribution(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """E g(T) is the integral or sum of g against the distribution of T, here in closed form."""
    step = derive_mean_as_integral.apply(goal, solver)
    if isinstance(step.value, sp.Expr) and step.value.has(sp.Integral, sp.Sum):
        raise NotApplicableError
    return step


@rule("Moments of sums")
def derive_mean_by_expansion(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """In a product of sums over independent observations, distinct observations factor out."""
    model = goal.model
    terms = list_monomials(goal.integrand, model)
    requested: dict[Factor, dict[sp.Expr, None]] = defaultdict(dict)

    def record_request(sample: Factor, g: sp.Expr) -> sp.Expr:
        requested[sample][g] = None
        return sp.S.One

    for _, factors in terms:
        compute_product_mean(factors, record_request)
    moments: dict[tuple[Factor, sp.Expr], MeanValue] = {}
    for sample, functions in requested.items():
        integrands = tuple(sp.ordered(functions))
        if isinstance(sample, UnivariateSample):
            means_goal = FamilyExpectations(sample.family, integrands, model.assumptions)
            means = solve_moments(means_goal, solver).value
        else:
            means = _list_unit_moments(model, integrands, solver)
        moments |= {(sample, g): mean for g, mean in zip(integrands, means, strict=True)}
    if any(isinstance(mean, Nonexistent) for mean in moments.values()):
        raise DeclinedError("a moment of one observation that it needs is infinite")
    value = sp.Add(*(c * compute_product_mean(fs, lambda s, g: moments[s, g]) for c, fs in terms))
    intro = make_sentence(
        "Expand the statistic. By independence, each term's mean is a product of such moments:"
    )
    return goal.build_step(intro, *_express_in_moments(terms, moments), value)


def _list_unit_moments(
    model: StatisticalModel, integrands: Sequence[sp.Expr], solver: Solver
) -> list[MeanValue]:
    """Return the means of functions of one tuple, and use a step that only lists them."""
    steps = [solver.require_step(ExpectedValue(model, g)) for g in integrands]
    means = [solver.use_value(step).value for step in steps]
    if not any(isinstance(mean, Nonexistent) for mean in means):
        equations = map(make_equation, map(Expectation, integrands), means)
        intro = make_sentence("By the tower property, one observation has")
        lines: tuple[Line, ...] = (intro, *equations)
        solver.use_step(Step(None, lines, random=True, rule="Moments of one observation"))
    return means


def _express_in_moments(
    terms: Sequence[tuple[sp.Expr, list[ProductFactor]]],
    moments: Collection[tuple[Factor, sp.Expr]],
) -> list[sp.Expr]:
    """Return the mean of the sum of `terms` as a formula in `moments`, or [] if that is long."""
    if len(moments) > _MAX_DISPLAYED_MOMENTS or any(sample.covariates for sample, _ in moments):
        return []
    symbols = {moment: sp.Dummy() for moment in moments}
    total = sp.Add(*(c * compute_product_mean(fs, lambda s, g: symbols[s, g]) for c, fs in terms))
    collected = sp.collect(sp.expand(total), list(symbols.values()), sp.factor)
    return [collected.xreplace({symbol: Expectation(g) for (_, g), symbol in symbols.items()})]


@rule("Independent factors")
def derive_mean_by_factorization(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """The mean of a product of independent factors is the product of their means."""
    model = goal.model
    weight, product = split_constant(goal.integrand, model)
    if (product_match := _match_sample_product(product, model)) is not None:
        sample, factor = product_match
        mean = solver(FamilyExpectation(sample.family, factor, model.assumptions))
        intro = make_sentence("It is a product over independent observations, so by {},", mean)
        displayed = weight * Expectation(factor) ** sample.size
        return goal.build_step(intro, displayed, weight * require_finite(mean) ** sample.size)
    if not product.is_Mul:
        raise NotApplicableError
    first, remainder = product.as_two_terms()
    if not are_disjoint_statistics(first, remainder, model):
        from symstat.theory.estimators.independence import IndependenceProof

        if not solver(IndependenceProof(model, first, remainder)).value:
            raise NotApplicableError
    means = [solver(StatisticMean(model, factor)) for factor in (first, remainder)]
    displayed = Factors(
        *([weight] if weight != 1 else []), Expectation(first), Expectation(remainder)
    )
    intro = make_sentence("The factors are independent, so by {},", means)
    return goal.build_step(
        intro, displayed, weight * require_finite(means[0]) * require_finite(means[1])
    )


def _match_sample_product(
    product: sp.Expr, model: StatisticalModel
) -> tuple[UnivariateSample, sp.Expr] | None:
    """Return the sample and g such that `product` is Π g(Xᵢ), or None."""
    base, exponent = split_sums(product).as_base_exp()
    rate, total = split_constant(exponent, model)
    if isinstance(base, SampleProduct) and total == 1:
        summary, factor = base, base.term**rate
    elif isinstance(total, SampleSum) and not is_random(base, model):
        summary, factor = total, base ** (rate * total.term)
    else:
        return None
    sample = get_summary_sample(summary, model)
    return None if sample.covariates or list_random_summaries(factor, model) else (sample, factor)


@rule("Linearity of expectation")
def derive_mean_by_linearity(goal: StatisticMean, solver: Solver) -> Step[MeanValue]:
    """The mean of a linear combination is that combination of the means."""
    model, inner = goal.model, list_random_summaries(goal.integrand, goal.model)
    masked = {summary: sp.Dummy(positive=summary.is_positive, real=True) for summary in inner}
    expanded = sp.expand(goal.integrand.xreplace(masked), power_exp=False, log=False)
    weights: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for term in sp.Add.make_args(expanded.xreplace({v: k for k, v in masked.items()})):
        weight, part = split_constant(term, model)
        weights[part] += weight
    constant = weights.pop(sp.S.One, sp.S.Zero)
    # Expanding a denominator gives the same function in another form.
    is_reciprocal = goal.integrand.is_Pow and goal.integrand.exp.is_negative
    if list(weights) == [goal.integrand] or (is_reciprocal and list(weights.values()) == [1]):
        raise NotApplicableError
    means = [solver(StatisticMean(model, part)) for part in weights]
    parts = zip(weights.values(), means, strict=True)
    displayed = constant + sp.Add(
        *(simplify(w, model.assumptions) * Expectation(part) for part, w in weights.items())
    )
    value = constant + sp.Add(*(weight * require_finite(mean) for weight, mean in parts))
    return goal.build_step(make_sentence("By {},", ["linearity", *means]), displayed, value)
