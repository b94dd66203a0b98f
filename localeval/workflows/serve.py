"""Keeps a vLLM server up for many runs."""

import socket
import time
from collections.abc import Callable
from typing import NoReturn

from localeval.core.errors import InputError, RunIncomplete
from localeval.judges.connection import is_loopback
from localeval.judges.loop import run_on_loop
from localeval.judges.vllm_server import VllmServer
from localeval.judges.weights import Weights
from localeval.workflows.judge import Judge


def serve(judge: Judge, host: str, port: int, ready: Callable[[str], None]) -> NoReturn:
    """Runs until it is interrupted or the server dies. `ready` is told the URL."""
    settings = judge._settings
    if settings.kind != "vllm":
        chosen = f"{judge._choice} " if judge._choice else ""
        raise InputError(
            f"{chosen}`serve` runs a vLLM model. Pass --judge vllm:MODEL, or a vLLM model from `localeval models`."
        )
    if not is_loopback(host):
        raise InputError(
            f"--host {host} is not a loopback address, and vLLM leaves some routes open even with a key. "
            "Keep the default, and reach it from other machines through an SSH tunnel."
        )
    server = VllmServer(settings, Weights(settings), listen=(host, _free_port(host, port)))
    try:
        run_on_loop(server.wait_until_ready())
        ready(server.address.url)
        while server.running:
            time.sleep(0.5)
        raise RunIncomplete(f"The vLLM server stopped.{server.failure()}")
    finally:
        run_on_loop(server.stop())


def _free_port(host: str, port: int) -> int:
    """Checked first, or another server on that port would pass for ours."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another --port.") from None
