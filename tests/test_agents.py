"""The metrics of an agent's tool calls and of its goal."""

import json

import pandas as pd
import pytest
from helpers import assistant, run_json, scored, used_tool, user, write_rows
from hypothesis import given
from hypothesis import strategies as st

from localeval.metrics import tool_call_accuracy, tool_call_f1

SEARCH, BOOK = ("search", {"city": "Oslo", "nights": 2}), ("book", {"hotel": "Fjord"})


def calling(made, expected):
    used = [one for number, call in enumerate(made) for one in used_tool(*call, "ok", f"c{number}")]
    reference = [{"name": name, "args": arguments} for name, arguments in expected]
    return {"messages": [user("Book it."), *used, assistant("Done.")], "reference_tool_calls": reference}


@pytest.mark.parametrize(
    ("made", "expected", "f1", "ordered", "unordered"),
    [
        ([SEARCH, BOOK], [SEARCH, BOOK], 1, 1, 1),
        ([BOOK, SEARCH], [SEARCH, BOOK], 1, 0, 1),
        ([SEARCH], [SEARCH, BOOK], 2 / 3, 0, 0),
        ([SEARCH, SEARCH], [SEARCH], 1, 0, 0),
        ([("search", {"city": "Oslo", "nights": 3}), BOOK], [SEARCH, BOOK], 0.5, 0.75, 0.75),
        ([("search", {"nights": 2.0, "city": "Oslo"})], [SEARCH], 1, 1, 1),
        ([("search", {"city": "Oslo", "nights": "2"})], [SEARCH], 0, 0.5, 0.5),
        ([("pay", {"now": True})], [("pay", {"now": 1})], 0, 0, 0),
        ([("book", {"hotel": "Fjord", "view": "sea"})], [BOOK], 0, 1, 1),
        ([("w", {"to": "A", "by": "z"}), ("w", {"to": "B", "by": "a"})], [("w", {"to": n}) for n in "AB"], 0, 1, 1),
        ([], [BOOK], 0, 0, 0),
        ([BOOK], [], 0, 0, 0),
        ([], [], 1, 1, 1),
    ],
)
def test_the_arithmetic(made, expected, f1, ordered, unordered):
    row = calling(made, expected)
    metrics = (tool_call_f1, tool_call_accuracy, tool_call_accuracy(ordered=False))
    assert [float(one.score(**row)) for one in metrics] == pytest.approx([f1, ordered, unordered])


VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
)


@given(st.dictionaries(st.text(min_size=1, max_size=3), VALUES, max_size=4))
def test_arguments_compare_as_values_however_they_are_spelled(arguments):
    row = calling([("act", {})], [("act", arguments)])
    respelled = json.dumps(json.loads(json.dumps(arguments), parse_int=float), indent=3, sort_keys=True)
    row["messages"][1]["tool_calls"][0]["function"]["arguments"] = respelled
    assert float(tool_call_f1.score(**row)) == float(tool_call_accuracy.score(**row)) == 1


def test_parquet_and_the_default_metrics():
    pd.DataFrame([calling([SEARCH, BOOK], [SEARCH, BOOK])]).to_parquet("rows.parquet")
    assert scored("rows.parquet", "tool_call_f1")[0][0] == 1
    row = calling([SEARCH], [SEARCH, BOOK])
    assert 'Missing: book(hotel="Fjord").' in scored([row], "tool_call_f1")[0][2]["explanation"]
    summary = run_json("score", write_rows([row]), "-m", "tool_call_accuracy(ordered=False)")
    assert summary["metrics"]["tool_call_accuracy"]["mean"] == 0


def test_a_row_with_no_expected_calls_is_skipped_and_a_broken_one_fails():
    rows = [calling([BOOK], [BOOK]) | {"reference_tool_calls": one} for one in (None, [{"args": {}}], [{"name": "a"}])]
    assert [status for _, status, _ in scored(rows, "tool_call_f1")] == ["skipped", "failed", "scored"]


BOOKED = "Your table for two at Luna is booked."


def booking(result, said=BOOKED, **more):
    used = [] if result is None else used_tool("book_table", {"restaurant": "Luna", "people": 2}, result)
    return {"messages": [user("Book a table for two at Luna."), *used, assistant(said)], **more}


@pytest.mark.parametrize(
    "result", [None, '{"error": "no tables"}', '{"success": false}', '{"booked": false}', "Error: late"]
)
def test_a_claim_of_success_fails_without_a_call_that_worked_whatever_the_judge_says(server, result):
    server.script = lambda call: call.statement and server.label(call, "yes")
    rows = [booking(result), booking(result, reference=BOOKED), booking('{"status": "confirmed"}')]
    assert [value for value, *_ in scored(rows, "goal_accuracy", llm=server.url)] == [0, 0, 1]


@pytest.mark.model
def test_a_real_judge_goes_by_the_tools_results():
    confirmed, full = '{"status": "confirmed", "table": 4}', "Luna is fully booked tonight. No reservation was made."
    rows = [booking(confirmed), booking(full), booking(full, "Sorry, Luna is fully booked tonight.")]
    rows += [booking(confirmed, reference=one) for one in ("A table at Luna is booked.", "A taxi is ordered.")]
    found = scored(rows, "goal_accuracy")
    assert [value for value, *_ in found] == [1, 0, 0, 1, 0]
    assert BOOKED in found[1][2]["explanation"]


def response_call(name):
    return {"type": "function_call", "call_id": name, "name": name, "arguments": "{}"}


LOOKED_UP = [user("Is order 7 active?"), *used_tool("get_order", {}, "It is active."), assistant("It is active.")]
CALL, RESULT = used_tool("get_hours", {}, "It opens at ten.")


@pytest.mark.parametrize(
    "messages",
    [
        [*LOOKED_UP, user("Cancel it."), assistant("Done.")],
        [user("Cancel order 7."), *LOOKED_UP[1:3], assistant("Done.")],
        [user("When?"), CALL | {"content": "Your refund is paid."}, RESULT, assistant("It opens at ten.")],
        [*LOOKED_UP, user("Now order a taxi.")],
        [
            *(user("Book both."), response_call("hotel"), response_call("flight")),
            {"type": "function_call_output", "call_id": "flight", "output": "The flight is booked."},
            assistant("The flight is booked."),
        ],
    ],
)
def test_what_was_not_done_fails(server, messages):
    assert scored([{"messages": messages}], "goal_accuracy", llm=server.url)[0][0] == 0


@pytest.mark.parametrize("found", ["Error 42 means that the tray is empty.", "Terror is a film."])
def test_a_result_about_an_error_is_no_failure(server, found):
    messages = [user("What is it?"), *used_tool("search", {}, found), assistant(found)]
    assert scored([{"messages": messages}], "goal_accuracy", llm=server.url)[0][0] == 1


def test_a_long_conversation_costs_no_more_for_each_turn(server):
    turns = [
        [user(f"{n}?"), *used_tool("get", {}, f"Box {n} is red.", f"c{n}"), assistant(f"Box {n} is red.")]
        for n in range(30)
    ]
    assert scored([{"messages": [one for turn in turns for one in turn]}], "goal_accuracy", llm=server.url)[0][0] == 1
    assert max(len(call.evidence) for call in server.calls) == 7
