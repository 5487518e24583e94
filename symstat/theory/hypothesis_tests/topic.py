"""The topics of a test: its results, and the sample size for a requested power."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp

from symstat.algebra.sums import expand_unit_samples
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Answer, Implicit, Nonexistent, Question, Topic, contains_answer
from symstat.engine.solver import DeclinedError, Goal, RefutedError
from symstat.engine.step import Step, make_sentence
from symstat.notation.annotation_nodes import Statement
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.hypothesis_tests.decision import conclude_test
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import ALTERNATIVE_LABEL, NULL_LABEL

_HINTS = {
    None: "Start from the likelihood ratio, as in the Neyman–Pearson lemma.",
    "lr": "Maximize the likelihood with and without the constraint, then use Wilks's theorem.",
    "wald": "Use the asymptotic normality of the MLE, and the delta method.",
    "score": "Apply the central limit theorem to the score, at the fit under the null hypothesis.",
}
_TITLES = {"lr": "Likelihood ratio test", "wald": "Wald test", "score": "Score test"}


def _create_field_reader(
    getter: Callable[[HypothesisTest], object], description: str
) -> Callable[[HypothesisTest], Answer]:
    def read_field(test: HypothesisTest) -> Answer:
        value = getter(test)
        if value is None or value == ():
            raise DeclinedError(
                "{}", test.missing_reason or make_sentence(f"the {description} was not found")
            )
        parts = sp.Tuple(*value) if isinstance(value, tuple) else sp.Tuple(value)
        if parts.has(*test.unknowns):
            return Implicit(test.equations, parts[0] if len(parts) == 1 else parts)
        return parts[0] if len(parts) == 1 else tuple(parts)

    return read_field


def _write_out(answer: Answer) -> Answer:
    """Return `answer` with each summary of a single observation written as that observation."""
    if isinstance(answer, Implicit):
        return replace(answer, value=_write_out(answer.value))
    return (
        tuple(map(expand_unit_samples, answer))
        if isinstance(answer, tuple)
        else expand_unit_samples(answer)
    )


def _check_randomization(answer: Answer, step: Step[HypothesisTest]) -> None:
    """Check the randomization; it is 0 for a test whose size was confirmed without it."""
    if not contains_answer(
        (step.value.rejection_probabilities or sp.S.Zero, step.value.equations), answer
    ):
        raise RefutedError("the rejection probability at the critical value was not checked")


def _get_optimality(test: HypothesisTest) -> Answer:
    return test.optimal or Nonexistent(make_sentence("no optimality was proved for this test"))


def _require_null_distribution(test: HypothesisTest) -> Answer:
    if test.null_distribution is None:
        raise DeclinedError(
            "{}", test.missing_reason or make_sentence("the null distribution has no name")
        )
    return test.null_distribution


def build_test_topic(
    problem: TestingProblem, method: str | None, given_goal: Goal[HypothesisTest] | None = None
) -> Topic:
    goal: Goal[HypothesisTest] = given_goal or (
        BestTest(problem) if method is None else AsymptoticTest(problem, method)
    )

    def build_question(
        kind: ResultKind, caption: str, getter: Callable[[HypothesisTest], object]
    ) -> Question:
        read = _create_field_reader(getter, caption.lower())
        return Question(kind, make_sentence(caption), goal, read, random=True, present=_write_out)

    questions = [
        build_question(kinds.STATISTIC, "Statistic", lambda test: test.reported_statistic),
        Question(
            kinds.NULL_DISTRIBUTION,
            make_sentence("Limiting null distribution" if method else "Null distribution"),
            goal,
            _require_null_distribution,
            present=_write_out,
        ),
        build_question(kinds.REJECTION_REGION, "Rejection region", lambda test: test.region),
    ]
    if method is not None:
        questions.append(build_question(kinds.DF, "Degrees of freedom", lambda test: sp.S(test.df)))
    elif not problem.model.has_matrices and _can_be_discrete(problem):
        questions += [
            build_question(kinds.CRITICAL_VALUE, "Critical value", lambda test: test.cutoffs),
            replace(
                build_question(
                    kinds.RANDOMIZATION, "Rejection probability there", _get_randomization
                ),
                check=_check_randomization,
            ),
        ]
    questions.append(build_question(kinds.P_VALUE, "p-value", lambda test: test.p_value))
    if method is None:
        questions.append(build_question(kinds.POWER, "Power function", lambda test: test.power))
    questions.append(
        Question(
            kinds.OPTIMAL, None if method else make_sentence("Optimality"), goal, _get_optimality
        )
    )
    test_description = (
        make_sentence("the {}", _TITLES[method].lower().replace("wald", "Wald"))
        if method
        else "the best test"
    )
    return Topic(
        "test",
        make_sentence(_TITLES.get(method or "", "Test")),
        tuple(questions),
        exercise=make_sentence(
            "Derive {} of {} against {} at size {}.",
            test_description,
            Statement(NULL_LABEL, problem.null),
            Statement(ALTERNATIVE_LABEL, problem.alternative),
            problem.size,
        ),
        hint=make_sentence(_HINTS[method]),
        conclude=partial(conclude_test, problem),
    )


def _get_randomization(test: HypothesisTest) -> object:
    return test.rejection_probabilities or (
        None if test.region is None or test.unknowns else sp.S.Zero
    )


def _can_be_discrete(problem: TestingProblem) -> bool:
    """Return whether the statistic may be discrete: the density has an atom, a breakpoint or a
    jump.
    """
    families = [sample.family for sample in problem.model.uncensored.factors]
    return any(family.discrete or len(family.pieces) > 1 for family in families)
