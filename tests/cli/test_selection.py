"""`--only`, `--hide-checks` and `--no-summary`."""

import json

import pytest


def list_result_names(run, *words):
    return list(json.loads(run(*words, "--format", "json").stdout)["results"])


@pytest.mark.parametrize(
    ("words", "only", "expected"),
    [
        (["derive", "poisson"], "mle,score", ["mle[lambda]", "score[lambda]"]),
        (["derive", "poisson"], "complete,loglikelihood", ["complete", "loglikelihood"]),
        (
            ["derive", "normal"],
            "information[mu, sigma2] mle[mu]",
            ["information[mu,sigma2]", "mle[mu]"],
        ),
        (["derive", "poisson", "--moments", "x"], "mle", ["mle[lambda]", "mom[lambda]"]),
        (["estimator", "poisson", "mean(x)", "--target", "lambda"], "mse,bias", ["mse", "bias"]),
        (["compare", "poisson", "mean(x)", "x[1]"], "risk[2]", ["risk[2]"]),
        (["test", "poisson", "--null", "lambda <= 1"], "power,P-value", ["power", "p_value"]),
        (["interval", "exponential"], "upper", ["upper"]),
        (["bayes", "poisson", "--prior", "jeffreys"], "posterior_mean", ["posterior_mean[lambda]"]),
        (["fit", "poisson", "1,2,6"], "stderr", ["stderr[lambda]"]),
        (["check", "poisson", "mle", "x[1]"], "feedback", ["feedback", "correct"]),
    ],
)
def test_only_gives_the_named_results_in_order(run, words, only, expected):
    assert list_result_names(run, *words, "--only", only) == expected


def test_unknown_name_is_refused_with_a_suggestion(run):
    result = run("test", "poisson", "--null", "lambda <= 1", "--only", "powr")
    assert result.exit_code == 2
    assert "did you mean 'power'?" in result.output


def test_checks_and_summary_can_be_hidden_separately(run):
    def find_parts(*options):
        output = run("derive", "poisson", "--only", "score", *options).stdout
        return "✓" in output, "Summary" in output

    assert find_parts() == (True, True)
    assert find_parts("--hide-checks") == (False, True)
    assert find_parts("--no-summary") == (True, False)


def test_hidden_checks_still_run(run):
    output = run("derive", "poisson", "--only", "mle", "--hide-checks", "--format", "json").stdout
    assert json.loads(output)["results"]["mle[lambda]"]["verified"]
