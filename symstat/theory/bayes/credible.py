"""Credible intervals: with equal tails, and of highest posterior density."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Bounds
from symstat.algebra.display_nodes import Probability, make_difference
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.limits import compute_limit
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.calculus.maximization.derivative_signs import list_interior_conditions
from symstat.calculus.symmetry import find_distribution_center
from symstat.engine.result import Implicit
from symstat.engine.solver import DeclinedError, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Sentence, Step, make_equation, make_sentence
from symstat.models.family import Family
from symstat.notation.annotation_nodes import Endpoints, Run
from symstat.numeric.posterior import ImplicitUnknown, VariableRange
from symstat.probability.tower_property import build_unevaluated_integral
from symstat.records import record
from symstat.theory.bayes.joint_distribution import ParameterDistribution
from symstat.theory.bayes.labels import (
    condition_on_data,
    make_posterior_label,
)
from symstat.theory.bayes.posterior import BayesUpdate
from symstat.theory.bayes.quantiles import (
    compute_marginal,
    compute_posterior_quantile,
    require_monotone_parameter,
)
from symstat.theory.bayes.summaries import PosteriorGoal
from symstat.theory.intervals.records import format_percent
from symstat.verification.bayes import check_highest_density, check_quantile


@record
class CredibleEndpoints:
    """One or both endpoints of an interval, which may contain the unknown of the equation
    `implicit_unknown`.

    If `endpoint_symbols` is set, the endpoints are displayed as those symbols, defined by
    `equations`.
    """

    endpoints: tuple[sp.Expr, ...]
    implicit_unknown: ImplicitUnknown | None = None
    endpoint_symbols: tuple[sp.Symbol, ...] = ()
    equations: tuple[sp.Expr, ...] = ()

    def get_endpoint(self, index: int) -> sp.Expr | Implicit:
        if self.endpoint_symbols:
            return Implicit(self.equations, self.endpoint_symbols[index])
        value = self.endpoints[index]
        return (
            value
            if self.implicit_unknown is None
            else Implicit((self.implicit_unknown.equation,), value)
        )


@record
class CredibleLimit(PosteriorGoal[CredibleEndpoints]):
    """One limit of the equal-tailed interval for `target` with posterior probability `level`."""

    target: sp.Expr
    level: sp.Expr
    is_lower: bool

    @property
    def cumulative_probabilities(self) -> tuple[sp.Expr, sp.Expr]:
        """The posterior probabilities below the lower and the upper limit."""
        return (1 - self.level) / 2, (1 + self.level) / 2

    @property
    def index(self) -> int:
        return 0 if self.is_lower else 1

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_limit_from_quantile, derive_limit_from_integral)

    def verify_value(
        self, update: BayesUpdate, value: CredibleEndpoints, conditions: Any
    ) -> Sequence[Check]:
        arguments = (
            self.target,
            self.cumulative_probabilities[self.index],
            value.endpoints[0],
            value.implicit_unknown,
            conditions,
        )
        return (check_quantile(update.experiment, *arguments),)


@record
class HighestDensityInterval(PosteriorGoal[CredibleEndpoints]):
    """The shortest interval for a parameter that has a given posterior probability."""

    parameter: sp.Symbol
    level: sp.Expr

    def list_specific_rules(self) -> Sequence[Rule[Any, Any]]:
        return (derive_hpd_by_equal_density,)

    def verify_value(
        self, update: BayesUpdate, value: CredibleEndpoints, conditions: Any
    ) -> Sequence[Check]:
        arguments = (
            self.parameter,
            self.level,
            value.endpoints,
            value.implicit_unknown,
            conditions,
        )
        return (check_highest_density(update.experiment, *arguments),)


def _compute_quantiles(
    marginal_posterior: ParameterDistribution, levels: Sequence[sp.Expr], solver: Solver
) -> tuple[list[sp.Expr], list[Line]]:
    factor = marginal_posterior.factors[0]
    support_endpoints = {sp.S.Zero: factor.family.low, sp.S.One: factor.family.high}
    quantiles = [
        (support_endpoints[p], make_sentence(""))
        if p in support_endpoints
        else compute_posterior_quantile(factor, p, marginal_posterior.assumptions, solver)
        for p in levels
    ]
    reasons = [reason for _, reason in quantiles if reason.parts]
    return [point for point, _ in quantiles], list(dict.fromkeys(reasons))


def _make_interval_chain(points: Sequence[sp.Expr], endpoints: Sequence[sp.Expr]) -> Chain:
    """Return the interval in abbreviations, which are `points`, and then in the data.

    Quantiles of the posterior itself are not repeated with longer arguments.
    """
    if all(isinstance(point, Quantile) for point in points):
        return make_equation(Endpoints(*points), key=True)
    return make_equation(Endpoints(*points), Endpoints(*endpoints), key=True)


def _compute_term_difference(
    term: sp.Expr, theta: sp.Symbol, lower: sp.Expr, upper: sp.Expr
) -> sp.Expr:
    """Return the log-density `term` at `lower` minus its value at `upper`."""
    constant, varying = term.as_independent(theta, as_Add=False)
    if isinstance(varying, sp.log):
        first, second = (varying.args[0].xreplace({theta: endpoint}) for endpoint in (lower, upper))
        return constant * sp.log(first / second)
    first, second = (varying.xreplace({theta: endpoint}) for endpoint in (lower, upper))
    return constant * (first - second)


def _describe_equal_tails(goal: CredibleLimit, step: Step[BayesUpdate]) -> Sentence:
    return make_sentence(
        "The {} equal-tailed credible interval for {} has probability {} in each tail of {}.",
        *(format_percent(goal.level), goal.target, goal.cumulative_probabilities[0], step),
    )


@rule("Credible limit")
def derive_limit_from_quantile(goal: CredibleLimit, solver: Solver) -> Step[CredibleEndpoints]:
    """A quantile of a monotone function of a parameter is that function of a quantile."""
    step = goal.solve_posterior(solver)
    posterior = step.value.distribution
    theta, is_increasing = require_monotone_parameter(goal.target, posterior)
    marginal_posterior, explanation_lines = compute_marginal(posterior, theta, solver)
    levels = goal.cumulative_probabilities[:: 1 if is_increasing else -1]
    quantiles, reasons = _compute_quantiles(marginal_posterior, levels, solver)
    points = [goal.target.xreplace({theta: quantile}) for quantile in quantiles]
    endpoints = tuple(map(posterior.expand_and_simplify, points))
    lines = [_describe_equal_tails(goal, step), *explanation_lines, *reasons]
    if goal.target == theta:
        lines.append(make_sentence("So the equal-tailed interval is"))
    else:
        direction = "increasing" if is_increasing else "decreasing"
        template = f"Since {{}} is {direction} in {{}}, its values at the quantiles of {{}} give"
        lines.append(make_sentence(template, goal.target, theta, theta))
    # The steps of the two limits use equal steps, which the page shows once.
    solver.use_step(Step(endpoints, (*lines, _make_interval_chain(points, endpoints))))
    return Step(CredibleEndpoints((endpoints[goal.index],)))


@rule("Credible limit from an integral")
def derive_limit_from_integral(goal: CredibleLimit, solver: Solver) -> Step[CredibleEndpoints]:
    """A quantile is the point up to which the density integrates to its level."""
    step = goal.solve_posterior(solver)
    posterior = step.value.distribution
    theta, is_increasing = require_monotone_parameter(goal.target, posterior)
    marginal_posterior, explanation_lines = compute_marginal(posterior, theta, solver)
    family, q = (
        marginal_posterior.factors[0].family,
        posterior.model.create_unique_symbol("q", "u", "w"),
    )
    if family.discrete:
        raise NotApplicableError
    mass = build_unevaluated_integral(
        family.density, Family.create_smooth(theta, family.density, family.low, q, False)
    )
    levels = goal.cumulative_probabilities[:: 1 if is_increasing else -1]
    implicit_equation = ImplicitUnknown(
        posterior.expand_abbreviations(mass) - levels[goal.index],
        replace(marginal_posterior.spans[0], variable=q),
    )
    value = goal.target.xreplace({theta: q})
    lines = (
        _describe_equal_tails(goal, step),
        *explanation_lines,
        make_sentence("For a point {},", q),
        make_equation(
            Probability(condition_on_data(posterior.model, sp.Le(theta, q, evaluate=False))),
            mass,
            key=True,
        ),
        make_sentence(
            "The limits are the values of {} at which this equals {}, found numerically.",
            value,
            levels,
        ),
    )
    solver.use_step(Step(value, lines))
    return Step(CredibleEndpoints((value,), implicit_equation))


@rule("Highest-density interval")
def derive_hpd_by_equal_density(
    goal: HighestDensityInterval, solver: Solver
) -> Step[CredibleEndpoints]:
    """With one mode, the shortest interval has endpoints of equal density or reaches an endpoint of
    the support.
    """
    step = goal.solve_posterior(solver)
    posterior, theta, level = step.value.distribution, goal.parameter, goal.level
    marginal_posterior, _ = compute_marginal(posterior, theta, solver)
    family = marginal_posterior.factors[0].family
    if family.discrete:
        raise DeclinedError(
            "{} is discrete, so no interval need have exactly this probability", theta
        )
    support_assumptions = marginal_posterior.assume_later_supports(-1)
    derivative = simplify(
        compute_log(family.density, support_assumptions).diff(theta), support_assumptions
    )
    required_conditions = []
    if sign := support_assumptions.find_sign(derivative):
        lower_tail = 1 - level if sign > 0 else sp.S.Zero
        direction, side = ("increasing", "upper") if sign > 0 else ("decreasing", "lower")
        reason = (
            f"is {direction}, so the {{}} highest-density interval reaches the {side} endpoint."
        )
    elif len(find_roots(derivative, theta, support_assumptions) or ()) != 1:
        raise DeclinedError("the posterior density was not shown to be unimodal")
    else:
        required_conditions = list_interior_conditions(
            derivative, theta, Bounds(family.low, family.high), support_assumptions
        )
        lower_tail = (1 - level) / 2
        reason = "is symmetric and unimodal, so the {} highest-density interval has equal tails."
        if find_distribution_center(family, marginal_posterior.assumptions) is None:
            limit_assumptions = support_assumptions.add_conditions(*required_conditions)
            sides = ((family.low, "+"), (family.high, "-"))
            if any(
                compute_limit(family.density, theta, endpoint, side, limit_assumptions) != 0  # type: ignore[arg-type]
                for endpoint, side in sides
            ):
                raise DeclinedError(
                    "the posterior density was not shown to vanish at both endpoints"
                )
            lower_tail = posterior.model.create_unique_symbol("q", "v", "w", positive=True)
            reason = (
                "is unimodal, so it is equal at both limits of the {} highest-density interval."
            )
    points, _ = _compute_quantiles(marginal_posterior, (lower_tail, lower_tail + level), solver)
    endpoints = tuple(map(posterior.expand_and_simplify, points))
    has_equal_tails = lower_tail == (1 - level) / 2
    chain = _make_interval_chain(endpoints if has_equal_tails else points, endpoints)
    lines: list[Line] = [make_sentence("So the highest-density interval is"), chain]
    short_forms: dict[sp.Basic, sp.Basic] = {}
    interval = CredibleEndpoints(endpoints)
    if lower_tail.is_Symbol:
        kernel = compute_log(family.density, support_assumptions).as_independent(
            theta, as_Add=True
        )[1]
        symbols = (
            posterior.model.create_unique_symbol("l", "a"),
            posterior.model.create_unique_symbol("u", "b"),
        )
        terms = sp.Add.make_args(kernel)
        differences = [
            sp.Add(*(_compute_term_difference(term, theta, *at) for term in terms))
            for at in (points, symbols)
        ]
        in_tail_probability, in_endpoint_symbols = map(posterior.expand_abbreviations, differences)
        implicit_equation = ImplicitUnknown(
            in_tail_probability, VariableRange(lower_tail, sp.S.Zero, 1 - level)
        )
        interval = CredibleEndpoints(
            endpoints,
            implicit_equation,
            symbols,
            (
                in_endpoint_symbols,
                _build_interval_probability(marginal_posterior, *symbols) - level,
            ),
        )
        lower, upper = symbols
        log_ratio = sp.log(
            make_posterior_label(posterior.model, lower)
            / make_posterior_label(posterior.model, upper),
            evaluate=False,
        )
        event = Run(lower, "<=", theta, "<=", upper)
        coverage = Probability(condition_on_data(posterior.model, event))
        lines = [
            make_sentence("The highest-density limits {} are found numerically from", symbols),
            make_equation(log_ratio, differences[1], 0, key=True),
            make_equation(coverage, level, key=True),
        ]
        short_forms = {lower: lower, upper: upper}
        short_forms[interval.equations[1]] = make_difference(coverage, level)
    intro = make_sentence(f"The posterior density of {{}} {reason}", theta, format_percent(level))
    return Step(
        interval,
        (intro, *lines),
        posterior.expand_conditions(required_conditions),
        short_forms=short_forms,
    )


def _build_interval_probability(
    marginal_posterior: ParameterDistribution, lower: sp.Expr, upper: sp.Expr
) -> sp.Expr:
    """Return the posterior probability of the interval from `lower` to `upper`."""
    (factor,) = marginal_posterior.factors
    if (distribution := factor.named_distribution) is not None:
        expanded_distribution = distribution.func(
            distribution.family,
            *map(marginal_posterior.expand_and_simplify, distribution.arguments),
        )
        return Cdf(expanded_distribution, upper) - Cdf(expanded_distribution, lower)
    density = factor.family.density
    return marginal_posterior.expand_abbreviations(
        build_unevaluated_integral(
            density, Family.create_smooth(factor.variable, density, lower, upper, False)
        )
    )
