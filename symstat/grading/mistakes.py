"""Diagnosing an incorrect formula, mainly as the correct answer to a different question."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.solver import DeclinedError, Goal, Solver
from symstat.engine.step import Sentence, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.sampling_distributions.determination import can_determine
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.goal import Umvue
from symstat.verification.answer_cases import AnswerCase
from symstat.verification.counterexamples import find_counterexample

_MAX_RATIO_COST = 12


class MistakeDiagnosis:
    """Diagnoses an incorrect `answer` to a question of `kind`."""

    def __init__(
        self,
        model: StatisticalModel,
        kind: ResultKind,
        target: Target,
        answer: sp.Expr,
        expected: sp.Expr,
        cases: Sequence[AnswerCase],
        solver: Solver,
    ) -> None:
        self.model, self.kind, self.target, self.solver = model, kind, target, solver
        self.answer, self.expected, self.cases = answer, expected, cases

    def find_mistake(self) -> Sentence | None:
        if self.kind.is_estimator and self.model.has_parameter(self.answer):
            return make_sentence("it depends on an unknown parameter, so it is not a statistic")
        explanations = (
            explanation
            for candidate, explanation in self._iter_common_mistakes()
            if self._are_equal(self.answer, candidate)
        )
        return (
            next(explanations, None)
            or self._diagnose_missing_branch()
            or self._diagnose_umvue()
            or self._diagnose_constant_error()
        )

    def _are_equal(self, formula: sp.Expr, candidate: sp.Expr) -> bool:
        with suppress(DeclinedError):
            return find_counterexample(formula, candidate, candidate, self.cases) is None
        return False

    def _solve_for_formula(self, goal: Goal[Any]) -> list[sp.Expr]:
        step = self.solver.try_solve(goal)
        return [step.value] if step and isinstance(step.value, sp.Expr) else []

    def _iter_common_mistakes(self) -> Iterator[tuple[sp.Expr, Sentence]]:
        model, expected, target = self.model, self.expected, self.target
        n = model.factors[0].size
        if self.kind == kinds.UMVUE:
            fit = self.solver.try_solve(MaximumLikelihood(model))
            if fit and isinstance(fit.value, MleSolution) and fit.value.is_closed_form:
                bias = (
                    ", and it is biased"
                    if self._compute_mean_and_unbiasedness()[1] is False
                    else ""
                )
                yield (
                    target.value.xreplace(fit.value.values),
                    make_sentence(f"that is the MLE{bias}"),
                )
        if self.kind == kinds.MLE:
            yield from (
                (f, make_sentence("that is the UMVUE"))
                for f in self._solve_for_formula(Umvue(model, target))
            )
        if self.kind == kinds.UMVUE_VARIANCE:
            explanation = make_sentence("that is the Cramér–Rao bound, which is not attained")
            yield from (
                (f, explanation) for f in self._solve_for_formula(CramerRaoBound(model, target))
            )
        if self.kind == kinds.INFORMATION:
            yield expected / n, make_sentence("that is the information of one observation")
            yield 1 / expected, make_sentence("that is the reciprocal of the information")
        if self.kind == kinds.ASYMPTOTIC_VARIANCE:
            yield (
                expected / n,
                make_sentence("that is the variance of the estimator, not of its scaled error"),
            )
        if self.kind == kinds.CRLB:
            yield expected * n, make_sentence("that is the bound for one observation")
            yield (
                1 / expected,
                make_sentence("that is the information, and the bound is its reciprocal"),
            )
            yield from self._iter_other_bounds()
        if self.kind == kinds.LIKELIHOOD:
            yield sp.log(expected), make_sentence("that is the log-likelihood")
        yield -expected, make_sentence("the sign is wrong")
        for step in (1, -1) if n.is_Symbol and not self.kind.is_estimator else ():
            yield (
                expected.subs(n, n + step),
                make_sentence("it has {} where it should have {}", n + step, n),
            )

    def _iter_other_bounds(self) -> Iterator[tuple[sp.Expr, Sentence]]:
        model, value = self.model, self.target.value
        target_parameters = tuple(theta for theta in model.parameters if value.has(theta))
        others = tuple(theta for theta in model.parameters if theta not in target_parameters)
        if target_parameters and others:
            restricted_model = replace(
                model, parameters=target_parameters, known=(*model.known, *others)
            )
            explanation = make_sentence("that is the bound if {} is known", others)
            yield from (
                (f, explanation)
                for f in self._solve_for_formula(CramerRaoBound(restricted_model, self.target))
            )
        if len(target_parameters) == 1 and value != target_parameters[0]:
            explanation = make_sentence(
                "that is the bound for {}: it lacks the squared derivative of the target",
                target_parameters,
            )
            yield from (
                (f, explanation)
                for f in self._solve_for_formula(
                    CramerRaoBound(model, Target("", target_parameters[0]))
                )
            )

    def _diagnose_missing_branch(self) -> Sentence | None:
        for choice in sp.ordered(self.expected.atoms(sp.Max, sp.Min, sp.Piecewise)):
            for branch in choice.args:
                value = branch.expr if isinstance(choice, sp.Piecewise) else branch
                if self._are_equal(self.answer, self.expected.xreplace({choice: value})):
                    if not isinstance(choice, sp.Piecewise):
                        return make_sentence("that is right only where {} is {}", choice, value)
                    if branch.cond == sp.true:
                        return make_sentence("that is not right where {}", choice.args[0].cond)
                    return make_sentence("that is right only where {}", branch.cond)
        return None

    def _compute_mean_and_unbiasedness(self) -> tuple[sp.Expr | None, bool | None]:
        means = [
            m
            for m in self._solve_for_formula(StatisticMean(self.model, self.answer))
            if not m.has(sp.Integral, sp.Sum)
        ]
        return (means[0], self._are_equal(means[0], self.target.value)) if means else (None, None)

    def _diagnose_umvue(self) -> Sentence | None:
        mean, unbiased = (
            self._compute_mean_and_unbiasedness() if self.kind == kinds.UMVUE else (None, None)
        )
        if unbiased is False:
            return make_sentence("it is biased: its mean is {}", mean)
        minimal = self.solver.try_solve(MinimalSufficient(self.model)) if unbiased else None
        if minimal and not can_determine(minimal.value, (self.answer,), self.model):
            return make_sentence("it is unbiased, but not a function of {}", minimal.value)
        return None

    def _diagnose_constant_error(self) -> Sentence | None:
        assumptions = self.model.domain
        difference, ratio = (
            simplify(self.answer - self.expected, assumptions),
            simplify(self.answer / self.expected, assumptions),
        )
        sizes = {sample.size for sample in self.model.factors}
        constant = ratio.free_symbols <= sizes and not ratio.has(Summary)
        if self.kind == kinds.LIKELIHOOD and ratio == 1:
            return make_sentence("it must be zero where the data lie outside the support")
        if self.kind in (kinds.LIKELIHOOD, kinds.LOGLIKELIHOOD):
            if not self.model.has_parameter(ratio if self.kind == kinds.LIKELIHOOD else difference):
                return make_sentence("it is correct up to a constant, which this result keeps")
        elif self.expected != 0 and constant and compute_cost(ratio) <= _MAX_RATIO_COST:
            return make_sentence("it is {} times the right answer", ratio)
        return None
