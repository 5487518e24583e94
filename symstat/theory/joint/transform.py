"""A sample of tuples as univariate samples of scalar functions of the tuple."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Given, Random, make_label
from symstat.algebra.functions import Law
from symstat.algebra.sample import Observations, SampleMean, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation
from symstat.models.factor import Factor
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.transforms.transform import (
    Conditions,
    FormulaPair,
    ModelTransform,
    iter_formulas,
)
from symstat.verification.numeric_equality import check_under_substitution
from symstat.verification.reductions import check_reduction

Definitions = tuple[tuple[sp.Symbol, sp.Expr], ...]


@record
class TupleReduction(ModelTransform):
    """`target` has the likelihood of `source` in its own parameters, up to a factor without them.

    `definitions` gives each new variable and parameter of `target` in the symbols of `source`.
    `inverse` gives variables of `source` in the new ones, where they determine them. `lines` is
    the argument for the equivalence.
    """

    definitions: Definitions = ()
    inverse: Definitions = ()
    lines: tuple[Line, ...] = field(default=(), compare=False)

    @property
    def observations(self) -> Observations:
        return self.source.index_sets[0].observations

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr` with each summary as one of a new variable, where that is possible."""
        if not expr.has(self.observations):
            return expr
        if not isinstance(expr, Summary):
            return expr.func(*map(self.map_formula, expr.args))
        term = self.map_formula(expr.term)
        masks = {inner: sp.Dummy(real=True) for inner in sp.ordered(term.atoms(Summary))}
        if any(inner.has(self.observations) for inner in masks):
            return expr
        term = self._express_in_new_variables(term.xreplace(masks))
        is_additive = isinstance(expr, SampleSum | SampleMean)
        parts = []
        for part in sp.Add.make_args(term) if is_additive and self._is_mixed(term) else [term]:
            if self._is_mixed(part):
                return expr
            units = next(
                (u for u in self.target.index_sets if u.observations.is_varying(part)),
                self.target.index_sets[0],
            )
            restored = part.xreplace({mask: inner for inner, mask in masks.items()})
            parts.append(expr.func(restored, units.observations, *expr.args[2:]))
        return sp.Add(*parts)

    def _express_in_new_variables(self, term: sp.Expr) -> sp.Expr:
        renamed = term.subs([(value, symbol) for symbol, value in self.definitions])
        if not self._is_mixed(renamed):
            return renamed
        return simplify(term.xreplace(dict(self.inverse)), self.target.assumptions)

    def _is_mixed(self, term: sp.Expr) -> bool:
        """Return whether `term` is not a function of the variables of one sample of `target`."""
        samples = [set(units.observations.variables) for units in self.target.index_sets]
        used = term.free_symbols & set(self.observations.variables).union(*samples)
        return not any(used <= variables for variables in samples)

    def map_goal(self, goal: Goal[Any]) -> Goal[Any] | None:
        mapped = super().map_goal(goal)
        return None if any(f.has(self.observations) for f in iter_formulas(mapped)) else mapped

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        samples = {units.observations: self.observations for units in self.target.index_sets}
        return expr.xreplace(samples | dict(self.definitions))

    def list_premises(self) -> Sequence[Goal[Any]]:
        return (ReductionEquivalence(self),)

    def check_restored(self, pairs: Sequence[FormulaPair], conditions: Conditions) -> None:
        if numeric := [sides for pair in pairs for sides in _iter_numeric_pairs(*pair)]:
            check_under_substitution(self.source, numeric, dict(self.definitions), conditions)


def _iter_numeric_pairs(restored: sp.Basic, original: sp.Basic) -> Iterator[FormulaPair]:
    """Yield the corresponding formulas that have numerical values."""
    if restored == original or original.has(sp.oo, -sp.oo):
        return
    is_container = isinstance(original, Law) or not isinstance(original, sp.Expr)
    if is_container and original.is_Relational | isinstance(original, Law):
        for sides in zip(restored.args, original.args, strict=True):
            yield from _iter_numeric_pairs(*sides)
    elif not is_container and not any(s.function_name == "sorted" for s in original.atoms(Summary)):
        yield restored, original


@record
class ReductionEquivalence(Goal[bool]):
    """That the target of `reduction` has the distribution and likelihood that it states."""

    reduction: TupleReduction

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (state_reduction,)

    def check(self, step: Step[bool]) -> Sequence[Check]:
        reduction = self.reduction
        return (check_reduction(reduction.source, reduction.target, dict(reduction.definitions)),)


@rule("Reduction of a tuple to scalars")
def state_reduction(goal: ReductionEquivalence, solver: Solver) -> Step[bool]:
    """Functions of the tuple that have its likelihood are sufficient for the parameters."""
    observed = tuple(factor.variable for factor in goal.reduction.target.factors)
    return Step(True, goal.reduction.lines, observed=observed)


def state_distribution(factor: Factor, given: Sequence[sp.Symbol] = ()) -> Line:
    """Return the distribution of the variable of `factor`, by its name or else its density."""
    subject = Given(factor.variable, *given) if given else factor.variable
    if factor.named_distribution is not None:
        return make_relation(Random(subject), "~", Random(factor.named_distribution), key=True)
    family = factor.family
    label = make_label("density", subject)
    return make_equation(label, family.density, key=True, where=format_support(family))
