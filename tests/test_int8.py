"""A trained judge on a CPU: converted once to 8 bits, and run under ONNX Runtime."""

import os
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, ROOT, answers, read_rows, run, run_json, write_rows

from localeval import Verify

pytestmark = pytest.mark.model

JUDGE = ROOT / "tests/formats/trained-1"
ROWS = [{"user_input": "What colour is the crate?", "response": "It is painted red.", "reference": "red"}]


def score(*more, **options):
    return run("score", write_rows(ROWS), "-m", "correctness", "--judge", JUDGE, "--no-cache", *more, **options)


def test_a_verdict_depends_on_neither_its_batch_nor_the_cores_and_stays_close_to_float32(monkeypatch):
    words = ["painted", "probably", "perhaps painted", "surely", "painted, or probably"]
    requests = [
        Verify(["red"], [f"It is {how} red." + " It rains." * n], "What colour?") for n, how in enumerate(words)
    ]

    def probabilities(requests, dtype):
        Path("judge.toml").write_text(f'kind = "verifier"\nmodel = "{JUDGE}"\ndtype = "{dtype}"\n')
        return [verdict.probability for [verdict] in answers(*requests, llm="judge.toml", cache=False)]

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    together, exact = (probabilities(requests, dtype) for dtype in ("int8", "float32"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [probabilities([one], "int8")[0] for one in requests] == together
    assert together != exact and together == pytest.approx(exact, abs=0.05) and max(exact) - min(exact) > 0.5


def test_it_is_converted_once_and_a_bundle_takes_the_copy_along(monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", "assets")
    assert "Converting" in score(fresh=True).stderr
    again = score("--json", fresh=True)
    assert "Converting" not in again.stderr and "dtype:int8" in again.stdout
    run("bundle", "create", "bundle", "--judge", JUDGE, fresh=True)

    Path("a-file").touch()
    monkeypatch.setenv("HF_ASSETS_CACHE", "a-file/assets")
    assert "Set HF_ASSETS_CACHE" in score(status=3, fresh=True).stderr
    monkeypatch.setenv("LOCALEVAL_BUNDLE", "bundle")
    found = run_json("score", "rows.jsonl", "-m", "correctness", "--judge", JUDGE, "--no-cache", fresh=True)
    assert found["metrics"]["correctness"]["mean"] == 1


def test_the_runtime_makes_no_identifier_for_its_telemetry(tmp_path):
    from huggingface_hub import constants

    (home := tmp_path / "user").mkdir()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "CI"))}
    places = {"HOME": str(home), "HF_HOME": constants.HF_HOME}
    command = [*COMMAND, "score", write_rows(ROWS), "-m", "correctness", "--judge", JUDGE]
    subprocess.run(command, env=kept | places, check=True, capture_output=True)
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_the_quick_judge_runs_from_a_bundle(monkeypatch):
    asked = {"user_input": "Wann wurde die Brücke eröffnet?", "reference": "im Frühling"}
    contexts = {"retrieved_contexts": ["Die Brücke über die Orvel wurde im Frühling eröffnet."]}
    rows = [
        asked | contexts | {"response": f"Die Brücke wurde im {season} eröffnet."} for season in ("Frühling", "Herbst")
    ]
    command = ["score", write_rows(rows), "-m", "correctness", "-m", "groundedness", "--judge", "quick", "--no-cache"]
    run("bundle", "create", "bundle", "--judge", "quick")
    monkeypatch.setenv("LOCALEVAL_BUNDLE", "bundle")
    monkeypatch.setenv("HF_HUB_CACHE", "empty")
    monkeypatch.setenv("HF_ASSETS_CACHE", "empty")
    assert "Converting" not in run(*command, "--out", "out.jsonl", fresh=True).stderr
    assert [(row["correctness"], row["groundedness"]) for row in read_rows("out.jsonl")] == [(1, 1), (0, 0)]
