"""Runs the command in a fork of a process that has done its imports, which take longer than most commands.

Each run is still a process of its own, with a real exit status, and the caller's environment, folder and streams.
"""

import atexit
import contextlib
import gc
import importlib
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from multiprocessing.connection import Connection

LIBRARIES = ["datasets", "openpyxl", "pyarrow.parquet", "scipy.stats", "sklearn.metrics", "typer.rich_utils"]
MODEL_LIBRARIES = ["sentence_transformers", "transformers.models.t5.modeling_t5", "outlines"]
# A module that needs one of these is left for the command to import.
HEAVY = ["torch", "transformers", "ray", "pytest", "langchain_core", "llama_index"]


def import_time_environment():
    """The variables that Python or a library may read just once, as it starts."""
    per_run = ("LOCALEVAL_", "PYTEST_")
    return {name: value for name, value in os.environ.items() if not name.startswith(per_run) and name != "PATH"}


class ForkServer:
    """Starts on first use, with the environment that it was made in."""

    def __init__(self, libraries):
        self._libraries, self._environment = libraries, import_time_environment()
        self._process = self._before_test = None
        self._lock = threading.Lock()

    def begin_test(self):
        """Libraries set variables as they are imported. Only a test's own changes call for a new Python."""
        self._before_test = import_time_environment()

    def can_run(self):
        return not self._lock.locked() and import_time_environment() == self._before_test

    def run(self, arguments, timeout):
        with self._lock, tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
            if not self._process:
                self._start()
            socket.send_fds(self._socket, [b"."], [stdout.fileno(), stderr.fileno()])
            self._connection.send((arguments, os.getcwd(), dict(os.environ)))  # noqa: PTH109
            try:
                if not self._connection.poll(timeout):
                    raise subprocess.TimeoutExpired(arguments, timeout)
                status = self._connection.recv()
            except BaseException:
                self.stop()
                raise
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())

    def stop(self):
        if self._process:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._connection.close()
            self._socket.close()
            self._process = None

    def _start(self):
        self._socket, theirs = socket.socketpair()
        self._connection = Connection(os.dup(self._socket.fileno()))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno()), *self._libraries],
                env=self._environment | {"PATH": os.defpath},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )


def preload(libraries):
    import localeval

    for name in libraries:
        importlib.import_module(name)
    blocked = [name for name in HEAVY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))
    for module in pkgutil.walk_packages(localeval.__path__, "localeval."):
        if module.name != "localeval.__main__":
            with contextlib.suppress(ImportError):
                importlib.import_module(module.name)
    for name in blocked:
        del sys.modules[name]
    gc.freeze()


def serve(descriptor):
    """Returns only in a fork, which is then set up as the command's process."""
    with socket.socket(fileno=descriptor) as caller, Connection(os.dup(descriptor)) as connection:
        while streams := socket.recv_fds(caller, 1, 2)[1]:
            arguments, folder, environment = connection.recv()
            if not (pid := os.fork()):
                break
            for stream in streams:
                os.close(stream)
            connection.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        else:
            os._exit(0)
    for target, stream in enumerate(streams, 1):
        os.dup2(stream, target)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, folder)
    sys.argv[1:] = arguments


def run_command():
    """Ends as Python does, but without tearing down the preloaded modules, which would double the time."""
    status = 0
    try:
        runpy.run_module("localeval", run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        status = stop.code
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    preload(sys.argv[2:])
    serve(int(sys.argv[1]))
    run_command()
