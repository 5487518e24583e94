"""Time the matrices of tests/cases/information-benchmark.toml in symstat, SymPy and Maxima.

Each matrix gets a fresh process, one at a time. In it symstat or SymPy first solves the two
`WARM_UP_CASES`, so that neither is timed for imports or first-call set-up. Times are CPU seconds,
and a time-out counts as the whole limit. symstat reads the problem, derives and checks the matrix
and typesets its steps. The peers are handed the density, and integrate or sum −f ∂²log f term by
term (the product of the scores, where the density has a kink). Maxima is told the ranges by
`assume`, and a question that remains is answered as it comes out at the case's point. A matrix
counts as solved if every entry is in closed form and has the expected value at that point.

Needs Linux or macOS, and `maxima` on the path.
"""

import gc
import math
import multiprocessing
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import time
import tomllib
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError

CASES = Path(__file__).parent.parent / "tests" / "cases" / "information-benchmark.toml"
TIMEOUT_SECONDS = 15
_STARTING_SECONDS = 2

# An integral and a sum that are not among the cases, and share no symbol with them.
WARM_UP_CASES = [
    {
        "run": "derive --density 'y^3*exp(-y^2/w0)*2/w0^2' --support 'y > 0' --where 'w0 > 0'",
        "at": {"w0": 2},
        "expect": {"information[w0,w0]": 0.5},
    },
    {
        "run": "derive --mass 'y*w0^(y - 1)*(1 - w0)^2' --support 'y >= 1' --where '0 < w0 < 1'",
        "at": {"w0": 0.5},
        "expect": {"information[w0,w0]": 16},
    },
]

_MAXIMA_NAMES = {"pi": "%pi", "E": "%e", "oo": "inf", "Abs": "abs", "besseli": "bessel_i"}
_MAXIMA = """
display2d: false$ logexpand: all$ {load}
:lisp (defun retrieve (m f) (mfuncall '$reply (third m) (car (last m))))
point: [{point}]$
reply(e, q) := if q = "?" then 'no elseif q = " zero or nonzero?" then 'nonzero
  elseif is(float(subst(point, e)) > 0) then 'pos else 'neg$
{facts}
start: elapsed_run_time()$
f: {density}$
terms(e) := if not atom(e) and op(e) = "+" then args(e) else [e]$
total(g) := apply("+", map(lambda([t], {total}), terms(expand(g))))$
entries: errcatch([{entries}])$
print("seconds", elapsed_run_time() - start)$
for e in first(entries) do print("value", float(rectform(float(subst(point, e)))))$
"""


@dataclass(frozen=True)
class BenchmarkProblem:
    words: list[str]
    piece: object
    variable: sp.Symbol
    conditions: tuple
    point: dict
    expected: dict


@dataclass(frozen=True)
class Timing:
    seconds: float
    solved: bool


def parse_arguments(words):
    from symstat.api.requests import COMMANDS
    from symstat.cli.requests import build_click_command, parse_request

    entry = COMMANDS[words[0]]
    return parse_request(entry, build_click_command(entry).make_context(words[0], words[1:]).params)


def build_problem(case):
    from symstat.builder.build import build_model
    from symstat.models.family import Piece

    words = shlex.split(case["run"])
    model = build_model(parse_arguments(words).declaration)
    family = model.iid.family
    symbols = {symbol.name: symbol for symbol in (*model.parameters, *model.known)}
    return BenchmarkProblem(
        words,
        Piece(family.density, family.low, family.high, family.discrete),
        family.variable,
        model.assumptions.conditions,
        {symbol: case["at"][name] for name, symbol in symbols.items()},
        {
            tuple(symbols[name] for name in re.findall(r"\w+", entry)[1:]): value
            for entry, value in case["expect"].items()
        },
    )


def are_values_expected(problem, values):
    expected = list(problem.expected.values())
    return len(values) == len(expected) and all(
        abs(actual - value) <= 1e-6 * (1 + abs(value))
        for actual, value in zip(values, expected, strict=True)
    )


def has_values(problem, entries):
    """Return whether `entries` are closed forms that take the expected values when n = 1."""
    from symstat.numeric.evaluation.evaluate import evaluate_precisely

    if not all(isinstance(entry, sp.Expr) for entry in entries):
        return False
    sized = (entry.subs({s: 1 for s in entry.free_symbols if s.name == "n"}) for entry in entries)
    evaluated = [entry.subs(problem.point) for entry in sized]
    if any(entry.has(sp.Integral, sp.Sum) for entry in evaluated):
        return False
    # SymPy has no numerical value for a derivative of the zeta function.
    numbers = [
        sp.Float(evaluate_precisely(e, {})) if e.has(sp.Subs) else e.doit().evalf()
        for e in evaluated
    ]
    return all(n.is_number for n in numbers) and are_values_expected(
        problem, list(map(complex, numbers))
    )


def set_cpu_limit(seconds):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def measure_after_warm_up(solve_problem, warm_ups, problem):
    """Return the timing of `solve_problem(problem)`, after the same function has solved
    `warm_ups`.
    """
    for warm_up in warm_ups:
        if not has_values(warm_up, solve_problem(warm_up)):
            raise RuntimeError(
                f"{solve_problem.__name__} did not solve {shlex.join(warm_up.words)}"
            )
    set_cpu_limit(math.ceil(time.process_time()) + TIMEOUT_SECONDS)
    # Collect garbage as symstat's own worker does, whichever system is being timed.
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    start = time.process_time()
    try:
        entries = solve_problem(problem)
    except Exception:  # noqa: BLE001
        # SymPy can fail with any exception.
        return Timing(time.process_time() - start, False)
    seconds = time.process_time() - start
    try:
        return Timing(seconds, has_values(problem, entries))
    except (ArithmeticError, TypeError, ValueError, ComputationAbortedError):
        return Timing(seconds, False)


def solve_with_symstat(problem):
    from symstat.api.planning import build_plan, iter_results
    from symstat.engine.solver import Solver
    from symstat.render.page_builder import PageBuilder

    request = parse_arguments(problem.words)
    plan = build_plan(request)
    typesetter, values = PageBuilder(plan), {}
    for result in iter_results(plan, Solver()):
        typesetter.add_result(result)
        values[result.question.name] = result.answer
    return [values[f"information[{a},{b}]"] for a, b in problem.expected]


def solve_with_sympy(problem):
    piece, x = problem.piece, problem.variable
    log_f = sp.expand_log(sp.log(piece.density))
    total, entries = sp.summation if piece.discrete else sp.integrate, []
    for a, b in problem.expected:
        has_breakpoint = piece.density.has(sp.Abs)
        weight = log_f.diff(a) * log_f.diff(b) if has_breakpoint else -sp.simplify(log_f.diff(a, b))
        terms = (term.as_independent(x, as_Add=False) for term in sp.Add.make_args(weight.expand()))
        entries.append(
            sp.Add(
                *(
                    factor * (1 if g == 1 else total(g * piece.density, (x, piece.low, piece.high)))
                    for factor, g in terms
                )
            )
        )
    return entries


def measure_in_new_process(solve_problem, problem):
    """Return the timing from a new process, which the kernel kills at the CPU limit."""
    warm_ups = [
        build_problem(case | {"run": f"{case['run']} --only information"}) for case in WARM_UP_CASES
    ]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure_after_warm_up, solve_problem, warm_ups, problem).result()
        except BrokenProcessPool:
            return Timing(TIMEOUT_SECONDS, False)


def format_for_maxima(expr):
    return re.sub(r"\w+", lambda word: _MAXIMA_NAMES.get(word[0], word[0]), str(expr))


def build_maxima_program(problem):
    piece, x = problem.piece, problem.variable
    facts = [f"assume({format_for_maxima(condition)})$" for condition in problem.conditions]
    for symbol in (*problem.point, x):
        facts += [f"assume({symbol} > 0)$"] * bool(symbol.is_positive)
        facts += [f"declare({symbol}, integer)$"] * bool(symbol.is_integer)
    over = f"t*f, {x}, {format_for_maxima(piece.low)}, {format_for_maxima(piece.high)}"
    total = f"simplify_sum(sum({over}))" if piece.discrete else f"integrate({over})"
    has_breakpoint = piece.density.has(sp.Abs)
    weight = (
        "diff(log(f), {})*diff(log(f), {})" if has_breakpoint else "-diff(log(f), {}, 1, {}, 1)"
    )
    return _MAXIMA.format(
        load="load(simplify_sum)$" if piece.discrete else "",
        point=", ".join(f"{symbol} = {value}" for symbol, value in problem.point.items()),
        facts="\n".join(facts),
        density=format_for_maxima(piece.density),
        total=f"if freeof({x}, t) then t else {total}",
        entries=", ".join(f"total({weight.format(*pair)})" for pair in problem.expected),
    )


def measure_maxima(problem):
    printed = subprocess.run(
        ("maxima", "--very-quiet"),
        input=build_maxima_program(problem),
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=partial(set_cpu_limit, TIMEOUT_SECONDS + _STARTING_SECONDS),
    ).stdout
    if not (seconds := re.search(r"^seconds (\S+)", printed, re.MULTILINE)):
        return Timing(TIMEOUT_SECONDS, False)
    values = re.findall(r"^value (-?\s?[\d.]+(?:[eE][-+]?\d+)?) *$", printed, re.MULTILINE)
    return Timing(
        float(seconds[1]), are_values_expected(problem, [float(v.replace(" ", "")) for v in values])
    )


SYSTEMS = {
    "symstat": partial(measure_in_new_process, solve_with_symstat),
    "SymPy": partial(measure_in_new_process, solve_with_sympy),
    "Maxima": measure_maxima,
}


def clip_to_timeout(timing):
    return timing if timing.seconds < TIMEOUT_SECONDS else Timing(TIMEOUT_SECONDS, False)


def summarize_peer(rows, peer):
    pairs = {name: (row["symstat"], row[peer]) for name, row in rows.items()}
    symstat_seconds, peer_seconds = (
        sum(pair[k].seconds for pair in pairs.values()) for k in (0, 1)
    )
    # Maxima's clock ticks in hundredths.
    ratios = {
        name: max(other.seconds, 0.01) / symstat_timing.seconds
        for name, (symstat_timing, other) in pairs.items()
        if other.solved
    }
    yield (
        f"{peer} solves {len(ratios)}, in {peer_seconds:.1f} s in all: "
        f"{peer_seconds / symstat_seconds:.1f}× symstat's"
    )
    if ratios:
        mean = statistics.geometric_mean(ratios.values())
        yield f"  on those that it solves, {mean:.2f}× symstat's time in geometric mean"
        yield f"  faster on: {', '.join(n for n, ratio in ratios.items() if ratio < 1) or 'none'}"


@click.command(help=__doc__)
@click.argument("names", nargs=-1)
def main(names):
    if not shutil.which("maxima"):
        raise click.ClickException("maxima is not on the path")
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYTHONHASHSEED="0")
    cases = tomllib.loads(CASES.read_text("utf-8"))["case"]
    if unknown := set(names) - {case["id"] for case in cases}:
        raise click.UsageError(f"no such case: {', '.join(sorted(unknown))}")
    click.echo(f"{'CPU seconds (* not solved)':28}" + "".join(f"{s:>9} " for s in SYSTEMS))
    rows = {}
    for case in (case for case in cases if not names or case["id"] in names):
        problem = build_problem(case)
        row = rows[case["id"]] = {
            name: clip_to_timeout(run(problem)) for name, run in SYSTEMS.items()
        }
        cells = (f"{t.seconds:9.2f}{' ' if t.solved else '*'}" for t in row.values())
        click.echo(f"{case['id']:28}" + "".join(cells))
    symstat_timings = [row["symstat"] for row in rows.values()]
    click.echo(
        f"symstat solves {sum(t.solved for t in symstat_timings)} of {len(symstat_timings)}, "
        f"in {sum(t.seconds for t in symstat_timings):.1f} s in all"
    )
    for peer in ("SymPy", "Maxima"):
        click.echo("\n".join(summarize_peer(rows, peer)))


if __name__ == "__main__":
    main()
