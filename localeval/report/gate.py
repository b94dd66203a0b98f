"""A gate's outcome as plain text, JUnit XML and Markdown."""

import re
from xml.etree import ElementTree

from localeval.core.gate import GateCheck, GateResult
from localeval.report.console import one_line, row_lines, sanitize
from localeval.report.formatting import run_label

_NOT_IN_XML = re.compile("[\ufffe\uffff]")
_MARKUP = re.compile(r"[!-/:-@\[-`{-~]")
_PLAIN_PUNCTUATION = set(",.;%=+-'\"?/")


def gate_text(result: GateResult) -> str:
    lines = [_verdict(result), *_runs(result)]
    lines += [f"{check['status'].upper()}  {_sentence(check)}" for check in result["checks"]]
    for check in _with_rows(result):
        lines += ["", sanitize(f"Worst rows by {check['metric']}"), _rows(check)]
    return "\n".join(lines)


def junit_xml(result: GateResult) -> str:
    checks = result["checks"]
    counts = {"tests": str(len(checks)), "failures": str(sum(check["status"] == "fail" for check in checks))}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(
        root, "testsuite", counts, name=f"localeval {_name(result)}", errors="0", skipped="0"
    )
    suite.set("timestamp", result["finished"][:19])  # JUnit's schema takes no time zone.
    about = {"run": result["run"], "created": result["created"], "finished": result["finished"]}
    about |= {f"baseline_{key}": str(value) for key, value in (result["baseline"] or {}).items() if value}
    properties = ElementTree.SubElement(suite, "properties")
    for name, value in about.items():
        ElementTree.SubElement(properties, "property", name=name, value=one_line(value, 200))
    for check in checks:
        case = ElementTree.SubElement(
            suite, "testcase", classname="localeval", name=sanitize(f"{check['metric']} {check['check']}")
        )
        if check["status"] == "fail":
            ElementTree.SubElement(case, "failure", message=_sentence(check)).text = _rows(check) or _sentence(check)
        else:
            ElementTree.SubElement(case, "system-out").text = "WARN  " * (check["status"] == "warn") + _sentence(check)
    ElementTree.indent(root)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        + _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(root, "unicode"))
        + "\n"
    )


def markdown_summary(result: GateResult) -> str:
    lines = [f"## {_escaped(_verdict(result))}", "", *(f"- {_escaped(line)}" for line in _runs(result))]
    lines += ["", "| Result | Metric | Finding |", "|---|---|---|"]
    for check in result["checks"]:
        status = "**fail**" if check["status"] == "fail" else check["status"]
        lines.append(f"| {status} | {_escaped(check['metric'])} | {_escaped(check['reason'])} |")
    for check in _with_rows(result):
        # In an indented block, nothing that a row holds is markup.
        block = [f"    {line}" for line in _rows(check).splitlines()]
        lines += ["", f"### Worst rows by {_escaped(check['metric'])}", "", *block]
    return "\n".join(lines) + "\n"


def _name(result: GateResult) -> str:
    return one_line(result["name"] or result["run"], 200)


def _verdict(result: GateResult) -> str:
    if not result["passed"]:
        return f"{_name(result)} fails the gate"
    warnings = sum(check["status"] == "warn" for check in result["checks"])
    return f"{_name(result)} passes the gate" + f", with {warnings} warning{'s' * (warnings > 1)}" * bool(warnings)


def _runs(result: GateResult) -> list[str]:
    lines = [f"Checked: {run_label(result['name'] and _name(result), result['run'], result['finished'])}"]
    if base := result["baseline"]:
        lines.append(f"Baseline: {run_label(one_line(base['name'], 200), base['run'], base['finished'])}")
    return [sanitize(line) for line in lines]


def _sentence(check: GateCheck) -> str:
    return one_line(f"{check['metric']}: {check['reason']}", 600)


def _with_rows(result: GateResult) -> list[GateCheck]:
    return list({check["metric"]: check for check in result["checks"] if check["rows"]}.values())


def _rows(check: GateCheck) -> str:
    return "\n".join(line for row in check["rows"] for line in row_lines(row))


def _escaped(text: str) -> str:
    """An underscore inside a word is no markup, so metrics' names stay readable."""

    def escape(found: re.Match[str]) -> str:
        before, after = found.string[: found.start()][-1:], found.string[found.end() :][:1]
        plain = found[0] in _PLAIN_PUNCTUATION or (found[0] == "_" and before.isalnum() and after.isalnum())
        return found[0] if plain else {"<": "&lt;", ">": "&gt;"}.get(found[0], f"\\{found[0]}")

    return _MARKUP.sub(escape, one_line(text, 600))
