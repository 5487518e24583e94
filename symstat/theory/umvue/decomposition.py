"""The complete sufficient statistic, rewritten as independent parts with distributions of known
form.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import sympy as sp

from symstat.algebra.sample import (
    SampleMax,
    SampleMean,
    SampleMin,
    SampleSum,
    Sorted,
    Summary,
)
from symstat.algebra.simplify import compute_cost
from symstat.distributions.recognition.transformed_variables import (
    recognize_distribution,
    tabulate_masses,
)
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    BriefForm,
    Check,
    Sentence,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.exponential_form import choose_statistic_name, make_vector
from symstat.records import record
from symstat.theory.sampling_distributions.gaussian import find_normal_response
from symstat.theory.sampling_distributions.statistics import (
    are_disjoint_statistics,
    get_summary_sample,
    is_random,
    list_random_summaries,
)
from symstat.theory.sampling_distributions.sums import find_inverse_gaussian_term
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.umvue.builder import PartBuilder
from symstat.theory.umvue.coordinates import build_coordinate_context
from symstat.theory.umvue.gamma import GammaPart
from symstat.theory.umvue.least_squares import fit_sequential_regression, list_orthogonal_statistics
from symstat.theory.umvue.part import CoordinateContext, StatisticPart


@dataclass(frozen=True, eq=False)
class IndependentParts:
    """The parts, ordered so that one whose distribution involves another's coordinate comes
    first.
    """

    parts: tuple[StatisticPart, ...]
    context: CoordinateContext
    # The conditions on the sample size that each statistic's distribution requires.
    conditions_by_statistic: Mapping[sp.Expr, tuple[sp.Basic, ...]]
    # Sums of products that the parts of a regression refer to by name.
    products: Mapping[sp.Symbol, sp.Expr]

    @property
    def statistics(self) -> dict[sp.Symbol, sp.Expr]:
        pairs = (pair for part in self.parts for pair in part.statistics)
        return {symbol: statistic.xreplace(self.products) for symbol, statistic in pairs}

    @property
    def unnamed(self) -> dict[sp.Symbol, sp.Expr]:
        """The statistics that are short enough to be written without a symbol."""
        return {
            symbol: statistic for symbol, statistic in self.statistics.items() if symbol.is_Dummy
        }


@record
class StatisticDecomposition(Goal[IndependentParts]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, IndependentParts]]:
        return (derive_independent_parts,)

    def check(self, step: Step[IndependentParts]) -> Sequence[Check]:
        # Each distribution was checked, and each estimator is checked independently of them.
        return ()


def require_complete_statistic(
    model: StatisticalModel, solver: Solver
) -> Step[tuple[sp.Expr, ...]]:
    sufficient = solver(MinimalSufficient(model))
    if sp.Tuple(*sufficient.value).has(Sorted):
        raise DeclinedError(
            "the order statistics are minimal sufficient, so the Lehmann–Scheffé theorem gives no "
            "estimator"
        )
    if not solver(Completeness(model)).value:
        raise DeclinedError(
            "the minimal sufficient statistic is not complete, so the Lehmann–Scheffé theorem "
            "does not apply"
        )
    return sufficient


def _make_unknown_form_error(components: Sequence[sp.Expr]) -> DeclinedError:
    return DeclinedError(
        "no unbiased function of the complete statistic {} was found: its distribution is of no "
        "known form",
        make_vector(components),
    )


def _list_component_samples(component: sp.Expr, model: StatisticalModel) -> list[UnivariateSample]:
    return list(
        dict.fromkeys(
            get_summary_sample(summary, model)
            for summary in list_random_summaries(component, model)
        )
    )


def _strip_clipping(component: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return the extreme `component` without the constant at which a restricted range clips it."""
    if isinstance(component, sp.Max | sp.Min):
        return component.func(*(arg for arg in component.args if is_random(arg, model)))
    return component


def _move_rounding_inside(component: sp.Expr) -> sp.Expr:
    """Rewrite a rounded extreme as the extreme of the rounded values."""
    return component.replace(
        lambda e: (
            isinstance(e, sp.floor | sp.ceiling) and isinstance(e.args[0], SampleMin | SampleMax)
        ),
        lambda e: e.args[0].replace_term(e.func(e.args[0].term)),
    )


def _add_parts(builder: PartBuilder) -> None:
    model = builder.model
    components = [
        _move_rounding_inside(_strip_clipping(component, model)) for component in builder.components
    ]
    starts = {
        unclipped: component.func(*(arg for arg in component.args if not is_random(arg, model)))
        for unclipped, component in zip(components, builder.components, strict=True)
        if _strip_clipping(component, model) != component
    }
    if any(not are_disjoint_statistics(a, b, model) for a in starts for b in components if a != b):
        raise DeclinedError(
            "the range of an endpoint of the support is restricted, and other parameters are "
            "unknown too"
        )
    responses = {
        s: r for s in model.samples if (r := find_normal_response(s, components, model.assumptions))
    }
    if responses:
        (first, response), *others = responses.items()
        if not others and (fit := fit_sequential_regression(first, response, model)):
            builder.add_regression(fit, first.size)
        else:
            for statistic in list_orthogonal_statistics(responses, model):
                builder.add_total(statistic)
        builder.independence = "they are orthogonal forms in normal variables"
        components = [
            c for c in components if not set(_list_component_samples(c, model)) <= responses.keys()
        ]
    for sample in model.samples:
        sample_components = [c for c in components if _list_component_samples(c, model) == [sample]]
        if len(sample_components) > 1 and _add_jointly(builder, sample, sample_components):
            components = [c for c in components if c not in sample_components]
    extremes = [c for c in components if c.has(SampleMin, SampleMax)]
    totals = [c for c in components if c not in extremes]
    for group in (extremes, totals):
        if not all(are_disjoint_statistics(a, b, model) for a, b in combinations(group, 2)):
            raise _make_unknown_form_error(builder.components)
    for extreme in extremes:
        builder.add_extreme(extreme, starts.get(extreme))
    for total in totals:
        excess = total.xreplace(
            {s: _subtract_extreme(s, extremes, model) for s in list_random_summaries(total, model)}
        )
        if excess != total:
            builder.independence = "an exponential distribution has the memoryless property"
        builder.add_total(excess)


def _subtract_extreme(total: Summary, extremes: list[sp.Expr], model: StatisticalModel) -> sp.Expr:
    """Return the sum `total`, with each term measured from its value at the same sample's
    extreme.
    """
    for extreme in extremes:
        if not are_disjoint_statistics(total, extreme, model):
            if not isinstance(extreme, Summary) or not isinstance(total, SampleSum):
                raise DeclinedError(
                    "{} and {} were not split into independent parts", total, extreme
                )
            difference = total.term - total.term.subs(extreme.term, extreme)
            standard = recognize_distribution(
                get_summary_sample(total, model).family, total.term, model.assumptions
            )
            difference = -difference if standard and not standard.increasing else difference
            return total.replace_term(min(difference, sp.logcombine(difference), key=compute_cost))
    return total


def _add_jointly(
    builder: PartBuilder, sample: UnivariateSample, sample_components: list[sp.Expr]
) -> bool:
    """Add components of `sample` that cannot be separated. Return whether they were added."""
    model, x, observations = builder.model, sample.variable, sample.observations
    if set(sample_components) == {SampleMin(x, observations), SampleMax(x, observations)}:
        builder.add_both_endpoints(sample)
        return True
    table = tabulate_masses(sample.family, model.assumptions)
    if (
        table
        and len(table) == len(sample_components) + 1 <= len(model.parameters) + 1
        and not sample.covariates
    ):
        builder.add_counts(sample, table)
        return True
    if (
        term := find_inverse_gaussian_term(sample, sample_components, model.assumptions)
    ) is not None:
        mean = SampleMean(term, observations)
        builder.add_total(mean)
        builder.add_total(SampleSum(1 / term - 1 / mean, observations))
        builder.independence = (
            "the distribution of the second does not depend on the mean (Basu's theorem)"
        )
        return True
    return False


@rule("The complete sufficient statistic")
def derive_independent_parts(
    goal: StatisticDecomposition, solver: Solver
) -> Step[IndependentParts]:
    """A one-to-one function of a complete sufficient statistic is complete and sufficient."""
    model = goal.model
    sufficient = require_complete_statistic(model, solver)
    builder = PartBuilder(model, sufficient.value, solver)
    _add_parts(builder)
    ordered_parts = tuple(sorted(builder.parts, key=lambda part: isinstance(part, GammaPart)))
    if sum(len(part.statistics) for part in ordered_parts) != len(sufficient.value):
        raise _make_unknown_form_error(sufficient.value)
    parts = IndependentParts(
        ordered_parts,
        build_coordinate_context(ordered_parts, builder.model),
        builder.conditions_by_statistic,
        builder.products,
    )
    explanation = _explain_parts(parts, builder, sufficient, model)
    brief = None
    if solver(Completeness(model)).brief:
        # That brief form defines the statistic, which it calls complete and sufficient.
        name = choose_statistic_name(model)
        named = [(symbol.name, statistic) for symbol, statistic in parts.statistics.items()]
        is_repeat = named == [(name, *sufficient.value)] and not builder.stated_distributions
        lines = (_explain_parts(parts, builder, sp.Symbol(name), model),)
        brief = BriefForm(() if is_repeat else lines, (sufficient,))
    return Step(parts, (explanation,), random=True, brief=brief)


def _explain_parts(
    parts: IndependentParts,
    builder: PartBuilder,
    sufficient: Step[Any] | sp.Symbol,
    model: StatisticalModel,
) -> Sentence:
    """Define `parts`, and relate them to the `sufficient` statistic: its step, or its name."""
    definitions = [
        s if symbol.is_Dummy else make_definition(symbol, s)
        for part in parts.parts
        for symbol, s in part.statistics
    ]
    if isinstance(sufficient, Step) and set(parts.statistics.values()) == set(builder.components):
        verb = "is" if len(definitions) == 1 else "together are"
        explanation = make_sentence(
            "By {}, {} {} complete and sufficient", sufficient, definitions, verb
        )
    elif any(_strip_clipping(component, model) != component for component in builder.components):
        explanation = make_sentence(
            "The complete sufficient statistic {} is a function of {}", sufficient, definitions
        )
    else:
        verb = (
            "is a one-to-one function"
            if len(definitions) == 1
            else "together are a one-to-one function"
        )
        explanation = make_sentence(
            "The {} {} {} of the complete sufficient statistic {}",
            "statistics" if definitions[1:] else "statistic",
            definitions,
            verb,
            sufficient,
        )
    explanation = make_sentence("{}.", explanation)
    if builder.stated_distributions:
        explanation = make_sentence("{} We have {}.", explanation, builder.stated_distributions)
    if len(parts.parts) > 1:
        template = "{} They are independent, since {}."
        explanation = make_sentence(template, explanation, builder.independence)
    if builder.products:
        explanation = make_sentence(
            "Write {}. {}",
            [make_equation(*pair) for pair in builder.products.items()],
            explanation,
        )
    return explanation
