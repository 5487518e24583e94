"""A marginal distribution, against the conditional densities from which it was derived."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import compute_total_mass, estimate_expectation
from symstat.numeric.sampling import draw_data, draw_datasets, tabulate_distribution
from symstat.numeric.values import NumericEstimate, Point
from symstat.verification.trial_evaluation import Trial, confirm_trials, describe_point

_DRAW_COUNT = 4000
_LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


def check_marginal_family(model: StatisticalModel, family: Family) -> Check:
    """Check that `family` is the distribution of its variable.

    With at most one ancestor its density is compared with quadrature, and else with simulation.
    """
    x = family.variable
    *ancestors, own = model.list_ancestral_factors([x])
    bounds = (Indicator(c) for c in own.family.support if c.has(*own.random_parents))
    conditional = sp.Mul(own.family.density, *bounds)

    def generate_trials() -> Iterator[Trial]:
        for values, data in draw_datasets(model, count=3, n=1, relevant_formulas=[family.density]):
            values = values | {symbol: float(column[0]) for symbol, column in data.items()}
            density = float(evaluate(family.density, values))
            by_pieces = float(np.exp(compute_log_density(family, values, values[x])))
            if not np.isclose(density, by_pieces, 1e-6, 1e-300):
                raise RefutedError("the pieces differ from the density {}", describe_point(values))
            others = {symbol: value for symbol, value in values.items() if symbol != x}
            mass_trial = (values, compute_total_mass(family, others), 1.0)
            if not ancestors:
                # The check is named after the method of its first trial.
                yield mass_trial
                expected = float(evaluate(conditional, values))
                yield values, NumericEstimate(expected, 0, expected, "enumeration"), density
                continue
            if len(ancestors) == 1:
                yield (
                    values,
                    estimate_expectation(ancestors[0].family, conditional, values),
                    density,
                )
            else:
                _require_simulated_quantiles(model, family, others)
            yield mass_trial

    check = confirm_trials(generate_trials(), make_sentence("the marginal density"))
    if len(ancestors) < 2:
        return check
    description = make_sentence("the marginal density totals 1, and has the simulated quantiles")
    return replace(check, kind="simulation", description=description)


def _require_simulated_quantiles(model: StatisticalModel, family: Family, values: Point) -> None:
    x = family.variable
    data = draw_data(model, values, _DRAW_COUNT)
    covariates = {s: float(column[0]) for s, column in data.items() if column.ndim == 1}
    quantiles = tabulate_distribution(family, values | covariates).invert(_LEVELS)
    draws, tolerance = data[x][:, :1], 2.5 / np.sqrt(_DRAW_COUNT)
    below, at_most = (draws < quantiles).mean(axis=0), (draws <= quantiles).mean(axis=0)
    if (below > _LEVELS + tolerance).any() or (at_most < _LEVELS - tolerance).any():
        raise RefutedError("the simulated quantiles differ {}", describe_point(values))
