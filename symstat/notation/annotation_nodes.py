"""Inert nodes that only annotate other formulas, or arrange them on a line."""

from __future__ import annotations

from symstat.algebra.display_nodes import Inert


class Run(Inert):
    """`Run(0, "<", x, "<=", theta)` is a chain of relations, printed exactly as given."""


class Values(Inert):
    """`Values(0, 1, 2)` has commas between its items, and no brackets."""


class Conditions(Inert):
    """Conditions with commas between them, in which 0 < p and p < 1 join as 0 < p < 1."""


class Inverse(Inert):
    """`Inverse(J)` is the matrix inverse J⁻¹."""


class Star(Inert):
    """`Star(theta)` is θ*."""


class Statement(Inert):
    """`Statement(label, condition)` is H₀: μ = 0."""


class Under(Inert):
    """`Under(Probability(event), theta)` is P_θ(event), and likewise for E and Var."""


class Observed(Inert):
    """`Observed(expr)` is the expression with observations in lower case: x̄ for X̄."""


class Endpoints(Inert):
    """`Endpoints(lower, upper)` is an interval: a ± b if it has that form, else [lower, upper]."""


class DistributionEvent(Inert):
    """`DistributionEvent(distribution, ">", t)` is P(χ²ₖ > t), for a `Law` such as χ²ₖ."""


class Spaced(Inert):
    """`Spaced(a, Words("against"), b)` has a wide space between its parts."""


class Phrase(Inert):
    """`Phrase(label, Words(" is rejected"))` joins formulas and words into one formula."""


class RealSpace(Inert):
    """`RealSpace(p)` is ℝᵖ, and `RealSpace(p, q)` is the set of p×q matrices."""


class Differential(Inert):
    """`Differential(f)` is df, and `Differential(f, 2)` is d²f."""
