"""The maximum likelihood estimator of all the parameters of a model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import permutations
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.equations import solve_simplest_first
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sample import Observation, Summary
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import BriefForm, Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import list_parametric_endpoints
from symstat.records import record
from symstat.theory.likelihood import Likelihood, LogLikelihood
from symstat.theory.mle.conclusion import build_estimate, build_estimate_step
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.least_squares import solve_least_squares
from symstat.theory.mle.parameter_sums import has_parameter_in_summary
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, MleProblem
from symstat.theory.mle.problem_setup import (
    MleSetup,
    apply_equality_constraint,
    build_mle_setup,
    list_support_points,
    remove_constraint,
)
from symstat.theory.mle.profile import LikelihoodProfile, compute_profile
from symstat.theory.mle.statistic_forms import build_positivity_condition, simplify_statistic
from symstat.theory.mle.unbounded import LikelihoodSingularity, find_singularity
from symstat.theory.mle.univariate_maximum import differentiate_objective
from symstat.theory.transforms.reparameterization import (
    SimplifiedModel,
    find_simplest_reparameterization,
)
from symstat.verification.mle import check_ascent, check_equations, check_maximum

MleOutcome: TypeAlias = MleSolution | Nonexistent


@record
class MaximumLikelihood(Goal[MleOutcome]):
    """The global maximizer over the closure of the range.

    With `local`, a likelihood that is unbounded only at a singularity still gives its equations.
    """

    model: StatisticalModel
    local: bool = False
    matrix_theory = "symstat.theory.matrix.mle:MLE"

    def list_rules(self) -> Sequence[Rule[Any, MleOutcome]]:
        closed: tuple[Rule[Any, MleOutcome], ...]
        closed = (
            derive_mle_by_profiling,
            derive_mle_by_concavity,
            derive_mle_by_enumeration,
            derive_mle_by_active_constraint,
        )
        if _has_joint_constraint(self.model):
            closed = (
                derive_mle_by_concavity,
                derive_mle_by_profiling,
                derive_mle_by_enumeration,
                derive_mle_by_active_constraint,
            )
        if _is_regression(self.model):
            closed = (
                derive_mle_by_active_constraint,
                derive_mle_by_profiling,
                derive_mle_by_concavity,
                derive_mle_by_enumeration,
            )
        if self.model.has_tuples:
            closed = (derive_mle_by_reduction, derive_mle_from_moment_equations, *closed)
        if self.local:
            return (*closed, derive_mle_from_score_equations)
        return (
            refute_mle_by_singularity,
            *closed,
            refute_mle_by_reparameterization,
            derive_mle_from_score_equations,
        )

    def check(self, step: Step[MleOutcome]) -> Sequence[Check]:
        estimate = step.value
        if isinstance(estimate, Nonexistent):
            return ()  # The rule has checked its own witness.
        if not estimate.is_closed_form:
            return (
                check_equations(self.model, estimate.values, estimate.unknowns, estimate.equations),
            )
        endpoints = [
            {theta: value.xreplace({free: endpoint}) for theta, value in estimate.general.items()}
            for free, span in estimate.spans.items()
            for endpoint in span
            if len(estimate.spans) == 1 and endpoint.has(Summary)
        ]
        return (check_maximum(self.model, [estimate.values, *endpoints], step.conditions),)


def _has_joint_constraint(model: StatisticalModel) -> bool:
    return any(
        len(c.free_symbols & set(model.parameters)) > 1 for c in model.assumptions.conditions
    )


def _is_regression(model: StatisticalModel) -> bool:
    """Return whether `model` is a regression, for which relaxed least squares beats profiling."""
    return len(model.parameters) > 2 and any(sample.covariates for sample in model.factors)


def _build_intro(setup: MleSetup, model: StatisticalModel, solver: Solver) -> list[Line]:
    if not model.parameters:
        raise DeclinedError("the model has no unknown parameter")
    solver(LogLikelihood(model))
    solver(Likelihood(model))
    return list(setup.lines)


def _require_singularity(model: StatisticalModel) -> LikelihoodSingularity:
    delta = model.create_unique_symbol("delta", "epsilon", positive=True)
    continuous = all(sample.family.continuous for sample in model.factors)
    if (
        not continuous
        or (singularity := find_singularity(build_mle_setup(model).problem, delta)) is None
    ):
        raise NotApplicableError
    return singularity


@rule("Unbounded likelihood")
def refute_mle_by_singularity(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """A likelihood that tends to ∞ along a path in the range has no maximum."""
    model = goal.model
    setup = build_mle_setup(model)
    singularity = _require_singularity(model)
    path, delta = setup.restore_parameters(singularity.path), singularity.delta
    lines = (
        *_build_intro(setup, model, solver),
        make_sentence(
            "Take {}, and let {} decrease to 0. The density at the observation {} then grows "
            "without bound, and the other observations do not offset it, so {} tends to {}. There "
            "is no maximum likelihood estimator, though a local maximum may exist.",
            [make_equation(theta, value) for theta, value in singularity.path.items()],
            delta,
            singularity.location,
            LOGLIKELIHOOD_LABEL,
            sp.oo,
        ),
    )
    reason = make_sentence(
        "the likelihood is unbounded: the density can concentrate at the observation {}",
        singularity.location,
    )
    return Step(Nonexistent(reason), lines, checks=(check_ascent(model, path, delta, True),))


@rule("Unbounded likelihood, after reparameterization")
def refute_mle_by_reparameterization(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """A one-to-one change of the data multiplies the likelihood by a constant, and one of the
    parameters leaves it as it is. So it stays unbounded.
    """
    if not goal.model.is_univariate:
        raise NotApplicableError
    transform = find_simplest_reparameterization(goal.model)
    if not transform.new:
        raise NotApplicableError
    _require_singularity(transform.target)
    change, mle_step = (
        solver(SimplifiedModel(goal.model)),
        solver(MaximumLikelihood(transform.target)),
    )
    explanation = make_sentence(
        "By {}, the likelihood is a constant multiple of that in {}.", change, mle_step
    )
    reason = make_sentence(
        "the likelihood is unbounded: the density can concentrate at one observation"
    )
    return Step(Nonexistent(reason), (explanation,), checks=mle_step.checks)


@rule("Maximum likelihood")
def derive_mle_by_profiling(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """The maximum over several parameters is the maximum of the maxima over one at a time."""
    model = goal.model
    setup = build_mle_setup(model)
    profile = compute_profile(setup.problem)
    if profile.remaining.unknowns and not profile.supremum:
        raise NotApplicableError
    lines = [*_build_intro(setup, model, solver), *profile.build_lines()]
    if profile.supremum:
        return _build_nonexistence_step(model, setup, profile, lines)
    estimate = build_estimate(profile, setup, model)
    step = build_estimate_step(estimate, lines, profile.conditions, model)
    if len(model.parameters) > 1 or len(profile.maxima) != 1 or setup.lines:
        return step
    if not (brief_lines := profile.maxima[0][1].brief_lines):
        return step
    brief = BriefForm((*brief_lines, step.lines[-1]), (solver(Likelihood(model)),))
    return replace(step, brief=brief)


def _build_nonexistence_step(
    model: StatisticalModel, setup: MleSetup, profile: LikelihoodProfile, lines: list[Line]
) -> Step[MleOutcome]:
    assert profile.supremum is not None
    theta, supremum = profile.supremum
    delta, side = sp.Dummy("delta", positive=True), 1 if supremum.is_upper else -1
    moving = {
        theta: side / delta if supremum.endpoint.is_infinite else supremum.endpoint - side * delta
    }
    path = {t: value.xreplace(moving) for t, value in profile.compute_values().items()} | moving
    path = setup.restore_parameters({t: t for t in setup.problem.unknowns} | path)
    growth = "is unbounded" if supremum.is_unbounded else "keeps increasing"
    reason = make_sentence("the likelihood {} as {} tends to {}", growth, theta, supremum.endpoint)
    lines += [*supremum.lines, make_sentence("So there is no maximum likelihood estimator.")]
    check = check_ascent(model, path, delta, supremum.is_unbounded)
    return Step(Nonexistent(reason), tuple(lines), checks=(check,))


@lru_cache(maxsize=64)
def _has_free_natural_parameter(model: StatisticalModel) -> bool:
    """Return whether `model` is an exponential family with a nonsingular Jacobian of η in θ."""
    setup = build_mle_setup(model)
    problem = setup.problem
    if model.indexed_parameters or any(
        list_parametric_endpoints(sample, model) for sample in model.factors
    ):
        return False
    if any(
        has_parameter_in_summary(differentiate_objective(problem, theta), theta)
        for theta in problem.unknowns
    ):
        return False
    form = compute_joint_form(setup.reduce_model(model))
    if form.has_mixed_terms or len(form.natural) != len(problem.unknowns):
        return False
    jacobian = sp.Matrix(form.natural).jacobian(problem.unknowns)
    signed = (
        sp.LeviCivita(*order) * sp.Mul(*(jacobian[k, j] for k, j in enumerate(order)))
        for order in permutations(range(jacobian.rows))
    )
    return jacobian.rows <= 5 and problem.assumptions.is_nonzero(
        simplify(sp.Add(*signed), problem.closure_assumptions)
    )


@rule("Maximum likelihood in an exponential family")
def derive_mle_by_concavity(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """ℓ is concave in the natural parameter, so a solution of the score equations is global."""
    model = goal.model
    setup = build_mle_setup(model)
    problem, unknowns = setup.problem, setup.problem.unknowns
    if len(unknowns) < 2 or any(theta.is_integer for theta in unknowns):
        raise NotApplicableError
    derivatives = [differentiate_objective(problem, theta) for theta in unknowns]
    if any(
        has_parameter_in_summary(s, *unknowns) or not s.is_rational_function(*unknowns)
        for s in derivatives
    ):
        raise NotApplicableError
    if not _has_free_natural_parameter(model):
        raise NotApplicableError
    solutions = solve_simplest_first(derivatives, unknowns, problem.assumptions) or []
    simplified = [
        {t: simplify_statistic(v, problem) for t, v in solution.items()} for solution in solutions
    ]
    feasible = [
        s for s, raw in zip(simplified, solutions, strict=True) if _is_feasible(raw, problem)
    ]
    if len(feasible) != 1:
        raise NotApplicableError
    lines = [
        *_build_intro(setup, model, solver),
        make_sentence("The score equations are"),
        *(
            make_equation(problem.make_derivative_label(t), s, 0)
            for t, s in zip(unknowns, derivatives, strict=True)
        ),
        make_sentence(
            "They have one solution in the parameter space. In an exponential family {} is "
            "concave in the natural parameter, so that solution is the global maximum.",
            LOGLIKELIHOOD_LABEL,
        ),
    ]
    return build_estimate_step(MleSolution(setup.restore_parameters(feasible[0])), lines, (), model)


@rule("Moment equations of an exponential family")
def derive_mle_from_moment_equations(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """In an exponential family, a θ at which E[T] equals the observed T is the global maximum."""
    # Imported here, so that a model of one variable does not load it.
    from symstat.theory.mle.moment_equations import solve_moment_equations

    return solve_moment_equations(goal.model, solver)


@rule("Maximum likelihood from a function of the tuple")
def derive_mle_by_reduction(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """Scalar functions of a tuple that have its likelihood give the same estimator."""
    from symstat.theory.joint.reductions import find_reduction

    model = goal.model
    if not any(list_parametric_endpoints(factor, model) for factor in model.factors):
        raise NotApplicableError
    reduction = find_reduction(model)
    if reduction is None or (reduced := reduction.transform_goal(goal)) is None:
        raise NotApplicableError
    step = solver(reduced)
    return Step(step.value, routine=True, checks=step.checks)


def _is_feasible(values: dict[sp.Symbol, sp.Expr], problem: MleProblem) -> bool:
    conditions = [c for c in problem.region.conditions if problem.has_unknown(c)]
    if not all(isinstance(c, sp.Gt | sp.Ge | sp.Lt | sp.Le) for c in conditions):
        return False
    differences = [*(c.gts - c.lts for c in conditions), *(t for t in values if t.is_nonnegative)]
    return all(
        problem.assumptions.is_nonnegative(sp.together(difference.xreplace(values)))
        for difference in differences
    )


@rule("Maximum likelihood from one observation")
def derive_mle_by_enumeration(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """With one observation of few possible values, maximise the probability of each in turn."""
    model = goal.model
    sample, setup = model.iid, build_mle_setup(model)
    if sample is None or sample.size != 1 or not list_support_points(sample) or setup.substitutions:
        raise NotApplicableError
    observation = Observation(sample.variable, sample.observations, 1)
    lines: list[Line] = [
        make_sentence("Maximize the probability of each possible observation in turn.")
    ]
    cases: dict[sp.Symbol, list[tuple[sp.Expr, Any]]] = {theta: [] for theta in model.parameters}
    cells = list_support_points(sample)
    for cell in cells:
        mass = refine_branches(sample.family.density.subs(sample.variable, cell), model.assumptions)
        objective = expand_log(sp.log(mass), model.assumptions)
        profile = compute_profile(replace(setup.problem, objective=objective))
        if profile.remaining.unknowns or profile.conditions:
            raise NotApplicableError
        values = profile.compute_values()
        lines.append(
            make_sentence(
                "If {}, then {}.",
                make_equation(observation, cell),
                make_equation(make_label("likelihood", *model.parameters), mass),
            )
        )
        lines += [
            *profile.build_lines(),
            make_sentence("This gives {}.", [make_equation(t, v) for t, v in values.items()]),
        ]
        for theta, value in values.items():
            cases[theta].append((value, cell == cells[-1] or sp.Eq(observation, cell)))
    values = {theta: sp.Piecewise(*branches) for theta, branches in cases.items()}
    return build_estimate_step(MleSolution(values), lines, (), model)


@rule("Maximum likelihood under a constraint")
def derive_mle_by_active_constraint(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """If the only local maximum without a constraint breaks it, the maximum is on its boundary."""
    model = goal.model
    setup = build_mle_setup(model)
    problem = setup.problem
    if not (_is_regression(model) or compute_profile(problem).is_obstructed):
        raise NotApplicableError
    for constraint in _list_relaxable_constraints(problem):
        relaxed, renamed = remove_constraint(setup, constraint)
        if _is_regression(model) and not solve_least_squares(relaxed.problem):
            continue
        free_profile = compute_profile(relaxed.problem)
        if not _has_unique_maximum(free_profile):
            continue
        boundary_setup = apply_equality_constraint(
            relaxed, sp.Eq(*constraint.xreplace(renamed).args, evaluate=False)
        )
        boundary_profile = compute_profile(boundary_setup.problem)
        if not _has_unique_maximum(boundary_profile):
            continue
        first, second = (
            relaxed.restore_parameters(free_profile.compute_values()),
            boundary_setup.restore_parameters(boundary_profile.compute_values()),
        )
        holds = build_positivity_condition(
            (constraint.gts - constraint.lts).xreplace(first), problem, strict=False
        )
        lines = [
            *_build_intro(setup, model, solver),
            make_sentence("First ignore the constraint {}.", constraint),
            *free_profile.build_lines(),
            make_sentence(
                "This gives {}, which is the answer if {}. If not, then as {} has no other local "
                "maximum, the maximum is on the boundary.",
                [make_equation(theta, first[theta]) for theta in model.parameters],
                holds,
                LOGLIKELIHOOD_LABEL,
            ),
            boundary_setup.lines[-1],
            *boundary_profile.build_lines(),
        ]
        values = {
            t: _build_two_case_value(first[t], holds, simplify_statistic(second[t], problem))
            for t in model.parameters
        }
        return build_estimate_step(MleSolution(values), lines, free_profile.conditions, model)
    raise NotApplicableError


def _build_two_case_value(first: sp.Expr, holds: sp.Basic, second: sp.Expr) -> sp.Expr:
    return first if first == second else sp.Piecewise((first, holds), (second, True))


def _list_relaxable_constraints(problem: MleProblem) -> list[sp.Basic]:
    """Return the inequalities without which the log-likelihood is still defined."""
    logarithms = [f.args[0] for f in problem.objective.atoms(sp.log) if problem.has_unknown(f)]
    log_factors = {factor for g in logarithms for factor in sp.Mul.make_args(g)}
    return [
        c
        for c in problem.region.conditions
        if isinstance(c, sp.Gt | sp.Ge | sp.Lt | sp.Le)
        and problem.has_unknown(c)
        and not problem.depends_on_observation(c)
        and (c.gts - c.lts) not in {*log_factors, *logarithms}
    ]


def _has_unique_maximum(profile: LikelihoodProfile) -> bool:
    is_unique = all(maximum.is_only_maximum and not maximum.span for _, maximum in profile.maxima)
    return (
        is_unique
        and not profile.remaining.unknowns
        and not any(p.conditions for _, p in profile.maxima)
    )


@rule("Likelihood equations")
def derive_mle_from_score_equations(goal: MaximumLikelihood, solver: Solver) -> Step[MleOutcome]:
    """At a maximum inside the range, the profile log-likelihood is stationary."""
    from symstat.theory.mle.implicit import build_likelihood_equations

    model = goal.model
    setup = build_mle_setup(model)
    profile = compute_profile(setup.problem)
    if profile.supremum or not profile.remaining.unknowns:
        raise NotApplicableError
    if set(profile.remaining.unknowns) - set(model.parameters):
        setup = build_mle_setup(model, use_endpoints=False)
        profile = compute_profile(setup.problem)
    system = build_likelihood_equations(profile, setup.problem, _has_free_natural_parameter(model))
    estimate = replace(
        build_estimate(profile, setup, model),
        unknowns=profile.remaining.unknowns,
        equations=system.equations,
        otherwise=system.otherwise,
        unique=system.unique,
    )
    lines = [*_build_intro(setup, model, solver), *profile.build_lines(), *system.lines]
    return build_estimate_step(estimate, lines, profile.conditions, model)
