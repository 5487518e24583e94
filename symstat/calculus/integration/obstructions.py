"""Fast tests for integrands that no substitution brings into the table."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.calculus.integration.monomials import (
    is_small_natural,
)
from symstat.calculus.integration.table import has_unsupported_factor


def is_intractable(g: sp.Expr, f: sp.Expr, x: sp.Symbol) -> bool:
    """Return whether the expansion of `g` has an unsupported factor that `f` does not cancel."""
    density_powers = f.as_powers_dict()
    net_powers = tuple((b, e + density_powers.get(b, 0)) for b, e in _find_lowest_powers(g).items())
    if any(e == 1 and _has_unrelated_exponentials(b, x) for b, e in density_powers.items()):
        # A mixture density cancels one power of a divisor equal to it, in whatever form.
        return has_unsupported_factor(net_powers, x) or any(
            e < (0 if b in density_powers else -1) and _has_unrelated_exponentials(b, x)
            for b, e in net_powers
        )
    return has_unsupported_factor(net_powers, x)


def _has_unrelated_exponentials(total: sp.Expr, x: sp.Symbol) -> bool:
    """Return whether `total` has exponentials that no substitution makes powers of one variable."""
    exponents = [
        sp.Add(*(f.exp for f in sp.Mul.make_args(term) if isinstance(f, sp.exp) and f.has(x)))
        for term in sp.Add.make_args(total)
    ]
    shapes = {e.as_independent(x, as_Add=False)[1] for e in exponents if e != 0}
    return len(shapes) > 1 and not all(compute_derivative(s, x).is_number for s in shapes)


def _find_lowest_powers(expr: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Return the least exponent of each base over the terms of the expansion of `expr`."""
    base, exponent = expr.as_base_exp()
    if not (expr.is_Mul or (base.is_Add and is_small_natural(exponent))):
        return {base: exponent} if exponent.is_Rational else {}
    argument_powers = [_find_lowest_powers(arg) for arg in (expr if expr.is_Mul else base).args]
    join = sum if expr.is_Mul else lambda exponents: exponent * min(exponents)
    bases = dict.fromkeys(b for powers in argument_powers for b in powers)
    return {b: join(powers.get(b, sp.S.Zero) for powers in argument_powers) for b in bases}
