"""Proving existence and uniqueness of the roots of likelihood equations."""

from __future__ import annotations

from itertools import combinations

import sympy as sp

from symstat.algebra.assumptions import Bounds
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.limits import compute_limit
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.sums import rewrite_as_sums
from symstat.calculus.maximization.derivative_signs import find_endpoint_signs, list_endpoint_sides
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Sentence, make_equation, make_sentence
from symstat.theory.mle.breakpoints import find_breakpoint
from symstat.theory.mle.parameter_sums import find_observation_term, has_parameter_in_summary
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, MleProblem, describe_sample_values
from symstat.theory.mle.statistic_forms import build_positivity_condition

# Above this cost, proofs about an equation are slow and seldom succeed.
MAX_ANALYZED_COST = 70


def classify_roots(
    problem: MleProblem, equations: list[sp.Expr], is_natural: bool
) -> tuple[Sentence, Sentence | None, bool]:
    """Return a statement about the roots, where the maximum is without one, and if a root is
    global.
    """
    nonsmooth = [theta for theta in problem.unknowns if find_breakpoint(problem, theta)]
    boundary_clause = make_sentence(
        "the likelihood is largest on the boundary of the parameter space, or in a limit there"
    )
    if nonsmooth:
        boundary_clause = make_sentence(
            "{}, or where {} equals an observation", boundary_clause, nonsmooth
        )
    reason = None if nonsmooth else _explain_uniqueness(problem, equations, is_natural)
    if len(equations) == 1 and not nonsmooth:
        return _classify_single_equation(problem, equations[0], reason, boundary_clause)
    if reason:
        return (
            make_sentence(
                "{}, so a solution in the parameter space is the global maximum. If there is "
                "none, {}.",
                reason,
                boundary_clause,
            ),
            boundary_clause,
            True,
        )
    text = (
        "There may be several solutions, to be compared by their likelihoods. If there is none, {}."
    )
    return make_sentence(text, boundary_clause), boundary_clause, False


def _classify_single_equation(
    problem: MleProblem, equation: sp.Expr, reason: Sentence | None, boundary_clause: Sentence
) -> tuple[Sentence, Sentence | None, bool]:
    (theta,) = problem.unknowns
    try:
        intervals = problem.list_intervals(theta)
    except DeclinedError:
        intervals = []
    if len(intervals) != 1:
        text = (
            "Its roots must be compared by their likelihoods. If it has none in the parameter "
            "space, {}."
        )
        return make_sentence(text, boundary_clause), boundary_clause, False
    interval = intervals[0]
    is_short = compute_cost(equation) < MAX_ANALYZED_COST / (
        2.5 if has_parameter_in_summary(equation, theta) else 1
    )
    signs = (
        find_endpoint_signs(equation, theta, interval, problem.closure_assumptions)
        if is_short
        else (None, None)
    )
    endpoint_cases = [
        _describe_endpoint_maximum(
            equation, theta, interval, problem, k, is_unique=reason is not None
        )
        for k, expected in enumerate((1, -1))
        if signs[k] != expected
    ]
    otherwise = (
        make_sentence(
            "the likelihood is largest " + " or ".join(["{}"] * len(endpoint_cases)),
            *endpoint_cases,
        )
        if endpoint_cases
        else None
    )
    parts = (
        [
            make_sentence(
                "{}, so a root in the parameter space is the only one and is the global maximum.",
                reason,
            )
        ]
        if reason
        else []
    )
    if not endpoint_cases:
        parts.append(
            make_sentence(
                "The derivative is positive near the lower limit of the parameter space and "
                "negative near the upper limit, so a root exists."
            )
        )
    if not reason:
        endpoint_clause = " and with the endpoints of the parameter space" if endpoint_cases else ""
        parts.append(
            make_sentence(
                "If there are several roots, they must be compared by their likelihoods{}.",
                endpoint_clause,
            )
        )
    if otherwise:
        parts.append(make_sentence("If there is no root in the parameter space, {}.", otherwise))
    return make_sentence(" ".join(["{}"] * len(parts)), *parts), otherwise, reason is not None


def _describe_endpoint_maximum(
    equation: sp.Expr,
    theta: sp.Symbol,
    interval: Bounds,
    problem: MleProblem,
    k: int,
    is_unique: bool,
) -> Sentence:
    """Describe endpoint `k` as the location of the maximum, with the condition on the data."""
    endpoint, side = list_endpoint_sides(interval)[k]
    location = (
        make_sentence("as {} tends to {}", theta, endpoint)
        if endpoint.is_infinite
        else make_sentence("at {}", make_equation(theta, endpoint))
    )
    endpoint_limit = (
        compute_limit(equation, theta, endpoint, side, problem.assumptions) if is_unique else None
    )
    if endpoint_limit is None or endpoint_limit.is_infinite or endpoint_limit.is_number:
        return location
    for mean in sp.ordered(endpoint_limit.atoms(SampleMean)):
        difference = sp.log(mean) - mean.replace_term(sp.log(mean.term))
        if any(
            is_zero(endpoint_limit + sign * difference, problem.closure_assumptions)
            for sign in (1, -1)
        ):
            return make_sentence(
                "{} (by Jensen's inequality, only when all the {} are equal)",
                location,
                describe_sample_values(mean.term),
            )
    return make_sentence(
        "{} (when {})",
        location,
        build_positivity_condition(endpoint_limit if k else -endpoint_limit, problem, strict=False),
    )


def _explain_uniqueness(
    problem: MleProblem, equations: list[sp.Expr], is_natural: bool
) -> Sentence | None:
    """Return why a stationary point must be the global maximum, or None if that is not proved."""
    if is_natural:
        return make_sentence(
            "In an exponential family {} is strictly concave in the natural parameter",
            LOGLIKELIHOOD_LABEL,
        )
    if any(compute_cost(e) > MAX_ANALYZED_COST for e in equations):
        return None
    if len(equations) == 1:
        (theta,), (equation,) = problem.unknowns, equations
        if _is_decreasing(equation, theta, problem):
            return make_sentence(
                "The derivative has the sign of a function that decreases with {}", theta
            )
        if problem.assumptions.is_positive(theta) and _is_decreasing(
            sp.expand_mul(theta * equation, deep=False), theta, problem
        ):
            return make_sentence(
                "Multiplied by {}, the derivative has the sign of a function that decreases", theta
            )
        if _is_log_sum_concave(problem, theta):
            return make_sentence(
                "By the Cauchy–Schwarz inequality the profile is concave in {}", theta
            )
        return None
    return (
        make_sentence("Each observation adds a concave term to {}", LOGLIKELIHOOD_LABEL)
        if _has_concave_terms(problem)
        else None
    )


def _is_decreasing(e: sp.Expr, theta: sp.Symbol, problem: MleProblem) -> bool:
    gradient = compute_derivative(rewrite_as_sums(e), theta)
    if problem.assumptions.is_negative(gradient):
        return True
    term = find_observation_term(gradient)
    return term is not None and problem.closure_assumptions.is_nonpositive(
        simplify(term, problem.closure_assumptions)
    )


def _is_log_sum_concave(problem: MleProblem, theta: sp.Symbol) -> bool:
    """Return whether the objective is concave because each log-sum has log-convex terms."""
    assumptions, other_terms, has_log_sum = problem.assumptions, [], False
    for term in sp.Add.make_args(sp.expand_mul(problem.objective)):
        weight, part = term.as_independent(theta, as_Add=False)
        inner = part.args[0] if isinstance(part, sp.log) else None
        if (
            isinstance(inner, SampleSum)
            and assumptions.is_negative(weight)
            and assumptions.is_positive(inner.term)
        ):
            if not is_zero(sp.log(inner.term).diff(theta, 2), problem.closure_assumptions):
                return False
            has_log_sum = True
        else:
            other_terms.append(term)
    return has_log_sum and assumptions.is_nonpositive(sp.Add(*other_terms).diff(theta, 2))


def _has_concave_terms(problem: MleProblem) -> bool:
    """Return whether each observation's Hessian is −w·vvᵀ with w ≥ 0, as in a GLM."""
    term, known = find_observation_term(problem.objective), problem.closure_assumptions
    if term is None or not any(len(o.variables) > 1 for o in problem.samples):
        return False
    curvatures = {u: simplify(term.diff(u, 2), known) for u in problem.unknowns}
    return all(map(known.is_nonpositive, curvatures.values())) and all(
        is_zero(curvatures[u] * curvatures[v] - term.diff(u, v) ** 2, known)
        for u, v in combinations(problem.unknowns, 2)
    )
