"""Intervals from a pivot: with equal tails, or the shortest."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Probability, Terms
from symstat.algebra.limits import compute_limit
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.simplify import compute_cost, simplify, simplify_logarithms
from symstat.calculus.pushforward import find_preimage, match_affine
from symstat.engine.result import Implicit
from symstat.engine.solver import DeclinedError, Solver, rule
from symstat.engine.step import (
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.notation.annotation_nodes import Run
from symstat.numeric.posterior import ImplicitUnknown, VariableRange
from symstat.theory.intervals.pivots import Pivot, PivotalQuantity
from symstat.theory.intervals.records import (
    HasIntervalRequest,
    IntervalEstimate,
    IntervalRequest,
)
from symstat.theory.intervals.shortest_display import LengthMinimization


def _solve_pivot(request: IntervalRequest, pivot: Pivot, q: sp.Symbol) -> sp.Expr:
    """Return the value of the unknown at which `pivot` equals `q`."""
    assumptions = request.model.domain.add_conditions(*pivot.distribution.build_family(q).support)
    inverse = find_preimage(pivot.function, pivot.unknown, q, assumptions)
    if inverse is None:
        raise DeclinedError(
            "{} was not solved for {}", make_equation(pivot.value, q), request.target.value
        )
    return inverse if pivot.distribution.center == 0 else simplify_logarithms(inverse, assumptions)


def _create_quantile_symbol(pivot: Pivot) -> sp.Symbol:
    return sp.Dummy("q", real=True, positive=pivot.distribution.is_positive or None)


def _factor_standard_error(derivative: sp.Expr, pivot: Pivot, assumptions: Assumptions) -> sp.Expr:
    """Write the design factor term by term under a separate root, as in √V·√(1/m + 1/n)."""
    if not pivot.abbreviations or pivot.distribution.center != 0:
        return derivative
    design, variance = (derivative**2).as_independent(*dict(pivot.abbreviations), as_Add=False)
    numerator, denominator = sp.fraction(design)
    terms = (term / denominator for term in sp.Add.make_args(numerator))
    design_terms = sp.Add(
        *(min(term, simplify(term, assumptions), key=compute_cost) for term in terms)
    )
    return (
        pivot.side * sp.sqrt(variance) * sp.sqrt(design_terms)
        if design_terms.is_Add
        else derivative
    )


def _compute_endpoints(
    request: IntervalRequest, pivot: Pivot, low: sp.Expr, high: sp.Expr
) -> tuple[sp.Expr, sp.Expr]:
    q = _create_quantile_symbol(pivot)
    inverse = _solve_pivot(request, pivot, q)
    if (affine := match_affine(inverse, q, request.model.domain)) is not None:
        inverse = affine[0] + _factor_standard_error(affine[1], pivot, request.model.domain) * q
    lower, upper = (inverse.subs(q, endpoint) for endpoint in (low, high)[:: pivot.side])
    if request.parameter is None:
        return lower, upper
    # The solutions may fall outside the range, and the target is known to be monotone only inside
    # it.
    solution = sp.Dummy(real=True, positive=request.model.domain.is_nonnegative(inverse) or None)
    target = request.target.value.subs(request.parameter, solution)
    if target.is_real and find_monotonic_direction(target, solution, request.model.assumptions):
        return request.transform_limits(lower, upper)
    return request.transform_clipped_limits(lower, upper)


def _build_exact_interval(pivot: Pivot, lower: sp.Expr, upper: sp.Expr) -> IntervalEstimate:
    lower, upper, value = map(pivot.expand_abbreviations, (lower, upper, pivot.value))
    return IntervalEstimate(lower, upper, "exactly", value)


def _build_exact_step(
    request: IntervalRequest, pivot: Pivot, limits: tuple[sp.Expr, sp.Expr], lines: list[Line]
) -> Step[IntervalEstimate]:
    """Return the step whose `lines` end in the interval with `limits`."""
    interval = _build_exact_interval(pivot, *limits)
    short_forms = {
        pivot.expand_abbreviations(formula): pivot.format_formula(formula)
        for formula in (*limits, pivot.value)
        if pivot.abbreviations
    }
    lines = [*lines, *request.format_limits(*map(pivot.format_formula, limits))]
    short_forms |= pivot.list_named_statistics()
    return Step(interval, tuple(lines), random=True, short_forms=short_forms)


@rule("Inverting a pivot")
def derive_interval_by_equal_tails(
    goal: HasIntervalRequest, solver: Solver
) -> Step[IntervalEstimate]:
    """If a pivot lies between two of its quantiles, the target lies between the solutions there."""
    request = goal.requested
    step = solver(PivotalQuantity(request.model, request.target))
    pivot = step.value
    low, high = pivot.compute_quantile(request.tail), pivot.compute_quantile(1 - request.tail)
    value = pivot.format_formula(pivot.value)
    event = Run(low, "<=", value, "<=", high)
    if request.side:
        is_above = (request.side == "lower") == (pivot.side > 0)
        event = Run(value, ">=", low) if is_above else Run(value, "<=", high)
    lines: list[Line] = [
        make_sentence("By {},", step),
        make_equation(Probability(event), request.level),
        make_sentence(
            "Solving for {} gives the {}",
            request.target.value,
            "bound" if request.side else "interval",
        ),
    ]
    return _build_exact_step(request, pivot, _compute_endpoints(request, pivot, low, high), lines)


@rule("The shortest interval from a pivot")
def derive_shortest_interval(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """At a fixed level, the length is least where the quantiles enclose the most f(q)/|dτ/dq|."""
    request, model = goal.requested, goal.requested.model
    step = solver(PivotalQuantity(model, request.target))
    pivot, miss_probability = step.value, 2 * request.tail
    q = _create_quantile_symbol(pivot)
    family, inverse = pivot.distribution.build_family(q), _solve_pivot(request, pivot, q)
    endpoint = request.target.value.subs(pivot.unknown, inverse) if request.parameter else inverse
    support_assumptions = model.domain.add_conditions(*family.support, *step.conditions)
    weight = simplify(family.density / endpoint.diff(q), support_assumptions).as_independent(
        q, as_Add=False
    )[1]
    derivative = simplify(sp.expand_mul(weight.diff(q) / weight), support_assumptions)
    problem = LengthMinimization(request, step, q, endpoint, weight, support_assumptions)
    lines, (a, b) = problem.explain(), problem.bounds
    lower_tail = _find_optimal_lower_tail(
        weight, derivative, q, miss_probability, support_assumptions
    )
    if lower_tail is not None:
        low, high = (
            family.low if u == 0 else family.high if u == 1 else pivot.compute_quantile(u)
            for u in (lower_tail, lower_tail + 1 - miss_probability)
        )
        if lower_tail == request.tail:
            argument = make_sentence(
                "This changes from negative to positive at {}, so the minimum is at",
                make_equation(a, -b),
            )
        else:
            argument = make_sentence(
                "This is never {}, so the length is smallest when {} is as {} as possible:",
                *(("negative", a, "small") if lower_tail == 0 else ("positive", b, "large")),
            )
        solution = [make_equation(a, low), make_equation(b, high)]
        lines.append(make_sentence("{} {}. That gives the interval", argument, solution))
        return _build_exact_step(
            request, pivot, _compute_endpoints(request, pivot, low, high), lines
        )
    # The elasticity decreases, so the weight is unimodal if it is initially increasing.
    start = (
        compute_limit(derivative * q, q, sp.S.Zero, "+", support_assumptions)
        if family.low == 0
        else None
    )
    if start is None or not support_assumptions.is_negative(
        simplify((derivative * q).diff(q), support_assumptions)
    ):
        raise DeclinedError("{} was not shown to have a single mode", weight)
    u = model.create_unique_symbol("u", "v", positive=True)
    low, high = pivot.compute_quantile(u), pivot.compute_quantile(u + 1 - miss_probability)
    log_weights = [sp.log(weight).expand().subs(q, quantile) for quantile in (low, high)]
    balance = log_weights[0] - log_weights[1]
    limits = _compute_endpoints(request, pivot, low, high)
    named_limits = [pivot.format_formula(limit.xreplace({low: a, high: b})) for limit in limits]
    first_weight, second_weight = problem.list_weights()
    lines += [
        make_sentence("This changes sign once, so the minimum is where"),
        make_equation(first_weight, second_weight, key=True),
        make_sentence(
            "Solve this numerically for the lower tail probability {} between 0 and {}, with {}. "
            "The interval is",
            *(u, miss_probability, [make_definition(a, low), make_definition(b, high)]),
        ),
        *request.format_limits(*named_limits),
    ]
    explicit = _build_exact_interval(pivot, *limits)
    short_forms = dict(zip((explicit.lower, explicit.upper), named_limits, strict=True))
    short_forms[balance] = Terms(first_weight, -second_weight)
    interval = replace(
        explicit,
        lower=Implicit((balance,), explicit.lower),
        upper=Implicit((balance,), explicit.upper),
        implicit_unknown=ImplicitUnknown(balance, VariableRange(u, sp.S.Zero, miss_probability)),
    )
    conditions = support_assumptions.remove_implied_conditions([start > 0])
    return Step(interval, tuple(lines), conditions, random=True, short_forms=short_forms)


def _find_optimal_lower_tail(
    weight: sp.Expr,
    derivative: sp.Expr,
    q: sp.Symbol,
    miss_probability: sp.Expr,
    support_assumptions: Assumptions,
) -> sp.Expr | None:
    """Return the optimal lower tail probability, if the shape of `weight` determines it."""
    if support_assumptions.is_nonnegative(derivative) or support_assumptions.is_nonpositive(
        derivative
    ):
        return miss_probability if support_assumptions.is_nonnegative(derivative) else sp.S.Zero
    symmetric = not q.is_positive and weight.subs(q, -q) == weight
    return (
        miss_probability / 2
        if symmetric and support_assumptions.add_conditions(q > 0).is_negative(derivative)
        else None
    )
