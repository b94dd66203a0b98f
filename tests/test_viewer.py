"""The viewer's server, and what the other commands make of its labels."""

import base64
import json
import random
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pytest
from helpers import KEY, given_run, read_rows, run, run_json, start, write_rows

from localeval import Client, evaluate


def ask(address, sent=None, status=200, headers=(), **query):
    headers = {"Content-Type": "application/json", **dict(headers)}
    request = urllib.request.Request(f"{address}?{urlencode(query)}", sent and json.dumps(sent).encode(), headers)
    try:
        reply = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        reply = error
    text = reply.read().decode()
    assert reply.status == status, text
    return json.loads(text) if reply.headers.get_content_type() == "application/json" else text


def boxes(name="boxes", count=60, metric="exact_match", first=0):
    """The response is right in every other row, and the metric misses that in every sixth."""
    said = ["red", "blue", "red", "blue", "crimson", "blue"]
    rows = [
        {"user_input": f"Box {n}?", "response": said[n % 6], "reference": "red"} for n in range(first, first + count)
    ]
    return evaluate(rows, [metric], name=name, show_progress=False).run_id


def label(viewer, row, passed, run_name="boxes", **more):
    given = {"row": row, "metric": "exact_match", "labeller": "kim", "passed": passed, "drawn": "random"}
    return ask(f"{viewer}/api/runs/{run_name}/labels", given | more)


def test_filters_sorts_and_searches_equal_those_done_by_hand(viewer):
    chance = random.Random(0)
    values = [chance.choice([0, 0.25, 0.6, 1, "failed", "skipped"]) for _ in range(130)]
    words = ["Größe", "ÉTÉ", "50%", "a_b", "axb", '"so"', "[x]*", "id"]
    questions = ["\n".join(chance.sample(words, 3)) for _ in values]
    given_run("all", values, questions=questions)

    def found(**query):
        pages = [ask(f"{viewer}/api/runs/all/rows", page=page, **query) for page in range(3)]
        rows = [row["row"] - 1 for page in pages for row in page["rows"]]
        assert pages[0]["total"] == len(rows)
        return rows

    for search in ("grÖße été", "50%", "A_B", '"so" [x]*', "id", "user_input", "naxb"):
        wanted = [n for n, text in enumerate(questions) if all(one in text.lower() for one in search.lower().split())]
        assert found(q=search) == wanted
    assert found(filter="failed", down=1) == [n for n in range(130) if values[n] == "failed"][::-1]
    scored = sorted((n for n in range(130) if not isinstance(values[n], str)), key=values.__getitem__)
    assert found(sort="given", q="axb")[:5] == [n for n in scored if "axb" in questions[n]][:5]
    assert found(sort="given", down=1)[: len(scored)] == scored[::-1]
    boxes()
    assert ask(f"{viewer}/api/runs/boxes/rows", filter="low")["total"] == 40


def test_a_queue_hides_the_verdict_and_gives_two_people_different_rows(viewer):
    boxes(count=20)

    def work(name):
        done = []
        for _ in range(10):
            row = ask(f"{viewer}/api/runs/boxes/next", metric="exact_match", labeller=name)["row"]
            assert row.keys() == {"row", "user_input", "response", "references"}
            assert "The judge said" in label(viewer, row["row"], True, labeller=name)["comparison"]
            done.append(row["row"])
        return done

    with ThreadPoolExecutor() as pool:
        assert sorted(row for rows in pool.map(work, ["kim", "lee"]) for row in rows) == [*range(1, 21)]
    work("kim")
    assert ask(f"{viewer}/api/runs/boxes/next", metric="exact_match", labeller="kim") == {"row": None}


def test_the_doubtful_queue_starts_nearest_to_a_half(viewer):
    given_run("given", [0, 0.9, 0.55, 1, "failed"])
    assert ask(f"{viewer}/api/runs/given/next", metric="given", labeller="kim", queue="doubtful")["row"]["row"] == 3


def test_labels_reach_agree_calibrate_and_export_and_follow_their_rows(viewer):
    boxes()
    before = run_json("show", "boxes")
    for row in range(1, 31):
        label(viewer, row, row % 2 == 1, note="A private note" * (row == 1))
    for row in (35, 41):
        label(viewer, row, True, drawn="doubtful")
    assert run_json("show", "boxes") == before
    found = run_json("agree", "boxes")
    assert (found["labels"]["labelled"], found["judges"][0]["accuracy"]) == (32, pytest.approx(25 / 32))
    assert run_json("calibrate", "boxes")["n"] == 32
    boxes("later", count=30, first=20, metric="token_f1")
    assert ask(f"{viewer}/api/runs/later/agreement", metric="token_f1", labeller="lee")["labelled"] == 12
    assert run_json("agree", "later")["labels"]["labelled"] == 12
    for name in ("out.jsonl", "out.parquet", "out.csv"):
        run("export", "boxes", "--out", name)
    first = read_rows("out.jsonl")[0]
    assert (first["exact_match_label"], first["exact_match_labels"][0]["note"]) == (True, "A private note")
    assert pd.read_parquet("out.parquet")["exact_match_label"].count() == 32
    run("export", "boxes", "--out", "bare.jsonl", "--no-text")
    assert read_rows("bare.jsonl")[1]["exact_match_label"] is False
    assert not any(word in Path("bare.jsonl").read_text() for word in ("private", "kim", "Box"))
    assert "has 32 labelled rows on 32 questions that correctness can read" in " ".join(
        run("train", "boxes", "--out", "judge", status=2).stderr.split()
    )


def label_at_random(viewer, name, count):
    for _ in range(count):
        row = ask(f"{viewer}/api/runs/{name}/next", metric="exact_match", labeller="kim")["row"]
        label(viewer, row["row"], row["response"] == "red", name)


def answering(name, responses, questions=None):
    questions = questions or range(len(responses))
    rows = [
        {"user_input": f"{n}?", "response": one, "reference": "red"}
        for n, one in zip(questions, responses, strict=True)
    ]
    evaluate(rows, ["exact_match"], name=name, show_progress=False)


def test_labels_that_survive_from_an_earlier_run_are_no_fair_sample(viewer):
    answering("old", ["red", "blue"] * 100)
    label_at_random(viewer, "old", 60)
    answering("new", ["red", "green"] * 100)
    label_at_random(viewer, "new", 25)
    assert run_json("calibrate", "new")["pass_rate"]["estimate"] == pytest.approx(0.5, abs=0.1)
    assert (
        "The judge passes 50%"
        in ask(f"{viewer}/api/runs/new/agreement", metric="exact_match", labeller="a")["lines"][-1]
    )


def test_every_copy_of_a_row_counts_in_the_pass_rate(viewer):
    answering("copies", ["red"] * 160 + ["blue"] * 40, [0] * 160 + [*range(40)])
    label_at_random(viewer, "copies", 20)
    assert run_json("calibrate", "copies")["pass_rate"]["estimate"] == pytest.approx(0.8, abs=0.1)


def test_a_label_is_for_just_the_outputs_that_were_seen(viewer):
    def labels_after(sql):
        results = Client().evaluate(
            lambda inputs: {"sql": sql, "n": 1}, data=[{"inputs": {"question": "A?"}}], evaluators=[lambda outputs: 1]
        )
        return results.run_id, ask(f"{viewer}/api/runs/{results.run_id}/rows")["rows"][0]["labels"]["<lambda>"]

    label(viewer, 1, True, labels_after("SELECT")[0], metric="<lambda>")
    assert [len(labels_after(sql)[1]) for sql in ("SELECT", "DROP")] == [1, 0]


def test_a_files_own_columns_come_before_the_viewers_labels(viewer):
    rows = [{"response": f"{n}", "reference": "1", "label": n == 1, "exact_match_label": "mine"} for n in range(12)]
    run("score", write_rows(rows), "-m", "exact_match", "--name", "boxes")
    label(viewer, 1, True)
    assert [run_json("agree", one, "-m", "exact_match")["labels"]["labelled"] for one in ("rows.jsonl", "boxes")] == [
        12,
        1,
    ]
    run("export", "boxes", "--out", "out.jsonl")
    first = read_rows("out.jsonl")[0]
    assert (first["exact_match_label"], first["viewer_exact_match_label"]) == ("mine", True)


def test_a_guests_labels_go_to_the_name_that_they_give(viewer):
    boxes()
    label(viewer, 1, True, labeller="guest-ab12")
    ask(f"{viewer}/api/guest", {"guest": "guest-ab12", "labeller": "Ana"})
    assert [one["labeller"] for one in label(viewer, 1, False, labeller="Ana")["labels"]["exact_match"]] == ["Ana"]
    run("runs", "delete", "boxes")
    assert "Erased 1 labels" in run("runs", "prune", "--labels").stdout


def test_labels_outlive_a_run_unless_it_is_erased(viewer):
    boxes()
    label(viewer, 1, True, note="A private note")
    run("runs", "delete", "boxes")
    boxes()
    assert ask(f"{viewer}/api/runs/boxes/rows")["rows"][0]["labels"]["exact_match"][0]["labeller"] == "kim"
    run("runs", "delete", "boxes", "--erase")
    assert not any(b"private note" in file.read_bytes() for file in Path("home").rglob("*") if file.is_file())


def test_bad_requests_get_a_reason_and_change_nothing(viewer):
    boxes()
    for fault, reason in (
        ({"row": 61}, "no row 61"),
        ({"metric": "x"}, "no metric x"),
        ({"labeller": " "}, "labeller"),
    ):
        given = {"row": 1, "metric": "exact_match", "labeller": "kim", "passed": True} | fault
        assert reason in ask(f"{viewer}/api/runs/boxes/labels", given, 400)
    assert "There is no run &lt;b&gt;" in ask(f"{viewer}/runs/%3Cb%3E", status=404)
    assert "Tick from 2" in ask(f"{viewer}/compare", status=400, run="boxes")
    assert "page" in ask(f"{viewer}/api/runs/boxes/rows", status=400, page=-1)
    assert "label some rows in `localeval view`" in " ".join(run("agree", "boxes", status=2).stderr.split())
    assert "There is no run" in run("view", "nothing", status=2).stderr
    assert "Choose another --port" in run("view", "--port", viewer.rpartition(":")[2], status=2).stderr


def test_a_foreign_host_and_a_write_from_another_origin_are_refused(viewer):
    boxes()
    for host in ("example.test", "localhost.example.test:80"):
        ask(viewer, status=403, headers={"Host": host})
    ask(viewer, headers={"Host": "localhost:9000"})
    given = {"row": 1, "metric": "exact_match", "labeller": "kim", "passed": True}
    for headers in (
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Content-Type": "text/plain"},
    ):
        ask(f"{viewer}/api/runs/boxes/labels", given, 403, headers)
    assert ask(f"{viewer}/api/runs/boxes/agreement", metric="exact_match", labeller="kim")["labelled"] == 0
    ask(f"{viewer}/api/runs/boxes/labels", given, headers={"Origin": viewer})


def test_any_other_address_needs_a_key(monkeypatch):
    assert "needs a key" in run("view", "--host", "0.0.0.0", status=2).stderr
    monkeypatch.setenv("LOCALEVAL_API_KEY", KEY)
    process = start("view", "--host", "0.0.0.0", "--port", 0, "--no-browser")
    try:
        address = f"http://127.0.0.1:{process.stdout.readline().strip().rpartition(':')[2]}"
        ask(address, status=401)
        ask(address, status=401, headers={"Authorization": "Bearer wrong"})
        for given in (f"Bearer {KEY}", f"Basic {base64.b64encode(f'kim:{KEY}'.encode()).decode()}"):
            assert "There is no run yet" in ask(address, headers={"Authorization": given})
    finally:
        process.terminate()


def test_a_review_of_an_outdated_version_is_refused(viewer):
    dataset = Client().import_dataset([{"id": n, "question": f"{n}?", "answer": "A"} for n in "ab"], "set")
    address = f"{viewer}/api/datasets/{dataset.id}/review"
    assert ask(address, {"version": 1, "decisions": [{"id": "a", "decision": "reject"}]}) == {"version": 2}
    assert "now at version 2" in ask(address, {"version": 1, "decisions": [{"id": "b", "decision": "reject"}]}, 400)
