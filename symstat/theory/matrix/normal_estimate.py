"""The estimate of a linear function of the means of normal data, and of the scale of its errors.

The z, t, χ², F and Hotelling pivots all compare those two.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product

import sympy as sp

from symstat.algebra.display_nodes import Words, make_label
from symstat.algebra.functions import STANDARD_NORMAL, Law
from symstat.algebra.matrix.compact_form import count_nodes
from symstat.algebra.matrix.moments import UnitMoments, compute_covariance, compute_expectation
from symstat.algebra.matrix.nodes import (
    MatrixVariable,
    SampleCovariance,
    Trace,
    get_shape,
    is_matrix,
    make_matrix_label,
    split_product,
)
from symstat.algebra.matrix.normal_form import list_terms, normalize, split_content
from symstat.algebra.matrix.operations import invert, make_identity, make_quadratic_form
from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver
from symstat.engine.step import Line, make_definition, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.likelihood import LogLikelihood
from symstat.theory.matrix.kernels import WishartKernel, find_normal_moments
from symstat.theory.matrix.maximization import maximize_objective
from symstat.theory.matrix.statistics import (
    define_covariances,
    list_inverse_conditions,
    list_residual_sums,
    mark_estimates,
    simplify_matrix,
)

_MAX_UNNAMED_NODE_COUNT = 2
_MAX_SCALAR_CONSTRAINTS = 4


@record
class ScaleEstimate:
    """`value` is unbiased for `variance`, which is σ² or Σ, and is displayed as `name`.

    It has `degrees` degrees of freedom. The MLE divides the same sum of squares by `divisor`.
    """

    parameter: sp.Symbol
    variance: sp.Expr
    value: sp.Expr
    name: sp.Expr
    degrees: sp.Expr
    divisor: sp.Expr

    def substitute_estimate(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr` with `name` for the variance."""
        if is_matrix(self.parameter):
            return expr.xreplace({self.variance: self.name})
        return expr.xreplace({self.parameter: self.name ** (1 / self.variance.as_base_exp()[1])})

    def describe(self) -> Iterator[Line]:
        """Yield the definition and the distribution of the estimate."""
        yield make_sentence(
            "The residuals are the projection of the data on the orthogonal complement of the "
            "space of means, which leaves {} degrees of freedom. By Cochran's theorem, {}",
            self.degrees,
            make_sentence(
                "the sample covariance matrix has" if self.name == self.value else "with"
            ),
        )
        if self.name != self.value:
            yield make_definition(self.name, self.value)
        total = sp.Mul(self.degrees, self.name, evaluate=False)
        if is_matrix(self.variance):
            yield make_relation(total, "~", Law("wishart", self.degrees, self.variance), key=True)
        else:
            yield make_relation(total / self.variance, "~", self.distribution, key=True)

    @property
    def distribution(self) -> sp.Expr:
        return Law("chi_squared", self.degrees)


@record
class NormalFit:
    """The least squares `estimates` of a normal model, the `names` of those, and its `scales`."""

    model: StatisticalModel
    units: tuple[UnitMoments, ...]
    estimates: tuple[tuple[sp.Symbol, sp.Expr], ...]
    scales: tuple[ScaleEstimate, ...]
    conditions: tuple[sp.Basic, ...]

    @cached_property
    def names(self) -> dict[sp.Symbol, sp.Expr]:
        return _name_estimates(self.model, dict(self.estimates))

    def expand_names(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr` in terms of the data."""
        for scale in self.scales:
            root = {scale.name.base: sp.sqrt(scale.value)} if scale.name.is_Pow else {}
            expr = expr.xreplace({scale.name: scale.value, **root})
        return expr.xreplace({self.names[theta]: value for theta, value in self.estimates})

    def define_estimates(self, expr: sp.Basic) -> list[Line]:
        """Return the definition of each named estimate of a parameter in `expr`."""
        definitions = [
            make_definition(self.names[theta], value)
            for theta, value in self.estimates
            if expr.has(theta) and self.names[theta] != value
        ]
        return [make_sentence("Least squares gives"), *definitions] if definitions else []


def _name_estimates(
    model: StatisticalModel, estimates: dict[sp.Symbol, sp.Expr]
) -> dict[sp.Symbol, sp.Expr]:
    """Return a hat for each estimate, unless it is as short as x̄."""
    return {
        theta: mark_estimates(theta, model)
        if count_nodes(value) > _MAX_UNNAMED_NODE_COUNT
        else value
        for theta, value in estimates.items()
    }


@lru_cache(maxsize=16)
def _fit_least_squares(model: StatisticalModel, loglikelihood: sp.Expr) -> NormalFit:
    units = tuple(filter(None, (find_normal_moments(f, model) for f in model.factors)))
    if len(units) < len(model.factors):
        raise NotApplicableError
    maximum = maximize_objective(loglikelihood, model.parameters, model)
    scale_stages, location_stages = sp.sift(
        maximum.stages, lambda stage: isinstance(stage.kernel, WishartKernel), binary=True
    )
    if any(stage.value.has(*(s.parameter for s in scale_stages)) for stage in location_stages):
        raise DeclinedError("the estimates of the means depend on those of the variances")
    estimates = {
        s.parameter: simplify_matrix(maximum.values[s.parameter], model) for s in location_stages
    }
    groups, scales = list_residual_sums(model, estimates), []
    named_groups = list_residual_sums(
        replace(model, parameters=()), _name_estimates(model, estimates)
    )
    for stage in scale_stages:
        theta, kernel = stage.parameter, stage.kernel
        variance = (
            (theta if kernel.power == -1 else invert(theta))
            if is_matrix(theta)
            else theta**-kernel.power
        )
        mean = compute_expectation(kernel.rate, units)
        degrees, remainder = split_content(mean * invert(variance))
        if remainder != make_identity(get_shape(theta)[0]) or model.has_parameter(degrees):
            raise NotApplicableError
        value = simplify_matrix(kernel.rate / degrees, model, groups)
        if model.has_parameter(value):
            raise NotApplicableError
        name = _create_scale_name(model, theta, value, len(scale_stages) > 1)
        value = value.xreplace(dict(zip(groups, named_groups, strict=False)))
        divisor = 2 * kernel.exponent / kernel.power
        scales.append(ScaleEstimate(theta, variance, value, name, degrees, divisor))
    conditions = list_inverse_conditions(model, *estimates.values())
    return NormalFit(model, units, tuple(estimates.items()), tuple(scales), conditions)


def fit_least_squares(model: StatisticalModel, solver: Solver) -> NormalFit:
    """Return the fit, or decline unless the model is normal and linear in its mean parameters."""
    return _fit_least_squares(model, solver.require_step(LogLikelihood(model)).value)


def _create_scale_name(
    model: StatisticalModel, theta: sp.Symbol, value: sp.Expr, has_other_scales: bool
) -> sp.Expr:
    if isinstance(value, SampleCovariance):
        return value
    index = [model.parameters.index(theta) + 1] * has_other_scales
    if not is_matrix(theta):
        return make_label(model.create_unique_symbol("s", "v").name, sub=index) ** 2
    is_pooled = len(model.factors) > 1
    label = make_label("S", sub=index or [Words("pooled" if is_pooled else "res")])
    return make_matrix_label(label, theta)


@record
class NormalEstimate:
    """The estimate of `target`, with its `covariance`. `scale` estimates its unknown factor.

    `target` is a scalar, a vector, or a column of scalars. Formulas use the names of `fit`.
    """

    fit: NormalFit
    target: sp.Expr
    covariance: sp.Expr
    scale: ScaleEstimate | None
    conditions: tuple[sp.Basic, ...]

    @property
    def estimate(self) -> sp.Expr:
        return self.target.xreplace(self.fit.names)

    @property
    def dimension(self) -> sp.Expr:
        return sp.S((self.target.shape if self.target.is_Matrix else get_shape(self.target))[0])

    @property
    def estimated_covariance(self) -> sp.Expr:
        return self.scale.substitute_estimate(self.covariance) if self.scale else self.covariance

    @property
    def is_hotelling(self) -> bool:
        return self.scale is not None and is_matrix(self.scale.variance) and self.dimension != 1

    @property
    def multiplier(self) -> sp.Expr:
        """The factor that gives the studentized quadratic form its tabulated distribution."""
        if self.scale is None:
            return sp.S.One
        if self.is_hotelling:
            return self._denominator_degrees / self.scale.degrees / self.dimension
        return 1 / self.dimension

    @property
    def _denominator_degrees(self) -> sp.Expr:
        assert self.scale is not None
        return sp.expand(self.scale.degrees - (self.dimension - 1) * int(self.is_hotelling))

    def build_distribution(self, noncentrality: sp.Expr | None = None) -> sp.Expr:
        """Return the distribution of the pivot, or of its value at another point."""
        if self.scale is None and self.dimension == 1:
            return (
                STANDARD_NORMAL if noncentrality is None else Law("normal", noncentrality, sp.S.One)
            )
        if self.scale is None:
            names, degrees = ("chi_squared", "noncentral_chi_squared"), [self.dimension]
        elif self.dimension == 1:
            names, degrees = ("student_t", "noncentral_t"), [self.scale.degrees]
        else:
            names, degrees = ("f", "noncentral_f"), [self.dimension, self._denominator_degrees]
        if noncentrality is None:
            return Law(names[0], *degrees)
        return Law(names[1], *degrees, noncentrality)

    def standardize(self, deviation: sp.Expr, covariance: sp.Expr) -> sp.Expr:
        """Return a scalar `deviation` over its standard error, or a vector's quadratic form."""
        if self.dimension == 1:
            return deviation / sp.sqrt(covariance)
        return compute_quadratic_form(deviation, covariance)

    def build_pivot(self, deviation: sp.Expr) -> sp.Expr:
        return self.multiplier * self.standardize(deviation, self.estimated_covariance)

    def describe(self) -> Iterator[Line]:
        """Yield the distributions of the estimate and of the estimated scale."""
        involved = sp.Tuple(self.target, *(theta for theta, _ in self.fit.estimates if self.scale))
        yield from self.fit.define_estimates(involved)
        family = "normal" if self.dimension == 1 else "multivariate_normal"
        yield make_sentence("A linear function of normal observations is normal, so")
        yield make_relation(self.estimate, "~", Law(family, self.target, self.covariance), key=True)
        if self.scale:
            yield from self.scale.describe()
            yield make_sentence("and the two are independent.")
            yield from (
                define_covariances(self.scale.value) if self.scale.value != self.scale.name else ()
            )


def compute_quadratic_form(vector: sp.Expr, covariance: sp.Expr) -> sp.Expr:
    """Return vᵀC⁻¹v for a scalar, a vector, or an explicit column v."""
    if not vector.is_Matrix:
        return make_quadratic_form(vector, invert(covariance))
    common = sp.Mul(*(f for f in sp.Mul.make_args(covariance[0, 0]) if not f.has(Trace)))
    scaled = covariance / common
    masks = {e: sp.Dummy() for e in (*vector, *scaled) if not e.is_number}
    column, matrix = (m.applyfunc(lambda e: masks.get(e, e)) for m in (vector, scaled))
    form = sp.expand((column.T * matrix.adjugate() * column)[0]) / matrix.det()
    return form.xreplace({mask: entry for entry, mask in masks.items()}) / common


def estimate_linear_target(fit: NormalFit, *targets: sp.Expr) -> NormalEstimate:
    """Return the estimate of one target, or of several scalars. Decline unless they are affine."""
    model, values = fit.model, dict(fit.estimates)
    if any(get_shape(t)[1] != 1 or not is_affine(t, model, tuple(values)) for t in targets):
        raise NotApplicableError
    estimates = [target.xreplace(values) for target in targets]
    entries = [
        simplify_matrix(compute_covariance(first, second, fit.units), model)
        for first, second in product(estimates, repeat=2)
    ]
    target, covariance = targets[0], entries[0]
    if len(targets) > 1:
        if len(targets) > _MAX_SCALAR_CONSTRAINTS or any(map(is_matrix, targets)):
            raise DeclinedError("write the constraints as one equation, such as C*beta = 0")
        target = sp.ImmutableMatrix(targets)
        covariance = sp.ImmutableMatrix(len(targets), len(targets), entries)
    scales = [scale for scale in fit.scales if covariance.has(scale.parameter)]
    scale = scales[0] if scales else None
    if scales[1:] or (scale and not all(_is_proportional(entry, scale) for entry in entries)):
        raise DeclinedError("the covariance of the estimate is not a multiple of one variance")
    if scale and is_matrix(scale.variance) and len(targets) > 1 and model.index_sets[1:]:
        raise NotApplicableError
    estimate = NormalEstimate(fit, target, covariance, scale, ())
    conditions = [*fit.conditions, *_list_rank_conditions(covariance, model)]
    if scale:
        conditions += list_degree_conditions(estimate.build_distribution().arguments[-1], model)
    return NormalEstimate(fit, target, covariance, scale, tuple(conditions))


def list_degree_conditions(degrees: sp.Expr, model: StatisticalModel) -> tuple[sp.Basic, ...]:
    """Return the condition that there are `degrees` of freedom, as n > p."""
    return model.assumptions.remove_implied_conditions([sp.Gt(degrees, 0)])


def is_affine(expr: sp.Expr, model: StatisticalModel, parameters: tuple[sp.Symbol, ...]) -> bool:
    """Return whether `expr` is affine in `parameters`, and free of the model's other parameters."""
    others = [theta for theta in model.parameters if theta not in parameters]
    once, twice, thrice = (expr.xreplace({p: k * p for p in parameters}) for k in (1, 2, 3))
    return not expr.has(*others) and normalize(once - 2 * twice + thrice) == 0


def _is_proportional(covariance: sp.Expr, scale: ScaleEstimate) -> bool:
    """Return whether `covariance` is σ² times a constant, or has the form AΣAᵀ."""
    if covariance == 0:
        return True
    if not is_matrix(scale.variance):
        return not normalize(covariance / scale.variance).has(scale.parameter)
    (scalar, chain), *others = list_terms(covariance)
    traces = [trace for trace in scalar.atoms(Trace) if trace.has(scale.parameter)]
    chains = [chain, *(split_product(trace.operand)[1] for trace in traces)]
    is_bilinear = all(get_shape(factors[0])[0] == 1 for factors in chains[1:])
    count = sum(factor.has(scale.parameter) for factors in chains for factor in factors)
    return not others and is_bilinear and count == 1 and covariance.has(scale.variance)


def _list_rank_conditions(covariance: sp.Expr, model: StatisticalModel) -> tuple[sp.Basic, ...]:
    """Return the conditions under which `covariance` is invertible."""
    if covariance.is_Matrix:
        masks = {entry: sp.Dummy() for entry in covariance if entry != 0}
        masked = covariance.applyfunc(lambda entry: masks.get(entry, entry))
        determinant = masked.det().xreplace({mask: entry for entry, mask in masks.items()})
        if normalize(determinant) == 0:
            raise DeclinedError("the constraints are linearly dependent")
    if covariance == 0:
        raise NotApplicableError
    if is_matrix(covariance) and not covariance.is_Matrix:
        return list_inverse_conditions(model, invert(covariance))
    constants = covariance.xreplace({s: sp.Dummy() for s in covariance.atoms(Summary)}).free_symbols
    if not any(isinstance(c, MatrixVariable) and c.structure == "general" for c in constants):
        return ()
    return (sp.Gt(determinant if covariance.is_Matrix else covariance, 0, evaluate=False),)
