"""The log-likelihood of one data set, as a function of a vector of parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.maximization import Array
from symstat.records import record


@record
class LoglikelihoodFunction:
    """`values` has the constants, sizes and default parameters for `evaluate_parameters`."""

    model: StatisticalModel
    values: dict[sp.Symbol, Any]
    data: dict[sp.Symbol, Any]

    def evaluate_parameters(
        self, formulas: Mapping[sp.Symbol, sp.Expr], values: dict[sp.Symbol, Any] | None = None
    ) -> Array:
        """Return the parameter vector, using `formulas` for the parameters that have one."""
        values = self.values if values is None else values
        coordinates = (
            evaluate(formulas.get(t, t), values, self.data) for t in self.model.parameters
        )
        return np.array(np.broadcast_arrays(*coordinates), dtype=float)

    def evaluate_loglikelihood(self, points: Array) -> Array:
        """Return the log-likelihood at each column, or −∞ out of range. Integers are rounded."""
        pairs = zip(self.model.parameters, points, strict=True)
        values = self.values | {t: np.round(v) if t.is_integer else v for t, v in pairs}
        has_valid_signs = satisfies_conditions(
            (), {theta: values[theta] for theta in self.model.parameters}
        )
        allowed = np.ones(points.shape[1:], dtype=bool) & has_valid_signs
        for condition in self.model.assumptions.conditions:
            if self.model.has_parameter(condition):
                allowed &= self._evaluate_condition(condition, values)
        loglikelihoods = compute_loglikelihood(self.model, values, self.data)
        return np.where(allowed & ~np.isnan(loglikelihoods), loglikelihoods, -np.inf)

    def _evaluate_condition(self, condition: sp.Basic, values: dict[sp.Symbol, Any]) -> Any:
        if isinstance(condition, sp.Eq):
            difference = evaluate(condition.lhs - condition.rhs, values, self.data)
            return np.abs(difference) < 1e-9
        for sample in self.model.factors:
            if sample.observations.is_varying(condition):
                # It must hold at every value of a covariate.
                columns = {s: np.asarray(v)[..., None] for s, v in values.items()}
                return evaluate(condition, columns | self.data).all(axis=-1)
        return evaluate(condition, values, self.data)
