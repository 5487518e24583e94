"""The single sum or product through which x and a parameter interact in a formula."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import compute_log
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import build_parameter_probes, evaluate_at_probes
from symstat.numeric.values import UnevaluableError
from symstat.records import record
from symstat.theory.sufficiency.likelihood_signature import LogDensitySection


@record
class DataParameterLink:
    """x and θ interact only in `data + parameter`, or only in their product."""

    data: sp.Expr
    parameter: sp.Expr
    is_product: bool

    @property
    def expression(self) -> sp.Expr:
        return self.data * self.parameter if self.is_product else self.data + self.parameter


def find_node_link(node: sp.Basic, splitter: VariableSeparator) -> DataParameterLink | None:
    """Return the link of a singular `node`: a(θ)u(x) + b(θ)v(x) is zero where u/v + b/a is."""
    inner = node.args[0]
    explicit_link = find_common_link(list(iter_links(inner, splitter)), splitter)
    if (
        explicit_link
        and not explicit_link.is_product
        and inner.has(sp.sin, sp.cos, sp.sinh, sp.cosh)
    ):
        return explicit_link
    pairs = (
        split_into_products(splitter, inner) if node.is_Pow or isinstance(node, sp.log) else None
    )
    if pairs is None or len(pairs) != 2:
        return explicit_link
    (a, u), (b, v) = sorted(
        pairs, key=lambda pair: (pair[1].has(*splitter.right), compute_cost(pair[1])), reverse=True
    )
    return DataParameterLink(u / v, b / a, False)


def split_into_products(
    splitter: VariableSeparator, expr: sp.Expr
) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """Return `expr` as a sum of (left, right) products, collected by whichever side gives fewer."""
    parts = splitter.collect_terms(expr)
    if any(part.mixed != 1 for part in parts):
        return None
    rights: dict[sp.Expr, sp.Expr] = {}
    for part in parts:
        for term in sp.Add.make_args(sp.expand_mul(part.left)):
            constant, left = term.as_independent(*splitter.left, as_Add=False)
            rights[left] = rights.get(left, sp.S.Zero) + constant * part.right
    return min([(part.left, part.right) for part in parts], list(rights.items()), key=len)


def iter_links(expr: sp.Basic, splitter: VariableSeparator) -> Iterator[DataParameterLink | None]:
    """Yield each maximal sum or product link in `expr`, and None for x or θ outside any link."""
    if not splitter.is_mixed(expr):
        if expr.has(*splitter.left, *splitter.right):
            yield None
    elif not isinstance(expr, sp.Expr):
        yield None
    elif summands := splitter.separate_sum(expr):
        theta_part = summands[0].as_independent(*splitter.left, as_Add=True)[1]
        yield DataParameterLink(summands[1], theta_part, False)
    elif part := splitter.separate_product(expr):
        yield DataParameterLink(part.right, part.left, True)
    elif expr.is_Pow and expr.exp.has(*splitter.left, *splitter.right):
        base_varies = expr.base.has(*splitter.left, *splitter.right)
        if base_varies and not splitter.is_mixed(expr.base):
            yield from iter_links(expr.exp * sp.log(expr.base), splitter)
        else:
            for arg in expr.args:
                yield from iter_links(arg, splitter)
    else:
        for arg in expr.args:
            yield from iter_links(arg, splitter)


def find_common_link(
    links: Sequence[DataParameterLink | None], splitter: VariableSeparator
) -> DataParameterLink | None:
    """Return the single link, if all `links` are equal up to constants."""
    first, *others = dict.fromkeys(links)
    if first is None or None in others:
        return None
    (theta,), (x,) = splitter.left, splitter.right
    for other in others:
        assert other is not None
        if other.is_product != first.is_product:
            return None
        if first.is_product:
            differences = [
                (other.data / first.data).diff(x),
                (other.parameter / first.parameter).diff(theta),
            ]
        else:
            differences = [
                other.data.diff(x) * first.parameter.diff(theta)
                - first.data.diff(x) * other.parameter.diff(theta)
            ]
        if not all(is_zero(difference, splitter.assumptions) for difference in differences):
            return None
    return first


def find_exponent_link(term: sp.Expr, splitter: VariableSeparator) -> DataParameterLink | None:
    """Return the product a(θ)u(x) such that `term` is its exponential times separable factors."""
    powers = sp.Mul(*(f for f in sp.Mul.make_args(term) if f.is_Pow or isinstance(f, sp.exp)))
    if splitter.is_mixed(term / powers):
        return None
    parts = splitter.collect_terms(compute_log(powers, splitter.assumptions))
    product = splitter.separate_product(
        sp.Add(*(p.product for p in parts if splitter.is_mixed(p.product)))
    )
    return product and DataParameterLink(product.right, product.left, True)


def find_implicit_link(
    zeros: Sequence[sp.Expr], section: LogDensitySection
) -> DataParameterLink | None:
    """Return a link, one-to-one in x, whose level curves preserve the zeros of every one of
    `zeros`.

    It need not appear in the formula: e^(−ax) − e^(−bx) is zero only at fixed values of (b − a)x.
    """
    for link in dict.fromkeys(filter(None, _iter_candidate_links(section))):
        preserves_zeros = all(_has_zeros_on_level_curves(zero, link, section) for zero in zeros)
        if preserves_zeros and is_one_to_one(link.data, section.sample, section.model):
            return link
    return None


def _iter_candidate_links(section: LogDensitySection) -> Iterator[DataParameterLink | None]:
    splitter = section.splitter
    for node in section.nodes:
        yield next(iter_links(node, splitter))
        if node.is_Add:
            yield find_exponent_link(node.args[1] / node.args[0], splitter)
        elif node.is_Mul:
            separable_factors = sp.Mul(
                *(factor for factor in node.args if not splitter.is_mixed(factor))
            )
            variables = (*splitter.left, *splitter.right)
            yield next(iter_links(separable_factors.as_independent(*variables)[1], splitter), None)


def _has_zeros_on_level_curves(
    expr: sp.Expr, link: DataParameterLink, section: LogDensitySection
) -> bool:
    if not section.splitter.is_mixed(expr) or isinstance(expr, sp.exp):
        return True
    if expr.is_Pow:
        return _has_zeros_on_level_curves(expr.base, link, section)
    if expr.is_Mul:
        return all(_has_zeros_on_level_curves(factor, link, section) for factor in expr.args)
    if not expr.is_Add:
        return _is_function_of(expr, link, section)
    first = expr.args[0]
    ratio = sp.Add(*(term / first for term in expr.args))
    return _is_function_of(ratio, link, section) and _has_zeros_on_level_curves(
        first, link, section
    )


def _is_function_of(expr: sp.Expr, link: DataParameterLink, section: LogDensitySection) -> bool:
    """Return whether `expr` and `link` have parallel gradients in x and θ, to 30 digits."""
    x, theta = section.sample.variable, section.theta
    sides = [
        compute_derivative(expr, a) * compute_derivative(link.expression, b)
        for a, b in ((x, theta), (theta, x))
    ]
    try:
        left, right = (evaluate_at_probes(side, section.test_points[-2:]) for side in sides)
    except UnevaluableError:
        return False
    return all(abs(a - b) <= 1e-30 * abs(a) for a, b in zip(left, right, strict=True))


def is_one_to_one(
    term: sp.Expr, sample: UnivariateSample, model: StatisticalModel, in_magnitude: bool = False
) -> bool:
    """Return whether `term` is monotone in x, for all values of the fixed parameters or for one.

    One value suffices, since analytic functions that differ there differ almost everywhere. With
    `in_magnitude`, `term` must also have constant sign.
    """
    x, assumptions = sample.variable, model.domain.make_strict()
    (test_point,) = build_parameter_probes(model, 1)
    endpoints = sp.Tuple(sample.family.low, sample.family.high)
    fixed_parameters = [p for p in model.parameters if not endpoints.has(p)]
    choices = [{p: test_point[p] for p in fixed_parameters}]
    for value in map(sp.Integer, (1, 2)):
        integer_values = {p: value for p in fixed_parameters if term.has(p)}
        if all(
            c.xreplace(test_point | integer_values) == sp.true
            for c in assumptions.conditions
            if c.has(*integer_values)
        ):
            choices.append(integer_values)
    forms = dict.fromkeys((term, *map(term.xreplace, choices)))
    if in_magnitude:
        forms = {
            e: None
            for e in forms
            if not assumptions.compute_signs(simplify(e, assumptions)) >= {-1, 1}
        }
    return any(
        find_monotonic_direction(e, x, assumptions)
        or find_monotonic_direction(1 / e, x, assumptions)
        for e in forms
    )
