"""Check exponential forms and sufficient statistics against the density's likelihood ratios."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import sympy as sp

from symstat.algebra.sample import SampleSum, Sorted
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.density import compute_log_density, compute_loglikelihood
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_log, evaluate_precisely
from symstat.numeric.roots import find_root
from symstat.numeric.sampling import (
    draw_covariates,
    draw_data,
    draw_datasets,
    tabulate_distribution,
)
from symstat.numeric.test_points.probes import (
    ProbeValues,
    build_parameter_probes,
    build_support_probes,
    compute_rank,
    convert_to_floats,
    convert_to_rational,
    draw_parameter_values,
    evaluate_at_probes,
)
from symstat.numeric.values import Array, Point, UnevaluableError
from symstat.verification.trial_evaluation import describe_point

_MAX_LOGARITHM = 1e12
_MIN_RANK = 5


def check_log_density(model: StatisticalModel, claimed: Sequence[sp.Expr]) -> Check:
    """Check that each formula in `claimed` is the log-density of one unit of its index set."""
    count = 0
    for values, data in draw_datasets(model, count=4, n=4):
        for units, formula in zip(model.index_sets, claimed, strict=True):
            families = [factor.family for factor in model.get_factors(units)]
            bindings = values | {v: data[v] for v in units.observations.variables}
            expected = sum(
                compute_log_density(family, bindings, data[family.variable]) for family in families
            )
            finite, tolerance = np.isfinite(expected), 1e-6 * (1 + np.abs(expected))
            # Near an endpoint of the support, a correct formula may be inaccurate in floats.
            for k in np.flatnonzero(
                finite & ~(np.abs(evaluate(formula, bindings) - expected) <= tolerance)
            ):
                unit_values = values | {v: data[v][k] for v in units.observations.variables}
                density = sp.Mul(*(family.density for family in families))
                difference = evaluate_precisely(formula, unit_values) - evaluate_precisely(
                    sp.log(density), unit_values
                )
                if not abs(difference) <= tolerance[k]:
                    raise RefutedError(
                        "the exponential form differs from the density {}", describe_point(values)
                    )
            count += int(finite.sum())
    if count < 2:
        raise DeclinedError("the density could not be evaluated to check its exponential form")
    return Check(
        "numeric", make_sentence("the exponential form equals the density at random points")
    )


def _choose_parameter_points(model: StatisticalModel, count: int) -> list[Point]:
    return [convert_to_floats(probe) for probe in build_parameter_probes(model, count)]


def check_factorization(model: StatisticalModel, kernel: sp.Expr) -> Check:
    """Check that the likelihood over `kernel` is free of θ, and that they vanish together."""
    constants, parameter_values = draw_parameter_values(model)
    compared = 0
    for seed, values in enumerate(_choose_parameter_points(model, 3)):
        data = draw_data(model, values, seed=seed)
        all_values = constants | {
            s: np.append(column, values[s]) for s, column in parameter_values.items()
        }
        expected = compute_loglikelihood(model, all_values, data)
        log_kernel = evaluate_log(sp.Abs(kernel, evaluate=False), all_values, data) * np.ones(
            expected.shape
        )
        if not np.isfinite(log_kernel[-1]):
            continue
        near = np.abs(expected - expected[-1]) < 20
        moderate = near | (np.isfinite(expected) & (np.abs(log_kernel - log_kernel[-1]) < 600))
        differences = expected[moderate] - log_kernel[moderate]
        if (
            np.isfinite(log_kernel[expected == -np.inf]).any()
            or not (np.abs(differences - differences[-1]) < 1e-5).all()
        ):
            raise RefutedError(
                "the factorization fails on a sample drawn {}", describe_point(values)
            )
        compared += len(differences) > 1
    if not compared:
        raise DeclinedError("the likelihood could not be evaluated to check its factorization")
    return Check(
        "numeric",
        make_sentence("the factorization holds on random samples"),
    )


def check_minimal_sufficiency(
    model: StatisticalModel, statistic: Sequence[sp.Expr]
) -> Check | None:
    """Check that likelihood ratios distinguish all samples that the sums or sorted values do."""
    ordered = [component for component in statistic if isinstance(component, Sorted)]
    for component in ordered:
        sample = next(s for s in model.samples if s.observations == component.observations)
        sums = [c for c in statistic if isinstance(c, SampleSum)]
        other_terms = [c.term for c in sums if c.observations == sample.observations]
        _require_ratios_match_terms(model, sample, component.term, other_terms)
    if ordered:
        description = (
            "in a search, observations have equal likelihood ratios only if the statistic agrees"
        )
        return Check("numeric", make_sentence(description))
    count = sum(component.has(SampleSum) for component in statistic)
    observed_rank = _estimate_likelihood_rank(model, count) if count else None
    if observed_rank is not None and observed_rank != count:
        raise RefutedError("the log-likelihood ratios have rank {}, not {}", observed_rank, count)
    rank_description = make_sentence(
        "the log-likelihood ratios of random samples have rank {}", count
    )
    return None if observed_rank is None else Check("numeric", rank_description)


def _estimate_likelihood_rank(model: StatisticalModel, count: int) -> int | None:
    """Return the rank of ℓ(θ; sample) without its terms in one of them alone, or None if
    unclear.
    """
    constants, parameter_values = draw_parameter_values(model)
    if any(factor.covariates or factor.size.is_number for factor in model.factors):
        return None
    draws = [
        draw_data(model, values, 12, seed)
        for seed, values in enumerate(_choose_parameter_points(model, 4))
    ]
    data = {v: np.concatenate([d[v] for d in draws])[:, None, :] for v in draws[0]}
    table = compute_loglikelihood(
        model, constants | {s: c[:40] for s, c in parameter_values.items()}, data
    )
    table = table[:, np.isfinite(table).all(axis=0)]
    if table.shape[1] < count + 3:
        return None
    sizes = np.linalg.svd(table - table[:1] - table[:, :1] + table[0, 0], compute_uv=False)
    sizes = sizes / np.abs(table).max()
    min_rank, max_rank = int((sizes > 1e-6).sum()), int((sizes > 1e-11).sum())
    # A rare point of a discrete support may be missing from every sample.
    discrete = any(piece.discrete for s in model.factors for piece in s.family.pieces)
    return min_rank if min_rank == max_rank and not (discrete and min_rank < count) else None


def _require_ratios_match_terms(
    model: StatisticalModel, sample: UnivariateSample, term: sp.Expr, other_terms: Sequence[sp.Expr]
) -> None:
    """Require that observations have proportional likelihoods if and only if their terms agree."""
    (values,), (constants, parameter_values) = (
        _choose_parameter_points(model, 1),
        draw_parameter_values(model),
    )
    family, x = sample.family, sample.variable
    thetas = constants | {
        s: np.append(values[s], c[1:24])[:, None] for s, c in parameter_values.items()
    }
    quantiles = tabulate_distribution(family, values).invert(np.linspace(0.002, 0.998, 200))
    grid = np.array(sorted(set(quantiles)))

    def compute_log_ratios(xs: Array) -> Array:
        function_values = compute_log_density(family, thetas, xs)
        return function_values[1:] - function_values[0]

    def evaluate_term(xs: Array, expr: sp.Expr = term) -> Array:
        return evaluate(expr, values | {x: xs})

    table = compute_log_ratios(grid)
    row = int(np.isfinite(table).sum(axis=1).argmax())
    # Beyond the last of finitely many breakpoints, all observations have the same ratios.
    has_breakpoint = _has_moving_breakpoint(model, sample)
    for k in sorted({len(grid) // 5, len(grid) // 3, 3 * len(grid) // 4}):
        reference_ratios, reference_value = table[:, k : k + 1], evaluate_term(grid[k])
        if family.discrete:
            others = grid
        else:
            equal_term_points = _find_zeros(lambda xs: evaluate_term(xs) - reference_value, grid, k)  # noqa: B023
            equal_ratio_points = (
                []
                if has_breakpoint
                else _find_zeros(
                    lambda xs: compute_log_ratios(xs)[row] - reference_ratios[row],  # noqa: B023
                    grid,
                    k,
                )
            )
            others = np.concatenate([equal_term_points, equal_ratio_points])
        if len(others):
            has_equal_ratios = np.isclose(
                compute_log_ratios(others), reference_ratios, rtol=1e-6, atol=1e-6
            ).all(axis=0)
            agree = [
                np.isclose(
                    evaluate_term(others, t), evaluate_term(grid[k], t), rtol=1e-5, atol=1e-9
                )
                for t in (term, *other_terms)
            ]
            if (has_equal_ratios != np.all(agree, axis=0)).any():
                raise RefutedError(
                    "the likelihood ratios do not separate the same samples as {}", term
                )


def _has_moving_breakpoint(model: StatisticalModel, sample: UnivariateSample) -> bool:
    breakpoints = [
        *(piece.low for piece in sample.family.pieces[1:]),
        *sample.family.density.atoms(sp.Abs),
    ]
    return any(map(model.has_parameter, breakpoints))


def _find_zeros(function: Callable[[Array], Array], grid: Array, skipped: int) -> Array:
    """Return zeros of `function` between points of `grid`, except the one at index `skipped`."""
    with np.errstate(all="ignore"):
        function_values = function(grid)
        cells = np.flatnonzero(function_values[:-1] * function_values[1:] <= 0)
        finite = np.isfinite(function_values[cells] + function_values[cells + 1])
    cells = cells[(np.abs(cells - skipped + 0.5) > 1) & finite][:4]
    return np.array(
        [find_root(lambda x: function(np.array([x]))[0], *grid[k : k + 2]) for k in cells]
    )


def check_moving_support(model: StatisticalModel) -> Check:
    """Check that some observation is possible at one value of θ and impossible at another."""
    constants, parameter_values = draw_parameter_values(model)
    for seed, values in enumerate(_choose_parameter_points(model, 4)):
        data = draw_data(model, values, 20, seed)
        fixed = draw_covariates(model, values, seed)
        data = {v: column if v in fixed else column[:, None, :] for v, column in data.items()}
        if (compute_loglikelihood(model, constants | parameter_values, data) == -np.inf).any():
            return Check(
                "numeric",
                make_sentence(
                    "a sample drawn {} is impossible at other values",
                    describe_point({p: values[p] for p in model.parameters}),
                ),
            )
    raise DeclinedError(
        "no observation was found that is possible at only some values of the parameters"
    )


def check_unbounded_rank(
    model: StatisticalModel, sample: UnivariateSample, separated: int
) -> Check:
    """Check that a determinant of log-likelihood ratios, too large for a small family, is not 0."""
    required_rank = max(_MIN_RANK, separated + 3)
    probes = build_parameter_probes(model, required_rank + 4)
    observations = build_support_probes(sample, model, probes[0], required_rank + 7)
    if any(model.has_parameter(piece.low) for piece in sample.family.pieces[1:]):
        # The observations must lie among the breakpoints.
        breakpoints = [
            piece.low.xreplace(probe | observations[0])
            for probe in probes
            for piece in sample.family.pieces[1:]
        ]
        observations = [
            observations[0] | {sample.variable: convert_to_rational(breakpoint_value)}
            for breakpoint_value in breakpoints
        ]
    elif _has_moving_breakpoint(model, sample):
        medians = (
            tabulate_distribution(sample.family, convert_to_floats(p | observations[0])).invert(0.5)
            for p in probes
        )
        observations = [
            observations[0] | {sample.variable: convert_to_rational(median)} for median in medians
        ]
    logarithm = sp.log(sample.family.density, evaluate=False)
    rows: list[ProbeValues] = []
    for probe in build_parameter_probes(model, 3 * len(probes)):
        # Far in a very light tail, the log-density is too large in magnitude to use.
        with suppress(UnevaluableError):
            row = evaluate_at_probes(
                logarithm, [probe | observation for observation in observations]
            )
            rows += [row] * (max(map(abs, row)) < _MAX_LOGARITHM)
        if len(rows) == len(probes):
            break
    if len(rows) <= required_rank:
        raise DeclinedError("the log-likelihood ratios could not be computed")
    # A row of ones eliminates the log-partition function, and is then subtracted from the rank.
    observed_rank = compute_rank([[rows[0][0] ** 0] * len(observations), *rows]) - 2
    if observed_rank < required_rank:
        raise RefutedError("the log-likelihood ratios have rank only {}", observed_rank)
    description = "a determinant of log-likelihood ratios of order {} is not zero, to 50 digits"
    return Check("numeric", make_sentence(description, observed_rank))
