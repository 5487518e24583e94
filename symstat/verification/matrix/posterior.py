"""Checks of a posterior in a matrix model, against the prior density times the likelihood."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import sympy as sp

from symstat.algebra.matrix.nodes import is_matrix
from symstat.engine.step import Check
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import StatisticalModel
from symstat.numeric.matrix.distribution import find_unit_distribution
from symstat.numeric.matrix.evaluation import convert_to_matrix, evaluate_logarithm, evaluate_matrix
from symstat.numeric.matrix.instances import draw_instances
from symstat.numeric.matrix.parameter_search import ParameterCoordinates
from symstat.numeric.values import Array, Point
from symstat.verification.matrix.equality import (
    evaluate_formula,
    make_instance_check,
    require_close,
)
from symstat.verification.matrix.likelihood import compute_loglikelihood

_DRAW_COUNT = 20_000
_STANDARD_ERRORS = 5
_POINT_COUNT = 4


def _compute_log_joint(model: StatisticalModel, prior: sp.Expr, values: Point) -> Array:
    return compute_loglikelihood(model, values) + evaluate_logarithm(prior, values)


def check_posterior_density(
    model: StatisticalModel,
    prior: sp.Expr,
    parameters: Sequence[sp.Symbol],
    density: sp.Expr,
    marginal: sp.Expr | None,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check that prior times likelihood over `density` is `marginal`, whatever `parameters` are."""
    for instance in draw_instances(model, conditions, [prior, density]):
        evaluate_formula(instance, density)
        coordinates = ParameterCoordinates(parameters, instance.values)
        changes = np.random.default_rng(0).uniform(-0.05, 0.05, (_POINT_COUNT, coordinates.count))
        ratios = np.array(
            [
                _compute_log_joint(model, prior, values) - evaluate_logarithm(density, values)
                for values in map(coordinates.locate, changes)
            ]
        )
        constant = ratios[0] if marginal is None else evaluate_logarithm(marginal, instance.values)
        expected = np.full(_POINT_COUNT, constant)
        require_close(ratios, expected, "the prior times the likelihood", tolerance=1e-8)
    return make_instance_check(
        "is proportional to the prior times the likelihood"
        + ", with the marginal density as the ratio" * (marginal is not None)
    )


def check_posterior_mode(
    model: StatisticalModel,
    prior: sp.Expr,
    parameter: sp.Symbol,
    mode: sp.Expr,
    conditions: Iterable[sp.Basic],
) -> Check:
    for instance in draw_instances(model, conditions, [prior, mode]):
        coordinates = ParameterCoordinates(model.parameters, instance.values)
        maximum = coordinates.locate(
            coordinates.maximize(partial(_compute_log_joint, model, prior))
        )
        require_close(
            evaluate_formula(instance, mode),
            maximum[parameter],
            "the numerical maximum",
            tolerance=1e-4,
        )
    return make_instance_check(
        "agrees with the numerical maximum of the prior times the likelihood"
    )


def _draw_parameters(conditionals: Sequence[tuple[sp.Symbol, sp.Expr]], values: Point) -> Point:
    """Return draws of the parameters, each from its density given those after it."""
    generator, draws = np.random.default_rng(0), dict[sp.Symbol, Array]()
    for theta, density in reversed(conditionals):
        low = sp.S.Zero if theta.is_positive else -sp.oo
        family = Family.create_smooth(theta, density, low, sp.oo, False)
        # A density that depends on earlier draws has one unit for each of those.
        size = _DRAW_COUNT if density.has(*draws) else 1
        factor = Factor(family, IndexSet(sp.Integer(size), (Variable(theta, "observed"),)))
        units = find_unit_distribution(factor, values | draws).draw_samples(
            generator, _DRAW_COUNT // size
        )
        draws[theta] = units.reshape(_DRAW_COUNT, *units.shape[2:])
    return draws


def check_posterior_moment(
    model: StatisticalModel,
    conditionals: Sequence[tuple[sp.Symbol, sp.Expr]],
    is_variance: bool,
    target: sp.Expr,
    moment: sp.Expr,
    conditions: Iterable[sp.Basic],
) -> Check:
    """Check the mean or variance of `target`, on draws from the checked `conditionals`."""
    for instance in draw_instances(
        model, conditions, [target, moment, *dict(conditionals).values()]
    ):
        values = instance.values | _draw_parameters(conditionals, instance.values)
        terms = convert_to_matrix(evaluate_matrix(target, values), target)
        if is_variance:
            deviations = terms - terms.mean(axis=0)
            terms = deviations @ deviations.swapaxes(1, 2)
        terms = terms if is_matrix(target) else terms[:, 0, 0]
        error = _STANDARD_ERRORS * terms.std(axis=0) / np.sqrt(_DRAW_COUNT)
        require_close(
            evaluate_formula(instance, moment), terms.mean(axis=0), "its simulated value", error
        )
    return make_instance_check(f"agrees with {_DRAW_COUNT} draws from the posterior", "simulation")
