import json
import subprocess
import sys
import time
from pathlib import Path

from localeval import RequestFailed, Score, evaluate, metric

COMMAND = [sys.executable, "-m", "localeval"]
ROOT = Path(__file__).parents[1]
CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL_JUDGE = "verifier:google/flan-t5-small"
HOSTILE = '</script><img src=x onerror="document.title=1"><!-- {{ 7 * 7 }}'
KEY = "open-sesame-0451"
STATEMENTS_ONLY = "answer_correctness(weights=[1, 0])"
ALL_METRICS = [
    "answer_correctness", "semantic_similarity", "factual_correctness", "faithfulness", "answer_relevancy",
    "context_precision", "context_utilization", "context_recall", "noise_sensitivity", "correctness", "relevance",
    "groundedness", "retrieval_relevance", "exact_match", "token_f1", "token_recall",
]  # fmt: skip

fork_server = None  # conftest.py sets the one for each test's tier.


def run(*arguments, status=0, fresh=False, **options):
    """Runs the command. `fresh` starts a new Python, for tests about start-up, imports or the hash seed."""
    arguments = list(map(str, arguments))
    if fresh or options or not fork_server or not fork_server.can_run():
        done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=900, **options)
    else:
        done = fork_server.run(arguments, timeout=900)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def in_namespace(script, *flags, **options):
    """Runs a shell script with mounts of its own, and with more if `flags` say so."""
    script = f'set -eu\nlocaleval() {{ {sys.executable} -m localeval "$@"; }}\n{script}'
    command = ["unshare", "--map-root-user", "--mount", *flags, "bash", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1500, **options)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done


def start(*arguments):
    """Starts the command in a new Python, for tests that signal it or run beside it."""
    return subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def write_rows(rows, name="rows.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def read_rows(name):
    return [json.loads(line) for line in Path(name).read_text(encoding="utf-8").splitlines()]


def joint_judge(url):
    Path("joint.toml").write_text(f'kind = "url"\nurl = "{url}"\njoint_verdicts = true\n')
    return "joint.toml"


def empty_model(name="model", **config):
    """A model in form only, for tests that never run it."""
    Path(name).mkdir(parents=True, exist_ok=True)
    for file, content in {"config.json": config, "tokenizer.json": {}, "model.safetensors": {}}.items():
        Path(name, file).write_text(json.dumps(content))
    return name


def numbered_rows(count):
    """Rows that all differ. With a stand-in judge, the statements of each score 0.5."""
    return [
        {"id": n, "response": f"Box {n} is red. Box {n} is big.", "reference": f"Box {n} is red. Box {n} is old."}
        for n in range(count)
    ]


def given_run(name, values, ids=None, questions=None, others=(), higher_is_better=True):
    """A stored run whose metric `given` has these values. "failed" and "skipped" stand for themselves."""

    @metric(higher_is_better=higher_is_better, name="given")
    def given(row):
        return getattr(Score, row.response)("Secret reason") if row.response.isalpha() else float(row.response)

    ids = range(len(values)) if ids is None else ids
    questions = questions or [f"Secret {row_id}?" for row_id in ids]
    rows = [
        {"id": row_id, "user_input": question, "response": str(value), "reference": "none"}
        for row_id, question, value in zip(ids, questions, values, strict=True)
    ]
    return evaluate(rows, [given, *others], name=name, show_progress=False)


def scored(rows, metric, **options):
    """Each row's (value, status, details) under one metric."""
    result = evaluate(rows, [metric], show_progress=False, **options)
    [name] = result.summary["metrics"]
    frame = result.to_pandas(details=True)
    return list(zip(frame[name], frame[f"{name}_status"], frame[f"{name}_details"], strict=True))


def as_read(data, **options):
    """Each row as a metric receives it, or the reason why it failed."""
    rows = []

    @metric
    def keep(row):
        rows.append(row)
        return len(rows) - 1

    found = scored(data, keep, **options)
    return [rows[int(value)] if status == "scored" else details["reason"] for value, status, details in found]


def user(text):
    return {"role": "user", "content": text}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def used_tool(name, arguments, result, call_id="c1"):
    """A call and its result, in OpenAI's form."""
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [assistant(None, tool_calls=[call]), {"role": "tool", "tool_call_id": call_id, "content": result}]


def answers(*requests, **options):
    """The answers to requests, as a metric gets them. A request that fails gives its error."""
    found = {}

    @metric
    def ask(row):
        try:
            [found[row.id]] = yield [requests[int(row.id)]]
        except RequestFailed as error:
            found[row.id] = error
        return 1

    evaluate([{"id": n} for n in range(len(requests))], [ask], show_progress=False, **options)
    return [found[str(n)] for n in range(len(requests))]


def processes_naming(text):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if text.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def check_page(page):
    """At a desk and on a phone, light and dark: axe finds no fault, and nothing lies off the screen."""
    from axe_playwright_python.sync_playwright import Axe

    for width, scheme in ((375, "dark"), (800, "dark"), (1280, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if width != 800:
            found = Axe().run(page)
            assert not found.violations_count, found.generate_report()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def saved(name, model_class, tokenizer_of, **config):
    """A seeded model with random weights, in a folder of that name."""
    import torch
    import transformers

    from localeval.hub.weights import ModelRef, Weights

    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(Weights(ModelRef(model=tokenizer_of)).folder)
    build = getattr(transformers, model_class)
    config = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id} | config
    model = build(build.config_class(**config)).eval()
    model.save_pretrained(name)
    tokenizer.save_pretrained(name)
    return model, tokenizer
