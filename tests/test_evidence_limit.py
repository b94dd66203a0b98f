"""A judge reads a stated amount of evidence for each statement, and that never makes a score better."""

from pathlib import Path

import pytest
from helpers import answers, run, run_json, scored, write_rows

from localeval import InputError, Judge, Verify, evaluate
from localeval.llms import LangchainLLMWrapper

FILLER = " ".join(f"Shelf {n} holds jars of plum jam from last year." for n in range(2100))  # 100 KB
HIDDEN = "Ovine beasts graze."  # It supports the claim, and shares no word with it.
CLAIM = "Sheep eat grass."
ROW = {"response": CLAIM, "retrieved_contexts": [f"{FILLER} {HIDDEN}"]}


@pytest.fixture
def reader(server):
    """Understands the paraphrase, if it is shown it."""
    server.window = 4096
    server.script = lambda call: call.statement == CLAIM and HIDDEN in call.prompt and server.label(call, "yes")
    return server


def characters_read(server):
    sentences = {one for call in server.calls for text in call.evidence for one in text.rstrip(".").split(". ")}
    return sum(len(one) + 1 for one in sentences)


def test_reading_stops_at_the_limit_and_the_verdict_says_so(reader):
    [(value, _, details)] = scored([ROW], "groundedness", llm=reader.url)
    read, everything = characters_read(reader), len(FILLER) - 2099 + len(HIDDEN)
    assert (value, len(reader.calls)) == (0, 3) and 24_000 < read <= 32_000
    assert details["statements"][0]["unread_characters"] == everything - read
    assert f"{everything - read:,} characters were not" in details["explanation"]


def test_the_most_relevant_evidence_is_read_first(reader):
    [(value, _, details)] = scored([ROW | {"response": "Ovine beasts graze."}], "faithfulness", llm=reader.url)
    assert (value, len(reader.calls)) == (1, 1) and "unread_characters" not in details["statements"][0]


def test_evidence_that_fits_the_window_is_read_whole(reader):
    reader.window = 64_000
    assert scored([ROW], "faithfulness", llm=reader.url)[0][0] == 1


def test_an_answer_is_used_only_under_the_limit_that_it_was_given_under(reader):
    short = {"response": CLAIM, "retrieved_contexts": [HIDDEN]}

    def score(limit):
        result = evaluate([ROW, short], ["faithfulness"], Judge(reader.url, max_evidence=limit), show_progress=False)
        found = result.summary["metrics"]["faithfulness"]
        stated = found["signature"].partition("max_evidence:")[2]
        return result["faithfulness"], result.summary["usage"]["requests"], found.get("evidence_limited"), stated

    assert score(None) == ([0, 1], 3, 1, "")
    assert score(200_000) == ([1, 1], 1, None, "200000")
    assert score(300_000) == ([1, 1], 0, None, "300000")
    assert score(50_000) == ([0, 1], 1, 1, "50000")
    assert score(32_000) == ([0, 1], 0, 1, "")


def test_the_command_shows_the_limit_and_raises_it(reader):
    command = ["score", write_rows([ROW]), "-m", "faithfulness", "--judge"]
    summary = run(*command, reader.url, "--name", "long").stdout
    assert "1 of the rows had evidence that was not read" in summary
    assert "Requests: 2 sent, 0 cached. Model calls: 3." in summary and len(reader.calls) == 3
    assert "characters of the evidence were not read" in run("show", "long").stdout
    Path("all.toml").write_text(f'kind = "url"\nurl = "{reader.url}"\nmax_evidence = 200000')
    for judge in ([reader.url, "--max-evidence", 200_000], ["all.toml"], [f"cascade:{reader.url},all.toml"]):
        assert run_json(*command, *judge)["metrics"]["faithfulness"]["mean"] == 1


def test_a_wrapped_model_takes_the_limit_too():
    class Model:
        def invoke(self, messages):
            return '{"verdict": "yes"}' if HIDDEN in messages[-1][1] else '{"verdict": "unknown"}'

    judges = [Model(), LangchainLLMWrapper(Model(), max_evidence=200_000)]
    assert [scored([ROW], "faithfulness", llm=judge)[0][0] for judge in judges] == [0, 1]


def test_where_unread_evidence_could_hide_a_fault_all_of_it_is_read(reader):
    Path("harsh.toml").write_text(
        'criteria = "Is it clean?"\nfields = ["retrieved_contexts"]\nlong_contexts = "worst"\n'
        'levels = [{name = "clean", score = 1}, {name = "dirty", score = 0}]'
    )
    judge = Judge(reader.url, max_evidence=1000)
    assert scored([ROW | {"reference": "Owls hunt."}], 'noise_sensitivity(mode="irrelevant")', llm=judge)[0][0] == 1
    assert answers(Verify([CLAIM], ROW["retrieved_contexts"]), llm=judge)[0][0].supported
    reader.calls.clear()
    scored([{"response": f"{FILLER} {HIDDEN}", "reference": "Pigs fly."}], "correctness", llm=judge)
    assert characters_read(reader) == len(FILLER) - 2099 + len(HIDDEN)
    reader.script = lambda call: reader.label(call, "dirty" if HIDDEN in call.prompt else "clean")
    assert scored([ROW], "harsh.toml", llm=judge)[0][0] == 0


@pytest.mark.parametrize("limit", [0, -1, 1.5, "many", True])
def test_a_limit_is_a_positive_whole_number(limit):
    for make in (lambda: Judge("embedded", max_evidence=limit), lambda: Verify("a", "b", max_evidence=limit)):
        with pytest.raises(InputError, match="max_evidence"):
            make()
