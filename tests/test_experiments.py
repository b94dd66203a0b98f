import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from collections import namedtuple
from pathlib import Path
from typing import Annotated, Literal

import pytest
import typing_extensions
from helpers import ROOT, STATEMENTS_ONLY, read_rows, run, run_json
from pydantic import BaseModel, Field
from standin import completion

from localeval import Client, InputError, Judge, RunIncomplete, evaluate, traceable

Page = namedtuple("Page", "page_content")
EXAMPLES = [{"inputs": {"question": f"Box {n}?"}, "outputs": {"answer": f"Box {n} is red."}} for n in range(4)]


@pytest.fixture
def client():
    client = Client()
    client.create_examples(dataset_id=client.create_dataset(dataset_name="boxes").id, examples=EXAMPLES)
    return client


@traceable()
def retrieve(question, api_key="sesame"):
    return [Page(f"{question[:-1]} is red.")]


@traceable(name="bot")
def app(inputs):
    if inputs["question"] == "Box 3?":
        raise KeyError("no such box")
    documents = retrieve(inputs["question"], api_key="sesame")
    return {"answer": documents[0].page_content if inputs["question"] < "Box 2" else "Blue.", "documents": documents}


def same(outputs, reference_outputs):
    return outputs["answer"] == reference_outputs["answer"]


def test_a_dataset_has_versions_and_is_never_doubled(client):
    client.create_examples(dataset_id=client.create_dataset(dataset_name="boxes").id, examples=EXAMPLES)
    assert [(one.name, one.version, one.example_count) for one in client.list_datasets()] == [("boxes", 1, 4)]
    client.create_examples(
        dataset_name="boxes", inputs=[{"question": "Box 0?"}, {"question": "New?"}], outputs=[{"answer": "Pink."}]
    )
    latest, first = (list(client.list_examples(dataset_name="boxes", as_of=version)) for version in (None, 1))
    assert (len(latest), latest[0].outputs, latest[0].id) == (5, {"answer": "Pink."}, first[0].id)
    assert [{"inputs": one.inputs, "outputs": one.outputs} for one in first] == EXAMPLES
    assert client.evaluate(app, data="boxes").summary["experiment"]["dataset"]["version"] == 2
    assert "Box 0?" in run("show", "experiment").stdout
    with pytest.raises(InputError, match="Did you mean boxes"):
        client.read_dataset(dataset_name="boxs")
    with pytest.raises(InputError, match="Example 2: inputs must be a dict"):
        client.create_examples(dataset_name="boxes", examples=[{"inputs": {"question": "Kept?"}}, {"question": "Q"}])
    assert client.read_dataset(dataset_name="boxes").example_count == 5


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet", "xlsx"])
def test_a_dataset_survives_export_and_import(client, suffix):
    client.create_example({"question": "=1+1", "top": 3}, dataset_name="boxes", metadata={"hard": True})
    run("datasets", "export", "boxes", "--out", f"out.{suffix}")
    run("datasets", "import", f"out.{suffix}", "--name", "copy")
    old, new = (
        [(one.id, one.inputs, one.outputs, one.metadata) for one in client.list_examples(dataset_name=name)]
        for name in ("boxes", "copy")
    )
    assert old == new


def test_a_flat_file_becomes_examples():
    Path("flat.csv").write_text("Question;Answer;Topic\nWho?;Ada;people\n")
    Client().import_dataset("flat.csv", "flat")
    [one] = Client().list_examples(dataset_name="flat")
    assert (one.inputs, one.outputs, one.metadata) == ({"question": "Who?"}, {"answer": "Ada"}, {"Topic": "people"})


def test_an_experiment_gives_langsmiths_columns_and_counts_a_raising_target(client, server):
    def several(run, example):
        return [{"key": "length", "score": len(run.outputs["answer"])}, {"key": "tone", "value": "calm"}]

    def broken(inputs):
        return 1 / (inputs["question"] != "Box 0?")

    def share(outputs, reference_outputs):
        return sum(one.get("answer") == other["answer"] for one, other in zip(outputs, reference_outputs, strict=True))

    results = client.evaluate(
        app,
        data="boxes",
        evaluators=[same, several, broken, STATEMENTS_ONLY, "faithfulness"],
        summary_evaluators=[share],
        experiment_prefix="first",
        metadata={"k": 6},
        max_concurrency=3,
        llm=server.url,
    )
    frame = results.to_pandas()
    feedback = [f"feedback.{key}" for key in ("answer_correctness", "faithfulness", "same", "length", "tone", "broken")]
    assert list(frame) == [
        "inputs.question", "outputs.answer", "outputs.documents", "error", "reference.answer", *feedback,
        "execution_time", "example_id", "id",
    ]  # fmt: skip
    assert frame.loc[2, feedback].tolist() == [0, 0, 0, 5, "calm", 1]
    assert frame["feedback.faithfulness"].tolist()[:2] == [1, 1] and frame.loc[3, feedback].isna().all()
    assert frame.loc[3, "error"] == "KeyError: 'no such box'"
    assert results.summary["metrics"]["broken"]["failed"] == 2 and results.summary_scores == {"share": 2}
    assert results.experiment_name == f"first-{results.run_id}"
    assert "the target raised KeyError" in run("show", "first").stdout
    run("export", "first", "--out", "out.jsonl")
    assert read_rows("out.jsonl")[0]["outputs"]["documents"][0]["page_content"] == "Box 0 is red."


def test_stored_outputs_are_scored_again_without_the_app(client, server):
    first = client.evaluate(app, data="boxes")

    def quoted(outputs):
        return outputs["answer"] == outputs["documents"][0].page_content

    again = client.evaluate(first.experiment_name, evaluators=[quoted, "faithfulness"], llm=server.url)
    assert again["quoted"][:3] == again["faithfulness"][:3] == [1, 1, 0]
    by_command = run_json("score", f"run:{first.run_id}", "-m", "faithfulness", "--judge", server.url, status=1)
    assert by_command["metrics"]["faithfulness"] == again.summary["metrics"]["faithfulness"]


def test_outputs_outlive_a_judge_that_dies(client, server):
    def stops_the_judge(inputs):
        if inputs["question"] == "Box 0?":
            server.script = lambda call: (401, {})
        return app(inputs)

    with pytest.raises((InputError, RunIncomplete), match="outputs are kept"):
        client.evaluate(stops_the_judge, data="boxes", evaluators=["faithfulness"], llm=server.url)
    [unfinished] = run_json("runs")["runs"]
    advice = f'client.evaluate("{unfinished["run"]}"'
    assert advice in run("export", unfinished["run"], "--out", "early.jsonl", status=2).stderr
    assert client.evaluate(unfinished["run"], evaluators=[same])["same"][:3] == [1, 1, 0]


def test_a_bad_evaluator_is_refused_before_the_app_runs(client):
    calls = []
    with pytest.raises(InputError, match="takes answer"):
        client.evaluate(calls.append, data="boxes", evaluators=[lambda answer: 1])
    assert not calls


def test_repetitions_count_as_one_row_and_concurrency_is_bounded(client):
    active, most, lock = [0], [0], threading.Lock()

    def slow(inputs):
        with lock:
            active[0] += 1
            most[0] = max(most[0], active[0])
        time.sleep(0.02)
        with lock:
            active[0] -= 1
        return "Box 0 is red."

    once = evaluate(slow, data=EXAMPLES, evaluators=["exact_match"], experiment_prefix="once")
    assert most == [1]
    thrice = client.evaluate(slow, "boxes", ["exact_match"], None, None, "thrice", max_concurrency=2, num_repetitions=3)
    assert most == [2] and len(thrice) == 12
    assert thrice.summary["metrics"]["exact_match"]["ci"] == once.summary["metrics"]["exact_match"]["ci"]
    assert run_json("compare", "once", "thrice")["metrics"]["exact_match"]["paired"] == 4


def shape(call):
    return call["name"], [shape(inner) for inner in call["calls"]]


def test_traces_nest_and_keep_errors_but_no_keys(client):
    traces = client.evaluate(app, data="boxes", max_concurrency=4).to_pandas(details=True)["trace"]
    assert shape(traces[0]["calls"][0]) == ("bot", [("retrieve", [])])
    inner = traces[1]["calls"][0]["calls"][0]
    assert inner["inputs"] == {"question": "Box 1?", "api_key": "[hidden]"}
    assert inner["outputs"][0]["page_content"] == "Box 1 is red." and inner["seconds"] <= traces[1]["seconds"]
    assert traces[3]["calls"][0]["error"] == "KeyError: 'no such box'"


def test_async_functions_and_generators_are_traced(client):
    @traceable
    def words(text):
        yield from text.split()

    @traceable
    async def stream(text):
        for word in words(text):
            yield retrieve(word)[0].page_content

    @traceable("llm")
    async def step(question):
        await asyncio.sleep(0.01)
        return [part async for part in stream(question)][-1]

    async def target(inputs):
        return {"answer": (await asyncio.gather(step(inputs["question"]), step("x?")))[0]}

    async def judged(outputs):
        return outputs["answer"].endswith("red.")

    assert asyncio.run(step("a b?")) == "b is red."
    for results in (
        client.evaluate(target, data="boxes", evaluators=[judged], max_concurrency=4),
        asyncio.run(client.aevaluate(target, data="boxes", evaluators=[judged])),
    ):
        assert results["judged"] == [1] * 4
        first, second = next(iter(results))["run"].trace["calls"]
        assert shape(second) == ("step", [("stream", [("words", []), ("retrieve", [])])])
        assert first["calls"][0]["calls"][0]["outputs"] == ["Box", "0?"]


UPLOADER = """
import sys
from concurrent.futures import ThreadPoolExecutor
from localeval import Client

def app(inputs):
    from langchain_core.runnables import RunnableLambda
    chain = RunnableLambda(lambda text: text.upper())
    return chain.invoke("in this thread") + ThreadPoolExecutor().submit(chain.invoke, "in another").result()

if sys.argv[1] == "outside":
    app({})
else:
    Client().evaluate(app, data=[{"inputs": {}}] * 2, evaluators=[lambda inputs: len(app(inputs))], max_concurrency=2)
from langchain_core.tracers.langchain import wait_for_all_tracers
wait_for_all_tracers()
"""


@pytest.mark.parametrize("where", ["inside", "outside"])
def test_langchain_uploads_nothing_from_an_experiment(server, where):
    settings = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": server.url, "LANGSMITH_API_KEY": "none"}
    subprocess.run([sys.executable, "-c", UPLOADER, where], env=os.environ | settings, check=True, timeout=120)
    assert bool(server.other_paths) == (where == "outside")


class Grade(typing_extensions.TypedDict):
    explanation: Annotated[str, ..., "Say what the facts say about it."]
    correct: Annotated[bool, ..., "Do the facts support the answer?"]


class Mood(BaseModel):
    mood: Literal["happy", "sad"] = Field(description="How does the writer feel?")


def test_structured_output_keeps_the_order_of_fields_and_enters_the_signature(client, server):
    server.script = lambda call: completion(json.dumps({"explanation": "It is.", "correct": "Blue" not in call.prompt}))
    grader = Judge(model=server.url, temperature=0).with_structured_output(Grade, method="json_schema", strict=True)

    def graded(outputs):
        return grader.invoke([{"role": "system", "content": "Grade."}, ("user", outputs["answer"])])["correct"]

    results = client.evaluate(app, data="boxes", evaluators=[graded], max_concurrency=4)
    assert results["graded"][:3] == [1, 1, 0] and "stand-in" in results.summary["metrics"]["graded"]["signature"]
    assert list(server.calls[0].fields) == ["explanation", "correct"]
    assert server.calls[0].fields["correct"]["description"] == "Do the facts support the answer?"
    assert asyncio.run(grader.ainvoke("red")) == {"explanation": "It is.", "correct": True}
    with pytest.raises(InputError, match="temperature=0"):
        Judge(temperature=0.7)


@pytest.mark.model
def test_the_embedded_judge_fills_schemas_over_six_long_documents():
    assert Judge().with_structured_output(Mood).invoke("I lost my dog and cannot stop crying.") == Mood(mood="sad")
    filler = " ".join(
        f"Shelf {n} in the old store holds rope, lamp oil and spare oars for the summer." for n in range(12)
    )
    documents = [f"{filler} {fact}" for fact in ["", "", "", "The ferry's captain is Ines Marlow.", "", ""]]
    prompt = "FACTS:\n" + "\n\n".join(documents) + "\n\nANSWER: The ferry's captain is {}."
    grades = Judge().with_structured_output(Grade).batch([prompt.format(name) for name in ("Ines Marlow", "Bob Stone")])
    assert [grade["correct"] for grade in grades] == [True, False] and all(grade["explanation"] for grade in grades)


@pytest.mark.model
def test_the_example_app_runs_and_its_variants_differ():
    subprocess.run([sys.executable, ROOT / "examples/rag_app/experiment.py", "google/flan-t5-small"], check=True)
    metrics = run_json("compare", "paragraphs", "scraps")["metrics"]
    assert list(metrics) == ["correctness", "relevance", "groundedness", "retrieval_relevance"]
    assert metrics["correctness"]["paired"] == 8 and metrics["correctness"]["delta"] < 0
    assert len(run_json("show", "paragraphs")["worst"][0]["retrieved_contexts"]) == 6


def test_reused_and_changed_objects_do_not_touch_other_rows_or_evaluators(client):
    state = {}

    def reuses(inputs):
        state["answer"] = f"{inputs.pop('question')[:-1]} is red."
        return state

    def spoils(outputs, reference_outputs):
        return outputs.clear() is reference_outputs.clear()

    results = client.evaluate(reuses, data="boxes", evaluators=[spoils, same, "exact_match"], num_repetitions=2)
    assert results["same"] == results["exact_match"] == [1] * 8


def test_streams_and_models_are_read_as_outputs(client):
    class Reply(BaseModel):
        answer: str

    def streams(inputs):
        yield from (inputs["question"][:-1], " is red.")

    for target in (streams, lambda inputs: Reply(answer="".join(streams(inputs)))):
        assert evaluate(target, "boxes", ["exact_match"])["exact_match"] == [1] * 4
    assert client.evaluate(lambda inputs: "cut \ud83d", data="boxes").to_pandas()["outputs.output"][0] == "cut \ufffd"


def test_more_of_langsmiths_calls(client):
    client.create_examples(dataset_name="boxes", examples=[EXAMPLES[0] | {"split": "test"}])
    with pytest.raises(InputError, match="Did you mean outputs"):
        client.create_examples(dataset_name="boxes", examples=[{"inputs": {}, "output": {}}])

    def retrieved(run):
        return run.child_runs[0].child_runs[0].outputs["output"][0].page_content == "Box 0 is red."

    tests = list(client.list_examples(dataset_name="boxes", splits=["test"], as_of="latest"))
    results = client.evaluate(app, iter(tests), [retrieved], [lambda runs: 1, lambda runs: 2])
    assert results["retrieved"] == [1] and list(results.summary_scores.values()) == [1, 2]
    assert results.summary["experiment"]["dataset"]["version"] == 2
    client.delete_examples([tests[0].id])
    assert client.read_dataset(dataset_name="boxes").example_count == 4


def test_a_graders_bad_row_fails_alone_and_its_dead_judge_ends_the_run(client, server):
    from langchain_core.prompts import ChatPromptTemplate

    server.script = lambda call: completion('{"explanation": "So.", "correct": true}')
    grader = Judge(server.url).with_structured_output(Grade)
    chain = ChatPromptTemplate([("user", "Grade {answer}")]) | grader

    def twice(outputs):
        return chain.invoke(outputs) == grader.invoke(input=outputs["answer"].removeprefix("Blue."))

    for calls in (5, 10):
        assert client.evaluate(app, "boxes", [twice], cache=False).summary["metrics"]["twice"]["scored"] == 2
        assert len(server.calls) == calls
    server.script = lambda call: (503, {})
    with pytest.raises(RunIncomplete, match="outputs are kept"):
        client.evaluate(app, "boxes", [twice])


def test_an_evaluator_can_say_that_lower_is_better(client):
    def length(outputs):
        return len(outputs["output"]) + 0.3

    length.higher_is_better = False
    for name in ("lengthy", "brief"):
        client.evaluate(lambda inputs, name=name: name, "boxes", [length], experiment_prefix=name)
    assert run_json("compare", "lengthy", "brief")["metrics"]["length"]["better"] == 4


def test_columns_that_an_experiment_also_has_do_not_make_one():
    rows = [
        {"question": question, "response": response, "reference": "x", "repetition": 1, "call_id": 7}
        | {"execution_time": 2, "error": "a typo"}
        for question, response in zip("aaab", "xxxy", strict=True)
    ]
    first = evaluate(rows, ["exact_match"])
    for result in (first, evaluate(f"run:{first.run_id}", ["exact_match"])):
        assert result.summary["metrics"]["exact_match"]["mean"] == 0.75
    with pytest.raises(InputError, match="is no experiment"):
        Client().evaluate(first.run_id, evaluators=[same])


def test_the_function_takes_langsmiths_positions(client, server):
    results = evaluate(app, "boxes", ["faithfulness"], [lambda runs: len(runs)], {"k": 6}, "p", llm=server.url, seed=0)
    assert list(results.summary_scores.values()) == [4] and results.experiment_name.startswith("p-")
    assert results.summary["experiment"]["metadata"] == {"k": 6} and server.calls
    results = evaluate(app, "boxes", evaluators=["faithfulness"], llm=server.url)
    assert "stand-in" in results.summary["metrics"]["faithfulness"]["signature"]


@pytest.mark.parametrize("option", [{"limit": 1}, {"seed": 1}, {"name": "n"}, {"strict": True}, {"metrics": [same]}])
def test_the_function_refuses_what_an_experiment_would_ignore(option):
    with pytest.raises(InputError, match=f"{next(iter(option))}= applies to scoring rows"):
        evaluate(app, data=EXAMPLES, **option)


def test_a_misspelt_option_is_refused_and_langsmiths_own_are_not():
    with pytest.raises(TypeError, match="Did you mean process_inputs"):
        traceable(proces_inputs=dict)
    with pytest.raises(TypeError, match="hide_input"):
        Client(hide_input=True)
    with pytest.raises(TypeError, match="Did you mean description"):
        Client().create_dataset("d", descripton="Mine")
    with pytest.warns(UserWarning, match="hide_inputs= has no effect"):
        Client(hide_inputs=True, timeout_ms=5).create_dataset("d", data_type="kv")

    hidden = traceable("llm", tags=["a"], process_inputs=lambda inputs: {}, process_outputs=len)(lambda inputs: "Red.")
    [call] = next(iter(evaluate(hidden, EXAMPLES[:1])))["run"].child_runs
    assert (call.run_type, call.inputs, call.outputs) == ("llm", {}, {"output": 4})
