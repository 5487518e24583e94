"""Exact tests with nuisance parameters, from a statistic whose null distribution is free of
them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field

import sympy as sp

from symstat.algebra.display_nodes import Hat, Terms, Tilde
from symstat.algebra.sample import Observations, SampleMean, SampleSum, SampleVariance, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.builder.hypotheses import (
    ParameterSubstitution,
    TestingProblem,
    find_alternative_side,
    restrict_model,
    solve_null_constraints,
)
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.beta import FDistribution
from symstat.distributions.standard.gamma import GammaDistribution
from symstat.distributions.standard.real_line import (
    NoncentralTDistribution,
    NormalDistribution,
    StudentTDistribution,
)
from symstat.distributions.standard.transformed import V
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import Line, Sentence, Step, make_definition, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form, make_vector
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.general_distribution import find_general_distribution
from symstat.theory.hypothesis_tests.monotone import (
    create_statistic_symbol,
    describe_side,
)
from symstat.theory.hypothesis_tests.null_fit import NullFit, ParameterFit
from symstat.theory.hypothesis_tests.optimality import Optimality, is_hyperplane
from symstat.theory.hypothesis_tests.ratio_display import explain_statistic_by_ratio
from symstat.theory.hypothesis_tests.records import HasTestProblem, RejectionShape
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, ShortForms
from symstat.theory.hypothesis_tests.tails import substitute_distribution
from symstat.theory.information import FisherInformation, convert_to_matrix
from symstat.theory.inverse import compute_inverse, invert_by_cofactors
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.sampling_distributions.distribution import StatisticDistribution
from symstat.theory.sampling_distributions.gaussian import convert_to_gaussian_forms
from symstat.verification.hypothesis_tests import is_monotone_given


def compute_constraint_covariance(
    differences: Sequence[sp.Expr], information: sp.ImmutableMatrix, model: StatisticalModel
) -> sp.ImmutableMatrix:
    """Return G I⁻¹ Gᵀ, the large-sample covariance of the estimated `differences`."""
    inverted = invert_by_cofactors(information, model.assumptions)
    if inverted is None:
        raise DeclinedError("the information is singular")
    jacobian = sp.Matrix(differences).jacobian(model.parameters)
    return simplify(sp.ImmutableMatrix(jacobian * inverted * jacobian.T), model.assumptions)


def compute_wald_form(
    differences: Sequence[sp.Expr], covariance: sp.ImmutableMatrix, model: StatisticalModel
) -> sp.Expr:
    inverted = compute_inverse(covariance, model.assumptions)
    if inverted is None:
        raise DeclinedError("the constraints are not independent")
    return (sp.Matrix(differences).T * inverted * sp.Matrix(differences))[0]


@record
class _CandidateStatistic:
    """A test statistic. `displayed` is `value` in the `names` of its long parts."""

    value: sp.Expr
    description: Sentence
    displayed: sp.Expr
    names: ShortForms = field(default_factory=dict)


def create_deviation_symbol(model: StatisticalModel) -> sp.Symbol:
    """Return the symbol for a pooled or, in a regression, a residual standard deviation."""
    has_covariates = any(sample.covariates for sample in model.samples)
    return model.create_unique_symbol("S_e" if has_covariates else "S_p", positive=True)


def is_combination_of_means(estimate: sp.Expr) -> bool:
    """Return whether `estimate` is short enough to need no name, as X̄ − Ȳ is."""
    return all(isinstance(s, SampleMean) and s.term.is_Symbol for s in estimate.atoms(Summary))


def _iter_candidate_statistics(
    problem: TestingProblem, fit: ParameterSubstitution, solver: Solver
) -> Iterator[_CandidateStatistic]:
    """Yield statistics that increase with the estimated constraint difference: the ratio of its two
    sides, or the standardized difference.
    """
    model, differences = problem.model, problem.differences
    if len(differences) == 1:
        left, right = problem.constraints[0].args
        if model.assumptions.is_positive(left) and model.assumptions.is_positive(right):
            ratio = simplify((left / right).subs(fit, simultaneous=True), model.domain)
            yield _CandidateStatistic(
                ratio, make_sentence("the estimate of {}", left / right), ratio
            )
    information = solver.try_solve(FisherInformation(model))
    if information is None:
        return
    covariance = compute_constraint_covariance(
        differences, convert_to_matrix(information.value), model
    )
    scale = sp.factor_terms(covariance[0, 0]).as_independent(*model.parameters, as_Add=False)[1]
    shape = simplify(covariance / scale, model.assumptions)
    if model.has_parameter(shape):
        return
    variance_estimate = _estimate_unbiased_variance(scale, fit, model)
    substituted = (difference.subs(fit, simultaneous=True) for difference in differences)
    estimated = [
        min(simplify(e, model.domain), e, key=lambda e: compute_cost(convert_moments_to_sums(e)))
        for e in substituted
    ]
    names: ShortForms = {}
    variance_name = variance_estimate
    if len(variance_estimate.atoms(Summary)) > 1:
        variance_name = names[variance_estimate] = create_deviation_symbol(model) ** 2
    if len(differences) == 1:
        estimate = estimate_name = convert_moments_to_sums(estimated[0])
        if not is_combination_of_means(estimate):
            hats = {theta: Hat(theta) for theta in model.parameters if differences[0].has(theta)}
            estimate_name = differences[0].xreplace(hats)
            names = {convert_moments_to_sums(fit[t]): hat for t, hat in hats.items()} | names
        yield _CandidateStatistic(
            estimate / sp.sqrt(shape[0, 0]) / sp.sqrt(variance_estimate),
            make_sentence("the estimate of {} over its standard error", differences[0]),
            estimate_name / sp.sqrt(shape[0, 0]) / sp.sqrt(variance_name),
            names,
        )
        return
    weights = convert_to_matrix(information.value) * scale
    squares = _compute_between_group_squares(problem, fit, weights, solver)
    if squares is None:
        numerator = displayed = simplify(compute_wald_form(estimated, shape, model), model.domain)
    else:
        numerator, displayed, null_names = squares
        names = null_names | names
    if variance_estimate != 1:
        numerator /= len(differences) * variance_estimate
        displayed /= len(differences) * variance_name
    description = make_sentence(
        "the standardized squared distance of the estimates from {}", NULL_LABEL
    )
    yield _CandidateStatistic(numerator, description, displayed, names)


def _compute_between_group_squares(
    problem: TestingProblem, fit: ParameterSubstitution, weights: sp.ImmutableMatrix, solver: Solver
) -> tuple[sp.Expr, sp.Expr, ShortForms] | None:
    """Return Σ wⱼ(θ̂ⱼ − θ̃ⱼ)², the squared distance from the constraints if the estimates are
    uncorrelated; the same with a name for each distinct θ̃ⱼ; and those names.
    """
    null = solver.try_solve(NullFit(problem)) if weights.is_diagonal() else None
    if null is None or null.value.unknowns:
        return None
    constrained_symbols = sp.Tuple(*problem.differences).free_symbols
    pairs = zip(weights.diagonal(), problem.model.parameters, strict=True)
    terms = [(w, t, null.value.values[t]) for w, t in pairs if t in constrained_symbols]
    squares = sp.Add(*(w * (fit[t] - value) ** 2 for w, t, value in terms))
    if problem.model.has_parameter(squares):
        return None
    names = {value: Tilde(t) for _, t, value in reversed(terms) if value.has(Summary)}
    displayed = (
        w * Terms(fit[t], -names.get(value, value)) ** 2 if value != 0 else w * fit[t] ** 2
        for w, t, value in terms
    )
    return squares, Terms(*displayed), names


def _estimate_unbiased_variance(
    variance: sp.Expr, fit: ParameterSubstitution, model: StatisticalModel
) -> sp.Expr:
    """Return the estimate of `variance`, over its degrees of freedom if it is a multiple of a
    χ².
    """
    estimate = variance.subs(fit, simultaneous=True)
    forms = convert_to_gaussian_forms([estimate], model) if estimate != 1 else None
    if not forms or forms[0].is_linear or not (chi_squared := forms[0].match_chi_squared()):
        return estimate
    _, scale, df, _ = chi_squared

    def convert_to_variance(term: sp.Expr, observations: Observations) -> sp.Expr:
        mean = next(iter(term.atoms(SampleMean)), None)
        if mean is not None and term == (mean.term - mean) ** 2:
            return (observations.size - 1) * SampleVariance(mean.term, observations)
        return SampleSum(term, observations)

    factor, squares = sp.factor_terms(convert_moments_to_sums(estimate)).as_independent(
        Summary, as_Add=False
    )
    squares = (
        squares.replace(SampleSum, convert_to_variance)
        if len(model.samples) > 1 or model.iid
        else squares
    )
    return simplify(factor * variance / scale, model.assumptions) * squares / df


def convert_moments_to_sums(estimate: sp.Expr) -> sp.Expr:
    """Rewrite each mean of squares or products as a sum over its size, keeping nested means."""
    means = (mean for mean in estimate.atoms(SampleMean) if mean.term.is_Pow or mean.term.is_Mul)
    return estimate.xreplace({m: SampleSum(*m.args) / m.observations.size for m in means})


def _standardize_statistic(
    statistic: sp.Expr, null: StatisticDistribution, model: StatisticalModel
) -> tuple[sp.Expr, int] | None:
    """Rescale or invert `statistic` so that its null distribution is a tabulated one."""
    standard = null.standard
    if standard is None or model.has_parameter(
        sp.Tuple(standard.named_distribution, standard.value)
    ):
        return None
    scale, core = standard.value.as_independent(V, as_Add=False)
    distribution = standard.distribution
    if isinstance(distribution, GammaDistribution) and distribution.chi_squared:
        scale /= (2 * distribution.rate) ** core.as_base_exp()[1]
    if core not in (V, 1 / V) or standard.increasing != (core == V):
        return statistic, 1
    return (statistic / scale, 1) if core == V else (scale / statistic, -1)


@rule("An exact test with nuisance parameters")
def derive_reduction_by_ancillary(goal: HasTestProblem, solver: Solver) -> Step[RejectionShape]:
    """A statistic that is ancillary on the null hypothesis gives a test of exact size.

    In an exponential family it is independent of the null's sufficient statistic (Basu). If, given
    that, it is monotone in the remaining statistic, its test is the conditional one, which is UMPU.
    """
    problem, model = goal.problem, goal.problem.model
    solutions, has_multiple = solve_null_constraints(problem), len(problem.differences) > 1
    side = (
        1
        if has_multiple and all(isinstance(c, sp.Eq) for c in problem.constraints)
        else find_alternative_side(problem)
    )
    if len(model.parameters) == 1 or len(solutions) != 1 or side is None:
        raise NotApplicableError
    if (
        any(sample.family.discrete for sample in model.samples)
        or compute_joint_form(model).has_mixed_terms
    ):
        raise NotApplicableError
    fitted = solver.try_solve(MaximumLikelihood(model))
    if not fitted or not isinstance(fitted.value, MleSolution) or not fitted.value.is_closed_form:
        raise NotApplicableError
    (null,) = solutions
    assumptions = restrict_model(model, null).assumptions.add_conditions(*fitted.conditions)
    for entry in _iter_candidate_statistics(problem, fitted.value.values, solver):
        candidate = entry.value
        step = find_general_distribution(model, candidate, solver)
        standardized = step and _standardize_statistic(
            candidate, substitute_distribution(step.value, null, assumptions), model
        )
        if not step or not standardized:
            continue
        statistic, monotonicity = standardized
        statistic = statistic if statistic == candidate else simplify(statistic, model.domain)
        distribution = step.value.standard.distribution if step.value.standard else None
        optimal, required_conditions = _find_optimality(problem, statistic, distribution, null)
        is_rescaled, symbol = statistic != candidate, create_statistic_symbol(model)
        names = {} if is_rescaled else entry.names
        optimality_lines = _explain_optimality(optimal, null, model)
        tail = side * monotonicity
        ratio_lines = []
        if isinstance(distribution, GammaDistribution) and model.iid and not has_multiple:
            fit = ParameterFit(fitted.value.values)
            ratio_lines = explain_statistic_by_ratio(
                problem, fit, statistic, step.conditions, solver
            )
        lines: list[Line] = [
            *_explain_named_parts(names, model),
            make_sentence(
                "The test statistic is {}{}:",
                entry.description,
                ", inverted and rescaled" if monotonicity < 0 else ", rescaled" * is_rescaled,
            ),
            make_definition(symbol, statistic if is_rescaled else entry.displayed, key=True),
            *ratio_lines,
            *[make_sentence("The test rejects for {} values.", describe_side(tail))] * bool(tail),
            *optimality_lines,
        ]
        return Step(
            RejectionShape(statistic, tail, null, optimal),
            tuple(lines),
            (*step.conditions, *required_conditions),
            random=True,
            short_forms={**names, statistic: symbol},
            result_lines={kinds.OPTIMAL.name: optimality_lines},
        )
    raise DeclinedError(
        "no statistic was found whose null distribution does not depend on the other parameters"
    )


def _explain_named_parts(names: ShortForms, model: StatisticalModel) -> Iterator[Line]:
    for value, name in names.items():
        if isinstance(name, Hat):
            yield make_sentence("The maximum likelihood estimate of {} is", name.args[0])
        elif isinstance(name, Tilde):
            yield make_sentence("Under {}, the estimate of {} is", NULL_LABEL, name.args[0])
        elif not any(sample.covariates for sample in model.samples):
            yield make_sentence("The pooled variance is")
        else:
            yield make_sentence("The unbiased estimate of the variance is")
        yield make_definition(name, value)


def _find_optimality(
    problem: TestingProblem,
    statistic: sp.Expr,
    distribution: StandardDistribution | None,
    null: ParameterSubstitution,
) -> tuple[str | None, tuple[sp.Basic, ...]]:
    """Return the strongest property that the test was shown to have, and its conditions."""
    model = problem.model
    if len(problem.differences) > 1 or not is_hyperplane(model, null):
        return None, ()
    null_statistics = compute_joint_form(restrict_model(model, null)).totals
    if not is_monotone_given(statistic, null_statistics, compute_joint_form(model).totals, model):
        return None, ()
    # Two tails also need a monotone function of the statistic to be linear in the free one.
    is_normal = isinstance(distribution, NormalDistribution)
    is_linearizable = is_normal or isinstance(
        distribution,
        StudentTDistribution | NoncentralTDistribution | GammaDistribution | FDistribution,
    )
    if find_alternative_side(problem) == 0 and not is_linearizable:
        return None, ()
    for optimality in ("UMP", "UMPU"):
        conditions = Optimality(problem, optimality, (null,), is_normal).find_conditions()
        if conditions is not None:
            return optimality, conditions
    return None, ()


def _explain_optimality(
    optimal: str | None, null: ParameterSubstitution, model: StatisticalModel
) -> list[Line]:
    if optimal is None:
        return []
    if optimal == "UMP":
        text = (
            "The statistic is normal with a known variance, and is the Neyman–Pearson statistic of "
            "any alternative against the nearest point of the null hypothesis. So the test is "
            "uniformly most powerful."
        )
        return [make_sentence(text)]
    null_statistics = make_vector(compute_joint_form(restrict_model(model, null)).totals)
    return [
        make_sentence(
            "On the boundary of {}, {} is complete and sufficient, so an unbiased test must have "
            "the same size given each of its values. By Basu's theorem {} is independent of that "
            "statistic, and for each of its values is monotone in the remaining natural "
            "statistic. So the test is uniformly most powerful unbiased.",
            NULL_LABEL,
            null_statistics,
            create_statistic_symbol(model),
        ),
    ]
