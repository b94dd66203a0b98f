"""Measures the pipeline alone, through the command, on rows that it makes up.

    python benchmarks/scale.py pipeline [--rows N] [--format jsonl|csv|parquet]
    python benchmarks/scale.py cache|traces|ranking [--rows N]

`pipeline` scores N/10 and then N rows with token_f1, and writes them out. `cache` scores N rows with
answer_correctness against a judge and an embedder that answer at once, kills the run at nine tenths, and resumes it.
`traces` reads N/10 and then N traces whose spans are far apart. `ranking` scores N rankings of ten ids.
"""

import argparse
import csv
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import product
from pathlib import Path
from typing import Any


def make_rows(count: int) -> Iterator[dict[str, str]]:
    chance = random.Random(0)
    towns = ["Oslo", "Lima", "Perth", "Turin", "Quito", "Accra"]
    for n in range(count):
        yield {
            "id": f"row-{n}",
            "user_input": f"Where is parcel {n}?",
            "response": f"Parcel {n} is in {chance.choice(towns)}.",
            "reference": f"Parcel {n} has reached {chance.choice(towns)}.",
        }


def write_rows(count: int, path: Path) -> Path:
    if path.suffix == ".parquet":  # In a process of its own, so that no child starts with its memory.
        convert = (
            "import sys, pyarrow.json as j, pyarrow.parquet as p; p.write_table(j.read_json(sys.argv[1]), sys.argv[2])"
        )
        subprocess.run([sys.executable, "-c", convert, write_rows(count, path.with_suffix(".jsonl")), path], check=True)
        return path
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, next(make_rows(1)))
            writer.writeheader()
            writer.writerows(make_rows(count))
        else:
            file.writelines(json.dumps(row) + "\n" for row in make_rows(count))
    return path


class Instant:
    """A judge and an embedder. Its vectors have the default embedder's size."""

    def __init__(self, role: str) -> None:
        import numpy as np

        self._role = role
        vectors = np.random.default_rng(0).normal(size=(256, 384)).astype("float32")
        self._vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def fingerprint(self, templates: Any = ()) -> dict[str, str]:
        return {self._role: "instant"}

    async def answer(self, request: Any) -> Any:
        from localeval.core.requests import Split, Verdict, Verify

        if isinstance(request, Verify):
            same = request.statements[0][-5:] == request.evidence[0][-5:]
            return [Verdict(one, "supported" if same else "contradicted", 0.5, "instant") for one in request.statements]
        return [request.text] if isinstance(request, Split) else self._vectors[zlib.crc32(request.text.encode()) % 256]

    async def close(self) -> None:
        pass


def command_with_instant_models() -> None:
    from localeval.cli.main import main
    from localeval.judges import registry

    registry._build = lambda settings: Instant("embedder" if settings.kind == "embedder" else "judge")
    del sys.argv[1]
    main()


class Scoring:
    """One `localeval score`, timed from outside."""

    def __init__(self, home: Path, *arguments: Any) -> None:
        self._home, self._began = home, time.monotonic()
        command = [sys.executable, __file__, "command", "score", *map(str, arguments), "--json"]
        environment = os.environ | {"LOCALEVAL_HOME": str(home)}
        self._process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def wait_for_rows(self, rows: int) -> float:
        while stored_rows(self._home) < rows:
            assert self._process.poll() is None or stored_rows(self._home) >= rows, "the command ended early"
            time.sleep(0.25)
        return time.monotonic() - self._began

    def finish(self, kill: bool = False) -> tuple[float, float, Any]:
        """Seconds, peak megabytes and the summary."""
        if kill:
            self._process.kill()
        output = self._process.stdout.read() if self._process.stdout else b""
        _, status, usage = os.wait4(self._process.pid, 0)
        assert kill or status == 0, f"the command ended with {status}"
        return time.monotonic() - self._began, usage.ru_maxrss / 1024, None if kill else json.loads(output)


def stored_rows(home: Path) -> int:
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{home}/runs.sqlite?mode=ro", uri=True)) as store,
    ):
        return store.execute("SELECT max(rowid) FROM rows").fetchone()[0] or 0
    return 0


def disk(home: Path, name: str) -> int:
    return sum(path.stat().st_size for path in home.glob(f"{name}.sqlite*"))


def pipeline(folder: Path, rows: int, suffix: str) -> None:
    found = []
    for count in (rows // 10, rows):
        data, home = write_rows(count, folder / f"{count}.{suffix}"), folder / f"home-{count}"
        seconds, memory, summary = Scoring(home, data, "-m", "token_f1", "--out", folder / f"out.{suffix}").finish()
        assert summary["metrics"]["token_f1"]["scored"] == count
        found.append((seconds, memory))
        print(
            f"{count} rows: {seconds:.1f} s, {count / seconds:.0f} rows/s, {memory:.0f} MB, "
            f"{disk(home, 'runs') / count:.0f} B/row"
        )
    print(f"Tenfold rows: {found[1][0] / found[0][0]:.1f} times the time, {found[1][1] / found[0][1]:.2f} the memory")


def cache(folder: Path, rows: int) -> None:
    home = folder / "home"
    arguments = (write_rows(rows, folder / "rows.jsonl"), "-m", "answer_correctness")
    first = Scoring(home, *arguments)
    before = 0.0
    for tenth in range(1, 10):
        now = first.wait_for_rows(rows * tenth // 10)
        print(f"Tenth {tenth}: {rows / 10 / (now - before):.0f} rows/s", flush=True)
        before = now
    seconds, memory, _ = first.finish(kill=True)
    kept = stored_rows(home)
    print(f"Killed after {seconds:.0f} s with {kept} rows, at {memory:.0f} MB", flush=True)
    second = Scoring(home, *arguments)
    print(f"Resumed: the first new row was saved after {second.wait_for_rows(kept + 1):.0f} s", flush=True)
    seconds, memory, summary = second.finish()
    assert summary["metrics"]["answer_correctness"]["scored"] == rows
    print(f"Finished after {seconds:.0f} s, at {memory:.0f} MB: {summary['usage']}")
    print(f"Disk per row: store {disk(home, 'runs') / rows:.0f} B, cache {disk(home, 'cache') / rows:.0f} B")


def span(trace: int, step: int) -> dict[str, Any]:
    documents = {f"retrieval.documents.{n}.document.content": f"Parcel {trace} left depot {n}. " * 8 for n in range(4)}
    said = {"input.value": f"Where is parcel {trace}?", "output.value": f"Parcel {trace} is in Oslo."}
    kind, attributes = [("RETRIEVER", documents), ("LLM", said), ("CHAIN", said)][step]
    pairs = {"openinference.span.kind": kind, **attributes}.items()
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{step + 1:016x}",
        "parentSpanId": f"{3:016x}" * (kind != "CHAIN"),
        "name": kind,
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in pairs],
    }


def traces(folder: Path, rows: int) -> None:
    for count in (rows // 10, rows):
        with (data := folder / f"{count}.jsonl").open("w") as file:
            for step, start in product(range(3), range(0, count, 100)):
                spans = [span(trace, step) for trace in range(start, min(start + 100, count))]
                file.write(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}) + "\n")
        scoring = Scoring(folder / f"home-{count}", data, "-m", "token_f1", "--map", "reference=user_input")
        seconds, memory, summary = scoring.finish()
        assert summary["metrics"]["token_f1"]["scored"] == count
        print(f"{count} traces, {data.stat().st_size / 2**20:.0f} MB of spans: {seconds:.1f} s, {memory:.0f} MB")


def ranking(folder: Path, rows: int) -> None:
    chance, ids = random.Random(0), [f"doc-{n}" for n in range(50)]
    with (data := folder / "rows.jsonl").open("w") as file:
        for _ in range(rows):
            grades = {one: chance.randint(1, 3) for one in chance.sample(ids, 3)}
            print(json.dumps({"retrieved_ids": chance.sample(ids, 10), "relevant_ids": grades}), file=file)
    for names in (["ndcg"], ["recall_at_k", "precision_at_k", "mrr", "ndcg"]):
        scoring = Scoring(folder / f"home-{len(names)}", data, *(f"--metric={name}" for name in names))
        seconds, memory, summary = scoring.finish()
        assert summary["metrics"]["ndcg"]["scored"] == rows
        print(f"{', '.join(names)}: {rows / seconds:.0f} rows/s, {memory:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["pipeline", "cache", "traces", "ranking"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--format", choices=["jsonl", "csv", "parquet"], default="jsonl")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "pipeline":
            pipeline(Path(folder), arguments.rows, arguments.format)
        else:
            {"cache": cache, "traces": traces, "ranking": ranking}[arguments.what](Path(folder), arguments.rows)


if __name__ == "__main__":
    command_with_instant_models() if sys.argv[1:2] == ["command"] else main()
