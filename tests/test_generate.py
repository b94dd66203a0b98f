"""Test sets from documents: what is read, what is written, and what it costs."""

import json
import os
import signal
import time
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from ferries import FACT, TWO_HOPS, facts, made
from helpers import ROOT, read_rows, run, run_json, start, wait_until, write_rows
from langchain_core.documents import Document
from llama_index.core import Document as LlamaDocument
from standin import quoted

from localeval import Client, InputError, generate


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


@pytest.mark.parametrize(("key", "said"), [("chunk_id", "the column chunk_id."), ("key", "row numbers, since")])
def test_the_command_says_where_the_ids_come_from_and_to_review_the_rows(writer, key, said):
    table = write_rows([{key: number, "text": one} for number, one in enumerate(facts(2))])
    done = run("generate", table, "--count", "1", "--judge", writer.url)
    assert f"take their ids from {said}" in done.stderr
    assert "Documents read: 1. Passages in them: 2." in done.stderr
    assert "Review the rows before you gate on them" in done.stdout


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
@pytest.mark.parametrize("kind", ["fact", "detail", "multi_hop", "unanswerable"])
def test_a_real_server_gives_a_valid_draft_of_every_kind(served_url, kind):
    """The tests' model is too small to write sound questions, so this holds it to the form alone."""
    found = generate([{"text": one, "file": "town.md"} for one in TWO_HOPS], 2, kinds=kind, judge=served_url)
    assert len(found) + sum(found.summary["rejected"].values()) >= 1
    assert "judge_failed" not in found.summary["rejected"]


def test_a_pages_menus_and_links_are_left_out(writer):
    menu = "<nav><h3>Contents</h3><p>The menu ferry takes 2 minutes to cross.</p></nav>"
    Path("a.html").write_text(f"{menu}<h1>Boats</h1><p>{FACT.replace('Alder', '<a href=/x>Alder</a>')}</p>")
    [row] = made("a.html", 2, writer)
    assert row["sources"][0]["quote"] == FACT and quoted("Title", writer.calls[0].prompt) == ["Boats"]
