"""Times a judge beside the default judge of an earlier commit, on the same rows, in turn.

python benchmarks/speed/against_release.py FOLDER --judge quick [--rows SHORT LONG] [--avx2]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORK = {"evouna_nq": "correctness", "ragtruth_qa": "groundedness"}
# The embedded judge reads the processor's features from a file, which the preloaded library does not change.
NO_VNNI = """
import io, pathlib
real = pathlib.Path.open
pathlib.Path.open = lambda p, *a, **k: io.StringIO("avx2") if str(p) == "/proc/cpuinfo" else real(p, *a, **k)
"""


def timed(code: Path, data: Path, metric: str, judge: str, environment: dict[str, str]) -> tuple[float, float]:
    """Rows a second with no loading, and the peak memory in GB."""
    start = f"{NO_VNNI * ('LD_PRELOAD' in environment)}\nfrom localeval.cli.main import main; main()"
    command = [sys.executable, "-c", start, "agree", data, "-m", metric, "--judge", judge, "--no-cache", "--json"]
    environment = environment | {"LOCALEVAL_HOME": tempfile.mkdtemp(dir=data.parent)}
    with subprocess.Popen(command, cwd=code, env=os.environ | environment, stdout=subprocess.PIPE) as process:
        [found] = json.load(process.stdout)["judges"]
        return found["rows_per_second"], os.wait4(process.pid, 0)[2].ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", action="append", required=True)
    parser.add_argument("--commit", default="c94a4c9")
    parser.add_argument("--rows", type=int, nargs=2, default=[100, 20])
    parser.add_argument("--avx2", action="store_true", help="Hide AVX-512 and VNNI from both. This needs gcc.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, environment = Path(name), {}
        archive = subprocess.check_output(["git", "archive", options.commit], cwd=ROOT)
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        if options.avx2:
            environment["LD_PRELOAD"] = library = f"{name}/avx2_only.so"
            subprocess.run(
                ["gcc", "-shared", "-fPIC", "-o", library, ROOT / "benchmarks/speed/avx2_only.c"], check=True
            )
        print("| Set | Rows | Judge | Rows/s | Times the earlier one | Peak memory |\n|---|---|---|---|---|---|")
        for (work, metric), count in zip(WORK.items(), options.rows, strict=True):
            with (options.folder / f"{work}.jsonl").open(encoding="utf-8") as file:
                (data := folder / "rows.jsonl").write_text("".join(islice(file, count)), encoding="utf-8")
            found = {options.commit: timed(folder, data, metric, "embedded", environment)}
            found |= {judge: timed(ROOT, data, metric, judge, environment) for judge in options.judge}
            for judge, (speed, memory) in found.items():
                times = speed / found[options.commit][0]
                print(f"| `{work}` | {count} | {judge} | {speed:.3g} | {times:.1f} | {memory:.1f} GB |", flush=True)


if __name__ == "__main__":
    main()
