"""Describing a sample whose units have several variables, lags or indexed parameters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Given, Random, make_label
from symstat.algebra.groups import GroupMean, GroupSize
from symstat.algebra.sample import Observation
from symstat.engine.step import Chain, Line, Sentence, make_equation, make_relation, make_sentence
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.joint_density import JointDensity
from symstat.models.model import StatisticalModel
from symstat.notation.annotation_nodes import Values
from symstat.probability.support_display import ELLIPSIS, format_support


def describe_units(factors: Sequence[Factor], model: StatisticalModel) -> Iterator[Line]:
    """Yield the distribution of one unit of the index set of `factors`."""
    units, joint = factors[0].index_set, factors[0].joint
    if joint is not None and len(joint.variables) == len(factors):
        noun = "mass function" if all(f.family.discrete for f in factors) else "density"
        name = make_sentence(" from {}", _name_distribution(joint)) if joint.name else ""
        yield make_sentence("{}{}, with joint {}", _introduce_units(units, joint), name, noun)
    else:
        yield make_sentence("{}, where", _introduce_units(units, None))
    for factor in factors:
        if factor.joint is None:
            yield _state_conditional(factor, model)
            if (
                factor.named_distribution
                and len(factors) == 1
                and units.get_symbols("lag", "parameter")
            ):
                yield _state_conditional(replace(factor, named_distribution=None), model)
        elif factor.variable == factor.joint.last_variable:
            yield _state_joint_density(factor.joint, factor, model)
    if factors[1:] and all(f.joint is None and f.named_distribution for f in factors):
        labels = [make_label("density", _make_subject(factor)) for factor in factors]
        yield make_sentence("Write {} for the {}.", labels, _name_densities(factors))
    for lag in units.lags:
        template = "The chain starts at {}."
        start = make_label(str(lag.source).upper(), sub=[0])
        yield make_sentence(template, make_equation(start, lag.start))
    if factored := next((v for v in units.variables if v.levels), None):
        yield from _describe_groups(factored, units)
        return
    if covariates := units.get_symbols("covariate"):
        yield make_sentence("Each unit has a fixed value of {}.", covariates)
    if indexed := units.get_symbols("parameter"):
        yield make_sentence("Each unit has its own value of {}.", indexed)


def _describe_groups(parameter: Variable, units: IndexSet) -> Iterator[Line]:
    levels, response = parameter.levels, units.get_symbols("observed")[0]
    yield make_sentence(
        "The levels of {} divide the units into {} groups, each with its own {}. A group has {} "
        "units, whose mean is {}.",
        *(levels, parameter.count, units.get_symbols("parameter")),
        *(GroupSize(*levels), Random(GroupMean(response, *levels))),
    )
    if covariates := [c for c in units.get_symbols("covariate") if c not in levels]:
        yield make_sentence("Each unit has a fixed value of {}.", covariates)


def describe_latent_variables(model: StatisticalModel) -> Iterator[Line]:
    """Yield the distribution of the complete data, and which variables are not observed."""
    complete = model.complete_data_model
    for units in complete.index_sets:
        yield from describe_units(complete.get_factors(units), complete)
    latent = [Random(z) for z in model.latent_variables]
    verb = "are" if latent[1:] else "is"
    yield make_sentence("{} {} not observed, so the model is the marginal one.", latent, verb)


def _introduce_units(units: IndexSet, joint: JointDensity | None) -> Sentence:
    variables = joint.variables if joint else units.get_symbols("observed")

    def make_unit(index: sp.Expr | int | None) -> sp.Basic:
        components = [
            Random(x if index is None else Observation(x, units.observations, index))
            for x in variables
        ]
        return sp.Tuple(*components) if components[1:] else components[0]

    if units.size == 1:
        return make_sentence("Let {} be one observation", make_unit(None))
    middle = [] if units.size == 2 else [ELLIPSIS]
    listed = Values(make_unit(1), *middle, make_unit(units.size))
    if units.lags:
        return make_sentence("Let {} be a Markov chain", listed)
    is_iid = not units.get_symbols("covariate", "parameter")
    return make_sentence("Let {} be {}", listed, "a random sample" if is_iid else "independent")


def _name_distribution(joint: JointDensity) -> Sentence:
    return make_sentence("{}({})", joint.name, Values(*joint.arguments))


def _list_parameters(expr: sp.Basic, model: StatisticalModel) -> list[sp.Symbol]:
    return [theta for theta in model.parameters if expr.has(theta)]


def _make_subject(factor: Factor) -> sp.Expr:
    parents = factor.random_parents
    return Given(factor.variable, *parents) if parents else factor.variable


def _name_densities(factors: Sequence[Factor]) -> str:
    if all(factor.family.discrete for factor in factors):
        return "mass functions"
    return "densities" if all(f.family.continuous for f in factors) else "densities or masses"


def _state_conditional(factor: Factor, model: StatisticalModel) -> Chain:
    family, subject = factor.family, _make_subject(factor)
    if factor.named_distribution is not None:
        return make_relation(Random(subject), "~", Random(factor.named_distribution))
    given = _list_parameters(sp.Tuple(*family.free_symbols), model)
    label = make_label("density", subject, given=given)
    return make_equation(label, family.density, where=format_support(family))


def _state_joint_density(joint: JointDensity, factor: Factor, model: StatisticalModel) -> Chain:
    parameters = _list_parameters(sp.Tuple(joint.density, *joint.support), model)
    observed = factor.index_set.get_symbols("observed")
    parents = [x for x in observed if x not in joint.variables and joint.density.has(x)]
    *leading, last = joint.variables
    label = make_label(
        "density", *leading, Given(last, *parents) if parents else last, given=parameters
    )
    return make_equation(label, joint.density, where=joint.support)
