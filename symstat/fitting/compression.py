"""A long column of data as a few thousand weighted order statistics, for cheap checks."""

from __future__ import annotations

from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import sympy as sp

from symstat.io.load import DataSet
from symstat.numeric.maximization import Array
from symstat.numeric.weights import EmpiricalDistribution, get_weights
from symstat.records import record

# A column of at most this many values is not compressed.
MAX_EXACT_ROWS = 5000
_CENTRAL_NODE_COUNT = 2000
_TAIL_NODE_COUNT = 700


@record
class WeightedColumn:
    """The sum of g over the column is Σ weights·g(nodes): to about 1e-6 of Σ|g| if g is smooth."""

    nodes: Array
    weights: Array


_cache: WeakKeyDictionary[DataSet, dict[sp.Symbol, WeightedColumn]] = WeakKeyDictionary()


def compress_column(data: DataSet, variable: sp.Symbol) -> WeightedColumn:
    """Return the compressed column, which is cached for as long as `data` exists."""
    columns = _cache.setdefault(data, {})
    if variable not in columns:
        weights = get_weights(data, variable)
        columns[variable] = _compress_distribution(
            EmpiricalDistribution.from_column(data[variable], weights)
        )
    return columns[variable]


def _compress_distribution(distribution: EmpiricalDistribution) -> WeightedColumn:
    """Split each value's weight between the two nodes around it, by linear interpolation.

    The nodes are observed values, so they lie in the support. They include both extremes, and
    every distinct value if there are at most `MAX_EXACT_ROWS` of them.
    """
    values, cumulative = distribution.values, distribution.cumulative_weights
    is_first = np.concatenate([[True], values[1:] != values[:-1]])
    if np.count_nonzero(is_first) <= MAX_EXACT_ROWS:
        return WeightedColumn(values[is_first], np.diff(cumulative[np.append(is_first, True)]))
    nodes = _select_nodes(values)
    starts = np.searchsorted(values, nodes)
    counts = np.diff(cumulative[starts], append=distribution.size)
    offsets = [
        (values[a:b] - values[a]) @ np.diff(cumulative[a : b + 1]) for a, b in pairwise(starts)
    ]
    transferred = offsets / np.diff(nodes)
    return WeightedColumn(nodes, counts - np.append(transferred, 0) + np.append(0, transferred))


def _select_nodes(values: Array) -> Array:
    """Return distinct order statistics of the sorted `values`, denser in the tails."""
    last = len(values) - 1
    central = last * np.sin(np.linspace(0, np.pi / 2, _CENTRAL_NODE_COUNT)) ** 2
    tail = np.geomspace(1, last / 20, _TAIL_NODE_COUNT)
    nodes = np.unique(values[np.round(np.concatenate([central, tail, last - tail])).astype(int)])
    # A repeated value may be an atom. With both neighbors as nodes, it keeps its exact count.
    starts, stops = np.searchsorted(values, nodes), np.searchsorted(values, nodes, "right")
    is_repeated = stops - starts > 1
    neighbors = np.concatenate([starts[is_repeated] - 1, stops[is_repeated]])
    return np.union1d(nodes, values[np.clip(neighbors, 0, last)])
