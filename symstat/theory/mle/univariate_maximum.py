"""The global maximum in one parameter, with the others held fixed."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Bounds
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Hat, Partial
from symstat.algebra.functions import Indicator
from symstat.algebra.intervals import clip_to_interval
from symstat.algebra.limits import LimitSide, compute_limit
from symstat.algebra.normal_form import align_gammas
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import compute_cost
from symstat.algebra.sums import sum_over
from symstat.calculus.maximization.context import IntervalMaximum
from symstat.calculus.maximization.maximize import (
    find_monotone_maximum,
    maximize_from_derivative,
)
from symstat.engine.step import Chain, Line, Sentence, make_equation, make_relation, make_sentence
from symstat.theory.mle.breakpoints import find_breakpoint, maximize_at_quantile
from symstat.theory.mle.comparison import (
    maximize_by_reflection,
    maximize_over_critical_points,
    maximize_over_union,
)
from symstat.theory.mle.estimate import CoordinateMaximum, UnattainedSupremum
from symstat.theory.mle.integers import GAMMA_FUNCTIONS, maximize_by_likelihood_ratio
from symstat.theory.mle.parameter_sums import factor_out_parameter, has_parameter_in_summary
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, REAL_LINE, MleProblem
from symstat.theory.mle.statistic_forms import create_context, simplify_statistic

_MAX_DIFFERENTIATED_COST = 25
_MAX_REPEATED_COST = 4


@lru_cache(maxsize=256)
def maximize_coordinate(
    problem: MleProblem, theta: sp.Symbol
) -> CoordinateMaximum | UnattainedSupremum | None:
    """Return the maximum over the closure of the range of `theta`, if it has a closed form."""
    intervals = problem.list_intervals(theta)
    if len(intervals) == 1 and (result := _maximize_on_interval(problem, theta, intervals[0])):
        return result
    if (
        not intervals
        or theta.is_integer
        or has_parameter_in_summary(differentiate_objective(problem, theta), theta)
    ):
        return None
    mirrored = [(-s.high, -s.low) for s in reversed(intervals)]
    if mirrored == [(s.low, s.high) for s in intervals] and len(intervals) <= 2:
        right = replace(intervals[-1], low=sp.Max(intervals[-1].low, 0))
        left = Bounds(-right.high, -right.low)
        if result := maximize_by_reflection(problem, theta, left, right, _maximize_on_interval):
            return result
    if len(intervals) == 1:
        return None
    maxima = [_maximize_on_interval(problem, theta, interval) for interval in intervals]
    return maximize_over_union(problem, theta, intervals, maxima)


def _maximize_on_interval(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds
) -> CoordinateMaximum | UnattainedSupremum | None:
    if interval.low == interval.high:
        return CoordinateMaximum(interval.low, ())
    problem = problem.restrict_to_interval(theta, interval)
    if theta not in problem.objective.free_symbols:
        return _maximize_constant(problem, theta, interval)
    if find_breakpoint(problem, theta) is not None:
        return maximize_at_quantile(problem, theta, interval)
    if theta.is_integer:
        smooth = not any(theta in f.free_symbols for f in problem.objective.atoms(*GAMMA_FUNCTIONS))
        if smooth and (
            maximum := find_monotone_maximum(
                differentiate_objective(problem, theta), interval, problem.assumptions
            )
        ):
            return _explain_monotone(problem, theta, interval, maximum)
        return maximize_by_likelihood_ratio(problem, theta, interval)
    if direction := _maximize_sinusoid(problem, theta, interval):
        return direction
    gradient = differentiate_objective(problem, theta)
    if has_parameter_in_summary(gradient, theta):
        maximum = find_monotone_maximum(gradient, interval, problem.assumptions)
        return _explain_monotone(problem, theta, interval, maximum) if maximum else None
    maximum = maximize_from_derivative(gradient, theta, interval, create_context(problem))
    if maximum is None:
        return maximize_over_critical_points(problem, theta, interval, gradient)
    if maximum.shape == "constant":
        return _maximize_constant(problem, theta, interval)
    explain = _explain_unimodal if maximum.shape == "unimodal" else _explain_monotone
    return explain(problem, theta, interval, maximum)


@lru_cache(maxsize=256)
def differentiate_objective(problem: MleProblem, theta: sp.Symbol) -> sp.Expr:
    """Return the derivative of the objective, with `theta` outside the sums where possible."""
    gradient = refine_branches(compute_derivative(problem.objective, theta), problem.assumptions)
    return align_gammas(factor_out_parameter(gradient.replace(SampleSum, sum_over), theta))


def _maximize_constant(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds
) -> CoordinateMaximum:
    """Return the maximum of a constant objective, which is attained throughout `interval`."""
    low, high = _get_feasible_endpoints(theta, interval)
    if low.is_infinite or high.is_infinite:
        value = clip_to_interval(sp.S.Zero, interval, problem.closure_assumptions)
        value += (
            0
            if (value == interval.low and interval.low_closed) or interval == REAL_LINE
            else (1 if high.is_infinite else -1)
        )
        line = make_sentence(
            "The likelihood is the same at every value of {}, so each is a maximizer.", theta
        )
    else:
        value = low if theta.is_integer else simplify_statistic((low + high) / 2, problem)
        line = make_sentence(
            "Where it is positive the likelihood does not depend on {}, so every value from {} to "
            "{} is a maximizer. The {} is the customary choice.",
            theta,
            low,
            high,
            "least" if theta.is_integer else "midpoint",
        )
    return CoordinateMaximum(value, (line,), span=(low, high))


def _get_feasible_endpoints(theta: sp.Symbol, interval: Bounds) -> tuple[sp.Expr, sp.Expr]:
    if theta.is_integer:
        return sp.ceiling(interval.low), sp.floor(interval.high)
    return interval.low, interval.high


def _explain_monotone(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds, maximum: IntervalMaximum
) -> CoordinateMaximum | UnattainedSupremum:
    """Explain that a monotone objective is largest at an endpoint of `interval`."""
    gradient, sign = (
        differentiate_objective(problem, theta),
        1 if maximum.shape == "increasing" else -1,
    )
    endpoint = _get_feasible_endpoints(theta, interval)[sign == 1]
    side: LimitSide = "-" if sign == 1 else "+"
    display = Chain(
        problem.make_derivative_label(theta),
        (("=", simplify_statistic(gradient, problem)), (">" if sign == 1 else "<", sp.S.Zero)),
        key=True,
    )
    trend = make_sentence(
        "so {} {} with {}", LOGLIKELIHOOD_LABEL, "increases" if sign == 1 else "decreases", theta
    )
    objective_value = compute_limit(
        factor_out_parameter(problem.objective, theta), theta, endpoint, side, problem.assumptions
    )
    if not endpoint.has(*problem.samples):
        intro = make_sentence("Throughout the parameter space,")
    elif endpoint.has(sp.Abs):
        # The bound combines two support conditions, so the likelihood does not display it.
        bound = make_relation(theta, "<=" if sign == 1 else ">=", endpoint)
        intro = make_sentence("Inside the support, where {},", bound)
    else:
        intro = make_sentence("Inside the support,")
    if objective_value == sp.oo or endpoint.is_infinite:
        unbounded = objective_value == sp.oo
        conclusion = "without bound" if unbounded else "toward a value that it never reaches"
        outcome = make_sentence(
            "{}, and it increases {} as {} tends to {}.", trend, conclusion, theta, endpoint
        )
        return UnattainedSupremum(endpoint, sign == 1, unbounded, (intro, display, outcome))
    extreme = "largest" if sign == 1 else "smallest"
    source = "the data allow" if endpoint.has(*problem.samples) else "the parameter space allows"
    outcome = make_sentence(
        "{}, and the maximum is at the {} value that {}.", trend, extreme, source
    )
    return CoordinateMaximum(endpoint, (intro, display, outcome))


def _explain_unimodal(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds, maximum: IntervalMaximum
) -> CoordinateMaximum:
    """Explain that an objective that increases and then decreases has its global maximum
    between.
    """
    gradient = differentiate_objective(problem, theta)
    assert maximum.root is not None
    lines: list[Line] = [
        make_sentence(
            "The score equation {} reads", make_equation(problem.make_derivative_label(theta), 0)
        ),
        make_equation(simplify_statistic(gradient, problem), 0, key=True),
    ]
    if maximum.location == maximum.root:
        lines += [
            make_sentence("The solution is {}.", make_equation(theta, maximum.root)),
            _explain_global_maximum(problem, theta, maximum),
        ]
        endpoints = [
            endpoint
            for endpoint in (interval.low, interval.high)
            if endpoint.is_number and endpoint.is_finite
        ]
        if reached := [
            endpoint for endpoint in endpoints if _can_equal(maximum.root, endpoint, problem)
        ]:
            lines.append(
                make_sentence(
                    "(If the solution is {}, then {} is monotone and is largest at that endpoint.)",
                    make_sentence(" or ".join(["{}"] * len(reached)), *reached),
                    LOGLIKELIHOOD_LABEL,
                )
            )
    else:
        lines.append(
            make_sentence(
                "The derivative {}, so {} increases up to {} and decreases after it. If that root "
                "lies outside the parameter space, the maximum is at the nearer endpoint.",
                maximum.reason,
                LOGLIKELIHOOD_LABEL,
                make_equation(theta, maximum.root),
            )
        )
    if maximum.conditions:
        lines.append(
            make_sentence(
                "Unless {}, the likelihood is monotone and has no maximum.", maximum.conditions
            )
        )
    return CoordinateMaximum(
        maximum.location,
        tuple(lines),
        conditions=maximum.conditions,
        is_stationary=maximum.location == maximum.root,
        brief_lines=_explain_concave_maximum(problem, theta)
        if maximum.location == maximum.root and not maximum.conditions
        else (),
    )


def _find_negative_curvature(problem: MleProblem, theta: sp.Symbol) -> Chain | None:
    """Return the statement that the second derivative is negative, if each of its terms is."""
    gradient = differentiate_objective(problem, theta)
    if compute_cost(gradient) > _MAX_DIFFERENTIATED_COST:
        return None
    curvature = compute_derivative(gradient, theta)
    terms = sp.Add.make_args(curvature)
    if len(terms) > 2 or not all(map(problem.assumptions.is_negative, terms)):
        return None
    label = Partial(*problem.make_derivative_label(theta).args, theta)
    return Chain(label, (("=", curvature), ("<", sp.S.Zero)))


def _explain_concave_maximum(problem: MleProblem, theta: sp.Symbol) -> tuple[Line, ...]:
    if (curvature := _find_negative_curvature(problem, theta)) is None:
        return ()
    gradient = simplify_statistic(differentiate_objective(problem, theta), problem)
    equation = make_equation(problem.make_derivative_label(theta), gradient, 0)
    return (make_sentence("Since {}, the MLE solves {}, so", curvature, equation),)


def _explain_global_maximum(
    problem: MleProblem, theta: sp.Symbol, maximum: IntervalMaximum
) -> Sentence:
    """Justify `maximum` by a negative second derivative, or else by the sign of the first."""
    if curvature := _find_negative_curvature(problem, theta):
        return make_sentence("It is the global maximum, since {} for all {}.", curvature, theta)
    assert maximum.reason is not None
    repeats_long_root = compute_cost(maximum.root) > _MAX_REPEATED_COST and any(
        isinstance(part, sp.Basic) and part.has(maximum.root) for part in maximum.reason.parts
    )
    return make_sentence(
        "The derivative {}, so this is the global maximum.",
        "changes sign only there, from positive to negative"
        if repeats_long_root
        else maximum.reason,
    )


def _can_equal(value: sp.Expr, endpoint: sp.Expr, problem: MleProblem) -> bool:
    """Return whether a simple `value` can equal `endpoint`, as a mean of counts can equal 0."""
    terms = sp.Tuple(*(summary.term for summary in value.atoms(Summary)))
    variables = {x for summary in value.atoms(Summary) for x in summary.observations.variables}
    # With continuous observations the event has probability zero.
    if terms and not (terms.has(Indicator) or any(x.is_integer for x in variables)):
        return False
    is_simple = (
        sp.denom(value).is_Atom and not problem.has_unknown(value) and compute_cost(value) < 12
    )
    return is_simple and not problem.closure_assumptions.is_nonzero(value - endpoint)


def _maximize_sinusoid(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds
) -> CoordinateMaximum | None:
    """Maximize A cos kθ + B sin kθ = R cos(kθ − φ), where φ is the direction of the vector (A,
    B).
    """
    sinusoids = [f for f in problem.objective.atoms(sp.sin, sp.cos) if theta in f.free_symbols]
    rates = {abs(sinusoid.args[0].diff(theta)) for sinusoid in sinusoids}
    if len(rates) != 1 or not (rate := rates.pop()).is_number:
        return None
    c, s = sp.Dummy(real=True), sp.Dummy(real=True)

    def expand_sinusoid(sinusoid: sp.Expr) -> sp.Expr:
        sign = sinusoid.args[0].diff(theta) / rate
        remainder = sp.expand_mul(sinusoid.args[0] - sign * rate * theta)
        if isinstance(sinusoid, sp.cos):
            return c * sp.cos(remainder) - sign * s * sp.sin(remainder)
        return c * sp.sin(remainder) + sign * s * sp.cos(remainder)

    linear = problem.objective.xreplace(
        {sinusoid: expand_sinusoid(sinusoid) for sinusoid in sinusoids}
    )
    linear = linear.replace(SampleSum, sum_over)
    a, b = linear.diff(c), linear.diff(s)
    if theta in linear.free_symbols or (a * b).has(c, s) or a == 0 or b == 0:
        return None
    if sp.expand_mul(rate * (interval.high - interval.low)) != 2 * sp.pi:
        return None
    weight = sp.Mul(
        *(
            f
            for f in sp.Mul.make_args(a)
            if f in sp.Mul.make_args(b) and problem.assumptions.is_positive(f)
        )
    )
    a, b = a / weight, b / weight
    midpoint = rate * (interval.low + interval.high) / 2
    direction = midpoint + sp.atan2(
        b * sp.cos(midpoint) - a * sp.sin(midpoint),
        a * sp.cos(midpoint) + b * sp.sin(midpoint),
        evaluate=False,
    )
    length = sp.sqrt(a**2 + b**2)
    lines = (
        make_sentence("The part of {} that depends on {} is", LOGLIKELIHOOD_LABEL, theta),
        make_equation(
            weight * (a * sp.cos(rate * theta) + b * sp.sin(rate * theta)),
            weight * length * sp.cos(rate * (theta - Hat(theta))),
        ),
        make_sentence(
            "where {} is the direction of the vector {}. The cosine is largest at {}. The other "
            "stationary point, in the opposite direction, is the minimum.",
            rate * Hat(theta),
            sp.Tuple(a, b),
            make_equation(theta, Hat(theta)),
        ),
    )
    return CoordinateMaximum(
        direction / rate, lines, objective_value=linear.xreplace({c: 0, s: 0}) + weight * length
    )
