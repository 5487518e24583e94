"""The entropy of one observation, and the divergence between two members of its family."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Random, choose_unused_name, make_label
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.expectation import FamilyExpectation
from symstat.probability.moments import MomentValue, relabel_conclusion, solve_inline
from symstat.records import record
from symstat.results import kinds
from symstat.theory.likelihood import compute_log_density
from symstat.theory.moments import attach_sample
from symstat.verification.entropy import check_entropy, check_kl_divergence


@record
class Entropy(Goal[MomentValue]):
    """−E[log f(X)], in nats."""

    model: StatisticalModel
    sample: UnivariateSample
    matrix_theory = "symstat.theory.matrix.entropy:ENTROPY"

    @property
    def label(self) -> sp.Expr:
        return make_label(
            choose_unused_name(("H", "h"), self.model.symbols), Random(self.sample.variable)
        )

    def list_rules(self) -> Sequence[Rule[Any, MomentValue]]:
        return (derive_entropy_from_log_density,)

    def check(self, step: Step[MomentValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        return (
            check_entropy(self.sample.family, step.value, self.model.assumptions, step.conditions),
        )


@record
class KlDivergence(Goal[MomentValue]):
    """The Kullback–Leibler divergence E[log(f(X; θ)/f(X; θ₁))], where X has the parameter θ."""

    model: StatisticalModel
    sample: UnivariateSample
    matrix_theory = "symstat.theory.matrix.entropy:DIVERGENCE"

    @property
    def second_parameters(self) -> dict[sp.Symbol, sp.Symbol]:
        """The counterpart of each parameter in the second distribution."""
        return {
            theta: self.model.create_unique_symbol(
                f"{theta.name}_1", f"{theta.name}_2", **theta.assumptions0
            )
            if theta.is_commutative
            else theta.rename(self.model.create_unique_symbol(f"{theta.name}_1").name)
            for theta in self.model.parameters
        }

    @property
    def assumptions(self) -> Assumptions:
        model_assumptions = self.model.assumptions
        return model_assumptions.add_conditions(
            *(
                condition.xreplace(self.second_parameters)
                for condition in model_assumptions.conditions
            )
        )

    @property
    def label(self) -> sp.Expr:
        second = self.second_parameters
        return make_label("KL", _pack_symbols(second), _pack_symbols(second.values()))

    def list_rules(self) -> Sequence[Rule[Any, MomentValue]]:
        return (derive_kl_from_log_ratio,)

    def check(self, step: Step[MomentValue]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        family = self.sample.family
        second = family.subs(self.second_parameters)
        return (check_kl_divergence(family, second, step.value, self.assumptions, step.conditions),)


@rule("Entropy")
def derive_entropy_from_log_density(goal: Entropy, solver: Solver) -> Step[MomentValue]:
    """The entropy is minus the mean of the log-density."""
    model, family = goal.model, goal.sample.family
    logarithm = compute_log_density(goal.sample, model)
    log_label = sp.log(
        make_label("density", family.variable, given=model.parameters), evaluate=False
    )
    lines = (
        make_sentence("The entropy is minus the mean of the log-density, and"),
        make_equation(log_label, logarithm),
    )
    mean = solve_inline(FamilyExpectation(family, -logarithm, model.assumptions), solver)
    return _build_final_step(mean, lines, goal.label, -Expectation(log_label))


@rule("Kullback–Leibler divergence")
def derive_kl_from_log_ratio(goal: KlDivergence, solver: Solver) -> Step[MomentValue]:
    """The divergence is the mean log-ratio, if the second support contains the first."""
    model, family, other = goal.model, goal.sample.family, goal.second_parameters
    second = family.subs(other)
    endpoints = ((sp.Le, second.low, family.low), (sp.Ge, second.high, family.high))
    nested = goal.assumptions.remove_implied_conditions(
        side(a, b) for side, a, b in endpoints if a != b
    )
    lines: list[Line] = [
        make_sentence(
            "Let {} be the {} of a second member of the family.",
            list(other.values()),
            "parameters" if len(other) > 1 else "parameter",
        )
    ]
    if nested:
        lines.append(
            make_sentence(
                "The divergence is infinite unless the second support contains the first: {}.",
                nested,
            )
        )
    never_nested = Hypothesis(
        make_sentence("neither support can lie strictly inside the other"),
        len(nested) == 2
        and goal.assumptions.add_conditions(*nested).decide(sp.Eq(second.low, family.low)),
    )
    if never_nested.status:
        reason = make_sentence(
            "it is infinite unless the two supports are the same, as both endpoints shift together"
        )
        return Step(Nonexistent(reason), tuple(lines), checks=(check_hypotheses(never_nested),))
    if _has_moving_discontinuity(goal.sample, model):
        raise DeclinedError("the support has a gap or an atom that depends on the parameters")
    assumptions = goal.assumptions.add_conditions(*nested)
    logarithm = compute_log_density(goal.sample, model)
    ratio = _collect_terms(logarithm - logarithm.xreplace(other), family.variable, assumptions)
    first, last = (
        make_label("density", family.variable, given=at) for at in (other, other.values())
    )
    log_label = sp.log(first / last, evaluate=False)
    lines += [
        make_sentence(
            "The Kullback–Leibler divergence is the mean, under {}, of", model.parameters
        ),
        make_equation(log_label, ratio),
    ]
    mean = solve_inline(FamilyExpectation(family, ratio, assumptions), solver)
    return _build_final_step(mean, lines, goal.label, Expectation(log_label), nested)


def _has_moving_discontinuity(sample: UnivariateSample, model: StatisticalModel) -> bool:
    pieces = sample.family.pieces
    for left, right in pairwise(pieces):
        is_contiguous = right.low - left.high == int(left.discrete and right.discrete)
        has_parameter = model.has_parameter(sp.Tuple(left.high, right.low))
        if has_parameter and not (is_contiguous and left.discrete == right.discrete):
            return True
    return False


def _pack_symbols(symbols: Any) -> sp.Basic:
    first, *others = symbols
    return sp.Tuple(first, *others) if others else first


def _collect_terms(expr: sp.Expr, x: sp.Symbol, assumptions: Assumptions) -> sp.Expr:
    """Collect the terms of `expr` by function of `x`, and simplify each coefficient."""
    coefficients: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(expr):
        constant, varying = term.as_independent(x, as_Add=False)
        coefficients[varying] = coefficients.get(varying, 0) + constant
    return sp.Add(*(simplify(c, assumptions) * varying for varying, c in coefficients.items()))


def _build_final_step(
    mean: Step[MomentValue],
    lines: Sequence[Line],
    name: sp.Expr,
    definition: sp.Expr,
    conditions: tuple[sp.Basic, ...] = (),
) -> Step[MomentValue]:
    checks = mean.checks if isinstance(mean.value, Nonexistent) else ()
    lines = (*lines, *relabel_conclusion(mean, name, definition))
    return Step(mean.value, lines, (*conditions, *mean.conditions), checks=checks)


def build_entropy_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    samples: Sequence[Any] = model.factors if model.has_matrices else model.samples
    return Topic(
        "entropy",
        make_sentence("Entropy and divergence"),
        tuple(question for sample in samples for question in _iter_questions(sample, model)),
        exercise=make_sentence(
            "Find the entropy of one observation, and the Kullback–Leibler divergence between two "
            "members of the family."
        ),
        hint=make_sentence("Both are means of a log-density, which can be taken term by term."),
    )


def _iter_questions(sample: UnivariateSample, model: StatisticalModel) -> Iterator[Question]:
    entropy = Entropy(model, sample)
    questions = [Question(kinds.ENTROPY, make_sentence("Entropy"), entropy, symbol=entropy.label)]
    if model.parameters:
        goal, caption = KlDivergence(model, sample), make_sentence("Kullback–Leibler divergence")
        questions.append(
            Question(
                kinds.KL,
                caption,
                goal,
                auxiliary_symbols=tuple(goal.second_parameters.values()),
                symbol=goal.label,
            )
        )
    return (attach_sample(question, sample, model) for question in questions)
