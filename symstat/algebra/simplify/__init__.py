"""The simplifier. `simplify` is its default pass; `pipelines` composes it with the other passes."""

from symstat.algebra.simplify.core import simplify
from symstat.algebra.simplify.pipelines import (
    apply_passes,
    simplify_factors,
    simplify_logarithms,
    simplify_sample_sums,
    simplify_special_functions,
)
from symstat.algebra.simplify.printed_width import compute_cost
from symstat.algebra.simplify.zero_test import is_zero

__all__ = [
    "apply_passes",
    "compute_cost",
    "is_zero",
    "simplify",
    "simplify_factors",
    "simplify_logarithms",
    "simplify_sample_sums",
    "simplify_special_functions",
]
