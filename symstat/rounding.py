"""The relation between a number and its rounded form. This module does not import SymPy."""

from __future__ import annotations

import math
from typing import Literal

# Absorbs the floating-point error of a statistic whose exact value is a short decimal.
_RELATIVE_TOLERANCE = 1e-12


def choose_rounding_relation(number: float, digits: int) -> Literal["=", "approx"]:
    """Return "=" if rounding to `digits` significant digits keeps `number`, and else "approx"."""
    rounded = float(f"{number:.{digits}g}")
    return "=" if math.isclose(rounded, number, rel_tol=_RELATIVE_TOLERANCE) else "approx"
