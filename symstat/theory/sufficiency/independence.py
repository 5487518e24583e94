"""Proofs that no statistic of fixed dimension is sufficient, from each observation's signature.

One parameter varies and the others are fixed. The functions θ ↦ log f(x; θ), for observations that
differ in some u(x), are shown to be linearly independent: by a breakpoint or a singular point that
moves with x, or by the independence of exponentials and powers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.normal_form import rewrite_as_gammas
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.simplify import compute_cost, is_zero
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.separation import separate_log_density
from symstat.theory.sufficiency.breakpoints import (
    find_endpoint_signature,
    iter_breakpoint_signatures,
)
from symstat.theory.sufficiency.growth import find_growth_signature, find_power_series_signature
from symstat.theory.sufficiency.likelihood_signature import LikelihoodSignature, LogDensitySection
from symstat.theory.sufficiency.singular_points import (
    find_explicit_link,
    find_polynomial_signature,
    find_singular_nodes,
    find_singularity_signature,
)


def iter_signatures(
    sample: UnivariateSample, model: StatisticalModel
) -> Iterator[LikelihoodSignature]:
    """Yield the likelihood signatures of `sample`, simplest first."""
    if separate_log_density(sample, model).mixed_terms == 0 or model.space.is_constrained():
        return
    family = sample.family
    yield from (signatures := list(iter_breakpoint_signatures(sample, model)))
    intervals = [p for p in family.pieces if not p.is_point and p.density != 0]
    if signatures or not intervals or any(model.has_parameter(p.high) for p in family.pieces[:-1]):
        return
    piece = _merge_pieces(intervals, family, model)
    covers_support = piece is not None and len(family.pieces) - len(intervals) <= 1
    piece = piece or intervals[0]
    sections = _build_sections(piece, sample, model)
    for section in sorted(sections.values(), key=_compute_section_cost):
        if signature := (
            find_singularity_signature
            if find_singular_nodes(section)
            else find_power_series_signature
        )(section):
            yield signature if covers_support else replace(signature, identified_term=None)
    real_parameters = [theta for theta in sections if not theta.is_integer]
    strategies = (find_endpoint_signature, find_growth_signature)
    for theta in real_parameters if covers_support else ():
        yield from filter(None, (strategy(sections[theta]) for strategy in strategies))
    for theta in real_parameters if family.continuous and not sample.covariates else ():
        piece_sections = [_build_sections(piece, sample, model).get(theta) for piece in intervals]
        if all(piece_sections) and (
            signature := find_polynomial_signature(list(filter(None, piece_sections)))
        ):
            yield signature


def _merge_pieces(
    intervals: Sequence[Piece], family: Family, model: StatisticalModel
) -> Piece | None:
    """Return the last of `intervals` with a density that is valid on all of them, or None."""
    x, last = family.variable, intervals[-1]
    if len(intervals) == 1:
        return last
    if not family.density.has(sp.Piecewise, Indicator):
        return replace(last, density=family.density)
    mirrored = last.density.subs(x, 2 * last.low - x)
    if len(intervals) == 2 and is_zero(mirrored - intervals[0].density, model.assumptions):
        return replace(last, density=last.density.subs(x, last.low + sp.Abs(x - last.low)))
    return None


@lru_cache(maxsize=64)
def _build_sections(
    piece: Piece, sample: UnivariateSample, model: StatisticalModel
) -> dict[sp.Symbol, LogDensitySection]:
    """Return a section for each parameter in which the log-density is analytic and mixed with x."""
    assumptions = model.domain.make_strict()
    log_density = _expand_log_gammas(
        compute_log(refine_branches(piece.density, assumptions), assumptions)
    )
    sections = (
        LogDensitySection(log_density, theta, piece, sample, model) for theta in model.parameters
    )
    usable = (s for s in sections if not s.theta.is_integer or _is_rational_ratio(s))
    return {section.theta: section for section in usable if section.is_analytic}


def _compute_section_cost(section: LogDensitySection) -> tuple[int, float]:
    if not find_singular_nodes(section):
        return 0, sum(compute_cost(part.mixed) for part in section.parts)
    link = find_explicit_link(section)
    return (
        (2, len(section.nodes)) if link is None else (int(link.is_product), compute_cost(link.data))
    )


def _expand_log_gammas(log_density: sp.Expr) -> sp.Expr:
    def expand_logarithm(argument: sp.Expr) -> sp.Expr:
        if not isinstance(argument, sp.gamma | sp.factorial | sp.binomial | sp.beta):
            return sp.log(argument)
        powers = rewrite_as_gammas(argument).as_powers_dict().items()
        return sp.Add(*(k * (sp.loggamma(*g.args) if g.args else sp.log(g)) for g, k in powers))

    return log_density.replace(sp.log, expand_logarithm)


def _is_rational_ratio(section: LogDensitySection) -> bool:
    """Return whether the likelihood ratio is rational, so that unboundedly many integers determine
    it.
    """
    has_simple_nodes = all(
        isinstance(node, sp.Add | sp.Mul | sp.log | sp.loggamma) for node in section.nodes
    )
    unbounded = section.model.assumptions.compute_bounds(section.theta).high == sp.oo
    return bool(section.sample.family.discrete and unbounded and has_simple_nodes)
