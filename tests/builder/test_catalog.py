"""Finding families, matching their arguments, and reading the files that users write."""

import pytest

from symstat.distributions import catalog
from symstat.distributions.toml_files import read_toml
from symstat.errors import InputError

MINIMAL = 'density = "theta*x^(theta - 1)"\nsupport = "0 < x < 1"\nwhere = "theta > 0"\n'


def load_entry(path):
    return catalog.parse_user_entry(path, read_toml(path))


@pytest.mark.parametrize(
    "name", ["Inverse Gaussian", "inverse-gaussian", "WALD", "inverseGaussian"]
)
def test_lookup_accepts_any_spelling_of_a_name(name):
    assert catalog.get_entry(name).key == "inverse_gaussian"


def test_lookup_by_file_name_loads_no_other_entry(monkeypatch):
    monkeypatch.setattr(catalog, "list_entries", None)
    assert catalog.get_entry("Chi-Squared").key == "chi_squared"


def test_misspelled_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean weibull"):
        catalog.get_entry("wiebull")
    with pytest.raises(InputError, match="symstat list"):
        catalog.get_entry("qqqq")


def test_search_matches_aliases():
    assert [entry.key for entry in catalog.search_entries("fisk")] == ["log_logistic"]


def test_keywords_select_the_parameterization():
    gamma = catalog.get_entry("gamma")
    assert gamma.bind([], {"rate": 2, "shape": 1}).values == {"alpha": 1, "beta": 2}
    call = gamma.bind([1], {"scale": 2})
    assert (call.values, call.form.sets) == ({"alpha": 1, "scale": 2}, {"beta": "1/scale"})


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ([1], {}, "takes 2 arguments"),
        ([1, 2, 3], {}, "takes 2 arguments"),
        ([1], {"spread": 2}, "no argument 'spread'.*scale"),
        ([1], {"rate": 2, "beta": 2}, "twice"),
        ([1], {"rate": 2, "scale": 2}, "takes 2 arguments"),
    ],
)
def test_invalid_arguments_are_rejected(positional, named, message):
    with pytest.raises(InputError, match=message):
        catalog.get_entry("gamma").bind(positional, named)


def test_a_table_has_as_many_values_as_arguments():
    call = catalog.get_entry("categorical").bind("abcd")
    assert (call.entry.support, call.values["p4"]) == ("1 <= x <= 4", "d")


def test_minimal_file_with_byte_order_mark_loads(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text(MINIMAL, encoding="utf-8-sig")
    entry = load_entry(file)
    assert (entry.name, entry.kind, entry.where) == ("mine", "density", ("theta > 0",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("density = theta", "not valid TOML"),
        (MINIMAL + "format = 2", "format = 2"),
        (MINIMAL + 'mass = "1"', "exactly one"),
        (MINIMAL + 'knwon = "a"', "did you mean 'known'"),
        ('density = "1"', "needs a 'support'"),
        ('density = 1\nsupport = "x > 0"', "in quotes"),
        (MINIMAL + "known = [1]", "list"),
        (MINIMAL + 'keywords = { shape = "a" }', "'a' is not among"),
        (MINIMAL + 'arguments = ["theta", "theta"]', "twice"),
        (MINIMAL + 'arguments = ["theta"]\n[[alternative]]\narguments = ["m"]', "'sets'"),
        (MINIMAL + "#" * 2**20, "too large"),
        (MINIMAL + 'name = "é"', "UTF-8"),
    ],
    ids=range(12),
)
def test_invalid_file_error_names_the_file(tmp_path, content, message):
    file = tmp_path / "mine.toml"
    file.write_text(content, encoding="latin-1")
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_entry(file)


def test_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        load_entry(tmp_path / "absent.toml")
