"""What `doctor` found, as a terminal shows it."""

from collections.abc import Iterator
from typing import Any

from localeval.report.console import inert, wide_console


def print_doctor(found: dict[str, Any]) -> None:
    screen = wide_console()
    for title, text in _facts(found):
        screen.print(inert(f"{title:<14}{text}"), soft_wrap=True)
    for one in found["problems"]:
        style = "red" if one["level"] == "error" else "yellow"
        screen.print(inert(f"\n{one['level'].capitalize()}: {one['problem']}"), style=style, soft_wrap=True)
        screen.print(inert(f"Fix: {one['fix']}"), soft_wrap=True)
    if not found["problems"]:
        screen.print("\nNo problem found.", style="green")


def _facts(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "localeval", found["localeval"]
    yield "Python", f"{found['python']} on {found['system']} {found['machine']}, {found['cores']} cores"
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
        yield "To compile", ", ".join(f"{tool}: {_said(present)}" for tool, present in vllm["to_compile"].items())
    for name, disk in found["disks"].items():
        yield f"Disk, {name}", f"{disk['free_gb']} GB free at {disk['path']}"
    yield "Bundle", found["bundle"] or "none"
    for model in found["models"]:
        yield "Model", f"{model['name']}; fits: {_said(model['fits'])}; on disk: {_said(model['on_disk'])}"
    if found["auto"]:
        yield "auto", f"{found['auto']['judge']}, because {found['auto']['reason']}"
    if (judge := found.get("judge")) and "signature" in judge:
        yield "Judge", judge["signature"]
        yield "Known rows", f"{judge['valid']} of {judge['rows']} valid, {judge['right']} right"
        yield "Constraints", f"honoured: {_said(judge['constraints_honoured'])}"
        yield "A repeat", f"the same verdicts: {_said(judge['repeatable'])}"


def _said(value: bool | None) -> str:
    return {True: "yes", False: "no", None: "unknown"}[value]
