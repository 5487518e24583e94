"""The risk of a Bayes rule at each value of the parameters, and whether it is minimax."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.equations import solve_system
from symstat.algebra.simplify import is_zero, simplify
from symstat.builder.hypotheses import substitute_in_assumptions
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel
from symstat.probability.moments import solve_inline
from symstat.records import record
from symstat.theory.bayes.decisions import BayesDecision, require_bayes_decision
from symstat.theory.bayes.kernel import list_data_statistics
from symstat.theory.bayes.labels import (
    make_rule_label,
)
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.summaries import PosteriorGoal
from symstat.verification.numeric_equality import check_equal


@record
class BayesRuleRisk(PosteriorGoal[sp.Expr]):
    """The mean loss of the Bayes rule when the parameters are fixed."""

    loss: Loss

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_risk_from_estimator,)

    def verify_value(self, update: BayesUpdate, value: sp.Expr, conditions: Any) -> Sequence[Check]:
        # The step is that of the estimator's risk, and carries its checks.
        return ()


@record
class Minimaxity(PosteriorGoal[bool]):
    """That the Bayes rule is minimax, under conditions on the prior if need be."""

    loss: Loss

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (prove_minimax_by_constant_risk,)

    def verify_value(self, update: BayesUpdate, value: bool, conditions: Any) -> Sequence[Check]:
        # The rule attaches the check, which needs the risk.
        return ()


def _solve_decision(
    goal: BayesRuleRisk | Minimaxity, solver: Solver
) -> tuple[BayesUpdate, Step[BayesDecision]]:
    update = goal.solve_posterior(solver).value
    step = require_bayes_decision(goal.problem, goal.loss, solver)
    if any(
        list_data_statistics(condition, update.distribution.model) for condition in step.conditions
    ):
        raise DeclinedError("the Bayes estimator was found for some samples only")
    return update, step


@rule("Risk of the Bayes rule")
def derive_risk_from_estimator(goal: BayesRuleRisk, solver: Solver) -> Step[sp.Expr | Nonexistent]:
    """With the parameters fixed, a Bayes rule is a statistic like any other."""
    from symstat.theory.estimators import accuracy

    update, decision = _solve_decision(goal, solver)
    model = update.distribution.model
    step = solve_inline(accuracy.EstimatorRisk(model, decision.value.estimator, goal.loss), solver)
    intro = make_sentence(
        "The risk of {} is its expected loss over the data, for fixed {}.",
        make_rule_label(goal.problem, goal.loss.target),
        model.parameters,
    )
    return replace(step, lines=(intro, *step.lines))


@rule("A Bayes rule with constant risk is minimax")
def prove_minimax_by_constant_risk(goal: Minimaxity, solver: Solver) -> Step[bool | Nonexistent]:
    """No rule has a greatest risk below the Bayes risk, which a constant risk attains."""
    update, decision = _solve_decision(goal, solver)
    model = update.distribution.model
    if update.prior.distribution is None:
        raise DeclinedError("a constant risk proves minimaxity only under a proper prior")
    risk = solver(BayesRuleRisk(goal.problem, goal.loss))
    if isinstance(risk.value, Nonexistent):
        return Step(risk.value, routine=True)
    hyperparameters = _find_equalizer_hyperparameters(risk.value, update.prior.density, model)
    if hyperparameters is None:
        raise DeclinedError("no prior of this form was found that makes the risk constant")
    prior_assumptions = substitute_in_assumptions(
        update.prior.model.constant_assumptions, hyperparameters
    )
    if any(model.constant_assumptions.decide(c) is False for c in prior_assumptions.conditions):
        values = [make_equation(symbol, value) for symbol, value in hyperparameters.items()]
        raise DeclinedError("the risk is constant only if {}, which the prior excludes", values)
    constant = simplify(risk.value.xreplace(hyperparameters), model.assumptions)
    if model.has_parameter(constant):
        raise DeclinedError("the risk was not shown to be constant")
    claim = make_sentence("that the risk is constant")
    constant_check = check_equal(risk.value.xreplace(hyperparameters), constant, model, claim=claim)
    equalities = tuple(sp.Eq(symbol, value) for symbol, value in hyperparameters.items())
    admissible = model.constant_assumptions.remove_implied_conditions(prior_assumptions.conditions)
    prefix = make_sentence("When {}, the", equalities) if equalities else "The"
    lines = (
        make_sentence(
            "{} risk {} has the constant value {}. It then equals the Bayes risk, which is a lower "
            "bound on the maximum risk of every estimator, so a minimax estimator is",
            prefix,
            risk,
            constant,
        ),
        make_equation(
            make_rule_label(goal.problem, goal.loss.target),
            simplify(decision.value.estimator.xreplace(hyperparameters), model.domain),
            key=True,
        ),
    )
    return Step(True, lines, (*equalities, *admissible), checks=(constant_check,))


def _find_equalizer_hyperparameters(
    risk: sp.Expr, prior: sp.Expr, model: StatisticalModel
) -> dict[sp.Symbol, sp.Expr] | None:
    """Return hyperparameter values that make `risk` constant in the parameters, or None."""
    derivatives = [simplify(risk.diff(theta), model.assumptions) for theta in model.parameters]
    numerators = [
        sp.numer(sp.together(derivative)) for derivative in derivatives if derivative != 0
    ]
    if not numerators:
        return {}
    if not all(numerator.is_polynomial(*model.parameters) for numerator in numerators):
        return None
    equations = [
        c for numerator in numerators for c in sp.Poly(numerator, *model.parameters).coeffs()
    ]
    family_symbols = set().union(*(sample.family.free_symbols for sample in model.factors))
    unknowns = [s for s in model.known if s in prior.free_symbols - family_symbols][
        : len(equations)
    ]
    for solution in solve_system(equations[: len(unknowns)], unknowns, model.assumptions) or ():
        if all(is_zero(equation.xreplace(solution), model.assumptions) for equation in equations):
            return {
                symbol: simplify(value, model.assumptions) for symbol, value in solution.items()
            }
    return None
