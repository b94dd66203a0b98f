"""The result files and datasets of other tools."""

import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import as_read, assistant, read_rows, run, run_json, user, write_rows

ASKED, SAID, RIGHT, CONTEXTS = "Where do bicycles go?", "Below.", "On the lower deck.", ["Bikes go below.", "No dogs."]

DEEPEVAL = {
    "name": "test_case_0", "input": ASKED, "actualOutput": SAID, "expectedOutput": RIGHT, "retrievalContext": CONTEXTS,
    "success": True, "metricsData": [{"name": "Answer Relevancy", "score": 0.75, "threshold": 0.5}],
}  # fmt: skip
PROMPTFOO = {
    "id": "0f3", "testIdx": 0, "promptIdx": 0, "vars": {"question": ASKED, "context": CONTEXTS}, "score": 0.75,
    "prompt": {"raw": f"Answer: {ASKED}"}, "response": {"output": SAID}, "success": True, "gradingResult": {},
    "testCase": {"assert": [{"type": "icontains", "value": "deck"}, {"type": "equals", "value": RIGHT}]},
}  # fmt: skip
INSPECT = {
    "id": 1, "epoch": 1, "input": ASKED, "target": RIGHT, "messages": [user(f"Be brief. {ASKED}"), assistant(SAID)],
    "output": {"choices": [{"message": {"content": "attachment://a1"}}]}, "attachments": {"a1": SAID},
    "scores": {"model_graded_qa": {"value": "P"}},
}  # fmt: skip
LM_EVAL = {
    "doc_id": 0, "doc": {"question": ASKED}, "target": RIGHT, "resps": [[f"Hm. {SAID}"]], "filtered_resps": [SAID],
    "exact_match": 0.0,
}  # fmt: skip
MTRAG = {
    "task_id": "t<::>1", "conversation_id": "t", "input": [{"speaker": "user", "text": ASKED}],
    "targets": [{"speaker": "agent", "text": RIGHT}], "predictions": [{"text": SAID}],
    "contexts": [{"document_id": f"d{n}", "text": text} for n, text in enumerate(CONTEXTS)],
}  # fmt: skip
LANGSMITH = {
    "trace_id": "t", "inputs": {"question": ASKED}, "outputs": {"answer": SAID, "documents": CONTEXTS},
    "reference_outputs": {"answer": RIGHT},
}  # fmt: skip

FILES = {
    "DeepEval": ({"testRunData": {"testCases": [DEEPEVAL], "testPassed": 1}}, {"deepeval_answer_relevancy": 0.75}),
    "promptfoo": ({"evalId": "e", "results": {"version": 3, "results": [PROMPTFOO]}}, {"promptfoo_score": 0.75}),
    "Inspect": ({"version": 2, "eval": {"task": "t"}, "samples": [INSPECT]}, {"inspect_model_graded_qa": 0.5}),
    "lm-evaluation-harness": ([LM_EVAL], {"exact_match": 0}),
    "MTRAG": ([MTRAG], {}),
    "LangSmith": ([LANGSMITH], {}),
}


@pytest.mark.parametrize("tool", FILES)
def test_a_tools_file_gives_its_row_and_keeps_its_scores(tool):
    content, scores = FILES[tool]
    Path("results.json").write_text(json.dumps(content, indent=1))
    [row] = as_read("results.json")
    assert (row.user_input, row.response, row.reference) == (ASKED, SAID, RIGHT)
    assert row.retrieved_contexts == (None if tool in ("Inspect", "lm-evaluation-harness") else tuple(CONTEXTS))
    done = run("score", "results.json", "-m", "token_f1", "--out", "out.jsonl", "--json")
    assert tool in done.stderr and tool in json.loads(done.stdout)["layout"]
    assert read_rows("out.jsonl")[0].items() >= scores.items()
    [again] = as_read("out.jsonl")
    assert (again.user_input, again.response, again.reference) == (ASKED, SAID, RIGHT)


def test_agree_sets_the_other_tools_judge_beside_ours():
    cases = [
        DEEPEVAL | {"input": f"{n}?", "actualOutput": RIGHT if n % 2 else "No.", "human": n % 2}
        | {"metricsData": [{"name": "Correctness", "score": 1 - n % 2}]}
        for n in range(20)
    ]  # fmt: skip
    found = run_json(
        "agree", write_rows(cases), "-m", "exact_match", "--label", "human", "--scores", "deepeval_correctness"
    )
    assert [one["auroc"] for one in found["judges"]] == [1, 0]


def test_promptfoos_expected_value_is_filled_in_or_left_out():
    cases = [
        PROMPTFOO | {"vars": {"city": "Oslo"}, "testCase": {"assert": [{"type": "equals", "value": one}]}}
        for one in ("{{ city }}", "{{ city | upper }}")
    ]
    assert [row.reference for row in as_read(cases)] == ["Oslo", None]


def test_in_a_langsmith_dataset_the_outputs_are_the_reference():
    [row] = as_read([{"inputs": {"question": ASKED}, "outputs": {"answer": RIGHT}, "dataset_id": "d"}])
    assert (row.user_input, row.response, row.reference) == (ASKED, None, RIGHT)


@pytest.mark.parametrize(
    ("whole", "fault", "reason"),
    [
        (PROMPTFOO, {"response": None, "error": "rate limit"}, "promptfoo recorded an error and no output: rate limit"),
        (INSPECT, {"error": {"message": "sandbox died"}}, "Inspect recorded an error: sandbox died"),
        (LM_EVAL, {"filtered_resps": [[-1.5, False], [-0.2, True]]}, "holds likelihoods"),
        (DEEPEVAL, {"metricsData": [7]}, "not of the kinds that this layout has"),
    ],
)
def test_a_broken_case_fails_alone(whole, fault, reason):
    broken, row = as_read([whole | fault, whole])
    assert reason in broken
    assert row.response == SAID


TABLE = "Fares:\n| Age | Fare |\n|---|---|\n| Child | 5 |"


@pytest.mark.parametrize(
    ("cell", "contexts"),
    [
        ("A.|B.", ["A.", "B."]),
        ("A. | B.", ["A.", "B."]),
        (TABLE, [TABLE]),
        ("A.|--all is B.", ["A.", "--all is B."]),
        (f"{TABLE}\nEnd.|B.", [f"{TABLE}\nEnd.", "B."]),
        (f"A.|{TABLE}", ["A.", TABLE]),
    ],
)
def test_deepevals_csv_is_split_at_bars_but_not_within_a_table(cell, contexts):
    pd.DataFrame([{"input": ASKED, "actual_output": SAID, "retrieval_context": cell}]).to_csv("rows.csv", index=False)
    assert as_read("rows.csv")[0].retrieved_contexts == tuple(contexts)


def test_other_joins_are_split_only_when_asked():
    rows = [{"response": SAID, "contexts": "A | B.\n\nC."}]
    assert as_read(rows)[0].retrieved_contexts == ("A | B.\n\nC.",)
    assert as_read(rows, context_separator="\\n\\n")[0].retrieved_contexts == ("A | B.", "C.")
    done = run("score", write_rows([{"response": "a"}]), "-m", "token_f1", "--context-separator", ";", status=2)
    assert "no column for --context-separator" in done.stderr


def test_an_unknown_layout_gets_its_columns_and_a_map_that_works():
    name = write_rows([{"case": {"question": ASKED, "expected_answer": RIGHT}, "trial": {"response": RIGHT}}])
    message = " ".join(run("score", name, "-m", "exact_match", status=2).stderr.split())
    assert "Its columns: case, trial" in message
    flags = message.partition(" Try ")[2].partition(". ")[0].rstrip(".").split()
    assert run_json("score", name, "-m", "exact_match", *flags)["metrics"]["exact_match"]["mean"] == 1
