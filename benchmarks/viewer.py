"""Times the viewer on a large run. Each request is timed the first time, and then again.

python benchmarks/viewer.py [ROWS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from scale import write_rows

COMMAND = [sys.executable, "-m", "localeval"]
ROWS = "/api/runs/large/rows?"
REQUESTS = {
    "The list of runs": "/",
    "The run's page": "/runs/large",
    "The first rows": ROWS,
    "Page 15,000": f"{ROWS}page=15000",
    "Sorted by a score": f"{ROWS}sort=token_f1&down=1&page=9000",
    "Low on either metric": f"{ROWS}filter=low",
    "Failed": f"{ROWS}filter=failed",
    "A search for two words": f"{ROWS}q=oslo+4242",
    "A search that every row matches, sorted": f"{ROWS}q=parcel&sort=token_f1",
    "A search for a word with an accent": f"{ROWS}q=z%C3%BCrich",
    "The next random row to label": "/api/runs/large/next?metric=token_f1&labeller=a",
    "The next doubtful row": "/api/runs/large/next?metric=token_f1&labeller=a&queue=doubtful",
}


def timed(address: str) -> tuple[str, bytes]:
    began = time.perf_counter()
    body = urllib.request.urlopen(address).read()
    return f"{1000 * (time.perf_counter() - began):.0f} ms", body


def main() -> None:
    with tempfile.TemporaryDirectory() as os.environ["LOCALEVAL_HOME"]:
        data = write_rows(int([*sys.argv, 1_000_000][1]), Path(os.environ["LOCALEVAL_HOME"], "rows.jsonl"))
        subprocess.run([*COMMAND, "score", data, "-m", "token_f1", "-m", "token_recall", "--name", "large"], check=True)
        viewer = subprocess.Popen([*COMMAND, "view", "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True)
        try:
            assert viewer.stdout
            address = viewer.stdout.readline().split()[-1].rstrip("/")
            for name, path in REQUESTS.items():
                (first, body), (again, _) = timed(address + path), timed(address + path)
                found = f"{json.loads(body)['total']:,}" if path.startswith(ROWS) else ""
                print(f"| {name} | {found} | {first} | {again} |")
        finally:
            viewer.terminate()


if __name__ == "__main__":
    main()
