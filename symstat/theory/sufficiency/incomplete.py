"""Proofs that the minimal sufficient statistic is not complete."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Partial,
    Probability,
    Terms,
    make_label,
)
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Observation, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.engine.solver import (
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    require_hypotheses,
    rule,
)
from symstat.engine.step import (
    Chain,
    Check,
    Hypothesis,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import compute_jacobian_rank
from symstat.probability.exponential_form import (
    choose_statistic_name,
    compute_joint_form,
    make_vector,
)
from symstat.records import record
from symstat.theory.sufficiency.ancillary import AncillaryInvariant, find_ancillary_invariant
from symstat.theory.sufficiency.extremes import list_support_constraints
from symstat.theory.sufficiency.finite import enumerate_distribution
from symstat.theory.sufficiency.holonomic import find_holonomic_equation
from symstat.theory.sufficiency.order_statistics import (
    derive_witness_by_reflection,
    derive_witness_by_stability,
    derive_witness_from_equation,
    derive_witness_from_hazards,
)
from symstat.theory.sufficiency.relations import (
    compute_closed_form_means,
    find_linear_relation,
    find_polynomial_relation,
    iter_estimable_functions,
)
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.theory.sufficiency.witnesses import (
    AncillaryWitness,
    IncompletenessWitness,
    PolynomialWitness,
    TheoremWitness,
    ZeroMeanWitness,
    require_min_size,
)
from symstat.theory.sufficiency.zero_means import build_zero_mean_equation, explain_wijsman_witness
from symstat.verification.numeric_equality import is_verified_identity


@record
class Incompleteness(Goal[IncompletenessWitness]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, IncompletenessWitness]]:
        return (
            derive_witness_by_enumeration,
            derive_witness_by_invariance,
            derive_witness_from_endpoints,
            derive_witness_from_moments,
            derive_witness_by_wijsman,
            derive_witness_by_reflection,
            derive_witness_from_products,
            derive_witness_from_equation,
            derive_witness_from_hazards,
            derive_witness_by_stability,
        )

    def check(self, step: Step[IncompletenessWitness]) -> Sequence[Check]:
        return (step.value.check(self.model, step.conditions),)


@rule("An unbiased estimator of zero")
def derive_witness_by_enumeration(
    goal: Incompleteness, solver: Solver
) -> Step[IncompletenessWitness]:
    """A linear relation among the probabilities of its values is a function with mean zero."""
    model = goal.model
    statistic = solver(MinimalSufficient(model)).value
    distribution = enumerate_distribution(model, statistic)
    weights = find_linear_relation(list(distribution.values()), model)
    if weights is None:
        raise NotApplicableError
    name, values = sp.Symbol(choose_statistic_name(model)), list(distribution)
    events = {k: sp.Eq(name, make_vector(values[k]), evaluate=False) for k in sorted(weights)}
    displayed = sp.Add(*(weights[k] * Indicator(event) for k, event in events.items()))
    witness = sp.Add(
        *(
            weight
            * sp.Mul(*(Indicator(sp.Eq(t, v)) for t, v in zip(statistic, values[k], strict=True)))
            for k, weight in weights.items()
        )
    )
    masses = [
        make_equation(Probability(event), distribution[values[k]]) for k, event in events.items()
    ]
    lines = (
        make_sentence("Listing the samples gives {}. So", masses),
        build_zero_mean_equation(
            displayed, [(weights[k], distribution[values[k]]) for k in events]
        ),
    )
    return Step(ZeroMeanWitness(witness), lines, random=True)


@rule("An ancillary function of the statistic")
def derive_witness_by_invariance(
    goal: Incompleteness, solver: Solver
) -> Step[IncompletenessWitness]:
    """A bounded function of an ancillary statistic, less its mean, has mean zero for all θ."""
    model = goal.model
    sufficient = solver(MinimalSufficient(model))
    for sample in model.samples:
        if invariant := find_ancillary_invariant(sufficient.value, sample, model):
            name, z = model.create_unique_symbol("A", "W"), model.create_unique_symbol("Z", "Y")
            constant = model.create_unique_symbol("c", "k")
            event = sp.Le(name, constant, evaluate=False)
            lines = (
                make_sentence(
                    "The distribution of {} does not depend on {}. The statistic",
                    make_relation(z, "=", invariant.pivot),
                    model.parameters,
                ),
                make_equation(
                    name,
                    invariant.statistic,
                    *_list_pivot_forms(invariant, z, sample, model),
                    key=True,
                ),
                make_sentence(
                    "is a function of {} and can be written in terms of the values of {} alone, "
                    "so it is ancillary. It is not constant, so for some {} the function {} is "
                    "not zero.",
                    sufficient,
                    z,
                    constant,
                    Terms(Indicator(event), -Probability(event)),
                ),
            )
            return Step(
                AncillaryWitness(invariant.statistic),
                lines,
                require_min_size(sample, invariant.min_size),
                random=True,
            )
    raise NotApplicableError


def _list_pivot_forms(
    invariant: AncillaryInvariant, z: sp.Symbol, sample: UnivariateSample, model: StatisticalModel
) -> list[sp.Expr]:
    """Return the ancillary statistic with the pivot `z` for the observation, if that is equal."""
    x, statistic = sample.variable, invariant.statistic
    summaries = statistic.atoms(Summary)
    if any(summary.term != x for summary in summaries) or invariant.pivot.diff(x).has(x):
        return []
    in_pivot = statistic.xreplace({s: s.replace_term(invariant.pivot) for s in summaries})
    conditions = require_min_size(sample, invariant.min_size)
    is_equal = is_verified_identity(statistic, in_pivot, model, conditions)
    return [statistic.xreplace({x: z})] if is_equal else []


@rule("An unbiased estimator of zero")
def derive_witness_from_endpoints(
    goal: Incompleteness, solver: Solver
) -> Step[IncompletenessWitness]:
    """Two extremes that vary in a plane are not complete for endpoints that stay on a curve."""
    model = goal.model
    solver(MinimalSufficient(model))
    form = compute_joint_form(model)
    if form.has_mixed_terms or form.natural or len(limits := list_support_constraints(model)) != 2:
        raise NotApplicableError
    endpoints = (limits[0].endpoint, limits[1].endpoint)
    if not all(s.family.continuous for s in model.samples):
        raise NotApplicableError
    if any(theta.is_integer for theta in model.parameters):
        raise NotApplicableError
    statement = make_sentence("the derivative of {} has rank 1", make_vector(endpoints))
    checked = require_hypotheses(
        Hypothesis(statement, compute_jacobian_rank(endpoints, model) == 1)
    )
    shared = [sample for sample in limits[0].samples if sample in limits[1].samples]
    u, v = model.create_unique_symbol("u", "s"), model.create_unique_symbol("v", "w")
    bump = make_label(model.create_unique_symbol("G", "B").name, u, v)
    extremes = make_relation(
        sp.Tuple(u, v), "=", sp.Tuple(*(constraint.statistic for constraint in limits))
    )
    lines = (
        make_sentence(
            "The pair {} has a density, which is a constant times a positive weight {} that does "
            "not depend on the parameters, while the endpoints {} stay on a curve. Let {} be "
            "smooth, and zero outside a small disk of possible values that misses the curve. "
            "Integrating once in each variable leaves only its value on the curve, so",
            extremes,
            weight := make_label(model.create_unique_symbol("H", "K").name, u, v),
            sp.Tuple(*endpoints),
            bump,
        ),
        Chain(
            Expectation(Factors(1 / weight, Partial(bump, u, v))),
            (("propto", bump.xreplace({u: endpoints[0], v: endpoints[1]})), ("=", sp.S.Zero)),
            key=True,
        ),
    )
    conditions = tuple(c for sample in shared for c in require_min_size(sample, 2))
    return Step(TheoremWitness(checked), lines, conditions, random=True)


@rule("An unbiased estimator of zero")
def derive_witness_from_moments(
    goal: Incompleteness, solver: Solver
) -> Step[IncompletenessWitness]:
    """If two functions of the statistic have the same mean, their difference has mean zero."""
    model = goal.model
    totals = [t for t in solver(MinimalSufficient(model)).value if isinstance(t, SampleSum)]
    by_observations = {sample.observations: sample for sample in model.samples}
    if not totals or any(sample.covariates for sample in model.samples):
        raise NotApplicableError
    sample_by_total = {total: by_observations[total.observations] for total in totals}
    unit_means = {
        t: compute_closed_form_means(sample_by_total[t], [t.term], model, solver)[0] for t in totals
    }
    means = {sp.S.One: sp.S.One} | {t: sample_by_total[t].size * unit_means[t] for t in totals}
    pairs = list(combinations_with_replacement(totals, 2))
    weights = find_linear_relation(list(means.values()), model)
    for a, b in pairs if weights is None else ():
        means[a * b] = means[a] * means[b]
        if sample_by_total[a] == sample_by_total[b]:
            (product,) = compute_closed_form_means(
                sample_by_total[a], [a.term * b.term], model, solver
            )
            means[a * b] += sample_by_total[a].size * (product - unit_means[a] * unit_means[b])
    weights = weights or find_linear_relation(list(means.values()), model)
    if weights is None:
        raise NotApplicableError
    used = [list(means)[k] for k in sorted(weights)]
    witness = sp.Add(*(weights[k] * list(means)[k] for k in weights))
    squared = [
        sample_by_total[a]
        for a, b in pairs
        if a * b in used and sample_by_total[a] == sample_by_total[b]
    ]
    conditions = tuple(c for sample in dict.fromkeys(squared) for c in require_min_size(sample, 2))
    used_means = {m: simplify(means[m], model.assumptions) for m in used}
    moment_equations = [make_equation(Expectation(m), v) for m, v in used_means.items() if m != 1]
    products = [(weights[k], used_means[m]) for k, m in zip(sorted(weights), used, strict=True)]
    lines = (
        make_sentence("The moments of one observation give {}. So", moment_equations),
        build_zero_mean_equation(witness, products),
    )
    return Step(ZeroMeanWitness(witness), lines, conditions, random=True)


@rule("Wijsman's theorem")
def derive_witness_by_wijsman(goal: Incompleteness, solver: Solver) -> Step[IncompletenessWitness]:
    """If a polynomial vanishes at η and T has a density, T is not complete (Wijsman)."""
    model = goal.model
    solver(MinimalSufficient(model))
    form = compute_joint_form(model)
    smooth = all(s.family.continuous and len(s.family.pieces) == 1 for s in model.samples)
    if (
        form.has_mixed_terms
        or list_support_constraints(model)
        or not smooth
        or any(s.covariates for s in model.samples)
    ):
        raise NotApplicableError
    if any(statistic.has(Indicator) for part in form.parts for statistic in part.statistics):
        raise NotApplicableError
    symbols = tuple(model.create_unique_symbol(f"eta{k + 1}") for k in range(len(form.natural)))
    polynomial = find_polynomial_relation(form.natural, symbols, model)
    if polynomial is None:
        raise NotApplicableError
    sizes = zip(model.samples, form.parts, strict=True)
    conditions = tuple(
        c for sample, part in sizes for c in require_min_size(sample, len(part.natural))
    )
    lines = explain_wijsman_witness(polynomial, symbols, form, model)
    return Step(PolynomialWitness(polynomial, symbols, form.natural, None), lines, conditions)


@rule("An unbiased estimator of zero")
def derive_witness_from_products(
    goal: Incompleteness, solver: Solver
) -> Step[IncompletenessWitness]:
    """A product of means is the mean of a product over distinct observations."""
    model = goal.model
    statistic = solver(MinimalSufficient(model)).value
    for sample in model.samples:
        # A long identity is no more readable than the theorem of the next rule.
        max_degree = 2 if sample.size.is_Symbol and find_holonomic_equation(sample, model) else 5
        size_conditions = _list_support_size_conditions(sample, model)
        restricted_model = (
            replace(model, assumptions=model.assumptions.add_conditions(*size_conditions))
            if size_conditions
            else model
        )
        for functions, means, homogeneous in iter_estimable_functions(
            sample, statistic, restricted_model, solver
        ):
            symbols = tuple(sp.Dummy() for _ in means)
            polynomial = find_polynomial_relation(
                means, symbols, restricted_model, homogeneous, max_degree
            )
            if polynomial is not None:
                identity = PolynomialWitness(polynomial, symbols, tuple(functions), sample)
                step = _build_identity_step(identity, sample, means, model)
                return replace(step, conditions=(*step.conditions, *size_conditions))
    raise NotApplicableError


def _list_support_size_conditions(
    sample: UnivariateSample, model: StatisticalModel
) -> tuple[sp.Basic, ...]:
    """Return the condition that a support of known symbolic length has 2 more points than
    parameters.
    """
    family = sample.family
    width = family.high - family.low
    if not family.discrete or width.is_number or model.has_parameter(width):
        return ()
    return (sp.Gt(width, len(model.parameters)),)


def _build_identity_step(
    identity: PolynomialWitness,
    sample: UnivariateSample,
    means: Sequence[sp.Expr],
    model: StatisticalModel,
) -> Step[IncompletenessWitness]:
    x, poly = sample.variable, sp.Poly(identity.polynomial, *identity.symbols)
    terms, products = [], []
    for powers, weight in poly.terms():
        chosen = [
            g for g, power in zip(identity.functions, powers, strict=True) for _ in range(power)
        ]
        factors = [
            g.subs(x, Observation(x, sample.observations, k + 1)) for k, g in enumerate(chosen)
        ]
        terms.append(weight * (Factors(*factors) if len(factors) > 1 else sp.Mul(*factors)))
        products.append((weight, *(mean**k for mean, k in zip(means, powers, strict=True))))
    moment_equations: list[Line] = [
        make_equation(
            Probability(g.condition) if isinstance(g, Indicator) else Expectation(g), mean
        )
        for g, mean, symbol in zip(identity.functions, means, identity.symbols, strict=True)
        if identity.polynomial.has(symbol)
    ]
    connective = "So, by independence," if poly.total_degree() > 1 else "So"
    lines: tuple[Line, ...] = (
        make_sentence("For one observation, {}. {}", moment_equations, connective),
        build_zero_mean_equation(Terms(*terms), products),
    )
    if sample.size != 1:
        averaging = make_sentence(
            "The average of this over every ordering of the sample has the same mean, is a "
            "function of {}, and is not zero.",
            make_label(choose_statistic_name(model)),
        )
        lines += (averaging,)
    return Step(identity, lines, require_min_size(sample, poly.total_degree()), random=True)
