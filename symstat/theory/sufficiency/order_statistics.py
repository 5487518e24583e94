"""Proofs that the order statistics of a parametric family are not complete.

They can be complete (Mattner, 1996), so each proof needs something of the family: a symmetry, a
linear equation or a simple hazard. Each gives a function of the sample with mean zero, whose
average over the orderings of the sample is not zero.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Terms, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Observation, SampleMax, SampleMean, SampleMin, Sorted
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import (
    DeclinedError,
    NotApplicableError,
    Solver,
    require_hypotheses,
    rule,
)
from symstat.engine.step import (
    Hypothesis,
    Sentence,
    Step,
    make_equation,
    make_sentence,
)
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.expectation import DefiniteIntegral
from symstat.probability.separation import list_parametric_endpoints
from symstat.records import record
from symstat.theory.sufficiency.hazards import CDF_SYMBOL, find_generalized_hazard
from symstat.theory.sufficiency.holonomic import find_holonomic_equation
from symstat.theory.sufficiency.incompleteness_display import (
    describe_equation,
    explain_dimension_count,
    explain_hazard_determinant,
    explain_relative_mean,
)
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.sufficiency.symmetry import find_symmetry_scale, is_stable
from symstat.theory.sufficiency.witnesses import (
    DependenceWitness,
    IncompletenessWitness,
    TheoremWitness,
    ZeroMeanWitness,
    require_min_size,
)

_LOCALLY_CONSTANT_FUNCTIONS = (
    sp.Piecewise,
    sp.Max,
    sp.Min,
    sp.sign,
    sp.floor,
    sp.ceiling,
    Indicator,
)


@record
class _SortedComponent:
    """A sample whose minimal sufficient statistic contains every value of `term`."""

    sample: UnivariateSample
    term: sp.Expr

    @property
    def is_identity(self) -> bool:
        return bool(self.term == self.sample.variable)


def _iter_sorted_components(model: StatisticalModel, solver: Solver) -> Iterator[_SortedComponent]:
    sorted_terms = {
        c.observations: c.term
        for c in solver(MinimalSufficient(model)).value
        if isinstance(c, Sorted)
    }
    for sample in model.samples:
        if sample.observations in sorted_terms and not (sample.covariates or sample.censoring):
            yield _SortedComponent(sample, sorted_terms[sample.observations])


@rule("An unbiased estimator of zero")
def derive_witness_by_reflection(goal: Any, solver: Solver) -> Step[IncompletenessWitness]:
    """If the distribution is symmetric about a point, a sample is skewed left as often as right."""
    model = goal.model
    for component in _iter_sorted_components(model, solver):
        sample = component.sample
        if (
            component.is_identity
            and sample.family.continuous
            and (symmetry := find_symmetry_scale(sample, model))
        ):
            scale, center = symmetry
            low, high, mean = (
                summary(scale, sample.observations)
                for summary in (SampleMin, SampleMax, SampleMean)
            )
            skew_sign = sp.sign(mean - (low + high) / 2)
            lines = (
                make_sentence(
                    "The distribution of {} is symmetric about {}. Reflecting every observation "
                    "there keeps the distribution of the sample and changes the sign of {}, so",
                    scale,
                    center,
                    skew_sign.args[0],
                ),
                make_equation(Expectation(skew_sign), 0, key=True),
            )
            return Step(ZeroMeanWitness(skew_sign), lines, require_min_size(sample, 3), random=True)
    raise NotApplicableError


@rule("Incompleteness from a linear equation")
def derive_witness_from_equation(goal: Any, solver: Solver) -> Step[IncompletenessWitness]:
    """If f solves a linear equation polynomial in d functions of θ, and n > d, T is not complete.

    The equation is differential, or a recurrence on an unbounded support.
    """
    model = goal.model
    for component in _iter_sorted_components(model, solver):
        sample = component.sample
        equation = (
            None
            if component.term.has(*_LOCALLY_CONSTANT_FUNCTIONS)
            else find_holonomic_equation(sample, model)
        )
        statement = (
            "the density is made by sums and products of functions that solve such equations"
        )
        is_holonomic = Hypothesis(make_sentence(statement), equation is not None)
        if equation is None:
            continue
        discrete = equation.pieces[0].discrete
        if discrete and not (component.is_identity or isinstance(component.term, sp.Abs)):
            continue
        lines = (
            describe_equation(equation, sample, model),
            *explain_dimension_count(equation, sample, model),
        )
        checked = require_hypotheses(is_holonomic)
        return Step(
            TheoremWitness(checked), lines, require_min_size(sample, len(equation.generators) + 1)
        )
    raise NotApplicableError


def _iter_samples_with_cdf(
    model: StatisticalModel, solver: Solver
) -> Iterator[tuple[UnivariateSample, UnivariateSample, sp.Expr]]:
    """Yield each unreduced sample, its restriction to the first piece, and the closed-form CDF
    there.
    """
    for component in _iter_sorted_components(model, solver):
        sample = component.sample
        first, *others = sample.family.pieces
        if (
            not component.is_identity
            or first.discrete
            or (others and model.has_parameter(first.high))
        ):
            continue
        x, y = sample.variable, model.create_unique_symbol("y", "v", **sample.variable.assumptions0)
        part = Family.create_smooth(x, first.density, first.low, first.high, discrete=False)
        support_assumptions = model.assumptions.add_conditions(*part.support)
        cdf = solver.try_solve(
            DefiniteIntegral(first.density.subs(x, y), y, first.low, x, support_assumptions)
        )
        if cdf is None or isinstance(cdf.value, Nonexistent) or cdf.value.has(sp.Integral):
            continue
        if not support_assumptions.remove_implied_conditions(cdf.conditions):
            yield sample, replace(sample, family=part), cdf.value


@rule("Incompleteness from the hazard")
def derive_witness_from_hazards(goal: Any, solver: Solver) -> Step[IncompletenessWitness]:
    """Linearly dependent shifts of f/Q(F), Q a polynomial, give an unbiased estimator of zero."""
    model = goal.model
    for _, sample, cdf in _iter_samples_with_cdf(model, solver):
        if (hazard := find_generalized_hazard(sample, cdf, model)) is None:
            continue
        x, u, name = (
            sample.variable,
            model.create_unique_symbol("u", "y"),
            model.create_unique_symbol("r", "q").name,
        )
        f, cdf_label = make_label("density", x), make_label("F", x)
        step = model.create_unique_symbol("c", "d", "s")
        shifts = [make_label(step.name, sub=[k + 1]) for k in range(hazard.shift_count)]
        shifts = shifts if len(shifts) > 1 else [step]
        variable = x if hazard.scale == x else u
        values = [
            make_label(name, at) for at in (variable, *(Terms(variable, shift) for shift in shifts))
        ]
        columns, density_symbols, cdf_symbols = hazard.clear_denominators(model)
        ratio = f / (
            hazard.divisor.subs(CDF_SYMBOL, cdf_label)
            * simplify(hazard.scale.diff(x), model.domain)
        )
        endpoints = list_parametric_endpoints(sample, model)
        functions = hazard.list_dependent_functions(values)
        determinant, determinant_lines = explain_hazard_determinant(functions, variable, model)
        lines = (
            make_sentence(
                "The distribution function is {}.{}",
                make_equation(cdf_label, cdf),
                make_sentence(" On the scale {},", make_equation(u, hazard.scale))
                if variable == u
                else " So",
            ),
            make_equation(values[0], ratio, hazard.value),
            make_sentence(
                "This is {}, so for any {} the functions {} of {} are linearly dependent.",
                _describe_hazard_form(hazard.exponential, variable),
                shifts,
                functions,
                variable,
            ),
            *determinant_lines,
            make_sentence(
                "for all {}. Without its denominators, {} is a polynomial in values of {} and {} "
                "whose coefficients do not depend on the parameters.",
                *(model.parameters, determinant, f, cdf_label),
            ),
            make_sentence(
                "Integrate it over a small box of points and shifts{}. Each term becomes the mean "
                "of a function of distinct observations, so for their sum {},",
                ", on the event that further observations put the box inside the support"
                * bool(endpoints),
                estimator := model.create_unique_symbol("G", "B"),
            ),
            make_equation(Expectation(estimator), 0, key=True),
            make_sentence(
                "That fails under other densities, so the average over orderings is not zero."
            ),
        )
        degree = sum(sp.total_degree(column, *density_symbols, *cdf_symbols) for column in columns)
        required_conditions = require_min_size(sample, int(degree) + len(endpoints))
        return Step(DependenceWitness(hazard, cdf, sample), lines, required_conditions)
    raise NotApplicableError


def _describe_hazard_form(exponential: sp.Expr | None, variable: sp.Symbol) -> Sentence:
    if exponential is None:
        return make_sentence("a sum of exponentials and polynomials in {}", variable)
    return make_sentence("a rational function of {} with one pole", exponential)


@rule("An unbiased estimator of zero")
def derive_witness_by_stability(goal: Any, solver: Solver) -> Step[IncompletenessWitness]:
    """If the extreme of a pair has the distribution of a linear function of X, it has the same
    shape.
    """
    model = goal.model
    for sample, _, cdf in _iter_samples_with_cdf(model, solver):
        x, assumptions = sample.variable, model.domain.make_strict()
        for adjective, extreme, tail in (("larger", sp.Max, cdf), ("smaller", sp.Min, 1 - cdf)):
            if len(sample.family.pieces) > 1 or not is_stable(tail, x, assumptions):
                continue
            observations = [Observation(x, sample.observations, k + 1) for k in range(6)]
            pairs = [extreme(*observations[k : k + 2], evaluate=False) for k in (0, 2, 4)]
            name = model.create_unique_symbol("W", "V").name
            tail_label = make_label("F", x) if extreme is sp.Max else 1 - make_label("F", x)
            displayed = Terms(make_label(name, *observations[:3]), -make_label(name, *pairs))
            lines = (
                make_sentence(
                    "Since {}, the {} of two observations, for which that probability is "
                    "squared, has the distribution of an increasing linear function of one.",
                    make_equation(tail_label, tail),
                    adjective,
                ),
                *explain_relative_mean(name, model),
                make_sentence("Hence"),
                make_equation(Expectation(displayed), 0, key=True),
                make_sentence(
                    "That fails for a uniform distribution, so the average over orderings is not "
                    "zero."
                ),
            )
            witness = ZeroMeanWitness(
                _compute_relative_mean(observations[:3]) - _compute_relative_mean(pairs), displayed
            )
            return Step(witness, lines, require_min_size(sample, len(observations)))
    raise DeclinedError(
        "no theorem of completeness applies, and no unbiased estimator of zero was found"
    )


def _compute_relative_mean(values: list[sp.Expr]) -> sp.Expr:
    low, high = (extreme(*values, evaluate=False) for extreme in (sp.Min, sp.Max))
    return (sp.Add(*values) / len(values) - low) / (high - low)
