"""Starts, watches and stops a vLLM server."""

import asyncio
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from localeval.core.clock import work_clock
from localeval.core.encoding import digest
from localeval.core.errors import InputError, RunIncomplete
from localeval.core.notices import notices
from localeval.core.places import home
from localeval.core.signature import Signature
from localeval.judges import supervisor
from localeval.judges.completion import Call, Completion
from localeval.judges.connection import Address, Connection, ServerDown
from localeval.judges.control_tokens import ControlTokens
from localeval.judges.hardware import gpus, vllm_executable
from localeval.judges.server_model import ALIAS_PREFIX, ServerModel
from localeval.judges.settings import Settings
from localeval.judges.templates import Templates
from localeval.judges.vllm_command import vllm_arguments, vllm_environment, vllm_fingerprint
from localeval.judges.vllm_log import explain_failure, last_line
from localeval.judges.weights import Weights

_SILENT_SECONDS = 900  # A start that logs nothing for this long has hung.
_NOTICE_SECONDS = 20
_LOGS_KEPT = 10


class VllmServer:
    """One server process, on a private socket."""

    def __init__(self, settings: Settings, weights: Weights) -> None:
        executable = vllm_executable()
        if executable is None:
            named = os.environ.get("LOCALEVAL_VLLM")
            raise InputError(
                (f"LOCALEVAL_VLLM names {named}, which is not an executable." if named else "vLLM is not installed.")
                + " Install localeval with its vllm extra, set LOCALEVAL_VLLM to the `vllm` of another environment, "
                "or use --judge embedded."
            )
        names = [weights.name, ALIAS_PREFIX + digest(vllm_fingerprint(settings, weights))[:12]]
        command = [executable, "serve", str(weights.folder), "--served-model-name", *names]
        command += vllm_arguments(settings, weights)
        environment = vllm_environment(settings)
        self._name = weights.name
        self.log = _new_log()
        self.log.touch(0o600)
        scratch = tempfile.mkdtemp(prefix="localeval-")
        self.socket = f"{scratch}/vllm"
        self.address = Address("http://localhost/v1", self.socket)
        command += ["--uds", self.socket]
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-I", supervisor.__file__, scratch, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def failure(self) -> str:
        return explain_failure(self.log, self._process.poll())

    async def wait_until_ready(self) -> None:
        notices.info("Starting vLLM with %s (log: %s)", self._name, self.log)
        began = told = time.monotonic()
        connection = Connection(self.address)
        try:
            while self.running and time.time() - self.log.stat().st_mtime < _SILENT_SECONDS:
                try:
                    await connection.request("/models", retries=0)  # vLLM answers only once its engine is healthy.
                    notices.info("vLLM is ready after %.0f s", time.monotonic() - began)
                    return
                except ServerDown:
                    await asyncio.sleep(0.3)
                if time.monotonic() - told > _NOTICE_SECONDS:
                    told = time.monotonic()
                    notices.info("vLLM is starting (%.0f s): %s", told - began, last_line(self.log)[:100])
        finally:
            await connection.close()
        raise InputError(f"vLLM did not start with {self._name}.{self.failure()}")

    async def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.terminate()
        while self.running:
            await asyncio.sleep(0.05)


class ManagedModel(ServerModel):
    """A chat model in a server of our own, which starts at the first request that the cache cannot serve."""

    def __init__(self, settings: Settings, templates: Templates) -> None:
        replicas = str(settings.engine.get("data-parallel-size", 1))
        self.default_concurrency = 256 * (int(replicas) if replicas.isdigit() else 1) if gpus() else 32
        super().__init__(settings, templates)
        self._weights = Weights(settings)
        self._server: VllmServer | None = None

    def fingerprint(self) -> Signature:
        return vllm_fingerprint(self._settings, self._weights)

    async def complete(self, call: Call) -> Completion:
        server = self._server
        try:
            return await super().complete(call)
        except ServerDown as error:
            if server is None or server.running:
                raise
            if server is self._server:
                self._traits.reset()  # The next run starts a new server.
            raise RunIncomplete(f"The vLLM server stopped during the run.{server.failure()}") from error

    async def close(self) -> None:
        await super().close()
        if self._server:
            await self._server.stop()

    def _served_name(self) -> str:
        return self._weights.name

    async def _open(self) -> tuple[list[Address], ControlTokens]:
        if self._server:
            await self._server.stop()
        self._server = VllmServer(self._settings, self._weights)
        try:
            with work_clock.paused():
                await self._server.wait_until_ready()
        except InputError:
            await self._server.stop()
            raise
        return [self._server.address], ControlTokens.of(self._weights)


def _new_log() -> Path:
    folder = home("logs")
    for old in sorted(folder.glob("vllm-*.log"))[:-_LOGS_KEPT]:
        if time.time() - old.stat().st_mtime > 24 * 3600:  # A younger one may be a running server's.
            old.unlink(missing_ok=True)
    return folder / f"vllm-{time.strftime('%Y%m%d-%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}.log"
