"""The limit of the MLE when the data come from another distribution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import (
    Expectation,
    Partial,
    choose_unused_name,
    make_label,
)
from symstat.algebra.equations import eliminate_unknowns, factor_rational, solve_system
from symstat.algebra.functions import STANDARD_NORMAL, Quantile
from symstat.algebra.simplify import is_zero, simplify, simplify_special_functions
from symstat.calculus.singularities import remove_limit_cases
from symstat.engine.result import Answer, Implicit, Nonexistent
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.notation.annotation_nodes import Star
from symstat.probability.derived_means import DerivedMeans
from symstat.probability.expectation_strategies import compute_means_with_fallback
from symstat.probability.exponential_form import make_vector
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.likelihood import compute_unit_score
from symstat.theory.regularity import (
    RegularityConditions,
)
from symstat.verification.misspecification import check_pseudo_true

_NORMAL_MEDIAN = Quantile(STANDARD_NORMAL, sp.S.Half)


class _NoRootError(DeclinedError):
    def __init__(self) -> None:
        super().__init__("the mean score is never zero, so the limit lies on the boundary")


@record
class MisspecifiedModel:
    """A model of one sample, fitted to data from the family `truth`."""

    model: StatisticalModel
    truth: Family
    assumptions: Assumptions

    @property
    def sample(self) -> UnivariateSample:
        if self.model.iid is None:
            raise DeclinedError("misspecification is worked out for one sample without covariates")
        return self.model.iid


@record
class PseudoTrueSolution:
    """The pseudo-true value. A parameter with no closed form is defined by `equations`.

    `values` is the root of the mean score, and `mean_score` its formula near that root. If the root
    may leave the range of a single parameter, `clipped` is the nearest value within the range.
    """

    values: tuple[tuple[sp.Symbol, sp.Expr], ...]
    equations: tuple[sp.Expr, ...]
    mean_score: tuple[sp.Expr, ...]
    clipped: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    def substitute_root(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace(dict(self.values))

    def build_answer(self, expr: sp.Expr, model: StatisticalModel) -> Answer:
        if not model.has_parameter(expr):
            return expr
        return Implicit(self.equations, None if expr in model.parameters else expr)


@record
class PseudoTrueValue(Goal[PseudoTrueSolution | Nonexistent]):
    """The parameter value nearest to the truth in Kullback–Leibler divergence."""

    misfit: MisspecifiedModel

    def list_rules(self) -> Sequence[Rule[Any, PseudoTrueSolution | Nonexistent]]:
        return (derive_limit_from_mean_score,)

    def check(self, step: Step[PseudoTrueSolution | Nonexistent]) -> Sequence[Check]:
        problem, solution = self.misfit, step.value
        if isinstance(solution, Nonexistent):
            return ()
        assumptions = problem.assumptions.add_conditions(*step.conditions)
        values = dict(solution.clipped or solution.values)
        return (
            check_pseudo_true(
                problem.model, problem.truth, assumptions, values, solution.equations
            ),
        )


def compute_true_expectations(
    problem: MisspecifiedModel,
    integrands: Sequence[sp.Expr],
    assumptions: Assumptions,
    solver: Solver,
) -> DerivedMeans:
    expectations = compute_means_with_fallback(
        problem.truth, integrands, assumptions, solver, everywhere=True
    )
    for step in expectations.uses:
        solver.use_step(step)
    return expectations


@rule("Pseudo-true value")
def derive_limit_from_mean_score(
    goal: PseudoTrueValue, solver: Solver
) -> Step[PseudoTrueSolution | Nonexistent]:
    """The MLE tends to the θ* that maximizes the true mean of log f, where the mean score is 0."""
    problem = goal.misfit
    model, assumptions, family = problem.model, problem.assumptions, problem.sample.family
    if (outside := _find_support_violation(family, problem.truth, model, assumptions)) is not None:
        return Step(outside, (make_sentence("The MLE has no limit: {}.", outside.reason),))
    regular = solver.try_solve(RegularityConditions(model))
    if regular is not None and regular.value.violations:
        raise DeclinedError(
            "the mean score does not determine the limit: {}", regular.value.explain_nonsmoothness()
        )
    if regular is None or regular.value.endpoint_parameters:
        raise DeclinedError("the support of the fitted model depends on its parameters")
    scores = compute_unit_score(problem.sample, model)
    expectations = compute_true_expectations(problem, scores, assumptions, solver)
    means, conditions = [], [c for average in expectations.means for c in average.conditions]
    for average in expectations.means:
        if isinstance(average.value, Nonexistent):
            raise DeclinedError(
                "the score has no mean under the true distribution: {}", average.value.reason
            )
        means.append(remove_limit_cases(average.value))
    restricted = assumptions.add_conditions(*conditions)
    solution, cases = _solve_piecewise_mean_score(means, model.parameters, restricted)
    solution = _clip_root_to_range(solution, model, restricted)
    log = sp.log(make_label("density", family.variable), evaluate=False)
    lines: list[Line] = [
        *_describe_truth(problem),
        make_sentence(
            "With expectations under this distribution, the average log-likelihood tends to {}. So "
            "the MLE tends to its maximizer {}, which minimizes the Kullback–Leibler divergence "
            "from the true distribution. There the score has mean zero.",
            Expectation(log),
            make_vector([Star(theta) for theta in model.parameters]),
        ),
        *expectations.lines,
        *(
            make_equation(Expectation(Partial(log, t)), Expectation(score), mean)
            for t, score, mean in zip(model.parameters, scores, means, strict=True)
        ),
    ]
    if solution.values:
        lines.append(
            make_sentence("Setting {} to zero gives", "this" if len(means) == 1 else "these")
        )
        lines += [
            make_equation(
                theta if solution.clipped else Star(theta), value, key=not solution.clipped
            )
            for theta, value in solution.values
        ]
    for theta, value in solution.clipped:
        reason = "The mean score is decreasing in {}, so the maximizer in the parameter space is"
        lines += [make_sentence(reason, theta), make_equation(Star(theta), value, key=True)]
    if solution.equations:
        left = [theta for theta in model.parameters if theta not in dict(solution.values)]
        lines.append(make_sentence("No closed form was found for {}, determined by", left))
        lines += [Chain(e, (("=", sp.S.Zero),), key=True) for e in solution.equations]
        lines.append(
            make_sentence(
                "Of several solutions, take the one with the largest {}.", Expectation(log)
            )
        )
    required_conditions = (
        *conditions,
        *cases,
        *(() if solution.clipped else model.assumptions.conditions),
    )
    return Step(
        solution,
        tuple(lines),
        convert_to_truth_conditions(required_conditions, solution, model, assumptions),
    )


def _describe_truth(problem: MisspecifiedModel) -> tuple[Line, ...]:
    """Return the lines that state the true distribution and introduce its constants."""
    truth, model = problem.truth, problem.model
    used_names = {*model.symbols, *(symbol.name for symbol in truth.free_symbols)}
    name = make_label(choose_unused_name(("g", "h"), used_names), truth.variable)
    constants = [*sp.ordered(truth.free_symbols - {truth.variable, *model.symbols.values()})]
    intro = make_sentence(
        "The true {}{} is",
        "mass function" if truth.discrete else "density",
        make_sentence(", which depends on {},", constants) if constants else "",
    )
    return intro, make_equation(name, truth.density, where=format_support(truth))


def convert_to_truth_conditions(
    required_conditions: Sequence[sp.Basic],
    solution: PseudoTrueSolution,
    model: StatisticalModel,
    assumptions: Assumptions,
) -> tuple[sp.Basic, ...]:
    """Return `required_conditions` at the root of the mean score, as conditions on the truth."""
    at_root = (solution.substitute_root(c) for c in required_conditions)
    return assumptions.remove_implied_conditions(c for c in at_root if not model.has_parameter(c))


def _find_support_violation(
    family: Family, truth: Family, model: StatisticalModel, assumptions: Assumptions
) -> Nonexistent | None:
    if family.discrete and not truth.discrete:
        return Nonexistent(make_sentence("the data are not integers, so the likelihood is zero"))
    for fitted, true, side in ((family.low, truth.low, 1), (family.high, truth.high, -1)):
        if fitted.is_infinite or model.has_parameter(fitted):
            continue
        if true.is_infinite or assumptions.is_negative(side * (true - fitted)):
            reason = "the data lie {} {} with positive probability, and then the likelihood is zero"
            return Nonexistent(make_sentence(reason, "below" if side > 0 else "above", fitted))
        if _has_atom_at_singularity(
            family, truth.pieces[0 if side > 0 else -1], fitted, assumptions
        ):
            raise DeclinedError(
                "the data may equal {}, where the log-density is not finite", fitted
            )
        if not assumptions.is_nonnegative(side * (true - fitted)):
            raise DeclinedError("it is not known whether the data stay within {}", fitted)
    return None


def _has_atom_at_singularity(
    family: Family, piece: Piece, endpoint: sp.Expr, assumptions: Assumptions
) -> bool:
    """Return whether `piece` has an atom at `endpoint`, where a fitted power is singular."""
    bases = (p.base for p in family.density.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0))
    atom = piece.discrete and family.continuous and endpoint in (piece.low, piece.high)
    return atom and any(
        is_zero(b.xreplace({family.variable: endpoint}), assumptions) for b in bases
    )


def _solve_piecewise_mean_score(
    means: Sequence[sp.Expr], parameters: Sequence[sp.Symbol], assumptions: Assumptions
) -> tuple[PseudoTrueSolution, tuple[sp.Basic, ...]]:
    """Return the root of a piecewise mean score, and the conditions of the case that contains
    it.
    """
    piecewise_nodes = sp.ordered(sp.Tuple(*means).atoms(sp.Piecewise))
    tests = (when for node in piecewise_nodes for _, when in node.args if when.has(*parameters))
    if (test := next(tests, None)) is None:
        return _solve_mean_score(means, parameters, assumptions), ()
    solutions = []
    for case, verdict in ((test, sp.true), (sp.Not(test), sp.false)):
        case_means = [m.xreplace({test: verdict}) for m in means]
        if any(assumptions.add_conditions(case).is_nonzero(m) for m in case_means):
            continue
        with suppress(_NoRootError):
            solution, inner = _solve_piecewise_mean_score(
                case_means, parameters, assumptions.add_conditions(case)
            )
            if assumptions.decide(solution.substitute_root(case)) is not False:
                solutions.append((solution, (case, *inner)))
    if not solutions:
        raise _NoRootError
    if len(solutions) > 1:
        raise DeclinedError("it is not known whether {} at the root of the mean score", test)
    return solutions[0]


def _clip_root_to_range(
    solution: PseudoTrueSolution, model: StatisticalModel, assumptions: Assumptions
) -> PseudoTrueSolution:
    """Clip the root to the range: a concave function is largest at the point nearest its root."""
    if len(model.parameters) > 1 or not solution.values:
        return solution
    ((theta, root),) = solution.values
    partial_derivative, bounds, value = (
        solution.mean_score[0].diff(theta),
        model.assumptions.compute_bounds(theta),
        root,
    )
    for endpoint, closed, side, join in (
        (bounds.low, bounds.low_closed, 1, sp.Max),
        (bounds.high, bounds.high_closed, -1, sp.Min),
    ):
        if endpoint.is_infinite or assumptions.is_nonnegative(side * (root - endpoint)):
            continue
        if not closed:
            return solution
        value = join(value, endpoint)
    if value == root or not assumptions.is_negative(partial_derivative):
        return solution
    return replace(solution, clipped=((theta, value),))


def _solve_mean_score(
    means: Sequence[sp.Expr], parameters: Sequence[sp.Symbol], assumptions: Assumptions
) -> PseudoTrueSolution:
    cleared = [
        sp.Mul(*(f for f in sp.Mul.make_args(factor_rational(m)) if not assumptions.is_nonzero(f)))
        for m in means
    ]
    solutions = solve_system(cleared, parameters, assumptions)
    if solutions == []:
        raise _NoRootError
    values: Mapping[sp.Symbol, sp.Expr]
    equations: list[sp.Expr]
    if solutions is not None and len(solutions) == 1:
        values, equations = solutions[0], []
    else:
        values, equations = eliminate_unknowns(cleared, parameters, assumptions)
        if values and equations:
            # The remaining equations may be solvable once simplified and cleared of their factors.
            unsolved = [theta for theta in parameters if theta not in values]
            partial_solution = _solve_mean_score(
                [simplify(e, assumptions) for e in equations], unsolved, assumptions
            )
            values = {
                theta: partial_solution.substitute_root(v) for theta, v in values.items()
            } | dict(partial_solution.values)
            equations = list(partial_solution.equations)
    simplified = tuple(
        (
            theta,
            simplify_special_functions(
                values[theta].xreplace({_NORMAL_MEDIAN: sp.S.Zero}), assumptions
            ),
        )
        for theta in parameters
        if theta in values
    )
    return PseudoTrueSolution(
        simplified, tuple(simplify(e, assumptions) for e in equations), tuple(means)
    )
