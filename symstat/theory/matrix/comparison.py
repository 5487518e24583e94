"""The sections of `compare` in a matrix model, under total squared error."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.matrix.nodes import Trace, mask_scalars
from symstat.algebra.matrix.normal_form import (
    factor_scalar,
    list_terms,
    normalize,
)
from symstat.algebra.matrix.operations import is_semidefinite
from symstat.algebra.sample import SampleSum
from symstat.engine.result import Question, Topic
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    RefutedError,
    Rule,
    Solver,
    check_hypotheses,
    rule,
)
from symstat.engine.step import (
    Check,
    Hypothesis,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.matrix.instances import draw_instances
from symstat.records import record
from symstat.results import kinds
from symstat.theory.estimators.accuracy import MeanSquaredError
from symstat.theory.matrix.maximization import maximize_objective
from symstat.theory.matrix.statistics import simplify_matrix
from symstat.verification.matrix.equality import check_matrices_equal


@record
class _Comparison(Goal[Any]):
    model: StatisticalModel
    statistics: tuple[sp.Expr, ...]
    target: Target
    matrix_theory = ""

    def solve_risks(self, solver: Solver) -> list[Step[Any]]:
        return [solver(MeanSquaredError(self.model, s, self.target)) for s in self.statistics]


class RiskRatio(_Comparison):
    """The risk of the first of two estimators over that of the second."""

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_risk_ratio,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        expected = step.uses[0].value / step.uses[-1].value
        return (check_matrices_equal(step.value, expected, self.model, step.conditions),)


@rule("Ratio of total risks")
def derive_risk_ratio(goal: RiskRatio, solver: Solver) -> Step[sp.Expr]:
    """The efficiency of one estimator relative to another is the inverse ratio of their risks."""
    first, second = goal.solve_risks(solver)
    value = factor_scalar(normalize(first.value) / normalize(second.value))
    return Step(
        value,
        (make_sentence("The ratio of {} to {} is", first, second), make_equation(value, key=True)),
    )


class DominantIndex(_Comparison):
    """The number of the estimator whose risk is below all the others."""

    def list_rules(self) -> Sequence[Rule[Any, str]]:
        return (prove_dominance_by_terms,)

    def check(self, step: Step[str]) -> Sequence[Check]:
        risks = [used.value for used in step.uses]
        is_least = all(
            min(risks, key=instance.evaluate) == risks[int(step.value) - 1]
            for instance in draw_instances(self.model, step.conditions)
        )
        return (
            check_hypotheses(
                Hypothesis(make_sentence("its risk is the least at test points"), is_least)
            ),
        )


@rule("Dominance by positive terms")
def prove_dominance_by_terms(goal: DominantIndex, solver: Solver) -> Step[str]:
    """An estimator dominates if the other risks exceed its own by nonnegative traces."""
    risks = goal.solve_risks(solver)
    conditions = (
        c for risk in risks for c in risk.conditions if not c.has(SampleSum) and c.is_Relational
    )
    assumptions = goal.model.assumptions.add_conditions(*conditions)
    for index, best in enumerate(risks):
        differences = [normalize(risk.value - best.value) for risk in risks if risk is not best]
        if (
            differences
            and all(_is_positive_sum(d, assumptions) for d in differences)
            and len(set(risks)) == len(risks)
        ):
            lines: tuple[Line, ...] = (
                make_sentence("The other risks exceed {} by", best),
                *(
                    make_relation(simplify_matrix(d, goal.model), ">=", 0, key=True)
                    for d in differences
                ),
                make_sentence("So {} dominates.", goal.statistics[index]),
            )
            return Step(str(index + 1), lines, random=True, abridged=goal.statistics[index])
    raise DeclinedError("the sign of the difference of the risks was not decided")


def _is_positive_sum(difference: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether `difference` is not 0, and each of its terms is nonnegative."""
    for scalar, _ in list_terms(difference):
        masks = {t: sp.Dummy(nonnegative=True) for t in scalar.atoms(Trace) if is_semidefinite(t)}
        if not assumptions.is_nonnegative(mask_scalars(scalar.xreplace(masks))[0]):
            return False
    return bool(difference != 0)


@record
class BestConstant(_Comparison):
    """The value of `constant` in one estimator that has the least risk, and that risk."""

    constant: sp.Symbol

    def list_rules(self) -> Sequence[Rule[Any, tuple[sp.Expr, sp.Expr]]]:
        return (derive_best_constant,)

    def check(self, step: Step[tuple[sp.Expr, sp.Expr]]) -> Sequence[Check]:
        risk, (best, least) = step.uses[0].value, step.value
        for instance in draw_instances(self.model, step.conditions):
            value = instance.evaluate(best)
            nearby = instance.evaluate(risk, {self.constant: value + np.array([-1e-4, 1e-4])})
            if not (nearby > instance.evaluate(least)).all():
                raise RefutedError("another value of the constant has a smaller risk")
        return (
            check_matrices_equal(
                least, risk.xreplace({self.constant: best}), self.model, step.conditions
            ),
        )


@rule("The constant of least total risk")
def derive_best_constant(goal: BestConstant, solver: Solver) -> Step[tuple[sp.Expr, sp.Expr]]:
    """A risk that is quadratic in a constant is least where its derivative is zero."""
    (risk,), constant = goal.solve_risks(solver), goal.constant
    maximum = maximize_objective(-risk.value, [constant], goal.model, is_concave=True)
    best, least = (factor_scalar(e) for e in (maximum.values[constant], -maximum.objective_value))
    if goal.model.has_parameter(best):
        raise DeclinedError("the best value, {}, depends on the parameters", best)
    lines = (
        make_sentence("The risk {} is quadratic in {}, and least at", risk, constant),
        make_equation(constant, best, key=True),
        make_sentence("There it is {}.", least),
    )
    return Step((best, least), lines)


def build_comparison_topics(
    model: StatisticalModel, statistics: tuple[sp.Expr, ...], target: Target
) -> tuple[Topic, ...]:
    exercise = make_sentence("Find the total mean squared error of {}.", statistics)
    risks = Topic(
        "risks",
        make_sentence("Risks"),
        tuple(_iter_risk_questions(model, statistics, target)),
        exercise,
    )
    first, *others = statistics
    questions = (
        Question(
            kinds.DOMINANT,
            make_sentence("Dominant estimator"),
            DominantIndex(model, statistics, target),
            random=True,
        ),
        *(
            Question(
                kinds.RELATIVE_EFFICIENCY,
                make_sentence("Efficiency of {} relative to {}", statistic, first),
                RiskRatio(model, (first, statistic), target),
                random=True,
                arguments=(k,),
            )
            for k, statistic in enumerate(others, 2)
        ),
    )
    exercise = make_sentence("Does one estimator dominate?")
    return (
        (risks, Topic("comparison", make_sentence("Comparison"), questions, exercise))
        if others
        else (risks,)
    )


def _iter_risk_questions(
    model: StatisticalModel, statistics: tuple[sp.Expr, ...], target: Target
) -> Iterator[Question]:
    fixed = target.value.free_symbols.union(*(f.family.free_symbols for f in model.factors))
    for k, statistic in enumerate(statistics, 1):
        goal = MeanSquaredError(model, statistic, target)
        yield Question(
            kinds.RISK, make_sentence("Risk of {}", statistic), goal, random=True, arguments=(k,)
        )
        constants = [
            c
            for c in model.known
            if c in statistic.free_symbols - fixed and c.is_real and not c.is_integer
        ]
        for constant in constants[:1]:
            best = BestConstant(model, (statistic,), target, constant)
            caption = make_sentence("Best {} in {}", constant, statistic)
            yield Question(kinds.BEST_CONSTANT, caption, best, itemgetter(0), True, arguments=(k,))
            caption = make_sentence("Risk at that {}", constant)
            yield Question(kinds.LEAST_RISK, caption, best, itemgetter(1), arguments=(k,))
