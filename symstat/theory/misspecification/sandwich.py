"""The asymptotic covariance of the MLE in a misspecified model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Hat,
    Partial,
    Terms,
    Transposed,
    choose_unused_name,
    make_label,
)
from symstat.algebra.simplify import simplify_special_functions
from symstat.calculus.singularities import finalize_formula, remove_limit_cases
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, make_equation, make_sentence
from symstat.notation.annotation_nodes import Inverse, Star
from symstat.records import record
from symstat.theory.asymptotics.limit_distribution import make_scaled_error
from symstat.theory.inverse import invert_by_cofactors
from symstat.theory.likelihood import compute_unit_score
from symstat.theory.misspecification.pseudo_true import (
    MisspecifiedModel,
    PseudoTrueSolution,
    PseudoTrueValue,
    compute_true_expectations,
    convert_to_truth_conditions,
)
from symstat.verification.misspecification import check_sandwich


@record
class SandwichCovariance(Goal[tuple[PseudoTrueSolution, sp.ImmutableMatrix] | Nonexistent]):
    """The covariance matrix of the limit distribution of √n(θ̂ − θ*), for the pseudo-true θ*."""

    misfit: MisspecifiedModel

    def list_rules(
        self,
    ) -> Sequence[Rule[Any, tuple[PseudoTrueSolution, sp.ImmutableMatrix] | Nonexistent]]:
        return (derive_sandwich_covariance,)

    def check(
        self, step: Step[tuple[PseudoTrueSolution, sp.ImmutableMatrix] | Nonexistent]
    ) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return ()
        problem, (solution, covariance) = self.misfit, step.value
        assumptions = problem.assumptions.add_conditions(*step.conditions)
        return (
            check_sandwich(
                problem.model,
                problem.truth,
                assumptions,
                dict(solution.values),
                solution.equations,
                covariance,
            ),
        )


@rule("Sandwich variance")
def derive_sandwich_covariance(
    goal: SandwichCovariance, solver: Solver
) -> Step[tuple[PseudoTrueSolution, sp.ImmutableMatrix] | Nonexistent]:
    """√n(θ̂ − θ*) → N(0, A⁻¹BA⁻¹), where −A is the derivative of the mean score and B its
    variance.
    """
    problem = goal.misfit
    model, theta = problem.model, problem.model.parameters
    pseudo = solver(PseudoTrueValue(problem))
    solution = pseudo.value
    if isinstance(solution, Nonexistent):
        return Step(solution)
    assumptions, size = problem.assumptions.add_conditions(*pseudo.conditions), len(theta)
    inside = convert_to_truth_conditions(
        model.assumptions.make_strict().conditions, solution, model, assumptions
    )
    if any(assumptions.decide(c) is False for c in inside):
        raise DeclinedError(
            "the pseudo-true value is on the boundary, where the limit is not normal"
        )
    assumptions = assumptions.add_conditions(*inside)
    derivatives = sp.ImmutableMatrix(solution.mean_score).jacobian(theta)
    bread = derivatives.applyfunc(
        lambda e: simplify_special_functions(-solution.substitute_root(e), assumptions)
    )
    scores = [
        solution.substitute_root(score) for score in compute_unit_score(problem.sample, model)
    ]
    pairs = list(combinations_with_replacement(range(size), 2))
    expectations = compute_true_expectations(
        problem, [scores[i] * scores[j] for i, j in pairs], assumptions, solver
    )
    products = dict(zip(pairs, (average.value for average in expectations.means), strict=True))
    for value in products.values():
        if isinstance(value, Nonexistent):
            raise DeclinedError(
                "the score has no variance under the true distribution: {}", value.reason
            )
    meat = sp.ImmutableMatrix(size, size, lambda i, j: products[min(i, j), max(i, j)])
    inverted = invert_by_cofactors(bread, assumptions)
    if inverted is None:
        raise DeclinedError("the derivative of the mean score is singular at the pseudo-true value")
    required_conditions = (c for average in expectations.means for c in average.conditions)
    conditions = (*inside, *assumptions.remove_implied_conditions(required_conditions))
    assumptions = assumptions.add_conditions(*conditions)
    covariance = (inverted * meat.applyfunc(remove_limit_cases) * inverted).applyfunc(
        lambda e: finalize_formula(e, assumptions)
    )
    used_names = {*model.symbols, *(symbol.name for symbol in problem.truth.free_symbols)}
    a, b = (make_label(choose_unused_name(names, used_names)) for names in (("A", "H"), ("B", "V")))
    displayed = [matrix[0, 0] if size == 1 else matrix for matrix in (bread, meat, covariance)]
    vector = theta[0] if size == 1 else model.create_unique_symbol("theta", "phi")
    log = sp.log(make_label("density", problem.truth.variable), evaluate=False)
    score = Partial(log, vector)
    square = score**2 if size == 1 else Factors(Terms(score), Transposed(Terms(score)))
    lines = (
        *(
            [make_sentence("Write {}.", make_equation(vector, sp.Tuple(*theta)))]
            if size > 1
            else []
        ),
        make_sentence(
            "The information identity need not hold in a misspecified model, so both of its sides "
            "are needed, at the pseudo-true value {}.",
            pseudo,
        ),
        *expectations.lines,
        make_equation(
            a,
            -Partial(Expectation(score), vector if size == 1 else Transposed(vector)),
            displayed[0],
        ),
        make_equation(b, Expectation(square), displayed[1]),
        make_sentence(
            "By the theorem of Huber and White, {} has a normal limit with mean zero and {}",
            make_scaled_error(Hat(vector), Star(vector), model),
            "variance" if size == 1 else "covariance matrix",
        ),
        make_equation(
            b / a**2 if size == 1 else Factors(Inverse(a), b, Inverse(a)), displayed[2], key=True
        ),
    )
    return Step((solution, covariance), lines, conditions)
