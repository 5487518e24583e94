"""Every example in the README and the manual runs, and prints what it shows."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def run_console(block, run):
    for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, _, expected_output = example.partition("\n")
        program, *words = shlex.split(line, comments=True)
        assert program == "symstat", line
        if any(word.endswith(".pdf") for word in words) and not shutil.which("pdflatex"):
            continue
        result = run(*words)
        assert result.exit_code == 0 or expected_output.strip(), result.output
        assert "internal error" not in result.output.lower(), line
        pattern = ".*".join(
            r"\s+".join(map(re.escape, part.split()))
            for part in re.split(r"(?m)^\s*\.\.\.$", expected_output)
        )
        assert re.search(pattern, result.output, re.DOTALL), f"{line}\n{result.output}"


def run_shell(block):
    """Run `block`. A setup or test command cannot run inside the tests, so CI must contain it."""
    if ".venv/" in block:
        assert block in (ROOT / ".ci" / "run").read_text("utf-8")
    elif shutil.which("bash"):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        script = f"{block}complete -p symstat"
        subprocess.run(["bash", "-ec", script], env=os.environ | {"PATH": path}, check=True)


def run_windows_commands(block, run):
    """Run the symstat commands. Any other must be the Windows form of a command that CI runs."""
    for line in block.replace("\\Scripts\\", "/bin/").splitlines():
        if line.startswith("symstat "):
            run_console(f"$ {line}", run)
        else:
            assert re.sub("^py ", "python3 ", line) in (ROOT / ".ci" / "run").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, run):
    text = page.read_text("utf-8")
    names, runner = {}, doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for language, title, block in BLOCK.findall(text):
        if title:
            Path(title).write_text(block, "utf-8")
            assert re.search(rf"(?m)^\$ symstat .*{re.escape(title)}", text), f"{title} is not used"
        elif language == "console":
            run_console(block, run)
        elif language == "sh":
            run_shell(block)
        elif language == "bat":
            run_windows_commands(block, run)
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], check=True)
        else:
            assert language == "pycon", f"nothing runs this example:\n{block}"
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not runner.run(examples, clear_globs=False).failed
            names = examples.globs


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_rules_page_is_current():
    script = "import list_rules as r; assert r.build_page() == r.PAGE.read_text('utf-8')"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT / "scripts").returncode == 0
