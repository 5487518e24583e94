"""The command as users run it: a real process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

COMMAND = (sys.executable, "-m", "symstat")
HANGING_SCORE_CODE = (
    "import symstat.theory.likelihood as m; m.Score.list_rules = lambda goal: 9 ** 9 ** 12"
)

linux_only = pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")


def run_symstat(*words, **options):
    return subprocess.run([*COMMAND, *words], capture_output=True, encoding="utf-8", **options)


@pytest.fixture
def hanging_score_env(tmp_path):
    """An environment in which the score hangs in arithmetic that nothing can interrupt."""
    hook = (
        "import sys\nif 'symstat.runtime.worker_process' in "
        f"sys.orig_argv:\n    {HANGING_SCORE_CODE}\n"
    )
    (tmp_path / "sitecustomize.py").write_text(hook)
    search_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": search_path, "MARK": str(tmp_path)}


def list_tagged_processes(environment):
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"MARK={environment['MARK']}\0".encode() in (process / "environ").read_bytes():
                pids.append(process.name)
        except OSError:
            continue
    return pids


def wait_until(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_a_default_derivation_has_eight_topics_and_is_plain_when_piped(run):
    answer = json.loads(run("derive", "poisson", "--format", "json").stdout)
    assert len(answer["derivations"]) == 8
    assert answer["results"]["mle[lambda]"]["value"] == "mean(x)"
    text = run_symstat("derive", "poisson", env=os.environ | {"PYTHONIOENCODING": "latin-1"}).stdout
    assert "λ̂ = X̄" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["derive", "poison"], "did you mean poisson"),
        (["derive", "gamma", "--only", "mel"], "did you mean 'mle'"),
        (["derive", "gamma", "--timeout", "0"], "positive number"),
        (["derive", "gamma", "--n", "0"], "positive integer"),
        (["derive", "gamma", "--only", "misspecification"], "--truth"),
        (["derive", "normal(mu,", "1)"], "quotes"),
        (["derive", "--density", "exp(-x", "--support", "x > 0"], "^"),
        (["derive", "--density", "2a exp(-a x)", "--support", "x > 0", "--where", "a > 0"], "2"),
        (["test", "poisson"], "--null"),
        (["derive", "poisson", "-o", "nowhere/out.tex"], "there is no directory nowhere"),
        (["derive", "poisson", "--only", "score", "-o", "x" * 300 + ".tex"], "cannot write"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, words, cause):
    result = run(*words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_formula_may_start_with_a_minus_sign(run):
    assert run("check", "beta(theta, 1)", "mle", "-n/sum(log(x))").exit_code == 0
    assert run("fit", "normal", "-0.3,1.2,2").exit_code == 0


def test_the_front_end_never_imports_sympy():
    script = (
        "import sys; from symstat.cli.main import main\n"
        "for words in (['--help'], ['list'], ['derive', 'poisson', '--only', 'score']):\n"
        "    main(words, standalone_mode=False)\n"
        "assert not {'sympy', 'numpy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_list_searches_names_and_aliases():
    assert "inverse_gaussian" in run_symstat("list", "wald").stdout
    assert len(json.loads(run_symstat("list", "--format", "json").stdout)) >= 150


def test_the_shell_completes_commands_topics_and_families():
    def get_completions(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return run_symstat(env=os.environ | words | {"_SYMSTAT_COMPLETE": "bash_complete"}).stdout

    assert "derive" in get_completions("symstat der")
    assert "score,mle" in get_completions("symstat derive --only score,ml")
    assert "poisson" in get_completions("symstat derive poi")
    assert "weibull" in get_completions("symstat verify gamma wei")
    assert "weibull" in get_completions("symstat fit gamma 1,2 --versus wei")
    assert "score" in get_completions("symstat verify --only sc")
    assert get_completions("symstat derive ./min") == "file,./min\n"


@linux_only
def test_timeout_keeps_derived_results_and_leaves_no_process(hanging_score_env):
    words = (
        "derive",
        "poisson",
        "--only",
        "likelihood,score,information,sufficiency",
        "--timeout",
        "4",
        "--format",
        "json",
    )
    result = run_symstat(*words, env=hanging_score_env)
    results = json.loads(result.stdout)["results"]
    assert result.returncode == 0
    assert results["loglikelihood"]["status"] == "closed"
    assert results["score[lambda]"]["status"] == "unsolved"
    assert "time" in results["score[lambda]"]["reason"]
    assert not list_tagged_processes(hanging_score_env)


@contextlib.contextmanager
def run_in_terminal(words, environment):
    """Yield the running command, and a function that reads its output until a given text
    appears.
    """
    screen, device = os.openpty()
    command = subprocess.Popen(
        [*COMMAND, *words],
        env=environment,
        stdout=device,
        stderr=device,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.close(device)

    def read_screen(until=None):
        output = b""
        # Reading fails once the last process has closed the terminal.
        with contextlib.suppress(OSError):
            while not (until and until.encode() in output):
                output += os.read(screen, 4096)
        return output.decode("latin-1")

    try:
        yield command, read_screen
    finally:
        command.kill()
        command.wait()
        os.close(screen)


@linux_only
@pytest.mark.parametrize(
    ("words", "progress", "signal_number"),
    [
        (["derive", "poisson", "--timeout", "99"], "deriving score[lambda]", signal.SIGINT),
        (["verify", "poisson", "gamma"], "deriving poisson, 2 to go", signal.SIGINT),
        (["verify", "poisson", "gamma"], "deriving poisson, 2 to go", signal.SIGTERM),
    ],
)
def test_long_work_shows_progress_and_an_interrupt_leaves_no_process(
    hanging_score_env, words, progress, signal_number
):
    with run_in_terminal(words, hanging_score_env) as (command, read):
        assert progress in read(until=progress)
        assert len(list_tagged_processes(hanging_score_env)) > 1
        command.send_signal(signal_number)
        assert command.wait() != 0
        assert wait_until(lambda: not list_tagged_processes(hanging_score_env))
        assert "Traceback" not in read()


@linux_only
def test_terminal_without_unicode_gets_ascii_formulas():
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    with run_in_terminal(["derive", "poisson", "--only", "mle"], environment) as (command, read):
        screen = read()
        assert command.wait() == 0
    assert "hat(lambda) = bar(X)" in screen
    assert "?" not in screen


@pytest.mark.parametrize("words", [["derive", "poisson", "--only", "score"], ["list"]])
def test_closed_pipe_exits_silently(words):
    with subprocess.Popen(
        [*COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_output_that_cannot_be_written_gets_one_message():
    with Path(os.devnull).open("rb") as unwritable:
        result = subprocess.run([*COMMAND, "list"], stdout=unwritable, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr.startswith(b"Error: cannot write the output")
    assert len(result.stderr.splitlines()) == 1
