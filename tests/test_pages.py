"""The HTML pages, in a real Chromium."""

from pathlib import Path

import pytest
from helpers import (
    HOSTILE,
    assistant,
    check_page,
    given_run,
    numbered_rows,
    read_rows,
    run,
    used_tool,
    user,
    write_rows,
)
from playwright.sync_api import expect

from localeval import Client, evaluate, traceable

pytestmark = pytest.mark.browser


@pytest.fixture
def visit(browser):
    """Opens a file, and at the end requires that it logged no error and asked for nothing else."""
    page = browser.new_page()
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: "/out.html" in request.url or problems.append(request.url))

    def opened():
        page.goto(Path("out.html").resolve().as_uri())
        return page

    yield opened
    assert not page.locator("img").count() and page.title().endswith("localeval")
    page.close()
    assert problems == []


def test_what_was_set_aside_is_grey(visit, server):
    rows = [{"response": f"<think>🦊 {HOSTILE}</think>It is red [1].", "retrieved_contexts": ["It is red. It is old."]}]
    run("report", evaluate(rows, ["faithfulness"], server.url).run_id, "--out", "out.html")
    page = visit()
    page.click(".line")
    expect(page.locator(".set-aside")).to_have_text([f"<think>🦊 {HOSTILE}</think>", "[1]"])
    expect(page.locator(".set-aside").first).to_have_attribute("title", "Not judged: reasoning")


def test_rows_can_be_searched_sorted_filtered_and_opened(visit, server):
    rows = [
        row
        | {
            "user_input": f"Box {n}?",
            "retrieved_contexts": [f"🦊 Fox. Box {n} is red." + f" Box {n} is big." * (n > 0)],
        }
        for n, row in enumerate(numbered_rows(60))
    ]
    rows[1] |= {"user_input": HOSTILE, "response": HOSTILE, "retrieved_contexts": [HOSTILE], "id": HOSTILE}
    evaluate(rows, ["faithfulness"], server.url, name=HOSTILE)
    run("report", HOSTILE, "--out", "out.html")
    page = visit()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    page.click("#next")
    expect(page.locator("#count")).to_have_text("51–60 of 60")
    page.click("th:has-text('faithfulness')")
    expect(page.locator(".line").first).to_contain_text("Box 0?")
    page.click("th:has-text('faithfulness')")
    expect(page.locator(".line").first).not_to_contain_text("Box 0?")
    page.click("#diagnosis button")
    page.click(".line")
    expect(page.locator(".statement.good")).to_contain_text("Box 0 is red.")
    expect(page.locator(".statement.unsure")).to_contain_text("Box 0 is big.")
    page.click(".statement.good")
    expect(page.locator("mark")).to_have_text("Box 0 is red.")
    page.select_option("#filter", "all")
    page.fill("#search", "ONERROR")
    page.click(".line")
    expect(page.locator(".context")).to_have_text(HOSTILE)


def test_two_experiments_side_by_side_with_traces(visit):
    @traceable(name=HOSTILE)
    def look_up(question):
        return 1 / len(question.strip("?"))

    examples = [{"inputs": {"question": text}, "outputs": {"answer": "red"}} for text in ("A?", "B?", "?")]
    for name, answers in (("old", {}), ("new", {"B?": "blue"})):

        def app(inputs, answers=answers):
            return look_up(inputs["question"]) and answers.get(inputs["question"], "red")

        Client().evaluate(app, data=examples, evaluators=["exact_match"], experiment_prefix=name)
    run("report", "old", "new", "--out", "out.html")
    page = visit()
    expect(page.locator("#comparison")).to_contain_text("-0.500")
    page.select_option("#filter", "worse")
    page.click(".line")
    expect(page.locator(".side").nth(1)).to_contain_text("blue")
    page.locator(".trace summary").last.click()
    expect(page.locator("dd.code:visible").first).to_contain_text('"question": "B?"')
    page.select_option("#filter", "failed")
    expect(page.locator(".line")).to_contain_text("ZeroDivisionError")


def test_a_trend_marks_where_the_signature_changed(visit, server):
    for beta in (1, 1, 2, 2):
        evaluate(numbered_rows(3), [f"answer_correctness(weights=[1, 0], beta={beta})"], server.url, name="nightly")
    run("report", "nightly", "--history", 10, "--out", "out.html")
    page = visit()
    assert (page.locator(".trend circle").count(), page.locator(".signature-change").count()) == (4, 1)
    expect(page.locator(".trend")).to_contain_text("parameters: beta=1.0")


def test_a_large_run_says_what_it_leaves_out(visit):
    given_run("large", [0.9] * 99_998 + [0.1, "failed"])
    run("report", "large", "--out", "out.html")
    assert Path("out.html").stat().st_size < 5e6
    page = visit()
    expect(page.locator("#left-out")).to_contain_text("5,000 of 100,000 rows")
    expect(page.locator("#count")).to_have_text("1–50 of 5,000 in this sample of 5,000 of the 100,000 rows")
    page.click("th:has-text('given')")
    expect(page.locator(".line").first).to_contain_text("Secret 99998?")


def test_no_text_leaves_none_in_a_report_or_an_export(visit, server):
    rows = [row | {"retrieved_contexts": [row["reference"]], "note": "Box"} for row in numbered_rows(2)]
    evaluate(rows, ["faithfulness", "correctness", "token_f1"], server.url, name="a")
    run("report", "a", "--out", "out.html", "--no-text")
    run("export", "a", "--out", "out.jsonl", "--no-text")
    assert "Box" not in Path("out.html").read_text() + Path("out.jsonl").read_text()
    assert [(row["id"], row["faithfulness"]) for row in read_rows("out.jsonl")] == [("0", 0.5), ("1", 0.5)]
    page = visit()
    page.click(".line")
    assert page.locator(".statement").count() == 4


def test_the_agreement_page(visit):
    rows = [
        {"user_input": HOSTILE, "response": "a" * (n % 2), "reference": "aa" if n > 8 else "a", "label": n % 2}
        for n in range(12)
    ]
    run("agree", write_rows(rows), "-m", "exact_match", "--scores", "label", "--out", "out.html")
    page = visit()
    assert page.locator("svg").count() == 2 and page.locator(".ranking .range").count() == 3
    expect(page.locator("details").first).to_contain_text(HOSTILE)


def test_a_conversation_is_drawn_with_its_judged_turn_marked(visit):
    messages = [user(HOSTILE), assistant("Yes."), user("When?"), *used_tool("hours", {}, HOSTILE), assistant("At ten.")]
    run("report", evaluate([{"messages": messages, "reference": "Nine."}], ["token_f1"]).run_id, "--out", "out.html")
    page = visit()
    page.click(".line")
    expect(page.locator(".turn")).to_contain_text([HOSTILE, "Yes.", "When?", "hours {}", HOSTILE, "At ten."])
    expect(page.locator(".turn.judged")).to_contain_text(["At ten."])


def test_three_systems_are_ranked_and_the_best_is_named(visit):
    for name, good in (("middling", 25), ("best", 38), ("poor", 5)):
        given_run(name, [int(n < good) for n in range(40)])
    run("report", "middling", "best", "poor", "--out", "out.html")
    page = visit()
    expect(page.locator("#verdict")).to_contain_text("On given, best is the best.")
    expect(page.locator("#leaderboard .ranking > span:nth-child(3n+1)")).to_have_text(
        ["1. best", "2. middling", "3. poor"]
    )
    assert not page.locator(".trend").count()
    check_page(page)


def test_a_run_that_failed_on_half_its_rows_gets_a_warning_and_no_green(visit):
    given_run("old", [0] * 40)
    given_run("new", [1] * 20 + ["failed"] * 20)
    run("report", "old", "new", "--out", "out.html")
    page = visit()
    expect(page.locator("#verdict > :first-child")).to_contain_text("new failed on 20 of its 40 rows")
    assert not page.locator(".tile .good").count() and "is better than" not in page.inner_text("#verdict")
    expect(page.locator("#glossary")).to_contain_text("Unclear")
    page.set_viewport_size({"width": 375, "height": 700})
    for cell in page.locator(".line").first.locator("td").all():
        box = cell.bounding_box()
        assert box["width"] > 20 and box["x"] + box["width"] <= 375
    page.click(".line")
    check_page(page)


def test_words_apart_are_found_and_back_restores_the_list(visit):
    given_run("given", [0.6, 1, "failed"], questions=["The red old box?", "The red jug?", "The old box?"])
    run("report", "given", "--out", "out.html")
    page = visit()
    page.fill("#search", "BOX red")
    expect(page.locator(".line")).to_contain_text(["The red old box?"])
    page.fill("#search", "box")
    page.select_option("#filter", "failed")
    page.click(".line")
    page.go_back()
    expect(page.locator(".detail")).to_have_count(0)
    expect(page.locator(".line")).to_have_count(1)
    page.go_back()
    expect(page.locator(".line")).to_have_count(2)
    assert (page.input_value("#filter"), page.input_value("#search")) == ("all", "box")


def test_a_score_on_the_edge_of_a_bin_is_in_the_bin_that_starts_there(visit):
    given_run("edges", [0, 0.3, 0.6, 0.7, 1])
    run("report", "edges", "--out", "out.html")
    titles = [one.get_attribute("title") for one in visit().locator(".histogram i").all()]
    assert [title.split()[4] for title in titles if ": 1 rows" in title] == ["0", "0.3", "0.6", "0.7", "0.9"]


def test_disagreements_can_be_filtered_by_judge(visit):
    rows = [
        {"user_input": f"{n}?", "label": n % 2, "a": n % 2 if n else 1, "b": n % 2 if n < 10 else 1 - n % 2}
        for n in range(12)
    ]
    run("agree", write_rows(rows), "--scores", "a", "--scores", "b", "--out", "out.html")
    page = visit()
    expect(page.locator("details:visible")).to_have_count(3)
    page.select_option("#judge", "b")
    expect(page.locator("details:visible summary")).to_contain_text(["Row 11", "Row 12"])
    expect(page.locator("details:visible")).to_have_count(2)
    check_page(page)
