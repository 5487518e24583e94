"""The order in which a textbook writes terms and factors: n, then parameters, then data."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any

import sympy as sp

from symstat.algebra import display_nodes
from symstat.algebra.functions import Indicator
from symstat.algebra.groups import CellSum
from symstat.algebra.sample import SampleProduct, SampleSum, Summary
from symstat.records import record

NUMBER, SIZE, KNOWN, PARAMETER, ARGUMENT, COVARIATE, DATA = range(7)

# The kinds of factor, from left to right.
COEFFICIENT, ALGEBRAIC, FUNCTION, EXPONENTIAL, LOGARITHM, OPERATOR, INDICATOR = range(7)

_OPERATORS = (
    CellSum,
    SampleSum, SampleProduct, sp.Integral, sp.Sum, sp.Product, sp.Derivative, sp.Subs, sp.Piecewise,
    display_nodes.Partial, display_nodes.Limit, display_nodes.Expectation,
    display_nodes.Variance, display_nodes.Covariance,
)  # fmt: skip

# A long formula repeats its parts, and each is ordered at every level above it.
_sort_key = lru_cache(maxsize=16384)(sp.default_sort_key)


@record
class SymbolRoles:
    """The roles of a model's symbols. The role of any other symbol is inferred from its name."""

    parameters: tuple[sp.Symbol, ...] = ()
    known: tuple[sp.Symbol, ...] = ()
    responses: tuple[sp.Symbol, ...] = ()
    covariates: tuple[sp.Symbol, ...] = ()

    @property
    def names(self) -> set[str]:
        groups = (self.parameters, self.known, self.responses, self.covariates)
        return {symbol.name for group in groups for symbol in group}

    @cached_property
    def has_unit_indices(self) -> bool:
        """Whether a lag or a parameter has the index i, which every variable then shows too."""
        return any(name.endswith("[i]") or name.startswith("lag(") for name in self.names)

    @lru_cache(maxsize=16384)  # noqa: B019
    def compute_rank(self, expr: sp.Basic) -> int:
        """Return the highest role among the symbols of `expr`."""
        if isinstance(expr, Summary):
            return DATA if expr.observations.variables[0] in expr.term.free_symbols else COVARIATE
        if isinstance(expr, display_nodes.Label) and not expr.args[1]:
            return self._get_role(sp.Symbol(expr.args[0].name))
        if isinstance(expr, sp.Symbol):
            return self._get_role(expr)
        return max(map(self.compute_rank, expr.args), default=NUMBER)

    def _get_role(self, symbol: sp.Symbol) -> int:
        groups = {
            PARAMETER: self.parameters, KNOWN: self.known,
            DATA: self.responses, COVARIATE: self.covariates,
        }  # fmt: skip
        for role, group in groups.items():
            if symbol in group:
                return role
        if symbol.is_Dummy:
            return ARGUMENT
        if re.fullmatch(r"n(_\w+)?", symbol.name):
            return SIZE
        if symbol.name in ("x", "y", "S_p", "S_e"):
            return DATA
        return ARGUMENT if re.fullmatch(r"[t-zS-Z]_?\d*", symbol.name) else PARAMETER

    @lru_cache(maxsize=16384)  # noqa: B019
    def _list_symbol_keys(self, expr: sp.Basic) -> list[tuple[int, int, str]]:
        positions = {symbol: position for position, symbol in enumerate(self.parameters)}
        return sorted(
            (self._get_role(s), positions.get(s, len(positions)), s.name)
            for s in expr.atoms(sp.Symbol)
        )

    def sort_factors(self, factors: Iterable[sp.Expr]) -> list[sp.Expr]:
        def make_sort_key(factor: sp.Expr) -> tuple[Any, ...]:
            base = factor.base if factor.is_Pow else factor
            # A power with the data in its exponent, p^x, is ranked as data, and π as a coefficient.
            rank = self.compute_rank(factor if self.compute_rank(factor) == DATA else base)
            if base.is_Number and not factor.is_number:
                rank = min(rank, SIZE)
            form = (not isinstance(base, sp.binomial), not base.is_Atom, _count_nodes(base))
            return (
                classify_factor(factor),
                rank,
                form,
                self._list_symbol_keys(base),
                _sort_key(factor),
            )

        factors = list(factors)
        return sorted(factors, key=make_sort_key) if len(factors) > 1 else factors

    def sort_terms(self, terms: Iterable[sp.Expr]) -> list[sp.Expr]:
        """Sort `terms`: polynomials by decreasing degree, 1 + f(x) with 1 first, a positive term
        first.
        """
        terms = list(terms)
        others = [term for term in terms if not term.is_Number]
        number_first = (
            len(others) == 1 and 1 in terms and not self._should_put_number_last(others[0])
        )

        def make_sort_key(term: sp.Expr) -> tuple[Any, ...]:
            if term.is_Number:
                return (-1,) if number_first else (DATA + 1, (2,))
            monomial = term.as_coeff_Mul()[1]
            degree = _find_monomial_degree(monomial)
            form = (
                (1, max(map(classify_factor, sp.Mul.make_args(monomial))))
                if degree is None
                else (0, -degree)
            )
            rank = self.compute_rank(monomial)
            # The terms free of the data form one polynomial, which ends with a constant such as γ.
            group = rank if rank > PARAMETER else int(rank == NUMBER)
            # A correction such as 1/(2n) comes last.
            if rank == SIZE and monomial.is_Pow and monomial.exp.is_negative:
                group = DATA + 1
            return (
                group,
                form,
                self._list_symbol_keys(monomial),
                _count_nodes(monomial),
                _sort_key(term),
            )

        ordered = sorted(terms, key=make_sort_key)
        if 1 in terms and (-ordered[0]).is_Symbol:
            # 1 − p stays together, as in 1 − p + pe^t.
            return [sp.S.One, *(term for term in ordered if term != 1)]
        positive = [term for term in ordered if not is_negative(term)]
        if not positive or positive[0] is ordered[0]:
            return ordered
        leading_terms = [
            term for term in positive if self.compute_rank(term) == self.compute_rank(positive[0])
        ]
        return [*leading_terms, *(term for term in ordered if term not in leading_terms)]

    def is_reversed_difference(self, expr: sp.Expr) -> bool:
        """Return whether `expr` is a difference that subtracts the data, as μ − x does."""
        if not expr.is_Add:
            return False
        observed = [term for term in sp.Add.make_args(expr) if self.compute_rank(term) == DATA]
        varying = [term for term in observed if not term.has(Summary)] or observed
        fixed = (term for term in expr.args if term not in varying)
        return (
            bool(varying) and all(map(is_negative, varying)) and any(map(self.compute_rank, fixed))
        )

    def _should_put_number_last(self, term: sp.Expr) -> bool:
        monomial = term.as_coeff_Mul()[1]
        if isinstance(monomial, SampleSum):
            return True
        return (
            _find_monomial_degree(monomial) is not None and self.compute_rank(monomial) <= PARAMETER
        )


def is_negative(term: sp.Expr) -> bool:
    """Return whether `term` is printed with a minus sign."""
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


@lru_cache(maxsize=16384)
def classify_factor(factor: sp.Expr) -> int:
    base = factor.base if factor.is_Pow else factor
    if isinstance(base, sp.binomial) or (factor.is_number and base.is_Atom and base is not sp.E):
        return COEFFICIENT
    if isinstance(base, Indicator):
        return INDICATOR
    if isinstance(factor, _OPERATORS) or getattr(base, "is_Matrix", False):
        return OPERATOR
    if hasattr(base, "is_matrix_node"):
        return FUNCTION
    if isinstance(base, sp.exp) or base is sp.E or (base.is_Add and base.has(sp.exp)):
        return EXPONENTIAL
    if isinstance(base, sp.log):
        return LOGARITHM
    is_function = base.is_Function and not isinstance(base, sp.Abs | sp.factorial | Summary)
    return (
        FUNCTION
        if is_function or (isinstance(base, display_nodes.Label) and base.args[1])
        else ALGEBRAIC
    )


def _find_monomial_degree(term: sp.Expr) -> int | None:
    """Return the degree of `term` if it is a monomial in symbols, or else None."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(term)]
    if all(base.is_Symbol and k.is_Integer and k > 0 for base, k in powers):
        return sum(int(k) for _, k in powers)
    return None


@lru_cache(maxsize=16384)
def _count_nodes(expr: sp.Basic) -> int:
    return 1 + sum(map(_count_nodes, expr.args))
