"""Scalar functions of a tuple that have its whole likelihood, and their distributions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError, DeadlineExceededError
from symstat.algebra.display_nodes import Random, choose_unused_name
from symstat.algebra.functions import Law
from symstat.algebra.simplify import compute_cost, simplify
from symstat.builder.joint.latent import marginalize_variables
from symstat.builder.measures import NoFormulaError
from symstat.builder.named_families import build_named_family
from symstat.builder.pieces import refine_variable
from symstat.builder.support import parse_support
from symstat.builder.unresolved_family import ConditionalFamily
from symstat.distributions.recognition.catalog_matching import identify_distribution
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.exponential_form import compute_joint_form
from symstat.theory.joint.normal import find_normal_pair
from symstat.theory.joint.transform import TupleReduction, state_distribution
from symstat.theory.joint.variance_function import identify_natural_statistic
from symstat.theory.likelihood import compute_log_density

_VARIABLE_NAMES = ("u", "w", "v", "s")
_MAX_CANDIDATES = 16


@lru_cache(maxsize=16)
def find_reduction(model: StatisticalModel) -> TupleReduction | None:
    """Return a reduction of a random sample of tuples, if possible to a single scalar."""
    if not (model.has_tuples and model.leading_iid_factor and model.parameters):
        return None
    finders: tuple[Callable[[StatisticalModel], TupleReduction | None], ...] = (
        _reduce_to_variable,
        partial(_reduce_to_power_sum, power=2),
        partial(_reduce_to_power_sum, power=1),
        _reduce_to_natural_statistic,
        _reduce_to_independent_variables,
        _reduce_to_sum_and_difference,
    )
    for find in finders:
        try:
            if reduction := find(model):
                return reduction
        except DeadlineExceededError:
            raise
        except (DeclinedError, NoFormulaError, ComputationAbortedError, NotImplementedError):
            continue
    return None


def _create_variable(model: StatisticalModel, used: Sequence[sp.Symbol] = ()) -> sp.Symbol:
    used_names = {*model.symbols, *dict(model.definitions), *map(str, used)}
    return sp.Symbol(choose_unused_name(_VARIABLE_NAMES, used_names), real=True)


def _build_reduction(
    model: StatisticalModel,
    families: Sequence[tuple[Family, sp.Expr]],
    argument: Sequence[Line],
    inverse: Sequence[tuple[sp.Symbol, sp.Expr]] = (),
) -> TupleReduction:
    """Return the reduction to independent `families`, each with the value of its variable."""
    size, samples, definitions, renamed = model.factors[0].size, [], [], {}
    for family, value in families:
        refined = family if value == family.variable else refine_variable(family, model.assumptions)
        name = identify_distribution(refined, model.assumptions, common_only=True)
        samples.append(UnivariateSample.create(refined, size, (), name))
        if value != family.variable:
            definitions.append((refined.variable, value))
            renamed[family.variable] = refined.variable
    target = StatisticalModel(tuple(samples), model.parameters, model.known, model.assumptions)
    new = [make_equation(Random(u), Random(value)) for u, value in definitions]
    variables = [Random(sample.variable) for sample in samples]
    lines = (
        *([make_sentence("For each observation, let {}.", new)] if new else []),
        *argument,
        *map(state_distribution, samples),
        make_sentence(
            "So the values of {} are sufficient, and it is enough to use them.", variables
        ),
    )
    inverse = [(x, value.xreplace(renamed)) for x, value in inverse]
    return TupleReduction(model, target, tuple(definitions), tuple(inverse), lines)


def _list_parametric_parts(model: StatisticalModel) -> list[sp.Basic]:
    """Return the terms of the log-density and the support conditions that contain a parameter."""
    logarithm = sp.Add(*(compute_log_density(factor, model) for factor in model.factors))
    conditions = (c for f in model.factors for c in (f.joint or f.family).support)
    parts: list[sp.Basic] = list(filter(model.has_parameter, conditions))
    for term in filter(model.has_parameter, sp.Add.make_args(sp.expand_mul(logarithm))):
        parts.append(term)
    return parts


def _reduce_to_variable(model: StatisticalModel) -> TupleReduction | None:
    """If the parameters meet only one variable, the others given it do not depend on them."""
    parts = sp.Tuple(*_list_parametric_parts(model))
    variables = [factor.variable for factor in model.factors]
    used = [x for x in variables if parts.has(x)]
    if len(used) != 1:
        return None
    families = [ConditionalFamily(f.family, f.named_distribution, f.joint) for f in model.factors]
    others = [x for x in variables if x not in used]
    (marginal,) = marginalize_variables(families, others, model.assumptions)
    argument = make_sentence(
        "The likelihood depends on an observation only through {}, whose marginal distribution is",
        Random(used[0]),
    )
    return _build_reduction(model, [(marginal.family, used[0])], [argument])


def _reduce_to_power_sum(model: StatisticalModel, power: int) -> TupleReduction | None:
    """For k positive variables, a density g(u) of u = Σxᵖ gives u the density
    Γ(1 + 1/p)ᵏ u^(k/p − 1) g(u)/Γ(k/p), where p is `power`.
    """
    joint, u = model.factors[0].joint, _create_variable(model)
    if joint is None or len(joint.variables) < len(model.factors):
        return None
    if not all(factor.family.continuous for factor in model.factors):
        return None
    first, *others = joint.variables
    u = sp.Symbol(u.name, positive=True)
    remainder = u - sp.Add(*(x**power for x in others))

    def express_in_total(expr: sp.Expr) -> sp.Expr:
        return simplify(sp.expand(expr.subs(first**power, remainder)), model.assumptions)

    # A variable of one sign restricts the support to half of the space.
    is_sign_condition = [c.gts - c.lts in joint.variables for c in joint.support]
    radial = [c for c, is_sign in zip(joint.support, is_sign_condition, strict=True) if not is_sign]
    signed_count, count = sum(is_sign_condition), len(joint.variables)
    is_symmetric = power % 2 == 0 or signed_count == count
    if not (is_symmetric and sp.Tuple(joint.density, *radial).has(first**power)):
        return None
    density = express_in_total(joint.density)
    conditions = [sp.Gt(express_in_total(c.gts - c.lts), 0, evaluate=False) for c in radial]
    if sp.Tuple(density, *conditions).has(*joint.variables, sp.Abs, sp.Piecewise, sp.Max, sp.Min):
        return None
    support = parse_support([sp.Gt(u, 0, evaluate=False), *conditions], u, discrete=False)
    if support.extra_conditions:
        return None
    shape = sp.Rational(count, power)
    volume = sp.gamma(1 + shape / count) ** count * 2 ** (count - signed_count)
    surface = volume * u ** (shape - 1) / sp.gamma(shape)
    family = Family.create_smooth(u, surface * density, support.low, support.high, False)
    argument = make_sentence(
        "The joint density depends on an observation only through {}. Integrating over its "
        "level sets gives",
        Random(u),
    )
    total = sp.Add(*(x**power for x in joint.variables))
    return _build_reduction(model, [(family, total)], [argument])


def _reduce_to_natural_statistic(model: StatisticalModel) -> TupleReduction | None:
    """Identify the one natural statistic of an exponential family by its variance function."""
    if len(model.parameters) != 1 or any(
        model.has_parameter(c) for f in model.factors for c in f.family.support
    ):
        return None
    (part,) = compute_joint_form(model).parts
    if part.mixed_terms != 0 or len(part.statistics) != 1:
        return None
    u = _create_variable(model)
    identified = identify_natural_statistic(part, model, u)
    if identified is None:
        return None
    family = build_named_family(identified.distribution, u, model.assumptions)
    return _build_reduction(model, [(family, identified.statistic)], identified.lines)


def _reduce_to_independent_variables(model: StatisticalModel) -> TupleReduction | None:
    """Shift and rescale each variable by functions of its parents, so as not to depend on them."""
    families: list[tuple[Family, sp.Expr]] = []
    inverse: dict[sp.Symbol, sp.Expr] = {}
    for factor in model.factors:
        family = factor.family
        if not model.has_parameter(sp.Tuple(*family.free_symbols)) and factor.random_parents:
            # Its distribution given the earlier variables does not depend on the parameters.
            continue
        if not factor.random_parents:
            families.append((family, family.variable))
            continue
        u = _create_variable(model, [f.variable for f, _ in families])
        if (standardized := _standardize_factor(factor, u, model)) is None:
            return None
        families.append(standardized[:2])
        inverse[factor.variable] = standardized[2].xreplace(inverse)
    kept = [(f, g) for f, g in families if model.has_parameter(sp.Tuple(*f.free_symbols))]
    variables = [Random(family.variable) for family, _ in kept]
    argument = (
        make_sentence("The joint density factors, so {} are independent, with", variables)
        if kept[1:]
        else make_sentence("The only factor of the joint density with a parameter is that of")
    )
    return _build_reduction(model, kept, [argument], list(inverse.items())) if kept else None


def _standardize_factor(
    factor: Factor, u: sp.Symbol, model: StatisticalModel
) -> tuple[Family, sp.Expr, sp.Expr] | None:
    """Return the family of u = (y − shift)·scale, its value, and y in terms of it."""
    family, y, parents = factor.family, factor.variable, factor.random_parents
    supports = (c for f in model.factors if f != factor for c in f.family.support if not c.has(y))
    assumptions = model.assumptions.add_conditions(*supports)
    for shift, scale in _iter_affine_maps(factor, model, assumptions):
        old = shift + u / scale
        low, high = (
            e if e.is_infinite else simplify((e - shift) * scale, assumptions)
            for e in (family.low, family.high)
        )
        if len(family.pieces) > 1 or sp.Tuple(low, high).has(*parents):
            continue
        span = refine_variable(
            Family.create_smooth(u, sp.S.One, low, high, family.discrete), assumptions
        )
        density = (family.density / scale).xreplace({y: old.xreplace({u: span.variable})})
        density = simplify(density, assumptions.add_conditions(*span.support))
        if not density.has(*parents):
            piece = replace(span.pieces[0], density=density)
            standardized = replace(span, density=density, pieces=(piece,))
            return standardized, (y - shift) * scale, old.xreplace({u: span.variable})
    return None


def _iter_affine_maps(
    factor: Factor, model: StatisticalModel, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield shifts and positive scales, free of the parameters, that the family suggests."""
    family, y, parents = factor.family, factor.variable, factor.random_parents
    shifts = [sp.S.Zero]
    for node in (family.low, *(y - a / a.diff(y) for a in _list_linear_sums(family.density, y))):
        if not node.is_infinite:
            shifts.append(sp.expand(node).as_independent(*parents, as_Add=True)[1])
    scales = [sp.S.One]
    if family.continuous:
        widths = [*parents, *(w for w in [family.high - family.low] if w.has(*parents))]
        for width in (w.as_independent(*parents, as_Add=False)[1] for w in widths):
            scales += [width, 1 / width, sp.sqrt(width), 1 / sp.sqrt(width)]
    pairs = (
        (shift, scale)
        for shift in dict.fromkeys(shifts)
        for scale in dict.fromkeys(scales)
        if not model.has_parameter(shift * scale + scale) and assumptions.is_positive(scale)
    )
    yield from sorted(pairs, key=lambda pair: compute_cost((y - pair[0]) * pair[1]))[
        :_MAX_CANDIDATES
    ]


def _list_linear_sums(density: sp.Expr, y: sp.Symbol) -> list[sp.Expr]:
    sums = (node for node in sp.ordered(density.atoms(sp.Add)) if node.has(y))
    return [node for node in sums if node.is_polynomial(y) and not node.diff(y).has(y)]


def _reduce_to_sum_and_difference(model: StatisticalModel) -> TupleReduction | None:
    """The sum and difference of jointly normal variables with equal variances are independent."""
    if (pair := find_normal_pair(model)) is None:
        return None
    x, y = pair.variables
    if pair.compute_covariance(x + y, x - y) != 0:
        return None
    u = _create_variable(model)
    w, families = _create_variable(model, [u]), []
    for symbol, value in ((u, x + y), (w, x - y)):
        name = Law("normal", pair.compute_mean(value), pair.compute_covariance(value, value))

        families.append((build_named_family(name, symbol, model.assumptions), value))
    argument = make_sentence("They are jointly normal and uncorrelated, hence independent, with")
    return _build_reduction(model, families, [argument], [(x, (u + w) / 2), (y, (u - w) / 2)])
