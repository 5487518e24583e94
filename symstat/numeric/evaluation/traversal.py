"""The traversal of an expression tree, which the float, log and mpmath backends share."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import sympy as sp

from symstat.algebra.display_nodes import Factors, Random, Terms
from symstat.algebra.functions import Cdf, Indicator, Quantile
from symstat.algebra.groups import GroupStatistic
from symstat.algebra.sample import Summary
from symstat.numeric.values import UnevaluableError, Values

T = TypeVar("T")

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


class Evaluator(ABC, Generic[T]):
    """Evaluates expressions at one set of values, visiting each shared subexpression once.

    A backend implements one `visit_` method for each kind of node. `known` seeds the cache.
    """

    # The exceptions with which the backend's arithmetic reports that a node has no real value.
    undefined_errors: ClassVar[tuple[type[Exception], ...]] = ()
    _visitors: ClassVar[dict[type, Callable[[Any, Any], Any]]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._visitors = {}

    def __init__(self, known: Mapping[sp.Basic, T] | None = None) -> None:
        self._cache = dict(known) if known else {}

    def __call__(self, expr: sp.Basic) -> T:
        value = self._cache.get(expr)
        if value is None:
            visit = self._visitors.get(type(expr)) or self._find_visitor(type(expr))
            try:
                value = visit(self, expr)
            except self.undefined_errors:
                value = self(sp.nan)
            self._cache[expr] = value
        return value

    @classmethod
    def _find_visitor(cls, node_class: type[sp.Basic]) -> Callable[[Any, Any], Any]:
        visitors: tuple[tuple[Any, Callable[[Any, Any], Any]], ...] = (
            (sp.Symbol, cls.visit_symbol),
            ((sp.Atom, sp.logic.boolalg.BooleanAtom), cls.visit_constant),
            ((sp.Add, Terms, Random, sp.UnevaluatedExpr), cls.visit_sum),
            ((sp.Mul, Factors), cls.visit_product),
            (sp.Pow, cls.visit_power),
            (sp.exp, cls.visit_exp),
            (sp.log, cls.visit_log),
            ((sp.Max, sp.Min), cls.visit_extremum),
            (sp.Rel, cls.visit_relation),
            ((sp.And, sp.Or, sp.Xor, sp.Not, sp.ITE), cls.visit_connective),
            (Indicator, cls.visit_indicator),
            (sp.Piecewise, cls.visit_piecewise),
            (Summary, cls.visit_summary),
            ((Cdf, Quantile, GroupStatistic), cls.visit_distribution_function),
            (sp.Subs, cls.visit_substitution),
            (sp.Derivative, cls.visit_derivative),
            ((sp.Integral, sp.Sum, sp.Product), cls.visit_accumulation),
            (sp.core.function.Application, cls.visit_function),
        )
        for base, visitor in visitors:
            if issubclass(node_class, base):
                cls._visitors[node_class] = visitor
                return visitor
        raise UnevaluableError(f"{node_class.__name__} has no numerical value")

    @abstractmethod
    def bind(self, values: Values) -> Self:
        """Return an evaluator in which `values` are added to the current ones, or replace them."""

    def visit_substitution(self, expr: sp.Subs) -> T:
        return self.bind(dict(zip(expr.variables, map(self, expr.point), strict=True)))(expr.expr)

    def visit_relation(self, expr: sp.Rel) -> Any:
        return RELATIONS[expr.rel_op](self.evaluate_real(expr.lhs), self.evaluate_real(expr.rhs))

    @abstractmethod
    def evaluate_real(self, expr: sp.Basic) -> Any:
        """Return the value as real numbers that can be compared, with nan where it is not real."""

    @abstractmethod
    def visit_symbol(self, expr: sp.Symbol) -> T: ...

    @abstractmethod
    def visit_constant(self, expr: sp.Basic) -> T: ...

    @abstractmethod
    def visit_sum(self, expr: sp.Expr) -> T: ...

    @abstractmethod
    def visit_product(self, expr: sp.Expr) -> T: ...

    @abstractmethod
    def visit_power(self, expr: sp.Pow) -> T: ...

    @abstractmethod
    def visit_exp(self, expr: sp.exp) -> T: ...

    @abstractmethod
    def visit_log(self, expr: sp.log) -> T: ...

    @abstractmethod
    def visit_extremum(self, expr: sp.Expr) -> T: ...

    @abstractmethod
    def visit_connective(self, expr: sp.Basic) -> T: ...

    @abstractmethod
    def visit_indicator(self, expr: Indicator) -> T: ...

    @abstractmethod
    def visit_piecewise(self, expr: sp.Piecewise) -> T: ...

    @abstractmethod
    def visit_summary(self, expr: Summary) -> T: ...

    @abstractmethod
    def visit_distribution_function(self, expr: Cdf | Quantile) -> T: ...

    @abstractmethod
    def visit_derivative(self, expr: sp.Derivative) -> T: ...

    @abstractmethod
    def visit_accumulation(self, expr: sp.Expr) -> T: ...

    @abstractmethod
    def visit_function(self, expr: sp.Expr) -> T: ...


def split_outermost_limits(expr: sp.Basic) -> tuple[sp.Expr, sp.Symbol, sp.Expr, sp.Expr]:
    """Return the body, variable and limits of the outermost integral, sum or product."""
    *inner, limits = expr.limits
    if len(limits) != 3:
        raise UnevaluableError("an indefinite integral has no numerical value")
    return (expr.func(expr.function, *inner) if inner else expr.function), *limits


def is_logarithmic(factor: sp.Basic) -> bool:
    """Return whether `factor` is a logarithm, or a sum of them, so that 0 times it is 0."""
    return isinstance(factor, sp.log) or (
        factor.is_Add and all(isinstance(term, sp.log) for term in factor.args)
    )
