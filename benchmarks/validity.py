"""Checks that a judge gives exactly one valid verdict for each statement, and counts the rows that fail.

python benchmarks/validity.py DATA.jsonl --judge J [--limit N] [--response COLUMN] [--explain]
"""

import argparse
import time

from localeval import Judge, Row, Score, Split, Steps, evaluate, metric

VERDICTS = {"supported", "contradicted", "not_stated"}


@metric(needs=("response", "reference"), uses=["judge"])
def statements(row: Row) -> Steps[Score]:
    """The judge's own statements for each text, to hold the verdicts against."""
    texts = [row.response or "", *row.references]
    found = yield [Split(text, row.user_input) for text in texts]
    return Score(len(found[0]), response=found[0], references=dict(zip(texts[1:], found[1:], strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--judge", required=True)
    parser.add_argument("--limit", type=int)
    parser.add_argument("--response", default="response")
    parser.add_argument("--explain", action="store_true")
    arguments = parser.parse_args()
    began = time.monotonic()
    result = evaluate(
        arguments.data,
        ["answer_correctness", statements],
        llm=Judge(arguments.judge),
        column_map={"response": arguments.response},
        limit=arguments.limit,
        explain=arguments.explain,
    )
    verdicts = invalid = unequal = by_rule = 0
    for row in result.to_pandas(details=True).to_dict("records"):
        if row["answer_correctness_status"] != "scored":
            print(row["answer_correctness_details"]["reason"])
            continue
        details, split = row["answer_correctness_details"], row["statements_details"]
        judged = details["statements"]
        if all(statement["model"] == "rule" for statement in judged):
            by_rule += 1
            continue
        verdicts += len(judged)
        invalid += sum(statement["verdict"] not in VERDICTS for statement in judged)
        expected = split["response"] + split["references"][details["reference"]]
        unequal += [statement["text"] for statement in judged] != expected
    print(
        f"{len(result)} rows in {time.monotonic() - began:.0f} s: {result.summary['failed_rows']} failed, "
        f"{by_rule} decided by rule, {verdicts} verdicts, {invalid} invalid, "
        f"{unequal} rows whose verdicts and statements differ. {result.summary['usage']}"
    )


if __name__ == "__main__":
    main()
