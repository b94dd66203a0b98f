"""Usage errors, start-up, the catalogue and packaging."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, empty_model, numbered_rows, run, run_json, script, write_rows


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-m", "answer_corectness"], "Did you mean answer_correctness?"),
        (["-m", "answer_correctness(beta=open('ran', 'w'))"], "a plain value"),
        (["-m", "answer_correctness(betta=2)"], "Did you mean beta?"),
        (["-m", "answer_correctness", "-m", "answer_correctness(beta=2)"], "would overwrite another score"),
        (["-m", "answer_correctness(name='id')"], "would overwrite a column"),
        (["--map", "response=reply"], "has no column reply"),
        (["--map", "reply=response"], "reply is not a field"),
        (["--map", "response"], "--map response=my_column"),
        (["--judge", "gpt-4"], "Unknown judge"),
        (["--judge", "vllm:"], "names no model"),
        (["--judge", "hf:./nowhere"], "neither a folder nor a hub id"),
        (["--judge", "missing.toml"], "Cannot read missing.toml"),
        (["--judge", "embedded", "--judge", "auto"], "one --judge"),
        (["--judge", "http://me:secret@127.0.0.1:1/v1"], "LOCALEVAL_API_KEY"),
        (["--judge", "http://127.0.0.1:1/v1"], "does not answer"),
        (["--quantization", "awq"], "apply to a vllm: judge"),
        (["--out", "rows.jsonl"], "is the input"),
        (["--out", "scores.doc"], "which format"),
        (["--max-failed", "lots"], "--max-failed lots"),
    ],
)
def test_bad_usage_gets_one_message(arguments, message):
    done = run("score", write_rows(numbered_rows(1)), *arguments, status=2)
    assert message in done.stderr
    assert "Loading" not in done.stderr
    assert "secret" not in done.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('kind = "url"\nurl = "http://127.0.0.1:1/v1"\ndtype = "float32"', "dtype is for the kind vllm or hf"),
        ('kind = "verifier"\nmodel = "a/b"\ncontext_window = 4096', "not verifier. Take it out"),
        ('kind = "cascade"\njudges = ["embedded", "qwen3-8b"]\njoint_verdicts = true', "not cascade. Take it out"),
        ('kind = "hf"\nmodel = "a/b"\nthinking = true', "thinking is for the kind vllm or url"),
        ('kind = "hf"\nmodel = "a/b"\nspec = "mine"', "spec is not a key"),
        ('kind = "hf"\nmodel = "a/b"\nprefix = "query: "', "prefix is for the kind embedder"),
    ],
)
def test_a_key_that_would_do_nothing_in_a_judge_file_is_refused(lines, message):
    Path("judge.toml").write_text(lines)
    assert message in run("score", write_rows(numbered_rows(1)), "--judge", "judge.toml", status=2).stderr


def test_a_file_with_no_reference_column_is_refused_before_any_model():
    data = write_rows([{"question": "Why?", "response": "So."}])
    done = run("score", data, "-m", "answer_correctness", "--judge", "vllm:nobody/nothing", status=2)
    assert "rows.jsonl has no reference column" in done.stderr


def test_a_missing_model_says_how_to_get_it(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = run("score", write_rows(numbered_rows(1)), "--judge", "hf:nobody/nothing", status=2)
    assert "bundle create bundle --judge hf:nobody/nothing" in done.stderr


def test_help_and_import_load_nothing_heavy():
    program = (
        "import sys, localeval, localeval.cli.main\n"
        "print(*{'torch', 'transformers', 'pandas', 'numpy', 'aiohttp'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
    assert "score" in run("--help", fresh=True).stdout


@pytest.mark.parametrize(
    ("cards", "has_vllm", "chosen"),
    [
        ([], True, "embedded, because there is no CUDA GPU"),
        ([(24564, 8.9)], False, "embedded, because vLLM is not installed"),
        ([(8192, 8.6)], True, "embedded, because no vLLM model"),
        ([(10240, 8.6)], True, "smollm3-3b,"),
        ([(12288, 8.6)], True, "qwen3-8b-awq,"),
        ([(15360, 7.5)], True, "qwen3-8b-awq,"),
        ([(23028, 8.6)], True, "qwen3-8b,"),
        ([(40960, 8.0)], True, "qwen3-32b-awq,"),
        ([(40960, 8.0)] * 2, True, "qwen3-32b-awq,"),
    ],
)
def test_auto_goes_by_total_memory_and_says_why(tmp_path, monkeypatch, cards, has_vllm, chosen):
    lines = [f"echo '{n}, GPU-{n}, {memory}, {capability}, Card'" for n, (memory, capability) in enumerate(cards)]
    script(tmp_path / "nvidia-smi", "\n".join(lines))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("LOCALEVAL_VLLM", script(tmp_path / "a-vllm", "") if has_vllm else "nowhere")
    monkeypatch.delenv("LOCALEVAL_JUDGE")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert f"Judge: {chosen}" in run("score", write_rows(numbered_rows(1)), status=2).stderr


def test_vllm_on_a_gpu_is_private_leaves_memory_and_explains_a_failed_start(tmp_path, monkeypatch):
    script(tmp_path / "nvidia-smi", "echo '0, GPU-0, 12288, 8.6, Card'")
    vllm = 'echo "$@ $VLLM_NO_USAGE_STATS $HF_HUB_OFFLINE" > arguments\n'
    vllm += "echo '(EngineCore pid=7) ERROR 01-01 00:00:00 [core.py:1] torch.OutOfMemoryError: CUDA out of memory.'\n"
    vllm += "echo 'RuntimeError: Engine core initialization failed. See root cause above.'; exit 1"
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LOCALEVAL_VLLM", script(tmp_path / "a-vllm", vllm))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    Path("judge.toml").write_text(f'kind = "vllm"\nmodel = "{empty_model()}"\n[engine]\ndata_parallel_size = 4\n')
    options = ["--tensor-parallel-size", "2", "--quantization", "awq", "--engine-option", "max-num-seqs=9"]
    data = write_rows(numbered_rows(1))
    done = run("score", data, "-m", "answer_correctness(weights=[1, 0])", "--judge", "judge.toml", *options, status=2)
    assert "Cause: torch.OutOfMemoryError: CUDA out of memory.\nFix: Use a smaller" in done.stderr
    arguments = Path("arguments").read_text()
    for expected in (
        "--uds ", "--enable-prefix-caching", '{"backend": "guidance"', "--quantization awq",
        "--gpu-memory-utilization 0.83", "--tensor-parallel-size 2", "--data-parallel-size 4", "--max-num-seqs 9",
        " 1 1\n",
    ):  # fmt: skip
        assert expected in arguments
    assert "--trust-remote-code" not in arguments
    assert run_json("runs")["runs"] == []


def test_vllm_on_a_cpu_runs_in_one_process_with_small_cache_blocks(tmp_path, monkeypatch):
    vllm = 'echo "$@ processes=$VLLM_ENABLE_V1_MULTIPROCESSING" > arguments; exit 1'
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LOCALEVAL_VLLM", script(tmp_path / "a-vllm", vllm))
    run("serve", "--judge", f"vllm:{empty_model()}", "--port", "0", status=2)
    for expected in ("--dtype float32", "--block-size 32", "processes=0"):
        assert expected in Path("arguments").read_text()


@pytest.mark.parametrize("command", ["score", "runs", "bundle verify"])
def test_help_shows_no_value_after_a_flag(command):
    assert re.search(r"--json +Print", run(*command.split(), "--help").stdout)


def test_serve_needs_a_key_on_an_open_address():
    assert "Set LOCALEVAL_API_KEY" in run("serve", "--judge", "qwen3-8b", "--host", "0.0.0.0", status=2).stderr


def test_models_says_what_each_needs():
    models = {model["name"]: model for model in run_json("models")["models"]}
    assert models["qwen3-32b-awq"]["needs"] == {"gpus": 1, "memory_gb": 40, "compute_capability": 8}
    assert not models["quick"]["on_disk"]  # Its adapter is here, and its base is not.
    assert all(model["licence"] for model in models.values())
    assert "unmeasured" in run("models").stdout


@pytest.mark.model
@pytest.mark.parametrize("terminal", [True, False])
def test_a_first_run_draws_one_progress_display(tmp_path, monkeypatch, terminal):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("TQDM_POSITION", "-1")  # The hub then draws its bars even into a file.
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    shown = run("score", write_rows(numbered_rows(1)), "-m", "semantic_similarity", "--embedder", "minilm").stderr
    assert "%|" not in shown and "B/s" not in shown
    model = "sentence-transformers/all-MiniLM-L6-v2"
    if terminal:
        assert all(step in shown for step in (f"Downloading {model}", f"Loading {model}", "Scoring"))
        assert not re.search(r"\x1b\[2m(Downloading|Loading)", shown)  # As a notice, it would stay on the screen.
    else:
        assert (shown.count(f"Downloading {model}\n"), shown.count(f"Loading {model}")) == (1, 1)
        assert "\x1b" not in shown


def test_the_wheel_works_outside_the_checkout(tmp_path, monkeypatch, server):
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", "site", ROOT], check=True
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    where = subprocess.check_output([sys.executable, "-c", "import localeval; print(localeval.__file__)"], text=True)
    assert where.startswith(str(tmp_path))
    summary = run_json(
        "score", write_rows(numbered_rows(1)), "-m", "answer_correctness(weights=[1, 0])", "--judge", server.url
    )
    assert summary["metrics"]["answer_correctness"]["mean"] == 0.5
    assert "embedded" in run("models").stdout
