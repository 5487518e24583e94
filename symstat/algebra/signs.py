"""Sign inference: the signs that an expression can take, given some conditions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeAlias

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.functions import Cdf, Indicator, Phi
from symstat.algebra.numeric_prefilter import has_sign_change
from symstat.algebra.rational_functions import is_arithmetic, list_generators
from symstat.algebra.rational_signs import (
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Inequality,
    Signs,
    add_signs,
    compute_rational_signs,
    multiply_signs,
    raise_signs,
    select_tightest_bounds,
    solve_inequality,
)
from symstat.algebra.sample import (
    SampleMax,
    SampleMean,
    SampleMin,
    SampleProduct,
    SampleSum,
    SampleVariance,
    Summary,
)

Conditions: TypeAlias = tuple[sp.Basic, ...]

_ODD_AND_INCREASING = (sp.sinh, sp.tanh, sp.atan, sp.asinh, sp.atanh, sp.asin, sp.erf, sp.sign)
_SMOOTH = (sp.exp, sp.log, sp.atan, sp.sinh, sp.cosh, sp.tanh, sp.sin, sp.cos, sp.erf, Phi)
_MAX_GENERATORS = 16


@lru_cache(maxsize=4096)
def extract_inequalities(conditions: Conditions) -> tuple[Inequality, ...]:
    """Return the inequalities among `conditions`, with an equation counted as two."""
    inequalities = []
    for condition in conditions:
        if isinstance(condition, sp.Gt | sp.Ge | sp.Lt | sp.Le):
            difference = condition.gts - condition.lts
            inequalities.append(Inequality(difference, isinstance(condition, sp.Gt | sp.Lt)))
        elif isinstance(condition, sp.Eq):
            inequalities += [
                Inequality(side * (condition.lhs - condition.rhs), False) for side in (1, -1)
            ]
    return tuple(i for i in inequalities if not i.difference.has(sp.oo, -sp.oo))


def list_symbol_inequalities(symbol: sp.Expr) -> list[Inequality]:
    """Return the inequalities implied by the SymPy assumptions of `symbol`."""
    sides = ((1, symbol.is_nonnegative), (-1, symbol.is_nonpositive))
    return [Inequality(side * symbol, symbol.is_zero is False) for side, holds in sides if holds]


@lru_cache(maxsize=32768)
def infer_signs(expr: sp.Expr, conditions: Conditions, depth: int = 2) -> Signs:
    """Return a superset of the signs that `expr` takes where it is defined."""
    if expr.is_number:
        return _get_number_signs(expr)
    possible_signs = _infer_signs_by_structure(expr, conditions, depth)
    if len(possible_signs) > 1:
        possible_signs &= _infer_signs_from_conditions(expr, conditions)
    if possible_signs == ANY and has_sign_change(expr, conditions):
        return ANY
    if len(possible_signs) > 1 and (expr.is_Add or not is_arithmetic(expr)):
        possible_signs &= _infer_signs_in_chart(expr, conditions, depth)
    for strategy, max_nodes in _SUM_STRATEGIES:
        if possible_signs >= NONZERO and expr.is_Add and depth and _count_nodes(expr) <= max_nodes:
            possible_signs &= strategy(expr, conditions, depth - 1)
    return possible_signs or ANY


@lru_cache(maxsize=32768)
def _count_nodes(expr: sp.Basic) -> int:
    return (
        _count_nodes(expr.term) + 1
        if isinstance(expr, Summary)
        else 1 + sum(map(_count_nodes, expr.args))
    )


def _get_number_signs(number: sp.Expr) -> Signs:
    if number.is_extended_positive:
        return POSITIVE
    return NEGATIVE if number.is_extended_negative else ZERO if number.is_zero else ANY


def _infer_signs_by_structure(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    def get_signs(part: sp.Expr) -> Signs:
        return infer_signs(part, conditions, depth)

    def is_between(z: sp.Expr, low: sp.Expr, high: sp.Expr) -> bool:
        return get_signs(z - low) == POSITIVE == get_signs(high - z)

    if expr.is_Symbol:
        return _get_assumed_signs(expr)
    if expr.is_Mul and (
        indicator := next((f for f in expr.args if isinstance(f, Indicator)), None)
    ):
        cofactor = sp.Mul(*(factor for factor in expr.args if factor != indicator))
        if not cofactor.has(Summary):
            return ZERO | infer_signs(
                cofactor, (*conditions, *sp.And.make_args(indicator.condition)), depth
            )
    if expr.is_Add or expr.is_Mul:
        return (add_signs if expr.is_Add else multiply_signs)(*map(get_signs, expr.args))
    z = expr.args[0] if expr.args else expr
    match expr:
        case sp.exp() | sp.cosh() | sp.erfc() | Phi():
            return POSITIVE
        case sp.Pow() if expr.exp.is_Integer:
            return raise_signs(get_signs(z), int(expr.exp))
        case sp.Pow() if get_signs(z) <= NONNEGATIVE or expr.exp.is_Rational:
            # A root is defined only where its base is not negative.
            return (
                POSITIVE
                if 0 not in get_signs(z) or get_signs(expr.exp) == NEGATIVE
                else NONNEGATIVE
            )
        case sp.log():
            return get_signs(z - 1)
        case sp.Abs():
            return raise_signs(get_signs(z), 2)
        case sp.Max() | sp.Min():
            extremum = max if isinstance(expr, sp.Max) else min
            argument_signs = [get_signs(arg) for arg in expr.args]
            return frozenset(
                range(extremum(map(min, argument_signs)), extremum(map(max, argument_signs)) + 1)
            )
        case sp.Piecewise():
            return frozenset().union(*(get_signs(value) for value, _ in expr.args))
        case SampleVariance():
            return NONNEGATIVE
        case Summary():
            term = get_signs(z)
            if isinstance(expr, SampleProduct):
                return term if term <= NONNEGATIVE else ANY
            return add_signs(term, term)
        case sp.gamma() | sp.beta() | sp.besselk() | sp.uppergamma() | sp.lowergamma():
            needed = expr.args if isinstance(expr, sp.beta | sp.lowergamma) else expr.args[-1:]
            return POSITIVE if all(get_signs(arg) == POSITIVE for arg in needed) else ANY
        case sp.factorial() if get_signs(z + 1) == POSITIVE:
            return POSITIVE
        case sp.binomial() if all(
            get_signs(a + 1) == POSITIVE for a in (*expr.args, z - expr.args[1])
        ):
            return POSITIVE
        case sp.polygamma() if z.is_Integer and z > 0 and get_signs(expr.args[1]) == POSITIVE:
            return POSITIVE if z % 2 else NEGATIVE
        case sp.besseli() if get_signs(z + 1) == POSITIVE == get_signs(expr.args[1]):
            return POSITIVE
        case sp.zeta() if get_signs(z - 1) == POSITIVE and all(
            get_signs(a) == POSITIVE for a in expr.args
        ):
            return POSITIVE
        case sp.cos() if is_between(z, -sp.pi / 2, sp.pi / 2):
            return POSITIVE
        case sp.sin() if is_between(z, -sp.pi, sp.pi):
            return get_signs(z)
        case sp.tan() if is_between(z, -sp.pi / 2, sp.pi / 2):
            return get_signs(z)
    return get_signs(z) if isinstance(expr, _ODD_AND_INCREASING) else _get_assumed_signs(expr)


def _get_assumed_signs(expr: sp.Expr) -> Signs:
    possible = {-1: expr.is_negative, 0: expr.is_zero, 1: expr.is_positive}
    return frozenset(s for s, known in possible.items() if known is not False) or ANY


def _infer_signs_from_conditions(expr: sp.Expr, conditions: Conditions) -> Signs:
    """Return the signs that a condition on `expr` itself implies, up to a factor and a shift."""
    stated = [
        (i.difference, POSITIVE if i.strict else NONNEGATIVE)
        for i in extract_inequalities(conditions)
    ]
    stated += [(c.lhs - c.rhs, NONZERO) for c in conditions if isinstance(c, sp.Ne)]
    shift, body = expr.as_coeff_Add()
    possible_signs = ANY
    for difference, known_signs in stated:
        if _compute_signature(difference) == _compute_signature(expr):
            offset, stated_body = difference.as_coeff_Add()
            (scale, shape), (stated_scale, stated_shape) = (
                _split_numeric_factor(body),
                _split_numeric_factor(stated_body),
            )
            if body == -stated_body or shape == stated_shape:
                ratio = scale / stated_scale if shape == stated_shape else sp.S.NegativeOne
                scaled, excess = (
                    multiply_signs(_get_number_signs(ratio), known_signs),
                    shift - ratio * offset,
                )
                possible_signs &= add_signs(scaled, _get_number_signs(excess)) if excess else scaled
    return possible_signs


@lru_cache(maxsize=8192)
def _compute_signature(expr: sp.Expr) -> frozenset[sp.Expr | type]:
    """Return the symbols and function types in `expr`, which scaling and shifting preserve."""
    if expr.is_Atom or expr.is_number:
        return frozenset(expr.free_symbols)
    node_types = () if is_arithmetic(expr) or expr.is_Pow else (type(expr),)
    return frozenset(node_types).union(*map(_compute_signature, expr.args))


@lru_cache(maxsize=4096)
def _split_numeric_factor(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return the numeric factor of `expr` and its cofactor."""
    factored = sp.factor_terms(expr)
    number, shape = factored.as_independent(*expr.free_symbols, as_Add=False)
    return number, shape


def _infer_signs_in_chart(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    stated = extract_inequalities(conditions)
    gens, relevant = list_generators(expr), list[Inequality]()
    for gen in gens:  # grows as the inequalities bring in more generators
        for inequality in (*_list_intrinsic_inequalities(gen, gens, conditions, depth), *stated):
            involved = list_generators(inequality.difference)
            if gen in involved and inequality not in relevant:
                relevant.append(inequality)
                gens += [g for g in involved if g not in gens]
        if len(gens) > _MAX_GENERATORS:
            return ANY
    if not relevant and not expr.is_Add:
        return ANY
    # A generator is bounded in terms of earlier ones: constants, then symbols as the conditions
    # bring them in, with the subject of a condition after its bounds, then functions of these.
    sides = (side for c in conditions if c.is_Relational for side in (c.rhs, c.lhs))
    mention_order = {gen: k for k, gen in enumerate(list_generators(*sides))}

    def rank_generator(gen: sp.Expr) -> tuple[int, int]:
        return 0 if gen.is_number else 1 if gen.is_Symbol else 2, mention_order.get(gen, -1)

    return compute_rational_signs(expr, relevant, sorted(gens, key=rank_generator))


def _list_intrinsic_inequalities(
    gen: sp.Expr, others: list[sp.Expr], conditions: Conditions, depth: int
) -> list[Inequality]:
    """Return the inequalities that `gen` satisfies by definition."""
    if gen.is_Symbol:
        return list_symbol_inequalities(gen)
    if gen.is_number:
        if not (gen.is_real and gen.is_comparable and abs(gen) < 1e9):
            return []
        scaled = math.floor(float(gen) * 10**6)
        low, high = (sp.Rational(scaled + step, 10**6) for step in (-1, 2))
        return [Inequality(gen - low, True), Inequality(high - gen, True)]
    # A condition on the function itself would cause infinite recursion through its arguments.
    conditions = tuple(c for c in conditions if not c.has(gen))
    comparisons = [(gen, _infer_signs_by_structure(gen, conditions, depth))]
    comparisons += _iter_comparisons(gen, others, conditions, depth)
    return [
        Inequality(side * difference, 0 not in possible)
        for difference, possible in comparisons
        for side in (1, -1)
        if -side not in possible
    ]


def _iter_comparisons(
    gen: sp.Expr, others: list[sp.Expr], conditions: Conditions, depth: int
) -> Iterator[tuple[sp.Expr, Signs]]:
    """Yield differences between the function `gen` and simpler expressions, with their signs."""
    z = gen.args[0] if gen.args else gen
    match gen:
        case sp.exp():
            yield gen - 1, infer_signs(z, conditions, depth)
        case sp.Pow() if infer_signs(z, conditions, depth) == POSITIVE:
            yield (
                gen - 1,
                multiply_signs(*(infer_signs(e, conditions, depth) for e in (gen.exp, z - 1))),
            )
        case Phi() | sp.tanh() | sp.erf():
            yield from ((1 - gen, POSITIVE), (1 + gen, POSITIVE))
        case sp.sin() | sp.cos() | sp.sign() | Indicator() | Cdf():
            yield from ((1 - gen, NONNEGATIVE), (1 + gen, NONNEGATIVE))
        case sp.cosh():
            yield gen - 1, NONNEGATIVE
        case sp.Abs():
            yield from ((gen - z, NONNEGATIVE), (gen + z, NONNEGATIVE))
        case sp.Max() | sp.Min():
            direction = NONNEGATIVE if isinstance(gen, sp.Max) else NONPOSITIVE
            yield from ((gen - arg, direction) for arg in gen.args)
        case sp.polygamma() if z == 1 and infer_signs(gen.args[1], conditions, depth) == POSITIVE:
            yield gen - 1 / gen.args[1], POSITIVE
        case Summary() if not isinstance(gen, SampleProduct | SampleVariance):
            yield from _iter_summary_comparisons(gen, others, conditions)


def _iter_summary_comparisons(
    summary: Summary, others: list[sp.Expr], conditions: Conditions
) -> Iterator[tuple[sp.Expr, Signs]]:
    """Yield comparisons of `summary` with the bounds of its term and with the sample extremes."""
    term, observations = summary.term, summary.observations
    count = observations.size if isinstance(summary, SampleSum) else 1
    term_inequalities = list_symbol_inequalities(term) if term.is_Symbol else []
    term_inequalities += [Inequality(1 - term, False)] if isinstance(term, Indicator) else []
    for inequality in (*extract_inequalities(conditions), *term_inequalities):
        solved = (
            solve_inequality(inequality, term)
            if term in list_generators(inequality.difference)
            else None
        )
        if solved and not observations.is_varying(solved[1].value):
            side, endpoint = solved
            yield (
                side * (summary - count * endpoint.value),
                NONNEGATIVE if endpoint.closed else POSITIVE,
            )
    for side, extreme in ((1, SampleMin(term, observations)), (-1, SampleMax(term, observations))):
        if extreme in others and extreme != summary:
            yield side * (summary - count * extreme), NONNEGATIVE
    if isinstance(summary, SampleMean | SampleSum) and summary.replace_term(term**2) in others:
        yield summary.replace_term(term**2) - summary**2 / count, NONNEGATIVE


def _infer_signs_by_factoring(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    powers = [[f.as_base_exp() for f in sp.Mul.make_args(term)] for term in expr.args]
    shared = set.intersection(*({base for base, _ in term_powers} for term_powers in powers))
    if not shared and all(
        k.is_Integer and k > 0
        for term_powers in powers
        for b, k in term_powers
        if not b.is_Rational
    ):
        return ANY
    factored = sp.factor_terms(sp.together(expr))
    return ANY if factored.is_Add else infer_signs(factored, conditions, depth + 1)


def _infer_signs_by_squaring(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    """Use that a + b has the sign of a wherever a² > b², which eliminates a square root in a."""
    roots = [
        g for g in list_generators(expr) if g.is_Pow and g.exp == sp.S.Half and not g.is_number
    ]
    if not roots:
        return ANY
    other_terms, root_terms = expr.as_independent(roots[0], as_Add=True)
    square_signs, root_signs, other_signs = (
        infer_signs(e, conditions, depth)
        for e in (sp.expand_mul(root_terms**2 - other_terms**2), root_terms, other_terms)
    )
    if square_signs <= NONNEGATIVE and not root_signs >= NONZERO:
        return root_signs - ZERO or ANY if square_signs == POSITIVE else root_signs | ZERO
    if square_signs <= NONPOSITIVE and not other_signs >= NONZERO:
        return other_signs - ZERO or ANY if square_signs == NEGATIVE else other_signs | ZERO
    return ANY


def _infer_signs_by_cases(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    for gen in list_generators(expr):
        if isinstance(gen, Indicator | sp.Max | sp.Min):
            cases = (sp.S.Zero, sp.S.One) if isinstance(gen, Indicator) else gen.args
            case_signs = (infer_signs(expr.subs(gen, case), conditions, depth) for case in cases)
            return frozenset().union(*case_signs)
    return ANY


def _infer_signs_by_monotonicity(expr: sp.Expr, conditions: Conditions, depth: int) -> Signs:
    """Use that a smooth function keeps its sign at an endpoint if it moves away from zero."""
    functions = expr.atoms(sp.Function)
    if expr.has(Summary) or not functions or not all(isinstance(f, _SMOOTH) for f in functions):
        return ANY
    singular = [p.base for p in expr.atoms(sp.Pow) if not (p.exp.is_Integer and p.exp > 0)]
    singular += [f.args[0] for f in functions if isinstance(f, sp.log)]
    if any(0 in infer_signs(base, conditions, 0) for base in singular):
        return ANY
    innermost_first = list(sp.ordered(functions))
    for symbol in sorted(expr.free_symbols, key=str)[:3]:
        symbol_conditions = [c for c in conditions if symbol in c.free_symbols]
        inequalities = (
            *extract_inequalities(tuple(symbol_conditions)),
            *list_symbol_inequalities(symbol),
        )
        endpoints = [solve_inequality(inequality, symbol) for inequality in inequalities]
        # The path to the endpoint must stay in range for all values of the other symbols.
        if symbol.is_integer or any(c.free_symbols != {symbol} for c in symbol_conditions):
            continue
        if len(extract_inequalities(tuple(symbol_conditions))) != len(symbol_conditions) or not all(
            endpoints
        ):
            continue
        inner = {
            s: select_tightest_bounds([e[1] for e in endpoints if e and e[0] == s], s)
            for s in (1, -1)
        }
        for side, endpoint in (
            (side, candidates[0]) for side, candidates in inner.items() if candidates
        ):
            # SymPy raises on some functions of an infinite argument, where others give NaN.
            if any(
                f.args[0].subs(symbol, endpoint.value).has(sp.zoo, sp.nan) for f in innermost_first
            ):
                continue
            start = expr.subs(symbol, endpoint.value)
            if start.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I, symbol):
                continue
            change_signs = multiply_signs(
                frozenset([side]), infer_signs(compute_derivative(expr, symbol), conditions, depth)
            )
            candidates = add_signs(
                infer_signs(start, conditions, depth),
                change_signs | ZERO if endpoint.closed else change_signs,
            )
            if candidates != ANY:
                return candidates
    return ANY


# Each strategy with its maximum node count: on longer sums it is slow and proves nothing.
_SUM_STRATEGIES = (
    (_infer_signs_by_factoring, 250),
    (_infer_signs_by_squaring, 120),
    (_infer_signs_by_cases, 250),
    (_infer_signs_by_monotonicity, 90),
)
