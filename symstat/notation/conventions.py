"""User-defined notation. It changes how formulas are printed, never their value."""

from __future__ import annotations

from symstat.records import record


@record
class Notation:
    """`information_of` selects the information printed without a subscript: `sample` or
    `observation`. `quantiles` selects the tail whose probability is the subscript of z, t, χ² and
    F: `upper` or `lower`; with `inverse-cdf` there is no subscript.

    `expectation`, `variance`, `covariance` and `probability` are LaTeX commands, and `preamble` is
    LaTeX that defines them in a complete document.
    """

    separator: str = ";"
    log: str = "log"
    density: str = "f"
    likelihood: str = "L"
    loglikelihood: str = "ell"
    score: str = "U"
    information: str = "I"
    information_of: str = "sample"
    quantiles: str = "upper"
    expectation: str = ""
    variance: str = ""
    covariance: str = ""
    probability: str = ""
    preamble: str = ""
    paper: str = "a4"
