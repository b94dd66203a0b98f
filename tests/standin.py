"""A scripted OpenAI-compatible server. It supports a statement that the evidence holds word for word."""

import json
import math
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


def quoted(label, prompt):
    return [json.loads(text) for text in re.findall(rf'^{label}: (".*")$', prompt, re.MULTILINE)]


def completion(text, finish_reason="stop", tokens=None):
    choice = {
        "message": {"role": "assistant", "content": text},
        "finish_reason": finish_reason,
        "logprobs": tokens and {"content": tokens},
    }
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}}


def error(status, message):
    return status, {"error": {"message": message}}


def letter_counts(text):
    return [float(text.lower().count(letter)) for letter in "abcdefghijklmnopqrstuvwxyz"]


class Call:
    def __init__(self, body, headers):
        self.body, self.headers = body, headers
        self.prompt = body["messages"][-1]["content"]
        self.schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
        self.fields = self.schema["properties"] if self.schema else {}
        self.labels = body.get("structured_outputs", {}).get("choice") or self.fields.get("verdict", {}).get("enum")
        self.text = next(iter(quoted("Text", self.prompt)), None)
        self.statement = next(iter(quoted("(?:Statement|Expected answer)", self.prompt)), None)
        self.cuts = [key for key in self.fields if key.isdigit()]
        self.passage = next(iter(quoted("(?:Passage.*?|Reply)", self.prompt)), None)
        self.evidence = quoted("(?:Evidence|Reply)", self.prompt)
        self.pattern = body.get("structured_outputs", {}).get("regex")
        self.statements = quoted(r"\d+", self.prompt)
        self.is_probe = "qzv" in (self.labels or self.pattern or ())


class StandIn:
    """`script(call)` may return a reply, or None for the usual one. `calls` leaves out the probes."""

    def __init__(self, port=0):
        self.calls = []
        self.other_paths = []
        self.models = ["stand-in"]
        self.window = 8192
        self.owner = "vllm"
        self.logprobs = self.bare_labels = self.honours_constraints = True
        self.patterns = False
        self.script = lambda call: None
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def reply(self, call):
        if not self.honours_constraints or (not call.schema and not self.bare_labels):
            return completion("Blue.")
        if call.is_probe and call.pattern:
            return completion("1 qzv") if self.patterns else error(400, "No regular expressions here.")
        if call.is_probe:
            return self.label(call, call.labels[0])
        with self._lock:
            self.calls.append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            return self.script(call) or self._usual(call)
        finally:
            with self._lock:
                self.in_flight -= 1

    def label(self, call, label):
        """The label gets 0.8 of the probability, and the others share the rest."""
        reason = {"reason": "Because it says so."} if "reason" in call.fields else {}
        text = json.dumps({**reason, "verdict": label}) if call.schema else label
        start = text.rindex(label)
        shares = [(other, 0.8 if other == label else 0.2 / (len(call.labels) - 1)) for other in call.labels]
        top = [{"token": other, "logprob": math.log(share)} for other, share in shares]
        tokens = [{"token": text[:start]}, {"token": label, "top_logprobs": top}, {"token": text[start + len(label) :]}]
        return completion(text, tokens=tokens if self.logprobs and call.body.get("logprobs") else None)

    def lines(self, labels):
        tokens = []
        for number, label in enumerate(labels, 1):
            top = [
                {"token": f" {one}", "logprob": math.log(0.8 if one == label else 0.1)}
                for one in ("yes", "no", "unknown")
            ]
            tokens += [{"token": "\n" * (number > 1) + str(number)}, {"token": f" {label}", "top_logprobs": top}]
        return completion("".join(token["token"] for token in tokens), tokens=tokens)

    def _usual(self, call):
        if call.pattern:
            return self.lines(
                ["yes" if any(one in text for text in call.evidence) else "unknown" for one in call.statements]
            )
        if call.cuts:
            return completion(json.dumps(dict.fromkeys(call.cuts)))
        if call.text is not None:
            return completion(json.dumps({"statements": re.split(r"(?<=\.)\s+", call.text)}))
        if call.statement is not None:
            found = any(call.statement in text for text in call.evidence)
            return self.label(call, "yes" if found else "unknown")
        if "questions" in call.fields:
            questions = [f"Question {n}?" for n in range(call.fields["questions"]["minItems"])]
            return completion(json.dumps({"questions": questions, "evasive": False}))
        return self.label(call, call.labels[0])


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A client that was interrupted has hung up."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stand_in = self.server.stand_in
        entry = {"max_model_len": stand_in.window, "owned_by": stand_in.owner}
        listing = {"data": [{"id": name, **entry} for name in stand_in.models]}
        self._send(*((200, listing) if urlsplit(self.path).path == "/v1/models" else error(404, "Not Found")))

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if urlsplit(self.path).path not in ("/v1/embeddings", "/v1/chat/completions"):
            self.server.stand_in.other_paths.append(self.path)
            return self._send(200, {})
        body = json.loads(content)
        if self.path == "/v1/embeddings":
            vectors = [{"index": n, "embedding": letter_counts(text)} for n, text in enumerate(body["input"])]
            return self._send(200, {"data": vectors, "model": body["model"]})
        return self._send(*self.server.stand_in.reply(Call(body, self.headers)))

    def _send(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class EmptyHub(ThreadingHTTPServer):
    """A model hub that has nothing, and an empty cache folder. `asked` lists the paths of the requests."""

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), _NotFound)
        self.url, self.cache, self.asked = f"http://127.0.0.1:{self.server_port}", str(cache), []
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _NotFound(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":  # As a process of its own, which takes a moment over each answer.
    slow = StandIn(int(sys.argv[1]))
    slow.script = lambda call: time.sleep(0.02)
    print(slow.url, flush=True)
    threading.Event().wait()
