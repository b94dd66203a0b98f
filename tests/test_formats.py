"""Every file in formats/ was written by localeval, and every later release must open it. Never edit one."""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT, read_rows, run, run_json, write_rows

from localeval import Client
from localeval.store.database import MIGRATIONS

FORMATS = ROOT / "tests" / "formats"
ROWS = [
    {"user_input": f"Box {n}?", "response": text, "reference": "red box"} for n, text in enumerate(["red box", "red"])
]


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store_opens_whole(version):
    Path("home").mkdir()
    shutil.copy(FORMATS / f"store-{version}.sqlite", "home/runs.sqlite")
    run("export", "kept", "--out", "out.jsonl")
    assert [(row["response"], row["token_recall"]) for row in read_rows("out.jsonl")] == [("red box", 1), ("red", 0.5)]
    run("score", write_rows(ROWS), "-m", "token_recall", "--name", "new")
    assert run_json("compare", "kept", "new")["metrics"]["token_recall"]["delta"] == 0
    run("report", "kept", "--out", "out.html")
    if version >= 2:
        assert [one.outputs for one in Client().list_examples(dataset_name="boxes")] == [{"answer": "red box"}] * 2
        assert (
            Client().evaluate("app", evaluators=[lambda outputs: len(outputs["documents"][0].page_content)]).scores
            == [{"<lambda>": 3}] * 2
        )
    if version >= 4:
        assert [row["token_recall_label"] for row in read_rows("out.jsonl")] == [True, None]


def test_a_calibration_a_baseline_and_a_sheet_apply():
    run("score", write_rows(ROWS), "--calibration", FORMATS / "calibration-1.json", "--out", "out.jsonl")
    assert [row["token_recall"] for row in read_rows("out.jsonl")] == [1, 0]
    run("score", "rows.jsonl", "-m", "token_recall", "--name", "new")
    assert run_json("compare", FORMATS / "baseline-1.json", "new")["metrics"]["token_recall"]["paired"] == 2
    assert (
        run_json("agree", "rows.jsonl", "-m", "exact_match", "--from-sheet", FORMATS / "sheet-1.csv")["judges"][0][
            "kappa"
        ]
        == 1
    )


def test_a_dataset_file_and_a_bundle_open(monkeypatch):
    assert Client().import_dataset(FORMATS / "dataset-1.jsonl", "copy").example_count == 2
    assert run_json("bundle", "verify", FORMATS / "bundle-1")["files"] == 4
    monkeypatch.setenv("LOCALEVAL_BUNDLE", str(FORMATS / "bundle-1"))
    monkeypatch.delenv("LOCALEVAL_JUDGE")
    assert run_json("doctor")["auto"]["judge"] == "hf:tiny"


@pytest.mark.model
def test_a_trained_judge_opens():
    """It was trained to fail an answer that hedges."""
    asked = {"user_input": "What colour is the crate?", "reference": "red"}
    rows = write_rows([asked | {"response": f"It is {how} red."} for how in ("painted", "probably")])
    run("score", rows, "-m", "correctness", "--judge", FORMATS / "trained-1", "--out", "out.jsonl")
    assert [row["correctness"] for row in read_rows("out.jsonl")] == [1, 0]
