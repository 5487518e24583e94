"""The example notebook, run in a real kernel."""

from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples" / "tour.ipynb"


def test_the_notebook_runs_and_typesets_every_result():
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    pytest.importorskip("matplotlib")
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.NotebookClient(notebook, timeout=600, startup_timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    displayed = [output.data for output in outputs if output.output_type == "execute_result"]
    typeset = [data.get("text/latex") or data["text/markdown"] for data in displayed]
    assert len(typeset) == 7
    assert r"\frac{\alpha}{\bar{x}}" in typeset[2]
    assert "data:image/png" in typeset[4]
    assert r"\psi(\alpha)" in typeset[6]
