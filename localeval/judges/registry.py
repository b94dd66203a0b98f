"""Builds back ends, one for each distinct settings, so that a model loads once per process."""

import atexit
import os
import threading

from localeval.core.backend import Backend, Refreshable
from localeval.inference.event_loop import run_on_loop
from localeval.inference.hardware import release_memory
from localeval.judges.catalogue import stages
from localeval.judges.settings import Settings
from localeval.judges.templates import Templates

_lock = threading.RLock()
_backends: dict[str, Backend] = {}


def backend_for(settings: Settings) -> Backend:
    key = settings.model_dump_json(exclude={"max_evidence"})  # That one travels with each request.
    with _lock:
        if key not in _backends:
            _backends[key] = _build(settings)
        backend = _backends[key]
        if isinstance(backend, Refreshable):
            backend.refresh()
        return backend


def close_backends() -> None:
    """Frees every model and stops every server."""
    with _lock:
        backends = list(_backends.values())
        _backends.clear()
    for backend in backends:
        run_on_loop(backend.close())
    if backends:
        release_memory()


def _build(settings: Settings) -> Backend:
    # Each kind imports only its own libraries.
    if settings.is_embedder:
        from localeval.judges.embedder import Embedder

        return Embedder(settings)
    if settings.is_cascade:
        from localeval.judges.cascade import Cascade

        first, second = stages(settings)
        return Cascade(backend_for(first), backend_for(second), settings.doubt, bool(first.trained_for))
    if settings.kind == "verifier":
        from localeval.judges.verifier.judge import VerifierJudge

        return VerifierJudge(settings, Templates("verifier", settings.prompts, settings.prompt_version))
    from localeval.judges.chat.judge import ChatJudge

    templates = Templates("chat", settings.prompts, settings.prompt_version)
    if settings.kind == "hf":
        from localeval.judges.chat.hf import LocalModel

        return ChatJudge(LocalModel(settings), templates, settings.fast)
    from localeval.judges.chat.openai import ServerModel
    from localeval.judges.vllm.server import ManagedModel

    model = (ManagedModel if settings.needs_vllm else ServerModel)(settings, templates)
    return ChatJudge(model, templates, settings.fast, settings.joint_verdicts)


atexit.register(close_backends)
os.register_at_fork(after_in_child=_backends.clear)
