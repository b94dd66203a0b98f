"""Runs, models and the findings of `doctor`, as a terminal shows them."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from localeval.core.run import listed_statements
from localeval.report.console import console, one_line, sanitize, text_table, wide_console
from localeval.report.formatting import CAUSES, interval, number, why
from localeval.report.trial import print_trial

_VERDICT_STYLES = {"supported": "green", "contradicted": "red", "not_stated": "yellow"}
_COUNTS = ("scored", "skipped", "failed")


def print_summary(summary: dict[str, Any], signatures: bool = False) -> None:
    screen = wide_console()
    name = f" ({sanitize(summary['name'])})" if summary["name"] else ""
    unfinished = " so far; unfinished" if summary.get("status") == "unfinished" else ""
    within = f" in {summary['conversations']} conversations" if "conversations" in summary else ""
    screen.print(f"Run {summary['run']}{name}: {summary['rows']} rows{within}{unfinished}", style="bold")
    metrics = summary["metrics"]
    rows = (
        [name + " (lower is better)" * (not metric["higher_is_better"]), *_figures(metric)]
        for name, metric in metrics.items()
    )
    screen.print(text_table(["metric", "mean", "95% interval", *_COUNTS], rows))
    for name, metric in metrics.items():
        if metric.get("passed_on") is not None:
            screen.print(
                sanitize(f"{name}: {metric['passed_on']:.0%} of the verdicts were passed on to the second judge")
            )
        if limited := metric.get("evidence_limited"):
            note = f"{name}: {limited} of the rows had evidence that was not read. Raise --max-evidence to read more."
            screen.print(sanitize(note), style="yellow", soft_wrap=True)
        for one in metric["reasons"]:
            screen.print(sanitize(f"{name}: {one['rows']} {one['status']}: {one['reason']}"), soft_wrap=True)
    if groups := summary.get("groups"):
        lines = (
            [one_line(group, 60), name, *_figures(metric)]
            for group, found in groups.items()
            for name, metric in found["metrics"].items()
        )
        screen.print(text_table([summary["group_by"], "metric", "mean", "95% interval", *_COUNTS], lines))
    if joined := summary.get("predictions"):
        extra = "" if joined["extra"] is None else f", {joined['extra']} extra"
        examples = f" (such as {', '.join(joined['extra_ids'])})" if joined["extra"] else ""
        screen.print(sanitize(f"Predictions: {joined['missing']} missing{extra}{examples}"), soft_wrap=True)
    for name, score in summary.get("experiment", {}).get("summary_scores", {}).items():
        screen.print(sanitize(f"{name}, over all rows: {score['value'] if score['score'] is None else score['score']}"))
    if summary["diagnosis"]:
        screen.print("Likely causes of low rows:")
        for cause, count in summary["diagnosis"].items():
            screen.print(f"  {count}  {CAUSES[cause]}")
    if signatures:
        for name, metric in metrics.items():
            screen.print(sanitize(f"Signature of {name}: {metric['signature']}"), soft_wrap=True)
    usage = summary["usage"]
    if not unfinished:
        screen.print(
            f"Requests: {usage['requests']} sent, {usage['cached']} cached. "
            + (f"Model calls: {usage['model_calls']}. " if "model_calls" in usage else "")  # Older runs lack it.
            + f"Tokens: {usage['prompt_tokens']} prompt, {usage['generated_tokens']} generated.",
            style="dim",
        )


def print_worst_rows(shown: dict[str, Any]) -> None:
    screen = wide_console()
    which = "Worst {} of {} rows by {}" if shown["sorted_by"] else "First {} of {} rows"
    screen.print("\n" + sanitize(which.format(len(shown["worst"]), shown["rows"], shown["sorted_by"])), style="bold")
    for row in shown["worst"]:
        screen.print(f"\nRow {row['row']}" + (f" ({one_line(row['id'], 80)})" if row["id"] else ""), style="bold")
        texts = Table.grid(padding=(0, 2))
        texts.add_column(style="dim", no_wrap=True)
        texts.add_column(overflow="fold")
        references = " | ".join(row["references"]) or None
        for turn in row.get("turns", ()):
            label = f"> {turn['role']}" if turn["judged"] else turn["role"]
            texts.add_row(Text(label, "bold" if turn["judged"] else ""), Text(one_line(turn["text"], 500)))
        said = () if "turns" in row else (("question", row["user_input"]), ("response", row["response"]))
        for label, text in (*said, ("reference", references)):
            if text is not None:
                texts.add_row(label, Text(one_line(text, 500)))
        if row["diagnosis"]:
            texts.add_row("likely cause", CAUSES[row["diagnosis"]])
        screen.print(Padding(texts, (0, 2), expand=False))
        for name, score in row["scores"].items():
            _print_score(screen, name, score)


def print_runs(runs: Sequence[dict[str, Any]]) -> None:
    if not runs:
        console().print("No runs yet. `localeval score DATA` makes one.")
        return

    def means(run: dict[str, Any]) -> str:
        lines = ("{} {} {} {}/{}/{}".format(name, *_figures(metric)) for name, metric in run["metrics"].items())
        return "\n".join(lines) or run["status"]

    rows = (
        [run["run"], run["name"] or "", run["created"][:16].replace("T", " "), run["source"], run["rows"], means(run)]
        for run in runs
    )
    wide_console().print(
        text_table(["run", "name", "started (UTC)", "data", "rows", "mean [95%] scored/skipped/failed"], rows)
    )


def print_datasets(datasets: Sequence[dict[str, Any]]) -> None:
    if not datasets:
        console().print("No datasets yet. `localeval datasets import DATA --name NAME` makes one.")
        return
    rows = ([one["name"], one["example_count"], one["version"], one["description"] or ""] for one in datasets)
    wide_console().print(text_table(["dataset", "examples", "version", "description"], rows))


def print_models(models: Sequence[dict[str, Any]]) -> None:
    screen = wide_console()
    for model in models:
        needs = model["needs"]
        hardware = f"{needs['memory_gb']:g} GB of memory"
        if needs["gpus"]:
            hardware = (
                f"{needs['gpus']} × {needs['memory_gb']:g} GB GPU, compute capability {needs['compute_capability']}"
            )
        revision = f"@{model['revision'][:12]}" if model["revision"] else ""
        state = [
            "on disk" if model["on_disk"] else "not downloaded",
            *["does not fit this machine"] * (not model["fits"]),
        ]
        screen.print(Text.assemble((model["name"], "bold"), f"  {model['kind']}:{model['model']}{revision}"))
        for line in (
            model["description"],
            f"Needs {hardware}. Here: {', '.join(state)}.",
            f"Licence: {model['licence']}. Languages: {model['languages']}.",
            *(
                [f"{what}: {figure}" for what, figure in model["measured"].items()]
                or ["Quality and speed: unmeasured."]
            ),
            *(f"Published by others: {what}, {figure}" for what, figure in model["published"].items()),
        ):
            screen.print(Padding(Text(line), (0, 2), expand=False))
        screen.print()


def _print_score(screen: Console, name: str, score: dict[str, Any]) -> None:
    details = score["details"]
    outcome = score["status"] if score["value"] is None else number(score["value"])
    numbers = [f"{key} {value:.3g}" for key, value in details.items() if type(value) in (int, float)]
    line = Text.assemble("  ", (f"{sanitize(name)} {outcome}", "cyan"), "  ", (sanitize(", ".join(numbers)), "dim"))
    screen.print(line)
    if explanation := why(details):
        screen.print(Padding(Text(one_line(explanation, 600)), (0, 4), expand=False))
    table = Table.grid(padding=(0, 2))
    for _ in range(3):
        table.add_column(no_wrap=True)
    table.add_column(overflow="fold")
    for statement in listed_statements(details):
        text = Text(one_line(statement["text"], 600))
        if statement.get("reason"):
            text.append(f"\n{one_line(statement['reason'], 600)}", "dim")
        if isinstance(unread := statement.get("unread_characters"), int):
            text.append(f"\n{unread:,} characters of the evidence were not read; --max-evidence reads more", "yellow")
        if passage := statement.get("passage"):
            text.append(f"\ncontext {passage['context']}: {one_line(passage['text'], 300)}", "dim")
        verdict = Text(sanitize(statement["verdict"]).replace("_", " "), _VERDICT_STYLES.get(statement["verdict"], ""))
        probability = "" if statement.get("probability") is None else f"{statement['probability']:.2f}"
        table.add_row(Text(sanitize(statement["side"])), verdict, probability, text)
    if table.row_count:
        screen.print(Padding(table, (0, 4), expand=False))


def _figures(metric: dict[str, Any]) -> list[Any]:
    return [number(metric["mean"]), interval(metric["ci"]), *(metric[count] for count in _COUNTS)]


def print_doctor(found: dict[str, Any]) -> None:
    screen = wide_console()
    for title, text in _facts(found):
        screen.print(sanitize(f"{title:<14}{text}"), soft_wrap=True)
    if "trial" in found:
        print_trial(found["trial"], found["out"])
    for one in found["problems"]:
        style = "red" if one["level"] == "error" else "yellow"
        screen.print(sanitize(f"\n{one['level'].capitalize()}: {one['problem']}"), style=style, soft_wrap=True)
        screen.print(sanitize(f"Fix: {one['fix']}"), soft_wrap=True)
    if not found["problems"]:
        screen.print("\nNo problem found.", style="green")


def _facts(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "localeval", found["localeval"]
    yield "Python", f"{found['python']} on {found['system']} {found['machine']}, {found['cores']} cores"
    yield "SQLite", found["sqlite"]
    torch, vllm = found["torch"], found["vllm"]
    yield "torch", torch["version"] if torch else "not installed"
    yield "CUDA", f"{(torch or {}).get('cuda') or 'none'} in torch; driver: {found['driver'] or 'none'}"
    for gpu in found["gpus"]:
        free = "" if gpu.get("free_gb") is None else f"{gpu['free_gb']:.1f} GB free of "
        yield "GPU", f"{gpu['name']}, {free}{gpu['memory_gb']:.1f} GB, compute capability {gpu['compute_capability']}"
    if not found["gpus"]:
        yield "GPU", "none"
    yield "vLLM", f"{vllm['version'] or 'of unknown version'} at {vllm['path']}" if vllm else "not installed"
    if vllm:
        yield "To compile", ", ".join(f"{tool}: {_yes_no(present)}" for tool, present in vllm["to_compile"].items())
    for name, disk in found["disks"].items():
        yield f"Disk, {name}", f"{disk['free_gb']} GB free at {disk['path']}"
    yield "Bundle", found["bundle"] or "none"
    for model in found["models"]:
        yield "Model", f"{model['name']}; fits: {_yes_no(model['fits'])}; on disk: {_yes_no(model['on_disk'])}"
    if found["auto"]:
        yield "auto", f"{found['auto']['judge']}, because {found['auto']['reason']}"
    if (judge := found.get("judge")) and "signature" in judge:
        yield "Judge", judge["signature"]
        yield "Known rows", f"{judge['valid']} of {judge['rows']} valid, {judge['right']} right"
        yield "Constraints", f"honoured: {_yes_no(judge['constraints_honoured'])}"
        yield "A repeat", f"the same verdicts: {_yes_no(judge['repeatable'])}"


def _yes_no(value: bool | None) -> str:
    return {True: "yes", False: "no", None: "unknown"}[value]
