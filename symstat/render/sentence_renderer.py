"""Laying out the formulas in the sentences and chains of steps."""

from __future__ import annotations

from itertools import chain
from typing import Any

import sympy as sp

from symstat.engine.step import Chain, Sentence, Step
from symstat.models.model import StatisticalModel
from symstat.notation.layout import tree
from symstat.notation.layout.expression_layout import build_layout
from symstat.notation.layout.grouping import chain_inequalities
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.render.page import Cite, Equation, PageLine, Prose
from symstat.render.plots.figure import Caption


def get_symbol_roles(model: StatisticalModel | None) -> SymbolRoles:
    if model is None:
        return SymbolRoles()
    variables = (
        f.joint.variables if f.joint else (f.variable,)
        for f in (*model.factors, *model.complete_factors)
    )
    responses = tuple(dict.fromkeys((*chain.from_iterable(variables), *model.lag_symbols)))
    columns = dict.fromkeys(c for factor in model.factors for c in factor.recorded.variables)
    covariates = tuple(c for c in columns if c not in (*responses, *model.parameters))
    if model.censored:
        from symstat.theory.censoring.spacings import find_spacings

        responses += tuple(spacing.spaced.variable for spacing in find_spacings(model))
    return SymbolRoles(model.parameters, model.known, responses, covariates)


def format_sentence_text(sentence: Sentence, model: StatisticalModel | None = None) -> str:
    """Return `sentence` as one line of Unicode text."""
    from symstat.render.writers.text import format_prose_text

    return format_prose_text(SentenceRenderer(get_symbol_roles(model)).render_prose(sentence))


class SentenceRenderer:
    """Lays out the formulas in sentences and chains, and gives each step a label."""

    def __init__(self, roles: SymbolRoles) -> None:
        self.roles = roles
        self._labels: dict[Step[Any], str] = {}
        self._shared_steps: list[Step[Any]] = []

    def label_step(self, step: Step[Any]) -> str:
        return self._labels.setdefault(self.deduplicate_step(step), str(len(self._labels) + 1))

    def deduplicate_step(self, step: Step[Any]) -> Step[Any]:
        """Return the first step equal to `step`, so that a shared change of variable is shown
        once.
        """
        if step.checks or step.uses or not any(isinstance(line, Chain) for line in step.lines):
            return step
        for earlier in self._shared_steps:
            if (earlier.lines, earlier.conditions) == (step.lines, step.conditions):
                return earlier
        self._shared_steps.append(step)
        return step

    def render_formula(self, expr: sp.Basic, random: bool = False) -> tree.Node:
        return build_layout(expr, self.roles, random=random)

    def render_conditions(
        self, conditions: tuple[sp.Basic, ...], random: bool = False
    ) -> tuple[tree.Node, ...]:
        return tuple(
            chain_inequalities(self.render_formula(condition, random) for condition in conditions)
        )

    def render_prose(self, sentence: Sentence | None, random: bool = False) -> Prose:
        parts = sentence.parts if sentence else ()
        return tuple(piece for part in parts for piece in self._render_part(part, random))

    def render_caption(self, sentence: Sentence, random: bool = True) -> Caption:
        return tuple(
            part for part in self.render_prose(sentence, random) if not isinstance(part, Cite)
        )

    def _render_part(self, part: object, random: bool) -> Prose:
        match part:
            case str():
                return (part,)
            case Step():
                return (Cite(self.label_step(part)),)
            case Chain():
                chain = self.render_equation(part, random)
                where = (" for ", tree.CommaList(chain.where, bare=True)) if chain.where else ()
                return (tree.Relation(chain.first, chain.links), *where)
            case float():
                return (self.render_formula(sp.Float(part)),)
            case sp.MatrixBase():
                return (self.render_formula(part.as_immutable(), random),)
        return (self.render_formula(part, random),)

    def render_equation(self, chain: Chain, random: bool) -> Equation:
        """Render `chain`, dropping each equality whose two sides print identically."""
        first = last = self.render_formula(chain.first, random)
        links = []
        for sign, side in chain.links:
            node = self.render_formula(side, random)
            if sign != "=" or node != last:
                links.append((str(sign), node))
            last = node
        where = self.render_conditions(chain.where, random)
        return Equation(first, tuple(links), where, chain.key, boxed=chain.boxed)

    def render_line(self, line: Sentence | Chain, random: bool = False) -> PageLine:
        return (
            self.render_equation(line, random)
            if isinstance(line, Chain)
            else self.render_prose(line, random)
        )
