"""The calculation of a density after a change of the observation and the parameters."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.display_nodes import Factors, Partial, Random, make_label
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.support_display import format_support


def explain_substitution(
    source: StatisticalModel,
    target: StatisticalModel,
    new: Sequence[tuple[sp.Symbol, sp.Expr]],
    old: Sequence[tuple[sp.Symbol, sp.Expr]],
) -> tuple[Line, ...]:
    """Return the lines from the density of `source` to that of `target`.

    `new` defines each symbol of `target` in those of `source`, and `old` is its inverse.
    """
    original, family = source.samples[0].family, target.samples[0].family
    x, y, inverse = original.variable, family.variable, dict(old)
    definitions, inverses = ([make_equation(*pair) for pair in pairs] for pairs in (new, old))
    lines = [make_sentence("Let {}. This change is one-to-one, with {}.", definitions, inverses)]
    forms = []
    if x in inverse and not family.discrete:
        jacobian = inverse[x].diff(y)
        text = "The Jacobian is {}, so the density becomes"
        lines.append(make_sentence(text, make_equation(Partial(x, y), jacobian)))
        density = make_label("density", inverse[x], given=source.parameters)
        forms = [Factors(density, jacobian)] * (jacobian != 1)
    else:
        kind = "mass function" if family.discrete else "density"
        lines.append(make_sentence("The {} becomes", kind))
    subscript = [Random(y)] * (x != y)
    name = make_label("density", y, given=target.parameters, sub=subscript)
    chain = make_equation(name, *forms, family.density, key=True, where=format_support(family))
    return (*lines, chain)
