"""Choosing a format, saving, PDF, and notation files."""

import pytest
from texing import needs_tex

from symstat.errors import InputError
from symstat.notation.conventions import Notation
from symstat.render import files
from symstat.render.blocks import Document, Paragraph, RawBlock
from symstat.render.destination import infer_format, require_writable
from symstat.render.notation_file import load_notation
from symstat.render.options import RenderOptions
from symstat.render.writers import pdf

VALID_DOCUMENT = Document("Title", (Paragraph(("Words.",)),))


def save_document(content, path):
    files.save_content(content, path, infer_format(path), RenderOptions())


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.tex", "% Needs"), ("a.MD", "## Title"), ("a.html", "<!DOCTYPE"), ("a.txt", "Title\n═")],
)
def test_the_extension_picks_the_format(tmp_path, name, start):
    save_document(VALID_DOCUMENT, tmp_path / name)
    assert (tmp_path / name).read_text("utf-8").startswith(start)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no format goes with '\.docx'"):
        save_document(VALID_DOCUMENT, tmp_path / "a.docx")


@needs_tex
def test_failed_pdf_keeps_existing_file(tmp_path):
    path = tmp_path / "notes.pdf"
    save_document(VALID_DOCUMENT, path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"(?s)Undefined control sequence.*nosuchthing"):
        save_document(Document("", (RawBlock(r"\nosuchthing"),)), path)
    assert before.startswith(b"%PDF")
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


@needs_tex
def test_tex_runs_without_shell_escape():
    probe = r"\ifdefined\pdfshellescape\errmessage{escape is \the\pdfshellescape}\fi"
    with pytest.raises(InputError, match="escape is 0"):
        pdf.compile_pdf(rf"\documentclass{{article}}\begin{{document}}{probe}\end{{document}}")


@needs_tex
def test_files_in_the_current_directory_do_not_replace_those_of_tex(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("notes.aux", "notes.toc", "notes.out", "amsmath.sty"):
        (tmp_path / name).write_text(rf"\errmessage{{read {name}}}")
    (tmp_path / "course.tex").write_text("Found.")
    save_document(
        Document("Title", (RawBlock(r"\tableofcontents\input{course}"),)), tmp_path / "notes.pdf"
    )
    assert (tmp_path / "notes.pdf").read_bytes().startswith(b"%PDF")


def test_without_tex_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Install TeX Live"):
        require_writable(tmp_path / "notes.pdf", "pdf")


def test_a_protected_file_is_refused_before_any_work(tmp_path, monkeypatch):
    path = tmp_path / "marked.tex"
    path.touch(0o444)
    # The superuser may write anything, so go by the mode alone.
    monkeypatch.setattr("os.access", lambda file, mode: bool(file.stat().st_mode & 0o200))
    require_writable(tmp_path / "new.tex", "latex")
    with pytest.raises(InputError, match="permission denied"):
        require_writable(path, "latex")


def test_notation_file_with_bom_and_crlf_loads(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes("\ufeffformat = 1\r\nlog = 'ln'\r\nloglikelihood = 'Λ'\r\n".encode())
    assert load_notation(path) == Notation(log="ln", loglikelihood="Lambda")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("format = 2", "this symstat reads format = 1"),
        ("seperator = '|'", "did you mean 'separator'"),
        ("log = 'lg'", "log must be one of"),
        ("score = 'two words'", "score must be one letter"),
        ("variance = 3", "variance must be text"),
        ("expectation = 'a $ b'", "must be a LaTeX command"),
        ('expectation = "\\E"', "not valid TOML"),
        ("log =\u00a0'ln'", "no-break space"),
    ],
)
def test_invalid_notation_file_error_names_the_cause(tmp_path, content, cause):
    path = tmp_path / "mine.toml"
    path.write_text(content, "utf-8")
    with pytest.raises(InputError, match=rf"mine\.toml.*{cause}"):
        load_notation(path)
