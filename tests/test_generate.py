"""Test sets from documents."""

import json
import os
import random
import re
import signal
import time
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, read_rows, run, run_json, start, wait_until, write_rows
from langchain_core.documents import Document
from llama_index.core import Document as LlamaDocument
from standin import completion, quoted

from localeval import Client, InputError, evaluate, generate

FACT = "The Alder ferry takes 45 minutes to cross."


def facts(count, seed=0):
    chance = random.Random(seed)

    def name():
        return "".join(chance.choices("bdfgklmnprstv", k=5)).title()

    return [f"The {name()} {name()} {name()} ferry takes {n + 13} minutes to cross." for n in range(count)]


def asking(sentence):
    found = re.search(r"The (.*) takes (.*) to cross", sentence)
    return {"question": f"How long does the {found[1]} take to cross?", "answer": found[2]}


@pytest.fixture
def writer(server):
    """Asks how long a ferry takes, unless `reply` is set."""

    def script(call):
        if "question" in call.fields:
            reply = server.written or asking(quoted("Key sentence", call.prompt)[0])
            return completion(json.dumps({key: reply[key] for key in call.fields}))
        return None

    server.written, server.script = None, script
    return server


def made(documents, count, server, kinds="fact", **options):
    return generate(documents, count, kinds=kinds, judge=server.url, show_progress=False, **options)


def folder(files=6, each=8):
    Path("docs/more").mkdir(parents=True)
    for number in range(files):
        Path("docs", "more" * (number % 2), f"{number}.md").write_text(
            "# Ferries\n\n" + "\n\n".join(facts(each, number))
        )
    return "docs"


def test_rows_are_traceable_cover_the_documents_and_go_straight_into_score(writer):
    summary = run_json(
        "generate", folder(), "--count", 6, "--kind", "fact", "--judge", writer.url, "--out", "set.jsonl"
    )
    assert (summary["rows"], summary["documents_covered"], summary["shortfall"]) == (6, 6, None)
    assert summary["usage"]["requests"] <= 3 * 6
    rows = read_rows("set.jsonl")
    for row in rows:
        [source], [passage] = row["sources"], row["reference_contexts"]
        assert row["reference"] in source["quote"] in passage in Path(source["file"]).read_text()
    said = [
        {"id": row["id"], "response": row["reference"], "retrieved_ids": row["reference_context_ids"]} for row in rows
    ]
    found = run_json("score", "set.jsonl", "--predictions", write_rows(said), "-m", "exact_match", "-m", "mrr")
    assert [one["mean"] for one in found["metrics"].values()] == [1, 1]


def test_a_seed_repeats_and_a_larger_count_pays_only_for_its_new_rows(writer):
    options = {"kinds": ["fact", "detail"], "seed": 3}
    first = made(folder(), 11, writer, **options)
    second = made("docs", 30, writer, **options)
    assert second[:11] == first == made("docs", 11, writer, cache=False, **options)
    assert sum("question" in call.fields for call in writer.calls) == 30 + 11
    assert {row["kind"] for row in first} == {"fact", "detail"}
    assert made("docs", 11, writer, kinds=options["kinds"], seed=4) != first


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
    found = made([f"{FACT}\n\nBerth {n} lies at the north quay." for n in range(300)], 100, writer)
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
    assert made(documents, 1, writer, "multi_hop", cache=False).summary["rejected"] == {"single_hop": 2}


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


def pdf(lines):
    text = "BT /F1 11 Tf 50 700 Td 14 TL " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    resources = "/Resources << /Font << /F1 5 0 R >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R {resources} >>",
        f"<< /Length {len(text)} >>\nstream\n{text}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()


def docx(name, text):
    space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(name, "w") as archive:
        body = f'<w:document xmlns:w="{space}"><w:body><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>'
        archive.writestr("word/document.xml", body)


def test_every_format_is_read_and_what_cannot_be_is_named(writer):
    said = facts(5)
    Path("docs/.git").mkdir(parents=True)
    Path("docs/a.txt").write_text(f"Café notes\r\n\r\n{said[0]}\r\n", encoding="utf-16")
    Path("docs/b.md").write_text(f"# B\n\n```\nThe code ferry takes 1 minute to cross.\n```\n\n{said[1]}")
    Path("docs/c.HTML").write_text(f"<html><script>The js ferry takes 2 minutes to cross.</script><p>{said[2]}</p>")
    Path("docs/d.pdf").write_bytes(pdf([said[3]]))
    docx("docs/e.docx", said[4])
    broken = {"scan.pdf": pdf([]), "cut.docx": b"PK", "cut.pdf": b"%PDF-1.4 x", "logo.png": b"\x89PNG", "empty.md": b""}
    for name, content in {**broken, ".git/config.txt": b"The git ferry takes 3 minutes to cross."}.items():
        Path("docs", name).write_bytes(content)
    done = run("generate", "docs", "--count", 9, "--kind", "fact", "--judge", writer.url, "--json")
    assert sorted(row["sources"][0]["quote"] for row in read_rows("testset.jsonl")) == sorted(said)
    assert sorted(Path(one["file"]).name for one in json.loads(done.stdout)["unreadable"]) == sorted(broken)
    assert "scan.pdf is left out: it has no text; if it is a scan, run OCR on it." in done.stderr


def test_a_wrapped_sentence_is_asked_about_whole_and_quoted_as_it_stands(writer):
    text = "The very old and very slow Alder river ferry takes\n45 minutes to cross."
    [row] = made([text], 1, writer)
    assert row["sources"][0]["quote"] == text


def test_a_table_keeps_its_own_ids_and_python_objects_are_documents(writer):
    table = pd.DataFrame({"chunk_id": ["007", "b"], "text": facts(2), "source": ["a.pdf", "b.pdf"]})
    table.to_csv("chunks.csv", index=False)
    table.to_parquet("chunks.parquet")
    objects = [
        Document(facts(2)[0], id="007", metadata={"source": "a.pdf"}),
        LlamaDocument(text=facts(2)[1], id_="b", metadata={"file_name": "b.pdf"}),
    ]
    for given in ("chunks.csv", Path("chunks.parquet"), table, table.to_dict("records"), objects):
        found = sorted((*row["reference_context_ids"], row["sources"][0]["file"]) for row in made(given, 2, writer))
        assert found == [("007", "a.pdf"), ("b", "b.pdf")]
    with pytest.raises(InputError, match="row 2 repeats the id manual"):
        made([{"doc_id": "manual", "text": one} for one in facts(2)], 1, writer)
    odd = write_rows([{"key": 1, "words": FACT}])
    with pytest.raises(InputError, match=r"Its columns: key, words\. Name one with --map text=COLUMN"):
        made(odd, 1, writer)
    assert made(odd, 1, writer, column_map={"text": "words", "id": "key"})[0]["reference_context_ids"] == ["1"]


def test_a_dataset_runs_as_an_experiment_and_keeps_what_people_changed(writer):
    rows = made(folder(), 3, writer, name="ferries", style='a "sailor"')
    assert 'this person would: "a \\"sailor\\""' in writer.calls[0].prompt
    known = {
        row["user_input"]: {"answer": row["reference"], "retrieved_ids": row["reference_context_ids"]} for row in rows
    }
    client = Client()
    results = client.evaluate(
        lambda inputs: known[inputs["question"]], data="ferries", evaluators=["exact_match", "mrr"]
    )
    assert results.scores == [{"exact_match": 1, "mrr": 1}] * 3
    client.delete_examples([rows[0]["id"]])
    assert made("docs", 4, writer, name="ferries", style='a "sailor"').summary["dataset"]["examples"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.md", "--count", 1], "There is no file missing.md"),
        (["docs", "--count", 0], "--count 0 is not valid"),
        (["docs", "--count", 1, "--kind", "facts"], "Did you mean fact"),
        (["docs", "--count", 1, "--out", "set.doc"], "Cannot tell which format"),
        (["rows.jsonl", "--count", 1, "--out", "rows.jsonl"], "input"),
        (["docs", "--count", 1, "--kind", "multi_hop", "--judge", "embedded"], "Give --judge a chat model"),
    ],
)
def test_bad_input_is_refused_before_any_request(writer, arguments, message):
    folder(), write_rows([{"text": FACT}])
    judge = [] if "--judge" in arguments else ["--judge", writer.url]
    assert message in run("generate", *arguments, *judge, status=2).stderr
    assert not writer.calls


def test_an_empty_set_fails_and_a_file_that_was_not_named_is_kept(writer):
    Path("testset.jsonl").write_text("mine")
    run("generate", folder(), "--count", 1, "--judge", writer.url)
    assert (Path("testset.jsonl").read_text(), len(read_rows("testset-2.jsonl"))) == ("mine", 1)
    writer.written = {"question": "No.", "answer": "No."}
    done = run(
        "generate", "docs", "--count", 1, "--judge", writer.url, "--no-cache", "--out", "testset.jsonl", status=1
    )
    assert "nothing was written" in done.stderr and Path("testset.jsonl").read_text() == "mine"


def test_an_interrupted_run_goes_on_from_the_cache(writer):
    write = writer.script
    writer.script = lambda call: time.sleep(60 * (len(writer.calls) > 24)) or write(call)
    arguments = ("generate", folder(), "--count", 20, "--kind", "fact", "--judge", writer.url)
    process = start(*arguments)
    wait_until(lambda: len(writer.calls) > 24)
    os.kill(process.pid, signal.SIGINT)
    assert "run the same command to go on" in process.communicate()[1]
    writer.script = write
    summary = run_json(*arguments)
    assert (summary["rows"], summary["usage"]["cached"]) == (20, 24)


@pytest.mark.model
def test_the_embedded_judge_writes_what_it_can_and_says_so():
    done = run("generate", ROOT / "examples/rag_app/documents", "--count", 4, "--out", "set.jsonl")
    assert "writes only questions of the kinds fact and detail" in done.stderr
    rows = read_rows("set.jsonl")
    assert len(rows) == 4
    assert all(row["reference"].lower().strip(".") in row["reference_contexts"][0].lower() for row in rows)


@pytest.mark.vllm
def test_a_real_server_gives_a_valid_draft_of_every_kind(served_url):
    """The tests' model is too small to write sound questions, so this holds it to the form alone."""
    found = generate([FACT, "A red lighthouse stands at the Alder ferry's north quay."], 8, judge=served_url)
    assert len(found) + sum(found.summary["rejected"].values()) >= 5
    assert found.summary["rejected"].get("judge_failed", 0) <= 2


def test_an_answer_may_begin_with_no(writer):
    writer.written = {"question": "What do bicycles cost on the Alder ferry?", "answer": "no charge"}
    assert len(made(["The Alder ferry carries bicycles at no charge."], 1, writer)) == 1


def test_a_pages_menus_and_links_are_left_out(writer):
    menu = "<nav><h3>Contents</h3><p>The menu ferry takes 2 minutes to cross.</p></nav>"
    Path("a.html").write_text(f"{menu}<h1>Boats</h1><p>{FACT.replace('Alder', '<a href=/x>Alder</a>')}</p>")
    [row] = made("a.html", 2, writer)
    assert row["sources"][0]["quote"] == FACT and quoted("Title", writer.calls[0].prompt) == ["Boats"]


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


def test_two_hops_share_a_name_or_a_document(writer):
    writer.written = {"question": "No.", "answer": "No."}
    texts = ["The Alder ferry carries 40 cars in winter.", "The Orsk mill ground 40 tons of rye in winter."]
    assert made(texts, 1, writer, "multi_hop").summary["rejected"] == {}
    rows = [{"text": one, "file": "town.md"} for one in texts]
    assert made(rows, 1, writer, "multi_hop").summary["rejected"] == {"not_a_question": 2}


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        ("How many cars does the Alder ferry carry, and when?", "40 cars in winter", "single_hop"),
        ("How many cars fit on the Alder ferry, and is the Orsk mill open?", "40, and it is", "gives_answer_away"),
    ],
)
def test_each_half_of_a_multi_hop_question_must_ask_something(writer, question, answer, cause):
    writer.written = {"question": question, "answer": answer}
    texts = ["The Alder ferry carries 40 cars in winter.", "The Orsk mill ground 40 tons of rye in winter."]
    found = made([{"text": one, "file": "town.md"} for one in texts], 1, writer, "multi_hop")
    assert found.summary["rejected"] == {cause: 2}


def test_a_question_does_not_cite_its_headings(writer):
    Path("a.md").write_text(f"# Boats\n\n{'Ahoy. ' * 145}\n\n## Times\n\n{FACT}")
    writer.written = {"question": "In Boats: Times, how long does the Alder ferry take?", "answer": "45 minutes"}
    assert made("a.md", 1, writer).summary["rejected"] == {"not_standalone": 1}
