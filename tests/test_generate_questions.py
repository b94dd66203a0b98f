"""Which sentences a test set asks about, and which drafts it keeps."""

import json
import re
from pathlib import Path

import pytest
from ferries import FACT, TWO_HOPS, asking, facts, made
from standin import quoted

from localeval import evaluate


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        ("The Alder ferry is slow.", "45 minutes", "not_a_question"),
        ("How long does the Alder ferry take?", "I don't know.", "not_a_question"),
        ("Wie lange braucht die Fähre von Alder?", "45 minutes", "other_language"),
        ("According to the passage, how long does the Alder ferry take?", "45 minutes", "not_standalone"),
        ("Based on the key sentence, how long does the Alder ferry take?", "45 minutes", "not_standalone"),
        ("How long does the Alder ferry take according to the documentation?", "45 minutes", "not_standalone"),
        ("How long does the Alder ferry take in the example?", "45 minutes", "not_standalone"),
        ("What does the first line of the ferry code do?", "45 minutes", "not_standalone"),
        ("What is a notable feature of the Alder ferry?", "45 minutes", "not_a_question"),
        ("How long does this ferry take to cross?", "45 minutes", "not_standalone"),
        ("How long does he take to cross the river?", "45 minutes", "not_standalone"),
        ("Why does the Alder ferry take 45 minutes?", "45 minutes", "gives_answer_away"),
        ("In what minutes does the Alder ferry cross?", "Certain minutes", "gives_answer_away"),
        ("Is the Alder ferry a slow boat?", "Yes.", "gives_answer_away"),
        ("What crosses from the Alder shore?", "ferry", "no_detail"),
        ("How long does the Alder ferry take?", "2 hours", "unsupported"),
    ],
)
def test_a_faulty_row_is_rejected_and_never_padded(writer, question, answer, cause):
    writer.written = {"question": question, "answer": answer}
    found = made([FACT], 2, writer, "detail")
    assert (found, found.summary["rejected"]) == ([], {cause: 1})
    assert "nothing more to ask about" in found.summary["shortfall"]


def test_the_exact_checks_overrule_a_lenient_checker_and_the_checker_is_asked(writer):
    write = writer.script
    writer.written = {"question": "How long does the Alder ferry take?", "answer": "45 hours"}
    writer.script = lambda call: write(call) or writer.label(call, "yes")
    assert made([FACT], 1, writer).summary["rejected"] == {"unsupported": 1}
    writer.written = None
    writer.script = lambda call: write(call) or writer.label(call, "yes" if call.statement else "no")
    assert made([FACT], 1, writer, cache=False).summary["rejected"] == {"not_answered": 1}


def test_near_copies_are_dropped_and_a_hopeless_judge_is_given_up_on(writer):
    writer.written = asking(FACT)
    found = made([f"{FACT[:-1]} from berth {n}." for n in range(300)], 100, writer)
    assert len(found) == 1
    assert 40 <= found.summary["rejected"]["near_copy"] < 80
    assert "40 in a row were rejected" in found.summary["shortfall"]


def test_a_multi_hop_question_needs_both_passages(writer):
    documents = [
        "The Alder ferry sails to Gull Island each morning.",
        "A red lighthouse guards Gull Island from reefs.",
    ]
    write, enough = writer.script, 2
    writer.written = {"question": "What guards the place that the Alder ferry sails to?", "answer": "A red lighthouse"}
    writer.script = lambda call: (
        write(call) or (call.statement and writer.label(call, "yes" if len(call.evidence) >= enough else "unknown"))
    )
    [row] = made(documents, 1, writer, "multi_hop")
    assert sorted(source["quote"] for source in row["sources"]) == sorted(documents)
    enough = 1
    assert made(documents, 1, writer, "multi_hop", cache=False).summary["rejected"] == {"single_hop": 1}


def test_an_unanswerable_question_is_checked_against_the_whole_collection(writer):
    write = writer.script
    writer.written = {"question": "Who is the captain of the Alder ferry?"}
    writer.script = lambda call: write(call) or writer.label(call, "yes" if "captain" in call.passage else "no")
    found = made([FACT, *facts(30), "Mara Voss is the captain of the Alder ferry."], 1, writer, "unanswerable")
    assert (found, found.summary["rejected"]) == ([], {"answerable": 2, "off_topic": 30})
    [row] = made([FACT, *facts(30)], 1, writer, "unanswerable")
    assert (row["sources"], row["reference_context_ids"]) == ([], [])
    writer.script = lambda call: None
    rows = [row | {"response": said} for said in ("I could not find that in the documents.", "Mara Voss.")]
    assert evaluate(rows, ["correctness"], writer.url, show_progress=False)["correctness"] == [1, 0]


def test_a_wrapped_sentence_is_asked_about_whole_and_quoted_as_it_stands(writer):
    text = "The very old and very slow Alder river ferry takes\n45 minutes to cross."
    [row] = made([text], 1, writer)
    assert row["sources"][0]["quote"] == text


def test_a_neighbour_with_the_same_words_does_not_take_the_place_of_the_quote(writer):
    rule = "Alder berth names must start with a letter or a number."
    text = f"However, Alder berth names have nine characters, with letters, numbers and hyphens. {rule}"
    writer.written = {
        "question": "What is the first character of an Alder berth name?",
        "answer": "a letter or a number",
    }
    [row] = made([text], 1, writer)
    assert row["sources"][0]["quote"] == rule


def test_an_answer_may_begin_with_no(writer):
    writer.written = {"question": "What do bicycles cost on the Alder ferry?", "answer": "no charge"}
    assert len(made(["The Alder ferry carries bicycles at no charge."], 1, writer)) == 1


def test_a_short_answer_is_checked_against_its_passage_and_not_graded_as_a_reply(writer):
    made([FACT], 1, writer)
    [check] = [call for call in writer.calls if call.statement]
    assert (quoted("Statement", check.prompt), quoted("Evidence", check.prompt)) == (["45 minutes"], [FACT])


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("How long does the film run in cinemas?", 0),
        ("How long does the film of Alder Bay run?", 1),
        ("In Alder Bay, how long is the film?", 1),
    ],
)
def test_a_question_about_the_film_must_say_which(writer, question, kept):
    Path("a.md").write_text("# Alder Bay (film)\n\nThe film runs for 95 minutes in cinemas.")
    writer.written = {"question": question, "answer": "95 minutes"}
    found = made("a.md", 1, writer)
    assert (len(found), found.summary["rejected"]) == (kept, {} if kept else {"not_standalone": 1})


def test_a_star_in_code_stays_and_emphasis_goes(writer):
    writer.written = {"question": "Which statement loads every public name of Alder?", "answer": "from alder import *."}
    [row] = made(["To load **every public** name of *Alder*, write `from alder import *`."], 1, writer)
    assert quoted("Key sentence", writer.calls[0].prompt) == [
        "To load every public name of Alder, write from alder import *."
    ]
    assert row["reference"] == "from alder import *."


def test_a_sentence_that_stands_alone_is_asked_about_first_and_the_others_are_not_lost(writer):
    leaning = [f"However, {one}" for one in facts(20)]
    found = made([*leaning, f"{facts(1, 5)[0][:-1]} in this season. {FACT}"], 22, writer)
    assert (found[0]["sources"][0]["quote"], len(found)) == (FACT, 22)


def test_the_writer_sees_the_sentence_before_and_a_tables_header(writer):
    writer.written = {"question": "No.", "answer": "No."}
    table = "| Ferry | Minutes |\n|---|---|\n| Birch | 20 |\n| Alder | 45 |"
    made([f"Berth 4 lies at the north quay. Berth 5 lies at the south quay. {FACT}", table], 9, writer)
    before = {quoted("Key sentence", call.prompt)[0]: quoted("Before it", call.prompt) for call in writer.calls}
    assert before[FACT] == ["Berth 5 lies at the south quay."]
    assert before["| Alder | 45 |"][0].startswith("| Ferry | Minutes |")


def test_the_examples_are_earlier_turns_and_a_copy_of_one_is_dropped(writer):
    made([FACT], 1, writer)
    turns = writer.calls[0].body["messages"]
    writer.written = json.loads(next(one["content"] for one in turns if one["role"] == "assistant"))
    assert "pool" not in turns[-1]["content"]
    assert made([FACT], 1, writer, cache=False).summary["rejected"] == {"unsupported": 1}


def test_two_hops_speak_of_one_thing_in_one_document(writer):
    writer.written = {"question": "No.", "answer": "No."}
    assert made(TWO_HOPS, 1, writer, "multi_hop").summary["rejected"] == {}
    unrelated = ["The Alder Bay ferry carries 40 cars in winter.", "Gulls nest on the Alder Bay cliffs in winter."]
    rows = [{"text": one, "file": "bay.md", "title": "Alder Bay"} for one in unrelated]
    assert made(rows, 1, writer, "multi_hop").summary["rejected"] == {}
    rows = [{"text": one, "file": "town.md"} for one in TWO_HOPS]
    assert made(rows, 1, writer, "multi_hop").summary["rejected"] == {"not_a_question": 1}
    assert 'Ask about "night crossing"' in writer.calls[0].prompt


def test_two_hops_are_found_in_another_language(writer):
    writer.written = {"question": "No.", "answer": "No."}
    texts = [
        "Die Fähre nach Orsk nimmt im Winter 40 Autos mit.",
        "Ein Lotse aus der Stadt führt die Fähre durch das Eis.",
    ]
    found = made([{"text": one, "file": "stadt.md"} for one in texts], 1, writer, "multi_hop")
    assert found.summary["rejected"] == {"not_a_question": 1}
    texts[1] = "Ein Lotse aus der Stadt führt die Boote durch das Eis."
    assert made([{"text": one, "file": "stadt.md"} for one in texts], 1, writer, "multi_hop").summary["rejected"] == {}


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        ("How many cars does the Alder ferry carry, and when?", "40 cars at night", "single_hop"),
        ("How many cars fit on the Alder ferry, and is the pilot from Orsk?", "40, and he is", "gives_answer_away"),
    ],
)
def test_each_half_of_a_multi_hop_question_must_ask_something(writer, question, answer, cause):
    writer.written = {"question": question, "answer": answer}
    found = made([{"text": one, "file": "town.md"} for one in TWO_HOPS], 1, writer, "multi_hop")
    assert found.summary["rejected"] == {cause: 1}


@pytest.mark.parametrize(
    ("question", "answer", "rejected"),
    [
        ("Who steers the Alder ferry?", "Mara Voss", {"not_answered": 1}),
        ("Who steers the Alder ferry?", "Mara Voss, Ian Holt and Una Berg", {}),
        ("Who steers the Alder ferry with Holt and Berg?", "Mara Voss", {}),
        ("Who are some other pilots of the Alder ferry?", "Mara Voss, Ian Holt and Una Berg", {"not_standalone": 1}),
    ],
)
def test_a_reference_is_not_one_of_several_right_answers(writer, question, answer, rejected):
    writer.written = {"question": question, "answer": answer}
    found = made(["The Alder ferry is steered by Mara Voss, Ian Holt and Una Berg."], 1, writer)
    assert found.summary["rejected"] == rejected


def test_a_reference_is_not_one_of_two_names(writer):
    writer.written = {"question": "Who built the Alder ferry?", "answer": "Mara Voss"}
    found = made(["The Alder ferry was built by Mara Voss and Ian Holt."], 1, writer)
    assert found.summary["rejected"] == {"not_answered": 1}


def test_an_answer_from_the_sentence_before_is_dropped(writer):
    writer.written = {"question": "What score did the Harbour Times give the Alder ferry?", "answer": "Nine points"}
    found = made(
        ["However, one paper gave nine points. The Harbour Times praised the Alder ferry's cabins."], 1, writer
    )
    assert found.summary["rejected"]["off_topic"] == 1


def test_a_question_does_not_cite_its_headings(writer):
    Path("a.md").write_text(f"# Boats\n\n{'Ahoy. ' * 145}\n\n## Times\n\n{FACT}")
    writer.written = {"question": "In Boats: Times, how long does the Alder ferry take?", "answer": "45 minutes"}
    assert made("a.md", 1, writer).summary["rejected"] == {"not_standalone": 1}


def test_a_line_that_only_begins_with_a_bar_is_no_table_row(writer):
    found = made([f"| ValueError: the boat has sunk near the quay\n\n{FACT}"], 2, writer)
    assert (len(found), found.summary["rejected"]) == (1, {})


def test_a_sign_may_be_the_answer(writer):
    write = writer.script
    writer.script = lambda call: write(call) or writer.label(call, "yes")
    writer.written = {"question": "Which sign separates the stops of an Alder route?", "answer": "/"}
    assert len(made(["In an Alder route, the stops are separated by a `/` between them."], 1, writer)) == 1


def test_each_half_of_a_two_part_answer_is_checked_alone(writer):
    write = writer.script
    writer.written = {
        "question": "How many cars fit on the Alder ferry's night crossing, and who leads it?",
        "answer": "It carries 40 cars, and a pilot from Orsk leads it.",
    }

    def lenient(call):
        is_in_part = any(word in call.statement and word in " ".join(call.evidence) for word in ("cars", "pilot"))
        return writer.label(call, "yes" if is_in_part else "unknown")

    writer.script = lambda call: write(call) or (call.statement and lenient(call))
    assert len(made([{"text": one, "file": "town.md"} for one in TWO_HOPS], 1, writer, "multi_hop")) == 1


def test_a_kind_that_passes_over_documents_leaves_them_to_the_others(writer):
    rows = [{"text": re.sub(r"\d+ minutes", "ages", one), "file": f"{n}.md"} for n, one in enumerate(facts(30))]
    rows += [{"text": one, "file": "long.md"} for one in facts(60, 1)]
    found = made(rows, 70, writer, ["fact", "detail"])
    assert found.summary["documents_covered"] == 31
