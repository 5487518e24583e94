"""Data files as programs and people write them: the clean file's values, or a named cause."""

import datetime
import io
import random
import re
import shlex
import zipfile

import pytest
from reading import create_workbook, read_data, read_lists, read_values

from symstat.errors import InputError
from symstat.io import delimited_files
from symstat.io.answers import read_answers
from symstat.io.file_tables import _ColumnReader

VALUES = [1.5, 0.25, 1200.0, 7.125]
COUNTED = [0, 0, 0, 1, 1, 2]

# In a template, {} stands for the next of VALUES.
TEMPLATES = {
    "r-write-csv": '"","time"\n"1",{}\n"2",{}\n"3",{}\n"4",{}\n',
    "r-write-csv-subset": '"","time"\n"3",{}\n"8",{}\n"9",{}\n"12",{}\n',
    "r-write-csv-twice": '"","X","time"\n"1",1,{}\n"2",2,{}\n"3",3,{}\n"4",4,{}\n',
    "r-write-csv-na": '"ward","time"\n"a",{}\n"b",NA\nNA,{}\n"c",{}\n"d",{}\n',
    "r-write-table": '"time"\n"1" {}\n"2" {}\n"3" {}\n"4" {}\n',
    "r-write-table-tab": "ward\ttime\n1\ta\t{}\n2\tb\t{}\n3\ta\t{}\n4\tb\t{}\n",
    "r-write-table-comma": '"ward","time"\n"1","a",{}\n"2","b",{}\n"3","a",{}\n"4","b",{}\n',
    "r-write-table-names": '"time"\n"Mazda RX4" {}\n"Fiat 128" {}\n"Volvo" {}\n"Lotus" {}\n',
    "r-print": "  ward  time\n1    a  {}\n2    b  {}\n3    a  {}\n4    b  {}\n",
    "r-readr": "...1,time\n1,{}\n2,{}\n3,{}\n4,{}\n",
    "pandas-index": ",time\n0,{}\n1,{}\n2,{}\n3,{}\n",
    "pandas-unnamed": ",0\n0,{}\n1,{}\n2,{}\n3,{}\n",
    "pandas-unnamed-tab": "\t0\n0\t{}\n1\t{}\n2\t{}\n3\t{}\n",
    "pandas-twice": ",Unnamed: 0,time\n0,0,{}\n1,1,{}\n2,2,{}\n3,3,{}\n",
    "pandas-nan": 'time\n{}\n""\n{}\n{}\n{}\n',
    "pandas-dates": ",time\n2024-01-01,{}\n2024-01-02,{}\n2024-01-03,{}\n2024-01-04,{}\n",
    "pandas-no-header": "0,{}\n1,{}\n2,{}\n3,{}\n",
    "pandas-margins": "ward,time\na,{}\nb,{}\nc,{}\nd,{}\nTotal,1208.875\n",
    "pandas-double-cr": "time\r\r\n{}\r\r\n{}\r\r\n{}\r\r\n{}\r\r\n",
    "numpy-header": "# id time\n1 {:e}\n2 {:e}\n3 {:e}\n4 {:e}\n",
    "numpy-csv-header": "# time\n{:e}\n{:e}\n{:e}\n{:e}\n",
    "excel-utf8": "\ufeffID,Time\r\n7,{}\r\n9,{}\r\n4,{}\r\n5,{}\r\n,\r\n,\r\n",
    "excel-mac": "ward,time\ra,{}\rb,{}\rc,{}\rd,{}",
    "excel-sep": "sep=;\nward;time\na;{}\nb;{}\nc;{}\nd;{}\n",
    "excel-title": "Waiting times 2024,,\n,,\nid,time,\n1,{},\n2,{},\n3,{},\n4,{},\n",
    "excel-offset": ",,\n,ward,time\n,a,{}\n,b,{}\n,c,{}\n,d,{}\n",
    "excel-thousands": 'ward,time\na,{}\n"b, east",{}\nc,"{:,}"\nd,{}\n',
    "excel-currency": 'id,cost\n1,${}\n2,${}\n3,"${:,}"\n4,${}\n',
    "excel-line-break": 'note,time\n"a\nb",{}\n"c, d\ne",{}\n,{}\n,{}\n',
    "excel-units": "ward,time\n,(min)\na,{}\nb,{}\nc,{}\nd,{}\n",
    "excel-two-headers": "Details,,Values\nid,ward,time\n1,a,{}\n2,b,{}\n3,a,{}\n4,b,{}\n",
    "excel-footer": "id,time\n1,{}\n2,{}\n3,{}\n4,{}\n,\nAverage,302.22\nSD,598.5\nN,4\n",
    "excel-source-note": "ward,time\na,{}\nb,{}\nc,{}\nd,{}\nSource: ward log,\n",
    "excel-na": "time\n#N/A\n{}\n{}\n{}\n{}\n",
    "spss-csv": "\ufeffid,time\n1,{}\n2, \n3,{}\n4,{}\n5,{}\n",
    "spss-tab": "id\ttime\r\n1\t{}\r\n2\t#NULL!\r\n3\t{}\r\n4\t{}\r\n5\t{}\r\n",
    "stata-missing": "id,time\n1,.\n2,{}\n3,{}\n4,{}\n5,{}\n",
    "bare": "{}\n{}\n{}\n{}\n",
    "one-row": "{},{},{},{}\n",
    "one-row-in-brackets": "# times\n[{}, {}, {}, {}]\n",
    "title-above-one-column": "Waiting times\nminutes\n{}\n{}\n{}\n{}\n",
    "title-without-header": "Waiting times in the clinic\n{}\n{}\n{}\n{}\n",
    "title-with-comma": "Waiting times, 2024\n\ntime\n{}\n{}\n{}\n{}\n",
    "metadata": "Operator,Jo\nHumidity,40\n\nid,ward,time\n1,a,{}\n2,b,{}\n3,a,{}\n4,b,{}\n",
    "comments": "# exported 2024, by hand\ntime\n{}\n# recalibrated\n{}\n#99\n{}\n{}\n",
    "hash-ids": "order,time\n#11,{}\n#12,{}\n#15,{}\n#17,{}\n",
    "aligned": "# exported\n  id    x\n   1  {}\n   2 {}\n   3 {}\n   4 {}\n",
    "bars": "ward|time\na|{}\nb|{}\nc|{}\nd|{}\n",
    "fence": "```csv\ntime\n{}\n{}\n{}\n{}\n```\n",
    "dotted-dates": "date,price\n01.03.2024,{}\n02.03.2024,{}\n03.03.2024,{}\n04.03.2024,{}\n",
    "semicolons-in-text": "time,tags\n{},a;5\n{},b;6\n{},c;7\n{},d;9\n",
    "inch-marks": 'part,time\n5" pipe,{}\n6" pipe,{}\nvalve,{}\ntap,{}\n',
    "student-named-max": "name,time\nAda,{}\nBen,{}\nCy,{}\nMax,{}\n",
}
FILES = {name: template.format(*VALUES).encode() for name, template in TEMPLATES.items()} | {
    "r-write-csv2": b'"";"time"\n"1";1,5\n"2";0,25\n"3";1200\n"4";7,125\n',
    "r-decimal-comma-table": b'"time"\n"1" 1,5\n"2" 0,25\n"3" 1200\n"4" 7,125\n',
    "excel-german": "Nr.;Größe\r\n1;1,5\r\n2;0,25\r\n3;1.200\r\n4;7,125\r\n".encode("cp1252"),
    "excel-french": "Durée\r\n1,5\r\n0,25\r\n1\xa0200\r\n7,125\r\n".encode("cp1252"),
    "excel-unicode-text": "id\tX\r\na\t1.5\r\nb\t.25\r\nc\t1200\r\nd\t7.125\r\n".encode("utf-16"),
    "utf-16-without-bom": "time\n1.5\n0.25\n1200\n7.125\n".encode("utf-16-le"),
    "utf-32": "time\n1.5\n0.25\n1200\n7.125\n".encode("utf-32"),
    "tabs-without-header": b"a\t1,5\nb\t0,25\nc\t1200\nd\t7,125\n",
    "spss-comma": b"id;time\n1;1,500\n2;,250\n3;1200,000\n4;7,125\n",
    "xlsx": create_workbook(data=[["time"], *([value] for value in VALUES)], notes=[["Read me"]]),
    "xlsx-pandas": create_workbook(data=[[None, "time"], *enumerate(VALUES)]),
    "xlsx-offset": create_workbook(
        a=[[None, None, "time"], *((None, *r) for r in enumerate(VALUES))]
    ),
    "xlsx-title-and-dates": create_workbook(
        data=[["Log"], [], ["day", "time"], *([datetime.date(2024, 1, 2), v] for v in VALUES)]
    ),
    "xlsx-text-cells": create_workbook(data=[["time"], ["1.5"], [0.25], ["1,200"], [7.125]]),
}


def count_reported_rows(report):
    return report.rows_used + sum(rows.count for rows in report.skipped_rows)


@pytest.mark.parametrize("name", FILES)
def test_file_gives_the_clean_values(name):
    assert read_values(FILES[name]) == VALUES


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name != "excel-line-break"])
def test_every_nonblank_row_is_reported(name):
    lines = FILES[name].decode().splitlines()
    report = read_data(FILES[name]).report
    assert report.rows_read == count_reported_rows(report)
    assert report.rows_read == sum(bool(line.strip(',"')) for line in lines)


@pytest.mark.parametrize(
    "content",
    [
        b'"","Var1","Freq"\n"1","0",3\n"2","1",2\n"3","2",1\n',
        b"x,count\n0,3\n1,2\n2,1\n3,0\n",
        b"X;Frequency;Percent\n0;3;50,0\n1;2;33,3\n2;1;16,7\nTotal;6;100,0\n",
        b"deaths,frequency\n0,3\n1,2\n2,1\n",
        b"count,value\n3,0\n2,1\n1,2\n",
        b"x,count\n0.0,3.0\n1.0,2.0\n2.0,1.0\n",
        create_workbook(data=[["x", "Freq"], [0, 3], [1, 2], [2, 1], ["Sum", 6]]),
    ],
)
def test_frequency_table_keeps_its_counts(content):
    assert read_values(content) == COUNTED


# The file, the options that its error must offer, and the values that each of them gives.
AMBIGUOUS_FILES = [
    (
        b'x\n"1,234"\n"2,345"\n',
        {"--decimal comma": [1.234, 2.345], "--decimal point": [1234, 2345]},
    ),
    (b"id;x\na;1.200\nb;2.500\n", {"--decimal comma": [1200, 2500], "--decimal point": [1.2, 2.5]}),
    (b"x\tz\n1.200\t0,5\n", {"--decimal comma": [1200], "--decimal point": [1.2]}),
    (b"x\n950\n1.200\n", {"--decimal comma": [950, 1200], "--decimal point": [950, 1.2]}),
    (b"1,5\n0,25\n", {"--decimal comma": [1.5, 0.25]}),
    (
        b"site,2023\na,1.5\nb,2.5\nc,3.5\n",
        {"--header 1": [1.5, 2.5, 3.5], "--header none": [2023, 1.5, 2.5, 3.5]},
    ),
    (b"0\n1.5\n2.5\n3.5\n", {"--header 1": [1.5, 2.5, 3.5], "--header none": [0, 1.5, 2.5, 3.5]}),
    (b"id,24\n1,4\n2,9\n3,7\n", {"--header 1": [4, 9, 7]}),
    (
        b"site,depth\na,4\n\nsample,time\nb,1\nc,5\n",
        {"--header 4": [1, 5], "--header 1 --rows 2-2": [4]},
    ),
    (b"tag,x\n#blue,1\nred,5\n", {"--comments skip": [5], "--comments keep": [1, 5]}),
    (
        b"day,count\n1,2\n4,1\n",
        {"--column day --weights count": [1, 1, 4], "--column count": [2, 1]},
    ),
    (b",count\n0,2\n1,1\n", {"--column 1 --weights count": [0, 0, 1], "--column count": [2, 1]}),
    (
        b"x,n\n0,3\n1,2\n2,1\n",
        {"--column n": [3, 2, 1], "--column x": [0, 1, 2], "--weights n": COUNTED},
    ),
    (b"x,frequency\n0,0.75\n1,0.25\n", {"--weights none": [0, 1]}),
    (b'"","x"\n"0",2\n"1",1\n', {"--column 1 --weights x": [0, 0, 1], "--column x": [2, 1]}),
    (b",share\n0,0.75\n1,0.25\n", {"--column share": [0.75, 0.25]}),
    (b"My study\n\n12,5\n7,25\n", {"--decimal comma": [12.5, 7.25]}),
    (b"plot,24\np1,15\np2,35\n", {"--header 1": [15, 35], "--header none": [24, 15, 35]}),
    (b"500\n1.5\n2.5\n3.5\n", {"--header 1": [1.5, 2.5, 3.5]}),
    (b"name,rank\na,1\nb,2\nc,3\n", {"--column rank": [1, 2, 3]}),
    (b"firm,x\nBP,4\nShell,9\nTotal,7\n", {"--rows 1-3": [4, 9], "--rows 1-4": [4, 9, 7]}),
    (
        b"x\n1.5\n2.5\n4.5\n\n8.5\n",
        {"--rows 1-4": [1.5, 2.5, 4.5], "--rows 1-6": [1.5, 2.5, 4.5, 8.5]},
    ),
    (b"id,x\na,1\nb,2\nc,5\nAll,8\n", {"--rows 1-4": [1, 2, 5], "--rows 1-5": [1, 2, 5, 8]}),
    (
        b"x\n1 200\n2 350\n3 410\n",
        {"--delimiter none": [1200, 2350, 3410], "--delimiter space": [200, 350, 410]},
    ),
]


@pytest.mark.parametrize(("content", "readings"), AMBIGUOUS_FILES)
def test_ambiguity_names_the_options_that_resolve_it(content, readings):
    with pytest.raises(InputError) as error:
        read_data(content)
    for arguments, expected in readings.items():
        assert arguments in str(error.value)
        words = shlex.split(arguments)
        options = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
        assert read_values(content, **options) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"x\n", "no numbers"),
        (b"x\n1\ntwelve\n", "row 3 .*'twelve' is not a number"),
        (b"time\ntwelve\n1\n2\n", "row 2 .*'twelve' is not a number"),
        (b"lead level\nND\n1\n2\n", "row 2 .*'ND' is not a number"),
        (b"id,conc\na,BDL\nb,1\nc,2\n", "row 2 .*'BDL' is not a number"),
        (b"1\ntwelve\n2\n3\n", "row 2 .*'twelve' is not a number"),
        (b"conc\n<0.5\n<0.5\n2.3\n", "row 2 .*'<0.5' is not a number"),
        (b"about 2.5\n1\n2\n", "row 1 .*--header 1"),
        (b"Results\ntime\n1\n2\n", "row 2 .*--header 2"),
        (b"id,x\na,1\nb,2\nc,5\n,8\n", "row 5 .*total"),
        (b"[1] 1.5 2.5\n", "ambiguous"),
        (b"6+\n6\n7\n", r"row 1 .*'6\+' is not a number"),
        (b"id,share\n1,12%\n2,15%\n3,9%\n", "row 2 .*'12%' is not a number"),
        ("cost\n$5\n€7\n".encode(), "row 3 .*mixes currencies"),
        (b"x\n1\n#DIV/0!\n2\n", "row 3 .*not a number"),
        (b"x\n1\n########\n2\n", "row 3 .*not a number"),
        (b"x\n0.5\n1,25\n", "row 3 .*decimal mark"),
        (b"a,b\n1,2\n3,4\n", "ambiguous.*'a', 'b'"),
        (b"deaths,n\n0,109\n1,65\n2,22\n", "ambiguous.*'deaths', 'n'"),
        (b"0,109\n1,65\n2,22\n", "ambiguous"),
        (b'"X","time"\n3,1.5\n8,2.5\n9,4\n', "ambiguous.*'X', 'time'"),
        (b"id,name\n1,a\n2,b\n3,c\n", "no column of numbers"),
        (b"id,x\n1,2,5\n2,3,7\n", "row 2 .*3 cells; expected 2"),
        (b"id x z\n1 2 3\n2 4\n3 4 5\n", "row 3 .*2 cells; expected 3"),
        (b'x,note\n1,"a\n2,b\n3,c\n', "row 2 .*unclosed quote"),
        (b'x,note\n1,"\n2,"\n3,c\n', "row 2 .*unclosed quote"),
        (b"g,x\na,1\na,2\nSubtotal,3\nb,4\n", "row 4 .*'Subtotal'"),
        (b"x\n1.5\n2.5\n4.5\n3.25\n11.75\n", "row 6 .*total"),
        (b"class,frequency\n0-10,4\n10-20,9\n", "row 2 .*'0-10' is not a number"),
        (b"x,count\n0,4\n1,many\n", "row 3 .*'many' is not a number"),
        (b"x,count,freq\n0,4,4\n1,2,2\n", "several columns of counts"),
        (b"\x1f\x8b\x08\x00" + bytes(range(256)), "neither text nor"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "neither text nor"),
        (b"PK\x03\x04 truncated", "not a readable .xlsx"),
        (create_workbook(a=[["x"], [1]], b=[["x"], [2]]), "'a', 'b'.*--sheet"),
        (create_workbook(a=[["x"], [1], ["#DIV/0!"]]), "row 3 .*not a number"),
        (create_workbook(a=[["x"], [1.459], ["0,25"]]), "row 3 .*decimal mark"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_row_and_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_data(content)


def test_number_format_is_inferred_for_each_column():
    content = b'x,y\n1.459,"0,5"\n0.25,"1,459"\n'
    lists = read_lists(content, "y ~ normal(b*x, 1)", covariates=("x",))
    assert lists == {"x": [1.459, 0.25], "y": [0.5, 1.459]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["Größe (µm)", "°C", "½ €", "É", "# of claims", "2023"])
def test_column_is_selected_by_name_in_each_encoding(name, encoding):
    assert read_values(f"{name};z\n4;8\n9;6\n".encode(encoding), column=name) == [4, 9]


@pytest.mark.parametrize(("sheet", "expected"), [("B", [2]), ("1", [1])])
def test_sheet_is_selected_by_name_or_number(sheet, expected):
    assert read_values(create_workbook(a=[["x"], [1]], b=[["x"], [2]]), sheet=sheet) == expected


def test_report_states_columns_and_rows():
    content = b"Clinic log\nid,ward,wait\n1,a,2\n2,b,NA\n\n3,c,\n4,d,5\n5,e,1\nTotal,,8\n"
    assert list(read_data(content).report.describe()) == [
        "The data are from standard input. Columns used: 'wait' for x; not used: 'id', 'ward'. "
        "Rows read: 8; used: 3; not used: row 1 (above the data), row 2 (header), "
        "row 9 (total or other summary), rows 4, 6 (missing value)."
    ]


def test_oversized_workbook_is_refused_before_parsing():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(10**7 + 1))
    with pytest.raises(InputError, match="10 MB uncompressed"):
        read_data(stream.getvalue())


def test_wide_file_is_read_in_full():
    lines = [",".join(f"c{k}" for k in range(2000)), *(f"{k}," * 1999 + "0" for k in range(30))]
    assert read_values("\n".join(lines).encode(), column="c7") == list(range(30))


def create_long_file(line, row_count=3000):
    rows = ["id,x", *(f"r{k},{k}.5" for k in range(row_count))]
    return "\n".join([*rows[:1500], line, *rows[1500:]]).encode()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,-1", "outside the support"),
        ("a,oops", "not a number"),
        ("a,1_0", "not a number"),
        ("a,1,2", "3 cells"),
        ("Total,5", "labeled"),
        ("#a,5", "starts with #"),
        ('"a,5', "unclosed quote"),
    ],
)
def test_long_file_keeps_its_row_numbers(monkeypatch, line, message):
    monkeypatch.setattr(delimited_files, "_BLOCK_LENGTH", 2000)
    with pytest.raises(InputError, match=f"row 1501 .*{message}"):
        read_data(create_long_file(line), "exponential")


def test_missing_value_does_not_disable_block_parsing(monkeypatch):
    monkeypatch.setattr(delimited_files, "_BLOCK_LENGTH", 1000)
    row_counts, create_chunk = [], _ColumnReader._create_chunk

    def count_rows(reader, rows):
        row_counts.append(len(rows))
        return create_chunk(reader, rows)

    monkeypatch.setattr(_ColumnReader, "_create_chunk", count_rows)
    assert read_data(create_long_file("a,NA")).report.rows_used == 3000
    assert sum(row_counts) < 400


CELLS = [
    "1",
    "2.5",
    "0,5",
    "1.200",
    "1,200",
    "NA",
    "",
    " 3 ",
    "-4e2",
    "nan",
    '"7"',
    "#N/A",
    "1 000",
]
LINES = ["", "# note", "   ", "{0}", "a{0}", "a", '"a\nb"{0}6', '"a{0}b"{0}6', "a{0}6{0}"]


@pytest.mark.parametrize("delimiter", ",;\t ")
@pytest.mark.parametrize("seed", range(25))
def test_block_parsing_agrees_with_row_parsing(seed, delimiter):
    choices = [f"a{{0}}{cell}" for cell in CELLS] + LINES
    irregular_lines = [choices[seed % len(choices)], *random.Random(seed).sample(choices, seed % 3)]
    lines = ["id{0}x", *["a{0}3"] * 205]
    for line in irregular_lines:
        lines += [line, *["a{0}3"] * 60]
    content = "\n".join(lines).format(delimiter).encode()

    def read_outcome(block_length):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(delimited_files, "_BLOCK_LENGTH", block_length)
            try:
                data = read_data(content)
                return [values.tolist() for values in data.values()], data.report
            except InputError:
                return "rejected"

    assert read_outcome(100) == read_outcome(10**6)


@pytest.mark.parametrize(
    "content",
    [
        "name,answer\n#ab12,n/2\nZoë,\"max(a, b)\"\n".encode(),
        "Quiz 1\r\n\r\nname;Answer\r\n#ab12;n/2\r\n# late\r\nZoë;max(a, b)\r\n".encode("cp1252"),
        "answer\tname\nn/2\t#ab12\nmax(a, b)\tZoë\n".encode("utf-16"),
        create_workbook(a=[["name", "answer"], ["#ab12", "n/2"], ["Zoë", "max(a, b)"]]),
    ],
    ids=["utf-8", "cp1252", "utf-16", "xlsx"],
)  # fmt: skip
def test_answer_file_keeps_every_student(tmp_path, content):
    (path := tmp_path / "answers").write_bytes(content)
    answers, report = read_answers(path)
    assert answers == {"#ab12": "n/2", "Zoë": "max(a, b)"}
    assert (report.rows_used, report.rows_read) == (2, count_reported_rows(report))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('name,answer\na,"n/2\nb,n\n', "row 2 .*unclosed quote"),
        ('name,answer\na,"n/2\nb,n"\nc,1\n', "row 2 .*unclosed quote"),
        ('name,answer\na,"n/2\nb,max(a, b)"\nc,1\n', "row 2 .*unclosed quote"),
        ("name,answer\na,max(a, b)\n", "row 2 .*too many cells"),
        ("name,answer,Answer\na,1,2\n", "2 columns headed"),
        ("name,reply\na,1\n", re.escape("--column")),
    ],
)
def test_answer_file_error_names_the_cause(tmp_path, text, message):
    (path := tmp_path / "answers.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_answers(path)
