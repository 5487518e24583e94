"""Likelihood signatures without singular points: exponentials and power series in a parameter."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.functions import Phi
from symstat.algebra.simplify import simplify
from symstat.engine.step import make_sentence
from symstat.theory.sufficiency.likelihood_signature import (
    LikelihoodSignature,
    LogDensitySection,
    make_log_density_label,
)
from symstat.theory.sufficiency.links import (
    DataParameterLink,
    find_common_link,
    find_exponent_link,
    iter_links,
)

_ENTIRE_FUNCTIONS = (
    sp.Add,
    sp.Mul,
    sp.Pow,
    sp.exp,
    sp.sinh,
    sp.cosh,
    sp.erf,
    sp.erfc,
    Phi,
    sp.sin,
    sp.cos,
)


def find_power_series_signature(section: LogDensitySection) -> LikelihoodSignature | None:
    """Return a signature for entire, non-polynomial functions of one product a(θ)u(x), or None."""
    if not all(isinstance(node, _ENTIRE_FUNCTIONS) for node in section.nodes):
        return None
    splitter, terms = section.splitter, [part.mixed for part in section.parts]
    links = [find_exponent_link(term, splitter) for term in terms]
    exponential = None not in links and len(set(links)) == 1
    if None in links:
        links = [link for term in terms for link in iter_links(term, splitter)]
    link = find_common_link(links, splitter)
    if link is None or not link.is_product:
        return None
    explanation = (
        "As a function of {}, {} contains the exponential {}, and exponentials whose rates {} "
        "differ are linearly independent."
        if exponential
        else (
            "As a function of {}, {} contains {}, whose power series has infinitely many powers "
            "of {}, and those are linearly independent."
        )
    )
    displayed = (
        make_log_density_label(section.sample, section.model),
        terms[0],
        simplify(link.data, splitter.assumptions),
    )
    return LikelihoodSignature(
        section.theta,
        link.data,
        make_sentence(explanation, section.theta, *displayed),
        not exponential,
    )


def find_growth_signature(section: LogDensitySection) -> LikelihoodSignature | None:
    """Return a signature if e^(θu(x)) dominates rational functions and logarithms of exponential
    sums.
    """
    theta, splitter = section.theta, section.splitter
    parts = [p for p in splitter.collect_terms(section.log_density) if splitter.is_mixed(p.product)]
    dominant_parts = [
        part
        for part in parts
        if part.mixed != 1 and not _is_log_of_exponential_sum(part.mixed, theta)
    ]
    if len(dominant_parts) != 1 or not all(part.left.is_rational_function(theta) for part in parts):
        return None
    link: DataParameterLink | None = find_exponent_link(dominant_parts[0].mixed, splitter)
    if link is None or link.parameter.diff(theta).has(theta):
        return None
    monotonicity = splitter.assumptions.find_sign(link.data * link.parameter.diff(theta))
    if not monotonicity or not splitter.assumptions.is_nonzero(dominant_parts[0].right):
        return None
    argument = make_sentence(
        "Continue {} as a function of {} toward {}. The term {} dominates all the other terms "
        "that depend on the observation, with a growth rate that {} determines, and terms of "
        "different rates cannot cancel.",
        make_log_density_label(section.sample, section.model),
        theta,
        monotonicity * sp.oo,
        dominant_parts[0].product,
        link.data,
    )
    return LikelihoodSignature(theta, link.data, argument)


def _is_log_of_exponential_sum(term: sp.Expr, theta: sp.Symbol) -> bool:
    """Return whether `term` is the logarithm of a rational function of θ and exponentials linear in
    θ.
    """
    if not isinstance(term, sp.log):
        return False
    linear = {e: sp.Dummy() for e in term.atoms(sp.exp) if e.exp.diff(theta, 2) == 0}
    return bool(term.args[0].xreplace(linear).is_rational_function(theta, *linear.values()))
