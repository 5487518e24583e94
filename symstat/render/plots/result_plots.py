"""The available figures, each computed from the results of a plan."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Hat, make_label
from symstat.engine.result import NotUnique, Plan, Result
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence, make_sentence, round_number
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_log_density, compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_data, tabulate_distribution
from symstat.numeric.values import Array, Data
from symstat.numeric.weights import count_observations
from symstat.render.plots.figure import Stroke
from symstat.render.plots.fit_plots import FIT_PLOT_BUILDERS
from symstat.render.plots.plot_spec import (
    POINT_COUNT,
    PlotCurve,
    PlotMark,
    PlotSpec,
    PlotValues,
    are_values_valid,
    build_centered_grid,
    build_weighted_grid,
    choose_round_point,
    create_mark,
    describe_values,
    list_round_values,
)
from symstat.results import kinds

ResultsByName: TypeAlias = Mapping[str, Result]


def plot_density(plan: Plan, results: ResultsByName) -> PlotSpec:
    """Plot the density at a round point, and with each parameter changed in turn."""
    model, family = plan.model, plan.model.factors[0].family
    if model.iid is None:
        raise DeclinedError("the observations do not share one density")
    settings = _choose_parameter_points(model)
    probabilities = np.array([0.002, 0.25, 0.75, 0.995])
    low, q1, q3, high = np.array(
        [tabulate_distribution(family, s).invert(probabilities) for s in settings]
    ).T
    reach = 4 * np.maximum(q3 - q1, family.discrete)
    start, end = np.maximum(low, q1 - reach).min(), np.minimum(high, q3 + reach).max()
    margin = 0.0 if family.discrete else 0.03 * (end - start)
    xs = np.linspace(start - margin, end + margin, POINT_COUNT)
    xs = np.unique(np.round(xs)) if family.discrete else xs
    stroke: Stroke = "points" if family.discrete else "line"
    curves = (
        PlotCurve(
            describe_values(s, model.parameters), np.exp(compute_log_density(family, s, xs)), stroke
        )
        for s in settings
    )
    kind = "mass function" if family.discrete else "density"
    caption = make_sentence("The {}{}.", kind, _describe_fixed_values(settings[0], model.known))
    name = make_label("density", family.variable, given=model.parameters)
    return PlotSpec(caption, family.variable, make_sentence("{}", name), xs, tuple(curves))


def _choose_parameter_points(model: StatisticalModel) -> list[PlotValues]:
    base = choose_round_point(model)
    count = 2 if len(model.parameters) == 1 else 1
    moved = (
        [
            s
            for value in list_round_values(model, theta)
            if (s := base | {theta: value}) != base and are_values_valid(model, s)
        ][:count]
        for theta in model.parameters[:3]
    )
    return [base, *(setting for settings in moved for setting in settings)]


def plot_likelihood(plan: Plan, results: ResultsByName) -> PlotSpec:
    """Plot the likelihood relative to its maximum, along the first parameter."""
    model, theta = plan.model, _choose_parameter(plan.model)
    values, data, source = _choose_sample(plan)
    estimates = _evaluate_estimates(model, results, values, data)
    values |= estimates

    def compute_relative_likelihood(xs: Array) -> Array:
        point = {**values, theta: xs}
        logs = np.where(
            are_values_valid(model, point), compute_loglikelihood(model, point, data), np.nan
        )
        return np.exp(logs - np.max(logs, where=np.isfinite(logs), initial=-1e300))

    xs = build_weighted_grid(theta, values[theta], compute_relative_likelihood)
    fixed_text = _describe_fixed_values(values, (*model.parameters[1:], *model.known))
    fixed_text = make_sentence("{} held fixed", fixed_text) if fixed_text.parts else fixed_text
    caption = make_sentence(
        "The likelihood of {} relative to its maximum, for {}{}.", theta, source, fixed_text
    )
    marks = (create_mark("x", Hat(theta), estimates[theta]),) if theta in estimates else ()
    curve = PlotCurve(
        make_sentence(""), compute_relative_likelihood(xs), "points" if theta.is_integer else "line"
    )
    return PlotSpec(caption, theta, make_sentence("relative likelihood"), xs, (curve,), marks)


def plot_variance(plan: Plan, results: ResultsByName) -> PlotSpec:
    """Plot the variance of the UMVUE against the Cramér–Rao bound."""
    for result_name, result in results.items():
        if result.question.kind != kinds.UMVUE_VARIANCE:
            continue
        bound = kinds.CRLB.format_name(*result.question.labels)
        if (
            _find_formula(results, result_name) is not None
            and _find_formula(results, bound) is not None
        ):
            caption = make_sentence(
                "{}, against the Cramér–Rao bound",
                results[result_name].question.caption or "Variance",
            )
            labels = {
                result_name: make_sentence("variance of the UMVUE"),
                bound: make_sentence("Cramér–Rao bound"),
            }
            return _plot_along_parameter(plan, results, labels, caption, make_sentence("variance"))
    raise DeclinedError("it needs both the Cramér–Rao bound and the variance of the UMVUE")


def plot_risk(plan: Plan, results: ResultsByName) -> PlotSpec:
    labels = {
        name: result.question.caption or make_sentence(name)
        for name, result in results.items()
        if result.question.kind.is_risk and _find_formula(results, name) is not None
    }
    if not labels:
        raise DeclinedError("it needs a risk, from estimator or compare")
    return _plot_along_parameter(
        plan, results, labels, make_sentence("The risk"), make_sentence("risk")
    )


def plot_power(plan: Plan, results: ResultsByName) -> PlotSpec:
    formula = _find_formula(results, kinds.POWER.name)
    if formula is None:
        raise DeclinedError("it needs a power function, from test")
    model, values = plan.model, choose_round_point(plan.model, [formula]) | _count_data(plan)
    theta = _choose_parameter(model, formula)
    evaluate_power = _build_curve_function(model, results[kinds.POWER.name], theta, values)
    xs = build_weighted_grid(
        theta, values[theta], lambda xs: np.abs(np.gradient(evaluate_power(xs), xs))
    )
    caption = make_sentence(
        "The power of the test{}.",
        _describe_fixed_values(values, _list_other_symbols(theta, [formula])),
    )
    return PlotSpec(
        caption,
        theta,
        make_sentence("power"),
        xs,
        (PlotCurve(make_sentence(""), evaluate_power(xs)),),
        tuple(_iter_null_marks(results[kinds.POWER.name], theta, values, evaluate_power)),
    )


def _iter_null_marks(
    power: Result, theta: sp.Symbol, values: PlotValues, evaluate_power: Callable[[Array], Array]
) -> Iterator[PlotMark]:
    """Yield the marks of the null value of `theta`, and of the power there: the size."""
    from symstat.theory.hypothesis_tests.records import HypothesisTest

    test = power.step.value if power.step else None
    null_value = dict(test.null).get(theta) if isinstance(test, HypothesisTest) else None
    if null_value is not None and null_value.free_symbols <= set(values):
        position = float(evaluate(null_value, values))
        yield create_mark("x", make_label(theta.name, sub=[0]), position)
        if np.isfinite(size := float(evaluate_power(np.array([position]))[0])):
            yield PlotMark(
                "y",
                size,
                make_sentence("size {}", round_number(size))
                if theta.name == "alpha"
                else create_mark("y", sp.Symbol("alpha"), size).label,
            )


def plot_posterior(plan: Plan, results: ResultsByName) -> PlotSpec:
    names = (kinds.POSTERIOR_DENSITY.name, kinds.PRIOR_DENSITY.name)
    formulas = [f for name in names if (f := _find_formula(results, name)) is not None]
    if len(formulas) < 2 or len(plan.model.parameters) != 1:
        raise DeclinedError(
            "it needs the prior and posterior densities of one parameter, from bayes"
        )
    model, theta = plan.model, plan.model.parameters[0]
    values, data, source = _choose_sample(plan, formulas)
    after, before = (
        _build_curve_function(model, results[name], theta, values, data) for name in names
    )
    xs = build_weighted_grid(theta, values[theta], lambda xs: np.sqrt(after(xs)))
    sizes = {sample.size for sample in model.factors}
    fixed_text = _describe_fixed_values(
        values, [s for s in _list_other_symbols(theta, formulas) if s not in sizes]
    )
    curves = (
        PlotCurve(make_sentence("posterior"), after(xs)),
        PlotCurve(make_sentence("prior"), before(xs), "dashed"),
    )
    caption = make_sentence("The prior and the posterior, for {}{}.", source, fixed_text)
    marks: tuple[PlotMark, ...] = ()
    if (mean := _find_formula(results, kinds.POSTERIOR_MEAN.format_name(theta.name))) is not None:
        position = float(evaluate(mean, values, data))
        marks = (PlotMark("x", position, make_sentence("posterior mean")),)
    return PlotSpec(caption, theta, make_sentence("density"), xs, curves, marks)


PLOT_BUILDERS: dict[str, Callable[[Plan, ResultsByName], PlotSpec]] = {
    "density": plot_density,
    "likelihood": plot_likelihood,
    "variance": plot_variance,
    "power": plot_power,
    "risk": plot_risk,
    "posterior": plot_posterior,
    **FIT_PLOT_BUILDERS,
}
# The kinds of result that each figure illustrates, in order of preference.
ILLUSTRATED_KINDS = {
    "likelihood": (kinds.MLE, kinds.ESTIMATE, kinds.LIKELIHOOD),
    "variance": (kinds.UMVUE_VARIANCE,),
    "power": (kinds.POWER,),
    "risk": (kinds.DOMINANT, kinds.MSE, kinds.BAYES_ESTIMATOR_RISK),
    "posterior": (kinds.POSTERIOR_DENSITY,),
}


def _find_formula(results: ResultsByName, name: str) -> sp.Expr | None:
    answer = results[name].answer if name in results else None
    answer = answer.value if isinstance(answer, NotUnique) else answer
    return answer if isinstance(answer, sp.Expr) else None


def _choose_parameter(model: StatisticalModel, *formulas: sp.Expr) -> sp.Symbol:
    """Return the first parameter that occurs in `formulas`, or else the model's first."""
    if not model.parameters:
        raise DeclinedError("the model has no parameter")
    candidates = (
        theta for theta in model.parameters if any(theta in f.free_symbols for f in formulas)
    )
    return next(candidates, model.parameters[0])


def _list_other_symbols(theta: sp.Symbol, formulas: list[sp.Expr]) -> list[sp.Symbol]:
    return list(sp.ordered(set().union(*(f.free_symbols for f in formulas)) - {theta}))


def _describe_fixed_values(
    values: PlotValues, symbols: tuple[sp.Symbol, ...] | list[sp.Symbol]
) -> Sentence:
    return (
        make_sentence(", with {}", describe_values(values, symbols))
        if symbols
        else make_sentence("")
    )


def _build_curve_function(
    model: StatisticalModel,
    result: Result,
    theta: sp.Symbol,
    values: PlotValues,
    data: Data | None = None,
) -> Callable[[Array], Array]:
    """Return `result` as a function of `theta`, NaN where the assumptions or its conditions
    fail.
    """
    formula = _find_formula({"": result}, "")

    def evaluate_curve(xs: Array) -> Array:
        point = {**values, theta: xs}
        holds = are_values_valid(model, point)
        for condition in result.conditions:
            holds = holds & evaluate(condition, point, data)
        return np.where(holds, np.broadcast_to(evaluate(formula, point, data), xs.shape), np.nan)

    return evaluate_curve


def _plot_along_parameter(
    plan: Plan,
    results: ResultsByName,
    labels: dict[str, Sentence],
    title: Sentence,
    y_label: Sentence,
) -> PlotSpec:
    formulas = [f for name in labels if (f := _find_formula(results, name)) is not None]
    model, theta = plan.model, _choose_parameter(plan.model, *formulas)
    values = choose_round_point(model, formulas)
    xs = build_centered_grid(model, theta, values)
    curves = (
        PlotCurve(words, _build_curve_function(model, results[name], theta, values)(xs))
        for name, words in labels.items()
    )
    caption = make_sentence(
        "{}{}.", title, _describe_fixed_values(values, _list_other_symbols(theta, formulas))
    )
    return PlotSpec(caption, theta, y_label, xs, tuple(curves))


def _choose_sample(
    plan: Plan, formulas: list[sp.Expr] | None = None
) -> tuple[PlotValues, Data, Sentence]:
    """Return the user's data, or else a seeded sample at a round point."""
    model, values = plan.model, choose_round_point(plan.model, formulas or ())
    if plan.data:
        return values | _count_data(plan), plan.data, make_sentence("the data")
    symbolic = dict.fromkeys(s.size for s in model.factors if s.size.is_Symbol)
    source = make_sentence(
        "a sample simulated at {}", describe_values(values, (*model.parameters, *symbolic))
    )
    return values, draw_data(model, values), source


def _count_data(plan: Plan) -> PlotValues:
    """Return the value of each symbolic sample size in the user's data, if there are any."""
    samples = [s for s in plan.model.factors if s.size.is_Symbol and plan.data]
    return {s.size: float(count_observations(plan.data, s.variable)) for s in samples}


def _evaluate_estimates(
    model: StatisticalModel, results: ResultsByName, values: PlotValues, data: Data
) -> PlotValues:
    estimates: PlotValues = {}
    for theta in model.parameters:
        for name in (kind.format_name(theta.name) for kind in (kinds.MLE, kinds.ESTIMATE)):
            if name in results and (number := results[name].number) is not None:
                estimates[theta] = float(number)
            elif (formula := _find_formula(results, name)) is not None:
                estimates[theta] = float(evaluate(formula, values, data))
    return {theta: value for theta, value in estimates.items() if np.isfinite(value)}
