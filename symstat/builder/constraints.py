"""Assumptions on the symbols, from the user's conditions and the families' requirements."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.intervals import split_into_intervals
from symstat.algebra.simplify import is_zero
from symstat.builder.unresolved_family import (
    SymbolRequirement,
    SymbolResolution,
    replace_symbols,
    sort_conventionally,
)
from symstat.notation.printers.source_printer import format_source

_INEQUALITIES = (sp.Lt, sp.Le, sp.Gt, sp.Ge)


def resolve_symbols(
    symbols: Sequence[sp.Symbol],
    requirements: Sequence[SymbolRequirement],
    arguments: Sequence[sp.Expr] = (),
) -> SymbolResolution:
    """Return the assumptions, and symbols that carry them. `symbols` are in order of precedence."""
    values, requirements = _solve_definitions(symbols, requirements)
    integer_symbols = _collect_integer_symbols(requirements)
    typed = {s: sp.Symbol(s.name, integer=True) for s in integer_symbols}
    conditions = [
        replace(r, condition=replace_symbols(r.condition, typed))
        for r in requirements
        if not isinstance(r.condition, sp.Contains)
    ]
    assumptions = _build_assumptions(
        conditions, [argument.xreplace(values).xreplace(typed) for argument in arguments]
    )
    final = {
        s: _create_assumed_symbol(typed.get(s, s), assumptions) for s in symbols if s not in values
    }
    substitutions = {typed.get(s, s): carrier for s, carrier in final.items()}
    final |= {s: value.xreplace(final) for s, value in values.items()}
    return SymbolResolution(
        Assumptions().add_conditions(
            *(replace_symbols(c, substitutions) for c in assumptions.conditions)
        ),
        final,
    )


def _solve_definitions(
    symbols: Sequence[sp.Symbol], requirements: Sequence[SymbolRequirement]
) -> tuple[dict[sp.Symbol, sp.Expr], list[SymbolRequirement]]:
    """Solve each equation, such as b = 2a, for one symbol in terms of the others."""
    values: dict[sp.Symbol, sp.Expr] = {}
    equations = [r for r in requirements if isinstance(r.condition, sp.Eq)]
    others = [r for r in requirements if r not in equations]
    other_assumptions = Assumptions().add_conditions(
        *(r.condition for r in others if r.condition.is_Relational)
    )
    for requirement in equations:
        left, right = (side.xreplace(values) for side in requirement.condition.args)
        if is_zero(left - right, Assumptions()):
            continue
        candidates = [left] if left.is_Symbol and not right.has(left) else list(reversed(symbols))
        if requirement.reason:
            # An equation required by a family eliminates one of its arguments, but never fixes a
            # parameter.
            candidates = [s for s in candidates if s in sp.Add.make_args(left)]
        solutions = (
            (s, find_roots(left - right, s, Assumptions() if s == left else other_assumptions))
            for s in candidates
        )
        solved = next(({s: zeros[0]} for s, zeros in solutions if zeros and len(zeros) == 1), None)
        if solved is None:
            cause = (
                f"{format_source(requirement.condition)} cannot be solved for one value of a name"
            )
            raise requirement.location.make_error(
                _describe_unmet(requirement) if requirement.reason else cause
            )
        values = {s: value.xreplace(solved) for s, value in values.items()} | solved
    return values, [replace(r, condition=replace_symbols(r.condition, values)) for r in others]


def _collect_integer_symbols(requirements: Sequence[SymbolRequirement]) -> set[sp.Symbol]:
    integer_symbols: set[sp.Symbol] = set()
    for requirement in requirements:
        if isinstance(requirement.condition, sp.Contains):
            subject = requirement.condition.args[0]
            integers = {s: sp.Dummy(integer=True) for s in subject.free_symbols}
            if not subject.xreplace(integers).is_integer:
                cause = f"only a name can be declared an integer, not {format_source(subject)}"
                raise requirement.location.make_error(
                    _describe_unmet(requirement) if requirement.reason else cause
                )
            integer_symbols |= set(integers)
    return integer_symbols


def _describe_unmet(requirement: SymbolRequirement) -> str:
    named_pi = re.search(r"[(,=]\s*(\\?pi|π)\s*[,)]", requirement.location.text or "")
    note = "; pi is the constant 3.14..., so a parameter needs another name" if named_pi else ""
    return f"an argument is outside its range: {requirement.reason}{note}"


def _build_assumptions(
    requirements: Sequence[SymbolRequirement], arguments: Sequence[sp.Expr]
) -> Assumptions:
    assumptions = Assumptions()
    stated = [r for r in requirements if not r.reason]
    derived = sorted(
        (r for r in requirements if r.reason),
        key=lambda r: (r.is_default, len(r.condition.free_symbols), sp.count_ops(r.condition)),
    )
    for requirement in (*stated, *derived):
        condition = requirement.condition
        if assumptions.decide(condition) is False:
            if requirement.is_default:
                continue
            raise requirement.location.make_error(_describe_contradiction(requirement, assumptions))
        if requirement.reason:
            parts = [
                p
                for c in assumptions.remove_implied_conditions([condition])
                for p in _apply_sign_conventions(c, arguments, assumptions)
            ]
        elif condition.is_Relational and condition.lhs.is_Pow:
            parts = _apply_sign_conventions(condition, arguments, assumptions)
        else:
            flipped = isinstance(condition, _INEQUALITIES) and condition.lhs.is_number
            parts = [condition.reversed if flipped else condition]
        previous, assumptions = assumptions, assumptions.add_conditions(*parts)
        if len(condition.free_symbols) == 1:
            if (solved := merge_into_interval(assumptions, *condition.free_symbols)) is None:
                raise requirement.location.make_error(
                    _describe_contradiction(requirement, previous)
                )
            assumptions = solved
    return _remove_redundant(assumptions)


def _describe_contradiction(requirement: SymbolRequirement, assumptions: Assumptions) -> str:
    symbols = requirement.condition.free_symbols
    others = " and ".join(
        format_source(c) for c in assumptions.conditions if c.free_symbols & symbols
    )
    if not others:
        constant = "pi and e are the constants, so a parameter needs another name"
        unsatisfiable = "no value satisfies this condition" + ("" if symbols else f" ({constant})")
        return _describe_unmet(requirement) if requirement.reason else unsatisfiable
    description = requirement.reason or format_source(requirement.condition)
    others += "".join(
        f" and {s} is an integer" for s in sort_conventionally(symbols) if s.is_integer
    )
    return f"the conditions contradict each other and leave no range: {description}, but {others}"


def _apply_sign_conventions(
    condition: sp.Basic, arguments: Sequence[sp.Expr], assumptions: Assumptions
) -> list[sp.Basic]:
    """Split `condition` by convention: each factor, or a σ that occurs only squared, is
    positive.
    """
    if not isinstance(condition, sp.Gt) or condition.rhs != 0:
        return [condition]
    factors = [factor.as_base_exp() for factor in sp.Mul.make_args(condition.lhs)]
    if not all(base.is_Symbol and exponent.is_Integer for base, exponent in factors):
        return [condition]
    parts = []
    for symbol, exponent in factors:
        mirrored = all(argument.xreplace({symbol: -symbol}) == argument for argument in arguments)
        both_signs = exponent.is_even and (
            not mirrored or assumptions.compute_bounds(symbol).low.is_negative
        )
        relation = sp.Ne if both_signs else sp.Lt if assumptions.is_nonpositive(symbol) else sp.Gt
        parts.append(relation(symbol, 0, evaluate=False))
    return parts


def merge_into_interval(assumptions: Assumptions, symbol: sp.Symbol) -> Assumptions | None:
    """Merge the conditions on `symbol` alone into one interval if possible; None if empty."""
    symbol_conditions = [
        c
        for c in assumptions.conditions
        if c.free_symbols == {symbol} and isinstance(c, _INEQUALITIES)
    ]
    if all(c.lhs == symbol and c.rhs.is_number for c in symbol_conditions):
        bounds = assumptions.compute_bounds(symbol)
        return None if (bounds.high - bounds.low).is_extended_nonpositive else assumptions
    unknown = sp.Dummy(real=True)
    intervals = split_into_intervals(
        unknown, Assumptions(tuple(c.xreplace({symbol: unknown}) for c in symbol_conditions))
    )
    if not intervals:
        return assumptions if intervals is None else None
    first, last = intervals[0], intervals[-1]
    if first.low == last.high:
        return None
    if any(a.high != b.low for a, b in pairwise(intervals)):
        return assumptions
    parts = [
        *([] if first.low.is_infinite else [(sp.Ge if first.low_closed else sp.Gt, first.low)]),
        *([] if last.high.is_infinite else [(sp.Le if last.high_closed else sp.Lt, last.high)]),
        *((sp.Ne, interval.low) for interval in intervals[1:]),
    ]
    other_assumptions = Assumptions(
        tuple(c for c in assumptions.conditions if c not in symbol_conditions)
    )
    return other_assumptions.add_conditions(
        *(relation(symbol, endpoint, evaluate=False) for relation, endpoint in parts)
    )


def _remove_redundant(assumptions: Assumptions) -> Assumptions:
    """Remove the conditions that the others imply, the most complex first."""
    kept = list(assumptions.conditions)
    for condition in sorted(
        kept, key=lambda c: (len(c.free_symbols), sp.count_ops(c)), reverse=True
    ):
        others = [c for c in kept if c != condition]
        # A numeric bound on a symbol is kept unless another bound on that symbol alone is tighter.
        if condition.is_Relational and condition.lhs.is_Symbol and condition.rhs.is_number:
            same_symbol = [c for c in others if c.free_symbols == condition.free_symbols]
            use_all_conditions = condition.rhs != 0 and condition.rel_op in "<="
            others = others if use_all_conditions else same_symbol
        if Assumptions(tuple(others)).decide(condition):
            kept.remove(condition)
    order = sort_conventionally(set().union(*(c.free_symbols for c in kept)))
    kept.sort(key=lambda c: not isinstance(c, sp.Gt | sp.Ge))
    kept.sort(key=lambda c: sorted(map(order.index, c.free_symbols), reverse=True))
    return Assumptions(tuple(kept))


def _create_assumed_symbol(symbol: sp.Symbol, assumptions: Assumptions) -> sp.Symbol:
    facts = {"real": True, **({"integer": True} if symbol.is_integer else {})}
    for fact in ("positive", "negative", "nonnegative", "nonpositive", "nonzero"):
        if getattr(assumptions, f"is_{fact}")(symbol):
            return sp.Symbol(symbol.name, **facts, **{fact: True})
    return sp.Symbol(symbol.name, **facts)
