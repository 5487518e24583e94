"""The marginal distribution of the observed variables of a tuple."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.simplify import simplify
from symstat.builder.joint.factorization import factorize_density
from symstat.builder.joint.region import nest_region
from symstat.builder.measures import NoFormulaError, compute_mean
from symstat.builder.mixtures import build_mixture
from symstat.builder.pieces import refine_variable
from symstat.builder.unresolved_family import ConditionalFamily
from symstat.models.atoms import list_atoms
from symstat.models.family import Family
from symstat.models.joint_density import JointDensity
from symstat.probability.degenerate import substitute_parent


def marginalize_variables(
    families: Sequence[ConditionalFamily], removed: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[ConditionalFamily]:
    """Return the conditional families of the other variables. Raises `NoFormulaError`."""
    remaining = list(families)
    for z in reversed([f.family.variable for f in families if f.family.variable in removed]):
        own = next(f for f in remaining if f.family.variable == z)
        if own.joint and any(z in f.family.free_symbols for f in remaining):
            remaining = _integrate_joint_density(remaining, own.joint, removed, assumptions)
        else:
            # Without one of its factors, a joint density no longer describes the others.
            remaining = [replace(f, joint=None) if f.joint == own.joint else f for f in remaining]
            remaining = _average_children(remaining, own.family, assumptions)
    return remaining


def _integrate_joint_density(
    families: Sequence[ConditionalFamily],
    joint: JointDensity,
    removed: Sequence[sp.Symbol],
    assumptions: Assumptions,
) -> list[ConditionalFamily]:
    """Factorize `joint` again with the last of its `removed` variables last, and drop that."""
    members = [f for f in families if f.joint == joint]
    variables = [f.family.variable for f in members]
    z = [x for x in variables if x in removed][-1]
    if any(z in f.family.free_symbols for f in families if f not in members):
        raise NoFormulaError(f"is not derived where a variable outside its tuple depends on {z}")
    start = families.index(members[0])
    assumptions = assumptions.add_conditions(
        *(c for f in families[:start] for c in f.family.support)
    )
    order = sorted(variables, key=lambda x: (x == z, x in removed))
    region = nest_region(joint.support, order, assumptions)
    *kept, _ = factorize_density(joint.density, [region] if region else [], assumptions)
    marginal = None
    if len(kept) > 1:
        support = tuple(c for family, _ in kept for c in family.support)
        density = simplify(
            sp.Mul(*(family.density for family, _ in kept)), assumptions.add_conditions(*support)
        )
        marginal = JointDensity(tuple(order[:-1]), density, support, order[-2])
    new = [ConditionalFamily(family, name, marginal) for family, name in kept]
    return [*families[:start], *new, *(f for f in families[start:] if f not in members)]


def _average_children(
    families: Sequence[ConditionalFamily], latent: Family, assumptions: Assumptions
) -> list[ConditionalFamily]:
    """Return `families` without `latent`, each child being given only the other variables."""
    z = latent.variable
    children = [f.family for f in families if z in f.family.free_symbols]
    others = [f for f in families if f.family.variable != z]
    if not children:
        return others
    supports = (c for f in others if f.family not in children for c in f.family.support)
    assumptions = assumptions.add_conditions(*supports)
    averaged = {children[0]: _mix_family(children[0], latent, assumptions)}
    density = averaged[children[0]].density
    for count, child in enumerate(children[1:], 2):
        if any(c.has(z) for f in children for c in f.support) or len(child.pieces) > 1:
            raise NoFormulaError(f"is not derived where {z} moves the support of several variables")
        assumptions = assumptions.add_conditions(*(c for f in children for c in f.support))
        product = sp.Mul(*(f.density for f in children[:count]))
        previous, density = density, _average_formula(product, latent, assumptions)
        piece = replace(child.pieces[0], density=density / previous)
        averaged[child] = replace(child, density=piece.density, pieces=(piece,))
    joint = None
    if len(children) > 1:
        variables = tuple(child.variable for child in children)
        support = tuple(c for child in children for c in child.support)
        joint = JointDensity(variables, density, support, variables[-1])
    return [
        ConditionalFamily(averaged[f.family], None, joint) if f.family in averaged else f
        for f in others
    ]


def _mix_family(child: Family, latent: Family, assumptions: Assumptions) -> Family:
    z, x = latent.variable, child.variable
    if list_atoms(latent) and len(child.pieces) == 1 and not sp.Tuple(*child.support).has(z):
        density = _average_formula(child.density, latent, assumptions)
        return replace(child, density=density, pieces=(replace(child.pieces[0], density=density),))
    marginal = refine_variable(build_mixture(child, latent, assumptions), assumptions)
    return marginal.subs({marginal.variable: x})


def _average_formula(formula: sp.Expr, latent: Family, assumptions: Assumptions) -> sp.Expr:
    """Return the mean of `formula`. Over a few values, it keeps one term for each."""
    if (atoms := list_atoms(latent)) is None:
        return compute_mean(latent, formula, assumptions)
    z = latent.variable
    return sp.Add(*(mass * substitute_parent(formula, z, at, assumptions) for at, mass in atoms))
