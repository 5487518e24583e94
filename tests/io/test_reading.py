"""Lists, arrays and frames, and the choice of columns."""

import numpy as np
import pytest
from reading import read_data, read_lists, read_values

from symstat.errors import InputError

VALUES = [1.5, 0.25, 1200.0]
TWO_SAMPLES = "x ~ exponential(a); y ~ exponential(b)"
REGRESSION = {"model": "y ~ normal(b*x, 1)", "covariates": ("x",)}


class FakeDataFrame(dict):
    @property
    def columns(self):
        return tuple(self)


@pytest.mark.parametrize(
    "source",
    [
        "1.5,0.25,1200",
        "[1.5, .25, 1.2e3]",
        "1,5; 0,25; 1200",
        "NA,1.5,0.25,1200",
        VALUES,
        iter(VALUES),
        np.array(VALUES)[:, None],
        ["1.5", None, "0.25", "1,200"],
        FakeDataFrame(id=["a", "b", "c"], x=VALUES),
        FakeDataFrame({"Unnamed: 0": [0, 1, 2], "time": VALUES}),
        FakeDataFrame(X=[1, 2, 3], time=VALUES),
    ],
)
def test_lists_and_frames_give_the_same_values(source):
    assert read_values(source) == VALUES


def test_missing_items_are_reported():
    (text,) = read_data([1, np.nan, 2, np.nan]).report.describe()
    assert text == "Items read: 4; used: 2; not used: items 2, 4 (missing value)."


def test_complete_list_needs_no_report_text():
    assert not list(read_data("1,2,3").report.describe())


@pytest.mark.parametrize("source", ["x=1,2; y=3,4,5", b"x,y\n1,3\n2,4\n,5\n"])
def test_samples_may_have_different_sizes(source):
    assert read_lists(source, TWO_SAMPLES) == {"x": [1, 2], "y": [3, 4, 5]}
    assert "missing" not in str(read_data(source, TWO_SAMPLES).report)


def test_columns_are_selected_by_name():
    assert read_lists(b"age,kg\n1,2\n3,4\n", column="y=kg,x=age", **REGRESSION) == {
        "y": [2, 4],
        "x": [1, 3],
    }


@pytest.mark.parametrize(
    "content",
    [b"X,Y\n1,5\n2,3\n3,8\n", b"x,y,z\n1,5,0\n2,3,0\n3,8,1\n", b"id,x,kg\n7,1,5\n8,2,3\n9,3,8\n"],
)
def test_covariate_may_be_consecutive(content):
    assert read_lists(content, **REGRESSION) == {"y": [5, 3, 8], "x": [1, 2, 3]}


def test_row_numbers_from_r_are_not_a_covariate():
    content = b'"X","dose","y"\n1,0.5,5\n2,1.5,3\n3,2.5,8\n'
    assert read_lists(content, **REGRESSION)["x"] == [0.5, 1.5, 2.5]


@pytest.mark.parametrize(
    "source", ["1:2, 3:1", "counts=2,0,1", {1: 2, 3: 1}, b"x,count\n1,2\n3,1\n", "x=1,3; freq=2,1"]
)
def test_counts_are_read_in_each_format(source):
    assert read_values(source, "categorical(p, q, 1 - p - q)") == [1, 1, 3]


def test_each_sample_may_have_counts():
    assert read_lists("x=1:2,4:1; y=2:1,3:2", TWO_SAMPLES) == {"x": [1, 1, 4], "y": [2, 3, 3]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [5, 5, 7]),
        ({"weights": "none"}, [5, 7]),
        ({"weights": "n"}, [5, 7, 7, 7]),
        ({"weights": [2, 2]}, [5, 5, 7, 7]),
        ({"column": "count"}, [2, 1]),
    ],
)
def test_weights_option_selects_the_weights(options, expected):
    assert read_values(b"x,Count,n\n5,2,1\n7,1,3\n", **options) == expected


def test_fractional_frequency_column_is_not_used_as_weights():
    data = read_data(b"x,frequency\n5,440.5\n7,261.6\n")
    assert data.report.columns_unused == ("frequency",)
    assert "not used as weights" in data.report.notes[0]


@pytest.mark.parametrize(
    ("source", "model", "message"),
    [
        ("1,2.5", "poisson", "item 2 .*integers"),
        ("1,0", "gamma", "item 2 .*density is 0 or infinite"),
        ("1,-2", "pareto", "item 2 .*outside the support"),
        ([1, np.inf], "normal", "not a finite number"),
        ([[1, 2], [3]], "normal", "one list of numbers"),
        ([], "normal", "no values"),
        ("no-such-file.csv", "normal", "cannot read"),
        ("1,234; 2,345", "normal", "decimals or thousands"),
        ("1,200, 3,400", "normal", "one number or several"),
        ("x=1,2; x=3,4", "normal", "two lists with the same name"),
        ("1,2; y=3,4", TWO_SAMPLES, "needs a name"),
        ("0:3,1:-1", "poisson", "item 2 .*0 or more"),
        ("x=1,2; count=3,NA", "poisson", "item 2 .*missing value"),
        ("x=1,2; count=3", "poisson", "same number of values"),
        (FakeDataFrame(x=[1, 2, 3], time=VALUES), "normal", "row numbers"),
    ],
)
def test_errors_name_the_location_and_the_cause(source, model, message):
    with pytest.raises(InputError, match=message):
        read_data(source, model)
