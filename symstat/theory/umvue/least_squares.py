"""The orthogonal statistics of normal samples: least-squares coefficients and residual sums of
squares.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations_with_replacement
from typing import TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.sample import SampleMean, SampleSum, SampleVariance
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import rewrite_as_means, sum_over
from symstat.engine.solver import DeclinedError
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.linear_models.projection import (
    Projection,
    build_gram_matrix,
    compute_projection,
    compute_weighted_mean,
)
from symstat.theory.sampling_distributions.gaussian import NormalResponse

# A value for each observation, as a formula in the covariates of each sample in its support.
DesignVector: TypeAlias = dict[UnivariateSample, sp.Expr]


def list_orthogonal_statistics(
    responses: Mapping[UnivariateSample, NormalResponse], model: StatisticalModel
) -> list[sp.Expr]:
    """Return the coefficients and then the residual of each group of samples with proportional
    variances.
    """
    groups: dict[sp.Expr, DesignVector] = defaultdict(dict)
    for sample, response in responses.items():
        known, scale = sp.factor_terms(response.variance).as_independent(
            *model.parameters, as_Add=False
        )
        if sample.observations.is_varying(scale):
            raise DeclinedError("the variances are not known multiples of one parameter")
        groups[scale][sample] = 1 / known
    statistics = []
    for scale, weights in groups.items():
        if len(weights) == 1:
            weights = {
                s: w.as_independent(*s.observations.variables, as_Add=False)[1]
                for s, w in weights.items()
            }
        data, design = _build_design({s: responses[s] for s in weights}, model)
        basis = _build_orthogonal_basis(design, weights, model)
        statistics += _list_coefficients(basis, data, weights, model)
        if scale != 1:
            statistics.append(_compute_residual_squares(basis, data, weights, model))
    return statistics


def _split_design_columns(
    responses: Mapping[UnivariateSample, NormalResponse], model: StatisticalModel
) -> tuple[DesignVector, dict[sp.Expr, DesignVector]]:
    """Return the responses minus the known part of their means, and the column of each
    coefficient.
    """
    data, columns = {}, defaultdict[sp.Expr, DesignVector](dict)
    for sample, response in responses.items():
        offset, unknown = sp.expand_mul(response.mean).as_independent(
            *model.parameters, as_Add=True
        )
        data[sample] = response.term - offset
        for term in sp.Add.make_args(unknown) if unknown != 0 else ():
            entry, coefficient = term.as_independent(*model.parameters, as_Add=False)
            if sample.observations.is_varying(coefficient):
                raise DeclinedError("the mean is not linear in functions of the parameters")
            columns[coefficient][sample] = columns[coefficient].get(sample, 0) + entry
    return data, columns


def _build_design(
    responses: Mapping[UnivariateSample, NormalResponse], model: StatisticalModel
) -> tuple[DesignVector, list[DesignVector]]:
    """Return the data and the design columns, simplest first."""
    data, columns = _split_design_columns(responses, model)
    design = [
        dict.fromkeys(column, sp.S.One)
        if len(column) == 1 and not _depends_on_covariates(column)
        else column
        for column in columns.values()
    ]
    return data, sorted(design, key=lambda column: (_depends_on_covariates(column), len(column)))


def _depends_on_covariates(vector: DesignVector) -> bool:
    return any(sample.observations.is_varying(entry) for sample, entry in vector.items())


def _compute_inner_product(a: DesignVector, b: DesignVector, weights: DesignVector) -> sp.Expr:
    terms = ((weights[s] * a[s] * b[s], s.observations) for s in a if s in b)
    return sp.Add(
        *(
            (SampleSum if term.is_Add else sum_over)(term, observations)
            for term, observations in terms
        )
    )


def _project_on_basis(
    basis: list[DesignVector], target: DesignVector, weights: DesignVector
) -> Projection:
    """Project `target` on `basis`, which is orthogonal."""
    gram = sp.diag(*(_compute_inner_product(vector, vector, weights) for vector in basis))
    return compute_projection(
        gram, [_compute_inner_product(vector, target, weights) for vector in basis]
    )


def _list_coefficients(
    basis: list[DesignVector], target: DesignVector, weights: DesignVector, model: StatisticalModel
) -> list[sp.Expr]:
    """Return the coefficients of `target`, in sample means where no covariate is involved."""
    coefficients = _project_on_basis(basis, target, weights).coefficients
    return [
        ratio
        if _depends_on_covariates(vector) or _depends_on_covariates(weights)
        else simplify(rewrite_as_means(ratio), model.assumptions)
        for vector, ratio in zip(basis, coefficients, strict=True)
    ]


def _build_orthogonal_basis(
    design: list[DesignVector], weights: DesignVector, model: StatisticalModel
) -> list[DesignVector]:
    """Orthogonalize `design` by Gram–Schmidt."""
    if sum(
        _depends_on_covariates(column) and sample in column
        for sample in weights
        for column in design
    ) > len(weights):
        raise DeclinedError(
            "several covariates are handled in one sample of constant variance only"
        )
    basis: list[DesignVector] = []
    for column in design:
        vector = dict(column)
        coefficients = _list_coefficients(basis, column, weights, model)
        for earlier, coefficient in zip(basis, coefficients, strict=True):
            for sample, entry in earlier.items():
                vector[sample] = vector.get(sample, 0) - coefficient * entry
        vector = {s: entry for s, entry in vector.items() if not is_zero(entry, model.assumptions)}
        if vector:
            basis.append(vector)
    return basis


def _compute_residual_squares(
    basis: list[DesignVector], data: DesignVector, weights: DesignVector, model: StatisticalModel
) -> sp.Expr:
    def is_intercept(vector: DesignVector, sample: UnivariateSample) -> bool:
        return (
            list(vector) == [sample]
            and not _depends_on_covariates(vector)
            and not sample.observations.is_varying(weights[sample])
        )

    total, remaining = sp.S.Zero, list(basis)
    for sample, term in data.items():
        observations, weight = sample.observations, weights[sample]
        intercepts = [vector for vector in remaining if is_intercept(vector, sample)]
        remaining = [vector for vector in remaining if vector not in intercepts]
        if not intercepts:
            total += sum_over(weight * term**2, observations)
        elif sample.covariates:
            total += weight * SampleSum((term - SampleMean(term, observations)) ** 2, observations)
        else:
            total += weight * (sample.size - 1) * SampleVariance(term, observations)
    return total - _project_on_basis(remaining, data, weights).explained


@record
class SequentialRegression:
    """A fit on several covariates, in symbols that represent the sums of products.

    Each coefficient, adjusted for the covariates before it, comes with its mean and variance.
    """

    products: dict[sp.Symbol, sp.Expr]
    coefficients: list[tuple[sp.Expr, sp.Expr, sp.Expr]]
    residual: sp.Expr
    scale: sp.Expr
    assumptions: Assumptions


def fit_sequential_regression(
    sample: UnivariateSample, response: NormalResponse, model: StatisticalModel
) -> SequentialRegression | None:
    """Return the sequential fit in named sums of products, if the mean has several covariates."""
    data, columns = _split_design_columns({sample: response}, model)
    covariate_columns = {
        beta: column[sample] for beta, column in columns.items() if _depends_on_covariates(column)
    }
    if len(covariate_columns) < 2 or sample.observations.is_varying(response.variance):
        return None
    observations, variance = sample.observations, response.variance
    intercept = sp.Add(
        *(
            beta * column[sample]
            for beta, column in columns.items()
            if beta not in covariate_columns
        )
    )
    terms, products = [*covariate_columns.values(), data[sample]], {}

    def define_symbol(name: str, value: sp.Expr, **assumptions: bool) -> sp.Symbol:
        products[symbol := model.create_unique_symbol(name, **assumptions)] = value
        return symbol

    coefficients = []
    if intercept != 0:
        means = [compute_weighted_mean(term, observations) for term in terms]
        center = intercept + sp.Add(
            *(
                beta * define_symbol(f"m{k + 1}", means[k])
                for k, beta in enumerate(covariate_columns)
            )
        )
        coefficients.append((means[-1], center, variance / sample.size))
        terms = [term - mean for term, mean in zip(terms, means, strict=True)]
    count, matrix = len(covariate_columns), build_gram_matrix(terms, observations)
    for j, k in combinations_with_replacement(range(len(terms)), 2):
        matrix[j, k] = matrix[k, j] = define_symbol(
            f"S{j + 1}{k + 1}", matrix[j, k], **({"positive": True} if j == k else {})
        )

    def project_column(index: int, column_count: int) -> Projection:
        """Project column `index` on the first `column_count` columns."""
        gram = matrix[:column_count, :column_count]
        return compute_projection(gram, list(matrix[:column_count, index]))

    def compute_residual(index: int) -> sp.Expr:
        return simplify(matrix[index, index] - project_column(index, index).explained, assumptions)

    fits = [project_column(count, j + 1) for j in range(count)]
    assumptions = model.assumptions.add_conditions(*(sp.Gt(fit.determinant, 0) for fit in fits[1:]))
    betas = list(covariate_columns)
    for j, fit in enumerate(fits):
        omitted = (
            betas[k] * simplify(project_column(k, j + 1).coefficients[j], assumptions)
            for k in range(j + 1, count)
        )
        mean = sp.Add(betas[j], *omitted)
        coefficients.append(
            (simplify(fit.coefficients[j], assumptions), mean, variance / compute_residual(j))
        )
    return SequentialRegression(
        products, coefficients, compute_residual(count), variance, assumptions
    )
