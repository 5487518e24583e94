"""Process behaviour that differs between operating systems and Python versions."""

import json
import os
import subprocess
import sys
import tomllib
from importlib.metadata import requires
from pathlib import Path

import pytest
import sympy as sp
from packaging.requirements import Requirement

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.subprocess_calls import call_in_subprocess

FORK_HOOK = """
import sys
sys.addaudithook(lambda event, _: event == "os.fork" and print("forked", file=sys.stderr))
"""
STDIN_HOOK = """
import os, sys

def report_stdin(event, arguments):
    if event == "import" and arguments[0] == "numpy":
        is_null = os.path.samestat(os.fstat(0), os.stat(os.devnull))
        print(f"stdin is the null device: {is_null}", file=sys.stderr)

sys.addaudithook(report_stdin)
"""
# click expands arguments when `os.name` is "nt".
WINDOWS_CLICK_HOOK = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
"""


def run_with_hook(hook, directory, *arguments):
    """Run symstat in `directory`, with `hook` executed at the start of each process."""
    (directory / "sitecustomize.py").write_text(hook)
    search_path = os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, "-m", "symstat", *arguments, "--format", "json", "--timeout", "120"],
        capture_output=True,
        encoding="utf-8",
        cwd=directory,
        env=os.environ | {"PYTHONPATH": search_path},
    )


def test_a_default_derivation_never_forks(tmp_path):
    process = run_with_hook(FORK_HOOK, tmp_path, "derive", "poisson")
    assert (process.returncode, process.stderr) == (0, "")


@pytest.mark.skipif(sys.platform == "win32", reason="the null device has no inode")
def test_the_request_pipe_is_off_descriptor_0_when_numpy_loads(tmp_path):
    process = run_with_hook(STDIN_HOOK, tmp_path, "derive", "poisson", "--only", "score")
    assert set(process.stderr.splitlines()) == {"stdin is the null device: True"}


def test_a_product_is_not_expanded_as_a_glob_pattern(tmp_path):
    (tmp_path / "2_lambda").touch()
    arguments = ("derive", "poisson", "--only", "mle", "--target", "2*lambda")
    process = run_with_hook(WINDOWS_CLICK_HOOK, tmp_path, *arguments)
    assert json.loads(process.stdout)["results"]["mle[2*lambda]"]["value"] == "2*mean(x)"


def test_a_subprocess_that_cannot_start_aborts_only_its_own_call(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with pytest.raises(ComputationAbortedError):
        call_in_subprocess(sp.expand, sp.S.One)


def test_every_allowed_mpmath_suits_the_installed_sympy():
    """Otherwise a resolver takes the newest mpmath, and a pre-release of SymPy to go with it."""

    def get_mpmath_specifier(requirements):
        return next(r for r in map(Requirement, requirements) if r.name == "mpmath").specifier

    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    versions = [f"1.{minor}" for minor in range(20)]
    allowed = set(get_mpmath_specifier(project["project"]["dependencies"]).filter(versions))
    assert allowed
    assert allowed <= set(get_mpmath_specifier(requires("sympy")).filter(versions))
