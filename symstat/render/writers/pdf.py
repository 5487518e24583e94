"""Running the user's TeX, with no shell escape, in a temporary directory."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from symstat.errors import InputError

_ENGINES = ("pdflatex", "xelatex", "lualatex")
_PASS_TIMEOUT_SECONDS = 180
_MAX_PASSES = 3


def find_tex_engine() -> str:
    for name in _ENGINES:
        if executable := shutil.which(name):
            return executable
    raise InputError(
        "a PDF needs TeX, and pdflatex is not on PATH. Install TeX Live (on Debian or Ubuntu: "
        "apt install texlive-latex-base), MacTeX or MiKTeX; or write .html or .tex instead"
    )


def compile_pdf(latex: str, files: Mapping[str, bytes] | None = None) -> bytes:
    """Return the PDF of the standalone document `latex`, which may include `files`."""
    with tempfile.TemporaryDirectory(prefix="symstat-") as name:
        directory = Path(name)
        # TeX also looks for JOB.aux and JOB.toc in the user's directory, so JOB must be unique.
        job_name = f"symstat-{secrets.token_hex(8)}"
        source = {f"{job_name}.tex": latex.encode(errors="replace")}
        for file, data in {**(files or {}), **source}.items():
            (directory / file).write_bytes(data)
        # Each pass reads equation numbers and the contents from the previous pass's files.
        aux_content = None
        for _ in range(_MAX_PASSES):
            run_tex(directory, f"{job_name}.tex")
            previous_aux, aux_content = aux_content, (directory / f"{job_name}.aux").read_bytes()
            if aux_content == previous_aux:
                break
        return (directory / f"{job_name}.pdf").read_bytes()


def run_tex(directory: Path, file: str) -> str:
    """Run one pass and return its log. The current directory is searched last, for user
    packages.
    """
    command = [
        find_tex_engine(),
        "-no-shell-escape",
        "-interaction=nonstopmode",
        "-halt-on-error",
        file,
    ]
    # An empty entry stands for TeX's own search path.
    inputs = os.pathsep.join([".", os.environ.get("TEXINPUTS", ""), str(Path.cwd())])
    environment = {**os.environ, "TEXINPUTS": inputs, "openout_any": "p", "max_print_line": "500"}
    try:
        process = subprocess.run(
            command,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PASS_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"TeX was still running after {_PASS_TIMEOUT_SECONDS} seconds") from None
    log = process.stdout.decode(errors="replace")
    if process.returncode:
        error_match = re.search(r"(?ms)^! (.*?)$(?:.*?^(l\.\d+ .*?)$)?", log)
        cause = (
            "\n  ".join(part for part in error_match.groups() if part)
            if error_match
            else log[-400:]
        )
        raise InputError(f"TeX stopped: {cause}\nWrite a .tex file to see the whole source.")
    return log
