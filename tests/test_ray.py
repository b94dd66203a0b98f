"""A real Ray cluster of two nodes, on this machine."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import standin_vllm
from helpers import (
    ROOT,
    STATEMENTS_ONLY,
    empty_model,
    numbered_rows,
    processes_naming,
    read_rows,
    run,
    run_json,
    start,
    wait_until,
    write_rows,
)

pytestmark = pytest.mark.ray

# The GPUs are only declared, to see how they are assigned.
CLUSTER = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, num_gpus=1, include_dashboard=False, object_store_memory=100 << 20)
print("address", cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""
WHERE = """
import os, time, ray
from localeval import Score, metric

@metric(needs=["response"])
def where(row):
    time.sleep(0.03)
    with open("pids", "a") as log:
        print(os.getpid(), file=log)
    context = ray.get_runtime_context()
    return Score(int(row.id), node=context.get_node_id(), gpus=context.get_accelerator_ids()["GPU"])

@metric(needs=["response"])
def fatal(row):
    os._exit(1)
"""


@pytest.fixture(scope="module")
def ray_address():
    """In a process of its own, since Ray takes over the signal handlers of the one that starts it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Loopback only.
        patch.delenv("LOCALEVAL_VLLM", raising=False)  # So that the workers take each test's own.
        with subprocess.Popen(
            [sys.executable, "-c", CLUSTER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as cluster:
            yield next(line for line in cluster.stdout if line.startswith("address")).split()[1]
            cluster.communicate()


@pytest.fixture(autouse=True)
def own_metrics(own_folder):
    Path("mine.py").write_text(WHERE)


@pytest.mark.model
def test_real_models_on_two_nodes_give_what_one_process_does(ray_address):
    metrics = ["-m", "answer_correctness", "-m", "faithfulness", "-m", "token_f1"]
    rows = [
        row | {"response": f"{row['response']} Ask desk {n}."}
        for n in range(4)
        for row in read_rows(ROOT / "examples" / "rag.jsonl")
    ]
    command = ["score", write_rows(rows), *metrics, "--judge", "verifier:google/flan-t5-small", "--embedder", "minilm"]
    alone = run_json(*command, "--no-cache", "--out", "alone.jsonl")
    shared = run(*command, "--ray", ray_address, "--out", "shared.jsonl")
    assert "2 Ray workers, each with 1 CPU, 1 GPU" in shared.stderr
    for one, other in zip(read_rows("alone.jsonl"), read_rows("shared.jsonl"), strict=True):
        assert one["response"] == other["response"]
        for name in alone["metrics"]:
            assert other[name] == pytest.approx(one[name], abs=1e-5)

    # The driver's cache has the workers' answers, and the workers read it.
    assert run_json(*command)["usage"]["requests"] == 0
    again = run_json(*command, "--ray", ray_address)
    assert again["usage"]["requests"] == 0
    assert [one["signature"] for one in again["metrics"].values()] == [
        one["signature"] for one in alone["metrics"].values()
    ]


def test_a_killed_worker_loses_no_row_and_doubles_none(ray_address, server):
    options = [
        "-m",
        "mine:where",
        "-m",
        STATEMENTS_ONLY,
        "--judge",
        server.url,
        "--ray",
        ray_address,
        "--out",
        "out.jsonl",
    ]
    process = start("score", write_rows(numbered_rows(300)), *options)
    wait_until(lambda: Path("pids").exists() and len(set(Path("pids").read_text().split())) == 2)
    os.kill(int(Path("pids").read_text().split()[0]), signal.SIGKILL)
    assert process.wait(300) == 0
    assert "A Ray worker died" in process.stderr.read()
    rows = read_rows("out.jsonl")
    assert [(row["id"], row["where"], row["answer_correctness"]) for row in rows] == [(n, n, 0.5) for n in range(300)]
    assert len({row["where_details"]["node"] for row in rows}) == 2


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143)])
def test_an_interrupted_job_resumes(ray_address, server, how, status):
    release = threading.Event()

    def hold_the_first_row(call):
        if "Box 0 " in call.prompt:
            release.wait(120)

    server.script = hold_the_first_row
    command = [
        "score",
        write_rows(numbered_rows(30)),
        "-m",
        STATEMENTS_ONLY,
        "--judge",
        server.url,
        "--ray",
        ray_address,
    ]
    process = start(*command)
    wait_until(lambda: [stored["rows"] for stored in run_json("runs")["runs"]] == [29])
    [unfinished] = run_json("runs")["runs"]
    assert "in progress" in run("runs", "delete", unfinished["run"], status=2).stderr
    process.send_signal(how)
    assert process.wait(60) == status
    release.set()
    summary = run_json(*command)
    assert (summary["run"], summary["rows"], summary["usage"]["requests"]) == (unfinished["run"], 30, 2)


@pytest.mark.parametrize("ending", ["finished", "driver killed"])
def test_no_workers_server_outlives_the_run(ray_address, tmp_path, monkeypatch, ending):
    standin_vllm.install(tmp_path, monkeypatch, "" if ending == "finished" else "hang")
    options = ["-m", STATEMENTS_ONLY, "--judge", f"vllm:{empty_model()}", "--ray", ray_address]
    process = start("score", write_rows(numbered_rows(40)), *options)
    wait_until(lambda: standin_vllm.starts() or process.poll() is not None)
    if ending == "finished":
        assert process.wait(120) == 0, process.stderr.read()
    else:
        assert standin_vllm.running()
        process.kill()
        wait_until(lambda: not standin_vllm.running(), 60)
    assert standin_vllm.starts() and not standin_vllm.running()


def test_workers_that_keep_dying_end_the_run(ray_address):
    assert (
        "keep dying"
        in run("score", write_rows(numbered_rows(1)), "-m", "mine:fatal", "--ray", ray_address, status=3).stderr
    )


def test_local_starts_and_stops_a_cluster():
    summary = run_json("score", write_rows(numbered_rows(50)), "-m", "token_f1", "--ray", "local", "--workers", "2")
    assert (summary["rows"], summary["metrics"]["token_f1"]["mean"]) == (50, 0.875)
    wait_until(lambda: set(processes_naming(os.environ["LOCALEVAL_HOME"])) <= {os.getpid()})


def test_an_address_with_no_cluster_is_refused():
    assert (
        "Cannot reach Ray"
        in run("score", write_rows(numbered_rows(1)), "-m", "token_f1", "--ray", "127.0.0.1:1", status=2).stderr
    )


def test_the_workers_model_calls_are_counted(ray_address, server):
    summary = run_json(
        "score", write_rows(numbered_rows(9)), "-m", STATEMENTS_ONLY, "--judge", server.url, "--ray", ray_address
    )
    assert summary["usage"]["model_calls"] == len(server.calls) == 36


@pytest.mark.model
def test_a_trained_judge_runs_on_two_nodes(ray_address):
    rows = [
        {"user_input": f"What colour is crate {n}?", "response": f"It is {how} red.", "reference": "red"}
        for n, how in enumerate(["painted", "probably"] * 10)
    ]
    options = ["--judge", ROOT / "tests/formats/trained-1", "--ray", ray_address, "--out", "out.jsonl"]
    run("score", write_rows(rows), "-m", "correctness", *options)
    assert [row["correctness"] for row in read_rows("out.jsonl")] == [1, 0] * 10
