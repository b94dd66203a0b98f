"""Programs written for Ragas, with their imports changed."""

import asyncio
import json
import math
import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import datasets
import pandas as pd
import pytest
import uvloop
from helpers import numbered_rows, run_json, wait_until
from langchain_core.language_models import FakeListChatModel
from standin import completion

from localeval import EvaluationDataset, InputError, RequestFailed, SingleTurnSample, aevaluate, evaluate
from localeval.judges.registry import close_backends
from localeval.metrics import (
    AnswerCorrectness,
    AnswerSimilarity,
    FactualCorrectness,
    Faithfulness,
    LLMContextPrecisionWithoutReference,
    LLMContextRecall,
    answer_correctness,
    context_recall,
    faithfulness,
)

OLD_NAMES = {
    "question": ["Which?", "Why?"],
    "answer": ["A is so. B is so.", "I don't know."],
    "contexts": [["A is so."], ["C is so."]],
    "ground_truth": ["A is so.", "C is so."],
    "topic": ["x", "y"],
}


def test_a_hugging_face_dataset_with_old_names(server):
    result = evaluate(
        dataset=datasets.Dataset.from_dict(OLD_NAMES), metrics=[faithfulness, context_recall], llm=server.url
    )
    assert result["context_recall"] == [1, 1]
    assert result["faithfulness"][0] == 0.5
    assert math.isnan(result["faithfulness"][1])
    assert repr(result) == "{'faithfulness': 0.5000 (1 scored, 1 skipped, 0 failed), 'context_recall': 1.0000}"
    assert list(result.to_pandas().columns)[:7] == [
        "user_input", "response", "retrieved_contexts", "reference", "topic", "faithfulness", "context_recall",
    ]  # fmt: skip
    assert result.to_pandas(details=True)["faithfulness_details"][0]["statements"][1]["text"] == "B is so."


def test_classes_keep_their_ragas_names_and_their_own_models(server):
    sample = SingleTurnSample(
        user_input="Which?", response="A is so.", reference="A is so.", retrieved_contexts=["A is so."]
    )
    metrics = [AnswerSimilarity(), FactualCorrectness(llm=server.url), LLMContextRecall(server.url)]
    metrics.append(LLMContextPrecisionWithoutReference(llm=server.url))
    result = evaluate(
        EvaluationDataset(samples=[sample]), metrics, llm="http://127.0.0.1:1/v1", run_config=None, batch_size=4
    )
    assert result.scores == [
        {
            "answer_similarity": 1,
            "factual_correctness": 1,
            "context_recall": 1,
            "llm_context_precision_without_reference": 1,
        }
    ]
    assert result["factual_correctness(mode=f1)"] == [1]
    with pytest.raises(KeyError):
        result["factual_correctness(mode=recall)"]


def test_settings_can_be_read_and_assigned(server):
    metric = AnswerCorrectness()
    metric.llm, metric.weights = server.url, [1, 0]
    assert metric.single_turn_score(SingleTurnSample(**numbered_rows(1)[0])) == 0.5
    assert answer_correctness.weights == (0.75, 0.25)


def test_a_missing_column_names_the_metrics_that_can_run():
    with pytest.raises(
        ValueError, match=r"faithfulness needs retrieved_contexts.*can run as it is: answer_correctness"
    ):
        evaluate(numbered_rows(1), [faithfulness])


def test_column_map_and_raise_exceptions(server):
    frame = pd.DataFrame({"said": ["A is so."], "found": [["B is so."]]})
    options = {"column_map": {"answer": "said", "contexts": "found"}, "llm": server.url, "cache": False}
    assert evaluate(frame, [faithfulness], **options)["faithfulness"] == [0]
    server.script = lambda call: completion("?")
    with pytest.raises(RequestFailed, match="1 failed"):
        evaluate(frame, [faithfulness], raise_exceptions=True, **options)


def test_evaluation_dataset_round_trips():
    rows = [
        {"user_input": "é?", "retrieved_contexts": ["a", "b"], "response": "007", "label": 1},
        {"response": "x", "label": 2},
    ]
    dataset = EvaluationDataset.from_list(rows)
    dataset.to_jsonl("rows.jsonl")
    dataset.to_csv("rows.csv")
    for copy in (
        EvaluationDataset.from_jsonl("rows.jsonl"),
        EvaluationDataset.from_pandas(dataset.to_pandas()),
        EvaluationDataset.from_hf_dataset(dataset.to_hf_dataset()),
    ):
        assert copy.to_list() == rows
    assert EvaluationDataset.from_list("rows.csv")[0].retrieved_contexts == ["a", "b"]
    with pytest.raises(InputError, match="row 1: response holds a list"):
        EvaluationDataset.from_list([{"response": ["a", "b"]}])


@pytest.mark.parametrize("run_loop", [asyncio.run, uvloop.run])
def test_sync_calls_work_inside_a_running_loop(server, run_loop):
    metric = AnswerCorrectness(server.url, weights=[1, 0])
    first, second = numbered_rows(2)

    async def handler():
        return metric.single_turn_score(SingleTurnSample(**first)), evaluate([second], [metric])["answer_correctness"]

    assert run_loop(handler()) == (0.5, [0.5])


def test_calls_from_several_threads(server):
    metric = AnswerCorrectness(server.url, weights=[1, 0])
    with ThreadPoolExecutor(8) as threads:
        runs = [threads.submit(evaluate, [row], [metric]) for row in numbered_rows(8)]
        assert list(threads.map(metric.single_turn_score, numbered_rows(16))) == [0.5] * 16
    assert [one.result()["answer_correctness"] for one in runs] == [[0.5]] * 8


def test_gathered_calls_overlap_and_survive_successive_loops(server):
    metric = Faithfulness(server.url)
    everyone = threading.Barrier(30)

    def wait_for_all_splits(call):
        if call.text:
            everyone.wait(30)

    server.script = wait_for_all_splits

    async def gather(label):
        samples = [
            SingleTurnSample(response=f"{label} {n}.", retrieved_contexts=[f"So: {label} {n}."]) for n in range(30)
        ]
        return await asyncio.gather(*map(metric.single_turn_ascore, samples))

    assert asyncio.run(gather("One")) == asyncio.run(gather("Two")) == [1] * 30
    assert not everyone.broken


def test_a_cancelled_aevaluate_stops_and_can_be_resumed(server):
    arguments = numbered_rows(3), [AnswerCorrectness(server.url, weights=[1, 0])]
    server.script = lambda call: time.sleep(3)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(aevaluate(*arguments), 1))
    wait_until(lambda: not any(thread.name.startswith("localeval-evaluate") for thread in threading.enumerate()))
    [unfinished] = run_json("runs")["runs"]
    server.script = lambda call: None
    result = asyncio.run(aevaluate(*arguments))
    assert (result.run_id, result["answer_correctness"]) == (unfinished["run"], [0.5] * 3)


@pytest.mark.model
def test_models_load_once_per_process(caplog):
    close_backends()  # An earlier test in this process may have loaded either model.
    AnswerSimilarity().score(response="Warm up.", reference="Get ready.")
    with caplog.at_level("INFO", "localeval"):
        assert AnswerSimilarity().score(response="A new text.", reference="Another one.").value < 1
        assert "Loading" not in caplog.text
        AnswerSimilarity(embeddings="minilm").score(response="A new text.", reference="Another one.")
        assert caplog.text.count("Loading") == 1


def test_wrappers_import_without_their_libraries():
    program = (
        "import sys; sys.modules.update(langchain_core=None, langsmith=None, llama_index=None)\n"
        "from localeval.llms import LangchainLLMWrapper, LlamaIndexLLMWrapper\n"
        "from localeval.embeddings import LangchainEmbeddingsWrapper, LlamaIndexEmbeddingsWrapper\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_models_with_no_name_never_share_answers():
    def judged(verdict):
        reply = json.dumps({"statements": ["A."], "verdict": verdict})
        return Faithfulness(FakeListChatModel(responses=[reply])).score(response="A.", retrieved_contexts=["B."]).value

    assert (judged("yes"), judged("no")) == (1, 0)
    with pytest.raises(InputError, match="llm= takes"):
        Faithfulness(object()).score(response="A.", retrieved_contexts=["B."])


class Letters:
    model_name = "unknown"

    def __init__(self, letters):
        self.letters = letters

    def embed_documents(self, texts):
        return [[text.count(letter) for letter in self.letters] for text in texts]


def similarity(letters):
    return AnswerSimilarity(embeddings=Letters(letters)).score(response="ax", reference="bx").value


def test_embedders_with_no_name_never_share_vectors():
    assert (similarity("ab"), similarity("x")) == (0, 1)


def test_scoring_works_after_a_fork():
    similarity("x")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(similarity, ["x"]).get(60) == 1


def test_a_remapped_column_is_the_one_that_the_frame_shows():
    rows = [{"response": "a", "reference": "old", "gold": "new"}]
    frame = evaluate(rows, ["exact_match"], column_map={"reference": "gold"}).to_pandas()
    assert (frame["reference"][0], frame["unused_reference"][0]) == ("new", "old")


def test_a_list_under_reference_is_kept_beside_empty_references():
    rows = [{"reference": ["a"], "references": None}, {"reference": ["a"], "references": ["b"]}]
    assert EvaluationDataset.from_list(rows).to_list() == [{"references": ["a"]}, {"references": ["b"]}]


@pytest.mark.parametrize("method", ["to_jsonl", "to_csv"])
def test_a_dataset_takes_a_files_place_only_once_it_is_whole(tmp_path, method):
    write = getattr(EvaluationDataset([{"response": "new"}]), method)
    (path := tmp_path / "rows").write_text("old")
    with path.open() as reader:
        write(path)
        assert reader.read() == "old" and "new" in path.read_text()
    with pytest.raises(InputError, match="not a file"):
        write(tmp_path)


def test_answer_similarity_can_be_named_as_text():
    result = evaluate([{"response": "ax", "reference": "bx"}], ["answer_similarity"], embeddings=Letters("x"))
    assert result.scores == [{"answer_similarity": 1}]
