import csv
import subprocess
import sys

import pytest

import symstat


@pytest.mark.parametrize(
    ("family", "result", "answer", "mistake"),
    [
        ("exponential", "umvue", "1/mean(x)", "that is the MLE, and it is biased"),
        ("poisson", "umvue", "var(x)", "unbiased, but not a function of"),
        ("poisson", "information", "1/lambda", "the information of one observation"),
        ("normal", "mle[sigma2]", "var(x)", "that is the UMVUE"),
        ("gamma", "crlb[beta]", "beta^2/(n*alpha)", "the bound if α is known"),
        ("exponential", "umvue[exp(-2*lambda)]", "(1 - 2/sum(x))^(n - 1)", "right only where"),
        ("poisson", "mle", "lambda", "not a statistic"),
    ],
)
def test_incorrect_answer_gets_diagnosis_and_counterexample(family, result, answer, mistake):
    grade = symstat.model(family, timeout=300).check(result, answer)
    assert grade["correct"] is False
    assert mistake in grade["feedback"]
    assert "where the right answer" in grade["feedback"]


def test_underdetermined_equation_is_unsolved():
    with pytest.raises(symstat.Unsolved):
        symstat.model("gamma", timeout=300).check("mle[alpha]", "alpha/beta = mean(x)")["correct"]


def test_class_is_graded_and_csv_cells_are_escaped(tmp_path):
    rows = ["Quiz 3", "Name;Answer", "=1+1;(n-1)/sum(x)", "Zoë;1/mean(x)", "Zoë;1/(", "Al;"]
    (tmp_path / "class.csv").write_text("\r\n".join(rows), "utf-8-sig")
    words = ["check", "exponential", "umvue", "class.csv", "-o", "marks.csv", "--timeout", "300"]
    assert subprocess.run([sys.executable, "-m", "symstat", *words], cwd=tmp_path).returncode == 1
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig", newline="") as stream:
        grades = {row["subject"]: row["correct"] for row in csv.DictReader(stream)}
    assert (grades["'=1+1"], grades["Zoë (row 4)"]) == ("yes", "no")
    assert "could not be read" in grades["Zoë (row 5)"]
    assert "blank" in grades["Al"]
