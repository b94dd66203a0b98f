import json
import random
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import STATEMENTS_ONLY, given_run, numbered_rows, read_rows, run, run_json, write_rows
from scipy import stats

from localeval import evaluate
from localeval.stats.paired import paired_test
from localeval.testing import assert_gate


def draws(count, mean, seed=0):
    draw = random.Random(seed)
    return [draw.gauss(mean, 0.1) for _ in range(count)]


def test_a_run_against_itself():
    given_run("a", draws(30, 0.7))
    found = run_json("compare", "a", "a")["metrics"]["given"]
    assert (found["delta"], found["p_value"], found["ci"], found["paired"]) == (0, 1, [0, 0], 30)


def test_the_difference_matches_scipy_and_is_corrected_for_the_metrics():
    base, new = draws(80, 0.7), draws(80, 0.67, seed=1)
    given_run("base", base, others=["token_f1"])
    given_run("new", new[::-1], ids=range(79, -1, -1), others=["token_f1"])
    found = run_json("compare", "base", "new")["metrics"]["given"]
    test = stats.ttest_rel(new, base)
    assert found["delta"] == pytest.approx(np.mean(new) - np.mean(base))
    assert found["ci"] == pytest.approx(list(test.confidence_interval()))
    assert found["p_uncorrected"] == pytest.approx(test.pvalue, abs=0.01)
    assert found["p_value"] == min(1, 2 * found["p_uncorrected"])
    assert found["detectable"] == pytest.approx(3.08 * stats.sem(np.subtract(new, base)), rel=0.03)
    assert found["worse_rows"][0]["new"] - found["worse_rows"][0]["base"] == min(np.subtract(new, base))


@pytest.mark.parametrize("differences", [[1] * 9 + [-1] * 2 + [0] * 5, [0.3, -0.1, 0.25, 0.4, 0, 0.05, -0.2, 0.6]])
def test_small_samples_get_an_exact_test(differences):
    exact = stats.permutation_test([differences], np.mean, permutation_type="samples", n_resamples=np.inf)
    assert paired_test(np.array(differences, float)).p_value == pytest.approx(exact.pvalue)


@pytest.mark.parametrize("to_file", [False, True])
def test_three_rows_rule_out_no_possible_difference(to_file):
    given_run("base", [1, 1, 0])
    given_run("new", [0, 0, 1])
    if to_file:
        run("gate", "base", "--save-baseline", "base.json")
    found = run_json("compare", "base.json" if to_file else "base", "new")["metrics"]["given"]
    assert (found["ci"], found["detectable"], found["change"]) == ([-1, 1], None, "unclear")


@pytest.mark.parametrize("ids", [[0, 1, 2, 3] * 25, [None] * 100])
def test_copies_of_a_row_count_once(ids):
    for name, value in (("base", 1), ("new", 0)):
        given_run(name, [value] * 100, ids=ids, questions="abcd" * 25)
    done = run("compare", "base", "new", "--json")
    found = json.loads(done.stdout)["metrics"]["given"]
    assert (found["p_value"], found["paired"], found["independent"], found["ci"]) == (0.125, 100, 4, [-1, 1])
    assert "its 100 rows are copies of 4" in done.stderr
    assert "it needs 5 distinct rows" in run("gate", "new", "--baseline", "base").stdout


def test_different_rows_that_share_a_prompt_are_not_copies():
    for name, prefix in (("base", ""), ("new", "wrong")):
        rows = [{"user_input": "Summarise.", "reference": f"Box {n}", "response": f"{prefix}Box {n}"} for n in range(9)]
        evaluate(rows, ["exact_match"], name=name, show_progress=False)
    assert "on 9 rows" in run("gate", "new", "--baseline", "base", status=1).stdout


def test_equal_systems_seldom_raise_an_alarm():
    random = np.random.default_rng(0)
    alarms = [paired_test(random.choice([-1.0, 0, 0, 0, 1], 40)).p_lower <= 0.05 for _ in range(2000)]
    assert 0.01 < np.mean(alarms) <= 0.05


@pytest.mark.parametrize(
    ("base", "new", "by", "paired"),
    [
        ({"ids": [1, 2, 3]}, {"ids": [3, 2, 9]}, "id", 2),
        ({"ids": [1, 1, 2], "questions": "abc"}, {"ids": [1, 1, 2], "questions": "cbz"}, "question", 2),
        ({"ids": [None] * 3, "questions": "aab"}, {"ids": [None] * 3, "questions": "aab"}, "position", 3),
        ({"ids": [None] * 3, "questions": "aab"}, {"ids": [None] * 3, "questions": "aba"}, None, "unique id"),
        ({"ids": [1, 2, 3], "questions": "abc"}, {"ids": [4, 5, 6], "questions": "xyz"}, None, "no row in common"),
    ],
)
def test_pairing(base, new, by, paired):
    given_run("base", [0.1, 0.2, 0.3], **base)
    given_run("new", [0.3, 0.2, 0.5], **new)
    if by is None:
        assert paired in run("compare", "base", "new", status=2).stderr
        return
    result = run_json("compare", "base", "new")
    assert (result["paired_by"], result["metrics"]["given"]["paired"]) == (by, paired)
    assert result["unpaired"] == {"base": 3 - paired, "new": 3 - paired}
    assert by == "position" or result["metrics"]["given"]["delta"] == 0


def test_changed_statements_are_shown_and_other_signatures_refused(server):
    rows = numbered_rows(3)
    evaluate(rows, [STATEMENTS_ONLY], server.url, name="base")
    rows[1]["response"] = "Box 1 is blue. Box 1 is big."
    evaluate(rows, [STATEMENTS_ONLY], server.url, name="new")
    [worse] = run_json("compare", "base", "new")["metrics"]["answer_correctness"]["worse_rows"]
    assert {"side": "reference", "text": "Box 1 is red.", "base": "supported", "new": "not_stated"} in worse[
        "statements"
    ]
    assert len(worse["statements"]) == 3 and "supported → not stated" in run("compare", "base", "new").stdout
    evaluate(rows, ["answer_correctness(weights=[1, 0], beta=2)"], server.url, name="other")
    for command in (["compare", "new", "other"], ["gate", "other", "--baseline", "new"]):
        assert "parameters: beta=1.0" in run(*command, status=2).stderr
        assert "parameters: beta=1.0" in run(*command, "--force").stderr


def test_floors_ceilings_and_the_tolerance_band():
    given_run("a", [0.6, 0.7, 0.8])
    run("gate", "a", "--min", "given=0.7", "--max", "given=0.7")
    assert "under the floor of 0.72" in run("gate", "a", "--min", "given=0.72", status=1).stdout
    assert "WARN" in run("gate", "a", "--min", "given=0.72", "--tolerance", 0.03).stdout
    run("gate", "a", "--max", "given=0.6", status=1)
    for bad in ("gven=0.5", "given", "given=nan", "given=0,7"):
        run("gate", "a", "--min", bad, status=2)


@pytest.mark.parametrize(("missing", "reason"), [("failed", "--max-failed"), ("skipped", "--max-skipped")])
def test_a_run_cannot_pass_by_losing_its_hard_rows(missing, reason):
    given_run("base", [1] * 6 + [0] * 4)
    given_run("new", [1] * 6 + [missing] * 4)
    given_run("short", [1] * 6)
    assert reason in run("gate", "new", "--min", "given=0.9", status=1).stdout
    run("gate", "new", "--min", "given=0.9", reason, "40%")
    assert "--max-lost" in run("gate", "short", "--baseline", "base", status=1).stdout


def test_a_baseline_file_holds_no_text_and_catches_a_drop():
    base = draws(60, 0.7)
    given_run("base", base)
    run("gate", "base", "--save-baseline", "base.json")
    saved = Path("base.json").read_text()
    assert "Secret" not in saved
    run("runs", "delete", "base")
    given_run("same", [value - 0.005 for value in base[::-1]])
    given_run("better", [value + 0.1 for value in base])
    given_run("worse", draws(60, 0.6, seed=2))
    for name in ("same", "better"):
        run("gate", name, "--baseline", "base.json")
    run("gate", "worse", "--baseline", "base.json", "--min-drop", 0.3)
    files = ["--junit", "out.xml", "--markdown", "out.md", "--save-baseline", "base.json"]
    assert "a significant drop" in run("gate", "worse", "--baseline", "base.json", *files, status=1).stdout
    assert Path("base.json").read_text() == saved
    [failure] = ElementTree.parse("out.xml").iter("failure")
    assert "significant drop" in failure.get("message") and "Secret" in failure.text
    assert "| **fail** | given |" in Path("out.md").read_text()
    run("gate", "worse", "--baseline", "base.json", "--min", "given=0.9", *files, "--no-text", status=1)
    assert "Secret" not in Path("out.xml").read_text() + Path("out.md").read_text()
    Path("base.json").write_text(json.dumps(json.loads(saved) | {"rows": [["zz"]]}))
    assert "damaged" in run("gate", "same", "--baseline", "base.json", status=2).stderr


def test_a_drop_in_a_lower_is_better_metric_is_a_rise():
    given_run("base", [0.2] * 10, higher_is_better=False)
    given_run("new", [0.1] * 10, higher_is_better=False)
    run("gate", "new", "--baseline", "base")
    run("gate", "base", "--baseline", "new", status=1)


def test_a_sustained_drop_fails_and_one_bad_night_does_not():
    def night(mean, status):
        given_run("nightly", draws(60, mean, seed=len(run_json("runs")["runs"])))
        return run("gate", "nightly", "--sustained", 2, status=status).stdout

    assert "too few runs" in night(0.7, 0)
    night(0.7, 0)
    night(0.75, 0)
    assert "not in every run" in night(0.5, 0)
    assert "over the last 2 runs" in night(0.5, 1)


def test_hostile_text_stays_text_in_junit_and_markdown():
    given_run("a", [0], questions=["]]><b>\x1b[2J\x00\uffff\n# Title | x"])
    done = run("gate", "a", "--min", "given=1", "--junit", "out.xml", "--markdown", "out.md", status=1)
    assert "]]><b>" in ElementTree.parse("out.xml").find(".//failure").text and "\x1b" not in done.stdout
    [line] = [line for line in Path("out.md").read_text().splitlines() if "# Title | x" in line]
    assert line.startswith("    ")


def test_the_pytest_plugin_shows_the_worst_rows_and_is_free_when_unused():
    result = assert_gate(given_run("a", [0.2, 0.9]), min={"given": 0.5})
    Path("test_mine.py").write_text(
        "import sys\n"
        "def test_unused():\n"
        "    assert sorted(name for name in sys.modules if 'localeval' in name) == ['localeval', 'localeval.testing']\n"
        "def test_quality(localeval_gate):\n"
        "    localeval_gate('a', min={'given': 0.8})\n"
        "def test_nearly(localeval_gate):\n"
        "    localeval_gate('a', min={'given': 0.6}, tolerance=0.1)\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-W", "error::UserWarning", "--junitxml=out.xml", "test_mine.py"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed" in output and "question: Secret 0?" in output and "within the tolerance" in output
    assert [one.get("value") for one in ElementTree.parse("out.xml").iter("property")] == 2 * [
        result["run"],
        result["finished"],
    ]


def test_a_sustained_check_minds_lost_rows_and_passes_over_other_data():
    given_run("nightly", [1] * 5, ids=range(100, 105))
    for values in ([1, 1, 0, 0], [1, 1], [1, 1]):
        given_run("nightly", values)
    assert "--max-lost" in run("gate", "nightly", "--sustained", 2, status=1).stdout


def test_nearly_constant_scores_can_be_reported():
    given_run("a", [3.3, 1.1 + 2.2])
    run("report", "a", "--out", "out.html")
    assert "3.300" in Path("out.html").read_text()


def test_a_tiny_share_of_failed_rows_can_be_given_as_a_float():
    assert assert_gate(given_run("a", [1]), max_failed=0.00005)["passed"]


def test_a_column_named_call_id_does_not_make_an_experiment():
    row = {"call_id": 7, "trace": "Private", "response": "a", "reference": "a"}
    run("score", write_rows([row]), "-m", "exact_match", "--name", "a")
    run("report", "a", "--out", "out.html")
    assert "Private" not in Path("out.html").read_text()


def test_a_summary_never_replaces_a_folder_or_the_input():
    run("score", write_rows(numbered_rows(2), "rows"), "-m", "exact_match", "--name", "a")
    Path("folder.xml").mkdir()
    Path("folder").mkdir()
    Path("folder/notes.txt").write_text("mine")
    Path("link.xml").symlink_to("out.md")
    for options, message in (
        (["--markdown", "folder"], "--markdown folder is not a file"),
        (["--markdown", "."], "is not a file"),
        (["--markdown", "rows"], "--markdown rows is the input"),
        (["--junit", "folder.xml"], "--junit folder.xml exists"),
        (["--junit", "link.xml", "--markdown", "out.md"], "overlap"),
    ):
        assert message in run("gate", "a", *options, status=2).stderr
    assert Path("folder/notes.txt").read_text() == "mine" and read_rows("rows") == numbered_rows(2)


def test_a_summary_is_appended_to_a_file_with_no_suffix():
    given_run("a", [1])
    Path("step_summary").write_text("Earlier\n")
    run("gate", "a", "--markdown", "step_summary")
    assert Path("step_summary").read_text().startswith("Earlier\n## a passes")
    assert "## a passes" in run("gate", "a", "--markdown", "/dev/stdout", fresh=True).stdout
