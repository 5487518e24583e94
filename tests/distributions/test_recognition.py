"""Recognition and symmetry detection use the entire density."""

import pytest

from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.calculus.symmetry import find_distribution_center
from symstat.distributions.recognition.transformed_variables import recognize_distribution


@pytest.mark.parametrize(
    ("weight", "form"),
    [("1", "poisson"), ("(1 + binomial(x, 14))/(1 + m^14/factorial(14))", None)],
)
def test_discrete_family_is_not_recognized_from_its_first_masses_alone(weight, form):
    mass = f"exp(-m)*m^x/factorial(x)*{weight}"
    model = build_model(Declaration(mass=mass, support="x = 0, 1, ...", where=("m > 0",)))
    recognized = recognize_distribution(model.iid.family, model.iid.variable, model.assumptions)
    assert (recognized and recognized.named_distribution.family) == form


@pytest.mark.parametrize(("support", "center"), [("{0, 1, 2}", 1), ("{0, 1, 6}", None)])
def test_a_constant_mass_is_symmetric_only_on_a_symmetric_support(support, center):
    model = build_model(Declaration(mass="1/3", support=support))
    assert find_distribution_center(model.iid.family, model.assumptions) == center
