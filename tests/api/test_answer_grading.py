"""`check` on answers that are wrong only in rare cases, and on answers as students write them."""

from functools import cache

import pytest

import symstat
from symstat.api.answer_input import AnswerReader

TWO_SAMPLES = "x ~ normal(a, 1); y ~ normal(b, 1)"


@cache
def get_model(text, **options):
    return symstat.model(text, timeout=300, **options)


@pytest.mark.parametrize(
    ("family", "result", "answer"),
    [
        # Sample sizes.
        ("poisson", "mle", "mean(x) + I(n == 1)"),
        ("bernoulli", "umvue", "piecewise((1/2, n = 1), (mean(x), True))"),
        ("exponential", "mle", "piecewise((1/mean(x), n <= 10^6), ((n - 1)/sum(x), True))"),
        ("normal(mu, 1)", "mle", "piecewise((mean(x), log(n) < 7), (median(x), True))"),
        ("poisson", "information", "min(n, 5000)/lambda"),
        ("poisson", "information", "n/lambda + I(n^2 == 841)"),
        ("poisson", "mle", "mean(x) + floor(n/500)"),
        ("normal(mu, 1)", "mle", "mean(x) + binomial(n, 60)"),
        (TWO_SAMPLES, "mle[a]", "mean(x) + I(n_y > 50*n_x)"),
        # Rare counts.
        ("poisson", "umvue[P(X = 200)]", "0"),
        ("poisson", "umvue[P(X = 40)]", "I(sum(x) == 40)/n^40"),
        ("bernoulli", "umvue[p^25]", "0"),
        ("bernoulli", "mle", "mean(x)*I(sum(x) != 37)"),
        ("poisson", "mle", "mean(x*I(x != 77))"),
        ("poisson", "mle", "mean(min(x, 500))"),
        ("exponential", "mle[P(X > 1000)]", "0"),
        ("poisson", "mle[exp(-100*lambda)]", "I(sum(x) == 0)"),
        # Boundary samples, and the scale of a constant.
        ("poisson", "mle", "max(mean(x), 1/(1000*n))"),
        ("binomial(20, p)", "mle", "mean(x)/20*I(min(x) < 20)"),
        ("normal(mu + 50, 1)", "mle", "abs(mean(x)) - 50"),
        ("normal(mu + 50, 1)", "mle", "mean(x) - 50 + log(max(x)) - log(abs(max(x)))"),
        ("normal(mu, 1)", "mle", "mean(x)*(1 - I(50 < mean(x) < 50.01))"),
        ("uniform(0, theta)", "mle", "min(max(x), 10^5)"),
        ("poisson", "crlb", "piecewise((lambda/n, lambda < 1000), (0, True))"),
        ("exponential", "likelihood", "lambda^n*exp(-lambda*sum(x))*I(n < 200)"),
        # Results that are not one formula.
        ("gamma(alpha, 1)", "mle", "digamma(alpha) = mean(log(x)) + I(n > 40)"),
        ("poisson", "natural_statistic", "min(x, 90)"),
        ("poisson", "natural_parameter", "log(min(lambda, 900))"),
        ("poisson", "sufficient", "(n - 1)*sum(x)"),
        ("poisson", "sufficient", "I(n < 500)*mean(x)"),
        # One false form among several.
        ("poisson", "mle", "3/6 = 1/2"),
        ("poisson", "mle", r"\hat\lambda = median(x) = mean(x)"),
        ("poisson", "mle", "median(x) = mean(x)"),
    ],
)
def test_an_answer_that_is_wrong_anywhere_is_incorrect(family, result, answer):
    assert get_model(family).check(result, answer)["correct"] is False


@pytest.mark.parametrize(
    ("family", "result", "answer"),
    [
        # Singular at n = 1 or on an all-zero sample, or ill-conditioned at extreme values.
        ("normal(0, sigma2)", "mle", "((n - 1)*var(x) + n*mean(x)^2)/n"),
        ("poisson", "umvue[P(X = 2)]", "binomial(sum(x), 2)*(n - 1)^(sum(x) - 2)/n^sum(x)"),
        ("normal", "mle[sigma2]", "mean(x^2) - mean(x)^2"),
        ("normal(mu, 1)", "mle[P(X > 0)]", "1 - Phi(-mean(x))"),
        ("lognormal", "mle[mu]", "log(prod(x))/n"),
        ("uniform(0, theta)", "umvue", "order(x, n) + max(x)/n"),
        ("exponential", "likelihood", "prod(lambda*exp(-lambda*x))"),
        ("poisson", "mle", "piecewise((mean(x), n < 30), (sum(x)/n, True))"),
        ("poisson", "mle", "piecewise((0, max(x) = 0), (x[1], n = 1), (mean(x), True))"),
        ("normal(mu, 1)", "mle", "mean(x*I(x > 3)) + mean(x*I(x < 3))"),
        ("logistic(mu, 1)", "score", "sum(tanh((x - mu)/2))"),
        ("exponential", "umvue[exp(-2*lambda)]", "max(1 - 2/sum(x), 0)^(n - 1)"),
        ("uniform(m - s, m + s)", "kl", "log(s_1/s)"),
        ("exponential(2)", "mean", "2/4"),
        ("normal", "sufficient", "(mean(x), (n - 1)*var(x))"),
        ("exponential", "sufficient", "sum(x)/(n + 1)"),
        ("cauchy", "sufficient", "sorted(x)"),
        ("laplace", "mle[mu]", "order(x, ceil(n/2))"),
        # Sums over the sample.
        ("poisson", "mle", r"\frac{\sum_{i=1}^{n} x_i}{n}"),
        ("poisson", "mle", r"\frac1n\,\sum\limits_{k=1}^{n} X_k"),
        ("poisson", "mle", r"\frac{1}{n}\sum^n_{i=1} X_i"),
        ("poisson", "mle", r"\frac{1}{n}\sum_1^n X_i"),
        ("poisson", "mle", "sum_{i=1}^n x_i/n"),
        ("poisson", "mle", "Σᵢ₌₁ⁿ xᵢ/n"),
        ("poisson", "mle", "sum(x[i], i, 1, n)/n"),
        ("poisson", "mle", r"\frac{X_1 + X_2 + \cdots + X_n}{n}"),
        ("uniform(0, theta)", "mle", r"\max_{1 \le i \le n} X_i"),
        ("uniform(0, theta)", "mle", r"\max\{X_1, \dots, X_n\}"),
        ("beta(theta, 1)", "mle", r"-n/\ln\left(\prod_{i=1}^n x_i\right)"),
        # Labels and chains.
        ("poisson", "mle", "λ̂ = x̄"),
        ("poisson", "mle", "lambda = mean(x)"),
        ("poisson", "mle", "mean(x) = lambdahat"),
        ("poisson", "mle", "MLE := mean(x)"),
        (
            "poisson",
            "mle",
            r"$\widehat{\lambda}_{\text{MLE}} = \bar{X}_n = \frac1n\sum_{i=1}^n X_i$.",
        ),
        ("poisson", "mle", r"\hat{\lambda}_n(X) = \bar X"),
        ("poisson", "umvue", r"\tilde\lambda = \bar X"),
        ("poisson", "mle[exp(-lambda)]", r"\widehat{e^{-\lambda}} = e^{-\bar x}"),
        ("poisson", "mle[exp(-lambda)]", r"e^{-\hat\lambda} = e^{-\bar x}"),
        ("poisson", "umvue[exp(-lambda)]", r"\delta(X) = (1 - 1/n)^{\sum_{i=1}^n X_i}"),
        ("normal", "mle[sigma2]", r"\hat\sigma^2 = \frac1n\sum_{i=1}^n (x_i - \hat\mu)^2"),
        ("normal", "mle[sigma2]", r"\widehat{\sigma^2} = \frac1n\sum_{i=1}^n (x_i - \bar x)^2"),
        ("normal", "umvue[sigma2]", r"S^2 = \frac{1}{n-1}\sum_{i=1}^n (X_i - \bar X)^2"),
        ("normal", "sufficient", r"T(X) = \left(\sum_{i=1}^n X_i,\, \sum_{i=1}^n X_i^2\right)"),
        ("poisson", "information", r"I_n(\lambda) = n/\lambda"),
        ("poisson", "crlb", r"\mathrm{Var}(\hat\lambda) \ge \lambda/n"),
        ("poisson", "mean", "E[X] = lambda"),
        (
            "exponential",
            "loglikelihood",
            r"\log L(\lambda) = n\log\lambda - \lambda\sum_{i=1}^n x_i",
        ),
        ("exponential", "score", r"\frac{\partial \ell}{\partial \lambda} = n/\lambda - \sum x_i"),
        ("exponential", "score", r"\ell'(\lambda) = n/\lambda - \sum x_i"),
        (
            "gamma",
            "mle[alpha]",
            r"\log(\hat\alpha) - digamma(\hat\alpha) = \log(\bar x) - mean(\log x)",
        ),
    ],
)
def test_a_correct_answer_is_accepted_in_any_form(family, result, answer):
    assert get_model(family).check(result, answer)["correct"] is True


@pytest.mark.parametrize(
    "answer",
    [r"\hat\lambda", r"\hat\lambda = \hat\lambda", r"\hat\lambda^2 = \bar x", "2*lambda = mean(x)"],
)
def test_an_expression_in_the_estimate_is_not_a_label(answer):
    assert get_model("poisson").check("mle", answer).results["correct"].answer is not True


def test_a_large_counterexample_is_described_by_its_summaries():
    feedback = get_model("poisson").check("mle", "mean(x) + I(n > 10^6)")["feedback"]
    assert "for a sample with x̄ = " in feedback
    assert "n = 1000001" in feedback


def test_an_error_in_one_answer_affects_only_its_row(tmp_path, monkeypatch):
    read_answer = AnswerReader.read_answer
    monkeypatch.setattr(
        AnswerReader, "read_answer", lambda self, text: read_answer(self, text or [][0])
    )
    path = tmp_path / "class.csv"
    path.write_text("name,answer\nAda,3/6 = 1/2\nBen,\nCy,1 = 2\nDi,=\nEd,mean(x)\n")
    results = get_model("poisson").check("mle", path).results
    grades = [results[f"correct[{name}]"].answer for name in ("Ada", "Ben", "Cy", "Di", "Ed")]
    assert grades == [False, None, False, None, True]
    assert "IndexError" in results["correct[Ben]"].reason


def test_cancellation_inside_a_sum_is_not_a_counterexample():
    model = get_model("y ~ bernoulli(logistic(b*t))", covariate="t")
    answer = "sum(t^2*logistic(b*t)*(1 - logistic(b*t)))"
    assert model.check("information", answer)["correct"] is True
