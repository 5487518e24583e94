"""Records that the rules for hypothesis tests return."""

from __future__ import annotations

from dataclasses import field
from typing import Protocol

import sympy as sp

from symstat.builder.hypotheses import ParameterSubstitution, TestingProblem
from symstat.engine.step import Sentence
from symstat.records import record


@record
class RejectionShape:
    """The best test rejects for large values of `statistic` (`side` 1), small (−1) or both (0).

    `null` gives the parameters on the boundary of the null hypothesis. With
    `rejects_outside_support`, the test also rejects where the statistic is impossible there.
    `optimal` names the criterion that was proved, and `reference_alternative` is an alternative
    whose likelihood ratio is monotone in the statistic.
    """

    statistic: sp.Expr
    side: int
    null: ParameterSubstitution
    optimal: str | None
    reference_alternative: ParameterSubstitution | None = None
    rejects_outside_support: bool = False


@record
class HypothesisTest:
    """A test. A field that is None was not derived, for `missing_reason`.

    It rejects in `region`, and with the corresponding one of `rejection_probabilities` when the
    statistic equals one of `cutoffs`. Formulas may contain `unknowns`, defined by `equations`.
    `tail` is the tail whose probability is the p-value: 0 for twice the smaller.
    """

    statistic: sp.Expr
    null: ParameterSubstitution
    region: sp.Basic | None = None
    cutoffs: tuple[sp.Expr, ...] = ()
    rejection_probabilities: tuple[sp.Expr, ...] = ()
    null_distribution: sp.Expr | None = None
    p_value: sp.Expr | None = None
    power: sp.Expr | None = None
    optimal: str | None = None
    tail: int | None = None
    # The statistic on which that probability is conditional.
    given: sp.Expr | None = None
    df: int | sp.Expr | None = None
    unknowns: tuple[sp.Symbol, ...] = ()
    equations: tuple[sp.Expr, ...] = ()
    # The unknowns in terms of the first's tail probability, so that one equation can be solved.
    cutoff_formulas: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    # The fits from which a large-sample statistic was computed.
    fits: tuple[ParameterSubstitution, ...] = ()
    # Against a one-sided alternative: −2 log Λ, which is zero for an estimate within the null.
    one_sided_statistic: sp.Expr | None = None
    # Where a hypothesis is an interval, its lower boundary; `null` is then the upper one.
    lower_boundary: ParameterSubstitution | None = None
    missing_reason: Sentence | None = None

    @property
    def reported_statistic(self) -> sp.Expr:
        return self.statistic if self.one_sided_statistic is None else self.one_sided_statistic


class HasTestProblem(Protocol):
    """A goal about a testing problem."""

    @property
    def problem(self) -> TestingProblem: ...
