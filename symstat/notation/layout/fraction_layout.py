"""Which factors go above a fraction bar or beside it, and which operands need no brackets."""

from __future__ import annotations

from symstat.notation.layout import tree
from symstat.notation.layout.layout_nodes import BareApplication, HorizontalBox, LargeOperator
from symstat.notation.layout.tree import FunctionCall, Name, Node, Number


def needs_leading_space(node: Node) -> bool:
    """Return whether a shaped term needs a space after its Σ: Σ log xᵢ, but Σxᵢ² and Σ(xᵢ − μ)²."""
    if isinstance(node, tree.Product):
        return not all(isinstance(factor, Name) for factor in node.factors)
    return isinstance(
        node,
        BareApplication | LargeOperator | HorizontalBox | FunctionCall | tree.Fraction | Number,
    )


def is_simple_sample_sum(node: Node) -> bool:
    return (
        isinstance(node, tree.StatisticNode)
        and node.function_name in ("sum", "operator_sum")
        and isinstance(node.term, Name)
    )


def is_short_denominator(node: Node) -> bool:
    """Return whether `node`, such as Σxᵢ or log x, can follow a slash without brackets."""
    match node:
        case tree.StatisticNode(_, term):
            return not isinstance(term, tree.Product | tree.Fraction)
    return isinstance(node, FunctionCall)


def split_numerator(numerator: Node, denominator: Node) -> tuple[Node, tuple[Node, ...]]:
    """Return the factors that stay above the bar and those that follow it, as in (1/n) Σxᵢ."""
    factors = tree.list_factors(numerator)
    if _is_share_of_sum(numerator, denominator):
        return numerator, ()
    is_ratio_of_sums = any(
        isinstance(part, tree.StatisticNode | tree.Binder) for part in denominator.walk()
    )
    for index, factor in enumerate(factors):
        before, after = factors[:index], factors[index:]
        if (
            _should_follow_fraction(factor, denominator, is_ratio_of_sums)
            or _is_kernel_start(after, denominator)
            or (_is_scaled_statistic(before, after, denominator) and not is_ratio_of_sums)
        ):
            return tree.make_product(*before), after
    return numerator, ()


def _is_share_of_sum(numerator: Node, denominator: Node) -> bool:
    """Return whether the fraction is a/(a + b + …), as in Bayes' theorem."""
    return isinstance(denominator, tree.Sum) and (False, numerator) in denominator.terms


def _is_scaled_statistic(
    before: tuple[Node, ...], after: tuple[Node, ...], denominator: Node
) -> bool:
    """Return whether the factors are a statistic times a ratio in one symbol, as (n + 1)/n is."""
    match before, after:
        case (tree.Sum() as factor, *_), (tree.StatisticNode() | tree.Power(tree.StatisticNode()),):
            names = {part for part in factor.walk() if isinstance(part, Name)}
            is_quantile = (
                isinstance(denominator, FunctionCall) and denominator.name == "critical_value"
            )
            return not (_is_observed(factor) or is_quantile or names.isdisjoint(denominator.walk()))
    return False


def _is_observed(node: Node) -> bool:
    return any(isinstance(part, Name) and part.observed for part in node.walk())


def _is_kernel_start(factors: tuple[Node, ...], denominator: Node) -> bool:
    """Return whether `factors` are the kernel that follows a constant: β^α/Γ(α) · x^(α−1)
    e^(−βx).
    """
    powers = (
        factor
        for factor in factors
        if (isinstance(factor, tree.Power) and not isinstance(factor.exponent, Number))
        or (isinstance(factor, FunctionCall) and factor.name == "exp")
    )
    return (
        _is_observed(factors[0])
        and any(map(_is_observed, powers))
        and not _is_observed(denominator)
        and tree.count_leaves(tree.Product(factors)) > 3
    )


def _should_follow_fraction(factor: Node, denominator: Node, is_ratio_of_sums: bool) -> bool:
    match factor:
        case FunctionCall("I", _):
            return not (isinstance(denominator, FunctionCall) and denominator.name == "I")
        case tree.Cases() | tree.Matrix():
            return True
        case tree.StatisticNode("sum" | "operator_sum" | "prod") | tree.Binder():
            return not is_ratio_of_sums
        case FunctionCall("exp", (exponent,)):
            return not can_be_superscript(exponent)
        case FunctionCall("log", _):
            return isinstance(denominator, Number)
    return False


def can_be_superscript(node: Node) -> bool:
    if tree.count_leaves(node) > 5:
        return False
    return not any(
        isinstance(part, tree.Binder)
        or (
            isinstance(part, tree.StatisticNode)
            and part.function_name in ("sum", "operator_sum", "prod")
        )
        or (isinstance(part, FunctionCall) and part.name in ("exp", "log"))
        or (isinstance(part, tree.Power) and not isinstance(part.base, Name))
        or (isinstance(part, tree.Fraction) and tree.count_leaves(part.denominator) > 1)
        for part in node.walk()
    )
