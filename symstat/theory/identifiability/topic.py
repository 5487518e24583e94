"""Identifiability: proved by recovering the parameters, or refuted by two equivalent values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any

import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import simplify
from symstat.engine.result import Question, Topic
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Sentence, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.exponential_form import compute_joint_form, make_vector
from symstat.probability.separation import separate_log_density
from symstat.records import record
from symstat.results import kinds
from symstat.theory.identifiability import equivalent_parameters
from symstat.theory.identifiability.deduction import find_determined_parameter
from symstat.theory.identifiability.equivalent_parameters import ParameterMapping
from symstat.theory.identifiability.functionals import (
    FunctionalGroup,
    iter_functionals,
    iter_remaining_functionals,
    iter_unit_functionals,
    list_marginal_samples,
)
from symstat.verification.identifiability import (
    check_distinct_distributions,
    check_equivalent_parameters,
    check_flat_direction,
)


@record
class Identification:
    """If the parameters are not identifiable, `equivalent_points` may have the same
    distribution.
    """

    identifiable: bool
    equivalent_points: tuple[ParameterMapping, ParameterMapping] | None = None
    combinations: tuple[sp.Expr, ...] = ()


@record
class Identifiability(Goal[Identification]):
    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.identifiability:IDENTIFIABILITY"

    def list_rules(self) -> Sequence[Rule[Any, Identification]]:
        # A functional that identifies a parameter inside the range may fail to at a closed
        # endpoint.
        bounds = map(self.model.assumptions.compute_bounds, self.model.parameters)
        if any(b.low_closed or b.high_closed for b in bounds):
            return (
                refute_identifiable_by_rank,
                refute_identifiable_by_collapse,
                prove_identifiable_by_recovery,
                refute_identifiable_by_symmetry,
            )
        return (
            refute_identifiable_by_rank,
            prove_identifiable_by_recovery,
            refute_identifiable_by_symmetry,
            refute_identifiable_by_collapse,
        )

    def check(self, step: Step[Identification]) -> Sequence[Check]:
        identification = step.value
        if identification.identifiable:
            return (check_distinct_distributions(self.model),)
        if identification.equivalent_points is None:
            return (check_flat_direction(self.model),)
        return (check_equivalent_parameters(self.model, *identification.equivalent_points),)


def _describe_equivalent_points(
    model: StatisticalModel, point: ParameterMapping, equivalent_point: ParameterMapping
) -> Sentence:
    name = make_vector(model.parameters)
    first, second = (
        make_vector([at[theta] for theta in model.parameters]) for at in (point, equivalent_point)
    )
    return make_sentence(
        "{} and {} give the same distribution",
        make_equation(name, first),
        make_equation(name, second),
    )


@rule("Fewer combinations than parameters")
def refute_identifiable_by_rank(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """A distribution that depends on θ through a map of lower rank is constant along curves."""
    model = goal.model
    if model.space.is_constrained() or any(theta.is_integer for theta in model.parameters):
        raise NotApplicableError
    independent_combinations = equivalent_parameters.list_independent_combinations(model)
    if len(independent_combinations) == len(model.parameters):
        raise NotApplicableError
    if not independent_combinations:
        return Step(
            Identification(False),
            (make_sentence("The distribution does not depend on {}.", model.parameters),),
        )
    lines: list[Line] = [
        make_sentence("The distribution depends on {} only through", model.parameters),
        make_equation(make_vector(independent_combinations), key=True),
        make_sentence(
            "which is constant along curves in the parameter space, so the parameters are not "
            "identifiable."
        ),
    ]
    point = next(equivalent_parameters.iter_simple_points(model), None)
    equivalent_point = (
        equivalent_parameters.find_point_on_level_set(point, independent_combinations, model)
        if point
        else None
    )
    pair = (point, equivalent_point) if point and equivalent_point else None
    if pair:
        lines.append(make_sentence("For example, {}.", _describe_equivalent_points(model, *pair)))
    form = compute_joint_form(model)
    if not form.has_mixed_terms and form.natural:
        explanation = "Only functions of the natural parameter {} can be estimated."
        lines.append(make_sentence(explanation, make_vector(form.natural)))
    else:
        lines.append(
            make_sentence("Only functions of {} can be estimated.", independent_combinations)
        )
    return Step(Identification(False, pair, tuple(independent_combinations)), tuple(lines))


@rule("Identifiability")
def prove_identifiable_by_recovery(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """The parameters are identifiable if each in turn can be recovered from the distribution."""
    model = goal.model
    unknown, functional_groups = list(model.parameters), list[FunctionalGroup]()
    lines: list[Line] = []
    conditions: list[sp.Basic] = []
    while unknown:
        # With some parameters fixed, the family may be exponential in the rest.
        fixed = tuple(theta for theta in model.parameters if theta not in unknown)
        submodel, previous_count = (
            StatisticalModel(
                model.factors, tuple(unknown), (*model.known, *fixed), model.assumptions
            ),
            len(unknown),
        )
        if not (fixed or model.is_univariate):
            functional_groups += iter_unit_functionals(model)
            lines += _deduce_parameters(functional_groups, unknown, model)
        for sample in list_marginal_samples(model) if unknown else ():
            if fixed and separate_log_density(sample, model).mixed_terms == 0:
                continue
            for group in (
                iter_functionals(sample, submodel)
                if not fixed
                else iter_remaining_functionals(sample, submodel)
            ):
                functional_groups.append(group)
                lines += _deduce_parameters(functional_groups, unknown, model)
                if not unknown:
                    break
            conditions += _list_design_conditions(sample, submodel)
        if len(unknown) == previous_count:
            raise DeclinedError("the distribution was not shown to determine {}", unknown)
    lines.append(
        make_sentence(
            "So different parameter values give different distributions: the model is identifiable."
        )
    )
    return Step(Identification(True), tuple(dict.fromkeys(lines)), tuple(dict.fromkeys(conditions)))


def _deduce_parameters(
    functional_groups: Sequence[FunctionalGroup], unknown: list[sp.Symbol], model: StatisticalModel
) -> list[Line]:
    """Remove from `unknown` each parameter that the functionals determine, and return the
    explanation.
    """
    values = [value for group in functional_groups for value in group.values]
    fixed, used = list[sp.Symbol](), list[sp.Expr]()
    while unknown and (step := find_determined_parameter(values, unknown, model.assumptions)):
        unknown.remove(step[0])
        fixed.append(step[0])
        used += [value for value in step[1] if value not in used]
    if not fixed:
        return []
    groups = [
        next((f for f in functional_groups if v in f.values), functional_groups[-1]) for v in used
    ]
    sources = list(dict.fromkeys(group.source for group in groups))
    lines: list[Line] = [line for group in groups for line in group.lines]
    lines.append(make_sentence("The distribution determines {}, and hence {}.", sources, used))
    if used != fixed:
        if used[1:] or fixed[1:]:
            subject = "These determine" if used[1:] else "This determines"
            lines.append(
                make_sentence(f"{subject} {{}}{', in that order' * (len(fixed) > 1)}.", fixed)
            )
        else:
            lines.append(make_sentence("This is a one-to-one function of {}.", fixed))
    return lines


def _list_design_conditions(sample: UnivariateSample, model: StatisticalModel) -> list[sp.Basic]:
    """Return the conditions that the covariate factors of each function of x are linearly
    independent.
    """
    columns = defaultdict(list)
    for statistic in separate_log_density(sample, model).statistics if sample.covariates else ():
        weight, response = statistic.as_independent(sample.variable, as_Add=False)
        columns[response].append(weight)
    grams = (
        sp.Matrix([[SampleSum(a * b, sample.observations) for a in weights] for b in weights]).det()
        for weights in columns.values()
    )
    return list(
        model.assumptions.remove_implied_conditions(
            sp.Gt(simplify(g, model.assumptions), 0, evaluate=False) for g in grams
        )
    )


@rule("Two values with one distribution")
def refute_identifiable_by_symmetry(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """The parameters are not identifiable if two different values give the same distribution."""
    model = goal.model
    points = list(islice(equivalent_parameters.iter_simple_points(model), 6))
    for change in equivalent_parameters.iter_candidate_symmetries(model):
        images = (
            {p: change.get(p, p).xreplace(point) for p in model.parameters} for point in points
        )
        pairs = (
            (a, b)
            for a, b in zip(points, images, strict=True)
            if a != b and equivalent_parameters.is_in_parameter_space(b, model)
        )
        pair = next(pairs, None)
        if pair and equivalent_parameters.is_same_distribution(*pair, model):
            changed_parameters = [
                theta for theta in model.parameters if change.get(theta, theta) != theta
            ]
            explanation = make_sentence(
                "Replace {} by {}: for example, {}. So the parameters are not identifiable.",
                make_vector(changed_parameters),
                make_vector([change[theta] for theta in changed_parameters]),
                _describe_equivalent_points(model, *pair),
            )
            return Step(Identification(False, pair), (explanation,))
    if extremum_pair := equivalent_parameters.find_pair_across_extremum(model):
        explanation = make_sentence(
            "The distribution depends on {} only through {}, which is not monotone and so is not "
            "one-to-one: numerically, {}. So the parameter is not identifiable.",
            model.parameters,
            extremum_pair[0],
            _describe_equivalent_points(model, *extremum_pair[1:]),
        )
        return Step(Identification(False, extremum_pair[1:]), (explanation,))
    raise DeclinedError("no two values with the same distribution were found")


@rule("Parameters that merge or drop out")
def refute_identifiable_by_collapse(goal: Identifiability, solver: Solver) -> Step[Identification]:
    """The parameters are not identifiable if, at a special value of one, others have no effect."""
    for pair in equivalent_parameters.iter_degenerate_pairs(goal.model):
        if equivalent_parameters.is_same_distribution(*pair, goal.model):
            explanation = (
                "At some parameter values the model degenerates: {}. So it is not identifiable."
            )
            return Step(
                Identification(False, pair),
                (make_sentence(explanation, _describe_equivalent_points(goal.model, *pair)),),
            )
    raise NotApplicableError


def build_identifiability_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    question = Question(
        kinds.IDENTIFIABLE, make_sentence("Identifiable"), Identifiability(model), _is_identifiable
    )
    return Topic(
        "identifiability",
        make_sentence("Identifiability"),
        (question,),
        exercise=make_sentence(
            "Do different values of {} give different distributions?", make_vector(model.parameters)
        ),
        hint=make_sentence(
            "Ask through which combinations of the parameters the density depends on them."
        ),
    )


def _is_identifiable(identification: Identification) -> bool:
    return identification.identifiable
