"""Measures `localeval generate`.

python benchmarks/generation.py documents selqa.jsonl FOLDER   # writes a document for each of the set's articles
python benchmarks/generation.py ranks FOLDER SET.jsonl         # the example app and two damaged copies on a set
python benchmarks/generation.py ragas FOLDER ROWS URL          # Ragas's generator at a vLLM server
python benchmarks/generation.py scale [CHUNKS]                 # memory and time, with a judge that answers at once
"""

import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from localeval import evaluate, generate
from localeval.data.documents import Documents
from localeval.text.alterations import change_number


def documents(labelled: str, folder: str) -> None:
    articles: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for row in map(json.loads, Path(labelled).read_text(encoding="utf-8").splitlines()):
        if found := re.fullmatch(r"(.+?) / (.+?): (.+)", row["retrieved_contexts"][0]):
            articles[found[1]][found[2]][found[3]] = None
    Path(folder).mkdir(exist_ok=True)
    for title, sections in articles.items():
        text = "".join(f"\n## {name}\n\n{' '.join(sentences)}\n" for name, sentences in sections.items())
        Path(folder, re.sub(r"\W+", "-", title) + ".md").write_text(f"# {title}\n{text}", encoding="utf-8")


def ranks(folder: str, questions: str) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "examples" / "rag_app"))
    from app import App

    with tempfile.TemporaryDirectory() as converted:  # The app reads only Markdown.
        shutil.copytree(folder, converted, dirs_exist_ok=True)
        others = [path for path in sorted(Path(folder).iterdir()) if path.suffix != ".md"]
        for number, chunk in enumerate(Documents({}, None).chunks(others) if others else ()):
            Path(converted, f"{number:06}.md").write_text(f"# {number}\n\n{chunk.text}", encoding="utf-8")
        app = App(60, "google/flan-t5-base", Path(converted))
    runs: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for row in map(json.loads, Path(questions).read_text(encoding="utf-8").splitlines()):
        found = app.retrieve(row["user_input"])
        said = app.generate(row["user_input"], found)
        runs["whole"].append(row | {"response": said})
        runs["without-best-passage"].append(row | {"response": app.generate(row["user_input"], found[1:])})
        runs["numbers-changed"].append(row | {"response": change_number(said, row["user_input"]) or said})
    for name, rows in runs.items():
        evaluate(rows, ["correctness"], name=name)
    subprocess.run([sys.executable, "-m", "localeval", "compare", *runs, "--json"], check=True)


def ragas(folder: str, rows: str, url: str) -> None:
    here = Path(__file__).parent
    sys.path.append(str(here / "speed"))
    from against_ragas import embed
    from relay import Relay

    relay = Relay(url.removesuffix("/v1"), embed)  # Ragas needs embeddings, which the server does not give.
    model = json.loads(relay.wait(relay.call("/v1/models"))[1])["data"][0]["id"]
    python = subprocess.check_output([here.parent / "scripts/ragas-env.sh"], text=True).strip()
    subprocess.run([python, here / "ragas_generation.py", folder, rows, relay.url, model], check=True)


class Instant:
    def invoke(self, messages: list[tuple[str, str]]) -> str:
        prompt = messages[-1][1]
        if not (found := re.findall(r'^Key sentence: "The (\w+ \w+) boat takes (\d+ minutes)', prompt, re.MULTILINE)):
            return json.dumps({"verdict": "no" if "be answered from" in prompt else "yes"})
        return json.dumps({"question": f"How long does the {found[0][0]} boat take?", "answer": found[0][1]})


def scale(chunks: str = "100000") -> None:
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefghiklmnoprstu", k=7)) for _ in range(30_000)]
    with tempfile.TemporaryDirectory() as os.environ["LOCALEVAL_HOME"]:
        with (table := Path(os.environ["LOCALEVAL_HOME"], "chunks.jsonl")).open("w") as file:
            for n in range(int(chunks)):
                rest = " ".join(f"{' '.join(chance.choices(words, k=12)).capitalize()}." for _ in range(8))
                text = f"The {' '.join(chance.choices(words, k=2))} boat takes {n + 13} minutes. {rest}"
                print(json.dumps({"id": n, "source": f"{n // 50}.md", "text": text}), file=file)
        for kinds in (["fact"], []):
            began = time.monotonic()
            summary = generate(table, 100, kinds=kinds, judge=Instant(), show_progress=False).summary
            memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{time.monotonic() - began:.0f} s, {memory:.0f} MB:", summary["kinds"], summary["usage"])
            if summary["shortfall"]:
                sys.exit(f"The set is not whole, so these figures do not count: {summary['shortfall']}")


if __name__ == "__main__":
    commands: dict[str, Any] = {one.__name__: one for one in (documents, ranks, ragas, scale)}
    commands[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] and sys.argv[1] in commands else sys.exit(__doc__)
