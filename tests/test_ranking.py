"""The metrics of rankings, and the files that rankings come in."""

import random
from pathlib import Path

import ir_measures
import pandas as pd
import pytest
from helpers import read_rows, run, run_json, scored, write_rows

from localeval import InputError, evaluate

MEASURES = {
    "recall_at_k(k=1)": "R@1", "recall_at_k(k=5)": "R@5", "precision_at_k(k=3)": "P@3", "precision_at_k(k=20)": "P@20",
    "mrr(k=None)": "RR", "mrr(k=3)": "RR@3", "ndcg(k=None)": "nDCG", "ndcg(k=4)": "nDCG@4",
}  # fmt: skip


def ranked(retrieved, reference):
    return {"retrieved_context_ids": retrieved, "reference_context_ids": reference}


def judged_run(is_tied):
    chance, documents = random.Random(0), [f"d{n}" for n in range(25)]
    qrels, scores = {}, {}
    for query in map(str, range(300)):
        qrels[query] = {one: chance.randint(0, 3) for one in chance.sample(documents, chance.randint(1, 10))}
        found = chance.sample(documents, chance.randint(1, 15))
        scores[query] = {one: chance.randint(0, 4) if is_tied else -rank for rank, one in enumerate(found)}
    return qrels, {query: {one: float(score) for one, score in found.items()} for query, found in scores.items()}


def expected(measure, qrels, scores):
    found = {
        one.query_id: one.value for one in ir_measures.iter_calc([ir_measures.parse_measure(measure)], qrels, scores)
    }
    return pytest.approx([found[query] for query in qrels], abs=1e-9, rel=0)


def test_every_row_equals_ir_measures():
    qrels, scores = judged_run(is_tied=False)
    result = evaluate([ranked([*scores[query]], qrels[query]) for query in qrels], [*MEASURES], show_progress=False)
    for name, measure in MEASURES.items():
        assert result[name] == expected(measure, qrels, scores), name


@pytest.mark.parametrize("header", ["", "query-id\tcorpus-id\tscore\n"])
def test_a_shuffled_trec_run_with_ties_equals_ir_measures(header):
    qrels, scores = judged_run(is_tied=True)
    form = "{}\t{}\t{}\n" if header else "{} 0 {} {}\n"
    Path("qrels").write_text(
        header + "".join(form.format(query, *one) for query in qrels for one in qrels[query].items())
    )
    lines = [f"{query} Q0 {one} 1 {score} bm25\n" for query in scores for one, score in scores[query].items()]
    Path("run.txt").write_text("".join(random.Random(0).sample(lines, len(lines))))
    done = run("score", "qrels", "--predictions", "run.txt", "--out", "out.jsonl")
    assert "a TREC run" in done.stderr
    for name, measure in {"recall_at_k": "R@10", "precision_at_k": "P@10", "mrr": "RR", "ndcg": "nDCG"}.items():
        assert [row[name] for row in read_rows("out.jsonl")] == expected(measure, qrels, scores)


def test_a_query_that_the_run_lacks_or_breaks_fails():
    Path("qrels").write_text("1 0 a 1\n2 0 a 1\n3 0 a 1\n")
    Path("run").write_text("1 Q0 a 1 2.0 x\n3 Q0 b 1 2.0 x\n3 Q0 a 2 high x\n")
    assert [status for _, status, _ in scored("qrels", "mrr", predictions="run")] == ["scored", "failed", "failed"]
    with pytest.raises(InputError, match="Give it as the data, and the run as --predictions"):
        evaluate("run", ["mrr"], predictions="qrels")


def test_a_repeat_earns_nothing_and_an_empty_ranking_scores_zero():
    rows = [ranked(["a", "a", "b"], ["a", "b"]), ranked([], ["a"]), ranked(["a"], []), ranked(None, ["a"])]
    found = scored(rows, "recall_at_k(k=2)")
    assert [value for value, *_ in found[:2]] == [0.5, 0]
    assert [status for _, status, _ in found] == ["scored", "scored", "skipped", "failed"]


def test_ids_are_the_same_as_numbers_as_text_and_in_any_table():
    rows = [ranked([3, 7], {"7": 2, "9": 1}), ranked([4, 9], {"4": 1})]
    pd.DataFrame(rows).to_csv("rows.csv", index=False)
    pd.DataFrame(rows).to_parquet("rows.parquet")
    for data in (rows, "rows.csv", "rows.parquet"):
        assert [value for value, *_ in scored(data, "mrr")] == [0.5, 1]


def test_contexts_that_carry_ids_are_a_ranking():
    row = {"contexts": [{"id": "b", "text": "B."}, {"id": "a", "text": "A."}], "reference_context_ids": ["a"]}
    assert run_json("score", write_rows([row]), "-m", "mrr")["metrics"]["mrr"]["mean"] == 0.5


def test_joined_ids_fail_until_their_separator_is_named():
    rows = [ranked("b;a", "a;c"), ranked("a", "a")]
    [(_, status, details), _] = scored(rows, "mrr")
    assert status == "failed" and "--context-separator" in details["reason"]
    assert [value for value, *_ in scored(rows, "mrr", context_separator=";")] == [0.5, 1]


def test_k_must_be_a_positive_whole_number():
    assert "k=0 is not valid" in run("score", write_rows([ranked(["a"], ["a"])]), "-m", "ndcg(k=0)", status=2).stderr
