"""What each way of asking a chat judge costs in agreement with people.

    python benchmarks/speed/modes.py evouna_nq.jsonl --url http://127.0.0.1:8000/v1 [--rows N] [-m METRIC]

It takes the first rows with one reference and a response of several sentences, since the modes differ only there.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from localeval import evaluate
from localeval.report.formatting import with_interval
from localeval.text.sentences import sentences
from localeval.text.words import terms

MODES = {"default": "", "--fast": "fast = true", "joint verdicts": "joint_verdicts = true"}


def agree(data: Path, metric: str, judges: list[Path]) -> dict:
    options = [word for judge in judges for word in ("--judge", judge)]
    command = [sys.executable, "-m", "localeval", "agree", data, "-m", metric, *options, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def additions_passed(data: Path, metric: str, judge: Path) -> str:
    """Of the statements with four or more terms that the question and the reference lack."""
    frame = evaluate(data, [metric], judge, show_progress=False).to_pandas(details=True)
    passed = [
        one["verdict"] == "supported"
        for row in frame.to_dict("records")
        for one in row[f"{metric.partition('(')[0]}_details"].get("statements", ())
        if len(terms(one["text"]) - terms(f"{row['user_input']} {row['reference']}")) >= 4
    ]
    return f"{sum(passed)} of {len(passed)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--url", required=True, help="Of `localeval serve`.")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument("-m", "--metric", default="answer_correctness(weights=[1, 0])")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, options.file.open(encoding="utf-8") as file:
        rows = (row for row in map(json.loads, file) if len(row.get("references") or ()) < 2)
        rows = islice((row for row in rows if len(sentences(row["response"])) > 1), options.rows)
        (data := Path(folder, "rows.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
        judges = [Path(folder, f"{name}.toml") for name in MODES]
        for judge in judges:
            judge.write_text(f'format = 1\nkind = "url"\nurl = "{options.url}"\n{MODES[judge.stem]}')
        judges.append(Path(folder, "cascade.toml"))
        judges[-1].write_text(f'format = 1\nkind = "cascade"\njudges = ["embedded", "{options.url}"]')
        result = agree(data, options.metric, judges)
        print(
            f"{result['common_rows']} rows\n| Mode | Failed | AUROC | Kappa | Additions passed |\n|---|---|---|---|---|"
        )
        for entry in result["judges"]:
            figures = [with_interval(entry[name], entry["ci"][name]) for name in ("auroc", "kappa")]
            figures.append(additions_passed(data, options.metric, Path(entry["judge"])))
            print(f"| {Path(entry['judge']).stem} | {entry['failed']} | {' | '.join(figures)} |")
        for pair in ((judges[0], other) for other in judges[1:]):
            lead = agree(data, options.metric, list(pair))["lead"]
            best, other = (Path(lead[place]).stem for place in ("best", "next"))
            print(f"Kappa, {best} less {other}: {with_interval(lead['difference'], lead['ci'])}")


if __name__ == "__main__":
    main()
