"""Reading the notation: formulas and conditions as SymPy expressions. No text is ever executed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

import sympy as sp

from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Observation, SampleMean
from symstat.errors import InputError
from symstat.notation.names import CONSTANTS
from symstat.notation.parser import calls, conditions, functions
from symstat.notation.parser.indices import (
    DEFAULT_INDICES,
    describe_indexed_parameter,
    is_indexed_name,
)
from symstat.notation.parser.input_limits import MAX_DIGITS, count_digits
from symstat.notation.parser.input_normalization import InputKind
from symstat.notation.parser.scope import Scope
from symstat.notation.parser.syntax import (
    ParseNode,
    get_brackets,
    get_kind,
    get_position,
    is_condition,
    list_items,
    parse_items,
    strip_brackets,
)
from symstat.notation.parser.tokens import INFINITIES, Vocabulary
from symstat.records import record

_ENCLOSING = {"||": sp.Abs, "⌊⌋": sp.floor, "⌈⌉": sp.ceiling}


def read_formula(text: str, scope: Scope | None = None) -> sp.Expr:
    reader = FormulaReader(text, scope or Scope())
    first, *others = list_items(reader.parse_text())
    if others:
        decimal = get_kind(others[0]) == "NUMBER" or re.search(r"[0-9],[0-9]", text)
        advice = ": decimals are written with a point, as 0.5" if decimal else ""
        raise reader.make_error(f"one formula is expected here, not a list{advice}", others[0])
    return reader.read_expression(first)


def read_condition(text: str, scope: Scope | None = None) -> sp.Basic:
    """Read a condition. Comparisons stay unevaluated even if the symbols' assumptions decide
    them.
    """
    return sp.And(*read_conditions(text, scope))


def read_conditions(text: str, scope: Scope | None = None) -> tuple[sp.Basic, ...]:
    """Return the conditions that `text` joins by commas, chains or `and`, in the order written."""
    reader = FormulaReader(text, scope or Scope())
    return tuple(conditions.read_condition_list(reader, list_items(reader.parse_text())))


@record
class FormulaReader:
    """Converts the parse-tree nodes of one text to SymPy expressions."""

    text: str
    scope: Scope

    def parse_text(self, input_kind: InputKind = "formula") -> ParseNode:
        observed = frozenset(self.scope.observed)
        vocabulary = Vocabulary(
            observed.union(self.scope.symbols), observed, has_matrices=self.scope.has_matrices
        )
        if not vocabulary.has_matrices:
            return parse_items(self.text, vocabulary, input_kind)
        from symstat.notation.parser.matrices import normalize_matrix_text

        return parse_items(normalize_matrix_text(self.text), vocabulary, input_kind)

    def make_error(self, cause: str, node: ParseNode) -> InputError:
        return InputError(cause, self.text, get_position(node))

    def replace_scope(self, scope: Scope) -> FormulaReader:
        return FormulaReader(self.text, scope)

    def bind_symbols(self, symbols: Mapping[str, sp.Expr]) -> FormulaReader:
        return self.replace_scope(self.scope.bind_symbols(symbols))

    def read_expression(self, node: ParseNode) -> sp.Expr:
        if is_condition(node) and get_kind(node) == "group":
            return Indicator(conditions.read_event(self, [node]))
        node = strip_brackets(node)
        try:
            if self.scope.has_matrices:
                from symstat.notation.parser.matrices import read_matrix_value

                value = read_matrix_value(self, node, self._read_value)
            else:
                value = self._read_value(node)
        except functions.InvalidOperandError as error:
            raise self.make_error(str(error), node) from None
        except InputError:
            raise
        except (TypeError, ValueError, ArithmeticError, NotImplementedError):
            # SymPy raises these for arguments outside a function's domain.
            raise self.make_error("this has no value", node) from None
        if not value.is_Symbol:
            self._check_value(value, node)
        return value

    def _check_value(self, value: sp.Expr, node: ParseNode) -> None:
        if value.has(sp.zoo, sp.nan, sp.AccumBounds):
            raise self.make_error("this has no value: it divides by zero or is undefined", node)
        if value.is_Mul and not {sp.oo, -sp.oo}.isdisjoint(value.args):
            raise self.make_error("infinity cannot be a factor", node)
        if value.has(sp.I) or (value.is_Pow and value.is_number and value.is_real is False):
            raise self.make_error("this is not a real number", node)
        if count_digits(value) > MAX_DIGITS:
            raise self.make_error(
                f"a number is too large: the limit is {MAX_DIGITS:,} digits", node
            )

    def _read_value(self, node: ParseNode) -> sp.Expr:
        match get_kind(node):
            case "NUMBER":
                return _parse_number(node)
            case "NAME" if not is_condition(node):
                return self.resolve_name(str(node))
            case "sum":
                signs = ["+", *node.children[1::2]]
                terms = zip(signs, node.children[::2], strict=True)
                return sp.Add(*(self._read_product(term, sign) for sign, term in terms))
            case "product" | "signed":
                return self._read_product(node, "+")
            case "power":
                return functions.build_power(*map(self.read_expression, node.children[::2]))
            case "factorial":
                name = "factorial" if node.children[1] == "!" else "fac2"
                return functions.build_call(name, [self.read_expression(node.children[0])])
            case "group" if get_brackets(node) in _ENCLOSING and len(list_items(node)) == 1:
                return _ENCLOSING[get_brackets(node)](self.read_expression(list_items(node)[0]))
            case "group" if any(get_kind(item) == "case" for item in list_items(node)):
                return conditions.read_cases(self, node.children[1].children)
            case "case" if not is_condition(node.children[0]):
                return conditions.read_cases(self, [node])
            case "group":
                raise functions.InvalidOperandError(
                    "one formula is expected in these brackets, not a list"
                )
            case "call" | "paired" | "raised" | "infix" | "big" | "index":
                return calls.read_application(self, node)
        description = "a condition" if is_condition(node) else "this"
        raise functions.InvalidOperandError(f"a formula is expected here, not {description}")

    def _read_product(self, node: ParseNode, sign: str) -> sp.Expr:
        """Multiply all the factors at once; otherwise SymPy would expand 2(1 − x)/θ."""
        factors = [*([sp.S.NegativeOne] if "-" in sign else []), *self._read_factors(node)]
        if sum(count_digits(factor) for factor in factors if factor.is_number) > 2 * MAX_DIGITS:
            raise functions.InvalidOperandError(
                f"a number is too large: the limit is {MAX_DIGITS:,} digits"
            )
        return sp.Mul(*factors)

    def _read_factors(self, node: ParseNode) -> Iterator[sp.Expr]:
        inner = strip_brackets(node)
        if get_kind(inner) == "signed":
            sign, operand = inner.children
            yield from [sp.S.NegativeOne] * ("-" in sign)
            yield from self._read_factors(operand)
        elif get_kind(inner) == "product":
            divides = False
            for child in inner.children:
                if get_kind(child) != "OPERATOR":
                    yield from (1 / f if divides else f for f in self._read_factors(child))
                divides = child == "/"
        else:
            yield self.read_expression(node)

    def resolve_name(self, name: str) -> sp.Expr:
        bindings = {**CONSTANTS, **dict.fromkeys(INFINITIES, sp.oo)}
        bindings |= {**self.scope.observed, **self.scope.symbols}
        stem, _, subscript = name.partition("_")
        if name in self.scope.indices and name not in self.scope.symbols:
            raise functions.InvalidOperandError(
                f"the index {name} can only select the current observation, as in x_{name}: "
                f"write any other sum as summation(term, {name}, 1, n)"
            )
        for spelling in (name, stem + subscript if subscript.isdigit() else name):
            if spelling in bindings:
                return bindings[spelling]
        observed = self.scope.observed
        position = self.scope.symbols.get(subscript)
        if stem in observed and subscript in DEFAULT_INDICES and position and position.is_integer:
            return calls.select_observation(self, Observation, observed[stem], position)
        if stem in observed and self.is_current_index(subscript):
            return observed[stem]
        if stem in observed and re.fullmatch("[1-9][0-9]{0,8}", subscript):
            return calls.select_observation(
                self, Observation, observed[stem], sp.Integer(subscript)
            )
        if name.endswith("bar") and (variable := observed.get(name[:-3].rstrip("_"))):
            return SampleMean(variable, calls.find_sample(self, variable, "mean"))
        if self.scope.samples and (is_indexed_name(name) or subscript in self.scope.indices):
            raise functions.InvalidOperandError(describe_indexed_parameter(name))
        return sp.Symbol(name, real=True)

    def is_current_index(self, letter: str) -> bool:
        """Return whether the subscript `letter` selects the observation of the innermost sum."""
        indices = self.scope.indices
        is_index = letter in (*DEFAULT_INDICES, *indices)
        if is_index and indices and letter != indices[-1]:
            raise functions.InvalidOperandError(
                f"the index of this sum is {indices[-1]}, not {letter}: sums over pairs of "
                "observations are not supported"
            )
        return is_index


def _parse_number(text: str) -> sp.Expr:
    mantissa, _, exponent = text.lower().partition("e")
    if len(exponent) > 6 or len(mantissa) + abs(int(exponent or 0)) > MAX_DIGITS:
        raise functions.InvalidOperandError(
            f"a number is too large: the limit is {MAX_DIGITS:,} digits"
        )
    return sp.Rational(*Fraction(str(text)).as_integer_ratio())
