"""Which column holds which field, the other columns, and the keywords of a single row."""

import asyncio
import json
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import run, scored, write_rows

from localeval import InputError, Judge, Score, evaluate, metric
from localeval.metrics import faithfulness, token_f1


@metric(needs=["response", "extra.topic"])
def on_topic(row):
    return Score(row.extra["topic"] in row.response, columns=sorted(row.extra))


@metric(needs=["retrieved_contexts"])
def contexts(row):
    return Score(1, texts=row.retrieved_contexts)


def values(rows, name="exact_match", **options):
    return evaluate(rows, [name], show_progress=False, **options)[name]


def test_a_metric_reads_any_other_column():
    Path("rows.csv").write_text("prediction,topic,team\nThe ferry is late.,ferry,a\nNo.,bus,a\nYes.,,a\n")
    found = scored("rows.csv", on_topic)
    assert [(value, details) for value, _, details in found[:2]] == [
        (1, {"columns": ["team", "topic"]}),
        (0, {"columns": ["team", "topic"]}),
    ]
    assert found[2][1:] == ("skipped", {"reason": "the row has no extra.topic"})
    assert on_topic.score(response="A bus.", topic="bus").value == 1
    assert on_topic.score(response="A bus.", extra={"topic": "tram"}).value == 0


def test_a_named_column_is_given_even_if_it_also_holds_a_field():
    hit = metric(needs=["extra.target"])(lambda row: row.extra["target"])
    assert scored([{"response": "a", "target": 3}], hit)[0][0] == 3


def test_a_missing_other_column_is_refused_before_the_run():
    with pytest.raises(InputError, match=r"on_topic needs extra\.topic.*Did you mean topics\?"):
        scored([{"response": "a", "topics": "b"}], on_topic)
    with pytest.raises(InputError, match=r'write "extra\.topic"'):
        metric(needs=["topic"])(lambda row: 1)


@pytest.mark.parametrize("column", ["truth", "gt_answer", "GT Answer"])
def test_more_names_for_the_reference(column):
    assert values([{"response": "a", column: "a"}, {"response": "a", column: "b"}]) == [1, 0]
    assert values([{"answer": "a", column: "a"}]) == [1]


@pytest.mark.parametrize(("column", "cell"), [("answer", "a"), ("answers", ["a"]), ("gold", "a")])
def test_truth_may_hold_labels_so_any_other_reference_comes_first(column, cell):
    assert values([{"response": "a", column: cell, "truth": True}]) == [1]


def test_a_negative_index_counts_from_the_end():
    rows = [{"turns": [{"text": "q"}] * n + [{"text": "a"}], "reference": "a"} for n in range(3)]
    assert values(rows, column_map={"response": "turns.-1.text"}) == [1, 1, 1]
    with pytest.raises(InputError, match=r"nothing at turns\.-9\.text"):
        values(rows, column_map={"response": "turns.-9.text"})


@pytest.mark.parametrize("written", [list, json.dumps, lambda docs: [SimpleNamespace(**one) for one in docs]])
def test_a_key_that_no_document_has_is_refused_with_the_keys(written):
    rows = [{"docs": written([])}, {"docs": written([{"content": "One.", "url": "u"}])}]
    with pytest.raises(InputError, match=r"Did you mean content\? The keys of docs: content, url\."):
        scored(rows, contexts, column_map={"retrieved_contexts": "docs.contnet"})
    found = scored(rows, contexts, column_map={"retrieved_contexts": "docs.content"})
    assert [details["texts"] for *_, details in found] == [[], ["One."]]


def test_a_row_whose_documents_lack_the_key_is_not_scored_on_blank_text():
    rows = [{"docs": [{"content": "One."}]}, {"docs": [{"body": "Two."}]}]
    found = scored(rows, contexts, column_map={"retrieved_contexts": "docs.content"})
    assert [status for _, status, _ in found] == ["scored", "skipped"]


def test_a_blank_column_gets_a_warning_that_names_a_likelier_one():
    Path("rows.csv").write_text("response,notes,final_answer,reference\n,A long note about it,a,a\n ,,b,b\n")
    warning = run("score", "rows.csv", "-m", "exact_match").stderr
    assert "blank in all of the first 2 rows. Did you mean --map response=final_answer?" in " ".join(warning.split())
    assert "blank" not in run("score", "rows.csv", "-m", "exact_match", "--map", "response=final_answer").stderr


@pytest.mark.parametrize(("own", "theirs"), [("1", "1.0"), ("1.0", "1"), (1, "1.0")])
def test_whole_numbers_join_however_they_are_written(own, theirs):
    assert values([{"id": own, "reference": "a"}], predictions=[{"id": theirs, "response": "a"}]) == [1]


def test_ids_that_differ_only_as_text_keep_their_own_predictions():
    rows = [{"id": "1", "reference": "a"}, {"id": "1.0", "reference": "b"}]
    assert values(rows, predictions={"1.0": "b", "1": "a"}) == [1, 1]
    with pytest.raises(InputError, match="is repeated"):
        values(rows, predictions={"1": "a"})


def test_a_stored_run_scores_as_its_input_did():
    write_rows([{"response": "a", "reference": '["a","b"]'}])
    Path("rows.csv").write_text('response,reference\na,"[""a"",""b""]"\n')
    for file, expected in (("rows.jsonl", [0]), ("rows.csv", [1])):
        assert values(file, experiment_name="first") == expected
        assert values("run:first", experiment_name="second") == expected
        assert values("run:second") == expected


def test_a_run_stored_before_rows_recorded_their_kind_scores_as_its_input_did():
    write_rows([{"response": "a", "reference": '["a","b"]'}])
    Path("rows.csv").write_text('response,reference\na,"[""a"",""b""]"\n')
    for file in ("rows.jsonl", "rows.csv"):
        values(file, experiment_name=file)
    database = sqlite3.connect("home/runs.sqlite")
    database.executescript("DROP TABLE labels; DROP INDEX scores_by_value; DROP INDEX rows_by_diagnosis")
    database.executescript("DROP TABLE starts; ALTER TABLE rows DROP COLUMN flat; PRAGMA user_version = 2")
    database.close()
    assert (values("run:rows.jsonl"), values("run:rows.csv")) == ([0], [1])


def test_an_unknown_keyword_is_an_error_unless_ragas_takes_it():
    with pytest.raises(TypeError, match="'banana'"):
        token_f1.score(response="a", reference="a", cache=False, banana=1)
    with pytest.raises(InputError, match=r"Did you mean user_input\?"):
        asyncio.run(token_f1.ascore(response="a", reference="a", user_inptu="q"))
    assert token_f1.score(question="q", response="a", ground_truth="a", reference_contexts=["c"]).value == 1


def test_one_row_without_the_cache_stores_no_text(server):
    judged = faithfulness(llm=Judge(server.url))
    row = {"response": "The gate is green.", "retrieved_contexts": ["The gate is green. It is old."]}
    assert judged.score(**row, cache=False).value == 1
    sent = len(server.calls)
    assert asyncio.run(judged.ascore(**row, cache=False)).value == 1
    assert judged.single_turn_score(row, cache=False) == 1
    assert len(server.calls) == 3 * sent > 0
    assert not Path("home/cache.sqlite").exists()
    judged.score(**row)
    assert Path("home/cache.sqlite").exists()
