"""The mean, variance, distribution and mean squared error of a statistic in a matrix model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Random, Variance, make_label
from symstat.algebra.functions import Law
from symstat.algebra.matrix.moments import (
    UnitMoments,
    compute_covariance,
    compute_expectation,
    find_degree,
    is_random,
)
from symstat.algebra.matrix.nodes import (
    Determinant,
    MatrixInverse,
    MultivariateLogGamma,
    get_shape,
    is_matrix,
    make_matrix_label,
)
from symstat.algebra.matrix.normal_form import list_terms, normalize
from symstat.algebra.matrix.operations import (
    invert,
    make_determinant,
    make_outer_product,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError, MatrixTheory, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.estimators.accuracy import (
    EstimatorBias,
    MeanSquaredError,
    StatisticVariance,
)
from symstat.theory.estimators.mean import StatisticMean
from symstat.theory.matrix.kernels import find_unit_moments
from symstat.theory.matrix.quadratic_forms import (
    ScaledChiSquared,
    are_independent_forms,
    find_chi_squared,
    is_normal_form,
)
from symstat.theory.matrix.statistics import (
    create_direction,
    define_covariances,
    list_inverse_conditions,
    reduce_to_vector,
    simplify_matrix,
)
from symstat.verification.matrix.equality import check_matrices_equal
from symstat.verification.matrix.moments import check_matrix_mean, check_matrix_variance


def name_distribution(distribution: ScaledChiSquared) -> sp.Expr | None:
    """Return the catalog's name for `distribution`, if it has one."""
    degrees, scale = distribution.degrees_of_freedom, distribution.scale
    if distribution.noncentrality != 0:
        return (
            Law("noncentral_chi_squared", degrees, distribution.noncentrality)
            if scale == 1
            else None
        )
    if is_matrix(scale):
        return Law("wishart", degrees, scale)
    return Law("chi_squared", degrees) if scale == 1 else Law("gamma", degrees / 2, 1 / (2 * scale))


def describe_cochran(form: sp.Expr, distribution: ScaledChiSquared) -> Line:
    """Return the sentence that gives a quadratic `form` its central distribution."""
    degrees, scale = distribution.degrees_of_freedom, distribution.scale
    if is_matrix(form):
        relation = make_relation(Random(form), "~", Law("wishart", degrees, scale))
    else:
        relation = make_relation(Random(form / scale), "~", Law("chi_squared", degrees))
    return make_sentence(
        "By Cochran's theorem, with a projection of rank {}, {}.", degrees, relation
    )


@dataclass
class MeanCalculator:
    """Computes means, and collects the `lines` and `conditions` of the theorems that it uses."""

    model: StatisticalModel
    units: tuple[UnitMoments, ...]
    lines: list[Line] = field(default_factory=list)
    conditions: list[sp.Basic] = field(default_factory=list)

    def compute_mean(self, statistic: sp.Expr) -> sp.Expr:
        """Return the mean of a polynomial, each of whose terms may have one independent factor
        that is a power, an inverse or a determinant of a quadratic form, or e to a linear form.
        """
        self.conditions += (c for u in self.units for c in u.conditions if is_random(statistic))
        terms = (self._average_special_factor(term.value) for term in list_terms(statistic))
        return compute_expectation(sp.Add(*terms), self.units)

    def compute_variance(self, statistic: sp.Expr) -> sp.Expr:
        mean = self.compute_mean(statistic)
        return normalize(self.compute_mean(make_outer_product(statistic)) - mean * transpose(mean))

    def _average_special_factor(self, term: sp.Expr) -> sp.Expr:
        special = list(_iter_special_factors(term))
        if not special:
            return term
        factor, *others = special
        is_exponential = isinstance(factor, sp.exp)
        base, exponent = factor.as_base_exp()
        form = (
            exponent
            if is_exponential
            else base.operand
            if isinstance(base, MatrixInverse | Determinant)
            else base
        )
        remainder = term.xreplace({factor: make_matrix_label(sp.Dummy(), factor)})
        sums = filter(is_random, remainder.atoms(Summary))
        if others or not all(are_independent_forms(form, total, self.units) for total in sums):
            raise DeclinedError("the statistic is not a polynomial in the observations")
        if is_exponential and is_normal_form(form, self.units, 1):
            variance = compute_covariance(form, form, self.units)
            mean = sp.expand_power_exp(sp.exp(compute_expectation(form + variance / 2, self.units)))
        else:
            mean = self._average_quadratic_form(factor, form)
        return term.xreplace({factor: mean})

    def _average_quadratic_form(self, factor: sp.Expr, form: sp.Expr) -> sp.Expr:
        distribution = find_chi_squared(form, self.units)
        base, exponent = factor.as_base_exp()
        is_power = not is_random(exponent) and (not is_matrix(factor) or exponent == 1)
        if distribution is None or distribution.noncentrality != 0 or not is_power:
            raise DeclinedError("the statistic is not a polynomial in the observations")
        degrees, scale, size = (
            distribution.degrees_of_freedom,
            distribution.scale,
            get_shape(form)[0],
        )
        if not is_matrix(scale) and scale.could_extract_minus_sign():
            raise DeclinedError("the quadratic form is negative")
        if (
            line := describe_cochran(simplify_matrix(form, self.model), distribution)
        ) not in self.lines:
            self.lines.append(line)
        if isinstance(base, MatrixInverse):
            self.conditions.append(degrees > size + 1)
            return invert(scale) / (degrees - size - 1)
        self.conditions += [degrees > size - 1, degrees + 2 * exponent > size - 1]
        if size == 1:
            ratio = sp.gamma(degrees / 2 + exponent) / sp.gamma(degrees / 2)
            ratio = sp.gammasimp(ratio) if exponent.is_Integer else ratio
        elif exponent == 1:
            ratio = sp.ff(degrees, size, evaluate=False) / 2**size
        else:
            upper, lower = (
                MultivariateLogGamma(degrees / 2 + k, size, sp.S.Zero) for k in (exponent, 0)
            )
            ratio = sp.exp(upper - lower)
        return sp.expand_power_base(make_determinant(2 * scale) ** exponent) * ratio


def _iter_special_factors(expr: sp.Basic) -> Iterator[sp.Expr]:
    """Yield the random parts of a term in normal form that are not polynomials."""
    if isinstance(expr, Summary) or find_degree(expr) < sp.oo:
        return
    if isinstance(expr, sp.Pow | sp.Function | MatrixInverse | Determinant):
        yield expr
    else:
        yield from (factor for argument in expr.args for factor in _iter_special_factors(argument))


def create_calculator(model: StatisticalModel, solver: Solver) -> MeanCalculator:
    return MeanCalculator(model, find_unit_moments(model, solver))


def describe_unit_moments(calculator: MeanCalculator) -> Line:
    equations = [
        make_equation(make_matrix_label(name, value), simplify_matrix(value, calculator.model))
        for unit in calculator.units
        for name, value in (
            (Expectation(unit.variable), unit.mean),
            (Variance(unit.variable), unit.covariance),
        )
        if value is not None and (get_shape(unit.variable)[1] == 1 or isinstance(name, Expectation))
    ]
    return make_sentence("The observations are independent, and each has {}.", equations)


@rule("Mean of a linear or quadratic statistic")
def derive_mean_from_unit_moments(goal: StatisticMean, solver: Solver) -> Step[sp.Expr]:
    """E[AX] = A·E[X] and E[XXᵀ] = Var X + E[X]E[X]ᵀ; higher normal moments sum over pairings."""
    model, statistic = goal.model, goal.integrand
    calculator = create_calculator(model, solver)
    value = simplify_matrix(calculator.compute_mean(statistic), model)
    constants = list(sp.ordered(statistic.free_symbols - set(model.symbols.values())))
    lines = (
        *([make_sentence("Let {} be fixed.", constants)] if constants else []),
        *define_covariances(statistic),
        *(calculator.lines or [describe_unit_moments(calculator)]),
        make_sentence(
            "So" if calculator.lines else "Expand the statistic, and take the mean of each term:"
        ),
        make_equation(Expectation(statistic), value, key=True),
    )
    conditions = (
        *calculator.conditions,
        *list_inverse_conditions(model, value, *list_fixed_inverses(statistic)),
    )
    return Step(value, lines, conditions, random=True)


def list_fixed_inverses(statistic: sp.Expr) -> list[sp.Expr]:
    return [
        inverse for inverse in normalize(statistic).atoms(MatrixInverse) if not is_random(inverse)
    ]


@rule("Variance of a linear or quadratic statistic")
def derive_variance_from_unit_moments(goal: StatisticVariance, solver: Solver) -> Step[sp.Expr]:
    """Var(AX) = A·Var(X)·Aᵀ, and for a normal X, Var(XᵀAX) = 2 tr(AΣAΣ) + 4μᵀAΣAμ."""
    model, statistic = goal.model, reduce_to_vector(goal.model, goal.statistic)
    solver.use_value(solver.require_step(StatisticMean(model, goal.statistic)))
    calculator = create_calculator(model, solver)
    value = simplify_matrix(calculator.compute_variance(statistic), model)
    lines = list(calculator.lines)
    if statistic != goal.statistic:
        direction = create_direction(model, goal.statistic)
        lines.append(
            make_sentence("The statistic is a matrix, so take any fixed matrix {}.", direction)
        )
    if find_degree(normalize(statistic)) == 1:
        lines.append(make_sentence("The statistic is linear in independent observations, so"))
    elif not calculator.lines:
        lines.append(
            make_sentence("By Isserlis's theorem, which pairs the deviations from the mean,")
        )
    lines.append(make_equation(Variance(statistic), value, key=True))
    return Step(value, tuple(lines), tuple(calculator.conditions), random=True)


@rule("Bias of a vector")
def derive_matrix_bias(goal: EstimatorBias, solver: Solver) -> Step[sp.Expr]:
    """The bias is the estimator's mean less the target."""
    mean = solver(StatisticMean(goal.model, goal.statistic))
    value = simplify_matrix(mean.value - goal.target.value, goal.model)
    lines = (
        make_sentence("Subtract {} from {}.", goal.target.value, mean),
        make_equation(make_label("Bias"), value, key=True),
    )
    return Step(value, lines)


def _check_bias(goal: EstimatorBias, step: Step[sp.Expr]) -> Sequence[Check]:
    expected = step.uses[0].value - goal.target.value
    return (check_matrices_equal(step.value, expected, goal.model, step.conditions),)


def _make_squared_norm(error: sp.Expr) -> sp.Expr:
    return make_trace(multiply(transpose(error), error))


@rule("Total mean squared error")
def derive_total_squared_error(goal: MeanSquaredError, solver: Solver) -> Step[sp.Expr]:
    """E‖T − τ‖² is the trace of the covariance matrix of T plus the squared norm of its bias."""
    model, statistic = goal.model, goal.statistic
    bias = solver(EstimatorBias(model, statistic, goal.target))
    name = make_label("MSE")
    if get_shape(statistic)[1] != 1:
        calculator = create_calculator(model, solver)
        square = _make_squared_norm(statistic - goal.target.value)
        value = simplify_matrix(calculator.compute_mean(square), model)
        lines = (
            make_sentence("Summed over the entries,"),
            make_equation(name, Expectation(square), value, key=True),
        )
        return Step(value, lines, tuple(calculator.conditions), random=True)
    variance = solver(StatisticVariance(model, statistic))
    parts = [make_trace(variance.value), _make_squared_norm(bias.value)]
    total = sp.Add(*(simplify_matrix(part, model) for part in parts))
    value = min(total, simplify_matrix(total, model), key=sp.count_ops)
    noun = (
        "trace of the covariance matrix {} to the squared norm"
        if is_matrix(statistic)
        else "variance {} to the square"
    )
    lines = (
        make_sentence(f"Add the {noun} of the bias {{}}.", variance, bias),
        make_equation(name, value, key=True),
    )
    return Step(value, lines)


def _check_squared_error(goal: MeanSquaredError, step: Step[sp.Expr]) -> Sequence[Check]:
    square = _make_squared_norm(goal.statistic - goal.target.value)
    return (check_matrix_mean(goal.model, square, step.value, step.conditions),)


MEAN = MatrixTheory(
    (derive_mean_from_unit_moments,),
    lambda goal, step: (
        check_matrix_mean(goal.model, goal.integrand, step.value, step.conditions),
    ),
)
VARIANCE = MatrixTheory(
    (derive_variance_from_unit_moments,),
    lambda goal, step: (
        check_matrix_variance(
            goal.model, reduce_to_vector(goal.model, goal.statistic), step.value, step.conditions
        ),
    ),
)
BIAS = MatrixTheory((derive_matrix_bias,), _check_bias)
SQUARED_ERROR = MatrixTheory((derive_total_squared_error,), _check_squared_error)
