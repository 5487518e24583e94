"""The calculations that the less common rules of `derive` display."""

import pytest
from page_symbols import list_undefined_symbols

from symstat.render.formats import write_page
from symstat.render.options import RenderOptions

LINEAR = "--density '2*theta*x + 1 - theta' --support '0 < x < 1' --where '-1 <= theta <= 1' --n 1"
VON_MISES = (
    "--density 'exp(kappa*cos(x-mu))/(2*pi*besseli(0,kappa))' --support '-pi < x < pi' "
    "--where 'kappa > 0' --where '-pi < mu <= pi' --known kappa"
)
BOREL = "--mass 'exp(-mu*x)*(mu*x)^(x-1)/factorial(x)' --support 'x >= 1' --where '0 < mu < 1'"
WARING = "--mass '2*q*(q+1)/((x+q)*(x+q+1)*(x+q+2))' --support 'x >= 0' --where 'q > 0'"
EXPECTED_FORMULAS = {
    "derive 'cauchy(theta, 1)' --only sufficiency": "(∏(1 + (yᵢ − θ)²))/∏(1 + (xᵢ − θ)²)",
    f"derive {LINEAR} --only sufficiency": "= −6(θ/6 + 1/2) + 6(θ/6 + 1/3) + 1 = 0",
    f"derive {LINEAR} --only mle": "ℓ(−1) − ℓ(1) = log(",
    f"derive {VON_MISES} --only sufficiency": "− κ²G)] = (η₁² + η₂² − κ²) E[G/H] = 0",
    "derive 'uniform(theta, theta^2)' --where 'theta > 1' --only sufficiency": "∝ G(θ, θ²) = 0",
    "derive gamma --only exponential-family": "of the order of x^(η₁) near x = 0",
    "derive 'normal(k, 1)' --where 'k integer' --only mle": "increases for k ≤ x̄ + 1/2",
    "derive bernoulli --where 'p = 1/4 or p = 3/4' --n 1 --target 1/p --only umvue": (
        "δ(0) = 16/3 and δ(1) = 0"
    ),
    "derive inverse_gaussian --known lambda --only umvue --target 'mu^2'": "dt = μ²e^(−nλ/μ)",
    "derive 'normal(mu, 1)' --only umvue --target 'abs(mu)'": "E[δ(X̄)] is an analytic function",
    f"derive {BOREL} --only moments": "Σⱼ₌₀^∞ (μj + μ)^(j+1) e^(−μj)/j! =",
    f"derive {WARING} --only method-of-moments": "= q²(q + 1)ψ(q) − 2q(q + 1)²ψ(q + 1)",
    "derive beta --only method-of-moments": "β̃ = (1 − X̄)(X̄(1 − X̄)/M₂ − 1)",
    "derive rayleigh --only mle": "σ̂ = √(1/(2n) · ΣXᵢ²)",
    "estimator 'discrete_uniform(theta)' 'max(x)' --only expectation": "Σ_(t=1)^θ tⁿ⁺¹",
}


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_FORMULAS.items())
def test_page_displays_the_calculation(derived, command_line, expected):
    page = derived(command_line)
    assert expected in " ".join(write_page(page, "text", RenderOptions(width=200)).split())
    assert list_undefined_symbols(page) == []
