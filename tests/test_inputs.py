"""Every kind of input gives the same rows."""

import gzip
import json
import subprocess
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from helpers import COMMAND, read_rows, run, run_json, scored, write_rows
from hypothesis import given
from hypothesis import strategies as st

from localeval import InputError, Score, evaluate, metric

ROWS = [
    {"id": "a", "question": "Which?", "prediction": "007", "ground_truth": "007"},
    {"id": "b", "question": "Café?", "prediction": "NA", "ground_truth": "None"},
    {"id": "c", "question": "How?", "prediction": "1.10", "ground_truth": "=1+1"},
]
EXPECTED = [list(row.values()) for row in ROWS]
FRAME = pd.DataFrame(ROWS)
TABLE = pa.Table.from_pylist(ROWS)


@metric(needs=["response"])
def fields(row):
    return Score(1, fields=[row.id, row.user_input, row.response, row.reference])


def read(data, **options):
    return [details.get("fields") for *_, details in scored(data, fields, **options)]


def shards(folder, suffix=".jsonl"):
    Path(folder).mkdir(parents=True)
    for number, row in zip((1, 2, 10), ROWS, strict=True):
        write_rows([row], f"{folder}/part-{number}{suffix}")
    Path(folder, "README.md").write_text("Not rows.")


def text(make):
    return lambda name: Path(name).write_text(make)


FILES = {
    "rows.json": text(json.dumps(ROWS, indent=2)),
    "wrapped.json": text(json.dumps({"version": 1, "tags": ["x"], "data": ROWS, "count": 3})),
    "by-id.json": text(json.dumps({row["id"]: {key: row[key] for key in list(row)[1:]} for row in ROWS})),
    "columns.json": text(json.dumps(FRAME.to_dict("list"))),
    "pandas.json": FRAME.to_json,
    "split.json": lambda name: FRAME.to_json(name, orient="split"),
    "lines.json": lambda name: write_rows(ROWS, name),
    "array.jsonl": text(json.dumps(ROWS)),
    "pretty.jsonl": text("\n".join(json.dumps(row, indent=2) for row in ROWS)),
    "rows.jsonl.gz": lambda name: Path(name).write_bytes(
        gzip.compress(FRAME.to_json(orient="records", lines=True).encode())
    ),
    "rows.csv.gz": FRAME.to_csv,
    "rows.TSV": lambda name: FRAME.to_csv(name, sep="\t", index=False),
    "rows.parquet": FRAME.to_parquet,
    "rows.arrow": lambda name: pyarrow.feather.write_feather(TABLE, name),
    "rows.xlsx": lambda name: FRAME.to_excel(name, index=False, engine="openpyxl"),
    "folder": shards,
    "saved": lambda name: datasets.Dataset.from_list(ROWS).save_to_disk(name, num_shards=2),
}


@pytest.mark.parametrize("name", FILES)
def test_files(name):
    FILES[name](name)
    assert read(name) == EXPECTED


@pytest.mark.parametrize("name", ["rows.json", "lines.json", "rows.csv.gz", "rows.parquet", "rows.xlsx"])
def test_standard_input(name):
    FILES[name](name)
    command = [*COMMAND, "score", "-", "-m", "exact_match", "--out", "out.jsonl"]
    subprocess.run(command, input=Path(name).read_bytes(), check=True, capture_output=True)
    assert [(row["prediction"], row["exact_match"]) for row in read_rows("out.jsonl")] == [
        ("007", 1),
        ("NA", 0),
        ("1.10", 0),
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: iter(ROWS),
        lambda: FRAME,
        lambda: FRAME.set_index("id"),
        lambda: FRAME.to_dict("list"),
        lambda: datasets.Dataset.from_list(ROWS[::-1]).select([2, 1, 0]).with_format("numpy"),
        lambda: datasets.Dataset.from_list(ROWS).to_iterable_dataset(),
        lambda: datasets.DatasetDict(test=datasets.Dataset.from_list(ROWS)),
    ],
)
def test_python_objects(make):
    assert read(make()) == EXPECTED


def test_a_glob():
    shards("parts")
    assert read("parts/*.jsonl") == EXPECTED


def test_splits_and_sheets_are_never_mixed():
    both = datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS[:1]), test=datasets.Dataset.from_list(ROWS))
    both.save_to_disk("saved")
    shards("plain/test")
    write_rows(ROWS[:1], "plain/train.jsonl")
    Path("both.json").write_text(json.dumps({"train": ROWS[:1], "test": ROWS}))
    with pd.ExcelWriter("both.xlsx", engine="openpyxl") as book:
        FRAME[:1].to_excel(book, sheet_name="train")
        FRAME.to_excel(book, sheet_name="test")
    for data in (both, "saved", "plain", "both.json", "both.xlsx"):
        with pytest.raises(InputError, match="--split"):
            read(data)
        assert read(data, split="test") == EXPECTED


def test_a_dataset_repository_is_streamed_by_config_and_split(monkeypatch, tmp_path):
    """A local repository stands for the hub: `datasets` resolves both by the same code."""
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "datasets"))
    Path("repo").mkdir()
    configs = {"small": {"test": ROWS[:1]}, "full": {"train": ROWS[:2], "test": ROWS}}
    listed = []
    for config, splits in configs.items():
        for split, rows in splits.items():
            pq.write_table(pa.Table.from_pylist(rows), f"repo/{config}-{split}.parquet")
        listed.append(
            {"config_name": config, "data_files": [{"split": s, "path": f"{config}-{s}.parquet"} for s in splits]}
        )
    Path("repo/README.md").write_text(f"---\nconfigs: {json.dumps(listed)}\n---\n")
    command = ["score", "hf:repo", "-m", "exact_match"]
    assert run_json(*command, "--config", "full", "--split", "test")["rows"] == 3
    with pytest.raises(InputError, match="train, test"):
        read("hf:repo", config="full")
    with pytest.raises(InputError, match="--config"):
        read("hf:repo")
    assert not list(tmp_path.glob("datasets/**/*.arrow"))


def test_workbook_cells_read_as_they_are_shown():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the run"])
    sheet = book.create_sheet("rows")
    for row in (
        ["Results"],
        [],
        ["id", "response"],
        [1, 7],
        [2, 1.1],
        [3, 0.5],
        [4, 1813.0],
        [5, True],
        [6],
        [7, 0.1 + 0.2],
    ):
        sheet.append(row)
    sheet["B4"].number_format, sheet["B5"].number_format, sheet["B6"].number_format = "000", "0.00", "0%"
    book.save("rows.xlsx")
    assert [row[2] for row in read("rows.xlsx")] == ["007", "1.10", "50%", "1813", "true", "", "0.3"]


def workbook(rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("rows.xlsx")
    return "rows.xlsx"


def test_a_merged_cell_gives_its_value_to_each_row():
    rows = [["id", "response", "reference"], [1, "a", "x"], [2, None, "y"], [3, "b", "z"], [], [4, "N/A"], [5, "", "w"]]
    assert read(workbook(rows, "B2:B3", "A4:A5", "B4:B5", "C4:C5", "B6:C6")) == [
        ["1", None, "a", "x"],
        ["2", None, "a", "y"],
        ["3", None, "b", "z"],
        ["4", None, "N/A", None],
        ["5", None, "", "w"],
    ]


@pytest.mark.parametrize(
    ("above", "merged"),
    [
        (["Input", None, "Output"], ["A1:B1", "C1:D1"]),
        (["Input", None, None, "Output"], ["A1:C1"]),
        (["id", "Input", "Output"], ["A1:A2", "C1:D1"]),
        (["Results"], ["A1:D1"]),
    ],
)
def test_merged_headings_above_the_header_are_skipped(above, merged):
    assert read(workbook([above, list(ROWS[0]), *EXPECTED], *merged)) == EXPECTED


def test_a_titled_table_may_start_in_column_b():
    rows = [[None, "Results"], [None, "id", "response"], [None, 1, "a"]]
    assert read(workbook(rows)) == [["1", None, "a", None]]


@given(st.lists(st.text(max_size=20), min_size=1, max_size=6), st.integers(65400, 65540), st.sampled_from([None, 1]))
def test_json_reads_alike_wherever_its_blocks_end(texts, padding, indent):
    rows = [{"id": 12345.5, "response": text} for text in texts]
    Path("rows.json").write_text(" " * padding + json.dumps(rows, indent=indent))
    assert [(row[0], row[2]) for row in read("rows.json")] == [("12345.5", text) for text in texts]


def test_nested_fields():
    rows = [{"out": {"choices": [{"text": "a"}, {"text": "b"}]}, "gold": '{"short": "c"}'}]
    assert read(rows, column_map={"response": "out.choices.1.text", "reference": "gold.short"})[0][2:] == ["b", "c"]
    with pytest.raises(InputError, match=r"nothing at out\.choice"):
        read(rows, column_map={"response": "out.choice"})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("rows.json", b'[\n{"response": "a"},\n{"response" "b"}]', "rows.json, line 3: not valid JSON"),
        ("rows.json", b'[{"response": "a"}', "the file ends"),
        ("rows.json", b"[]", "has no rows"),
        ("rows.parquet", b"PAR1 and no more", "Cannot read rows.parquet"),
        ("rows.parquet", b"id,response", "is not Parquet"),
        ("rows.xlsx", b"PK\x03\x04 and no more", "Cannot read rows.xlsx"),
        ("rows.xlsx", b"\xd0\xcf\x11\xe0", "old or password-protected"),
        ("rows.jsonl.gz", gzip.compress(b'{"response": "a"}\n' * 99)[:-20], "Check that it is whole"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_damaged_file_gets_one_message(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(name)


def test_a_wrong_path_suggests_the_right_one():
    write_rows(ROWS)
    assert "Did you mean rows.jsonl?" in run("score", "rows.jsnol", status=2).stderr
    run("score", "~nobody-here/rows.jsonl", status=2)
    run("score", "rows.jsonl", "--out", "x" * 300 + ".csv", status=2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"response": "x" * 5_000_001}, "5,000,000 characters in a field"),
        ({"response": "x", "contexts": ["c"] * 1001}, "1,000 items in a list"),
        ({"response": "x", "deep": json.loads("[" * 51 + "]" * 51)}, "50 levels of nesting"),
    ],
    ids=["field", "list", "nesting"],
)
def test_limits(row, message):
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read(write_rows([row]))


@pytest.mark.parametrize("opening", ['{"response": "', '[{"response": "', 'id,response\n1,"'])
def test_an_endless_row_is_refused_without_being_read(opening):
    process = subprocess.Popen(
        [*COMMAND, "score", "-", "-m", "exact_match"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )
    with pytest.raises(BrokenPipeError):
        process.stdin.write(opening.encode())
        for _ in range(100):
            process.stdin.write(b"x" * 1_000_000)
    assert process.wait() == 2
    assert b"20,000,000 characters in a row" in process.stderr.read()


def test_strict_stops_at_the_first_broken_row():
    Path("rows.jsonl").write_text('{"response": "a", "reference": "a"}\n' * 1500 + "{oops\n")
    assert run_json("score", "rows.jsonl", "-m", "exact_match")["failed_rows"] == 1
    assert (
        "rows.jsonl, line 1501: not valid JSON"
        in run("score", "rows.jsonl", "-m", "exact_match", "--strict", status=2).stderr
    )


def test_a_sample_is_repeatable_in_order_and_spread_over_the_input():
    rows = [{"id": n, "response": "x"} for n in range(3000)]
    pd.DataFrame(rows).to_parquet("rows.parquet")

    def picked(data, **options):
        return [int(row[0]) for row in read(data, **options)]

    first = picked(rows, sample=200, seed=1)
    assert first == sorted(set(first)) == picked("rows.parquet", sample=200, seed=1) != picked(rows, sample=200, seed=2)
    assert len(first) == 200
    assert 70 < sum(n >= 1500 for n in first) < 130
    assert picked(rows, sample=50, limit=5) == [0, 1, 2, 3, 4]


def test_group_by():
    rows = [
        {"response": said, "reference": "x", "meta": {"kind": kind}} for said, kind in ("xa", "ya", "xb", ("x", None))
    ]
    summary = run_json("score", write_rows(rows), "-m", "exact_match", "--group-by", "meta.kind")
    found = {
        name: (group["rows"], group["metrics"]["exact_match"]["mean"]) for name, group in summary["groups"].items()
    }
    assert found == {"a": (2, 0.5), "b": (1, 1), "(blank)": (1, 1)}
    assert summary["groups"]["a"]["metrics"]["exact_match"]["ci"] == pytest.approx([0.0945, 0.9055], abs=1e-4)
    assert list(run_json("show", summary["run"], "--group-by", "response")["groups"]) == ["x", "y"]
    assert "no column topic" in run("score", "rows.jsonl", "-m", "exact_match", "--group-by", "topic", status=2).stderr


@pytest.mark.parametrize(
    "document",
    [{"config": {"prompt": "x"}, "results": ROWS}, {"prompt": "x", "results": ROWS}, {"questions": ROWS}],
)
def test_metadata_beside_a_list_of_rows_is_not_a_row(document):
    Path("rows.json").write_text(json.dumps(document))
    assert read("rows.json") == EXPECTED


def test_text_files_in_a_repository_stay_text_and_are_not_overwritten():
    Path("repo").mkdir()
    FRAME.to_csv("repo/test.csv", index=False)
    assert read("hf:repo") == EXPECTED
    assert "is the input" in run("score", "hf:repo", "-m", "exact_match", "--out", "repo/test.csv", status=2).stderr


def test_typed_answers_read_as_their_authors_mean_them():
    frame = pd.DataFrame({"response": ["x", "x"], "reference": [1969, None]})
    labels = datasets.Dataset.from_dict({"response": ["x", "x"], "reference": ["yes", "no"]}).class_encode_column(
        "reference"
    )
    pq.write_table(pa.table({"response": ["x"], "reference": pa.array([1.1], pa.float32())}), "rows.parquet")
    assert [[row[3] for row in read(data)] for data in (frame, labels, "rows.parquet")] == [
        ["1969", None],
        ["yes", "no"],
        ["1.1"],
    ]
    assert evaluate(labels, ["exact_match"]).to_dataset()["reference"] == [1, 0]


def test_a_json_number_is_written_out_as_it_came():
    Path("rows.jsonl").write_text('{"response": 1.10, "reference": "1.10"}')
    for out in ("out.jsonl", "out.csv"):
        run("score", "rows.jsonl", "-m", "exact_match", "--out", out)
        assert "1.10," in Path(out).read_text().splitlines()[-1][:20]
    for out, load in (("out.xlsx", pd.read_excel), ("out.parquet", pd.read_parquet)):
        run("score", "rows.jsonl", "-m", "exact_match", "--out", out)
        assert load(out)["response"][0] == 1.1
