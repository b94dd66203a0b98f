"""`localeval train`, with a small real encoder on a task that it can learn in seconds."""

import json
import logging
import random
import shutil
import signal
from pathlib import Path

import pytest
from helpers import ROOT, SMALL_JUDGE, answers, run, run_json, saved, scored, start, wait_until, write_rows

from localeval import Choose, InputError, Verify, train

BASE = "sentence-transformers/all-MiniLM-L6-v2"
COLOURS = ["red", "green", "blue", "yellow"]
SECRET = "Quillfeather"


def labelled_rows(count=60):
    """This team fails every answer that hedges, which no untrained judge knows."""
    rng = random.Random(0)
    return [
        {
            "user_input": f"What colour is {SECRET} crate {n}?",
            "response": f"It is {'probably' if n % 2 else 'painted'} {(colour := rng.choice(COLOURS))}.",
            "reference": colour,
            "label": not n % 2,
        }
        for n in range(count)
    ]


@pytest.fixture
def small_default(monkeypatch):
    monkeypatch.setenv("LOCALEVAL_JUDGE", SMALL_JUDGE)


def command(out="judge", *more):
    return ["train", "rows.jsonl", "--base", BASE, "--out", out, *more]


@pytest.mark.model
def test_a_judge_learns_from_labels_and_works_where_others_do(small_default, caplog, monkeypatch):
    rows = labelled_rows(100)
    write_rows(rows)
    result = run_json(*command())
    new, default = result["judges"]
    assert (new["judge"], new["kappa"], default["judge"], result["better"]) == ("judge", 1, SMALL_JUDGE, True)
    assert result["training"]["split"] == {"test": 20, "calibration": 10, "training": 70}
    assert result["training"]["calibrated"]
    files = {path.name: path.read_bytes() for path in Path("judge").iterdir()}
    assert b"| This one | 1.000" in files["README.md"] and json.loads(files["localeval.json"])["format"] == 1
    assert len({path.stat().st_mode for path in Path("judge").iterdir()}) == 1
    assert not any(word.encode() in content for content in files.values() for word in (SECRET, str(Path.home())))

    for judge in ("judge", "verifier:judge", f"cascade:judge,{SMALL_JUDGE}"):
        with caplog.at_level(logging.WARNING):
            assert [value for value, *_ in scored(rows[:1], "correctness", llm=judge)] == [1]
    assert "was trained for" not in caplog.text
    [choice] = answers(Choose("Is snow cold?", ["yes", "no"]), llm=f"cascade:judge,{SMALL_JUDGE}")
    assert (choice.model, choice.passed_on) == ("google/flan-t5-small", True)
    scored([rows[0] | {"retrieved_contexts": ["It is red."]}], "faithfulness", llm="judge")
    assert "judge was trained for correctness, and not for faithfulness" in caplog.text

    run("bundle", "create", "bundle", "--judge", "judge")
    shutil.rmtree("judge")
    monkeypatch.setenv("LOCALEVAL_BUNDLE", "bundle")
    monkeypatch.setenv("HF_HUB_CACHE", "empty")
    found = run_json("agree", "rows.jsonl", "--limit", 6, "--judge", "judge", "--no-cache", fresh=True)
    assert found["judges"][0]["kappa"] == 1 and found["judges"][0]["signature"] == new["signature"]


@pytest.mark.model
def test_a_base_with_a_sliding_window_reads_a_longer_text_alike_in_8_bits(small_default, monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "assets"))  # No earlier copy.
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"initializer_range": 0.3, "classifier_pooling": "mean"}
    saved("base", "ModernBertForSequenceClassification", BASE, **sizes)
    train(labelled_rows(), out="judge", base="base")
    request = Verify(["It is painted blue."], ["The crate by the door is green, and " * 12 + "that is all."])
    Path("exact.toml").write_text('kind = "verifier"\nmodel = "judge"\ndtype = "float32"\n')
    [[rounded]], [[exact]] = (answers(request, llm=one) for one in ("judge", "exact.toml"))
    assert rounded.probability == pytest.approx(exact.probability, abs=0.05)


@pytest.mark.model
def test_a_killed_run_resumes_to_the_judge_that_its_seed_gives(small_default):
    write_rows(labelled_rows(100))
    process = start(*command("resumed"))
    wait_until(lambda: any(Path("home/training").glob("*/checkpoints/*/trainer_state.json")), 300)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    assert not Path("resumed").exists()
    assert "Resuming after step" in run(*command("resumed")).stderr
    train("rows.jsonl", out="whole", base=BASE)
    for name in ("adapter_model.safetensors", "adapter_config.json", "localeval.json"):
        assert Path("resumed", name).read_bytes() == Path("whole", name).read_bytes()
    assert not any(Path("home/training").glob("*/"))


@pytest.mark.model
def test_a_teacher_judges_unlabelled_rows_once(small_default, server):
    server.script = lambda call: call.statement and server.label(call, "no" if "probably" in call.statement else "yes")
    rows = [
        {
            "user_input": row["user_input"],
            "response": row["response"],
            "retrieved_contexts": [f"It is {row['reference']}."],
        }
        for row in labelled_rows(100)
    ]
    write_rows(rows)
    result = run_json(*command("judge", "--teacher", server.url))
    kappas = {judge["judge"]: judge["kappa"] for judge in result["judges"]}
    assert result["labels"]["by"] == server.url and list(result["metrics"]) == ["groundedness"]
    assert kappas["judge"] == kappas[server.url] == 1 and server.url not in Path("judge/README.md").read_text()
    assert result["training"]["twins"] > 0
    asked = sum(bool(call.statement) for call in server.calls)
    assert "held-out rows" in run(*command("judge", "--teacher", server.url, "--seed", 1)).stdout
    assert sum(bool(call.statement) for call in server.calls) == asked == len(rows)


@pytest.mark.model
def test_a_teacher_grades_only_the_rows_whose_label_is_blank(small_default, server):
    server.script = lambda call: call.statement and server.label(call, "no" if "probably" in call.prompt else "yes")
    write_rows([row | {"label": None} if n >= 60 else row for n, row in enumerate(labelled_rows(70))])
    result = run_json(*command("judge", "--label", "label", "--teacher", server.url))
    assert result["labels"]["by"] == "people" and result["training"]["split"]["training"] == 52
    assert sum(bool(call.statement) for call in server.calls) == 10 + result["training"]["split"]["test"]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (labelled_rows(39), [], "39 labelled rows on 39 questions"),
        ([row | {"user_input": "Which?"} for row in labelled_rows()], [], "on 1 questions"),
        ([row | {"label": True} for row in labelled_rows()], [], "is labelled pass"),
        ([row | {"label": n % 5 + 1} for n, row in enumerate(labelled_rows())], [], "--pass-at"),
        ([{"response": "a", "reference": "b"}], [], "--teacher"),
        (labelled_rows(), ["-m", "relevance"], "-m correctness"),
        (labelled_rows(), ["-m", "groundedness"], "0 labelled rows"),
        ([row | {"label": row["label"] or None} for row in labelled_rows()], [], "30 of 60 rows are left out"),
        (labelled_rows(39), ["--teacher", "embedded"], "add --label label"),
        (labelled_rows(), ["--label", "lable"], "lable"),
    ],
)
def test_what_cannot_be_learned_is_refused_before_a_model_loads(rows, options, message):
    write_rows(rows)
    stderr = run(*command("judge", *options), status=2).stderr
    assert message in stderr and "Loading" not in stderr and not Path("judge").exists()


def test_a_folder_of_other_files_is_left_alone():
    Path("judge").mkdir()
    Path("judge/README.md").write_text("Mine")
    with pytest.raises(InputError, match="not an earlier output"):
        train(labelled_rows(), out="judge")
    assert Path("judge/README.md").read_text() == "Mine"


def test_a_folder_from_a_later_release_is_refused():
    Path("judge").mkdir()
    Path("judge/localeval.json").write_text('{"format": 2, "kind": "trained judge"}')
    assert "format 2" in run("score", ROOT / "examples/labelled.jsonl", "--judge", "judge", status=2).stderr
