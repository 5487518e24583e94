"""The displayed arguments for the distributions of sums, transformations and sums of squares."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Terms, Words, make_label
from symstat.algebra.functions import Law
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Observation, SampleMean, SampleProduct, SampleSum
from symstat.algebra.simplify import is_zero, simplify
from symstat.algebra.sums import split_sums
from symstat.calculus.pushforward import find_preimage, match_affine
from symstat.distributions.standard.base import StandardDistribution
from symstat.distributions.standard.transformed import TransformedVariable
from symstat.engine.step import Chain, Line, Sentence, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.support_display import format_support
from symstat.records import record
from symstat.theory.sampling_distributions.distribution import build_from_standard
from symstat.theory.sampling_distributions.gaussian import find_normal_response
from symstat.theory.sampling_distributions.statistics import (
    ObservationUnit,
    get_summary_sample,
    list_random_summaries,
)
from symstat.verification.numeric_equality import is_verified_identity

_INDEX = sp.Symbol("i", integer=True)
_IMAGINARY_UNIT = Words("i")


def index_observations(expr: sp.Expr, unit: ObservationUnit) -> sp.Expr:
    """Return `expr` at the observation of `unit`, or at the i-th if `unit` is a whole sample."""
    sample, position = unit
    index = _INDEX if position is None else position
    return expr.subs(
        {v: Observation(v, sample.observations, index) for v in sample.observations.variables}
    )


@record
class SumTerm:
    """A function, `variable`, of each observation of `unit`, with a standard `distribution`."""

    unit: ObservationUnit
    variable: sp.Expr
    distribution: StandardDistribution

    def describe(self, model: StatisticalModel) -> Sentence:
        """Return a clause that gives the distribution by name, or else by its density."""
        variable = index_observations(self.variable, self.unit)
        if (name := self.distribution.conventional_distribution) is not None:
            statement = make_relation(variable, "~", index_observations(name, self.unit))
            return make_sentence("{}", statement)
        standard = TransformedVariable(self.distribution.named_distribution)
        distribution = build_from_standard(standard, model)
        return make_sentence(
            "{} has, at {}, the {} {}",
            variable,
            distribution.variable,
            "mass" if distribution.discrete else "density",
            index_observations(distribution.density, self.unit),
        )


def build_pushforward_equation(
    source: Family,
    change: sp.Expr,
    image: Family,
    source_label: Callable[[sp.Expr], sp.Expr],
    image_label: sp.Expr,
    model: StatisticalModel,
) -> Chain | None:
    """Return f_T(t) = f(x(t))·|x′(t)| = the density of `image`, for T = `change`(X).

    Return None unless `change` is monotone and not affine, and the identity is verified.
    """
    if not (source.continuous and len(source.pieces) == len(image.pieces) == 1):
        return None
    x, t = sp.Dummy("x", **source.variable.assumptions0), image.variable
    source, change = source.subs({source.variable: x}), change.xreplace({source.variable: x})
    assumptions = model.assumptions.add_conditions(*source.support, *image.support)
    if match_affine(change, x, assumptions):
        return None
    side = find_monotonic_direction(change, x, assumptions)
    if not side or (inverse := find_preimage(change, x, t, assumptions)) is None:
        return None
    jacobian = simplify(side * inverse.diff(t), assumptions)
    density = source.density.xreplace({x: inverse}) * jacobian
    if not is_verified_identity(density, image.density, model.assumptions, image.support):
        return None
    substituted = Factors(source_label(inverse), jacobian)
    return make_equation(image_label, substituted, image.density, where=format_support(image))


def make_model_density_label(
    sample: UnivariateSample, model: StatisticalModel, point: sp.Expr
) -> sp.Expr:
    """Return f(`point`; θ), as the description of the model names the density of `sample`."""
    parameters = [theta for theta in model.parameters if theta in sample.family.free_symbols]
    subscripts = [sample.variable] if len(model.samples) > 1 else []
    return make_label("density", point, given=parameters, sub=subscripts)


def _name_transformed_term(term: SumTerm, model: StatisticalModel) -> tuple[sp.Expr, list[Line]]:
    """Return the notation for `term`, with the lines that derive its density if it is new."""
    sample = term.unit[0]
    indexed = index_observations(term.variable, term.unit)
    if term.variable == sample.variable or term.distribution.is_discrete:
        return indexed, []
    y = model.create_unique_symbol("y", "w", "v")
    if term.distribution.is_positive:
        y = sp.Symbol(y.name, positive=True)
    name = model.create_unique_symbol(y.name.upper())
    equation = build_pushforward_equation(
        sample.family,
        term.variable,
        term.distribution.build_family(y),
        lambda point: make_model_density_label(sample, model, point),
        make_label("density", y, sub=[name]),
        model,
    )
    if equation is None:
        return indexed, []
    definition = make_equation(name, term.variable)
    return name, [
        make_sentence("By a change of variable, {} has the density", definition),
        equation,
    ]


def explain_convolution(
    terms: Sequence[SumTerm],
    total: sp.Expr,
    distribution: StandardDistribution,
    model: StatisticalModel,
) -> tuple[list[Line], list[Line]]:
    """Return the generating function of each of `terms` and their product, that of `total`.

    The second list says that in one sentence, or is empty. The last line of each is a sentence that
    leads to the statement that `total` has `distribution`.
    """
    s = model.create_unique_symbol("s", "z")
    descriptions = [term.describe(model) for term in terms]
    if (product := _build_generating_function(distribution, s)) is None:
        text = (
            "Here {}. The generating functions of such Lagrangian distributions are powers of one "
            "function, so the exponents add, and Lagrange's inversion formula gives"
        )
        return [make_sentence(text, descriptions)], []
    kind, letter, base = "moment generating function", "M", sp.exp(s)
    if distribution.is_discrete:
        kind, letter, base = "probability generating function", "G", s
    elif not distribution.has_moment_generating_function:
        kind, letter, base = "characteristic function", "phi", sp.exp(_IMAGINARY_UNIT * s)

    def build_definition(variable: sp.Expr) -> sp.Expr:
        kernel = s**variable if base == s else sp.exp(base.args[0] * variable)
        return Expectation(kernel)

    functions = [_build_generating_function(term.distribution, s) for term in terms]
    (sample, position), first = terms[0].unit, terms[0]
    name = first.distribution.conventional_distribution
    lines: list[Line]
    brief: list[Line] = []
    if len(terms) == 1 and position is None and not sample.covariates:
        label = make_label(model.create_unique_symbol(letter, "H").name, s)
        variable, lines = _name_transformed_term(first, model)
        subject = variable if name is None else make_relation(variable, "~", name)
        if name is not None and distribution.conventional_distribution is not None:
            text = "Each {} has the {} {}, so the sum has {}, and"
            function = make_equation(label, functions[0])
            brief = [*lines, make_sentence(text, variable, kind, function, label**sample.size)]
        lines += [
            make_sentence("The {} of {} is", kind, subject),
            make_equation(label, build_definition(variable), functions[0]),
            make_sentence("By independence,"),
        ]
        factors = label**sample.size
    else:
        lines = [
            make_sentence(
                "Here {}. By independence, the {}s at {} multiply:", descriptions, kind, s
            )
        ]
        factors = Factors(*map(_multiply_over_unit, functions, (term.unit for term in terms)))
    lines.append(make_equation(build_definition(total), factors, product))
    if base.has(_IMAGINARY_UNIT):
        lines.append(make_sentence("where {} is the imaginary unit.", _IMAGINARY_UNIT))
        brief = []
    if (total_name := distribution.conventional_distribution) is None:
        return [*lines, make_sentence("Inverting this function gives")], brief
    return [*lines, make_sentence("This is the {} of {}, so", kind, total_name)], brief


def _build_generating_function(distribution: StandardDistribution, s: sp.Symbol) -> sp.Expr | None:
    function = distribution.build_generating_function(s)
    return None if function is None else function.xreplace({sp.I: _IMAGINARY_UNIT})


def _multiply_over_unit(function: sp.Expr, unit: ObservationUnit) -> sp.Expr:
    sample, position = unit
    if position is not None:
        return index_observations(function, unit)
    if sample.observations.is_varying(function):
        return SampleProduct(function, sample.observations)
    return Terms(function) ** sample.size


def explain_chi_squared(pivot: sp.Expr, df: sp.Expr, model: StatisticalModel) -> list[Line]:
    """Return the argument that the quadratic form `pivot` is χ² on `df` degrees of freedom.

    A sum of squares about the true means or the sample means gets its own argument.
    """
    expanded = split_sums(pivot)
    summaries = list_random_summaries(expanded, model)
    samples = list(dict.fromkeys(get_summary_sample(summary, model) for summary in summaries))
    size = sp.Add(*(sample.size for sample in samples))
    is_centered = df == size - len(samples) and not any(sample.covariates for sample in samples)
    errors, totals, between = [], [], []
    for sample in samples if df == size or is_centered else ():
        response = find_normal_response(sample, [expanded], model.assumptions)
        assert response is not None, "each sample in a Gaussian form has a normal response"
        error, observations = response.term - response.mean, sample.observations
        errors.append(index_observations(error / sp.sqrt(response.variance), (sample, None)))
        totals.append(SampleSum(error**2 / response.variance, observations))
        mean_error = SampleMean(response.term, observations) - response.mean
        between.append(sample.size * mean_error**2 / response.variance)
    components = [pivot, *(between if is_centered else [])]
    if not totals or not is_zero(
        split_sums(sp.Add(*components) - sp.Add(*totals)), model.assumptions
    ):
        text = (
            "In the standardized observations, {} is a quadratic form whose matrix is a projection "
            "of rank {}. By Cochran's theorem,"
        )
        return [make_sentence(text, pivot, df)]
    if not is_centered:
        text = "The variables {} are independent and standard normal. Adding their squares,"
        return [make_sentence(text, errors)]
    return [
        make_sentence("Split the sum of squares at the sample mean{}:", "s" * len(samples[1:2])),
        make_equation(Terms(*totals), Terms(*components)),
        make_sentence(
            "The left side is {}, and {} is {}. By Cochran's theorem the terms on the right are "
            "independent, and",
            Law("chi_squared", size),
            "each term after the first" if samples[1:] else "the last term",
            Law("chi_squared", sp.S.One),
        ),
    ]
