"""The Fisher information of the full sample."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations_with_replacement
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import collect_coefficients
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Expectation, Factors, Partial, Terms, make_label
from symstat.algebra.functions import Indicator, Phi
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import sum_over
from symstat.engine.result import Nonexistent, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Sentence, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel, Target
from symstat.probability.derived_means import DerivedMean, DerivedMeans, MeanValue
from symstat.probability.expectation_strategies import compute_means
from symstat.records import record
from symstat.results import kinds
from symstat.theory.information_display import build_brief_information, list_tabulated_moments
from symstat.theory.likelihood import compute_log_density, compute_unit_score
from symstat.theory.regularity import Regularity, RegularityConditions, simplify_on_smooth_region
from symstat.verification.information import check_infinite_variance, check_information

InformationRows: TypeAlias = tuple[tuple[MeanValue, ...], ...]
ParameterPair: TypeAlias = tuple[sp.Symbol, sp.Symbol]
# The label of an entry, and the function of the observation whose mean it is.
LabeledIntegrand: TypeAlias = tuple[sp.Expr, sp.Expr]

_MAX_DERIVATIVE_COST = 32
_SPECIAL_FUNCTIONS = (Phi, sp.erf, sp.erfc, sp.besseli, sp.besselk, sp.hyper)


@record
class FisherInformation(Goal[InformationRows]):
    """The rows of the matrix, in the order of the parameters. An entry may be `Nonexistent`."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.information:INFORMATION"

    def list_rules(self) -> Sequence[Rule[Any, InformationRows]]:
        if self.model.censored:
            from symstat.theory.censoring.information import derive_information_from_hazard

            return (derive_information_from_hazard,)
        return (derive_information_from_hessian, derive_information_from_score)

    def check(self, step: Step[InformationRows]) -> Sequence[Check]:
        model = self.model
        regular = next(used for used in step.uses if isinstance(used.value, Regularity))
        entries = {
            (a, b): step.value[i][j]
            for (i, a), (j, b) in combinations_with_replacement(enumerate(model.parameters), 2)
            if regular.value.find_violation(a, b) is None
        }
        finite = {pair: e for pair, e in entries.items() if not isinstance(e, Nonexistent)}
        checks = list(regular.checks) if regular.value.violations else []
        checks += [
            check_infinite_variance(model, a) for a, b in entries if a == b and (a, a) not in finite
        ]
        return [*checks, *([check_information(model, finite, step.conditions)] if finite else [])]


def convert_to_matrix(entries: InformationRows) -> sp.ImmutableMatrix:
    """Return `entries` as a matrix, or decline with the reason if an entry does not exist."""
    for entry in (entry for row in entries for entry in row):
        if isinstance(entry, Nonexistent):
            raise DeclinedError("the information does not exist: {}", entry.reason)
    return sp.ImmutableMatrix(entries)


@lru_cache(maxsize=1024)
def differentiate_log_density(
    factor: Factor, model: StatisticalModel, *parameters: sp.Symbol
) -> sp.Expr:
    """Return the partial derivative of log f in `parameters`, away from any breakpoint."""
    *earlier, last = parameters
    if not earlier:
        score = compute_unit_score(factor, model)[model.parameters.index(last)]
        if (
            last not in _find_costly_parameters(factor, model)
            or compute_cost(score) <= _MAX_DERIVATIVE_COST
        ):
            return score
        # Unsimplified, it keeps the density's own sum as a divisor, which then cancels.
        unsimplified = compute_derivative(compute_log_density(factor, model), last)
        return (
            score
            if compute_cost(unsimplified) > 1.5 * compute_cost(score)
            or unsimplified.has(sp.sign, sp.Heaviside)
            else unsimplified
        )
    higher_derivative = compute_derivative(differentiate_log_density(factor, model, *earlier), last)
    return higher_derivative.replace(sp.DiracDelta, lambda *_: sp.S.Zero)


@rule("Information as expected curvature")
def derive_information_from_hessian(
    goal: FisherInformation, solver: Solver
) -> Step[InformationRows]:
    """Where one may differentiate twice under the integral, I(θ) = −E[∂²ℓ/∂θ∂θᵀ]."""
    model = goal.model
    regular = solver(RegularityConditions(model))
    if any(
        regular.value.find_violation(theta) is None for theta in regular.value.breakpoint_parameters
    ):
        raise NotApplicableError

    costly = any(_find_costly_parameters(factor, model) for factor in model.factors)
    intro = make_sentence(
        "The information in one observation is {}minus the expected second derivative of the "
        "log-density. Here",
        "the variance of the score, or equally " if costly else "",
    )
    return _derive_information(model, regular, intro, _choose_integrand, solver)


@rule("Information as the variance of the score")
def derive_information_from_score(goal: FisherInformation, solver: Solver) -> Step[InformationRows]:
    """The score has mean zero, so its variance is I(θ) = E[(∂ℓ/∂θ)(∂ℓ/∂θ)ᵀ]."""
    regular = solver(RegularityConditions(goal.model))
    intro = make_sentence(
        "{} information in one observation is the variance of the score, which is the derivative "
        "of the log-density. Here",
        "The log-density is not twice differentiable everywhere. The"
        if regular.value.breakpoint_parameters
        else "The",
    )
    return _derive_information(goal.model, regular, intro, _build_score_product, solver)


def _build_score_product(
    factor: Factor, model: StatisticalModel, a: sp.Symbol, b: sp.Symbol
) -> LabeledIntegrand:
    first, second = (Partial(_make_log_density_label(factor), theta) for theta in (a, b))
    name = Expectation(first**2 if a == b else Factors(first, second))
    return name, differentiate_log_density(factor, model, a) * differentiate_log_density(
        factor, model, b
    )


def _choose_integrand(
    factor: Factor, model: StatisticalModel, a: sp.Symbol, b: sp.Symbol
) -> LabeledIntegrand:
    if {a, b} <= _find_costly_parameters(factor, model):
        return _build_score_product(factor, model, a, b)
    name = -Expectation(Partial(_make_log_density_label(factor), a, b))
    return name, -differentiate_log_density(factor, model, a, b)


@lru_cache(maxsize=64)
def _find_costly_parameters(factor: Factor, model: StatisticalModel) -> frozenset[sp.Symbol]:
    """Return the parameters in a mixture or a special function of x: their Hessian is large."""
    x, costly = factor.variable, set()
    for multiplicand in sp.Mul.make_args(factor.likelihood_term):
        base = multiplicand.as_base_exp()[0]
        exponential_terms = [
            t for t in sp.Add.make_args(base) if any(p.exp.has(x) for p in t.atoms(sp.exp, sp.Pow))
        ]
        if len(exponential_terms) > 1 or any(
            special.has(x) for special in base.atoms(*_SPECIAL_FUNCTIONS)
        ):
            costly |= base.free_symbols
    return frozenset(costly.intersection(model.parameters))


def _make_log_density_label(factor: Factor) -> sp.Expr:
    variables = factor.joint.variables if factor.joint else (factor.variable,)
    return sp.log(make_label("density", *variables), evaluate=False)


def _derive_information(
    model: StatisticalModel,
    regular: Step[Regularity],
    intro: Sentence,
    integrand: Callable[[Factor, StatisticalModel, sp.Symbol, sp.Symbol], LabeledIntegrand],
    solver: Solver,
) -> Step[InformationRows]:
    assumptions = model.assumptions.add_conditions(*regular.conditions)
    regular_parameters = [
        theta for theta in model.parameters if regular.value.find_violation(theta) is None
    ]
    pairs = list(combinations_with_replacement(regular_parameters, 2))
    lines: list[Line] = []
    units: list[dict[ParameterPair, DerivedMean]] = []
    moments = None
    for factor in model.factors if pairs else ():
        names, integrands = zip(*(integrand(factor, model, a, b) for a, b in pairs), strict=True)
        parent_support = (c for p in factor.random_parents for c in model.get_support(p))
        expectations = (
            _average_over_tuple(integrands, factor, model, solver)
            if factor.joint
            else compute_means(
                factor.family, integrands, assumptions.add_conditions(*parent_support), solver
            )
        )
        for step in expectations.uses:
            solver.use_step(step)
        is_absorbed = factor.likelihood_term == 1 and factor.joint
        if is_absorbed or not factor.family.density.has(*regular_parameters):
            # This factor carries no information on the parameters, so there is nothing to display.
            units.append(dict(zip(pairs, expectations.means, strict=True)))
            continue
        lines.append(make_sentence("For {},", factor.variable) if lines else intro)
        constant, varying = compute_log_density(factor, model).as_independent(
            factor.variable, as_Add=True
        )
        lines.append(
            make_equation(
                _make_log_density_label(factor), simplify(constant, assumptions) + varying
            )
        )
        score_lines = _list_score_lines(factor, model, regular_parameters)
        lines += score_lines
        means, mean = list(expectations.means), expectations.means[0]
        is_curvature = len(model.parameters) == 1 and names[0].could_extract_minus_sign()
        if is_curvature and isinstance(mean.value, sp.Expr) and not expectations.uses:
            moments = list_tabulated_moments(integrands[0], mean.value, model)
        if moments:
            lines.append(make_sentence("Since {},", moments))
            means = [replace(mean, forms=())]
        else:
            lines += (
                map(_omit_score_formulas, expectations.lines) if score_lines else expectations.lines
            )
        units.append(dict(zip(pairs, means, strict=True)))
        lines += [
            _build_entry_line(name, g, average, factor, model)
            for pair, name, g, average in zip(pairs, names, integrands, means, strict=True)
            # An entry is zero unless the density depends on both of its parameters.
            if len(model.factors) == 1 or all(map(factor.likelihood_term.has, pair))
        ]
    conditions = assumptions.remove_implied_conditions(
        c for unit in units for a in unit.values() for c in a.conditions
    )
    if sp.Tuple(*conditions).has(*(p for f in model.factors for p in f.random_parents)):
        raise DeclinedError("the conditional information was found only where {}", conditions)
    values = (a.value for unit in units for a in unit.values() if isinstance(a.value, sp.Expr))
    if any(value.has(sp.Integral) for value in values):
        # On the boundary the density may vanish at an endpoint, where the score then has a pole.
        conditions += model.space.build_interior_conditions()
    assumptions = assumptions.add_conditions(*conditions)
    entry = partial(_compute_entry, model, regular.value, units, assumptions, solver)
    entries = tuple(tuple(entry(a, b) for b in model.parameters) for a in model.parameters)
    lines += _build_conclusion(model, regular, units, entries)
    brief = None
    if moments is not None and isinstance(entries[0][0], sp.Expr):
        brief = build_brief_information(integrands[0], moments, entries[0][0], model, solver)
    return Step(entries, tuple(lines), conditions, brief=brief)


def _average_over_tuple(
    integrands: Sequence[sp.Expr], factor: Factor, model: StatisticalModel, solver: Solver
) -> DerivedMeans:
    """Return the means over all the variables of a unit, from those of the terms that vary."""
    from symstat.probability.expected_value import ExpectedValue

    variables, steps, means = factor.index_set.get_symbols("observed"), {}, []

    def is_centered_variable(expr: sp.Expr) -> bool:
        return bool(
            expr.is_Add and len(expr.args) == 2 and not set(expr.args).isdisjoint(variables)
        )

    for integrand in integrands:
        terms = collect_coefficients(
            integrand, lambda e: e.has(*variables), is_atomic=is_centered_variable
        )
        value = terms.pop(sp.S.One, sp.S.Zero)
        for part, coefficient in terms.items():
            steps[part] = solver.require_step(ExpectedValue(model, part))
            if isinstance(mean := steps[part].value, Nonexistent):
                raise DeclinedError("{}", mean.reason)
            value += coefficient * mean
        means.append(DerivedMean(simplify(value, model.assumptions)))
    return DerivedMeans(tuple(means), uses=tuple(steps.values()))


def _omit_score_formulas(line: Line) -> Line:
    """Return `line` with only the name of each score whose formula it states inline."""
    if not isinstance(line, Sentence):
        return line
    return Sentence(
        tuple(
            part.first if isinstance(part, Chain) and isinstance(part.first, Partial) else part
            for part in line.parts
        )
    )


def _list_score_lines(
    factor: Factor, model: StatisticalModel, parameters: Sequence[sp.Symbol]
) -> list[Line]:
    """Return the first derivatives of log f in `parameters`, unless one of them is long."""
    scores = [differentiate_log_density(factor, model, theta) for theta in parameters]
    if any(compute_cost(score) > _MAX_DERIVATIVE_COST for score in scores):
        return []
    label = _make_log_density_label(factor)
    return [
        make_equation(Partial(label, theta), score)
        for theta, score in zip(parameters, scores, strict=True)
        if score != 0
    ]


def _build_entry_line(
    name: sp.Expr, g: sp.Expr, average: DerivedMean, factor: Factor, model: StatisticalModel
) -> Line:
    if isinstance(average.value, Nonexistent):
        return make_sentence("{} is infinite: {}.", name, average.value.reason)
    forms = average.forms
    has_new_variable = any(
        isinstance(form, Expectation) and not form.has(factor.variable) for form in forms
    )
    if g.has(factor.variable) and not has_new_variable and not g.has(Indicator, sp.Piecewise):
        weighted = [
            f for f in forms if isinstance(f, Terms) and compute_cost(f) <= _MAX_DERIVATIVE_COST
        ]
        forms = ()
        if compute_cost(g) <= 1.5 * _MAX_DERIVATIVE_COST:
            simplified = sp.Add(*(simplify(term, model.domain) for term in sp.Add.make_args(g)))
            forms = (
                (Expectation(simplified),)
                if compute_cost(simplified) <= _MAX_DERIVATIVE_COST
                else ()
            )
        forms += tuple(weighted)
    return make_equation(name, *forms, average.value)


def _compute_entry(
    model: StatisticalModel,
    regularity: Regularity,
    units: Sequence[dict[ParameterPair, DerivedMean]],
    assumptions: Assumptions,
    solver: Solver,
    a: sp.Symbol,
    b: sp.Symbol,
) -> MeanValue:
    if (reason := regularity.find_violation(a, b)) is not None:
        return Nonexistent(reason)
    pair = (a, b) if (a, b) in units[0] else (b, a)
    for unit in units:
        for key in ((a, a), (b, b), pair):
            if isinstance(value := unit[key].value, Nonexistent):
                return Nonexistent(
                    make_sentence("the score for {} has no variance: {}", key[0], value.reason)
                )
    terms = [simplify_on_smooth_region(unit[pair].value, assumptions) for unit in units]
    is_unit_entry = not {a, b}.isdisjoint(model.indexed_parameters)
    sums = terms if is_unit_entry else list(map(sum_over_sample, terms, model.factors))
    entry = sums[0] if len(sums) == 1 else simplify(sp.Add(*sums), assumptions)
    if not sp.Tuple(*terms).has(*(p for f in model.factors for p in f.random_parents)):
        return entry
    # Imported here, so that a model without random parents does not load it.
    from symstat.probability.expected_value import ExpectedValue

    mean = solver(ExpectedValue(model, entry)).value
    if isinstance(mean, sp.Expr) and mean.free_symbols & set(model.lag_symbols):
        raise DeclinedError(
            "the information for {} differs from one unit of the chain to the next", a
        )
    return mean


def sum_over_sample(unit: sp.Expr, factor: Factor) -> sp.Expr:
    """Return the sum over the sample of `unit`, the contribution of one observation."""
    if factor.observations.is_varying(unit):
        return sum_over(unit, factor.observations)
    return factor.size * unit


def _build_conclusion(
    model: StatisticalModel,
    regular: Step[Regularity],
    units: Sequence[dict[ParameterPair, DerivedMean]],
    entries: InformationRows,
) -> list[Line]:
    indices = [k for k, row in enumerate(entries) if not isinstance(row[k], Nonexistent)]
    parameters = [model.parameters[k] for k in indices]
    irregular = [
        theta for theta in model.parameters if regular.value.find_violation(theta) is not None
    ]
    lines: list[Line] = []
    if irregular:
        lines.append(make_sentence("There is no Fisher information for {}.", irregular))
    if not indices:
        return lines
    matrix = sp.ImmutableMatrix([[entries[i][j] for j in indices] for i in indices])
    displayed = matrix[0, 0] if len(indices) == 1 else matrix
    if model.iid and model.iid.size != 1 and len(indices) > 1:
        unit = [[units[0].get((a, b)) or units[0][b, a] for b in parameters] for a in parameters]
        displayed = Factors(
            model.iid.size, sp.ImmutableMatrix([[e.value for e in row] for row in unit])
        )
    if any(factor.random_parents and not factor.joint for factor in model.factors):
        lines.append(
            make_sentence(
                "Sum the conditional information over the observations, and take the expectation."
            )
        )
    elif model.indexed_parameters:
        template = "Information adds over the units, but only its own unit informs each {}."
        lines.append(make_sentence(template, model.indexed_parameters))
    elif not (model.iid and model.iid.size == 1):
        lines.append(
            make_sentence("Information is additive over independent observations, so in the sample")
        )
    return [*lines, make_equation(make_label("information", *parameters), displayed, key=True)]


def build_information_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    def create_question(i: int, j: int) -> Question:
        a, b = model.parameters[i], model.parameters[j]
        caption = (
            make_sentence("Information for {}", list(dict.fromkeys((a, b)))) if i <= j else None
        )
        return Question(
            kinds.INFORMATION,
            caption,
            FisherInformation(model),
            lambda entries: entries[i][j],
            arguments=(a, b),
        )

    count = len(model.parameters)
    return Topic(
        "information",
        make_sentence("Fisher information"),
        tuple(create_question(i, j) for i in range(count) for j in range(count)),
        exercise=make_sentence(
            "Find the Fisher information for {} in the sample.", model.parameters
        ),
        hint=make_sentence(
            "Check whether the support depends on a parameter, then use the information equality: "
            "the variance of the score is minus the mean of its derivative."
        ),
    )
