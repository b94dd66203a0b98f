"""A gate's outcome as plain text, JUnit XML and Markdown."""

import re
from typing import Any
from xml.etree import ElementTree

from localeval.report.console import one_line, row_lines, sanitize

_NOT_IN_XML = re.compile("[\ufffe\uffff]")
_MARKUP = re.compile(r"[!-/:-@\[-`{-~]")
_PLAIN_MARKS = set(",.;%=+-'\"?/")


def gate_text(result: dict[str, Any]) -> str:
    lines = [_verdict(result)]
    lines += [f"{check['status'].upper()}  {_sentence(check)}" for check in result["checks"]]
    for check in _with_rows(result):
        lines += ["", sanitize(f"Worst rows by {check['metric']}"), _rows(check)]
    return "\n".join(lines)


def junit_xml(result: dict[str, Any]) -> str:
    checks = result["checks"]
    counts = {"tests": str(len(checks)), "failures": str(sum(check["status"] == "fail" for check in checks))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=f"localeval {_name(result)}", errors="0", skipped="0"
    )
    for check in checks:
        case = ElementTree.SubElement(
            suite, "testcase", classname="localeval", name=sanitize(f"{check['metric']} {check['check']}")
        )
        if check["status"] == "fail":
            ElementTree.SubElement(case, "failure", message=_sentence(check)).text = _rows(check) or _sentence(check)
        else:
            ElementTree.SubElement(case, "system-out").text = _sentence(check)
    ElementTree.indent(root)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        + _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
        + "\n"
    )


def markdown_summary(result: dict[str, Any]) -> str:
    lines = [f"## {_escaped(_verdict(result))}", "", "| Result | Metric | Finding |", "|---|---|---|"]
    for check in result["checks"]:
        status = "**fail**" if check["status"] == "fail" else check["status"]
        lines.append(f"| {status} | {_escaped(check['metric'])} | {_escaped(check['reason'])} |")
    for check in _with_rows(result):
        # In an indented block, nothing that a row holds is markup.
        block = [f"    {line}" for line in _rows(check).splitlines()]
        lines += ["", f"### Worst rows by {_escaped(check['metric'])}", "", *block]
    return "\n".join(lines) + "\n"


def _name(result: dict[str, Any]) -> str:
    return one_line(result["name"] or result["run"], 200)


def _verdict(result: dict[str, Any]) -> str:
    return f"{_name(result)} {'passes' if result['passed'] else 'fails'} the gate"


def _sentence(check: dict[str, Any]) -> str:
    return one_line(f"{check['metric']}: {check['reason']}", 600)


def _with_rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    return list({check["metric"]: check for check in result["checks"] if check["rows"]}.values())


def _rows(check: dict[str, Any]) -> str:
    return "\n".join(line for row in check["rows"] for line in row_lines(row))


def _escaped(text: str) -> str:
    """An underscore inside a word is no markup, so metrics' names stay readable."""

    def escape(found: re.Match[str]) -> str:
        before, after = found.string[: found.start()][-1:], found.string[found.end() :][:1]
        plain = found[0] in _PLAIN_MARKS or (found[0] == "_" and before.isalnum() and after.isalnum())
        return found[0] if plain else {"<": "&lt;", ">": "&gt;"}.get(found[0], f"\\{found[0]}")

    return _MARKUP.sub(escape, one_line(text, 600))
