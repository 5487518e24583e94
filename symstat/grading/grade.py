"""Deciding whether an answer, in any form, equals the derived result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import mpmath
import sympy as sp

from symstat.algebra.sample import Summary
from symstat.algebra.simplify import is_zero
from symstat.engine.result import Implicit, Nonexistent, NotUnique, Question
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Sentence, Step, make_equation, make_sentence
from symstat.grading.mistakes import MistakeDiagnosis
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.evaluation.evaluate import evaluate_precisely
from symstat.numeric.matched_samples import iter_matched_samples
from symstat.numeric.values import Point
from symstat.probability.exponential_form import compute_joint_form
from symstat.records import record
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.estimators.reduction import IsSufficient
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.sampling_distributions.determination import can_determine
from symstat.verification.answer_cases import AnswerCase, draw_cases
from symstat.verification.counterexamples import (
    are_affinely_equivalent,
    find_counterexample,
    find_degenerate_sizes,
    move_cases_to_root,
    search_edge_cases,
)
from symstat.verification.edge_cases import EdgeCases
from symstat.verification.trial_evaluation import describe_point, format_number


@record
class UnreadableAnswer:
    cause: str


@record
class Equalities:
    """An answer written in several forms, as `a = b`. It is correct only if each form is."""

    forms: tuple[tuple[sp.Basic, ...], ...]


# A word (such as "none"), a boolean, formulas or equations, or a parse error.
SubmittedAnswer: TypeAlias = str | bool | tuple[sp.Basic, ...] | Equalities | UnreadableAnswer


@record
class GradingVerdict:
    correct: bool
    feedback: Sentence


@record
class AnswerGrade(Goal[GradingVerdict]):
    """The grade of the answer `given` to `question`, a result of `derive`."""

    model: StatisticalModel
    question: Question
    target: Target
    given: SubmittedAnswer
    # Whether the page derives the right answer before the verdict.
    shows_derivation: bool = False

    @property
    def kind(self) -> ResultKind:
        return self.question.kind

    def list_rules(self) -> Sequence[Rule[Any, GradingVerdict]]:
        return (derive_grade_by_comparison,)

    def check(self, step: Step[GradingVerdict]) -> Sequence[Check]:
        # The derived result has passed its own check, and the comparison is on the step.
        return ()

    def route_censored(self, question: Question, model: StatisticalModel) -> Question:
        from symstat.grading.censoring import route_grading

        return route_grading(
            question, self.kind, self.given, lambda given: replace(self, given=given), model
        )


def _create_verdict(correct: bool, feedback: Sentence, *checks: Check) -> Step[GradingVerdict]:
    line = make_sentence("{} {}", "Correct." if correct else "Incorrect.", feedback)
    return Step(GradingVerdict(correct, feedback), (line,), checks=checks)


@rule("Grading")
def derive_grade_by_comparison(goal: AnswerGrade, solver: Solver) -> Step[GradingVerdict]:
    """An answer is correct if it equals the derived one wherever that holds."""
    given = goal.given
    if isinstance(given, UnreadableAnswer):
        raise DeclinedError("the answer could not be read: {}", given.cause)
    if isinstance(given, Equalities):
        return _grade_each_form(goal, given, solver)
    step = solver.solve_or_decline(goal.question.goal)
    if isinstance(step, DeclinedError):
        raise DeclinedError("symstat did not find the answer itself: {}", step.reason)
    verdict = _compare_with_derived(goal, given, step, solver)
    if not goal.shows_derivation:
        return verdict
    # The step is cited and not used, so that the verdict does not inherit its conditions.
    comparison = make_sentence("Compare the submitted answer with {}.", step)
    return replace(verdict, lines=(comparison, *verdict.lines))


def _compare_with_derived(
    goal: AnswerGrade, given: str | bool | tuple[sp.Basic, ...], step: Step[Any], solver: Solver
) -> Step[GradingVerdict]:
    expected = step.value if isinstance(step.value, Nonexistent) else goal.question.read(step.value)
    if isinstance(expected, Nonexistent):
        is_correct = given == "none" or (given is False and goal.kind.is_nonexistence_false)
        return _create_verdict(
            is_correct, make_sentence("There is none: {}.", expected.reason), *_collect_checks(step)
        )
    if isinstance(expected, bool | str) or not isinstance(given, tuple):
        if given is True and isinstance(expected, str):
            raise DeclinedError("say which kind of exponential family it is: full or curved")
        word = ("yes" if expected else "no") if isinstance(expected, bool) else expected
        feedback_text = (
            make_sentence("The answer is “{}”.", word)
            if isinstance(word, str)
            else make_sentence("It exists.")
        )
        return _create_verdict(
            isinstance(expected, bool | str) and given == expected, feedback_text, *step.checks
        )
    # The t of an mgf and the θ₁ of a divergence carry assumptions in the derived result.
    by_name = {s.name: s for s in sp.Tuple(*_list_formulas(expected)).free_symbols}
    given = tuple(f.xreplace({s: by_name.get(s.name, s) for s in f.free_symbols}) for f in given)
    given = _substitute_estimates(goal, given, expected, step.value)
    if goal.kind == kinds.SUFFICIENT and isinstance(expected, tuple):
        return _grade_sufficient_statistic(goal, given, expected, step, solver)
    formulas = [f.lhs - f.rhs if isinstance(f, sp.Eq) else f for f in given]
    formulas += _list_formulas(expected)
    cases = list(draw_cases(goal.model, step.conditions, formulas))
    edge_cases = EdgeCases(
        goal.model, (*step.conditions, *_list_domain_conditions(goal)), formulas, cases
    )
    if isinstance(expected, tuple) or goal.kind.is_unique_up_to_linear_map:
        return _grade_up_to_linear_map(goal, given, expected, cases, edge_cases)
    if isinstance(expected, Implicit):
        return _grade_implicit_estimate(goal, given, expected, step.value, cases, edge_cases)
    if len(given) != 1 or isinstance(given[0], sp.Eq):
        raise DeclinedError("the answer should be one formula")
    return _grade_formula(goal, given[0], expected, cases, edge_cases, solver)


def _grade_each_form(goal: AnswerGrade, given: Equalities, solver: Solver) -> Step[GradingVerdict]:
    """Return the verdict on the last incorrect form or, if all are correct, on the last form."""
    outcomes = [
        solver.solve_or_decline(replace(goal, given=form)) for form in reversed(given.forms)
    ]
    steps = [outcome for outcome in outcomes if isinstance(outcome, Step)]
    if incorrect := [step for step in steps if not step.value.correct]:
        return incorrect[0]
    for outcome in outcomes:
        if isinstance(outcome, DeclinedError):
            raise DeclinedError("{}", outcome.reason)
    return steps[0]


def get_estimate_symbol(parameter: sp.Symbol) -> sp.Symbol:
    """Return the symbol that stands for the estimate of `parameter` in an answer."""
    return sp.Symbol(f"{parameter.name}_hat", real=True)


def _substitute_estimates(
    goal: AnswerGrade, given: tuple[sp.Basic, ...], expected: Any, estimate: Any
) -> tuple[sp.Basic, ...]:
    """Replace the MLEs of other parameters, as the μ̂ in σ̂² = Σ(xᵢ − μ̂)²/n."""
    combined, model = sp.Tuple(*given), goal.model
    symbols = {get_estimate_symbol(theta): theta for theta in model.parameters}
    used = {
        s: theta for s, theta in symbols.items() if combined.has(s) and s.name not in model.symbols
    }
    if used and not isinstance(expected, Implicit):
        is_closed = isinstance(estimate, MleSolution) and estimate.is_closed_form
        if not is_closed or goal.target.value.has(*used.values()):
            raise DeclinedError("write the answer in terms of the data, not of {}", list(used))
        used = {symbol: estimate.values[theta] for symbol, theta in used.items()}
    return tuple(combined.xreplace(used))


def _list_domain_conditions(goal: AnswerGrade) -> list[sp.Basic]:
    """Return the conditions under which an answer must hold.

    A likelihood must also be zero where the data lie outside the support for θ.
    """
    model = goal.model
    parameter_dependent = [
        c for s in model.factors for c in s.family.support if model.has_parameter(c)
    ]
    if goal.kind != kinds.LIKELIHOOD or not parameter_dependent:
        return list(model.domain.conditions)
    fixed = (c for s in model.factors for c in s.family.support if c not in parameter_dependent)
    return [*model.assumptions.conditions, *fixed]


def _collect_checks(step: Step[Any]) -> list[Check]:
    """Return the checks of `step` or, if it has none, those of the steps that it builds on."""
    return list(step.checks) or [check for used in step.uses for check in _collect_checks(used)]


def _list_formulas(expected: Any) -> list[sp.Expr]:
    if isinstance(expected, NotUnique):
        return [expected.low, expected.high]
    return (
        list(expected)
        if isinstance(expected, tuple)
        else [expected]
        if isinstance(expected, sp.Expr)
        else []
    )


def _grade_formula(
    goal: AnswerGrade,
    answer: sp.Expr,
    expected: Any,
    cases: list[AnswerCase],
    edge_cases: EdgeCases,
    solver: Solver,
) -> Step[GradingVerdict]:
    representative = expected.value if isinstance(expected, NotUnique) else expected
    low, high = (
        (expected.low, expected.high) if isinstance(expected, NotUnique) else (expected, expected)
    )
    case, edge_count = find_counterexample(answer, low, high, cases), 0
    if case is None and answer != representative:
        case, edge_count = search_edge_cases(answer, low, high, edge_cases)
    if case is not None and (truncated := _truncate_powers(answer)) != answer:
        alternative = _grade_formula(goal, truncated, expected, cases, edge_cases, solver)
        if alternative.value.correct:
            return alternative
    if case is None:
        proved = is_zero(answer - representative, goal.model.domain)
        check = (
            Check("symbolic", make_sentence("the difference reduces to zero"))
            if proved
            else Check(
                "numeric", make_sentence(f"they agree in {len(cases) + edge_count} test cases")
            )
        )
        arguments = [
            s for s in sp.ordered(representative.free_symbols) if s.name not in goal.model.symbols
        ]
        subject = make_sentence("As a function of {}, it", arguments) if arguments else "It"
        feedback_text = (
            make_sentence("{} equals {}.", subject, representative)
            if low == high
            else make_sentence("It lies between {} and {}, where every value is right.", low, high)
        )
        return _create_verdict(True, feedback_text, check)
    cases = [case, *cases, *edge_cases.select_branch_cases()]
    mistake = MistakeDiagnosis(
        goal.model, goal.kind, goal.target, answer, representative, cases, solver
    ).find_mistake()
    endpoints = [_format_value(endpoint, case) for endpoint in (low, high)]
    expected_value = (
        endpoints[0]
        if endpoints[0] == endpoints[1]
        else make_sentence("anything from {} to {}", *endpoints)
    )
    example = make_sentence(
        "It gives {} {}, where the right answer, {}, gives {}.",
        _format_value(answer, case),
        case.describe(answer, representative),
        representative,
        expected_value,
    )
    feedback = make_sentence("The mistake: {}. {}", mistake, example) if mistake else example
    return _create_verdict(
        False,
        feedback,
        Check("numeric", make_sentence("the counterexample was evaluated to fifty digits")),
    )


def _truncate_powers(answer: sp.Expr) -> sp.Expr:
    """Read each max(u, 0)^k as a truncated power, which is 0 for u ≤ 0 even where k = 0."""
    return answer.replace(
        lambda part: part.is_Pow and isinstance(part.base, sp.Max) and 0 in part.base.args,
        lambda power: sp.Piecewise(
            ((base := sp.Max(*(set(power.base.args) - {0}))) ** power.exp, base > 0), (0, True)
        ),
    )


def _format_value(formula: sp.Expr, case: AnswerCase) -> sp.Expr | str:
    """Return the value of `formula` for a sentence, as a power of e if a float cannot hold it."""
    value = evaluate_precisely(case.expand_copies(formula), case.values, case.data, digits=50)
    if mpmath.isnan(value):
        return "no value"
    if math.isnan(rounded := case.evaluate(formula)) or 1e-30 < abs(value) < 1e300:
        rounded = float(value)
    if value and mpmath.isfinite(value) and abs(logarithm := float(mpmath.log(abs(value)))) > 690:
        power = sp.exp(format_number(logarithm), evaluate=False)
        return power if value > 0 else sp.Mul(-1, power, evaluate=False)
    return format_number(rounded)


def _grade_implicit_estimate(
    goal: AnswerGrade,
    given: Sequence[sp.Basic],
    expected: Implicit,
    estimate: Any,
    cases: list[AnswerCase],
    edge_cases: EdgeCases,
) -> Step[GradingVerdict]:
    """Grade `given`: a formula must equal the root; an equation must hold there and determine
    it.
    """
    system = sp.Tuple(*expected.equations)
    unknowns = [theta for theta in goal.model.parameters if system.has(theta)]
    if len(unknowns) != len(expected.equations):
        raise DeclinedError(
            "the estimate is defined by equations that could not be solved numerically"
        )
    roots = list(
        move_cases_to_root(
            [*cases, *edge_cases.select_branch_cases()],
            expected.equations,
            unknowns,
            estimate.values if isinstance(estimate, MleSolution) else {},
        )
    )
    pairs = [
        f.args
        if isinstance(f, sp.Eq)
        else (f, goal.target.value if expected.value is None else expected.value)
        for f in given
    ]
    if len(roots) < 3:
        raise DeclinedError("the equations had a root in too few random samples")
    equations, check = (
        [make_equation(e, 0) for e in expected.equations],
        Check("numeric", make_sentence("the equations were solved on random samples")),
    )
    for left_side, right_side in pairs:
        for case in roots:
            if not abs(case.evaluate(left_side) - case.evaluate(right_side)) <= 1e-6 * (
                1 + abs(case.evaluate(right_side))
            ):
                text = "The estimate solves {}. There, {}, {} is {} and {} is {}."
                values = (
                    left_side,
                    format_number(case.evaluate(left_side)),
                    right_side,
                    format_number(case.evaluate(right_side)),
                )
                return _create_verdict(
                    False,
                    make_sentence(
                        text, equations, case.describe(left_side, right_side, system), *values
                    ),
                    check,
                )
        if (
            all(abs(case.evaluate(left_side) - case.evaluate(right_side)) < 1e-9 for case in cases)
            and expected.value is None
        ):
            return _create_verdict(
                False,
                make_sentence(
                    "It is an identity, so it determines nothing. The estimate solves {}.",
                    equations,
                ),
                check,
            )
    present = {theta for theta in goal.model.parameters if sp.Tuple(*given).has(theta)}
    if all(isinstance(formula, sp.Eq) for formula in given):
        is_determined = len(present) <= len(given) and goal.target.value.free_symbols & present
    else:
        is_determined = present <= set(unknowns if expected.value is not None else ())
    if not is_determined:
        raise DeclinedError("it holds at the estimate, but does not determine it")
    return _create_verdict(True, make_sentence("It holds at the root of {}.", equations), check)


def _grade_sufficient_statistic(
    goal: AnswerGrade,
    given: tuple[sp.Basic, ...],
    expected: tuple[sp.Expr, ...],
    step: Step[Any],
    solver: Solver,
) -> Step[GradingVerdict]:
    model, explanation = (
        goal.model,
        make_sentence("A minimal sufficient statistic consists of {}.", expected),
    )
    if model.has_parameter(sp.Tuple(*given)):
        return _create_verdict(
            False,
            make_sentence("It depends on an unknown parameter. {}", explanation),
            *step.checks,
        )
    sufficient = solver.solve_or_decline(IsSufficient(model, sp.Tuple(*given)))
    if isinstance(sufficient, DeclinedError):
        raise DeclinedError("{}", sufficient.reason)
    if not sufficient.value:
        return _create_verdict(
            False, make_sentence("{} {}", sufficient.lines[-1], explanation), *sufficient.checks
        )
    if can_determine(expected, given, model):
        if sizes := _find_constant_size(goal, given, expected, step):
            check = Check("numeric", make_sentence("it was evaluated {}", describe_point(sizes)))
            return _create_verdict(
                False,
                make_sentence(
                    "It does not depend on the data {}. {}", describe_point(sizes), explanation
                ),
                check,
            )
        return _create_verdict(
            True, make_sentence("It and {} determine each other.", expected), *sufficient.checks
        )
    if next(iter_matched_samples(model, expected, given), None) is None:
        raise DeclinedError("it is sufficient, but was not shown to be minimal or not")
    check = Check(
        "numeric", make_sentence("it differs on two samples that agree in the minimal statistic")
    )
    return _create_verdict(
        False, make_sentence("It is sufficient, but not minimal. {}", explanation), check
    )


def _find_constant_size(
    goal: AnswerGrade, given: tuple[sp.Basic, ...], minimal: tuple[sp.Expr, ...], step: Step[Any]
) -> Point | None:
    """Return sample sizes at which the statistic is constant, as (n − 1)Σxᵢ is at n = 1."""
    model = goal.model
    if not any(sample.size.is_Symbol for sample in model.factors):
        return None
    drawn = list(draw_cases(model, step.conditions, ()))
    edge_cases = EdgeCases(model, (*step.conditions, *_list_domain_conditions(goal)), given, drawn)
    for sizes, remainder in find_degenerate_sizes(sp.Tuple(*given), edge_cases):
        if not remainder.has(Summary):
            return sizes
        # A sample shorter than the minimal statistic is determined by fewer components.
        if min(sizes.values()) >= len(minimal) and not can_determine(remainder, minimal, model):
            raise DeclinedError("it was not shown to be sufficient {}", describe_point(sizes))
    return None


def _grade_up_to_linear_map(
    goal: AnswerGrade,
    given: tuple[sp.Basic, ...],
    expected: Any,
    cases: list[AnswerCase],
    edge_cases: EdgeCases,
) -> Step[GradingVerdict]:
    """Grade a component of an exponential form, which is unique only up to a linear map."""
    model, (form, *_) = goal.model, compute_joint_form(goal.model).parts
    expected_forms = list(expected) if isinstance(expected, tuple) else [expected]
    first, second = list(given), expected_forms
    if goal.kind == kinds.LOG_PARTITION:
        first, second = [*form.natural, given[0] - expected], list(form.natural)
    elif goal.kind == kinds.BASE_MEASURE:
        first, second = [*form.statistics, sp.log(given[0] / expected)], list(form.statistics)
    constants = {c: cases[0].values[c] for c in model.known if c in cases[0].values}
    x = model.factors[0].variable
    test_cases = [
        AnswerCase(case.values | constants | {x: value}, {})
        for case in (*cases, *edge_cases.select_branch_cases())
        for value in case.data[x][:2]
    ]
    correct = len(given) == len(expected_forms) and are_affinely_equivalent(
        first, second, test_cases
    )
    feedback_text = make_sentence(
        "Up to a linear transformation, it is {}."
        if correct
        else "No linear transformation maps it to {}.",
        expected_forms,
    )
    return _create_verdict(
        correct,
        feedback_text,
        Check("numeric", make_sentence("the two were compared at random points")),
    )
