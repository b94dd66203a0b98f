import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from localeval import evaluate, metric


@metric(needs=["response"])
def number(row):
    return float(row.response)


def summary(values):
    return evaluate([{"response": value} for value in values], [number], show_progress=False).summary["metrics"][
        "number"
    ]


@given(st.lists(st.integers(2, 1000), min_size=2, max_size=30, unique=True))
def test_interval_is_students(values):
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert summary(values)["ci"] == pytest.approx(list(expected))


@given(st.lists(st.sampled_from([0, 1]), min_size=1, max_size=30))
def test_interval_of_passes_and_fails_is_wilsons(values):
    expected = stats.binomtest(sum(values), len(values)).proportion_ci(method="wilson")
    assert summary(values)["ci"] == pytest.approx(list(expected), abs=1e-9)


def test_no_scored_row_gives_no_mean():
    found = summary(["not a number"])
    assert (found["mean"], found["ci"], found["failed"]) == (None, [None, None], 1)
