"""The sizes of the samples: n, or n_x, n_y, ..., or a fixed number."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.builder.unresolved_family import SymbolRequirement, UnresolvedFamily, make_real_symbol
from symstat.errors import InputError
from symstat.notation.parser.conditions import make_comparison, make_integer_condition
from symstat.records import record


@record
class SampleSizes:
    """The size of each sample in `values`, and the value of each conventional size name in
    `names`.
    """

    values: tuple[sp.Expr, ...]
    names: dict[sp.Symbol, sp.Expr]

    @classmethod
    def from_families(
        cls, families: Sequence[UnresolvedFamily], model_symbols: Sequence[sp.Symbol], n: int | None
    ) -> SampleSizes:
        """Return the sizes. A model may use the name n for something else only if `n` is fixed."""
        if n is not None and (type(n) is not int or n < 1):
            raise InputError(f"the sample size must be a positive integer; got {n!r}")
        used_symbols = {*model_symbols, *(x for family in families for x in family.variables)}
        sizes, names = [], dict[sp.Symbol, sp.Expr]()
        for family in families:
            spellings = [make_real_symbol("n")] * (len(families) == 1) + [
                make_real_symbol(f"n_{x}") for x in family.variables
            ]
            size = _resolve_size(family, spellings[0], n)
            if size in used_symbols:
                raise InputError(
                    f"{size} is the sample size, so the model cannot use the name as well: choose "
                    "another, as in binomial(m, p), or fix the size (--n 1 for one observation)"
                )
            sizes.append(size)
            names |= {
                name: size
                for name in (*spellings, *_list_size_symbol(family))
                if name not in used_symbols
            }
        return cls(tuple(sizes), names)

    @property
    def symbols(self) -> list[sp.Symbol]:
        return [size for size in dict.fromkeys(self.values) if size.is_Symbol]

    def list_requirements(self, families: Sequence[UnresolvedFamily]) -> list[SymbolRequirement]:
        reason = "a sample has at least one observation"
        conditions = (
            c
            for n in self.symbols
            for c in (make_comparison(n, ">", sp.S.Zero), make_integer_condition(n))
        )
        failure_limits = (
            SymbolRequirement(
                make_comparison(family.min_size, "<=", n), reason="no more can fail than there are"
            )
            for family, n in zip(families, self.values, strict=True)
            if family.min_size is not None
        )
        return [
            *(SymbolRequirement(condition, reason=reason) for condition in conditions),
            *failure_limits,
        ]


def _list_size_symbol(family: UnresolvedFamily) -> list[sp.Symbol]:
    return [family.size] if family.size is not None and family.size.is_Symbol else []


def _resolve_size(family: UnresolvedFamily, name: sp.Symbol, n: int | None) -> sp.Expr:
    if n is None:
        return name if family.size is None else family.size
    if family.size is not None and family.size.is_Integer and family.size != n:
        raise InputError(f"the model has {family.size} trials, but --n says {n}")
    return sp.Integer(n)
