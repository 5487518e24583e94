"""The text of the pages of joint models."""

from grading import derive_page

from symstat.render.formats import write_page


def test_substitutions_for_two_variables_have_distinct_letters():
    page = derive_page(
        "derive --density 'theta^2*exp(-theta*y)' --variables x,y --support '0 < x < y' "
        "--where 'theta > 0' --only mle"
    )
    text = " ".join(write_page(page, "text").split())
    assert "Let U = θX" in text
    assert "Let V = θ(Y − X)" in text
