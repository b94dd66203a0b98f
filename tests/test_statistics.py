from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from localeval import evaluate, metric
from localeval.stats import agreement
from localeval.stats.paired import paired_test
from localeval.stats.permutation import swap_test
from localeval.stats.prediction_powered import pass_rate
from localeval.workflows.agreement.figures import Figures, lead

DIFFERENCES = st.lists(st.sampled_from([-1, -0.6, -0.1, 0, 0.3, 1]), min_size=1, max_size=12).map(np.array)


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


@given(DIFFERENCES)
def test_a_paired_interval_is_possible_and_no_surer_than_the_exact_test(differences):
    test = paired_test(differences, limit=1)
    low, high = test.interval
    signs = np.array(list(product([-1, 1], repeat=len(differences))))
    exact = np.mean(np.abs(signs @ differences) >= abs(differences.sum()) - 1e-9)
    assert test.p_value == pytest.approx(exact)
    assert -1 <= low <= test.mean <= high <= 1
    assert exact <= 0.05 or low <= 0 <= high


@pytest.mark.parametrize("rows", [6, 20, 300])
def test_the_interval_of_rows_that_all_failed_is_clopper_pearsons(rows):
    share = stats.binomtest(rows, rows).proportion_ci().low
    assert paired_test(-np.ones(rows), limit=1).interval == pytest.approx([-1, 1 - 2 * share])


@given(DIFFERENCES, st.integers(2, 30))
def test_copies_change_neither_a_p_value_nor_an_interval(differences, copies):
    once = paired_test(differences, limit=1)
    copied = paired_test(np.tile(differences, copies), np.tile(np.arange(len(differences)), copies), limit=1)
    assert [copied.p_value, *copied.interval] == pytest.approx([once.p_value, *once.interval], abs=1e-9)


def noisy_verdicts(seed, rows, error_rates):
    random = np.random.default_rng(seed)
    truth = (np.arange(rows) % 2).astype(float)
    return truth, *(np.abs(truth - (random.random(rows) < rate)) for rate in error_rates)


def kappa_figures(truth, verdicts, copies=1):
    figures = Figures(np.tile(np.arange(len(truth)), copies))
    figures.add("kappa", agreement.kappa, np.tile(truth, copies), np.tile(verdicts, copies))
    return figures


@pytest.mark.parametrize("seed", range(20))
def test_agreement_is_no_surer_than_fishers_test_however_often_rows_are_copied(seed):
    truth, verdicts = noisy_verdicts(seed, 4 + seed // 2, [0.15])
    exact = 2 * stats.fisher_exact(stats.contingency.crosstab(truth, verdicts).count, "greater").pvalue
    low, high = kappa_figures(truth, verdicts, copies=1 + seed % 3).estimates["kappa"].interval
    assert low is None or (-1 <= low < high <= 1 and (exact <= 0.05 or low <= 0))


@pytest.mark.parametrize("seed", range(20))
def test_a_lead_is_no_surer_than_mcnemars_test(seed):
    truth, good, bad = noisy_verdicts(seed, 4 + 2 * (seed // 2), [0.05, 0.4])
    found = lead(["good", "bad"], kappa_figures(truth, good), kappa_figures(truth, bad), "kappa")
    # With as many passes as fails, kappa orders judges as accuracy does.
    differing = good != bad
    exact = (
        stats.binomtest(int((good == truth)[differing].sum()), int(differing.sum())).pvalue if differing.any() else 1
    )
    assert found["p_value"] >= exact - 0.01 and not (found["significant"] and exact > 0.05)
    assert found["significant"] or found["ci"][0] is None or found["ci"][0] <= 0
    if differing.sum() <= 11:
        assert swap_test(agreement.kappa, truth, good, bad, np.arange(len(truth))) == pytest.approx(exact)
