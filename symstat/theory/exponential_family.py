"""Whether a model is an exponential family, full or curved, and its natural parameter space."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import mul
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.sample import SampleSum
from symstat.engine.result import Answer, Nonexistent, Question, Topic
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    check_hypotheses,
    rule,
)
from symstat.engine.step import Check, Hypothesis, Line, Step, make_sentence
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.test_points.probes import compute_jacobian_rank
from symstat.probability.exponential_form import (
    ExponentialDecomposition,
    ExponentialForm,
    compute_base_measure,
    make_vector,
)
from symstat.probability.natural_space import describe_natural_space
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.records import record
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.sufficiency.sufficient import compute_data_factor
from symstat.verification.factorization import check_moving_support, check_unbounded_rank
from symstat.verification.numeric_equality import check_equal


@record
class FamilyClassification:
    """`kind` is `full` or `curved`."""

    form: ExponentialDecomposition
    kind: str


@record
class ExponentialFamily(Goal[FamilyClassification | Nonexistent]):
    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.exponential_family:FORM"

    def list_rules(self) -> Sequence[Rule[Any, Any]]:
        return (
            refute_form_by_moving_support,
            derive_kind_from_natural_parameter,
            refute_form_by_infinite_rank,
        )

    def check(self, step: Step[FamilyClassification | Nonexistent]) -> Sequence[Check]:
        model = self.model
        if isinstance(step.value, FamilyClassification):
            form, is_full = step.value.form, step.value.kind == "full"
            dimension, count = compute_jacobian_rank(form.natural, model), len(form.natural)
            statement = make_sentence(
                "the derivative of the natural parameter has rank {}", dimension
            )
            rank = Hypothesis(statement, is_full == (dimension == count))
            return (*step.uses[0].checks, check_hypotheses(rank))
        if any(list_parametric_endpoints(factor, model) for factor in model.factors):
            return (check_moving_support(model),)
        from symstat.theory.sufficiency.independence import iter_signatures

        sample = next(sample for sample in model.samples if any(iter_signatures(sample, model)))
        return (
            check_unbounded_rank(model, sample, len(separate_log_density(sample, model).natural)),
        )


@rule("A support that depends on the parameters")
def refute_form_by_moving_support(goal: ExponentialFamily, solver: Solver) -> Step[Nonexistent]:
    """All the members of an exponential family have one support."""
    endpoints = [
        endpoint
        for sample in goal.model.factors
        for endpoint in list_parametric_endpoints(sample, goal.model)
    ]
    if not endpoints:
        raise NotApplicableError
    reason = make_sentence(
        "the support depends on the parameters, through its endpoint at {}", endpoints[0]
    )
    template = (
        "An exponential is never zero, so the members of an exponential family all have the same "
        "support. Here {}, so this is not an exponential family."
    )
    return Step(Nonexistent(reason), (make_sentence(template, reason),))


@rule("Full or curved")
def derive_kind_from_natural_parameter(
    goal: ExponentialFamily, solver: Solver
) -> Step[FamilyClassification]:
    """A minimal exponential family is full if η fills an open set, and curved if it does not."""
    model = goal.model
    form_step = solver(ExponentialForm(model))
    form, count = form_step.value, len(form_step.value.natural)
    if model.space.is_constrained():
        raise DeclinedError("an equation ties the parameters, so their dimension was not found")
    lines: list[Line] = []
    if count > 1:
        template = (
            "No nontrivial linear combination of the statistics in {}, or of the natural "
            "parameters, is constant: "
        )
        lines.append(make_sentence(template + "the form is minimal, of rank {}.", form_step, count))
    eta = make_vector(form.natural)
    if form.is_open:
        image_text = (
            "an open interval"
            if count == 1
            else make_sentence("an open set in {} dimensions", count)
        )
        lines.append(
            make_sentence(
                "The natural parameter {} ranges over {}, so the family is full.", eta, image_text
            )
        )
    elif any(theta.is_integer and eta.has(theta) for theta in model.parameters):
        template = (
            "A parameter is an integer, so the values of {} contain no open set: this is a "
            "subfamily of a full family, and counts as curved."
        )
        lines.append(make_sentence(template, eta))
    else:
        dimension = compute_jacobian_rank(form.natural, model)
        shape = {1: "a curve", 2: "a surface"}.get(
            dimension, make_sentence("a set of dimension {}", dimension)
        )
        template = (
            "The natural parameter {} traces only {} in {} dimensions, so the family is curved."
        )
        lines.append(make_sentence(template, eta, shape, count))
    lines += describe_natural_space(model, form)
    return Step(FamilyClassification(form, "full" if form.is_open else "curved"), tuple(lines))


@rule("No exponential form")
def refute_form_by_infinite_rank(goal: ExponentialFamily, solver: Solver) -> Step[Nonexistent]:
    """In an exponential family the functions θ ↦ log f(x; θ) span a space of finite dimension."""
    model = goal.model
    from symstat.theory.sufficiency.independence import iter_signatures

    for sample in model.samples:
        family = sample.family
        if (signature := next(iter_signatures(sample, model), None)) is None:
            continue
        if family.discrete and not (family.high - family.low).is_infinite:
            raise DeclinedError(
                "on a finite support every family is exponential, but here the number of "
                "statistics grows with {}",
                family.high - family.low,
            )
        density = make_label("density", sample.variable, given=model.parameters)
        reason = make_sentence(
            "the functions {} of {}, one for each {}, span a space of infinite dimension",
            sp.log(density, evaluate=False),
            signature.parameter,
            sample.variable,
        )
        intro = make_sentence(
            "In an exponential family, {} would be, for every {}, a combination of the same few "
            "functions of the parameters.",
            sp.log(density, evaluate=False),
            sample.variable,
        )
        conclusion = make_sentence(
            "So infinitely many of these functions are linearly independent, and this is not an "
            "exponential family."
        )
        return Step(Nonexistent(reason), (intro, signature.argument, conclusion))
    raise NotApplicableError


def build_exponential_family_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    has_one_index_set = len(model.index_sets) == 1

    def get_statistics(form: ExponentialDecomposition) -> Answer:
        return form.parts[0].statistics if has_one_index_set else form.totals

    def get_log_partition(form: ExponentialDecomposition) -> Answer:
        return form.parts[0].log_partition if has_one_index_set else form.log_partition

    def read_base_measure(form: ExponentialDecomposition) -> Answer:
        return (
            compute_base_measure(form.parts[0], model)
            if has_one_index_set
            else compute_data_factor(form, model)
        )

    def create_question(
        kind: ResultKind, caption: str, read: Callable[[ExponentialDecomposition], Answer]
    ) -> Question:
        return Question(
            kind,
            make_sentence(caption),
            ExponentialFamily(model),
            lambda classification: read(classification.form),
        )

    def check_base(answer: sp.Expr, step: Step[FamilyClassification]) -> None:
        """Check that the density is the base measure times the exponential of the checked terms."""
        form = step.value.form
        pairs = zip(model.index_sets, form.parts, strict=True)
        logarithm = form.parts[0].log_base
        if not has_one_index_set:
            exponent = sp.Add(*map(mul, form.natural, form.totals)) - form.log_partition
            logarithm = (
                sp.Add(*(SampleSum(p.log_density, s.observations) for s, p in pairs)) - exponent
            )
        if answer != sp.exp(logarithm):
            check_equal(answer, sp.exp(logarithm), model)

    questions = (
        Question(
            kinds.EXPONENTIAL_FAMILY,
            make_sentence("Exponential family"),
            ExponentialFamily(model),
            _get_family_kind,
        ),
        create_question(kinds.NATURAL_PARAMETER, "Natural parameter", lambda form: form.natural),
        create_question(kinds.NATURAL_STATISTIC, "Natural statistic", get_statistics),
        create_question(kinds.LOG_PARTITION, "Log-partition function", get_log_partition),
        replace(
            create_question(kinds.BASE_MEASURE, "Base measure", read_base_measure), check=check_base
        ),
    )
    return Topic(
        "exponential-family",
        make_sentence("Exponential family"),
        questions,
        exercise=make_sentence(
            "Is this an exponential family? If it is, give its natural parameter and statistic, "
            "and say whether it is full or curved."
        ),
        hint=make_sentence("Look at the support first, then at the logarithm of the density."),
    )


def _get_family_kind(classification: FamilyClassification) -> str:
    return classification.kind
