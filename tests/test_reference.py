"""The reference is current, every public name is typed and documented, and its examples run."""

import ast
import doctest
import inspect
import re
import runpy

import pytest
from helpers import ROOT

REFERENCE = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
OBJECTS = dict(REFERENCE["public_objects"]())
NEVER_CALLED_BY_USERS = ("testing.localeval_gate", "EvaluationResult", "ExperimentResults", "StructuredJudge")


def example_of(name):
    return doctest.DocTestParser().get_doctest(inspect.getdoc(OBJECTS[name]) or "", {}, name, None, 0)


@pytest.mark.parametrize("page", ["commands.md", "python.md"])
def test_the_reference_is_current(page):
    assert (REFERENCE["FOLDER"] / page).read_text() == REFERENCE["pages"]()[page], "Run `make reference`."


@pytest.mark.parametrize("name", OBJECTS)
def test_a_public_name_is_typed_and_documented(name):
    one = OBJECTS[name]
    text = inspect.getdoc(one)
    assert text
    if (node := REFERENCE["definition"](one)) is None:
        return
    parameters = [one for one in ast.walk(node.args) if isinstance(one, ast.arg) and one.arg not in ("self", "cls")]
    assert [one.arg for one in parameters if ast.unparse(one.annotation) == "Any"] == []
    assert ast.unparse(node.returns) != "Any"
    if isinstance(one, property) or name in NEVER_CALLED_BY_USERS:
        return
    documented = re.findall(r"^    \**(\w+):", text, re.MULTILINE)
    assert [one.arg for one in parameters if one.arg not in documented] == []
    assert ast.unparse(node.returns) == "None" or re.search("^(Returns|Yields):", text, re.MULTILINE)
    assert example_of(name).examples


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.model] * name.startswith("StructuredJudge."))
        for name in OBJECTS
        if example_of(name).examples
    ],
)
def test_an_example_gives_what_it_shows(name):
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example_of(name), out=report.append).failed == 0, "".join(report)
