import json
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest
from helpers import KEY, STATEMENTS_ONLY, given_run, numbered_rows, read_rows, run, run_json, write_rows
from standin import error


def holders(text, folder="."):
    return [str(path) for path in Path(folder).rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize("exists", [False, True])
def test_the_state_folder_is_private_and_ignores_itself(server, exists):
    if exists:
        Path("home").mkdir(0o755)
    run("score", write_rows(numbered_rows(1)), "-m", STATEMENTS_ONLY, "--judge", server.url)
    assert not any(
        stat.S_IMODE(Path(name).stat().st_mode) & 0o077 for name in ("home", "home/runs.sqlite", "home/cache.sqlite")
    )
    assert Path("home/.gitignore").read_text() == "*\n"


def test_erasing_a_run_leaves_none_of_its_text(server):
    def score(word, name):
        rows = [
            {key: text.replace("Box", word) for key, text in row.items() if key != "id"} for row in numbered_rows(30)
        ]
        return run_json("score", write_rows(rows), "-m", STATEMENTS_ONLY, "--judge", server.url, "--name", name)

    score("Xylophone", "first")
    run("runs", "delete", "first")
    assert holders("Xylophone", "home")
    score("Kept", "other")
    with sqlite3.connect("home/cache.sqlite") as cache:  # As if both were of long ago.
        cache.execute("UPDATE answers SET saved = 1")
    cache.close()
    assert score("Xylophone", "second")["usage"]["requests"] == 0
    Path("home/logs").mkdir()
    Path("home/logs/vllm-1.log").write_text("Error in request: Xylophone")
    run("runs", "delete", "second", "--erase")
    assert holders("Xylophone", "home") == []
    assert score("Kept", "again")["usage"]["requests"] == 0


@pytest.mark.parametrize("status", [200, 400])
def test_a_key_is_sent_but_never_kept_or_shown(server, monkeypatch, status):
    monkeypatch.setenv("LOCALEVAL_API_KEY", KEY)
    server.script = lambda call: (
        error(status, f"Bad header {call.headers['Authorization']}") if "Box 1" in call.prompt else None
    )
    done = run(
        "score", write_rows(numbered_rows(2)), "-m", STATEMENTS_ONLY, "--judge", server.url, "--name", "a", status=1
    )
    run("report", "a", "--out", "out.html")
    assert server.calls[0].headers["Authorization"] == f"Bearer {KEY}"
    assert holders("Bad header") and not holders(KEY) and KEY not in done.stdout + done.stderr


@pytest.mark.parametrize("data", ["hf:repository", "repository/train.parquet", "saved"])
def test_no_copy_stays_in_the_datasets_cache(monkeypatch, tmp_path, data):
    import datasets

    rows = datasets.Dataset.from_list(numbered_rows(3))
    rows.to_parquet("repository/train.parquet")
    rows.save_to_disk("saved")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    assert json.loads(run("score", data, "-m", "token_f1", "--out", "scored", "--json").stdout)["rows"] == 3
    assert [path for path in Path("hub").rglob("*") if path.is_file()] == []


def test_erasing_an_old_unfinished_run_spares_later_answers(server):
    command = ["score", write_rows(numbered_rows(2)), "-m", STATEMENTS_ONLY, "--judge", server.url]
    old = run_json("score", "rows.jsonl", "-m", "token_f1")["run"]
    with closing(sqlite3.connect("home/runs.sqlite")) as store, store:
        store.execute("UPDATE runs SET summary = NULL, created = '2020-01-01T00:00:00+00:00', finished = 1577836900")
    run(*command)
    run("runs", "delete", old, "--erase")
    assert run_json(*command)["usage"]["requests"] == 0


def test_score_and_agree_can_write_no_text():
    data = write_rows([row | {"label": row["id"] % 2, "old": 1} for row in numbered_rows(4)])
    run("score", data, "-m", "token_f1", "--no-text", "--out", "out/scores.csv")
    run("agree", data, "-m", "token_f1", "--scores", "old", "--no-text", "--out", "out/a.jsonl", "--out", "out/a.html")
    assert len(holders("token_f1", "out")) == 3 and not holders("Box ", "out")


def test_an_id_that_is_text_is_left_out_too():
    given_run("a", [1, 1], ids=["诊断是什么", "row-2"])
    run("export", "a", "--out", "out.jsonl", "--no-text")
    assert [row["id"] for row in read_rows("out.jsonl")] == [None, "row-2"]


def test_erasing_a_run_keeps_the_logs_of_later_ones(monkeypatch):
    monkeypatch.setenv("TZ", "XXX+9")
    run("score", write_rows([{"response": "a", "reference": "a"}]), "-m", "exact_match", "--name", "a")
    Path("home/logs").mkdir()
    own, later = (
        Path("home/logs", time.strftime("vllm-%Y%m%d-%H%M%SZ-0a0a.log", time.gmtime(time.time() + seconds)))
        for seconds in (-60, 60)
    )
    for log in (own, later):
        log.write_text("text")
    run("runs", "delete", "a", "--erase")
    assert (own.read_text(), later.read_text()) == ("", "text")
