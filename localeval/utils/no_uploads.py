"""With LANGSMITH_TRACING set, LangChain would upload every row that it is shown. These turn that off."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

_SWITCHES = [f"{maker}_TRACING{version}" for maker in ("LANGSMITH", "LANGCHAIN") for version in ("", "_V2")]

_lock = threading.Lock()
_holders: list[dict[str, str]] = []


def no_uploads_here() -> AbstractContextManager[Any]:
    """In this thread or task."""
    if "langchain_core" not in sys.modules and "langsmith" not in sys.modules:
        return nullcontext()
    from langsmith import tracing_context

    context: AbstractContextManager[Any] = tracing_context(enabled=False)
    return context


@contextmanager
def no_uploads_anywhere() -> Iterator[None]:
    """Also in the threads and processes that an app starts, and in a LangChain that it imports later."""
    with _lock:
        _holders.append({name: os.environ.pop(name) for name in _SWITCHES if name in os.environ})
        _forget_environment()
    try:
        yield
    finally:
        with _lock:
            hidden = _holders.pop()
            (_holders[-1] if _holders else os.environ).update(hidden)
            _forget_environment()


def _forget_environment() -> None:
    cached = getattr(sys.modules.get("langsmith.utils"), "get_env_var", None)
    if clear := getattr(cached, "cache_clear", None):
        clear()
