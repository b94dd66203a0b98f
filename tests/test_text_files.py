"""JSONL and CSV as people save them."""

import csv
import io
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import run, scored
from hypothesis import given
from hypothesis import strategies as st

from localeval import InputError, Score, evaluate, metric


@metric(needs=["response"])
def fields(row):
    return Score(
        1, response=row.response, references=row.references, question=row.user_input, contexts=row.retrieved_contexts
    )


def read(content, name, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [details for *_, details in scored(name, fields, **options)]


CSV = 'question,response,reference\nCafé?,"a, b\nc",007\nHow?,NA,1.10\n'
EXPECTED = [
    {"response": "a, b\nc", "references": ["007"], "question": "Café?", "contexts": None},
    {"response": "NA", "references": ["1.10"], "question": "How?", "contexts": None},
]


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("utf-16-be"),
        CSV.encode("cp1252"),
        'question;response;reference\r\nCafé?;"a, b\nc";007\r\nHow?;NA;1.10\r\n',
        'sep=|\nquestion|response|reference\nCafé?|"a, b\nc"|007\nHow?|NA|1.10',
        f"Question\nResults, March,,\n,,\n\n{CSV}\n,,\n",
        f"Prompt:,v2,Date:,2026-01-01\n{CSV}",
        f"Model,small\nDate,2026-01-01\nInput,,Output\n{CSV}",
        CSV.replace("question,response,reference", "Question:,Response:,Reference:"),
        'question,response,reference\rCafé?,"a, b\nc",007\rHow?,NA,1.10\r',
        f"```csv\n{CSV}```\n",
        CSV.replace("question,response,reference", " Question ,RESPONSE,Ground Truth,"),
        'question, response, reference\nCafé?, "a, b\nc", 007\nHow?, NA, 1.10\n',
    ],
)
def test_csv_variants_read_alike(content):
    assert read(content, "rows.csv") == EXPECTED


@given(
    st.lists(st.text(st.sampled_from('ab ,;"\n\t\\é中'), max_size=12), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_any_text_survives_csv(texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([["id", "response"], *enumerate(texts)])
    assert [row["response"] for row in read(file.getvalue(), "rows.csv")] == texts


def test_json_numbers_and_booleans_are_read_as_written():
    content = '\ufeff{"response": 1.10}\r\n\r\n{"response": true}\n{"response": 0}\n{"response": "\\ud83d"}'
    assert [row["response"] for row in read(content, "rows.jsonl")] == ["1.10", "true", "0", "\ufffd"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.jsonl", '{"response": "a"}\n\n{"response": \n{"response": "b"}\n', "rows.jsonl, line 3: not valid JSON"),
        ("rows.jsonl", '{"response": "a"}\n[1]\n{"response": "b"}\n', "line 2: not a JSON object"),
        (
            "rows.jsonl",
            '{"response": "a"}\n{"response": ["x", "y"]}\n{"response": "b"}\n',
            "line 2: response holds a list",
        ),
        ("rows.csv", "id,response\n1,a\n2,x,y\n3,b\n", "rows.csv, line 3: 3 cells"),
        ("rows.csv", 'id,response\n1,a\n2,"x\n3,b\n', "line 3: a stray or unclosed quote"),
    ],
)
def test_a_broken_row_fails_alone_with_its_line(name, content, message):
    first, broken, last = read(content, name)
    assert (first["response"], last["response"]) == ("a", "b")
    assert message in broken["reason"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.jsonl", "", "has no rows"),
        ("rows.csv", "question,response\n", "has no rows"),
        ("rows.csv", "response,response\na,b\n", "appears 2 times"),
        ("rows.csv", b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR" + bytes(range(256)), "not a text file"),
        ("rows.csv", "id,response\n1,Москва\n".encode("cp1251"), "--encoding"),
        ("rows.csv", ("id,response\n" + "1,Paris\n" * 50 + "2,Αθήνα\n").encode("cp1253"), "--encoding"),
        ("rows.csv", "id,response\n1,crème brûlée\n".encode("cp1252") + "2,café\n".encode(), "neither UTF-8 nor"),
        ("rows.csv", "Frage,Antwort,Soll\nq1,a,a\nq2,output,target\nq3,c,d\n", "Its columns: Frage, Antwort, Soll"),
        ("rows.csv", ",Antwort,Soll\n0,output,target\n1,c,d\n", "Its columns: column_1, Antwort, Soll"),
        ("rows.csv", "Frage,Antwort,\nq1,output,note\nq2,c,note\n", "Its columns: Frage, Antwort"),
        ("rows.jsonl", json.dumps({"prediction": "a", "model_answer": "b"}), "--map response=prediction or"),
        ("rows.jsonl", '{"response": "a", "x": ' + "[" * 100_000, "levels of nesting"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_is_refused(name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.jsonl", '```json\n// exported on Monday\n{"response": "a"}\n```\n'),
        ("rows.json", '```json\n[{"response": "a"},] // one row\n```\n'),
        ("rows.csv", "id,response,code\n1,a,x\0\n"),
    ],
)
def test_fences_comments_and_padding_are_skipped(name, content):
    assert [row["response"] for row in read(content, name)] == ["a"]


def test_encoding_option():
    Path("rows.csv").write_bytes("response,reference\nМосква,Москва\n".encode("cp1251"))
    run("score", "rows.csv", "--encoding", "cp1251", "-m", "exact_match", "--out", "out.jsonl")
    assert '"response": "Москва"' in Path("out.jsonl").read_text(encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("padding", [0, 65_517, 65_518, 65_519, 200_000])
def test_the_encoding_is_found_wherever_the_first_accent_is(encoding, padding):
    content = f"id,response\r\n1,{'x' * padding}\r\n2,é"
    assert read(content.encode(encoding), "rows.csv")[1]["response"] == "é"


def test_a_damaged_byte_fails_its_row_and_changes_no_other():
    first, broken = read("id,response\n1,Café\n".encode() + b"2,\xff\n", "rows.csv")
    assert first["response"] == "Café"
    assert "line 3: not valid UTF-8" in broken["reason"]


def test_notices_name_the_skipped_lines_and_a_guessed_encoding():
    Path("rows.csv").write_text(f"Results\n\nPrompt:,v2\n{CSV}", encoding="cp1252")
    notices = run("score", "rows.csv", "-m", "exact_match").stderr
    assert notices.count("rows.csv, line 4 is the header. Skipped above it: 1 (Results), 3 (Prompt: v2).") == 1
    assert "read as Windows-1252. If 'Café' is wrong" in notices


@pytest.mark.parametrize(
    ("content", "responses"),
    [
        (",response\n0,a\n1,b\n", ["a", "b"]),
        ("response\nYes, a\nNo, b\n", ["Yes, a", "No, b"]),
        ("question,response,\nq,a,note\nq,b,note\n", ["a", "b"]),
        ("question,response\ninput,output\nq,b\n", ["output", "b"]),
        ("Output\nid,response\n1,\n2,\n3,\n4,\n", [""] * 4),
        ("response;Cost, EUR\na;1,5\n", ["a"]),
        ("response\tcontexts\na\t['x', 'y', 'z']\n", ["a"]),
        (b"Evaluation results, March\nresponse,reference\na,a\n", ["a"]),
        (b"# exported by a tool, 2026-01-01, nightly\nquestion,response,reference\nq,a,a\n", ["a"]),
        (b"No:,Topic,question,response,reference\n1,t,q,a,a\n2,t,r,b,b\n", ["a", "b"]),
    ],
)
def test_the_header_and_separator_of_awkward_tables(content, responses):
    assert [row["response"] for row in read(content, "rows.csv")] == responses


@pytest.mark.parametrize(
    ("cell", "references"),
    [
        ('[ "Paris", "Lutetia" ]', ["Paris", "Lutetia"]),
        (' [\n  "Paris",\n  "Lutetia",\n]', ["Paris", "Lutetia"]),
        ("('Alice', 'Bob')", ["('Alice', 'Bob')"]),
        ("array(['Paris', 'Lutetia'], dtype=object)", ["Paris", "Lutetia"]),
        ("['Paris', nan]", ["Paris"]),
        ('["one", 1.10]', ["one", "1.10"]),
        *((text, [text]) for text in ("[1, 2]", "[]", "('a', 1)", '[{"text": "f"}]', "[sic] it's so", "(a)")),
    ],
)
def test_a_reference_cell_is_a_list_only_if_it_lists_texts(cell, references):
    file = io.StringIO()
    csv.writer(file).writerows([["response", "reference"], ["a", cell]])
    assert read(file.getvalue(), "rows.csv")[0]["references"] == references


@pytest.mark.parametrize(
    "cell", ["['One.', nan]", "['One.' nan]", "('One.', nan)", '["One.", NaN]', "['One.', <NA>]", ["One.", None]]
)
def test_a_missing_context_is_blank_however_it_is_printed(cell):
    assert scored([{"response": "a", "contexts": cell}], fields)[0][2]["contexts"] == ["One.", ""]


def test_answer_is_assigned_by_the_other_columns():
    assert scored([{"answer": "a", "ground_truth": "b"}], fields)[0][2]["response"] == "a"
    assert scored([{"answer": "a", "prediction": "b"}], fields)[0][2]["references"] == ["a"]
    with pytest.raises(InputError, match="--map response=answer or --map reference=answer"):
        evaluate([{"question": "q", "answer": "a"}], ["answer_correctness"])


def test_quotes_in_unquoted_tsv_swallow_no_rows():
    content = 'response\treference\n"Hello\tx\nb\tx\n5 inch"\tx\n'
    assert [row["response"] for row in read(content, "rows.tsv")] == ['"Hello', "b", '5 inch"']


def test_guessed_columns_neither_override_nor_break_a_row():
    row = {"response": "a", "reference": '["x", "y"]', "answers": ["z"], "context": {"user": 1}, "input": ["hi", "ho"]}
    assert scored([row], fields)[0][2] == {
        "response": "a",
        "references": ['["x", "y"]'],
        "question": None,
        "contexts": None,
    }


@pytest.mark.parametrize(
    "cell",
    [
        """["it's", "b\\nc"]""",
        """["it's", 'b\\nc']""",
        """["it's"\n 'b\\nc']""",
        """array(["it's", 'b\\nc'], dtype=object)""",
        """[{'page_content': "it's", 'metadata': {'n': None}}, {'text': 'b\\nc'}]""",
        """[Document(metadata={'n': 1}, page_content="it's"), Document(page_content='b\\nc')]""",
        """("it's", 'b\\nc')""",
        """[(Document(page_content="it's"), 0.9), (Document(page_content='b\\nc'), np.float32(0.5))]""",
        """[["it's", 0.9], [{"page_content": "b\\nc"}, 1]]""",
        """[np.str_("it's"), np.str_('b\\nc')]""",
        ["it's", {"text": "b\nc"}],
        [(SimpleNamespace(page_content="it's"), 0.9), (0.5, "b\nc")],
    ],
)
def test_contexts_in_any_form(cell):
    assert scored([{"response": "a", "contexts": cell}], fields)[0][2]["contexts"] == ["it's", "b\nc"]


@pytest.mark.parametrize(
    "cell", ["One passage.", "[1] Smith et al.", "[2019]", "('Tis so)", "(1, 2)", '("Quoted")', '{"status": "ok"}']
)
def test_one_string_is_one_context(cell):
    assert scored([{"response": "a", "contexts": cell}], fields)[0][2]["contexts"] == [cell]


def test_a_list_that_numpy_abridged_is_not_taken_for_the_whole():
    rows = [
        {"response": "a", "retrieved_contexts": "['a' 'b' ... 'y' 'z']"},
        {"response": "a", "retrieved_contexts": "[]"},
    ]
    abridged, empty = (details for *_, details in scored(rows, fields))
    assert "cut short" in abridged["reason"]
    assert empty["contexts"] == []


def test_windows_1252_that_is_partly_valid_utf_8():
    texts = ["“CAFÉ”", "5 m³s", "Müller’s"]
    content = "id,response\n" + "".join(f"1,{text}\n" for text in texts)
    assert [row["response"] for row in read(content.encode("cp1252"), "rows.csv")] == texts


def test_layouts_of_well_known_datasets():
    hotpot = {
        "prediction": "a",
        "answer": {"value": "x", "aliases": ["x", "y"]},
        "context": {"sentences": [["A.", "B."], ["C."]]},
    }
    [(_, _, found)] = scored([hotpot], fields)
    assert (found["references"], found["contexts"]) == (["x", "y"], ["A. B.", "C."])
    for passages in ({"is_selected": [0, 1], "passage_text": ["p", "q"]}, "[{'text': 'p'}\n {'text': 'q'}]"):
        assert scored([{"response": "a", "passages": passages}], fields)[0][2]["contexts"] == ["p", "q"]


def test_a_guessed_column_that_is_only_sometimes_text_fails_no_row():
    rows = [{"response": "a", "prompt": ["hi"]}, {"response": "a", "prompt": ["be nice", "hi"]}]
    assert [details["question"] for *_, details in scored(rows, fields)] == ["hi", None]


def test_a_nameless_column_takes_a_free_name():
    Path("rows.csv").write_text(",response,column_1\n0,a,b\n")
    assert list(evaluate("rows.csv", [fields]).to_pandas().iloc[0])[:3] == ["0", "a", "b"]
