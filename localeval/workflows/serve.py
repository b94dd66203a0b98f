"""Keeps a vLLM server up for many runs."""

import time
from collections.abc import Callable
from typing import NoReturn

from localeval.core.errors import InputError, RunIncomplete
from localeval.engine.judge import Judge
from localeval.hub.weights import Weights
from localeval.inference.event_loop import run_on_loop
from localeval.judges.chat.http import api_key, is_loopback
from localeval.judges.vllm.proxy import AuthProxy
from localeval.judges.vllm.server import VllmServer
from localeval.utils.listening import address_of, listen


def serve(judge: Judge, host: str, port: int, ready: Callable[[str], None]) -> NoReturn:
    """Runs until it is interrupted or the server dies. `ready` is told the URL."""
    settings = judge._settings
    if not settings.needs_vllm:
        chosen = f"{judge._choice} " if judge._choice else ""
        raise InputError(
            f"{chosen}`serve` runs a vLLM model. Pass --judge vllm:MODEL, or a vLLM model from `localeval models`."
        )
    key = api_key()
    if not key and not is_loopback(host):
        raise InputError(
            f"--host {host} is not a loopback address, so it needs a key. Set LOCALEVAL_API_KEY here and for each "
            "client, such as to the output of `openssl rand -hex 24`."
        )
    with listen(host, port) as listener:
        server = VllmServer(settings, Weights(settings))
        try:
            run_on_loop((proxy := AuthProxy(server.socket, key)).open(listener))
            try:
                run_on_loop(server.wait_until_ready())
                ready(f"{address_of(listener, host)}/v1")
                while server.running:
                    time.sleep(0.5)
            finally:
                run_on_loop(proxy.close())
            raise RunIncomplete(f"The vLLM server stopped.{server.failure()}")
        finally:
            run_on_loop(server.stop())
