"""Normal theory: linear forms, sums of squares, and the ratios t and F."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Terms
from symstat.algebra.functions import Law
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import simplify
from symstat.calculus.symmetry import simplify_square_root
from symstat.distributions.standard.beta import BetaDistribution
from symstat.distributions.standard.gamma import (
    ChiSquaredDistribution,
    NoncentralChiSquaredDistribution,
)
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.registry import get_distribution
from symstat.distributions.standard.transformed import TransformedVariable, V
from symstat.engine.solver import DeclinedError, NotApplicableError, Solver, rule
from symstat.engine.step import BriefForm, Chain, Line, Step, make_relation, make_sentence
from symstat.records import record
from symstat.theory.sampling_distributions.distribution import (
    StatisticDistribution,
    attach_catalog_name,
    build_from_standard,
)
from symstat.theory.sampling_distributions.exposition import explain_chi_squared
from symstat.theory.sampling_distributions.gaussian import GaussianForm, convert_to_gaussian_forms
from symstat.theory.sampling_distributions.statistic_goal import StatisticGoal
from symstat.theory.sampling_distributions.statistics import split_constant
from symstat.theory.sampling_distributions.sums import require_positive_df


@record
class SumOfSquares:
    """shift + scale·χ²(df, noncentrality)."""

    shift: sp.Expr
    scale: sp.Expr
    df: sp.Expr
    noncentrality: sp.Expr

    @property
    def name(self) -> Law:
        if self.noncentrality == 0:
            return ChiSquaredDistribution(self.df).named_distribution
        return NoncentralChiSquaredDistribution(self.df, self.noncentrality).named_distribution

    def standardize(self, statistic: sp.Expr) -> sp.Expr:
        """Return `statistic` shifted and scaled to have the distribution `name`."""
        return (statistic - self.shift) / self.scale


def _require_chi_squared(form: GaussianForm, statistic: sp.Expr) -> SumOfSquares:
    chi_squared = None if form.is_linear else form.match_chi_squared()
    if chi_squared is None:
        raise DeclinedError("{} is not a multiple of a χ² variable", statistic)
    return SumOfSquares(*chi_squared)


def _is_positive_scale(scale: sp.Expr, assumptions: Assumptions) -> bool:
    signs = assumptions.compute_signs(scale) - {0}
    if len(signs) != 1:
        raise DeclinedError("the sign of {} is not known", scale)
    return 1 in signs


def _require_gaussian_form(goal: StatisticGoal) -> GaussianForm:
    forms = convert_to_gaussian_forms([goal.statistic], goal.model)
    if forms is None:
        raise NotApplicableError
    return forms[0]


@rule("Linear forms in normal variables")
def derive_normal_by_linearity(goal: StatisticGoal, solver: Solver) -> Step[StatisticDistribution]:
    """A linear function of independent normal variables is normal."""
    form = _require_gaussian_form(goal)
    if not form.is_linear or form.variance == 0:
        raise NotApplicableError
    distribution = build_from_standard(
        TransformedVariable(Law("normal", form.constant, form.variance)), goal.model
    )
    reason = make_sentence(
        "A linear function of independent normal variables is normal. Its mean and variance give"
    )
    statement = distribution.format_statement(goal.statistic)
    brief = BriefForm((make_sentence("By normality and independence,"), statement))
    return Step(distribution, (reason, statement), random=True, brief=brief)


@rule("Cochran's theorem")
def derive_chi_squared_by_cochran(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """A quadratic form in standard normal variables is χ² if its matrix is a projection."""
    model, statistic = goal.model, goal.statistic
    squares = _require_chi_squared(_require_gaussian_form(goal), statistic)
    form = squares.name if squares.noncentrality != 0 else Law("gamma", squares.df / 2, sp.S.Half)
    value = squares.shift + squares.scale * V
    conditions = require_positive_df(squares.df, model.assumptions)
    standard = TransformedVariable(
        form,
        value,
        _is_positive_scale(squares.scale, model.assumptions.add_conditions(*conditions)),
    )
    distribution = build_from_standard(standard, model)
    pivot = squares.standardize(statistic)
    lines = (
        *explain_chi_squared(pivot, squares.df, model),
        make_relation(pivot, "~", squares.name, key=True),
    )
    brief = None
    if len(lines) > 2:
        brief = BriefForm((make_sentence("By Cochran's theorem,"), lines[-1]))
    return Step(distribution, lines, conditions, random=True, brief=brief)


def _split_ratio(goal: StatisticGoal) -> tuple[sp.Expr, sp.Expr, sp.Expr, bool]:
    """Return a constant, a numerator, a denominator, and whether the denominator is under a
    root.
    """
    constant, random = split_constant(goal.statistic, goal.model)
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(random)]
    numerator = sp.Mul(*(base**k for base, k in powers if k.is_positive))
    denominator_powers = [(base, k) for base, k in powers if not k.is_positive]
    if (
        numerator == 1
        or len(denominator_powers) != 1
        or denominator_powers[0][1] not in (-1, -2, -sp.S.Half)
    ):
        raise NotApplicableError
    base, k = denominator_powers[0]
    return constant, numerator, base if k == -sp.S.Half else base**-k, k == -sp.S.Half


@rule("Ratios of normal forms")
def derive_ratio_of_normal_forms(
    goal: StatisticGoal, solver: Solver
) -> Step[StatisticDistribution]:
    """Z/√(χ²ₖ/k) is t, and (χ²ⱼ/j)/(χ²ₖ/k) is F, if the two are independent."""
    model = goal.model
    constant, numerator, denominator, has_root = _split_ratio(goal)
    if has_root and len(model.assumptions.compute_signs(constant) - {0}) > 1:
        # A normal numerator can take a factor of any sign, such as the determinant of a design.
        integer_powers = (f for f in sp.Mul.make_args(constant) if f.as_base_exp()[1].is_Integer)
        factor = sp.Mul(*integer_powers)
        constant, numerator = constant / factor, numerator * factor
    forms = convert_to_gaussian_forms([numerator, denominator], model)
    if forms is None or (has_root or forms[1].is_linear) != forms[0].is_linear:
        raise NotApplicableError
    numerator_form, denominator_form = forms
    if denominator_form.is_linear:
        if has_root or numerator_form.constant != 0 or denominator_form.constant != 0:
            raise DeclinedError(
                "the distribution of a ratio of normal variables is derived for means of 0 only"
            )
        return _build_cauchy_ratio_step(goal, constant, numerator_form, denominator_form)
    squares = _require_chi_squared(denominator_form, denominator)
    if squares.shift != 0 or squares.noncentrality != 0:
        raise DeclinedError(
            "the denominator {} is not a multiple of a central χ² variable", denominator
        )
    conditions = require_positive_df(squares.df, model.assumptions)
    assumptions = model.assumptions.add_conditions(*conditions)
    ratio = _build_t_ratio if has_root else _build_f_ratio
    form, value, component, extra_conditions = ratio(
        numerator_form, numerator, denominator_form, squares, constant, assumptions
    )
    distribution = attach_catalog_name(
        build_from_standard(
            TransformedVariable(form, value, _is_positive_scale(value.diff(V), assumptions)), model
        ),
        model,
    )
    is_component = isinstance(get_distribution(form), BetaDistribution)
    lines = _explain_ratio(goal, distribution, form, value, component, squares, denominator)
    return Step(
        distribution,
        lines,
        assumptions.remove_implied_conditions(extra_conditions) or conditions
        if is_component
        else (*conditions, *extra_conditions),
        random=True,
    )


@record
class _Numerator:
    """The numerator of a ratio, scaled to `variable`, which has the distribution `name`."""

    variable: sp.Expr
    name: Law


def _explain_ratio(
    goal: StatisticGoal,
    distribution: StatisticDistribution,
    form: Law,
    value: sp.Expr,
    numerator: _Numerator,
    squares: SumOfSquares,
    denominator: sp.Expr,
) -> tuple[Line, ...]:
    """Return the lines for a statistic that is `value`, a function of `V` ~ `form`."""
    is_normal = isinstance(get_distribution(numerator.name), NormalDistribution)
    upper = goal.model.create_unique_symbol("Z" if is_normal else "U", "A")
    lower = goal.model.create_unique_symbol("V", "B")
    definitions = (
        Chain(upper, (("=", numerator.variable), ("~", numerator.name))),
        Chain(lower, (("=", squares.standardize(denominator)), ("~", squares.name))),
    )
    opening = make_sentence("By normality and Cochran's theorem,")
    statement = distribution.format_statement(goal.statistic)
    if isinstance(get_distribution(form), BetaDistribution):
        text = "Now {} is one of the independent χ² components of {}, so"
        component = upper**2 if is_normal else upper
        return opening, *definitions, make_sentence(text, component, lower), statement
    mean_square = Terms(lower / squares.df)
    if is_normal:
        ratio = upper / sp.sqrt(mean_square)
    else:
        ratio = Terms(upper / numerator.name.arguments[0]) / mean_square
    conclusion = Chain(goal.statistic / value.diff(V), (("=", ratio), ("~", form)), key=True)
    return opening, *definitions, make_sentence("and the two are independent. So"), conclusion


RatioDistribution = tuple[Law, sp.Expr, _Numerator, tuple[sp.Basic, ...]]


def _build_t_ratio(
    numerator_form: GaussianForm,
    numerator: sp.Expr,
    denominator_form: GaussianForm,
    squares: SumOfSquares,
    constant: sp.Expr,
    assumptions: Assumptions,
) -> RatioDistribution:
    side = 1 if _is_positive_scale(constant, assumptions) else -1
    k, ratio = squares.df, constant**2 * numerator_form.variance / squares.scale

    def compute_root(square: sp.Expr) -> sp.Expr:
        return simplify_square_root(square, assumptions)

    scale = side / compute_root(numerator_form.variance)
    shift = simplify(scale * numerator_form.constant, assumptions)
    first = _Numerator(scale * numerator, Law("normal", shift, sp.S.One))
    if denominator_form.is_orthogonal_to(numerator_form):
        form = Law("student_t", k) if shift == 0 else Law("noncentral_t", k, shift)
        return form, compute_root(ratio / k) * V, first, ()
    if numerator_form.constant == 0 and denominator_form.contains(numerator_form, squares.scale):
        form = Law("beta", (k - 1) / 2, (k - 1) / 2)
        return (
            form,
            compute_root(ratio) * (2 * V - 1),
            first,
            require_positive_df(k - 1, assumptions),
        )
    raise DeclinedError("the numerator is not independent of the denominator")


def _build_f_ratio(
    numerator_form: GaussianForm,
    numerator: sp.Expr,
    denominator_form: GaussianForm,
    squares: SumOfSquares,
    constant: sp.Expr,
    assumptions: Assumptions,
) -> RatioDistribution:
    part = _require_chi_squared(numerator_form, numerator)
    j, k, ratio = part.df, squares.df, constant * part.scale / squares.scale
    if part.shift == 0 and denominator_form.is_orthogonal_to(numerator_form):
        central = part.noncentrality == 0
        form = Law("f", j, k) if central else Law("noncentral_f", j, k, part.noncentrality)
        return (
            form,
            simplify(ratio * j / k, assumptions) * V,
            _Numerator(part.standardize(numerator), part.name),
            require_positive_df(j, assumptions),
        )
    if (
        part.shift == 0
        and part.noncentrality == 0
        and denominator_form.contains(numerator_form, squares.scale)
    ):
        extra_conditions = (
            *require_positive_df(j, assumptions),
            *require_positive_df(k - j, assumptions),
        )
        return (
            Law("beta", j / 2, (k - j) / 2),
            simplify(ratio, assumptions) * V,
            _Numerator(part.standardize(numerator), part.name),
            extra_conditions,
        )
    raise DeclinedError("the numerator is not independent of the denominator")


def _build_cauchy_ratio_step(
    goal: StatisticGoal,
    constant: sp.Expr,
    numerator_form: GaussianForm,
    denominator_form: GaussianForm,
) -> Step[StatisticDistribution]:
    assumptions = goal.model.assumptions
    coefficient = simplify(
        numerator_form.compute_covariance(denominator_form) / denominator_form.variance, assumptions
    )
    width = sp.sqrt(
        simplify(numerator_form.variance / denominator_form.variance - coefficient**2, assumptions)
    )
    if width == 0:
        raise DeclinedError("the statistic is constant")
    value = constant * coefficient + sp.Abs(constant) * width * V
    distribution = build_from_standard(
        TransformedVariable(
            Law("cauchy", sp.S.Zero, sp.S.One), refine_branches(value, assumptions)
        ),
        goal.model,
    )
    reason = make_sentence(
        "The numerator is {} times the denominator plus an independent normal variable, both with "
        "mean 0, and the ratio of two independent standard normal variables is Cauchy. So",
        coefficient,
    )
    return Step(distribution, (reason, distribution.format_statement(goal.statistic)), random=True)
