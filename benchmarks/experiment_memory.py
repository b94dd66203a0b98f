"""Peak memory and CPU time of an experiment with large outputs.

python benchmarks/experiment_memory.py ROWS
"""

import os
import resource
import sys
import tempfile

from localeval import Client

OUTPUT_CHARACTERS = 500_000


def app(inputs):
    return {"answer": "red", "log": f"{inputs['question']:{OUTPUT_CHARACTERS}}"}


def length(outputs):
    return len(outputs["log"])


with tempfile.TemporaryDirectory() as home:
    os.environ["LOCALEVAL_HOME"] = home
    examples = [{"inputs": {"question": f"Box {n}?"}, "outputs": {"answer": "red"}} for n in range(int(sys.argv[1]))]
    Client().evaluate(app, examples, ["exact_match", length], show_progress=False)
usage = resource.getrusage(resource.RUSAGE_SELF)
print(f"{len(examples)} rows: {usage.ru_maxrss / 1000:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU")
