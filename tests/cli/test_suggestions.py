"""A mistyped command line gets a suggestion."""

import shlex

import pytest

GEOMETRIC = "'p (1 - p)^x' --support 'x >= 0' --where '0 < p < 1'"
EXPONENTIAL = "'a exp(-a x)' --support 'x > 0' --where 'a > 0'"


@pytest.mark.parametrize(
    ("command_line", "suggestion"),
    [
        ("derve gamma", "Did you mean 'derive'?"),
        ("Fit gamma 1,2", "Did you mean 'fit'?"),
        ("xyzzy", "The commands are derive, "),
        ("poisson", "symstat derive poisson"),
        ("'normal(mu, 1)' --only mle", "symstat derive 'normal(mu, 1)' --only mle"),
        ("gamma fit 1,2,3", "symstat fit gamma 1,2,3"),
        ("mle poisson", "symstat derive poisson --only mle"),
        ("fit 1,2,3 gamma", "symstat fit gamma 1,2,3"),
        ("fit -1.5,2 normal", "symstat fit normal -1.5,2"),
        ("fit times.csv 'gamma(2, b)'", "symstat fit 'gamma(2, b)' times.csv"),
        (f"derive --density {GEOMETRIC}", "use --mass"),
        ("derive --density 'a^x e^-a/x!' --support 'x >= 0' --where 'a > 0'", "use --mass"),
        (f"derive --mass {EXPONENTIAL}", "use --density"),
    ],
)
def test_a_mistyped_command_line_gets_a_suggestion(run, command_line, suggestion):
    process = run(*shlex.split(command_line))
    assert process.exit_code == 2
    assert suggestion in process.stderr


def test_a_density_that_is_no_mass_function_either_gets_no_suggestion(run):
    process = run("derive", "--density", "2a exp(-a x)", "--support", "x > 0", "--where", "a > 0")
    assert "must total 1" in process.stderr
    assert "--mass" not in process.stderr
