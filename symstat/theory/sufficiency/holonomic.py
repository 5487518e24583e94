"""Densities that solve a linear equation whose coefficients involve finitely many functions of θ.

The equation is differential for a density and a recurrence for a mass. It is never constructed:
sums and products of solutions are solutions, so the form of the density shows that one exists.
"""

from __future__ import annotations

from dataclasses import field

import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.models.family import Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record

# Functions whose derivative is algebraic.
_INVERSE_FUNCTIONS = (sp.log, sp.atan, sp.acot, sp.asin, sp.acos, sp.asinh, sp.acosh, sp.atanh)
_TRIG_FUNCTIONS = (sp.sin, sp.cos, sp.sinh, sp.cosh)
_BESSEL = (sp.besseli, sp.besselk, sp.besselj, sp.bessely)
# Each solves a linear equation in its last argument, with coefficients polynomial in the others.
_SPECIAL_FUNCTIONS = (
    *_BESSEL, Phi, sp.erf, sp.erfc, sp.erfi, sp.hyper,
    sp.lowergamma, sp.uppergamma, sp.expint, sp.Ei, sp.airyai, sp.airybi,
)  # fmt: skip


@record
class HolonomicEquation:
    """On `pieces`, the coefficients are polynomials in `generators`, which are functions of θ.

    Unless it is `local`, it holds in the sense of distributions across the endpoints of the pieces.
    """

    pieces: tuple[Piece, ...]
    generators: tuple[sp.Expr, ...]
    local: bool


def find_holonomic_equation(
    sample: UnivariateSample, model: StatisticalModel
) -> HolonomicEquation | None:
    """Return an equation on one piece with fixed endpoints, or else on all pieces and their
    endpoints.
    """
    x, pieces = sample.variable, sample.family.pieces
    for piece in pieces:
        endpoints = sp.Tuple(piece.low, piece.high)
        if piece.density == 0 or model.has_parameter(endpoints):
            continue
        classifier = _HolonomicClassifier(x, model, local=True)
        if piece.discrete:
            is_unbounded = piece.low.is_infinite or piece.high.is_infinite
            is_solution = is_unbounded and classifier.is_recursive(rewrite_as_gammas(piece.density))
        else:
            is_solution = classifier.is_holonomic(piece.density)
        if is_solution:
            return HolonomicEquation((piece,), classifier.generators, local=True)
    classifier = _HolonomicClassifier(x, model, local=False)
    if sample.family.continuous and all(
        classifier.is_holonomic(p.density)
        and classifier.accept_coefficient(p.low)
        and classifier.accept_coefficient(p.high)
        for p in pieces
    ):
        return HolonomicEquation(pieces, classifier.generators, local=False)
    return None


@record
class _HolonomicClassifier:
    """Classifies a formula, and collects the functions of θ that its equation needs.

    A `local` equation may have any function of x in its coefficients. Across a moving endpoint,
    they must be algebraic in x.
    """

    x: sp.Symbol
    model: StatisticalModel
    local: bool
    collected: set[sp.Expr] = field(default_factory=set)

    @property
    def generators(self) -> tuple[sp.Expr, ...]:
        others = sp.ordered(self.collected.difference(self.model.parameters))
        return (*(p for p in self.model.parameters if p in self.collected), *others)

    def accept_coefficient(self, constant: sp.Basic) -> bool:
        """Record `constant`, a function of θ, as a coefficient; return False if it depends on x."""
        if constant.has(self.x):
            return False
        if isinstance(constant, sp.Add | sp.Mul | sp.Tuple) or _is_rational_power(constant):
            return all(map(self.accept_coefficient, constant.args))
        if self.model.has_parameter(constant):
            self.collected.add(constant)
        return True

    def is_algebraic(self, node: sp.Expr, roots: bool = True) -> bool:
        if node == self.x or self.accept_coefficient(node) or self._is_coefficient(node):
            return True
        if node.is_Add or node.is_Mul:
            return all(self.is_algebraic(arg, roots) for arg in node.args)
        if _is_rational_power(node):
            return (roots or node.exp.is_Integer) and self.is_algebraic(node.base, roots)
        if not self.local:
            return False
        splitter = VariableSeparator(
            self.model.parameters, (self.x,), self.model.domain.make_strict()
        )
        return all(
            part.mixed == 1 and self.accept_coefficient(part.left)
            for part in splitter.collect_terms(node)
        )

    def _is_coefficient(self, node: sp.Expr) -> bool:
        return self.local and not self.model.has_parameter(node)

    def has_algebraic_derivative(self, node: sp.Expr) -> bool:
        if not node.has(self.x):
            return True
        if node.is_Add:
            return all(map(self.has_algebraic_derivative, node.args))
        constant, varying = node.as_independent(self.x, as_Add=False)
        if constant != 1:
            return self.accept_coefficient(constant) and self.has_algebraic_derivative(varying)
        if isinstance(node, _INVERSE_FUNCTIONS) and self.is_algebraic(node.args[0]):
            return True
        return self.is_algebraic(node)

    def is_exponential(self, node: sp.Expr) -> bool:
        """Return whether the logarithmic derivative of `node` is algebraic."""
        if not node.has(self.x) or self._is_coefficient(node):
            return True
        if node.is_Mul:
            return all(map(self.is_exponential, node.args))
        if isinstance(node, sp.exp):
            return self.has_algebraic_derivative(node.args[0])
        if not node.is_Pow:
            return self.is_algebraic(node)
        if node.exp.has(self.x):
            return self.has_algebraic_derivative(node.exp * sp.log(node.base))
        return self.accept_coefficient(node.exp) and self.is_exponential(node.base)

    def is_holonomic(self, node: sp.Expr) -> bool:
        """Return whether `node` solves a linear differential equation."""
        if not node.has(self.x) or self._is_coefficient(node):
            return True
        if parts := _list_operands(node):
            return all(map(self.is_holonomic, parts))
        if isinstance(node, _SPECIAL_FUNCTIONS):
            *orders, argument = node.args
            return all(map(self.accept_coefficient, orders)) and self.is_algebraic(argument)
        if isinstance(node, _TRIG_FUNCTIONS):
            return self.has_algebraic_derivative(node.args[0])
        if isinstance(node, _INVERSE_FUNCTIONS):
            return self.has_algebraic_derivative(node)
        return self.is_exponential(node)

    def is_recursive(self, node: sp.Expr) -> bool:
        """Return whether `node` solves a linear recurrence."""
        if parts := _list_operands(node) if node.has(self.x) else ():
            return all(map(self.is_recursive, parts))
        if isinstance(node, _BESSEL) and self._has_integer_increment(node.args[0]):
            return self.accept_coefficient(node.args[1])
        return self.has_rational_ratio(node)

    def has_rational_ratio(self, node: sp.Expr) -> bool:
        if not node.has(self.x) or self._is_coefficient(node):
            return True
        if node.is_Mul:
            return all(map(self.has_rational_ratio, node.args))
        if isinstance(node, sp.gamma):
            return self._has_integer_increment(node.args[0])
        base, exponent = node.as_base_exp()
        if exponent.is_Integer and exponent != 1:
            return self.has_rational_ratio(base)
        derivative = exponent.diff(self.x)
        if not base.has(self.x) and not derivative.has(self.x):
            return self.accept_coefficient(base**derivative)
        return self.is_algebraic(node, roots=False)

    def _has_integer_increment(self, argument: sp.Expr) -> bool:
        return bool(argument.diff(self.x).is_Integer) and self.accept_coefficient(
            argument.subs(self.x, 0)
        )


def _is_rational_power(node: sp.Basic) -> bool:
    return bool(node.is_Pow and node.exp.is_Rational)


def _list_operands(node: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return the terms of a sum, the factors of a product, or the base of a positive integer
    power.
    """
    if node.is_Pow and node.exp.is_Integer and node.exp > 0:
        return (node.base,)
    return node.args if node.is_Add or node.is_Mul else ()
