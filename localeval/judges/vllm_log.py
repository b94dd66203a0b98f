"""Reads the cause of a failure, and its fix, from vLLM's log."""

import re
from pathlib import Path

_PREFIX = re.compile(r"\x1b\[[\d;]*m|^\s*(?:\(\w[^()]* pid=\d+\) *)?(?:[A-Z]+ \d\d-\d\d [\d:]+ \[[^\]]*\] *)?")
_ERROR = re.compile(r"^[\w.]*(?:Error|Exception)\b:|\berror: |^Value error, |^ERROR:", re.IGNORECASE)
_UNHELPFUL = re.compile(r"See root cause above|validation errors? for|initialization failed", re.IGNORECASE)
_FIXES = {
    r"Free memory on device|less than desired GPU memory": (
        "Something else holds GPU memory. Stop it, or pass --engine-option gpu-memory-utilization=0.6."
    ),
    r"KV cache|max_model_len": "Pass --engine-option max-model-len=2048 for a smaller window, or use a smaller model.",
    r"out of memory": "Use a smaller or quantised model (see `localeval models`), or --tensor-parallel-size.",
    r"unrecognized arguments|invalid choice|invalid \w+ value|expected one argument|ambiguous option": (
        "Check the engine options against `vllm serve --help=all`."
    ),
    r"Address already in use": "Choose another --port.",
    r"trust_remote_code": "This model runs its own code. If you trust it, pass --trust-remote-code.",
    r"[Bb]float16 is only supported": "This GPU lacks bfloat16. Pass --engine-option dtype=float16.",
    r"attention heads|World size|number of available GPUs": "Suit --tensor-parallel-size to the model and GPUs.",
    r"quantiz": "Check --quantization against the model's files and the GPU.",
    r"infer device type|libcuda|NVIDIA driver|No CUDA GPUs": (
        "vLLM finds no usable GPU. Check `nvidia-smi`, or use --judge embedded."
    ),
    r"C compiler|nvcc|Python\.h|ninja": "vLLM compiles at first start. Install gcc, ninja and Python's headers.",
    r"not supported|Unrecognized|does not recognize": "This vLLM cannot run that model. Upgrade it, or choose another.",
    r"No module named|ImportError": "vLLM's environment is broken. Install it again.",
}


def last_line(log: Path) -> str:
    return next((line for line in reversed(_lines(log)) if line), "")


def explain_failure(log: Path, status: int | None) -> str:
    errors = [line for line in _lines(log) if _ERROR.search(line) and not _UNHELPFUL.search(line)]
    known = ((line, fix) for line in errors for pattern, fix in _FIXES.items() if re.search(pattern, line))
    fallback = "Run `vllm serve` on this model by hand to see more, or use --judge embedded."
    if status in (-9, 137):
        fallback = "It was killed, which often means that main memory ran out."
    cause, fix = next(known, (errors[-1] if errors else last_line(log) or "its log is empty", fallback))
    return f"\nCause: {cause[:500]}\nFix: {fix}\nLog: {log}"


def _lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 200_000))
        text = file.read().decode(errors="replace")
    return [_PREFIX.sub("", _PREFIX.sub("", line)).strip() for line in text.splitlines()]
