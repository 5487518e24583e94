"""The calculations and numerical limits on the pages of `interval`."""

import pytest
from page_symbols import list_undefined_symbols
from scipy import stats

from symstat.errors import InputError

DATA, SYMBOLIC = "--data 0.83,2.41,1.37,0.29,3.16,1.74", "--level '1 - alpha'"
MEAN = f"interval normal --target mu {SYMBOLIC}"
SHORTEST = f"interval 'uniform(0, theta)' --method shortest {SYMBOLIC}"
POISSON = "interval poisson --data 1,0,3,2"
WALD = f"interval bernoulli --method wald {SYMBOLIC} --data 1,0,0,1,1,1"
PROFILE = f"interval exponential --method likelihood {DATA}"
POOLED = "interval 'x ~ normal(a, v); y ~ normal(b, v)' --target 'a - b'"
POISSON_LIMITS = stats.chi2.ppf([0.025, 0.975], [12, 14]) / 8
EXPECTED_DISPLAYS = [
    (MEAN, "P(−t_(n−1,α/2) ≤ √n (X̄ − μ)/S ≤ t_(n−1,α/2)) = 1 − α"),
    (MEAN, "gives the interval X̄ ± t_(n−1,α/2) S/√n"),
    (MEAN, "100(1 − α)% confidence interval for μ"),
    ("interval normal --target sigma2", "[(n − 1)S²/χ²_(n−1,0.025), (n − 1)S²/χ²_(n−1,0.975)]"),
    (SHORTEST, "X₍ₙ₎(1/a − 1/b) subject to bⁿ − aⁿ = 1 − α"),
    (f"interval exponential --method shortest {SYMBOLIC}", "[a/(2ΣXᵢ), b/(2ΣXᵢ)]"),
    (POISSON, "P_λ(T ≥ t) = P(χ²_(2t) ≤ 2nλ)"),
    (POISSON, "the lower limit is 0 if ΣXᵢ = 0"),
    (POISSON, "│ [{:.4g}, {:.4g}] │".format(*POISSON_LIMITS)),
    (WALD, "se = √(X̄(1 − X̄)/n)"),
    (WALD, "│ 0.6667 ± 0.1925z_(α/2) │"),
    (PROFILE, "the smaller and the larger root"),
    (POOLED, "X̄ − Ȳ ± t_(n_x+n_y−2,0.025) √(1/n_x + 1/n_y) S_p"),
    (f"interval poisson --method score {SYMBOLIC}", "± z_(α/2) √("),
    (f"interval exponential --side lower {DATA}", f"│ λ ≥ {stats.chi2.ppf(0.05, 12) / 19.6:.4g} │"),
    ("interval 'normal(mu, 1)' --side upper --level gamma", "μ ≤ X̄ − z_γ/√n"),
]


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_DISPLAYS)
def test_page_displays_calculation(render_text, command_line, expected):
    assert expected in render_text(command_line)


@pytest.mark.parametrize("command_line", dict.fromkeys(line for line, _ in EXPECTED_DISPLAYS))
def test_page_introduces_its_symbols(derived, command_line):
    assert not list_undefined_symbols(derived(command_line))


def test_credible_limit_at_symbolic_level(derived):
    page = derived(f"bayes poisson --prior 'lambda ~ gamma(2, 2)' {SYMBOLIC}")
    value = page.entries["credible_upper[lambda]"].data["value"]
    assert "quantile(chi_squared(2*sum(x) + 4), 1 - alpha/2)" in value


def test_symbolic_level_keeps_both_results(derived):
    values = [derived(MEAN).entries[name].data["value"] for name in ("lower", "upper")]
    margin = "sqrt(var(x))*quantile(student_t(n - 1), 1 - alpha/2)/sqrt(n)"
    assert values == [f"mean(x) - {margin}", f"mean(x) + {margin}"]


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        (f"interval gamma {SYMBOLIC}", "alpha already has a meaning"),
        (f"bayes poisson --prior 'lambda ~ gamma(alpha, 1)' {SYMBOLIC}", "alpha already has"),
        ("interval poisson --level '1 - alpha^2'", "linear in one new symbol"),
        (f"interval poisson --method bootstrap --data 1,2,3 {SYMBOLIC}", "cannot be symbolic"),
    ],
)
def test_invalid_level_is_refused(derived, command_line, message):
    with pytest.raises(InputError, match=message):
        derived(command_line)
