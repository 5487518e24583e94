"""When some statistics are functions of others."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.equations import solve_system
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import expand_log
from symstat.algebra.sample import Observation, SampleMax, SampleMin, Sorted
from symstat.algebra.sums import expand_unit_samples, rewrite_products_as_sums, split_sums
from symstat.models.model import StatisticalModel
from symstat.theory.sampling_distributions.statistics import is_random, list_random_summaries


def can_determine(
    known: Sequence[sp.Expr], requested: Sequence[sp.Expr], model: StatisticalModel
) -> bool:
    """Return whether the values of `known` are shown to determine those of `requested`."""

    def normalize_statistic(statistic: sp.Expr) -> sp.Expr:
        return expand_unit_samples(
            split_sums(expand_log(rewrite_products_as_sums(statistic), model.domain))
        )

    if _is_determined_by_extremes(known, requested):
        return True

    ordered = {s.observations for s in known if isinstance(s, Sorted) and s.term.is_Symbol}
    given = [normalize_statistic(statistic) for statistic in known if is_random(statistic, model)]
    missing_summaries = list_random_summaries(
        sp.Tuple(
            *(normalize_statistic(s) for s in requested if normalize_statistic(s) not in given)
        ),
        model,
    )
    missing_summaries = [
        s for s in missing_summaries if s.observations not in ordered or isinstance(s, Observation)
    ]
    if not missing_summaries:
        return True
    inner = list_random_summaries(sp.Tuple(*given), model)
    if not set(missing_summaries) <= set(inner) or len(inner) != len(given):
        return False
    symbols = {
        s: sp.Dummy(
            real=True,
            positive=model.domain.is_positive(s) or None,
            nonnegative=model.domain.is_nonnegative(s) or None,
        )
        for s in inner
    }
    functions, unknowns = [g.xreplace(symbols) for g in given], list(symbols.values())
    if len(functions) == 1:
        return bool(find_monotonic_direction(functions[0], unknowns[0], model.assumptions))
    solutions = solve_system(
        [f - sp.Dummy(real=True) for f in functions], unknowns, model.assumptions
    )
    return solutions is not None and len(solutions) == 1 and set(solutions[0]) == set(unknowns)


def _is_determined_by_extremes(known: Sequence[sp.Expr], requested: Sequence[sp.Expr]) -> bool:
    """Return whether each of `requested` is max|u|, with max u and min u both in `known`."""
    return all(
        isinstance(s, SampleMax)
        and isinstance(s.term, sp.Abs)
        and all(
            extreme(s.term.args[0], s.observations) in known for extreme in (SampleMin, SampleMax)
        )
        for s in requested
    )
