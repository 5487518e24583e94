"""Fitting a model to data, on the derived formulas."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Hat, Words, make_label
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.engine.result import Implicit, Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Sentence, Step, make_relation, make_sentence
from symstat.fitting.estimation import describe_ties, estimate_on_data
from symstat.fitting.implicit import NumericSolution
from symstat.fitting.likelihood import (
    check_loglikelihood_value,
    check_maximum_on_data,
    get_likelihood,
)
from symstat.fitting.number_checks import check_solution
from symstat.fitting.numeric_mle import LikelihoodMaximum
from symstat.fitting.reevaluation import check_formula_value
from symstat.fitting.result_numbers import NumericResult
from symstat.fitting.statistics import evaluate_on_data
from symstat.io.load import DataSet, compute_sample_sizes
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.rounding import choose_rounding_relation
from symstat.theory.bayes.kernel import list_data_statistics
from symstat.theory.likelihood import build_loglikelihood
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.goal import MaximumLikelihood, refute_mle_by_singularity
from symstat.theory.mle.topic import evaluate_target_at_mle

_MAX_OBSERVED_STATISTICS = 6

T = TypeVar("T")
NumberOutcome: TypeAlias = NumericResult | Nonexistent


@record
class FitRequest:
    """A model and its data. With `local`, an unbounded likelihood gives a local maximum."""

    model: StatisticalModel
    data: DataSet
    local: bool = False
    uses_em: bool = False


@record
class ModelFit:
    estimate: MleSolution
    maximum: LikelihoodMaximum
    values: dict[sp.Symbol, Any]
    check: Check

    def to_solution(self, unknown: sp.Symbol | None = None) -> NumericSolution:
        return NumericSolution(self.values, unknown, checks=(self.check,))


@record
class FitOnData(Goal[ModelFit | Nonexistent]):
    """The maximum of the likelihood of these data."""

    fitting: FitRequest

    def list_rules(self) -> Sequence[Rule[Any, ModelFit | Nonexistent]]:
        return (derive_fit_by_em if self.fitting.uses_em else derive_fit_by_substitution,)

    def check(self, step: Step[ModelFit | Nonexistent]) -> Sequence[Check]:
        return () if isinstance(step.value, Nonexistent) else (step.value.check,)


def format_decimal(number: float) -> sp.Expr:
    """Return `number` for display: to 6 digits, or 13 if its magnitude is from 1e5 up to 1e13."""
    if np.isinf(number):
        return sp.oo if number > 0 else -sp.oo
    digits = 6 if abs(number) < 1e5 or abs(number) >= 1e13 else 13
    return (
        sp.Integer(int(number))
        if number == int(number) and abs(number) < 1e6
        else sp.Float(f"{number:.{digits}g}", digits)
    )


def make_approximation(name: sp.Expr, number: float, key: bool = False) -> Chain:
    displayed = format_decimal(number)
    relation = choose_rounding_relation(number, 6 if displayed.is_Integer else 4)
    return make_relation(name, relation, displayed, key)


@rule("Fit")
def derive_fit_by_substitution(goal: FitOnData, solver: Solver) -> Step[ModelFit | Nonexistent]:
    """The estimate is the estimator's value on the data."""
    model, data = goal.fitting.model, goal.fitting.data
    derived = solver(MaximumLikelihood(model, goal.fitting.local))
    estimate, sizes = derived.value, compute_sample_sizes(model, data)
    if isinstance(estimate, Nonexistent):
        hint = " A local maximum can be asked for with --local." * (
            derived.rule == refute_mle_by_singularity.name
        )
        return Step(
            estimate, (make_sentence("There is nothing to fit.{}", hint),), checks=derived.checks
        )
    local = goal.fitting.local
    checked = estimate_on_data(
        model, derived, data, local, local and _is_proved_unbounded(goal, solver)
    )
    if isinstance(checked, Nonexistent):
        return Step(checked, (make_sentence("There is no estimate: {}.", checked.reason),))
    maximum = checked.maximum
    values = sizes | maximum.values
    estimates = [make_approximation(Hat(t), maximum.values[t]) for t in model.parameters]
    method = _describe_method(estimate, maximum, goal.fitting)
    lines: list[Line] = [make_sentence("{} {}.", method, estimates)]
    if maximum.on_boundary:
        lines.append(
            make_sentence(
                "The estimate of {} lies on the boundary of the parameter space.",
                maximum.on_boundary,
            )
        )
    if remark := describe_ties(maximum):
        lines.append(make_sentence("But {}.", remark))
    for theta, span in estimate.spans.items():
        low, high = (evaluate_on_data(endpoint, values, data) for endpoint in span)
        if low < high:
            text = "Every value of {} from {} to {} has the same likelihood."
            lines.append(make_sentence(text, theta, format_decimal(low), format_decimal(high)))
    return Step(ModelFit(estimate, maximum, values, checked.check), tuple(lines))


@rule("Fit by EM")
def derive_fit_by_em(goal: FitOnData, solver: Solver) -> Step[ModelFit | Nonexistent]:
    """No EM update lowers the likelihood, and their limit is a root of the score."""
    from symstat.fitting.em import run_em
    from symstat.theory.em.maximization_step import EmUpdate

    model, update = goal.fitting.model, solver(EmUpdate(goal.fitting.model))
    likelihood, parameters = get_likelihood(model, goal.fitting.data), model.parameters
    run = run_em(likelihood, {theta: update.value.get_update(theta) for theta in parameters})
    check = check_maximum_on_data(likelihood, np.array(run.point), run.loglikelihood, local=True)
    values = dict(zip(parameters, map(float, run.point), strict=True))
    loglikelihood = build_loglikelihood(model)
    estimate = MleSolution({}, parameters, tuple(loglikelihood.diff(t) for t in parameters))
    line = make_sentence(
        "Iterate {} on these data from several starting points. The highest local maximum found, "
        "after {} iterations from {}, is {}.",
        update,
        run.iteration_count,
        [make_approximation(t, start) for t, start in zip(parameters, run.start, strict=True)],
        [make_approximation(Hat(theta), value) for theta, value in values.items()],
    )
    maximum = LikelihoodMaximum(values, run.loglikelihood)
    return Step(ModelFit(estimate, maximum, likelihood.sizes | values, check), (line,))


def _is_proved_unbounded(goal: FitOnData, solver: Solver) -> bool:
    global_mle = solver.try_solve(MaximumLikelihood(goal.fitting.model))
    return global_mle is not None and isinstance(global_mle.value, Nonexistent)


def _describe_method(
    estimate: MleSolution, maximum: LikelihoodMaximum, fitting: FitRequest
) -> Sentence:
    sizes = [
        make_relation(size, "=", format_decimal(count) if count % 1 else count)
        for size, count in compute_sample_sizes(fitting.model, fitting.data).items()
    ]
    if estimate.is_closed_form:
        observed = [*sizes, *_list_observed_statistics(estimate, fitting)]
        return make_sentence(
            "For these data, {}",
            make_sentence("{}, so", observed) if observed else "the estimate is",
        )
    intro = make_sentence("For these data{}", make_sentence(" ({})", sizes) if sizes else "")
    if maximum.on_boundary or maximum.ties:
        return make_sentence("{}, a numerical search finds a maximum at", intro)
    if estimate.unique:
        return make_sentence("{}, the numerical solution is", intro)
    count = maximum.lower_maximum_count + 1
    maxima_phrase = (
        make_sentence("{} local maxima, of which the highest is", count)
        if maximum.lower_maximum_count
        else "one local maximum,"
    )
    return make_sentence(
        "{}, a numerical search from several starting points finds {}", intro, maxima_phrase
    )


def _list_observed_statistics(estimate: MleSolution, fitting: FitRequest) -> list[Chain]:
    """Return the value of each statistic in `estimate` that is not itself an estimate, if few.

    For an estimate that is a sample mean, that is the sum.
    """
    formulas = sp.Tuple(*estimate.values.values())
    totals = [SampleSum(*mean.args) for mean in formulas if isinstance(mean, SampleMean)]
    sizes = compute_sample_sizes(fitting.model, fitting.data)
    statistics = [
        statistic
        for statistic in dict.fromkeys((*totals, *list_data_statistics(formulas, fitting.model)))
        if statistic not in formulas and statistic.free_symbols <= set(sizes)
    ]
    if len(statistics) > _MAX_OBSERVED_STATISTICS:
        return []
    numbers = {s: evaluate_on_data(s, sizes, fitting.data) for s in statistics}
    return [make_approximation(s, number) for s, number in numbers.items() if np.isfinite(number)]


def add_hats(formula: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `formula` at the estimate, for display."""
    return formula.xreplace({theta: Hat(theta) for theta in model.parameters})


def make_loglikelihood_label(model: StatisticalModel) -> sp.Expr:
    return make_label("loglikelihood", *map(Hat, model.parameters))


class FitNumberGoal(Goal[NumberOutcome]):
    """A number that follows from a checked fit."""

    def check(self, step: Step[NumberOutcome]) -> Sequence[Check]:
        return (
            (self.check_number(step.value, step),) if isinstance(step.value, NumericResult) else ()
        )

    @abstractmethod
    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        """Check `numbered.number` by another route, or raise `RefutedError` or `DeclinedError`."""


def get_used_value(step: Step[Any], kind: type[T]) -> T:
    """Return the value of type `kind` among those of the steps that `step` builds on."""
    return next(used.value for used in step.uses if isinstance(used.value, kind))


def propagate_nonexistence(fitted: Step[Any]) -> Step[NumberOutcome]:
    return Step(fitted.value, checks=fitted.checks, routine=True)


@record
class TargetEstimate(FitNumberGoal):
    fitting: FitRequest
    target: Target

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_estimate_by_invariance,)

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        model, data = self.fitting.model, self.fitting.data
        return check_solution(model, data, numbered.answer, numbered.solution, numbered.number)


@rule("Estimate")
def derive_estimate_by_invariance(goal: TargetEstimate, solver: Solver) -> Step[NumberOutcome]:
    """The estimate of τ(θ) is τ(θ̂)."""
    fitted, tau, model = solver(FitOnData(goal.fitting)), goal.target.value, goal.fitting.model
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    # An outline keeps only direct premises, and it must show the estimator.
    solver.use_step(fitted.uses[0])
    number = evaluate_on_data(tau, fit.values, goal.fitting.data)
    if not np.isfinite(number):
        raise DeclinedError("{} is not defined at the estimate", tau)
    line = make_sentence("By invariance, the estimate of {} is {}.", tau, add_hats(tau, model))
    answer, solution = evaluate_target_at_mle(tau, model, fit.estimate), fit.to_solution(tau)
    others = (
        evaluate_on_data(tau, fit.values | tie, goal.fitting.data) for tie in fit.maximum.ties
    )
    remark = None if np.allclose(list(others), number, 1e-6, 0) else describe_ties(fit.maximum)
    formula = answer.value if isinstance(answer, Implicit) else None
    return Step(
        NumericResult(answer, number, solution, remark),
        () if tau.is_Symbol else (line,),
        short_forms={} if formula is None else {formula: add_hats(formula, model)},
    )


@record
class MaximizedLoglikelihood(FitNumberGoal):
    """The log-likelihood at the maximum or, with `penalized`, Akaike's criterion."""

    fitting: FitRequest
    penalized: bool = False

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_aic_from_fit if self.penalized else derive_loglikelihood_from_fit,)

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        model, data, values = self.fitting.model, self.fitting.data, numbered.solution.values
        number = numbered.number
        check_formula_value(model, data, numbered.answer, values, number)
        likelihood = get_likelihood(model, data)
        loglikelihood = count_free_parameters(model) - number / 2 if self.penalized else number
        return check_loglikelihood_value(likelihood, likelihood.to_point(values), loglikelihood)


@rule("Log-likelihood at the maximum")
def derive_loglikelihood_from_fit(
    goal: MaximizedLoglikelihood, solver: Solver
) -> Step[NumberOutcome]:
    """The maximum of the log-likelihood is its value at the estimate."""
    fitted = solver(FitOnData(goal.fitting))
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    formula = build_loglikelihood(goal.fitting.model)
    name, number = make_loglikelihood_label(goal.fitting.model), fit.maximum.loglikelihood
    line = make_sentence("The maximized log-likelihood is {}.", make_approximation(name, number))
    result = NumericResult(formula, number, fit.to_solution())
    return Step(result, (line,), short_forms={formula: name})


def count_free_parameters(model: StatisticalModel) -> int:
    equality_constraints = [
        c for c in model.assumptions.conditions if isinstance(c, sp.Eq) and model.has_parameter(c)
    ]
    return len(model.parameters) - len(equality_constraints)


def compute_aic(model: StatisticalModel, loglikelihood_value: Any) -> Any:
    return 2 * count_free_parameters(model) - 2 * loglikelihood_value


@rule("Akaike's criterion")
def derive_aic_from_fit(goal: MaximizedLoglikelihood, solver: Solver) -> Step[NumberOutcome]:
    """AIC = 2k − 2ℓ(θ̂), for k free parameters."""
    fitted, model = solver(FitOnData(goal.fitting)), goal.fitting.model
    if not isinstance(fit := fitted.value, ModelFit):
        return propagate_nonexistence(fitted)
    number = compute_aic(model, fit.maximum.loglikelihood)
    formula = compute_aic(model, build_loglikelihood(model))
    definition = compute_aic(model, make_loglikelihood_label(model))
    chain = Chain(Words("AIC"), (("=", definition), ("approx", format_decimal(number))))
    count = count_free_parameters(model)
    line = make_sentence(
        f"With {{}} free parameter{'s' * (count != 1)}, Akaike's criterion is {{}}.", count, chain
    )
    return Step(
        NumericResult(formula, number, fit.to_solution()),
        (line,),
        short_forms={formula: definition},
    )


@record
class AicRanking(Goal[tuple[str, ...]]):
    """The names of the models that could be fitted, by increasing AIC."""

    fittings: tuple[tuple[str, FitRequest], ...]

    def list_rules(self) -> Sequence[Rule[Any, tuple[str, ...]]]:
        return (derive_ranking_by_aic,)

    def check(self, step: Step[tuple[str, ...]]) -> Sequence[Check]:
        return ()  # The rule carries the checks of the fits.


@rule("Ranking by AIC")
def derive_ranking_by_aic(goal: AicRanking, solver: Solver) -> Step[tuple[str, ...]]:
    """Among models of the same data, the one with the smallest AIC is preferred."""
    scores, unfitted, checks = {}, [], list[Check]()
    for name, fitting in goal.fittings:
        fitted = solver.try_solve(FitOnData(fitting))
        if fitted and isinstance(fitted.value, ModelFit):
            scores[name] = compute_aic(fitting.model, fitted.value.maximum.loglikelihood)
            checks += fitted.checks[-1:]
        else:
            unfitted.append(name)
    if not scores:
        raise DeclinedError("none of the models could be fitted")
    order = sorted(scores, key=scores.__getitem__)
    rows = [
        make_sentence("{} ({})", name, format_decimal(round(scores[name] - scores[order[0]], 2)))
        for name in order
    ]
    lines = [
        make_sentence(
            "In increasing order of AIC, with the difference from the minimum, the models are {}.",
            rows,
        )
    ]
    if unfitted:
        lines.append(make_sentence("There is no fit for {}.", unfitted))
    return Step(tuple(order), tuple(lines), checks=tuple(dict.fromkeys(checks)))


@record
class AlternativeModelAic(FitNumberGoal):
    """The AIC of a model whose derivation is not shown."""

    fitting: FitRequest

    def list_rules(self) -> Sequence[Rule[Any, NumberOutcome]]:
        return (derive_aic_from_hidden_fit,)

    def check_number(self, numbered: NumericResult, step: Step[NumberOutcome]) -> Check:
        return MaximizedLoglikelihood(self.fitting, penalized=True).check_number(numbered, step)


@rule("Akaike's criterion")
def derive_aic_from_hidden_fit(goal: AlternativeModelAic, solver: Solver) -> Step[NumberOutcome]:
    """An alternative model is ranked by the AIC of its own fit to the same data."""
    scored = solver.solve_or_decline(MaximizedLoglikelihood(goal.fitting, penalized=True))
    if isinstance(scored, DeclinedError):
        raise DeclinedError("{}", scored.reason)
    if isinstance(scored.value, Nonexistent):
        return propagate_nonexistence(scored)
    return Step(replace(scored.value, answer=sp.Float(scored.value.number)))
