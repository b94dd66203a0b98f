"""What the metrics and the results mean, for a reader with no background."""

from typing import Any

from localeval.core.run import MetricInfo, Run
from localeval.report.formatting import number

MEANINGS = {
    "answer_correctness": "How far the response says the same as the reference, which is the right answer.",
    "factual_correctness": "How far the response and the reference make the same statements.",
    "correctness": "The share of responses that give the right answer.",
    "faithfulness": "How much of the response is backed by the passages that were retrieved.",
    "groundedness": "The share of responses in which everything is backed by the retrieved passages.",
    "relevance": "The share of responses that address their question, rightly or not.",
    "answer_relevancy": "How well the question could be guessed from the response.",
    "retrieval_relevance": "The share of questions for which a passage on the subject was retrieved.",
    "context_precision": "Whether the useful passages were retrieved first.",
    "context_utilization": "Whether the passages that the response used were retrieved first.",
    "context_recall": "How much of the right answer is in the passages that were retrieved.",
    "noise_sensitivity": "How much of the response is wrong because a passage misled it.",
    "semantic_similarity": "How alike the response and the reference are in subject. It misses a wrong number.",
    "exact_match": "The share of responses that have just the words of the reference.",
    "token_f1": "How many words the response and the reference share.",
    "token_recall": "How many of the reference's words the response has.",
    "numeric_match": "The share of responses that end in the right number.",
    "choice_match": "The share of responses that pick the right option.",
    "goal_accuracy": "The share of tasks that the agent really got done.",
    "tool_call_f1": "How far the tools that were called are those that should have been.",
    "tool_call_accuracy": "Whether the right tools were called, with the right arguments.",
    "citation_precision": "How many of the citations point at a passage that backs their sentence.",
    "citation_recall": "How many of the sentences are backed by the passages that they cite.",
    "recall_at_k": "How many of the relevant passages were among the first few retrieved.",
    "precision_at_k": "How many of the first few retrieved passages were relevant.",
    "mrr": "How early the first relevant passage was retrieved.",
    "ndcg": "How near the retrieved passages are to the best possible order.",
}
_QUESTIONS = {
    "Does the response give the right answer?": "correctness answer_correctness factual_correctness exact_match "
    "token_f1 token_recall numeric_match choice_match semantic_similarity",
    "Do the passages back everything that the response says?": "groundedness faithfulness",
    "Does the response address the question?": "relevance answer_relevancy",
    "Does any of the passages bear on the question?": "retrieval_relevance",
    "Do the passages hold all that the right answer says?": "context_recall",
    "Did the agent really do what the user asked?": "goal_accuracy",
    "Did the agent call the right tools, in the right way?": "tool_call_f1 tool_call_accuracy",
    "Do the cited passages back the sentences that cite them?": "citation_precision citation_recall",
}
_MUCH = 0.05  # Of the rows. Once more are lost, a better mean may only mean that the hard ones are gone.


def meaning(info: MetricInfo) -> str:
    own = "code" in info.signature or info.metric not in MEANINGS
    text = "A measure that was defined for this project." if own else MEANINGS[info.metric]
    return f"{text} {'Higher' if info.higher_is_better else 'Lower'} is better."


def label_question(metric: str) -> tuple[str, list[str]]:
    """What a labeller is asked, and all the metrics for which the answer holds."""
    for question, names in _QUESTIONS.items():
        if metric in names.split():
            return question, names.split()
    return f"Is this row good, as far as {metric.replace('_', ' ')} goes?", [metric]


def has_lost_much(change: dict[str, Any]) -> bool:
    return bool(change["lost"] > _MUCH * (change["lost"] + change["paired"]))


def run_warnings(run: Run, label: str) -> list[str]:
    assert run.summary
    failed, rows = run.summary["failed_rows"], run.summary["rows"]
    return [f"{label} failed on {failed:,} of its {rows:,} rows. Its scores leave those rows out."] * bool(failed)


def run_verdict(run: Run) -> str:
    assert run.summary
    found = [
        f"{name} is {number(one['mean'])}" + (" out of 1" if run.metrics[name].bounds == (0, 1) else "")
        for name, one in run.summary["metrics"].items()
        if one["mean"] is not None
    ]
    return f"On average, {listed(found)}." if found else "No row has a score."


def comparison_verdict(comparison: dict[str, Any], base: str, new: str) -> str:
    kinds: dict[str, list[str]] = {"worse": [], "better": [], "unclear": [], "lost": []}
    for name, one in comparison["metrics"].items():
        kinds["lost" if has_lost_much(one) and one["change"] != "worse" else one["change"]].append(name)
    wording = {
        "worse": f"{new} is worse than {base} on",
        "better": f"{new} is better than {base} on",
        "unclear": "Any difference could be chance on",
        "lost": f"{new} lacks too many scores for a fair comparison on",
    }
    said = [f"{wording[kind]} {listed(names)}." for kind, names in kinds.items() if names]
    return " ".join(said) or "The two runs were not scored in the same way, so they cannot be compared."


def ranking_verdicts(board: dict[str, Any]) -> list[str]:
    said = []
    for metric, entries in board["ranking"].items():
        if not entries:
            said.append(f"On {metric}, no row has a score in all of the runs.")
            continue
        best, *others = entries
        if (shared := board["shared_rows"][metric]) < (1 - _MUCH) * board["most_rows"][metric]:
            unfair = f"On {metric}, too many rows lack a score for a fair ranking."
            said.append(f"{unfair} On the {shared:,} that are left, {best['label']} is first.")
        elif close := [one["label"] for one in others if not one["behind_best"]]:
            said.append(f"On {metric}, {best['label']} is first, but its lead over {listed(close)} could be chance.")
        else:
            said.append(f"On {metric}, {best['label']} is the best.")
    return said


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
