"""The goal of finding the statistic on which the best test is based."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symstat.builder.hypotheses import TestingProblem, restrict_model
from symstat.engine.solver import Goal, Rule
from symstat.engine.step import Check, Step
from symstat.records import record
from symstat.theory.hypothesis_tests import monotone, nuisance
from symstat.theory.hypothesis_tests.records import RejectionShape
from symstat.verification.hypothesis_tests import check_monotone_ratio


@record
class RejectionShapeGoal(Goal[RejectionShape]):
    """The statistic on which the best test is based, and the shape of its region."""

    problem: TestingProblem

    def list_rules(self) -> Sequence[Rule[Any, RejectionShape]]:
        return (
            monotone.derive_reduction_by_mlr,
            monotone.derive_two_sided_reduction,
            monotone.derive_most_powerful_reduction,
            monotone.derive_reduction_by_score,
            nuisance.derive_reduction_by_ancillary,
        )

    def check(self, step: Step[RejectionShape]) -> Sequence[Check]:
        reduction, model = step.value, self.problem.model
        if reduction.reference_alternative is not None:
            null = restrict_model(model, reduction.null)
            ratio = (
                reduction.statistic,
                reduction.side,
                reduction.null,
                reduction.reference_alternative,
            )
            return (check_monotone_ratio(model, null, *ratio, step.conditions, reduction.optimal),)
        return ()
