"""An equivalent model, in an observation and parameters that simplify its density."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions, Bounds
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import SampleMax, SampleMin, Sorted
from symstat.algebra.simplify import compute_cost
from symstat.calculus.integration.breakpoints import evaluate_by_cases, split_into_cells
from symstat.calculus.pushforward import compute_image
from symstat.engine.solver import Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Check, Line, Step, make_equation, make_sentence
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.models.parameter_space import ParameterSpace
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.mle.problem import REAL_LINE, list_interval_conditions
from symstat.theory.transforms.substitution_display import explain_substitution
from symstat.theory.transforms.transform import Conditions, FormulaPair, ModelTransform
from symstat.verification.numeric_equality import check_equal, check_under_substitution

SymbolDefinitions: TypeAlias = tuple[tuple[sp.Symbol, sp.Expr], ...]

_MAX_CHANGES = 4
_VARIABLE_NAMES = ("y", "z", "w", "v")
_PARAMETER_NAMES = ("phi", "kappa", "omega", "xi", "nu", "delta", "rho", "zeta")
_U = sp.Dummy("u")


@record
class Reparameterization(ModelTransform):
    """An increasing function of the observation, and a monotone one of each parameter.

    `new` gives each symbol of `target` in those of `source`, and `old` is its inverse.
    """

    new: SymbolDefinitions = ()
    old: SymbolDefinitions = ()

    @property
    def definitions(self) -> list[Line]:
        return [make_equation(symbol, value) for symbol, value in self.new]

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr`, a function of the parameters, in the new ones."""
        return refine_branches(expr.xreplace(dict(self.old)), self.target.assumptions)

    def substitute_definitions(self, expr: sp.Basic) -> sp.Basic:
        """Return `expr` with each new symbol replaced by its definition, and nothing rewritten."""
        new_observations, old_observations = (
            model.samples[0].observations for model in (self.target, self.source)
        )
        return expr.xreplace({new_observations: old_observations, **dict(self.new)})

    def restore_formula(self, expr: sp.Basic, up_to_bijection: bool = False) -> sp.Basic:
        """Return `expr` in the old symbols. The change is increasing, so extremes map to extremes.

        With `up_to_bijection`, an `expr` that is one extreme becomes the old extreme itself.
        """
        new, old = self.target.samples[0], self.source.samples[0]
        y, x, observations = new.variable, old.variable, old.observations
        is_single_extreme = up_to_bijection and isinstance(expr, SampleMin | SampleMax)
        scale = x if is_single_extreme else self.substitute_definitions(y)
        order = {Sorted(y, new.observations): Sorted(x, observations)} | {
            extreme(y, new.observations): scale.subs(x, extreme(x, observations))
            for extreme in (SampleMin, SampleMax)
        }
        masks = {summary: sp.Dummy(real=True) for summary in order}
        # The variable of an integral or a sum keeps its scale.
        bound = {
            part: part.xreplace({y: sp.Dummy(y.name, **y.assumptions0)})
            if y in part.variables
            else part
            for part in expr.atoms(sp.Integral, sp.Sum)
        }
        restored = self.substitute_definitions(expr.xreplace(bound).xreplace(masks))
        return restored.xreplace({masks[summary]: value for summary, value in order.items()})

    def restore_conditions(self, conditions: Conditions) -> Conditions:
        return tuple(map(self.substitute_definitions, conditions))

    def list_premises(self) -> Sequence[Goal[Any]]:
        return (SimplifiedModel(self.source),)

    def check_restored(self, pairs: Sequence[FormulaPair], conditions: Conditions) -> None:
        if pairs:
            check_under_substitution(self.source, pairs, dict(self.new), conditions)

    def merge(self, later: Reparameterization) -> Reparameterization:
        """Return the composition with `later`, without the symbols that lie only between them."""
        new, old = dict(self.new), dict(later.old)
        return Reparameterization(
            self.source,
            later.target,
            (
                *((symbol, value) for symbol, value in self.new if symbol not in old),
                *((symbol, value.xreplace(new)) for symbol, value in later.new),
            ),
            (
                *((symbol, value.xreplace(old)) for symbol, value in self.old),
                *((symbol, value) for symbol, value in later.old if symbol not in new),
            ),
        )


@record
class SimplifiedModel(Goal[Reparameterization]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, Reparameterization]]:
        return (derive_model_by_substitution,)

    def check(self, step: Step[Reparameterization]) -> Sequence[Check]:
        transform, family = step.value, self.model.samples[0].family
        new_family = transform.target.samples[0].family
        jacobian = transform.substitute_definitions(new_family.variable).diff(family.variable)
        density = transform.substitute_definitions(new_family.density) * jacobian
        return (
            check_equal(
                density, family.density, self.model, claim=make_sentence("the new density")
            ),
        )


@rule("A simpler form of the model")
def derive_model_by_substitution(goal: SimplifiedModel, solver: Solver) -> Step[Reparameterization]:
    """One-to-one functions of the observation and of each parameter describe the same model."""
    transform = find_simplest_reparameterization(goal.model)
    if not transform.new:
        raise NotApplicableError
    family = transform.target.samples[0].family
    lines = explain_substitution(goal.model, transform.target, transform.new, transform.old)
    return Step(transform, lines, observed=(family.variable,))


@lru_cache(maxsize=16)
def find_simplest_reparameterization(model: StatisticalModel) -> Reparameterization:
    """Greedily compose the changes of variable that most reduce the cost of the density."""
    transform = Reparameterization(model, model)
    for _ in range(_MAX_CHANGES if model.iid and not model.censored else 0):
        family, used_names = (
            transform.target.samples[0].family,
            {*model.symbols, *transform.target.symbols},
        )
        changes = [
            change
            for change in _iter_changes(transform.target, used_names)
            if change.compute_transformed_cost(family)
            < _compute_family_cost(family.density, family.low, family.high)
        ]
        if not changes:
            break
        transform = transform.merge(
            min(changes, key=lambda c: c.compute_transformed_cost(family)).build_reparameterization(
                transform.target
            )
        )
    return transform


@record
class _ChangeOfVariable:
    """`new` stands for `value`, a monotone function of `old`; `inverse` gives `old` in `new`."""

    old: sp.Symbol
    new: sp.Symbol
    value: sp.Expr
    inverse: sp.Expr
    is_increasing: bool = True

    def transform_density(self, formula: sp.Expr, family: Family) -> sp.Expr:
        """Return `formula` in the new symbol, with any Jacobian merged into its powers."""
        jacobian = self.inverse.diff(self.new) if self.old == family.variable else 1
        exponents: dict[sp.Expr, sp.Expr] = {}
        for factor in sp.Mul.make_args(formula.xreplace({self.old: self.inverse}) * jacobian):
            base, exponent = factor.as_base_exp()
            exponents[base] = exponents.get(base, 0) + exponent
        return sp.Mul(*(base**exponent for base, exponent in exponents.items()))

    def transform_endpoint(self, endpoint: sp.Expr, family: Family) -> sp.Expr:
        if self.old != family.variable:
            return endpoint.xreplace({self.old: self.inverse})
        moved = self.value.xreplace({self.old: endpoint})
        return -sp.oo if moved == sp.zoo else sp.expand_log(moved)

    def compute_transformed_cost(self, family: Family) -> float:
        endpoints = (
            self.transform_endpoint(endpoint, family) for endpoint in (family.low, family.high)
        )
        return _compute_family_cost(self.transform_density(family.density, family), *endpoints)

    def build_reparameterization(self, model: StatisticalModel) -> Reparameterization:
        sample, old, new = model.samples[0], self.old, self.new
        family, assumptions = sample.family, model.assumptions
        if old != family.variable:
            assumptions = Assumptions().add_conditions(
                *list_interval_conditions(
                    self._map_bounds(
                        _select_marginal_assumptions(old, assumptions).compute_bounds(old)
                    ),
                    new,
                ),
                *(
                    c.subs(old, self.inverse)
                    for c in assumptions.conditions
                    if c.free_symbols != {old}
                ),
            )
        else:
            # Restate the order of the endpoints in terms of the new ones.
            order = (
                self.transform_endpoint(endpoint, family) for endpoint in (family.high, family.low)
            )
            known = sp.Gt(family.high, family.low, evaluate=False)
            assumptions = Assumptions().add_conditions(
                *(sp.Gt(*order) if c == known else c for c in assumptions.conditions)
            )
        pieces = tuple(
            Piece(
                self.transform_density(piece.density, family),
                refine_branches(self.transform_endpoint(piece.low, family), assumptions),
                refine_branches(self.transform_endpoint(piece.high, family), assumptions),
                piece.discrete,
            )
            for piece in family.pieces
        )
        variable = new if old == family.variable else family.variable
        pieces = tuple(
            part for piece in pieces for part in _split_at_breakpoints(piece, variable, assumptions)
        )
        changed = Family(
            variable, self.transform_density(family.density, family), pieces, family.open_endpoints
        )
        parameters = tuple(new if theta == old else theta for theta in model.parameters)
        return Reparameterization(
            model,
            StatisticalModel(
                (UnivariateSample.create(changed, sample.size),),
                parameters,
                model.known,
                assumptions,
            ),
            ((new, self.value),),
            ((old, self.inverse),),
        )

    def _map_bounds(self, bounds: Bounds) -> Bounds:
        direction = 1 if self.is_increasing else -1
        low, high = compute_image(
            self.value, self.old, bounds.low, bounds.high, direction, Assumptions()
        )
        return Bounds(low, high, *(bounds.low_closed, bounds.high_closed)[::direction])


def _split_at_breakpoints(piece: Piece, x: sp.Symbol, assumptions: Assumptions) -> list[Piece]:
    """Split `piece` at any breakpoint that was not found in the old variable."""
    if piece.discrete or not piece.density.has(sp.Piecewise):
        return [piece]
    endpoints = (piece.low, piece.high)
    first, *others = evaluate_by_cases(
        lambda within: split_into_cells(piece, x, sp.S.One, within), endpoints, assumptions
    )
    return [piece] if others or first.provided else [cell.piece for cell in first.outcome]


def _compute_family_cost(density: sp.Expr, *endpoints: sp.Expr) -> float:
    return compute_cost(density) + sum(
        compute_cost(endpoint)
        for endpoint in endpoints
        if not endpoint.is_infinite and endpoint != 0
    )


def _select_marginal_assumptions(theta: sp.Symbol, assumptions: Assumptions) -> Assumptions:
    return Assumptions(tuple(c for c in assumptions.conditions if c.free_symbols == {theta}))


def _iter_changes(model: StatisticalModel, used_names: set[str]) -> Iterator[_ChangeOfVariable]:
    family = model.samples[0].family
    for old in (family.variable, *model.parameters):
        observed = old == family.variable
        names = (
            name
            for name in (_VARIABLE_NAMES if observed else _PARAMETER_NAMES)
            if name not in used_names
        )
        maps = (
            _iter_observation_maps(family, model)
            if observed
            else _iter_parameter_maps(old, family, model)
        )
        for value, inverse in maps if (name := next(names, None)) else ():
            value = value.xreplace({_U: old})
            facts = {
                "integer": old.is_integer,
                "positive": model.domain.is_positive(value),
                "nonnegative": old.is_integer and model.domain.is_nonnegative(value),
            }
            new = sp.Symbol(name, real=True, **{k: True for k, holds in facts.items() if holds})
            is_increasing = not inverse.diff(_U).could_extract_minus_sign()
            yield _ChangeOfVariable(old, new, value, inverse.xreplace({_U: new}), is_increasing)


def _iter_observation_maps(
    family: Family, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield increasing functions suggested by the density or its support, each with its inverse."""
    x, density = family.variable, family.density
    shifted_terms = (node for node in sp.ordered(density.atoms(sp.Add)) if x in node.args)
    starts = (
        [family.low]
        if not family.low.is_infinite
        else [-shifted_term for shifted_term in shifted_terms]
    )
    for shift in dict.fromkeys(start.as_coeff_Add()[0] for start in starts):
        if shift.is_Integer and shift != 0:
            yield _U - shift, _U + shift
    if not family.continuous:
        return
    terms = [term for term in sp.ordered(density.atoms(sp.Mul)) if x in term.args]
    terms += [1 / endpoint for endpoint in (family.low, family.high) if endpoint.is_Mul]
    for scale in dict.fromkeys(abs(term.as_coeff_Mul()[0]) for term in terms):
        if scale.is_Rational and scale != 1:
            yield scale * _U, _U / scale
    if density.has(sp.exp(x), sp.exp(-x)):
        yield sp.exp(_U), sp.log(_U)
    if x.is_positive or model.domain.is_positive(x):
        if density.has(sp.log(x), sp.log(sp.sqrt(x))) or family.high.has(sp.exp):
            yield sp.log(_U), sp.exp(_U)
        # A power that is only a factor of the density is equally simple in either variable.
        inner = sp.Tuple(*density.atoms(sp.Add, sp.Function)).atoms(sp.Pow)
        orders = [p.exp.as_content_primitive()[0] for p in inner if p.base == x]
        if any(order.q == 2 for order in orders):
            yield sp.sqrt(_U), _U**2
        if any(order.is_even for order in orders):
            yield _U**2, sp.sqrt(_U)


def _iter_parameter_maps(
    theta: sp.Symbol, family: Family, model: StatisticalModel
) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield monotone functions of `theta`, with their inverses, if its own range is an interval."""
    marginal, density = _select_marginal_assumptions(theta, model.assumptions), family.density
    if (
        theta.is_integer
        or not ParameterSpace((theta,), marginal).has_linear_bounds()
        or sp.Tuple(*marginal.conditions).has(sp.Ne)
    ):
        return
    formulas = sp.Tuple(density, family.low, family.high)
    if (low := marginal.compute_bounds(theta).low).is_finite and low != 0:
        yield _U - low, _U + low
    for node in sp.ordered(density.atoms(sp.Add)):
        # A location is subtracted from the observation; any other parameter should be positive.
        affine = sp.Add(*(term for term in node.args if term.free_symbols <= {theta}))
        affine = -affine if affine != node else affine
        intercept, coefficient = affine.subs(theta, 0), affine.diff(theta)
        is_suitable = (
            coefficient == -1 and marginal.is_positive(affine)
            if affine == node
            else marginal.compute_bounds(theta) == REAL_LINE
        )
        if (
            coefficient.is_Rational
            and coefficient != 0
            and intercept.is_Rational
            and intercept != 0
            and is_suitable
        ):
            yield intercept + coefficient * _U, (_U - intercept) / coefficient
    if formulas.has(sp.exp(theta), sp.exp(-theta)):
        yield from ((sp.exp(_U), sp.log(_U)), (sp.exp(-_U), -sp.log(_U)))
    if not marginal.is_positive(theta):
        return
    if formulas.has(sp.log(theta)):
        yield sp.log(_U), sp.exp(_U)
    if formulas.has(1 + theta):
        yield _U / (1 + _U), _U / (1 - _U)
    # A scale is as simple as its square or its reciprocal, but a shape is not.
    powers = (p.exp for p in density.atoms(sp.Pow))
    shapes = sp.Tuple(*powers, *density.atoms(sp.gamma, sp.beta), family.low, family.high)
    if shapes.has(theta**2):
        yield _U**2, sp.sqrt(_U)
    if shapes.has(1 / theta) and density.count(1 / theta) == density.count(theta):
        yield 1 / _U, 1 / _U
