"""The work whose answers `formats/cache-1.sqlite` holds, and a listing of the public surface."""

import inspect
from pathlib import Path

from helpers import ROOT
from pydantic import BaseModel
from typer.main import get_command

import localeval
from localeval import Ask, Choose, Embed, Split, Verify, embeddings, evaluate, llms, metric, metrics, testing
from localeval.cli.main import app

RELEASED_METRICS = [
    "answer_correctness(version=1)", "semantic_similarity(version=1)", "factual_correctness(version=1)",
    "faithfulness(version=1)", "answer_relevancy(version=1)", "context_precision(version=1)",
    "context_utilization(version=1)", "context_recall(version=1)", "noise_sensitivity(version=1)",
    "correctness(version=1)", "relevance", "groundedness(version=2)", "retrieval_relevance", "exact_match", "token_f1",
    "token_recall",
]  # fmt: skip
ROWS = [
    {
        "user_input": "When does the ferry leave?",
        "response": "The ferry leaves at nine. It has a café.",
        "reference": "The ferry leaves at nine.",
        "retrieved_contexts": ["The ferry leaves at nine. Dogs travel free.", "The bakery is closed on Mondays."],
    },
    {
        "user_input": "¿Quién pintó el faro?",
        "response": "Lo pintó Begoña.",
        "reference": "Íñigo pintó el faro.",
        "retrieved_contexts": ["Íñigo pintó el faro."],
    },
]


class Weather(BaseModel):
    rainy: bool


@metric
def every_request(row):
    statements, verdicts, choice, weather, vector = yield [
        Split("It rains. It is cold.", "What is the weather?"),
        Verify(["It rains.", "It snows."], ["It rains. It is cold."], "What is the weather?", locate=True),
        Choose("Is it wet?", ["yes", "no"], "It rains.", explain=True),
        Ask("It rains. Is it rainy?", Weather),
        Embed("rain"),
    ]
    return len(statements) + 10 * verdicts[0].supported + 100 * (choice.label == "yes") + weather.rainy + vector[0]


def score_rows(llm, embedder):
    chosen = [*RELEASED_METRICS, str(ROOT / "examples" / "politeness.toml"), every_request]
    return evaluate(ROWS, chosen, llm, embedder, show_progress=False)


def embedded_judge():
    """The embedded judge at one precision, which would otherwise depend on the processor."""
    Path("judge.toml").write_text(f'dtype = "float32"\n{(ROOT / "models" / "embedded.toml").read_text()}')
    return "judge.toml"


def python_surface():
    """Each public name, with its parameters in order as [name, kind, default], or None if it takes none."""
    result = evaluate([{"response": "a", "reference": "a"}], ["exact_match"], show_progress=False)
    client = localeval.Client()
    dataset = client.create_dataset("one")
    example = client.create_example(inputs={"question": "a"}, outputs={"answer": "a"}, dataset_id=dataset.id)
    returned = {
        "result": result,
        "structured": localeval.Judge("http://127.0.0.1:1/v1").with_structured_output(Weather),
        "dataset": dataset,
        "example": example,
        "experiment": client.evaluate(lambda inputs: {"answer": "a"}, data="one", evaluators=["exact_match"]),
    }
    found = {f"testing.{name}": getattr(testing, name) for name in ("assert_gate", "localeval_gate")}
    for module in (localeval, metrics, llms, embeddings):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    owners = {name: one for name in localeval.__all__ if inspect.isclass(one := getattr(localeval, name))}
    for prefix, owner in (owners | returned | {"metric": metrics.token_f1}).items():
        ours = [kind for kind in inspect.getmro(owner if inspect.isclass(owner) else type(owner)) if _is_ours(kind)]
        names = {name for kind in ours for name in [*vars(kind), *vars(kind).get("__annotations__", ())]}
        names |= set() if inspect.isclass(owner) else set(getattr(owner, "__dict__", ()))
        found |= {f"{prefix}.{name}": getattr(owner, name, None) for name in sorted(names) if name[0] != "_"}
    return {name: _parameters(one) for name, one in found.items()}


def command_surface(command=None, name="localeval"):
    """Each command's arguments in order and its flags, as [kind, whether required, default]."""
    command = command or get_command(app)
    positions = iter(range(100))
    found = {
        name: {
            flag: [
                "switch" if getattr(one, "is_flag", False) else "many" if one.multiple or one.nargs < 0 else "one",
                one.required,
                repr(one.default),
            ]
            for one in command.params
            for flag in (one.opts + one.secondary_opts if one.opts[0][0] == "-" else [str(next(positions))])
        }
    }
    for word, inner in getattr(command, "commands", {}).items():
        found |= command_surface(inner, f"{name} {word}")
    return found


def _is_ours(one):
    return str(getattr(one, "__module__", "")).startswith("localeval")


def _parameters(one):
    if not (callable(one) and _is_ours(one)) or (inspect.isclass(one) and issubclass(one, Exception)):
        return None
    return [
        [name, parameter.kind.name, None if parameter.default is parameter.empty else repr(parameter.default)]
        for name, parameter in inspect.signature(one).parameters.items()
    ]
