"""The hypotheses of a test as they are displayed, and probabilities under them."""

from __future__ import annotations

from collections.abc import Mapping

import sympy as sp

from symstat.algebra.display_nodes import Probability, Words, make_label
from symstat.builder.hypotheses import ParameterSubstitution, TestingProblem
from symstat.engine.solver import Solver
from symstat.engine.step import Chain, Step, make_sentence
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Spaced, Statement, Under, Values

NULL_LABEL, ALTERNATIVE_LABEL = (make_label("H", sub=[index]) for index in (0, 1))
P_VALUE_LABEL = make_label("p-value")
HYPOTHESES_RULE = "The hypotheses"

# The formulas of a step's value, each written in the names that the step defines.
ShortForms = dict[sp.Basic, sp.Basic]

_MAX_SUBSCRIPT_PARAMETERS = 2


def state_hypotheses(problem: TestingProblem, solver: Solver) -> None:
    """Display both hypotheses before the other premises of the current step."""
    hypotheses = Spaced(
        Statement(NULL_LABEL, problem.null),
        Words("against"),
        Statement(ALTERNATIVE_LABEL, problem.alternative),
    )
    lines = (make_sentence("At size {}, we test", problem.size), Chain(hypotheses, key=True))
    solver.use_step(Step(None, lines, rule=HYPOTHESES_RULE))


def make_null_probability(event: sp.Basic, null: ParameterSubstitution) -> sp.Expr:
    """Return the probability of `event` at `null`, the boundary of the null hypothesis."""
    (theta, value), *others = null.items()
    is_named = value.is_Symbol and value.name.startswith(theta.name)
    point = value if is_named else sp.Eq(theta, value, evaluate=False)
    return Under(Probability(event), NULL_LABEL if others else point)


def make_model_probability(event: sp.Basic, model: StatisticalModel) -> sp.Expr:
    """Return the probability of `event` at any value of the parameters."""
    if len(model.parameters) > _MAX_SUBSCRIPT_PARAMETERS:
        return Probability(event)
    return Under(Probability(event), Values(*model.parameters))


def substitute_statistic(expr: sp.Basic, names: Mapping[sp.Expr, sp.Expr]) -> sp.Basic:
    """Substitute `names` in `expr` without evaluating relations, absolute values or minima."""
    if not expr.has(*names):
        return expr
    if expr in names:
        return names[expr]
    args = [substitute_statistic(arg, names) for arg in expr.args]
    skip_evaluation = expr.is_Relational or isinstance(expr, sp.Abs | sp.Min)
    return expr.func(*args, evaluate=False) if skip_evaluation else expr.func(*args)
