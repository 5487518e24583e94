"""The minimum sample size at which a test has a requested power."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.equations import find_roots
from symstat.algebra.functions import STANDARD_NORMAL, Phi, Quantile
from symstat.algebra.simplify import simplify
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Question, Topic
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Step,
    make_equation,
    make_sentence,
    round_number,
)
from symstat.notation.annotation_nodes import Run
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.unbiased_cutoffs import solve_for_cutoffs
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.goal import BestTest
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.verification.hypothesis_tests import check_min_integer_size, check_min_sample_size

_MAX_SAMPLE_SIZE = 10**8


@record
class SampleSize(Goal[sp.Expr]):
    """The minimum sample size for the `requested` power; the size of each sample, if there are
    several.
    """

    problem: TestingProblem
    requested: sp.Expr
    at: tuple[tuple[sp.Symbol, sp.Expr], ...]

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_size_by_normal_quantile, derive_size_by_bisection)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        procedure = step.uses[0].value
        power, model = self.require_power(procedure), self.problem.model
        if procedure.unknowns:
            power = partial(self.compute_power, step.uses[0])
            return (check_min_integer_size(power, int(step.value), float(self.requested)),)
        return (
            check_min_sample_size(
                power, self.size, step.value, self.requested, model, step.conditions
            ),
        )

    @property
    def size(self) -> sp.Symbol:
        return self.problem.model.samples[0].size

    def substitute_point(self, formula: sp.Expr) -> sp.Expr:
        sizes = {sample.size: self.size for sample in self.problem.model.samples}
        return formula.subs(dict(self.at) | sizes, simultaneous=True)

    def require_power(self, procedure: HypothesisTest) -> sp.Expr:
        if procedure.power is None:
            raise DeclinedError("the power function was not found")
        return self.substitute_point(procedure.power)

    def compute_power(self, test: Step[HypothesisTest], size: int) -> float:
        """Return the power at `size` observations, after solving for any unknown cutoffs."""
        procedure, values = test.value, {self.size: size}
        if not all(evaluate(self.substitute_point(c), values) for c in test.conditions):
            return 0.0
        if procedure.unknowns:
            cutoff_formulas = {
                c: self.substitute_point(formula)
                for c, formula in procedure.cutoff_formulas.items()
            }
            values |= solve_for_cutoffs(
                self.substitute_point(procedure.equations[-1]),
                cutoff_formulas,
                self.problem.size,
                values,
            )
        return float(np.nan_to_num(evaluate(self.require_power(procedure), values)))

    def describe_scope(self) -> str:
        return " for each sample" if len(self.problem.model.samples) > 1 else ""

    @property
    def point_equations(self) -> list[Any]:
        return [make_equation(symbol, value) for symbol, value in self.at]


@rule("Sample size")
def derive_size_by_normal_quantile(goal: SampleSize, solver: Solver) -> Step[sp.Expr]:
    """A power Φ(a√n + b) reaches 1 − β when a√n + b is the normal quantile of 1 − β."""
    test, assumptions = solver(BestTest(goal.problem)), goal.problem.model.assumptions
    power, root = goal.require_power(test.value), sp.Dummy(positive=True)
    if len(terms := power.atoms(Phi)) != 1 or power not in (*terms, *(1 - t for t in terms)):
        raise NotApplicableError
    argument = terms.pop().args[0] * (1 if isinstance(power, Phi) else -1)
    z = Quantile(STANDARD_NORMAL, goal.requested)
    solutions = find_roots(
        simplify(argument.subs(goal.size, root**2), assumptions) - z, root, assumptions
    )
    if not solutions or len(solutions) > 1:
        raise NotApplicableError
    bound = simplify(solutions[0], assumptions) ** 2
    value = sp.ceiling(bound, evaluate=False)
    min_size = value if value.free_symbols else sp.Integer(int(evaluate(value, {})))
    decimal = () if bound.free_symbols else ("approx", round_number(float(evaluate(bound, {}))))
    lines = (
        make_sentence(
            "At {}, the power {} is {}. This is at least {} when",
            goal.point_equations,
            test,
            Phi(argument, evaluate=False),
            goal.requested,
        ),
        Chain(Run(argument, ">=", z), (("<=>", Run(goal.size, ">=", bound, *decimal)),)),
        make_sentence("So the smallest sample size{} is", goal.describe_scope()),
        replace(make_equation(goal.size, min_size, key=True), boxed=min_size.is_Integer),
    )
    side = goal.substitute_point(goal.problem.alternative)
    return Step(
        min_size,
        lines,
        assumptions.remove_implied_conditions([side])
        if side.is_Relational and side.func is not sp.Eq
        else (),
    )


@rule("Sample size")
def derive_size_by_bisection(goal: SampleSize, solver: Solver) -> Step[sp.Expr]:
    """The power of an optimal test increases with n, so bisection finds the least n."""
    test = solver(BestTest(goal.problem))
    procedure, power = test.value, goal.require_power(test.value)
    if free_symbols := list(
        sp.ordered(
            (power.free_symbols | goal.requested.free_symbols) - {goal.size, *procedure.unknowns}
        )
    ):
        raise DeclinedError("the sample size needs a number for {}: give it in --at", free_symbols)
    if procedure.unknowns and not procedure.cutoff_formulas:
        raise DeclinedError("the critical values were not found in a form that can be computed")

    power_at = partial(goal.compute_power, test)
    low, high, target_power = 0, 1, float(goal.requested)
    while power_at(high) < target_power:
        low, high = high, 2 * high
        if high > _MAX_SAMPLE_SIZE:
            raise DeclinedError(
                "no sample of up to {} observations has that power", _MAX_SAMPLE_SIZE
            )
    while high - low > 1:
        midpoint = (low + high) // 2
        low, high = (low, midpoint) if power_at(midpoint) >= target_power else (midpoint, high)
    steps = [
        make_sentence("{} at {}", round_number(power_at(k)), make_equation(goal.size, k))
        for k in (low, high)
        if k
    ]
    lines = (
        make_sentence(
            "At {}, the power {} increases with the sample size, and is {}. So the smallest "
            "sample size{} is",
            *(goal.point_equations, test, steps, goal.describe_scope()),
        ),
        replace(make_equation(goal.size, high, key=True), boxed=True),
    )
    return Step(sp.Integer(high), lines)


def build_sample_size_topic(
    problem: TestingProblem, target_power: sp.Expr, at: tuple[tuple[sp.Symbol, sp.Expr], ...]
) -> Topic:
    goal = SampleSize(problem, target_power, at)
    return Topic(
        "sample-size",
        make_sentence("Sample size"),
        (
            Question(
                kinds.SAMPLE_SIZE,
                make_sentence("Smallest sample size for power {}", target_power),
                goal,
            ),
        ),
        exercise=make_sentence(
            "How large a sample gives the test power {} at {}?", target_power, goal.point_equations
        ),
        hint=make_sentence("Write the power there as a function of the sample size."),
    )
