"""A real vLLM server."""

import os
import signal

import pytest
from helpers import (
    CHAT_MODEL,
    ROOT,
    STATEMENTS_ONLY,
    answers,
    processes_naming,
    read_rows,
    run,
    run_json,
    start,
    wait_until,
)

from localeval import Choose

pytestmark = pytest.mark.vllm

EXAMPLES = ROOT / "examples" / "answers.jsonl"
MANAGED = ["score", EXAMPLES, "-m", STATEMENTS_ONLY, "--judge", f"vllm:{CHAT_MODEL}"]


def leftovers():
    return [pid for pid in processes_naming(os.environ["LOCALEVAL_HOME"]) if pid != os.getpid()]


def test_a_served_judge_scores_and_explains(served_url):
    summary = run_json("score", EXAMPLES, "--judge", served_url, "--explain", "--out", "out.jsonl")
    metric = summary["metrics"]["answer_correctness"]
    assert (metric["scored"], metric["skipped"], metric["failed"]) == (7, 1, 0)
    assert "unverified" not in metric["signature"]
    assert summary["usage"]["generated_tokens"] > 0
    details = read_rows("out.jsonl")[0]["answer_correctness_details"]
    assert all(isinstance(statement["reason"], str) for statement in details["statements"])


def test_a_prompt_past_the_window_fails_with_the_cause(served_url):
    [failure] = answers(Choose("word " * 9000, ["yes", "no"]), llm=served_url)
    assert "past the judge's window" in str(failure)


def test_a_managed_server_dies_with_its_parent_and_the_run_resumes(monkeypatch):
    process = start(*MANAGED, "--concurrency", "1")
    wait_until(lambda: process.poll() is not None or any(one["rows"] > 2 for one in run_json("runs")["runs"]), 600)
    assert len(leftovers()) > 2
    process.kill()
    assert process.wait() == -9
    wait_until(lambda: not leftovers())

    [unfinished] = run_json("runs")["runs"]
    resumed = run_json(*MANAGED)
    assert (resumed["run"], resumed["failed_rows"]) == (unfinished["run"], 0)
    assert leftovers() == []

    monkeypatch.setenv("LOCALEVAL_VLLM", "nowhere")  # A cached run needs no server.
    assert run_json(*MANAGED)["metrics"] == resumed["metrics"]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_stops_the_server(how, status):
    process = start(*MANAGED)
    assert any("vLLM is starting" in line or "vLLM is ready" in line for line in process.stderr)
    process.send_signal(how)
    assert process.wait(60) == status
    assert leftovers() == []


def test_a_failed_start_shows_the_cause_and_the_fix():
    message = run(*MANAGED, "--engine-option", "no-such-option=1", status=2).stderr
    assert "unrecognized arguments: --no-such-option" in message
    assert "Fix: Check the engine options" in message
