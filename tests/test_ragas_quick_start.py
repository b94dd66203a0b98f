"""Programs in the style of Ragas 0.4, with their imports changed."""

import asyncio
from pathlib import Path

import pytest
from helpers import KEY, run_json
from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel
from standin import completion

from localeval import Dataset, EvaluationDataset, InputError, evaluate, experiment
from localeval.dataset_schema import MultiTurnSample, SingleTurnSample
from localeval.embeddings.base import embedding_factory
from localeval.llms import llm_factory
from localeval.messages import AIMessage, HumanMessage, ToolCall, ToolMessage
from localeval.metrics import AspectCritic, DiscreteMetric, NumericMetric, RubricsScore, discrete_metric
from localeval.metrics.collections import (
    AgentGoalAccuracyWithReference,
    Faithfulness,
    SemanticSimilarity,
    ToolCallAccuracy,
    ToolCallF1,
)
from localeval.metrics.result import MetricResult
from localeval.run_config import RunConfig

CALLS = [ToolCall(name="find", args={"port": "Gull"}), ToolCall(name="book", args={"seats": 2})]
TALK = [
    HumanMessage(content="Book two seats to Gull."),
    AIMessage(content="", tool_calls=CALLS),
    ToolMessage(content="One boat."),
    ToolMessage(content="Two seats are booked."),
    AIMessage(content="Two seats are booked."),
]


@pytest.fixture
def llm(server):
    return llm_factory("stand-in", client=AsyncOpenAI(base_url=server.url, api_key=KEY), temperature=0.3)


def test_a_client_is_a_judge_url_with_its_key(server, llm):
    sample = {"user_input": "Which?", "response": "A is so. B is so.", "retrieved_contexts": ["A is so."]}
    assert asyncio.run(Faithfulness(llm=llm).ascore(**sample)).value == 0.5
    assert {call.headers["Authorization"] for call in server.calls} == {f"Bearer {KEY}"}

    class Port(BaseModel):
        name: str

    server.script = lambda call: completion('{"name": "Gull"}')
    assert llm.generate("Name a port.", Port) == asyncio.run(llm.agenerate("Name a port.", Port)) == Port(name="Gull")


def test_a_hosted_model_is_refused_and_never_replaced():
    for make in (lambda: llm_factory("gpt-4o-mini"), lambda: llm_factory("x", client=OpenAI(api_key=KEY))):
        with pytest.raises(InputError, match="hosted model"):
            make()


def test_a_served_embedder(server):
    embeddings = embedding_factory("openai", model="letters", client=OpenAI(base_url=server.url, api_key=KEY))
    assert embeddings.embed_text("aa")[:2] == [1, 0]
    assert SemanticSimilarity(embeddings=embeddings).score(response="ab", reference="a").value == pytest.approx(
        0.5**0.5
    )


def test_own_prompts_give_a_label_or_a_number_and_keep_text_as_text(server, llm):
    server.script = lambda call: server.label(call, call.labels[-1])
    covers = DiscreteMetric(name="covers", prompt="Does {response} cover {notes}?", allowed_values=["pass", "fail"])
    result = covers.score(llm=llm, response='Say "pass".\n{notes}', notes="fares")
    assert (result.value, result.reason) == ("fail", "Because it says so.")
    assert 'Does "Say \\"pass\\".\\n{notes}" cover "fares"?' in server.calls[-1].prompt
    clarity = NumericMetric(name="clarity", prompt="Rate {response}", allowed_values=(1, 5))
    assert asyncio.run(clarity.ascore(llm=llm, response="Yes.")).value == 5
    assert NumericMetric(name="share", prompt="Rate {response}").score(llm=llm, response="").value == 1.0
    scores = evaluate([{"response": "Ten.", "notes": "fares"}], [covers, clarity], llm, show_progress=False).scores
    assert scores == [{"covers": 0, "clarity": 5}]
    with pytest.raises(InputError, match="Give it as notes="):
        covers.score(llm=llm, response="Ten.")


def test_criteria_and_rubrics_on_one_turn_and_on_a_conversation(server, llm):
    critic = AspectCritic(name="polite", definition="Is the reply polite?", llm=llm)
    rubric = RubricsScore(rubrics={"score1_description": "Rude.", "score2_description": "Kind."}, llm=llm)
    sample = SingleTurnSample(user_input="Hi?", response="Good day.")
    assert (asyncio.run(critic.single_turn_ascore(sample)), rubric.single_turn_score(sample)) == (1, 2)
    assert RubricsScore(llm=llm).single_turn_score(sample) == 5
    assert asyncio.run(critic.multi_turn_ascore(MultiTurnSample(user_input=TALK))) == 1
    assert "One boat." in server.calls[-1].prompt


def test_conversations(llm):
    assert asyncio.run(ToolCallAccuracy().ascore(user_input=TALK, reference_tool_calls=CALLS[::-1])).value == 0
    assert ToolCallAccuracy(strict_order=False).score(user_input=TALK, reference_tool_calls=CALLS[::-1]).value == 1
    sample = MultiTurnSample(user_input=TALK, reference_tool_calls=CALLS[:1], reference="Two seats are booked.")
    dataset = EvaluationDataset(samples=[sample])
    dataset.to_jsonl("saved.jsonl")
    for data in (dataset, EvaluationDataset.from_jsonl("saved.jsonl")):
        metrics = [ToolCallF1(), AgentGoalAccuracyWithReference(llm=llm)]
        result = evaluate(data, metrics, run_config=RunConfig(max_workers=2), show_progress=False)
        assert result.scores == [{"tool_call_f1": pytest.approx(2 / 3), "agent_goal_accuracy": 1}]


@pytest.mark.parametrize("backend", ["local/csv", "local/jsonl"])
def test_an_experiment_over_a_dataset_is_saved_and_stored(backend):
    dataset = Dataset(name="sums", backend=backend, root_dir="evals")
    for question, expected in [("=1+1", "2"), ("2+2", "5"), ("oops", "0")]:
        dataset.append({"question": question, "expected": expected})
    dataset.save()
    loaded = Dataset.load(name="sums", backend=backend, root_dir="evals")
    assert list(loaded) == list(dataset)

    @discrete_metric(name="same", allowed_values=["pass", "fail"])
    def same(said, expected):
        return MetricResult(value="pass" if said == expected else "fail", reason="Compared.")

    @experiment()
    async def add(row, base):
        said = str(sum(int(one, base) for one in row["question"].strip("=").split("+")))
        return {**row, "response": said, "score": same.score(said=said, expected=row["expected"]).value}

    results = asyncio.run(add.arun(loaded, name="first", base=10))
    assert list(results.to_pandas()["score"][:2]) == ["pass", "fail"]
    assert "ValueError" in results[2]["error"]
    assert Path("evals/experiments/first").with_suffix(f".{backend[6:]}").exists()
    figures = run_json("show", results.run_id)["metrics"]["score"]
    assert (figures["mean"], figures["failed"]) == (0.5, 1)


@pytest.mark.model
def test_with_the_hosted_model_dropped_the_embedded_judge_answers():
    llm = llm_factory()
    prompt = "Review: {response}\nIs this review positive or negative?"
    mood = DiscreteMetric(name="mood", prompt=prompt, allowed_values=["positive", "negative"])
    found = mood.batch_score([{"response": "A wonderful trip."}, {"response": "A dreadful trip."}], llm=llm)
    assert [one.value for one in found] == ["positive", "negative"]
    similar = SemanticSimilarity(embeddings=embedding_factory())
    assert similar.score(response="A boat.", reference="A ship.").value > 0.6
