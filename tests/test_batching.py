"""One bad text in a batch fails only its own row, and every prompt that a model runs is counted."""

from pathlib import Path
from pkgutil import resolve_name

import pytest
from helpers import CHAT_MODEL, answers

from localeval import Choose, Embed, RequestFailed, RunIncomplete, Verify, evaluate


class Picky:
    def __init__(self, bad_vector=None):
        self.texts, self.bad_vector = [], bad_vector

    def embed_documents(self, texts):
        self.texts += texts
        if self.bad_vector is None and any(text.startswith("bad") for text in texts):
            raise ValueError("I cannot embed that.")
        return [self.bad_vector if text.startswith("bad") else [1.0, 0.0] for text in texts]


def similarity(texts, embedder):
    rows = [{"response": text, "reference": "r"} for text in texts]
    return evaluate(rows, ["semantic_similarity"], embeddings=embedder, show_progress=False)


@pytest.mark.parametrize("bad_vector", [None, [], "oops", [[1], [1, 2]]])
def test_a_bad_text_fails_its_own_row(bad_vector):
    embedder = Picky(bad_vector)
    result = similarity(["a", "b", "c", "bad"], embedder)
    assert list(result.to_pandas(details=True)["semantic_similarity_status"]) == ["scored"] * 3 + ["failed"]
    assert result.summary["usage"]["model_calls"] == len(embedder.texts)


def test_many_bad_texts_fail_their_rows_but_a_broken_model_ends_the_run():
    assert similarity([f"bad {n}" for n in range(40)] + ["good"], Picky()).summary["failed_rows"] == 40
    with pytest.raises(RunIncomplete, match=r"texts in a row.*I cannot embed that"):
        similarity([f"bad {n}" for n in range(200)], Picky())


@pytest.mark.model
@pytest.mark.parametrize(
    ("method", "kind", "model", "request_for"),
    [
        ("verifier.models.TextToText._run", "verifier", "google/flan-t5-small", lambda text: Verify(text, "It rains.")),
        ("chat.hf.LocalModel._generate", "hf", CHAT_MODEL, lambda text: Choose(text, ["yes", "no"])),
        ("embedder.Embedder._encode", "embedder", "sentence-transformers/all-MiniLM-L6-v2", Embed),
    ],
)
def test_a_model_in_this_process_fails_only_the_text_that_breaks_it(monkeypatch, method, kind, model, request_for):
    original, bad = resolve_name(f"localeval.judges.{method}"), []

    def breaks_on_one_of_a_batch(self, items):
        if len(items) > 1 and not bad:
            bad.append(items[0])
        if bad and bad[0] in items:
            raise IndexError("index out of range in self")
        return original(self, items)

    monkeypatch.setattr(f"localeval.judges.{method}", breaks_on_one_of_a_batch)
    Path("own.toml").write_text(f'kind = "{kind}"\nmodel = "{model}"\ndescription = "Not shared with other tests."')
    texts = [*(f"It is day {n}." for n in range(4)), "Half of an emoji: \ud83d"]
    found = answers(*map(request_for, texts), **{"embeddings" if kind == "embedder" else "llm": "own.toml"})
    assert [str(one) for one in found if isinstance(one, RequestFailed)] == [
        "The model raised IndexError: index out of range in self",
        "The text holds U+D83D, which is half of a character. Remove it",
    ]
