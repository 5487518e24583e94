"""Whether the Cramér–Rao bound is attained, and the topic `crlb`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Factors, Terms, Transposed, make_label
from symstat.algebra.equations import factor_rational
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.simplify.core import factor_with_signs
from symstat.algebra.sums import rewrite_as_means, split_sums
from symstat.engine.result import Nonexistent, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.test_points.probes import build_parameter_probes
from symstat.probability.exponential_form import ExponentialForm, compute_joint_form
from symstat.records import record
from symstat.results import kinds
from symstat.theory.cramer_rao import (
    MAX_DISPLAY_COST,
    MAX_EXPANDED_COST,
    CramerRaoBound,
    CramerRaoValue,
    compute_gradient,
    find_missing_entry,
    fix_irregular_parameters,
    get_inverse_name,
    make_gradient_label,
    make_target_label,
)
from symstat.theory.estimable import (
    has_complex_entries,
    invert_information,
    reduce_to_full_rank,
)
from symstat.theory.information import FisherInformation
from symstat.theory.likelihood import Score
from symstat.verification.cramer_rao import (
    check_efficient,
    check_unattained,
    does_vary_with_parameters,
)


@record
class AttainmentResult:
    """`estimator` is the unbiased estimator whose variance is the bound, if there is one."""

    attained: bool
    estimator: sp.Expr | None = None


@record
class BoundAttainment(Goal[AttainmentResult | Nonexistent]):
    """Whether an unbiased estimator has the bound as its variance, at every n and θ."""

    model: StatisticalModel
    target: Target
    matrix_theory = "symstat.theory.matrix.umvue:ATTAINMENT"

    def list_rules(self) -> Sequence[Rule[Any, AttainmentResult | Nonexistent]]:
        return (derive_attainment_by_fixing_parameters, derive_attainment_by_equality)

    def check(self, step: Step[AttainmentResult | Nonexistent]) -> Sequence[Check]:
        attainment, claim = step.value, (self.model, self.target.value)
        if isinstance(attainment, Nonexistent):
            return ()
        if step.rule == derive_attainment_by_fixing_parameters.name:
            return step.uses[-1].checks
        if not attainment.attained or attainment.estimator is None:
            return (check_unattained(*claim, step.conditions),)
        return (check_efficient(*claim, attainment.estimator, step.conditions),)


@rule("Attaining the bound with an irregular parameter")
def derive_attainment_by_fixing_parameters(
    goal: BoundAttainment, solver: Solver
) -> Step[AttainmentResult | Nonexistent]:
    """Only the estimator that is efficient with those parameters fixed can attain the bound."""
    fixed_model = fix_irregular_parameters(CramerRaoBound(goal.model, goal.target), solver)
    step = solver(BoundAttainment(fixed_model, goal.target))
    estimator = None if isinstance(step.value, Nonexistent) else step.value.estimator
    if estimator is None or not goal.model.has_parameter(estimator):
        return Step(step.value, routine=True)
    unknown = [theta for theta in goal.model.parameters if estimator.has(theta)]
    if not does_vary_with_parameters(estimator, goal.model, step.conditions):
        raise DeclinedError("the efficient estimator was not shown to depend on {}", unknown)
    template = "But {} is unknown here, so that is not a statistic: the bound is not attained."
    return Step(AttainmentResult(False), (make_sentence(template, unknown),))


@rule("Attaining the Cramér–Rao bound")
def derive_attainment_by_equality(
    goal: BoundAttainment, solver: Solver
) -> Step[AttainmentResult | Nonexistent]:
    """The bound is attained just when τ(θ) + ∇τᵀ I(θ)⁻¹ U(θ) is free of θ, and then by that."""
    model, tau = goal.model, goal.target.value
    bound = solver(CramerRaoBound(model, goal.target))
    if isinstance(bound.value, Nonexistent):
        return Step(Nonexistent(make_sentence("there is no bound to attain")))
    information = solver.try_solve(FisherInformation(model))
    if information is None or find_missing_entry(information.value):
        raise NotApplicableError
    assumptions = model.assumptions.add_conditions(*bound.conditions)
    reduced = reduce_to_full_rank(
        sp.ImmutableMatrix(information.value),
        compute_gradient(CramerRaoBound(model, goal.target), assumptions),
        assumptions,
    )
    parameters = [model.parameters[k] for k in reduced.indices]
    name = _build_candidate_label(goal.target, parameters, model)
    intro = make_sentence(
        "Equality holds in {} only if the error of the estimator is linear in the score {}, that "
        "is, if the estimator equals",
        bound,
        make_label("score"),
    )
    failure = "This depends on {}, so it is not a statistic: the bound is not attained."
    if (
        compute_joint_form(model).has_mixed_terms or has_complex_entries(reduced.matrix)
    ) and _has_witness(goal, bound):
        lines = (intro, make_equation(name), make_sentence(failure, "the parameters"))
        return Step(AttainmentResult(False), lines, random=True)
    weights = (
        invert_information(reduced.matrix, assumptions) * sp.Matrix(reduced.gradient)
        if parameters
        else []
    )
    weighted = [theta for theta, w in zip(parameters, weights, strict=True) if w != 0]
    name = _build_candidate_label(goal.target, parameters, model, weighted)
    scores = (_derive_score_component(model, k, solver) for k in reduced.indices)
    candidate = tau + sp.Add(*(w * u for w, u in zip(weights, scores, strict=True)))
    domain = model.domain.add_conditions(*bound.conditions)
    if does_vary_with_parameters(candidate, model, bound.conditions):
        if score := solver.try_solve(Score(model)):
            # The score keeps a sum such as Σ(xᵢ − μ)² together.
            terms = (w * score.value[k] for w, k in zip(weights, reduced.indices, strict=True))
            candidate = tau + sp.Add(*terms)
        has_parameter_exponent = any(
            model.has_parameter(power.exp) for power in candidate.atoms(sp.Pow)
        )
        is_short = (
            compute_cost(candidate)
            < (3 if len(parameters) == 1 and not has_parameter_exponent else 1.5) * MAX_DISPLAY_COST
        )
        simplified = (
            _simplify_candidate(candidate, tau, domain, len(parameters)) if is_short else name
        )
        displayed = make_equation(
            name, *[simplified] * (compute_cost(simplified) <= MAX_DISPLAY_COST)
        )
        dependencies = [theta for theta in model.parameters if is_short and simplified.has(theta)]
        conclusion = make_sentence(
            failure, dependencies if len(dependencies) == 1 else "the parameters"
        )
        return Step(AttainmentResult(False), (intro, displayed, conclusion), random=True)
    estimator = _eliminate_parameters(candidate, model, domain, has_complex_entries(reduced.matrix))
    conclusion = make_sentence(
        "This does not depend on the parameters, so it is an unbiased estimator that attains the "
        "bound."
    )
    displayed = make_equation(
        name, *[estimator] * (compute_cost(estimator) <= MAX_EXPANDED_COST), key=True
    )
    return Step(AttainmentResult(True, estimator), (intro, displayed, conclusion), random=True)


def _has_witness(goal: BoundAttainment, bound: Step[CramerRaoValue]) -> bool:
    """Return whether the candidate differs at two values of θ, which is cheaper than deriving
    it.
    """
    try:
        check_unattained(goal.model, goal.target.value, bound.conditions)
    except DeclinedError:
        return False
    return True


def _derive_score_component(model: StatisticalModel, k: int, solver: Solver) -> sp.Expr:
    """Return score component `k`; in an exponential family, in linearly independent statistics."""
    if form := solver.try_solve(ExponentialForm(model)):
        theta, pairs = model.parameters[k], zip(form.value.natural, form.value.totals, strict=True)
        terms = (
            simplify(compute_derivative(eta, theta), model.assumptions) * total
            for eta, total in pairs
        )
        return sp.Add(*terms) - simplify(
            compute_derivative(form.value.log_partition, theta), model.assumptions
        )
    if score := solver.try_solve(Score(model)):
        return score.value[k]
    raise DeclinedError("the score was not found")


def _build_candidate_label(
    target: Target,
    parameters: Sequence[sp.Symbol],
    model: StatisticalModel,
    weighted: Sequence[sp.Symbol] = (),
) -> sp.Expr:
    """Return τ + ∇τᵀI⁻¹U in labels. `weighted`, if given, lists the scores of nonzero weight."""
    tau, inverse = target.value, get_inverse_name(model)
    if not parameters:
        return tau
    if tau in parameters and parameters[1:]:
        terms = (
            Factors(make_label(inverse.name, sub=[tau, theta]), make_label("score", sub=[theta]))
            for theta in weighted or parameters
        )
        return Terms(tau, *terms)
    name, gradient = (
        make_target_label(target, model),
        make_gradient_label(target, parameters, model),
    )
    if parameters[1:]:
        return Terms(name, Factors(Transposed(gradient), inverse, make_label("score")))
    score, information = (make_label(role, *parameters) for role in ("score", "information"))
    if tau in parameters:
        return Terms(tau, score / information)
    return Terms(name, Factors(gradient, score) / information)


def _simplify_candidate(
    candidate: sp.Expr, tau: sp.Expr, assumptions: Assumptions, parameter_count: int
) -> sp.Expr:
    """Return τ plus the simplified correction or, for one parameter, the whole if it is shorter."""
    corrected = tau + _factor_in_means(candidate - tau, assumptions)
    if parameter_count > 1:
        return corrected
    return min(_factor_in_means(candidate, assumptions), corrected, key=compute_cost)


def _factor_in_means(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Return `expr`, which is linear in sums, as one factored fraction in their means."""
    return factor_with_signs(rewrite_as_means(expr), assumptions)


def _eliminate_parameters(
    candidate: sp.Expr, model: StatisticalModel, assumptions: Assumptions, is_large: bool
) -> sp.Expr:
    # Simplifying a formula too long to display would dominate the time of a multiple regression.
    estimator = factor_rational(split_sums(candidate))
    estimator = estimator if is_large else simplify(estimator, assumptions)
    if not model.has_parameter(estimator):
        return estimator
    if not all(is_zero(candidate.diff(theta), assumptions) for theta in model.parameters):
        raise DeclinedError(
            "the only estimator that could attain the bound was not shown to be a statistic"
        )
    (test_point,) = build_parameter_probes(model, 1)
    return simplify(
        estimator.subs({theta: test_point[theta] for theta in model.parameters}), assumptions
    )


def build_crlb_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    questions = []
    for target in targets:
        tau, bound, attained = (
            target.value,
            CramerRaoBound(model, target),
            BoundAttainment(model, target),
        )
        questions += [
            Question(
                kinds.CRLB,
                make_sentence("Cramér–Rao bound for {}", tau),
                bound,
                arguments=(target,),
            ),
            Question(
                kinds.ATTAINED,
                make_sentence("Bound attained for {}", tau),
                attained,
                _is_attained,
                arguments=(target,),
            ),
        ]
    return Topic(
        "crlb",
        make_sentence("Cramér–Rao bounds"),
        tuple(questions),
        exercise=make_sentence(
            "Find the Cramér–Rao bound for unbiased estimators of {}. Is it attained?",
            [target.value for target in targets],
        ),
        hint=make_sentence(
            "Check the conditions of the Cramér–Rao inequality, and when it is an equality."
        ),
    )


def _is_attained(attainment: AttainmentResult) -> bool:
    return attainment.attained
