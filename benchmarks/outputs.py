"""Measures the export of a column of objects whose keys differ by row: python benchmarks/outputs.py 1000 10000"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = [sys.executable, "-m", "localeval"]
OUTPUTS = ["out.parquet", "dataset", "out.xlsx", "out.csv"]


def measure(folder: str, *arguments: str) -> str:
    environment = os.environ | {"LOCALEVAL_HOME": f"{folder}/home"}
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([*COMMAND, *arguments], cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"localeval {' '.join(arguments)} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    print(f"| Rows | {' | '.join(OUTPUTS)} |\n|{'---|' * (len(OUTPUTS) + 1)}")
    for count in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            rows = ({"response": "a", "reference": "a", "hits": {f"doc{n}": 1}} for n in range(count))
            Path(folder, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
            measure(folder, "score", "rows.jsonl", "-m", "exact_match", "--name", "run")
            cells = [measure(folder, "export", "run", "--out", name) for name in OUTPUTS]
            print(f"| {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
