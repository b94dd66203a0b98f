"""Measures `relevance` on answers that people accepted, on wrong ones, and on answers to other questions.

python benchmarks/relevance.py evouna_nq.jsonl --judge J [--prompt-version 1] [--rows N] [--half tuning]
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path

from agreement import half_of

from localeval import Judge, evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--judge", default="embedded")
    parser.add_argument("--prompt-version", type=int)
    parser.add_argument("--rows", type=int, default=15, help="Of each kind.")
    parser.add_argument("--half", choices=["untouched", "tuning"], default="untouched")
    options = parser.parse_args()
    every = map(json.loads, options.answers.read_text(encoding="utf-8").splitlines())
    rows = list({row["user_input"]: row for row in every if half_of(row) == options.half}.values())
    brief = [row for row in rows if len(row["response"].split()) <= 4]
    full = [row for row in rows if 8 <= len(row["response"].split()) <= 40 and row["label"]]
    who, when = ([row for row in brief if row["user_input"].lower().startswith(word)] for word in ("who", "when"))
    kinds = {
        "Right, in a few words": [(row, row) for row in brief if row["label"]],
        "Wrong, in a few words": [(row, row) for row in brief if not row["label"]],
        "Right, in sentences": [(row, row) for row in full],
        "A name for a date, or a date for a name": [
            pair for one, other in zip(who, when, strict=False) for pair in ((one, other), (other, one))
        ],
        "Sentences on another question": list(pairwise(full)),
    }
    judge = Judge(options.judge, prompt_version=options.prompt_version)
    for kind, pairs in kinds.items():
        data = [{"user_input": one["user_input"], "response": other["response"]} for one, other in pairs]
        scores = evaluate(data[: options.rows], ["relevance"], judge, show_progress=False)["relevance"]
        print(f"| {kind} | {sum(scores):.0f} of {len(scores)} |", flush=True)


if __name__ == "__main__":
    main()
