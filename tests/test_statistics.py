import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from localeval import evaluate, metric
from localeval.stats.prediction_powered import pass_rate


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


def test_the_prediction_powered_interval_covers_a_biased_judge():
    random = np.random.default_rng(0)
    covered = 0
    for _ in range(2000):
        truth = (random.random(1500) < 0.7).astype(float)
        judged = (random.random(1500) < np.where(truth > 0, 0.95, 0.4)).astype(float)
        low, high = pass_rate(truth[:100], judged[:100], judged[100:])[1]
        covered += low <= 0.7 <= high
    assert 0.93 <= covered / 2000 <= 0.97
