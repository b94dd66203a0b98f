"""The viewer, in a real Chromium."""

import signal
import time

import pytest
from helpers import HOSTILE, check_page, given_run, numbered_rows, read_rows, run, start, wait_until, write_rows
from playwright.sync_api import expect

from localeval import Client, evaluate

pytestmark = pytest.mark.browser


@pytest.fixture
def page(browser, viewer):
    """At the end, it must have logged no error and have asked nobody but the viewer."""
    page, problems = browser.new_page(base_url=viewer), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(viewer) or problems.append(request.url))
    yield page
    assert not page.locator("img").count() and page.title().endswith("localeval")
    page.close()
    assert problems == []


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"The keyboard does not reach {selector}")


def test_runs_are_searched_ticked_and_compared_by_keyboard(page):
    ids = [
        given_run(name, [int(n < good) for n in range(30)]).run_id for name, good in ((HOSTILE, 3), ("b", 9), ("b", 28))
    ]
    page.goto("/")
    expect(page.locator(".trend h2")).to_have_text("b: given")
    check_page(page)
    for run_id in ids[:0:-1]:
        tab_to(page, f"[value='{run_id}']")
        page.keyboard.press("Space")
    tab_to(page, "#compare")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_contain_text(f"b ({ids[2]}) is better than b ({ids[1]}) on given.")
    page.go_back()
    page.fill("#search", "onerror")
    page.keyboard.press("Enter")
    expect(page.locator("#runs tbody a")).to_have_text([HOSTILE])


def test_every_state_of_the_table_has_an_address(page):
    run_id = given_run("many", [n / 6000 for n in range(6000)]).run_id
    page.goto(f"/runs/{run_id}")
    expect(page.locator("#count")).to_have_text("1–50 of 6,000")
    page.fill("#search", "99? secret")
    expect(page.locator("#count")).to_have_text("1–50 of 60")
    page.click("th:has-text('given')")
    page.click("th:has-text('given')")
    expect(page.locator(".line").first).to_contain_text("Secret 5999?")
    page.click("#next")
    expect(page.locator("#count")).to_have_text("51–60 of 60")
    tab_to(page, ".line button")
    page.keyboard.press("Enter")
    sent = page.url
    page.goto("/")
    page.goto(sent)
    expect(page.locator(".detail")).to_contain_text("Secret 999?")
    check_page(page)
    page.go_back()
    page.go_back()
    page.go_back()
    expect(page.locator("#count")).to_have_text("51–60 of 60")
    expect(page.locator(".detail")).to_have_count(0)


def test_labelling_by_keyboard_with_a_note_an_undo_and_a_correction(page, server):
    rows = [row | {"user_input": HOSTILE, "retrieved_contexts": [row["reference"]]} for row in numbered_rows(3)]
    page.goto(f"/runs/{evaluate(rows, ['groundedness'], server.url, name='boxes').run_id}")
    tab_to(page, "a.primary")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Do the passages back everything that the response says?")

    def press(key):
        expect(page.locator("#row[aria-busy=false]")).to_be_visible()
        shown = page.get_attribute("#row", "data-row")
        page.keyboard.press(key)
        expect(page.locator("#row")).not_to_have_attribute("data-row", shown)
        return int(shown)

    expect(page.locator("#row")).to_contain_text(HOSTILE)
    assert not page.locator(".statement, .chip, mark").count()
    first = press("y")
    expect(page.locator("#revealed")).to_contain_text("You said yes. The judge said no.")
    press("u")
    expect(page.locator("#agreement")).to_contain_text("No row is labelled yet.")
    page.keyboard.press("t")
    page.keyboard.type("not yet sure")
    page.keyboard.press("Enter")
    assert press("n") == first
    expect(page.locator("#agreement")).to_contain_text("agrees with 1 of 1 labels")
    tab_to(page, ".correct")
    page.keyboard.press("Enter")
    expect(page.locator("#revealed")).to_contain_text("says that it is not supported")
    check_page(page)
    press("s"), press("n")
    expect(page.locator("#row")).to_contain_text("You have labelled every row")
    run("export", "boxes", "--out", "out.jsonl")
    row = read_rows("out.jsonl")[first - 1]
    assert [(one["label"], one["note"], one["statement"], one["drawn"]) for one in row["groundedness_labels"]] == [
        (False, "not yet sure", None, "random"),
        (False, None, f"Box {first - 1} is red.", "chosen"),
    ]


def test_a_review_makes_a_new_version(page):
    about = {"sources": [{"file": "a.md", "quote": HOSTILE}], "reference_contexts": [f"Before. {HOSTILE} After."]}
    client = Client()
    examples = [
        {"inputs": {"question": f"{n}?"}, "outputs": {"answer": "</textarea>"}, "metadata": about} for n in range(3)
    ]
    client.create_examples(dataset_id=client.create_dataset(dataset_name="set").id, examples=examples)
    page.goto("/datasets")
    check_page(page)
    page.click("text=/^set$/")
    expect(page.locator("mark").first).to_have_text(HOSTILE)
    page.locator("[value=accept]").nth(0).check()
    page.locator("[data-key=question]").nth(1).fill("Better?")
    page.locator("[value=reject]").nth(2).check()
    check_page(page)
    page.click("#save")
    expect(page.locator("header")).to_contain_text("Version 2 of 2 · 2 examples")
    assert [(one.inputs["question"], one.metadata["review"]) for one in client.list_examples(dataset_name="set")] == [
        ("0?", "accepted"),
        ("Better?", "edited"),
    ]
    page.click("text=Version 1")
    expect(page.locator(".example")).to_have_count(3)


def test_an_unfinished_run_shows_its_progress_and_its_rows(page, server):
    server.script = lambda call: time.sleep(60 * ("Box 3" in call.prompt))
    process = start("score", write_rows(numbered_rows(4)), "-m", "factual_correctness", "--judge", server.url)
    try:
        wait_until(lambda: server.calls)
        page.goto("/")
        expect(page.locator("[data-unfinished]")).to_contain_text("3 of 4 rows, running", timeout=20_000)
        page.click("#runs a")
        expect(page.locator("#verdict")).to_contain_text("This run is unfinished.")
        expect(page.locator("#count")).to_have_text("1–3 of 3")
    finally:
        process.send_signal(signal.SIGKILL)


def test_two_browsers_do_not_share_a_name(page, browser, viewer):
    address = f"{viewer}/runs/{given_run('given', [0, 1]).run_id}/label"
    other = browser.new_page()
    for one in (page, other):
        one.goto(address)
    assert page.input_value("#labeller") != other.input_value("#labeller")
    other.close()
