"""The parameterization of each named distribution on which textbooks differ."""

from __future__ import annotations

from symstat.notation.layout import tree
from symstat.notation.layout.tree import Node
from symstat.render.blocks import Block
from symstat.render.page import Equation, Prose, join_phrases

# The meanings of the arguments, in the catalog's order.
ARGUMENT_NAMES = {
    "normal": ("mean", "variance"),
    "lognormal": ("mean", "variance of its logarithm"),
    "truncated_normal": ("mean", "variance before truncation", "lower", "upper endpoint"),
    "half_normal": ("scale",),
    "exponential": ("rate",),
    "shifted_exponential": ("lower endpoint", "rate"),
    "truncated_exponential": ("rate", "upper endpoint"),
    "gamma": ("shape", "rate"),
    "inverse_gamma": ("shape", "scale"),
    "generalized_gamma": ("scale", "shape", "power"),
    "nakagami": ("shape", "mean square"),
    "inverse_gaussian": ("mean", "shape"),
    "weibull": ("shape", "scale"),
    "frechet": ("shape", "scale"),
    "pareto": ("shape", "lower endpoint"),
    "lomax": ("shape", "scale"),
    "power": ("shape", "upper endpoint"),
    "log_logistic": ("scale", "shape"),
    "cauchy": ("location", "scale"),
    "half_cauchy": ("scale",),
    "laplace": ("location", "scale"),
    "logistic": ("location", "scale"),
    "gumbel": ("location", "scale"),
    "location_scale_t": ("degrees of freedom", "location", "scale"),
    "noncentral_t": ("degrees of freedom", "noncentrality"),
    "noncentral_chi_squared": ("degrees of freedom", "sum of squared means"),
    "noncentral_f": ("numerator", "denominator degrees of freedom", "sum of squared means"),
    "hypergeometric": ("population size", "number of successes in it", "number of draws"),
}
_SUPPORTS = {
    "geometric": "counts the failures before the first success",
    "shifted_geometric": "counts the trials up to and including the first success",
    "beta_geometric": "counts the failures before the first success",
    "negative_binomial": "counts the failures before a given number of successes",
    "beta_negative_binomial": "counts the failures before a given number of successes",
    "discrete_uniform": "starts at 1",
}
# With a last argument of 1, these read the same in every convention.
_UNIT_SCALE_FAMILIES = ("normal", "lognormal", "exponential", "gamma", "inverse_gamma")


def define_parameterization(node: Node) -> list[Prose]:
    """Return the clause that gives the convention of `node`, if it is an ambiguous distribution."""
    if not isinstance(node, tree.DistributionNode) or not node.arguments:
        return []
    if node.family in _SUPPORTS:
        return [(f"the {node.family.replace('_', ' ')} distribution {_SUPPORTS[node.family]}",)]
    if node.family in _UNIT_SCALE_FAMILIES and node.arguments[-1] == tree.ONE:
        return []
    if names := ARGUMENT_NAMES.get(node.family):
        listed = join_phrases([(f"the {name}",) for name in names])
        opening, verb = (
            ("the arguments of ", " are ") if names[1:] else ("the argument of ", " is ")
        )
        return [(opening, tree.DistributionNode(node.family, ()), verb, *listed)]
    return []


def is_density_equation(block: Block | None) -> bool:
    """Return whether `block` displays a density, which defines the distribution named before it."""
    return (
        isinstance(block, Equation)
        and isinstance(block.first, tree.Labeled)
        and block.first.name == "density"
    )
