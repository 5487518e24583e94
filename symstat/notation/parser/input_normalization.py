"""Normalization of LaTeX and Unicode to plain characters, each with its original position."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from typing import Literal, TypeAlias

from symstat.notation.letters import GREEK
from symstat.records import record

# Separates two words without being a space, which would end an exponent.
WORD_BREAK = "\u200b"

# What the start of a text is expected to be.
InputKind: TypeAlias = Literal["formula", "law", "set"]

_Replacement = str | Callable[[re.Match[str]], str]

_SIGNS = {
    "-": "−–—‐‑‒⁻", "*": "×·⋅∙∗•", "/": "÷∕⁄", "^": "ˆ", "~": "∼˜", "|": "∣│", "'": "’′",
    "<=": "≤⩽≦", ">=": "≥⩾≧", "!=": "≠", "...": "…⋯", " in ": "∈∊", " and ": "∧", " or ": "∨∪",
    " not ": "¬", "+-": "±", WORD_BREAK + "inf" + WORD_BREAK: "∞",
    WORD_BREAK + "sqrt" + WORD_BREAK: "√",
    r"\sum ": "∑Σ", r"\prod ": "∏", r"\mathbb{R}": "ℝ", r"\mathbb{N}": "ℕ", r"\mathbb{Z}": "ℤ",
    WORD_BREAK: "\u2061\u2062\u2063\u200c\u200d\u2060\ufeff\u00ad",
}  # fmt: skip
_CHARACTERS = {character: plain for plain, group in _SIGNS.items() for character in group}
_LETTER_NAMES = {letter: name for name, letter in GREEK.items()}

_COMMANDS = {
    "": "left right big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr middle limits "
    "displaystyle textstyle scriptstyle nonumber notag rm bf it",
    "*": "cdot times ast", "/": "div", "+-": "pm", "~": "sim", "<": "lt", ">": "gt",
    "...": "dots ldots cdots dotsc dotsb",
    "<=": "le leq leqslant leqq", ">=": "ge geq geqslant geqq", "!=": "ne neq",
    "=": "equiv coloneqq", "|": "vert lvert rvert mid", "{": "lbrace", "}": "rbrace",
    "[": "lbrack", "]": "rbrack", "⌊": "lfloor", "⌋": "rfloor", "⌈": "lceil", "⌉": "rceil",
    " , ": "quad qquad", " in ": "in", " and ": "land wedge", " or ": "lor vee cup",
    " not ": "neg lnot", "∞": "infty", r"\frac": "frac dfrac tfrac cfrac nicefrac sfrac",
    r"\binom": "binom dbinom tbinom", r"\over": "over", r"\choose": "choose",
    r"\sum": "sum", r"\prod": "prod", r"\root": "root", WORD_BREAK + "ell" + WORD_BREAK: "ell",
    "θ": "vartheta", "φ": "varphi", "ε": "varepsilon", "ρ": "varrho", "κ": "varkappa",
}  # fmt: skip
_PLAIN_COMMANDS = {name: plain for plain, names in _COMMANDS.items() for name in names.split()}
_OPERATORS = (
    "exp log ln lg sqrt sin cos tan cot sec csc sinh cosh tanh coth arcsin arccos arctan "
    "min max Pr erf erfc sgn sech"
)
_PLAIN_COMMANDS |= {name: WORD_BREAK + name + WORD_BREAK for name in _OPERATORS.split()} | GREEK

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵝᵞᵟᶿᵠᵡᵅ"
_SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ₌"
_FONTS = (
    r"text(?:rm|it|bf|sf|tt|normal)?|math(?:rm|it|bf|sf|tt|cal|scr|bb|bbm|ds)"
    r"|mbox|boldsymbol|bm|operatorname\*?"
)
_SETS = {"R": "real", "Z": "integer", "N": "natural"}
_SET_SIGN = r"(?:[_^]?(?:\{\s*(\+|0|>\s*0|(?:>=|\\geq?)\s*0)\s*\}|(\+|0)))?"


@record
class NormalizedText:
    """A text, with the position in the original input of each character and of the end."""

    text: str
    origins: tuple[int, ...]

    def replace_matches(self, pattern: str, replacement: _Replacement) -> NormalizedText:
        text, origins, end = [], list[int](), 0
        for match in re.finditer(pattern, self.text):
            new = match.expand(replacement) if isinstance(replacement, str) else replacement(match)
            text += [self.text[end : match.start()], new]
            origins += [
                *self.origins[end : match.start()],
                *[self.origins[match.start()]] * len(new),
            ]
            end = match.end()
        return NormalizedText("".join(text) + self.text[end:], (*origins, *self.origins[end:]))


def normalize_input(text: str, input_kind: InputKind = "formula") -> NormalizedText:
    """Return `text` normalized to plain characters."""
    normalized = NormalizedText(text, tuple(range(len(text) + 1)))
    if not text.isascii():
        normalized = _normalize_unicode(normalized)
    if "\\" in normalized.text or "$" in normalized.text:
        normalized = _normalize_latex(normalized, is_latex="\\" in text)
    if not normalized.text.isascii():
        normalized = normalized.replace_matches(
            "[Α-ω∞](?![0-9_])", r"\g<0>" + WORD_BREAK
        ).replace_matches("_?[Α-ω∞]", _replace_letter)
    for triggers, required_kind, pattern, replacement in _REWRITE_RULES:
        if required_kind in (None, input_kind) and any(
            trigger in normalized.text for trigger in triggers.split()
        ):
            normalized = normalized.replace_matches(pattern, replacement)
    return normalized


def _normalize_unicode(normalized: NormalizedText) -> NormalizedText:
    def normalize_nfkc(text: str) -> str:
        return unicodedata.normalize("NFKC", text).replace("ɑ", "α")

    return (
        normalized.replace_matches(f"[{_SUPERSCRIPTS}]+", lambda m: f"^{{{normalize_nfkc(m[0])}}}")
        .replace_matches(f"[{_SUBSCRIPTS}]+", lambda m: f"_{{{normalize_nfkc(m[0])}}}")
        .replace_matches("[¼-¾⅐-⅞]", lambda m: f"({normalize_nfkc(m[0])})")
        .replace_matches("([A-Za-z])[\u0304\u0305]", r"mean(\1)")
        .replace_matches("ȳ", "mean(y)")
        .replace_matches(
            r"[^\x00-\x7f]", lambda m: m[0] if m[0] in _CHARACTERS else normalize_nfkc(m[0])
        )
        .replace_matches(r"[^\x00-\x7f]", lambda m: _CHARACTERS.get(m[0], m[0]))
    )


def _normalize_latex(normalized: NormalizedText, is_latex: bool) -> NormalizedText:
    normalized = (
        normalized.replace_matches(
            r"\\(?:begin|end)\{(?:equation|align|gather|displaymath)\*?\}", " "
        )
        .replace_matches(r"\\(?:label|tag|hspace|phantom)\*?\{[^{}]*\}", " ")
        .replace_matches(r"\\left\s*\\\{\s*\\begin\{array\}\s*\{[^{}]*\}", r"\\begin{cases}")
        .replace_matches(r"\\end\{array\}\s*\\right\s*\.", r"\\end{cases}")
        .replace_matches(r"(?s)\\begin\{d?cases\*?\}.*?\\end\{d?cases\*?\}", _replace_cases)
        .replace_matches(r"\\[()\[\],;:! ]|\$|&(?=\s*=)", " ")
        .replace_matches(r"\\([{}_|])", r"\1")
        .replace_matches(
            r"\\(?:overset|stackrel)\{(?:\\\w+)?\{?[iI][iInd. ]*\}?\}\s*\{?\\sim\b\}?", "~"
        )
        .replace_matches(
            rf"(\s?)\\(?:mathbb|mathbf|Bbb)\s*\{{?([RZN])\b\}}?{_SET_SIGN}", _replace_set
        )
        .replace_matches(
            rf"\\(?:{_FONTS})\s*(?:\{{([^{{}}]*)\}}|\b(\w))", rf"{WORD_BREAK}\1\2{WORD_BREAK}"
        )
        .replace_matches(
            r"\\(?:bar|overline)\s*(?:\{\s*([A-Za-z])\s*\}|\b([A-Za-z]))(?:_n)?", _replace_mean
        )
        .replace_matches(r"\\sqrt\s*(?=\[)", r"\\root")
        .replace_matches(r"\\([A-Za-z]+)(?:\s+(?=[_^]))?", _replace_command)
        .replace_matches(rf"(\\frac|\\binom){WORD_BREAK}\s*(\w)\s*(\w)?", _replace_short_arguments)
    )
    # In LaTeX a subscript without braces is one character.
    return (
        normalized.replace_matches(r"_[A-Za-z0-9](?=[A-Za-z])", r"\g<0>" + WORD_BREAK)
        if is_latex
        else normalized
    )


def _replace_cases(match: re.Match[str]) -> str:
    body = re.sub(r"\\(?:begin|end)\{d?cases\*?\}", "", match[0])
    rows = re.split(r"\\\\(?:\[[^\]]*\])?", body)
    final_period = r"(?<!\.)\.(?=[\s}]*$)"
    converted = (re.sub(final_period, "", row).replace("&", " if ") for row in rows)
    return f"{WORD_BREAK}cases({'; '.join(row for row in converted if row.strip())})"


def _replace_command(match: re.Match[str]) -> str:
    plain = _PLAIN_COMMANDS.get(match[1], "\\" + match[1])
    return plain + WORD_BREAK if plain.startswith("\\") or not plain else plain


def _replace_short_arguments(match: re.Match[str]) -> str:
    return match[1] + "".join(f"{{{argument}}}" for argument in match.groups()[1:] if argument)


def _replace_mean(match: re.Match[str]) -> str:
    return f"{WORD_BREAK}mean({match[1] or match[2]})"


def _replace_letter(match: re.Match[str]) -> str:
    name = "inf" if match[0][-1] == "∞" else _LETTER_NAMES.get(match[0][-1], match[0][-1])
    return ("_" if match[0][0] == "_" else WORD_BREAK) + name


def _replace_set(match: re.Match[str]) -> str:
    sign = match[3] or match[4] or ""
    strict = sign == "+" or re.fullmatch(r">\s*0", sign)
    return (
        f"{match[1]} {'positive' if strict else 'nonnegative' if sign else ''} {_SETS[match[2]]} "
    )


def _replace_ellipsis(match: re.Match[str]) -> str:
    """Return a bracketed sum or product over the sample, or for a list the sample's term."""
    term, operator = f"{match[1]}_{{i}}", match[2]
    return term if operator == "," else f"({'sum' if operator == '+' else 'prod'}({term}))"


def _replace_bracketed_index(match: re.Match[str]) -> str:
    return match[0] if match[1] in _OPERATORS.split() else f"{match[1]}_{{{match[2]}}}"


_NAMED_SET = rf"([RZN]){_SET_SIGN}(?=\s*(?:$|[,;)}}]|and\b|or\b))"
_ENDPOINT = r"([^,<>=:]{1,80}?)"
_SPACING = rf"[\s{WORD_BREAK}]*"
# x_1 + ... + x_n, x_1 x_2 ... x_n and x_1, ..., x_n, where no operator binds to an outer term.
_ELLIPSIS = (
    rf"(?:^|(?<=[({{=])){_SPACING}([A-Za-z])_?(?:1|\{{1\}}){_SPACING}([+*,]?){_SPACING}"
    rf"(?:\1_?(?:2|\{{2\}}){_SPACING}\2{_SPACING})?\.\.\.{_SPACING}\2{_SPACING}\1_?(?:n|\{{n\}})(?={_SPACING}(?:[)}}]|$))"
)

# Each rule applies if the text contains one of its triggers and has its input kind, if any.
_REWRITE_RULES: tuple[tuple[str, InputKind | None, str, _Replacement], ...] = (
    ("R Z N", None, rf"(\bin\s+){_NAMED_SET}", _replace_set),
    ("R Z N", "set", rf"^(\s*){_NAMED_SET}", _replace_set),
    ("natural", None, r"natural\s+or\s+\{0\}", "nonnegative integer"),
    # X_1, ..., X_n iid ~
    ("~", "law",
     rf"\b([A-Za-z])_?\{{?1\b(?:[\s,.{{}}_{WORD_BREAK}2]|\1){{3,40}}[a-z]\}}?(?=[\sid.]*~)", r"\1"),
    ("~", "law", r"\si\.?i\.?d\.?(?=\s*~)", ""),
    # t_5, F_{a, b} and χ²_k
    ("_", "law",
     rf"\b(t|F|chi{WORD_BREAK}?\^\{{?2\}}?){WORD_BREAK}?_(\{{[^{{}}]*\}}|\w+)(?=[\s{WORD_BREAK}]*(?:$|;))",
     r"\1(\2)"),
    ("[ ]", None, r"(^\s*|\bin\s+)\]([^\[\],;]*[,;])", r"\1(\2"),
    ("[", None, r"([(\[][^\[\](),;]*[,;][^\[\](),;]*)\[\s*$", r"\1)"),
    (": |", "set", r"^\s*\{\s*[A-Za-z]\s*(?:in[a-z\s]*)?[:|](.*)\}\s*$", r"\1"),
    (": .. to", "set", rf"^(?:from\s)?{_ENDPOINT}(?::|\sto\s|(?<!\.)\.\.(?!\.)){_ENDPOINT}$",
     r"[\1, \2]"),
    # x[i] is x_i
    ("[", None, rf"\b([A-Za-z]\w{{0,40}}){_SPACING}\[\s*([ij])\s*\]", _replace_bracketed_index),
    ("...", "formula", _ELLIPSIS, _replace_ellipsis),
    # nCx and ⁿCₓ
    ("C", None, r"\b([0-9]+|[a-z])C_?([a-z]|[0-9]+)\b", r" binomial(\1, \2)"),
    ("C", None, r"(?:\{\}|^|(?<=[\s*(]))\^\{?(\w+)\}?C_\{?(\w+)\}?", r" binomial(\1, \2)"),
    (".", None, r"\b(?:np|numpy|math|sp|sympy)\.(?=[a-z])", ""),
)  # fmt: skip
