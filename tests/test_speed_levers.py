"""Ways to ask less of a judge. Their speed is measured in benchmarks/; here, that they give the right answers."""

import platform
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import STATEMENTS_ONLY, answers, joint_judge, numbered_rows, run, run_json, scored, write_rows
from standin import StandIn, completion

from localeval import Judge, Split, Verify

STATEMENTS = [f"Box {n} is red." for n in range(20)]
REQUEST = Verify(STATEMENTS, [" ".join(STATEMENTS[::3])], locate=True)


def test_verdicts_share_a_reply_only_on_request(server):
    server.patterns = True
    [alone] = answers(REQUEST, llm=server.url)
    assert len(server.calls) == 20 and [one.probability for one in alone[:2]] == [0.8, 0.1]
    assert answers(REQUEST, llm=joint_judge(server.url)) == [alone]
    assert sorted(len(call.statements) for call in server.calls[20:]) == [6, 7, 7]


def test_joint_verdicts_need_a_server_that_takes_a_pattern(server):
    command = ["score", write_rows(numbered_rows(1)), "-m", STATEMENTS_ONLY, "--judge", joint_judge(server.url)]
    assert "Take out joint_verdicts" in run(*command, status=2).stderr
    server.patterns = True
    assert "verdicts:joint" in run_json(*command)["metrics"]["answer_correctness"]["signature"]


@pytest.mark.parametrize(
    "reply", [completion("1 yes"), completion("1 yes\n3 yes"), completion("1 yes\n2 yes", "length")]
)
def test_a_reply_that_lacks_a_verdict_is_never_used(server, reply):
    server.patterns = True
    server.script = lambda call: reply if call.pattern else None
    [verdicts] = answers(Verify(STATEMENTS[:2], ["Box 1 is red. Yes."]), llm=joint_judge(server.url))
    assert [one.supported for one in verdicts] == [False, True]
    assert server.calls[0].pattern


def test_the_server_has_as_many_requests_as_it_may(server):
    full = threading.Barrier(6, timeout=30)

    def wait_for_the_others(call):
        full.wait()

    server.script = wait_for_the_others
    requests = [Verify([f"Box {n} is red."], ["It is."]) for n in range(60)]
    assert len(answers(*requests, llm=Judge(server.url, concurrency=6))) == len(server.calls) == 60
    assert server.most_in_flight == 6 and not full.broken


def test_the_first_prompts_rewrite_only_sentences_that_need_it(server):
    judge = Judge(server.url, prompt_version=1)
    plain, pointed_at, compound = "The mill opened in 1931.", "The owner was Ada Brook.", "She sold flour and bran."
    assert answers(Split(f"{plain} {pointed_at} {compound}"), Split("Paris", "Where?"), llm=judge) == [
        [plain, pointed_at, compound],
        ["Paris"],
    ]
    assert [call.text for call in server.calls] == [f"{pointed_at} {compound}"]
    for whole in (f"{compound} {plain} {compound[:-1]} too.", f"These are all false:\n{plain}\n{pointed_at}"):
        answers(Split(whole), llm=judge)
        assert whole in [call.text for call in server.calls]


def test_a_claim_beside_a_refusal_is_kept(server):
    [statements] = answers(Split("The text does not say who built it, and the bridge fell in 1987."), llm=server.url)
    assert "1987" in statements[0]


def test_the_fast_mode_writes_only_verdicts_and_says_so(server):
    rows = [{"response": "It is red, and it is big.", "reference": "It is red, or pink."}]
    summary = run_json("score", write_rows(rows), "-m", STATEMENTS_ONLY, "--judge", server.url, "--fast")
    assert "split:rules" in summary["metrics"]["answer_correctness"]["signature"]
    assert server.calls and all(call.statement for call in server.calls)


def test_a_cascade_passes_on_only_doubtful_statements(server):
    def unsure_of_age(call):
        status, reply = server.label(call, "yes" if "red" in call.statement else "no")
        yes = reply["choices"][0]["logprobs"]["content"][1]["top_logprobs"][0]
        yes["logprob"] = -0.5 if "old" in call.statement else 5 if "red" in call.statement else -9
        return status, reply

    server.script, strong = unsure_of_age, StandIn()
    strong.script = lambda call: strong.label(call, "yes")
    command = [
        "score",
        write_rows(numbered_rows(2)),
        "-m",
        STATEMENTS_ONLY,
        "--judge",
        f"cascade:{server.url},{strong.url}",
    ]
    try:
        found = run_json(*command)["metrics"]["answer_correctness"]
        assert "25% of the verdicts were passed on" in run(*command).stdout
    finally:
        strong.stop()
    assert (found["mean"], found["passed_on"]) == (pytest.approx(2 / 3), 0.25) and strong.url in found["signature"]
    assert sorted(call.statement for call in strong.calls) == ["Box 0 is old.", "Box 1 is old."]
    assert "two judges" in run(*command[:-1], "cascade:embedded", status=2).stderr


@pytest.mark.model
@pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 needs an x86 processor")
def test_a_verdict_does_not_depend_on_its_batch_and_int8_stays_close_to_float32(monkeypatch):
    monkeypatch.setattr("localeval.judges.verifier.models.has_fast_int8", lambda: True)  # Without VNNI it is just slow.
    requests = [Verify([one], ["Box 3 is red. " + "It is raining. " * n]) for n, one in enumerate(STATEMENTS[:5])]

    def probabilities(requests, dtype):
        Path("judge.toml").write_text(f'kind = "verifier"\nmodel = "google/flan-t5-small"\ndtype = "{dtype}"\n')
        return [verdict.probability for [verdict] in answers(*requests, llm="judge.toml", cache=False)]

    together = {dtype: probabilities(requests, dtype) for dtype in ("float32", "int8", "int7")}
    for dtype, expected in together.items():
        assert [probabilities([one], dtype)[0] for one in requests] == pytest.approx(expected, abs=2e-4)
    for dtype in ("int8", "int7"):
        assert together[dtype] != together["float32"]
        assert together[dtype] == pytest.approx(together["float32"], abs=0.05)


@pytest.mark.model
@pytest.mark.parametrize("name", ["google/flan-t5-small", "google-t5/t5-small"])
def test_the_packed_model_computes_what_transformers_does(name):
    import torch
    from transformers import AutoModelForSeq2SeqLM

    from localeval.inference.torch_cpu import PackedT5

    model = AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    prompts, tokens = [list(range(5, 5 + length)) for length in (3, 700, 40)], [10, 200, 3000]
    with torch.inference_mode():
        start = torch.zeros(1, 1, dtype=torch.long)
        expected = [model(torch.tensor([one]), decoder_input_ids=start).logits[0, 0, tokens] for one in prompts]
        packed = PackedT5(model, "float32")
        found = packed.first_logits(packed.encode(prompts), [tokens] * 3)
    assert torch.allclose(torch.stack(found), torch.stack(expected), atol=1e-3)


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "localeval", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and not re.search(
        r"\| +(torch|rich|numpy|pydantic|aiohttp)$", done.stderr, re.MULTILINE
    )


@pytest.mark.parametrize(
    ("metric", "response", "passes", "asked"),
    [
        ("correctness", "It was Ada Brook.", 1, 1),
        ("correctness", "It was Tom.", 0, 14),
        ("correctness(version=1)", "It was Ada Brook.", 1, 14),
    ],
)
def test_no_reference_is_read_once_one_has_passed(server, metric, response, passes, asked):
    server.script = lambda call: call.statement and server.label(call, "yes" if call.statement in response else "no")
    references = [f"Owner {letter}" for letter in "BCDEFGHIJKLMN"] + ["Ada Brook"]
    row = {"user_input": "Who built the mill?", "response": response, "references": references}
    [(value, _, details)] = scored([row], metric, llm=server.url)
    assert (value, sum(bool(call.statement) for call in server.calls)) == (passes, asked)
    assert not passes or details["reference"] == "Ada Brook"


@pytest.mark.parametrize("place", range(7))
def test_a_reference_passes_wherever_it_stands(server, place):
    server.script = lambda call: call.statement and server.label(call, "yes" if "Lutetia" in call.statement else "no")
    references = ["Lyon", "Nice", "Metz", "Pau", "Caen", "Brest"]
    references.insert(place, "Lutetia")
    [(value, _, details)] = scored([{"response": "Paris", "references": references}], "correctness", llm=server.url)
    assert (value, details["reference"]) == (1, "Lutetia")


@pytest.mark.model
@pytest.mark.parametrize("length", [1, 7, 40])
def test_deberta_computes_the_same_with_only_the_distances_in_use(length):
    import torch
    from transformers import DebertaV2Config, DebertaV2Model

    from localeval.inference.deberta import trim_distances

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2}
    relative = {"relative_attention": True, "share_att_key": True, "pos_att_type": ["p2c", "c2p"]}
    config = DebertaV2Config(
        vocab_size=50, position_buckets=16, max_relative_positions=32, initializer_range=0.5, **sizes, **relative
    )
    model, ids = DebertaV2Model(config).eval(), torch.randint(50, (3, length))
    expected = model(ids).last_hidden_state
    trim_distances(model)
    assert "disentangled_attention_bias" in vars(model.encoder.layer[0].attention.self)
    assert torch.allclose(model(ids).last_hidden_state, expected, atol=1e-4)
