"""Times localeval and Ragas on the same rows, vLLM server and embedder, in turn, with cold caches.

    python benchmarks/speed/against_ragas.py FOLDER --judge vllm:MODEL [--rows SHORT LONG RAG]

"fair": both tools get well-formed replies that hold the same statements, and each tool's requests are then replayed at
the server with the replies' lengths forced. "live": the model answers for itself.
"""

import argparse
import asyncio
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relay import Entry, Relay, reply_to_localeval, reply_to_ragas
from sklearn.metrics import roc_auc_score

from localeval import Embed, evaluate, metric

HERE = Path(__file__).parent
SUITE = ["faithfulness", "answer_relevancy", "context_precision", "context_recall"]
WORKLOADS = {
    "short": ("evouna_nq", "response", ["answer_correctness"]),
    "long": ("ragchecker_pairs", "response_a", ["answer_correctness"]),
    "RAG suite": ("mtrag_faithfulness", "response", SUITE),
}
MODES = {"localeval": "", "localeval --fast": "fast = true", "localeval, joint verdicts": "joint_verdicts = true"}
COLUMNS = [
    "Run", "Work", "Tool", "Valid", "Rows/s", "Times Ragas", "Requests", "Prompt", "Uncached", "Generated", "Of replay",
    "Idle", "AUROC",
]  # fmt: skip
OTHER_ROW = {
    "user_input": "What is it like?",
    "response": "It is red, and old. It is low.",
    "reference": "It is green, and new.",
    "retrieved_contexts": ["It is green."],
}
COUNTERS = {"prompt": "prompt_tokens", "hit": "prefix_cache_hits", "generated": "generation_tokens"}


def embed(texts: list[str]) -> list[list[float]]:
    """With localeval's default embedder, so that both tools use the same one."""
    vectors = []

    @metric(uses=["embedder"])
    def collect(_: Any) -> Any:
        vectors.extend((yield [Embed(text) for text in texts]))
        return 1

    evaluate([{"id": 1}], [collect], cache=False, show_progress=False)
    return [vector.tolist() for vector in vectors]


@dataclass
class Timing:
    seconds: float
    scores: list[float]
    tokens: Counter[str]
    replayed_seconds: float | None = None
    idle_seconds: float | None = None


class Bench:
    def __init__(self, server: str, options: argparse.Namespace) -> None:
        self.options, self.relay = options, Relay(server.removesuffix("/v1"), embed)
        self.model = json.loads(self.relay.wait(self.relay.call("/v1/models"))[1])["data"][0]["id"]
        python = subprocess.check_output([HERE.parents[1] / "scripts/ragas-env.sh"], text=True).strip()
        quiet = os.environ | {"RAGAS_DO_NOT_TRACK": "true", "LANGSMITH_TRACING": "false"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.ragas = subprocess.Popen([python, HERE / "as_ragas.py"], env=quiet, text=True, **pipes)
        embed(["So that no tool pays for loading the embedder."])

    def score(self, tool: str, rows: list[dict[str, Any]], metrics: list[str]) -> tuple[float, list[float]]:
        """The seconds, and the sum of each row's scores, which is NaN if one failed."""
        self.relay.ledger, self.relay.busy_seconds = [], 0
        if tool == "Ragas":
            job = {"url": self.relay.url, "model": self.model, "rows": rows, "metrics": metrics}
            job |= {name: getattr(self.options, name) for name in ("concurrency", "max_tokens")}
            # Each run takes the client that suits Ragas: the shorter prompts, or the likelier valid replies.
            job["json_mode"] = not self.relay.oracle
            print(json.dumps(job), file=self.ragas.stdin, flush=True)
            return tuple(json.loads(self.ragas.stdout.readline()))
        judge = Path(os.environ["LOCALEVAL_HOME"], "judge.toml")
        judge.write_text(
            f'kind = "url"\nurl = "{self.relay.url}"\nconcurrency = {self.options.concurrency}\n{MODES[tool]}'
        )
        began = time.monotonic()
        frame = evaluate(rows, metrics, judge, cache=False, show_progress=False).to_pandas(details=True)
        failed = frame[[f"{name}_status" for name in metrics]].eq("failed").any(axis=1)
        return time.monotonic() - began, frame[metrics].sum(axis=1).mask(failed).tolist()

    def replay(self, bodies: Sequence[dict[str, Any]]) -> float:
        async def send_all() -> None:
            slots = asyncio.Semaphore(self.options.concurrency)

            async def send(body: dict[str, Any]) -> None:
                async with slots:
                    status, text = await self.relay.call("/v1/chat/completions", body | {"cache_salt": self.relay.salt})
                assert status == 200, text

            await asyncio.gather(*map(send, bodies))

        began = time.monotonic()
        self.relay.wait(send_all())
        return time.monotonic() - began

    def forced(self, entry: Entry) -> dict[str, Any]:
        """With no grammar, which would end the reply when it is complete and not at the forced length."""
        counted = self.relay.wait(
            self.relay.call("/tokenize", {"prompt": entry.replies[0], "add_special_tokens": False})
        )
        dropped = ("structured_outputs", "response_format", "max_completion_tokens")
        kept = {key: value for key, value in entry.body.items() if key not in dropped}
        return kept | {"max_tokens": json.loads(counted[1])["count"] + 1, "ignore_eos": True}

    @contextmanager
    def counting(self, first: Sequence[dict[str, Any]] = ()) -> Iterator[Counter[str]]:
        """Starts a cold prefix cache, and gives what the server's own counters rise by."""

        def read() -> Counter[str]:
            text = self.relay.wait(self.relay.call("/metrics"))[1]
            found = {key: re.findall(rf"^vllm:{name}_total{{.*}} (.+)$", text, re.M) for key, name in COUNTERS.items()}
            return Counter({key: round(sum(map(float, values))) for key, values in found.items()})

        self.relay.salt = os.urandom(8).hex()
        self.replay(first)
        before = read()
        yield (counts := Counter[str]())
        counts.update(read() - before)

    def fair(self, tool: str, rows: list[dict[str, Any]], metrics: list[str]) -> Timing:
        self.relay.oracle = reply_to_ragas if tool == "Ragas" else reply_to_localeval
        # Over a few rows, a tool's instructions would weigh more than in a real run. So they alone are cached first.
        self.score(tool, [OTHER_ROW], metrics)
        instructions = [self.forced(entry) | {"max_tokens": 1} for entry in self.relay.ledger]
        _, scores = self.score(tool, rows, metrics)
        bodies = [self.forced(entry) for entry in self.relay.ledger]
        with self.counting(instructions) as counts:
            seconds = self.replay(bodies)
        return Timing(seconds, scores, counts)

    def live(self, tool: str, rows: list[dict[str, Any]], metrics: list[str]) -> Timing:
        self.relay.oracle = None
        with self.counting() as counts:
            seconds, scores = self.score(tool, rows, metrics)
        if tool == "Ragas":
            return Timing(seconds, scores, counts)
        idle = seconds - self.relay.busy_seconds
        with self.counting():
            return Timing(seconds, scores, counts, self.replay([entry.body for entry in self.relay.ledger]), idle)


def read_rows(folder: Path, name: str, response: str, count: int) -> tuple[list[dict[str, Any]], list[Any]]:
    """The rows and their labels. Ragas takes one reference, so both tools get only the first."""
    lines = (folder / f"{name}.jsonl").read_text(encoding="utf-8").split("\n")[:count]
    found = [json.loads(line) for line in lines if line]
    fields = {
        "user_input": "user_input",
        "response": response,
        "reference": "reference",
        "retrieved_contexts": "retrieved_contexts",
    }
    return [{field: row[column] for field, column in fields.items()} for row in found], [row["label"] for row in found]


def agreement(scores: list[float], labels: list[Any]) -> str:
    """Over the valid rows, where people passed some and failed others."""
    valid = [(label, score) for label, score in zip(labels, scores, strict=True) if not math.isnan(score)]
    graded = all(isinstance(label, bool) for label in labels) and len({label for label, _ in valid}) == 2
    return f"{roc_auc_score(*zip(*valid, strict=True)):.3f}" if graded else ""


def figures(timing: Timing, ragas: Timing | None, rows: int, requests: int) -> list[str]:
    tokens = timing.tokens
    costs = (requests, tokens["prompt"], tokens["prompt"] - tokens["hit"], tokens["generated"])
    return [
        f"{rows - sum(map(math.isnan, timing.scores))} of {rows}",
        f"{rows / timing.seconds:.3g}",
        f"{ragas.seconds / timing.seconds:.1f}×" if ragas else "",
        *(f"{cost / rows:,.{int(cost < 100 * rows)}f}" for cost in costs),
        *(f"{part / timing.seconds:.0%}" if part else "" for part in (timing.replayed_seconds, timing.idle_seconds)),
    ]


def measure(bench: Bench, options: argparse.Namespace) -> None:
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    for run, sizes, tools in (
        (bench.fair, options.rows, options.tool or ["Ragas", *MODES]),
        (bench.live, options.live_rows, options.tool or ["Ragas", "localeval"]),
    ):
        for (work, (name, response, metrics)), count in zip(WORKLOADS.items(), sizes, strict=True):
            rows, labels = read_rows(options.folder, name, response, count)
            timings: dict[str, Timing] = {}
            for tool in tools if rows else ():
                timings[tool] = run(tool, rows, metrics)
                found = figures(timings[tool], timings.get("Ragas"), len(rows), len(bench.relay.ledger))
                found.append(agreement(timings[tool].scores, labels) if run == bench.live else "")
                print(f"| {' | '.join([run.__name__, work, tool, *found])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", required=True, help="A vLLM judge to serve, or the URL of `localeval serve`.")
    parser.add_argument("--engine-option", action="append", default=[])
    parser.add_argument("--rows", type=int, nargs=3, default=[300, 150, 100])
    parser.add_argument("--live-rows", type=int, nargs=3, default=[300, 150, 100])
    parser.add_argument("--tool", action="append", choices=["Ragas", *MODES], help="Time only these.")
    parser.add_argument("--concurrency", type=int, default=256, help="For both tools.")
    parser.add_argument("--max-tokens", type=int, default=2048, help="Ragas sets no limit, and a small model rambles.")
    options = parser.parse_args()
    os.environ.pop("LOCALEVAL_API_KEY", None)
    with tempfile.TemporaryDirectory() as os.environ["LOCALEVAL_HOME"]:
        if options.judge.startswith("http"):
            return measure(Bench(options.judge, options), options)
        command = [sys.executable, "-m", "localeval", "serve", "--judge", options.judge, "--port", "0"]
        with subprocess.Popen(
            command + [f"--engine-option={one}" for one in options.engine_option], stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                return measure(Bench((server.stdout.readline() or sys.exit(2)).split()[-1], options), options)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
