"""From a SymPy expression to a tree for printing. It orders and groups, and never simplifies."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import field, replace
from functools import cached_property, lru_cache, singledispatchmethod

import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.core.symbol import Str

from symstat.algebra import display_nodes, functions, sample, stirling
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.groups import CellSum, GroupStatistic
from symstat.notation import annotation_nodes
from symstat.notation.layout import tree
from symstat.notation.layout.distribution_terms import (
    is_critical_value,
    merge_cdf_terms,
    move_quantiles_forward,
    reflect_lower_quantile,
)
from symstat.notation.layout.grouping import (
    chain_inequalities,
    eliminate_subs,
    find_common_denominator,
    split_quotient,
)
from symstat.notation.layout.intervals import merge_endpoints
from symstat.notation.layout.term_ordering import SymbolRoles, is_negative
from symstat.notation.layout.tree import ONE, FunctionCall, Node, Number
from symstat.notation.names import CONSTANTS, FUNCTION_NAMES
from symstat.notation.parser.indices import find_lag_source, split_indexed_name
from symstat.notation.parser.input_limits import count_digits
from symstat.records import record

_CONSTANTS = {value: name for name, value in CONSTANTS.items()}
_HEADS = {
    **FUNCTION_NAMES, sp.uppergamma: "gammainc", sp.Not: "not",
    functions.Indicator: "I",
    display_nodes.Hat: "hat", display_nodes.Tilde: "tilde", display_nodes.Transposed: "transposed",
    stirling.Stirling1: "stirling1", stirling.Stirling2: "stirling2",
    display_nodes.Given: "given", annotation_nodes.Inverse: "inverse",
    annotation_nodes.Star: "star", annotation_nodes.Statement: "statement",
    annotation_nodes.Under: "under", annotation_nodes.Spaced: "spaced",
    annotation_nodes.Differential: "differential",
    annotation_nodes.Phrase: "phrase", annotation_nodes.RealSpace: "real_space",
    sp.Transpose: "transposed", sp.Determinant: "det", sp.Trace: "tr",
}  # fmt: skip
_FUNCTIONALS = {
    display_nodes.Expectation: "E", display_nodes.Variance: "Var", display_nodes.Covariance: "Cov",
    display_nodes.Probability: "P", display_nodes.QuantileOf: "quantile_of",
}  # fmt: skip
_BINDERS = {sp.Integral: "integral", sp.Sum: "summation", sp.Product: "product"}
_CONSTANT_FALLBACKS = {
    "e": FunctionCall("exp", (ONE,)),
    "pi": FunctionCall("acos", (tree.negate_node(ONE),)),
}
_SQUARE = re.compile(r"(sigma|tau)2(_\w+)?")


def is_square_name(name: str, other_names: Set[str]) -> bool:
    """Return whether `name` stands for a square, as sigma2 does unless beside sigma or sigma1."""
    square = _SQUARE.fullmatch(name)
    return square is not None and other_names.isdisjoint(
        f"{square[1]}{k}{square[2] or ''}" for k in ("", 1, 3)
    )


def _has_matrix_node(expr: sp.Basic) -> bool:
    return any(hasattr(node, "is_matrix_node") for node in sp.preorder_traversal(expr))


def _is_upper_tail(node: Node) -> bool:
    return isinstance(node, tree.Relation) and node.links[0][0] in (">", ">=")


@lru_cache(maxsize=256, typed=True)
def build_layout(
    expr: sp.Basic,
    roles: SymbolRoles | None = None,
    *,
    random: bool = False,
    as_source: bool = False,
) -> Node:
    """Return the layout tree of `expr`, for display or, if `as_source`, for the input language."""
    roles = roles or SymbolRoles()
    symbols = expr.atoms(sp.Symbol)
    used_names = roles.names | {s.name for s in symbols if not s.is_Dummy}
    if as_source and any(name.endswith("[i]") for name in used_names):
        used_names |= {"i"}  # The source omits the index of a sum, but keeps that of mu[i].
    # In display output a dummy may share the name of an observation: x beside X is intended.
    shared = set() if as_source else {response.name for response in roles.responses}
    names: dict[sp.Symbol, str] = {}
    for dummy in sorted((s for s in symbols if s.is_Dummy), key=lambda s: s.dummy_index):
        preferred_name = "u" if dummy.name.startswith("Dummy_") else dummy.name.lstrip("_") or "u"
        names[dummy] = display_nodes.choose_unused_name(
            [preferred_name, *"uvwzs"], used_names - shared | {*names.values()}, "_"
        )
    used_names |= set(names.values())
    return _LayoutBuilder(roles, frozenset(used_names), names, as_source, random).convert_expr(expr)


@record
class _LayoutBuilder:
    roles: SymbolRoles
    used_names: frozenset[str]
    dummies: Mapping[sp.Symbol, str]
    as_source: bool
    random: bool
    indices: Mapping[sp.Symbol, Node | None] = field(default_factory=dict)
    integrated: frozenset[sp.Symbol] = frozenset()

    def convert_all(self, exprs: Iterable[sp.Basic]) -> tuple[Node, ...]:
        return tuple(map(self.convert_expr, exprs))

    def convert_expr(self, expr: sp.Basic) -> Node:
        """Convert `expr`, with caching: the inverse of a matrix repeats its entries many times."""
        key = type(expr), expr
        if key not in self._node_cache:
            self._node_cache[key] = _find_converter(type(expr))(self, expr)
        return self._node_cache[key]

    @cached_property
    def _node_cache(self) -> dict[tuple[type, sp.Basic], Node]:
        return {}

    @singledispatchmethod
    def _convert_uncached(self, expr: sp.Basic) -> Node:
        if expr in _CONSTANTS:
            return self._convert_constant(_CONSTANTS[expr])
        if hasattr(expr, "is_matrix_node"):
            return self._convert_matrix_expr(expr)
        if type(expr) in _FUNCTIONALS:
            return FunctionCall(
                _FUNCTIONALS[type(expr)], replace(self, random=True).convert_all(expr.args)
            )
        if not expr.args:
            return tree.Text(str(expr))
        return FunctionCall(
            _HEADS.get(type(expr), type(expr).__name__), self.convert_all(expr.args)
        )

    def _convert_matrix_expr(self, expr: sp.Basic) -> Node:
        from symstat.notation.layout.matrix_layout import convert_matrix_expr

        return convert_matrix_expr(self, expr)

    def _convert_constant(self, name: str) -> Node:
        """Convert a constant. A parameter of the same name shadows it, so it needs another
        spelling.
        """
        if self.as_source and name in self.used_names:
            return _CONSTANT_FALLBACKS.get(name, tree.Constant(name))
        return (
            tree.Name("gamma_E")
            if name == "euler_gamma" and "gamma" in self.used_names and not self.as_source
            else tree.Constant(name)
        )

    @_convert_uncached.register(sp.Number)
    def _convert_number(self, number: sp.Number) -> Node:
        if number.is_extended_negative:
            return tree.negate_node(self.convert_expr(-number))
        if number.is_Rational and count_digits(number) + 1 > sys.int_info.default_max_str_digits:
            raise ComputationAbortedError
        # Print a size or level such as 0.05 as a decimal, not as 1/20.
        is_decimal = number.is_Rational and number.q % 10 == 0 == 10_000 % number.q and number < 100
        if number.is_Rational and (self.as_source or not is_decimal):
            numerator = Number(str(number.p))
            return numerator if number.q == 1 else tree.Fraction(numerator, Number(str(number.q)))
        precision = prec_to_dps(number._prec) if number.is_Float else 15
        return tree.make_decimal(float(number), 15 if self.as_source else 6, precision)

    @_convert_uncached.register(sp.Symbol)
    def _convert_symbol(self, symbol: sp.Symbol) -> Node:
        name = self.dummies.get(symbol, symbol.name)
        if hasattr(symbol, "is_differential") and not self.as_source:
            return FunctionCall("differential", (tree.Name(name[1:]),))
        observed = symbol in self.roles.responses or (
            not self.roles.responses and not symbol.is_Dummy and name in ("x", "y")
        )
        capital = self.random and observed and symbol not in self.integrated
        is_square = is_square_name(name, self.used_names)
        index = self.indices.get(symbol)
        if self.roles.has_unit_indices and not (self.as_source or symbol in self.integrated):
            is_varying = symbol in (*self.roles.responses, *self.roles.covariates)
            index = self.indices.get(symbol, tree.Name("i") if is_varying else None)
        node = tree.Name(name, index, capital, is_square, observed)
        if find_lag_source(name) or split_indexed_name(name)[1]:
            from symstat.notation.layout.indexed_layout import convert_indexed_name

            is_square = is_square_name(split_indexed_name(name)[0], self.used_names)
            return convert_indexed_name(self, symbol, node, is_square)
        return node

    @_convert_uncached.register(CellSum)
    def _convert_cell_sum(self, total: CellSum) -> Node:
        term, index, count = self.convert_all(total.args)
        return tree.Binder("summation", term, index, (ONE, count))

    @_convert_uncached.register(GroupStatistic)
    def _convert_group_statistic(self, statistic: GroupStatistic) -> Node:
        from symstat.notation.layout.indexed_layout import convert_group_statistic

        return convert_group_statistic(self, statistic)

    @_convert_uncached.register(sp.Add)
    @_convert_uncached.register(sp.MatAdd)
    def _convert_sum(self, expr: sp.Expr) -> Node:
        if expr.is_Matrix:
            return self._convert_terms(expr.args)
        if (common_denominator := find_common_denominator(expr)) > 1:
            return self.convert_expr(
                sp.Mul(
                    sp.Rational(1, common_denominator), common_denominator * expr, evaluate=False
                )
            )
        terms = expr.args
        if not self.as_source:
            terms = merge_cdf_terms(reflect_lower_quantile(term, self.roles) for term in terms)
        return self._convert_terms(self.roles.sort_terms(terms))

    @_convert_uncached.register(display_nodes.Terms)
    def _convert_ordered_terms(self, expr: display_nodes.Terms) -> Node:
        return self._convert_terms(expr.args)

    def _convert_terms(self, terms: Iterable[sp.Expr]) -> Node:
        return tree.make_sum(self.convert_all(terms))

    @_convert_uncached.register(display_nodes.Factors)
    @_convert_uncached.register(sp.MatMul)
    def _convert_ordered_factors(self, expr: sp.Expr) -> Node:
        first, *others = self.convert_all(expr.args)
        negative, first = tree.split_sign(first)
        factors = tuple(factor for factor in (first, *others) if factor != ONE)
        body = tree.Product(factors) if len(factors) > 1 else tree.make_product(*factors)
        return tree.negate_node(body) if negative else body

    @_convert_uncached.register(sp.Mul)
    @_convert_uncached.register(sp.Pow)
    def _convert_product(self, expr: sp.Expr) -> Node:
        # A label inside `UnevaluatedExpr` is noncommutative too.
        if not expr.is_commutative and _has_matrix_node(expr):
            return self._convert_matrix_expr(expr)
        return self._convert_quotient(
            expr if self.as_source else reflect_lower_quantile(expr, self.roles)
        )

    def _convert_quotient(self, expr: sp.Expr) -> Node:
        negative, *sides = split_quotient(expr, self.roles, means_as_sums=not self.as_source)
        numerator, denominator = (
            tree.make_product(*map(self._convert_factor, self._sort_factors(s))) for s in sides
        )
        body = numerator if denominator == ONE else tree.Fraction(numerator, denominator)
        return tree.negate_node(body) if negative else body

    def _sort_factors(self, factors: list[sp.Expr]) -> list[sp.Expr]:
        ordered = self.roles.sort_factors(factors)
        return ordered if self.as_source else move_quantiles_forward(ordered, self.roles)

    def _convert_factor(self, factor: sp.Expr) -> Node:
        if not factor.is_Pow:
            return self.convert_expr(factor)
        base = self.convert_expr(factor.base)
        if factor.exp == sp.S.Half:
            return FunctionCall("sqrt", (base,))
        return tree.Power(base, self.convert_expr(factor.exp))

    @_convert_uncached.register(sp.MatPow)
    def _convert_matrix_power(self, expr: sp.MatPow) -> Node:
        return tree.Power(*self.convert_all(expr.args))

    @_convert_uncached.register(sp.UnevaluatedExpr)
    def _convert_unevaluated(self, expr: sp.UnevaluatedExpr) -> Node:
        return self.convert_expr(expr.args[0])

    @_convert_uncached.register(sp.Max)
    @_convert_uncached.register(sp.Min)
    def _convert_extremum(self, expr: sp.Expr) -> Node:
        ordered = sorted(
            expr.args, key=lambda e: (-self.roles.compute_rank(e), sp.default_sort_key(e))
        )
        return FunctionCall(_HEADS[type(expr)], self.convert_all(ordered))

    @_convert_uncached.register(sp.exp)
    def _convert_exponential(self, expr: sp.exp) -> Node:
        """Convert an exponential, keeping a shifted variable grouped: e^(−(x − θ))."""
        exponent = expr.args[0]
        coefficient, logarithm = exponent.as_coeff_Mul()
        if hasattr(logarithm, "rewrite_as_sum") and logarithm.args[2] == 0 and not self.as_source:
            gamma = FunctionCall("multivariate_gamma", self.convert_all(logarithm.args[:2]))
            return gamma if coefficient == 1 else tree.Power(gamma, self.convert_expr(coefficient))
        if self.roles.is_reversed_difference(exponent) and all(
            (-t).is_Symbol or t.is_Symbol for t in exponent.args
        ):
            return FunctionCall("exp", (tree.negate_node(self.convert_expr(-exponent)),))
        return FunctionCall("exp", (self.convert_expr(exponent),))

    @_convert_uncached.register(sp.Abs)
    def _convert_abs(self, expr: sp.Abs) -> Node:
        argument = expr.args[0]
        return FunctionCall(
            "abs",
            (
                self.convert_expr(
                    -argument if self.roles.is_reversed_difference(argument) else argument
                ),
            ),
        )

    @_convert_uncached.register(sp.lowergamma)
    def _convert_lower_gamma(self, expr: sp.Expr) -> Node:
        shape, upper_limit = self.convert_all(expr.args)
        return FunctionCall("gammainc", (shape, Number("0"), upper_limit))

    @_convert_uncached.register(sp.beta)
    def _convert_beta(self, expr: sp.Expr) -> Node:
        return FunctionCall("Beta", self.convert_all((expr.args[0], expr.args[-1])))

    @_convert_uncached.register(sp.betainc_regularized)
    def _convert_regularized_beta(self, expr: sp.Expr) -> Node:
        arguments = self.convert_all(expr.args)
        return tree.Fraction(
            FunctionCall("betainc", arguments), FunctionCall("Beta", arguments[:2])
        )

    @_convert_uncached.register(sp.Heaviside)
    def _convert_heaviside(self, expr: sp.Heaviside) -> Node:
        return self.convert_expr(expr.rewrite(sp.Piecewise))

    @_convert_uncached.register(sp.KroneckerDelta)
    def _convert_kronecker_delta(self, expr: sp.Expr) -> Node:
        return self.convert_expr(functions.Indicator(sp.Eq(*expr.args[:2], evaluate=False)))

    @_convert_uncached.register(sp.hyper)
    def _convert_hypergeometric(self, expr: sp.hyper) -> Node:
        upper, lower, point = (
            self.convert_all(expr.ap),
            self.convert_all(expr.bq),
            self.convert_expr(expr.argument),
        )
        return FunctionCall("hyper", (tree.CommaList(upper), tree.CommaList(lower), point))

    @_convert_uncached.register(sample.Summary)
    def _convert_summary(self, expr: sample.Summary) -> Node:
        if not (expr.is_commutative or self.as_source):
            from symstat.notation.layout.matrix_layout import convert_matrix_summary

            if node := convert_matrix_summary(self, expr):
                return node
        observations, term = expr.observations, expr.term
        position = self.convert_expr(expr.args[2]) if len(expr.args) > 2 else None
        is_single = observations.size == 1 and not self.as_source
        if (is_single and expr.function_name != "stack") or expr.function_name == "observation":
            index = None if is_single else position
            indices = {**self.indices, **dict.fromkeys(observations.variables, index)}
            return replace(self, indices=indices).convert_expr(term)
        if expr.function_name == "mean" and not (self.as_source or term.is_Symbol):
            return self._convert_quotient(expr)
        index = tree.Name(display_nodes.choose_unused_name("ijklm", self.used_names, "_"))
        inner = replace(
            self,
            used_names=self.used_names | {index.name},
            indices={**self.indices, **dict.fromkeys(observations.variables, index)},
            integrated=self.integrated - set(observations.variables),
        )
        named = len(self.roles.responses + self.roles.covariates) > 1 or bool(
            self.used_names & {*"sS"}
        )
        size = self.convert_expr(observations.size)
        # In plain text, the usual sign of a sum is the letter Σ.
        is_ambiguous = expr.function_name == "sum" and "Sigma" in self.used_names
        word = "operator_sum" if is_ambiguous and not self.as_source else expr.function_name
        return tree.StatisticNode(word, inner.convert_expr(term), index, size, position, named)

    @_convert_uncached.register(sp.Integral)
    @_convert_uncached.register(sp.Sum)
    @_convert_uncached.register(sp.Product)
    def _convert_binder(self, expr: sp.Expr) -> Node:
        inner = replace(self, integrated=self.integrated | set(expr.variables))
        body = inner.convert_expr(expr.function)
        for variable, *limits in expr.limits:
            body = tree.Binder(
                _BINDERS[type(expr)], body, inner.convert_expr(variable), self.convert_all(limits)
            )
        return body

    @_convert_uncached.register(sp.harmonic)
    def _convert_harmonic(self, number: sp.harmonic) -> Node:
        """Display a harmonic number of negative order as the sum of powers that it is."""
        count, *orders = number.args
        if self.as_source or not (orders and orders[0].could_extract_minus_sign()):
            return FunctionCall("harmonic", self.convert_all(number.args))
        name = display_nodes.choose_unused_name("tkj", {s.name for s in number.free_symbols})
        index = sp.Symbol(name, integer=True)
        return self.convert_expr(sp.Sum(index ** -orders[0], (index, 1, count)))

    @_convert_uncached.register(display_nodes.Limit)
    @_convert_uncached.register(sp.Limit)
    def _convert_limit(self, expr: sp.Expr) -> Node:
        body, variable, point = self.convert_all(expr.args[:3])
        return tree.Binder("limit", body, variable, (point,))

    @_convert_uncached.register(sp.Subs)
    def _convert_subs(self, expr: sp.Subs) -> Node:
        if self.as_source and (shifted := eliminate_subs(expr)) is not None:
            return self.convert_expr(shifted)
        body = self.convert_expr(expr.expr)
        for variable, point in zip(expr.variables, expr.point, strict=True):
            body = tree.Binder(
                "subs", body, self.convert_expr(variable), (self.convert_expr(point),)
            )
        return body

    @_convert_uncached.register(sp.Derivative)
    def _convert_derivative(self, expr: sp.Derivative) -> Node:
        orders = tuple((self.convert_expr(v), self.convert_expr(k)) for v, k in expr.variable_count)
        return tree.Derivative(self.convert_expr(expr.expr), orders)

    @_convert_uncached.register(display_nodes.Partial)
    def _convert_partial(self, expr: display_nodes.Partial) -> Node:
        body, *variables = self.convert_all(expr.args)
        orders = tuple((v, Number(str(variables.count(v)))) for v in dict.fromkeys(variables))
        return tree.Derivative(body, orders)

    @_convert_uncached.register(display_nodes.Label)
    def _convert_label(self, expr: display_nodes.Label) -> Node:
        name, *groups = expr.args
        arguments, given, subscripts = map(self.convert_all, groups)
        return tree.Labeled(name.name, arguments, given, subscripts)

    @_convert_uncached.register(display_nodes.Prime)
    def _convert_prime(self, expr: display_nodes.Prime) -> Node:
        body, primes = self.convert_expr(expr.args[0]), int(expr.args[1]) if expr.args[1:] else 1
        if isinstance(body, tree.Labeled):
            return replace(body, primes=primes)
        return FunctionCall("prime", (body,) * primes)

    @_convert_uncached.register(display_nodes.Random)
    def _convert_random(self, expr: display_nodes.Random) -> Node:
        return replace(self, random=True).convert_expr(expr.args[0])

    @_convert_uncached.register(display_nodes.Words)
    def _convert_words(self, expr: display_nodes.Words) -> Node:
        return self.convert_expr(expr.args[0])

    @_convert_uncached.register(Str)
    def _convert_text(self, expr: Str) -> Node:
        return tree.Text(expr.name)

    @_convert_uncached.register(functions.Law)
    def _convert_distribution(self, distribution: functions.Law) -> Node:
        return tree.DistributionNode(distribution.family, self.convert_all(distribution.arguments))

    @_convert_uncached.register(functions.Quantile)
    def _convert_quantile(self, quantile: functions.Quantile) -> Node:
        """Convert `quantile`. A critical value gets both tail probabilities, lower then upper."""
        if self.as_source or not is_critical_value(quantile, self.roles):
            return FunctionCall("quantile", self.convert_all(quantile.args))
        if (reflected := reflect_lower_quantile(quantile, self.roles)) != quantile:
            return self.convert_expr(reflected)
        return FunctionCall(
            "critical_value", self.convert_all((*quantile.args, 1 - quantile.args[1]))
        )

    @_convert_uncached.register(functions.Cdf)
    def _convert_cdf(self, cdf: functions.Cdf) -> Node:
        """Convert `cdf`, writing P(t ≤ −a) as P(t ≥ a) for Student's distribution."""
        distribution, point = cdf.args
        is_student = getattr(distribution, "family", None) == "student_t"
        if is_student and is_negative(point) and not self.as_source:
            return self.convert_expr(annotation_nodes.DistributionEvent(distribution, ">=", -point))
        return FunctionCall("cdf", self.convert_all(cdf.args))

    @_convert_uncached.register(annotation_nodes.DistributionEvent)
    def _convert_distribution_event(self, event: annotation_nodes.DistributionEvent) -> Node:
        distribution, sign, point = event.args
        links = ((str(sign), self.convert_expr(point)),)
        return FunctionCall("P", (tree.Relation(self.convert_expr(distribution), links),))

    @_convert_uncached.register(annotation_nodes.Observed)
    def _convert_observed(self, expr: annotation_nodes.Observed) -> Node:
        return replace(self, random=False).convert_expr(expr.args[0])

    @_convert_uncached.register(annotation_nodes.Endpoints)
    def _convert_endpoints(self, endpoints: annotation_nodes.Endpoints) -> Node:
        return merge_endpoints(*self.convert_all(endpoints.args))

    @_convert_uncached.register(sp.Rel)
    def _convert_relation(self, expr: sp.Rel) -> Node:
        is_reversed = expr.lhs.is_Dummy and expr.rhs in self.roles.responses
        expr = (
            expr.reversed
            if is_reversed or (expr.lhs.is_number and not expr.rhs.is_number)
            else expr
        )
        sign = "=" if expr.rel_op == "==" else expr.rel_op
        return tree.Relation(self.convert_expr(expr.lhs), ((sign, self.convert_expr(expr.rhs)),))

    @_convert_uncached.register(sp.And)
    @_convert_uncached.register(sp.Or)
    def _convert_logic(self, expr: sp.Basic) -> Node:
        parts, word = (
            self.convert_all(sp.ordered(expr.args)),
            "and" if isinstance(expr, sp.And) else "or",
        )
        if word == "or" and not self.as_source:
            parts = tuple(sorted(parts, key=_is_upper_tail))
        first, *others = chain_inequalities(parts) if word == "and" else parts
        return tree.Relation(first, tuple((word, part) for part in others)) if others else first

    @_convert_uncached.register(sp.Contains)
    def _convert_contains(self, expr: sp.Contains) -> Node:
        item, collection = self.convert_all(expr.args)
        if self.as_source and expr.args[1] is sp.S.Integers:
            return tree.Relation(item, (("=", FunctionCall("floor", (item,))),))
        return tree.Relation(item, (("in", collection),))

    @_convert_uncached.register(sp.Interval)
    def _convert_interval(self, expr: sp.Interval) -> Node:
        brackets = ("(" if expr.left_open else "[") + (")" if expr.right_open else "]")
        return FunctionCall(brackets, self.convert_all(expr.args[:2]))

    @_convert_uncached.register(sp.FiniteSet)
    def _convert_finite_set(self, expr: sp.FiniteSet) -> Node:
        return FunctionCall("{}", self.convert_all(sp.ordered(expr.args)))

    @_convert_uncached.register(sp.Piecewise)
    def _convert_piecewise(self, expr: sp.Piecewise) -> Node:
        return tree.Cases(
            tuple(
                (self.convert_expr(v), None if c == sp.true else self.convert_expr(c))
                for v, c in expr.args
            )
        )

    @_convert_uncached.register(sp.MatrixBase)
    def _convert_matrix(self, matrix: sp.MatrixBase) -> Node:
        if matrix.shape == (1, 1):
            return self.convert_expr(matrix[0, 0])
        return tree.Matrix(tuple(map(self.convert_all, matrix.tolist())))

    @_convert_uncached.register(sp.Tuple)
    def _convert_tuple(self, items: sp.Tuple) -> Node:
        return (
            self.convert_expr(items[0])
            if len(items) == 1
            else tree.CommaList(self.convert_all(items))
        )

    @_convert_uncached.register(annotation_nodes.Values)
    def _convert_values(self, items: annotation_nodes.Values) -> Node:
        return tree.CommaList(self.convert_all(items.args), bare=True)

    @_convert_uncached.register(annotation_nodes.Conditions)
    def _convert_conditions(self, conditions: annotation_nodes.Conditions) -> Node:
        return tree.CommaList(
            tuple(chain_inequalities(self.convert_all(conditions.args))), bare=True
        )

    @_convert_uncached.register(annotation_nodes.Run)
    def _convert_relation_chain(self, run: annotation_nodes.Run) -> Node:
        first, *sides = self.convert_all(run.args[::2])
        return tree.Relation(first, tuple(zip(map(str, run.args[1::2]), sides, strict=True)))


# Calling the method would build a new wrapper function for each node.
_find_converter = vars(_LayoutBuilder)["_convert_uncached"].dispatcher.dispatch
