"""Each published format, on a tiny seeded model of its class, against its formula written out here."""

import json
import logging
from pathlib import Path

import pytest
from helpers import answers, saved, scored

from localeval import InputError, Verify
from localeval.hub.weights import ModelRef, Weights

pytestmark = pytest.mark.model

DOCUMENT = "The ferry leaves at noon. It takes bicycles free of charge."
CLAIMS = ["The ferry leaves at noon.", "Bicycles cost three euros on the ferry, and dogs travel free of charge."]
T5 = {"d_model": 16, "d_ff": 32, "d_kv": 8, "num_layers": 1, "num_decoder_layers": 1, "num_heads": 2}
ENCODER = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
ENCODER |= {"initializer_range": 0.3}
GUARDIAN_TEMPLATE = (
    "{{ guardian_config.criteria_id }} {{ think }} {{ documents[0].text }} {{ messages[0].role }} "
    "{{ messages[0].content }}{{ ' Verdict:' if add_generation_prompt }}"
)


def judge_file(model, **keys):
    values = {"kind": "verifier", "model": model, "dtype": "float32"} | keys
    Path("judge.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    return "judge.toml"


def probabilities(judge, claims=CLAIMS, evidence=(DOCUMENT,), question=None):
    [verdicts] = answers(Verify(claims, evidence, question=question), llm=judge)
    assert [one.supported for one in verdicts] == [one.probability >= 0.5 for one in verdicts]
    return [one.probability for one in verdicts]


def like(expected):
    assert max(expected) - min(expected) > 0.002, "The model must tell the inputs apart."
    return pytest.approx(expected, abs=2e-4)


def logits(model, tokenizer, *texts, **more):
    return model(**tokenizer(*texts, return_tensors="pt"), **more).logits[0].detach()


def test_minicheck_t5_reads_two_digits_after_its_own_prefix():
    import torch

    name = "MiniCheck-Flan-T5-Tiny"
    model, tokenizer = saved(name, "T5ForConditionalGeneration", "google/flan-t5-small", decoder_start_token_id=0, **T5)
    start = {"decoder_input_ids": torch.zeros((1, 1), dtype=torch.long)}
    found = [logits(model, tokenizer, f"predict: {DOCUMENT}</s>{claim}", **start) for claim in CLAIMS]
    assert probabilities(judge_file(name)) == like([float(one[0, [3, 209]].softmax(0)[1]) for one in found])


def test_minicheck_encoder_parts_the_claim_with_one_real_end_token():
    name = "MiniCheck-RoBERTa-Tiny"
    model, tokenizer = saved(
        name, "RobertaForSequenceClassification", "FacebookAI/roberta-base", type_vocab_size=1, **ENCODER
    )
    found = [logits(model, tokenizer, f"{DOCUMENT}< /s>It is blue.</s>{claim}") for claim in CLAIMS]
    given = probabilities(f"verifier:{name}", evidence=[f"{DOCUMENT}</s>It is blue."])
    assert given == like([float(one.softmax(0)[1]) for one in found])


def factcg(name):
    relative = {"relative_attention": True, "position_biased_input": False, "max_position_embeddings": 64}
    return saved(name, "DebertaV2ForSequenceClassification", "google/flan-t5-small", **relative, **ENCODER)


def factcg_probability(model, tokenizer, document, claim):
    text = (
        f'{document}\n\nChoose your answer: based on the paragraph above can we conclude that "{claim}"?'
        "\n\nOPTIONS:\n- Yes\n- No\nI think the answer is "
    )
    return float(logits(model, tokenizer, text).softmax(0)[1])


def test_factcg_is_known_by_its_key_and_reads_past_the_length_in_its_config():
    model, tokenizer = factcg("checker")
    document = " ".join(f"Shelf {n} holds jars." for n in range(30))
    with pytest.raises(InputError, match="verifier_format"):
        probabilities("verifier:checker")
    given = probabilities(judge_file("checker", verifier_format="factcg"), evidence=[document])
    assert given == like([factcg_probability(model, tokenizer, document, claim) for claim in CLAIMS])


def test_a_long_document_never_cuts_the_claim():
    name = "MiniCheck-RoBERTa-Tiny"
    saved(name, "RobertaForSequenceClassification", "FacebookAI/roberta-base", **ENCODER)
    document = " ".join(f"Shelf {n} holds jars." for n in range(400))
    claims = [f"Shelf 7 holds jars, and its label is {colour}." for colour in ("red", "green")]
    red, green = probabilities(judge_file(name), claims, [document])
    assert red != green


def test_hhem_needs_neither_its_own_code_nor_a_tokenizer():
    from safetensors.torch import save_file

    model, tokenizer = saved("base", "T5ForTokenClassification", "google/flan-t5-small", **T5)
    model.classifier.weight.data *= 0.3  # As drawn, it is sure of everything.
    Path("hhem-copy").mkdir()
    Path("hhem-copy/config.json").write_text(
        '{"model_type": "HHEMv2Config", "auto_map": {"AutoConfig": "configuration_hhem_v2.HHEMv2Config"}}'
    )
    weights = {f"t5.{key}": value.clone() for key, value in model.state_dict().items() if "embed_tokens" not in key}
    save_file(weights, "hhem-copy/model.safetensors", {"format": "pt"})
    prompt = "<pad> Determine if the hypothesis is true given the premise?\n\nPremise: {}\n\nHypothesis: {}"
    found = [logits(model, tokenizer, prompt.format(DOCUMENT, claim)) for claim in CLAIMS]
    given = probabilities(judge_file("hhem-copy", base_model="base"))
    assert given == like([float(one[0].softmax(0)[1]) for one in found])


def test_lettucedetect_gives_each_statement_its_worst_token():
    name = "lettucedect-base-modernbert-tiny"
    model, tokenizer = saved(name, "RobertaForTokenClassification", "FacebookAI/roberta-base", **ENCODER)
    prompt = (
        "Briefly answer the following question:\nWhen?\nBear in mind that your response should be strictly based on "
        f"the following 2 passages:\npassage 1: {DOCUMENT}\npassage 2: It is blue.\nIn case the passages do not "
        "contain the necessary information to answer the question, please reply with: "
        '"Unable to answer based on given passages."\noutput:'
    )
    unsupported = logits(model, tokenizer, prompt, " ".join(CLAIMS)).softmax(1)[:, 1]
    first, both = (len(tokenizer.tokenize(text)) for text in (CLAIMS[0], " ".join(CLAIMS)))
    answer = unsupported[-1 - both : -1]
    given = probabilities(judge_file(name), evidence=[DOCUMENT, "It is blue."], question="When?")
    assert given == like([1 - float(answer[:first].max()), 1 - float(answer[first:].max())])


def guardian(name, replies):
    """A tiny chat model that has learned one reply to each claim."""
    import torch

    model, tokenizer = saved(name, "GraniteForCausalLM", "google/flan-t5-small", eos_token_id=1, **ENCODER)
    tokenizer.add_tokens(["<score>"])
    tokenizer.chat_template = GUARDIAN_TEMPLATE
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    prompts = [f"groundedness False {DOCUMENT} assistant {claim} Verdict:" for claim in CLAIMS]
    for _ in range(40 * bool(replies)):
        for prompt, reply in zip(prompts, replies, strict=True):
            ids, tail = (torch.tensor(tokenizer.encode(text)) for text in (f"{prompt} {reply}", reply))
            found = model(ids[None, :-1], logits_to_keep=len(tail)).logits[0]
            torch.nn.functional.cross_entropy(found, tail).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(name)
    tokenizer.save_pretrained(name)


def test_granite_guardian_says_no_to_a_grounded_claim():
    guardian("granite-guardian-3.3-tiny", ["<score> no", "<score> yes"])
    grounded, ungrounded = probabilities(judge_file("granite-guardian-3.3-tiny"))
    assert grounded > 0.9 and ungrounded < 0.1


def test_granite_guardian_with_no_score_fails_the_row():
    guardian("granite-guardian-3.3-tiny", [])
    [error] = answers(Verify(CLAIMS, [DOCUMENT]), llm=judge_file("granite-guardian-3.3-tiny"))
    assert "gave no score" in str(error)


def test_a_t5_of_another_format_is_refused_and_a_copy_of_flan_t5_is_not():
    saved("tuned", "T5ForConditionalGeneration", "google/flan-t5-small", decoder_start_token_id=0, **T5)
    with pytest.raises(InputError, match=r"format of the verifier .*tuned is not known.*verifier_format"):
        probabilities("verifier:tuned")
    Path("copy").symlink_to(Weights(ModelRef(model="google/flan-t5-small")).folder)
    assert probabilities("verifier:copy") == probabilities("verifier:google/flan-t5-small")


@pytest.mark.parametrize(
    ("model_class", "config", "message"),
    [
        ("RobertaModel", {}, "no trained classifier"),
        ("RobertaForSequenceClassification", {"num_labels": 3}, "3 classes"),
    ],
)
def test_a_model_without_the_formats_head_is_refused(model_class, config, message):
    saved("other", model_class, "FacebookAI/roberta-base", **config, **ENCODER)
    with pytest.raises(InputError, match=message):
        probabilities(judge_file("other", verifier_format="minicheck"))


def test_a_fact_checker_is_not_asked_other_questions(caplog):
    factcg("FactCG-tiny")
    rows = [{"user_input": "When does the ferry leave?", "response": claim} for claim in CLAIMS]
    [(_, status, details), _] = scored(rows, "relevance", llm=judge_file("FactCG-tiny"))
    assert status == "failed" and "only checks claims" in str(details)
    with caplog.at_level(logging.WARNING):
        found = scored(rows, "relevance", llm="verifier:FactCG-tiny")
    assert all(status == "scored" and "mDeBERTa" in str(details) for _, status, details in found)
    assert caplog.text.count("only checks claims") == 1
