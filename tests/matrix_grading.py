"""Grading a worked problem whose model has vectors or matrices."""

from dataclasses import replace

import numpy as np
import sympy as sp
from grading import CaseGrader
from indexed_grading import IndexedCaseGrader

from symstat.algebra.matrix.nodes import MatrixVariable
from symstat.builder.auxiliary_expressions import build_scope
from symstat.notation.parser.parser import read_condition, read_formula
from symstat.numeric.matrix.evaluation import evaluate_matrix


def create_grader(case):
    if case.get("id", "").startswith("indexed:"):
        return IndexedCaseGrader(case)
    grader = CaseGrader(case)
    return MatrixCaseGrader(case) if grader.model.has_matrices else grader


def convert_to_array(value):
    if not isinstance(value, dict):
        return np.array(value, dtype=float)
    ((kind, entries),) = value.items()
    return np.array(entries, dtype=float)[..., None] if "vector" in kind else np.array(entries)


class MatrixCaseGrader(CaseGrader):
    def __init__(self, case):
        super().__init__(case)
        scope = build_scope(self.model)
        # A name such as Sigma_1 has the shape of the name before its subscript.
        subscripted = {
            name: variable.rename(name)
            for name in self.points[0]
            if isinstance(variable := scope.symbols.get(name.partition("_")[0]), MatrixVariable)
        }
        self.scope = replace(scope, symbols=subscripted | dict(scope.symbols))

    def parse_formula(self, formula):
        is_condition = any(sign in str(formula) for sign in "<>=")
        return (read_condition if is_condition else read_formula)(str(formula), self.scope)

    def evaluate_formula(self, formula, point):
        expr = formula if isinstance(formula, sp.Basic) else self.parse_formula(formula)
        symbols = {symbol.name: symbol for symbol in expr.free_symbols} | dict(self.scope.symbols)
        values = {symbols[k]: convert_to_array(v) for k, v in point.items() if k in symbols}
        sizes = {
            f.size: len(values[f.variable]) for f in self.model.factors if f.variable in values
        }
        return evaluate_matrix(expr, sizes | values) * 1.0

    def are_conditions_met(self, conditions, point):
        decidable = (c for c in conditions if not c.endswith("positive definite"))
        return all(self.evaluate_formula(condition, point).all() for condition in decidable)

    def is_close(self, actual, expected):
        is_conforming = np.shape(actual) == np.shape(expected) or not np.any(expected)
        return is_conforming and np.allclose(actual, expected, self.tolerance, 1e-12)

    def _assert_same_span(self, name, actual, expected):
        """Assert that two lists of statistics change in the same directions of the data."""
        point, generator = self.points[0], np.random.default_rng(0)

        def evaluate_statistics(formulas, moved):
            return np.concatenate([np.ravel(self.evaluate_formula(f, moved)) for f in formulas])

        changes = [], []
        for _ in range(30):
            moved = dict(point)
            for factor in self.model.factors:
                sample = convert_to_array(point[factor.variable.name])
                moved[factor.variable.name] = sample + 1e-7 * generator.normal(size=sample.shape)
            for rows, formulas in zip(changes, (actual, expected), strict=True):
                rows.append(
                    evaluate_statistics(formulas, moved) - evaluate_statistics(formulas, point)
                )
        ranks = {np.linalg.matrix_rank(m, rtol=1e-5) for m in (*changes, np.hstack(changes))}
        assert len(ranks) == 1, actual
