"""Citation precision and recall."""

import pytest
from helpers import scored

from localeval import evaluate

OWL, FOX, JUG = "The owl is wet.", "The fox is red.", "The jug is old."


def both(server, response, contexts=(OWL, FOX, JUG), **more):
    row = {"response": response, "retrieved_contexts": list(contexts), **more}
    [scores] = evaluate([row], ["citation_precision", "citation_recall"], server.url, show_progress=False).scores
    return pytest.approx((scores["citation_precision"], scores["citation_recall"]))


@pytest.mark.parametrize(
    ("response", "precision", "recall"),
    [
        ("The owl is wet [1]. The fox is red [2].", 1, 1),
        ("The owl is wet.[1] The fox is red. [2]", 1, 1),
        ("- The owl is wet [^1]\n- The fox is red【2】", 1, 1),
        ("The owl is wet [2]. The fox is red [1].", 0, 0),
        ("The owl is wet [1]. The fox is red.", 1, 0.5),
        ("The owl is wet [1, 3].", 0.5, 1),
        ("The owl is wet [1][3].", 0.5, 1),
        ("The owl is wet [1-3].", 1 / 3, 1),
        ("The owl is wet [4].", 0, 0),
        ("The owl is wet [0].", 0, 0),
        ("The jug is old [0].", 0, 0),
        ("The owl is wet [1][9].", 0.5, 0),
        ("The owl is wet [doc-1]. The fox is red [Source 2].", 1, 1),
        ("The owl is wet.", 0, 0),
        ("# Findings\nHere is what I found:\n\nThe owl is wet [1].", 1, 1),
    ],
)
def test_the_marks_and_the_arithmetic(server, response, precision, recall):
    def supports(call):
        return call.statement and any(call.statement.strip(".") in text for text in call.evidence)

    server.script = lambda call: supports(call) and server.label(call, "yes")
    assert both(server, response) == (precision, recall)


def test_brackets_after_a_noun_are_a_mark_and_after_its_verb_a_value(server):
    server.script = lambda call: call.statement and server.label(call, "yes")
    assert both(server, "You pay 10 crowns for a return [1].") == (1, 1)
    assert both(server, "The call will return [1].") == (0, 0)


def test_marks_name_the_ids_of_contexts(server):
    ids = {"retrieved_context_ids": ["doc-7", "doc-1", "faq"]}
    assert both(server, "The owl is wet [doc-7]. The fox is red [doc-1]. The jug is old [faq].", **ids) == (1, 1)
    assert both(server, "The fox is red [doc-2].", **ids) == (0, 0)
    for marks in ("[faq] [fines]", "[faq, fines]", "[3] [doc-a]"):
        assert both(server, f"The jug is old {marks}.", **ids) == (0.5, 0), marks
    assert both(server, "The fox is red [2000].", retrieved_context_ids=[1042, 2000, 7]) == (1, 1)
    assert both(server, "The owl is wet [1]. The fox is red [9bc01d22].") == (0.5, 0.5)


def test_two_contexts_that_are_needed_together_are_both_right(server):
    server.script = lambda call: (
        call.statement
        and server.label(call, "yes" if all(one in " ".join(call.evidence) for one in (OWL, FOX)) else "unknown")
    )
    assert both(server, "Both animals were seen [1, 2].") == (1, 1)
    assert both(server, "Both animals were seen [1, 2, 3].") == (2 / 3, 1)


def test_a_refusal_is_skipped_and_a_stray_mark_is_named(server):
    rows = [{"response": one, "contexts": [OWL]} for one in ("I don't know.", "The owl is wet [3].")]
    refusal, stray = scored(rows, "citation_recall", llm=server.url)
    assert refusal[1] == "skipped"
    assert stray[2]["statements"][0]["reason"] == "[3] points at no context"


@pytest.mark.model
def test_a_real_judge_tells_a_right_citation_from_a_swapped_one():
    contexts = ["A return ticket costs 10 crowns.", "Bicycles must be left on the lower deck."]
    said = "You pay 10 crowns for a return [{}]. Leave your bicycle on the lower deck [{}]."
    rows = [{"response": said.format(*marks), "contexts": contexts} for marks in ((1, 2), (2, 1), (1, 1))]
    for name in ("citation_precision", "citation_recall"):
        assert [value for value, *_ in scored(rows, name)] == [1, 0, 0.5]
