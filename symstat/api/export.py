"""Rewriting a formula for Python callers, where its usual form would mislead SymPy."""

from __future__ import annotations

from itertools import chain, islice
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import choose_unused_name
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Summary


def export_formula(formula: Any) -> Any:
    """Return an equal formula, or tuple of formulas. Any other value is returned unchanged."""
    if type(formula) is tuple:
        return tuple(map(export_formula, formula))
    if isinstance(formula, sp.Basic) and not all(
        s.is_commutative for s in formula.atoms(sp.Symbol)
    ):
        from symstat.algebra.matrix.sympy_forms import export_matrix_formula

        return export_matrix_formula(formula)
    if not isinstance(formula, sp.Expr) or isinstance(formula, sp.MatrixBase):
        return formula
    if formula.has(sp.Piecewise):
        formula = formula.replace(lambda part: isinstance(part, Summary), _replace_piecewise)
    formula = formula.replace(_is_generalized_harmonic, _convert_to_sum)
    formula = formula.replace(_is_function_derivative, _apply_chain_rule)
    # In the code that `lambdify` generates, a symbol shadows the function of the same name.
    names = {symbol.name for symbol in formula.free_symbols}
    if "beta" in names:
        formula = formula.replace(sp.beta, lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b))
    if "gamma" in names:
        formula = formula.replace(sp.gamma, lambda z: sp.factorial(z - 1))
    return formula


def _replace_piecewise(summary: Summary) -> sp.Expr:
    """Write cases as indicators, since `simplify` would move a `Piecewise` out of the summary."""

    def convert_cases(*cases: Any) -> sp.Expr:
        terms, remaining = [], sp.true
        for value, condition in cases:
            terms.append(value * Indicator(sp.And(remaining, condition)))
            remaining = sp.And(remaining, sp.Not(condition))
        return sp.Add(*terms)

    return summary.replace_term(summary.term.replace(sp.Piecewise, convert_cases))


def _is_generalized_harmonic(node: sp.Basic) -> bool:
    return isinstance(node, sp.harmonic) and len(node.args) == 2


def _convert_to_sum(harmonic: sp.harmonic) -> sp.Expr:
    """Return the defining sum. `lambdify` handles only the harmonic numbers of order 1."""
    count, order = harmonic.args
    used_names = {symbol.name for symbol in harmonic.free_symbols}
    index = sp.Symbol(choose_unused_name("jk", used_names), integer=True, positive=True)
    return sp.Sum(index**-order, (index, 1, count))


def _is_function_derivative(node: sp.Basic) -> bool:
    return isinstance(node, sp.Derivative) and isinstance(node.expr, sp.Function)


def _apply_chain_rule(derivative: sp.Derivative) -> sp.Expr:
    """Return `derivative` as partial derivatives in single arguments of its function.

    `cse` would replace an argument such as a + b by a constant inside the derivative in a.
    """
    function = derivative.expr
    groups = [part if isinstance(part, sp.Tuple) else (part,) for part in function.args]
    placeholder = sp.Function("placeholder")

    def restore_function(*arguments: sp.Expr) -> sp.Expr:
        remaining = iter(arguments)
        return function.func(
            *(
                tuple(islice(remaining, len(part)))
                if isinstance(part, sp.Tuple)
                else next(remaining)
                for part in function.args
            )
        )

    expanded = placeholder(*chain(*groups)).diff(*derivative.variable_count)
    return expanded.replace(placeholder, restore_function)
