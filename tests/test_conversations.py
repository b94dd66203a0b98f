"""Rows that hold a conversation: their forms, their history, and a row for each turn."""

import json
import random
from pathlib import Path

import datasets
import pandas as pd
import pytest
from helpers import (
    ALL_METRICS,
    as_read,
    assistant,
    read_rows,
    run,
    run_json,
    scored,
    used_tool,
    user,
    write_rows,
)
from langchain_core import messages as langchain

from localeval import InputError, evaluate
from localeval.embeddings import embedding_factory

FIRST, REPLY, ASKED = "When does the pool open?", "At seven on weekdays.", "And on Sundays?"
RESULT, SAID = "Sundays: 10:00", "From ten."
DAY = {"day": "sun"}
EARLIER = [user(FIRST), assistant(REPLY)]
OPENAI = [{"role": "system", "content": "Be brief."}, *EARLIER, user(ASKED), *used_tool("hours", DAY, RESULT)]
OPENAI += [assistant(SAID)]


def parts(text, kind="text"):
    return [{"type": kind, "text": text}]


def typed(kind, text, **more):
    return {"type": kind, "content": text, **more}


FORMS = {
    "openai": {"messages": OPENAI},
    "openai with parts": {
        "messages": [{**one, "content": parts(one["content"])} if one["content"] else one for one in OPENAI]
    },
    "responses": {
        "messages": [
            *EARLIER,
            user(parts(ASKED, "input_text")),
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c", "name": "hours", "arguments": json.dumps(DAY)},
            {"type": "function_call_output", "call_id": "c", "output": RESULT},
            assistant(parts(SAID, "output_text"), type="message"),
        ]
    },
    "anthropic": {
        "system": "Be brief.",
        "messages": [
            *EARLIER,
            user(ASKED),
            assistant([*parts("Let me look."), {"type": "tool_use", "id": "c", "name": "hours", "input": DAY}]),
            user([{"type": "tool_result", "tool_use_id": "c", "content": parts(RESULT)}]),
            assistant([{"type": "thinking", "thinking": "Ten, then."}, *parts(SAID)]),
        ],
    },
    "sharegpt": {
        "conversations": [
            {"from": role, "value": text}
            for role, text in zip(
                ["human", "gpt", "human", "function_call", "observation", "gpt"],
                [FIRST, REPLY, ASKED, json.dumps({"name": "hours", "arguments": DAY}), RESULT, SAID],
                strict=True,
            )
        ]
    },
    "ragas": {
        "user_input": [
            *map(typed, ["human", "ai", "human"], [FIRST, REPLY, ASKED]),
            typed("ai", "", tool_calls=[{"name": "hours", "args": DAY}]),
            *map(typed, ["tool", "ai"], [RESULT, SAID]),
        ]
    },
    "azure": {"conversation": {"messages": OPENAI}},
    "azure's agents": {
        "query": [*EARLIER, user(parts(ASKED))],
        "response": [
            assistant([{"type": "tool_call", "tool_call_id": "c", "name": "hours", "arguments": DAY}]),
            {"role": "tool", "tool_call_id": "c", "content": [{"type": "tool_result", "tool_result": RESULT}]},
            assistant(parts(SAID)),
        ],
    },
}


def essentials(row):
    calls = [(call.name, call.args) for message in row.messages for call in message.tool_calls]
    return row.user_input, row.response, row.retrieved_contexts, [one.content for one in row.history], calls


WHOLE = (ASKED, SAID, (RESULT,), [FIRST, REPLY], [("hours", DAY)])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_row_from_any_file(form):
    row = FORMS[form]
    pd.DataFrame([{key: json.dumps(value) for key, value in row.items()}]).to_csv("dumped.csv", index=False)
    pd.DataFrame([row]).to_csv("printed.csv", index=False)
    Path("one.json").write_text(json.dumps(row, indent=2))
    for data in ([row], write_rows([row]), "dumped.csv", "printed.csv", "one.json"):
        assert [*map(essentials, as_read(data))] == [WHOLE], data


def test_typed_tables_and_langchain_objects():
    pd.DataFrame([FORMS["openai"]]).to_parquet("rows.parquet")
    objects = [langchain.HumanMessage(FIRST), langchain.AIMessage(REPLY), langchain.HumanMessage(ASKED)]
    objects += [langchain.AIMessage("", tool_calls=[{"id": "c", "name": "hours", "args": DAY}])]
    objects += [langchain.ToolMessage(RESULT, tool_call_id="c"), langchain.AIMessage(SAID)]
    saved = write_rows([{"messages": langchain.messages_to_dict(objects)}])
    sources = ["rows.parquet", pd.read_parquet("rows.parquet"), datasets.Dataset.from_list([FORMS["openai"]])]
    for data in (*sources, [{"messages": objects}], saved):
        assert [*map(essentials, as_read(data))] == [WHOLE], data
    for count in (1, 2):
        assert [*map(essentials, as_read(write_rows([OPENAI] * count)))] == [WHOLE] * count


def test_the_rows_own_fields_come_first():
    [row] = as_read([{"messages": OPENAI, "response": "From nine.", "contexts": ["Own."]}])
    assert (row.user_input, row.response, row.retrieved_contexts) == (ASKED, "From nine.", ("Own.",))


def test_a_missing_response_is_not_taken_from_the_messages_when_other_rows_have_one():
    rows = [{"messages": OPENAI, "response": one, "reference": SAID} for one in (SAID, None)]
    assert [status for _, status, _ in scored(rows, "exact_match")] == ["scored", "failed"]


def test_an_unanswered_last_question_is_never_scored_by_an_earlier_answer():
    rows = [{"messages": [*EARLIER, user(ASKED)], "reference": REPLY}, {"messages": EARLIER, "reference": REPLY}]
    assert [status for _, status, _ in scored(rows, "exact_match")] == ["failed", "scored"]


def test_an_earlier_turns_tool_results_are_not_the_contexts():
    [row] = as_read([{"messages": [*OPENAI, user("Thanks. And Saturdays?"), assistant("From nine.")]}])
    assert row.retrieved_contexts is None


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([user("Hi"), {"content": "Hello"}], "no role, in message 2"),
        ([user("Hi"), {"role": "narrator", "content": "Hello"}], "'narrator'"),
        ([user("Hi"), {"role": "tool", "content": "7"}, assistant("7")], "tool result with no call, in message 2"),
        ([user("Hi"), used_tool("a", {}, "7")[0], used_tool("a", {}, "7", "other")[1]], "tool result with no call"),
        ([user("Hi"), assistant("", tool_calls=[{"function": {"name": "a", "arguments": "{x:"}}])], "not JSON"),
        ([assistant("Hello")], "no message from the user"),
    ],
)
@pytest.mark.parametrize("each_turn", [False, True])
def test_a_broken_conversation_fails_alone(messages, reason, each_turn):
    broken, whole = as_read([{"messages": messages}, {"messages": EARLIER}], each_turn=each_turn)
    assert reason in broken
    assert whole.response == REPLY


def test_a_column_called_history_that_holds_something_else_is_left_alone():
    [row] = as_read([{"question": "Why?", "response": "So.", "history": 1066, "messages": "none today"}])
    assert (row.history, row.messages, row.extra["history"]) == (None, None, 1066)


def follow_up(history):
    return {"history": history, "user_input": ASKED, "response": SAID, "reference": "At 10:00.", "contexts": [RESULT]}


@pytest.mark.parametrize(
    "name", [one for one in ALL_METRICS if not one.startswith(("exact", "token", "sem", "answer_r"))]
)
def test_a_judge_reads_a_follow_up_with_its_history(server, name):
    evaluate(
        [follow_up(EARLIER)],
        [name],
        server.url,
        embedding_factory(model="letters", base_url=server.url),
        show_progress=False,
    )
    assert any("pool" in call.prompt for call in server.calls)


def test_a_long_history_costs_no_more_than_a_short_one(server):
    chance = random.Random(0)
    words = ["pool", "gym", "hall", "sauna", "lane", "court"]
    long = [say(" ".join(chance.choices(words, k=3000))) for _ in range(100) for say in (user, assistant)]
    sizes = []
    for history in ([], long):
        server.calls.clear()
        evaluate([follow_up(history)], ["faithfulness"], server.url, show_progress=False)
        sizes.append(max(len(call.prompt) for call in server.calls))
    assert 0 < sizes[1] - sizes[0] < 500


def test_the_history_never_supplies_the_answer(server):
    history = [user(FIRST), assistant("It opens at 7. On Sundays it opens at 10:00.")]
    evaluate([follow_up(history) | {"response": "Not early."}], ["correctness"], server.url, show_progress=False)
    assert server.calls
    assert not any("On Sundays it opens" in call.prompt for call in server.calls)


def test_each_turn_makes_a_row_of_every_answer():
    rows = [{"id": "a", "messages": OPENAI, "reference": SAID, "team": "x"}, {"id": "b", "messages": EARLIER}]
    summary = run_json("score", write_rows(rows), "-m", "exact_match", "--each-turn", "--out", "out.jsonl")
    assert (summary["rows"], summary["conversations"]) == (3, 2)
    names = ("id", "conversation", "turn", "user_input", "team", "exact_match")
    assert [tuple(map(row.get, names)) for row in read_rows("out.jsonl")] == [
        ("a:1", "a", 1, FIRST, "x", None),  # The reference is about the last turn.
        ("a:2", "a", 2, ASKED, "x", 1),
        ("b:1", "b", 1, FIRST, None, None),
    ]
    assert run_json("score", "out.jsonl", "-m", "token_f1", "--each-turn")["rows"] == 3
    assert [len(row.history) for row in as_read(f"run:{summary['run']}")] == [0, 2, 0]


def test_each_turn_needs_conversations():
    with pytest.raises(InputError, match=r"no conversations for --each-turn.*--map messages="):
        evaluate([{"response": "a", "reference": "a"}], ["exact_match"], each_turn=True)


def scored_turns(name, good):
    """Six conversations of twenty turns, in which all turns of one are alike."""
    Path("said.py").write_text("from localeval import metric\n@metric\ndef ok(row): return row.response == 'yes'\n")
    rows = [
        {"id": n, "messages": [one for turn in range(20) for one in (user(f"{n}.{turn}?"), assistant(answer))]}
        for n, answer in enumerate("yes" if n < good else "no" for n in range(6))
    ]
    return run_json("score", write_rows(rows), "-m", "said.py:ok", "--each-turn", "--name", name)


def test_a_conversation_is_the_unit_of_intervals_comparisons_and_gates():
    low, high = scored_turns("base", good=3)["metrics"]["ok"]["ci"]
    assert low < 0.2 and high > 0.8  # As 120 independent rows, it would be 0.41 to 0.59.
    scored_turns("new", good=2)
    change = run_json("compare", "base", "new")["metrics"]["ok"]
    assert (change["paired"], change["independent"], change["unit"]) == (120, 6, "conversation")
    assert change["p_value"] == 1
    run("gate", "base", "--save-baseline", "base.json")
    for baseline in ("base", "base.json"):
        assert "on 6 conversations" in " ".join(run("gate", "new", "--baseline", baseline).stdout.split())


def test_show_draws_the_conversation_and_marks_the_judged_turn():
    run("score", write_rows([{"messages": OPENAI, "reference": "From nine."}]), "-m", "exact_match", "--name", "pool")
    lines = [" ".join(line.split()) for line in run("show", "pool").stdout.splitlines()]
    drawn = [f"user {FIRST}", f"assistant {REPLY}", f"user {ASKED}", 'call hours {"day": "sun"}', f"tool {RESULT}"]
    start = lines.index(drawn[0])
    assert lines[start : start + 6] == [*drawn, f"> assistant {SAID}"]


@pytest.mark.model
def test_a_real_judge_reads_a_follow_up_as_being_about_its_subject():
    contexts = ["On Sundays the pool opens at ten.", "On Sundays the library opens at noon."]
    library = [user("When does the library open?"), assistant("At nine on weekdays.")]
    said = [(EARLIER, SAID), (EARLIER, "From noon."), (library, "From noon.")]
    rows = [{"messages": [*earlier, user(ASKED), assistant(one)], "contexts": contexts} for earlier, one in said]
    assert [value for value, *_ in scored(rows, "faithfulness")] == [1, 0, 1]


@pytest.mark.model
def test_what_the_assistant_said_earlier_does_not_stand_in_for_the_contexts():
    earlier = [user("Tell me about the pool."), assistant("Children swim for free there.")]
    row = {"user_input": "What about my kids?", "contexts": ["The pool on Alder Street has six lanes and a slide."]}
    row["response"] = "Your kids pay nothing to swim at the pool on Alder Street."
    assert [value for value, *_ in scored([row | {"history": earlier}, row], "faithfulness")] == [0, 0]


@pytest.mark.model
def test_an_answer_to_the_question_before_is_not_relevant_and_a_new_subject_loses_nothing():
    earlier = [user("Does the printer do colour?"), assistant("Yes, it prints in colour.")]
    asked = {"history": earlier, "user_input": "How long is its warranty?"}
    rows = [asked | {"response": one} for one in ("Two years.", "Yes, it prints in colour.")]
    assert [value for value, *_ in scored(rows, "relevance")] == [1, 0]
    rows = [{"history": one, "user_input": FIRST, "response": "The pool opens at seven."} for one in (earlier, [])]
    followed, alone = scored(rows, "answer_relevancy")
    assert followed[0] == alone[0] > 0.5
