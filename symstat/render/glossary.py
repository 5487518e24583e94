"""Definitions of special functions and statistics, each inserted after its first use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from symstat.notation.layout import tree
from symstat.notation.layout.tree import FunctionCall, Name, Node, Number
from symstat.render.blocks import Block, Heading, Paragraph, ProblemPart, SummaryTable
from symstat.render.page import Equation, Prose, join_phrases
from symstat.render.parameterizations import define_parameterization, is_density_equation

_Z, _A, _J, _K, _S = map(Name, "zajks")
_GENERIC_DISTRIBUTION = tree.DistributionNode("D", ())
_PSI = Name("psi")
_FUNCTIONS: dict[str, Prose] = {
    "Phi": (Name("Phi"), " is the standard normal distribution function"),
    "Beta": (Name("B"), " is the beta function"),
    "zeta": (Name("zeta"), " is the zeta function"),
    "lambertw": (
        FunctionCall("lambertw", (_Z,)),
        " is Lambert’s function, the inverse of ",
        tree.make_product(_Z, FunctionCall("exp", (_Z,))),
    ),
    "besseli": (Name("I_nu"), " is the modified Bessel function of the first kind"),
    "besselk": (Name("K_nu"), " is the modified Bessel function of the second kind"),
    "besselj": (Name("J_nu"), " is the Bessel function of the first kind"),
    "bessely": (Name("Y_nu"), " is the Bessel function of the second kind"),
    "polylog": (FunctionCall("polylog", (_S, _Z)), " is the polylogarithm"),
    "lerchphi": (FunctionCall("lerchphi", (_Z, _S, _A)), " is the Lerch transcendent"),
    "expint": (FunctionCall("expint", (_K, _Z)), " is the generalized exponential integral"),
    "ei": (FunctionCall("ei", (_Z,)), " is the exponential integral"),
    "hermite": (FunctionCall("hermite", (_K, _Z)), " is the physicists’ Hermite polynomial"),
    "betainc": (
        FunctionCall("betainc", (_A, Name("b"), Number("0"), _Z)),
        " is the incomplete beta function",
    ),
    "rf": (FunctionCall("rf", (_A, _K)), " is the rising factorial"),
    "hyper": (Name("F"), " between two indices is the generalized hypergeometric function"),
    "stirling1": (
        FunctionCall("stirling1", (Name("m"), _K)),
        " is a signed Stirling number of the first kind",
    ),
    "stirling2": (
        FunctionCall("stirling2", (Name("m"), _K)),
        " is a Stirling number of the second kind",
    ),
}
_CONSTANTS = {"euler_gamma": " is Euler’s constant", "catalan": " is Catalan’s constant"}


def insert_definitions(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield `blocks`, with a remark that defines each new symbol at the next end of a sentence."""
    known: set[Prose] = set()
    defined_families: set[str] = set()
    pending: list[Prose] = []
    for block, following in pairwise([*blocks, None]):
        assert block is not None
        for node in (part for formula in _iter_formula_nodes(block) for part in formula.walk()):
            if isinstance(block, Paragraph) and is_density_equation(following):
                known.update(define_parameterization(node))
            for definition in (
                *_iter_definitions(node),
                *define_parameterization(node),
                *_define_critical_value(node, defined_families),
            ):
                # The notation for an extreme or a variance is defined once, whatever the sample.
                key = definition[1:2] if isinstance(node, tree.StatisticNode) else definition
                pending += [] if key in known else [definition]
                known.add(key)
        yield block
        if pending and _is_sentence_end(block) and not isinstance(following, Equation):
            yield Paragraph(("Here ", *join_phrases(pending, ", and "), "."), "aside")
            pending = []


def _define_critical_value(node: Node, defined_families: set[str]) -> list[Prose]:
    """Define the first critical value of each family, in words that hold in every convention."""
    match node:
        case FunctionCall("critical_value", (tree.DistributionNode(family) as named, _, upper)) if (
            family not in defined_families
        ):
            defined_families.add(family)
            return [(node, " is the value that ", named, " exceeds with probability ", upper)]
    return []


def _is_sentence_end(block: Block) -> bool:
    if isinstance(block, Paragraph | ProblemPart):
        return isinstance(block.words[-1], str) and block.words[-1].endswith((".", "?"))
    return block.stop == "." if isinstance(block, Equation) else isinstance(block, SummaryTable)


def _iter_formula_nodes(part: Block | Prose) -> Iterator[Node]:
    match part:
        case Equation(first, links, where):
            yield from (first, *(side for _, side in links), *where)
        case Paragraph(words) | Heading(words) | ProblemPart(_, words):
            yield from _iter_formula_nodes(words)
        case SummaryTable(rows):
            yield from (
                node for row in rows for line in row.lines for node in _iter_formula_nodes(line)
            )
        case tuple():
            yield from (piece for piece in part if isinstance(piece, Node))


def _iter_definitions(node: Node) -> Iterator[Prose]:
    match node:
        case FunctionCall("polygamma" | "gammainc" | "harmonic" | "cdf" | "quantile", _):
            yield from _iter_special_definitions(node)
        case FunctionCall(name, _) if name in _FUNCTIONS:
            yield _FUNCTIONS[name]
        case Name("gamma_E"):
            yield (node, _CONSTANTS["euler_gamma"])
        case tree.Constant(name) if name in _CONSTANTS:
            yield (node, _CONSTANTS[name])
        case tree.StatisticNode(word, Name(name), index):
            definition = {
                "min": " is the smallest observation",
                "max": " is the largest observation",
                "var": " is the sample variance, with divisor ",
            }.get(word)
            if definition and index == Name("i"):
                divisor = tree.Sum(((False, node.size), (True, tree.ONE)))
                statistic = replace(node, term=Name(name, index, capital=True))
                yield (statistic, definition, *([divisor] if word == "var" else []))


def _iter_special_definitions(node: FunctionCall) -> Iterator[Prose]:
    match node.name, node.arguments:
        case "polygamma", (order, _):
            ratio = tree.Fraction(tree.Labeled("Gamma", primes=1), Name("Gamma"))
            yield (tree.Relation(_PSI, (("=", ratio),)), " is the digamma function")
            if order == tree.ONE:
                yield (tree.Labeled("psi", primes=1), " is the trigamma function")
        case "harmonic", (_, *order):
            term = tree.Fraction(tree.ONE, tree.Power(_J, _S) if order else _J)
            number = FunctionCall("harmonic", (_K, _S) if order else (_K,))
            total = tree.Binder("summation", term, _J, (tree.ONE, _K))
            yield (tree.Relation(number, (("=", total),)), " is a harmonic number")
        case "gammainc", (_, _):
            yield (FunctionCall("gammainc", (_A, _Z)), " is the upper incomplete gamma function")
        case "gammainc", _:
            lower = FunctionCall("gammainc", (_A, Number("0"), _Z))
            yield (lower, " is the lower incomplete gamma function")
        case _, (tree.DistributionNode("normal", (Number("0"), Number("1"))), _):
            yield _FUNCTIONS["Phi"]
        case "quantile", _:
            quantile = FunctionCall("quantile", (_GENERIC_DISTRIBUTION, Name("u")))
            yield (quantile, " is the ", Name("u"), "-quantile of a distribution ", Name("D"))
