"""Censoring that differs from unit to unit: by a status in the data, or at a failure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.sample import OrderStatistic, SampleMax, SampleMin, SampleSum
from symstat.builder.pieces import refine_variable
from symstat.builder.unresolved_family import (
    InputLocation,
    SymbolRequirement,
    SymbolResolution,
    UnresolvedFamily,
    make_real_symbol,
)
from symstat.models.univariate_sample import Censoring, UnivariateSample
from symstat.notation.parser import conditions

_SIDES = {"right": 1, "left": -1}


def parse_side(word: object) -> int | None:
    return _SIDES.get(str(word).lower())


def apply_unit_censoring(
    unresolved: UnresolvedFamily,
    stated: list[sp.Basic],
    side: int,
    location: InputLocation,
    used_names: Collection[str],
    censor_at: Callable[[sp.Basic], UnresolvedFamily],
) -> UnresolvedFamily:
    """Censor by a status (`d == 0` marks the censored units) or at a failure (`failures = r`)."""
    x, condition = unresolved.variable, stated[0] if len(stated) == 1 else sp.true
    if (
        not (condition.is_Relational and condition.lhs.is_Symbol)
        or condition.lhs in unresolved.symbols
    ):
        raise location.make_error(
            f"censoring is given as {x} >= c, by a status as d == 0, or as failures = r"
        )
    if unresolved.discrete:
        raise location.make_error(f"a count is censored at a given point, as {x} >= c")
    if unresolved.endpoints[side > 0].free_symbols:
        raise location.make_error(
            "where the censored endpoint has a parameter, give the censoring point, as "
            f"{x} {'>=' if side > 0 else '<='} c"
        )
    failures = _read_failure_count(condition, unresolved, location)
    used = {
        *used_names,
        *(symbol.name for symbol in (*unresolved.symbols, *condition.free_symbols)),
    }
    time = _create_sample_symbol(("limit",), x, used)
    is_indicator = isinstance(condition, sp.Eq) and condition.rhs == 0
    indicator = condition.lhs if is_indicator else _create_sample_symbol(("delta", "d"), x, used)
    censored = censor_at((sp.Ge if side > 0 else sp.Le)(x, time, evaluate=False))
    counts = (failures,) if failures is not None and failures.is_Symbol else ()

    def build_censoring(resolution: SymbolResolution) -> Censoring:
        return Censoring(
            refine_variable(unresolved.build_family(resolution), resolution.assumptions),
            resolution(time),
            sp.Symbol(indicator.name, integer=True, nonnegative=True),
            side,
            status=condition if failures is None else None,
            failures=None if failures is None else resolution(failures),
        )

    return replace(
        censored,
        named_distribution=unresolved.named_distribution,
        symbols=(*unresolved.symbols, time, *counts),
        known=(*unresolved.known, *counts),
        requirements=(*censored.requirements, *_require_positive_integers(counts, location)),
        name=f"Censored {unresolved.name}" if unresolved.name else "",
        build_censoring=build_censoring,
        covariates=(time,),
        names={indicator.name: Indicator((sp.Lt if side > 0 else sp.Gt)(x, time))},
        min_size=failures,
    )


def _read_failure_count(
    condition: sp.Basic, unresolved: UnresolvedFamily, location: InputLocation
) -> sp.Expr | None:
    """Return the number of failures, or None if `condition` is on a status."""
    count = condition.rhs
    if condition.lhs.name != "failures" or not isinstance(condition, sp.Eq):
        if not count.is_number:
            raise location.make_error("a status is compared with a number, as d == 0")
        return None
    if count in unresolved.symbols or not (count.is_Symbol or (count.is_Integer and count > 0)):
        raise location.make_error("the number of failures is a new name or a positive integer")
    return count


def _require_positive_integers(
    counts: Iterable[sp.Symbol], location: InputLocation
) -> list[SymbolRequirement]:
    required = (
        c
        for r in counts
        for c in (
            conditions.make_comparison(r, ">", sp.S.Zero),
            conditions.make_integer_condition(r),
        )
    )
    return [
        SymbolRequirement(c, location, "the number of failures is a positive integer")
        for c in required
    ]


def _create_sample_symbol(stems: tuple[str, ...], x: sp.Symbol, used: Collection[str]) -> sp.Symbol:
    """Return an unused symbol from `stems`, subscripted by the variable unless that is x."""
    names = (*(stems if x.name == "x" else ()), *(f"{stem}_{x}" for stem in stems))
    return make_real_symbol(next((name for name in names if name not in used), f"{stems[0]}_{x}_1"))


def rewrite_in_recorded_values(statistic: sp.Expr, sample: UnivariateSample) -> sp.Expr:
    """Rewrite `statistic` from the ordered failures to the recorded values.

    The last failure is their extreme, and Σ g(x₍ᵢ₎) over the failures is their sum minus the
    censored terms.
    """
    if sample.censoring is None or (r := sample.censoring.failures) is None:
        return statistic
    x, n, observations = sample.variable, sample.size, sample.observations
    on_right = sample.censoring.side > 0
    last = (SampleMax if on_right else SampleMin)(x, observations)
    ranks = (sp.S.One, r) if on_right else (n + 1 - r, n)
    values = {OrderStatistic(x, observations, ranks[on_right]): last}
    for total in statistic.atoms(sp.Sum):
        (i, *limits), *others = total.limits
        term = total.function.xreplace({OrderStatistic(x, observations, i): x})
        if tuple(limits) == ranks and not others and not term.has(i, OrderStatistic):
            values[total] = SampleSum(term, observations) - (n - r) * term.subs(x, last)
    return statistic.xreplace(values)
