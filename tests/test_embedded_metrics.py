"""The metrics on the real embedded judge."""

import pytest
from helpers import ROOT, scored

from localeval import evaluate
from localeval.metrics import answer_correctness, answer_relevancy, correctness, faithfulness, relevance

pytestmark = pytest.mark.model


def test_a_fact_on_the_last_of_fifty_pages_is_found():
    page = " ".join(f"Locker {{0}}{n} holds spare cables and is checked on Fridays." for n in range(45))
    manual = "\n\n".join(page.format(number) for number in range(50)) + " The emergency valve is painted orange."
    contexts = ["Visitors sign in at the gate.", manual]
    score = faithfulness.score(response="The valve for emergencies is orange.", retrieved_contexts=contexts)
    passage = score.details["statements"][0]["passage"]
    assert score.value == 1
    assert contexts[passage["context"]][passage["start"] : passage["end"]] == "The emergency valve is painted orange."


def test_a_paraphrase_with_no_shared_word_is_found_and_located():
    contexts = [f"Shelf {n} holds jars of paint, brushes and tape." for n in range(40)] + [
        "The physician bought an automobile."
    ]
    score = faithfulness.score(response="A doctor purchased a car.", retrieved_contexts=contexts)
    assert score.details["statements"][0]["passage"]["context"] == 40


def test_extra_true_detail_passes_correctness_and_costs_answer_correctness():
    row = {
        "user_input": "Which river flows through Vienna?",
        "response": "The Danube flows through Vienna. It rises in the Black Forest. It ends in the Black Sea.",
        "reference": "The Danube",
    }
    graded = correctness.score(**row)
    assert graded.value == 1
    assert "The Danube flows through Vienna." in graded.reason
    assert answer_correctness.score(**row).value < 0.7
    assert correctness.score(**row | {"response": "The Rhine flows through Vienna."}).value == 0


def test_the_example_rows_get_their_grades_and_causes():
    metrics = [
        "answer_correctness",
        "context_recall",
        "correctness",
        "relevance",
        "groundedness",
        "retrieval_relevance",
    ]
    frame = evaluate(ROOT / "examples" / "rag.jsonl", metrics, show_progress=False).to_pandas(details=True)
    assert list(frame["correctness"]) == [1, 0, 0, 1, 0, 1]
    assert list(frame["relevance"]) == [1, 1, 1, 1, 0, 1]
    assert list(frame["groundedness"].fillna(-1)) == [1, 0, 0, 0, -1, 1]
    assert list(frame["retrieval_relevance"]) == [1, 0, 1, 1, 1, 1]
    assert list(frame["diagnosis"].fillna("")) == [
        "", "retrieval_missed", "generator_failed", "unsupported_claims", "refusal", "padded_reference",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("question", "apt", "stray", "compared"),
    [
        ("How do I renew a book?", "To renew a book, call the front desk.", "Tides follow the moon.", "questions"),
        ("图书馆几点开门？", "图书馆早上九点开门。", "熊猫喜欢吃竹子。", "statements"),
    ],
)
def test_relevancy(question, apt, stray, compared):
    good, bad = (answer_relevancy.score(user_input=question, response=text) for text in (apt, stray))
    assert good.value > 0.7 > 0.3 > bad.value
    assert good.details["compared"] == compared
    assert [relevance.score(user_input=question, response=text).value for text in (apt, stray)] == [1, 0]


def test_a_rubric():
    rows = [
        {"user_input": "Where is the exit?", "response": "It is on your left. Have a lovely day!"},
        {"user_input": "Where is the exit?", "response": "Find it yourself, you idiot."},
    ]
    found = scored(rows, str(ROOT / "examples" / "politeness.toml"))
    assert [(value, details["level"]) for value, _, details in found] == [(1, "polite"), (0, "rude")]
