"""The conventional notation of each name, function and statistic: σ², ψ′(α), X₍ₙ₎, χ²ₙ.

`apply_notation` rewrites one node in terms of the nodes that every output format can render.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from symstat.notation.conventions import Notation
from symstat.notation.layout import tree
from symstat.notation.layout.fraction_layout import can_be_superscript
from symstat.notation.layout.layout_nodes import (
    ATOM,
    OPEN,
    POWER,
    PRODUCT,
    RELATION,
    SUM,
    Accented,
    BareApplication,
    Bracketed,
    FunctionalName,
    Glyph,
    HorizontalBox,
    LargeOperator,
    Scripted,
    UprightWord,
    get_precedence,
)
from symstat.notation.layout.tree import ONE, TWO, CommaList, FunctionCall, Name, Node, Number
from symstat.notation.letters import LETTERS

_UNBRACKETED = {
    "log", "sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "coth", "sech", "csch",
}  # fmt: skip
_BRACKETS = {"abs": "||", "floor": "⌊⌋", "ceil": "⌈⌉"}
_WORDS = {
    "sign": "sgn", "asin": "arcsin", "acos": "arccos", "atan": "arctan", "acot": "arccot",
    "asinh": "arsinh", "acosh": "arcosh", "atanh": "artanh", "acoth": "arcoth",
    "ei": "Ei", "si": "Si", "ci": "Ci", "shi": "Shi", "chi": "Chi", "airyai": "Ai", "airybi": "Bi",
}  # fmt: skip
_FUNCTION_LETTERS = {
    "Gamma": "Gamma", "Beta": "B", "zeta": "zeta", "Phi": "Phi", "lambertw": "W",
    "stirling1": "s", "stirling2": "S",
}  # fmt: skip
_INDEXED_FUNCTIONS = {
    "besseli": Name("I"), "besselk": Name("K"), "besselj": Name("J"), "bessely": Name("Y"),
    "expint": Name("E"), "hermite": Name("H"), "polylog": UprightWord("Li"),
}  # fmt: skip
_INDEXED_DISTRIBUTIONS = {
    "chi_squared": Scripted(Name("chi"), None, TWO), "student_t": Scripted(Name("t")),
    "f": Scripted(Name("F")),
}  # fmt: skip
_SUPERSCRIPT_OPERATORS = {
    "transposed": Glyph("transposed"),
    "star": Glyph("star"),
    "inverse": tree.negate_node(ONE),
}
_STANDARD_NORMAL = tree.DistributionNode("normal", (Number("0"), ONE))
_NAME = re.compile(r"([A-Za-z]+?)(\d*)(?:_(\w+))?")


def apply_notation(node: Node, notation: Notation) -> Node:
    match node:
        case Name():
            return _format_name(node)
        case tree.Constant(name):
            return Name({"euler_gamma": "gamma", "catalan": "G"}.get(name, name))
        case tree.Power(base, exponent):
            return _format_power(base, exponent, notation)
        case FunctionCall():
            return _format_call(node, notation)
        case tree.StatisticNode():
            return _format_statistic(node, notation)
        case tree.Binder():
            return _format_binder(node)
        case tree.Derivative():
            return _format_derivative(node, notation)
        case tree.Labeled():
            return _format_label(node, notation)
        case tree.DistributionNode():
            return _format_distribution(node)
    return node


def _join_with_commas(items: tuple[Node, ...]) -> Node | None:
    return CommaList(items, bare=True) if len(items) > 1 else items[0] if items else None


def _make_application(head: Node, *arguments: Node) -> Node:
    return HorizontalBox((head, CommaList(arguments)))


@lru_cache(maxsize=512)
def _format_name(node: Name) -> Node:
    """Format a name: `theta_0` and `theta0` are θ₀, `xm` is xₘ, and `sigma2_x` is σₓ²."""
    parsed = _NAME.fullmatch(re.sub(r"^xm(?=_|$)", "x_m", node.name))
    stem, digits, suffix = parsed.groups() if parsed else (node.name, "", "")
    if stem not in LETTERS and len(stem) > 1:
        stem, digits, suffix = node.name, "", ""
    parts = [*([] if node.square else [digits]), *(suffix or "").split("_")]
    indices: list[Node] = [Number(p) if p.isdigit() else Name(p) for p in parts if p]
    letter = Name(stem.capitalize() if node.capital and stem not in LETTERS else stem)
    subscript = _join_with_commas((*indices, *([node.index] if node.index else [])))
    return (
        Scripted(letter, subscript, TWO if node.square else None)
        if subscript or node.square
        else letter
    )


def _format_power(base: Node, exponent: Node, notation: Notation) -> Node:
    shape = apply_notation(base, notation)
    is_square = (isinstance(base, Name) and base.square) or (
        isinstance(base, tree.StatisticNode) and base.function_name == "var"
    )
    match shape, exponent:
        case Scripted(), Number(digits) if is_square and digits.isdigit():
            return replace(shape, superscript=Number(str(2 * int(digits))))
        case Scripted(), tree.Fraction(numerator, Number("2")) if is_square:
            return replace(shape, superscript=numerator)
        case Scripted(_, _, None), _:
            return replace(shape, superscript=exponent)
        case HorizontalBox((FunctionalName("E"), *_)), _:
            return tree.Power(Bracketed(shape), exponent)
        case HorizontalBox((UprightWord() | FunctionalName(), *_)), _:
            return tree.Power(Bracketed(shape, "[]"), exponent)
    return tree.Power(shape, exponent)


def _format_call(node: FunctionCall, notation: Notation) -> Node:
    name, arguments = node.name, node.arguments
    if name == "loggamma":
        name, arguments = "log", (FunctionCall("Gamma", arguments),)
    if name in _UNBRACKETED:
        head, argument = UprightWord(notation.log if name == "log" else name), arguments[0]
        return (
            BareApplication(head, argument)
            if _needs_no_brackets(argument)
            else _make_application(head, argument)
        )
    if name in _BRACKETS:
        return Bracketed(arguments[0], _BRACKETS[name])
    if name in ("()", "[]", "(]", "[)", "{}"):
        return Bracketed(CommaList(arguments, bare=True), name)
    if name in _INDEXED_FUNCTIONS:
        return _make_application(Scripted(_INDEXED_FUNCTIONS[name], arguments[0]), *arguments[1:])
    if name in ("E", "Var", "Cov", "P"):
        return _format_functional(name, arguments)
    return (
        _format_operation(node, notation)
        or _format_distribution_function(node, notation)
        or _format_special_function(node)
    )


def _needs_no_brackets(argument: Node) -> bool:
    match argument:
        case FunctionCall("factorial", (inner,)):
            return isinstance(inner, Name)
        case FunctionCall("binomial", _):
            return True
        case FunctionCall(name, _):
            return name in (
                "Gamma",
                "Beta",
                "det",
                "abs",
                "hat",
                "tilde",
                "zeta",
                "Phi",
                *_INDEXED_FUNCTIONS,
            )
        case tree.StatisticNode(word, term):
            return isinstance(term, Name) and word in ("mean", "min", "max")
    return isinstance(argument, Name | Number | tree.Constant | tree.Labeled)


def _format_functional(name: str, arguments: tuple[Node, ...]) -> HorizontalBox:
    *main, condition = arguments if len(arguments) > 1 + (name == "Cov") else (*arguments, None)
    body: Node = CommaList(tuple(part for part in main if part), bare=True)
    body = HorizontalBox((body, Glyph("given"), condition)) if condition else body
    return HorizontalBox((FunctionalName(name), Bracketed(body, "[]" if name == "E" else "()")))


def _bracket_if_needed(node: Node, notation: Notation, min_precedence: int = ATOM) -> Node:
    shape = apply_notation(node, notation)
    return shape if get_precedence(shape) >= min_precedence else Bracketed(shape)


def _format_operation(node: FunctionCall, notation: Notation) -> Node | None:
    match node:
        case FunctionCall("exp", (exponent,)):
            if can_be_superscript(exponent):
                return Scripted(Name("e"), None, exponent)
            return HorizontalBox((UprightWord("exp"), Bracketed(exponent, "{}")))
        case FunctionCall("sqrt", (Name(square=True) | tree.StatisticNode("var") as radicand,)):
            shape = apply_notation(radicand, notation)
            return replace(shape, superscript=None) if isinstance(shape, Scripted) else node
        case FunctionCall("sqrt" | "binomial" | "I", _):
            return node
        case FunctionCall("factorial" | "fac2" as name, (argument,)):
            return HorizontalBox(
                (_bracket_if_needed(argument, notation), *[Glyph("!")] * (1 + (name == "fac2"))),
                POWER,
            )
        case FunctionCall("hat" | "tilde" | "bar" as accent, (argument,)):
            return _add_accent(accent, apply_notation(argument, notation))
        case FunctionCall(name, (argument,)) if name in _SUPERSCRIPT_OPERATORS:
            shape = apply_notation(argument, notation)
            if isinstance(shape, Scripted) and shape.superscript is None:
                return replace(shape, superscript=_SUPERSCRIPT_OPERATORS[name])
            return Scripted(
                _bracket_if_needed(argument, notation), None, _SUPERSCRIPT_OPERATORS[name]
            )
        case FunctionCall("entry", (matrix, *positions)):
            shape = apply_notation(matrix, notation)
            base = shape if isinstance(shape, Name | Accented) else Bracketed(shape, "[]")
            return Scripted(base, _join_with_commas(tuple(positions)))
        case FunctionCall("det", (Name() as matrix,)):
            return BareApplication(UprightWord("det"), matrix)
        case FunctionCall("prime", (argument, *extra_primes)):
            return HorizontalBox(
                (
                    _bracket_if_needed(argument, notation),
                    *[Glyph("prime")] * (1 + len(extra_primes)),
                ),
                POWER,
            )
        case FunctionCall("given", (subject, *conditions)):
            return HorizontalBox(
                (subject, Glyph("given"), CommaList(tuple(conditions), bare=True)), SUM
            )
        case FunctionCall("statement", (label, condition)):
            return HorizontalBox((label, Glyph(":"), condition), RELATION)
        case FunctionCall("spaced", (first, *others)):
            spaced = (part for other in others for part in (Glyph("apart"), other))
            return HorizontalBox((first, *spaced), RELATION)
        case FunctionCall("phrase", parts):
            return HorizontalBox(parts, SUM)
        case FunctionCall("plus_minus", (center, half_width)):
            operand = _bracket_if_needed(half_width, notation, PRODUCT)
            return HorizontalBox((center, Glyph("+-"), operand), SUM)
        case FunctionCall("under", (FunctionCall(name, arguments), subscript)):
            head, operand = _format_functional(name, arguments).parts
            return HorizontalBox((Scripted(head, subscript), operand))
        case FunctionCall("not", (argument,)):
            return HorizontalBox((tree.Text("not "), Bracketed(argument)), RELATION)
    return None


def _add_accent(accent: str, shape: Node) -> Node:
    """Put `accent` on the base letter of `shape`: σ̂², τ̂(θ)."""
    match shape:
        case Scripted(base):
            return replace(shape, base=_add_accent(accent, base))
        case HorizontalBox((Name() | Scripted() as head, CommaList() | Bracketed() as arguments)):
            return HorizontalBox((_add_accent(accent, head), arguments))
    return Accented(accent, shape)


def _add_primes(head: Node, primes: int) -> Node:
    if primes > 3:
        return Scripted(head, None, Bracketed(Number(str(primes))))
    return HorizontalBox((head, *[Glyph("prime")] * primes)) if primes else head


def _format_special_function(node: FunctionCall) -> Node:
    match node.name, node.arguments:
        case "polygamma", (Number(order), point):
            return _make_application(_add_primes(Name("psi"), int(order)), point)
        case "polygamma", (order, point):
            return _make_application(Scripted(Name("psi"), None, Bracketed(order)), point)
        case "gammainc", (shape, limit):
            return _make_application(Name("Gamma"), shape, limit)
        case "gammainc", (shape, _, limit):
            return _make_application(Name("gamma"), shape, limit)
        case "betainc", (a, b, Number("0"), limit):
            return _make_application(Scripted(Name("B"), limit), a, b)
        case "harmonic", (count, *order):
            return Scripted(Name("H"), count, Bracketed(order[0]) if order else None)
        case "lambertw", (point, branch):
            return _make_application(Scripted(Name("W"), branch), point)
        case "identity", (size,):
            return Scripted(Name("I"), size)
        case "unit_vector", (position, _):
            return Scripted(Name("e"), position)
        case "sample_covariance", samples:
            return Scripted(Name("S"), samples[0]) if samples else Name("S")
        case "real_space", (rows, *columns):
            size = HorizontalBox((rows, Glyph("by"), *columns)) if columns else rows
            return Scripted(Glyph("reals"), None, size)
        case "positive_definite", (matrix,):
            return HorizontalBox((matrix, tree.Text(" positive definite")), RELATION)
        case "differential", (operand, *order):
            space = [Glyph("after a word")] * (getattr(operand, "name", "") == "log")
            operator = Scripted(tree.Text("d"), None, order[0]) if order else tree.Text("d")
            is_bare = isinstance(operand, Name | tree.Labeled) or space
            return HorizontalBox((operator, *space, operand if is_bare else Bracketed(operand)))
        case "multivariate_gamma", (point, size):
            return _make_application(Scripted(Name("Gamma"), size), point)
        case "multivariate_loggamma", (point, size, Number("0")):
            gamma = FunctionCall("multivariate_gamma", (point, size))
            return BareApplication(UprightWord("log"), gamma)
        case "multivariate_loggamma", (point, size, Number(order)):
            head = _add_primes(Scripted(Name("psi"), size), int(order) - 1)
            return _make_application(head, point)
        case "rf", (start, count):
            return Scripted(Bracketed(start), count)
        case "hyper", (CommaList(upper), CommaList(lower), point):
            p, q = Number(str(len(upper))), Number(str(len(lower)))
            a, b = CommaList(upper, bare=True), CommaList(lower, bare=True)
            arguments_node = Bracketed(HorizontalBox((a, Glyph(";"), b, Glyph(";"), point)))
            return HorizontalBox(
                (Scripted(Glyph("nothing"), p), Scripted(Name("F"), q), arguments_node)
            )
    name = node.name
    word = (
        Name(_FUNCTION_LETTERS[name])
        if name in _FUNCTION_LETTERS
        else UprightWord(_WORDS.get(name, name))
    )
    return _make_application(word, *node.arguments)


def _format_distribution_function(node: FunctionCall, notation: Notation) -> Node | None:
    """Format a cdf as Φ(t), P(χ²ₖ ≤ t) or F_X(t), and a quantile as `notation` selects."""
    is_subscripted = notation.quantiles != "inverse-cdf"
    match node.name, node.arguments:
        case "critical_value", (tree.DistributionNode() as family, lower, upper) if is_subscripted:
            is_normal = family == _STANDARD_NORMAL
            head = Scripted(Name("z")) if is_normal else _INDEXED_DISTRIBUTIONS[family.family]
            level = upper if notation.quantiles == "upper" else lower
            indices = (level,) if is_normal else (*family.arguments, level)
            return replace(head, subscript=_join_with_commas(indices))
        case "cdf", (distribution, point):
            if distribution == _STANDARD_NORMAL:
                return _make_application(Name("Phi"), point)
            if isinstance(distribution, tree.DistributionNode):
                return _format_functional("P", (tree.Relation(distribution, (("<=", point),)),))
            return _make_application(Scripted(Name("F"), distribution), point)
        case "critical_value" | "quantile" | "quantile_of", (distribution, level, *_):
            if distribution == _STANDARD_NORMAL:
                return _make_application(Scripted(Name("Phi"), None, tree.negate_node(ONE)), level)
            if is_subscripted and isinstance(distribution, tree.DistributionNode):
                return _make_application(Scripted(Name("q"), level), distribution)
            inverse = Scripted(Name("F"), distribution, tree.negate_node(ONE))
            return _make_application(inverse, level)
    return None


def _format_statistic(node: tree.StatisticNode, notation: Notation) -> Node:
    word, term = node.function_name, node.term
    if word in ("sum", "operator_sum", "prod"):
        return LargeOperator(word, term, tree.Relation(node.index, (("=", ONE),)), node.size, True)
    positions = {"min": ONE, "max": node.size, "order": node.position}
    if isinstance(term, Name) and term.index in (None, node.index):
        bare = replace(term, index=None)
        if word in positions:
            return _format_name(replace(term, index=Bracketed(positions[word] or ONE)))
        if word == "mean":
            return _add_accent("bar", _format_name(bare))
        if word == "var":
            letter = Name("S" if term.capital else "s")
            return Scripted(letter, bare if node.named else None, TWO)
        if word == "sorted":
            first, last = (replace(node, function_name=extremum) for extremum in ("min", "max"))
            return CommaList((first, tree.DOTS, last))
    if word in ("min", "max"):
        return LargeOperator(word, term, node.index)
    if word == "order":
        return Scripted(_bracket_if_needed(term, notation), Bracketed(node.position or ONE))
    return _make_application(UprightWord({"sorted": "sort"}.get(word, word)), term)


def _format_binder(node: tree.Binder) -> Node:
    body, variable, limits = node.body, node.variable, node.limits
    if node.word == "integral":
        low, high = limits if len(limits) == 2 else (None, None)
        return LargeOperator("integral", body, low, high, differential=variable)
    start = tree.Relation(variable, (("->" if node.word == "limit" else "=", limits[0]),))
    if node.word == "subs":
        match body:
            case tree.Derivative(FunctionCall("zeta", (point,)), ((_, Number(count)),)) if (
                point == variable
            ):
                return _make_application(_add_primes(Name("zeta"), int(count)), limits[0])
        return Scripted(Bracketed(body, "[]"), start)
    word = {"summation": "sum", "product": "prod", "limit": "lim"}[node.word]
    return LargeOperator(word, body, start, limits[1] if limits[1:] else None)


def _format_derivative(node: tree.Derivative, notation: Notation) -> Node:
    def raise_to_order(base: Node, order: Node) -> Node:
        return base if order == ONE else tree.Power(_bracket_if_needed(base, notation), order)

    orders = [order for _, order in node.orders]
    digits = [int(order.digits) for order in orders if isinstance(order, Number)]
    is_numeric_order = len(digits) == len(orders)
    total = Number(str(sum(digits))) if is_numeric_order else tree.make_sum(orders)
    match node.body, node.orders[0][0], total:
        case FunctionCall("zeta", (point,)), variable, Number(count) if point == variable:
            return _make_application(_add_primes(Name("zeta"), int(count)), point)
    numerator = raise_to_order(Glyph("partial"), total)
    parts = [
        (
            Glyph("partial"),
            raise_to_order(v, k) if k != ONE else _bracket_if_needed(v, notation, POWER),
        )
        for v, k in node.orders
    ]
    denominator = HorizontalBox(tuple(part for pair in parts for part in pair))
    if isinstance(node.body, tree.Labeled | Name):
        return tree.Fraction(HorizontalBox((numerator, node.body)), denominator)
    if isinstance(node.body, FunctionCall) and [type(a) for a in node.body.arguments] == [
        tree.Labeled
    ]:
        return tree.Fraction(
            HorizontalBox((numerator, Glyph("after a word"), node.body)), denominator
        )
    body = _bracket_if_needed(node.body, notation, OPEN)
    return BareApplication(tree.Fraction(numerator, denominator), body)


def _format_label(node: tree.Labeled, notation: Notation) -> Node:
    name, subscripts = node.name, node.subscripts
    subscripted_roles = {
        "sample": ("unit_information", ONE),
        "observation": ("information", Name("n")),
    }
    role, role_subscript = subscripted_roles[notation.information_of]
    name = getattr(notation, name.removeprefix("unit_")) if name in _ROLES else name
    letter = _format_name(Name(name))
    letter = (
        UprightWord(name) if letter == Name(name) and name[2:] and name not in LETTERS else letter
    )
    head = letter if isinstance(letter, Scripted) else Scripted(letter)
    indices = (
        *([head.subscript] if head.subscript else []),
        *([role_subscript] if node.name == role else []),
    )
    letters = all(isinstance(s, Name) and s.name in LETTERS for s in subscripts)
    subscript = _join_with_commas(
        (*indices, *([HorizontalBox(subscripts)] if letters and subscripts[1:] else subscripts))
    )
    shape = _add_primes(replace(head, subscript=subscript) if subscript else letter, node.primes)
    arguments, given = _join_with_commas(node.arguments), _join_with_commas(node.given)
    if arguments and given:
        separator = Glyph("given" if notation.separator == "|" else ";")
        return HorizontalBox((shape, Bracketed(HorizontalBox((arguments, separator, given)))))
    return _make_application(shape, *node.arguments, *node.given) if arguments or given else shape


_ROLES = ("density", "likelihood", "loglikelihood", "score", "information", "unit_information")


def _format_distribution(node: tree.DistributionNode) -> Node:
    if node.family in _INDEXED_DISTRIBUTIONS:
        return replace(
            _INDEXED_DISTRIBUTIONS[node.family], subscript=_join_with_commas(node.arguments)
        )
    words = node.family.replace("chi_squared", "chi-squared").replace("_", " ")
    words = re.sub(r"\bf$", "F", words)
    is_normal = node.family in ("normal", "multivariate_normal")
    words = words.replace("wishart", "Wishart")
    head = Name("N") if is_normal else UprightWord(words[:1].upper() + words[1:])
    return _make_application(head, *node.arguments) if node.arguments else head
