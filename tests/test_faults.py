"""After any fault, a rerun gives the scores of an undisturbed run, with no row lost or doubled."""

import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import (
    ROOT,
    SMALL_JUDGE,
    STATEMENTS_ONLY,
    in_namespace,
    numbered_rows,
    read_rows,
    run,
    run_json,
    start,
    wait_until,
    write_rows,
)
from standin import completion, error


def command_for(url, count, *more):
    return [
        "score",
        write_rows(numbered_rows(count)),
        "-m",
        STATEMENTS_ONLY,
        "--judge",
        url,
        "--out",
        "out.jsonl",
        *more,
    ]


def assert_undisturbed(count, name="out.jsonl"):
    assert [(row["id"], row["answer_correctness"]) for row in read_rows(name)] == [(n, 0.5) for n in range(count)]


def stored_rows():
    try:
        with closing(sqlite3.connect("file:home/runs.sqlite?mode=ro", uri=True)) as store:
            return store.execute("SELECT count(*) FROM rows").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


@pytest.fixture
def judge_process():
    started = []

    def launch(port=0):
        started.append(subprocess.Popen([sys.executable, ROOT / "tests/standin.py", str(port)], stdout=subprocess.PIPE))
        return started[-1], started[-1].stdout.readline().decode().strip()

    yield launch
    for process in started:
        process.kill()


def test_twenty_kills_at_random_moments(judge_process):
    command = command_for(judge_process()[1], 700)
    draw = random.Random(0)
    for _ in range(20):
        before = stored_rows()
        process = start(*command, "--concurrency", 2)
        if draw.random() < 0.4:  # The others may die while they start, open the store or check its rows.
            wait_until(lambda before=before: stored_rows() > before)
        time.sleep(draw.uniform(0, 1.2))
        process.kill()
        assert process.wait() == -9
    assert 0 < stored_rows() < 700
    assert run_json(*command)["rows"] == stored_rows() == 700 and len(run_json("runs")["runs"]) == 1
    assert_undisturbed(700)
    assert run_json(*command)["usage"]["requests"] == 0  # No saved row lost its answers.


def test_a_judge_that_is_restarted_is_waited_for(judge_process):
    judge, url = judge_process()
    process = start(*command_for(url, 100, "--concurrency", 2))
    wait_until(stored_rows)
    judge.kill()
    judge.wait()
    judge_process(urlsplit(url).port)
    assert process.wait(120) == 0
    assert_undisturbed(100)


@pytest.mark.parametrize(
    ("how", "message"), [(signal.SIGKILL, "does not answer"), (signal.SIGSTOP, "stopped answering")]
)
def test_a_dead_or_frozen_judge_ends_the_run_as_resumable(judge_process, monkeypatch, how, message):
    monkeypatch.setenv("LOCALEVAL_TIMEOUT", "60")
    judge, url = judge_process()
    process = start(*command_for(url, 300, "--concurrency", 2))
    wait_until(stored_rows)
    judge.send_signal(how)
    assert process.wait(120) == 3 and message in process.stderr.read()
    judge.kill()
    judge.wait()
    judge_process(urlsplit(url).port)
    run(*command_for(url, 300))
    assert_undisturbed(300)
    assert len(run_json("runs")["runs"]) == 1


BAD_REPLIES = {
    "429": error(429, "slow down"),
    "500": error(500, "broken"),
    "cut": completion('{"statements": ["Bo', finish_reason="length"),
    "nonsense": completion("Bananas!"),
    "refused": error(400, "no"),
}


@pytest.mark.parametrize("fault", ["429", "500", "cut", "nonsense"])
def test_passing_faults_are_retried(server, fault):
    seen = set()
    server.script = lambda call: None if (key := call.prompt[:400]) in seen else seen.add(key) or BAD_REPLIES[fault]
    run(*command_for(server.url, 5))
    assert_undisturbed(5)


@pytest.mark.parametrize("fault", ["nonsense", "refused"])
def test_a_judge_that_has_gone_wrong_does_not_fail_every_row(server, fault):
    server.script = lambda call: BAD_REPLIES[fault]
    assert "in a row failed" in run(*command_for(server.url, 5000, "--concurrency", 4), status=3).stderr
    assert stored_rows() < 300
    server.script = lambda call: None
    run(*command_for(server.url, 300))
    assert_undisturbed(300)


SHORT_OF_MEMORY = """
import sys, torch
from localeval.inference.torch_cpu import PackedT5
from localeval.cli.main import main

most, encode = int(sys.argv.pop(1)), PackedT5.encode
# The allocator's own refusal, for any batch past that size.
PackedT5.encode = lambda self, prompts: torch.empty(1 << 50) if len(prompts) > most else encode(self, prompts)
main()
"""


@pytest.mark.model
def test_a_batch_that_runs_out_of_memory_is_halved():
    def limited(most):
        arguments = command_for(SMALL_JUDGE, 8, "--no-cache")
        return subprocess.run(
            [sys.executable, "-c", SHORT_OF_MEMORY, str(most), *arguments], capture_output=True, text=True
        )

    def chances():
        return [
            one["probability"]
            for row in read_rows("out.jsonl")
            for one in row["answer_correctness_details"]["statements"]
        ]

    starved = limited(0)
    assert starved.returncode == 3 and "too little memory" in starved.stderr
    assert "batches are halved" in limited(2).stderr
    halved = chances()
    run(*command_for(SMALL_JUDGE, 8))
    assert halved == pytest.approx(chances(), abs=2e-4)


def test_a_full_disk(server):
    arguments = " ".join(f"'{word}'" for word in command_for(server.url, 400))
    done = in_namespace(f"""
        mkdir home && mount -t tmpfs -o size=300k small home
        localeval {arguments} || echo "status $?"
        mount -o remount,size=50m home
        localeval {arguments}
        localeval runs --json
    """)
    assert "status 3" in done.stdout and "Make room" in done.stderr and done.stdout.count('"run": ') == 1
    assert_undisturbed(400)


def test_a_read_only_home_can_be_read_and_says_why_it_cannot_be_written(server):
    run(*command_for(server.url, 2, "--name", "earlier"))
    done = in_namespace("""
        mount --bind -o ro home home
        localeval export earlier --out copy.jsonl
        localeval score rows.jsonl -m token_f1 || echo "status $?"
    """)
    assert "status 2" in done.stdout and "Set LOCALEVAL_HOME" in done.stderr
    assert_undisturbed(2, "copy.jsonl")


DAMAGE = {
    "header": lambda content: b"rubbish!" * 20 + content[160:],
    "cut": lambda content: content[: len(content) // 2],
    "pages": lambda content: content[:8192] + b"\xff" * (len(content) - 8192),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt_and_a_damaged_store_is_left_alone(server, damage):
    command = command_for(server.url, 30)
    run(*command)
    cache, store = Path("home/cache.sqlite"), Path("home/runs.sqlite")
    cache.write_bytes(broken := DAMAGE[damage](cache.read_bytes()))
    assert "set aside" in run(*command).stderr and Path("home/cache.sqlite.damaged").read_bytes() == broken
    assert_undisturbed(30)
    assert run_json(*command)["usage"]["requests"] == 0
    store.write_bytes(broken := DAMAGE[damage](store.read_bytes()))
    for arguments in (command, ["runs"]):
        assert "is damaged" in run(*arguments, status=2).stderr
    assert store.read_bytes() == broken


def test_a_garbled_schema_or_run_is_damage_too(server):
    run(*command_for(server.url, 2))
    cache, store = Path("home/cache.sqlite"), Path("home/runs.sqlite")
    cache.write_bytes(cache.read_bytes().replace(b"answer BLOB", b"ansxer BLOB"))
    assert "set aside" in run(*command_for(server.url, 2)).stderr
    store.write_bytes(store.read_bytes().replace(b'"mapping"', b'"mapping!'))
    assert "is damaged" in run("runs", status=2).stderr


def test_a_garbled_answer_in_the_cache_is_asked_again(server):
    run(*command_for(server.url, 2))
    with closing(sqlite3.connect("home/cache.sqlite")) as cache, cache:
        cache.execute("UPDATE answers SET answer = x'7b22' WHERE rowid = 1")
    assert [run_json(*command_for(server.url, 2))["usage"]["requests"] for _ in range(2)] == [1, 0]
    assert_undisturbed(2)


def test_four_commands_share_one_home(server):
    command = command_for(server.url, 100)
    processes = [start(*command, "--out", f"out{n}.jsonl") for n in range(4)]
    assert [process.wait(300) for process in processes] == [0] * 4
    for n in range(4):
        assert_undisturbed(100, f"out{n}.jsonl")
    assert [one["rows"] for one in run_json("runs")["runs"]] == [100] * 4
