"""The cache, resuming, and the commands that read stored runs."""

import csv
import signal
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import STATEMENTS_ONLY, numbered_rows, read_rows, run, run_json, scored, start, wait_until, write_rows
from standin import completion, error

from localeval import Client


def score_command(server, rows, *more):
    return ["score", write_rows(rows), "-m", STATEMENTS_ONLY, "--judge", server.url, *more]


def test_summary_and_output_keep_the_contract(server):
    rows = [*numbered_rows(3), {"id": 3, "response": "x", "reference": None, "extra": {"kept": [1]}}]
    summary = run_json(*score_command(server, rows, "--out", "out.jsonl"))
    metric = summary["metrics"]["answer_correctness"]
    assert (summary["rows"], metric["mean"], metric["scored"], metric["skipped"], metric["failed"]) == (4, 0.5, 3, 1, 0)
    assert summary["usage"] == {
        "requests": 12,
        "cached": 0,
        "model_calls": 12,
        "prompt_tokens": 140,
        "generated_tokens": 28,
    }
    written = read_rows("out.jsonl")
    assert [{key: line[key] for key in row} for row, line in zip(rows, written, strict=True)] == rows
    assert [line["answer_correctness"] for line in written] == [0.5, 0.5, 0.5, None]
    assert written[3]["answer_correctness_status"] == "skipped"
    assert written[0]["answer_correctness_details"]["tp"] == 1


def test_a_second_run_sends_nothing_unless_the_cache_is_bypassed(server):
    command = score_command(server, numbered_rows(3))
    first, sent = run_json(*command, fresh=True), len(server.calls)
    second = run_json(*command)
    assert (second["usage"]["requests"], second["usage"]["cached"], len(server.calls)) == (0, 12, sent)
    assert second["metrics"] == first["metrics"]
    assert run_json(*command, "--no-cache")["usage"]["requests"] == 12


@pytest.mark.model
def test_a_cached_run_with_real_models_loads_none():
    rows = [{"response": "It is red.", "reference": "It is crimson."}]
    [(first, *_)] = scored(rows, "answer_correctness")
    program = (
        "import sys, localeval\n"
        f"print(localeval.evaluate({rows}, ['answer_correctness'])['answer_correctness'][0], 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [str(first), "False"]


def test_equal_requests_are_sent_once(server):
    scored(numbered_rows(1) * 50, STATEMENTS_ONLY, llm=server.url)
    assert len(server.calls) == 4


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_goes_on_where_it_stopped(server, how, status):
    release = threading.Event()

    def hold_the_first_row(call):
        if "Box 0 " in call.prompt:
            release.wait(60)

    server.script = hold_the_first_row
    command = score_command(server, numbered_rows(20), "--name", "nightly", "--out", "out.jsonl")
    process = start(*command)
    wait_until(lambda: [stored["rows"] for stored in run_json("runs")["runs"]] == [19])  # The slow row stalls nothing.
    process.send_signal(how)
    assert process.wait(60) == status
    assert "Traceback" not in process.communicate()[1]
    [unfinished] = run_json("runs")["runs"]
    assert "unfinished" in run("export", "nightly", "--out", "early.jsonl", status=2).stderr
    assert not Path("out.jsonl").exists()

    release.set()
    summary = run_json(*command)
    assert (summary["run"], summary["usage"]["requests"]) == (unfinished["run"], 2)
    assert [(row["id"], row["answer_correctness"]) for row in read_rows("out.jsonl")] == [(n, 0.5) for n in range(20)]


def test_a_dead_judge_ends_the_run_as_resumable_and_changed_rows_are_scored_again(server):
    same = [{"response": f"Row {n}.", "reference": f"Row {n}."} for n in range(1100)]
    server.script = lambda call: error(503, "gone")
    message = run(*score_command(server, numbered_rows(1) + same), status=3).stderr
    [unfinished] = run_json("runs")["runs"]
    assert f"{unfinished['run']} keeps its 1100 finished rows" in message

    server.script = lambda call: None
    same[1050]["response"] = ""
    summary = run_json(*score_command(server, numbered_rows(1) + same[:1060], "--out", "out.jsonl"))
    assert (summary["run"], summary["rows"]) == (unfinished["run"], 1061)
    assert [row["answer_correctness"] for row in read_rows("out.jsonl")] == [0.5, *[1] * 1050, 0, *[1] * 9]


@pytest.mark.parametrize(("allowance", "status"), [([], 1), (["--max-failed", "10%"], 0), (["--max-failed", "1"], 0)])
def test_too_many_failed_rows_exit_with_1_and_the_output_is_written(server, allowance, status):
    server.script = lambda call: completion("?") if "Box 4 " in call.prompt else None
    run(*score_command(server, numbered_rows(10), "--out", "out.jsonl", *allowance), status=status)
    assert [row["answer_correctness_status"] for row in read_rows("out.jsonl")].count("failed") == 1


def test_show_puts_the_worst_first_and_row_text_stays_text(server):
    hostile = "[bold red]x[/] \x1b[2J :smile:"
    rows = [*numbered_rows(1), {"id": "bad", "response": hostile, "reference": "Pigs fly."}]
    run(*score_command(server, rows, "--name", "first"))
    shown = run("show", "first").stdout
    assert shown.index("Row 2 (bad)") < shown.index("Row 1 (0)")
    assert "[bold red]x[/] \\x1b[2J :smile:" in shown
    assert "\x1b" not in shown
    assert "not stated  0.10  Box 0 is big." in shown


def test_signatures_are_printed_only_on_request():
    printed = run("score", write_rows(numbered_rows(1)), "-m", "token_f1", "--name", "first").stdout
    signature = run_json("show", "first")["metrics"]["token_f1"]["signature"]
    assert signature not in printed + run("show", "first").stdout
    assert f"Signature of token_f1: {signature}\n" in run("show", "first", "--signatures").stdout


def test_a_name_means_its_latest_run_and_export_keeps_formulas_as_text(server):
    run(*score_command(server, numbered_rows(2), "--name", "latest"))
    run(*score_command(server, [{"response": "=1+1", "reference": "-5"}], "--name", "latest"))
    run("export", "latest", "--out", "out.csv")
    [row] = csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["response"], row["reference"], row["answer_correctness"]) == ("'=1+1", "-5", "0.0")
    assert "is the input" in run("export", "latest", "--out", "rows.jsonl", status=2).stderr
    assert "Did you mean latest?" in run("show", "latets", status=2).stderr


def test_a_store_from_a_newer_version_is_left_alone(server):
    run(*score_command(server, numbered_rows(1)))
    database = sqlite3.connect("home/runs.sqlite")
    database.execute("PRAGMA user_version = 99")
    database.close()
    before = Path("home/runs.sqlite").read_bytes()
    assert "Upgrade localeval" in run("runs", status=2).stderr
    assert Path("home/runs.sqlite").read_bytes() == before


def test_the_stores_work_grows_in_step_with_the_rows(monkeypatch):
    steps = []
    connect = sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 100)
        return connection

    def work(rows):
        steps.clear()
        scored(numbered_rows(rows), "token_f1")
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    assert work(2000) < 5 * work(500)


def test_an_unfinished_experiment_is_not_said_to_resume():
    def target(inputs):
        raise KeyboardInterrupt

    client = Client()
    client.create_examples(dataset_id=client.create_dataset("one").id, examples=[{"inputs": {"question": "Why?"}}])
    with pytest.raises(KeyboardInterrupt):
        client.evaluate(target, data="one", experiment_prefix="cut")
    [stored] = run_json("runs")["runs"]
    assert f'client.evaluate("{stored["run"]}"' in run("show", "cut", status=2).stderr
