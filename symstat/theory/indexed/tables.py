"""The test of homogeneity in a two-way table, which is also the test of independence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, make_label
from symstat.algebra.functions import Law
from symstat.algebra.groups import CellSum, GroupSize
from symstat.algebra.sample import SampleSum
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.records import record
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, state_hypotheses
from symstat.theory.indexed.upper_tail import build_upper_tail_test, conclude_upper_tail_test
from symstat.verification.cells import check_table_statistic


@record
class TableTest(Goal[HypothesisTest]):
    """The test by `method` that `row_count` groups have the same probabilities of their cells."""

    problem: TestingProblem
    row_count: sp.Expr
    column_count: sp.Expr
    method: str

    def list_rules(self) -> Sequence[Rule[Any, HypothesisTest]]:
        return (derive_test_of_homogeneity,)

    def check(self, step: Step[HypothesisTest]) -> Sequence[Check]:
        observations = self.problem.model.factors[0].observations
        return (check_table_statistic(observations, step.value.statistic, self.method),)


@rule("Homogeneity in a two-way table")
def derive_test_of_homogeneity(goal: TableTest, solver: Solver) -> Step[HypothesisTest]:
    """Under homogeneity the expected count of a cell is its row total times its column total over
    n. Pearson's statistic and G² tend to χ² with (r − 1)(k − 1) degrees of freedom.
    """
    state_hypotheses(goal.problem, solver)
    observations, r, k = (
        goal.problem.model.factors[0].observations,
        goal.row_count,
        goal.column_count,
    )
    (x, g), n, j = observations.variables, observations.size, sp.Symbol("j", integer=True)
    count, expected = (make_label(name, sub=[g, j]) for name in ("N", "E"))
    row, column = make_label("R", sub=[g]), make_label("C", sub=[j])
    ratio = n * GroupSize(g, x) / (GroupSize(g) * GroupSize(x))
    if goal.method == "lr":
        name, reason = make_label("G") ** 2, "By Wilks's theorem"
        statistic, term = (
            2 * SampleSum(sp.log(ratio), observations),
            Factors(2, count, sp.log(count / expected)),
        )
        intro = "Twice the difference of the two maximized log-likelihoods is"
    else:
        name, reason = make_label("Q"), "By the central limit theorem for the counts"
        statistic, term = (
            SampleSum(ratio, observations) - n,
            Terms(count, -expected) ** 2 / expected,
        )
        intro = "At this fit, the score statistics of the rows add to Pearson's statistic"
    shown = CellSum(CellSum(term, j, k), g, r)
    lines: list[Line] = [
        make_sentence(
            "Let {} be the count of cell {} in row {}. Let {} be the total of a row, and {} "
            "that of a column.",
            count,
            j,
            g,
            row,
            column,
        ),
        make_sentence(
            "Without a constraint, each row is fitted by its own proportions. Under {} the rows"
            " are one sample with the proportions {}, so the expected count is",
            NULL_LABEL,
            column / n,
        ),
        make_equation(expected, Factors(row, column) / n, key=True),
        make_sentence(intro),
        make_equation(name, shown, key=True),
        make_sentence(
            "The rows have {} free probabilities, and {} has {}. If the row of a unit is random"
            " too, conditioning on the rows makes this the test of independence.",
            Factors(r, k - 1),
            NULL_LABEL,
            k - 1,
        ),
    ]
    test = build_upper_tail_test(
        statistic, Law("chi_squared", (r - 1) * (k - 1)), goal.problem.size
    )
    return conclude_upper_tail_test(test, name, lines, reason, (), {statistic: name})
