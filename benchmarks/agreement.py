"""Measures how far judges agree with people, on a folder of labelled sets.

    python benchmarks/agreement.py FOLDER [--judge J]... [--set NAME]... [--half tuning] [--record]

Each JSONL file is split in two by a hash of the question. Choose prompts and weights on the tuning half, and report the
other. A file that is not listed here needs a `label` column, and gets the metric that suits its columns.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from localeval.report.agreement import TITLES
from localeval.report.formatting import with_interval
from localeval.text.words import words

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Recipe:
    metric: str | None = None
    statistic: str | None = None
    baselines: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


PAIR = ("--pair", "response_a", "response_b")
RECIPES = {
    "nq301": [Recipe("correctness", "kappa", ("gpt-4",))],
    "evouna_nq": [Recipe("correctness", "kappa")],
    "kqa": [Recipe("correctness", "kappa")],
    "memerag": [Recipe("groundedness", "auroc", options=("--group-by", "language"))],
    "selqa": [Recipe("retrieval_relevance", "auroc")],
    "ragtruth_qa": [Recipe("groundedness", "auroc", ("new_words",))],
    "mtrag_faithfulness": [
        Recipe(metric, "pearson", ("ragas_faithfulness",)) for metric in ("faithfulness", "faithfulness(soft=True)")
    ],
    "ragchecker_pairs": [
        Recipe(metric, "pearson", ("ragchecker_f1",), PAIR)
        for metric in ("answer_correctness", "answer_correctness(soft=True)")
    ],
    "truthfulqa_multi": [Recipe("correctness", "kappa", options=("--group-by", "language"))],
}


def half_of(row: dict[str, Any]) -> str:
    question = " ".join(row["user_input"].casefold().split())
    return "untouched" if hashlib.sha256(question.encode()).digest()[0] % 2 else "tuning"


def with_new_words(row: dict[str, Any]) -> dict[str, Any]:
    """Adds a baseline: the fewer words of the response that the contexts lack, the higher."""
    new = set(words(row.get("response") or "")) - set(words(" ".join(row.get("retrieved_contexts") or ())))
    return row | {"baselines": {**(row.get("baselines") or {}), "new_words": -len(new - {"a", "an", "the"})}}


def measure(rows: list[dict[str, Any]], recipe: Recipe, judges: list[str]) -> dict[str, Any]:
    options = [*recipe.options, "--label", "label", *["--label", "labels"] * any("labels" in row for row in rows)]
    options += PAIR * ("response_a" in rows[0] and not recipe.options)
    options += ["-m", recipe.metric] if recipe.metric else []
    options += [word for judge in judges for word in ("--judge", judge)]
    options += [word for name in recipe.baselines for word in ("--scores", f"baselines.{name}")]
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "rows.jsonl")
        data.write_text("".join(json.dumps(with_new_words(row)) + "\n" for row in rows))
        done = subprocess.run(
            [sys.executable, "-m", "localeval", "agree", data, *options, "--json"], stdout=subprocess.PIPE
        )
    if done.returncode:
        sys.exit(done.returncode)
    return dict(json.loads(done.stdout))


def lines_of(name: str, recipe: Recipe, result: dict[str, Any], judges: list[str]) -> list[list[str]]:
    """Table lines for the whole set, and then for each of its groups."""
    statistic = recipe.statistic or result["ranked_by"]
    parts = {name: result} | {f"{name} ({group})": found for group, found in result.get("groups", {}).items()}
    lines = []
    for title, part in parts.items():
        entries = {entry["judge"]: entry for entry in [*part["judges"], *filter(None, [part.get("baseline")])]}
        entries |= {"two people": part["human_ceiling"]} if part.get("human_ceiling") else {}
        own = [with_interval(entries[judge][statistic], entries[judge]["ci"][statistic]) for judge in judges]
        beside = ", ".join(
            f"{other.removeprefix('baselines.').replace('_', ' ')} {entry[statistic]:.2f}"
            for other, entry in entries.items()
            if other not in judges and entry[statistic] is not None
        )
        lines.append(
            [title, f"`{recipe.metric or 'default'}`", TITLES[statistic], str(part["common_rows"]), *own, beside]
        )
    return lines


def markdown(lines: list[list[str]], judges: list[str]) -> str:
    header = ["Set", "Metric", "Statistic", "Rows", *judges, "On the same rows"]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *lines])


def record(lines: list[list[str]], judges: list[str]) -> None:
    """Puts the table into this folder's README, and each catalogue judge's column into its entry."""
    readme = ROOT / "benchmarks/README.md"
    table = re.compile(r"^\| Set \| Metric \| Statistic .*?\n\n", re.MULTILINE | re.DOTALL)
    readme.write_text(table.sub(lambda _: f"{markdown(lines, judges)}\n\n", readme.read_text(), count=1))
    for column, judge in enumerate(judges, 4):
        if (entry := ROOT / f"models/{judge}.toml").exists():
            figures = {
                f"{line[0]}, {line[1].strip('`')}": f"{line[2]} {line[column]}, {line[3]} rows" for line in lines
            }
            measured = "".join(f"{json.dumps(what)} = {json.dumps(figure)}\n" for what, figure in figures.items())
            kept = entry.read_text().partition("\n[measured]")[0].rstrip()
            entry.write_text(
                f"{kept}\n\n[measured]  # Agreement with people, from benchmarks/agreement.py.\n{measured}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", action="append", help="Default: embedded.")
    parser.add_argument("--set", action="append", dest="sets", metavar="NAME")
    parser.add_argument("--half", choices=["untouched", "tuning"], default="untouched")
    parser.add_argument("--rows", type=int, default=300, help="At most so many rows of each set.")
    parser.add_argument("--without", metavar="COLUMN", help="Leave out a column, such as history or baselines.")
    parser.add_argument("--record", action="store_true", help="Write the figures into the README and the catalogue.")
    arguments = parser.parse_args()
    judges = arguments.judge or ["embedded"]
    found = sorted(path.stem for path in arguments.folder.glob("*.jsonl"))
    if not found or set(arguments.sets or ()) - set(found):
        parser.error(f"{arguments.folder} has these sets: {', '.join(found) or 'none'}")
    if arguments.record and (arguments.half == "tuning" or arguments.sets):
        parser.error("--record takes the untouched half of every set")
    lines = []
    for name in arguments.sets or [name for name in dict.fromkeys([*RECIPES, *found]) if name in found]:
        with (arguments.folder / f"{name}.jsonl").open(encoding="utf-8") as file:
            rows = [row for row in map(json.loads, filter(str.strip, file)) if half_of(row) == arguments.half]
        rows = [{key: one for key, one in row.items() if key != arguments.without} for row in rows]
        for recipe in RECIPES.get(name, [Recipe()]) if rows else ():
            rivals = () if arguments.without == "baselines" else recipe.baselines
            result = measure(rows[: arguments.rows], replace(recipe, baselines=rivals), judges)
            lines += lines_of(name, recipe, result, judges)
            for judge in filter(lambda entry: entry["runs"], result["judges"]):
                costs = {key: judge[key] for key in ("failed", "skipped", "passed_on", "rows_per_second", "usage")}
                print(name, judge["judge"], costs, *lines[-1][1:], file=sys.stderr)
            if result["lead"]:
                print(name, "paired:", result["lead"], file=sys.stderr)
    print(markdown(lines, judges))
    if arguments.record:
        record(lines, judges)


if __name__ == "__main__":
    main()
