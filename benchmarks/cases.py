"""Scores cases that have known bounds, and lists those that a judge misses.

    python benchmarks/cases.py CASES.jsonl [--metric NAME] [--judge J]

Each case is a row with `id`, `metric` and `expect`: {"min": x}, {"max": x} or {"status": "skipped"}.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from localeval import evaluate


def met(expect: dict[str, Any], status: str, value: float) -> bool:
    if "status" in expect:
        return bool(status == expect["status"])
    return status == "scored" and bool(expect.get("min", value) <= value <= expect.get("max", value))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--metric")
    parser.add_argument("--judge")
    arguments = parser.parse_args()
    cases = [json.loads(line) for line in arguments.cases.read_text(encoding="utf-8").splitlines()]
    for metric in [arguments.metric] if arguments.metric else dict.fromkeys(case["metric"] for case in cases):
        rows = [case for case in cases if case["metric"] == metric]
        frame = evaluate(rows, [metric], llm=arguments.judge, show_progress=False).to_pandas(details=True)
        missed = [
            row for row in frame.to_dict("records") if not met(row["expect"], row[f"{metric}_status"], row[metric])
        ]
        print(f"{metric}: {len(rows) - len(missed)} of {len(rows)}")
        for row in missed:
            print(f"  {row['id']}: expected {row['expect']}, got {row[metric]:.2f}: {row[f'{metric}_details']}")


if __name__ == "__main__":
    main()
