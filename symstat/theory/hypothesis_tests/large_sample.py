"""The likelihood ratio, Wald and score tests, with their limiting χ² distributions."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Factors, Hat, Terms, Tilde, Transposed, make_label
from symstat.algebra.simplify import compute_cost, simplify, simplify_sample_sums
from symstat.builder.hypotheses import TestingProblem, find_alternative_side, restrict_model
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Inverse
from symstat.probability.exponential_form import make_vector
from symstat.records import record
from symstat.theory.asymptotics.newton import ObservedInformation
from symstat.theory.hypothesis_tests.cell_display import (
    CellDisplay,
    describe_cells,
    explain_wald_cells,
)
from symstat.theory.hypothesis_tests.cells import CellCounts
from symstat.theory.hypothesis_tests.chi_squared_limit import (
    LargeSampleStatistic,
    build_chi_squared_test,
    make_accents,
)
from symstat.theory.hypothesis_tests.exact_ratio import explain_exact_statistic
from symstat.theory.hypothesis_tests.nuisance import (
    compute_constraint_covariance,
    compute_wald_form,
)
from symstat.theory.hypothesis_tests.null_fit import (
    NullFit,
    ParameterFit,
    convert_estimate_to_fit,
    require_null_solution,
)
from symstat.theory.hypothesis_tests.optimality import require_size_on_boundary
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, ShortForms, state_hypotheses
from symstat.theory.information import FisherInformation, convert_to_matrix
from symstat.theory.inverse import compute_inverse_quadratic_form
from symstat.theory.likelihood import LogLikelihood, Score
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.regularity import RegularityConditions
from symstat.theory.stationarity import require_stationarity
from symstat.verification.hypothesis_tests import check_size_over_null
from symstat.verification.large_sample_tests import (
    check_chi_squared,
    check_decision,
    check_test_statistic,
)


@record
class AsymptoticTest(Goal[HypothesisTest]):
    """`method` is `lr`, `wald` or `score`."""

    problem: TestingProblem
    method: str

    matrix_theory = "symstat.theory.matrix.large_sample_tests:ASYMPTOTIC_TEST"

    @property
    def model(self) -> StatisticalModel:
        return self.problem.model

    def list_rules(self) -> Sequence[Rule[Any, HypothesisTest]]:
        return {
            "lr": (derive_test_by_wilks,),
            "wald": (derive_wald_test,),
            "score": (derive_pearson_test, derive_score_test),
        }[self.method]

    def check(self, step: Step[HypothesisTest]) -> Sequence[Check]:
        test, problem = step.value, self.problem
        assert test.df is not None
        fits = test.fits
        checks = [
            check_test_statistic(
                problem.model,
                self.method,
                test.statistic,
                fits,
                problem.differences,
                step.conditions,
            )
        ]
        check_decision(
            problem.model, test, problem.size, bool(find_alternative_side(problem)), step.conditions
        )
        if not test.unknowns:
            null = restrict_model(problem.model, test.null)
            checks += filter(None, [check_chi_squared(null, test.statistic, test.df)])
            if find_alternative_side(problem) and not isinstance(problem.null, sp.Eq):
                assert test.region is not None
                claim = (test.null, problem.null, problem.size, test.region.gts, step.conditions)
                checks.append(check_size_over_null(problem.model, null, *claim))
        return checks


def _require_regular(problem: TestingProblem, solver: Solver) -> None:
    model, null = problem.model, require_null_solution(problem)
    state_hypotheses(problem, solver)
    require_stationarity(model, null, solver)
    if reason := solver(RegularityConditions(model)).value.find_violation(*model.parameters):
        raise DeclinedError("the χ² approximation does not hold, since {}", reason)
    interior_assumptions = restrict_model(
        replace(model, assumptions=model.assumptions.make_strict()), null
    ).assumptions
    boundary_violations = (
        model.constant_assumptions.decide(interior) is False
        for theta, value in null.items()
        if (interior := model.space.build_limit_condition(theta, value, 0)) is not None
    )
    if sp.false in interior_assumptions.conditions or any(boundary_violations):
        raise DeclinedError(
            "the null hypothesis is on the boundary of the parameter space, where the χ² "
            "approximation fails"
        )
    require_size_on_boundary(problem, null)


def solve_information(
    model: StatisticalModel, solver: Solver
) -> tuple[Step[Any], sp.ImmutableMatrix]:
    """Return the expected information or, for censored data, the observed information, which needs
    no censoring distribution.
    """
    if not model.censored:
        expected = solver(FisherInformation(model))
        return expected, convert_to_matrix(expected.value)
    observed = solver(ObservedInformation(model))
    if isinstance(observed.value, Nonexistent):
        raise DeclinedError("{}", observed.value.reason)
    return observed, observed.value


def _list_estimate_labels(model: StatisticalModel) -> tuple[list[sp.Expr], list[sp.Expr]]:
    return [Hat(p) for p in model.parameters], [Tilde(p) for p in model.parameters]


def _list_null_fit_labels(null: Step[ParameterFit], model: StatisticalModel) -> list[sp.Expr]:
    return (
        _list_estimate_labels(model)[1]
        if null.lines
        else [null.value.values[p] for p in model.parameters]
    )


@rule("Likelihood ratio test")
def derive_test_by_wilks(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """Under the null hypothesis, −2 log Λ tends to χ² with as many degrees as constraints."""
    problem, model = goal.problem, goal.problem.model
    _require_regular(problem, solver)
    loglikelihood = solver(LogLikelihood(model))
    fit = convert_estimate_to_fit(solver(MaximumLikelihood(model)).value, model)
    restricted_fit = solver.require_step(NullFit(problem))
    null = (
        _rename_fit_unknowns(restricted_fit.value, model) if fit.unknowns else restricted_fit.value
    )
    accents = make_accents(fit.unknowns, Hat) | dict(
        zip(null.unknowns, map(Tilde, restricted_fit.value.unknowns), strict=True)
    )
    unrestricted_label, null_label = (
        make_label("loglikelihood", *at)
        for at in (_list_estimate_labels(model)[0], _list_null_fit_labels(restricted_fit, model))
    )
    ratio = model.create_unique_symbol("Lambda", "R")
    name = -2 * sp.log(ratio, evaluate=False)
    cells, display = CellCounts.from_model(model), None
    if cells and all(observed == fitted for observed, fitted in cells.list_observed_expected(fit)):
        value = 2 * sp.Add(*(o * sp.log(o / e) for o, e in cells.list_observed_expected(null)))
        display = _describe_cells(problem, cells, null, accents)
        lines = [
            *(display.lines if display else ()),
            make_sentence("The unrestricted estimates fit every count exactly."),
        ]
    else:
        maxima = [
            simplify_sample_sums(candidate_fit(loglikelihood.value), model.domain)
            for candidate_fit in (fit, null)
        ]
        value = simplify_sample_sums(2 * (maxima[0] - maxima[1]), model.domain)
        lines = [
            make_sentence("By {}, the unrestricted and restricted maxima are", loglikelihood),
            make_equation(unrestricted_label, _format_logarithms(maxima[0], accents)),
            make_equation(null_label, _format_logarithms(maxima[1], accents)),
        ]
        if len(model.parameters) == 1 and not fit.unknowns:
            # Each maximum only substitutes one value into the log-likelihood.
            lines = []
    _use_null_fit(restricted_fit, display, solver)
    displayed = display.format_ratio_statistic() if display else _format_logarithms(value, accents)
    likelihoods = (make_label("likelihood", *e.args[1]) for e in (null_label, unrestricted_label))
    difference = Factors(2, Terms(unrestricted_label, -null_label))
    lines += [
        make_sentence(
            "For the likelihood {}, the ratio {} has",
            make_label("likelihood"),
            make_equation(ratio, operator.truediv(*likelihoods)),
        ),
        _define_statistic(name, difference, displayed),
    ]
    side, short_forms = find_alternative_side(problem), display.short_forms if display else {}
    if not (side or model.censored) and model.is_univariate:
        exact_lines, exact_regions = explain_exact_statistic(problem, name, value, solver)
        lines, short_forms = lines + exact_lines, short_forms | exact_regions
    statistic = LargeSampleStatistic(
        value,
        name,
        (fit, null),
        tuple(lines),
        fit(problem.differences[0]),
        accents,
        short_forms,
    )
    test = build_chi_squared_test(problem, statistic, "By Wilks's theorem")
    if not side:
        return test
    condition = simplify_sample_sums(side * statistic.signed, model.domain) > 0
    return _convert_to_one_sided(test, condition, statistic)


def _format_logarithms(formula: sp.Expr, accents: ShortForms) -> sp.Expr:
    """Return `formula` with its `accents`, and with −log z for each log(1/z)."""
    reciprocals = (log for log in formula.atoms(sp.log) if sp.numer(log.args[0]) == 1)
    negated = {log: -sp.log(sp.denom(log.args[0])) for log in reciprocals}
    return formula.xreplace(negated).xreplace(accents)


def _define_statistic(name: sp.Expr, *sides: sp.Expr) -> Chain:
    return replace(make_equation(name, *sides, key=True), defines=True)


def _describe_cells(
    problem: TestingProblem, cells: CellCounts, null: ParameterFit, accents: ShortForms
) -> CellDisplay | None:
    return describe_cells(cells, null, len(require_null_solution(problem)), accents)


def _use_null_fit(step: Step[ParameterFit], display: CellDisplay | None, solver: Solver) -> None:
    """Use `step`. Its derivation is omitted if `display` derives the same fit from the margins."""
    if display and display.is_two_way:
        solver.use_value(step)
    else:
        solver.use_step(step)


def _convert_to_one_sided(
    test: Step[HypothesisTest], alternative_condition: sp.Basic, two_sided: LargeSampleStatistic
) -> Step[HypothesisTest]:
    missing_reason = make_sentence(
        "on the boundary the statistic tends to an equal mixture of 0 and a χ² variable, and a "
        "large-sample test has no exact power function"
    )
    condition = alternative_condition.xreplace(two_sided.accents)
    line = make_sentence(
        "The likelihood ratio statistic of the one-sided hypotheses equals {} if {}, and is zero "
        "otherwise.",
        two_sided.name,
        condition,
    )
    short_form = sp.Piecewise((two_sided.name, condition), (0, True))
    statistic = sp.Piecewise((test.value.statistic, alternative_condition), (0, True))
    one_sided_test = replace(
        test.value,
        one_sided_statistic=statistic,
        null_distribution=None,
        missing_reason=missing_reason,
    )
    return replace(
        test,
        value=one_sided_test,
        lines=(*test.lines, line),
        short_forms={**test.short_forms, statistic: short_form},
    )


def _rename_fit_unknowns(fit: ParameterFit, model: StatisticalModel) -> ParameterFit:
    """Return `fit` with its unknowns renamed to differ from those of the unrestricted fit."""
    names = {p: model.create_unique_symbol(f"{p.name}_0", **p.assumptions0) for p in fit.unknowns}
    values = {p: value.subs(names) for p, value in fit.values.items()}
    return ParameterFit(values, tuple(names.values()), tuple(e.subs(names) for e in fit.equations))


@rule("Wald test")
def derive_wald_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """The estimated constraints, standardized by the delta method, are asymptotically normal."""
    problem, model = goal.problem, goal.problem.model
    _require_regular(problem, solver)
    fitted, (information, matrix) = (
        solver(MaximumLikelihood(model)),
        solve_information(model, solver),
    )
    fit, differences = (
        convert_estimate_to_fit(fitted.value, model),
        _require_independent_constraints(problem),
    )
    if any(
        all(g.diff(p).subs(require_null_solution(problem)) == 0 for p in model.parameters)
        for g in differences
    ):
        raise DeclinedError(
            "the delta method fails, since a constraint has derivative 0 on the null"
        )
    fit = fit.convert_to_implicit() if model.censored else fit
    covariance = compute_constraint_covariance(differences, matrix, model)
    wald_form = simplify(compute_wald_form(differences, covariance, model), model.assumptions)
    value = simplify_sample_sums(fit(wald_form), model.domain)
    hats, accents = make_accents(model.parameters, Hat), make_accents(fit.unknowns, Hat)
    g, v, name = (model.create_unique_symbol(*names) for names in ("gh", "VC", "WQ"))
    is_scalar = len(differences) == 1
    cell_lines, cell_form, short_forms = explain_wald_cells(problem, fit, wald_form)
    estimate = make_vector(differences).xreplace(hats)
    is_linear = not any(model.has_parameter(differences[0].diff(p)) for p in model.parameters)
    if is_scalar and is_linear:
        intro = make_sentence("By {}, the estimated variance of {} is", information, estimate)
        general_form = estimate**2 / v
    else:
        intro = make_sentence(
            "Under {}, {} is close to zero. By the delta method and {}, its estimated {} is",
            NULL_LABEL,
            make_equation(g, estimate),
            information,
            "variance" if is_scalar else "covariance matrix",
        )
        general_form = g**2 / v if is_scalar else Factors(Transposed(g), Inverse(v), g)
    opening: list[Line] = [
        intro,
        make_equation(v, (covariance[0, 0] if is_scalar else covariance).xreplace(hats)),
        *cell_lines,
        make_sentence("With the estimates {}, Wald's statistic is", fitted),
    ]
    squared_derivatives = [differences[0].diff(theta) ** 2 for theta in model.parameters]
    if squared_derivatives == [1] and not (model.censored or cell_lines):
        opening = [make_sentence("By {}, Wald's statistic is", [fitted, information])]
        general_form = Factors(estimate**2, make_label("information", *hats.values()))
    lines = (
        *opening,
        _define_statistic(
            name, general_form, value.xreplace(accents) if cell_form is None else cell_form
        ),
    )
    statistic = LargeSampleStatistic(
        value, name, (fit,), lines, fit(differences[0]), accents, short_forms
    )
    return build_chi_squared_test(
        problem, statistic, "Since the estimates are asymptotically normal"
    )


def _require_independent_constraints(problem: TestingProblem) -> tuple[sp.Expr, ...]:
    if len(problem.differences) != len(require_null_solution(problem)):
        raise DeclinedError("one of the constraints follows from the others: leave it out")
    return problem.differences


@rule("Pearson's χ² test")
def derive_pearson_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """Where the probability of each cell is free, the score statistic is Σ(O − E)²/E."""
    problem, model = goal.problem, goal.problem.model
    if find_alternative_side(problem) or (cells := CellCounts.from_model(model)) is None:
        raise NotApplicableError
    _require_regular(problem, solver)
    fitted = solver.require_step(NullFit(problem))
    null, accents = fitted.value, make_accents(fitted.value.unknowns, Tilde)
    pairs, display = (
        cells.list_observed_expected(null),
        _describe_cells(problem, cells, null, accents),
    )
    _use_null_fit(fitted, display, solver)
    terms = [(o - e) ** 2 / e for o, e in pairs]
    # A cell that the null fit matches contributes 0, and two cells that it pools form one term.
    value = sp.Add(*terms)
    value = min(value, sp.factor(value), key=compute_cost) if 0 in terms else value
    expected_counts = [expected.xreplace(accents) for _, expected in pairs]
    name = model.create_unique_symbol("Q", "W")
    lines = (
        *(
            display.lines
            if display
            else [
                make_sentence("Under {} the expected counts are {}.", NULL_LABEL, expected_counts)
            ]
        ),
        make_sentence(
            "The score statistic does not depend on the parameterization. In the probabilities of "
            "the cells it is Pearson's statistic,"
        ),
        _define_statistic(
            name, display.format_pearson_statistic() if display else value.xreplace(accents)
        ),
    )
    statistic = LargeSampleStatistic(
        value, name, (null,), lines, sp.S.Zero, accents, display.short_forms if display else {}
    )
    return build_chi_squared_test(problem, statistic, "Since the counts are asymptotically normal")


@rule("Score test")
def derive_score_test(goal: AsymptoticTest, solver: Solver) -> Step[HypothesisTest]:
    """At the null fit, UᵀI⁻¹U tends to χ² with as many degrees as constraints (Rao)."""
    problem, model = goal.problem, goal.problem.model
    _require_regular(problem, solver)
    score, (information, matrix) = solver(Score(model)), solve_information(model, solver)
    fitted = solver(NullFit(problem))
    null, point = fitted.value, _list_null_fit_labels(fitted, model)
    derivatives = [simplify_sample_sums(null(u), model.domain) for u in score.value]
    names = [sp.Dummy(real=True) if u != 0 else sp.S.Zero for u in derivatives]
    form = compute_inverse_quadratic_form(
        names, matrix.subs(require_null_solution(problem), simultaneous=True), model.assumptions
    )
    if form is None:
        raise DeclinedError("the information is singular under the null hypothesis")
    value = simplify_sample_sums(
        null(form).xreplace({k: u for k, u in zip(names, derivatives, strict=True) if k != 0}),
        model.domain,
    )
    u, i = make_label("score", *point), make_label("J" if model.censored else "information", *point)
    displayed = u**2 / i if len(derivatives) == 1 else Factors(Transposed(u), Inverse(i), u)
    name, accents = model.create_unique_symbol("R", "Q"), make_accents(null.unknowns, Tilde)
    at_null = matrix.subs(require_null_solution(problem), simultaneous=True).xreplace(
        make_accents(model.parameters, Tilde)
    )
    sources = [score, information]
    lines: tuple[Line, ...] = (make_sentence("By {}, the score statistic is", sources),)
    if matrix.rows > 1:
        lines = (
            make_sentence("By {}, the score and the information under {} are", sources, NULL_LABEL),
            make_equation(u, make_vector(derivatives).xreplace(accents)),
            make_equation(i, at_null),
            make_sentence("So the score statistic is"),
        )
    lines += (_define_statistic(name, displayed, value.xreplace(accents)),)
    step = (
        sp.Matrix([problem.differences[0]]).jacobian(model.parameters),
        matrix.adjugate() if find_alternative_side(problem) else matrix,
    )
    signed = (null(step[0] * step[1]) * sp.Matrix(derivatives))[0]
    statistic = LargeSampleStatistic(value, name, (null,), lines, signed, accents)
    return build_chi_squared_test(problem, statistic, "Since the score is asymptotically normal")
