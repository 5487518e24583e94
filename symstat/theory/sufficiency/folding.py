"""From a likelihood signature to the minimal statistic: x itself, or |x − c|."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.refine import compute_log, expand_log, refine_branches
from symstat.algebra.sample import SampleSum
from symstat.algebra.separation_of_variables import VariableSeparator
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.step import Line, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import (
    build_parameter_probes,
    build_support_probes,
    compute_rank,
    evaluate_at_probes,
)
from symstat.probability.separation import list_parametric_endpoints, separate_log_density
from symstat.records import record
from symstat.theory.sufficiency.likelihood_signature import LikelihoodSignature
from symstat.theory.sufficiency.links import is_one_to_one, split_into_products


@record
class MinimalTerm:
    """The sorted values of `term` are minimal. With `determines_density`, the density is a function
    of it.

    On the integers they may also need the sample sums of the terms in `sums`.
    """

    term: sp.Expr
    argument: tuple[Line, ...]
    determines_density: bool = True
    sums: tuple[sp.Expr, ...] = ()


def find_minimal_term(
    signature: LikelihoodSignature, sample: UnivariateSample, model: StatisticalModel
) -> MinimalTerm | None:
    """Return the function of one observation whose sorted values are minimal, or None if
    unproved.
    """
    if signature.identified_term is None:
        return None
    x, assumptions = sample.variable, model.domain.make_strict()
    signature_term = refine_branches(signature.identified_term, assumptions)
    has_parameter = model.has_parameter(signature_term.as_independent(x, as_Add=False)[1])
    is_sign_ambiguous = signature.up_to_sign and not (
        assumptions.is_nonnegative(signature_term) or assumptions.is_nonpositive(signature_term)
    )
    identified_term = sp.Abs(signature_term) if is_sign_ambiguous else signature_term

    def build_argument(term: sp.Expr, *extra_lines: Line) -> tuple[Line, ...]:
        conclusion = (
            "So two samples whose likelihood ratio does not depend on {} contain the same values "
            "of {}, "
        )
        concluded = make_sentence(
            conclusion + "with the same multiplicities.", model.parameters, term
        )
        return (signature.argument, *signature.followup_lines, concluded, *extra_lines)

    if isinstance(signature.identified_term, sp.Min | sp.Max):
        return MinimalTerm(signature_term, build_argument(signature_term), determines_density=False)
    if is_one_to_one(signature_term, sample, model, in_magnitude=is_sign_ambiguous):
        return MinimalTerm(x, build_argument(x))
    if (
        has_parameter
        and not list_parametric_endpoints(sample, model)
        and (
            minimal_term := _find_term_for_unknown_center(signature, signature_term, sample, model)
        )
    ):
        return minimal_term
    for signed, reflection in _iter_reflections(identified_term, signature_term, x, model):
        magnitude = sp.Abs(signed)
        if _is_reflection_invariant(reflection, sample, model, with_base=True):
            return MinimalTerm(magnitude, build_argument(magnitude))
        if _is_reflection_invariant(reflection, sample, model, with_base=False):
            return MinimalTerm(magnitude, build_argument(magnitude), determines_density=False)
        if _has_asymmetric_ratio(reflection, sample, model):
            signs = make_sentence(
                "The density is analytic and changes with the sign of {}, so for almost every "
                "sample no change of signs makes the ratio constant in the parameters.",
                signed,
            )
            return MinimalTerm(x, build_argument(magnitude, signs))
        if sums := _list_asymmetric_statistics(reflection, sample, model):
            totals = [SampleSum(term, sample.observations) for term in sums]
            remainder_line = make_sentence(
                "What is then left of the ratio is that of an exponential family, and does not "
                "depend on the parameters if and only if the samples agree in {}.",
                totals,
            )
            return MinimalTerm(
                magnitude,
                build_argument(magnitude, remainder_line),
                determines_density=False,
                sums=sums,
            )
    term = sp.factor_terms(identified_term).as_independent(x, as_Add=False)[1]
    if not model.has_parameter(term) and _depends_only_on_term(term, sample, model):
        return MinimalTerm(term, build_argument(term), determines_density=False)
    return None


def _find_term_for_unknown_center(
    signature: LikelihoodSignature,
    signature_term: sp.Expr,
    sample: UnivariateSample,
    model: StatisticalModel,
) -> MinimalTerm | None:
    """Return x as the minimal term if distances from a center that varies with θ determine the
    sample.
    """
    x = sample.variable
    assumptions = model.domain.make_strict()
    varying = expand_log(signature_term, assumptions).as_independent(x, as_Add=False)[1]
    summands = VariableSeparator(model.parameters, (x,), assumptions).separate_sum(varying)
    if summands is None or not find_monotonic_direction(summands[1], x, assumptions):
        return None
    center = -summands[0]
    if not any(center.has(p) and not p.is_integer for p in model.parameters):
        return None
    explanation = make_sentence(
        "So two samples whose likelihood ratio does not depend on {} have the same distances of "
        "{} from {}, wherever that is, and therefore the same observations.",
        model.parameters,
        summands[1],
        center,
    )
    return MinimalTerm(x, (signature.argument, *signature.followup_lines, explanation))


def _depends_only_on_term(term: sp.Expr, sample: UnivariateSample, model: StatisticalModel) -> bool:
    family, x = sample.family, sample.variable
    if list_parametric_endpoints(sample, model) or family.density.has(sp.Piecewise, Indicator):
        return False
    part = separate_log_density(sample, model)
    if not (part.mixed_terms + part.exponent).subs(term, sp.Dummy()).has(x):
        return len(family.pieces) == 1
    # A mixture of two fixed densities depends on an observation through their ratio.
    assumptions = model.domain.make_strict()
    pairs = split_into_products(
        VariableSeparator(model.parameters, (x,), assumptions), family.density
    )
    if pairs is None or len(pairs) != 2:
        return False
    ratio = pairs[0][1] / pairs[1][1]
    return any(is_zero((term * ratio**power).diff(x), assumptions) for power in (1, -1))


def _iter_reflections(
    identified_term: sp.Expr, signature_term: sp.Expr, x: sp.Symbol, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each monotone w(x) with `identified_term` one-to-one in |w|, and the x′ with w(x′) =
    −w(x).
    """
    assumptions = model.domain.make_strict()
    inner = [node.args[0] for node in sp.ordered(identified_term.atoms(sp.Abs))]
    inner += [node.base for node in sp.ordered(identified_term.atoms(sp.Pow)) if node.exp.is_even]
    for candidate in dict.fromkeys((*inner, signature_term, x)):
        signed = candidate.as_independent(x, as_Add=False)[1]
        monotonicity = (
            find_monotonic_direction(signed, x, assumptions)
            if not model.has_parameter(signed)
            else None
        )
        value, magnitude = sp.Dummy(real=True), sp.Dummy(positive=True)
        inverse = find_roots(signed - value, x, Assumptions()) if monotonicity else None
        if not monotonicity or not inverse or len(inverse) > 1:
            continue
        right, left = (
            simplify(
                identified_term.subs(x, inverse[0].subs(value, side * magnitude)), model.assumptions
            )
            for side in (1, -1)
        )
        endpoints = [abs(signed.subs(x, endpoint)) for endpoint in _list_finite_endpoints(model, x)]
        magnitude_assumptions = model.assumptions.add_conditions(
            *(
                sp.Lt(magnitude, endpoint)
                for endpoint in endpoints[:1]
                if len(set(endpoints)) == 1 < len(endpoints)
            )
        )
        if is_zero(right - left, magnitude_assumptions) and find_monotonic_direction(
            right, magnitude, magnitude_assumptions
        ):
            yield monotonicity * signed, inverse[0].subs(value, -signed)


def _list_finite_endpoints(model: StatisticalModel, x: sp.Symbol) -> list[sp.Expr]:
    family = next(sample.family for sample in model.samples if sample.variable == x)
    return [endpoint for endpoint in (family.low, family.high) if not endpoint.is_infinite]


def _is_reflection_invariant(
    reflection: sp.Expr, sample: UnivariateSample, model: StatisticalModel, with_base: bool
) -> bool:
    """Return whether `reflection` preserves the density or, without `with_base`, its dependence on
    θ.
    """
    family, x, assumptions = sample.family, sample.variable, model.domain.make_strict()
    if list_parametric_endpoints(sample, model) and not is_zero(
        reflection.subs(x, family.low) - family.high, assumptions
    ):
        return False
    if len(family.pieces) == 2 and family.density.has(sp.Piecewise):
        left, right = family.pieces
        swapped = is_zero(reflection.subs(x, left.high) - right.low, assumptions)
        return swapped and is_zero(left.density.subs(x, reflection) - right.density, assumptions)
    log_density = compute_log(refine_branches(family.density, assumptions), assumptions)
    change = log_density - log_density.subs(x, reflection)
    if with_base:
        return is_zero(change, assumptions) or is_zero(
            family.density - family.density.subs(x, reflection), assumptions
        )
    real = not any(theta.is_integer for theta in model.parameters)
    return real and all(is_zero(change.diff(theta), assumptions) for theta in model.parameters)


def _list_asymmetric_statistics(
    reflection: sp.Expr, sample: UnivariateSample, model: StatisticalModel
) -> tuple[sp.Expr, ...]:
    """Return the natural statistics that `reflection` changes, on the integers and if nothing else
    changes.
    """
    family, x, assumptions = sample.family, sample.variable, model.domain.make_strict()
    part = separate_log_density(sample, model)
    if not family.discrete or len(model.samples) > 1 or list_parametric_endpoints(sample, model):
        return ()
    if not is_zero(part.mixed_terms - part.mixed_terms.subs(x, reflection), assumptions):
        return ()
    return tuple(t for t in part.statistics if not is_zero(t - t.subs(x, reflection), assumptions))


def _has_asymmetric_ratio(
    reflection: sp.Expr, sample: UnivariateSample, model: StatisticalModel
) -> bool:
    """Return whether `reflection` changes the likelihood ratio by an amount that varies with x."""
    family, x = sample.family, sample.variable
    if not family.continuous or len(family.pieces) > 1 or list_parametric_endpoints(sample, model):
        return False
    first, *others = build_parameter_probes(model, 3)
    test_points = build_support_probes(sample, model, first, 6)
    low, high = (endpoint.xreplace(first) for endpoint in (family.low, family.high))
    test_points = [p for p in test_points if low < reflection.xreplace(first | p) < high]
    ratio = family.density / family.density.subs(x, reflection)
    rows = [
        evaluate_at_probes(ratio, [at | test_point for test_point in test_points])
        for at in (first, *others)
    ]
    return compute_rank(rows) > 1
