"""The term of order 1/n in the bias of the MLE."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors, Hat, Partial, Terms, make_label
from symstat.algebra.limits import compute_limit
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.simplify import compute_cost, simplify, simplify_special_functions
from symstat.calculus.singularities import list_pole_conditions, remove_limit_cases
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.expectation_strategies import compute_means
from symstat.records import record
from symstat.theory.asymptotics.delta import get_closed_form_mle
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.information import (
    FisherInformation,
    convert_to_matrix,
    differentiate_log_density,
    sum_over_sample,
)
from symstat.theory.inverse import (
    compute_piecewise_determinant,
    invert_by_cofactors,
    list_special_cases,
    simplify_entry,
)
from symstat.theory.mle.goal import MaximumLikelihood
from symstat.theory.regularity import RegularityConditions
from symstat.verification.asymptotics import check_bias, check_leading_bias

IndexTriple: TypeAlias = tuple[int, ...]

_MAX_BIAS_COST = 90


@record
class MleBias(Goal[tuple[sp.Expr, ...]]):
    """The leading term of E[θ̂] − θ for each parameter."""

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, tuple[sp.Expr, ...]]]:
        return (derive_bias_by_cox_snell, derive_bias_from_exact_mean)

    def check(self, step: Step[tuple[sp.Expr, ...]]) -> Sequence[Check]:
        if step.rule == derive_bias_from_exact_mean.name:
            means = [used.value for used in step.uses if isinstance(used.value, sp.Expr)]
            check_leading_bias(self.model, means, step.value, step.conditions)
            return [replace(check, value=step.value) for check in step.uses[-1].checks]
        return (check_bias(self.model, step.value, step.conditions),)


@rule("Cox–Snell bias")
def derive_bias_by_cox_snell(goal: MleBias, solver: Solver) -> Step[tuple[sp.Expr, ...]]:
    """To order 1/n the bias of θ̂ᵣ is −Σ IʳˢIᵗᵘ (∂I_st/∂θ_u + ½E[∂³ℓ/∂θ_s∂θ_t∂θ_u])."""
    model, theta = goal.model, goal.model.parameters
    if (reason := solver(RegularityConditions(model)).value.explain_nonsmoothness()) is not None:
        raise DeclinedError("the Cox–Snell expansion needs a smooth likelihood, but {}", reason)
    information = solver(FisherInformation(model))
    assumptions = model.assumptions.add_conditions(*information.conditions)
    matrix = convert_to_matrix(information.value).applyfunc(remove_limit_cases)
    if matrix.has(sp.Integral, sp.Sum) and len(theta) > 1:
        raise DeclinedError("the information has no closed form to differentiate")
    if invert_by_cofactors(matrix, assumptions) is None:
        raise DeclinedError("the information is singular")
    third, derivation_lines, conditions = _compute_third_derivative_means(
        model, assumptions, solver
    )
    assumptions = assumptions.add_conditions(*conditions)
    bias = _compute_cox_snell_sum(matrix, third, model, assumptions)
    conditions += tuple(
        at.negated for at in list_special_cases(convert_to_matrix(information.value))
    )
    conditions += tuple(c for value in bias for c in list_pole_conditions(value, assumptions))
    conditions += model.space.build_interior_conditions()
    results = map(_make_bias_approximation, theta, bias)
    lines = (
        make_sentence(
            "The bias to first order needs the expected third derivatives of the "
            "log-likelihood {}.",
            make_label("loglikelihood"),
        ),
        *derivation_lines,
        *_explain_cox_snell_formula(model, information),
        *results,
    )
    return Step(bias, lines, conditions)


@rule("Bias from the exact mean")
def derive_bias_from_exact_mean(goal: MleBias, solver: Solver) -> Step[tuple[sp.Expr, ...]]:
    """Where the mean of the MLE is known for every n, its expansion gives the leading bias."""
    model = goal.model
    if model.iid is None or not model.iid.size.is_Symbol:
        raise NotApplicableError
    n, bias = model.iid.size, []
    lines: list[Line] = [make_sentence("Expand the exact mean in powers of {}.", 1 / n)]
    for theta in model.parameters:
        estimate = get_closed_form_mle(solver(MaximumLikelihood(model)), theta)
        mean = solver(StatisticMean(model, estimate)).value if estimate is not None else None
        scaled = (
            compute_limit(n * (mean - theta), n, sp.oo, "-", model.assumptions)
            if isinstance(mean, sp.Expr)
            else None
        )
        if scaled is None or scaled.is_infinite:
            raise DeclinedError(
                "the exact mean of the MLE of {} gave no term of order {}", theta, 1 / n
            )
        bias.append(simplify(scaled / n, model.assumptions))
        lines.append(_make_bias_approximation(theta, bias[-1]))
    return Step(tuple(bias), tuple(lines))


def _compute_cox_snell_sum(
    matrix: sp.ImmutableMatrix,
    third: dict[IndexTriple, sp.Expr],
    model: StatisticalModel,
    assumptions: Assumptions,
) -> tuple[sp.Expr, ...]:
    """Return the sum in the Cox–Snell formula, factoring out the size of a single sample first."""
    size = model.iid.size if model.iid else sp.S.One
    matrix, theta, indices = matrix / size, model.parameters, range(matrix.rows)
    inverted = sp.ImmutableMatrix(invert_by_cofactors(matrix, assumptions))

    def compute_bracket(s: int, t: int, u: int) -> sp.Expr:
        return simplify_special_functions(
            -matrix[s, t].diff(theta[u]) - third[tuple(sorted((s, t, u)))] / (2 * size), assumptions
        )

    pairs = list(product(indices, repeat=2))
    brackets = [sp.Matrix([compute_bracket(s, t, u) for t, u in pairs]) for s in indices]
    inner_sums = [simplify_entry(row.dot(list(inverted)), assumptions) for row in brackets]
    bias = [simplify_entry(value, assumptions) for value in inverted * sp.Matrix(inner_sums)]
    if matrix.rows == 2 and max(map(compute_cost, bias)) > _MAX_BIAS_COST:
        combined_forms = _iter_common_denominator_forms(matrix, brackets, assumptions)
        bias = [min(forms, key=compute_cost) for forms in zip(bias, combined_forms, strict=True)]
    return tuple(value / size for value in bias)


def _iter_common_denominator_forms(
    matrix: sp.ImmutableMatrix, brackets: list[sp.Matrix], assumptions: Assumptions
) -> Iterator[sp.Expr]:
    """Yield each sum as one fraction, collected in the functions that differentiation
    introduced.
    """
    cofactors, denominator = matrix.adjugate(), compute_piecewise_determinant(matrix, assumptions)
    entry_generators = list_generators(*matrix)
    new = [
        g
        for g in list_generators(*(e for row in brackets for e in row))
        if g not in entry_generators
    ]
    symbols = {g: sp.Dummy() for g in new if g.free_symbols and not g.is_Symbol}
    for numerator in cofactors * sp.Matrix([row.dot(list(cofactors)) for row in brackets]):
        masked = numerator.xreplace(symbols)
        zero_substitution = dict.fromkeys(symbols.values(), sp.S.Zero)
        if any(masked.diff(symbol).has(*zero_substitution) for symbol in zero_substitution):
            yield numerator / denominator**2
            continue
        parts = [(masked.diff(symbol), g) for g, symbol in symbols.items()]
        terms = (
            simplify(c, assumptions) * g
            for c, g in (*parts, (masked.xreplace(zero_substitution), 1))
        )
        yield sp.factor_terms(sp.Add(*terms)) / denominator**2


def _make_bias_approximation(theta: sp.Symbol, bias: sp.Expr) -> Chain:
    return Chain(Terms(Expectation(Hat(theta)), -theta), (("approx", bias),), key=True)


def _compute_third_derivative_means(
    model: StatisticalModel, assumptions: Assumptions, solver: Solver
) -> tuple[dict[IndexTriple, sp.Expr], list[Line], tuple[sp.Basic, ...]]:
    triples = list(combinations_with_replacement(range(len(model.parameters)), 3))
    variables = {triple: [model.parameters[k] for k in triple] for triple in triples}
    third = dict.fromkeys(triples, sp.S.Zero)
    lines: list[Line] = []
    conditions: list[sp.Basic] = []
    for sample in model.samples:
        integrands = [
            differentiate_log_density(sample, model, *variables[triple]) for triple in triples
        ]
        means = compute_means(sample.family, integrands, assumptions, solver)
        lines += means.lines
        for step in means.uses:
            solver.use_step(step)
        for triple, average in zip(triples, means.means, strict=True):
            if isinstance(average.value, Nonexistent):
                raise DeclinedError("a third derivative has no mean: {}", average.value.reason)
            third[triple] += sum_over_sample(remove_limit_cases(average.value), sample)
            conditions += average.conditions
    lines += [
        make_equation(Expectation(Partial(make_label("loglikelihood"), *variables[t])), third[t])
        for t in triples
    ]
    return third, lines, assumptions.remove_implied_conditions(conditions)


def _explain_cox_snell_formula(model: StatisticalModel, information: Step[Any]) -> list[Line]:
    log = make_label("loglikelihood")
    if len(model.parameters) == 1:
        (theta,) = model.parameters
        information_label = make_label("information", theta)
        bracket = Terms(
            Partial(information_label, theta), Expectation(Partial(log, theta, theta, theta)) / 2
        )
        return [
            make_sentence(
                "With the information {}, the formula of Cox and Snell, {}, gives",
                information,
                -bracket / information_label**2,
            )
        ]
    indices = dict.fromkeys(model.create_unique_symbol(*"rstuvwjklm"[k:]) for k in range(10))
    r, s, t, u, *_ = indices
    name = model.create_unique_symbol("theta", "phi", "xi").name
    variables = [make_label(name, sub=[k]) for k in (s, t, u)]
    bracket = Terms(
        Partial(make_label("information", sub=[s, t]), variables[2]),
        Expectation(Partial(log, *variables)) / 2,
    )
    term = Factors(make_label("C", sub=[r, s]), make_label("C", sub=[t, u]), bracket)
    return [
        make_sentence(
            "Let {} be parameter number {}, and {} the inverse of the information {}. By the "
            "formula of Cox and Snell, the bias in {} is minus the sum over {} of {}, which gives",
            make_label(name, sub=[r]),
            r,
            make_label("C"),
            information,
            make_label(name, sub=[r]),
            (s, t, u),
            term,
        )
    ]
