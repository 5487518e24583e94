"""What the output says about the data, and that it never replaces an input."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from grading import derive_page

import symstat
from symstat.cli.main import main
from symstat.errors import InputError
from symstat.render.formats import write_page

INPUTS = {
    "data.csv": "id,ward,wait\n1,a,-2\n2,b,NA\n3,c,-4\n4,d,-9\n",
    "answers.csv": "name,answer\nAda,mean(x)\n",
    "family.toml": 'model = "normal(mu, 1)"\n',
    "notation.toml": 'log = "ln"\n',
    "notes.toml": 'notation = "notation.toml"\n[[section]]\ncommand = "fit"\n'
    'model = "family.toml"\ndata = "data.csv"\n',
}


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    yield
    assert {name: Path(name).read_text() for name in INPUTS} == INPUTS


def read_csv_rows(page):
    rows = csv.DictReader(io.StringIO(write_page(page, "csv").removeprefix("\ufeff")))
    return {row["subject"]: row for row in rows}


def test_every_format_states_the_file_the_columns_and_the_rows():
    page = derive_page("fit 'normal(mu, 1)' data.csv")
    for format in ("text", "latex", "markdown", "html"):
        text = " ".join(write_page(page, format).replace("\\", "").split())
        for expected in ("data.csv", "wait", "ward", "read: 5; used: 3", "row 3 (missing value)"):
            assert expected in text, format
    report = json.loads(write_page(page, "json"))["data"]
    assert (report["file"], report["rows_read"], report["rows_used"]) == ("data.csv", 5, 3)
    assert (report["columns_used"], report["columns_unused"]) == ({"x": "wait"}, ["id", "ward"])
    assert report["rows_skipped"][1] == {"cause": "missing value", "count": 1, "ranges": [[3, 3]]}
    expected_cells = {
        "file": "data.csv",
        "columns_used": "x = wait",
        "columns_unused": "id; ward",
        "rows_read": "5",
        "rows_used": "3",
        "rows_skipped": "row 1 (header); row 3 (missing value)",
    }
    assert read_csv_rows(page)["mu"].items() >= expected_cells.items()


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("fit 'normal(mu, 1)' data.csv", {"estimate": -5, "stderr": 3**-0.5}),
        ("interval 'normal(mu, 3)' --data data.csv", {"lower": -6.959964, "upper": -3.040036}),
        ("test 'normal(mu, 3)' --null 'mu = -4' --data data.csv", {"p_value": 0.3173105}),
    ],
)
def test_csv_has_the_numbers_beside_the_formulas(command_line, expected):
    rows = read_csv_rows(derive_page(command_line)).values()
    for column, number in expected.items():
        (row,) = (row for row in rows if row[column])
        assert float(row[column]) == pytest.approx(number)
        assert row[f"{column}_formula"]


def test_column_name_stays_text():
    Path("odd.csv").write_text("=a+b,<b>\\input{a}\n1.5,a\n2.5,b\n")
    page = derive_page("fit 'normal(mu, 1)' odd.csv --column 1")
    assert "\\input{a}" not in write_page(page, "latex")
    assert "<b>" not in write_page(page, "html")
    assert read_csv_rows(page)["mu"]["columns_used"] == "x = =a+b"


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("fit normal data.csv", "data.csv"),
        ("derive normal --data ./data.csv", "data.csv"),
        ("check poisson mle answers.csv", "answers.csv"),
        ("derive family.toml", "family.toml"),
        ("derive normal --truth family.toml", "family.toml"),
        ("fit normal 1,2,4 --versus family.toml", "family.toml"),
        ("verify family.toml", "family.toml"),
        ("derive normal --notation notation.toml", "notation.toml"),
        *(("notes notes.toml", name) for name in INPUTS if name != "answers.csv"),
    ],
)
@pytest.mark.parametrize("create_link", [None, os.symlink, os.link])
def test_output_never_overwrites_an_input(arguments, target, create_link):
    if create_link:
        create_link(target, target := "link")
    result = CliRunner().invoke(main, [*arguments.split(), "--format", "text", "-o", target])
    assert result.exit_code == 2
    assert "would overwrite an input" in result.output


def test_output_never_overwrites_redirected_standard_input():
    command = [sys.executable, "-m", "symstat", "fit", "normal", "-", "-o", "data.csv"]
    with Path("data.csv").open() as stream:
        result = subprocess.run(command, stdin=stream, capture_output=True, text=True)
    assert "would overwrite an input" in result.stderr


@pytest.mark.parametrize("output", ["data.csv", "page.md"])
def test_save_never_overwrites_an_input(output):
    Path("page-figure-1.png").symlink_to("data.csv")
    derivation = symstat.model("normal(mu, 1)").fit("data.csv", figures="ecdf")
    with pytest.raises(InputError, match="would overwrite an input"):
        derivation.save(output)
