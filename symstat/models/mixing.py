"""The two stages from which a mixture's marginal distribution was built."""

from __future__ import annotations

from symstat.algebra.functions import Law
from symstat.models.family import Family
from symstat.records import record


@record
class Mixing:
    """An observation has the `conditional` family, given the variable of the `latent` family.

    Each has a name if the user gave it one. This serves printing only: rules read the marginal.
    """

    conditional: Family
    latent: Family
    conditional_name: Law | None = None
    latent_name: Law | None = None
