"""An expectation over a chain of conditional distributions, one variable at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Given
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Chain, Check, Line, make_equation
from symstat.models.family import Family
from symstat.probability.expectation import FamilyExpectation
from symstat.probability.moments import relabel_conclusion
from symstat.records import record


@record
class IteratedMean:
    """An expectation with its derivation. `checks` confirm a divergence, or else each stage.

    `averaged` lists the variables whose means `lines` compute, innermost first.
    """

    value: sp.Expr | Nonexistent
    lines: tuple[Line, ...] = ()
    conditions: tuple[sp.Basic, ...] = ()
    checks: tuple[Check, ...] = ()
    averaged: tuple[sp.Symbol, ...] = ()

    def build_concluding_lines(
        self, name: sp.Expr, value: sp.Expr, key: bool = True
    ) -> tuple[Line, ...]:
        """Return the lines, with the last equation running from `name` to the final `value`."""
        *derivation_lines, last = self.lines or (make_equation(name),)
        if not isinstance(last, Chain):
            return (*self.lines, make_equation(name, value, key=key))
        return (
            *derivation_lines,
            make_equation(name, *(side for _, side in last.links), value, key=key),
        )


def apply_tower_property(
    integrand: sp.Expr,
    families: Sequence[Family],
    assumptions: Assumptions,
    solver: Solver,
    name_mean: Callable[[int], sp.Expr],
    everywhere: bool = True,
    data_symbols: Sequence[sp.Symbol] = (),
    quote_mean: Callable[[int, sp.Expr], Sequence[sp.Expr] | None] = lambda index, g: None,
    use_distinct_names: bool = False,
) -> IteratedMean:
    """Return E[`integrand`]. Each of `families` is conditional on the variables of the later ones.

    `name_mean(k)` is the displayed name of the mean over `families[k]`. No cited step may depend
    on a condition on `data_symbols`. Unless `quote_mean(k, g)` is None, the mean of g over
    `families[k]` is stated with the intermediate forms that it returns, and is not derived. With
    `use_distinct_names`, the substitutions for different families have different letters.
    """
    value, lines, conditions = integrand, list[Line](), list[sp.Basic]()
    averaged, checks = list[sp.Symbol](), list[Check]()
    for index, family in enumerate(families):
        if family.variable not in value.free_symbols:
            continue
        if sp.Tuple(family.density, value).has(sp.Integral, sp.Sum):
            value = build_unevaluated_integral(value * family.density, family)
            continue
        support = (c for outer in families[index + 1 :] for c in outer.support)
        local_assumptions = assumptions.add_conditions(*support, *conditions)
        outer_count = sum(outer.continuous for outer in families[index + 1 :])
        # The outermost substitution is named z or u, and the next ones v and w.
        reserved_names = "zuvw"[: outer_count + 1] if use_distinct_names and outer_count else ""
        step = solver.require_step(
            FamilyExpectation(family, value, local_assumptions, everywhere, reserved_names)
        )
        forms = None if isinstance(step.value, Nonexistent) else quote_mean(index, value)
        for used in step.uses:
            if forms is None:
                solver.use_step(used)
            elif used.conditions:
                solver.use_value(used)
        if any(c.has(*data_symbols) for used in step.uses for c in used.conditions):
            raise DeclinedError(
                "the mean of {} was shown to be finite for some samples only", integrand
            )
        if isinstance(step.value, Nonexistent):
            return IteratedMean(step.value, (*lines, *step.lines), checks=step.checks)
        *derivation_lines, last = (
            relabel_conclusion(step, name_mean(index))
            if forms is None
            else (make_equation(name_mean(index), *forms, step.value),)
        )
        if isinstance(last, Chain):
            # The outer mean is taken of the inner one, which the previous lines computed.
            outer_mean = (
                _replace_integrand(last.first, integrand, value) if averaged else last.first
            )
            last = make_equation(last.first, outer_mean, *(side for _, side in last.links))
        lines += [*derivation_lines, last]
        value = step.value
        averaged.append(family.variable)
        conditions += step.conditions
        checks += step.checks
        if variables := [f.variable for f in families if sp.Tuple(*conditions).has(f.variable)]:
            raise DeclinedError(
                "the mean of {} is finite only for some values of {}", integrand, variables
            )
    return IteratedMean(value, tuple(lines), tuple(conditions), tuple(checks), tuple(averaged))


def _replace_integrand(mean: sp.Basic, integrand: sp.Expr, inner_mean: sp.Expr) -> sp.Basic:
    """Return `mean`, which denotes E[`integrand`] under any conditioning, for `inner_mean`."""
    if not isinstance(mean, Expectation):
        return mean
    subject, *conditions = mean.args
    if isinstance(subject, Given) and subject.args[0] == integrand:
        return Expectation(Given(inner_mean, *subject.args[1:]), *conditions)
    return Expectation(inner_mean, *conditions) if subject == integrand else mean


def build_unevaluated_integral(integrand: sp.Expr, family: Family) -> sp.Expr:
    """Return the integral or sum over the support of `family`, with constant factors outside."""
    x = family.variable
    factors = sp.Mul.make_args(integrand)
    varying = sp.Mul(*(f for f in factors if x in f.free_symbols))
    constant = sp.Mul(*(f for f in factors if x not in f.free_symbols))
    operator = sp.Sum if family.discrete else sp.Integral
    return constant * operator(sp.powsimp(varying, combine="exp"), (x, family.low, family.high))
