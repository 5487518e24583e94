"""The log-density of one observation as Σ ηⱼ(θ)Tⱼ(x) − A(θ) + log h(x), with the fewest terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log, expand_log, refine_branches
from symstat.algebra.separation_of_variables import SeparatedTerm, VariableSeparator
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.calculus.inequalities import make_bound_conditions
from symstat.engine.solver import DeclinedError
from symstat.models.atoms import list_atoms
from symstat.models.factor import Factor
from symstat.models.family import Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    build_support_probes,
    draw_unit_probes,
)
from symstat.probability.degenerate import split_by_parent_values
from symstat.probability.dependence import ComparisonDomain, express_in_basis
from symstat.records import record

MAX_CELLS = 16


@record
class Separation:
    """Inside the support, log f = Σ naturalⱼ·statisticsⱼ + mixed_terms − log_partition + log_base.

    No combination of the natural parameters is constant, nor of the statistics. `mixed_terms` is
    the sum of the terms in both x and θ that could not be separated: it is 0 in an exponential
    family. Covariates may appear everywhere but in `natural`.
    """

    natural: tuple[sp.Expr, ...]
    statistics: tuple[sp.Expr, ...]
    log_partition: sp.Expr
    log_base: sp.Expr
    mixed_terms: sp.Expr

    @property
    def exponent(self) -> sp.Expr:
        pairs = zip(self.natural, self.statistics, strict=True)
        return sp.Add(*(eta * statistic for eta, statistic in pairs))

    @property
    def log_density(self) -> sp.Expr:
        return self.exponent + self.mixed_terms - self.log_partition + self.log_base


def list_parametric_endpoints(sample: Factor, model: StatisticalModel) -> list[sp.Expr]:
    """Return the endpoints of the support's components that depend on a parameter."""
    pieces = [piece for piece in sample.family.pieces if piece.density != 0]
    endpoints = [pieces[0].low, pieces[-1].high]
    for left, right in pairwise(pieces):
        step = int(left.discrete and right.discrete)
        if left.discrete != right.discrete or sp.expand(right.low - left.high) != step:
            endpoints += [left.high, right.low]
    return [endpoint for endpoint in dict.fromkeys(endpoints) if model.has_parameter(endpoint)]


@lru_cache(maxsize=256)
def separate_log_density(sample: Factor, model: StatisticalModel) -> Separation:
    """Split the log-density of one unit of the index set of `sample`, with all its factors.

    A failure, which leaves `mixed_terms` nonzero, proves nothing.
    """
    if model.indexed_parameters:
        raise DeclinedError(
            "the natural parameter has a component for each {}", model.indexed_parameters
        )
    assumptions = model.domain.make_strict()
    separator = VariableSeparator(model.parameters, sample.observations.variables, assumptions)
    if not isinstance(sample, UnivariateSample):
        logarithms = {
            f: compute_log(refine_branches(f.likelihood_term, assumptions), assumptions)
            for f in model.get_factors(sample.index_set)
        }
        joint = sp.Add(*(split_by_parent_values(log, f, model) for f, log in logarithms.items()))
        return _reduce_to_minimal_form(separator.collect_terms(joint), (), sample, model)
    attempts = []
    for log_density, pieces in _iter_log_densities(sample, model, assumptions):
        attempts.append((_list_separated_terms(log_density, separator, sample.variable), pieces))
        if not any(
            part.mixed != 1 and part.product.has(sample.variable) for part in attempts[-1][0]
        ):
            return _reduce_to_minimal_form(*attempts[-1], sample, model)
    return _reduce_to_minimal_form(*attempts[0], sample, model)


def _list_separated_terms(
    log_density: sp.Expr, separator: VariableSeparator, x: sp.Symbol
) -> list[SeparatedTerm]:
    """Return the terms, summing those with one mixed factor if `x` cancels, as in x + (1 − x)."""
    parts = separator.collect_terms(log_density)
    for mixed in dict.fromkeys(part.mixed for part in parts if part.mixed != 1):
        weight = sp.expand_mul(sp.Add(*(p.left * p.right for p in parts if p.mixed == mixed)))
        if not weight.has(x):
            parts = [p for p in parts if p.mixed != mixed] + [SeparatedTerm(weight, mixed=mixed)]
    return [part for part in parts if part.left != 0]


def _iter_log_densities(
    sample: Factor, model: StatisticalModel, assumptions: Assumptions
) -> Iterator[tuple[sp.Expr, Sequence[Piece]]]:
    """Yield log f as one formula, then piece by piece, then point by point."""
    family = sample.family
    breakpoints = [piece.high for piece in family.pieces[:-1]]
    by_pieces = bool(breakpoints) and not any(map(model.has_parameter, breakpoints))
    if not (by_pieces and family.density.has(sp.Piecewise, Indicator)):
        log_density = compute_log(refine_branches(family.density, assumptions), assumptions)
        yield log_density, ()
        if len(logs := log_density.atoms(sp.log)) > 1 and not family.density.has(sp.Piecewise):
            factored_logs = {
                log: compute_log(sp.factor_terms(sp.together(log.args[0])), assumptions)
                for log in logs
            }
            yield log_density.xreplace(factored_logs), ()
    for pieces in (family.pieces if by_pieces else (), list_support_cells(sample)):
        if pieces := [piece for piece in pieces if piece.density != 0]:
            yield _build_piecewise_log_density(pieces, sample, assumptions), pieces


def _build_piecewise_log_density(
    pieces: Sequence[Piece], sample: Factor, assumptions: Assumptions
) -> sp.Expr:
    """Return Σ I(piece)·log f. Atoms beside a single interval become corrections to its formula."""
    x, logs = sample.variable, {}
    for piece in pieces:
        local_assumptions = (
            assumptions
            if piece.is_point
            else assumptions.add_conditions(*_make_piece_conditions(piece, x))
        )
        density = piece.density.xreplace({x: piece.low}) if piece.is_point else piece.density
        logs[piece] = compute_log(refine_branches(density, local_assumptions), local_assumptions)
    intervals = [piece for piece in pieces if not piece.is_point]
    if len(intervals) == 1:
        main = logs[intervals[0]]
        jumps = {p: logs[p] - main.xreplace({x: p.low}) for p in pieces if p.is_point}
        if all(assumptions.decide(sp.Le(intervals[0].low - 1, p.low)) for p in jumps) and not any(
            jump.has(sp.zoo, sp.oo, -sp.oo, sp.nan, sp.I) for jump in jumps.values()
        ):
            return main + sp.Add(
                *(_make_piece_indicator(p, sample) * jump for p, jump in jumps.items())
            )
    return sp.Add(*(_make_piece_indicator(piece, sample) * log for piece, log in logs.items()))


def list_support_cells(sample: Factor) -> list[Piece]:
    """Return the points of a small, fixed, finite support with their probabilities; else []."""
    atoms = list_atoms(sample.family, MAX_CELLS) or []
    if not all(point.is_number for point, _ in atoms):
        return []
    return [Piece(mass, point, point, True) for point, mass in atoms if mass != 0]


def find_point_mass(sample: Factor, point: sp.Expr, model: StatisticalModel) -> sp.Expr | None:
    """Return the probability of `point`, if the assumptions decide which piece contains it."""
    for piece in sample.family.pieces:
        if model.assumptions.decide(sp.And(piece.low <= point, point <= piece.high)):
            return simplify(
                sp.expand_func(piece.density.subs(sample.variable, point)), model.assumptions
            )
    return None


def _make_piece_conditions(piece: Piece, x: sp.Symbol) -> tuple[sp.Basic, ...]:
    return make_bound_conditions(x, piece.low, piece.high, piece.discrete)


def _make_piece_indicator(piece: Piece, sample: Factor) -> sp.Expr:
    """Return the indicator of `piece`, without the conditions that the support implies."""
    x, family = sample.variable, sample.family
    if piece.is_point:
        return Indicator(sp.Eq(x, piece.low, evaluate=False))
    implied = [family.low] * (piece == family.pieces[0]) + [family.high] * (
        piece == family.pieces[-1]
    )
    return Indicator(sp.And(*(c for c in _make_piece_conditions(piece, x) if c.rhs not in implied)))


def _list_indicator_cases(pieces: Sequence[Piece], sample: Factor) -> list[dict[sp.Basic, sp.Expr]]:
    """Return, for each piece, the values of the indicators on it, and of x if it is a point."""
    return [
        {_make_piece_indicator(other, sample): sp.Integer(other == piece) for other in pieces}
        | ({sample.variable: piece.low} if piece.is_point else {})
        for piece in pieces
    ]


def _reduce_to_minimal_form(
    parts: Sequence[SeparatedTerm], pieces: Sequence[Piece], sample: Factor, model: StatisticalModel
) -> Separation:
    # An atom at an endpoint of the support must keep its indicator.
    x, assumptions = (
        sample.variable,
        model.assumptions.make_strict().add_conditions(*sample.family.support),
    )
    assumptions = (
        assumptions if sample.family.discrete and not x.is_integer else model.domain.make_strict()
    )
    random = sample.index_set.get_symbols("observed", "lag")
    mixed_terms = sp.Add(*(p.product for p in parts if p.mixed != 1 and p.product.has(*random)))
    separable = [p for p in parts if p.mixed == 1 or not p.product.has(*random)]
    pairs, partition, base = [], sp.S.Zero, sp.S.Zero
    for part in separable:
        if not model.has_parameter(part.product):
            base += part.product
        elif not part.product.has(*random):
            partition -= part.product
        else:
            # What varies only with a covariate belongs to the log-partition function.
            fixed, varying = (
                part.right.as_independent(*random) if sample.covariates else (0, part.right)
            )
            split = part.right.is_Add and fixed != 0
            partition -= part.left * fixed if split else 0
            pairs.append((part.left, varying if split else part.right))
    cases = _list_indicator_cases(
        pieces or (list_support_cells(sample) if len(random) == 1 else ()), sample
    )
    pairs, constant = _reduce_statistics(pairs, cases, sample, model)
    pairs, parameter_free = reduce_natural_parameters(pairs, model)
    partition, base = (
        partition - constant,
        base + _remove_indicators(parameter_free, cases, assumptions),
    )
    natural, statistics = [], []
    for eta, statistic in pairs:
        merged = _remove_indicators(statistic, cases, assumptions, x) if pieces else statistic
        shift, scale, statistic = _normalize_statistic(merged, sample, assumptions, bool(pieces))
        # The second pass simplifies inside a logarithm that the first created.
        natural.append(simplify(simplify(eta * scale, model.assumptions), model.assumptions))
        statistics.append(statistic)
        partition -= eta * shift
    order = sorted(range(len(natural)), key=lambda k: _get_parameter_sort_key(natural[k], model))
    natural, statistics = ([components[k] for k in order] for components in (natural, statistics))
    number, partition = expand_log(partition, assumptions).as_independent(
        *model.parameters, as_Add=True
    )
    base = _remove_indicators(base, cases, assumptions) if pieces else base
    partition = simplify(partition, model.assumptions)
    return Separation(tuple(natural), tuple(statistics), partition, base - number, mixed_terms)


def _get_parameter_sort_key(eta: sp.Expr, model: StatisticalModel) -> list[bool]:
    """Return a key that sorts natural parameters by the model parameters that they contain."""
    return [not eta.has(theta) for theta in model.parameters]


ExpressionPairs = list[tuple[sp.Expr, sp.Expr]]


def _reduce_statistics(
    pairs: ExpressionPairs,
    cases: Sequence[dict[sp.Basic, sp.Expr]],
    sample: Factor,
    model: StatisticalModel,
) -> tuple[ExpressionPairs, sp.Expr]:
    """Remove each statistic that is affine in the others on the support.

    Return the remaining pairs and the constant term.
    """
    if not pairs:
        return [], sp.S.Zero
    x = sample.variable
    pairs = sorted(
        pairs, key=lambda pair: (_rank_statistic(pair[1], x), sp.default_sort_key(pair[1]))
    )
    parameter_point = max(
        build_parameter_probes(model, 4), key=lambda point: _compute_support_width(sample, point)
    )
    draw_probes = build_support_probes if isinstance(sample, UnivariateSample) else draw_unit_probes
    probes = [
        parameter_point | probe
        for probe in draw_probes(sample, model, parameter_point, len(pairs) + 4)
    ]
    variables = sample.observations.variables
    domain = ComparisonDomain(variables, model.domain.make_strict(), probes, cases or ({},))
    return _eliminate_dependent_terms(pairs, domain)


def _compute_support_width(sample: Factor, point: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    width = (sample.family.high - sample.family.low).xreplace(point)
    return width if width.is_number else sp.S.Zero


def _rank_statistic(statistic: sp.Expr, x: sp.Symbol) -> tuple[float, float]:
    """Return a sort key under which the last cell is eliminated, as in the usual log(pⱼ/pₖ)."""
    if isinstance(statistic, Indicator) and statistic.condition.func is sp.Eq:
        point = statistic.condition.rhs
        return 0, float(point) if point.is_number else 0
    return compute_cost(statistic), 0


def reduce_natural_parameters(
    pairs: ExpressionPairs, model: StatisticalModel
) -> tuple[ExpressionPairs, sp.Expr]:
    """Merge the terms of Σ ηⱼTⱼ whose ηⱼ is affine in the others.

    Return the remaining pairs and the part free of θ.
    """
    if not pairs:
        return [], sp.S.Zero
    order = sorted(range(len(pairs)), key=lambda k: compute_cost(pairs[k][0]))
    domain = ComparisonDomain(
        model.parameters, model.assumptions, build_parameter_probes(model, len(pairs) + 4)
    )
    kept, constant = _eliminate_dependent_terms([pairs[k][::-1] for k in order], domain)
    original_order = [eta for eta, _ in pairs]
    return sorted(
        ((eta, t) for t, eta in kept), key=lambda pair: original_order.index(pair[0])
    ), constant


def _eliminate_dependent_terms(
    pairs: ExpressionPairs, domain: ComparisonDomain
) -> tuple[ExpressionPairs, sp.Expr]:
    """Rewrite Σ cⱼgⱼ over `pairs` (cⱼ, gⱼ) on a basis of the gⱼ whose first element is 1."""
    weights, functions = zip((sp.S.Zero, sp.S.One), *pairs, strict=True)
    totals = [sp.S.Zero] * len(functions)
    for weight, coefficients in zip(weights, express_in_basis(functions, domain), strict=True):
        for k, coefficient in coefficients.items():
            totals[k] += weight * coefficient
    kept = [pair for pair in list(zip(totals, functions, strict=True))[1:] if pair[0] != 0]
    return kept, totals[0]


def _remove_indicators(
    expr: sp.Expr,
    cases: Sequence[dict[sp.Basic, sp.Expr]],
    assumptions: Assumptions,
    x: sp.Symbol | None = None,
) -> sp.Expr:
    """Return a formula for `expr` without the indicators, if one is valid in all `cases`."""
    if not cases or not expr.has(Indicator):
        return expr
    values = [expr.xreplace(case) for case in cases]
    candidates = list(dict.fromkeys(values))
    if x is not None and len(cases) > 1 and x in cases[0] and x in cases[1]:
        rate = (values[1] - values[0]) / (cases[1][x] - cases[0][x])
        candidates.append(sp.expand(values[0] + rate * (x - cases[0][x])))
    if x is not None:
        candidates += [sp.Abs(x), -sp.Abs(x)]
    for candidate in candidates:
        on_pieces = zip(cases, values, strict=True)
        if all(
            _are_equal_in_case(case, candidate, value, assumptions) for case, value in on_pieces
        ):
            return candidate
    return expr


def _are_equal_in_case(
    case: dict[sp.Basic, sp.Expr], a: sp.Expr, b: sp.Expr, assumptions: Assumptions
) -> bool:
    active_conditions = [
        k.condition for k, v in case.items() if isinstance(k, Indicator) and v == 1
    ]
    local_assumptions = assumptions.add_conditions(
        *(condition for condition in active_conditions if condition.func is not sp.Eq)
    )
    return is_zero(a.xreplace(case) - b, local_assumptions)


def _normalize_statistic(
    statistic: sp.Expr, sample: Factor, assumptions: Assumptions, should_center: bool
) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """Return (shift, scale, T) with `statistic` = shift + scale·T and T in conventional form."""
    variables = sample.observations.variables
    shift = sp.S.Zero
    if statistic.is_Add:
        fixed, varying = statistic.as_independent(*variables, as_Add=True)
        if should_center or varying.as_independent(*variables, as_Add=False)[1] in variables:
            shift, statistic = fixed, varying
        statistic = simplify(statistic, assumptions)
    scale, statistic = sp.factor_terms(statistic).as_independent(*variables, as_Add=False)
    if (
        statistic.is_Add
        and statistic.could_extract_minus_sign()
        and not assumptions.is_positive(statistic)
    ):
        return shift, -scale, -statistic
    return shift, scale, statistic
