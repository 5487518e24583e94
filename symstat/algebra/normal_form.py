"""Normal forms that make equal expressions identical, so that rational arithmetic cancels them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.rational_functions import is_arithmetic, list_generators
from symstat.algebra.sample import Summary

_MAX_SHIFT = 12
GAMMA_REWRITES: dict[type, Callable[..., sp.Expr]] = {
    sp.factorial: lambda n: sp.gamma(n + 1),
    sp.binomial: lambda n, k: (
        sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(sp.expand_mul(n - k + 1)))
    ),
    sp.beta: lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
    sp.RisingFactorial: lambda a, k: sp.gamma(a + k) / sp.gamma(a),
}


def map_generators(expr: sp.Expr, transform: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """Apply `transform` to each generator of `expr`, without descending into generators."""
    replacements = {gen: transform(gen) for gen in list_generators(expr)}
    replacements = {old: new for old, new in replacements.items() if old != new}

    def replace_generators(part: sp.Expr) -> sp.Expr:
        if replacements.keys().isdisjoint(list_generators(part)):
            return part
        return (
            part.func(*map(replace_generators, part.args))
            if is_arithmetic(part)
            else replacements[part]
        )

    return replace_generators(expr) if replacements else expr


def rewrite_as_gammas(expr: sp.Expr, deep: bool = False) -> sp.Expr:
    """Rewrite harmonic numbers in terms of ψ, and the functions of `GAMMA_REWRITES` in terms of Γ.

    Only generators are rewritten, unless `deep`, which also enters powers and function arguments.
    """

    def rewrite_node(node: sp.Expr) -> sp.Expr:
        if isinstance(node, sp.harmonic) and len(node.args) == 1:
            return sp.digamma(node.args[0] + 1) + sp.EulerGamma
        return GAMMA_REWRITES[node.func](*node.args) if node.func in GAMMA_REWRITES else node

    if deep:
        return expr.replace(lambda node: node.is_Function, rewrite_node)
    return map_generators(expr, rewrite_node)


def align_gammas(expr: sp.Expr, select_anchor: Callable[..., sp.Expr] = min) -> sp.Expr:
    """Rewrite Γ and ψ at arguments that differ by integers in terms of one of them.

    `select_anchor` chooses it: the lowest by default.
    """
    groups = defaultdict(list)
    for gen in list_generators(expr):
        if isinstance(gen, sp.gamma | sp.polygamma) and all(a.is_Integer for a in gen.args[:-1]):
            shift, symbolic_part = sp.expand_mul(gen.args[-1]).as_coeff_Add(rational=True)
            groups[gen.func, gen.args[:-1], symbolic_part, shift % 1].append((shift, gen))
    replacements = {}
    for members in groups.values():
        start, anchor = select_anchor(members, key=lambda member: member[0])
        for shift, gen in members:
            if gen != anchor and abs(shift - start) <= _MAX_SHIFT:
                replacements[gen] = _shift_gamma_argument(anchor, int(shift - start))
    return map_generators(expr, lambda gen: replacements.get(gen, gen)) if replacements else expr


def _shift_gamma_argument(anchor: sp.Expr, steps: int) -> sp.Expr:
    side = 1 if steps > 0 else -1
    intermediate_arguments = [anchor.args[-1] + j for j in range(min(steps, 0), max(steps, 0))]
    if isinstance(anchor, sp.gamma):
        return anchor * sp.Mul(*intermediate_arguments) ** side
    k = anchor.args[0]
    return anchor + side * (-1) ** k * sp.factorial(k) * sp.Add(
        *(z ** (-k - 1) for z in intermediate_arguments)
    )


class Atom(sp.Expr):
    """A power wrapped as one generator, which SymPy would otherwise merge with other factors."""

    is_commutative = True
    is_number = False

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.args[0].diff(symbol)


def split_powers(expr: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite powers as integer powers of atoms: b^(2k + 1) is b·(b^k)², e^(−2λ) is (e^λ)^(−2)."""
    split = {gen: _list_elementary_powers(gen, assumptions) for gen in list_generators(expr)}
    common_denominators: dict[tuple[sp.Expr, sp.Expr], int] = defaultdict(lambda: 1)
    for powers in split.values():
        for base, multiple, unit in powers:
            common_denominators[base, unit] = sp.ilcm(common_denominators[base, unit], multiple.q)

    def build_atom_power(base: sp.Expr, multiple: sp.Rational, unit: sp.Expr) -> sp.Expr:
        denominator = common_denominators[base, unit]
        if unit != 1:
            return Atom(base ** (unit / denominator)) ** (multiple * denominator)
        if denominator == 1 or (base.is_Symbol is False and multiple.is_Integer):
            return base**multiple
        root = Atom(base ** sp.Rational(1, denominator))
        if is_arithmetic(base) or base.is_Rational:
            return base ** (multiple // 1) * root ** (multiple % 1 * denominator)
        return root ** (multiple * denominator)

    return map_generators(
        expr, lambda gen: sp.Mul(*(build_atom_power(*power) for power in split[gen]))
    )


@lru_cache(maxsize=4096)
def _list_elementary_powers(
    gen: sp.Expr, assumptions: Assumptions
) -> tuple[tuple[sp.Expr, sp.Rational, sp.Expr], ...]:
    """Return triples (base, rational multiple, exponent unit) whose powers multiply to `gen`."""
    base, exponent = gen.args if gen.is_Pow else gen.as_base_exp()
    if exponent.is_Integer and base is not sp.E:
        return ((gen, sp.S.One, sp.S.One),)
    bases = [(base, sp.S.One)]
    factors = sp.Mul.make_args(sp.factor_terms(base) if base.is_Add else base)
    if all(assumptions.is_nonnegative(factor.as_base_exp()[0]) for factor in factors):
        bases = [
            part
            for factor in factors
            for part in (
                ((sp.Integer(factor.p), sp.S.One), (sp.Integer(factor.q), sp.S.NegativeOne))
                if factor.is_Rational
                else (factor.as_base_exp(),)
            )
            if part[0] != 1
        ]
    return tuple(
        (base, *term.as_coeff_Mul(rational=True))
        for base, inner in bases
        for term in sp.Add.make_args(sp.expand_mul(inner * exponent))
    )


@lru_cache(maxsize=4096)
def unwrap_atoms(expr: sp.Expr) -> sp.Expr:
    """Replace each `Atom` in `expr` with the power that it wraps."""

    def unwrap_generator(gen: sp.Expr) -> sp.Expr:
        # A power with a large exponent is a generator itself.
        base, exponent = gen.args if gen.is_Pow else (gen, sp.S.One)
        if isinstance(base, Atom):
            return base.args[0] ** exponent
        return unwrap_atoms(base) ** exponent if gen.is_Pow and base.has(Atom) else gen

    return map_generators(expr, unwrap_generator)


def list_denominators(value: sp.Expr) -> Iterator[sp.Expr]:
    """Yield each expression that `value` divides by, outside cases and statistics."""
    if is_arithmetic(value):
        if value.is_Pow and value.exp < 0:
            yield value.base
        for arg in value.args:
            yield from list_denominators(arg)
    elif value.is_Pow:
        if not value.exp.is_nonnegative:
            yield from sp.Mul.make_args(value.base)
        yield from list_denominators(value.base)
        yield from list_denominators(value.exp)
    elif value.is_Function and not isinstance(value, sp.Piecewise | Summary):
        for arg in value.args:
            yield from list_denominators(arg)
