import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from helpers import SMALL_JUDGE, STATEMENTS_ONLY, numbered_rows, run, write_rows
from huggingface_hub import try_to_load_from_cache

LISTED, LATER = "a" * 40, "b" * 40


def score(judge):
    command = ["score", write_rows(numbered_rows(1)), "-m", STATEMENTS_ONLY, "--no-cache", "--json"]
    return run(*command, "--judge", judge).stdout


@pytest.fixture
def moving_hub(monkeypatch):
    """Serves a real model from a branch that moves after the first request. Yields the paths asked for."""
    score(SMALL_JUDGE)
    folder = Path(try_to_load_from_cache(SMALL_JUDGE.partition(":")[2], "config.json")).parent
    files = {path.name: path for path in folder.iterdir() if path.is_file()}
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            commit = LATER if asked and LISTED not in path else LISTED
            asked.append(path)
            name = path.rpartition("/")[2]
            if "/tree/" in path:  # A mirror may have the files of a commit, and not its listing.
                self.send_error(404)
                return
            if "/resolve/" in path:
                body = files[name].read_bytes()
            else:
                siblings = [{"rfilename": one} for one in files]
                body = json.dumps({"id": "team/judge", "sha": commit, "siblings": siblings}).encode()
            tag = hashlib.sha1(name.encode()).hexdigest()
            self.send_response(200)
            for header, value in {"Content-Length": len(body), "ETag": tag, "X-Repo-Commit": commit}.items():
                self.send_header(header, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def do_HEAD(self):
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(Path("hf-home").resolve()))
        monkeypatch.setenv("HF_HUB_CACHE", str(Path("hub").resolve()))
        yield asked
        hub.shutdown()


@pytest.mark.model
@pytest.mark.parametrize("revision", ["", 'revision = "stable"'])
def test_a_download_keeps_to_the_commit_that_was_listed_and_is_found_again_by_name(moving_hub, revision):
    Path("judge.toml").write_text(f'kind = "verifier"\nmodel = "team/judge"\n{revision}')
    assert f"team/judge@{LISTED[:12]}" in score("judge.toml")
    assert all("team/judge" in path for path in moving_hub)  # No telemetry.
    moving_hub.clear()
    assert f"team/judge@{LISTED[:12]}" in score("judge.toml")
    assert moving_hub == []


class GatedHub(BaseHTTPRequestHandler):
    """Lists a model's files to anyone, and hands them to no one. It notes who says that it asks."""

    def do_GET(self):
        self.server.agents.append(self.headers["User-Agent"])
        names = ["config.json", "tokenizer.json", "model.safetensors"]
        listing = {"id": "team/judge", "sha": LISTED, "siblings": [{"rfilename": name} for name in names]}
        tree = [{"type": "file", "path": name, "oid": name, "size": 2} for name in names]
        body = json.dumps(tree if "/tree/" in self.path else listing).encode()
        self.send_response(401 if "/resolve/" in self.path else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("X-Error-Code", "GatedRepo")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()


@pytest.mark.parametrize("command", [["score", "rows.jsonl", "-m", STATEMENTS_ONLY], ["bundle", "create", "made"]])
def test_a_gated_model_says_to_accept_its_licence_and_no_request_tells_of_this_machine(monkeypatch, command):
    write_rows(numbered_rows(1))
    with ThreadingHTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        hub.agents = []
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(Path("hub").resolve()))
        for name in ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"):
            monkeypatch.delenv(name, raising=False)
        message = run(*command, "--judge", "hf:team/judge", "--embedder", "team/judge", status=2).stderr
        hub.shutdown()
    assert "team/judge is gated. Accept its licence" in message and "HF_TOKEN" in message
    assert hub.agents and not any("torch" in agent for agent in hub.agents)
