"""Several systems at once, and a judge's preference between two."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import HOSTILE, given_run, run, run_json
from standin import quoted

from localeval import evaluate


def test_runs_are_ranked_on_the_rows_that_all_share_and_only_real_leads_count():
    given_run("poor", [0] * 40 + [1] * 10)
    given_run("best", ([1] * 39 + [0])[::-1], ids=range(39, -1, -1))
    given_run("close", [1] * 37 + [0] * 3 + ["failed"] * 10)
    found = run_json("compare", "poor", "best", "close")
    ranking = found["ranking"]["given"]
    assert [(one["name"], one["rank"], one["mean"]) for one in ranking] == [
        ("best", 1, 0.975),
        ("close", 2, 0.925),
        ("poor", 3, 0),
    ]
    assert all(one["ci"][0] <= one["mean"] <= one["ci"][1] and one["run"] for one in ranking)
    assert [(one["ahead"], one["behind"]) for one in found["leads"]["given"] if one["real"]] == [
        ("best", "poor"),
        ("close", "poor"),
    ]
    assert "ranked on the 40 rows" in found["warnings"][0]
    assert "too many rows lack a score for a fair ranking" in run("compare", "poor", "best", "close").stdout


def test_leads_are_corrected_for_the_number_of_pairs():
    for name, good in (("a", 6), ("b", 0), ("c", 0)):
        given_run(name, [int(n < good) for n in range(20)])
    two, three = run_json("compare", "b", "a"), run_json("compare", "a", "b", "c")
    assert (two["metrics"]["given"]["change"], two["ranking"]["given"][0]["name"]) == ("better", "a")
    assert three["leads"]["given"][0]["p_value"] == pytest.approx(3 * 2 / 2**6)
    assert [one["rank"] for one in three["ranking"]["given"]] == [1, 2, 2]
    assert "a is first, but its lead over b and c could be chance" in run("compare", "a", "b", "c").stdout
    run("report", "a", "b", "c", "--out", "out.html")
    assert "+0.300 unclear" in Path("out.html").read_text()


def test_runs_of_one_name_are_ranked_if_each_is_named():
    ids = [given_run("same", [int(n < good) for n in range(30)]).run_id for good in (29, 3, 9)]
    run("report", *ids, "--out", "out.html")
    assert f"same ({ids[0]}) is the best" in Path("out.html").read_text()


def test_lower_can_be_better_and_one_run_is_refused():
    for name, level in (("a", 3), ("b", 1), ("c", 2)):
        given_run(name, np.linspace(level, level + 1, 12), higher_is_better=False)
    assert [one["name"] for one in run_json("compare", "a", "b", "c")["ranking"]["given"]] == ["b", "c", "a"]
    assert "Missing argument 'NEW'" in run("compare", "a", status=2).stderr


def test_compare_warns_first_of_rows_that_the_new_run_lost():
    given_run("old", [0] * 40)
    given_run("new", [1] * 20 + ["failed"] * 20)
    assert "no score on 20 rows that the base scored" in run("compare", "old", "new").stdout.splitlines()[1]


def answering(name, responses, reference="Canberra"):
    rows = [
        {"user_input": f"What is the capital of Australia? ({n})", "response": one, "reference": reference}
        for n, one in enumerate(responses)
    ]
    evaluate(rows, ["token_f1"], name=name, show_progress=False)


def test_a_preference_counts_only_if_it_holds_in_both_orders(server):
    def prefers_good_or_else_the_first(call):
        [first], [second] = (quoted(f"Response {one}", call.prompt) for one in "AB")
        return server.label(call, "B" if second == "good" != first else "A")

    server.script = prefers_good_or_else_the_first
    answering("old", ["bad", "bad", "good", "poor", "same", "bad"])
    answering("new", ["good", "good", "bad", "weak", "same", None])
    found = run_json("compare", "old", "new", "--preference", "--judge", server.url)["preference"]
    assert (found["wins"], found["ties"], found["order_decided"]) == ({"base": 2, "new": 2}, 2, 1)
    assert [one["outcome"] for one in found["outcomes"]] == ["new", "new", "base", "order_decided", "tie", "base"]
    assert "the order decided 1" in run("compare", "old", "new", "--preference", "--judge", server.url).stdout
    assert len(server.calls) == 8


@pytest.mark.model
def test_a_real_judge_prefers_the_right_answer():
    answering("old", ["It is Sydney.", "It is Canberra."])
    answering("new", ["It is Canberra.", "It is Perth."])
    found = run_json("compare", "old", "new", "--preference")["preference"]
    assert [one["outcome"] for one in found["outcomes"]] == ["new", "base"]


def test_in_a_notebook_a_result_is_a_table_with_its_worst_rows():
    html = given_run("given", [1] * 9 + [0], questions=[*"abcdefghi", HOSTILE])._repr_html_()
    assert re.findall(r"<tr><th>(\d+)</th>", html) == ["10", "1", "2", "3", "4"]
    assert "0.900" in html and "&lt;img" in html and "<img" not in html
