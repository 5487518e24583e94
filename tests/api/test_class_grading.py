"""A file of answers is graded completely, one distinct answer at a time."""

import csv
import io

import pytest
from click.testing import CliRunner
from reading import create_workbook

import symstat
from symstat.algebra.deadline import DeadlineExceededError
from symstat.api import requests
from symstat.api.commands import check
from symstat.cli.main import main
from symstat.runtime import worker_client

ROWS = [("Ada", "1/mean(x)"), ("Ben", "mean(x)"), ("Cy", "a.csv"), ("Di", "1/mean(x)")]


@pytest.fixture
def answers_path(tmp_path):
    path = tmp_path / "class.xlsx"
    path.write_bytes(create_workbook(quiz=[("name", "answer"), *ROWS], notes=[("Read me",)]))
    return path


def run_check(path):
    result = CliRunner().invoke(main, ["check", "exponential", "mle", str(path), "--format", "csv"])
    return result, list(csv.DictReader(io.StringIO(result.stdout.removeprefix("\ufeff"))))


def test_grades_include_each_answer_and_ungraded_rows_are_reported(answers_path):
    result, rows = run_check(answers_path)
    assert [(row["subject"], row["answer"]) for row in rows] == ROWS
    assert [row["correct"][:8] for row in rows] == ["yes", "no", "unsolved", "yes"]
    assert (rows[0]["file"], rows[0]["sheet"], rows[0]["rows_used"]) == ("class.xlsx", "quiz", "4")
    assert "1 of 4 rows were not graded:\n  Cy: the answer could not be read" in result.stderr


def test_terminated_worker_affects_one_answer(answers_path, monkeypatch):
    send_job, timeouts = worker_client._ChildProcess.send_job, {}

    def terminate_on_first_answer(child, job):
        (request, *_), timeout = job
        timeouts[request["answer"]] = timeout
        if request["answer"] == "1/mean(x)":
            worker_client.stop_with_descendants(child._process.pid)
        send_job(child, job)

    monkeypatch.setattr(worker_client._ChildProcess, "send_job", terminate_on_first_answer)
    result, rows = run_check(answers_path)
    assert [row["correct"][:8] for row in rows] == ["unsolved", "no", "unsolved", "unsolved"]
    assert "3 of 4 rows were not graded" in result.stderr
    assert timeouts["mean(x)"] == timeouts["1/mean(x)"] == requests.DEFAULT_TIMEOUT


def test_timeout_affects_one_answer(answers_path, monkeypatch):
    read_answer = check.AnswerReader.read_answer

    def exceed_timeout(reader, text):
        if text == "mean(x)":
            raise DeadlineExceededError
        return read_answer(reader, text)

    monkeypatch.setattr(check.AnswerReader, "read_answer", exceed_timeout)
    grades = symstat.model("exponential").check("mle", answers_path)
    assert (grades["correct[Di]"], grades["answer[Ben]"]) == (True, "mean(x)")
    assert "in the time allowed" in grades.results["correct[Ben]"].reason
