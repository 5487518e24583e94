"""The likelihood ratio of two samples, as the Lehmann–Scheffé criterion displays it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleProduct, Summary
from symstat.algebra.simplify import compute_cost
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import ExponentialDecomposition
from symstat.probability.separation import list_parametric_endpoints
from symstat.theory.sufficiency.extremes import SupportConstraint

_MAX_KERNEL_COST = 40


def _create_second_sample(model: StatisticalModel) -> dict[sp.Symbol, sp.Symbol]:
    """Return, for each observed variable of `model`, a symbol for its value in a second sample."""
    renamed: dict[sp.Symbol, sp.Symbol] = {}
    for factor in model.factors:
        used_names = {symbol.name for symbol in renamed.values()}
        candidates = (*"yzvw", *(f"z{k}" for k in range(1, len(model.factors) + 1)))
        renamed[factor.variable] = model.create_unique_symbol(
            *(name for name in candidates if name not in used_names)
        )
    return renamed


def explain_likelihood_ratio(
    model: StatisticalModel,
    form: ExponentialDecomposition,
    constraints: Sequence[SupportConstraint],
    data_factor: sp.Expr,
) -> list[Line]:
    """Return the ratio f(x; θ)/f(y; θ), and the condition under which it does not depend on θ.

    `data_factor` is h(x) of the factorization. The normalizing constant cancels in the ratio.
    """
    renamed = _create_second_sample(model)
    samples = (tuple(renamed), tuple(renamed.values()))
    extremes = [constraint.minimal_statistic for constraint in constraints]
    factors = _list_exponential_factors(form, renamed)
    if any(summary.term.has(*renamed) for summary in data_factor.atoms(Summary)):
        name = model.create_unique_symbol("h", "H").name
        factors.insert(0, make_label(name, *samples[0]) / make_label(name, *samples[1]))
    for constraint, extreme in zip(constraints, extremes, strict=True):
        first, second = (
            Indicator(replace(constraint, statistic=statistic).condition)
            for statistic in (extreme, _rename_sample(extreme, renamed))
        )
        factors.append(first / second)
    numerator, denominator = (make_label("density", *s, given=model.parameters) for s in samples)
    equalities = [
        make_equation(statistic, _rename_sample(statistic, renamed))
        for statistic in (*form.totals, *extremes)
    ]
    reasons = []
    if constraints:
        reasons.append(make_sentence("the two likelihoods must be positive on the same set"))
    if len(form.natural) == 1:
        reasons.append(make_sentence("{} takes more than one value", form.natural[0]))
    elif form.natural:
        reasons.append(
            make_sentence("no nontrivial linear combination of {} is constant", form.natural)
        )
    conclusion = make_sentence(
        "Since {}, this ratio does not depend on {} if and only if {}.",
        *(reasons, model.parameters, equalities),
    )
    if len(form.natural) > 1 and not constraints:
        # This sentence also stands without the display of the ratio.
        conclusion = make_sentence(
            "Since {}, the likelihood ratio of two samples is constant if and only if they agree "
            "in each component of the statistic.",
            reasons,
        )
    return [
        make_sentence(
            "For two {} {},",
            "data sets" if len(renamed) > 1 else "samples",
            [s[0] if len(s) == 1 else sp.Tuple(*s) for s in samples],
        ),
        make_equation(
            numerator / denominator, Factors(*factors) if factors[1:] else factors[0], key=True
        ),
        conclusion,
    ]


def explain_product_ratio(model: StatisticalModel) -> list[Line]:
    """Return f(x; θ)/f(y; θ) as products over the observations, or [] if that is not one short
    formula.
    """
    sample = model.iid
    if sample is None or len(sample.family.pieces) > 1 or list_parametric_endpoints(sample, model):
        return []
    kernel = sample.family.density.as_independent(sample.variable, as_Add=False)[1]
    if compute_cost(kernel) > _MAX_KERNEL_COST:
        return []
    renamed = _create_second_sample(model)
    ((x, y),) = renamed.items()
    if all(f.is_Pow and f.exp.is_Rational and f.exp < 0 for f in sp.Mul.make_args(kernel)):
        second = SampleProduct(1 / kernel, sample.observations)
        first = _rename_sample(second, renamed)
    else:
        first = SampleProduct(kernel, sample.observations)
        second = _rename_sample(first, renamed)
    numerator, denominator = (make_label("density", v, given=model.parameters) for v in (x, y))
    return [
        make_sentence("For two samples {} and {}, the likelihood ratio is", x, y),
        make_equation(numerator / denominator, first / second, key=True),
    ]


def _rename_sample(statistic: sp.Expr, renamed: dict[sp.Symbol, sp.Symbol]) -> sp.Expr:
    """Return `statistic` on the second sample, with each max or min left unevaluated."""
    if isinstance(statistic, sp.Max | sp.Min):
        return statistic.func(*(_rename_sample(a, renamed) for a in statistic.args), evaluate=False)
    return statistic.xreplace(renamed)


def _list_exponential_factors(
    form: ExponentialDecomposition, renamed: dict[sp.Symbol, sp.Symbol]
) -> list[sp.Expr]:
    """Return the factors of exp Σηⱼ(Tⱼ(x) − Tⱼ(y)), with a power wherever ηⱼ is a logarithm."""
    powers, exponents = [], []
    for eta, total in zip(form.natural, form.totals, strict=True):
        difference = Terms(total, -_rename_sample(total, renamed))
        if isinstance(eta, sp.log):
            powers.append(sp.Pow(eta.args[0], difference, evaluate=False))
        else:
            exponents.append(difference if eta == 1 else Factors(eta, difference))
    if not exponents:
        return powers
    return [*powers, sp.exp(Terms(*exponents) if exponents[1:] else exponents[0])]
