"""The posterior, by Bayes' theorem and the form of its kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, make_difference, make_label
from symstat.algebra.functions import Law
from symstat.algebra.refine import compute_log, expand_log
from symstat.algebra.sample import SampleMax, SampleMean, SampleMin, SampleSum, Summary
from symstat.algebra.sums import expand_unit_samples
from symstat.builder.named_families import build_named_family
from symstat.distributions import catalog
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import find_distribution
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Sentence,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.posterior import VariableRange
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.bayes.joint_distribution import (
    ParameterDistribution,
    ParameterFactor,
    make_conditional,
)
from symstat.theory.bayes.kernel import (
    Definitions,
    create_abbreviation,
    expand_definitions,
    list_data_statistics,
    separate_parameters,
    split_kernel,
    substitute_rate_symbol,
)
from symstat.theory.bayes.labels import (
    list_data_symbols,
    make_posterior_label,
)
from symstat.theory.bayes.normalization import (
    DivergentKernel,
    IntegrationStage,
    NormalizedKernel,
    list_argument_conditions,
    normalize_kernel,
)
from symstat.theory.bayes.prior import BayesProblem, Prior, PriorDistribution, make_prior_label
from symstat.theory.bayes.propriety import find_endpoint_conditions
from symstat.theory.likelihood import (
    Likelihood,
    build_loglikelihood,
    list_support_conditions,
)
from symstat.verification.bayes import BayesExperiment, check_improper, check_posterior


@record
class BayesUpdate:
    """The posterior, its density in terms of the data, and the logarithm of its normalizing
    constant.
    """

    prior: Prior
    distribution: ParameterDistribution
    density: sp.Expr
    log_evidence: sp.Expr

    @property
    def experiment(self) -> BayesExperiment:
        return BayesExperiment(self.prior.model, self.prior.density, self.distribution.spans)


@record
class Posterior(Goal[BayesUpdate | Nonexistent]):
    """The distribution of the parameters given the data, or `Nonexistent` if it is improper."""

    problem: BayesProblem

    def list_rules(self) -> Sequence[Rule[Any, BayesUpdate | Nonexistent]]:
        return (derive_posterior_by_bayes,)

    def check(self, step: Step[BayesUpdate | Nonexistent]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        return (check_posterior(step.value.experiment, step.value.density, step.conditions),)


@rule("Bayes' theorem")
def derive_posterior_by_bayes(goal: Posterior, solver: Solver) -> Step[BayesUpdate | Nonexistent]:
    """The posterior is proportional to prior times likelihood, so its kernel determines it."""
    prior_step = solver(PriorDistribution(goal.problem))
    if isinstance(prior_step.value, Nonexistent):
        return Step(Nonexistent(make_sentence("there is no prior")), routine=True)
    likelihood = solver(Likelihood(goal.problem.model))
    prior, model = prior_step.value, prior_step.value.model
    joint = expand_log(
        separate_parameters(build_loglikelihood(model), model), model.domain.make_strict()
    ) + compute_log(prior.density, model.assumptions.make_strict())
    limits = [expand_unit_samples(limit) for limit in list_support_conditions(model)]
    statistics = _define_statistic_symbols(joint, limits, model)
    abbreviations = {value: symbol for symbol, value in statistics}
    assumptions = model.assumptions.add_conditions(
        *(c.xreplace(abbreviations) for c in limits),
        *_iter_statistic_constraints(statistics, model),
    )
    joint = (
        joint.xreplace(abbreviations)
        if not _has_parameter_in_summary(joint, model)
        else _substitute_outside_sums(joint, abbreviations)
    )
    kernel = expand_definitions(
        split_kernel(joint, model.parameters, assumptions.make_strict())[1], statistics
    )
    product = Factors(make_prior_label(model), make_label("likelihood", *model.parameters))
    links = (("propto", product), ("propto", kernel))
    normalized = normalize_kernel(
        joint, model.parameters, prior.discrete_parameters, assumptions, solver
    )
    if (
        isinstance(normalized, NormalizedKernel)
        and len(normalized.stages) == 1
        and not normalized.factors[0].named_distribution
    ):
        joint, rate_definitions = substitute_rate_symbol(joint, model, assumptions.make_strict())
        if rate_definitions:
            statistics += rate_definitions
            normalized = normalize_kernel(
                joint, model.parameters, prior.discrete_parameters, assumptions, solver
            )
    first_kernel = (
        normalized.kernel
        if isinstance(normalized, DivergentKernel)
        else normalized.stages[0].kernel
    )
    where = tuple(expand_definitions(c, statistics) for c in first_kernel.support) if limits else ()
    lines: list[Line] = [
        make_sentence(
            "By Bayes' theorem, keep the factors of {} and {} that depend on {}:",
            prior_step,
            likelihood,
            model.parameters,
        ),
        Chain(make_posterior_label(model), links, True, where),  # type: ignore[arg-type]
    ]
    if isinstance(normalized, DivergentKernel):
        reason = _expand_sentence(normalized.proof.value.reason, statistics)
        return _build_improper_step(
            prior,
            _build_span(normalized.kernel, statistics),
            reason,
            lines,
            normalized.proof.checks,
        )
    # A proper prior has a proper posterior, so the integrability conditions hold automatically.
    # Conditions that prevent division by zero do not.
    required_conditions = (
        c for c in normalized.conditions if not prior.distribution or isinstance(c, sp.Ne)
    )
    conditions = [expand_definitions(c, statistics) for c in required_conditions]
    if (
        normalized.stages[-1].integral is None
        and normalized.unevaluated_count
        and prior.distribution is None
    ):
        span = _build_span(normalized.stages[-1].kernel, statistics)
        endpoint_conditions = (
            find_endpoint_conditions(model, prior.density, span)
            if len(normalized.stages) == 1
            else {}
        )
        for endpoint in (
            endpoint for endpoint, condition in endpoint_conditions.items() if condition is sp.false
        ):
            reason = make_sentence(
                "prior times likelihood is not integrable as {}",
                make_relation(span.variable, "->", endpoint),
            )
            return _build_improper_step(prior, span, reason, lines, ())
        if not endpoint_conditions or None in endpoint_conditions.values():
            raise DeclinedError(
                "the prior is not known to be proper, nor was the posterior shown to be"
            )
        conditions += endpoint_conditions.values()
    posterior = _build_posterior(model, normalized, statistics)
    lines += _explain_normalization(normalized, posterior, statistics)
    density = posterior.expand_abbreviations(posterior.density)
    update = BayesUpdate(
        prior, posterior, density, expand_definitions(normalized.logarithm, statistics)
    )
    return Step(update, tuple(lines), model.domain.remove_implied_conditions(conditions))


def _expand_sentence(sentence: Sentence, definitions: Definitions) -> Sentence:
    def expand_part(part: Any) -> Any:
        if isinstance(part, Chain):
            links = tuple((relation, expand_part(side)) for relation, side in part.links)
            return replace(part, first=expand_part(part.first), links=links)
        return expand_definitions(part, definitions) if isinstance(part, sp.Basic) else part

    return replace(sentence, parts=tuple(map(expand_part, sentence.parts)))


def _build_span(kernel: Family, statistics: Definitions) -> VariableRange:
    low, high = (expand_definitions(endpoint, statistics) for endpoint in (kernel.low, kernel.high))
    return VariableRange(kernel.variable, low, high, kernel.discrete)


def _build_improper_step(
    prior: Prior,
    span: VariableRange,
    reason: Sentence,
    lines: list[Line],
    proof_checks: tuple[Check, ...],
) -> Step[BayesUpdate | Nonexistent]:
    has_one_parameter = len(prior.model.parameters) == 1
    checks = (
        (check_improper(prior.model, prior.density, span),) if has_one_parameter else proof_checks
    )
    conclusion = make_sentence("the posterior is improper: {}", reason)
    line = make_sentence("No multiple of this is a density, so {}.", conclusion)
    return Step(Nonexistent(conclusion), (*lines, line), checks=checks)


def _has_parameter_in_summary(expr: sp.Expr, model: StatisticalModel) -> bool:
    return any(model.has_parameter(summary) for summary in expr.atoms(Summary))


def _substitute_outside_sums(expr: sp.Basic, abbreviations: dict[sp.Expr, sp.Symbol]) -> sp.Basic:
    if isinstance(expr, Summary) or not expr.args:
        return abbreviations.get(expr, expr)
    return expr.func(*(_substitute_outside_sums(arg, abbreviations) for arg in expr.args))


def _define_statistic_symbols(
    joint: sp.Expr, limits: list[sp.Basic], model: StatisticalModel
) -> Definitions:
    """Return a symbol definition for each statistic that the posterior depends on."""
    varying = [term for term in sp.Add.make_args(joint) if model.has_parameter(term)]
    statistics = list_data_statistics(sp.Tuple(*varying, *limits), model)
    prefixes = [{SampleMax: "M", SampleMin: "W"}.get(type(value), "T") for value in statistics]
    definitions = []
    for index, (prefix, value) in enumerate(zip(prefixes, statistics, strict=True)):
        number = prefixes[: index + 1].count(prefix)
        name = prefix if prefixes.count(prefix) == 1 else f"{prefix}_{number}"
        definitions.append(
            (create_abbreviation(model.create_unique_symbol(name).name, value, model.domain), value)
        )
    return tuple(definitions)


def _iter_statistic_constraints(
    statistics: Definitions, model: StatisticalModel
) -> Iterator[sp.Basic]:
    """Yield the bounds that the support implies for each statistic, and the order of the
    extremes.
    """
    families = {factor.variable: factor.family for factor in model.factors}
    for symbol, value in statistics:
        term_count = value.observations.size if isinstance(value, SampleSum) else 1
        if model.domain.is_negative(value):
            yield symbol < 0
        if value.term.is_integer and model.domain.is_nonnegative(1 - value.term):
            yield symbol <= term_count
        if value.term in families:
            for bound in families[value.term].support:
                if not model.has_parameter(bound) and not value.observations.is_varying(bound.rhs):
                    yield bound.func(symbol, term_count * bound.rhs)
        for other, smaller in statistics:
            ordered = isinstance(value, SampleMax | SampleMean) and isinstance(smaller, SampleMin)
            if ordered and smaller.args == value.args:
                yield symbol >= other


def _build_posterior(
    model: StatisticalModel, normalized: NormalizedKernel, statistics: Definitions
) -> ParameterDistribution:
    """Build the posterior, with a symbol for each updated argument of a named distribution."""
    definitions, assumptions, factors = list(statistics), normalized.assumptions, []
    # An argument that is a sample mean takes the argument's name, unless that would lose a bound.
    bounded = sp.Tuple(*assumptions.conditions).free_symbols
    free_means = {s for s, value in statistics if isinstance(value, SampleMean)} - bounded
    for factor in normalized.factors:
        if factor.named_distribution is None or normalized.unevaluated_count:
            factors.append(factor)
            continue
        arguments = []
        names = catalog.get_entry(factor.named_distribution.family).arguments
        for name, value in zip(names, factor.named_distribution.arguments, strict=True):
            used_names = {*model.symbols, *(symbol.name for symbol, _ in definitions)}
            unused_name = next(
                (n for n in (f"{name}_n", f"{name}_1", f"{name}_2") if n not in used_names), None
            )
            if (
                (value.args or value in free_means)
                and unused_name
                and not model.has_parameter(value)
            ):
                definitions.append((create_abbreviation(unused_name, value, assumptions), value))
                value = definitions[-1][0]
            arguments.append(value)
        distribution = Law(factor.named_distribution.family, *arguments)
        assumptions = assumptions.add_conditions(
            *(c for c in list_argument_conditions(distribution) if not model.has_parameter(c))
        )
        factors.append(
            ParameterFactor(
                build_named_family(distribution, factor.variable, assumptions), distribution
            )
        )
    return ParameterDistribution(
        model,
        tuple(factors),
        _drop_true_conditions(assumptions),
        tuple(definitions),
        list_data_symbols(model),
    )


def _drop_true_conditions(assumptions: Assumptions) -> Assumptions:
    return Assumptions(tuple(c for c in assumptions.conditions if c is not sp.true))


def _explain_normalization(
    normalized: NormalizedKernel, posterior: ParameterDistribution, statistics: Definitions
) -> Iterator[Line]:
    displayed = [
        (s, v)
        for s, v in statistics
        if any(f.family.density.has(s) or s in f.family.free_symbols for f in posterior.factors)
    ]
    if displayed:
        yield make_sentence(
            "Write {}.",
            [
                make_equation(symbol, expand_definitions(value, statistics))
                for symbol, value in displayed
            ],
        )
    for index, (stage, factor) in enumerate(zip(normalized.stages, posterior.factors, strict=True)):
        later = [other.variable for other in posterior.factors[index + 1 :]]
        if index:
            earlier = [other.variable for other in posterior.factors[:index]]
            yield make_sentence("Integrating out {} leaves", earlier)
            yield make_relation(
                make_label("pi", make_conditional(factor.variable, *later, *posterior.data)),
                "propto",
                expand_definitions(stage.kernel.density, statistics),
            )
        yield from _explain_stage(stage, factor, later, posterior)
        arguments = [
            make_equation(symbol, posterior.expand_and_simplify(value))
            for symbol, value in posterior.definitions[len(statistics) :]
            if factor.named_distribution is not None and factor.named_distribution.has(symbol)
        ]
        if arguments:
            yield make_sentence("where {}.", arguments)


def _explain_stage(
    stage: IntegrationStage,
    factor: ParameterFactor,
    later: list[sp.Symbol],
    posterior: ParameterDistribution,
) -> Iterator[Line]:
    theta = factor.variable
    intro = (
        make_sentence("As a function of {}, the product", theta)
        if later
        else make_sentence("The product")
    )
    if factor.named_distribution is not None:
        density = "mass function" if factor.family.discrete else "density"
        if (
            isinstance(find_distribution(factor.named_distribution), NormalDistribution)
            and not later
        ):
            mean, variance = factor.named_distribution.arguments
            square = make_difference(theta, mean) ** 2
            yield make_sentence("Completing the square in {}, this is proportional to", theta)
            yield Chain(sp.exp(-square / (2 * variance), evaluate=False))
            yield make_sentence("which is a normal kernel, so")
        else:
            yield make_sentence(f"{{}} is the kernel of a standard {density}, so", intro)
        given = [other for other in later if factor.named_distribution.has(other)]
        yield make_relation(
            make_conditional(theta, *given, *posterior.data),
            "~",
            factor.named_distribution,
            key=True,
        )
        return
    name = make_label("pi", make_conditional(theta, *later, *posterior.data))
    operation = "sum" if factor.family.discrete else "integral"
    if factor.has_closed_form and stage.integral is not None:
        yield make_sentence(
            f"{{}} has the {operation} {{}}. Dividing by it,", intro, stage.integral.value
        )
    else:
        yield make_sentence(f"No closed form was found for its {operation}, so")
    yield make_equation(name, factor.family.density, key=True, where=format_support(factor.family))
