"""The exponential form of a whole model: one list of natural parameters for all its samples."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms, Transposed, make_label
from symstat.algebra.sample import SampleSum
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import sum_over
from symstat.calculus.integration.monomials import simplify_exponential
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.numeric.test_points.probes import compute_jacobian_rank
from symstat.probability.separation import (
    Separation,
    list_parametric_endpoints,
    reduce_natural_parameters,
    separate_log_density,
)
from symstat.records import record
from symstat.verification.factorization import check_log_density


@record
class ExponentialDecomposition:
    """Inside the support, ℓ(θ) = Σ naturalⱼ·totalsⱼ − log_partition + a function of the data.

    `totals` are sums over the samples, and `log_partition` is that of all the data. `parts` has the
    form of one unit of each index set: with one index set, its `natural` is the same. `is_open`
    says that the natural parameter fills an open set.
    """

    natural: tuple[sp.Expr, ...]
    totals: tuple[sp.Expr, ...]
    log_partition: sp.Expr
    parts: tuple[Separation, ...]
    is_open: bool

    @property
    def has_mixed_terms(self) -> bool:
        """Whether terms that depend on both x and θ were omitted."""
        return any(part.mixed_terms != 0 for part in self.parts)


def list_leading_factors(model: StatisticalModel) -> list[Factor]:
    """Return the first factor of each index set, in the order of
    `ExponentialDecomposition.parts`.
    """
    return [model.get_factors(units)[0] for units in model.index_sets]


@lru_cache(maxsize=128)
def compute_joint_form(model: StatisticalModel) -> ExponentialDecomposition:
    """Return the form of the log-likelihood where it is finite, even if the support depends on
    θ.
    """
    leading = list_leading_factors(model)
    parts = tuple(separate_log_density(sample, model) for sample in leading)
    pairs, partition = list[tuple[sp.Expr, sp.Expr]](), sp.S.Zero
    for sample, part in zip(leading, parts, strict=True):
        totals = (SampleSum(statistic, sample.observations) for statistic in part.statistics)
        pairs += zip(part.natural, totals, strict=True)
        needs_sample_sum = sample.covariates or not part.log_partition.is_Add
        unit_partition = part.log_partition
        partition += (
            sum_over(unit_partition, sample.observations)
            if needs_sample_sum
            else sample.size * unit_partition
        )
    if len(parts) > 1:
        pairs, _ = reduce_natural_parameters(pairs, model)
    natural = tuple(eta for eta, _ in pairs)
    is_open = not model.space.is_constrained() and compute_jacobian_rank(natural, model) == len(
        natural
    )
    return ExponentialDecomposition(
        natural, tuple(total for _, total in pairs), partition, parts, is_open
    )


@record
class ExponentialForm(Goal[ExponentialDecomposition]):
    """The model as an exponential family.

    It declines if the support depends on a parameter or log f does not separate.
    """

    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, ExponentialDecomposition]]:
        return (derive_form_by_separation,)

    def check(self, step: Step[ExponentialDecomposition]) -> Sequence[Check]:
        claimed = [part.log_density for part in step.value.parts]
        return (check_log_density(self.model, claimed),)


@rule("Exponential form")
def derive_form_by_separation(
    goal: ExponentialForm, solver: Solver
) -> Step[ExponentialDecomposition]:
    """On a fixed support, log f = Σ ηⱼ(θ)Tⱼ(x) − A(θ) + log h(x) makes an exponential family."""
    model = goal.model
    if endpoints := [
        endpoint
        for sample in model.factors
        for endpoint in list_parametric_endpoints(sample, model)
    ]:
        raise DeclinedError("the support depends on {}", endpoints)
    form = compute_joint_form(model)
    for part in form.parts:
        if part.mixed_terms != 0:
            reason = "{} was not split into functions of the data and of the parameters"
            raise DeclinedError(reason, part.mixed_terms)
    if not form.natural:
        raise DeclinedError("the density does not depend on the parameters")
    noun = "mass function" if all(f.family.discrete for f in model.factors) else "density"
    lines: list[Line] = [make_sentence("Write the {} in exponential form:", noun)]
    pairs = zip(list_leading_factors(model), form.parts, strict=True)
    lines += [_build_density_equation(factor, part, model) for factor, part in pairs]
    if len(form.parts) > 1:
        lines.append(make_sentence("The samples together form an exponential family with"))
    else:
        lines.append(
            make_sentence(
                "The support does not depend on {}, so this is an exponential family {}, with",
                model.parameters,
                _build_general_form(model, len(form.natural)),
            )
        )
    single = form.parts[0] if len(form.parts) == 1 else None
    data = [sample.variable for sample in model.factors]
    lines.append(make_equation(make_label("eta", *model.parameters), make_vector(form.natural)))
    statistics = single.statistics if single else form.totals
    lines.append(
        make_equation(
            make_label(choose_statistic_name(model), *data), make_vector(statistics), key=True
        )
    )
    if single:
        lines.append(
            make_equation(
                make_label(model.create_unique_symbol("A", "K").name, *model.parameters),
                single.log_partition,
            )
        )
        lines.append(
            make_equation(
                make_label(model.create_unique_symbol("h", "H").name, *data),
                compute_base_measure(single, model),
            )
        )
    # In a chain of one transition the lag is a constant, and the form is not minimal.
    conditions = model.assumptions.remove_implied_conditions(
        units.size > 1 for units in model.index_sets if units.lags
    )
    if sp.false in conditions:
        raise DeclinedError("a chain of one transition has fewer natural statistics")
    return Step(form, tuple(lines), conditions)


def _build_general_form(model: StatisticalModel, dimension: int) -> sp.Expr:
    """Return h(x) exp{η(θ)T(x) − A(θ)}, for a natural parameter with `dimension` components."""
    data = [factor.variable for factor in model.factors]
    eta = make_label("eta", *model.parameters)
    product = Factors(
        Transposed(eta) if dimension > 1 else eta, make_label(choose_statistic_name(model), *data)
    )
    partition = make_label(model.create_unique_symbol("A", "K").name, *model.parameters)
    base = make_label(model.create_unique_symbol("h", "H").name, *data)
    return Factors(base, sp.exp(Terms(product, -partition)))


def choose_statistic_name(model: StatisticalModel) -> str:
    return str(model.create_unique_symbol("T", "S", "W").name)


def make_vector(components: Sequence[sp.Expr]) -> sp.Basic:
    """Return the single element of `components`, or a tuple of several."""
    return components[0] if len(components) == 1 else sp.Tuple(*components)


def compute_base_measure(part: Separation, model: StatisticalModel) -> sp.Expr:
    """Return h(x), as a product of powers."""
    factors = map(simplify_exponential, sp.Add.make_args(sp.expand_mul(part.log_base)))
    return simplify(sp.Mul(*factors), model.domain)


def _build_density_equation(sample: Factor, part: Separation, model: StatisticalModel) -> Line:
    pairs = zip(part.natural, part.statistics, strict=True)
    # x log λ reads better than log λ · x.
    terms = [Factors(t, eta) if isinstance(eta, sp.log) else Factors(eta, t) for eta, t in pairs]
    exponential = sp.exp(
        Terms(*terms, *(t for t in (-part.log_partition).as_ordered_terms() if t != 0))
    )
    base = compute_base_measure(part, model)
    density = make_label(
        "density", *sample.index_set.get_symbols("observed"), given=model.parameters
    )
    return make_equation(density, exponential if base == 1 else Factors(base, exponential))
