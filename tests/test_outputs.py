"""What `--out` writes, and cleaning up."""

import datetime
import json
import resource
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import STATEMENTS_ONLY, numbered_rows, read_rows, run, run_json, write_rows

from localeval import evaluate

ROWS = [
    {"id": 1, "response": "007", "reference": "007", "tags": ["a"]},
    {"id": 2, "response": "é\n,", "reference": None},
]
READERS = {
    "out.csv": lambda name: pd.read_csv(name, dtype={"response": str}),
    "out.tsv": lambda name: pd.read_csv(name, dtype={"response": str}, sep="\t"),
    "out.parquet": pd.read_parquet,
    "out.xlsx": lambda name: pd.read_excel(name, dtype={"response": str}),
    "deep/folder": lambda name: datasets.load_from_disk(name).to_pandas(),
}


def score(rows, out, **options):
    return run("score", write_rows(rows), "-m", "exact_match", "--out", out, **options)


@pytest.mark.parametrize("name", READERS)
def test_every_format_holds_the_rows_and_their_scores(name):
    score(ROWS[:1], name)
    score(ROWS, name)
    frame = READERS[name](name)
    assert list(frame.columns) == [*ROWS[0], "exact_match", "exact_match_status", "exact_match_details"]
    assert list(frame["response"]) == ["007", "é\n,"]
    assert list(frame["exact_match"].fillna(-1)) == [1, -1]
    assert json.loads(frame["exact_match_details"][1]) == {"reason": "the row has no reference"}


def test_declared_types_survive():
    moment = datetime.datetime(2024, 5, 1, 12, 30, tzinfo=datetime.UTC)
    table = pa.table(
        {
            "response": ["a", "b"],
            "reference": ["a", "a"],
            "small": pa.array([1, None], pa.int8()),
            "at": [moment, None],
            "day": [moment.date(), None],
            "took": [datetime.timedelta(seconds=1.5), None],
            "price": [Decimal("1.10"), None],
            "files": [[{"bytes": b"\xff\x00", "path": "x"}], []],
            "counts": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
        }
    )
    pq.write_table(table, "rows.parquet")
    run("score", "rows.parquet", "-m", "exact_match", "--out", "out.parquet")
    assert pq.read_table("out.parquet").select(table.column_names).equals(pq.read_table("rows.parquet"))
    assert evaluate("rows.parquet", ["exact_match"]).to_pandas()["at"][0] == moment


def test_to_dataset_keeps_the_features():
    dataset = datasets.Dataset.from_dict({"answer": ["x", "y"], "ground_truth": ["x", "x"], "kind": ["p", "q"]})
    dataset = dataset.class_encode_column("kind")
    found = evaluate(dataset, ["exact_match"]).to_dataset()
    assert (found["answer"], found["exact_match"]) == (["x", "y"], [1, 0])
    assert found.features["kind"] == dataset.features["kind"]


def test_columns_that_change_type_or_turn_up_late_lose_nothing():
    rows = [{"response": "a", "reference": "a", "n": 1, "mixed": 1, "empty": {}}] * 10_001
    rows.append({"response": "a", "reference": "a", "n": 0.5, "mixed": "x", "late": {"k": [1]}})
    score(rows, "out.parquet")
    first, *_, last = pq.read_table("out.parquet").to_pylist()
    assert (first["n"], first["mixed"], first["empty"], first["late"]) == (1, "1", "{}", None)
    assert (last["n"], last["mixed"], last["late"]) == (0.5, "x", {"k": [1]})


@pytest.mark.parametrize(
    "nest", [lambda keyed: keyed, lambda keyed: {"hits": [keyed]}, lambda keyed: [{"a": keyed}]], ids=range(3)
)
def test_objects_whose_keys_differ_by_row_are_written_as_json_text(nest):
    wide = {f"key{n}": n for n in range(200)}
    rows = [{"response": "a", "reference": "a", "scores": nest({f"doc{n}": 1}), "wide": wide} for n in range(500)]
    last = evaluate(rows, ["exact_match"], show_progress=False).to_dataset()[-1]
    assert (json.loads(last["scores"]), last["wide"]) == (nest({"doc499": 1}), wide)


def test_a_workbook_refuses_more_columns_than_a_sheet_holds():
    row = {"response": "a", "reference": "a"} | dict.fromkeys(map(str, range(16_384)), 1)
    assert "16,384 columns" in score([row], "out.xlsx", status=2).stderr


@pytest.mark.parametrize(
    ("data", "out", "status"),
    [
        ("shards", "shards/scored.jsonl", 2),
        ("shards", "shards/new/scored", 2),
        ("shards/*.jsonl", "shards/scored.jsonl", 2),
        ("**/*.jsonl", "other/scored.jsonl", 2),
        ("shards/part-*.jsonl", "shards/scored.jsonl", 0),
        ("shards", "shards/_scored.jsonl", 0),
    ],
)
def test_out_is_refused_where_the_same_input_would_read_it(data, out, status):
    Path("shards").mkdir()
    write_rows(ROWS, "shards/part-1.jsonl")
    done = run("score", data, "-m", "exact_match", "--out", out, status=status)
    assert ("would be read as part of the input" in done.stderr) == bool(status) != Path(out).exists()


def test_export_is_refused_into_the_folder_that_the_run_read():
    Path("shards").mkdir()
    write_rows(ROWS, "shards/part-1.jsonl")
    evaluate("shards", ["exact_match"], name="night")
    assert "would be read" in run("export", "night", "--out", "shards/scored.csv", status=2).stderr


def test_a_workbook_keeps_text_as_text_and_whole():
    texts = ["=1+1", "@SUM(A1)", "https://example.org", "a\x1b[0m", "<r>a&b</r>", "x" * 40_000]
    score([{"response": text, "reference": "x", "big": 2**60} for text in texts], "out.xlsx")
    header, *rows = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    assert [cell.value for cell in header[:4]] == ["response", "response (2)", "reference", "big"]
    assert {row[0].data_type for row in rows} == {"s"}
    assert (rows[0][0].value, rows[0][3].value, rows[4][0].value.strip()) == ("=1+1", str(2**60), "<r>a&b</r>")
    assert rows[-1][0].value + rows[-1][1].value == texts[-1]


def test_out_never_replaces_the_input_or_a_folder_of_other_things():
    datasets.Dataset.from_list(ROWS).save_to_disk("saved")
    assert "is the input" in run("score", "saved", "-m", "exact_match", "--out", "saved", status=2).stderr
    Path("link.jsonl").symlink_to(write_rows(ROWS))
    assert "is the input" in score(ROWS, "link.jsonl", status=2).stderr
    with Path("rows.jsonl").open() as piped:
        assert (
            "is the input"
            in run("score", "-", "-m", "exact_match", "--out", "rows.jsonl", stdin=piped, status=2).stderr
        )
    Path("saved/notes.txt").write_text("mine")
    assert "not an earlier output" in score(ROWS, "saved", status=2).stderr


def test_out_never_replaces_the_working_folder_or_the_input_by_a_detour(monkeypatch):
    assert "is the input" in score(ROWS, "missing/../rows.jsonl", status=2).stderr
    assert "state folder" in score(ROWS, "home", status=2).stderr
    Path("empty").mkdir()
    monkeypatch.chdir("empty")
    assert "working folder" in run("score", "../rows.jsonl", "-m", "exact_match", "--out", ".", status=2).stderr


def test_a_folder_that_is_filled_during_the_run_is_kept():
    Path("out").mkdir()
    Path("mine.py").write_text(
        "from pathlib import Path\nfrom localeval import metric\n"
        "@metric\ndef noting(row):\n    return Path('out/notes.txt').write_text('mine')\n"
    )
    done = run("score", write_rows(ROWS), "-m", "mine.py:noting", "--out", "out", status=3)
    assert "The scores are kept" in done.stderr and Path("out/notes.txt").read_text() == "mine"


def test_a_write_that_fails_leaves_the_earlier_file():
    run("score", write_rows(numbered_rows(3000)), "-m", "exact_match", "--limit", "1", "--out", "out.jsonl")
    summary = run_json("score", "rows.jsonl", "-m", "exact_match")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert (
        "The scores are kept"
        in run("export", summary["run"], "--out", "out.jsonl", status=3, preexec_fn=limit_file_size).stderr
    )
    assert len(read_rows("out.jsonl")) == 1
    assert not list(Path().glob(".*.partial"))


def test_the_next_write_removes_the_draft_of_a_killed_process_but_not_of_a_live_one():
    program = (
        "import pathlib, sys\nfrom localeval.data.writers.output import atomic_write\n"
        "with atomic_write(pathlib.Path('big.xlsx')):\n    print(flush=True)\n    sys.stdin.read()"
    )
    Path(".mine-1.partial").mkdir()
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        score(ROWS, "big.csv")
        assert len(list(Path().glob(".big-*.partial"))) == 1
        writer.kill()
    score(ROWS, "big.csv")
    assert list(Path().glob(".*.partial")) == [Path(".mine-1.partial")]


def test_a_run_that_would_fill_the_disk_warns_first(monkeypatch, capsys):
    evaluate(numbered_rows(100), ["exact_match"])
    assert "disk" not in capsys.readouterr().err
    usage = shutil.disk_usage(".")._replace(free=10_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    evaluate(numbered_rows(100), ["exact_match"])
    assert "The disk may fill: 100 rows" in capsys.readouterr().err


def test_deleting_a_run_frees_its_space():
    run("score", write_rows(numbered_rows(5000)), "-m", "exact_match", "--name", "big")
    kept = run_json("score", "rows.jsonl", "-m", "exact_match", "--limit", "1")["run"]
    size = Path("home/runs.sqlite").stat().st_size
    run("runs", "delete", "big", "misspelt", status=2)
    run("runs", "delete", "big")
    assert [one["run"] for one in run_json("runs")["runs"]] == [kept]
    assert Path("home/runs.sqlite").stat().st_size < size / 10


def test_pruning_the_cache(server):
    command = ["score", write_rows(numbered_rows(2)), "-m", STATEMENTS_ONLY, "--judge", server.url]
    run(*command)
    assert "Removed 0 answers" in run("runs", "prune").stdout
    assert "Removed 8 answers" in run("runs", "prune", "--older-than", "0").stdout
    assert run_json(*command)["usage"]["requests"] == 8
