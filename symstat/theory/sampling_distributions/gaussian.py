"""Linear and quadratic forms in normal observations, for any sample size.

A form is written in the errors. Beside each sample's sum of squares it uses only a few weighted
sums of them, so its matrix is a multiple of the identity off their span, and all that Cochran's and
Craig's theorems ask can be computed from their covariance matrix.
"""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.sample import Observation, SampleSum, Summary
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import split_sums
from symstat.distributions.recognition.transformed_variables import recognize_distribution
from symstat.distributions.standard.real_line import NormalDistribution
from symstat.distributions.standard.transformed import V
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.sampling_distributions.statistics import (
    get_summary_sample,
    is_random,
    list_random_summaries,
)


@record
class NormalResponse:
    """The function of an observation that is normal, with its mean and variance."""

    term: sp.Expr
    mean: sp.Expr
    variance: sp.Expr


def find_normal_response(
    sample: UnivariateSample, statistics: Sequence[sp.Expr], assumptions: Assumptions
) -> NormalResponse | None:
    """Return the observation if it is normal, or else a normal function of it that `statistics`
    use.
    """
    x = sample.variable
    if (
        not sample.family.continuous
        or len(sample.family.pieces) > 1
        or not sample.family.density.has(sp.exp)
    ):
        return None
    sample_summaries = [
        s for e in statistics for s in sp.ordered(e.atoms(Summary)) if x in s.term.free_symbols
    ]
    used = list_generators(
        *(s.term for s in sample_summaries),
        *(e.xreplace({s: s.term for s in sample_summaries}) for e in statistics),
    )
    for term in dict.fromkeys((x, *(g for g in used if x in g.free_symbols and not g.is_Pow))):
        standard = recognize_distribution(sample.family, term, assumptions)
        if (
            standard
            and isinstance(standard.distribution, NormalDistribution)
            and standard.value == V
        ):
            return NormalResponse(term, *standard.named_distribution.arguments)
    return None


@record
class GaussianForm:
    """constant + linear·Z + ZᵀBZ + Σ over samples of `squares` times the standardized sum of
    squares.

    Z are the weighted sums of errors, `gram` is their covariance matrix, and `action` is the
    quadratic part's matrix restricted to their span.
    """

    constant: sp.Expr
    linear: sp.Matrix
    squares: dict[UnivariateSample, sp.Expr]
    action: sp.Matrix
    trace: sp.Expr
    gram: sp.Matrix
    assumptions: Assumptions

    @property
    def is_linear(self) -> bool:
        return not self.squares and self.is_null(self.action)

    @property
    def variance(self) -> sp.Expr:
        """The variance of the linear part."""
        return self.compute_covariance(self)

    def compute_covariance(self, other: GaussianForm) -> sp.Expr:
        return simplify((self.linear.T * self.gram * other.linear)[0], self.assumptions)

    def is_null(self, vectors: sp.Matrix) -> bool:
        return all(is_zero(entry, self.assumptions) for entry in self.gram * vectors)

    def match_chi_squared(self) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr] | None:
        """Return the shift, scale, degrees of freedom and noncentrality, if the matrix is a scaled
        projection.
        """
        scales = list(self.squares.values())
        if not scales and is_zero(self.trace, self.assumptions):
            return None
        scale = (
            scales[0]
            if scales
            else simplify((self.action**2).trace() / self.trace, self.assumptions)
        )
        if not (
            all(is_zero(other - scale, self.assumptions) for other in scales)
            and self.is_null(self.action**2 - scale * self.action)
            and self.is_null(self.action * self.linear - scale * self.linear)
        ):
            return None
        distance = simplify(self.variance / (4 * scale**2), self.assumptions)
        shift = simplify(self.constant - scale * distance, self.assumptions)
        return shift, scale, simplify(self.trace / scale, self.assumptions), distance

    def _get_span(self) -> sp.Matrix:
        return self.linear if self.is_linear else self.action

    def is_orthogonal_to(self, other: GaussianForm) -> bool:
        """Return whether Craig's independence condition holds, if each form is linear or a scaled
        projection.
        """
        if self.is_linear:
            return (
                self.compute_covariance(other) == 0
                if other.is_linear
                else other.is_orthogonal_to(self)
            )
        are_disjoint = self.squares.keys().isdisjoint(other.squares)
        return are_disjoint and self.is_null(self.action * other._get_span())

    def contains(self, other: GaussianForm, scale: sp.Expr) -> bool:
        """Return whether `other` lies in the space onto which this form, divided by `scale`,
        projects.
        """
        span = other._get_span()
        return other.squares.keys() <= self.squares.keys() and self.is_null(
            self.action * span - scale * span
        )


def convert_to_gaussian_forms(
    statistics: Sequence[sp.Expr], model: StatisticalModel
) -> list[GaussianForm] | None:
    """Return `statistics` as polynomials of degree at most 2 in normal errors, or None if one is
    not.
    """
    split = [split_sums(statistic) for statistic in statistics]
    random_summaries = list_random_summaries(sp.Tuple(*split), model)
    if not random_summaries or not all(
        isinstance(summary, SampleSum | Observation) for summary in random_summaries
    ):
        return None
    responses = {}
    for sample in dict.fromkeys(get_summary_sample(summary, model) for summary in random_summaries):
        if (response := find_normal_response(sample, split, model.assumptions)) is None:
            return None
        responses[sample] = response
    centered = _express_in_errors(sp.Tuple(*split), responses, model)
    if centered is None:
        return None
    atoms = list_random_summaries(centered, model)
    sums = [
        a
        for a in atoms
        if not a.term.diff(a.observations.variables[0]).has(a.observations.variables[0])
    ]
    squares = {
        atom: _find_square_weight(atom, responses, model) for atom in atoms if atom not in sums
    }
    if None in squares.values():
        return None
    gram = sp.Matrix(
        len(sums),
        len(sums),
        lambda i, j: _compute_sum_covariance(sums[i], sums[j], responses, model),
    )
    forms = [_build_gaussian_form(expr, sums, squares, gram, model) for expr in centered]
    return [form for form in forms if form] if all(forms) else None


def _express_in_errors(
    statistics: sp.Tuple, responses: dict[UnivariateSample, NormalResponse], model: StatisticalModel
) -> sp.Tuple | None:
    """Rewrite `statistics` so that each sample's variable is the error of its normal response."""
    changes, error = {}, sp.Dummy()
    for summary in list_random_summaries(statistics, model):
        sample = get_summary_sample(summary, model)
        response, x = responses[sample], sample.variable
        if isinstance(summary, Observation):
            if sample.covariates or summary.term != x:
                return None
            changes[response.term.subs(x, summary)] = response.mean + summary
            continue
        term = summary.term.subs(response.term, error)
        if x in term.free_symbols or not term.is_polynomial(error):
            return None
        changes[summary] = summary.replace_term(term.subs(error, response.mean + x))
    untouched = statistics.xreplace({old: sp.Dummy() for old in changes})
    return None if is_random(untouched, model) else split_sums(statistics.xreplace(changes))


def _find_square_weight(
    atom: Summary, responses: dict[UnivariateSample, NormalResponse], model: StatisticalModel
) -> sp.Expr | None:
    sample = get_summary_sample(atom, model)
    weight = simplify(
        atom.term / sample.variable**2 * responses[sample].variance, model.assumptions
    )
    return None if sample.observations.is_varying(weight) else weight


def _compute_sum_covariance(
    a: Summary,
    b: Summary,
    responses: dict[UnivariateSample, NormalResponse],
    model: StatisticalModel,
) -> sp.Expr:
    sample = get_summary_sample(a, model)
    single = [atom.args[2] for atom in (a, b) if isinstance(atom, Observation)]
    if a.observations != b.observations or len(set(single)) == 2:
        return sp.S.Zero
    unit_covariance = a.term * b.term / sample.variable**2 * responses[sample].variance
    return (
        unit_covariance if single else split_sums(SampleSum(unit_covariance, sample.observations))
    )


def _build_gaussian_form(
    expr: sp.Expr,
    sums: list[Summary],
    squares: dict[Summary, sp.Expr | None],
    gram: sp.Matrix,
    model: StatisticalModel,
) -> GaussianForm | None:
    assumptions = model.assumptions
    names = {atom: sp.Dummy() for atom in (*sums, *squares)}
    expr, origin = expr.xreplace(names), dict.fromkeys(names.values(), sp.S.Zero)
    if not expr.is_polynomial(*origin):
        return None
    gradient = [expr.diff(names[atom]) for atom in sums]
    half = sp.Matrix(
        len(sums),
        len(sums),
        lambda i, j: simplify(gradient[i].diff(names[sums[j]]) / 2, assumptions),
    )
    weights: dict[UnivariateSample, sp.Expr] = {}
    for atom, weight in squares.items():
        if (total := simplify(expr.diff(names[atom]) * weight, assumptions)) != 0:
            weights[get_summary_sample(atom, model)] = total
    if any(entry.has(*origin) for entry in (*half, *weights.values())):
        return None
    diagonal = sp.diag(*(weights.get(get_summary_sample(atom, model), 0) for atom in sums))
    inner = half * gram
    trace = sp.Add(*(weight * sample.size for sample, weight in weights.items()), inner.trace())
    linear = sp.Matrix(
        len(sums),
        1,
        [simplify(derivative.xreplace(origin), assumptions) for derivative in gradient],
    )
    action = (diagonal + inner).applyfunc(lambda entry: simplify(entry, assumptions))
    constant = simplify(expr.xreplace(origin), assumptions)
    return GaussianForm(
        constant, linear, weights, action, simplify(trace, assumptions), gram, assumptions
    )
