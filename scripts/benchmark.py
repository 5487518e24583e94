"""Measure the elapsed and CPU time of whole `symstat` processes against `python -c "import sympy"`.

    python scripts/benchmark.py derive      the textbook families
    python scripts/benchmark.py catalog     a default derive of every family
    python scripts/benchmark.py cases FILE  each problem in a file of tests/cases/
    python scripts/benchmark.py start       --help and list

Checks are on, and symstat stores nothing between runs. The baseline is measured between the
commands, so that a change in the machine's load moves both. Needs Linux or macOS.
"""

import os
import shlex
import statistics
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import click

from symstat.distributions.catalog import list_entries

SYMSTAT = (sys.executable, "-m", "symstat")
TEXTBOOK = (
    *("bernoulli", "binomial", "poisson", "geometric", "negative_binomial", "discrete_uniform"),
    *("categorical", "normal", "lognormal", "exponential", "gamma", "inverse_gamma", "weibull"),
    *("pareto", "laplace", "logistic", "cauchy", "gumbel", "beta", "uniform", "rayleigh"),
    *("inverse_gaussian", "chi_squared", "student_t", "f"),
)
_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10


def measure_command(*command):
    """Return the elapsed and CPU seconds of `command` and its children, and the peak megabytes of
    the largest.
    """
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        raise click.ClickException(f"{shlex.join(command)} ended with {process.returncode}")
    elapsed = time.perf_counter() - start_time
    return elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / _MEGABYTE


def compute_medians(measurements):
    return [statistics.median(column) for column in zip(*measurements, strict=True)]


def report_timings(runs, repeat):
    baselines, measurements = [], {name: [] for name in runs}
    for _ in range(repeat):
        for k, (name, arguments) in enumerate(runs.items()):
            if k % 2 == 0:
                baselines.append(measure_command(sys.executable, "-c", "import sympy"))
            measurements[name].append(measure_command(*SYMSTAT, *arguments))
    rows = {name: compute_medians(values) for name, values in measurements.items()}
    units = compute_medians(baselines)
    for name, (elapsed, _, _) in sorted(rows.items(), key=lambda row: row[1]):
        click.echo(f"{name:44} {elapsed:6.2f} s {elapsed / units[0]:6.1f}×")
    for index, label in enumerate(("elapsed", "CPU")):
        ratios = [row[index] / units[index] for row in rows.values()]
        click.echo(
            f"{label}: import sympy {units[index]:.2f} s; "
            f"median {statistics.median(ratios):.2f}×, slowest {max(ratios):.1f}×"
        )
    megabytes = max(row[2] for row in rows.values()) + measure_command(*SYMSTAT, "--help")[2]
    click.echo(f"at most {megabytes:.0f} MB, front end included")


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["derive", "catalog", "cases", "start"]))
@click.argument("files", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--repeat", default=1, help="Take the median of so many runs of each command.")
def main(what, files, repeat):
    families = TEXTBOOK if what == "derive" else [entry.key for entry in list_entries()]
    runs = {family: ("derive", family) for family in families}
    if what == "start":
        runs = {"--help": ("--help",), "list": ("list",)}
    elif what == "cases":
        runs = {
            case["id"]: [w.replace("{here}", str(file.parent)) for w in shlex.split(case["run"])]
            for file in files
            for case in tomllib.loads(file.read_text("utf-8"))["case"]
            if "expect" in case
        }
    report_timings(runs, repeat)


if __name__ == "__main__":
    main()
