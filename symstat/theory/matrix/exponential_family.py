"""The exponential form of a matrix model, and the sufficiency and completeness that follow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Terms, make_label
from symstat.algebra.matrix.compact_form import compact
from symstat.algebra.matrix.moments import find_degree
from symstat.algebra.matrix.nodes import (
    Trace,
    get_shape,
    is_matrix,
    split_product,
)
from symstat.algebra.matrix.normal_form import list_monomials, normalize, split_content
from symstat.algebra.matrix.operations import (
    is_symmetric,
    list_rank_requirements,
    make_sum,
    make_trace,
    multiply,
    transpose,
)
from symstat.algebra.sums import sum_over
from symstat.engine.solver import DeclinedError, MatrixTheory, Solver, check_hypotheses, rule
from symstat.engine.step import Check, Hypothesis, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.exponential_family import ExponentialFamily
from symstat.theory.likelihood import compute_log_density, list_support_conditions
from symstat.theory.matrix.statistics import list_deviations
from symstat.theory.sufficiency.complete import Completeness
from symstat.theory.sufficiency.sufficient import MinimalSufficient
from symstat.verification.matrix.equality import make_instance_check
from symstat.verification.matrix.estimation import measure_natural_space
from symstat.verification.matrix.likelihood import check_matrix_loglikelihood


@record
class MatrixExponentialForm:
    """log f = Σ tr(naturalⱼᵀ statisticⱼ) − `log_partition` + log `base_measure`.

    With one sample f is the density of one unit, and with several that of all the data. `totals`
    are always statistics of all the data.
    """

    natural_parameter: tuple[sp.Expr, ...]
    natural_statistic: tuple[sp.Expr, ...]
    log_partition: sp.Expr
    base_measure: sp.Expr
    totals: tuple[sp.Expr, ...]
    exponential_family: str = "full"

    def build_pairings(self, statistics: Iterable[sp.Expr]) -> list[sp.Expr]:
        pairs = zip(self.natural_parameter, statistics, strict=True)
        return [make_trace(multiply(transpose(eta), statistic)) for eta, statistic in pairs]


@rule("Exponential form in vectors")
def derive_exponential_form(goal: ExponentialFamily, solver: Solver) -> Step[MatrixExponentialForm]:
    """A log-density is in exponential form if each term with both parameters and data is the trace
    of a product of a function of the parameters and a function of the data.
    """
    model = goal.model
    if list_support_conditions(model):
        raise DeclinedError("the support depends on a parameter")
    form = _separate_log_densities(model)
    label = make_label("density", *(f.variable for f in model.factors), given=model.parameters)
    partition, base = (
        make_label("A", *model.parameters),
        make_label("h", *(f.variable for f in model.factors)),
    )
    exponent = Terms(*form.build_pairings(form.natural_statistic), -partition, sp.log(base))
    eta, statistic = (model.create_unique_symbol(*names) for names in (("eta", "xi"), ("t", "u")))
    is_full = form.exponential_family == "full"
    lines = (
        make_sentence("Expand the log-density, and separate the parameters from the data:"),
        make_equation(sp.log(label, evaluate=False), exponent, key=True),
        make_sentence("where"),
        make_equation(partition, form.log_partition),
        make_equation(base, form.base_measure),
        make_sentence(
            "So this is an exponential family with natural parameter {} and natural statistic {}. "
            + (
                "The natural parameter ranges over an open set, so the family is full."
                if is_full
                else "The natural parameter ranges over no open set, so the family is curved."
            ),
            make_equation(eta, sp.Tuple(*form.natural_parameter)),
            make_equation(statistic, sp.Tuple(*form.natural_statistic)),
        ),
    )
    return Step(form, lines)


@lru_cache(maxsize=16)
def _separate_log_densities(model: StatisticalModel) -> MatrixExponentialForm:
    """Prefer x to V⁻¹x as a statistic, unless samples with different V then share a parameter."""
    with suppress(DeclinedError):
        return _build_form(model, absorbs_constants=True)
    return _build_form(model, absorbs_constants=False)


def _build_form(model: StatisticalModel, absorbs_constants: bool) -> MatrixExponentialForm:
    units: dict[sp.Expr, dict[Factor, sp.Expr]] = {}
    partitions, bases = [], []
    for factor in model.factors:
        pairs, partition, base = _separate_log_density(factor, model, absorbs_constants)
        for natural, statistic in pairs.items():
            units.setdefault(natural, {})[factor] = statistic
        partitions.append(partition)
        bases.append(base)
    responses = frozenset(factor.variable for factor in model.factors)
    natural = sorted(
        units, key=lambda eta: max(find_degree(t, responses) for t in units[eta].values())
    )
    totals = tuple(
        sp.Add(*(make_sum(term, factor.observations) for factor, term in units[eta].items()))
        for eta in natural
    )
    if len(model.factors) == 1:
        statistics = tuple(units[eta][model.factors[0]] for eta in natural)
    else:
        statistics = totals
        partitions, bases = (
            [sum_over(term, f.observations) for term, f in zip(terms, model.factors, strict=True)]
            for terms in (partitions, bases)
        )
    size, span, rank = measure_natural_space(model, tuple(natural))
    if span != size:
        raise DeclinedError("the natural parameters that were found are linearly dependent")
    base_measure = sp.Mul(
        *(_exponentiate(term) for base in bases for term in sp.Add.make_args(base))
    )
    kind = "full" if rank == size else "curved"
    return MatrixExponentialForm(
        tuple(natural), statistics, sp.Add(*partitions), base_measure, totals, kind
    )


def _exponentiate(term: sp.Expr) -> sp.Expr:
    logarithms = [factor for factor in sp.Mul.make_args(term) if isinstance(factor, sp.log)]
    return logarithms[0].args[0] ** (term / logarithms[0]) if logarithms else sp.exp(term)


def _separate_log_density(
    factor: Factor, model: StatisticalModel, absorbs_constants: bool
) -> tuple[dict[sp.Expr, sp.Expr], sp.Expr, sp.Expr]:
    """Return the statistic of each natural parameter, the log-partition and the log of the base."""
    x = factor.variable
    grouped: dict[sp.Expr, list[tuple[sp.Expr, sp.Expr]]] = {}
    partition, base = [], []
    for term, _ in list_monomials(compute_log_density(factor, model)):
        if not model.has_parameter(term):
            base.append(term)
        elif pair := _separate_term(term, factor, model):
            pair = _absorb_constants(*pair) if absorbs_constants else pair
            grouped.setdefault(pair[0], []).append((pair[1], term))
        elif term.has(x):
            raise DeclinedError("the term {} was not separated into parameters and data", term)
        else:
            partition.append(-term)
    by_statistic: dict[sp.Expr, sp.Expr] = {}
    for natural, members in grouped.items():
        statistic = sp.Add(*(part for part, _ in members))
        if not statistic.has(x):
            partition += (-term for _, term in members)
            continue
        if is_matrix(natural) and is_symmetric(natural):
            statistic = (statistic + transpose(statistic)) / 2
        content, statistic = _split_statistic(statistic, factor)
        by_statistic[statistic] = by_statistic.get(statistic, 0) + content * natural
    pairs = {compact(natural): statistic for statistic, natural in by_statistic.items()}
    if len(pairs) < len(by_statistic):
        raise DeclinedError("the natural parameters that were found are linearly dependent")
    return pairs, sp.Add(*partition), sp.Add(*base)


def _split_statistic(statistic: sp.Expr, factor: Factor) -> tuple[sp.Expr, sp.Expr]:
    """Return a constant factor of `statistic`, and the shortest form of the quotient."""
    statistic = compact(statistic, [[deviation] for deviation in list_deviations(factor)])
    scalar, chain = split_product(
        sp.factor_terms(statistic) if not is_matrix(statistic) else statistic
    )
    if statistic.is_Add and is_matrix(statistic):
        return split_content(statistic)
    constant, varying = scalar.as_independent(*factor.observations.variables, as_Add=False)
    return constant, sp.Mul(varying, *chain)


def _separate_term(
    term: sp.Expr, factor: Factor, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr] | None:
    """Return η, which is free of the data, and t, free of parameters, with `term` = tr(ηᵀt)."""
    parametric, others = sp.sift(sp.Mul.make_args(term), model.has_parameter, binary=True)
    traces, scalars = sp.sift(parametric, lambda f: isinstance(f, Trace), binary=True)
    mixed = [trace for trace in traces if factor.observations.is_varying(trace)] or traces[:1]
    scalars += [trace for trace in traces if trace not in mixed]
    if len(mixed) > 1 or factor.observations.is_varying(sp.Tuple(*scalars)):
        return None
    if not mixed:
        return sp.Mul(*scalars), sp.Mul(*others)
    chain = split_product(mixed[0].operand)[1]
    for rotation in (chain[k:] + chain[:k] for k in range(len(chain))):
        end = max(k for k, matrix in enumerate(rotation) if model.has_parameter(matrix)) + 1
        head, tail = rotation[:end], rotation[end:]
        if (
            tail
            and model.has_parameter(head[0])
            and not factor.observations.is_varying(sp.Tuple(*head))
        ):
            natural, statistic = transpose(sp.Mul(*head)), sp.Mul(*tail)
            if get_shape(natural)[0] == 1:
                natural, statistic = transpose(natural), transpose(statistic)
            return normalize(sp.Mul(*scalars, natural)), sp.Mul(*others, statistic)
    return None


def _absorb_constants(natural: sp.Expr, statistic: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Move each invertible factor on the left of a vector `statistic` into `natural`."""
    scalar, chain = split_product(statistic)
    while chain[1:] and get_shape(statistic)[1] == 1 and list_rank_requirements(chain[0]) == []:
        natural, chain = normalize(chain[0] * natural), chain[1:]
    return natural, sp.Mul(scalar, *chain)


def _check_form(goal: ExponentialFamily, step: Step[MatrixExponentialForm]) -> Sequence[Check]:
    model, form = goal.model, step.value
    variables = [v for factor in model.factors for v in factor.observations.variables]
    parameter_free = sp.Tuple(*form.natural_statistic, *form.totals, form.base_measure)
    is_separated = not model.has_parameter(parameter_free) and not any(
        eta.has(*variables) for eta in form.natural_parameter
    )
    size, _, rank = measure_natural_space(model, form.natural_parameter)
    hypotheses = check_hypotheses(
        Hypothesis(make_sentence("the parameters and the data are separated"), is_separated),
        Hypothesis(
            make_sentence(
                "the Jacobian of the natural parameter has the stated rank at test points"
            ),
            (rank == size) == (form.exponential_family == "full"),
        ),
    )
    remainder = sp.log(form.base_measure) - form.log_partition
    for statistics in dict.fromkeys((form.totals, form.natural_statistic)):
        loglikelihood = sp.Add(*form.build_pairings(statistics))
        if len(model.factors) == 1:
            observations = model.factors[0].observations
            loglikelihood = (
                make_sum(loglikelihood, observations)
                if statistics != form.totals
                else loglikelihood
            )
            check = check_matrix_loglikelihood(
                model, loglikelihood + make_sum(remainder, observations), True
            )
        else:
            check = check_matrix_loglikelihood(model, loglikelihood + remainder, True)
    return (check, hypotheses)


@rule("Minimal sufficiency in an exponential family of vectors")
def derive_sufficient_totals(goal: MinimalSufficient, solver: Solver) -> Step[tuple[sp.Expr, ...]]:
    """If the natural parameters satisfy no affine relation, the totals of the natural statistics
    are minimal sufficient.
    """
    form: Step[Any] = solver(ExponentialFamily(goal.model))
    lines = (
        make_sentence("By {} and the factorization theorem, a sufficient statistic is", form),
        make_equation(
            goal.model.create_unique_symbol("T", "U"), sp.Tuple(*form.value.totals), key=True
        ),
        make_sentence(
            "The natural parameters satisfy no linear constraint, so the likelihood ratio of two "
            "samples is constant only if they agree in it. It is therefore minimal."
        ),
    )
    return Step(form.value.totals, lines, random=True)


def _check_sufficient(goal: MinimalSufficient, step: Step[tuple[sp.Expr, ...]]) -> Sequence[Check]:
    form = step.uses[0].value
    size, span, _ = measure_natural_space(goal.model, form.natural_parameter)
    check_hypotheses(
        Hypothesis(make_sentence("the statistic is that of the form"), step.value == form.totals),
        Hypothesis(make_sentence("the natural parameters are affinely independent"), span == size),
    )
    return (make_instance_check("gives the log-likelihood, with independent coefficients"),)


@rule("Completeness of a full exponential family of vectors")
def prove_completeness(goal: Completeness, solver: Solver) -> Step[bool]:
    """If the natural parameter ranges over an open set, the natural statistic is complete."""
    statistic = solver(MinimalSufficient(goal.model))
    form: Step[Any] = solver(ExponentialFamily(goal.model))
    if form.value.exponential_family != "full":
        raise DeclinedError("the exponential family is curved")
    line = make_sentence(
        "The natural parameter in {} ranges over an open set, so the statistic {} is complete.",
        form,
        statistic,
    )
    return Step(True, (line,))


def _check_complete(goal: Completeness, step: Step[bool]) -> Sequence[Check]:
    size, _, rank = measure_natural_space(goal.model, step.uses[-1].value.natural_parameter)
    statement = make_sentence("the Jacobian of the natural parameter has full rank at test points")
    return (check_hypotheses(Hypothesis(statement, step.value and rank == size)),)


FORM = MatrixTheory((derive_exponential_form,), _check_form)
SUFFICIENT = MatrixTheory((derive_sufficient_totals,), _check_sufficient)
COMPLETE = MatrixTheory((prove_completeness,), _check_complete)
