"""Under memory and time limits, oversized and malformed input gets a clear error."""

import json
import random
import re
import subprocess
import sys

import pytest

pytest.importorskip("resource")

# One process and its child serve every command line, within 1 GB and 30 s of CPU each.
CAPPED = """
import json, resource, sys
from click.testing import CliRunner
from symstat.api.process_worker import ProcessWorker
from symstat.cli.main import main

resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
with ProcessWorker() as worker:
    runs = [CliRunner().invoke(main, words, obj=worker) for words in json.load(sys.stdin)]
json.dump([(run.exit_code, run.stderr) for run in runs], sys.stdout)
"""

FORMULAS = {
    "x+" * 30_000 + "1": "too long",
    "(" * 5000 + "x" + ")" * 5000: "too deeply",
    "x^" * 300 + "x": "too deeply",
    "9^9^9^9": "too large",
    "(10^9)!*x": "too large",
    "1e999999999": "too large",
    "x +* 2": r"\^",
}
NOISE, HUGE = random.Random(0).randbytes(5000), None
TOML = [
    (NOISE, "not UTF-8"),
    (HUGE, "too large"),
    (b"a = " + b"[" * 40_000, "too deeply"),
    (b"a." * 400_000 + b"a = 1", "too deeply"),
    (b"format = " + b"9" * 9000, "too large a number"),
    (b"format = 0x" + b"f" * 9000, "too large a number"),
    (b"format = 2", "reads format = 1"),
    (b"title = 'open", "not valid TOML"),
]
FAMILIES = [(b"density = 'a'\nsupport = 'x > 0'\nwhere = [" + b"'a'," * 9000 + b"]", "too many")]
NOTES = [
    (b"[[section]]\nmodel = 'gamma'\n" * 20_000, "too many sections"),
    (b"[[section]]\nmodel = 'gamma'\ntarget = [" + b"'a'," * 9000 + b"]", "too many entries"),
    (b'notation = "a\\u0000b"\n[[section]]', "cannot be the name of a file"),
]
DATA = [
    (NOISE, "neither text nor"),
    (HUGE, "the limit is 250 MB"),
    (b"1\n" * 20_000_001, "the limit is 20,000,000 rows"),
    (b"1," * 10**5, "too long a row"),
    ((b"1," * 6000 + b"\n") * 200, "too wide"),
    (b"", "empty"),
    (b'x\n"' + b"1\n" * 10**5, "row"),
    (b"x\n1\n1e999\n", "too large"),
]


def iter_invalid_commands(directory):
    for formula, cause in FORMULAS.items():
        yield ["derive", "--density", formula, "--support", "x > 0"], cause
    readers = [
        (["derive"], "toml", TOML + FAMILIES),
        (["notes"], "toml", TOML + NOTES),
        (["derive", "gamma", "--notation"], "toml", TOML),
        (["fit", "normal"], "csv", DATA),
    ]
    for words, extension, samples in readers:
        for index, (content, cause) in enumerate(samples):
            path = directory / f"{words[-1]}{index}.{extension}"
            with path.open("wb") as file:
                file.truncate(3 * 2**30) if content is HUGE else file.write(content)
            yield [*words, str(path)], cause


def test_each_invalid_input_gets_one_short_error(tmp_path):
    lines, causes = zip(*iter_invalid_commands(tmp_path), strict=True)
    process = subprocess.run(
        [sys.executable, "-c", CAPPED],
        input=json.dumps(lines),
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stderr) == (0, "")
    for words, cause, (status, message) in zip(
        lines, causes, json.loads(process.stdout), strict=True
    ):
        assert (status, bool(re.search(cause, message)), len(message) < 400) == (2, True, True), (
            words,
            message,
        )
