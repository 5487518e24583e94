"""The distribution of a sufficient statistic in a small sample on a small support, by
enumeration.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations_with_replacement

import sympy as sp

from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import simplify
from symstat.engine.solver import NotApplicableError
from symstat.models.model import StatisticalModel
from symstat.probability.separation import list_support_cells

_MAX_ENUMERATED_SAMPLES = 40


def enumerate_distribution(
    model: StatisticalModel, totals: Sequence[sp.Expr]
) -> dict[tuple[sp.Expr, ...], sp.Expr]:
    """Return the probability of each value of `totals`. Decline if there are too many samples."""
    sample = model.iid
    if sample is None or not sample.size.is_Integer or not (points := list_support_cells(sample)):
        raise NotApplicableError
    size, x = int(sample.size), sample.variable
    if math.comb(len(points) + size - 1, size) > _MAX_ENUMERATED_SAMPLES:
        raise NotApplicableError
    if not all(isinstance(total, SampleSum) for total in totals):
        raise NotApplicableError
    masses: dict[tuple[sp.Expr, ...], sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for outcome in combinations_with_replacement(points, size):
        permutation_count = math.factorial(size) // math.prod(
            map(math.factorial, Counter(outcome).values())
        )
        value = tuple(sp.Add(*(t.term.xreplace({x: p.low}) for p in outcome)) for t in totals)
        masses[value] += permutation_count * sp.Mul(*(point.density for point in outcome))
    return {value: simplify(mass, model.assumptions) for value, mass in masses.items()}
