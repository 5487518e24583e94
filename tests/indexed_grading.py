"""Grading the cases of models with lags, or with parameters for each unit, level or cell."""

import numpy as np
import sympy as sp
from grading import CaseGrader

from symstat.algebra.sample import Observations
from symstat.notation.parser.indices import find_lag_source, split_indexed_name
from symstat.notation.parser.scope import Scope
from symstat.numeric.evaluation.evaluate import evaluate


class IndexedCaseGrader(CaseGrader):
    def __init__(self, case):
        super().__init__(case)
        (units,) = self.model.index_sets
        symbols = self.model.symbols | {
            s.name: s for s in self.model.factors[0].family.free_symbols
        }
        own = [s for s in symbols.values() if split_indexed_name(s.name)[1] == ("x",)]
        self.observations = Observations(units.size, *units.observations.variables, *own)
        self.scope = Scope(symbols | {"j": sp.Symbol("j", integer=True)}, (self.observations,))

    def evaluate_formula(self, formula, point):
        """Return the value of `formula`, at each unit if it depends on one."""
        expr = formula if isinstance(formula, sp.Basic) else self.parse_formula(formula)
        totals = {total: sp.Dummy() for total in expr.atoms(sp.Sum)}
        values = {
            symbol: sum(
                self.evaluate_formula(total.function, point | {"j": j + 1})
                for j in range(point["k"])
            )
            for total, symbol in totals.items()
        }
        expr = expr.xreplace(totals)
        columns = {v: self._get_value(v.name, point) for v in self.observations.variables}
        data = {v: column for v, column in columns.items() if np.ndim(column)}
        sizes = {"n": max(map(len, data.values()), default=point.get("n"))}
        for symbol in expr.free_symbols - {*data, *values}:
            values[symbol] = self._get_value(symbol.name, sizes | point)
        result = evaluate(expr, values, data)
        return result if result.ndim else float(result)

    def _get_value(self, name, point):
        if (source := find_lag_source(name)) in point:
            return np.array([point[f"{source}0"], *point[source][:-1]], float)
        stem, indices = split_indexed_name(name)
        if stem not in point or not set(indices) <= {"i", *point}:
            return None
        value = np.array(point[stem], float)
        return value if indices in ((), ("i",)) else value[np.array(point[indices[0]]) - 1]

    def are_conditions_met(self, conditions, point):
        indicators = (f"I({condition})" for condition in conditions)
        return all(np.all(self.evaluate_formula(indicator, point) == 1) for indicator in indicators)

    def is_close(self, actual, expected):
        return np.allclose(actual, expected, rtol=max(self.tolerance, 1e-8), atol=1e-12)

    def _assert_same_span(self, name, actual, expected):
        assert set(map(self.parse_formula, actual)) == set(map(self.parse_formula, expected))
