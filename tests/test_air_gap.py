"""From a bundle to a report, on a machine that has loopback and nothing else."""

import ipaddress
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from helpers import CHAT_MODEL, ROOT, SMALL_JUDGE, in_namespace, run

pytestmark = pytest.mark.air_gap

WATCH = "strace --follow-forks --seccomp-bpf -qq -e trace=connect,sendto,sendmsg,sendmmsg -e signal=none -o {}"
WORK = f"""
{Path(sys.base_prefix, "bin", "python3")} bundle/install.py venv
export LOCALEVAL_BUNDLE=$PWD/bundle PATH=$PWD/venv/bin:$PATH
localeval bundle verify bundle
localeval doctor
rows=bundle/datasets/answers.jsonl
localeval score $rows -m answer_correctness --name one --json > embedded.json
localeval score $rows -m answer_correctness --name two --no-cache
localeval compare one two --json > compare.json
localeval report one two --out report.html
localeval score $rows -m answer_correctness --limit 2 --judge vllm:{CHAT_MODEL} --json > vllm.json
"""


def beyond_loopback(trace):
    """Name lookups count wherever they go: to port 53, or to the system's resolver."""
    found = []
    for line in Path(trace).read_text().splitlines():
        addresses = re.findall(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "(?:::ffff:)?([^"]+)"', line)
        outside = any(not ipaddress.ip_address("".join(address)).is_loopback for address in addresses)
        found += [line] * (outside or "htons(53)" in line or "systemd/resolve" in line)
    return found


def test_the_whole_loop_runs_with_no_network(tmp_path):
    judges = ["--judge", SMALL_JUDGE, "--judge", f"vllm:{CHAT_MODEL}", "--embedder", "minilm"]
    run("bundle", "create", "bundle", *judges, "--wheels", "--dataset", ROOT / "examples/answers.jsonl")
    Path("work.sh").write_text(WORK)
    Path("empty").mkdir()
    bare = {
        "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
        "HOME": str(tmp_path / "empty"),
        "LOCALEVAL_VLLM": os.environ["LOCALEVAL_VLLM"],
        **{name: os.environ[name] for name in os.environ.keys() & {"OMP_NUM_THREADS"}},
    }
    script = f"""
        ip link set lo up
        mount --bind -o ro bundle bundle
        {WATCH.format("work.trace")} bash -eu work.sh
        {WATCH.format("control.trace")} getent hosts judge.invalid || true
    """
    try:
        in_namespace(script, "--net", env=bare)
    finally:
        for large in ("bundle", "venv"):
            shutil.rmtree(large, ignore_errors=True)
    embedded, vllm, compared = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("embedded", "vllm", "compare")
    )
    assert (embedded["failed_rows"], vllm["failed_rows"]) == (0, 0) and vllm["usage"]["generated_tokens"] > 0
    assert compared["metrics"]["answer_correctness"]["delta"] == pytest.approx(0, abs=1e-4)
    assert "What changed" in Path("report.html").read_text()
    assert beyond_loopback("control.trace") and "connect(" in Path("work.trace").read_text()
    assert beyond_loopback("work.trace") == []
