"""Answers that live apart from the dataset."""

import json
from pathlib import Path

import datasets
import pytest
from helpers import read_rows, run, run_json, write_rows

from localeval import InputError, evaluate

SQUAD = [
    {"id": "1", "question": "Who?", "answers": {"text": ["Ann", "Ann Lee"], "answer_start": [0, 0]}},
    {"id": "2", "question": "Why?", "answers": {"text": [], "answer_start": []}},
    {"id": "3", "question": "How?", "answers": {"text": [], "answer_start": []}},
    {"id": "4", "question": "When?", "answers": {"text": [], "answer_start": []}},
    {"id": "5", "question": "Where?", "answers": {"text": ["Oslo"], "answer_start": [0]}},
]
ANSWERS = {"4": "In May.", "2": "", "1": "Ann Lee", "3": "I don't know.", "9": "extra"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("answers.json", json.dumps(ANSWERS, indent=1)),
        ("answers.json", json.dumps([{"id": key, "prediction_text": text} for key, text in ANSWERS.items()])),
        ("answers.jsonl", "\n".join(json.dumps({"id": int(key), "answer": text}) for key, text in ANSWERS.items())),
        ("answers.csv", "ID,what it said\n" + "\n".join(f"{key},{text}" for key, text in ANSWERS.items())),
    ],
)
@pytest.mark.parametrize("mapping", [[], ["--map", "references=answers.text"]])
def test_squad(name, content, mapping):
    Path(name).write_text(content)
    options = ["--predictions", name, "--on", "id", "--max-failed", "1", "--out", "out.jsonl", *mapping]
    summary = run_json("score", write_rows(SQUAD), "-m", "token_f1", *options)
    rows = read_rows("out.jsonl")
    assert [row["token_f1"] for row in rows] == [1, 1, 1, 0, None]
    assert "no prediction for id 5" in rows[4]["token_f1_details"]["reason"]
    assert summary["predictions"] == {"missing": 1, "extra": 1, "extra_ids": ["9"]}


def test_judged_metrics_take_silence_as_right_for_an_unanswerable_question():
    metrics = ["answer_correctness", "semantic_similarity", "factual_correctness", "correctness", "exact_match"]
    result = evaluate(datasets.Dataset.from_list(SQUAD[1:4]), metrics, predictions=ANSWERS)
    assert [set(scores.values()) for scores in result.scores] == [{1}, {1}, {0}]
    assert result.summary["usage"]["requests"] == 0


def test_squads_own_file():
    questions = [
        {"id": "1", "question": "Who?", "answers": [{"text": "Ann Lee"}]},
        {"id": "2", "question": "Why?", "answers": []},
    ]
    article = {"title": "T", "paragraphs": [{"context": "Ann Lee came.", "qas": questions}]}
    Path("dev.json").write_text(json.dumps({"version": "v2.0", "data": [article]}))
    assert evaluate("dev.json", ["exact_match"], predictions=ANSWERS)["exact_match"] == [1, 1]


def test_the_predictions_response_counts_and_no_column_is_lost():
    rows = [{"id": 1, "response": "old", "reference": "new"}]
    [row] = evaluate(rows, ["exact_match"], predictions=[{"id": 1.0, "response": "new", "ms": 5}]).to_dataset()
    assert (row["exact_match"], row["response"], row["predicted_response"], row["ms"]) == (1, "old", "new", 5)


def test_a_repeated_id_is_refused():
    Path("twice.json").write_text('{"1": "a",\n"1": "b"}')
    with pytest.raises(InputError, match=r"line 2: the id 1 is repeated from twice\.json, line 1"):
        evaluate(SQUAD, ["exact_match"], predictions="twice.json")
    with pytest.raises(InputError, match="row 6: the id 1 is repeated from row 1"):
        evaluate(SQUAD * 2, ["exact_match"], predictions=ANSWERS)


def test_bad_joins_are_refused():
    command = [
        "score",
        write_rows(SQUAD),
        "-m",
        "exact_match",
        "--predictions",
        write_rows([{"id": "x", "response": "a"}], "p.jsonl"),
    ]
    assert "has no prediction for id 1" in run(*command, status=2).stderr
    assert "no column key" in run(*command, "--on", "key", status=2).stderr
    assert "is the input" in run(*command, "--out", "p.jsonl", status=2).stderr


@pytest.mark.parametrize("flatten", [False, True])
def test_squad_saved_as_csv(flatten):
    dataset = datasets.Dataset.from_list(SQUAD[:4])
    (dataset.flatten() if flatten else dataset).to_csv("squad.csv")
    assert evaluate("squad.csv", ["exact_match"], predictions=ANSWERS)["exact_match"] == [1, 1, 1, 0]


def test_a_copy_of_the_gold_answer_is_not_taken_for_the_response():
    with pytest.raises(InputError, match="--map response="):
        evaluate([{"id": 1, "answer": "gold"}], ["exact_match"], predictions=[{"id": 1, "answer": "gold", "said": "x"}])
    with pytest.raises(InputError, match="--map response="):
        evaluate([{"answer": "gold", "answers": ["gold"], "said": "x"}], ["exact_match"])


def test_a_joined_column_takes_a_free_name():
    rows = [{"id": 1, "answer": "gold", "predicted_answer": "old"}]
    [row] = evaluate(rows, ["exact_match"], predictions=[{"id": 1, "answer": "new"}]).to_dataset()
    assert (row["predicted_answer"], row["predicted_predicted_answer"]) == ("old", "new")


def test_predictions_may_cover_only_late_rows_and_have_any_id():
    rows = [{"id": name, "reference": "a"} for name in [*map(str, range(2500)), "context", "last"]]
    Path("late.json").write_text(json.dumps({"context": "a", "last": ["a"]} | {str(n): "a" for n in range(1200, 2500)}))
    summary = evaluate(rows, ["exact_match"], predictions="late.json", show_progress=False).summary
    assert (summary["metrics"]["exact_match"]["scored"], summary["predictions"]["missing"]) == (1302, 1200)
