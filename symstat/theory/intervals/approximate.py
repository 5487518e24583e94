"""Intervals whose level holds in large samples: Wald's, and those that invert a test."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Factors,
    Hat,
    Terms,
    Variance,
    make_label,
)
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import STANDARD_NORMAL, Quantile
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import split_sums
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.result import Implicit, Nonexistent
from symstat.engine.solver import DeclinedError, Solver, rule
from symstat.engine.step import (
    Chain,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Inverse, Statement
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.theory.cramer_rao import CramerRaoBound
from symstat.theory.hypothesis_tests.large_sample import AsymptoticTest, solve_information
from symstat.theory.hypothesis_tests.null_fit import convert_estimate_to_fit
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import HYPOTHESES_RULE, NULL_LABEL
from symstat.theory.information import FisherInformation
from symstat.theory.intervals.records import HasIntervalRequest, IntervalEstimate, IntervalRequest
from symstat.theory.inverse import compute_inverse_quadratic_form
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.regularity import RegularityConditions
from symstat.verification.intervals import sort_endpoints
from symstat.verification.large_sample_tests import check_inversion, check_wald_limits


def _build_normal_quantile(request: IntervalRequest) -> sp.Expr:
    return Quantile(STANDARD_NORMAL, 1 - request.tail)


def _require_regular_model(model: StatisticalModel, solver: Solver) -> None:
    if not model.is_univariate:
        from symstat.theory.stationarity import require_stationarity

        require_stationarity(model, {}, solver)
    if reason := solver(RegularityConditions(model)).value.find_violation(*model.parameters):
        raise DeclinedError("Wald's interval needs a regular model, but {}", reason)


def _solve_mle_variance(request: IntervalRequest, solver: Solver) -> tuple[Step[Any], sp.Expr]:
    """Return the step that derives the information, and the large-sample variance of the MLE."""
    model = request.model
    if model.censored:
        observed, matrix = solve_information(model, solver)
        gradient = [request.target.value.diff(theta) for theta in model.parameters]
        if (
            variance := compute_inverse_quadratic_form(gradient, matrix, model.assumptions)
        ) is None:
            raise DeclinedError("the observed information is singular")
        return observed, variance
    bound = solver.use_value(solver.require_step(CramerRaoBound(model, request.target)))
    if isinstance(bound.value, Nonexistent):
        raise DeclinedError("Wald's interval needs a regular model, but {}", bound.value.reason)
    return solver(FisherInformation(model)), bound.value


def _explain_mle_variance(
    request: IntervalRequest, information: Step[Any], variance: sp.Expr
) -> list[Line]:
    model, target = request.model, request.target.value
    matrix = make_label("J" if model.censored else "information", *model.parameters)
    gradient = [target.diff(theta) for theta in model.parameters]
    if len(gradient) == 1:
        square = sp.UnevaluatedExpr(simplify(gradient[0], model.assumptions)) ** 2
        form = 1 / matrix if gradient == [1] else square / matrix
    else:
        vector = sp.ImmutableMatrix(gradient)
        form = Factors(vector.T, Inverse(matrix), vector)
    estimate = target.xreplace({theta: Hat(theta) for theta in model.parameters})
    return [
        make_sentence(
            "By {}{}, {} is approximately normal, with",
            information,
            "" if target.is_Symbol else " and the delta method",
            estimate,
        ),
        Chain(Variance(estimate), (("approx", form), ("=", variance)), key=True),
    ]


@rule("Wald interval")
def derive_wald_interval(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """In a regular model τ(θ̂) is nearly normal, with the Cramér–Rao bound at θ̂ as its variance."""
    request, model, target = goal.requested, goal.requested.model, goal.requested.target.value
    if not model.censored:
        _require_regular_model(model, solver)
    fit = solver(MaximumLikelihood(model))
    information, asymptotic_variance = _solve_mle_variance(request, solver)
    estimate = convert_estimate_to_fit(fit.value, model)
    estimate = estimate.convert_to_implicit() if model.censored else estimate
    center, variance = (simplify(estimate(e), model.domain) for e in (target, asymptotic_variance))
    half_width = _build_normal_quantile(request) * sp.sqrt(variance)
    hats = {theta: Hat(theta) for theta in estimate.unknowns}
    error_label = make_label("se")
    shown_center, shown_error = center.subs(hats), sp.sqrt(variance.subs(hats), evaluate=False)

    def format_limits(error: sp.Expr) -> list[sp.Expr]:
        margin = Factors(_build_normal_quantile(request), error)
        return [Terms(shown_center, -margin), Terms(shown_center, margin)]

    lines = (
        *_explain_mle_variance(request, information, asymptotic_variance),
        make_sentence("Substituting {} gives the standard error", fit),
        make_equation(error_label, shown_error),
        make_sentence("and the approximate {}", "bound" if request.side else "interval"),
        *request.format_limits(*format_limits(error_label)),
    )
    lower, upper = (
        Implicit(estimate.equations, e) if estimate.unknowns else e
        for e in (center - half_width, center + half_width)
    )
    limits, conditions = (
        (center - half_width, center + half_width),
        _list_normal_limit_conditions(request),
    )
    check = check_wald_limits(
        model,
        target,
        (request.fix_level(limits[0]), request.fix_level(limits[1])),
        estimate.values,
        float(request.fix_level(request.tail)),
        conditions,
    )
    short_forms = dict(zip(limits, format_limits(shown_error), strict=True))
    short_forms |= {equation: equation.subs(hats) for equation in estimate.equations}
    if target.is_Symbol and not isinstance(center, Summary):
        short_forms[center] = Hat(target)
    short_forms[sp.sqrt(variance)] = error_label
    interval = IntervalEstimate(lower, upper, "in the limit")
    return Step(interval, lines, conditions, random=True, checks=(check,), short_forms=short_forms)


def _list_normal_limit_conditions(request: IntervalRequest) -> tuple[sp.Basic, ...]:
    """Return that θ is an interior point at which the target's gradient is not 0."""
    return (
        *request.model.space.build_interior_conditions(),
        *_list_nonstationary_conditions(request),
    )


def _list_nonstationary_conditions(request: IntervalRequest) -> tuple[sp.Basic, ...]:
    model, assumptions = request.model, request.model.assumptions.make_strict()
    gradient = (
        simplify(request.target.value.diff(theta), assumptions) for theta in model.parameters
    )
    components = [component for component in gradient if component != 0]
    if any(map(assumptions.is_nonzero, components)):
        return ()
    theta = request.parameter
    if theta is not None and (zeros := find_roots(components[0], theta, assumptions)) is not None:
        return assumptions.remove_implied_conditions(sp.Ne(theta, zero) for zero in zeros)
    return (sp.Or(*(sp.Ne(component, 0) for component in components)),)


@rule("Inverting the score test")
def derive_score_interval(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """The values that a test of size α does not reject form a confidence set of level 1 − α."""
    return _invert_test(goal.requested, "score", "score", solver)


@rule("Inverting the likelihood ratio test")
def derive_likelihood_interval(goal: HasIntervalRequest, solver: Solver) -> Step[IntervalEstimate]:
    """Keep the values whose profile log-likelihood is within half a χ²₁ quantile of the maximum."""
    return _invert_test(goal.requested, "lr", "likelihood ratio", solver)


def _invert_test(
    request: IntervalRequest, method: str, name: str, solver: Solver
) -> Step[IntervalEstimate]:
    model, theta, target = request.model, request.parameter, request.target.value
    # Both tests are invariant, so a monotone target's interval is the image of its parameter's.
    is_monotone = theta is not None and bool(
        find_monotonic_direction(target, theta, model.assumptions.make_strict())
    )
    tested = theta if is_monotone else target
    null_value, extended_model = _add_null_value_symbol(tested, model)
    problem = TestingProblem(
        extended_model, sp.Eq(tested, null_value), sp.Ne(tested, null_value), 2 * request.tail
    )
    step = solver.require_step(AsymptoticTest(problem, method))
    opening = make_sentence(
        f"The confidence set consists of each {{}} for which the {name} test does not reject {{}}.",
        null_value,
        Statement(NULL_LABEL, problem.null),
    )
    for used in step.uses:
        solver.use_step(replace(used, lines=(opening,)) if used.rule == HYPOTHESES_RULE else used)
    test, z = step.value, model.create_unique_symbol("z", "c", positive=True)
    statistic_name = step.short_forms[test.statistic]
    lines: list[Line] = [
        *_list_statistic_lines(step, statistic_name),
        make_sentence(
            "Under {} this tends to the square of a standard normal variable, so the set is where "
            "{}.",
            NULL_LABEL,
            make_relation(statistic_name, "<=", _build_normal_quantile(request) ** 2),
        ),
    ]
    short_forms = {equation: step.short_forms[equation] for equation in test.equations}
    cutoff = {z: _build_normal_quantile(request)}
    covers = (
        None
        if test.unknowns
        else sp.Le(test.statistic.subs(null_value, tested), z**2, evaluate=False).subs(cutoff)
    )
    solutions = (
        None
        if test.unknowns
        else _find_explicit_roots(test.statistic - z**2, null_value, extended_model)
    )
    conditions = _list_denominator_conditions(solutions or [], z, cutoff[z], model)
    if solutions and len(solutions) == 2 and sp.false not in conditions:
        pair = sort_endpoints(
            model, [simplify(root, model.domain) for root in solutions], {z: sp.S.Half}
        )
        lower, upper = request.transform_limits(*pair) if is_monotone else pair
        displayed = [e.xreplace(cutoff) for e in _format_conjugate_roots(lower, upper, model)]
        lines += [
            make_sentence("Solving the equality for {} gives", null_value),
            *request.format_limits(*displayed),
        ]
        short_forms |= {lower.subs(cutoff): displayed[0], upper.subs(cutoff): displayed[1]}
        interval = IntervalEstimate(lower.subs(cutoff), upper.subs(cutoff), "in the limit")
        covers = sp.And(sp.Le(interval.lower, target), sp.Le(target, interval.upper))
    else:
        conditions = ()
        value = target.subs(theta, null_value) if is_monotone and target != theta else null_value
        endpoint = Implicit(((test.statistic - z**2).subs(cutoff), *test.equations), value)
        lines.append(
            make_sentence(
                "The limits{} are the smaller and the larger root {} of the equality, the nearest "
                "on each side of the estimate.",
                "" if value == null_value else make_sentence(" for {}", tested),
                null_value,
            )
        )
        if value != null_value:
            lines.append(make_sentence("The limits for {} are {} there.", target, value))
        short_forms |= {
            value: value,
            endpoint.equations[0]: Terms(statistic_name, -(cutoff[z] ** 2)),
        }
        interval = IntervalEstimate(
            endpoint, endpoint, "in the limit", covers=covers, inverted=null_value
        )
        covers = sp.Le(endpoint.equations[0].subs(null_value, tested), 0, evaluate=False)
    conditions = (*step.conditions, *conditions)
    check_inversion(
        model,
        test.statistic.subs(null_value, tested),
        request.fix_level(covers),
        float(request.fix_level(request.tail)),
        request.fix_conditions(conditions),
    )
    conditions += () if is_monotone else _list_nonstationary_conditions(request)
    checks = tuple(replace(check, value=interval) for check in step.checks)
    return Step(
        interval, tuple(lines), conditions, random=True, checks=checks, short_forms=short_forms
    )


def _list_statistic_lines(test: Step[HypothesisTest], name: sp.Basic) -> tuple[Line, ...]:
    """Return the lines of `test` up to the one that defines its statistic as `name`."""
    defines_name = [isinstance(line, Chain) and line.first == name for line in test.lines]
    return test.lines[: defines_name.index(True) + 1]


def _format_conjugate_roots(
    lower: sp.Expr, upper: sp.Expr, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr]:
    """Return the limits as a − b√r and a + b√r, if they differ only in the sign of that root."""
    radicals = [p for p in lower.atoms(sp.Pow) if p.exp == sp.S.Half and p.base.is_Add]
    if len(radicals) != 1:
        return lower, upper
    (radical,), root = radicals, sp.Dummy(positive=True)
    low, high = (limit.xreplace({radical: root}) for limit in (lower, upper))
    center, factor = (simplify(part, model.domain) for part in (low.subs(root, 0), high.diff(root)))
    residuals = (low - center + factor * root, high - center - factor * root)
    if factor.has(root) or not all(is_zero(residual, model.domain) for residual in residuals):
        return lower, upper
    return Terms(center, -factor * radical), Terms(center, factor * radical)


def _list_denominator_conditions(
    solutions: list[sp.Expr], z: sp.Symbol, quantile: sp.Expr, model: StatisticalModel
) -> tuple[sp.Basic, ...]:
    """Return the conditions on n under which no solution has passed through ∞ as z grows.

    Otherwise the test accepts a half-line, and not the values between the solutions.
    """
    sizes = {symbol for sample in model.factors for symbol in sample.size.free_symbols}
    conditions = []
    for solution in solutions:
        for factor in sp.Mul.make_args(sp.denom(sp.factor(solution))):
            base = factor.as_base_exp()[0]
            if base.has(z) and base.free_symbols <= {z, *sizes} and not base.has(Summary):
                positive = base * sp.sign(base.subs(z, 0))
                if not model.assumptions.is_positive(positive):
                    conditions.append(positive.subs(z, quantile) > 0)
    return tuple(
        c if c.free_symbols else sp.true if evaluate(c, {}) else sp.false for c in conditions
    )


def _find_explicit_roots(
    excess: sp.Expr, null_value: sp.Symbol, model: StatisticalModel
) -> list[sp.Expr] | None:
    """Return the roots of `excess`, or None if `null_value` occurs both inside and outside a
    logarithm.
    """
    logarithms = {log: sp.Dummy() for log in excess.atoms(sp.log) if log.has(null_value)}
    if logarithms and excess.xreplace(logarithms).has(null_value):
        return None
    expanded_sums = {
        total: split_sums(total) for total in excess.atoms(Summary) if total.has(null_value)
    }
    return find_roots(excess.xreplace(expanded_sums), null_value, model.domain)


def _add_null_value_symbol(
    tested: sp.Expr, model: StatisticalModel
) -> tuple[sp.Symbol, StatisticalModel]:
    """Return a constant with the same range as `tested`, and `model` with that constant known."""
    if tested.is_Symbol:
        null_value = model.create_unique_symbol(
            f"{tested.name}0", f"{tested.name}_1", **tested.assumptions0
        )
        conditions = [
            c.xreplace({tested: null_value})
            for c in model.assumptions.make_strict().conditions
            if c.free_symbols & set(model.parameters) == {tested}
        ]
    else:
        null_value, conditions = (
            model.create_unique_symbol(
                "tau0",
                "tau_1",
                **({"positive": True} if model.assumptions.is_positive(tested) else {}),
            ),
            [],
        )
    return null_value, replace(
        model,
        known=(*model.known, null_value),
        assumptions=model.assumptions.add_conditions(*conditions),
    )
