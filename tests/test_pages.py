"""The HTML pages, in a real Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from helpers import assistant, given_run, numbered_rows, read_rows, run, used_tool, user, write_rows
from playwright.sync_api import expect, sync_playwright

from localeval import Client, evaluate, traceable

pytestmark = pytest.mark.browser

HOSTILE = '</script><img src=x onerror="document.title=1"><!-- {{ 7 * 7 }}'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a file, and at the end requires that it logged no error and asked for nothing else."""
    page = browser.new_page()
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.endswith("out.html") or problems.append(request.url))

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
