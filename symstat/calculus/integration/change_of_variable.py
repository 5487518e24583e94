"""A substitution as a separate step, which several expectations can cite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.calculus.integration.explanation import IntegralExplainer
from symstat.calculus.integration.parts import DensitySubstitution
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import Check, Step, map_line
from symstat.records import record


@record
class ChangeOfVariable(Goal[DensitySubstitution]):
    """The density of the new variable, for a change that covers the whole support.

    `index`, unless it is 0, is a subscript that tells the variable from earlier ones of its letter.
    """

    change: DensitySubstitution
    assumptions: Assumptions
    index: int = 0

    @classmethod
    def create_distinct(
        cls, change: DensitySubstitution, assumptions: Assumptions, solver: Solver
    ) -> ChangeOfVariable:
        """Return the goal whose name no other substitution of `solver` has."""
        indices = {
            _list_definitions(goal.change): goal.index
            for goal in solver.list_goals(cls)
            if goal.change.image.variable.name == change.image.variable.name
        }
        return cls(change, assumptions, indices.get(_list_definitions(change), len(indices)))

    def add_subscript(self, formula: sp.Basic) -> sp.Basic:
        """Return `formula` with `index` on the new variable, in lower and in upper case."""
        if not self.index:
            return formula
        letter = self.change.image.variable.name
        symbols = (s for s in formula.atoms(sp.Symbol) if s.name in (letter, letter.upper()))
        names = {s: sp.Symbol(f"{s.name}_{self.index}", real=True) for s in symbols}
        return formula.xreplace(names)

    def list_rules(self) -> Sequence[Rule[Any, DensitySubstitution]]:
        return (derive_density_from_jacobian,)

    def check(self, step: Step[DensitySubstitution]) -> Sequence[Check]:
        # Every expectation that uses it is checked against the original density.
        return ()


@rule("Change of variable")
def derive_density_from_jacobian(
    goal: ChangeOfVariable, solver: Solver
) -> Step[DensitySubstitution]:
    """If X = h(U), the density of U is f(h(u))|h′(u)|, summed over the branches of h."""
    explainer = IntegralExplainer(goal.assumptions, frozenset(), covers_support=True)
    return Step(
        goal.change, map_line(tuple(explainer.describe_density(goal.change)), goal.add_subscript)
    )


def _list_definitions(change: DensitySubstitution) -> tuple[sp.Expr, ...]:
    """Return the new variable on each branch, in a symbol that depends only on the old name."""
    old = change.branches[0].source.variable
    return tuple(b.forward.xreplace({old: sp.Symbol(old.name)}) for b in change.branches)
