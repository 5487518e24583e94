"""Tests of hypotheses: optimal ones where they exist, exact ones, and large-sample ones."""
