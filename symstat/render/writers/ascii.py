"""Text for a terminal that has no Unicode: Σxᵢ²/θ becomes sum x_i^2/theta."""

from __future__ import annotations

import re
import unicodedata

from symstat.notation.letters import GREEK

_WORDS = {letter: name for name, letter in GREEK.items()} | {
    "Σ": "sum", "∏": "prod", "∫": "integral", "√": "sqrt", "∞": "inf", "ℓ": "l", "∇": "grad",
}  # fmt: skip
_SIGNS = {
    **dict(zip("−–·×′“”’∂─━═⎡⎢⎣⎤⎥⎦⎧⎨⎩", "--**'\"\"'d-==[[[]]]{{{", strict=True)),
    **dict(zip("│┌┐└┘", "|++++", strict=True)),
    "≠": "!=", "≤": "<=", "≥": ">=", "≈": "~=", "→": "->", "↦": "->", "⇒": "=>", "⇔": "<=>",
    "∈": "in", "∝": "propto", "±": "+-", "″": "''", "⋯": "...", "½": "(1/2)", "✓": "ok:",
    "⌊": "\0floor(", "⌋": ")", "⌈": "\0ceil(", "⌉": ")",
}  # fmt: skip
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar"}
_SCRIPTS = {"^": "[⁰¹²³⁴-⁾ⁿᵀᵈᵖ]+", "_": "[₀-₎ᵢⱼₖₘₙ]+"}
# Two adjacent factors are a product, and need a space between them once spelled out.
_FACTOR_END = re.compile(r"(?<=[^\W_])\0+(?=[^\W_]|\()")


def convert_to_ascii(text: str) -> str:
    for operator, run in _SCRIPTS.items():
        text = re.sub(f"({run})", rf"{operator}(\1)\000", text)
    text = re.sub(r"([_^])\((?:(\w)|[₍⁽](.*?)[₎⁾])\)", _format_script, text)
    text = re.sub(f"(.)([{''.join(_ACCENTS)}])", lambda m: f"\0{_ACCENTS[m[2]]}({m[1]})", text)
    text = text.translate({ord(letter): f"\0{word}\0" for letter, word in _WORDS.items()})
    text = unicodedata.normalize("NFKD", text.translate(str.maketrans(_SIGNS)))
    text = _FACTOR_END.sub(" ", text).replace("\0", "").replace("−", "-")
    return re.sub("[\u0300-\u036f]", "", text).encode("ascii", "replace").decode()


def _format_script(match: re.Match[str]) -> str:
    """Format a script, without brackets around one character or a second pair of brackets."""
    return match[1] + (match[2] or f"({match[3]})")
