"""The values, on one data set, of the unknowns that a result's equations define."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.sample import Observations
from symstat.builder.hypotheses import TestingProblem, restrict_model
from symstat.engine.result import Implicit, Nonexistent, Result
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.fitting.bracketing import iterate_roots, map_distances
from symstat.fitting.estimation import CheckedMaximum, describe_ties, estimate_on_data
from symstat.fitting.likelihood import get_likelihood
from symstat.fitting.statistics import DataFormulaEvaluator, evaluate_on_data
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.maximization import Array
from symstat.numeric.posterior import ImplicitUnknown
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.null_fit import require_null_solution
from symstat.theory.intervals.records import IntervalEstimate
from symstat.theory.likelihood import list_support_conditions
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood


@record
class NumericSolution:
    """The sample sizes and the unknowns. `unknown` is the answer if that has no other formula.

    The equations at `root_indices` hold at `values`. The others belong to a maximum of the
    likelihood, which may lie on the boundary and has passed `checks`. `number` is set if it is
    known more accurately than the formula gives it.
    """

    values: dict[sp.Symbol, Any]
    unknown: sp.Symbol | None = None
    root_indices: tuple[int, ...] = ()
    checks: tuple[Check, ...] = ()
    number: float | None = None
    remark: Sentence | None = None


class ImplicitResultSolver:
    """Solves the results of one plan on its data, and caches each solution for the final check."""

    def __init__(self, model: StatisticalModel, data: DataSet) -> None:
        self.model, self.data, self.sizes = model, data, compute_sample_sizes(model, data)
        self.by_name: dict[str, NumericSolution] = {}
        self._solver = Solver()
        self._derivations: dict[StatisticalModel, Step[Any] | None] = {}
        self._maxima: dict[StatisticalModel, CheckedMaximum | Nonexistent | DeclinedError] = {}

    def require_possible_data(self, result: Result) -> None:
        """Raise `InputError` if the support depends on the parameters and never contains the
        data.
        """
        if list_support_conditions(self.model):
            with suppress(DeclinedError):
                self._maximize_likelihood(self.model, result)

    def solve(self, result: Result) -> NumericSolution | None:
        """Return None if `result` depends on a symbol that the data do not determine."""
        answer, step = result.answer, result.step
        assert step is not None
        solution: NumericSolution | None = NumericSolution(self.sizes)
        if isinstance(answer, Implicit):
            implicit_unknown = getattr(step.value, "implicit_unknown", None)
            if isinstance(implicit_unknown, ImplicitUnknown):
                solution = self._solve_implicit_unknown(answer, implicit_unknown, step.value)
            else:
                solution = self._solve_equations(answer, result)
        elif self._is_statistic(answer) and self._find_derivation(self.model, step):
            solution = replace(self._require_maximum(self.model, result), values=self.sizes)
        if solution is not None:
            self.by_name[result.question.name] = solution
        return solution

    def _is_statistic(self, answer: Any) -> bool:
        formula = getattr(answer, "value", answer)
        return (
            isinstance(formula, sp.Expr)
            and formula.has(Observations)
            and formula.free_symbols <= set(self.sizes)
        )

    def _find_derivation(self, model: StatisticalModel, step: Step[Any]) -> Step[Any] | None:
        """Return the step, among `step` and those it builds on, that derives the MLE of `model`."""
        for candidate in _iterate_steps(step, set()):
            estimate = candidate.value
            if isinstance(estimate, MleSolution):
                formulas = sp.Tuple(*estimate.values.values(), *estimate.equations)
                variables = {o.variables[0] for o in formulas.atoms(Observations)}
                parameters = {*estimate.values, *estimate.unknowns}
                if parameters == set(model.parameters) and variables <= set(self.data):
                    return candidate
        return None

    def _get_derivation(self, model: StatisticalModel, result: Result) -> Step[Any] | None:
        if model not in self._derivations:
            assert result.step is not None
            used_derivation = self._find_derivation(model, result.step)
            self._derivations[model] = used_derivation or self._solver.try_solve(
                MaximumLikelihood(model)
            )
        return self._derivations[model]

    def _maximize_likelihood(
        self, model: StatisticalModel, result: Result
    ) -> CheckedMaximum | Nonexistent | None:
        """Return None if the density has a constant without a value."""
        symbols = set().union(*(sample.family.free_symbols for sample in model.factors))
        for condition in filter(model.has_parameter, model.assumptions.conditions):
            symbols |= condition.free_symbols
        if not model.parameters or not symbols <= {*model.parameters, *self.sizes, *self.data}:
            return None
        if (derivation := self._get_derivation(model, result)) is None:
            raise DeclinedError("no maximum likelihood estimate was found to start from")
        if isinstance(derivation.value, Nonexistent):
            return derivation.value
        if model not in self._maxima:
            try:
                self._maxima[model] = estimate_on_data(model, derivation, self.data)
            except DeclinedError as declined:
                self._maxima[model] = declined
        if isinstance(outcome := self._maxima[model], DeclinedError):
            raise outcome
        return outcome

    def _require_maximum(self, model: StatisticalModel, result: Result) -> NumericSolution:
        checked = self._maximize_likelihood(model, result)
        if isinstance(checked, Nonexistent):
            raise DeclinedError("{}", checked.reason)
        if checked is None:
            return NumericSolution(self.sizes)
        values, remark = self.sizes | checked.maximum.values, describe_ties(checked.maximum)
        return NumericSolution(values, checks=(checked.check,), remark=remark)

    def _solve_implicit_unknown(
        self, answer: Implicit, implicit_unknown: ImplicitUnknown, limits: Any
    ) -> NumericSolution | None:
        if not implicit_unknown.equation.free_symbols <= {implicit_unknown.unknown, *self.sizes}:
            return None
        values = self.sizes | {
            implicit_unknown.unknown: implicit_unknown.solve_numerically(self.sizes, self.data)
        }
        if endpoint_symbols := getattr(limits, "endpoint_symbols", ()):
            endpoints = zip(endpoint_symbols, limits.endpoints, strict=True)
            values |= {
                symbol: evaluate_on_data(endpoint, values, self.data)
                for symbol, endpoint in endpoints
            }
        return NumericSolution(values, root_indices=tuple(range(len(answer.equations))))

    def _solve_equations(self, answer: Implicit, result: Result) -> NumericSolution | None:
        model, question = self.model, result.question
        unknowns = sp.Tuple(*answer.equations).free_symbols - set(self.sizes)
        if not unknowns.isdisjoint(model.known):
            return None
        if isinstance(problem := getattr(question.goal, "problem", None), TestingProblem):
            return self._solve_fits(answer, problem, result)
        parameters = [theta for theta in model.parameters if theta in unknowns]
        if unknowns != set(parameters):
            return None
        named = [t for t in model.parameters if question.is_about(t)]
        candidates = [theta for theta in named if theta in unknowns] or parameters
        unknown = candidates[0] if len(candidates) == 1 else None
        is_mle = question.kind == kinds.MLE
        if is_mle or self._starts_with_likelihood_equations(answer, result):
            fit = self._require_maximum(model, result)
            number = fit.values.get(named[0]) if is_mle and named else None
            return replace(fit, unknown=unknown, number=number)
        if len(parameters) != len(answer.equations):
            return None
        start = self._find_start(result)
        if len(parameters) > 1:
            solution = self._solve_system(answer, parameters, start)
        else:
            solution = self._solve_scalar(answer, parameters[0], start, result)
        return replace(solution, unknown=unknown)

    def _starts_with_likelihood_equations(self, answer: Implicit, result: Result) -> bool:
        assert result.step is not None
        derivation = self._find_derivation(self.model, result.step)
        equations = derivation.value.equations if derivation else ()
        return bool(equations) and answer.equations[: len(equations)] == equations

    def _solve_fits(
        self, answer: Implicit, problem: TestingProblem, result: Result
    ) -> NumericSolution | None:
        """Return the maxima that a test statistic needs, with and without the null hypothesis."""
        model, solution = self.model, NumericSolution(self.sizes)
        if self._starts_with_likelihood_equations(answer, result):
            solution = self._require_maximum(model, result)
        remaining = sp.Tuple(*answer.equations).free_symbols - set(solution.values)
        if not remaining:
            return solution
        assert result.step is not None
        if not getattr(result.step.value, "fits", ()):
            return None
        null_fit = self._require_maximum(
            restrict_model(model, require_null_solution(problem)), result
        )
        by_name = {symbol.name: value for symbol, value in null_fit.values.items()}
        values = {u: by_name.get(u.name, by_name.get(u.name.removesuffix("_0"))) for u in remaining}
        if None in values.values():
            return None
        return NumericSolution(solution.values | values, checks=solution.checks + null_fit.checks)

    def _find_start(self, result: Result) -> dict[sp.Symbol, float]:
        """Return the maximum likelihood estimate, from which another root is sought."""
        start = self._require_maximum(self.model, result).values
        if not set(self.model.parameters) <= set(start):
            raise DeclinedError("a constant of the model has no value")
        return start

    def _solve_system(
        self, answer: Implicit, unknowns: list[sp.Symbol], start: dict[sp.Symbol, float]
    ) -> NumericSolution:
        from scipy.optimize import root

        formulas = DataFormulaEvaluator(answer.equations, self.data)

        def assign_unknowns(point: Array) -> dict[sp.Symbol, Any]:
            return self.sizes | dict(zip(unknowns, map(float, point), strict=True))

        solved = root(
            lambda p: formulas(assign_unknowns(p)), [start[u] for u in unknowns], tol=1e-12
        )
        values = assign_unknowns(solved.x)
        if not (np.abs(solved.fun).max() < 1e-6 or solved.success) or not self._is_allowed(values):
            raise DeclinedError("no solution of the equations was found in the range")
        return NumericSolution(values, root_indices=tuple(range(len(unknowns))))

    def _is_allowed(self, values: dict[sp.Symbol, Any]) -> bool:
        return bool(satisfies_conditions(self.model.assumptions.conditions, values))

    def _solve_scalar(
        self, answer: Implicit, theta: sp.Symbol, start: dict[sp.Symbol, float], result: Result
    ) -> NumericSolution:
        """Return the root nearest to `start`. An interval without one extends to the endpoint."""
        assert result.step is not None
        formula, center = DataFormulaEvaluator(answer.equations, self.data), start[theta]
        interval = result.step.value if isinstance(result.step.value, IntervalEstimate) else None
        likelihood = get_likelihood(self.model, self.data)

        def compute_residual(value: float) -> float:
            # The distribution function of a statistic is derived only on the support.
            point = likelihood.to_point(start | {theta: value})
            if (
                interval
                and list_support_conditions(self.model)
                and likelihood.evaluate_at(point) == -np.inf
            ):
                return np.nan
            return float(formula(self.sizes | {theta: value})[0])

        bounds = self.model.assumptions.compute_bounds(theta)
        endpoints = [
            float(bound) if bound.is_number else side * np.inf
            for bound, side in ((bounds.low, -1), (bounds.high, 1))
        ]
        if _is_upper_limit_of_parameter(result, answer, theta, start):
            endpoints.reverse()
        distances = (abs(center) or 1) * 2.0 ** np.arange(-40, 50)
        for endpoint in (endpoint for endpoint in endpoints if endpoint != center):
            points = map_distances(center, endpoint, distances)
            for zero in iterate_roots(compute_residual, center, points):
                if interval or self._is_allowed(self.sizes | {theta: zero}):
                    return NumericSolution(self.sizes | {theta: zero}, root_indices=(0,))
        if interval and interval.covers is not None and np.isfinite(endpoints[0]):
            values = self.sizes | {theta: endpoints[0]}
            inside = {theta: map_distances(endpoints[0], endpoints[1], np.array(1e-9))}
            if evaluate(interval.covers, values | inside, self.data):
                text = "the values at this endpoint of the range pass the test that is inverted"
                remark = make_sentence(
                    "the equation has no root in the range, so the limit is its endpoint"
                )
                return NumericSolution(
                    values, checks=(Check("numeric", make_sentence(text)),), remark=remark
                )
        raise DeclinedError("no root of the equation was found in the range")


def _is_upper_limit_of_parameter(
    result: Result, answer: Implicit, theta: sp.Symbol, start: dict[sp.Symbol, float]
) -> bool:
    """Return whether `result` is the limit of an interval at which `theta` is largest."""
    target = theta if answer.value is None else answer.value
    is_decreasing = bool(target.diff(theta).subs(start).is_negative)
    return (result.question.kind == kinds.UPPER) != is_decreasing


def _iterate_steps(step: Step[Any], visited: set[Step[Any]]) -> Iterator[Step[Any]]:
    if step not in visited:
        visited.add(step)
        yield step
        for used in step.uses:
            yield from _iterate_steps(used, visited)
