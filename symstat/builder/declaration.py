"""A model as the user declared it, not yet parsed. Nothing here imports SymPy."""

from __future__ import annotations

from typing import Any, TypeAlias

from symstat.records import record

# Text in the notation, or a SymPy expression.
FormulaInput: TypeAlias = Any


@record
class Declaration:
    """`model` is a family's name, with any arguments, or the path of a file.

    Alternatively, give one of `density`, `mass` and `cdf`, with a `support`.
    """

    model: FormulaInput | None = None
    density: FormulaInput | None = None
    mass: FormulaInput | None = None
    cdf: FormulaInput | None = None
    support: FormulaInput | None = None
    where: tuple[FormulaInput, ...] = ()
    known: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    n: int | None = None
    covariates: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    latent: tuple[str, ...] = ()
    # For each vector that stands for named scalars: its name, and theirs.
    components: tuple[tuple[str, tuple[str, ...]], ...] = ()
    factors: tuple[str, ...] = ()
    # Whether to build only one group of a model with indexed parameters.
    is_single_group: bool = False
