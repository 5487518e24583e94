"""Parameters that enter the log-likelihood only through a sum of squared linear residuals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Hat, choose_unused_name, make_label
from symstat.algebra.sample import Observations, SampleSum
from symstat.engine.step import Chain, Line, make_definition, make_equation, make_sentence
from symstat.records import record
from symstat.theory.linear_models.projection import (
    build_gram_matrix,
    compute_projection,
    compute_weighted_mean,
)
from symstat.theory.mle.problem import REAL_LINE, MleProblem

# The number of terms in the explicit solution grows like the factorial of the regressor count.
_MAX_REGRESSORS = 4


@record
class LeastSquaresSolution:
    """The coefficients, and the remaining problem, with a symbol for the residual sum of squares.

    `values` contain no parameter. `abbreviated` has the intercept in terms of the other
    coefficients.
    """

    values: dict[sp.Symbol, sp.Expr]
    abbreviated: dict[sp.Symbol, sp.Expr]
    names: dict[sp.Symbol, sp.Expr]
    remaining: MleProblem
    lines: tuple[Line, ...]
    conditions: tuple[sp.Basic, ...]


def solve_least_squares(problem: MleProblem) -> LeastSquaresSolution | None:
    """Minimize a term Σw(y − β·z)² of the objective by its normal equations: it is convex in β."""
    for total in sp.ordered(problem.objective.atoms(SampleSum)):
        weight, square = total.term.as_independent(*problem.unknowns, as_Add=False)
        block = [theta for theta in problem.unknowns if theta in square.free_symbols]
        if not (square.is_Pow and square.exp == 2 and 1 < len(block) <= _MAX_REGRESSORS + 1):
            continue
        residual = square.base
        residual = (
            -residual if residual.diff(total.observations.variables[0]).is_negative else residual
        )
        regressors = {theta: -residual.diff(theta) for theta in block}
        used_names = {symbol.name for symbol in problem.objective.atoms(sp.Symbol)}
        rss = sp.Symbol(choose_unused_name("QRW", used_names), positive=True)
        objective = problem.objective.xreplace({total: rss})
        fixed = [theta for theta, z in regressors.items() if not problem.depends_on_observation(z)]
        if (
            not any(map(problem.has_unknown, regressors.values()))
            and len(fixed) <= 1
            and not objective.has(*block)
            and all(problem.list_intervals(theta) == [REAL_LINE] for theta in block)
            and problem.assumptions.is_negative(objective.diff(rss))
            and problem.assumptions.is_positive(weight)
        ):
            region = problem.region.drop_conditions_on(*block)
            unknowns = tuple(theta for theta in problem.unknowns if theta not in block)
            remaining = replace(problem, objective=objective, unknowns=unknowns, region=region)
            response = residual.xreplace(dict.fromkeys(block, sp.S.Zero))
            return _solve_normal_equations(total, weight, response, regressors, rss, remaining)
    return None


def _solve_normal_equations(
    total: SampleSum,
    weight: sp.Expr,
    response: sp.Expr,
    regressors: dict[sp.Symbol, sp.Expr],
    rss: sp.Symbol,
    remaining: MleProblem,
) -> LeastSquaresSolution | None:
    observations: Observations = total.observations
    intercept = next((t for t, z in regressors.items() if not observations.is_varying(z)), None)
    coefficients = [theta for theta in regressors if theta != intercept]

    def compute_mean(z: sp.Expr) -> sp.Expr:
        return compute_weighted_mean(z, observations, weight)

    columns = [*(regressors[theta] for theta in coefficients), response]
    columns = [z - compute_mean(z) if intercept is not None else z for z in columns]
    if any((a / b).is_number for k, a in enumerate(columns) for b in columns[:k]):
        return None
    sums = build_gram_matrix(columns, observations, weight)
    projection = compute_projection(sums[:-1, :-1], list(sums[:-1, -1]))
    values = dict(zip(coefficients, projection.coefficients, strict=True))
    residual = response - sp.Add(*(theta * z for theta, z in regressors.items()))
    lines: list[Line] = [
        make_sentence(
            "The log-likelihood depends on {} only through the sum of squares {}, and decreases "
            "as that increases. A sum of squares is convex, so it is least where its derivatives "
            "are zero. These are the normal equations:",
            list(regressors),
            total,
        ),
        *(
            make_equation(_build_normal_sum(weight * z, residual, observations), 0, key=True)
            for z in regressors.values()
        ),
    ]
    abbreviated = {}
    if intercept is not None:
        fitted = sp.Add(*(theta * compute_mean(regressors[theta]) for theta in coefficients))
        abbreviated[intercept] = (compute_mean(response) - fitted) / regressors[intercept]
        values[intercept] = abbreviated[intercept].xreplace(values)
        lines.append(
            make_sentence(
                "The equation for {} gives {}. Substitute this to center each variable.",
                intercept,
                make_equation(intercept, abbreviated[intercept]),
            )
        )
    variables = [*(regressors[theta] for theta in coefficients), response]
    definitions = _define_product_sums(variables, sums) if weight == 1 else []
    lines.append(make_sentence("With {},", definitions) if definitions else make_sentence("Then"))
    named_sums = sums.xreplace({chain.links[0][1]: chain.first for chain in definitions})
    left = named_sums[:-1, :-1] * sp.Matrix([Hat(theta) for theta in coefficients])
    lines += [
        make_equation(side, moment) for side, moment in zip(left, named_sums[:-1, -1], strict=True)
    ]
    remainder = sp.Add(
        *(Hat(theta) * m for theta, m in zip(coefficients, sums[:-1, -1], strict=True))
    )
    if remaining.unknowns:
        lines += [
            make_sentence("The minimum is the residual sum of squares"),
            make_equation(rss, sums[-1, -1] - remainder),
        ]
    names = {rss: sums[-1, -1] - projection.explained}
    # The determinant is exactly 0 in a small sample, where two forms of the condition may round
    # differently. So the checks examine the form that is printed.
    conditions = Assumptions().remove_implied_conditions(
        [sp.Gt(projection.determinant, 0, evaluate=False)]
    )
    return LeastSquaresSolution(values, abbreviated, names, remaining, tuple(lines), conditions)


def _build_normal_sum(regressor: sp.Expr, residual: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Σ `regressor`·`residual`, omitting a `regressor` that is constant."""
    is_varying = observations.is_varying(regressor)
    return SampleSum(regressor * residual if is_varying else residual, observations)


def _define_product_sums(variables: Sequence[sp.Expr], sums: sp.Matrix) -> list[Chain]:
    """Return definitions such as S_ty for the entries of `sums`, if `variables` are all symbols."""
    if not all(variable.is_Symbol for variable in variables):
        return []
    return [
        make_definition(make_label("S", sub=[a, b]), sums[i, j])
        for (i, a), (j, b) in combinations_with_replacement(enumerate(variables), 2)
    ]
