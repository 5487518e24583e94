"""The Cramér–Rao bound on the variance of an unbiased estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Partial, Prime, Transposed, Variance, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.notation.annotation_nodes import Inverse
from symstat.probability.exponential_form import make_vector
from symstat.records import record
from symstat.theory.estimable import (
    ReducedInformation,
    compute_variance_bound,
    eliminate_other_units,
    has_complex_entries,
    reduce_to_full_rank,
)
from symstat.theory.information import FisherInformation
from symstat.theory.inverse import compute_inverse
from symstat.theory.regularity import RegularityConditions
from symstat.verification.cramer_rao import (
    check_cramer_rao_bound,
    check_inestimable,
)

CramerRaoValue: TypeAlias = sp.Expr | Nonexistent

MAX_DISPLAY_COST = 40
MAX_EXPANDED_COST = 150


@record
class CramerRaoBound(Goal[CramerRaoValue]):
    """The bound for a target, with every other parameter unknown too."""

    model: StatisticalModel
    target: Target
    matrix_theory = "symstat.theory.matrix.information:BOUND"

    def list_rules(self) -> Sequence[Rule[Any, CramerRaoValue]]:
        return (
            derive_bound_by_fixing_parameters,
            refute_bound_by_irregularity,
            derive_bound_from_information,
        )

    def check(self, step: Step[CramerRaoValue]) -> Sequence[Check]:
        if step.rule == derive_bound_by_fixing_parameters.name:
            return step.uses[-1].checks
        if not isinstance(step.value, Nonexistent):
            return (
                check_cramer_rao_bound(self.model, self.target.value, step.value, step.conditions),
            )
        source = step.uses[-1]
        if isinstance(source.value, tuple) and not find_missing_entry(source.value):
            return (check_inestimable(self.model, self.target.value, step.conditions),)
        return source.checks


def fix_irregular_parameters(goal: CramerRaoBound, solver: Solver) -> StatisticalModel:
    """Return the model with its irregular parameters known, if the target contains none of them."""
    model = goal.model
    regularity = solver(RegularityConditions(model)).value
    irregular = [theta for theta in model.parameters if regularity.find_violation(theta)]
    if not irregular or goal.target.value.has(*irregular):
        raise NotApplicableError
    if not (regular := tuple(theta for theta in model.parameters if theta not in irregular)):
        raise NotApplicableError
    return replace(model, parameters=regular, known=(*model.known, *irregular))


@rule("Cramér–Rao bound with an irregular parameter")
def derive_bound_by_fixing_parameters(goal: CramerRaoBound, solver: Solver) -> Step[CramerRaoValue]:
    """An unbiased estimator stays unbiased when some parameters are fixed, so that bound holds."""
    fixed_model = fix_irregular_parameters(goal, solver)
    irregular = [theta for theta in goal.model.parameters if theta in fixed_model.known]
    intro = make_sentence(
        "The regularity conditions fail only for {}, so hold {} fixed.",
        irregular,
        "them" if len(irregular) > 1 else "it",
    )
    solver.use_step(Step(None, (intro,), rule="The regular parameters"))
    bound = solver(CramerRaoBound(fixed_model, goal.target))
    if isinstance(bound.value, Nonexistent):
        return Step(bound.value, routine=True)
    explanation = make_sentence(
        "An unbiased estimator of {} is unbiased at each fixed {}, so the bound {} holds here "
        "too. It does not account for the uncertainty in {}.",
        goal.target.value,
        irregular,
        bound,
        irregular,
    )
    return Step(bound.value, (explanation,), abridged=bound.abridged)


@rule("No Cramér–Rao bound")
def refute_bound_by_irregularity(goal: CramerRaoBound, solver: Solver) -> Step[CramerRaoValue]:
    """The information inequality rests on differentiating E[T] = τ(θ) under the integral sign."""
    model = goal.model
    regular = solver(RegularityConditions(model))
    target_parameters = [theta for theta in model.parameters if goal.target.value.has(theta)]
    reason = regular.value.find_violation(*target_parameters or model.parameters)
    if reason is None:
        raise NotApplicableError
    explanation = make_sentence(
        "By {}, the Cramér–Rao inequality does not apply to {}.", regular, goal.target.value
    )
    return Step(
        Nonexistent(make_sentence("the regularity conditions fail, since {}", reason)),
        (explanation,),
    )


def find_missing_entry(rows: Sequence[Sequence[Any]]) -> Nonexistent | None:
    return next((entry for row in rows for entry in row if isinstance(entry, Nonexistent)), None)


@record
class _InverseInformation(Goal[None]):
    """The inverse information, displayed once for all targets. Each bound that uses it is
    checked.
    """

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, None]]:
        return (derive_inverse_information,)

    def check(self, step: Step[None]) -> Sequence[Check]:
        return ()


@rule("Inverse of the information")
def derive_inverse_information(goal: _InverseInformation, solver: Solver) -> Step[None]:
    """With several parameters unknown, the bound for each is a diagonal entry of I(θ)⁻¹."""
    model = goal.model
    information = solver(FisherInformation(model))
    matrix, assumptions = (
        sp.ImmutableMatrix(information.value),
        model.assumptions.add_conditions(*information.conditions),
    )
    matrix = eliminate_other_units(matrix, model, assumptions)
    name = Inverse(make_label("information", *model.parameters))
    is_small = matrix.rows <= 3 and sum(map(compute_cost, matrix)) <= MAX_DISPLAY_COST * 1.5
    displayed = (
        compute_inverse(matrix, assumptions)
        if is_small and not has_complex_entries(matrix)
        else None
    )
    sides = (
        [displayed]
        if displayed is not None and sum(map(compute_cost, displayed)) <= 3 * MAX_DISPLAY_COST
        else []
    )
    intro = make_sentence(
        "With several parameters unknown, the bounds come from the inverse of {},", information
    )
    return Step(None, (intro, make_equation(get_inverse_name(model), name, *sides, key=True)))


def compute_gradient(goal: CramerRaoBound, assumptions: Assumptions) -> list[sp.Expr]:
    return [simplify(goal.target.value.diff(theta), assumptions) for theta in goal.model.parameters]


@rule("Cramér–Rao inequality")
def derive_bound_from_information(goal: CramerRaoBound, solver: Solver) -> Step[CramerRaoValue]:
    """In a regular model, an unbiased estimator of τ(θ) has variance at least ∇τᵀ I(θ)⁻¹ ∇τ."""
    model, tau = goal.model, goal.target.value
    if solver(RegularityConditions(model)).value.violations:
        raise NotApplicableError
    information = solver(FisherInformation(model))
    if missing := find_missing_entry(information.value):
        return Step(
            missing,
            (make_sentence("By {} there is no finite information, and so no bound.", information),),
        )
    if model.indexed_parameters and tau.has(Summary):
        raise DeclinedError("{} involves the parameters of several units", tau)
    if any(map(model.has_parameter, tau.atoms(sp.floor, sp.ceiling, sp.sign, Indicator))):
        raise DeclinedError("{} has no derivative", tau)
    assumptions = model.assumptions.add_conditions(*information.conditions)
    gradient = compute_gradient(goal, assumptions)
    matrix = eliminate_other_units(sp.ImmutableMatrix(information.value), model, assumptions)
    reduced = reduce_to_full_rank(matrix, gradient, assumptions)
    if reduced.null_direction is not None:
        reason = make_sentence(
            "the information is singular in the direction {}, along which {} changes, so no "
            "unbiased estimator of it has a finite variance",
            make_vector(reduced.null_direction),
            tau,
        )
        return Step(Nonexistent(reason), (make_sentence("By {}, {}.", information, reason),))
    bound = compute_variance_bound(reduced, assumptions)
    lines: list[Line] = []
    parameters = [model.parameters[k] for k in reduced.indices]
    if len(parameters) < len(model.parameters):
        explanation = (
            "The information {} is singular, but {} is constant in every direction in which the "
            "likelihood is. So it is enough to let {} vary."
        )
        lines.append(make_sentence(explanation, information, tau, parameters))
    estimator = sp.Symbol(model.create_unique_symbol("W", "V").name)
    source: Step[Any] = information
    if len(parameters) == len(model.parameters) > 1:
        source = solver(_InverseInformation(model))
    elif len(parameters) > 1:
        lines.append(
            make_sentence("Let {} be the inverse of their information.", get_inverse_name(model))
        )
    name = make_target_label(goal.target, model)
    if parameters and tau not in parameters:
        lines.append(
            make_sentence(
                "Let {}. Its {} is {}.",
                make_equation(name, tau),
                "gradient" if parameters[1:] else "derivative",
                make_equation(
                    make_gradient_label(goal.target, parameters, model),
                    make_vector(reduced.gradient),
                ),
            )
        )
    intro = make_sentence(
        "By {} and the Cramér–Rao inequality, every unbiased estimator {} of {}",
        source,
        estimator,
        name if parameters and tau not in parameters else tau,
    )
    formula = _build_bound_formulas(goal.target, parameters, reduced, model)
    abridged = (
        _abbreviate_bound(parameters, reduced) if compute_cost(bound) > MAX_EXPANDED_COST else None
    )
    sides = dict.fromkeys((*formula[1:], bound if abridged is None else abridged))
    links = ((">=", formula[0]), *(("=", side) for side in sides if side != formula[0]))
    lines += [make_sentence("{} has", intro), Chain(Variance(estimator), links, key=True)]  # type: ignore[arg-type]
    return Step(bound, tuple(lines), abridged=abridged)


def _abbreviate_bound(
    parameters: Sequence[sp.Symbol], reduced: ReducedInformation
) -> sp.Expr | None:
    """Return the bound in named information entries, if they are long and do not cancel."""
    if len(parameters) < 2 or not has_complex_entries(reduced.matrix):
        return None
    gradient = sp.Tuple(*reduced.gradient)
    if len(parameters) > 2:
        return Factors(
            gradient, Inverse(make_label("information", *parameters)), Transposed(gradient)
        )
    (a, b), (g, h) = parameters, gradient
    aa, ab, bb = (make_label("information", sub=pair) for pair in ([a, a], [a, b], [b, b]))
    return (g**2 * bb - 2 * g * h * ab + h**2 * aa) / (aa * bb - ab**2)


def make_target_label(target: Target, model: StatisticalModel) -> sp.Expr:
    """Return τ(θ), the name of `target` as a function of the parameters."""
    return make_label(target.create_name(model, "tau", "psi"), *model.parameters)


def make_gradient_label(
    target: Target, parameters: Sequence[sp.Symbol], model: StatisticalModel
) -> sp.Expr:
    """Return the name of the derivative of `target` in `parameters`: τ′(θ), or d for several."""
    if len(parameters) != 1:
        return sp.Symbol(target.create_name(model, "d", "v"))
    name = make_target_label(target, model)
    return Prime(name, 1) if len(model.parameters) == 1 else Partial(name, *parameters)


def _build_bound_formulas(
    target: Target,
    parameters: Sequence[sp.Symbol],
    reduced: ReducedInformation,
    model: StatisticalModel,
) -> list[sp.Expr]:
    """Return the bound in standard notation, then with short values substituted."""
    tau, gradient = target.value, make_gradient_label(target, parameters, model)
    if not parameters:
        return [sp.S.Zero]
    if len(parameters) == 1:
        information = make_label("information", *parameters)
        if tau == parameters[0]:
            return [1 / information]
        substituted = Factors(reduced.gradient[0]) ** 2 / Factors(reduced.matrix[0, 0])
        is_short = compute_cost(reduced.gradient[0]) + compute_cost(reduced.matrix[0, 0]) < 25
        return [gradient**2 / information, *[substituted] * is_short]
    name = get_inverse_name(model)
    if tau in parameters:
        return [make_label(name.name, sub=[tau, tau])]
    return [Factors(Transposed(gradient), name, gradient)]


def get_inverse_name(model: StatisticalModel) -> sp.Symbol:
    return model.create_unique_symbol("J", "K")
