"""Log-likelihoods with a breakpoint wherever the parameter equals an observation."""

from __future__ import annotations

from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator
from symstat.algebra.intervals import clip_to_interval
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import (
    Observation,
    Observations,
    OrderStatistic,
    SampleMedian,
    SampleSum,
)
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import expand_unit_samples
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.records import record
from symstat.theory.mle.estimate import CoordinateMaximum
from symstat.theory.mle.parameter_sums import find_observation_term
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, MleProblem, describe_sample_values


@record
class LikelihoodBreakpoint:
    """One observation's log-likelihood term is `before` for θ < `location`, and then `after`.

    The fields are None if the breakpoints do not have this form.
    """

    location: sp.Expr | None = None
    observations: Observations | None = None
    before: sp.Expr | None = None
    after: sp.Expr | None = None


def _list_switching_functions(expr: sp.Expr) -> list[sp.Expr]:
    """Return the expressions that change sign where `expr` switches between formulas."""
    functions = [f.args[0] for f in expr.atoms(sp.Abs, sp.sign)]
    functions += [r.lhs - r.rhs for r in expr.atoms(sp.core.relational.Relational)]
    functions += [f.args[0] - other for f in expr.atoms(sp.Max, sp.Min) for other in f.args[1:]]
    return list(sp.ordered(set(functions)))


@lru_cache(maxsize=256)
def find_breakpoint(problem: MleProblem, theta: sp.Symbol) -> LikelihoodBreakpoint | None:
    """Return the breakpoint in `theta`, or None if the log-likelihood is smooth in it."""
    part = sp.Add(*(t for t in sp.Add.make_args(problem.objective) if theta in t.free_symbols))
    assumptions = Assumptions(problem.assumptions.conditions)
    switches = [
        z
        for z in _list_switching_functions(part)
        if theta in z.free_symbols
        and (z.free_symbols != {theta} or z.has(Observation))
        and not assumptions.find_sign(z)
    ]
    if not switches:
        return None
    root_sets = {tuple(find_roots(z, theta, Assumptions()) or ()) for z in switches}
    signs = [assumptions.find_sign(z.diff(theta)) or 0 for z in switches]
    term = find_observation_term(part) if part.has(SampleSum) else part
    if len(root_sets) != 1 or len(locations := root_sets.pop()) != 1 or term is None:
        return LikelihoodBreakpoint()
    samples = [o for o in problem.samples if o.is_varying(term) or (o.size == 1 and term.has(o))]
    if len(samples) != 1:
        return LikelihoodBreakpoint()
    if not all(signs):
        return LikelihoodBreakpoint(locations[0], samples[0])

    def restrict_to_side(side: int) -> sp.Expr:
        side_assumptions = assumptions.add_conditions(
            *(side * sign * z > 0 for sign, z in zip(signs, switches, strict=True))
        )
        return refine_branches(term, side_assumptions) / samples[0].size

    return LikelihoodBreakpoint(locations[0], samples[0], restrict_to_side(-1), restrict_to_side(1))


def maximize_at_quantile(
    problem: MleProblem, theta: sp.Symbol, interval: Bounds
) -> CoordinateMaximum | None:
    """Return the maximum at the sample quantile of order a/(a + b), if it applies.

    Each observation above θ must add a to the derivative, and each one below must subtract b.
    """
    break_point, assumptions = find_breakpoint(problem, theta), problem.closure_assumptions
    if (
        not break_point
        or break_point.before is None
        or break_point.after is None
        or break_point.observations is None
    ):
        return None
    location, observations = break_point.location, break_point.observations
    derivatives = [e.diff(theta) for e in (break_point.before, -break_point.after)]
    if any(problem.depends_on_observation(p.base) for s in derivatives for p in s.atoms(sp.Pow)):
        return None
    gain, loss = (simplify(gradient, assumptions) for gradient in derivatives)
    if theta.is_integer or not all(map(problem.assumptions.is_positive, (gain, loss))):
        return None
    order = simplify(gain / (gain + loss), assumptions)
    if (
        problem.depends_on_observation(gain)
        or problem.depends_on_observation(loss)
        or problem.has_unknown(order)
    ):
        return None
    if not is_zero((break_point.before - break_point.after).subs(theta, location), assumptions):
        return None
    if observations.size == 1:
        line = make_sentence(
            "The likelihood increases until {} reaches {}, and then decreases.", theta, location
        )
        return CoordinateMaximum(clip_to_interval(location, interval, assumptions), (line,))
    rank = observations.size * order
    endpoints = [
        OrderStatistic(location, observations, k) for k in (sp.ceiling(rank), sp.floor(rank) + 1)
    ]
    value = SampleMedian(location, observations) if order == sp.S.Half else endpoints[0]
    above, below = (
        SampleSum(Indicator(side(location, theta)), observations) for side in (sp.Gt, sp.Lt)
    )
    lines: list[Line] = [
        make_sentence(
            "The log-likelihood is continuous in {}, and differentiable except at the {}. Between "
            "them,",
            theta,
            describe_sample_values(location),
        ),
        make_equation(
            problem.make_derivative_label(theta),
            sp.factor_terms(gain * above - loss * below),
            key=True,
        ),
        make_sentence(
            "So {} increases while fewer than {} of the {} lie below {}, and decreases once more "
            "do: the maximum is at the sample {}.",
            LOGLIKELIHOOD_LABEL,
            rank,
            describe_sample_values(location),
            theta,
            "median" if order == sp.S.Half else make_sentence("quantile of order {}", order),
        ),
    ]
    if endpoints[0] != endpoints[1]:
        if rank.is_Integer:
            intro = make_sentence("In fact")
        elif order == sp.S.Half:
            intro = make_sentence("If {} is even,", observations.size)
        else:
            intro = make_sentence("If {} is an integer,", rank)
        template = "{} {} is constant from {} to {}, and every value between is a maximizer."
        lines.append(make_sentence(template, intro, LOGLIKELIHOOD_LABEL, *endpoints))
    low, high, nearest = (
        clip_to_interval(expand_unit_samples(e), interval, assumptions) for e in (*endpoints, value)
    )
    if nearest != value:
        lines.append(
            make_sentence(
                "If that lies outside the parameter space, the maximum is at the nearer endpoint."
            )
        )
    return CoordinateMaximum(nearest, tuple(lines), span=None if low == high else (low, high))


def find_convex_breakpoint(problem: MleProblem, theta: sp.Symbol) -> LikelihoodBreakpoint | None:
    """Return the breakpoint, if the log-likelihood is convex, so has no maximum, between them."""
    break_point = find_breakpoint(problem, theta)
    if not break_point or break_point.before is None or break_point.after is None:
        return None
    curvatures = (
        simplify(side.diff(theta, 2), problem.closure_assumptions)
        for side in (break_point.before, break_point.after)
    )
    return break_point if all(map(problem.assumptions.is_nonnegative, curvatures)) else None
