"""The options and environment of a vLLM server that we start."""

import json
import os
from typing import Any

from localeval.core.errors import InputError
from localeval.core.signature import Signature
from localeval.hub.weights import Weights
from localeval.inference.hardware import gpus, usable_cores
from localeval.judges.settings import Settings

_DEFAULT_WINDOW = 8192
_EMBEDDER_GB = 2.0
_MANAGED = {
    "host": "use `localeval serve --host`",
    "port": "use `localeval serve --port`",
    "uds": "the socket is private",
    "api-key": "set LOCALEVAL_API_KEY for `localeval serve`",
    "hf-token": "set HF_TOKEN, which stays out of arguments and signatures",
    "model": "name it in --judge vllm:MODEL",
    "served-model-name": "it is the model's name",
    "revision": "set revision in a judge file",
    "trust-remote-code": "use --trust-remote-code",
}
# Options that change speed or memory, not answers.
_NOT_IN_FINGERPRINT = (
    "tensor-parallel", "pipeline-parallel", "data-parallel", "distributed-", "gpu-memory", "kv-cache-memory",
    "max-num-", "enforce-eager", "enable-prefix-caching", "cpu-offload", "nnodes", "disable-log", "uvicorn-",
    "block-size", "speculative-",
)  # fmt: skip


def vllm_fingerprint(settings: Settings, weights: Weights) -> Signature:
    options = _options(settings, weights)
    return {
        "judge": f"vllm:{weights.identity}",
        "dtype": str(options["dtype"]),
        "context": str(options["max-model-len"]),
        **{
            name: _text(value)
            for name, value in sorted(settings.engine.items())
            if not name.startswith((*_NOT_IN_FINGERPRINT, "dtype", "max-model-len"))
        },
        **({"thinking": "on"} if settings.thinking else {}),
    }


def vllm_arguments(settings: Settings, weights: Weights) -> list[str]:
    arguments = []
    for name, value in _options(settings, weights).items():
        if isinstance(value, bool):
            arguments.append(f"--{name}" if value else f"--no-{name}")
        else:
            arguments += [f"--{name}", _text(value)]
    return arguments


def vllm_environment(settings: Settings) -> dict[str, str]:
    defaults = {"VLLM_LOOPBACK_IP": "127.0.0.1"}
    if not any(name.startswith(("nnodes", "distributed-", "data-parallel-backend")) for name in settings.engine):
        # Unless told its address, vLLM finds it by pointing a socket at a public server.
        defaults |= {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    if not gpus():
        cores = usable_cores()
        defaults |= {"VLLM_CPU_OMP_THREADS_BIND": "nobind", "OMP_NUM_THREADS": str(cores), "TORCHDYNAMO_DISABLE": "1"}
        defaults["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # Else its engine spins on a core, waiting for its worker.
    private = dict.fromkeys(("VLLM_NO_USAGE_STATS", "DO_NOT_TRACK", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"), "1")
    inherited = {name: value for name, value in os.environ.items() if name not in ("VLLM_API_KEY", "LOCALEVAL_API_KEY")}
    return defaults | inherited | private


def _options(settings: Settings, weights: Weights) -> dict[str, Any]:
    for name in settings.engine.keys() & _MANAGED.keys():
        raise InputError(f"localeval sets the engine option {name} itself: {_MANAGED[name]}.")
    if settings.thinking and "reasoning-parser" not in settings.engine:
        raise InputError("A judge that thinks needs the engine option reasoning-parser, such as qwen3.")
    config = weights.read_json("config.json")
    longest = config.get("text_config", config).get("max_position_embeddings", _DEFAULT_WINDOW)
    options: dict[str, Any] = {
        "dtype": settings.dtype or ("auto" if gpus() else "float32"),
        "max-model-len": settings.context_window or min(longest, _DEFAULT_WINDOW),
        "generation-config": "vllm",  # A model's own sampling defaults must not apply.
        "enable-prefix-caching": True,
        "enable-prompt-tokens-details": True,
    }
    if not any(name.startswith("structured-outputs-config") for name in settings.engine):
        options["structured-outputs-config.backend"] = "outlines"
    if settings.trust_remote_code:
        options["trust-remote-code"] = True
    if gpus():
        options["gpu-memory-utilization"] = round(min(0.9, 1 - _EMBEDDER_GB / gpus()[0].memory_gb), 2)
    else:
        # Only whole blocks enter the prefix cache, and vLLM's 128 tokens on a CPU are most of a short prompt.
        options |= {"enforce-eager": True, "kv-cache-memory-bytes": "2G", "block-size": 32}
    return options | settings.engine


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
