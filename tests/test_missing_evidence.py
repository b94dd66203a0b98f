"""A gate must not pass on the wrong run, on the wrong pairs, or on too few of them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import ROOT, given_run, run, run_json

from localeval import Client, InputError, evaluate, metric
from localeval.testing import assert_gate

pytestmark = pytest.mark.usefixtures("recwarn")  # Many of these gates pass with warnings.
crashing = []


@metric(needs=["response"])
def first_number(row):
    if crashing:
        raise KeyboardInterrupt
    return float(row.response.split()[0])


def score(name, rows):
    return evaluate(rows, [first_number], name=name, show_progress=False)


def interrupt(name, rows):
    """Leaves an unfinished run that saved no row, and returns its id."""
    crashing.append(True)
    try:
        with pytest.raises(KeyboardInterrupt):
            score(name, rows)
    finally:
        crashing.clear()
    with closing(sqlite3.connect("home/runs.sqlite")) as database:
        return database.execute("SELECT id FROM runs WHERE summary IS NULL ORDER BY number DESC").fetchone()[0]


def dataset(values, column="user_input", topic="Box", inserted=False):
    """Each row is known by `column`, or by nothing if that is None. The ids follow the order."""
    rows = [
        {"response": f"{value} for {topic} {n}", **({column: f"{topic} {n}?"} if column else {})}
        for n, value in [*[("new", 1)] * inserted, *enumerate(values)]
    ]
    return [row | {"id": n} for n, row in enumerate(rows)]


def statuses(result, check):
    return [one["status"] for one in result["checks"] if one["check"] == check]


@pytest.fixture(params=["run", "file"])
def baseline(request):
    """Scores the rows, and returns what to give as the baseline."""

    def make(rows):
        score("base", rows)
        if request.param == "run":
            return "base"
        run("gate", "base", "--save-baseline", "base.json")
        return "base.json"

    return make


def test_a_name_whose_latest_run_is_unfinished_is_refused():
    good = score("night", dataset([1] * 6)).run_id
    unfinished = interrupt("night", dataset([0] * 6))
    score("other", dataset([1] * 6))
    both = f"{unfinished}.* unfinished.*{good}"
    with pytest.raises(InputError, match=both):
        assert_gate("night", min={"first_number": 0.5})
    with pytest.raises(InputError, match=both):
        assert_gate("other", baseline="night")
    assert assert_gate(good, min={"first_number": 0.5})["run"] == good
    for command, status in (
        (["gate", "night"], 2),
        (["compare", "other", "night"], 0),
        (["show", "night"], 0),
        (["report", "night", "--out", "out.html"], 0),
    ):
        message = run(*command, status=status).stderr
        assert good in message and unfinished in message


def test_a_resumed_run_is_as_new_as_its_last_attempt():
    unfinished = interrupt("night", dataset([0] * 6))
    good = score("night", dataset([1] * 6)).run_id
    assert assert_gate("night")["run"] == good
    assert interrupt("night", dataset([0] * 6)) == unfinished
    with pytest.raises(InputError, match=unfinished):
        assert_gate("night")
    score("night", dataset([0] * 6))
    assert assert_gate("night")["run"] == unfinished


def test_an_experiment_series_whose_latest_run_is_unfinished_is_refused():
    def app(inputs):
        return "1"

    def experiment():
        examples = [{"inputs": {"question": "Box?"}}]
        return Client().evaluate(app, data=examples, evaluators=[first_number], experiment_prefix="app")

    good = experiment().run_id
    crashing.append(True)
    try:
        with pytest.raises(KeyboardInterrupt):
            experiment()
    finally:
        crashing.clear()
    with pytest.raises(InputError, match=f"unfinished.*{good}"):
        assert_gate("app")


def test_every_output_gives_the_ids_and_dates_of_both_runs():
    base, new = (given_run(name, [value] * 6).run_id for name, value in (("base", 1), ("new", 0)))
    command = ["gate", "new", "--baseline", "base"]
    result = run_json(*command, "--junit", "out.xml", "--markdown", "out.md", status=1)
    assert (result["run"], result["baseline"]["run"]) == (new, base)
    with pytest.raises(AssertionError) as failure:
        assert_gate("new", baseline="base")
    for text in (run(*command, status=1).stdout, Path("out.md").read_text(), str(failure.value)):
        shown = text.replace("\\", "")
        for one in (result, result["baseline"]):
            assert f"run {one['run']}, finished {one['finished'][:10]} {one['finished'][11:16]}" in shown
    properties = {one.get("name"): one.get("value") for one in ElementTree.parse("out.xml").iter("property")}
    assert (properties["run"], properties["finished"], properties["baseline_run"]) == (new, result["finished"], base)


@pytest.mark.parametrize("column", ["user_input", "reference"])
def test_renumbered_rows_are_paired_by_question(baseline, column):
    base = baseline(dataset([1, 0] * 50, column))
    score("new", dataset([0] * 20 + [1, 0] * 40, column, inserted=True))
    with pytest.raises(AssertionError, match=r"a significant drop: .* by 0\.100 .* on 100 rows"):
        assert_gate("new", baseline=base)


def test_renumbered_rows_with_no_question_or_reference_are_refused(baseline):
    base = baseline(dataset([1, 0] * 50, None))
    score("same ids", dataset([0] * 20 + [1, 0] * 40, None))
    with pytest.raises(AssertionError, match=r"a significant drop: .* by 0\.100"):
        assert_gate("same ids", baseline=base)
    score("new", dataset([0] * 20 + [1, 0] * 40, None, inserted=True))
    with pytest.raises(InputError, match="renumbered"):
        assert_gate("new", baseline=base)


def test_renumbered_rows_whose_references_repeat_are_refused():
    def rows(inserted):
        labels = ["yes"] * (50 + inserted) + ["no"] * 50
        return [{"id": n, "reference": label, "response": "1"} for n, label in enumerate(labels)]

    score("base", rows(0))
    score("new", rows(1))
    with pytest.raises(InputError, match="renumbered"):
        assert_gate("new", baseline="base")


@pytest.mark.parametrize("column", ["user_input", "reference", None])
def test_other_data_with_the_same_ids_is_refused(baseline, column):
    base = baseline(dataset([1] * 20, column))
    score("new", dataset([1] * 20, column, topic="Fox"))
    with pytest.raises(InputError, match="--trust-ids"):
        assert_gate("new", baseline=base, force=True, max_lost="100%")
    assert statuses(assert_gate("new", baseline=base, trust_ids=True), "baseline") == ["pass"]


def test_a_row_whose_question_changed_is_not_paired():
    rows = dataset([1] * 20)
    score("base", rows)
    score("new", [row | {"user_input": "Fox?"} for row in rows[:1]] + rows[1:])
    assert statuses(assert_gate("new", baseline="base"), "lost") == ["warn"]
    score("new", [row | {"user_input": f"Fox {row['id']}?"} for row in rows[:19]] + rows[19:])
    with pytest.raises(AssertionError, match="19 of 20 rows that had a score have none now"):
        assert_gate("new", baseline="base")


@pytest.mark.parametrize("column", ["user_input", None])
def test_a_baseline_of_format_1_is_checked_as_far_as_it_allows(column):
    score("base", dataset([1, 0] * 50, column))
    run("gate", "base", "--save-baseline", "base.json")
    saved = json.loads(Path("base.json").read_text())
    old = {key: saved[key] for key in ("kind", "repeated", "metrics")}
    rows = [[row[0], row[1], row[-1]] for row in saved["rows"]]
    Path("base.json").write_text(json.dumps(old | {"format": 1, "rows": rows}))
    score("new", dataset([0] * 20 + [1, 0] * 40, column, inserted=True))
    if column:
        with pytest.raises(AssertionError, match="a significant drop"):
            assert_gate("new", baseline="base.json")
    else:
        assert statuses(assert_gate("new", baseline="base.json"), "pairing") == ["warn"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_baseline_of_each_format_gates_a_run(version):
    rows = [{"user_input": f"Box {n}?", "response": "red", "reference": "red box"} for n in range(2)]
    result = evaluate(rows, ["token_recall"], show_progress=False)
    checks = assert_gate(result, baseline=ROOT / f"tests/formats/baseline-{version}.json")["checks"]
    assert any("by 0.250" in check["reason"] and "on 2 rows" in check["reason"] for check in checks)


def test_the_name_of_the_run_as_its_baseline_means_the_run_before():
    first = given_run("nightly", [1] * 10)
    for itself in ("nightly", first):
        with pytest.raises(InputError, match="with itself"):
            assert_gate("nightly", baseline=itself)
    assert "with itself" in run("compare", "nightly", "nightly").stderr
    second = given_run("nightly", [0] * 10)
    for gated in ("nightly", second):
        with pytest.raises(AssertionError, match=rf"a significant drop: worse than nightly \({first.run_id}\)"):
            assert_gate(gated, baseline="nightly")
    assert run_json("compare", "nightly", "nightly")["metrics"]["given"]["delta"] == -1


def test_a_baseline_saved_from_the_run_itself_says_so():
    given_run("a", [1] * 10)
    run("gate", "a", "--save-baseline", "base.json")
    with pytest.warns(UserWarning, match="saved from this same run"):
        assert_gate("a", baseline="base.json")


@pytest.mark.parametrize(
    ("rows", "rules", "others", "needed"),
    [(4, {}, [], 5), (5, {}, ["token_f1"], 6), (19, {"alpha": 1e-6}, [], 20)],
)
def test_a_check_with_too_few_rows_to_fail_says_how_many_it_needs(rows, rules, others, needed):
    def worse_on_all(count):
        given_run("base", [1] * count, others=others)
        given_run("new", [n / 100 for n in range(count)], others=others)
        return assert_gate("new", baseline="base", **rules)

    with pytest.warns(UserWarning, match=f"too few ever to fail: it needs {needed}"):
        assert set(statuses(worse_on_all(rows), "baseline")) == {"warn"}
    with pytest.raises(AssertionError, match="a significant drop"):
        worse_on_all(needed)


@pytest.mark.parametrize(
    ("base", "new", "rules", "reason"),
    [
        ([1] * 6, [1] * 6 + [0] * 94, {}, "94 of 100 scored rows have no earlier score"),
        ([1] * 100, [1] * 10, {}, "90 of 100 rows that had a score have none now"),
        ([1] * 6 + ["failed"] * 14, [1] * 6 + [0] * 14, {}, "14 of 20 scored rows have no earlier score"),
        (["skipped"] * 10, [0] * 10, {"max_new": "100%"}, "no row has a score in both"),
        ([1] * 10, ["skipped"] * 10, {"max_skipped": "100%", "max_lost": "100%"}, "no row has a score in both"),
    ],
)
def test_a_gate_fails_if_few_rows_are_compared(base, new, rules, reason):
    with pytest.raises(AssertionError, match=reason):
        assert_gate(given_run("new", new), baseline=given_run("base", base), **rules)


def test_a_metric_that_only_one_run_has():
    given_run("both", [1] * 10, others=["token_f1"])
    given_run("one", [1] * 10)
    with pytest.raises(AssertionError, match="FAIL  token_f1: the baseline has this metric, and the run does not"):
        assert_gate("one", baseline="both")
    assert assert_gate("one", baseline="both", max_lost="100%")["passed"]
    with pytest.warns(UserWarning, match="token_f1: not compared: the baseline does not have this metric"):
        assert_gate("both", baseline="one")


def test_a_run_with_no_score_at_all_fails():
    with pytest.raises(AssertionError, match="no row has a score"):
        assert_gate(given_run("a", ["skipped"] * 3), max_skipped="100%")


def test_a_floor_that_is_met_only_without_the_failed_rows_warns():
    rows = [{"response": "a", "reference": "a"}] * 19 + [{"response": {"a": 1, "b": 2}, "reference": "a"}]
    result = evaluate(rows, ["exact_match"], show_progress=False)
    assert statuses(assert_gate(result, min={"exact_match": 0.96}), "min") == ["warn"]
    assert statuses(assert_gate(result, min={"exact_match": 0.95}), "min") == ["pass"]


def test_a_short_run_among_the_earlier_ones_does_not_hide_a_sustained_drop():
    for values in ([1] * 40, [1] * 6, [1] * 6 + [0] * 34, [1] * 6 + [0] * 34):
        given_run("nightly", values)
    with pytest.raises(AssertionError, match=r"a significant drop: .* on 40 rows"):
        assert_gate("nightly", sustained=2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({"questions": "abcdefghij"}, "no row in common"), ({"others": []}, "the run before has this metric")],
)
def test_a_sustained_check_fails_once_when_the_rows_or_metrics_change(change, reason):
    def night(**options):
        return given_run("nightly", [1] * 10, **{"others": ["token_f1"]} | options)

    night()
    with pytest.raises(AssertionError, match=reason):
        assert_gate(night(**change), sustained=2)
    assert statuses(assert_gate(night(**change), sustained=2), "pairing") == []


def test_a_metric_whose_direction_changed_is_refused():
    given_run("base", [1] * 10)
    with pytest.raises(InputError, match="higher_is_better: True against False"):
        assert_gate(given_run("new", [0] * 10, higher_is_better=False), baseline="base")


def test_the_baseline_is_not_one_of_the_runs_of_a_sustained_check():
    for _ in range(2):
        given_run("nightly", [1] * 10)
    assert statuses(assert_gate("nightly", baseline="nightly", sustained=2), "sustained") == ["warn"]


def test_a_run_that_lost_rows_fails_before_there_are_enough_runs_for_a_sustained_check():
    given_run("nightly", [1] * 40)
    with pytest.raises(AssertionError, match="--max-lost"):
        assert_gate(given_run("nightly", [1] * 6), sustained=3)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"baseline": ""}, "--baseline is empty"),
        ({"baselin": "a"}, "no rule baselin. Did you mean baseline?"),
        ({"junit": "out.xml"}, "no rule junit"),
        ({"min": 0.5}, "min takes"),
        ({"alpha": "0.05"}, "--alpha must be"),
        ({"sustained": 2.5}, "--sustained takes"),
    ],
)
def test_a_rule_that_would_check_nothing_is_refused(rules, message):
    with pytest.raises(InputError, match=message):
        assert_gate(given_run("a", [1]), **rules)


def test_a_run_that_could_not_start_keeps_the_older_one_from_passing(server):
    Path("rows.jsonl").write_text('{"response": "It is red.", "contexts": ["It is red. It is old."]}\n')
    command = ["score", "rows.jsonl", "-m", "faithfulness", "--name", "night", "--judge", server.url]
    older = run_json(*command)["run"]
    run(*command, "--judge-model", "absent", status=2)
    assert (
        f"has stored nothing. The name would stand for the older run {older}" in run("gate", "night", status=2).stderr
    )
    run("gate", older)
    run(*command)
    run("gate", "night")


def few_questions(name, rows):
    """Each row is its reference and its score. Two questions alternate, and ids count from 0."""
    tasks = ["Summarize.", "Translate."]
    return score(
        name,
        [
            {"id": n, "user_input": tasks[n % 2], "reference": reference, "response": str(value)}
            for n, (reference, value) in enumerate(rows)
        ],
    )


def test_references_expose_other_rows_behind_repeated_questions():
    rows = [(f"r{n}", int(n % 4 > 1)) for n in range(100)]
    few_questions("base", rows)
    assert assert_gate(few_questions("same", rows), baseline="base")["passed"]
    with pytest.raises(InputError, match="renumbered"):
        assert_gate(few_questions("moved", [*rows[:80], ("x", 1), ("y", 1), *rows[80:]]), baseline="base")
    with pytest.raises(InputError, match="most of their references or inputs differ"):
        assert_gate(few_questions("other", [(f"other {text}", value) for text, value in rows]), baseline="base")


def test_samples_with_their_own_ids_can_fail_a_gate():
    for name, value in (("base", "1"), ("new", "0")):
        score(name, [{"id": n, "user_input": f"Question {n % 4}?", "response": value} for n in range(100)])
    with pytest.raises(AssertionError, match="a significant drop"):
        assert_gate("new", baseline="base")
    assert "only 4 differ in anything else" in " ".join(run_json("compare", "base", "new")["warnings"])


def test_one_question_with_the_same_sequence_of_labels_is_the_same_data():
    def reviews(name, shift):
        labels = ["yes" if (n + shift) % 3 else "no" for n in range(30)]
        rows = [{"id": n, "user_input": "Positive?", "reference": one, "response": "1"} for n, one in enumerate(labels)]
        return score(name, rows)

    reviews("base", 0)
    assert assert_gate(reviews("same", 0), baseline="base")["passed"]
    with pytest.raises(InputError, match="Nothing shows"):
        assert_gate(reviews("shifted", 1), baseline="base")
