"""Traces, each of which becomes a row."""

import base64
import importlib
import json
import random
from pathlib import Path

import pandas as pd
import pytest
from google.protobuf.json_format import MessageToDict
from helpers import ROOT, as_read, run_json, write_rows
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

ASKED, SAID = "When is the last boat?", "At 21:30."
TEXTS = [f"Passage {n}." for n in range(12)]


class Recorder:
    """The OpenTelemetry SDK, whose spans are written as a collector's file exporter writes them."""

    def __init__(self):
        self._exporter, provider = InMemorySpanExporter(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self._tracer = provider.get_tracer("app")

    def span(self, name, attributes):
        return self._tracer.start_as_current_span(name, attributes=attributes)

    def leaf(self, name, attributes):
        self._tracer.start_span(name, attributes=attributes).end()

    def envelopes(self, size):
        spans = self._exporter.get_finished_spans()
        batches = (spans[start : start + size] for start in range(0, len(spans), size))
        texts = (json.dumps(MessageToDict(encode_spans(batch), use_integers_for_enums=True)) for batch in batches)
        return [json.loads(text, object_hook=with_hex_ids) for text in texts]


def with_hex_ids(fields):
    return {key: base64.b64decode(one).hex() if key.endswith("Id") else one for key, one in fields.items()}


def of_kind(kind, given=None, returned=None):
    attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": returned}
    return {key: value for key, value in attributes.items() if value is not None}


def documents(texts, prefix="retrieval.documents"):
    pairs = ((n, key, value) for n, text in enumerate(texts) for key, value in (("id", f"d{n}"), ("content", text)))
    return {f"{prefix}.{n}.document.{key}": value for n, key, value in pairs}


def rag_traces(count):
    recorder = Recorder()
    for n in range(count):
        with recorder.span(
            "answer", of_kind("CHAIN", json.dumps({"question": f"{n}?"}), json.dumps({"answer": f"{n}."}))
        ):
            recorder.leaf("retrieve", of_kind("RETRIEVER", "rewritten") | documents(TEXTS))
            recorder.leaf("clock", of_kind("TOOL", json.dumps({"zone": n}), "20:00") | {"tool.name": "now"})
            recorder.leaf("generate", of_kind("LLM", "A long prompt.", "A draft."))
    return recorder


def essentials(row):
    calls = [(call.name, call.args) for message in row.messages for call in message.tool_calls]
    return row.user_input, row.response, row.retrieved_contexts, calls


def test_spans_in_any_order_and_any_envelopes_give_the_same_rows():
    recorder = rag_traces(5)
    expected = [(f"{n}?", f"{n}.", (*TEXTS, "20:00"), [("now", {"zone": n})]) for n in range(5)]
    Path("whole.json").write_text(json.dumps(recorder.envelopes(100)[0], indent=1))
    lines = recorder.envelopes(1) + recorder.envelopes(3)[:2]  # An exporter that retries sends spans twice.
    random.Random(0).shuffle(lines)
    for name in ("whole.json", write_rows(lines), write_rows(recorder.envelopes(3), "batches.json")):
        rows = as_read(name)
        assert sorted(map(essentials, rows)) == expected
        assert rows[0].retrieved_context_ids == tuple(f"d{n}" for n in range(12))


def test_a_trace_with_no_root_and_a_broken_line_fail_alone():
    lines = rag_traces(2).envelopes(1)[:-1]
    Path(write_rows(lines)).write_text(Path("rows.jsonl").read_text() + '{"resourceSpans": [{"sco\n')
    whole, rootless, broken = as_read("rows.jsonl")
    assert whole.response == "0."
    assert "has no root span" in rootless
    assert "line 8" in broken


def test_an_app_that_raised_fails_its_row_though_its_model_answered():
    recorder = rag_traces(1)
    with pytest.raises(TimeoutError), recorder.span("answer", of_kind("CHAIN", ASKED, "Partial")):
        recorder.leaf("generate", of_kind("LLM", ASKED, "A rewritten query."))
        raise TimeoutError("the index is down")
    assert "the index is down" in as_read(write_rows(recorder.envelopes(9)))[1]


def test_what_a_reranker_kept_is_what_was_retrieved():
    recorder = Recorder()
    with recorder.span("answer", of_kind("CHAIN", ASKED, SAID)):
        recorder.leaf("retrieve", of_kind("RETRIEVER") | documents(TEXTS))
        recorder.leaf("rerank", of_kind("RERANKER") | documents(TEXTS[3:5], "reranker.output_documents"))
        recorder.leaf("again", of_kind("RETRIEVER") | documents(["Later."]))
    assert as_read(write_rows(recorder.envelopes(9)))[0].retrieved_contexts == (*TEXTS[3:5], "Later.")


def test_a_null_answer_is_no_response():
    recorder = Recorder()
    recorder.leaf("answer", of_kind("CHAIN", ASKED, json.dumps({"answer": None, "sources": [SAID]})))
    assert as_read(write_rows(recorder.envelopes(9)))[0].response is None


def test_genai_documents_with_no_text_give_ids_and_no_evidence(server):
    def said(*pairs):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in pairs])

    recorder, operation = Recorder(), "gen_ai.operation.name"
    with recorder.span("POST /chat", {}):
        found = json.dumps([{"id": "d1", "score": 0.9}, {"id": "d2", "score": 0.8}])
        recorder.leaf("retrieval", {operation: "retrieval", "gen_ai.retrieval.documents": found})
        talk = said(("user", "Is there a ferry?"), ("assistant", "Yes."), ("user", ASKED))
        reply = said(("assistant", SAID))
        recorder.leaf("chat", {operation: "chat", "gen_ai.input.messages": talk, "gen_ai.output.messages": reply})
    [row] = as_read(write_rows(recorder.envelopes(9)))
    assert essentials(row) == (ASKED, SAID, None, [])
    assert (row.retrieved_context_ids, len(row.history)) == (("d1", "d2"), 2)


def test_phoenix_as_lines_and_as_a_frame():
    def span(name, parent, kind, **attributes):
        where = {"context": {"trace_id": "t", "span_id": name}, "parent_id": parent, "start_time": "2026-01-01"}
        return {"name": name, "span_kind": kind, **where, "attributes": attributes}

    found = [{"document.id": "d0", "document.content": TEXTS[0]}]
    spans = [span("b", "a", "RETRIEVER", **{"retrieval.documents": found})]
    spans += [span("a", None, "CHAIN", **{"input.value": ASKED, "output.value": SAID})]
    pd.json_normalize(spans).to_csv("spans.csv", index=False)
    for data in (write_rows(spans), pd.json_normalize(spans), "spans.csv"):
        assert [*map(essentials, as_read(data))] == [(ASKED, SAID, (TEXTS[0],), [])]


def test_langfuse_as_a_trace_and_as_observations_alone():
    def observation(name, parent, kind, given, returned):
        where = {"id": name, "traceId": "t", "parentObservationId": parent, "startTime": "2026-01-01"}
        return {**where, "name": name, "type": kind, "input": given, "output": returned}

    steps = [observation("search", "app", "RETRIEVER", ASKED, [{"page_content": TEXTS[0]}])]
    steps += [observation("app", None, "SPAN", {"args": [ASKED], "kwargs": {}}, SAID)]
    trace = {"id": "t", "sessionId": "s", "input": json.dumps({"query": ASKED}), "output": SAID, "observations": steps}
    Path("trace.json").write_text(json.dumps(trace | {"scores": [{"name": "Helpful", "value": 1}]}, indent=1))
    for data in ("trace.json", write_rows(steps)):
        assert [*map(essentials, as_read(data))] == [(ASKED, SAID, (TEXTS[0],), [])]
    assert as_read("trace.json")[0].extra["langfuse_helpful"] == 1


def test_langsmiths_runs():
    found = {"documents": [{"page_content": TEXTS[0]}]}
    child = {"id": "b", "trace_id": "a", "parent_run_id": "a", "run_type": "retriever", "outputs": found}
    root = {"id": "a", "trace_id": "a", "run_type": "chain", "inputs": {"question": ASKED}, "outputs": {"output": SAID}}
    for runs in ([child, root], [root | {"child_runs": [child]}]):
        assert [*map(essentials, as_read(write_rows(runs)))] == [(ASKED, SAID, (TEXTS[0],), [])]


@pytest.mark.model
def test_a_real_export_around_the_example_app(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "rag_app")
    app, recorder, expected = importlib.import_module("app").App(60, "google/flan-t5-small"), Recorder(), []
    for question in ("How much does a return ticket cost?", "Where must bicycles be left?"):
        with recorder.span("answer", of_kind("CHAIN", question)) as root:
            with recorder.span("retrieve", of_kind("RETRIEVER", question)) as span:
                texts = [one.page_content for one in found] if (found := app.retrieve(question)) else []
                span.set_attributes(documents(texts))
            with recorder.span("generate", of_kind("LLM")):
                root.set_attribute("output.value", answer := app.generate(question, found))
        expected.append((question, answer, tuple(texts), []))
    assert [*map(essentials, as_read(write_rows(recorder.envelopes(2))))] == expected
    summary = run_json("score", "rows.jsonl", "-m", "retrieval_relevance")
    assert (summary["layout"], summary["metrics"]["retrieval_relevance"]["mean"]) == ("OTLP traces", 1)
