"""Comparison of estimators: optimal constant, dominance, maximum risk, relative efficiency."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.display_nodes import Partial, make_label
from symstat.algebra.monotonicity import evaluate_at_endpoints
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.maximization.context import MaximizationContext
from symstat.calculus.maximization.maximize import (
    maximize,
)
from symstat.calculus.maximization.supremum import compute_supremum
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.records import record
from symstat.theory.estimators.accuracy import (
    EstimatorRisk,
    get_inherited_checks,
    simplify_under_conditions,
)
from symstat.theory.estimators.dominance import (
    CROSSING_SIZE_OFFSETS,
    SMALL_SIZE_COUNT,
    RatedEstimator,
    choose_sample_sizes,
    explain_pairs,
    find_dominance_conditions,
)
from symstat.theory.estimators.mean import MeanValue, require_finite
from symstat.verification.numeric_equality import check_combination
from symstat.verification.risks import (
    check_least_risk,
    check_optimal_constant,
    check_supremum,
    check_unbounded,
    find_point_where_larger,
)


@record
class EstimatorComparison:
    """Estimators compared under one loss. `free_constants` are constants in them to be
    optimized.
    """

    model: StatisticalModel
    statistics: tuple[sp.Expr, ...]
    loss: Loss
    free_constants: tuple[sp.Symbol, ...] = ()

    def make_risk_label(self, k: int) -> sp.Expr:
        return make_label("R", sub=[k + 1])

    def build_risk_goal(self, k: int) -> EstimatorRisk:
        return EstimatorRisk(self.model, self.statistics[k], self.loss, k + 1)

    def list_constants(self, k: int) -> list[sp.Symbol]:
        return [c for c in self.free_constants if self.statistics[k].has(c)]

    def solve_statistic(self, k: int, solver: Solver) -> sp.Expr:
        """Return estimator `k`, at the optimal value of its constant if it has one."""
        optimum = solver.try_solve(OptimalConstant(self, k)) if self.list_constants(k) else None
        if optimum is None or isinstance(optimum.value, Nonexistent):
            return self.statistics[k]
        return self.statistics[k].xreplace({self.list_constants(k)[0]: optimum.value[0]})

    def solve_minimum_risk(self, k: int, solver: Solver) -> Step[MeanValue]:
        """Return the risk of estimator `k`, at the optimal value of its constant if it has one."""
        if not self.list_constants(k):
            return solver(self.build_risk_goal(k))
        optimum = solver(OptimalConstant(self, k))
        if isinstance(optimum.value, Nonexistent):
            raise DeclinedError("{}", optimum.value.reason)
        return Step(optimum.value[1], optimum.lines, optimum.conditions)


def _collect_assumptions(model: StatisticalModel, steps: Sequence[Step[Any]]) -> Assumptions:
    return model.assumptions.add_conditions(
        *(condition for step in steps for condition in step.conditions)
    )


@record
class _ComparedEstimatorGoal(Goal[Any]):
    comparison: EstimatorComparison
    index: int


class OptimalConstant(_ComparedEstimatorGoal):
    """The value of the constant that has the least risk at all parameters, and that risk."""

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_constant_by_minimization,)

    def check(self, step: Step[Any]) -> Sequence[Check]:
        return ()


@rule("The constant of least risk")
def derive_constant_by_minimization(goal: OptimalConstant, solver: Solver) -> Step[Any]:
    """A risk whose derivative in a constant changes sign once, from negative to positive, is least
    there.
    """
    comparison, model = goal.comparison, goal.comparison.model
    c, *others = comparison.list_constants(goal.index)
    if others:
        raise DeclinedError("only one free constant in an estimator is chosen")
    risk = solver(comparison.build_risk_goal(goal.index))
    assumptions = _collect_assumptions(model, [risk])
    derivative = simplify(require_finite(risk).diff(c), assumptions)
    optimum = maximize(
        -require_finite(risk),
        c,
        assumptions.compute_bounds(c),
        MaximizationContext(assumptions, assumptions),
    )
    if optimum is None or optimum.location != optimum.root or optimum.conditions:
        raise DeclinedError("the risk was not shown to have a single minimum in {}", c)
    minimizer = optimum.location
    minimum_risk = simplify(require_finite(risk).subs(c, minimizer), assumptions)
    check = check_optimal_constant(require_finite(risk), c, minimizer, assumptions)
    name = comparison.make_risk_label(goal.index)
    lines: list[Line] = [
        make_sentence("Differentiate the risk {} in {}:", risk, c),
        make_equation(Partial(name, c), derivative),
    ]
    if model.has_parameter(minimizer):
        reason = make_sentence(
            "the best value, {}, depends on the parameters", make_equation(c, minimizer)
        )
        return Step(
            Nonexistent(reason),
            (*lines, make_sentence("No constant is best everywhere: {}.", reason)),
            checks=(check,),
        )
    lines += [
        make_sentence(
            "This changes from negative to positive at {}, whatever the parameters. So the risk is "
            "smallest there, with",
            make_equation(c, minimizer),
        ),
        make_equation(name, minimum_risk, key=True),
    ]
    return Step((minimizer, minimum_risk), tuple(lines), checks=(check,))


class RelativeEfficiency(_ComparedEstimatorGoal):
    """The risk of the first estimator over that of this one."""

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_efficiency_from_risks,)

    def check(self, step: Step[Any]) -> Sequence[Check]:
        first, risk_k = (_get_risk(used) for used in (step.uses[0], step.uses[-1]))
        return check_combination(
            step, first / risk_k, self.comparison.model, get_inherited_checks(step)
        )


def _get_risk(step: Step[Any]) -> sp.Expr:
    """Return the risk in a step of `EstimatorRisk` or of `OptimalConstant`."""
    return step.value[1] if isinstance(step.value, tuple) else step.value


@rule("Relative efficiency")
def derive_efficiency_from_risks(goal: RelativeEfficiency, solver: Solver) -> Step[MeanValue]:
    """The efficiency of one estimator relative to another is the inverse ratio of their risks."""
    comparison, k = goal.comparison, goal.index
    risks = [comparison.solve_minimum_risk(j, solver) for j in (0, k)]
    if require_finite(risks[1]) == 0:
        raise DeclinedError("its risk is zero")
    value = simplify_under_conditions(
        require_finite(risks[0]) / require_finite(risks[1]), comparison.model, risks
    )
    ratio = make_equation(comparison.make_risk_label(0) / comparison.make_risk_label(k), value)
    statistics = (comparison.solve_statistic(j, solver) for j in (k, 0))
    line = make_sentence("The efficiency of {} relative to {} is {}.", *statistics, ratio)
    return Step(value, (line,), random=True)


class MaximumRisk(_ComparedEstimatorGoal):
    """The supremum of the risk over the parameters."""

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_maximum_risk,)

    def check(self, step: Step[Any]) -> Sequence[Check]:
        if step.checks:
            return ()
        return check_combination(
            step, _get_risk(step.uses[0]), self.comparison.model, get_inherited_checks(step)
        )


@rule("Maximum risk")
def derive_maximum_risk(goal: MaximumRisk, solver: Solver) -> Step[MeanValue]:
    """A smooth function of one parameter is largest at a stationary point or toward an
    endpoint.
    """
    model, name = goal.comparison.model, goal.comparison.make_risk_label(goal.index)
    step = goal.comparison.solve_minimum_risk(goal.index, solver)
    risk, assumptions = require_finite(step), _collect_assumptions(model, [step])
    risk_parameters = [theta for theta in model.parameters if risk.has(theta)]
    if not risk_parameters:
        return Step(
            risk, (make_sentence("The risk {} is the same at all values of the parameters.", name),)
        )
    space = ParameterSpace(model.parameters, assumptions)
    for theta in filter(space.is_uncoupled, risk_parameters):
        for bounds in space.list_components(theta) or ():
            if unbounded := _prove_risk_unbounded(name, risk, theta, bounds, assumptions):
                return unbounded
    theta = risk_parameters[0]
    components = space.list_components(theta) if space.is_uncoupled(theta) else None
    if len(risk_parameters) > 1 or not components:
        raise DeclinedError("the maximum is found only over intervals of one parameter")
    supremum, stationary = compute_supremum(risk, theta, components, assumptions)
    deficits = {r: simplify(supremum - risk.subs(theta, r), assumptions) for r in stationary}
    maximizers = [r for r, deficit in deficits.items() if deficit == 0]
    if space.list_values(theta):
        location = make_sentence("at one of the values of {}", theta)
    elif maximizers:
        location = make_sentence("at {}", [make_equation(theta, r) for r in maximizers])
    else:
        location = make_sentence("toward an endpoint of the range of {}", theta)
    maximum = make_equation(make_label("sup", name), supremum)
    line = make_sentence("The risk {} is largest {}, with {}.", name, location, maximum)
    if not (maximizers or all(map(assumptions.is_positive, deficits.values()))):
        text = "Comparing the stationary points of {} with the endpoints gives {}."
        line = make_sentence(text, name, maximum)
    return Step(supremum, (line,), checks=(check_supremum(risk, theta, supremum, assumptions),))


def _prove_risk_unbounded(
    name: sp.Expr, risk: sp.Expr, theta: sp.Symbol, bounds: Bounds, assumptions: Assumptions
) -> Step[MeanValue] | None:
    """Return the proof that `risk` tends to infinity at an endpoint of `bounds`, if it does."""
    limits = evaluate_at_endpoints(risk, theta, bounds, assumptions)
    for endpoint, side, value in zip((bounds.low, bounds.high), (1, -1), limits, strict=True):
        if value == sp.oo and (endpoint.is_infinite or not theta.is_integer):
            reason = make_sentence(
                "the risk grows without bound as {}", make_relation(theta, "->", endpoint)
            )
            check = check_unbounded(risk, theta, endpoint, side, assumptions)
            line = make_sentence("There is no maximum of {}: {}.", name, reason)
            return Step(Nonexistent(reason), (line,), checks=(check,))
    return None


@record
class DominantEstimator(Goal[str | Nonexistent]):
    """The number of the estimator that dominates all the others."""

    comparison: EstimatorComparison

    def list_rules(self) -> Sequence[Rule[Any, str | Nonexistent]]:
        return (prove_dominance_by_difference, refute_dominance_by_crossing)

    def check(self, step: Step[str | Nonexistent]) -> Sequence[Check]:
        # Each rule confirms the inequalities that it states.
        return ()

    def solve_risks(self, solver: Solver) -> tuple[list[RatedEstimator], Assumptions]:
        comparison = self.comparison
        steps = [
            comparison.solve_minimum_risk(k, solver) for k in range(len(comparison.statistics))
        ]
        estimators = [
            RatedEstimator(
                comparison.solve_statistic(k, solver),
                comparison.make_risk_label(k),
                require_finite(step),
            )
            for k, step in enumerate(steps)
        ]
        return estimators, _collect_assumptions(comparison.model, steps)


@rule("Dominance")
def prove_dominance_by_difference(
    goal: DominantEstimator, solver: Solver
) -> Step[str | Nonexistent]:
    """An estimator dominates another if its risk is nowhere larger and somewhere smaller.

    Where that fails only in the smallest samples, the size from which it holds is a condition.
    """
    (estimators, assumptions), model = goal.solve_risks(solver), goal.comparison.model
    risks = [estimator.risk for estimator in estimators]
    others = [risks[:k] + risks[k + 1 :] for k in range(len(risks))]
    differences = [
        [simplify(other - risk, assumptions) for other in others[k]] for k, risk in enumerate(risks)
    ]
    for offset, k in product(range(SMALL_SIZE_COUNT), range(len(risks))):
        conditions = find_dominance_conditions(differences[k], model, assumptions, offset)
        if conditions is not None:
            check = check_least_risk(others[k], risks[k], assumptions.add_conditions(*conditions))
            statistic = estimators[k].statistic
            lines = list(explain_pairs(estimators, model, assumptions))
            if len(risks) > 2:
                lines.append(make_sentence("So {} dominates all the others.", statistic))
            return Step(
                str(k + 1), tuple(lines), conditions, True, abridged=statistic, checks=(check,)
            )
    raise NotApplicableError


@rule("Risks that cross")
def refute_dominance_by_crossing(
    goal: DominantEstimator, solver: Solver
) -> Step[str | Nonexistent]:
    """No estimator dominates if, for each, another has a smaller risk somewhere or the same risk.

    The size is no parameter: the risks must cross within one size, a small one and a large one.
    """
    (estimators, assumptions), model = goal.solve_risks(solver), goal.comparison.model
    risks = [estimator.risk for estimator in estimators]
    for offset, (k, risk) in product(CROSSING_SIZE_OFFSETS, enumerate(risks)):
        sizes = choose_sample_sizes(model, assumptions, offset)
        if not any(
            is_zero(risk - other, assumptions)
            or find_point_where_larger(risk, other, assumptions, sizes)
            for other in risks[:k] + risks[k + 1 :]
        ):
            raise DeclinedError("the sign of the difference of the risks was not found")
    lines = list(explain_pairs(estimators, model, assumptions))
    if len(risks) > 2:
        lines.append(make_sentence("So no estimator dominates all the others."))
    reason = make_sentence("no estimator dominates all the others")
    check = Check("numeric", make_sentence("each inequality was evaluated numerically"))
    return Step(Nonexistent(reason), tuple(lines), random=True, checks=(check,))
