"""Type II censoring: the experiment stops at a given failure."""

from __future__ import annotations

import numpy as np

from symstat.numeric.values import Array

# A failure's censoring time is unknown and irrelevant, so it is set just after the failure.
_CENSORING_OFFSET = 1e-6


def apply_type_two_censoring(
    lifetimes: Array, failure_count: int, side: int
) -> tuple[Array, Array]:
    """Return the observed values and censoring mask along the last axis; `side` 1 is the right."""
    order = np.argsort(side * lifetimes, axis=-1, kind="stable")
    last = np.take_along_axis(lifetimes, order[..., failure_count - 1 : failure_count], axis=-1)
    censored = np.argsort(order, axis=-1) >= failure_count
    return np.where(censored, last, lifetimes), censored


def compute_censoring_times(observed: Array, censored: Array, side: int) -> Array:
    """Return a fixed censoring time for each unit that reproduces the likelihood of the data."""
    offset = _CENSORING_OFFSET * np.maximum(np.abs(observed), _CENSORING_OFFSET)
    return np.where(censored, observed, observed + side * offset)
