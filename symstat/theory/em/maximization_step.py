"""The M step: the maximizer of Q, one group of parameters at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

import sympy as sp

from symstat.algebra.coefficients import collect_coefficients
from symstat.algebra.display_nodes import Partial, Tilde, make_label
from symstat.algebra.equations import find_roots, solve_simplest_first
from symstat.algebra.sample import SampleSum, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import rewrite_as_sums, split_sums
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.em.expectation_step import ExpectedLoglikelihood, SurrogateObjective
from symstat.verification.em import check_em_update


@record
class EmIterate:
    """The next value of each parameter that has a closed form, in the data and current values."""

    values: dict[sp.Symbol, sp.Expr]
    objective: SurrogateObjective = field(compare=False)

    def get_update(self, theta: sp.Symbol) -> sp.Expr:
        if theta not in self.values:
            raise DeclinedError("no closed form was found for the maximizer of Q in {}", theta)
        return self.values[theta]


@record
class EmUpdate(Goal[EmIterate]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, EmIterate]]:
        return (derive_update_by_maximizing_q,)

    def check(self, step: Step[EmIterate]) -> Sequence[Check]:
        q, values = step.value.objective, step.value.values
        return (check_em_update(self.model, q.term, dict(q.weights), values, step.conditions),)


@rule("M step")
def derive_update_by_maximizing_q(goal: EmUpdate, solver: Solver) -> Step[EmIterate]:
    """The next iterate maximizes Q, so it cannot lower the likelihood."""
    model, expectation = goal.model, solver(ExpectedLoglikelihood(goal.model))
    q = expectation.value
    derivatives = {theta: _differentiate_objective(q, theta) for theta in model.parameters}
    if not (solved := _solve_in_groups(derivatives, q)):
        raise DeclinedError("no closed form was found for the maximizer of Q")
    name, tildes = make_label("Q"), {theta: Tilde(theta) for theta in solved}
    lines: list[Line] = [make_sentence("Differentiate {} in {}:", name, expectation)]
    lines += [make_equation(Partial(name, theta), derivatives[theta]) for theta in solved]
    lines.append(make_sentence("Setting the derivatives to zero gives the next iterate:"))
    in_weights: dict[sp.Symbol, sp.Expr] = {}
    for theta, root in solved.items():
        in_weights[theta] = root.xreplace(in_weights)
        lines.append(Chain(tildes[theta], (("=", root.xreplace(tildes)),), key=True, defines=True))
    values = {theta: q.expand_weights(value) for theta, value in in_weights.items()}
    short_forms = {values[theta]: root.xreplace(tildes) for theta, root in solved.items()}
    return Step(EmIterate(values, q), tuple(lines), short_forms=short_forms)


def _differentiate_objective(q: SurrogateObjective, theta: sp.Symbol) -> sp.Expr:
    """Return ∂Q/∂`theta`, with the factors that contain no observation outside the sums."""
    observations, terms = q.observations, []
    for basis, coefficient in collect_coefficients(
        q.term.diff(theta), lambda e: e.has(theta)
    ).items():
        forms = (sp.factor_terms(coefficient * basis), sp.factor(coefficient) * basis)
        constant, varying = min(
            (form.as_independent(*observations.variables, as_Add=False) for form in forms),
            key=lambda pair: compute_cost(pair[1]),
        )
        for factor in sp.Mul.make_args(varying):
            if factor.is_Add and q.assumptions.is_nonpositive(factor):
                constant, varying = -constant, varying.xreplace({factor: -factor})
        terms.append(constant * SampleSum(varying, observations))
    return sp.Add(*terms)


def _solve_in_groups(
    derivatives: Mapping[sp.Symbol, sp.Expr], q: SurrogateObjective
) -> dict[sp.Symbol, sp.Expr]:
    """Return the stationary values in order. Each may contain the parameters before it."""
    roots = {theta: _solve_equations([d], [theta], q) for theta, d in derivatives.items()}
    needs = {t: roots[t].get(t, d).free_symbols & {*derivatives} for t, d in derivatives.items()}
    solved: dict[sp.Symbol, sp.Expr] = {}

    def list_group(theta: sp.Symbol) -> list[sp.Symbol]:
        group = {theta}
        while new := set().union(*(needs[t] for t in group)) - group - set(solved):
            group |= new
        return [t for t in derivatives if t in group]

    remaining = list(derivatives)
    while remaining:
        group = min(map(list_group, remaining), key=len)
        if len(group) == 1:
            solved |= roots[group[0]]
        elif set(group) <= set(remaining):
            solved |= _solve_equations([split_sums(derivatives[t]) for t in group], group, q)
        remaining = [theta for theta in remaining if theta not in group]
    return solved


def _solve_equations(
    equations: Sequence[sp.Expr], unknowns: Sequence[sp.Symbol], q: SurrogateObjective
) -> dict[sp.Symbol, sp.Expr]:
    """Return the only solution, or an empty dict if none or several were found."""
    sums = list(sp.ordered(sp.Tuple(*equations).atoms(Summary)))
    if any(total.has(*unknowns) for total in sums) or any(u.is_integer for u in unknowns):
        return {}
    masks = {
        total: sp.Dummy(real=True, positive=q.assumptions.is_nonnegative(total.term) or None)
        for total in sums
    }
    masked = [equation.xreplace(masks) for equation in equations]
    if len(unknowns) == 1:
        roots = find_roots(masked[0], unknowns[0], q.assumptions) or []
        solutions = [{unknowns[0]: root} for root in roots]
    else:
        solutions = solve_simplest_first(masked, unknowns, q.assumptions) or []
    if len(solutions) != 1 or set(solutions[0]) != set(unknowns):
        return {}
    restored = {mask: total for total, mask in masks.items()}

    def shorten_root(root: sp.Expr) -> sp.Expr:
        root = sp.factor(root).xreplace(restored)
        if any(total.term.free_symbols - {*total.bound_symbols} for total in root.atoms(Summary)):
            return root
        forms = (root, rewrite_as_sums(simplify(split_sums(root), q.assumptions)))
        return min(forms, key=lambda form: (form.count(Summary), compute_cost(form)))

    return {theta: shorten_root(solutions[0][theta]) for theta in unknowns}
