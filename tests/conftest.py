"""Shared fixtures, and the selection of a part of each long sweep."""

import gc
import os
import shutil
import zlib
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner

from symstat.api import requests
from symstat.api.process_worker import ProcessWorker
from symstat.engine.solver import Solver
from symstat.engine.step import Step
from symstat.render.formats import write_page

# Both also apply to subprocesses. The tests already run in parallel, and without bytecode each
# process would recompile the package.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_addoption(parser):
    parser.addoption("--whole", action="store_true", help="Run all of each test marked one_in(k).")
    parser.addoption(
        "--rotation",
        type=lambda text: int(text, 16),
        default=0,
        help="A hexadecimal number, such as a commit hash, that selects the part of one_in(k).",
    )
    parser.addoption("--rule-log", type=Path, help="A directory in which to log each fired rule.")
    parser.addoption("--update-golden", action="store_true", help="Rewrite tests/golden/.")


def pytest_configure():
    # No result may depend on how busy the machine is. The API and the commands are imported later,
    # and take this value as their default.
    requests.DEFAULT_TIMEOUT = 150.0


def pytest_collection_modifyitems(config, items):
    """Select by test name and `--rotation`: k consecutive rotations run every test once."""
    rotation = config.getoption("rotation")

    def is_run(item):
        marker = item.get_closest_marker("one_in")
        return not marker or (zlib.crc32(item.name.encode()) + rotation) % marker.args[0] == 0

    if not config.getoption("whole"):
        config.hook.pytest_deselected(items=[item for item in items if not is_run(item)])
        items[:] = filter(is_run, items)


def pytest_collection_finish():
    # SymPy's caches hold many objects and little garbage.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)


@pytest.fixture(autouse=True)
def _log_fired_rules(request):
    """Log each rule whose step passes its check, except in tests that only some rotations run."""
    log_directory = request.config.getoption("rule_log")
    if log_directory is None or request.node.get_closest_marker("one_in"):
        yield
        return
    apply_rule, try_rules, last_rules, fired = Solver._apply_rule, Solver._try_rules, {}, set()

    def record_attempt(solver, rule, goal):
        last_rules[goal] = rule.apply
        return apply_rule(solver, rule, goal)

    def record_success(solver, goal):
        outcome, function = try_rules(solver, goal), last_rules.pop(goal, None)
        if isinstance(outcome, Step):
            fired.add(f"{function.__module__}.{function.__name__}\n")
        return outcome

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Solver, "_apply_rule", record_attempt)
        patch.setattr(Solver, "_try_rules", record_success)
        yield
    with (log_directory / f"{os.getpid()}.log").open("a", encoding="utf-8") as log:
        log.writelines(fired)


@pytest.fixture(scope="session")
def working_directory(tmp_path_factory):
    """The working directory of `run`, with a copy of the examples."""
    path = tmp_path_factory.mktemp("work")
    shutil.copytree(Path(__file__).parent.parent / "examples", path / "examples")
    return path


@pytest.fixture(scope="session")
def worker(working_directory):
    with ProcessWorker(working_directory) as started_worker:
        yield started_worker


@pytest.fixture
def run(worker, working_directory, monkeypatch):
    """Runs a command line in `working_directory`, with a worker that has already imported SymPy."""
    from symstat.cli.main import main

    monkeypatch.chdir(working_directory)
    return lambda *words: CliRunner().invoke(
        main, list(map(str, words)), prog_name="symstat", obj=worker, catch_exceptions=False
    )


@pytest.fixture(scope="session")
def derived():
    """The page of a command line, derived once."""
    from grading import derive_page

    return cache(derive_page)


@pytest.fixture
def render_text(derived):
    """Return a function from a command line to its page, with whitespace collapsed."""
    return lambda command_line: " ".join(write_page(derived(command_line), "text").split())
