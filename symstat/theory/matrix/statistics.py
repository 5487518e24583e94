"""The conventional statistics of a matrix model, and the shortest formula in terms of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product

import sympy as sp

from symstat.algebra.display_nodes import Hat
from symstat.algebra.matrix.compact_form import compact
from symstat.algebra.matrix.nodes import (
    MatrixInverse,
    MatrixSum,
    MatrixVariable,
    PositiveDefinite,
    Rank,
    SampleCovariance,
    Stack,
    get_shape,
    is_matrix,
    make_matrix_label,
)
from symstat.algebra.matrix.normal_form import normalize, split_content
from symstat.algebra.matrix.operations import (
    is_symmetric,
    list_rank_requirements,
    make_determinant,
    make_mean,
    make_outer_product,
    make_sum,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.sample import Summary
from symstat.engine.step import Line, Sentence, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel


def simplify_matrix(
    expr: sp.Expr, model: StatisticalModel, groups: Sequence[sp.Expr] = ()
) -> sp.Expr:
    """Return `expr` in its shortest form, which may use x̄, S and each of `groups`, unexpanded."""
    normal = normalize(expr)
    options = [_list_factor_bases(factor, normal) for factor in model.factors]
    bases = [[group for basis in choice for group in basis] for choice in product(*options)]
    extended = [[*groups, *basis] for basis in bases] if groups else []
    return compact(normal, [*extended, *bases])


def _list_factor_bases(factor: Factor, normal: sp.Expr) -> list[list[sp.Expr]]:
    x, observations = factor.variable, factor.observations
    if observations.size == 1 or not normal.has(observations):
        return [[]]
    if not is_matrix(x):
        return [
            [],
            *(
                _build_centered_basis(factor, z)
                for z in factor.covariates
                if normal.has(MatrixSum(z, observations))
            ),
        ]
    mean = make_mean(x, observations)
    if get_shape(x)[1] != 1:
        return [[mean]]
    covariance = SampleCovariance(x, observations)
    bases = [
        [mean],
        [make_sum(make_outer_product(x - mean), observations), mean],
        [covariance, mean],
    ]
    for center in _iter_centers(factor):
        scatter = make_sum(make_outer_product(x + normalize(-center)), observations)
        bases.append([scatter])
        if not observations.is_varying(center):
            deviation = mean + normalize(-center)
            bases += [[deviation], [covariance, deviation]]
    return bases


def _build_centered_basis(factor: Factor, covariate: sp.Symbol) -> list[sp.Expr]:
    """Return the centered sums of a regression with an intercept, and the two means."""
    observations, response = factor.observations, factor.variable
    means = [make_mean(variable, observations) for variable in (covariate, response)]
    deviation = covariate - means[0]
    products = (make_outer_product(deviation), (response - means[1]) * deviation)
    return [*(make_sum(product, observations) for product in products), *means]


def _iter_centers(factor: Factor) -> Iterator[sp.Expr]:
    """Yield each m for which the density contains x − m."""
    x = factor.variable
    for total in sp.ordered(factor.family.density.atoms(sp.Add)):
        if x in total.args:
            yield normalize(x - total)


def define_covariances(*formulas: sp.Basic) -> list[Line]:
    """Return a sentence that defines each sample covariance matrix in `formulas`."""
    lines: list[Line] = []
    for covariance in sp.ordered(sp.Tuple(*formulas).atoms(SampleCovariance)):
        term, observations = covariance.args
        scatter = make_sum(make_outer_product(term - make_mean(term, observations)), observations)
        equation = make_equation(covariance, scatter / (observations.size - 1))
        lines.append(make_sentence("Here {} is the sample covariance matrix.", equation))
    return lines


def mark_estimates(expr: sp.Expr, model: StatisticalModel) -> sp.Expr:
    """Return `expr` with a hat on each parameter."""
    return expr.xreplace(
        {theta: make_matrix_label(Hat(theta), theta) for theta in model.parameters}
    )


def list_inverse_conditions(model: StatisticalModel, *formulas: sp.Expr) -> tuple[sp.Basic, ...]:
    """Return conditions under which every inverse in `formulas` exists."""
    inverses = sp.ordered(sp.Tuple(*formulas).atoms(MatrixInverse))
    conditions = (
        c for inverse in inverses for c in list_definiteness_conditions(inverse.operand, model)
    )
    return tuple(dict.fromkeys(conditions))


@lru_cache(maxsize=256)
def list_definiteness_conditions(matrix: sp.Expr, model: StatisticalModel) -> tuple[sp.Basic, ...]:
    """Return conditions for a semidefinite `matrix` to be definite, or another to be invertible."""
    content, primitive = split_content(matrix)
    if not is_matrix(matrix):
        factors = (f for f in sp.Mul.make_args(content * primitive) if not f.is_positive)
        return tuple(sp.Ne(factor.as_base_exp()[0], 0, evaluate=False) for factor in factors)
    stated = (c.args[0] for c in model.assumptions.conditions if isinstance(c, PositiveDefinite))
    if (primitive.operand if isinstance(primitive, MatrixInverse) else primitive) in map(
        normalize, stated
    ):
        return ()
    primitive = simplify_matrix(primitive, model) if primitive.is_Add else primitive
    roots = list_rank_requirements(primitive)
    if roots is None:
        return (sp.Ne(make_determinant(primitive), 0, evaluate=False),)
    if any(root.has(Summary) and not isinstance(root, Stack) for root in roots):
        return (PositiveDefinite(primitive),)
    return tuple(sp.Eq(Rank(root), get_shape(root)[1], evaluate=False) for root in roots)


def list_residual_sums(
    model: StatisticalModel, values: Mapping[sp.Symbol, sp.Expr]
) -> list[sp.Expr]:
    """Return each sample's sum of squared residuals, with its mean at the estimates `values`."""
    sums = []
    for factor in model.factors:
        x, observations = factor.variable, factor.observations
        if is_matrix(x):
            terms = list(map(make_outer_product, list_deviations(factor)))
        else:
            exponents = (e.exp for e in factor.family.density.atoms(sp.exp) if e.has(x))
            terms = [e.as_independent(*observations.variables, as_Add=False)[1] for e in exponents]
        totals = (make_sum(term.xreplace(values), observations) for term in terms)
        sums += [total for total in totals if not model.has_parameter(total)]
    return sums


def create_direction(model: StatisticalModel, like: sp.Expr) -> sp.Expr:
    """Return a constant a for which tr(aᵀ`like`) is a general linear function of `like`."""
    rows, columns = get_shape(like)
    if not is_matrix(like):
        return sp.S.One
    name = model.create_unique_symbol(*(("a", "b") if columns == 1 else ("H", "K"))).name
    return MatrixVariable(name, rows, columns, "symmetric" if is_symmetric(like) else "general")


def contract_direction(model: StatisticalModel, expr: sp.Expr) -> sp.Expr:
    """Return the scalar aᵀ`expr`, or tr(H·`expr`), for the constant of `create_direction`."""
    return make_trace(multiply(transpose(create_direction(model, expr)), expr))


def reduce_to_vector(model: StatisticalModel, expr: sp.Expr) -> sp.Expr:
    """Return a scalar or a vector unchanged, and for a matrix the scalar tr(H·`expr`)."""
    return expr if get_shape(expr)[1] == 1 else contract_direction(model, expr)


def list_deviations(factor: Factor) -> list[sp.Expr]:
    """Return each difference x − m in the density of the vector x."""
    x = factor.variable
    return [x + normalize(-center) for center in _iter_centers(factor)] if is_matrix(x) else []


def describe_as_vector(model: StatisticalModel, expr: sp.Expr) -> Sentence:
    """Return the value of `reduce_to_vector`, with words that introduce its constant."""
    if (vector := reduce_to_vector(model, expr)) == expr:
        return make_sentence("{}", expr)
    return make_sentence("{}, any {}", vector, create_direction(model, expr))
