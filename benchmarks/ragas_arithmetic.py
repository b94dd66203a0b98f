"""Gives localeval and Ragas the same statements, verdicts and embeddings, and compares their scores.

    python benchmarks/ragas_arithmetic.py [--rows N]

Exits with 1 on any difference that docs/ragas.md does not list. The file runs again inside Ragas's own environment.
"""

import argparse
import asyncio
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]

METRICS: list[tuple[str, dict[str, Any]]] = [
    ("AnswerCorrectness", {}),
    ("AnswerCorrectness", {"weights": [0.4, 0.6], "beta": 2.0}),
    ("SemanticSimilarity", {}),
    ("SemanticSimilarity", {"threshold": 0.9}),
    ("Faithfulness", {}),
    ("ContextRecall", {}),
    ("ContextPrecision", {}),
    ("ContextUtilization", {}),
    ("AnswerRelevancy", {}),
    ("FactualCorrectness", {"mode": "precision"}),
    ("FactualCorrectness", {"mode": "recall"}),
    ("FactualCorrectness", {"mode": "f1"}),
    ("NoiseSensitivity", {"mode": "relevant"}),
    ("NoiseSensitivity", {"mode": "irrelevant"}),
]
TOOL_METRICS: list[tuple[str, dict[str, Any]]] = [
    ("ToolCallF1", {}),
    ("ToolCallAccuracy", {}),
    ("ToolCallAccuracy", {"strict_order": False}),
]
FACTS = [f"The {thing} {state}." for thing in ("owl", "jug", "fox", "bay") for state in ("is wet", "is very wet")]


def make_rows(count: int) -> Rows:
    chance = random.Random(0)

    def text(most: int) -> str:
        return " ".join(chance.sample(FACTS, chance.randint(1, most)))

    return [
        {
            "user_input": f"What is {text(1)[4:7]}?",
            "response": text(5),
            "reference": text(5),
            "retrieved_contexts": [text(2) for _ in range(chance.randint(1, 4))],
        }
        for _ in range(count)
    ]


def split(text: str) -> list[str]:
    return re.findall(r"The [^.]+\.", text)


def supports(text: str, statement: str) -> bool:
    """Very wet implies wet, so the two sides of a row need not have the same number of supported statements."""
    return statement in text or statement.replace("is wet", "is very wet") in text


def useful(context: str, answer: str) -> bool:
    return any(supports(context, statement) for statement in split(answer))


def questions(response: str) -> list[str]:
    return [f"{opening} {response[4:7]}?" for opening in ("What is", "How is", "Why the")]


def embed(text: str) -> list[float]:
    return [float(text.count(letter)) for letter in "abcdefghijklmnopqrstuvwxyz"]


class Scripted:
    """Stands in for a LangChain model and its embeddings."""

    def invoke(self, messages: list[tuple[str, str]]) -> str:
        found: dict[str, list[str]] = {}
        for label, text in re.findall(r'^(\w+)[^:\n]*: (".*")$', messages[-1][1], re.MULTILINE):
            found.setdefault(label, []).append(json.loads(text))
        if "Text" in found:
            return json.dumps({"statements": split(found["Text"][0])})
        if statement := found.get("Statement") or found.get("Expected"):
            holds = supports(" ".join(found.get("Evidence") or found["Reply"]), statement[0])
        elif "Passage" in found:
            holds = useful(found["Passage"][0], found["Answer"][0])
        else:
            return json.dumps({"questions": questions(found["Reply"][0]), "evasive": False})
        return json.dumps({"verdict": "yes" if holds else "no"})

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [embed(text) for text in texts]


def our_scores(rows: Rows) -> list[list[float]]:
    from localeval import evaluate, metrics

    chosen = [getattr(metrics, name)(name=f"m{n}", **settings) for n, (name, settings) in enumerate(METRICS)]
    result = evaluate(rows, chosen, Scripted(), Scripted(), show_progress=False, raise_exceptions=True)
    return [result[metric.name] for metric in chosen]


def ragas_reply(prompt: str, data: Any) -> dict[str, Any]:
    def items(statements: list[str], **more: Any) -> list[dict[str, Any]]:
        return [
            {"statement": one, "reason": "", **{key: int(test(one)) for key, test in more.items()}}
            for one in statements
        ]

    if prompt == "StatementGeneratorPrompt":
        return {"statements": split(data.answer)}
    if prompt == "ClaimDecompositionPrompt":
        return {"claims": split(data.response)}
    if prompt == "NLIStatementPrompt":
        return {"statements": items(data.statements, verdict=lambda one: supports(data.context, one))}
    if prompt == "ContextPrecisionPrompt":
        return {"reason": "", "verdict": int(useful(data.context, data.answer))}
    if prompt == "ContextRecallClassificationPrompt":
        return {"classifications": items(split(data.answer), attributed=lambda one: supports(data.context, one))}
    said, expected = " ".join(data.answer), " ".join(data.ground_truth)
    return {
        "TP": items([one for one in data.answer if supports(expected, one)]),
        "FP": items([one for one in data.answer if not supports(expected, one)]),
        "FN": items([one for one in data.ground_truth if not supports(said, one)]),
    }


def ragas_scores(rows: Rows) -> list[list[float]]:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import FakeListLLM
    from ragas import RunConfig, SingleTurnSample, metrics
    from ragas.embeddings import LangchainEmbeddingsWrapper
    from ragas.llms import LangchainLLMWrapper
    from ragas.prompt import PydanticPrompt

    class Letters(Scripted, Embeddings):
        embed_query = staticmethod(embed)

    async def generate(self: Any, llm: Any, data: Any, **_: Any) -> list[Any]:
        if type(self).__name__ == "ResponseRelevancePrompt":
            return [self.output_model(question=one, noncommittal=0) for one in questions(data.response)]
        return [self.output_model(**ragas_reply(type(self).__name__, data))]

    async def score(name: str, settings: dict[str, Any]) -> list[float]:
        metric = getattr(metrics, name)(**settings)
        metric.llm = LangchainLLMWrapper(FakeListLLM(responses=["unused"]))
        metric.embeddings = LangchainEmbeddingsWrapper(Letters())
        metric.init(RunConfig())
        return [float(await metric.single_turn_ascore(SingleTurnSample(**row))) for row in rows]

    PydanticPrompt.generate_multiple = generate
    return [asyncio.run(score(*metric)) for metric in METRICS]


def tool_call_scores(library: str, count: int) -> list[list[float]]:
    """One program, run on either library."""
    messages, metrics = (import_module(f"{library}.{name}") for name in ("messages", "metrics.collections"))
    chance = random.Random(0)

    def call() -> Any:
        arguments = {key: chance.choice([1, 2, "a"]) for key in chance.sample("xyz", chance.randint(0, 2))}
        return messages.ToolCall(name=chance.choice("fg"), args=arguments)

    rows = []
    for _ in range(count):
        expected = [call() for _ in range(chance.randint(1, 3))]
        made = [one if chance.random() < 0.7 else call() for one in chance.sample(expected, len(expected))]
        made = made[chance.random() < 0.1 :] + [call()] * (chance.random() < 0.1)
        talk = [messages.HumanMessage(content="Do it."), messages.AIMessage(content="Done.", tool_calls=made)]
        rows.append({"user_input": talk, "reference_tool_calls": expected})
    chosen = [getattr(metrics, name)(**settings) for name, settings in TOOL_METRICS]
    return [[float(metric.score(**row).value) for row in rows] for metric in chosen]


def listed_difference(name: str, settings: dict[str, Any], row: dict[str, Any], gap: float) -> str | None:
    if settings.get("strict_order") is False and gap > 0:
        return "Ragas pairs calls by sorting"
    gap = abs(gap)
    if name == "ToolCallF1" and gap <= 0.0000501:
        return "Ragas rounds"
    if name != "FactualCorrectness":
        return None
    sides = [("response", "reference"), ("reference", "response")]
    supported = {sum(supports(row[other], one) for one in split(row[side])) for side, other in sides}
    if gap <= 0.00501:
        return "Ragas rounds"
    return "Ragas mixes the sides" if settings["mode"] != "precision" and len(supported) == 2 else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--as-ragas", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    rows = make_rows(arguments.rows)
    if arguments.as_ragas:
        print(json.dumps(ragas_scores(rows) + tool_call_scores("ragas", len(rows))))
        return
    python = subprocess.check_output([Path(__file__).parents[1] / "scripts" / "ragas-env.sh"], text=True).strip()
    command = [python, "-W", "ignore", __file__, "--as-ragas", "--rows", str(arguments.rows)]
    theirs = json.loads(subprocess.check_output(command, env=os.environ | {"RAGAS_DO_NOT_TRACK": "true"}))
    with tempfile.TemporaryDirectory() as os.environ["LOCALEVAL_HOME"]:
        ours = our_scores(rows) + tool_call_scores("localeval", len(rows))
    unexplained = 0
    for (name, settings), our_values, their_values in zip(METRICS + TOOL_METRICS, ours, theirs, strict=True):
        counts: dict[str, int] = {}
        for row, our, their in zip(rows, our_values, their_values, strict=True):
            gap = our - their
            outcome = "equal" if abs(gap) < 1e-5 else listed_difference(name, settings, row, gap) or "UNEXPLAINED"
            counts[outcome] = counts.get(outcome, 0) + 1
        unexplained += counts.get("UNEXPLAINED", 0)
        print(f"{name}{settings or ''}: {counts}, {len(set(their_values))} distinct values")
    sys.exit(1 if unexplained else 0)


if __name__ == "__main__":
    main()
