"""Finding the lags and indexed parameters in the text of a model."""

from __future__ import annotations

import re
from collections.abc import Sequence

from symstat.builder.declaration import Declaration
from symstat.errors import InputError
from symstat.notation.parser.indices import make_indexed_name, make_lag_name
from symstat.notation.parser.lexer import tokenize_text

_INDEX_NOTATION = re.compile(r"\blag\s*\(|\w\[|_\{?\s*[ij]\b|_\{\s*t\s*-|[ᵢⱼ]|(?i:\.toml\s*$)")
_SUBJECT = re.compile(r"(?:^|[;,(])\s*([^\W\d]\w*?)(\[[it]\]|_[ijt]|_\{[ijt]\})?\s*(?=[~∼|]|\\sim)")


def may_have_indices(declaration: Declaration) -> bool:
    """Return whether MODEL has the notation of an index or a lag, or is a file that may have it."""
    return bool(declaration.factors or _INDEX_NOTATION.search(str(declaration.model)))


def normalize_subjects(text: str, covariates: Sequence[str]) -> str:
    """Return `text` with spaces for the index in `x[i] ~` and in a covariate's `t[i]`."""
    for name in (*_list_subjects(text), *covariates):
        pattern = rf"(?<!\w){re.escape(name)}(\[[it]\]|_t\b(?=\s*[~∼\\]))"
        text = re.sub(pattern, lambda match: match[0][: -len(match[1])].ljust(len(match[0])), text)
    return text


def _list_subjects(text: str) -> list[str]:
    return [match[1] for match in _SUBJECT.finditer(text)] or ["x"]


def list_indexed_names(
    text: str, covariates: Sequence[str], factors: Sequence[str]
) -> tuple[str, ...]:
    """Return the canonical name of each lag and indexed parameter in `text`."""
    subjects = [name.lower() if len(name) == 1 else name for name in _list_subjects(text)]
    spelled = " ".join(word.text for word in tokenize_text(text))
    if re.search(r"lag \( lag\b|[\[{] [it] - (?!1 [\]}])", spelled):
        raise InputError("only a lag of 1, lag(x) or x[i-1], is supported", text)
    names = []
    for match in re.finditer(r"\blag \( (\w+) \)|(\w+) (?:\[|_ \{) [it] - 1 [\]}]", spelled):
        source = match[1] or match[2]
        source = source.lower() if len(source) == 1 else source
        if source not in subjects:
            raise InputError(f"{source} is not an observed variable, so it has no lag", text)
        names.append(make_lag_name(source))
    subscripts = ["i", *factors, *[" , ".join(factors)] * (len(factors) > 1)]
    choices = "|".join(map(re.escape, subscripts))
    for match in re.finditer(
        rf"(\w+) (?:\[|_ \{{) ({choices}) [\]}}]|(\w+)_({choices})\b", spelled
    ):
        stem, subscript = match[1] or match[3], match[2] or match[4]
        if stem not in covariates and stem not in subjects and stem.lower() not in subjects:
            names.append(make_indexed_name(stem, *subscript.split(" , ")))
    return tuple(dict.fromkeys(names))
