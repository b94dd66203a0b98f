"""The metric's arithmetic and edge cases, with a scripted judge."""

import asyncio
import math

import pytest
from helpers import STATEMENTS_ONLY, numbered_rows, scored
from hypothesis import given
from hypothesis import strategies as st
from standin import completion

from localeval import InputError, RequestFailed, SingleTurnSample, evaluate
from localeval.metrics import AnswerCorrectness, SemanticSimilarity, answer_correctness

facts = st.sets(st.sampled_from([f"Fact {letter} holds." for letter in "ABCDEF"]), min_size=1)


@given(said=facts, expected=facts, beta=st.sampled_from([0.5, 1, 2]))
def test_counts_and_f_score_follow_the_formula(server, said, expected, beta):
    row = {"response": " ".join(sorted(said)), "reference": " ".join(sorted(expected))}
    [(value, _, details)] = scored([row], AnswerCorrectness(server.url, weights=[1, 0], beta=beta))
    tp, fp, fn = len(said & expected), len(said - expected), len(expected - said)
    assert (details["tp"], details["fp"], details["fn"]) == (tp, fp, fn)
    assert len(details["statements"]) == len(said) + len(expected)
    assert value == pytest.approx((1 + beta**2) * tp / ((1 + beta**2) * tp + beta**2 * fn + fp))


@pytest.mark.model
def test_score_blends_f_score_and_cosine(server):
    [(value, _, details)] = scored(numbered_rows(1), "answer_correctness", llm=server.url)
    assert (details["precision"], details["recall"]) == (0.5, 0.5)
    assert 0.5 < details["cosine"] < 1
    assert value == pytest.approx(0.75 * 0.5 + 0.25 * details["cosine"])
    assert details["statements"][0] == {
        "side": "response", "text": "Box 0 is red.", "verdict": "supported", "probability": 0.8, "model": "stand-in",
    }  # fmt: skip


@pytest.mark.model
def test_negative_cosine_counts_as_zero():
    others = ["A man is playing a guitar.", "The cat sleeps.", "Two dogs run on a beach.", "She baked a cake."]
    rows = [{"response": "Interest rates fell in the third quarter.", "reference": other} for other in others]
    found = scored(rows, "answer_correctness(weights=[0, 1])", llm="http://127.0.0.1:1/v1")
    assert {value for value, _, details in found if details["cosine"] < 0} == {0}


def test_signature_holds_the_parameters_and_only_the_models_in_use(server):
    def signature(metric):
        result = evaluate([{"response": "x", "reference": "x"}], [metric], llm=server.url, show_progress=False)
        return result.summary["metrics"]["answer_correctness"]["signature"]

    assert signature("answer_correctness(weights=[3, 1], beta=1)") == signature(answer_correctness)
    assert "beta=2.0,weights=[0.75,0.25]" in signature("answer_correctness(beta=2)")
    assert "embedder" not in signature(STATEMENTS_ONLY)
    assert "judge" not in signature("answer_correctness(weights=[0, 1])")


@pytest.mark.parametrize(
    "settings",
    [{"weights": [1]}, {"weights": [0, 0]}, {"weights": [-1, 2]}, {"weights": "11"}, {"weights": [math.nan, 1]},
     {"beta": 0}, {"beta": math.inf}, {"gamma": 1}],
)  # fmt: skip
def test_bad_parameters_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        AnswerCorrectness(**settings)


@pytest.mark.parametrize(
    ("response", "reference", "expected"),
    [
        ("", "It is blue.", 0),
        (" \n", "It is blue.", 0),
        ("It is  blue.\n", "It is blue.", 1),
        ("I'm sorry, but I couldn’t find any information about that.", "It is blue.", 0),
        ("The provided documents do not mention this.", "This question cannot be answered.", 1),
        ("It is blue.", "This question cannot be answered.", 0),
    ],
)
def test_rules_decide_empty_identical_and_refusing_answers(server, response, reference, expected):
    [(value, status, _)] = scored([{"response": response, "reference": reference}], STATEMENTS_ONLY, llm=server.url)
    assert (value, status) == (expected, "scored")
    assert server.calls == []


def test_best_reference_counts_and_references_override_reference(server):
    row = {
        "response": "A is so. B is so.",
        "reference": "A is so. B is so.",
        "references": ["C is so.", "A is so.", " "],
    }
    [(value, _, details)] = scored([row], STATEMENTS_ONLY, llm=server.url)
    assert (value, details["reference"]) == (pytest.approx(2 / 3), "A is so.")


def test_missing_reference_is_skipped_and_missing_response_fails(server):
    rows = [{"response": "x", "reference": " "}, {"response": "x"}, {"response": None, "reference": "x"}]
    assert [(status, details["reason"]) for _, status, details in scored(rows, STATEMENTS_ONLY, llm=server.url)] == [
        ("skipped", "the row has no reference"),
        ("skipped", "the row has no reference"),
        ("failed", "the row has no response"),
    ]


def test_one_row_calls_score_and_raise(server):
    metric = AnswerCorrectness(llm=server.url, weights=[1, 0])
    first, second, third = (SingleTurnSample(**row) for row in numbered_rows(3))
    assert metric.single_turn_score(first) == 0.5
    assert asyncio.run(metric.single_turn_ascore(second)) == 0.5
    with pytest.raises(InputError, match="no reference"):
        metric.single_turn_score(SingleTurnSample(response="x"))
    server.script = lambda call: completion("nonsense")
    with pytest.raises(RequestFailed, match="not valid"):
        asyncio.run(metric.single_turn_ascore(third))


def test_explain_asks_for_the_reason_before_the_verdict(server):
    [(_, _, details)] = scored(numbered_rows(1), STATEMENTS_ONLY, llm=server.url, explain=True)
    assert {(one["reason"], one["probability"]) for one in details["statements"]} == {
        ("Because it says so.", 0.8),
        ("Because it says so.", 0.1),
    }
    assert {tuple(call.fields) for call in server.calls if call.statement} == {("reason", "verdict")}


@pytest.mark.model
def test_semantic_similarity():
    rows = [
        {"response": "The shop opens at nine.", "reference": "The store opens at 9 am."},
        {"response": "The shop opens at nine.", "reference": "Whales are mammals."},
        {"response": "", "reference": "Whales are mammals."},
    ]
    near, far, empty = (value for value, *_ in scored(rows, "semantic_similarity"))
    assert near > 0.75
    assert far < 0.2
    assert empty == 0
    assert [value for value, *_ in scored(rows, SemanticSimilarity(threshold=0.5))] == [1, 0, 0]
