"""The UMVUE of a target: an unbiased function of the complete sufficient statistic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import SampleSum, SampleVariance, Summary
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.sums import expand_unit_samples, rewrite_as_means
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence, map_line
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import estimate_expectations
from symstat.numeric.test_points.probes import build_parameter_probes
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.records import record
from symstat.theory.attainment import AttainmentResult, BoundAttainment
from symstat.theory.umvue.decomposition import (
    IndependentParts,
    StatisticDecomposition,
    require_complete_statistic,
)
from symstat.theory.umvue.endpoints import ExtremePart
from symstat.theory.umvue.finite import solve_on_finite_support
from symstat.theory.umvue.gamma import GammaPart
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    InestimableError,
    StatisticPart,
    apply_by_cases,
    choose_estimator_name,
    make_estimator_label,
    rename_estimator,
)
from symstat.theory.umvue.series import SeriesPart
from symstat.theory.umvue.unbounded import prove_target_unbounded
from symstat.verification.umvue import check_unbiased

UmvueResult: TypeAlias = sp.Expr | Nonexistent

_DISCONTINUOUS_FUNCTIONS = (Indicator, sp.sign)
_MAX_RESTATED_COST = 25


@record
class Umvue(Goal[UmvueResult]):
    """The UMVUE as a statistic, or the proof that the target has no unbiased estimator."""

    model: StatisticalModel
    target: Target
    matrix_theory = "symstat.theory.matrix.umvue:UMVUE"

    def list_rules(self) -> Sequence[Rule[Any, UmvueResult]]:
        if self.model.has_tuples:
            return (derive_umvue_by_rescaling, derive_umvue_from_bound)
        return (
            derive_umvue_by_lehmann_scheffe,
            derive_umvue_by_linear_system,
            derive_umvue_from_bound,
            refute_umvue_by_unboundedness,
        )

    def check(self, step: Step[UmvueResult]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            # The rule that proves it knows the witness, and has checked it.
            return ()
        return (check_unbiased(self.model, step.value, self.target.value, step.conditions),)


@lru_cache(maxsize=32)
def find_unbiased_function(parts: IndependentParts, target: sp.Expr) -> DerivedFormula:
    """Return the function of `parts` whose mean is `target`, solving for one part at a time."""
    context = parts.context
    function, lines, conditions = context.to_coordinates(target), list[Line](), list[sp.Basic]()
    if context.model.has_parameter(function):
        raise DeclinedError("the target depends on a parameter that the data do not determine")
    processed_symbols: list[sp.Symbol] = []
    for part in parts.parts:
        part_coordinates = list(dict(part.coordinates))
        if not function.has(*part_coordinates):
            continue
        if processed_symbols:
            remaining_parameters = [
                p
                for p in context.model.parameters
                if context.to_parameters(sp.Tuple(*part_coordinates)).has(p)
            ]
            explanation = (
                "So {} has mean {}, but it depends on {}. Estimate that term from an independent "
                "statistic."
            )
            lines.append(
                make_sentence(
                    explanation,
                    context.format_in_parameters(function),
                    target,
                    remaining_parameters,
                )
            )
        required_conditions = [
            c
            for _, statistic in part.statistics
            for c in parts.conditions_by_statistic.get(statistic, ())
        ]
        try:
            derivation = _estimate_for_part(
                part, function, processed_symbols, context.assume(*required_conditions)
            )
        except DeclinedError:
            if processed_symbols and all(
                isinstance(other_part, SeriesPart | GammaPart) for other_part in parts.parts
            ):
                # Each distribution has only its own coordinate, so with the others known this part
                # is sufficient, and a proof for it that the target is inestimable applies to the
                # full model.
                _estimate_for_part(part, parts.context.to_coordinates(target), [], parts.context)
            raise
        function = _fold_cases(derivation.value)
        lines += derivation.lines
        conditions += [
            *context.assumptions.add_conditions(*required_conditions).remove_implied_conditions(
                derivation.conditions
            ),
            *required_conditions,
        ]
        processed_symbols += dict(part.statistics)
        context = context.assume(
            *context.assumptions.remove_implied_conditions(conditions), *part.support
        )
    if sp.Tuple(*conditions).has(*processed_symbols):
        raise DeclinedError("the formula for the estimator was not shown to hold for every sample")
    function = min(function, simplify(function, context.assumptions), key=compute_cost)
    return DerivedFormula(function, tuple(lines), restore_conditions(conditions, parts.context))


def _fold_cases(function: sp.Expr) -> sp.Expr:
    """Return `function` with its cases outermost, or as an indicator if it is one."""
    cases = sp.piecewise_fold(function)
    if isinstance(cases, sp.Piecewise) and [pair.expr for pair in cases.args] == [1, 0]:
        return Indicator(cases.args[0].cond)
    return cases


def _verify_mean_symbolically(
    parts: IndependentParts, function: sp.Expr, target: sp.Expr, conditions: Sequence[sp.Basic]
) -> tuple[Check, ...]:
    """Return a symbolic check of the estimator's mean, unless that would repeat its derivation."""
    part, *others = parts.parts
    if others or part.mean_method is None or function.has(sp.Piecewise, sp.Sum):
        return ()
    context = parts.context.assume(*conditions)
    try:
        mean = part.compute_mean(function, context).value
    except DeclinedError:
        return ()
    if not is_zero(mean - context.to_coordinates(target), context.assumptions):
        return ()
    return (
        Check("symbolic", make_sentence("its mean is {}, proved by {}", target, part.mean_method)),
    )


def _estimate_for_part(
    part: StatisticPart,
    function: sp.Expr,
    processed_symbols: list[sp.Symbol],
    context: CoordinateContext,
) -> DerivedFormula:
    part_coordinates = list(dict(part.coordinates))
    try:
        return apply_by_cases(
            function,
            part_coordinates,
            context,
            lambda branch, branch_context: (
                part.find_estimator(branch, branch_context)
                if branch.has(*part_coordinates)
                else DerivedFormula(branch)
            ),
        )
    except InestimableError as proof:
        # A proof about one branch, or about one value of another part, does not apply to the full
        # target.
        has_other_branches = any(
            not pair.cond.has(*part_coordinates) and pair.cond != sp.true
            for cases in function.atoms(sp.Piecewise)
            for pair in cases.args
        )
        if has_other_branches or function.as_independent(*part_coordinates, as_Add=False)[1].has(
            *processed_symbols
        ):
            raise DeclinedError(
                "no function of {} was found whose mean is {}",
                part.symbol,
                context.format_in_parameters(function),
            ) from proof
        raise


def restore_conditions(
    conditions: Sequence[sp.Basic], context: CoordinateContext
) -> tuple[sp.Basic, ...]:
    """Return the `conditions` that the model does not imply, in terms of its parameters."""
    unresolved = (
        context.to_parameters(c) for c in context.assumptions.remove_implied_conditions(conditions)
    )
    return context.model.assumptions.remove_implied_conditions(unresolved)


def express_in_observations(
    function: sp.Expr, parts: IndependentParts, conditions: Sequence[sp.Basic]
) -> sp.Expr:
    """Return `function` of the parts as a statistic, with sums or means, whichever is shorter."""
    model = parts.context.model
    assumptions = model.assumptions.add_conditions(*conditions)
    statistic = function.xreplace({t: s for part in parts.parts for t, s in part.statistics})

    def simplify_masked(expr: sp.Expr) -> sp.Expr:
        # Mask each summary so that it keeps the form that the derivation named.
        masks = {
            s: sp.Dummy(real=True, **_get_sign_assumptions(s, model))
            for s in sp.ordered(expr.atoms(Summary))
        }
        return simplify(expr.xreplace(masks), assumptions).xreplace(
            {mask: s for s, mask in masks.items()}
        )

    as_mean_forms = {
        s: rewrite_as_means(s) for s in statistic.atoms(SampleSum) if not s.term.has(Summary)
    }

    # Counts are more readable as counts, unless the estimator is linear in them.
    keep_counts = any(t.is_integer and not _is_linear(function, t) for t in parts.statistics)
    forms = [statistic] if keep_counts else [statistic, simplify_masked(statistic)]
    if not keep_counts and not any(sample.covariates for sample in model.samples):
        forms.append(simplify_masked(statistic.xreplace(as_mean_forms)))
    return expand_unit_samples(min(forms, key=compute_cost).xreplace(parts.products))


def _is_linear(function: sp.Expr, t: sp.Symbol) -> bool:
    return bool(function.is_polynomial(t)) and not function.diff(t).has(t)


def _get_sign_assumptions(summary: Summary, model: StatisticalModel) -> dict[str, bool]:
    positive = summary.is_positive or (
        isinstance(summary, SampleVariance) and summary.observations.size != 1
    )
    return {"positive": True} if positive else {}


def restore_lines(lines: Sequence[Line], parts: IndependentParts, name: str) -> tuple[Line, ...]:
    """Return `lines` in the model's parameters, with the estimator called `name`."""
    changes = {**parts.unnamed, **dict(parts.context.coordinates)}
    return tuple(
        rename_estimator(map_line(line, lambda f: f.xreplace(changes)), name) for line in lines
    )


def list_estimator_forms(
    function: sp.Expr, estimator: sp.Expr, parts: IndependentParts
) -> tuple[sp.Expr, ...]:
    """Return the forms to display: `function` of the named parts, then `estimator` if shorter."""
    named_form = function.xreplace(parts.unnamed)
    if not named_form.has(*parts.statistics):
        return (estimator,)
    # Substituting the definitions shows nothing new, but simplifying T/n to X̄ does.
    substituted = function.xreplace(parts.statistics)
    is_simplified = isinstance(estimator, Summary) or compute_cost(estimator) < compute_cost(
        substituted
    )
    is_short = compute_cost(estimator) <= _MAX_RESTATED_COST
    return (named_form, estimator) if is_simplified and is_short else (named_form,)


def abbreviate_estimator(function: sp.Expr, parts: IndependentParts) -> sp.Expr | None:
    """Return `function` of the named parts, if the summary would otherwise repeat a statistic."""
    named_form = function.xreplace(parts.unnamed)
    names = [node for node in sp.preorder_traversal(named_form) if node in parts.statistics]
    return named_form if len(names) > len(set(names)) else None


@rule("Lehmann–Scheffé theorem")
def derive_umvue_by_lehmann_scheffe(goal: Umvue, solver: Solver) -> Step[UmvueResult]:
    """An unbiased function of a complete sufficient statistic is the UMVUE; if there is none, no
    estimator is unbiased.
    """
    parts, target = solver(StatisticDecomposition(goal.model)).value, goal.target.value
    assumptions, name = goal.model.assumptions, choose_estimator_name(goal.model, goal.target)
    if refine_branches(target, assumptions).has(*_DISCONTINUOUS_FUNCTIONS) and not refine_branches(
        target, assumptions.make_strict()
    ).has(*_DISCONTINUOUS_FUNCTIONS):
        raise DeclinedError("{} may jump at an endpoint of the parameter space", target)
    try:
        derivation = find_unbiased_function(parts, target)
    except InestimableError as proof:
        if _has_finite_parameter_range(goal.model) and not isinstance(parts.parts[0], ExtremePart):
            # Each such proof rests on the form of a mean over infinitely many values.
            raise NotApplicableError from proof
        intro = make_sentence(
            "Any unbiased estimator of {}, conditioned on the sufficient statistic, would give "
            "an unbiased function {} of it.",
            target,
            make_estimator_label(),
        )
        conclusion = make_sentence("So {} has no unbiased estimator.", target)
        reason = make_sentence(
            "there is no unbiased estimator: {}", restore_lines([proof.reason], parts, name)[0]
        )
        return Step(
            Nonexistent(reason),
            restore_lines((intro, *proof.lines, conclusion), parts, name),
            random=True,
            checks=(proof.check,),
        )
    except DeclinedError as declined:
        raise DeclinedError("{}", restore_lines([declined.reason], parts, name)[0]) from declined
    function = derivation.value
    estimator = express_in_observations(function, parts, derivation.conditions)
    conclusion = make_sentence(
        "So by the Lehmann–Scheffé theorem, the UMVUE of {} is the unbiased estimator",
        target,
    )
    forms = list_estimator_forms(function, estimator, parts)
    lines = (
        *restore_lines(derivation.lines, parts, name),
        conclusion,
        make_equation(sp.Symbol(name), *forms, key=True),
    )
    return Step(
        estimator,
        lines,
        derivation.conditions,
        random=True,
        abridged=abbreviate_estimator(function, parts) if len(forms) == 1 else None,
        checks=_verify_mean_symbolically(parts, function, target, derivation.conditions),
    )


def _has_finite_parameter_range(model: StatisticalModel) -> bool:
    """Return whether some parameter has only finitely many values."""
    bounds = (
        model.assumptions.compute_bounds(theta) for theta in model.parameters if theta.is_integer
    )
    return any(model.space.list_values(theta) for theta in model.parameters) or any(
        not (b.low.is_infinite or b.high.is_infinite) for b in bounds
    )


@rule("Lehmann–Scheffé theorem, on a finite support")
def derive_umvue_by_linear_system(goal: Umvue, solver: Solver) -> Step[UmvueResult]:
    """If the complete statistic takes few values, E h(T) = τ is a linear system for those of h."""
    model = goal.model
    if model.iid is None or not model.iid.size.is_Integer or not model.iid.family.discrete:
        raise NotApplicableError
    sufficient = require_complete_statistic(model, solver)
    step = solve_on_finite_support(model, sufficient, goal.target.value)
    name = choose_estimator_name(model, goal.target)
    return replace(step, lines=tuple(rename_estimator(line, name) for line in step.lines))


@rule("An unbiased multiple of the MLE")
def derive_umvue_by_rescaling(goal: Umvue, solver: Solver) -> Step[UmvueResult]:
    """The MLE is a function of the complete statistic, so an unbiased multiple is the UMVUE."""
    from symstat.theory.umvue.rescaling import rescale_mle

    return rescale_mle(goal.model, goal.target, solver)


@rule("An estimator that attains the Cramér–Rao bound")
def derive_umvue_from_bound(goal: Umvue, solver: Solver) -> Step[UmvueResult]:
    """No unbiased estimator has a variance below the bound, so one that attains it is the UMVUE."""
    model, target = goal.model, goal.target
    if not _is_exponential_family(model) or _is_numerically_nonlinear(model, target.value):
        raise NotApplicableError
    step = solver.try_solve(BoundAttainment(model, target))
    if step is None or not isinstance(step.value, AttainmentResult) or step.value.estimator is None:
        raise NotApplicableError
    solver.use_step(step)
    explanation = make_sentence(
        "The estimator in {} is unbiased and attains the Cramér–Rao bound, so no other has a "
        "smaller variance. The UMVUE of {} is",
        step,
        target.value,
    )
    estimator = expand_unit_samples(step.value.estimator)
    name = sp.Symbol(choose_estimator_name(model, target))
    return Step(estimator, (explanation, make_equation(name, estimator, key=True)), random=True)


@rule("No unbiased estimator on a finite support")
def refute_umvue_by_unboundedness(goal: Umvue, solver: Solver) -> Step[UmvueResult]:
    """A mean is a polynomial in finitely many probabilities, so it is bounded wherever they are.

    That holds for their formulas continued beyond the range, too.
    """
    return prove_target_unbounded(goal.model, goal.target.value)


def _is_exponential_family(model: StatisticalModel) -> bool:
    """Return whether `model` is an exponential family, outside which no bound is attained."""
    return all(
        separate_log_density(s, model).mixed_terms == 0 and not list_parametric_endpoints(s, model)
        for s in model.factors
    )


def _is_numerically_nonlinear(model: StatisticalModel, target: sp.Expr) -> bool:
    """Return whether `target` is numerically nonlinear in the means of the natural statistics.

    Only a linear target has an efficient estimator, so this avoids computing the information
    matrix.
    """
    if (sample := model.iid) is None:
        return False
    statistics = list(separate_log_density(sample, model).statistics)
    rows, target_values = [], []
    for probe in build_parameter_probes(model, len(statistics) + 3):
        values = {symbol: float(value) for symbol, value in probe.items()}
        means = estimate_expectations(sample.family, statistics, values)
        if not all(mean.is_consistent_with(mean.value) for mean in means):
            return False
        rows.append([1.0, *(mean.value for mean in means)])
        target_values.append(float(evaluate(target, values)))
    if not np.isfinite(target_values).all():
        return False
    residuals = np.array(rows) @ np.linalg.lstsq(rows, target_values)[0] - target_values
    return bool(np.abs(residuals).max() > 1e-4 * np.abs(target_values).max())
