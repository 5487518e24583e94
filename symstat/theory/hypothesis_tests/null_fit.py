"""The maximum of the likelihood under a null hypothesis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Partial, Tilde, make_label
from symstat.algebra.simplify import simplify, simplify_sample_sums
from symstat.builder.hypotheses import (
    ParameterSubstitution,
    TestingProblem,
    find_alternative_side,
    restrict_model,
    solve_null_constraints,
)
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Observed
from symstat.probability.exponential_form import make_vector
from symstat.records import record
from symstat.theory.hypothesis_tests.statements import NULL_LABEL
from symstat.theory.likelihood import LogLikelihood
from symstat.theory.mle.domain import find_domain_conditions
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.verification.numeric_equality import is_verified_identity


@record
class ParameterFit:
    """A value for every parameter, in terms of the data and any `unknowns`, defined by
    `equations`.
    """

    values: ParameterSubstitution
    unknowns: tuple[sp.Symbol, ...] = ()
    equations: tuple[sp.Expr, ...] = ()

    def __call__(self, expr: sp.Expr) -> sp.Expr:
        return expr.subs(self.values, simultaneous=True)

    def convert_to_implicit(self) -> ParameterFit:
        """Turn each parameter whose formula contains an unknown into an unknown too, for
        readability.
        """
        dependent = {
            theta: value
            for theta, value in self.values.items()
            if theta not in self.unknowns and value.has(*self.unknowns)
        }
        return ParameterFit(
            self.values | {theta: theta for theta in dependent},
            (*self.unknowns, *dependent),
            (*self.equations, *(theta - value for theta, value in dependent.items())),
        )


def convert_estimate_to_fit(estimate: Any, model: StatisticalModel) -> ParameterFit:
    if not isinstance(estimate, MleSolution):
        raise DeclinedError("the likelihood has no maximum: {}", estimate.reason)
    values = {theta: estimate.values.get(theta, theta) for theta in model.parameters}
    return ParameterFit(values, estimate.unknowns, estimate.equations)


@record
class NullFit(Goal[ParameterFit]):
    """The maximum of the likelihood under the null hypothesis, or on its boundary."""

    problem: TestingProblem

    def list_rules(self) -> Sequence[Rule[Any, ParameterFit]]:
        return (derive_null_fit_by_substitution,)

    def check(self, step: Step[ParameterFit]) -> Sequence[Check]:
        return step.checks_of_uses


@rule("The fit under the null hypothesis")
def derive_null_fit_by_substitution(goal: NullFit, solver: Solver) -> Step[ParameterFit]:
    """Solving the constraints for some parameters leaves a model in the rest."""
    model, null = goal.problem.model, require_null_solution(goal.problem)
    null_model = restrict_model(model, null)
    if not null_model.parameters:
        return Step(ParameterFit(null))
    squares = _find_square_substitution(null, null_model)
    if squares:
        roots = (square.base for square in squares.values())
        null_model = restrict_model(
            replace(null_model, parameters=(*null_model.parameters, *roots)), squares
        )
        null = {theta: value.subs(squares) for theta, value in null.items()} | squares
    substituted = [make_equation(theta, value) for theta, value in null.items()]
    fitted = solver.require_step(MaximumLikelihood(null_model))
    inner = convert_estimate_to_fit(fitted.value, null_model)
    values = {p: simplify(inner(null.get(p, p)), model.domain) for p in model.parameters}
    boundary = (
        make_sentence("Under {}, or on its boundary, ", NULL_LABEL)
        if find_alternative_side(goal.problem) and not isinstance(goal.problem.null, sp.Eq)
        else make_sentence("Under {}, ", NULL_LABEL)
    )
    lines = _explain_score_equations(null_model, inner, solver)
    if lines:
        solver.use_value(fitted)
        lines.insert(0, make_sentence("{}{}, and the log-likelihood is", boundary, substituted))
    else:
        intro = make_sentence("{}{}. Maximize the likelihood of that model.", boundary, substituted)
        solver.use_step(Step(None, (intro,), rule="The null model"))
        solver.use_step(fitted)
    tildes = {theta: Tilde(theta) for theta in inner.unknowns}
    explicit = {Tilde(p): value.xreplace(tildes) for p, value in values.items() if p not in tildes}
    lines += [
        make_sentence("With that solution," if tildes else "So the restricted estimates are"),
        make_equation(make_vector(list(explicit)), make_vector(list(explicit.values())), key=True),
    ]
    stated_already = {condition.args[0] for condition in fitted.conditions}
    conditions = find_domain_conditions(values.values(), null_model, stated_already)
    return Step(replace(inner, values=values), tuple(lines), conditions, random=True)


def _explain_score_equations(
    null_model: StatisticalModel, fit: ParameterFit, solver: Solver
) -> list[Line]:
    """Return the restricted log-likelihood and its score equations; empty unless `fit` solves
    them.
    """
    loglikelihood = solver.try_solve(LogLikelihood(null_model))
    if loglikelihood is None or loglikelihood.value.has(sp.Abs, sp.Piecewise, sp.Max, sp.Min):
        return []
    label = make_label("loglikelihood", *null_model.parameters, sub=[0])
    lines: list[Line] = [make_equation(label, Observed(loglikelihood.value))]
    if fit.unknowns:
        tildes = {theta: Tilde(theta) for theta in fit.unknowns}
        return [
            *lines,
            make_sentence("Its score equations have no closed-form solution, and reduce to"),
            *(make_equation(equation.xreplace(tildes), 0) for equation in fit.equations),
        ]
    scores = {theta: loglikelihood.value.diff(theta) for theta in null_model.parameters}
    residuals = [simplify_sample_sums(fit(u), null_model.domain) for u in scores.values()]
    if not all(r == 0 or is_verified_identity(r + 1, sp.S.One, null_model) for r in residuals):
        return []
    return [
        *lines,
        make_sentence("Its maximum is at the solution of"),
        *(
            make_equation(Partial(make_label("loglikelihood", sub=[0]), theta), Observed(score), 0)
            for theta, score in scores.items()
        ),
    ]


def _find_square_substitution(
    null: ParameterSubstitution, model: StatisticalModel
) -> ParameterSubstitution:
    """Return a substitution that writes a parameter left under a square root as a square."""
    powers = sp.ordered(sp.Tuple(*null.values()).atoms(sp.Pow))
    rooted = (p.base for p in powers if p.exp == sp.S.Half and p.base in model.parameters)
    return {
        theta: model.create_unique_symbol("s", "r", positive=True) ** 2
        for theta in islice(rooted, 1)
    }


def require_null_solution(problem: TestingProblem) -> ParameterSubstitution:
    solutions = solve_null_constraints(problem)
    equalities = all(isinstance(c, sp.Eq) for c in problem.constraints)
    if not equalities and find_alternative_side(problem) is None:
        raise DeclinedError(
            "a large-sample test needs equations, or one inequality, as its null hypothesis"
        )
    if len(solutions) != 1:
        raise DeclinedError(
            "the constraints {} were not solved for one branch", problem.constraints
        )
    return solutions[0]
