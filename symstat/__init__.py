"""Symbolic derivations for mathematical statistics.

>>> import symstat
>>> symstat.model("poisson").mle()
{lambda: mean(x)}
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from symstat.errors import DoesNotExist, InputError, NoResult, SymstatError, Unsolved

if TYPE_CHECKING:
    from symstat.api.derivation import Derivation
    from symstat.api.model import Model, model
    from symstat.api.values import Equations, Value

__all__ = [
    "Derivation",
    "DoesNotExist",
    "Equations",
    "InputError",
    "Model",
    "NoResult",
    "SymstatError",
    "Unsolved",
    "Value",
    "model",
]

# Imported on first use, so that the command line starts without SymPy.
_MODULES = {
    "Derivation": "api.derivation",
    "Equations": "api.values",
    "Model": "api.model",
    "Value": "api.values",
    "model": "api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'symstat' has no attribute {name!r}")
    return getattr(importlib.import_module(f"symstat.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
