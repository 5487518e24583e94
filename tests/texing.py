"""Compiling LaTeX in tests, inside the kinds of document that lecturers paste it into."""

import re
import shutil
import subprocess

import pytest

from symstat.render.writers.pdf import run_tex

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")

# The class, what goes in the preamble, and what goes around each fragment.
HOSTS = {
    "article": ("article", "", "", ""),
    "amsthm": (
        "article",
        r"\usepackage{amsthm}\newtheorem{example}{Example}\theoremstyle{definition}",
        r"\begin{example}Worked.\end{example}\begin{proof}",
        r"\end{proof}",
    ),
    "beamer": ("beamer", "", r"\begin{frame}[allowframebreaks]{Worked}", r"\end{frame}"),
    "exam": (
        "exam",
        r"\printanswers",
        r"\begin{questions}\question Derive it.\begin{solution}",
        r"\end{solution}\end{questions}",
    ),
}


def wrap_in_host_document(fragments, host):
    kind, preamble, before, after = HOSTS[host]
    if not subprocess.run(["kpsewhich", f"{kind}.cls"], capture_output=True).stdout:
        pytest.skip(f"the LaTeX class {kind} is not installed")
    body = "\n".join(f"{before}\n{fragment}{after}" for fragment in fragments)
    return (
        rf"\documentclass{{{kind}}}\usepackage{{amsmath,amssymb}}{preamble}"
        f"\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )


def compile_to_log(latex, directory, passes=1):
    # A stale .aux file would supply another document's labels.
    (directory / "page.aux").unlink(missing_ok=True)
    (directory / "page.tex").write_text(latex, encoding="ascii")
    return [run_tex(directory, "page.tex") for _ in range(passes)][-1]


def find_overfull_lines(log):
    """Return the warnings in `log` about lines more than 5 pt too wide."""
    matches = re.finditer(r"Overfull \\hbox \(([\d.]+)pt too wide\).*", log)
    return [warning[0] for warning in matches if float(warning[1]) > 5]
