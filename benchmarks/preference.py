"""Measures `compare --preference` against people's preferences.

    python benchmarks/preference.py ragchecker_pairs.jsonl [--judge J] [--rows N] [--half tuning]

A label above 0 means that people preferred `response_b`.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from agreement import half_of

from localeval import evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--judge", default="embedded")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("--half", choices=["untouched", "tuning"], default="untouched")
    arguments = parser.parse_args()
    every = map(json.loads, arguments.pairs.read_text(encoding="utf-8").splitlines())
    rows = [row for row in every if half_of(row) == arguments.half][: arguments.rows]
    runs = [evaluate(rows, ["token_f1"], column_map={"response": side}) for side in ("response_a", "response_b")]
    command = ["compare", *(run.run_id for run in runs), "--preference", "--judge", arguments.judge, "--json"]
    found = json.loads(subprocess.check_output([sys.executable, "-m", "localeval", *command]))["preference"]
    sides = {"base": -1, "new": 1}
    choices = {
        "judge": [sides.get(one["outcome"], 0) for one in found.pop("outcomes")],
        "token_f1": [after - before for before, after in zip(*(run["token_f1"] for run in runs), strict=True)],
    }
    print(found)
    for name, chosen in choices.items():
        products = [one * row["label"] for one, row in zip(chosen, rows, strict=True) if row["label"]]
        print(name, Counter("with people" if one > 0 else "against" if one < 0 else "tie" for one in products))


if __name__ == "__main__":
    main()
