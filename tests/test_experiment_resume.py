"""Interrupted experiments: what counts as failed, what resumes, and what must not."""

import asyncio
import importlib
import shutil
import signal
import subprocess
import sys
import threading
import tracemalloc
from collections import namedtuple
from functools import partial
from pathlib import Path

import pytest
from helpers import ROOT, read_rows, run, run_json

from localeval import Client, InputError, RunIncomplete, aevaluate, evaluate, traceable
from localeval.workflows.runs.manage import list_runs

EXAMPLES = [{"inputs": {"n": n}, "outputs": {"answer": "red"}} for n in range(10)]
Page = namedtuple("Page", "page_content")


class App:
    """Raises KeyboardInterrupt on its seventh call."""

    def __init__(self, answer="red", stop_at=7):
        self.answer, self.stop_at, self.calls = answer, stop_at, []

    @traceable
    def __call__(self, inputs):
        self.calls.append(inputs["n"])
        if len(self.calls) == self.stop_at:
            raise KeyboardInterrupt
        return self.answer


def experiment(app, data=EXAMPLES, evaluators=("exact_match",), **options):
    return Client().evaluate(app, data, evaluators, show_progress=False, **options)


def interrupted(*arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        experiment(*arguments, **options)
    return list_runs()[0]["run"]


def counts(result, name="exact_match"):
    return len(result), result.summary["metrics"][name]["scored"], result.summary["metrics"][name]["failed"]


def red(outputs):
    return outputs["output"] == "red"


def test_calls_never_made_count_as_failed_by_every_route():
    Client().create_examples(dataset_id=Client().create_dataset("boxes").id, examples=EXAMPLES)
    run_id = interrupted(App(), "boxes")
    Client().delete_dataset(dataset_name="boxes")
    assert list_runs()[0]["rows"] == 6
    assert "checkpoint" not in run_json("show", run_id)["experiment"]
    for command in (["score", f"run:{run_id}"], ["export", run_id, "--out", "early.jsonl"], ["gate", run_id]):
        assert "unfinished" in run(*command, status=2).stderr

    def share(outputs):
        return sum(one.get("output") == "red" for one in outputs) / len(outputs)

    scored = experiment(run_id, None, ["exact_match", red], summary_evaluators=[share])
    assert counts(scored) == counts(scored, "red") == (10, 6, 4) and scored.summary_scores == {"share": 0.6}
    assert [scored.summary["experiment"][key] for key in ("calls", "not_run", "errors")] == [10, 4, 0]
    assert "4 of 10 rows failed" in run("gate", scored.run_id, "--min", "exact_match=0.9", status=1).stdout
    run("export", scored.run_id, "--out", "out.jsonl")
    assert [row["exact_match_status"] for row in read_rows("out.jsonl")] == ["scored"] * 6 + ["failed"] * 4
    from_file = evaluate("out.jsonl", ['exact_match(name="again")'], column_map={
        "response": "outputs.output", "reference": "reference_outputs.answer"
    })  # fmt: skip
    assert counts(from_file, "again") == (10, 6, 4)
    assert counts(evaluate(f"run:{scored.run_id}", ["exact_match"])) == counts(experiment(scored, None)) == (10, 6, 4)
    assert experiment(run_id, None, []).summary["failed_rows"] == 4


def test_missing_repetitions_count_as_failed_and_resume():
    run_id = interrupted(app := App(stop_at=21), num_repetitions=3)
    assert counts(experiment(run_id, None)) == (30, 20, 10)
    result = experiment(app, num_repetitions=3)
    assert app.calls[21:] == list(range(10)) and counts(result) == (30, 30, 0)
    assert [row["run"].repetition for row in result] == [1] * 10 + [2] * 10 + [3] * 10


def test_the_same_call_resumes_and_says_so(caplog):
    run_id = interrupted(app := App(), evaluators=["exact_match", red])
    result = experiment(app, evaluators=["exact_match", red])
    assert (result.run_id, app.calls[7:]) == (run_id, [6, 7, 8, 9])
    assert result["exact_match"] == result["red"] == [1] * 10
    assert f"Resuming experiment {run_id}" in caplog.text and "6 of 10 outputs are reused" in caplog.text
    assert result.summary["experiment"]["reused"] == 6 and "checkpoint" not in result.summary["experiment"]
    assert experiment(app, evaluators=["exact_match", red]).run_id != run_id and len(app.calls) == 21


def test_a_call_that_raised_is_not_tried_again():
    calls = []

    def app(inputs):
        calls.append(inputs["n"])
        if len(calls) in (2, 5):
            raise ValueError if len(calls) == 2 else KeyboardInterrupt
        return "red"

    interrupted(app)
    assert counts(experiment(app)) == (10, 9, 1) and calls[5:] == [4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize(
    "change",
    [
        {"metadata": {"index": 2}},
        {"experiment_prefix": "other"},
        {"num_repetitions": 2},
        {"evaluators": ["token_f1"]},
        {"data": EXAMPLES[::-1]},
        {"data": [*EXAMPLES[:9], {"inputs": {"n": 9}, "outputs": {"answer": "blue"}}]},
        {"resume": False},
    ],
)
def test_another_call_starts_anew(change):
    run_id = interrupted(app := App())
    result = experiment(app, **change)
    assert result.run_id != run_id and len(app.calls) == 7 + len(result)


def test_another_dataset_version_starts_anew(caplog):
    Client().create_examples(dataset_id=Client().create_dataset("boxes").id, examples=EXAMPLES)
    run_id = interrupted(app := App(), "boxes")
    Client().create_example({"n": 10}, dataset_name="boxes")
    assert experiment(app, "boxes").run_id != run_id and len(app.calls) == 7 + 11
    assert "is not resumed: its examples or options differ" in caplog.text


def test_a_changed_setting_is_named_and_can_be_overruled(caplog):
    run_id = interrupted(app := App())
    app.answer = "blue"
    assert experiment(app)["exact_match"] == [0] * 10 and "app.answer has changed" in caplog.text
    with pytest.raises(InputError, match="its examples or options differ"):
        experiment(app, EXAMPLES[:5], resume=run_id)
    assert experiment(app, resume=run_id)["exact_match"] == [1] * 6 + [0] * 4
    with pytest.raises(InputError, match="no unfinished experiment"):
        experiment(app, resume=run_id)


SOURCE = """
import dataclasses, functools, os, pathlib, string, types
import requests, box_settings

CALLS, TOP_K, OPTIONS, TEMPLATE = [], 3, {"stop": ["a"]}, string.Template("Say $it")
ARGUMENTS = types.SimpleNamespace(size=1, session=requests.Session())

@dataclasses.dataclass(slots=True)
class Model:
    _name: str
    @property
    def name(self):
        return self._name.strip()

MODEL = Model("small")

@functools.cache
def helper(text, suffix="!"):
    return text.upper() + suffix

def app(inputs):
    import box_late
    CALLS.append(1)
    with open("calls.log", "a") as log:
        log.write("called")
    if len(CALLS) == 3 and pathlib.Path("calls.log").read_text() == "called" * 3:
        raise KeyboardInterrupt
    prompt = pathlib.Path("prompt.txt").read_text()
    return str([TOP_K, OPTIONS, TEMPLATE.template, ARGUMENTS.size, MODEL.name, helper(prompt), box_settings.SIZE,
                box_late.WORD, os.environ["BOX_MODEL"]])
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("nothing", "changes"),
        ("return str(", "return repr("),
        ("[], 3,", "[], 4,"),
        ('["a"]', '["b"]'),
        ("Say $it", "Shout $it"),
        ("size=1", "size=2"),
        ('"small"', '"large"'),
        ("_name.strip", "_name.title"),
        ("text.upper", "text.lower"),
        ('suffix="!"', 'suffix="?"'),
        ("SIZE = 1", "SIZE = 2"),
        ("WORD = 1", "WORD = 2"),
        ("Be brief", "Be kind!"),
        ("model-a", "model-b"),
    ],
)
def test_only_an_unedited_app_resumes(old, new, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("calls.log").touch()

    def load(edit):
        """As a new process would. The app's own text is in no file, as in a notebook."""
        for name, text in (("box_settings.py", "SIZE = 1"), ("box_late.py", "WORD = 1"), ("prompt.txt", "Be brief")):
            Path(name).write_text(edit(text))
            sys.modules.pop(Path(name).stem, None)
        importlib.invalidate_caches()
        monkeypatch.setenv("BOX_MODEL", edit("model-a"))
        exec(edit(SOURCE), names := {"__name__": __name__})
        return names

    run_id = interrupted(load(str)["app"])
    names = load(lambda text: text.replace(old, new))
    resumed = experiment(names["app"]).run_id == run_id
    assert (resumed, len(names["CALLS"])) == ((True, 8) if old == "nothing" else (False, 10))


def test_closures_partials_and_chains_with_other_values_start_anew():
    from langchain_core.prompts import PromptTemplate
    from langchain_core.runnables import RunnableLambda

    def reply(inputs, stop, answer):
        stop(inputs)
        return answer

    def chain(stop, answer):
        return RunnableLambda(lambda inputs: {"n": stop(inputs)}) | PromptTemplate.from_template(answer) | repr

    for prefix, make in enumerate([
        lambda stop, answer: partial(reply, stop=stop, answer=answer),
        lambda stop, answer: lambda inputs: reply(inputs, stop, answer),
        chain,
    ]):  # fmt: skip
        run_id = interrupted(make(stop := App(), "red"), experiment_prefix=str(prefix))
        kept = stop.calls[:]
        assert experiment(make(stop, "blue"), experiment_prefix=str(prefix)).run_id != run_id
        stop.calls = kept
        assert experiment(make(stop, "red"), experiment_prefix=str(prefix)).run_id == run_id


KILLED = """
import os, sys
from localeval import Client

def app(inputs):
    print(inputs["n"], flush=True)
    if inputs["n"] == 6 and sys.argv[1:]:
        os.kill(os.getpid(), 9)
    return "red" if "x" in {"x", "y", "z"} else "blue"

print(Client().evaluate(app, [{"inputs": {"n": n}, "outputs": {"answer": "red"}} for n in range(10)], ["exact_match"]))
"""


def test_a_killed_experiment_keeps_its_outputs_and_resumes():
    Path("program.py").write_text(KILLED)
    start = partial(subprocess.run, capture_output=True, text=True, timeout=120)
    assert start([sys.executable, "program.py", "die"]).returncode == -signal.SIGKILL
    assert counts(experiment(list_runs()[0]["run"], None)) == (10, 6, 4)
    again = start([sys.executable, "program.py"])
    assert again.stdout == "6\n7\n8\n9\n{'exact_match': 1.0000}\n" and "Resuming" in again.stderr


@pytest.mark.parametrize("threads", [0, 3])
@pytest.mark.parametrize("edited", [False, True])
def test_a_cancelled_async_experiment_resumes_at_once_unless_edited(threads, edited):
    async def main():
        calls, settings, blocked, go_on = [], {"answer": "red"}, asyncio.Semaphore(0), asyncio.Event()

        async def app(inputs):
            calls.append(inputs["n"])
            if inputs["n"] >= 6:
                blocked.release()
                await go_on.wait()
            return settings["answer"]

        call = partial(aevaluate, app, EXAMPLES, ["exact_match"], max_concurrency=threads, show_progress=False)
        task = asyncio.create_task(call())
        for _ in range(threads or 1):
            await blocked.acquire()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        calls.clear()
        go_on.set()
        settings["answer"] = "blue" if edited else "red"
        assert (await call())["exact_match"] == [not edited] * 10
        assert sorted(calls) == list(range(0 if edited else 6, 10))

    asyncio.run(main())


def test_an_async_app_can_interrupt_and_its_own_cancellation_fails_one_row():
    inner = App()

    async def app(inputs):
        if inputs["n"] == 9:
            raise asyncio.CancelledError
        return inner(inputs)

    run_id = interrupted(app)
    result = experiment(app)
    assert result.run_id == run_id and counts(result) == (10, 9, 1)


def test_a_running_experiment_is_not_taken_over():
    first, ids = threading.Lock(), []

    def app(inputs):
        if inputs["n"] == 5 and first.acquire(blocking=False):
            ids.append(experiment(app).run_id)
        return "red"

    ids.append(experiment(app).run_id)
    assert len(set(ids)) == 2


def test_an_interruption_while_scoring_calls_the_app_no_more_and_keeps_no_stale_score():
    def stop(runs):
        raise KeyboardInterrupt

    interrupted(
        app := App(stop_at=0), EXAMPLES, ["exact_match", lambda: {"key": "old", "score": 0}], summary_evaluators=[stop]
    )

    def stop(runs):
        return len(runs)

    result = experiment(app, EXAMPLES, ["exact_match", lambda: {"key": "new", "score": 1}], summary_evaluators=[stop])
    assert result.scores == [{"exact_match": 1, "new": 1}] * 10 and len(app.calls) == 10


def test_a_judge_that_stops_leaves_an_experiment_that_resumes(server):
    calls = []

    def app(inputs):
        calls.append(1)
        return {"answer": f"Box {inputs['n']} is red.", "documents": ["Every box is red."]}

    answering, server.script = server.script, lambda call: (401, {})
    with pytest.raises((InputError, RunIncomplete), match="repeat the call"):
        experiment(app, EXAMPLES, ["faithfulness"], llm=server.url)
    server.script = answering
    assert counts(experiment(app, EXAMPLES, ["faithfulness"], llm=server.url), "faithfulness") == (10, 10, 0)
    assert len(calls) == 10


def test_experiments_that_the_first_release_left_unfinished():
    """Each had ten examples. The dataset has gained one since, and `short` is `dataset` scored again as six rows."""
    Path("home").mkdir()
    shutil.copy(ROOT / "tests/formats/unfinished-experiments-2.sqlite", "home/runs.sqlite")
    ids = {one["name"].partition("-")[0]: one["run"] for one in list_runs()}
    assert counts(experiment(ids["dataset"], None)) == counts(experiment(ids["short"], None)) == (10, 6, 4)
    assert "may lack rows" in run("gate", "short", "--min", "exact_match=1").stderr
    assert counts(experiment(ids["scoring"], None)) == (10, 10, 0)
    for name, missing in (("list", "data="), ("repeated", "num_repetitions=")):
        with pytest.raises(InputError, match=f"Add the {missing} of its original call"):
            experiment(ids[name], None)
    with pytest.raises(InputError, match="which this call lacks"):
        experiment(ids["list"], EXAMPLES[1:])
    assert counts(experiment(ids["list"], EXAMPLES)) == (10, 6, 4)
    assert counts(experiment(ids["repeated"], None, num_repetitions=3)) == (30, 20, 10)


def test_evaluators_get_the_apps_own_objects():
    def same_types(outputs):
        return outputs["page"] == Page("red") and outputs["pair"] == (1, 2) and outputs.get("call", int)() == 0

    def app(inputs):
        return {"page": Page("red"), "pair": (1, 2)} | ({"call": lambda: 0} if inputs["n"] % 2 else {})

    assert experiment(app, evaluators=[same_types])["same_types"] == [1] * 10


@pytest.mark.parametrize("wrap", [str, Page])
def test_outputs_are_not_all_in_memory(wrap, monkeypatch):
    monkeypatch.setattr("localeval.store.runs._PAGE_BYTES", 1)
    monkeypatch.setattr("localeval.workflows.experiments.stored._BATCH_CHARACTERS", 1)
    examples = [{"inputs": {"n": n}} for n in range(100)]
    experiment(lambda inputs: "Imports are not counted.")
    tracemalloc.start()
    try:
        result = experiment(
            lambda inputs: wrap(f"{inputs['n']:100000}"), examples, [red], summary_evaluators=[lambda inputs: 1]
        )
        assert counts(experiment(result, None, [red]), "red") == (100, 100, 0)
        assert tracemalloc.get_traced_memory()[1] < 100 * 100_000 / 3
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("edited", "calls", "mean"), [(False, 4, 1), (True, 10, 0)])
def test_a_file_whose_path_the_app_builds_is_part_of_the_app(edited, calls, mean):
    Path("prompts").mkdir()
    Path("prompts/main.txt").write_text("")
    examples = [{"inputs": {"n": n}, "outputs": {"answer": "yes"}} for n in range(10)]

    def app(inputs):
        with Path("calls.log").open("a+") as log:
            log.write("x")
            if log.tell() == 7:
                raise KeyboardInterrupt
        return {"answer": "yes" + (Path("prompts") / "main.txt").read_text()}

    with pytest.raises(KeyboardInterrupt):
        Client().evaluate(app, examples, ["exact_match"], show_progress=False)
    Path("prompts/main.txt").write_text(" or no" * edited)
    result = Client().evaluate(app, examples, ["exact_match"], show_progress=False)
    assert (len(Path("calls.log").read_text()) - 7, result.summary["metrics"]["exact_match"]["mean"]) == (calls, mean)
