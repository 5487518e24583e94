"""The minimal sufficient statistic: by factorization, or else the order statistics."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import sympy as sp

from symstat.algebra.display_nodes import Factors, Random, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import expand_log
from symstat.algebra.sample import SampleProduct, SampleSum, Sorted, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import multiply_over
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    BriefForm,
    Check,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.exponential_form import (
    ExponentialDecomposition,
    choose_statistic_name,
    compute_base_measure,
    compute_joint_form,
    list_leading_factors,
    make_vector,
)
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.records import record
from symstat.results import kinds
from symstat.theory.likelihood import list_support_conditions
from symstat.theory.sufficiency.extremes import list_support_constraints
from symstat.theory.sufficiency.ratio import explain_likelihood_ratio, explain_product_ratio
from symstat.verification.factorization import check_factorization, check_minimal_sufficiency

if TYPE_CHECKING:
    from symstat.theory.sufficiency.folding import MinimalTerm

StatisticComponents: TypeAlias = tuple[sp.Expr, ...]


@record
class FactorizedLikelihood:
    """The likelihood is `kernel` times a function of the data. `names` stand for the statistic."""

    statistic: StatisticComponents
    names: tuple[sp.Expr, ...]
    kernel: sp.Expr


@record
class Factorization(Goal[FactorizedLikelihood]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, FactorizedLikelihood]]:
        return (derive_factorization,)

    def check(self, step: Step[FactorizedLikelihood]) -> Sequence[Check]:
        factorized = step.value
        kernel = factorized.kernel.xreplace(
            dict(zip(factorized.names, factorized.statistic, strict=True))
        )
        return (check_factorization(self.model, kernel),)


@record
class MinimalSufficient(Goal[StatisticComponents]):
    """The components of a minimal sufficient statistic: sums first, then extremes."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.exponential_family:SUFFICIENT"

    def list_rules(self) -> Sequence[Rule[Any, StatisticComponents]]:
        return (derive_minimal_by_ratio, derive_minimal_order_statistics)

    def check(self, step: Step[StatisticComponents]) -> Sequence[Check]:
        inherited = step.checks_of_uses
        return (*inherited, *filter(None, [check_minimal_sufficiency(self.model, step.value)]))


@rule("Factorization theorem")
def derive_factorization(goal: Factorization, solver: Solver) -> Step[FactorizedLikelihood]:
    """T is sufficient if the joint density is g(T, θ)·h(x)."""
    model = goal.model
    has_moving_support = any(list_parametric_endpoints(factor, model) for factor in model.factors)
    form, limits = (
        compute_joint_form(model),
        list_support_constraints(model) if has_moving_support else (),
    )
    statistic = (
        *form.totals,
        *(constraint.minimal_statistic or constraint.statistic for constraint in limits),
    )
    if not statistic:
        raise DeclinedError("the density does not depend on the parameters")
    names = create_component_names(model, len(statistic))
    sums, extremes = names[: len(form.totals)], names[len(form.totals) :]
    indicators = [
        Indicator(replace(constraint, statistic=name).condition)
        for constraint, name in zip(limits, extremes, strict=True)
    ]
    powers = _list_kernel_factors(form, sums, model)
    displayed = [factor for factor in (*powers, *indicators) if factor != 1]
    data = [factor.variable for factor in model.factors]
    g, h = (model.create_unique_symbol(*choices).name for choices in (("g", "G"), ("h", "H")))
    density = make_label("density", *data, given=model.parameters)
    kernel, data_label = make_label(g, *names, given=model.parameters), make_label(h, *data)
    lines: list[Line] = []
    fixed_conditions = list_support_conditions(model, is_parametric=False) if limits else []
    if limits:
        conditions = [*fixed_conditions, *(constraint.condition for constraint in limits)]
        lines.append(
            make_sentence("All the observations lie in the support if and only if {}.", conditions)
        )
    for constraint in limits:
        if constraint.minimal_statistic not in (None, constraint.statistic):
            explanation = "For the values that {} can take, that is the same as {}."
            lines.append(
                make_sentence(
                    explanation,
                    constraint.endpoint,
                    replace(constraint, statistic=constraint.minimal_statistic).condition,
                )
            )
    data_factor = sp.Mul(compute_data_factor(form, model), *map(Indicator, fixed_conditions))
    definitions = [make_equation(name, part) for name, part in zip(names, statistic, strict=True)]
    lines += [
        make_sentence(
            "With {}, the joint {} factors as {}, where",
            definitions,
            "mass function" if all(f.family.discrete for f in model.factors) else "density",
            make_equation(density, Factors(kernel, data_label)),
        ),
        make_equation(
            kernel, Factors(*displayed) if len(displayed) > 1 else displayed[0], key=True
        ),
        make_equation(data_label, data_factor),
        make_sentence("By the factorization theorem, {} is sufficient.", make_vector(names)),
    ]
    return Step(FactorizedLikelihood(statistic, names, sp.Mul(*displayed)), tuple(lines))


def create_component_names(model: StatisticalModel, count: int) -> tuple[sp.Expr, ...]:
    name = choose_statistic_name(model)
    if count == 1:
        return (sp.Symbol(name, real=True),)
    return tuple(make_label(name, sub=[k + 1]) for k in range(count))


def _list_kernel_factors(
    form: ExponentialDecomposition, names: Sequence[sp.Expr], model: StatisticalModel
) -> list[sp.Expr]:
    """Return the factors of exp(Σ ηⱼTⱼ − A), with each logarithm in the exponent rewritten as a
    power.
    """
    exponents: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    non_log_weights: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for weight, name in (*zip(form.natural, names, strict=True), (-form.log_partition, sp.S.One)):
        expanded = weight if weight.has(SampleSum) else expand_log(weight, model.assumptions)
        for term in sp.Add.make_args(sp.expand_mul(expanded)):
            logs = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
            if len(logs) == 1:
                exponents[logs[0].args[0]] += term / logs[0] * name
            else:
                non_log_weights[name] += term
    powers = [base ** simplify(exponent, model.assumptions) for base, exponent in exponents.items()]
    terms = [
        simplify(weight, model.assumptions) * name
        for name, weight in non_log_weights.items()
        if weight != 0
    ]
    exponential = [sp.exp(sp.Add(*terms))] if terms else []
    return [sp.Mul(*powers), *exponential]


def compute_data_factor(form: ExponentialDecomposition, model: StatisticalModel) -> sp.Expr:
    factors = []
    for sample, part in zip(list_leading_factors(model), form.parts, strict=True):
        factors.append(multiply_over(compute_base_measure(part, model), sample.observations))
    factor = sp.Mul(*factors)
    if len(form.parts) == 1:
        return factor
    # Merging the samples' natural parameters may leave a term that is free of them.
    pairs = (
        (eta, SampleSum(statistic, sample.observations))
        for sample, part in zip(list_leading_factors(model), form.parts, strict=True)
        for eta, statistic in zip(part.natural, part.statistics, strict=True)
    )
    merged = zip(form.natural, form.totals, strict=True)
    remainder = sp.Add(
        *(eta * total for eta, total in pairs), *(-eta * total for eta, total in merged)
    )
    return factor * sp.exp(simplify(expand_log(remainder, model.assumptions), model.assumptions))


@rule("Minimal sufficiency")
def derive_minimal_by_ratio(goal: MinimalSufficient, solver: Solver) -> Step[StatisticComponents]:
    """T is minimal if the likelihood ratio of two samples is free of θ just when their T agree."""
    model = goal.model
    if compute_joint_form(model).has_mixed_terms:
        raise NotApplicableError
    factorization = solver(Factorization(model))
    factorized, form, limits = (
        factorization.value,
        compute_joint_form(model),
        list_support_constraints(model),
    )
    for constraint in limits:
        if constraint.minimal_statistic is None:
            reason = "{} is sufficient, but the values that the endpoint {} can take were not found"
            raise DeclinedError(reason, make_vector(factorized.statistic), constraint.endpoint)
    if len(limits) > 1 and form.natural and any(theta.is_integer for theta in model.parameters):
        raise DeclinedError(
            "{} is sufficient, but was not shown to be minimal", make_vector(factorized.statistic)
        )
    data_factor = compute_data_factor(form, model)
    lines = explain_likelihood_ratio(model, form, limits, data_factor)
    criterion = make_sentence(
        "By the Lehmann–Scheffé criterion, the minimal sufficient statistic is"
    )
    ratio_lines = lines[:2] if len(form.natural) > 1 and not limits else []
    lines.append(criterion)
    statistic = _drop_redundant_components(factorized.statistic, model)
    lines.append(
        make_equation(
            sp.Symbol(choose_statistic_name(model)), Random(make_vector(statistic)), key=True
        )
    )
    if statistic != factorized.statistic:
        lines.append(
            make_sentence("since with one observation the other components are functions of it.")
        )
    brief = None
    if limits and not form.natural:
        text = "It is minimal, since the set on which the likelihood is positive determines"
        brief = BriefForm((make_sentence(text), *lines[lines.index(criterion) + 1 :]))
    # The factorization displays the same exponents, so the statistic alone needs no second display.
    result_lines = {kinds.COMPLETE.name: ratio_lines}
    return Step(statistic, tuple(lines), brief=brief, result_lines=result_lines)


def _drop_redundant_components(
    statistic: StatisticComponents, model: StatisticalModel
) -> StatisticComponents:
    """In a sample of size 1, keep only a one-to-one component, which determines the others."""
    if model.iid is not None and model.iid.size == 1 and len(statistic) > 1:
        for component in (c for c in statistic if isinstance(c, Summary)):
            term = component.term
            if not term.has(Indicator) and find_monotonic_direction(
                term, model.iid.variable, model.domain
            ):
                return (component,)
    return statistic


@rule("Minimal sufficiency of the order statistics")
def derive_minimal_order_statistics(
    goal: MinimalSufficient, solver: Solver
) -> Step[StatisticComponents]:
    """If the likelihood shows u(xᵢ) for every i, nothing less than their sorted values will do."""
    model = goal.model
    entangled_samples = [
        s for s in model.samples if separate_log_density(s, model).mixed_terms != 0
    ]
    if not entangled_samples:
        raise NotApplicableError
    others = tuple(sample for sample in model.samples if sample not in entangled_samples)
    lines: list[Line] = []
    statistic: list[sp.Expr] = []
    for sample in entangled_samples:
        minimal_term = _require_minimal_term(
            sample, [s for s in entangled_samples if s != sample], model
        )
        product = SampleProduct(
            make_label("density", sample.variable, given=model.parameters), sample.observations
        )
        totals = [SampleSum(term, sample.observations) for term in minimal_term.sums]
        statistic += [*totals, Sorted(minimal_term.term, sample.observations)]
        lines += [
            make_sentence(
                "The joint density {} depends on the observations only through {}{}, so the "
                "factorization theorem holds with {}.",
                product,
                "their sorted values"
                if minimal_term.term == sample.variable
                else "the sorted values of ",
                [] if minimal_term.term == sample.variable else minimal_term.term,
                make_relation(
                    make_label(model.create_unique_symbol("h", "H").name, sample.variable), "=", 1
                ),
            )
            if minimal_term.determines_density
            else make_sentence(
                "The likelihood ratios depend on the data only through {}.",
                [*totals, make_sentence("the sorted values of {}", minimal_term.term)],
            ),
            *explain_product_ratio(model),
            *minimal_term.argument,
        ]
    if others:
        remaining_model = StatisticalModel(others, model.parameters, model.known, model.assumptions)
        statistic += solver(MinimalSufficient(remaining_model)).value
    lines.append(
        make_sentence("By the Lehmann–Scheffé criterion, the minimal sufficient statistic is")
    )
    lines.append(
        make_equation(
            sp.Symbol(choose_statistic_name(model)), Random(make_vector(statistic)), key=True
        )
    )
    return Step(tuple(statistic), tuple(lines))


def _require_minimal_term(
    sample: UnivariateSample, other_samples: Sequence[UnivariateSample], model: StatisticalModel
) -> MinimalTerm:
    from symstat.theory.sufficiency.folding import find_minimal_term
    from symstat.theory.sufficiency.independence import iter_signatures

    term = separate_log_density(sample, model).mixed_terms
    if sample.covariates:
        raise DeclinedError(
            "no reduction of the data was found, since {} involves covariates", term
        )
    for signature in iter_signatures(sample, model):
        # If two samples have signatures in one parameter, their observations may be
        # indistinguishable.
        is_unambiguous = not any(
            separate_log_density(s, model).mixed_terms.has(signature.parameter)
            for s in other_samples
        )
        if is_unambiguous and (minimal_term := find_minimal_term(signature, sample, model)):
            return minimal_term
    if sample.size == 1:
        raise DeclinedError("the observation is sufficient, but was not shown to be minimal")
    raise DeclinedError("the order statistics are sufficient, but were not shown to be minimal")
