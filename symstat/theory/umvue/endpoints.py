"""An extreme whose coordinate is an endpoint of the support: differentiate E h(T) = τ."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator
from symstat.algebra.limits import LimitSide, compute_limit
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import is_zero, simplify, simplify_logarithms
from symstat.calculus import symmetry
from symstat.calculus.pushforward import compute_endpoint_value, find_preimage
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Line, make_equation, make_relation, make_sentence
from symstat.models.family import Family
from symstat.records import record
from symstat.theory.regularity import PIECEWISE_FUNCTIONS
from symstat.theory.umvue.gamma import compute_gamma_mean
from symstat.theory.umvue.nonexistence import is_interior_point, iter_singularity_candidates
from symstat.theory.umvue.part import (
    CoordinateContext,
    DerivedFormula,
    InestimableError,
    StatisticPart,
    make_estimator_label,
    make_no_mean_error,
)
from symstat.verification.umvue import check_jump, check_no_decay, check_singular


def convert_to_piecewise(
    expr: sp.Expr, endpoints: tuple[sp.Symbol, ...], assumptions: Assumptions
) -> sp.Expr:
    """Rewrite `expr` as one outer `Piecewise` whose conditions each bound one of `endpoints`."""
    if not expr.has(*PIECEWISE_FUNCTIONS):
        return expr
    expr = expr.replace(Indicator, lambda condition: sp.Piecewise((1, condition), (0, True)))
    expr = sp.piecewise_fold(expr.rewrite([sp.Max, sp.Min, sp.Abs, sp.sign], sp.Piecewise))
    if expr.has(sp.floor, sp.ceiling):
        raise DeclinedError("the target is a step function")

    def solve_relation(relation: sp.Rel) -> sp.Basic:
        difference = relation.lhs - relation.rhs
        for endpoint in endpoints:
            solutions = (
                find_roots(difference, endpoint, Assumptions())
                if difference.has(endpoint)
                else None
            )
            is_isolated = solutions and len(solutions) == 1 and not solutions[0].has(*endpoints)
            if (
                solutions
                and is_isolated
                and (side := assumptions.find_sign(difference.diff(endpoint)))
            ):
                return relation.func(*(endpoint, simplify(solutions[0], assumptions))[::side])
        if difference.has(*endpoints):
            raise DeclinedError("the point at which {} changes was not found", relation)
        return relation

    return refine_branches(expr.replace(lambda e: e.is_Relational, solve_relation), assumptions)


def list_branches(expr: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    return (
        [tuple(pair) for pair in expr.args] if isinstance(expr, sp.Piecewise) else [(expr, sp.true)]
    )


def list_breakpoints(target: sp.Expr, endpoint: sp.Symbol) -> list[sp.Expr]:
    """Return the values of `endpoint` at which `target` changes branch."""
    tests = (test for test in sp.ordered(target.atoms(sp.Rel)) if endpoint in test.args)
    return list(dict.fromkeys(test.rhs if test.lhs == endpoint else test.lhs for test in tests))


def require_continuity(
    target: sp.Expr,
    endpoint: sp.Symbol,
    point: sp.Expr,
    intro_lines: tuple[Line, ...],
    context: CoordinateContext,
) -> None:
    """Raise unless `target` is continuous at `point`, as a mean must be in an endpoint of the
    support.
    """
    free_assumptions = context.assumptions.drop_conditions_on(endpoint)
    left_limit, right_limit = (
        compute_limit(target, endpoint, point, side, free_assumptions) for side in ("-", "+")
    )
    if (
        left_limit is not None
        and right_limit is not None
        and is_zero(right_limit - left_limit, free_assumptions)
    ):
        return
    if (
        left_limit is None
        or right_limit is None
        or not is_interior_point(point, endpoint, context.assumptions)
    ):
        raise DeclinedError(
            "the target was not shown to be continuous at {}", context.format_in_parameters(point)
        )
    location = make_equation(
        context.format_in_parameters(endpoint), context.format_in_parameters(point)
    )
    last = make_sentence("The left side is continuous, but the right side jumps at {}.", location)
    reason = make_sentence(
        "the mean of an estimator is continuous, and the target jumps at {}", location
    )
    raise InestimableError(
        reason, (*intro_lines, last), check_jump(target, endpoint, point, free_assumptions)
    )


@record
class ExtremePart(StatisticPart):
    """The maximum (`side` 1) or minimum (−1) of `size` values, and the adjacent support endpoint.

    `unit_cdf` is the probability that one value lies between `far_endpoint` and the part's symbol.
    `start` is where the range of the endpoint begins, if that is not `far_endpoint`.
    """

    side: int
    size: sp.Expr
    unit_cdf: sp.Expr
    far_endpoint: sp.Expr
    discrete: bool
    start: sp.Expr | None

    mean_method = "integration"

    def _rewrite_unit_cdf(self, context: CoordinateContext) -> sp.Expr:
        return context.to_coordinates(self.unit_cdf)

    def _assume_support(self, context: CoordinateContext) -> Assumptions:
        low, high = (self.far_endpoint, self.coordinate)[:: self.side]
        return (
            context.assumptions
            if self.discrete
            else symmetry.assume_between(self.symbol, low, high, context.assumptions)
        )

    def build_family(self, context: CoordinateContext) -> Family:
        t, cdf = self.symbol, self._rewrite_unit_cdf(context) ** self.size
        density = cdf - cdf.subs(t, t - self.side) if self.discrete else self.side * cdf.diff(t)
        low, high = (self.far_endpoint, self.coordinate)[:: self.side]
        return Family.create_smooth(
            t, simplify(density, self._assume_support(context)), low, high, self.discrete
        )

    def compute_mean(self, function: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        """Return the mean of `function`, using that −log(`unit_cdf`) is exponential with rate
        `size`.
        """
        t, exponential_variable, assumptions = (
            self.symbol,
            sp.Dummy("e", positive=True),
            self._assume_support(context),
        )
        unit_cdf = self._rewrite_unit_cdf(context)
        if self.discrete:
            raise make_no_mean_error(function)
        if function.has(sp.Piecewise):
            return self._compute_piecewise_mean(function, context)
        location = find_preimage(unit_cdf, t, sp.exp(-exponential_variable), assumptions)
        if location is None:
            raise make_no_mean_error(function)
        return compute_gamma_mean(
            simplify_logarithms(function.subs(t, location), context.assumptions),
            exponential_variable,
            sp.S.One,
            self.size,
            context.assumptions,
        )

    def _compute_piecewise_mean(
        self, function: sp.Expr, context: CoordinateContext
    ) -> DerivedFormula:
        """Return the mean of a two-branch `function`.

        Given that it does not pass a point, the extreme is distributed as if the endpoint were
        there.
        """
        t, endpoint = self.symbol, self.coordinate
        branches = list_branches(sp.piecewise_fold(function))
        condition = branches[0][1].canonical if branches[0][1].is_Relational else None
        if len(branches) != 2 or condition is None or t not in condition.args:
            raise make_no_mean_error(function)
        point = condition.rhs if condition.lhs == t else condition.lhs
        first_is_far = (condition.lts == t) == (self.side > 0)
        far, near = (
            self.compute_mean(value, context) for value, _ in branches[:: 1 if first_is_far else -1]
        )
        probability = self._rewrite_unit_cdf(context).subs(t, point) ** self.size
        value_beyond_point = near.value + probability * (far.value - near.value).subs(
            endpoint, point
        )
        before_point = (sp.Lt if self.side > 0 else sp.Gt)(endpoint, point)
        value = refine_branches(
            sp.Piecewise((far.value, before_point), (value_beyond_point, True)), context.assumptions
        )
        return DerivedFormula(value, (), (*far.conditions, *near.conditions))

    def find_estimator(self, target: sp.Expr, context: CoordinateContext) -> DerivedFormula:
        endpoint, t, assumptions = self.coordinate, self.symbol, context.assumptions
        unit_cdf, start = self._rewrite_unit_cdf(context), self.start
        target = target if self.discrete else convert_to_piecewise(target, (endpoint,), assumptions)
        derivation = (
            self._solve_by_differencing if self.discrete else self._solve_by_differentiation
        )(target, unit_cdf, start, context)
        if start is None:
            return derivation
        before = (sp.Le if self.side > 0 else sp.Ge)(t, start)
        first = compute_endpoint_value(
            target,
            endpoint,
            start,
            "+" if self.side > 0 else "-",
            assumptions.drop_conditions_on(endpoint),
        )
        note = make_sentence(
            "This holds {} {}, where the range of {} {}. On the other side the estimator must be "
            "constant to be a function of the complete statistic, and the equation at {} "
            "makes it {}.",
            "above" if self.side > 0 else "below",
            context.format_in_parameters(start),
            context.format_in_parameters(endpoint),
            "begins" if self.side > 0 else "ends",
            make_equation(
                context.format_in_parameters(endpoint), context.format_in_parameters(start)
            ),
            context.format_in_parameters(first),
        )
        return DerivedFormula(
            sp.Piecewise((first, before), (derivation.value, True)),
            (*derivation.lines, note),
            derivation.conditions,
        )

    def _compute_weight(self, unit_cdf: sp.Expr, context: CoordinateContext) -> sp.Expr:
        """Return H as a function of the endpoint, where `unit_cdf` is H(T)/H(endpoint)."""
        weight = simplify(1 / unit_cdf, context.assumptions)
        if isinstance(weight, sp.exp):
            weight = sp.exp(sp.expand_mul(weight.exp).as_independent(self.symbol, as_Add=True)[0])
        weight = sp.expand_power_base(weight).as_independent(self.symbol, as_Add=False)[0]
        if (
            simplify(
                weight * unit_cdf / weight.subs(self.coordinate, self.symbol),
                self._assume_support(context),
            )
            != 1
        ):
            return 1 / unit_cdf.subs(self.symbol, self._choose_reference_point(context))
        return weight

    def _choose_reference_point(self, context: CoordinateContext) -> sp.Expr:
        return (
            sp.S.Zero
            if self.far_endpoint.is_infinite and not self.symbol.is_positive
            else (sp.S.One if self.far_endpoint.is_infinite else self.far_endpoint + self.side)
        )

    def _compute_kernel(self, weight: sp.Expr, t: sp.Expr) -> sp.Expr:
        """Return the density or mass of the extreme at `t`, times `weight` to the power `size`."""
        endpoint, n = self.coordinate, self.size
        at_value = weight.subs(endpoint, t)
        if self.discrete:
            return at_value**n - weight.subs(endpoint, t - self.side) ** n
        return self.side * n * at_value ** (n - 1) * weight.diff(endpoint).subs(endpoint, t)

    def _explain_linear_estimator(
        self, estimator: sp.Expr, target: sp.Expr, weight: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        """Return the integral for the mean of the extreme, of which `estimator` is a linear
        function with mean `target`.
        """
        t, coefficient = self.create_value_symbol(context), estimator.diff(self.symbol)
        mean = sp.together((target - estimator.subs(self.symbol, 0)) / coefficient)
        constant, kernel = self._compute_kernel(weight, t).as_independent(t, as_Add=False)
        limits = map(context.to_parameters, (self.far_endpoint, self.coordinate)[:: self.side])
        integral = sp.Integral(context.to_parameters(sp.powsimp(t * kernel)), (t, *limits))
        normalizer = context.format_in_parameters(constant / weight**self.size)
        return (
            make_sentence("The mean of {} is", self.symbol),
            make_equation(
                Expectation(self.symbol),
                Factors(normalizer, integral),
                context.format_in_parameters(mean),
                key=True,
            ),
        )

    def _explain_unbiasedness(
        self, target: sp.Expr, weight: sp.Expr, context: CoordinateContext
    ) -> tuple[Line, ...]:
        endpoint, n = self.coordinate, self.size
        t = self.create_value_symbol(context)
        kernel = self._compute_kernel(weight, t)
        total = sp.Sum if self.discrete else sp.Integral
        endpoints = map(context.format_in_parameters, (self.far_endpoint, endpoint)[:: self.side])
        unbiased = make_equation(
            Expectation(make_estimator_label(self.symbol)), context.format_in_parameters(target)
        )
        left = total(
            Factors(make_estimator_label(t), context.format_in_parameters(kernel)), (t, *endpoints)
        )
        return make_sentence(
            "For an estimator {}, the condition {} reads",
            make_estimator_label(self.symbol),
            unbiased,
        ), make_equation(left, context.format_in_parameters(target * weight**n), key=True)

    def _solve_by_differentiation(
        self, target: sp.Expr, unit_cdf: sp.Expr, start: sp.Expr | None, context: CoordinateContext
    ) -> DerivedFormula:
        endpoint, t, assumptions = self.coordinate, self.symbol, context.assumptions
        weight = self._compute_weight(unit_cdf, context)
        weight_ratio = simplify(weight / weight.diff(endpoint), assumptions)
        intro_lines = self._explain_unbiasedness(target, weight, context)
        self._require_bounded_target(target, intro_lines, context)
        for point in list_breakpoints(target, endpoint):
            require_continuity(target, endpoint, point, intro_lines, context)
        conditions = (
            ()
            if start is not None
            else self._list_decay_conditions(target, weight, weight_ratio, intro_lines, context)
        )
        branches = [
            (simplify(f + weight_ratio * f.diff(endpoint) / self.size, assumptions), c)
            for f, c in list_branches(target)
        ]
        value = sp.Piecewise(*branches).subs(endpoint, t)
        if start is None and value.is_polynomial(t) and sp.degree(value, t) == 1:
            lines = self._explain_linear_estimator(value, target, weight, context)
            return DerivedFormula(value, lines, conditions)
        symbol = context.create_value_symbol(**({"positive": True} if t.is_positive else {}))
        parameter = context.format_in_parameters(endpoint)
        lines = (
            *intro_lines,
            make_sentence(
                "Differentiate both sides with respect to {}, and solve for {}:",
                parameter,
                make_estimator_label(),
            ),
            make_equation(
                make_estimator_label(symbol), context.format_in_parameters(value.subs(t, symbol))
            ),
        )
        return DerivedFormula(value, lines, conditions)

    def _require_bounded_target(
        self, target: sp.Expr, intro_lines: tuple[Line, ...], context: CoordinateContext
    ) -> None:
        endpoint, free_assumptions = (
            self.coordinate,
            context.assumptions.drop_conditions_on(self.coordinate),
        )
        for formula, where in list_branches(target):
            branch_assumptions = context.assume(where).assumptions
            for point in iter_singularity_candidates(formula, endpoint):
                if branch_assumptions.make_strict().is_nonzero(endpoint - point) and not where.has(
                    point
                ):
                    continue
                if compute_limit(formula, endpoint, point, "+", free_assumptions) not in (
                    sp.oo,
                    -sp.oo,
                    sp.zoo,
                ):
                    continue
                location = make_equation(
                    context.format_in_parameters(endpoint), context.format_in_parameters(point)
                )
                if not is_interior_point(point, endpoint, context.assumptions):
                    raise DeclinedError("the target is infinite if {}", location)
                reason = make_sentence(
                    "every mean is continuous, and the target is unbounded at {}", location
                )
                last = make_sentence(
                    "The left side is continuous, but the right side is not at {}.", location
                )
                raise InestimableError(
                    reason,
                    (*intro_lines, last),
                    check_singular(target, endpoint, point, free_assumptions),
                )

    def _list_decay_conditions(
        self,
        target: sp.Expr,
        weight: sp.Expr,
        weight_ratio: sp.Expr,
        intro_lines: tuple[Line, ...],
        context: CoordinateContext,
    ) -> tuple[sp.Basic, ...]:
        """Return the conditions for τ·Hⁿ to vanish at the far endpoint, as an integral from there
        must.
        """
        endpoint, free_assumptions = (
            self.coordinate,
            context.assumptions.drop_conditions_on(self.coordinate),
        )
        side: LimitSide = "+" if self.side > 0 else "-"
        if compute_limit(target * weight, endpoint, self.far_endpoint, side, free_assumptions) == 0:
            return ()
        order = compute_limit(
            weight_ratio * target.diff(endpoint) / target,
            endpoint,
            self.far_endpoint,
            side,
            free_assumptions,
        )
        if order is None:
            raise DeclinedError(
                "the order of {} at {} was not found",
                context.format_in_parameters(target),
                self.far_endpoint,
            )
        condition = sp.Gt(self.size + order, 0)
        if context.assumptions.decide(condition) is not False:
            return (condition,)
        approach = make_relation(context.format_in_parameters(endpoint), "->", self.far_endpoint)
        reason = make_sentence(
            "the target grows too fast as {} to be the mean of any estimator", approach
        )
        last = make_sentence("The left side tends to 0 as {}. The right side does not.", approach)
        witness = check_no_decay(
            target * weight**self.size, endpoint, self.far_endpoint, free_assumptions, self.side
        )
        raise InestimableError(reason, (*intro_lines, last), witness)

    def _solve_by_differencing(
        self, target: sp.Expr, unit_cdf: sp.Expr, start: sp.Expr | None, context: CoordinateContext
    ) -> DerivedFormula:
        endpoint, t, n, assumptions = self.coordinate, self.symbol, self.size, context.assumptions
        weight = self._compute_weight(unit_cdf, context)
        product, power = simplify(target * weight**n, assumptions), weight**n
        previous = {endpoint: endpoint - self.side}
        value = ((product - product.subs(previous)) / (power - power.subs(previous))).subs(
            endpoint, t
        )
        conditions: tuple[sp.Basic, ...] = ()
        if self.far_endpoint.is_infinite:
            weight_ratio = 1 / sp.log(weight).diff(endpoint)
            intro_lines = self._explain_unbiasedness(target, weight, context)
            conditions = (
                ()
                if start is not None
                else self._list_decay_conditions(target, weight, weight_ratio, intro_lines, context)
            )
            value = simplify(value, assumptions)
        elif start is None and product.subs(endpoint, self.far_endpoint - self.side) != 0:
            # At the first value of T there is no earlier sum to subtract.
            value = sp.Piecewise(
                (target.subs(endpoint, self.far_endpoint), sp.Eq(t, self.far_endpoint)),
                (value, True),
            )
        symbol = context.create_value_symbol(integer=True)
        lines = (
            *self._explain_unbiasedness(target, weight, context),
            make_sentence(
                "Subtract the same equation at {}:",
                context.format_in_parameters(endpoint - self.side),
            ),
            make_equation(
                make_estimator_label(symbol), context.to_parameters(value.subs(t, symbol))
            ),
        )
        return DerivedFormula(value, lines, conditions)
